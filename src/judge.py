"""Estimates, from held-out rows, how a smaller model will compare with the original.

Two things tell how much loss a smaller model adds. Labels measure it without bias but with much
noise: often half of what is allowed. The divergence from the original's predictions implies it
with little noise, but only if the original is right. The estimate weighs one against the other.
Because the second is smooth across sizes, trying many sizes gains little from luck.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slimboost.arrays import Floats
from slimboost.evaluate import predict_raw
from slimboost.forest import Forest
from slimboost.losses import Loss
from slimboost.metrics import Metric, ratio_of_sums
from slimboost.report import Quality
from slimboost.rows import Rows

#: How far the true rise strays from the implied one, relative to it: a standard deviation.
_DOUBT = 0.4


@dataclass(frozen=True, eq=False)
class Judge:
    """Held-out rows, and what may be concluded from them."""

    rows: Rows
    loss: Loss
    #: What the rise is measured in; None if nothing can measure it.
    metric: Metric | None
    #: Whether that is the loss itself, which the divergence then implies.
    own_metric: bool
    #: Whether the original never saw these rows. If it may have, their labels flatter it.
    unseen: bool
    n_jobs: int | None = None

    @property
    def measures(self) -> bool:
        """Whether labels give an unbiased measure."""
        return self.unseen and self.metric is not None and self.rows.y is not None

    @property
    def tells_loss(self) -> bool:
        """Whether there is any estimate of the rise."""
        return self._base is not None or (self.metric is not None and self.rows.y is not None)

    def scores(self, forest: Forest) -> Floats:
        return predict_raw(forest, self.rows.codes, self.n_jobs) + self.rows.offset

    def metric_of(self, raw: Floats) -> float | None:
        return self.metric.score(self.rows, raw) if self.metric and self.measures else None

    def quality(self, raw: Floats, imitation: Floats | None = None) -> Quality:
        """How these scores, offsets included, compare with the original's.

        If labels moved them away from the original on purpose, ``imitation`` is what they were.
        """
        rows = self.rows
        divergence = self._divergence(raw)
        infidelity, fidelity_error = ratio_of_sums(divergence, self._spread, rows.query)
        labelled = None
        if self.metric is not None and rows.y is not None and (self.unseen or self._base is None):
            labelled = self.metric.rise(rows, raw)
        estimate = labelled
        if self._base is not None:
            unintended = divergence if imitation is None else self._divergence(imitation)
            estimate = self._blend(unintended, self._base, labelled)
        measured = labelled if self.unseen else None
        return Quality(
            *(estimate or (None, None)), *(measured or (None, None)), 1 - infidelity, fidelity_error
        )

    def _divergence(self, raw: Floats) -> Floats:
        rows = self.rows
        aligned = raw if rows.query is None else rows.teacher + rows.centred(raw - rows.teacher)
        return rows.weight * self.loss.divergence(rows.teacher, aligned)

    @cached_property
    def _spread(self) -> Floats:
        """Each row's divergence of the best constant."""
        rows = self.rows
        constant = self.loss.closest_constant(rows.teacher, rows.weight, rows.offset)
        return self._divergence(constant + rows.offset)

    @cached_property
    def _base(self) -> Floats | None:
        """Each row's loss under the original, if the divergence can be set against it."""
        rows, loss = self.rows, self.loss
        if not (self.own_metric and loss.has_deviance):
            return None
        values = loss.implied(rows.teacher) if rows.y is None else loss.value(rows.y, rows.teacher)
        return None if values is None else rows.weight * values

    def _blend(
        self, divergence: Floats, base: Floats, labelled: tuple[float, float] | None
    ) -> tuple[float, float]:
        """The mean and deviation of the rise: a normal prior at the implied one, given labels."""
        ratio, ratio_error = ratio_of_sums(divergence, base, self.rows.query)
        summarise = self.loss.summarise
        implied = summarise(1 + ratio) / summarise(1) - 1
        if not 0 < implied < math.inf:
            return implied, 0.0
        doubt = implied * math.hypot(_DOUBT, ratio_error / ratio)
        if labelled is None or not math.isfinite(labelled[1]):
            return implied, doubt
        measured, noise = labelled
        trust = 1 / (1 + (noise / doubt) ** 2)
        # Where the labels plainly disagree, it is the prior that was wrong.
        mean = np.clip(
            implied + trust * (measured - implied), measured - 2 * noise, measured + 2 * noise
        )
        return float(mean), noise * math.sqrt(trust)
