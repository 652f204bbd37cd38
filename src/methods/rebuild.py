"""``rebuild``: new trees over the model's own thresholds, fitted together to its scores."""

from __future__ import annotations

import math

import numpy as np

from slimboost.arrays import Ints
from slimboost.forest import Forest
from slimboost.methods.base import Problem, Size
from slimboost.methods.curriculum import Curriculum
from slimboost.methods.finishing import constant, finish
from slimboost.methods.student import Student
from slimboost.training.vocabulary import Vocabulary
from slimboost.tune import P


class Rebuild:
    """Grows all trees side by side, then regrows each in turn from less and less far back."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.vocabulary = Vocabulary(
            problem.schema, problem.rules, problem.constraints, problem.teacher
        )
        self.curriculum = Curriculum(problem, self.vocabulary, np.random.default_rng(problem.seed))
        self._earlier: list[Forest] = []

    def fit(self, size: Size) -> Forest:
        problem, rules, curriculum = self.problem, self.problem.rules, self.curriculum
        n_trees = min(size.trees, max(size.leaves // min(P.lpt, rules.max_leaves), 1))
        if rules.whole_rounds:
            n_trees = max(n_trees // problem.teacher.n_outputs, 1) * problem.teacher.n_outputs
        n_rows = int(max(P.n, P.nreal * len(problem.train), P.nleaf * min(size.leaves, n_trees * rules.max_leaves) ** 1.0 / 2))
        curriculum.enlarge(P.pool)
        start = min(self._earlier, key=lambda f: abs(math.log(f.n_trees / n_trees)), default=None)
        warm = start is not None and 0.6 < start.n_trees / n_trees < 1.7
        if start is None or not warm:
            start = constant(problem)
        student = Student(problem, self.vocabulary, start, curriculum.draw(start, n_rows))
        self._thin(student, n_trees)
        self._plant(student, n_trees)

        typical = min(rules.max_leaves, -(-size.leaves // n_trees))
        for leaves in [] if warm else self._stages(typical):
            student.relinearise()
            student.backfit(P.bf)
            student.regrow(rules.max_leaves, leaves)
        min_gain = self._trim(student, size.leaves, None)
        ladder = P.obl if rules.oblivious else P.ladder
        for share in ladder[P.warm :] if warm else ladder:
            student.see(curriculum.draw(student.forest(), n_rows))
            student.backfit(P.bf)
            kept = max(round(share * typical), 1)
            student.regrow(
                kept.bit_length() - 1 if rules.oblivious else kept - 1, rules.max_leaves, min_gain
            )
            min_gain = self._trim(student, size.leaves, min_gain)
        for _ in range(0 if rules.oblivious else P.tao):
            student.see(curriculum.draw(student.forest(), 2 * n_rows))
            student.backfit(P.bf)
            student.realign()

        student.see(curriculum.everything(student.forest(), P.pool))
        student.converge()
        self._earlier.append(student.forest())
        return finish(problem, student.forest())

    def _stages(self, typical: int) -> list[int]:
        ratio = 2 if self.problem.rules.oblivious else 1.5
        return [
            round(typical / ratio**k) for k in range(8, -1, -1) if typical / ratio**k > 5 or not k
        ]

    def _plant(self, student: Student, n_trees: int) -> None:
        """Add small trees, each for the output whose last one gained most."""
        counts = self._counts(student)
        most = n_trees // student.n_groups if self.problem.rules.whole_rounds else n_trees
        gains = np.full(student.n_groups, np.inf)
        while counts.sum() < n_trees:
            output = int(np.where(counts < most, gains, -np.inf).argmax())
            gains[output] = student.sprout(output, min(4, self.problem.rules.max_leaves), P.lr)
            counts[output] += 1

    def _thin(self, student: Student, n_trees: int) -> None:
        """Drop the trees that vary least."""
        while len(student.members) > n_trees:
            counts = self._counts(student)
            fullest = counts == counts.max()
            student.drop(
                min(
                    (
                        m
                        for m in student.members
                        if fullest[m.output] or not self.problem.rules.whole_rounds
                    ),
                    key=lambda m: float((m.mass * m.values**2).sum()),
                )
            )
            if len(student.members) % max(n_trees // 16, 1) == 0:
                student.backfit(1)

    @staticmethod
    def _counts(student: Student) -> Ints:
        return np.bincount([m.output for m in student.members], minlength=student.n_groups)

    def _trim(self, student: Student, max_leaves: int, min_gain: float | None) -> float:
        """Prune the weakest splits of all until the leaves fit. Returns what a leaf must gain."""
        if len(student.members) * self.problem.rules.max_leaves <= max_leaves:
            return 0
        if student.n_leaves <= max_leaves and min_gain is not None:
            return 0.6 * min_gain
        orders, worths = zip(*map(student.ranked_splits, student.members), strict=True)
        tree = np.repeat(np.arange(len(orders)), [len(order) for order in orders])
        position = np.concatenate([np.arange(len(order)) for order in orders])
        added = 1 << position if self.problem.rules.oblivious else np.ones_like(position)
        worth = np.concatenate(worths)
        kept, room, price = np.zeros(len(orders), dtype=np.int64), max_leaves - len(orders), None
        for split in np.argsort(-worth, kind="stable").tolist():
            if added[split] <= room and kept[tree[split]] == position[split]:
                kept[tree[split]] += 1
                room -= added[split]
            elif price is None:
                price = worth[split]
        for index, order in enumerate(orders):
            if kept[index] < len(order):
                student.prune(index, order[: kept[index]])
        return 0.7 * float(np.quantile(worth, 0.1) if price is None and len(worth) else price or 0)
