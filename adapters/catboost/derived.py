"""The codes of one-hot and CTR columns, read from the leaf indexes of a probe model."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from slimboost import threads
from slimboost.adapters.catboost import cbm, stock
from slimboost.adapters.catboost.reader import derived_features, features_of
from slimboost.adapters.catboost.records import Model
from slimboost.adapters.catboost.source import source_of
from slimboost.adapters.catboost.writer import own_splits, with_trees
from slimboost.adapters.parsing import malformed_as_model_error
from slimboost.arrays import Codes, offsets
from slimboost.ensemble import Ensemble
from slimboost.forest import Forest
from slimboost.schema import FIRST_CATEGORY, OTHER, Column, Feature, Table
from slimboost.validation import expect

_DEPTH = 8  # so that a leaf index is a byte
#: Leaf indexes are fetched this many at a time, at four bytes each.
_BLOCK = 2**23


class _Probe(NamedTuple):
    """Trees that test every cut of every column once."""

    model: Any
    features: tuple[Feature, ...]
    #: For each column: its trees, each with what a leaf index adds to the column's code.
    terms: list[list[tuple[int, NDArray[Any]]]]


def derive(ensemble: Ensemble, table: Table, n_jobs: int | None = None) -> dict[int, Codes]:
    """The codes of each derived column, by its index."""
    columns = {i: c for i, c in enumerate(ensemble.schema.columns) if c.derived is not None}
    n_rows, n_threads = len(table.values), threads.resolve(n_jobs)
    codes = np.full((len(columns), n_rows), OTHER, ensemble.schema.code_dtype)
    if n_rows and any(len(column.cuts) for column in columns.values()):
        key = tuple(
            (c.features, c.cuts.tobytes(), c.categorical, c.derived) for c in columns.values()
        )
        with stock.library():
            probe = _probe(source_of(ensemble), key)
            step = max(_BLOCK // probe.model.tree_count_, 1024)
            for start in range(0, n_rows, step):
                rows = replace(table, values=table.values[start : start + step])
                pool = stock.pool(probe.features, rows, n_threads)
                leaves = probe.model.calc_leaf_indexes(pool, thread_count=n_threads)
                by_tree = np.ascontiguousarray(leaves.astype(np.uint8).T)
                for out, terms in zip(codes[:, start : start + step], probe.terms, strict=True):
                    for tree, addend in terms:
                        out += addend.take(by_tree[tree])
    return dict(zip(columns, codes, strict=True))


@lru_cache(maxsize=4)
def _probe(source: Model, key: tuple[Any, ...]) -> _Probe:
    columns = tuple(
        Column(features, np.frombuffer(cuts), categorical, derived=name)
        for features, cuts, categorical, name in key
    )
    forest, bits = _every_split(columns), np.arange(2**_DEPTH)[:, None] >> np.arange(_DEPTH) & 1
    with malformed_as_model_error():
        inputs = derived_features(source.trees)
        expect(
            all(inputs[str(column.derived)] == column.features for column in columns),
            "a derived column depends on other features than it lists",
        )
        features, splits = own_splits(source, columns, forest)
    trees = with_trees(features, splits, forest, forest.values, forest.bias)
    tables = {feature.ctr.key: source.tables[feature.ctr.key] for feature in trees.ctrs}
    with stock.library() as catboost:
        model = stock.load_stream(catboost.CatBoost(), cbm.encode(Model(trees, {}, tables)))

    terms, first = [], 0
    for column in columns:
        cut = np.arange(len(column.cuts))
        tree, level = np.divmod(first + cut, _DEPTH)
        # A numeric code counts the borders passed; a category's code is that of its one match.
        worth = cut + FIRST_CATEGORY - OTHER if column.categorical else np.ones_like(cut)
        dtype = np.min_scalar_type(column.n_codes - 1)
        terms.append(
            [
                (t, (bits[:, level[tree == t]] @ worth[tree == t]).astype(dtype))
                for t in np.unique(tree).tolist()
            ]
        )
        first += len(cut)
    return _Probe(model, features_of(source.trees), terms)


def _every_split(columns: tuple[Column, ...]) -> Forest:
    sizes = np.array([len(column.cuts) for column in columns])
    column = np.repeat(np.arange(len(columns)), sizes)
    cut = np.arange(len(column)) - offsets(sizes)[column]
    categorical = np.array([column.categorical for column in columns])[column]
    node_offset = np.append(np.arange(0, len(column), _DEPTH), len(column))
    leaf_offset = offsets(1 << np.diff(node_offset))
    nodes, leaves = np.zeros_like(column), np.zeros(leaf_offset[-1])
    return Forest(
        oblivious=True,
        bias=np.zeros(1),
        node_offset=node_offset,
        leaf_offset=leaf_offset,
        output=np.zeros(len(node_offset) - 1, np.int32),
        column=column,
        bin=np.where(categorical, 0, cut + 1),
        missing_left=nodes == 0,
        left=nodes,
        right=nodes,
        gain=nodes.astype(np.float64),
        set_offset=offsets(categorical),
        set_codes=cut[categorical] + FIRST_CATEGORY,
        values=leaves[:, None],
        count=leaves,
        weight=leaves,
    )
