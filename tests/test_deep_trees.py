"""Deep, noisy trees on a grid that the real model scores whole.

Only there does a tree split one axis again and again, with losses as well as gains.
"""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

import cfsolve
from cfsolve.clock import Clock
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.formulate import Question, formulate
from cfsolve.proof import Verifier
from cfsolve.search.runs import Search
from tests.effort import effort

LEVELS = {"a": 24, "b": 14, "c": 9, "d": 6, "kind": 4}
SCALES = {"a": 5.3, "b": 3.1, "c": 2.3, "d": 1.7}
MODELS = {
    "forest": RandomForestClassifier(30, max_depth=9, random_state=0),
    "xgboost": XGBClassifier(n_estimators=60, max_depth=7, n_jobs=1),
    "lightgbm-categories": LGBMClassifier(
        n_estimators=40, min_child_samples=3, min_data_per_group=3, verbose=-1, n_jobs=1
    ),
}


@cache
def scored(name):
    """The model, its data, the whole grid, and the model's probability all over that."""
    grid = pd.MultiIndex.from_product(map(range, LEVELS.values()), names=LEVELS).to_frame(False)
    if name == "lightgbm-categories":
        grid["kind"] = pd.Categorical.from_codes(grid["kind"], list("wxyz"))
    else:
        grid = grid[grid.pop("kind") == 0].reset_index(drop=True)
    data = grid.sample(1500, replace=True, random_state=0).reset_index(drop=True)
    signal = data.a / 8 + np.sin(data.b) + data.c * data.d / 20 - 2.5
    if "kind" in data:
        signal += data["kind"].isin(["x", "z"]) * (data.c - 4) / 4
    labels = signal + np.random.default_rng(0).normal(0, 1.5, len(data)) > 0
    model = MODELS[name].fit(data, labels.astype(int))
    return model, data, grid, model.predict_proba(grid)[:, 1]


def question(name, share, **more):
    """A target that this share of the grid meets, and rows that miss it."""
    model, data, grid, chance = scored(name)
    at_least = round(float(np.quantile(chance, 1 - share)), 4) + 3e-5
    features = {column: {"scale": SCALES[column]} if column in SCALES else {} for column in grid}
    spec = {"target": {"class": 1, "at_least": at_least}, "features": features, **more}
    rows = grid[chance < at_least].sample(effort(25, 300), random_state=1)
    return (model, data, spec), grid[chance >= at_least], rows


def least_cost(row, accepted, most_changes=9):
    moves = pd.DataFrame(
        {name: (accepted[name] - row[name]).abs() / SCALES[name] for name in SCALES}
    )
    if "kind" in accepted:
        moves["kind"] = (accepted["kind"] != row["kind"]) * 1.0
    return moves.sum(axis=1)[(moves > 0).sum(axis=1) <= most_changes].min()


@pytest.mark.parametrize("share", [0.02, 0.001])
@pytest.mark.parametrize("name", MODELS)
def test_the_search_equals_brute_force_and_its_proofs_verify(name, share):
    given, accepted, rows = question(name, share)
    certificates = cfsolve.Explainer(*given).certify_many(rows)
    costs = [least_cost(row, accepted) for _, row in rows.iterrows()]
    assert [each.result.plan.cost for each in certificates] == pytest.approx(costs)
    verdicts = Verifier(*given).check_many([each.to_json().encode() for each in certificates])
    assert [each.failure for each in verdicts if not each.proved] == []


@pytest.mark.parametrize("most_changes", [3, 5])
@pytest.mark.parametrize("name", MODELS)
def test_a_climb_alone_comes_near_the_optimum(name, most_changes):
    given, accepted, rows = question(name, 0.02, max_changes=most_changes)
    domain, ratios = cfsolve.Explainer(*given).domain, []
    for encoded, (_, row) in zip(domain.schema.encode(rows)[0], rows.iterrows(), strict=True):
        problem = formulate(ActionSet(domain, encoded), Question())
        search = Search(problem, Clock(60), records=False, threads=1)
        search.climb(search.limit, 1e6, seed=0)
        ratios.append(search.bound / least_cost(row, accepted, most_changes))
    assert min(ratios) > 1 - 1e-6
    assert np.median(ratios) < 1.02 and max(ratios) < 2
