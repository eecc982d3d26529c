"""What a contribution is measured in, and which way is toward the target."""

import math
from typing import Any

import numpy as np

from cfsolve.models.averages import AVERAGES
from cfsolve.models.libraries import adapter_of
from cfsolve.models.libraries.own import WeightedSum
from cfsolve.models.parts import ScorecardBins, kind
from cfsolve.models.readers import reader_of, trees
from cfsolve.problem.domain import Domain
from cfsolve.problem.goal import Goal


def score_unit(domain: Domain) -> tuple[str, float]:
    """The unit of the model's sum, and how many of it make one of the Score's own."""
    model, final = domain.model, domain.model.parts.final
    if isinstance(final, WeightedSum) and final.unit:
        return final.unit, 1.0
    for step in model.parts.steps:
        if isinstance(step, ScorecardBins) and step.scorecard.scaling_method:
            return "points", _points_per_score(step.scorecard)
    if kind(final) in AVERAGES:  # where it has one score, that is the mean itself
        if model.classes is not None:
            return "probability", 1.0
        return "score" if model.parts.wrappers else "prediction", 1.0
    is_mean = reader_of(final) in (trees.read_forest, trees.read_dummy)
    adapter = adapter_of(final)
    is_mean |= model.classes is None and adapter.averages(final)
    scale = 1 / max(1, len(domain.score.trees.roots)) if is_mean else 1.0
    if model.classes is None:
        tried = np.array([[-2.0], [0.5], [3.0]])
        is_plain = np.allclose(domain.score.link.outputs(tried / scale), tried, rtol=1e-6, atol=0)
        return "prediction" if is_plain else "score", scale
    if is_mean:
        return "probability", scale
    has_odds = hasattr(final, "predict_proba") or adapter.package in ("xgboost", "lightgbm")
    if not has_odds or getattr(final, "loss", None) == "modified_huber":
        return "score", 1.0
    chance = adapter.probability_at(final, 1.0)
    return "log-odds", float(f"{math.log(chance / (1 - chance)):.13g}")


def _points_per_score(card: Any) -> float:
    """A scorecard's points, before any rounding, lie on a line in its estimator's sum."""
    if card.scaling_method == "pdo_odds":
        return card.scaling_method_params["pdo"] / math.log(2)
    table = card.table("detailed")
    # The bins for special codes and gaps, which come last, may be scored apart from their WoE.
    table = table[table["Count"] > 0]
    table = table[~table["Bin"].astype(str).isin(["Special", "Missing", *_special_names(card)])]
    both = table[["Points"]].assign(own=table["WoE" if "WoE" in table else "Mean"])
    both = both.astype(float).mul(table[[]].assign(Points=1.0, own=table["Coefficient"]))
    points, own = (both - both.groupby(table["Variable"]).transform("mean")).to_numpy().T
    return abs(points @ own) / (own @ own or 1.0)


def _special_names(card: Any) -> list[str]:
    codes = card.binning_process_.special_codes
    return list(codes) if isinstance(codes, dict) else []


def score_direction(domain: Domain) -> float:
    """1 if the target's prediction rises with the score, and −1 if it falls."""
    goal, far = domain.goal, np.logspace(-3, 30, 34)[:, None]
    rise = np.subtract(*(goal.prediction(domain.score.link.outputs(s * far)) for s in (1, -1)))
    # A calibrator may fall, or be flat over a range; the widest pair that differs decides.
    signs = np.sign(rise[np.abs(rise) > 0])
    return float(signs[-1]) if len(signs) else -1.0 if goal.column == 0 else 1.0


def wanted_direction(goal: Goal, prediction: float) -> float:
    """1 if a higher prediction is better for this row, and −1 if a lower one is.

    Between two edges, the nearer one counts. No probability can pass 0 or 1, so those are none.
    """
    is_chance = goal.column is not None
    if goal.is_bare or goal.high >= (1 if is_chance else math.inf):
        return 1.0
    if goal.low <= (0 if is_chance else -math.inf):
        return -1.0
    return 1.0 if prediction - goal.low <= goal.high - prediction else -1.0
