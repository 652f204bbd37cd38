"""``refit``: choose the trees whose leaves explain most, and refit all their leaves jointly."""

from __future__ import annotations

from slimboost.forest import Forest
from slimboost.methods.base import Problem, Size
from slimboost.methods.curriculum import Curriculum
from slimboost.methods.finishing import constant, finish
from slimboost.methods.grafting import choosing_rows, graft


class Refit:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.curriculum = Curriculum(problem, 2 * choosing_rows(problem.teacher))

    def fit(self, size: Size) -> Forest:
        student = graft(self.problem, self.curriculum, constant(self.problem), size)
        return finish(self.problem, student.forest())
