"""``l1+l2``: the lasso picks the trees, and ridge regression sets their weights."""

from __future__ import annotations

import numpy as np

from slimboost.forest import Forest
from slimboost.methods.base import Problem, Size
from slimboost.methods.l1 import L1
from slimboost.methods.l2 import ridge


class L1L2:
    """Undoes the shrinkage that the lasso needed in order to drop trees."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.l1 = L1(problem)

    def fit(self, size: Size) -> Forest:
        weights = self.l1.select(size).weights
        kept = np.flatnonzero(weights)
        return ridge(self.problem, self.problem.teacher.take(kept), weights[kept]).forest
