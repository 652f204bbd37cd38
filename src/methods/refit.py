"""``refit``: choose the trees whose leaves explain most, and refit all their leaves jointly."""

from __future__ import annotations

import heapq

import numpy as np

from slimboost.evaluate import leaf_indexes
from slimboost.forest import Forest
from slimboost.methods.base import Problem, Size
from slimboost.methods.curriculum import Curriculum
from slimboost.methods.finishing import constant, finish
from slimboost.methods.student import Student, most_rows

_SCORING_ROWS = 8192  #: how many rows the candidates are scored on


class Refit:
    """Forward selection. Gains mostly fall as trees are added, so stale ones bound them."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._n_rows = min(max(6 * problem.teacher.n_leaves, 6000), 60_000)
        self.curriculum = Curriculum(problem, 2 * self._n_rows)

    def fit(self, size: Size) -> Forest:
        problem, teacher = self.problem, self.problem.teacher
        start = constant(problem)
        n_rows = min(self._n_rows, most_rows(min(size.trees, teacher.n_trees)))
        student = Student(problem, start, self.curriculum.first(start, n_rows))
        codes, n_leaves = student.rows.codes, np.diff(teacher.leaf_offset).tolist()
        leaves = leaf_indexes(teacher, codes[:_SCORING_ROWS], problem.n_jobs)
        leaves = leaves.astype(np.uint16) if leaves.itemsize > 2 else leaves

        queue = [(-np.inf, t, -1) for t in range(teacher.n_trees) if n_leaves[t] <= 2**16]
        chosen: list[int] = []
        counts, n_splits = np.zeros(teacher.n_outputs, np.int64), 0
        while queue and len(chosen) < size.trees:
            _, t, scored_at = heapq.heappop(queue)
            output = int(teacher.output[t])
            # Every tree that the library counts, padding included, has one leaf more than splits.
            unit = problem.rules.round(teacher)
            n_trees = len(chosen) + 1 if unit == 1 else unit * max(counts.max(), counts[output] + 1)
            if n_trees > size.trees or n_trees + n_splits + n_leaves[t] - 1 > size.leaves:
                continue
            if scored_at < len(chosen):
                gain = student.gain(leaves[t], n_leaves[t], output)
                heapq.heappush(queue, (-gain, t, len(chosen)))
            else:
                chosen.append(t)
                counts[output] += 1
                n_splits += n_leaves[t] - 1
                leaf = leaf_indexes(teacher.take([t]), codes, problem.n_jobs)[0]
                student.add(problem.vocabulary.tree(teacher, t), leaf.astype(np.uint16), output)
                if len(chosen) % (len(chosen) // 16 + 1) == 0:
                    student.relinearise()
                    student.backfit(1)
        n_rows = min(3 * self._n_rows, most_rows(len(chosen)))
        student.see(self.curriculum.first(student.forest(), n_rows))
        student.backfit(8)  # greedy choice leaves the values far from their joint best
        student.converge()
        return finish(problem, student.forest())
