"""How much each model relies on each feature: how far its predictions move when that is shuffled.

The gains in a model file would not do: libraries define them differently, some store none, and
reweighting a tree leaves its gains as they were.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from slimboost.arrays import Codes, Floats
from slimboost.evaluate import predict_raw
from slimboost.page.features import Features

if TYPE_CHECKING:
    from slimboost.result import Evidence

_N_ROWS = 4000


@dataclass(frozen=True)
class Shift:
    """A feature's share of each model's total reliance."""

    feature: int
    name: str
    before: float
    after: float
    dropped: bool  #: whether the small model no longer tests it


def shifts(evidence: Evidence, features: Features) -> list[Shift]:
    """One for each feature that the original tests, the most important first."""
    schema, forest = evidence.original.schema, evidence.small.forest
    distances = _distances(evidence)
    totals = distances.sum(axis=0)
    shares = distances / np.where(totals > 0, totals, 1)
    tested = {f for k in np.unique(forest.column).tolist() for f in schema.columns[k].features}
    found = [
        Shift(feature, features.name(feature), before, after, feature not in tested)
        for feature, (before, after) in zip(schema.used_features.tolist(), shares, strict=True)
    ]
    return sorted(found, key=lambda shift: -max(shift.before, shift.after))


def _distances(evidence: Evidence) -> Floats:
    """(n_used_features, 2): the root of the mean divergence that a shuffle causes in each model."""
    original, judge, rng = evidence.original, evidence.judge, np.random.default_rng(0)
    unit = np.arange(len(judge.rows)) if judge.rows.query is None else judge.rows.query
    sample = np.argsort(rng.permutation(unit.max() + 1)[unit], kind="stable")[:_N_ROWS]
    rows, table = judge.rows.take(sample), evidence.table
    table, shuffle = replace(table, values=table.values[sample]), rng.permutation(len(sample))
    columns: dict[int, list[int]] = {}
    for k, column in enumerate(original.schema.columns):
        for feature in column.features:
            columns.setdefault(feature, []).append(k)

    def scores(codes: Codes) -> list[Floats]:
        forests = original.forest, evidence.small.forest
        return [predict_raw(forest, codes, judge.n_jobs) + rows.offset for forest in forests]

    def shuffled(feature: int) -> Codes:
        own = columns[feature]
        if any(len(original.schema.columns[k].features) > 1 for k in own):
            values, k = table.values.copy(), np.searchsorted(table.features, feature)
            values[:, k] = values[shuffle, k]  # combinations must be worked out anew
            return original.encode(replace(table, values=values), judge.n_jobs)
        codes = rows.codes.copy()
        codes[:, own] = codes[:, own][shuffle]
        return codes

    def distance(base: Floats, moved: Floats) -> float:
        divergence = judge.loss.divergence(base, base + rows.centred(moved - base))
        return float(np.sqrt(max(np.average(divergence, weights=rows.weight), 0)))

    bases = scores(rows.codes)
    found = [list(map(distance, bases, scores(shuffled(feature)))) for feature in sorted(columns)]
    return np.reshape(found, (-1, 2))
