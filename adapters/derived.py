"""Columns that only the source library can compute."""

from __future__ import annotations

from slimboost.adapters.registry import adapter
from slimboost.arrays import Codes
from slimboost.ensemble import Ensemble
from slimboost.errors import ModelError
from slimboost.schema import Table


def derive(ensemble: Ensemble, table: Table, n_jobs: int | None = None) -> dict[int, Codes]:
    """The codes of each derived column, by its index."""
    columns = ensemble.schema.columns
    if all(column.derived is None for column in columns):
        return {}
    library = ensemble.origin.library
    compute = getattr(adapter(library), "derive", None)
    if compute is None:
        raise ModelError(f"The model is damaged: {library} models have no derived columns.")
    derived: dict[int, Codes] = compute(ensemble, table, n_jobs)
    # The codes come from the metadata and their range from the schema; a file could set both.
    if any(codes.max(initial=0) >= columns[k].n_codes for k, codes in derived.items()):
        raise ModelError("The model is damaged: a derived column has more codes than it declares.")
    return derived
