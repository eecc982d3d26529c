"""An error that the prover and the checker share is still found, on the real model."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cfsolve
from cfsolve.problem import conditions, domain, guard, judge
from cfsolve.problem.score_terms import ScoreTerms
from cfsolve.proof import Verifier
from cfsolve.proof.fingerprints import fingerprints

DATA = pd.DataFrame(np.random.default_rng(0).integers(0, 60, (300, 6))).add_prefix("x")
SCORE = DATA @ [1.0, -0.8, 0.6, -0.4, 0.3, 0.1] + np.random.default_rng(1).normal(0, 8, 300)
MODEL = LogisticRegression().fit(DATA, (SCORE > 30) * 1)
SPEC = {"target": {"class": 1}, "features": {name: {"max_change": 8} for name in DATA}}
ROWS = DATA[MODEL.predict(DATA) == 0].iloc[:150]


def in_the_reader(monkeypatch):
    read = domain.read

    def misread(*given, **options):
        score = read(*given, **options)
        return replace(score, constant=score.constant - 0.4)

    monkeypatch.setattr(domain, "read", misread)


def in_the_target(monkeypatch, by=0.4):
    threshold = conditions.threshold

    def stricter(*given):
        half = threshold(*given)
        return half._replace(bound=half.bound + by)

    monkeypatch.setattr(conditions, "threshold", stricter)


def in_a_weight(monkeypatch):
    read = domain.read

    def misread(*given, **options):
        score = read(*given, **options)
        return replace(score, slopes=score.slopes * [1, 1, 1, 1, 1, 1 - 1e-6])

    monkeypatch.setattr(domain, "read", misread)


def slightly_in_the_target(monkeypatch):
    """Too little for a plan's neighbors to show it."""
    in_the_target(monkeypatch, 1e-3)


def in_the_targets_row(monkeypatch):
    upper = ScoreTerms.upper
    monkeypatch.setattr(ScoreTerms, "upper", lambda *given: upper(*given) + -1.0)


def least_cost(row):
    """By brute force, with the first three features free."""
    steps = np.array(list(itertools.product(range(-8, 9), repeat=3)))
    table = pd.DataFrame(row.to_numpy() + np.pad(steps, [(0, 0), (0, 3)]), columns=DATA.columns)
    is_plan = (MODEL.predict(table) == 1) & table.isin(range(60)).all(axis=1)
    scales = (DATA - DATA.median()).abs().median().to_numpy()[:3]
    return (np.abs(steps) / scales).sum(axis=1)[is_plan].min(initial=np.inf)


@pytest.mark.parametrize(
    "plant", [in_the_reader, in_a_weight, in_the_target, slightly_in_the_target, in_the_targets_row]
)
def test_a_planted_error_yields_no_proved_wrong_answer(plant, monkeypatch):
    plant(monkeypatch)
    rows, spec = ROWS[:20], SPEC | {"features": dict(list(SPEC["features"].items())[:3])}
    made = cfsolve.Explainer(MODEL, DATA, spec).certify_many(rows, max_calls=300)
    assert any("black box" in each.result.message for each in made)
    for each, (_, row) in zip(made, rows.iterrows(), strict=True):
        assert each.result.lower_bound <= least_cost(row) + 1e-6
        assert each.result.plan is None or MODEL.predict(each.result.plan.row)[0] == 1
    assert all(Verifier(MODEL, DATA, spec).check_many([each.to_json().encode() for each in made]))


@pytest.mark.parametrize("plant", [in_the_reader, in_the_target])
def test_the_verifier_finds_it_without_the_guard(plant, monkeypatch):
    right = cfsolve.Explainer(MODEL, DATA, SPEC).explain_many(ROWS)
    plant(monkeypatch)
    monkeypatch.setattr(judge, "disagrees", lambda *_: False)
    monkeypatch.setattr(guard, "check_bound", lambda *_: None)
    monkeypatch.setattr(domain, "checked_conditions", conditions.conditions)
    made = cfsolve.Explainer(MODEL, DATA, SPEC).certify_many(ROWS)
    verdicts = Verifier(MODEL, DATA, SPEC).check_many([each.to_json().encode() for each in made])
    wrong = [
        (each.result.status, verdict)
        for honest, each, verdict in zip(right, made, verdicts, strict=True)
        if each.result.lower_bound > honest.lower_bound + 1e-4
    ]
    assert {status for status, _ in wrong} == {"optimal", "infeasible"}
    assert all(verdict.failure.startswith("It is false that no plan") for _, verdict in wrong)


def test_a_black_boxs_false_claim_is_refuted():
    def score(rows):
        return MODEL.predict_proba(rows)

    spec = {"target": {"class": 1}, "features": {"x0": {}}}
    document = cfsolve.Explainer(score, DATA, spec).certify(ROWS.iloc[[0]]).to_dict()
    verifier = Verifier(score, DATA, spec)
    assert document["result"]["plan"] and verifier.check_many([json.dumps(document).encode()])[0]
    denial = {"status": "infeasible", "plan": None, "plans": [], "lower_bound": None}
    document["result"].update(denial, method="enumeration")
    assert "x0 = 59 does" in verifier.check_many([json.dumps(document).encode()])[0].failure


def test_the_fingerprint_sees_the_link_over_the_whole_score():
    """These differ only where more than 8 of the 60 trees vote for the class."""
    forest = RandomForestClassifier(60, max_depth=3, random_state=0).fit(DATA, (SCORE > 10) * 1)
    first, second = (
        Verifier(
            CalibratedClassifierCV(FrozenEstimator(forest), method="isotonic").fit(DATA, labels),
            DATA,
            SPEC,
        ).domain
        for labels in ((SCORE > 30) * 1, (SCORE > 40) * 1)
    )
    assert fingerprints(first, 1) == fingerprints(second, 1)
    assert fingerprints(first)["model"] != fingerprints(second)["model"]


def test_a_method_replaced_on_the_instance_is_not_read():
    data = pd.DataFrame({"x": range(200)})
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(data, data.x > 150)
    own = model[-1].predict_proba
    # An override for one value of x, which no check of the reading is likely to meet.
    special = model[0].transform(pd.DataFrame({"x": [37]}))
    model[-1].predict_proba = lambda x: np.where(x == special, [0.0, 1.0], own(x))
    spec = {"target": {"class": True, "at_least": 0.6}, "features": {"x": {"max": 100}}}
    result = cfsolve.Explainer(model, data, spec).explain(data.iloc[0])
    assert "`predict_proba` has been replaced" in result.message
    assert result.plan.changes == {"x": (0, 37)}


def test_a_function_that_depends_on_the_batch_gets_no_proof_and_no_plan_that_fails_alone():
    data = pd.DataFrame({"x": range(30), "y": [0, 1, 2] * 10})

    def model(rows):
        return rows.x / 2 + rows.x.max() / 2

    explainer = cfsolve.Explainer(model, data, {"target": {"at_least": 20}, "features": {"x": {}}})
    result = explainer.explain(data.iloc[0])
    assert result.status == "feasible"
    assert result.plan.prediction == model(result.plan.row).iloc[0] >= 20
