"""pandas, Polars and Arrow frames: finding a model's features in them, and reading a column."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from slimboost.cells import Factor
from slimboost.errors import DataError


def column_names(frame: Any) -> list[str]:
    if nw.dependencies.is_pandas_dataframe(frame):  # narwhals refuses repeated names
        return [str(name) for name in frame.columns]
    if nw.dependencies.is_pyarrow_table(frame):
        return list(frame.column_names)
    return nw.from_native(frame, eager_only=True).columns


def find_columns(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Where each wanted name is. An underscore also matches a space, as some libraries store it."""
    exact, respelt = defaultdict(list), defaultdict(list)
    for position, name in enumerate(names):
        exact[name].append(position)
        respelt[name.replace(" ", "_")].append(position)
    found = {name: exact[name] or respelt[name] for name in wanted}
    if missing := [name for name in wanted if not found[name]]:
        raise DataError(
            f"The rows lack the model's columns {_listed(missing)}; they have {_listed(names)}. "
            "Add or rename those columns, or pass an array to match by position."
        )
    if repeated := [name for name in wanted if len(found[name]) > 1]:
        raise DataError(f"The rows have more than one column named {_listed(repeated)}. Keep one.")
    return [found[name][0] for name in wanted]


def read_column(frame: Any, position: int, categories: bool) -> NDArray[Any] | Factor:
    """A column as an array if it holds numbers and no ``categories`` are wanted, else a factor."""
    if nw.dependencies.is_pandas_dataframe(frame):
        return _read_pandas(frame.iloc[:, position], categories)
    if nw.dependencies.is_pyarrow_table(frame):
        frame, position = frame.select([position]), 0
    series = nw.from_native(frame, eager_only=True)[:, position]
    if not categories and (series.dtype.is_numeric() or series.dtype == nw.Boolean):
        return series.cast(nw.Float64).to_numpy()
    if series.dtype in (nw.String, nw.Categorical, nw.Enum):
        values = series.drop_nulls().cast(nw.String).unique().to_list()
        if values:
            positions = series.cast(nw.String).replace_strict(values, range(len(values)))
            return Factor(positions.fill_null(-1).to_numpy(), values)
    return Factor.of_objects(series.to_list())


def _read_pandas(series: Any, categories: bool) -> NDArray[Any] | Factor:
    if series.dtype == "category":
        return Factor(series.array.codes, series.array.categories.tolist(), declared=True)
    if series.dtype == object:
        return Factor.of_objects(series.to_numpy())
    if categories or series.dtype.kind not in "biuf":
        positions, values = series.factorize()
        return Factor(positions, values.tolist())
    if isinstance(series.dtype, np.dtype):
        return np.asarray(series)
    return np.asarray(series.to_numpy(dtype=np.float64, na_value=np.nan))


def _listed(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more
