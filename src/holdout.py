"""Which rows are fitted on, and which are held out to judge the result."""

from __future__ import annotations

import numpy as np

from slimboost.arrays import Ints
from slimboost.errors import DataError
from slimboost.intake import Checked

MAX_FITTED = 200_000  #: more rows than this teach a small model nothing more
MAX_JUDGED = 200_000
MIN_UNITS = 20  #: the fewest rows, or queries, that can be divided


def hold_out(rows: Checked, share: float, rng: np.random.Generator) -> tuple[Checked, Checked]:
    """Rows to fit on, and a random share of others to judge by. Queries stay whole."""
    unit = _units(rows)
    n_units = int(unit.max()) + 1
    if n_units < MIN_UNITS:
        what = "rows" if rows.query is None else "queries"
        raise DataError(
            f"There are only {n_units} {what}, too few to fit on some and judge on others. "
            f"Pass at least {MIN_UNITS}, and preferably thousands, or an eval_set."
        )
    # Few rows need a larger share, for the judgement to mean anything; many need a smaller one.
    n_held = min(max(share * n_units, min(0.35 * n_units, 1000)), MAX_JUDGED * n_units / len(rows))
    held = rng.permutation(n_units)[unit] < n_held
    fitted = np.flatnonzero(~held)
    return rows.take(fitted[_sample(unit[fitted], MAX_FITTED, rng)]), rows.take(
        np.flatnonzero(held)
    )


def at_most(rows: Checked, n_rows: int, rng: np.random.Generator) -> Checked:
    """The rows, or a random sample of about this many."""
    return rows if len(rows) <= n_rows else rows.take(_sample(_units(rows), n_rows, rng))


def _units(rows: Checked) -> Ints:
    if rows.query is None:
        return np.arange(len(rows))
    return np.unique(rows.query, return_inverse=True)[1]


def _sample(unit: Ints, n_rows: int, rng: np.random.Generator) -> Ints:
    if len(unit) <= n_rows:
        return np.arange(len(unit))
    lot = rng.random(unit.max() + 1)[unit]
    return np.flatnonzero(lot <= np.partition(lot, n_rows - 1)[n_rows - 1])
