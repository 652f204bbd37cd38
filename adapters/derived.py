"""Columns that only the source library can compute."""

from __future__ import annotations

from slimboost.adapters.registry import adapter
from slimboost.arrays import Codes
from slimboost.ensemble import Ensemble
from slimboost.errors import ModelError
from slimboost.schema import Table


def derive(ensemble: Ensemble, table: Table) -> dict[int, Codes]:
    """The codes of each derived column, by its index."""
    if all(column.derived is None for column in ensemble.schema.columns):
        return {}
    library = ensemble.origin.library
    compute = getattr(adapter(library), "derive", None)
    if compute is None:
        raise ModelError(f"The model is damaged: {library} models have no derived columns.")
    return dict(compute(ensemble, table))
