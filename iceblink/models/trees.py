"""Fitted scikit-learn tree ensembles as plain arrays, and predictions from those arrays.

The stored form is ours, so it outlives a scikit-learn upgrade and loading it runs no code. All
nodes lie in one table. Tree `t` starts at `roots[t]`, children count from their tree's root, and a
leaf has `left == 0`. This is the only module that touches scikit-learn's internals.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, softmax
from sklearn.ensemble._forest import BaseForest
from sklearn.ensemble._hist_gradient_boosting.common import PREDICTOR_RECORD_DTYPE
from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor

from iceblink.models.arrays import Array, Arrays

_NODE_FIELDS = {
    "left": ("left", "children_left", np.int32),
    "right": ("right", "children_right", np.int32),
    "feature": ("feature_idx", "feature", np.int32),
    "threshold": ("num_threshold", "threshold", np.float64),
    "missing_left": ("missing_go_to_left", "missing_go_to_left", np.bool_),
}
_INVERSE_LINKS: dict[str, Callable[[Array], Array]] = {
    "IdentityLink": lambda raw: raw[:, 0],
    "LogLink": lambda raw: np.exp(raw[:, 0]),
    "LogitLink": lambda raw: expit(np.hstack([-raw, raw])),
    "MultinomialLogit": lambda raw: softmax(raw, axis=1),
}
# Building the leaf masks costs about as much as walking this many rows down the trees.
_MASKS_FROM_ROWS = 1000
_MASKS_PER_CHUNK = 1 << 16  # Stays in the processor's cache.


def store_trees(model: Any) -> Arrays:
    """The arrays of fitted histogram gradient boosting, extra trees or a random forest."""
    if hasattr(model, "_predictors"):
        arrays = _boosted_arrays(model)
    elif isinstance(model, BaseForest) and hasattr(model, "estimators_"):
        arrays = _forest_arrays(model)
    else:
        raise TypeError(f"{type(model).__name__} is not a fitted histogram boosting or forest")
    if hasattr(model, "classes_"):
        arrays["classes"] = np.array(model.classes_.tolist())
    return arrays | {"features": np.array(model.n_features_in_)}


def predict_trees(arrays: Mapping[str, Array], features: ArrayLike) -> Array:
    """What the regressor's `predict` or the classifier's `predict_proba` gives."""
    rows = _checked_rows(arrays, features)
    if "link" not in arrays:
        total = sum(arrays["value"].take(leaf, 0) for leaf in _walk(arrays, rows))
        return np.asarray(total / (len(arrays["roots"]) - 1))
    raw = _boosted_sum(arrays, rows) + arrays["baseline"]
    return _INVERSE_LINKS[str(arrays["link"])](raw)


def _node_table(trees: list[Arrays]) -> Arrays:
    table = {name: np.concatenate([tree[name] for tree in trees]) for name in trees[0]}
    table |= {name: table[name].astype(kind) for name, (_, _, kind) in _NODE_FIELDS.items()}
    table |= {name: table[name].clip(min=0) for name in ("left", "right", "feature")}
    return table | {"roots": np.cumsum([0] + [len(tree["left"]) for tree in trees])}


def _boosted_arrays(model: Any) -> Arrays:
    if model.is_categorical_ is not None:
        raise ValueError("trees with categorical splits cannot be stored: encode those features")
    fields = {name: field for name, (field, _, _) in _NODE_FIELDS.items()} | {"value": "value"}
    trees = [
        {name: tree.nodes[field] for name, field in fields.items()}
        for iteration in model._predictors
        for tree in iteration
    ]
    link = np.array(type(model._loss.link).__name__)
    return _node_table(trees) | {"link": link, "baseline": np.ravel(model._baseline_prediction)}


def _forest_arrays(model: Any) -> Arrays:
    classifies, single = hasattr(model, "classes_"), model.n_outputs_ == 1
    if classifies and not single:
        raise ValueError("a classifier with several outputs cannot be stored: fit one for each")
    values = np.s_[:, 0] if classifies else np.s_[:, 0, 0] if single else np.s_[:, :, 0]
    return _node_table([
        {name: getattr(tree.tree_, field) for name, (_, field, _) in _NODE_FIELDS.items()}
        | {"value": tree.tree_.value[values]}
        for tree in model.estimators_
    ])  # fmt: skip


def _checked_rows(arrays: Mapping[str, Array], features: ArrayLike) -> Array:
    rows = np.asarray(features, dtype=np.float64 if "link" in arrays else np.float32)
    if rows.ndim != 2 or rows.shape[1] != arrays["features"]:
        raise ValueError(f"the trees take rows of {arrays['features']} features, not {rows.shape}")
    _check_nodes(arrays)
    return np.ascontiguousarray(rows, dtype=np.float64)  # Forests were split on float32 values.


def _check_nodes(arrays: Mapping[str, Array]) -> None:
    """The compiled walk trusts its indices, so a damaged table must stop here."""
    sizes = np.diff(arrays["roots"])
    size = np.repeat(sizes, sizes)
    own = np.arange(len(size)) - np.repeat(arrays["roots"][:-1], sizes)
    left, right, feature = arrays["left"], arrays["right"], arrays["feature"]
    onward = (np.minimum(left, right) > own) & (np.maximum(left, right) < size)
    if not ((left == 0) | onward & (feature >= 0) & (feature < arrays["features"])).all():
        raise ValueError("the stored trees are damaged: a node points outside its tree")


def _walk(arrays: Mapping[str, Array], rows: Array) -> Iterator[Array]:
    """For each tree, the place in the node table of the leaf that each row reaches."""
    no_categories, no_map = np.zeros((0, 8), np.uint32), np.zeros(0, np.uint32)
    for start, stop in pairwise(arrays["roots"]):
        nodes = np.zeros(stop - start, PREDICTOR_RECORD_DTYPE)
        for name, (field, _, _) in _NODE_FIELDS.items():
            nodes[field] = arrays[name][start:stop]
        nodes["is_leaf"], nodes["value"] = nodes["left"] == 0, np.arange(start, stop)
        tree = TreePredictor(nodes, no_categories, no_categories)
        yield tree.predict(rows, no_categories, no_map, 1).astype(np.intp)


def _boosted_sum(arrays: Mapping[str, Array], rows: Array) -> Array:
    """The sum of the trees' values, (rows, outputs). Trees take the outputs in turn."""
    outputs, most_leaves = len(arrays["baseline"]), (np.diff(arrays["roots"]).max() + 1) // 2
    if len(rows) >= _MASKS_FROM_ROWS and most_leaves <= 64:
        return _sum_by_masks(arrays, rows, np.min_scalar_type((1 << int(most_leaves)) - 1))
    total = np.zeros((outputs, len(rows)))
    for tree, leaves in enumerate(_walk(arrays, rows)):
        total[tree % outputs] += arrays["value"].take(leaves)
    return total.T


def _sum_by_masks(arrays: Mapping[str, Array], rows: Array, word: np.dtype[Any]) -> Array:
    """Find leaves with no branching (QuickScorer, Lucchese et al. 2015).

    A tree's leaves are the bits of a word, from left to right. Each split that sends a row right
    clears the leaves on its left, and the row ends in the first leaf that is still set.
    """
    tree, first, count = _leaf_spans(arrays)
    trees, bits, leaf = len(arrays["roots"]) - 1, 8 * word.itemsize, arrays["left"] == 0
    values = np.zeros((trees, bits))
    values[tree[leaf], first[leaf]] = arrays["value"][leaf]
    on_left = count[arrays["roots"][tree] + arrays["left"]].astype(np.uint64)
    masks = (~(((1 << on_left) - 1) << first.astype(np.uint64))).astype(word)
    tables = [_masks_by_bin(arrays, f, column, tree, masks) for f, column in enumerate(rows.T)]
    outputs, chunk = len(arrays["baseline"]), max(1, _MASKS_PER_CHUNK // trees)
    offsets, sums = np.arange(trees) * bits, []
    by_output = np.tile(np.eye(outputs), (trees // outputs, 1))
    for start in range(0, len(rows), chunk):
        alive, *others = (table.take(bins[start : start + chunk], 0) for table, bins in tables)
        for other in others:
            alive &= other
        sums.append(values.take(offsets + np.bitwise_count(~alive & (alive - 1))) @ by_output)
    return np.concatenate(sums)


def _leaf_spans(arrays: Mapping[str, Array]) -> tuple[Array, Array, Array]:
    """For each node: its tree, the rank of its leftmost leaf, and how many leaves it holds."""
    roots = arrays["roots"]
    tree = np.repeat(np.arange(len(roots) - 1), np.diff(roots))
    left, right = roots[tree] + arrays["left"], roots[tree] + arrays["right"]
    levels, nodes = [], roots[:-1]
    while len(nodes := nodes[arrays["left"][nodes] > 0]):
        levels.append(nodes)
        nodes = np.concatenate([left[nodes], right[nodes]])
    first, count = np.zeros_like(tree), np.ones_like(tree)
    for nodes in reversed(levels):
        count[nodes] = count[left[nodes]] + count[right[nodes]]
    for nodes in levels:
        first[left[nodes]], first[right[nodes]] = first[nodes], first[nodes] + count[left[nodes]]
    return tree, first, count


def _masks_by_bin(
    arrays: Mapping[str, Array], feature: int, column: Array, tree: Array, masks: Array
) -> tuple[Array, Array]:
    """The leaves that one feature allows, (bins, trees), and each row's bin. NaN's is the last."""
    splits = np.flatnonzero((arrays["left"] > 0) & (arrays["feature"] == feature))
    edges, rank = np.unique(arrays["threshold"][splits], return_inverse=True)
    table = ~np.zeros((len(edges) + 2, tree[-1] + 1), masks.dtype)
    np.bitwise_and.at(table, (rank + 1, tree[splits]), masks[splits])
    table[:-1] = np.bitwise_and.accumulate(table[:-1])
    missing_right = splits[~arrays["missing_left"][splits]]
    np.bitwise_and.at(table[-1], tree[missing_right], masks[missing_right])
    return table, np.where(np.isnan(column), len(edges) + 1, np.searchsorted(edges, column))
