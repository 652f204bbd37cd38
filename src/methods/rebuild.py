"""``rebuild``: new trees over the model's own thresholds, fitted together to its scores."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from slimboost.arrays import Ints
from slimboost.forest import Forest
from slimboost.methods.base import Problem, Size
from slimboost.methods.curriculum import Curriculum
from slimboost.methods.finishing import constant, finish
from slimboost.methods.student import Member, Student, most_rows
from slimboost.methods.trimming import trim

#: For each sweep, the share of a tree's leaves that it is cut back to before it grows again.
#: A warm start takes the second half.
_ORDINARY_SWEEPS = (0, 0, 0.05, 0.1, 0.13, 0.2, 0.26, 0.4, 0.5, 0.7)
_OBLIVIOUS_SWEEPS = (0, 0, 0.1, 0.1, 0.25, 0.25, 1, 1)
_MAX_BINS = 2**25  #: the most histogram bins that the leaves of one tree may need together


class Rebuild:
    """Grows all trees side by side, then regrows each in turn from less and less far back."""

    def __init__(self, problem: Problem) -> None:
        rules, teacher = problem.rules, problem.teacher
        bins = int(problem.schema.n_codes.sum()) * (teacher.n_outputs if rules.vector_leaves else 1)
        leaves = min(rules.max_leaves, max(_MAX_BINS // bins, 8), 4096)
        depth = min(rules.max_depth, leaves.bit_length() - 1 if rules.oblivious else leaves)
        self.rules = replace(rules, max_leaves=leaves, max_depth=depth)
        self.problem = replace(problem, rules=self.rules)
        self._least_rows = min(max(3 * teacher.n_leaves, 3000), 30_000)
        self.curriculum = Curriculum(self.problem, 6 * self._least_rows)
        self._earlier: list[Forest] = []

    def fit(self, size: Size) -> Forest:
        rules, curriculum, n_trees = self.rules, self.curriculum, self._n_trees(size)
        leaves = min(rules.max_leaves, -(-size.leaves // n_trees))
        n_groups = 1 if rules.vector_leaves else self.problem.teacher.n_outputs
        n_rows = max(self._least_rows, min(12 * leaves * n_trees // n_groups, 60_000))
        n_rows = max(n_rows, min(int(0.8 * len(self.problem.train)), 100_000))
        most = most_rows(n_trees)

        def see_fresh_rows(factor: int = 1) -> None:
            student.see(curriculum.draw(student.forest(), min(factor * n_rows, most)))
            student.backfit(2)

        near = [forest for forest in self._earlier if 0.6 < forest.n_trees / n_trees < 1.7]
        warm = min(near, key=lambda forest: abs(math.log(forest.n_trees / n_trees)), default=None)
        start = warm or constant(self.problem)
        student = Student(self.problem, start, curriculum.draw(start, min(n_rows, most)))
        self._thin(student, n_trees)
        self._plant(student, n_trees)
        for stage in [] if warm else self._stages(leaves):
            student.relinearise()
            student.backfit(2)
            student.regrow(rules.max_leaves, stage)

        min_gain = trim(student, size.leaves, None)
        sweeps = _OBLIVIOUS_SWEEPS if rules.oblivious else _ORDINARY_SWEEPS
        for share in sweeps[len(sweeps) // 2 :] if warm else sweeps:
            see_fresh_rows()
            student.regrow(max(round(share * leaves), 1), rules.max_leaves, min_gain)
            min_gain = trim(student, size.leaves, min_gain)
        if not rules.oblivious:
            see_fresh_rows(2 if n_rows < 50_000 else 1)
            student.realign()

        student.see(curriculum.first(student.forest(), most))
        student.converge()
        self._earlier.append(student.forest())
        return finish(self.problem, student.forest())

    def _n_trees(self, size: Size) -> int:
        """Small trees make the most of their leaves, but in a file each tree has its own cost."""
        thrifty = 8 if self.rules.oblivious else 24 if size.by_bytes else 14
        n_trees = min(size.trees, size.leaves // min(thrifty, self.rules.max_leaves))
        unit = self.rules.round(self.problem.teacher)
        return max(n_trees // unit, 1) * unit

    def _stages(self, leaves: int) -> list[int]:
        """The sizes through which all trees grow together, so that none takes the large effects."""
        ratio = 2 if self.rules.oblivious else 1.5
        earlier = [round(leaves / ratio**k) for k in range(8, 0, -1)]
        return [*(stage for stage in earlier if stage > 5), leaves]

    def _plant(self, student: Student, n_trees: int) -> None:
        """Add small trees, each for the output whose last one gained most."""
        counts = _counts(student)
        most = n_trees // student.n_groups if self.rules.whole_rounds else n_trees
        gains = np.full(student.n_groups, np.inf)
        while counts.sum() < n_trees:
            output = int(np.where(counts < most, gains, -np.inf).argmax())
            gains[output] = student.sprout(output, min(4, self.rules.max_leaves), rate=0.5)
            counts[output] += 1

    def _thin(self, student: Student, n_trees: int) -> None:
        """Drop the trees that add least to the scores."""
        counts, weakest = _counts(student), _weakest_first(student)
        while len(student.members) > n_trees:
            least = counts.max() if self.rules.whole_rounds else 0
            member = next(member for member in weakest if counts[member.output] >= least)
            weakest.remove(member)
            student.drop(member)
            counts[member.output] -= 1
            if len(student.members) % max(n_trees // 16, 1) == 0:
                student.backfit(1)
                weakest = _weakest_first(student)


def _weakest_first(student: Student) -> list[Member]:
    return sorted(student.members, key=lambda member: (member.mass * member.values**2).sum())


def _counts(student: Student) -> Ints:
    outputs = np.array([member.output for member in student.members], dtype=np.int64)
    return np.bincount(outputs, minlength=student.n_groups)
