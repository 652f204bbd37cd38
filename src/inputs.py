"""Rows in whatever container the user has, checked and matched to a model's features."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slimboost.cells import Factor, as_label_positions, as_numbers, as_strings
from slimboost.data import Data
from slimboost.errors import DataError
from slimboost.schema import Schema, Table


def as_data(X: Any, y: Any = None) -> Data:
    """Plain rows, a ``Data``, an ``(X, y)`` pair or a Pool, as a ``Data``."""
    from slimboost.adapters import pool

    if isinstance(X, tuple) and len(X) == 2 and y is None and np.ndim(X[0]) != 1:
        X, y = X
    data = X if isinstance(X, Data) else Data(X)
    if y is not None:
        if data.y is not None:
            raise DataError("Labels were given twice, as y and inside Data. Give them once.")
        data = replace(data, y=y)
    return pool.unpack(data) if pool.owns(data.X) else data


def read_table(schema: Schema, X: Any) -> Table:
    """The rows as numbers. Frames are matched by name if the model has names, else by position."""
    if isinstance(X, np.ndarray | list | tuple):
        return _read_array(schema, X)

    import narwhals as nw
    from scipy import sparse

    if sparse.issparse(X):
        return _read_sparse(schema, X)
    if nw.dependencies.is_into_dataframe(X):
        return _read_frame(schema, X)
    return _read_array(schema, X)


def _read_array(schema: Schema, X: Any) -> Table:
    array = np.asarray(X)
    if array.dtype.kind in "US" and not isinstance(X, np.ndarray):
        array = np.array(X, dtype=object)
    if array.shape == (0,):
        array = array.reshape(0, len(schema.features))
    _check_shape(schema, array.shape)
    has_text = any(feature.kind == "text" for feature in schema.features)
    if array.dtype.kind in "biuf" and not has_text:
        if array.dtype not in (np.float32, np.float64):
            narrow = schema.conventions.narrows_integers
            array = array.astype(np.float32 if narrow else schema.conventions.precision)
        return Table(array, np.arange(array.shape[1]))
    return _gather(schema, len(array), lambda f, _: Factor.of_array(array[:, f]))


def _read_sparse(schema: Schema, X: Any) -> Table:
    _check_shape(schema, X.shape)
    used = schema.used_features
    entries = X.tocsr()[:, used].tocoo()
    entries.sum_duplicates()
    absent = np.nan if schema.conventions.absent_is_missing else 0
    values = np.full(entries.shape, absent, dtype=np.float32 if X.dtype == "f4" else np.float64)
    values[entries.row, entries.col] = entries.data
    return Table(values, used)


def _read_frame(schema: Schema, frame: Any) -> Table:
    from slimboost import frames

    names = frames.column_names(frame)
    wanted = [feature.name for feature in schema.features if feature.name is not None]
    if len(wanted) == len(schema.features):
        positions = frames.find_columns(wanted, names)
    else:
        _check_shape(schema, (len(frame), len(names)))
        positions = list(range(len(names)))
    return _gather(schema, len(frame), lambda f, as_: frames.read_column(frame, positions[f], as_))


def _gather(
    schema: Schema, n_rows: int, read: Callable[[int, bool], NDArray[Any] | Factor]
) -> Table:
    used = schema.used_features
    values = np.empty((n_rows, len(used)), order="F")
    strings = {}
    for k, f in enumerate(used.tolist()):
        feature = schema.features[f]
        title = str(f) if feature.name is None else repr(feature.name)
        cells = read(f, feature.kind == "text" or feature.labels is not None)
        if not isinstance(cells, Factor):
            values[:, k] = cells
        elif feature.kind == "text":
            values[:, k], strings[f] = as_strings(cells, title)
        elif feature.labels is not None:
            strict = schema.conventions.refuses_unseen_labels
            values[:, k] = as_label_positions(cells, feature.labels, strict, title)
        else:
            values[:, k] = as_numbers(cells, feature, title)
    return Table(values, used, strings)


def _check_shape(schema: Schema, shape: tuple[int, ...]) -> None:
    expected = len(schema.features)
    if len(shape) != 2:
        raise DataError(
            f"The rows have shape {shape}, but the model expects (n_rows, {expected}). "
            "For a single row, pass [row]."
        )
    if shape[1] != expected:
        raise DataError(
            f"The rows have {shape[1]} columns, but the model has {expected} features. "
            "Pass the columns that it was trained on, in the same order."
        )
