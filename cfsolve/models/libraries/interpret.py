"""InterpretML's Explainable Boosting Machines: sums of terms that each look up a few bins."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.models import links
from cfsolve.models.libraries.adapter import Adapter
from cfsolve.models.links import HALF_ULP, Response
from cfsolve.models.parts import refusal
from cfsolve.models.reading import Lookup, Reading, numbers
from cfsolve.models.steps import below


def _categories(model: Any) -> list[int]:
    return [i for i, each in enumerate(model.feature_types_in_) if each in ("nominal", "ordinal")]


def read(model: Any, sample: Any) -> Reading:
    if any(len(model.bins_[i]) > 1 for i in _categories(model)):
        raise refusal(model, "its pair terms group categories in a way of their own")
    constant = np.atleast_1d(model.intercept_).astype(float)
    terms = list(zip(model.term_features_, model.term_scores_, strict=True))
    reach = np.abs(constant).max() + sum(np.abs(scores).max() for _, scores in terms)
    return Reading(
        _response(model, len(constant)),
        constant,
        rounding=float(2 * len(terms) * HALF_ULP * reach),
        view=partial(_view, model),
        lookups=[_lookup(model, features, scores) for features, scores in terms],
    )


def _response(model: Any, scores: int) -> Response:
    if model.link_ in ("identity", "log"):
        return links.regression(np.exp if model.link_ == "log" else links.same)
    if model.link_ == "logit":
        return links.with_margin(links.binary(links.expit, links.positive))
    if model.link_ == "mlogit":
        return links.with_margin(links.multinomial(scores))
    raise refusal(model, f"its link {model.link_!r} is not known")


def _lookup(model: Any, features: Sequence[int], scores: Floats) -> Lookup:
    """Bin 0 holds the gap, and a number that equals a cut goes above it."""
    bins = [model.bins_[i][: len(features)][-1] for i in features]  # pairs have coarser bins
    edges = [None if isinstance(each, dict) else below(each) for each in bins]
    scores = scores.reshape(*scores.shape[: len(features)], -1)

    def table(values: list[Floats]) -> Floats:
        places = [
            np.where(np.isnan(x), 0, x if ends is None else np.searchsorted(ends, x) + 1)
            for x, ends in zip(values, edges, strict=True)
        ]
        return scores[np.ix_(*(each.astype(np.int64) for each in places))]

    return Lookup(dict(zip(features, edges, strict=True)), table)


def _view(model: Any, table: Any, columns: Sequence[int]) -> Floats:
    """Numbers as they are. A category's bin is told by a copy whose terms are the bins' numbers."""
    is_coded = np.isin(columns, _categories(model))
    values = np.empty((table.shape[0], len(columns)))
    values[:, ~is_coded] = numbers(table, np.compress(~is_coded, columns).tolist())
    if coded := np.compress(is_coded, columns).tolist():
        teller = copy.copy(model)
        teller.intercept_, teller.term_features_ = 0.0, [(i,) for i in coded]
        teller.term_scores_ = [np.r_[0 : len(model.bins_[i][0]) + 1, -1.0] for i in coded]
        values[:, is_coded] = teller.eval_terms(table)
    return values


class Interpret(Adapter):
    package = "interpret"
    readable = "ExplainableBoostingClassifier ExplainableBoostingRegressor"
    is_booster = reads_text = omitted_is_zero = True
    read = staticmethod(read)
    categories = staticmethod(lambda model, texts: dict.fromkeys(_categories(model)))

    def columns(self, model: Any) -> tuple[list[Any] | None, int | None]:
        names, width = super().columns(model)
        return None if names == [f"feature_{i:04}" for i in range(width or 0)] else names, width
