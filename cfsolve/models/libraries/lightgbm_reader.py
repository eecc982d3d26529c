"""LightGBM, from its text format."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.models import links
from cfsolve.models.libraries.adapter import objective_classes
from cfsolve.models.libraries.categories import category_labels
from cfsolve.models.links import HALF_ULP, Function, Response
from cfsolve.models.parts import refusal
from cfsolve.models.reading import Nodes, Reading, by_class, numbers_and_codes

ZERO = float(np.float32(1e-35))  # LightGBM reads any value this small as 0


def booster_of(model: Any) -> Any:
    return model if hasattr(model, "model_to_string") else model.booster_


def header_of(text: str) -> dict[str, str]:
    lines = (line.partition("=") for line in text.partition("\n\n")[0].splitlines())
    return {key: value for key, _, value in lines}


def bare_classes(booster: Any) -> tuple[Any, ...] | None:
    header = header_of(booster.model_to_string(num_iteration=1))
    return objective_classes(header.get("objective", "").partition(" ")[0], header["num_class"])


def read(estimator: Any, sample: Any) -> Reading:
    booster = booster_of(estimator)
    text = booster.model_to_string()  # up to the best iteration, as `predict` goes
    header = header_of(text)
    text = text.partition("\nend of trees")[0]  # below that, a column's name can pass for a key
    if "\nis_linear=1" in text:
        raise refusal(estimator, "its leaves are linear models (linear_tree=True)")
    if "\nTree=0\n" not in text:
        raise refusal(estimator, "it has no trees")
    is_classifier = (
        bare_classes(booster) if booster is estimator else hasattr(estimator, "classes_")
    )
    if is_classifier and "objective" not in header:
        raise refusal(estimator, "its objective is a function of the user's own")
    scores = int(header["num_tree_per_iteration"])
    nodes, zero_is_gap = _nodes(text, scores)
    rounds = len(nodes.roots) // scores if "average_output" in header else 1
    objective = header.get("objective", "regression").split()
    if objective[0] == "multiclassova":
        raise refusal(estimator, "the probabilities of multiclassova do not add up to 1")
    response = _response(objective, scores, rounds, bool(is_classifier))
    if hasattr(estimator, "decision_function"):
        response = links.with_margin(response)
    textual = [i for i, labels in enumerate(category_labels(sample)) if labels is not None]
    labels = dict(zip(textual, booster.pandas_categorical or (), strict=False))

    def view(table: Any, columns: Sequence[int]) -> Floats:
        values = numbers_and_codes(table, columns, labels)
        return np.where(np.isin(columns, zero_is_gap) & (np.abs(values) <= ZERO), np.nan, values)

    constant = np.zeros(scores)
    # The decision comes from rounded probabilities, which tie while the margins still differ.
    ties = 16 * HALF_ULP * rounds / min(_steepness(objective), 1) if is_classifier else 0.0
    return Reading(
        response,
        constant,
        nodes=nodes,
        rounding=2 * nodes.sum_rounding(constant) + ties,
        view=view,
        holes=dict.fromkeys(zero_is_gap.tolist(), [(-ZERO, ZERO)]),
    )


def probability_at(estimator: Any, margin: float) -> float:
    """A binary classifier's probability where its decision_function gives this margin."""
    booster = booster_of(estimator)
    text = booster.model_to_string()
    header = header_of(text)
    rounds = text.count("\nTree=") if "average_output" in header else 1
    response = _response(header.get("objective", "regression").split(), 1, rounds, True)
    return float(response.link().outputs(np.array([[margin]]))[0, 1])


def _steepness(objective: list[str]) -> float:
    return next((float(word[8:]) for word in objective if word.startswith("sigmoid:")), 1.0)


def _response(objective: list[str], scores: int, rounds: int, is_classifier: bool) -> Response:
    name, steepness = objective[0], _steepness(objective)
    inverse: Function = links.same
    if name in ("binary", "cross_entropy"):
        inverse = lambda mean: links.expit(steepness * mean)  # noqa: E731
    elif name == "cross_entropy_lambda":
        inverse = partial(np.logaddexp, 0)
    elif name in ("poisson", "gamma", "tweedie"):
        inverse = np.exp
    elif "sqrt" in objective:
        inverse = lambda mean: mean * np.abs(mean)  # noqa: E731

    def output(sums: Any) -> Any:
        return inverse(sums / rounds)

    if scores == 1:
        return links.binary(output) if is_classifier else links.regression(output)
    if rounds == 1:
        return links.multinomial(scores)
    return links.normalized(lambda s: np.exp(np.clip(s / rounds, -700, 700)), scores_decide=True)


def _lines(text: str, key: str) -> list[str]:
    return re.findall(rf"\n{key}=(.*)", text)


def _joined(text: str, key: str, dtype: Any = np.int64) -> Any:
    return np.array(" ".join(_lines(text, key)).split(), dtype=dtype)


def _bitsets(text: str) -> dict[int, tuple[Ints, Any]]:
    """For each tree that splits on categories: where each split's words start, and the words."""
    trees = np.flatnonzero(_joined(text, "num_cat")).tolist()
    lines = zip(trees, _lines(text, "cat_boundaries"), _lines(text, "cat_threshold"), strict=True)
    return {
        tree: (np.array(bounds.split(), dtype=int), np.array(words.split(), dtype="<u4"))
        for tree, bounds, words in lines
    }


def _nodes(text: str, scores: int) -> tuple[Nodes, Ints]:
    """The trees, each with its splits ahead of its leaves, and the columns where 0 is a gap."""
    joined = partial(_joined, text)
    leaves = joined("num_leaves")
    sizes = 2 * leaves - 1
    owner = np.repeat(np.arange(len(leaves)), sizes)
    is_split = np.arange(len(owner)) - np.cumsum([0, *sizes])[owner] < leaves[owner] - 1

    def at_splits(values: Any, otherwise: Any) -> Any:
        spread = np.full(len(owner), otherwise, dtype=values.dtype)
        spread[is_split] = values
        return spread

    def child(key: str) -> Any:
        number = joined(key)  # leaf k is written as ~k
        return at_splits(np.where(number < 0, leaves[owner[is_split]] - 1 + ~number, number), -1)

    column, flags = at_splits(joined("split_feature"), -1), at_splits(joined("decision_type"), 0)
    threshold = at_splits(joined("threshold", float), 0)
    is_listed, gap_type = flags & 1 == 1, flags >> 2 & 3  # 0: a gap is 0; 1: 0 is a gap; 2: NaN
    gap_left = np.where(gap_type == 0, threshold >= 0, flags & 2 == 2) & ~is_listed
    value = np.zeros(len(owner))
    value[~is_split] = joined("leaf_value", float)
    bitsets = _bitsets(text)
    listed = {}
    for node in np.flatnonzero(is_listed).tolist():
        (bounds, words), i = bitsets[owner[node]], int(threshold[node])
        bits = np.unpackbits(words[bounds[i] : bounds[i + 1]].view(np.uint8), bitorder="little")
        listed[node] = np.flatnonzero(bits)
    near_zero = np.where(threshold >= 0, ZERO, np.nextafter(-ZERO, -1))
    nodes = Nodes.join(
        sizes,
        column=column,
        threshold=np.where(np.abs(threshold) <= ZERO, near_zero, threshold),
        gap_left=gap_left,
        left=child("left_child"),
        right=child("right_child"),
        value=by_class(value, owner % scores, scores),
        listed=listed,
    )
    return nodes, np.unique(column[(gap_type == 1) & ~is_listed])
