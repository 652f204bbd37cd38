"""A small forest that is being fitted to the teacher's scores, one tree at a time.

The divergence from the teacher is replaced by a weighted sum of squares, renewed with each set of
rows. Every step below is then least squares on the residuals, whatever the objective.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from queue import Empty, LifoQueue

import numpy as np
from numpy.typing import NDArray

from slimboost import threads
from slimboost.arrays import Floats, Ints, Reals
from slimboost.constraints import make_monotone
from slimboost.evaluate import leaf_indexes
from slimboost.forest import Forest
from slimboost.methods.base import Problem
from slimboost.rows import Rows
from slimboost.training._grow import ObliviousGrower, OrdinaryGrower
from slimboost.training._leaves import add_values, leaf_sums
from slimboost.training._nodes import parent_values
from slimboost.training.pruning import prune, ranked_splits
from slimboost.training.tree import Tree

Leaves = NDArray[np.uint16]

# Both in average rows.
_PULL = 30  #: draws each node of an ordinary tree to its parent
_SPLIT_RIDGE = 10  #: the same while splits are chosen, which discourages tiny leaves

_MAX_CELLS = 2**27  #: the most rows times trees to hold leaf indexes for


def most_rows(n_trees: int) -> int:
    """How many rows a student of this size can see at once."""
    return max(_MAX_CELLS // max(n_trees, 1), 10_000)


@dataclass(eq=False)
class Member:
    """One of the student's trees, as it stands on the current rows."""

    tree: Tree
    output: int
    values: Reals  #: float32 (n_leaves, width), in the student's unit
    leaf: Leaves  #: (n_rows,)
    mass: Floats  #: (n_leaves, width): each leaf's summed weight
    #: The tree as a forest, if it tests a monotone column.
    constrained: Forest | None


class Student:
    """Its trees, and their residuals on the rows that it last saw."""

    def __init__(self, problem: Problem, start: Forest, rows: Rows, monotone: bool = True) -> None:
        self.problem, self.vocabulary = problem, problem.vocabulary
        self._start, self._monotone = start, monotone
        self.width = start.n_outputs if problem.rules.vector_leaves else 1
        #: How many sets of outputs there are that each have their own trees.
        self.n_groups = start.n_outputs // self.width
        self.bias = start.bias.copy()
        self.members: list[Member] = []
        # Residuals and values are float32, so they count in a power of two near the scores' range.
        self._unit = 2.0 ** math.frexp(np.ptp(rows.teacher - rows.offset, axis=0).max())[1]
        values = np.split((start.values / self._unit).astype(np.float32), start.leaf_offset[1:-1])
        for t, output in enumerate(start.output.tolist()):
            tree, leaf, mass = self.vocabulary.tree(start, t), np.zeros(0, np.uint16), np.zeros(0)
            self.members.append(
                Member(tree, output, values[t], leaf, mass, self._constrained(tree))
            )
        self.see(rows)

    def forest(self) -> Forest:
        members = self.members
        if not members:
            return replace(self._start.take([]), bias=self.bias.copy())
        return self.vocabulary.forest(
            [member.tree for member in members],
            [member.values.astype(np.float64) * self._unit for member in members],
            [member.output for member in members],
            self.bias.copy(),
        )

    @property
    def n_leaves(self) -> int:
        return sum(len(member.values) for member in self.members)

    def counts(self) -> Ints:
        """The number of trees in each group."""
        outputs = np.array([member.output for member in self.members], dtype=np.int64)
        return np.bincount(outputs, minlength=self.n_groups)

    def see(self, rows: Rows) -> None:
        """Move to other rows."""
        self.rows = rows
        self._growers: LifoQueue[ObliviousGrower | OrdinaryGrower] = LifoQueue()
        self._residual = self._by_group((rows.teacher - rows.offset - self.bias) / self._unit)
        # With several outputs, a Newton step is not the gap to the teacher, but this much more.
        self._surplus: Floats | float = 0.0
        leaves = leaf_indexes(self.forest(), rows.codes, self.problem.n_jobs)
        for member, leaf in zip(self.members, leaves, strict=False):
            member.leaf = leaf.astype(np.uint16)
            self._shift(member, -member.values)
        self.relinearise()

    def relinearise(self) -> None:
        """Renew the sum of squares at the current scores."""
        rows = self.rows
        gap = np.concatenate(self._residual, axis=1, dtype=np.float64) * self._unit - self._surplus
        loss, raw = self.problem.loss, rows.teacher - gap
        gradient, curvature = loss.divergence_derivatives(rows.teacher, raw)
        # Far from a confident teacher that is too flat for the rows which share a leaf.
        curvature = np.maximum(curvature, loss.divergence_derivatives(raw, raw)[1])
        curvature = np.maximum(curvature, 1e-30)
        self._surplus = -gradient / curvature - gap
        self.aim(gap + self._surplus, curvature)

    def aim(self, residual: Floats, curvature: Floats, ridge: float = 1) -> None:
        """Set the sum of squares. ``ridge`` draws each leaf to 0, as so many rows would."""
        self._residual = self._by_group(residual / self._unit)
        weight = curvature * self.rows.weight[:, None]
        self._weight = self._by_group(weight / weight.sum())
        self._row = 1 / weight.size  # an average row's weight
        self._ridge = ridge * self._row
        for member in self.members:
            member.mass = leaf_sums(member.leaf, len(member.values), self._weight[member.output])

    def _by_group(self, array: Floats) -> list[Reals]:
        return [
            np.ascontiguousarray(part, np.float32)
            for part in np.split(array, self.n_groups, axis=1)
        ]

    # Leaves

    def backfit(self, n_sweeps: int) -> None:
        """Refit all leaves jointly, by exact steps on one tree after another."""
        everywhere = np.zeros(len(self.rows), np.uint16)
        for _ in range(n_sweeps):
            for group, (residual, weight) in enumerate(
                zip(self._residual, self._weight, strict=True)
            ):
                step = leaf_sums(everywhere, 1, weight, residual) / (
                    leaf_sums(everywhere, 1, weight) + 1e-30
                )
                self.bias[group : group + self.width] += step[0] * self._unit
                residual -= step.astype(np.float32)
            for member in self.members:
                self._refit(member)

    def converge(self) -> None:
        """Backfit until the leaves are as good as they get on these rows."""
        for _ in range(2 if self.problem.loss.coupling == 1 else 4):
            self.backfit(2)
            self.relinearise()

    def _refit(self, member: Member, rate: float = 1.0) -> float:
        """Give a tree its best values, and return by how much it then lowers the error."""
        weight, residual = self._weight[member.output], self._residual[member.output]
        sums = (
            leaf_sums(member.leaf, len(member.values), weight, residual)
            + member.mass * member.values
        )
        mass, tree = member.mass + self._ridge, member.tree
        if self.vocabulary.oblivious:
            values = sums / mass
        else:
            pull = _PULL * self._row
            parents = parent_values(tree.left, tree.right, sums, member.mass, pull)
            values = (sums + pull * parents) / (mass + pull)
        if member.constrained is not None:
            values = make_monotone(
                replace(member.constrained, values=values),
                self.vocabulary.direction,
                mass.sum(axis=1),
            )
        fitted = (rate * values).astype(np.float32)
        self._shift(member, member.values - fitted)
        member.values = fitted
        return float((values * (2 * sums - mass * values)).sum())

    def _shift(self, member: Member, values: Reals) -> None:
        add_values(member.leaf, values, self._residual[member.output])

    # Whole trees

    def add(self, tree: Tree, leaf: Leaves, output: int, rate: float = 1.0) -> float:
        """Add a tree, fitted to what the others leave, and return its gain."""
        self.members.append(self._member(tree, leaf, output))
        return self._refit(self.members[-1], rate)

    def sprout(self, output: int, max_leaves: int, rate: float) -> float:
        """Grow a new tree, and return its gain."""
        leaf = np.zeros(len(self.rows), np.uint16)
        tree = self._grow(
            self.vocabulary.stump(), leaf, self._residual[output], output, max_leaves, 0
        )
        return self.add(tree, leaf, output, rate)

    def drop(self, member: Member) -> None:
        self._shift(member, member.values)
        self.members.remove(member)

    def gain(self, leaf: NDArray[np.unsignedinteger], n_leaves: int, output: int) -> float:
        """What a tree would gain on the first rows, given their leaves."""
        weight, residual = self._weight[output][: len(leaf)], self._residual[output][: len(leaf)]
        sums, mass = leaf_sums(leaf, n_leaves, weight, residual), leaf_sums(leaf, n_leaves, weight)
        return float((sums**2 / (mass + self._ridge)).sum())

    def _member(self, tree: Tree, leaf: Leaves, output: int) -> Member:
        mass = leaf_sums(leaf, self.vocabulary.n_leaves(tree), self._weight[output])
        return Member(
            tree, output, np.zeros(mass.shape, np.float32), leaf, mass, self._constrained(tree)
        )

    def _constrained(self, tree: Tree) -> Forest | None:
        if not (self._monotone and self.vocabulary.direction[tree.column].any()):
            return None
        values = np.zeros((self.vocabulary.n_leaves(tree), self.width))
        return self.vocabulary.forest([tree], [values], [0], self.bias)

    # Splits

    def ranked_splits(self, member: Member) -> tuple[Ints, Floats]:
        return ranked_splits(member.tree, member.values, member.mass, self.vocabulary.oblivious)

    def prune(self, index: int, nodes: Ints) -> None:
        """Leave a tree only these nodes."""
        old = self.members[index]
        self._swap(index, self._member(*self._pruned(old, nodes), old.output))

    def regrow(self, n_kept: int, max_leaves: int, min_gain: float = 0) -> None:
        """Cut each tree back to ``n_kept`` leaves, and grow it on what the others leave.

        The new tree replaces the old one even if it is worse: on fresh rows, that anneals.
        """

        n_nodes = n_kept.bit_length() - 1 if self.vocabulary.oblivious else n_kept - 1

        def propose(member: Member) -> Member:
            tree, leaf = member.tree, member.leaf.copy()
            if n_nodes < len(tree.column):
                tree, leaf = self._pruned(member, self.ranked_splits(member)[0][:n_nodes])
            tree = self._grow(
                tree, leaf, self._without(member), member.output, max_leaves, min_gain
            )
            return self._member(tree, leaf, member.output)

        self._sweep(propose)

    def realign(self) -> None:
        """Re-choose each split of each ordinary tree, with the subtrees below it fixed."""

        def propose(member: Member) -> Member:
            grower, leaf = self._grower(), member.leaf.copy()
            assert isinstance(grower, OrdinaryGrower)
            weight = self._weight[member.output]
            tree = grower.realign(member.tree, leaf, member.values, self._without(member), weight)
            self._growers.put(grower)
            return self._member(tree, leaf, member.output)

        self._sweep(propose)

    def _sweep(self, propose: Callable[[Member], Member]) -> None:
        # Trees of one batch do not see each other's changes, so threads cannot alter the result.
        size = min(max(len(self.members) // 8, 1), 8)
        for start in range(0, len(self.members), size):
            tasks = [partial(propose, member) for member in self.members[start : start + size]]
            for index, member in enumerate(threads.run(tasks, self.problem.n_jobs), start):
                self._swap(index, member)

    def _swap(self, index: int, member: Member) -> None:
        self._shift(self.members[index], self.members[index].values)
        self.members[index] = member
        self._refit(member)

    def _without(self, member: Member) -> Reals:
        residual = self._residual[member.output].copy()
        add_values(member.leaf, member.values, residual)
        return residual

    def _pruned(self, member: Member, nodes: Ints) -> tuple[Tree, Leaves]:
        tree, new_leaf = prune(member.tree, nodes, self.vocabulary.oblivious)
        return tree, new_leaf.astype(np.uint16).take(member.leaf)

    def _grow(
        self,
        tree: Tree,
        leaf: Leaves,
        residual: Reals,
        output: int,
        max_leaves: int,
        min_gain: float,
    ) -> Tree:
        grower = self._grower()
        grower.load(residual, self._weight[output], _SPLIT_RIDGE * self._row)
        if isinstance(grower, ObliviousGrower):
            tree = grower.grow(tree, leaf, max_leaves, min_gain, passes=1)
        else:
            tree = grower.grow(tree, leaf, max_leaves, min_gain)
        self._growers.put(grower)
        return tree

    def _grower(self) -> ObliviousGrower | OrdinaryGrower:
        rules, codes = self.problem.rules, self.rows.codes
        try:
            return self._growers.get_nowait()
        except Empty:
            if rules.oblivious:
                return ObliviousGrower(codes, self.vocabulary, self.width, rules.max_depth)
            return OrdinaryGrower(
                codes, self.vocabulary, self.width, rules.max_leaves, rules.max_depth
            )
