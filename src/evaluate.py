"""A forest's leaves and scores on bin codes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from slimboost import _fasteval
from slimboost.arrays import Codes, Floats
from slimboost.forest import Forest


def _leaves(f: Forest, codes: Codes, t: int) -> Any:
    out = np.empty(len(codes), np.uint32)
    i4 = [
        np.ascontiguousarray(a, np.int32) for a in (f.column, f.bin, f.left, f.right, f.set_codes)
    ]
    _fasteval.leaves(
        f.oblivious,
        f.node_offset[t],
        f.node_offset[t + 1],
        i4[0],
        i4[1],
        np.ascontiguousarray(f.missing_left, np.uint8),
        i4[2],
        i4[3],
        f.set_offset.astype(np.int64, copy=False),
        i4[4],
        np.ascontiguousarray(codes),
        out,
    )
    return out


def leaf_indexes(forest: Forest, codes: Codes, n_jobs: int | None = None) -> Codes:
    """Each row's leaf in each tree: (n_trees, n_rows), of the narrowest unsigned type."""
    dtype = np.min_scalar_type(np.diff(forest.leaf_offset).max(initial=1) - 1)
    out = np.empty((forest.n_trees, len(codes)), dtype)
    for t in range(forest.n_trees):
        out[t] = _leaves(forest, codes, t)
    return out


def predict_raw(forest: Forest, codes: Codes, n_jobs: int | None = None) -> Floats:
    """Raw scores: (n_rows, n_outputs)."""
    raw = np.tile(forest.bias.astype(float), (len(codes), 1))
    for t, k in enumerate(forest.output):
        raw[:, k : k + forest.leaf_width] += forest.values[forest.leaf_offset[t] :][
            _leaves(forest, codes, t)
        ]
    return raw


def tree_outputs(
    forest: Forest, codes: Codes, n_jobs: int | None = None, dtype: DTypeLike = np.float64
) -> NDArray[Any]:
    """Each tree's leaf value: (n_rows, n_trees), and a third axis with vector leaves."""
    out = forest.values.astype(dtype)[leaf_indexes(forest, codes).T + forest.leaf_offset[:-1]]
    return np.ascontiguousarray(out[:, :, 0] if forest.leaf_width == 1 else out)
