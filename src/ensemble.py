"""A whole model in slimboost's own terms, whichever library trained it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from slimboost.arrays import Codes, Floats, Ints
from slimboost.forest import Forest
from slimboost.objective import Constraints, Objective
from slimboost.schema import Schema, Table


@dataclass(frozen=True, eq=False)
class Origin:
    """Where a model came from, and all that its adapter needs to write it back."""

    #: The adapter's name; ``json`` for a model that no library trained.
    library: str = "json"
    #: The suffix of the file format that it was read from, such as ``.ubj``; None for an object.
    suffix: str | None = None
    #: The adapter's own notes, as plain JSON values: headers, parameters, encoders, tables.
    metadata: dict[str, Any] = field(default_factory=dict)
    #: A private copy of the estimator or pipeline that held the model, if there was one.
    wrapper: Any = None


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    """A boosted model: its input, its trees and its objective. Immutable."""

    schema: Schema
    forest: Forest
    objective: Objective
    constraints: Constraints = field(default_factory=Constraints)
    origin: Origin = field(default_factory=Origin)

    @property
    def n_trees(self) -> int:
        return self.forest.n_trees

    @property
    def n_leaves(self) -> int:
        return self.forest.n_leaves

    def table(self, X: Any) -> Table:
        """Rows in any accepted form, checked and matched to the model's features."""
        raise NotImplementedError

    def encode(self, table: Table, n_jobs: int | None = None) -> Codes:
        """The bin codes of ``schema.columns`` for these rows."""
        raise NotImplementedError

    def predict(self, X: Any, raw: bool = False, n_jobs: int | None = None) -> Floats:
        """Predictions after the link, or raw scores: (n_rows,) or (n_rows, n_outputs)."""
        raise NotImplementedError

    def tree_outputs(self, X: Any, n_jobs: int | None = None) -> Floats:
        """Each tree's leaf value: (n_rows, n_trees), and a third axis with vector leaves."""
        raise NotImplementedError

    def select(self, indices: Sequence[int] | Ints, weights: Any = None) -> Ensemble:
        """A model of only these trees, each multiplied by its weight."""
        scale = None if weights is None else np.asarray(weights, dtype=np.float64)
        return replace(self, forest=self.forest.take(indices, scale))

    def to_native(self) -> Any:
        """The model as its library's object, of the type that was loaded."""
        from slimboost import adapters

        return adapters.to_native(self)

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Write the model, atomically, once the stock library has reproduced its scores."""
        from slimboost import adapters

        adapters.save(self, path, format)
