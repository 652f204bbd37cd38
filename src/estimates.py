"""A metric's relative change between two models on the same rows, with its standard error."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from slimboost.arrays import Floats, Ints
from slimboost.errors import DataError
from slimboost.orderings import Statistic
from slimboost.rows import Rows


def ratio_of_sums(
    numerator: Floats, denominator: Floats, unit: Ints | None = None
) -> tuple[float, float]:
    """``Σ numerator / Σ denominator`` and its standard error, by the delta method.

    Rows of one ``unit`` count as one observation. With a single observation the error is infinite.
    """
    if unit is not None:
        unit = np.unique(unit, return_inverse=True)[1]
        numerator, denominator = (
            np.bincount(unit, a).astype(float) for a in (numerator, denominator)
        )
    total, n = float(denominator.sum()), len(numerator)
    ratio = _relative(float(numerator.sum()), total)
    if total == 0 or not math.isfinite(ratio):
        return ratio, 0.0
    if n < 2:
        return ratio, math.inf
    spread = float(((numerator - ratio * denominator) ** 2).sum())
    return ratio, math.sqrt(spread * n / (n - 1)) / abs(total)


def _relative(change: float, base: float) -> float:
    if base == 0:
        return math.copysign(math.inf, change) if change else 0.0
    return change / base


@dataclass(frozen=True)
class Metric(ABC):
    """A measure of raw scores, offsets included, against the labels of some rows."""

    name: str
    greater_is_better: bool

    @abstractmethod
    def score(self, rows: Rows, raw: Floats) -> float:
        """The metric's value."""

    @abstractmethod
    def rise(self, rows: Rows, raw: Floats) -> tuple[float, float]:
        """How much worse than ``rows.teacher``, 0.01 being 1%, and the paired standard error."""

    @property
    def _sign(self) -> int:
        return -1 if self.greater_is_better else 1

    def _finite(self, value: float, rows: Rows) -> float:
        if not math.isfinite(value):
            raise DataError(
                f"The metric {self.name} is {value} on the {len(rows):,} held-out rows. "
                "They may lack a class or an event: pass more rows, or use another metric."
            )
        return value


@dataclass(frozen=True)
class Averaged(Metric):
    """A function of a weighted mean over rows or queries."""

    #: Each row's or query's value and weight.
    terms: Callable[[Rows, Floats], tuple[Floats, Floats]]
    summarise: Callable[[float], float] = float
    by_query: bool = False

    def score(self, rows: Rows, raw: Floats) -> float:
        values, weight = self.terms(rows, raw)
        return self.summarise(self._finite(float(np.average(values, weights=weight)), rows))

    def rise(self, rows: Rows, raw: Floats) -> tuple[float, float]:
        (before, weight), (after, _) = self.terms(rows, rows.teacher), self.terms(rows, raw)
        mean = self._finite(float(np.average(before, weights=weight)), rows)
        worsening = self._sign * weight * (after - before)
        base = math.copysign(1, mean) * weight * before
        ratio, error = ratio_of_sums(worsening, base, None if self.by_query else rows.query)
        if mean <= 0 or self.greater_is_better or not math.isfinite(ratio):
            return ratio, error

        def summarised(rise: float) -> float:
            return self.summarise(mean * max(1 + rise, 0)) / self.summarise(mean) - 1

        return summarised(ratio), (summarised(ratio + error) - summarised(ratio - error)) / 2


@dataclass(frozen=True)
class Resampled(Metric):
    """Any other metric. Its error comes from a seeded bootstrap of rows, or of whole queries."""

    #: The metric as a function of how many times each row is drawn.
    prepare: Callable[[Rows, Floats], Statistic]
    n_resamples: int = 100

    def score(self, rows: Rows, raw: Floats) -> float:
        return self._on_all(self.prepare(rows, raw), rows)

    def rise(self, rows: Rows, raw: Floats) -> tuple[float, float]:
        before, after = self.prepare(rows, rows.teacher), self.prepare(rows, raw)
        base = self._on_all(before, rows)
        ratio = _relative(self._sign * (self._on_all(after, rows) - base), abs(base))
        unit = np.arange(len(rows))
        if rows.query is not None:
            unit = np.unique(rows.query, return_inverse=True)[1]
        rng, n_units, changes = np.random.default_rng(0), int(unit.max()) + 1, []
        for _ in range(self.n_resamples):
            draws = np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)
            counts = draws[unit].astype(np.float64)
            try:
                with np.errstate(all="ignore"):
                    changes.append(after(counts) - before(counts))
            except ValueError:  # such as a resample that lacks a class
                continue
        changes = [change for change in changes if math.isfinite(change)]
        if len(changes) < 2 or n_units < 2:
            return ratio, math.inf
        return ratio, _relative(float(np.std(changes, ddof=1)), abs(base))

    def _on_all(self, statistic: Statistic, rows: Rows) -> float:
        with np.errstate(all="ignore"):
            return self._finite(statistic(np.ones(len(rows))), rows)
