"""Splits as LightGBM and XGBoost hold them, on features and raw values, and the way to columns."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slimboost.adapters.parsing import expect
from slimboost.arrays import Bools, Floats, Ints, gather_runs, offsets
from slimboost.forest import Forest
from slimboost.schema import FIRST_CATEGORY, Column, Schema

#: LightGBM reads magnitudes up to this as 0.
ZERO_BAND = float(np.float32(1e-35))


@dataclass(frozen=True, eq=False)
class Splits:
    """Each node's test. A row goes right if it exceeds ``threshold``, or is in the node's set."""

    feature: Ints
    threshold: Floats
    categorical: Bools
    zero_is_missing: Bools
    set_offset: Ints
    #: Increasing within a node.
    categories: Ints

    def to_columns(self, n_features: int) -> tuple[tuple[Column, ...], dict[str, Any]]:
        """One column for each way that a feature is tested, and the forest's fields over them."""
        expect((self.feature >= 0) & (self.feature < n_features), "a split's feature is unknown")
        expect(self.categorical | ~np.isnan(self.threshold), "a threshold is not a number")
        key = self.feature * 3 + np.where(self.categorical, 2, self.zero_is_missing)
        key = key.astype(np.min_scalar_type(3 * n_features))  # narrow keys sort in linear time
        order = np.argsort(key, kind="stable")
        sizes = np.bincount(key)
        starts = offsets(sizes)
        column, bin_ = np.zeros((2, len(key)), np.int32)
        set_codes = np.zeros(len(self.categories), np.int32)
        columns: list[Column] = []
        for used in np.flatnonzero(sizes).tolist():
            feature, way = divmod(used, 3)
            nodes = order[starts[used] : starts[used + 1]]
            column[nodes] = len(columns)
            if way == 2:
                members, _ = gather_runs(self.set_offset, nodes)
                cuts, rank = np.unique(self.categories[members], return_inverse=True)
                set_codes[members] = FIRST_CATEGORY + rank
            else:
                cuts, rank = np.unique(self.threshold[nodes], return_inverse=True)
                bin_[nodes] = 1 + rank
            columns.append(Column((feature,), cuts.astype(np.float64), way == 2, way == 1))
        fields = {"column": column, "bin": bin_, "set_codes": set_codes}
        return tuple(columns), fields | {"set_offset": self.set_offset}

    @staticmethod
    def of(schema: Schema, forest: Forest) -> Splits:
        """The tests of a forest without derived columns."""
        columns, column = schema.columns, forest.column
        cuts = np.concatenate([[np.inf], *(c.cuts for c in columns)])
        before = offsets(schema.n_codes - 2)[column]
        sizes = np.diff(forest.set_offset)
        categories = cuts[np.repeat(before, sizes) + forest.set_codes - FIRST_CATEGORY + 1]
        # An empty set tells only missing values from the rest, as an infinite threshold does.
        return Splits(
            feature=np.array([c.features[0] if c.features else 0 for c in columns], int)[column],
            threshold=cuts[np.where(forest.bin > 0, before + forest.bin, 0)],
            categorical=sizes > 0,
            zero_is_missing=np.array([c.zero_is_missing for c in columns], bool)[column],
            set_offset=forest.set_offset,
            categories=categories.astype(np.int64),
        )

    def widened_by(self, zero_band: float) -> Splits:
        """The same tests for a reader that does not turn magnitudes up to ``zero_band`` into 0."""
        t = self.threshold
        edge = np.where(t < 0, np.nextafter(-zero_band, -np.inf), zero_band)
        return replace(self, threshold=np.where(np.abs(t) <= zero_band, edge, t))


def float32_around(values: Floats) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The largest float32 up to each value, and the next one."""
    infinity = np.float32(np.inf)
    with np.errstate(over="ignore"):
        nearest = values.astype(np.float32)
        below = np.where(nearest > values, np.nextafter(nearest, -infinity), nearest)
        return below, np.nextafter(below, infinity)


def split_gains(forest: Forest) -> NDArray[np.float32]:
    """Gains to six digits, and positive, since importances skip a split that gained nothing."""
    gain = np.clip(forest.gain, 1e-9, 1e38)
    unit = 10.0 ** (np.floor(np.log10(gain)) - 5)
    return np.asarray(np.rint(gain / unit) * unit, np.float32)


def known_or(forest: Forest, preferred: Floats, otherwise: Floats) -> Floats:
    """A statistic of the leaves, or another for the trees that do not know it."""
    tree = forest.tree_of_leaf
    return np.where(np.bincount(tree, preferred)[tree] > 0, preferred, otherwise)
