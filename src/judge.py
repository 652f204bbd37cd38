"""Estimates, from held-out rows, how a smaller model will compare with the original.

Two things tell how much loss a smaller model adds. Labels measure it without bias but with much
noise: often half of what is allowed. The divergence from the original's predictions implies it
with little noise, but only if the original is right. The estimate weighs one against the other.
Because the second is smooth across sizes, trying many sizes gains little from luck.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from slimboost.arrays import Floats
from slimboost.estimates import Averaged, Sums
from slimboost.evaluate import predict_raw
from slimboost.forest import Forest
from slimboost.losses import Loss
from slimboost.metrics import Metric
from slimboost.report import Quality
from slimboost.rows import Rows

#: How far the true rise strays from the implied one, relative to it: a standard deviation.
_DOUBT = 0.4


@dataclass(frozen=True)
class Tally:
    """What a quality rests on. The tallies of separate rows add up."""

    infidelity: Sums
    #: Of the divergence and the original's loss; None if they cannot be compared.
    implied: Sums | None
    #: None if the labels are not read, or the metric does not add up.
    labelled: Sums | None

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            self.infidelity + other.infidelity,
            self.implied and other.implied and self.implied + other.implied,
            self.labelled and other.labelled and self.labelled + other.labelled,
        )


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
    #: The score that has no fidelity, if it is not to be the best constant for these very rows.
    constant: Floats | None = None

    @property
    def measures(self) -> bool:
        """Whether labels give an unbiased measure."""
        return self.unseen and self.metric is not None and self.rows.y is not None

    @property
    def tells_loss(self) -> bool:
        """Whether there is any estimate of the rise."""
        return self._base is not None or (self.metric is not None and self.rows.y is not None)

    @property
    def reads_labels(self) -> bool:
        """Whether the metric on the labels enters the estimate."""
        labelled = self.metric is not None and self.rows.y is not None
        return labelled and (self.unseen or self._base is None)

    @property
    def additive_metric(self) -> Averaged | None:
        return self.metric if isinstance(self.metric, Averaged) and self.metric.additive else None

    def without_rows(self) -> Judge:
        """A judge that is light to send, and tallies other rows as this one would."""
        rows = self.rows.take(np.arange(0))
        return replace(self, rows=rows, metric=self.additive_metric, constant=self._constant)

    def scores(self, forest: Forest) -> Floats:
        return predict_raw(forest, self.rows.codes, self.n_jobs) + self.rows.offset

    def metric_of(self, raw: Floats) -> float | None:
        return self.metric.score(self.rows, raw) if self.metric and self.measures else None

    def quality(self, raw: Floats, imitation: Floats | None = None) -> Quality:
        """How these scores, offsets included, compare with the original's.

        If labels moved them away from the original on purpose, ``imitation`` is what they were.
        """
        return self.conclude(self.tally(raw, imitation), raw)

    def tally(self, raw: Floats, imitation: Floats | None = None) -> Tally:
        rows, metric, divergence = self.rows, self.additive_metric, self._divergence(raw)
        unintended = divergence if imitation is None else self._divergence(imitation)
        return Tally(
            Sums.of(divergence, self._spread, rows.query),
            None if self._base is None else Sums.of(unintended, self._base, rows.query),
            metric.sums(rows, raw) if metric and self.reads_labels else None,
        )

    def conclude(self, tally: Tally, raw: Floats) -> Quality:
        """From a tally of any rows. A metric that does not add up is measured on ``raw``."""
        infidelity, fidelity_error = tally.infidelity.ratio()
        labelled = None
        if self.additive_metric and tally.labelled:
            labelled = self.additive_metric.rise_from(tally.labelled)
        elif self.metric and self.reads_labels:
            labelled = self.metric.rise(self.rows, raw)
        estimate = labelled if tally.implied is None else self._blend(tally.implied, labelled)
        measured = labelled if self.unseen else None
        loss, loss_error = estimate or (None, None)
        rise, rise_error = measured or (None, None)
        return Quality(loss, loss_error, rise, rise_error, 1 - infidelity, fidelity_error)

    def _divergence(self, raw: Floats) -> Floats:
        rows = self.rows
        aligned = raw if rows.query is None else rows.teacher + rows.centred(raw - rows.teacher)
        return rows.weight * self.loss.divergence(rows.teacher, aligned)

    @cached_property
    def _spread(self) -> Floats:
        """Each row's divergence of the best constant."""
        return self._divergence(self._constant + self.rows.offset)

    @property
    def _constant(self) -> Floats:
        if self.constant is not None:
            return self.constant
        return self.loss.closest_constant(self.rows.teacher, self.rows.weight, self.rows.offset)

    @cached_property
    def _base(self) -> Floats | None:
        """Each row's loss under the original, if the divergence can be set against it."""
        rows, loss = self.rows, self.loss
        if not (self.own_metric and loss.has_deviance):
            return None
        values = loss.implied(rows.teacher) if rows.y is None else loss.value(rows.y, rows.teacher)
        return None if values is None else rows.weight * values

    def _blend(self, sums: Sums, labelled: tuple[float, float] | None) -> tuple[float, float]:
        """The mean and deviation of the rise: a normal prior at the implied one, given labels."""
        ratio, ratio_error = sums.ratio()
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
