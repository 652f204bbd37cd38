"""From a table's numbers to bin codes."""

from __future__ import annotations

import numpy as np

from slimboost.arrays import Codes
from slimboost.schema import FIRST_CATEGORY, MISSING, OTHER, Schema, Table


def encode(schema: Schema, table: Table, n_jobs: int | None = None) -> Codes:
    """The codes of every column; those of derived columns are left at 0."""
    rules = schema.conventions
    codes = np.zeros((len(table.values), len(schema.columns)), dtype=schema.code_dtype)
    where = {feature: k for k, feature in enumerate(table.features.tolist())}
    for k, column in enumerate(schema.columns):
        if column.derived is not None:
            continue
        with np.errstate(over="ignore"):
            x = table.values[:, where[column.features[0]]].astype(rules.precision).astype(float)
        missing = np.isnan(x) | (x == np.array(rules.missing, dtype=rules.precision))
        x[np.abs(x) <= rules.zero_band] = 0
        if column.zero_is_missing:
            missing |= x == 0
        if column.categorical:
            x = np.trunc(x) if rules.truncates_negative_codes else np.floor(x)
            code = np.where(
                np.isin(x, column.cuts), FIRST_CATEGORY + np.searchsorted(column.cuts, x), OTHER
            )
        else:
            code = 1 + np.searchsorted(column.cuts, x)
        codes[:, k] = np.where(missing, MISSING, code)
    return codes
