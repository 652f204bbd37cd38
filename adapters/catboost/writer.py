"""An Ensemble as a CatBoost model."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from slimboost.adapters.catboost import parameters, tables
from slimboost.adapters.catboost.foreign import Conversion
from slimboost.adapters.catboost.records import CtrFeature, Model, TableKey, Trees
from slimboost.adapters.catboost.source import is_foreign, source_of
from slimboost.adapters.catboost.vocabulary import Vocabulary, nodes_by_column
from slimboost.arrays import Floats, Ints, offsets
from slimboost.ensemble import Ensemble
from slimboost.errors import ModelError
from slimboost.forest import Forest
from slimboost.schema import Column

_MAX_STEP = 2**16 - 1


def to_model(ensemble: Ensemble) -> Model:
    """The smallest CatBoost model that scores as the ensemble does."""
    forest, objective = ensemble.forest, ensemble.objective
    model, splits = Conversion(ensemble).splits() if is_foreign(ensemble) else _own(ensemble)
    values, bias = _leaf_values(forest) * objective.scale, forest.bias * objective.scale
    trees = with_trees(model.trees, splits, forest, values, bias)
    if objective.link == "sigmoid" and forest.n_outputs == 1:
        # CatBoost's ONNX export gets the sign of the scores wrong if a binary model has a bias.
        first = forest.leaf_offset[1] if forest.n_trees else 1
        trees.values[:first] += bias
        trees = trees._replace(bias=np.zeros(1))
    info = parameters.with_constraints(model.info, ensemble.constraints, trees)
    return Model(trees, info, model.tables)


def _own(ensemble: Ensemble) -> tuple[Model, Ints]:
    source = source_of(ensemble)
    features, splits = own_splits(source, ensemble.schema.columns, ensemble.forest)
    users: dict[TableKey, list[CtrFeature]] = defaultdict(list)
    for feature in features.ctrs:
        users[feature.ctr.key].append(feature)
    needed = {key: tables.pruned(source.tables[key], ctrs) for key, ctrs in users.items()}
    return Model(features, parameters.slimmed(source.info), needed), splits


def own_splits(source: Model, columns: tuple[Column, ...], forest: Forest) -> tuple[Trees, Ints]:
    """The features that a forest over a CatBoost model's own columns needs, and its splits."""
    vocabulary = Vocabulary(source.trees)
    for index, nodes in nodes_by_column(forest):
        column = columns[index]
        if column.derived is not None:
            vocabulary.add_derived(nodes, column, forest)
        else:
            borders = column.cuts[forest.bin[nodes] - 1]
            vocabulary.add_floats(nodes, column.features[0], borders, forest.missing_left[nodes])
    return vocabulary.finish(len(forest.column))


def with_trees(
    features: Trees, splits: Ints, forest: Forest, values: Floats, bias: Floats
) -> Trees:
    """The features with the forest's trees, whose leaves hold a value for every output."""
    weights = forest.count if forest.count.any() else np.maximum(forest.weight, 0)
    trees = features._replace(
        n_outputs=len(bias),
        splits=splits,
        sizes=np.diff(forest.node_offset),
        values=values.ravel(),
        weights=weights if weights.any() else weights[:0],
        bias=bias,
    )
    if not forest.n_trees:  # CatBoost cannot predict without one
        trees = trees._replace(
            sizes=np.zeros(1, int), values=np.zeros(len(bias)), weights=np.ones(1)
        )
    elif not forest.oblivious and len(splits):
        trees = _with_steps(trees, forest)
    return trees._replace(starts=offsets(trees.sizes)[:-1])


def _leaf_values(forest: Forest) -> Floats:
    if forest.leaf_width == forest.n_outputs:
        return forest.values
    values = np.zeros((forest.n_leaves, forest.n_outputs))
    values[np.arange(forest.n_leaves), forest.output[forest.tree_of_leaf]] = forest.values[:, 0]
    return values


def _with_steps(trees: Trees, forest: Forest) -> Trees:
    """Non-symmetric trees. A node holds its only leaf; a pair of leaves gets the next two slots."""
    tree, children = forest.tree_of_node, np.stack([forest.left, forest.right], axis=1)
    is_leaf = children < 0
    pair, lone = is_leaf[:, 0] & is_leaf[:, 1], is_leaf[:, 0] ^ is_leaf[:, 1]
    constant = np.diff(forest.node_offset) == 0  # takes one slot, for its leaf
    slots_before, constants_before = offsets(1 + 2 * pair), offsets(constant.astype(np.int64))
    slot = slots_before[:-1] + constants_before[tree]
    starts = slots_before[forest.node_offset] + constants_before

    child = np.where(is_leaf, 0, children + forest.node_offset[tree, None])
    node_steps = np.where(is_leaf, 0, slot[child] - slot[:, None])
    node_steps[pair] = 1, 2
    if node_steps.max() > _MAX_STEP:
        raise ModelError(
            "A tree is too large for CatBoost's format. Use compress(..., to='catboost')."
        )
    steps, splits = np.zeros((starts[-1], 2), np.uint16), np.zeros(starts[-1], np.int32)
    steps[slot], splits[slot] = node_steps, trees.splits

    leaf = ~children + forest.leaf_offset[tree, None]
    node_values = np.full(starts[-1], 2**32 - 1, np.uint32)
    for slots, leaves in (
        (starts[:-1][constant], forest.leaf_offset[:-1][constant]),
        (slot[pair, None] + [1, 2], leaf[pair]),
        (slot[lone], leaf[lone][is_leaf[lone]]),
    ):
        node_values[slots] = leaves * trees.n_outputs
    return trees._replace(
        splits=splits, sizes=np.diff(starts), steps=steps, node_values=node_values
    )
