"""scikit-learn's trees, forests, boosting and constant models."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.models import links
from cfsolve.models.links import HALF_ULP, Response
from cfsolve.models.parts import kind, own_encoder, refusal
from cfsolve.models.reading import Nodes, Reading, by_class, last_float64

_SINGLE_TREES = ("sklearn.DecisionTree", "sklearn.ExtraTreeC", "sklearn.ExtraTreeR")
_BITSET = 1  # the kind of split that lists its categories


def _nodes(trees: Sequence[Any], value: Floats) -> Nodes:
    def joined(name: str) -> Any:
        return np.concatenate([getattr(tree, name) for tree in trees])

    return Nodes.join(
        [tree.node_count for tree in trees],
        column=joined("feature"),
        threshold=last_float64(joined("threshold")),
        gap_left=joined("missing_go_to_left").astype(bool),
        left=joined("children_left"),
        right=joined("children_right"),
        value=value,
    )


def _with_categories(nodes: Nodes, estimator: Any, trees: Sequence[Any]) -> Nodes:
    """For `categorical_features`, whose encoder moves those columns ahead of the others."""
    listed: dict[int, Ints] = {}
    for root, tree in zip(nodes.roots.tolist(), trees, strict=True):
        kinds, words = tree.split_kind, tree._left_cat_bitset
        counts = tree._n_categories[np.maximum(tree.feature, 0)]
        for node in np.flatnonzero((tree.feature >= 0) & (kinds > 0)).tolist():
            codes = np.arange(counts[node], dtype=np.uint32)
            if kinds[node] == _BITSET:
                bits = words[node, codes // 32] >> codes % 32
            else:  # a random split keeps only a seed
                bits = _lowbias32(words[node, 0] ^ codes)
            listed[root + node] = np.flatnonzero(bits & 1)
    places = np.argsort(np.argsort(~estimator.is_categorical_, kind="stable"))
    column = np.where(nodes.column < 0, -1, places[nodes.column])
    return replace(nodes, column=column, listed=listed)


def _lowbias32(words: Any) -> Any:
    """The hash by which scikit-learn sends a category left or right."""
    for shift, factor in (16, 0x7FEB352D), (15, 0x846CA68B):
        words = (words ^ words >> shift) * np.uint32(factor)
    return words ^ words >> 16


def _leaf_values(forest: Any, member: Any) -> Floats:
    """A bagged tree knows only the classes that its sample held."""
    value = member.tree_.value[:, 0]
    if value.shape[1] == getattr(forest, "n_classes_", 1):
        return value
    return value @ np.eye(forest.n_classes_)[member.classes_]


def read_forest(estimator: Any, sample: Any) -> Reading:
    members = getattr(estimator, "estimators_", [estimator])
    if not all(kind(each).startswith(_SINGLE_TREES) for each in members):
        raise refusal(estimator, f"its members are {type(members[0]).__name__}, not single trees")
    if members[0].n_outputs_ > 1:
        raise refusal(estimator, "it predicts several targets")
    value = np.concatenate([_leaf_values(estimator, each) for each in members])
    count, classes = len(members), value.shape[1]
    trees = [each.tree_ for each in members]
    nodes = _nodes(trees, value[:, 1:] if classes == 2 else value)
    if own_encoder(estimator):
        nodes = _with_categories(nodes, estimator, trees)
    elif any(map(own_encoder, members)):
        raise refusal(estimator, "each of its trees encodes `categorical_features` in its own way")
    # Bagging gives each tree columns of its own.
    subsets = getattr(estimator, "estimators_features_", ())
    for columns, own in zip(subsets, np.split(nodes.column, nodes.roots[1:]), strict=False):
        own[own >= 0] = columns[own[own >= 0]]
    # Threads add the trees in any order, so every partial sum may be as large as all of them.
    reach = np.maximum(*np.abs(nodes.extremes())).sum(axis=0).max()
    rounding = (count - 1) * HALF_ULP * reach
    if classes == 1:
        return Reading(links.regression(lambda s: s / count), np.zeros(1), None, nodes, rounding)
    counts_votes = True
    if classes == 2:
        # The first class has a sum of its own, which the link takes to be what the second leaves.
        first, second = value[nodes.column < 0].T
        rounding = count * (count * HALF_ULP + np.abs(first + second - 1).max() + HALF_ULP)
        counts_votes = bool((first + second == 1)[second == np.rint(second)].all())
    rounding += 2 * count * HALF_ULP  # the division can merge two sums into a tie
    constant = np.zeros(nodes.value.shape[1])
    response = links.votes(count, classes)
    return Reading(response, constant, None, nodes, rounding, counts_votes=counts_votes)


def read_dummy(estimator: Any, sample: Any) -> Reading:
    if estimator.strategy in ("stratified", "uniform"):
        raise refusal(estimator, "it answers at random")
    if kind(estimator) == "sklearn.DummyRegressor":
        return Reading(links.regression(), np.ravel(estimator.constant_).astype(float))
    shares = estimator.predict_proba(sample)[0].astype(float)
    return Reading(links.votes(1, len(shares)), shares[1:] if len(shares) == 2 else shares)


def _boosting_response(estimator: Any, scores: int, ties_go_up: bool) -> Response:
    if not hasattr(estimator, "classes_"):
        return links.regression(np.exp if links.is_log(estimator._loss) else links.same)
    if scores > 1:
        return links.with_margin(links.multinomial(scores))
    factor = 2 if estimator.loss == "exponential" else 1
    decide = (lambda s: s[:, 0] >= 0) if ties_go_up else links.positive
    return links.with_margin(links.binary(lambda s: links.expit(factor * s), decide))


def read_boosting(estimator: Any, sample: Any) -> Reading:
    init = estimator.init_
    is_constant = kind(init).startswith("sklearn.Dummy") and init.strategy != "stratified"
    if not (is_constant or isinstance(init, str)):
        raise refusal(estimator, f"it starts from an init estimator, {type(init).__name__}")
    constant = estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_)))[0]
    trees, scores = [each.tree_ for each in estimator.estimators_.ravel()], len(constant)
    leaves = estimator.learning_rate * np.concatenate([tree.value.ravel() for tree in trees])
    classes = np.repeat(np.arange(len(trees)) % scores, [tree.node_count for tree in trees])
    nodes = _nodes(trees, by_class(leaves, classes, scores))
    response = _boosting_response(estimator, scores, ties_go_up=True)
    # Twice, as the product with the learning rate may be fused with the addition.
    rounding = 2 * nodes.sum_rounding(constant) + 2 * HALF_ULP * np.abs(leaves).max() * len(trees)
    return Reading(response, constant.astype(float), None, nodes, rounding)


def read_histogram_boosting(estimator: Any, sample: Any) -> Reading:
    constant = estimator._baseline_prediction.ravel().astype(float)
    trees, scores = [tree for each in estimator._predictors for tree in each], len(constant)
    sizes = [len(tree.nodes) for tree in trees]
    table = np.concatenate([tree.nodes for tree in trees])
    owner = np.repeat(np.arange(len(trees)), sizes)
    listed = {}
    for node in np.flatnonzero(table["is_categorical"] & ~table["is_leaf"].astype(bool)).tolist():
        words = trees[owner[node]].raw_left_cat_bitsets[table["bitset_idx"][node]]
        listed[node] = np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))
    nodes = Nodes.join(
        sizes,
        column=np.where(table["is_leaf"], -1, table["feature_idx"]),
        threshold=table["num_threshold"],
        gap_left=table["missing_go_to_left"].astype(bool),
        left=table["left"],
        right=table["right"],
        value=by_class(table["value"], owner % scores, scores),
        listed=listed,
    )
    response = _boosting_response(estimator, scores, ties_go_up=False)
    return Reading(response, constant, None, nodes, nodes.sum_rounding(constant))
