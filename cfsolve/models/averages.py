"""Models that average others: calibration over several folds, and soft votes.

Each member is read as a Score of its own, on cells that all share. Members whose outputs are linear
in their scores add up to one score. Otherwise each keeps its score, under a link of kind "mean".
"""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.models import links
from cfsolve.models.links import HALF_ULP, HALF_ULP32
from cfsolve.models.parts import Parts, kind, refusal, take_apart
from cfsolve.models.reading import Reading
from cfsolve.models.score import Link, Mean, Score, Trees
from cfsolve.models.wrappers import wrapped

AVERAGES = ("sklearn.CalibratedClassifierCV", "sklearn.VotingClassifier", "sklearn.VotingRegressor")


def weighted_members(parts: Parts) -> list[tuple[float, Parts]]:
    """The models that an average is made of, with weights that add up to 1; else the model."""
    if kind(parts.final) not in AVERAGES:
        return [(1.0, parts)]
    found = []
    for weight, model in _direct_members(parts.final):
        inner = take_apart(model)
        if inner.wrappers and kind(inner.final) in AVERAGES:
            raise refusal(parts.final, "a member calibrates, or otherwise wraps, another average")
        inner = replace(inner, steps=(*parts.steps, *inner.steps))
        found += [(weight * share, each) for share, each in weighted_members(inner)]
    return found


def _direct_members(average: Any) -> list[tuple[float, Any]]:
    if kind(average) == "sklearn.CalibratedClassifierCV":
        models, given = [], None
        for fold in average.calibrated_classifiers_:
            models.append(copy.copy(average))
            models[-1].calibrated_classifiers_ = [fold]
    elif getattr(average, "voting", "soft") != "soft":
        raise refusal(average, "it counts its members' decisions; only voting='soft' is read")
    else:
        models, given = average.estimators_, average._weights_not_none
    weights = np.ones(len(models)) if given is None else np.asarray(given, dtype=float)
    if (weights < 0).any():
        raise refusal(average, "a member has a negative weight")
    pairs = zip((weights / weights.sum()).tolist(), models, strict=True)
    return [(weight, model) for weight, model in pairs if weight]


def averaged(parts: Parts, weights: Sequence[float], scores: Sequence[Score]) -> Score:
    """One Score for the weighted mean of the members' outputs, and for the wrappers around it."""
    count, classes = len(scores), len(getattr(parts.final, "classes_", ()))
    precisions = np.array([score.link.precision for score in scores])
    is_single = precisions.min() >= HALF_ULP32 and hasattr(parts.final, "estimators_")
    errors = precisions + (count + 2) * (HALF_ULP32 if is_single else HALF_ULP)
    lines = [line for score in scores if (line := _line(score)) is not None]
    if len(lines) == count:
        factors, offsets = np.transpose(lines) * weights
        score = _summed(parts.final, scores, factors, offsets, errors)
    elif classes == 2:
        score = _side_by_side(scores, list(np.eye(count)[:, None]))
    else:
        reason = "probabilities of several classes" if classes else "predictions through a curve"
        raise refusal(parts.final, f"it averages {reason}")
    response = links.votes(1, classes) if classes else links.regression()
    width = classes if classes > 2 else 1
    rounding = score.rounding if len(lines) == count else float(errors @ weights)
    # To the wrappers, the mean is a score that may take any value.
    outer = wrapped(parts, Reading(response, np.zeros(width), np.eye(width), rounding=rounding))
    if len(lines) == count:
        return replace(score, link=outer.response.link(), rounding=outer.rounding)
    mean = Mean(np.array(weights), outer.response.link(), outer.rounding)
    return replace(score, link=_mean_link([each.link for each in scores], mean))


def _line(score: Score) -> tuple[float, float] | None:
    """The factor and offset that turn a member's score into its output, if that is all it takes."""
    if score.link.kind not in ("monotone", "linear"):
        return None
    tried = np.array([0.0, 2.0**40, -(2.0**40), 2.0**10, -3.0, 0.25])
    outputs = score.link.outputs(np.outer(tried, np.ones(len(score.constant))))[:, -1]
    factor, offset = (outputs[1] - outputs[0]) / tried[1], outputs[0]
    with np.errstate(all="ignore"):
        error = 4 * score.link.precision * (np.abs(factor * tried) + abs(offset))
        is_line = (np.abs(outputs - (factor * tried + offset)) <= error).all()
    return (factor, offset) if is_line else None


def _summed(
    average: Any, scores: Sequence[Score], factors: Floats, offsets: Floats, errors: Floats
) -> Score:
    """Σ factor · score + offset, where each output has a relative error of its own."""
    unit = np.eye(len(scores[0].constant))
    total = _side_by_side(scores, [factor * unit for factor in factors])
    rounding, slope_errors = 0.0, np.zeros_like(total.slopes)
    for score, factor, offset, error in zip(scores, np.abs(factors), offsets, errors, strict=True):
        rounding += factor * 2 * score.rounding + error * (factor * _size(score) + abs(offset))
        slope_errors += factor * np.abs(score.slopes) * (score.term_rounding + error)
    sloped = slope_errors > 0
    if not total.slopes[sloped].all():
        raise refusal(average, "its members' coefficients cancel, and leave only their rounding")
    return replace(
        total,
        constant=total.constant + offsets.sum(),
        rounding=float(rounding),
        term_rounding=float((slope_errors[sloped] / np.abs(total.slopes[sloped])).max(initial=0)),
    )


def _size(score: Score) -> float:
    """A bound on a score's constant, tables and trees together."""
    tables = np.maximum.reduceat(np.abs(score.tables).max(axis=0), score.first_cell[:-1])
    trees = np.maximum.reduceat(np.abs(score.trees.value).max(axis=1), score.trees.roots)
    return float(np.abs(score.constant).max() + tables.sum() + trees.sum())


def _side_by_side(scores: Sequence[Score], maps: Sequence[Floats]) -> Score:
    """The Score whose scores are Σ member's scores @ its map. Its link is yet to be set."""
    pairs = list(zip(scores, maps, strict=True))
    return replace(
        scores[0],
        constant=np.sum([score.constant @ to for score, to in pairs], axis=0),
        slopes=np.sum([to.T @ score.slopes for score, to in pairs], axis=0),
        tables=np.sum([to.T @ score.tables for score, to in pairs], axis=0),
        curves=tuple(replace(c, weights=c.weights @ to) for s, to in pairs for c in s.curves),
        trees=_joined([replace(s.trees, value=s.trees.value @ to) for s, to in pairs]),
        rounding=max(score.rounding for score in scores),
        term_rounding=max(score.term_rounding for score in scores),
        counts_votes=False,
    )


def _joined(forests: Sequence[Trees]) -> Trees:
    def plain(name: str) -> Any:
        return np.concatenate([getattr(trees, name) for trees in forests])

    def shifted(name: str, into: str) -> Any:
        """Places in another field's array, where -1 stands for none."""
        starts = np.cumsum([0, *(len(getattr(trees, into)) for trees in forests[:-1])])
        shifts = np.repeat(starts, [len(getattr(trees, name)) for trees in forests])
        return np.where(plain(name) < 0, -1, plain(name) + shifts)

    return Trees(
        **{name: plain(name) for name in ("feature", "cut", "gap_left", "subsets", "value")},
        **{name: shifted(name, "feature") for name in ("roots", "left", "right")},
        subset=shifted("subset", "subsets"),
    )


def _mean_link(members: Sequence[Link], mean: Mean) -> Link:
    def shares(scores: Floats) -> Floats:
        chances = [link.outputs(scores[:, [k]])[:, 1] for k, link in enumerate(members)]
        return np.clip(np.column_stack(chances), 0, 1) * mean.weights

    def through(function: Any) -> Any:
        return lambda scores: function(shares(scores).sum(axis=1, keepdims=True))

    outer = mean.outer
    precision = max(outer.precision, mean.rounding)
    return Link(
        "mean", through(outer.outputs), through(outer.decide), precision, shares, False, mean=mean
    )
