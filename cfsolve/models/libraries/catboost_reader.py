"""CatBoost, from its JSON export.

A split on a category goes by a hash or a target statistic. We repeat neither: the model itself
tells which way each category goes, as one bit of the leaf that it reaches. Statistics that combine
features have too many cases to ask about, and are read in `catboost_combinations`.
"""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.models import links
from cfsolve.models.libraries.catboost_combinations import Combinations, signed
from cfsolve.models.links import HALF_ULP, Response
from cfsolve.models.parts import kind, refusal
from cfsolve.models.reading import Nodes, Reading, last_float64, numbers


def exported(estimator: Any, pool: Any = None) -> dict[str, Any]:
    """The model as JSON; with a `pool`, also the hash of each label in that."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        estimator.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())


def read(estimator: Any, sample: Any) -> Reading:
    if estimator.get_text_feature_indices() or estimator.get_embedding_feature_indices():
        raise refusal(estimator, "it reads free text or embeddings")
    model = exported(estimator)
    scale, bias = model["scale_and_bias"]
    trees = model.get("oblivious_trees")
    if trees is None and estimator.get_cat_feature_indices():
        raise refusal(estimator, "with categories, only grow_policy='SymmetricTree' is read")
    scores = len(estimator.classes_) if len(bias) > 1 else 1
    if len(bias) > 1 and scores != len(bias):
        raise refusal(estimator, "it predicts several targets")
    constant = np.array(bias or [0.0], dtype=float)
    splits = _Splits(estimator, model["features_info"], sample.shape[1])
    response = _response(estimator, scores)
    used = (each["split_index"] for tree in trees or () for each in tree["splits"] or ())
    statistics = (splits.statistics[i] for i in used if i in splits.statistics)
    if trees and any(len(each["elements"]) > 1 for each in statistics):
        combined = Combinations(estimator, model, splits.statistics)
        leaves = [np.reshape(tree["leaf_values"], (-1, scores)) * scale for tree in trees]
        reach = sum(np.abs(each).max() for each in leaves)
        pairs = list(zip(trees, leaves, strict=True))
        return Reading(
            response,
            constant + sum(own[0] for tree, own in pairs if not tree["splits"]),
            rounding=_rounding(len(trees), reach, constant),
            view=partial(_hashed, estimator, {}),
            lookups=[combined.lookup(tree, own) for tree, own in pairs if tree["splits"]],
        )
    if trees is None:
        nodes = _uneven_nodes(model["trees"], splits, scores)
    else:
        nodes = _symmetric_nodes(trees, splits, scores)
    nodes = replace(nodes, value=nodes.value * scale)
    reach = np.maximum(*np.abs(nodes.extremes())).sum(axis=0).max()
    rounding = _rounding(len(nodes.roots), reach, constant)
    return Reading(
        response, constant, None, nodes, rounding, view=splits.view, derived=splits.derived
    )


def _rounding(trees: int, reach: float, constant: Floats) -> float:
    """The trees are summed in an order of CatBoost's own, and the export may lose a last digit."""
    return float(HALF_ULP * ((trees + 32) * (reach + np.abs(constant).max()) + 16))


def _hashed(estimator: Any, known: dict[str, int], table: Any, columns: Sequence[int]) -> Floats:
    """Numbers as they are, and each category's hash, which an export tells and `known` keeps."""
    import catboost

    places = estimator.get_cat_feature_indices()
    pool = catboost.Pool(table, cat_features=places)  # it fails on a label that the model would
    is_label = np.isin(columns, places)
    labels = pd.DataFrame(table).iloc[:, np.compress(is_label, columns)].to_numpy(dtype=object)
    texts = [x if isinstance(x, str) else str(int(x)) for x in labels.ravel()]
    if not known.keys() >= set(texts):
        hashes = exported(estimator, pool)["features_info"]["cat_features_hash"]
        known |= {each["value"]: signed(each["hash"]) for each in hashes}
    values = np.empty((table.shape[0], len(columns)))
    values[:, ~is_label] = numbers(table, np.compress(~is_label, columns).tolist())
    values[:, is_label] = np.reshape([known[text] for text in texts], labels.shape)
    return values


def _response(estimator: Any, scores: int) -> Response:
    loss = estimator.get_all_params().get("loss_function", "RMSE").partition(":")[0]
    is_bare = kind(estimator) == "catboost.CatBoost"
    if not len(estimator.classes_):
        is_log = loss in ("Poisson", "Tweedie") and not is_bare
        response = links.regression(np.exp if is_log else links.same)
    elif loss == "MultiClassOneVsAll":
        raise refusal(estimator, "the probabilities of MultiClassOneVsAll do not add up to 1")
    elif scores > 1:
        response = links.multinomial(scores)
    else:
        cutoff = 0.5 if is_bare else estimator.get_probability_threshold()
        response = links.binary(links.expit, lambda s: links.expit(s[:, 0]) > cutoff)
    return replace(response, precision=1e-12)  # CatBoost has an exp of its own


class _Splits:
    """Gives each split a column: the table's own for a number, a derived one for a category."""

    def __init__(self, estimator: Any, info: dict[str, Any], width: int) -> None:
        self.estimator, self.width = estimator, width
        self.numbers = {each["feature_index"]: each for each in info.get("float_features", ())}
        categories = {each["feature_index"]: each for each in info.get("categorical_features", ())}
        self.places = {i: each["flat_feature_index"] for i, each in categories.items()}
        # Splits are numbered: borders of numbers, one-hot values, then borders of statistics.
        first = sum(len(each.get("borders") or ()) for each in self.numbers.values())
        first += sum(len(each.get("values", ())) for each in categories.values())
        statistics = (ctr for ctr in info.get("ctrs", ()) for _ in ctr["borders"])
        self.statistics = dict(enumerate(statistics, first))
        self.derived: dict[int, int] = {}
        self.bits: dict[int, tuple[int, int]] = {}  # by derived column: a tree, and its bit

    def describe(self, split: dict[str, Any], tree: int, bit: int) -> tuple[int, float, bool]:
        """The column, the threshold, and whether a gap goes left."""
        if split["split_type"] == "FloatFeature":
            feature = self.numbers[split["float_feature_index"]]
            gap_left = feature["nan_value_treatment"] != "AsTrue"
            return feature["flat_feature_index"], split["border"], gap_left
        elements = [split]
        if split["split_type"] == "OnlineCtr":
            elements = self.statistics[split["split_index"]]["elements"]
        column = self.width + split["split_index"]
        self.derived[column] = self.places[elements[0]["cat_feature_index"]]
        self.bits.setdefault(column, (tree, bit))
        return column, 0.5, True

    def view(self, table: Any, columns: Sequence[int]) -> Floats:
        is_own = np.less(columns, self.width)
        values = np.empty((table.shape[0], len(columns)))
        values[:, is_own] = numbers(table, np.compress(is_own, columns).tolist())
        if not is_own.all():
            trees, bits = np.transpose([self.bits[i] for i in columns if i >= self.width])
            values[:, ~is_own] = self.estimator.calc_leaf_indexes(table)[:, trees] >> bits & 1
        return values


def _symmetric_nodes(trees: list[Any], splits: _Splits, scores: int) -> Nodes:
    """Each tree as a heap. Its last split is the highest bit of a leaf's number, so the root."""
    described, values, repeats = [], [], []
    for t, tree in enumerate(trees):
        levels = list(enumerate(tree["splits"] or ()))[::-1]
        described += [*(splits.describe(split, t, bit) for bit, split in levels), (-1, 0.0, False)]
        repeats += [2**depth for depth in range(len(levels) + 1)]
        values += [
            np.zeros((repeats[-1] - 1, scores)),
            np.reshape(tree["leaf_values"], (-1, scores)),
        ]
    sizes = [2 * len(leaves) - 1 for leaves in values[1::2]]
    left = 2 * np.concatenate([np.arange(size) for size in sizes]) + 1
    table = np.repeat(described, repeats, axis=0)
    return _joined(sizes, table, left, np.concatenate(values))


def _uneven_nodes(trees: list[Any], splits: _Splits, scores: int) -> Nodes:
    described, values, left, sizes = [], [], [], []
    for tree in trees:
        queue = [tree]
        for node in queue:
            is_split = "split" in node
            described.append(splits.describe(node["split"], 0, 0) if is_split else (-1, 0.0, False))
            values.append(node.get("value", [0.0] * scores if scores > 1 else 0.0))
            left.append(len(queue))
            queue += [node["left"], node["right"]] if is_split else []
        sizes.append(len(queue))
    return _joined(sizes, np.array(described), np.array(left), np.reshape(values, (-1, scores)))


def _joined(sizes: list[int], described: Floats, left: Any, value: Floats) -> Nodes:
    return Nodes.join(
        sizes,
        column=described[:, 0].astype(np.int64),
        threshold=last_float64(described[:, 1].astype(np.float32)),
        gap_left=described[:, 2].astype(bool),
        left=left,
        right=left + 1,
        value=value,
    )
