"""What a method is given, and what it must answer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from slimboost.arrays import Codes
from slimboost.forest import Forest
from slimboost.losses.base import Loss
from slimboost.objective import Constraints
from slimboost.rows import Rows
from slimboost.rules import Rules
from slimboost.schema import Schema, Table
from slimboost.training.vocabulary import Vocabulary


@dataclass(frozen=True)
class Size:
    """The most that a model may have. Trees count as in ``Rules.counted_trees``."""

    trees: int
    leaves: int
    #: Whether the leaves stand for bytes, so that each tree has a cost of its own.
    by_bytes: bool = False


@dataclass(frozen=True, eq=False)
class Problem:
    """A model to shrink and the rows to do it with. It names no library, file or progress bar."""

    schema: Schema
    teacher: Forest
    loss: Loss
    rules: Rules
    #: Fully known: neither field is None.
    constraints: Constraints
    #: Rows to fit on. They may be the teacher's own training rows.
    train: Rows
    #: Other rows, to set a penalty by. They have labels only if the teacher never saw them.
    tuning: Rows
    #: ``train`` before binning, and the way to bin more rows like it.
    table: Table
    encode: Callable[[Table], Codes]
    seed: int
    n_jobs: int
    #: Whether the result may hold the teacher's own trees, as it may in the teacher's library.
    selects: bool = True

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.schema, self.rules, self.constraints, self.teacher)


class Method(Protocol):
    """Answers one question: the best model of a given size. It may reuse its earlier answers."""

    def __init__(self, problem: Problem) -> None: ...

    def fit(self, size: Size) -> Forest:
        """The best forest found within ``size``, over the teacher's columns."""
