"""Columns that only the source library can compute."""

from __future__ import annotations

from slimboost.adapters.registry import adapter
from slimboost.arrays import Codes
from slimboost.ensemble import Ensemble
from slimboost.errors import ModelError
from slimboost.schema import OTHER, Table


def derive(ensemble: Ensemble, table: Table, codes: Codes, n_jobs: int | None = None) -> None:
    """Fill in the derived columns of the table's codes, which binning has left at 0."""
    schema, library = ensemble.schema, ensemble.origin.library
    compute = getattr(adapter(library), "derive", None)
    if compute is None:
        raise ModelError(f"The model is damaged: {library} models have no derived columns.")
    codes += (schema.derived * OTHER).astype(codes.dtype)
    compute(ensemble, table, codes, n_jobs)
    # The codes come from the metadata and their range from the schema; a file could set both.
    if (codes.max(axis=0) >= schema.n_codes).any():
        raise ModelError("The model is damaged: a derived column has more codes than it declares.")
