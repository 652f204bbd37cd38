"""Signs that the rows and the model file disagree, because of something that the file omits."""

from __future__ import annotations

import numpy as np

from slimboost.losses import Loss
from slimboost.metrics import ratio_of_sums
from slimboost.rows import Rows
from slimboost.schema import Schema, Table

_SENTINELS = (-999.0, -9999.0, -99999.0, -999999.0)


def labels_note(loss: Loss, rows: Rows) -> str | None:
    """A sentence if the model is far off these labels: a shift or a constant does much better."""
    if rows.y is None or not (loss.pointwise and loss.smooth):
        return None
    with np.errstate(all="ignore"):
        original = rows.weight * loss.value(rows.y, rows.teacher)
        gradient, hessian = loss.derivatives(rows.y, rows.teacher)
        weight = rows.weight[:, None]
        shift = -(weight * gradient).sum(axis=0) / (weight * hessian).sum(axis=0) / loss.coupling
        constant = np.broadcast_to(loss.best_constant(rows.y, rows.weight), rows.teacher.shape)
        for rival in (rows.teacher + shift, constant):
            saved = original - rows.weight * loss.value(rows.y, rival)
            share, error = ratio_of_sums(saved, original)
            if share - 3 * error > 0.05:
                return (
                    f"The model is far off these labels: a constant correction would lower its "
                    f"{loss.metric_name}. If it was trained with a custom objective, class "
                    "weights, offsets or transformed labels, say so with load(...) or Data(...)."
                )
    return None


def sentinel_note(schema: Schema, table: Table) -> str | None:
    """A sentence if the rows are full of a usual mark for missing values, unknown to the model."""
    if not schema.conventions.absent_is_missing or not np.isnan(schema.conventions.missing):
        return None  # only such libraries have a setting for it that their files leave out
    for mark in _SENTINELS:
        if (share := float((table.values == mark).mean(axis=0).max(initial=0))) > 0.01:
            return (
                f"Up to {share:.0%} of a feature's values are {mark:g}, which the model file "
                "treats as an ordinary number. If it marks missing values, use "
                f"load(model, missing={mark:g})."
            )
    return None
