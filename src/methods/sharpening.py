"""A last step towards the labels, which undoes some of the shrinkage that boosting leaves.

A boosted model understates the effects that it found, and a student inherits that. The training
labels give a direction for the student's leaves. Labels that neither model has seen say how far
to go, which is a single number and so cannot overfit them.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from slimboost.arrays import Floats
from slimboost.constraints import make_monotone
from slimboost.evaluate import predict_raw
from slimboost.forest import Forest
from slimboost.methods.base import Problem
from slimboost.methods.finishing import rounded
from slimboost.methods.student import Student
from slimboost.metrics import ratio_of_sums

#: The step may move the student this many times as far as compression did, by divergence. The
#: result is to remain a copy of the teacher, even if the labels would have it otherwise.
_REACH = 2.0
_RIDGE = 50  #: in rows: labels are noisy, so small leaves should hardly move


def sharpen(problem: Problem, student: Forest) -> Forest | None:
    """The student with better leaves; None if there are no labels, or they show no gain."""
    loss, tuning = problem.loss, problem.tuning
    if problem.train.y is None or tuning.y is None or not loss.pointwise or not student.n_trees:
        return None
    signs = problem.vocabulary.direction
    direction = _direction(problem, student)
    start = predict_raw(student, tuning.codes, problem.n_jobs) + tuning.offset
    step = _step(problem, start, predict_raw(direction, tuning.codes, problem.n_jobs))
    if not step:
        return None
    values, bias = student.values + step * direction.values, student.bias + step * direction.bias
    moved = replace(student, values=values, bias=bias)
    if signs[student.column].any():
        trees = [moved.take([t]) for t in range(moved.n_trees)]
        kept = [make_monotone(tree, signs, tree.weight) for tree in trees]
        moved = replace(moved, values=np.concatenate(kept))
    return rounded(problem, moved)


def _direction(problem: Problem, student: Forest) -> Forest:
    """A ridged Newton step for all leaves on the training labels, with the mean left alone."""
    train = problem.train
    assert train.y is not None
    raw = predict_raw(student, train.codes, problem.n_jobs) + train.offset
    gradient, curvature = problem.loss.derivatives(train.y, raw)
    curvature = problem.loss.coupling * np.maximum(curvature, 0.02 * curvature.mean() + 1e-30)
    weight = curvature * train.weight[:, None]
    residual = -gradient / curvature
    residual -= np.average(residual, axis=0, weights=weight)

    zero = replace(student, values=0 * student.values, bias=0 * student.bias)
    step = Student(problem, zero, train, monotone=False)
    step.aim(residual, curvature, ridge=_RIDGE)
    step.backfit(4)
    return step.forest()


def _step(problem: Problem, start: Floats, direction: Floats) -> float:
    """The best step on the tuning rows, shortened by as much as its gain is in doubt."""
    loss, tuning = problem.loss, problem.tuning
    assert tuning.y is not None
    y, weight = tuning.y, tuning.weight
    moved = (weight * loss.divergence(start, start + direction)).sum()
    if not moved > 0:
        return 0
    reach = np.sqrt(_REACH * (weight * loss.divergence(tuning.teacher, start)).sum() / moved)
    steps = np.linspace(0, 1, 13) * min(reach, 2)
    best = min(steps, key=lambda step: (weight * loss.value(y, start + step * direction)).sum())
    saved = weight * (loss.value(y, start) - loss.value(y, start + best * direction))
    gain, error = ratio_of_sums(saved, weight)
    return float(best * max(1 - (error / gain / 2) ** 2, 0)) if gain > 0 else 0
