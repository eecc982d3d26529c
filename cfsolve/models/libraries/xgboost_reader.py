"""XGBoost, which compares and sums in float32."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.models import links
from cfsolve.models.libraries.categories import text_columns, xgboost_categories
from cfsolve.models.links import HALF_ULP32, Response
from cfsolve.models.parts import refusal
from cfsolve.models.reading import Nodes, Reading, by_class, last_float64, numbers_and_codes

_LOGISTIC = ("binary:logistic", "reg:logistic")
_LOG = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")
MISSING = "cfsolve_missing"  # a bare Booster has no such setting, so it goes among its attributes


def booster_of(model: Any) -> Any:
    return model.get_booster() if hasattr(model, "get_booster") else model


def missing_of(model: Any) -> float:
    """The number that an XGBoost model takes for a gap, besides NaN."""
    marker = model.missing if hasattr(model, "get_booster") else model.attr(MISSING)
    return np.nan if marker is None else float(marker)


def read(estimator: Any, sample: Any) -> Reading:
    learner = json.loads(booster_of(estimator).save_raw("json"))["learner"]
    is_bare = booster_of(estimator) is estimator
    booster, settings = learner["gradient_booster"], learner["learner_model_param"]
    if booster["name"] == "gblinear":
        raise refusal(estimator, "booster='gblinear' is not read")
    if int(settings["num_target"]) > 1:
        raise refusal(estimator, "it predicts several targets")
    model, objective = booster["model"], learner["objective"]["name"]
    scores = max(1, int(settings["num_class"]))
    count = len(model["trees"])
    if not is_bare and "best_iteration" in learner["attributes"]:
        count = model["iteration_indptr"][int(learner["attributes"]["best_iteration"]) + 1]
    dropped = model.get("weight_drop")
    constant, rounding = _base_margin(settings["base_score"], objective, scores)
    if not count:
        raise refusal(estimator, "it has no trees")
    nodes = _nodes(model["trees"][:count], model["tree_info"], dropped, scores)
    summing = nodes.sum_rounding(constant, HALF_ULP32)
    reach = float(np.maximum(*np.abs(nodes.extremes())).sum(axis=0).max() + np.abs(constant).max())
    if dropped:  # each tree is added to the base margin, taken from it again, and weighted
        summing += 4 * HALF_ULP32 * (reach + count * np.abs(constant).max())
    if scores > 1:  # softmax subtracts the largest margin, and close probabilities tie
        rounding += HALF_ULP32 * (2 * reach + 4)
    elif objective in _LOGISTIC:  # expf is within one ulp, and the link repeats the rest
        rounding += 3 * HALF_ULP32
    is_classifier = hasattr(estimator, "predict_proba") or (
        is_bare and objective.startswith(("binary", "multi"))
    )
    if scores > 1 and not is_classifier:
        raise refusal(estimator, f"a regressor with the objective {objective} is not read")
    response = _response(objective, scores, is_classifier)
    reading = Reading(response, constant, None, nodes, rounding + summing)
    return _with_view(reading, estimator, sample)


def _base_margin(text: str, objective: str, scores: int) -> tuple[Floats, float]:
    """The starting margin, and how far XGBoost's own float32 value of it may lie."""
    base = np.array(text.strip("[]").split(","), dtype=np.float32)
    if objective in _LOGISTIC:
        margin = -np.log((1 / base - 1).astype(float))
    elif objective in _LOG:
        margin = np.log(base.astype(float))
    else:
        return np.broadcast_to(base, scores).astype(float), 0.0
    return margin, 2 * HALF_ULP32 * float(np.abs(margin).max())


def _response(objective: str, scores: int, is_classifier: bool) -> Response:
    def transform(margins: Any) -> Any:
        if objective in _LOGISTIC:
            return 1 / (1 + np.exp(np.minimum(-margins, 88.7)).astype(np.float32))
        if objective == "binary:hinge":
            return (margins > 0).astype(np.float32)
        return (np.exp(margins) if objective in _LOG else margins).astype(np.float32)

    if scores > 1:
        return replace(links.multinomial(scores), precision=(scores + 6) * HALF_ULP32)
    response = links.binary(transform) if is_classifier else links.regression(transform)
    return replace(response, precision=(4 if objective in _LOG else 1) * HALF_ULP32)


def _nodes(trees: list[Any], classes: list[int], dropped: list[float] | None, scores: int) -> Nodes:
    def joined(name: str, dtype: Any) -> Any:
        return np.fromiter(chain.from_iterable(tree[name] for tree in trees), dtype)

    sizes = [len(tree["left_children"]) for tree in trees]
    owner = np.repeat(np.arange(len(trees)), sizes)
    left, right = joined("left_children", np.int64), joined("right_children", np.int64)
    conditions = joined("split_conditions", np.float32)  # at a leaf, its value
    if int(trees[0]["tree_param"]["size_leaf_vector"]) > 1:
        value = np.zeros((len(left), scores))
        weights = [np.reshape(tree["leaf_weights"], (-1, scores)) for tree in trees]
        first = np.cumsum([0, *map(len, weights)])[owner]  # a leaf's right child is its row
        value[left < 0] = np.concatenate(weights).astype(np.float32)[(first + right)[left < 0]]
    else:
        value = by_class(conditions, np.array(classes)[owner], scores)
    if dropped:
        value *= np.array(dropped, dtype=np.float32)[owner, None]
    listed = {}
    for first, tree in zip(np.cumsum([0, *sizes]).tolist(), trees, strict=False):
        names = ("categories_nodes", "categories_segments", "categories_sizes")
        for node, start, size in zip(*(tree[name] for name in names), strict=True):
            listed[first + node] = np.array(tree["categories"][start : start + size])
    nodes = Nodes.join(
        sizes,
        column=np.where(left < 0, -1, joined("split_indices", np.int64)),
        threshold=last_float64(np.nextafter(conditions, np.float32(-np.inf))),  # left is `<`
        gap_left=joined("default_left", bool),
        left=left,
        right=right,
        value=value,
        listed=listed,
        listed_left=False,
    )
    return nodes.from_the_roots()  # pruning leaves deleted nodes behind, and reuses their numbers


def _with_view(reading: Reading, estimator: Any, sample: Any) -> Reading:
    """Add what XGBoost takes for a gap: its `missing` value, and all that a sparse matrix omits."""
    given = [values for _, values in sample.items()] if hasattr(sample, "columns") else []
    labels = xgboost_categories(booster_of(estimator), text_columns(given))
    marker = np.float32(missing_of(estimator))

    def view(table: Any, columns: Sequence[int]) -> Floats:
        values = numbers_and_codes(table, columns, labels)
        if hasattr(table, "tocsr"):
            stored = table.tocsr()[:, columns].tocoo()
            values = np.full(values.shape, np.nan)
            values[stored.row, stored.col] = stored.data
        return np.where(values.astype(np.float32) == marker, np.nan, values)

    holes = [(0.0, 0.0)] if hasattr(sample, "tocsr") else []
    if not np.isnan(marker):
        before, last = last_float64(np.array([np.nextafter(marker, np.float32(-np.inf)), marker]))
        holes.append((np.nextafter(before, np.inf), last))
    return replace(reading, view=view, holes=dict.fromkeys(range(sample.shape[1]), holes))
