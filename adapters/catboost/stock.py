"""Calls into the catboost package: loading our bytes, and handing it rows."""

from __future__ import annotations

import io
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from slimboost.adapters.catboost import cbm
from slimboost.adapters.require import require
from slimboost.errors import ModelError
from slimboost.schema import Feature, Table


@contextmanager
def library() -> Iterator[Any]:
    """The catboost package, with its errors turned into ours."""
    catboost = require("catboost")
    try:
        yield catboost
    except catboost.CatBoostError as error:
        raise ModelError(f"CatBoost refuses the model: {error}") from error


@contextmanager
def scratch_file() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "model")


def load_file(model: Any, data: bytes) -> Any:
    """Fill an empty CatBoost object as a user would. Only a file restores its parameters."""
    with scratch_file() as path:
        path.write_bytes(data)
        return model.load_model(str(path), "cbm" if data.startswith(cbm.MAGIC) else "json")


def load_stream(model: Any, data: bytes) -> Any:
    """Fill a CatBoost object and keep its parameters. One filled from a blob cannot be edited."""
    return model.load_model(stream=io.BytesIO(data))


def pool(features: Sequence[Feature], table: Table, n_threads: int) -> Any:
    """The rows as a Pool with every feature; those that the table leaves out are constant."""
    catboost, pandas = require("catboost"), require("pandas")
    n_rows = len(table.values)
    with np.errstate(over="ignore"):
        if all(feature.kind != "text" for feature in features):
            values = np.zeros((n_rows, len(features)), np.float32)
            values[:, table.features] = table.values
            return catboost.Pool(values, thread_count=n_threads)
        given = dict(zip(table.features.tolist(), table.values.T.astype(np.float32), strict=True))
    zeros, columns = np.zeros(n_rows, np.float32), {}
    for index, feature in enumerate(features):
        cells = given.get(index, zeros)
        if feature.kind == "text":
            # CatBoost hashes every category that a column declares, so declare only those in use.
            codes, present = pandas.factorize(cells)
            strings = table.strings[index] if index in given else [""]
            names, distinct = pandas.factorize(np.array([strings[int(i)] for i in present], object))
            cells = pandas.Categorical.from_codes(names[codes], distinct)
        columns[index] = cells
    return catboost.Pool(
        pandas.DataFrame(columns, copy=False),
        cat_features=[index for index, feature in enumerate(features) if feature.kind == "text"],
        feature_names=[feature.name or "" for feature in features],
        thread_count=n_threads,
    )
