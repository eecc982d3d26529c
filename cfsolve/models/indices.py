"""Bounds checks for a model from a .skops file.

skops vouches for types, not for contents, and scikit-learn's compiled code follows the indices in
its trees and tables without checking them. A bad one would crash the process, or never end.
"""

from collections.abc import Callable, Iterator
from functools import partial
from types import MethodType, ModuleType
from typing import Any

import numpy as np

from cfsolve.models.parts import kind


def first_unsound(model: Any) -> Any | None:
    """A part of the model whose indices do not hold, if there is one."""
    for part in _parts(model):
        for base in type(part).__mro__:
            if check := _CHECKS.get(base.__name__):
                try:
                    is_sound = check(part)
                except AttributeError, IndexError, TypeError, ValueError:
                    is_sound = False
                if not is_sound:
                    return part
    return None


def _parts(model: Any) -> Iterator[Any]:
    seen: dict[int, Any] = {}
    waiting = [model]
    while waiting:
        part = waiting.pop()
        if id(part) in seen or isinstance(part, type | ModuleType | str | int | float):
            continue
        seen[id(part)] = part
        yield part
        if isinstance(part, dict):
            waiting += part.values()
        elif isinstance(part, list | tuple | set):
            waiting += part
        elif isinstance(part, np.ndarray) and part.dtype == object:
            waiting += part.ravel().tolist()
        elif isinstance(part, partial):
            waiting += [part.func, part.args, part.keywords]
        elif isinstance(part, MethodType):
            waiting.append(part.__self__)
        waiting += getattr(part, "__dict__", {}).values()


def _within(indices: Any, size: int) -> bool:
    return bool(((indices >= 0) & (indices < size)).all())


def _is_tree(is_split: Any, left: Any, right: Any) -> bool:
    """Whether each node but the root is the child of one earlier node, so that every walk ends."""
    parents = np.tile(np.flatnonzero(is_split), 2)
    children = np.concatenate([left[is_split], right[is_split]]).astype(np.int64)
    is_each_once = np.array_equal(np.sort(children), np.arange(1, len(is_split)))
    return len(is_split) > 0 and is_each_once and bool((children > parents).all())


def _tree(tree: Any, width: int) -> bool:
    # The arrays are views of `node_count` nodes, so that comes first.
    if kind(tree) != "sklearn.Tree" or not 0 < tree.node_count <= tree.capacity:
        return False
    is_split = tree.children_left != -1
    return (
        _is_tree(is_split, tree.children_left, tree.children_right)
        and _within(tree.feature[is_split], width)
        and bool((tree.feature[~is_split] < 0).all())
        and tree.value.size > 0
    )


def _decision_tree(model: Any) -> bool:
    return not hasattr(model, "tree_") or _tree(model.tree_, model.n_features_in_)


def _ensemble(model: Any) -> bool:
    """It checks a table's width itself, and tells its trees not to."""
    trees = getattr(model, "estimators_", [])
    trees = trees.ravel() if isinstance(trees, np.ndarray) else trees
    return all(_tree(each.tree_, model.n_features_in_) for each in trees)


def _isolation_forest(model: Any) -> bool:
    if not hasattr(model, "estimators_"):
        return True
    pairs = zip(model.estimators_, model.estimators_features_, strict=True)
    return all(_tree(each.tree_, min(len(own), model.n_features_in_)) for each, own in pairs)


def _boosting(model: Any) -> bool:
    """Each column of trees adds to its own column of the starting scores."""
    if not hasattr(model, "estimators_"):
        return True
    if first_unsound(model.init_) is not None:  # it is about to be called
        return False
    start = model._raw_predict_init(np.zeros((1, model.n_features_in_)))
    return _ensemble(model) and start.shape == (1, model.estimators_.shape[1])


def _histogram_boosting(model: Any) -> bool:
    if not hasattr(model, "_predictors"):
        return True
    is_category = model._bin_mapper.is_categorical_.astype(bool)
    trees = (tree for each in model._predictors for tree in each)
    return len(is_category) == model.n_features_in_ and all(
        _histogram_tree(tree.nodes, tree.raw_left_cat_bitsets, is_category) for tree in trees
    )


def _histogram_tree(nodes: Any, bitsets: Any, is_category: Any) -> bool:
    is_split = nodes["is_leaf"] == 0
    listed = nodes[is_split & (nodes["is_categorical"] != 0)]
    return (
        _is_tree(is_split, nodes["left"], nodes["right"])
        and _within(nodes["feature_idx"][is_split], len(is_category))
        and _within(listed["bitset_idx"], len(bitsets))
        and bool(is_category[listed["feature_idx"]].all())
        and bitsets.shape[1] == 8  # words, for 256 categories
    )


def _neighbors_tree(tree: Any) -> bool:
    """A heap, in which each node holds a range of `order`."""
    points, order, nodes, bounds = map(np.asarray, tree.get_arrays())
    last_children = 2 * np.flatnonzero(nodes["is_leaf"] == 0) + 2
    return (
        _within(order, len(points))
        and _within(np.append(nodes["idx_start"], nodes["idx_end"]), len(order) + 1)
        and _within(np.append(last_children, 0), len(nodes))
        and bounds.shape == (2 if "KD" in kind(tree) else 1, len(nodes), points.shape[1])
    )


def _support_vectors(model: Any) -> bool:
    if not hasattr(model, "support_"):
        return True
    count, classes = len(model.support_), len(model._n_support)
    pairs = classes * (classes - 1) // 2
    if model.kernel == "precomputed":
        has_vectors = _within(model.support_, model.shape_fit_[0])
    else:
        has_vectors = model.support_vectors_.shape == (count, model.n_features_in_)
    return (
        has_vectors
        and model._dual_coef_.shape == (classes - 1, count)
        and len(model._intercept_) == pairs
        and {len(model._probA), len(model._probB)} in ({0}, {pairs})
        and (not model._impl.endswith("svc") or np.abs(model._n_support).sum() == count)
        and (model._n_support >= 0).all()
    )


def _spline(spline: Any) -> bool:
    return 0 <= spline.k < len(spline.t) - spline.k - 1 <= len(spline.c)


def _sparse(matrix: Any) -> bool:
    matrix.check_format(full_check=True)
    return True


# By the name of a class, or of one that it extends.
_CHECKS: dict[str, Callable[[Any], bool]] = {
    "BaseDecisionTree": _decision_tree,
    "BaseForest": _ensemble,
    "IsolationForest": _isolation_forest,
    "BaseGradientBoosting": _boosting,
    "BaseHistGradientBoosting": _histogram_boosting,
    "KDTree": _neighbors_tree,
    "BallTree": _neighbors_tree,
    "BaseLibSVM": _support_vectors,
    "BSpline": _spline,
    "_cs_matrix": _sparse,
}
