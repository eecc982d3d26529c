"""Forged certificates do not pass, whatever their fingerprints say."""

import copy
import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import SVC

import cfsolve
from cfsolve import search
from cfsolve.clock import Clock
from cfsolve.problem import guard
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.formulate import Question, formulate
from cfsolve.proof import MAX_BYTES, Verifier
from cfsolve.proof.certificate import Document
from cfsolve.proof.checker import check_refutation
from cfsolve.proof.verdict import Flaw
from tests.effort import effort
from tests.oracle import verdicts
from tests.problems import fitted, small_problem

pytestmark = pytest.mark.usefixtures("read_once")

ROOT = Path(__file__).parents[1]
MODELS = ["logistic", "forest", "xgboost", "forest-multiclass"]


def check(verifier, document):
    return verifier.check_many([json.dumps(document).encode()])[0]


def solvable(name, count=6, **keys):
    """Small problems with a plan that costs something, each with its certificate and verifier."""
    for seed in range(1000):
        small = small_problem(*fitted(name), seed, **keys)
        certificate = cfsolve.Explainer(small.estimator, small.data, small.spec).certify(small.row)
        if certificate.result.status == "optimal" and certificate.result.plan.distance > 0:
            yield small, certificate.to_dict(), Verifier(small.estimator, small.data, small.spec)
            if (count := count - 1) == 0:
                return


def relabelled(forged, honest):
    """A certificate about some other problem, dressed up as one about this."""
    forged = copy.deepcopy(forged)
    forged.update({key: honest[key] for key in ("fingerprints", "spec", "axes")})
    forged["result"].update({key: honest["result"][key] for key in ("target", "prediction")})
    return forged


@pytest.mark.parametrize("name", MODELS)
def test_an_answer_under_narrower_limits_does_not_pass_for_this_one(name):
    """Locking a feature gives an honest proof of a dearer plan, or of none."""
    statuses = set()
    problems = solvable(name, 20, plausibility=name == "forest")
    for number, (small, honest, verifier) in enumerate(problems):
        if number >= effort(6, 20) and len(statuses) == 2:
            break
        assert check(verifier, honest).proved
        for feature in set(honest["result"]["plan"]["changes"]) - set(
            honest["result"]["plan"]["knock_on"]
        ):
            spec = copy.deepcopy(small.spec)
            old = small.oracle.old[feature]
            spec["rules"] = [f'`{feature}` == "{old}"']
            forged = cfsolve.Explainer(small.estimator, small.data, spec).certify(small.row)
            if forged.result.lower_bound > honest["result"]["plan"]["cost"] + 1e-4:
                statuses.add(forged.result.status)
                verdict = check(verifier, relabelled(forged.to_dict(), honest))
                assert not verdict.ok
                assert verdict.failure.startswith("It is not shown that")
    assert statuses == {"optimal", "infeasible"}


@pytest.mark.parametrize("name", MODELS)
def test_false_claims_do_not_pass(name):
    for _, honest, verifier in solvable(name, 3):

        def passes(result=(), plan=(), honest=honest, verifier=verifier, **top):
            forged = {**copy.deepcopy(honest), **top}
            forged["result"]["plan"].update(plan)
            forged["result"].update({"plans": [forged["result"]["plan"]], **dict(result)})
            return check(verifier, forged).ok

        none = {"plan": None, "plans": [], "lower_bound": None}
        assert passes()
        assert not passes({"status": "infeasible", **none})
        assert not passes({"status": "infeasible", "method": "enumeration", **none}, proofs=[])
        assert not passes({"status": "unknown", **none, "lower_bound": 1e3})
        assert not passes({"status": "already_met"})
        assert not passes({"method": "lime"}, proofs=[])
        assert not passes(proofs=[])
        assert not passes(axes=honest["axes"][1:])
        assert not passes(plan={"changes": {}})
        for figure in ("cost", "distance", "prediction"):
            assert not passes(plan={figure: honest["result"]["plan"][figure] + 0.01})


@pytest.mark.parametrize("name", MODELS)
def test_a_dropped_branch_does_not_pass(name):
    for _, honest, verifier in solvable(name):
        steps = honest["proofs"][0]["refutations"][0]["steps"]
        for i in [i for i, step in enumerate(steps) if step[0] in ("close", "split", "cases")][:8]:
            forged = copy.deepcopy(honest)
            del forged["proofs"][0]["refutations"][0]["steps"][i]
            assert not check(verifier, forged).ok


@pytest.mark.parametrize("name", MODELS)
def test_a_valid_plan_cannot_be_called_rejected(name):
    for small, honest, verifier in solvable(name, 2):
        actions = ActionSet(verifier.domain, verifier.domain.schema.encode(small.row)[0][0])
        point = search.refute(formulate(actions, Question()), Clock(60)).point
        if verdicts(
            small.estimator,
            small.spec["target"],
            actions.domain.schema.frame(actions.decode(point)[None]),
        )["met"][0]:
            honest["proofs"][0]["refutations"][0]["rejected"].append(point.tolist())
            assert "accepts a point" in check(verifier, honest).failure


@pytest.mark.parametrize("name", MODELS)
def test_no_steps_at_all_refute_a_problem_that_has_a_solution(name):
    """Honest steps for a lower limit, and the same with other weights and trims, all fail."""
    rng = np.random.default_rng(0)
    for small, honest, verifier in solvable(name):
        actions = ActionSet(verifier.domain, verifier.domain.schema.encode(small.row)[0][0])
        refutation, cost = honest["proofs"][0]["refutations"][0], honest["result"]["plan"]["cost"]
        rejected = [np.array(point) for point in refutation["rejected"]]
        problem = formulate(actions, Question(cost_limit=cost + 1e-9), rejected)
        for noise in (0, 0.01, 0.1, 1, 1, 3):
            steps = copy.deepcopy(refutation["steps"])
            for step in steps:
                if step[0] in ("close", "trim"):
                    step[1] = [[row, mu * np.exp(rng.normal(0, noise))] for row, mu in step[1]]
            with pytest.raises(Flaw):
                check_refutation(problem, steps)


@pytest.mark.parametrize("name", ["forest", "xgboost"])
def test_an_unsound_search_is_caught(name, monkeypatch):
    """This search is blind to the best leaves, so its bounds are too low and its answers wrong."""
    problems, caught = list(solvable(name, 10)), 0

    def blinded(function):
        def run(problem, *arguments):
            values = problem.forest.values.copy()
            values[::3] -= (
                0.3 * np.sign(problem.clauses[0].terms[0].trees) * (problem.forest.sizes > 0)
            )
            return function(
                replace(problem, forest=replace(problem.forest, values=values)), *arguments
            )

        return run

    monkeypatch.setattr(guard, "check_bound", lambda *_: None)  # it would often get there first
    monkeypatch.setattr(search, "solve", blinded(search.solve))
    monkeypatch.setattr(search, "refute", blinded(search.refute))
    for small, honest, verifier in problems:
        certificate = cfsolve.Explainer(small.estimator, small.data, small.spec).certify(small.row)
        if certificate.result.lower_bound > honest["result"]["plan"]["cost"] + 1e-4:
            caught += 1
            assert not check(verifier, certificate.to_dict()).ok
    assert caught


def test_another_model_does_not_pass():
    data = pd.DataFrame({"x": range(20), "y": [3, 1, 4, 1] * 5})
    spec = {"target": {"class": 1}, "features": {"x": {}}}
    strict, lenient = (
        LogisticRegression().fit(data, (data.x > edge).astype(int)) for edge in (14, 8)
    )
    honest, forged = (
        cfsolve.Explainer(m, data, spec).certify(data.iloc[0]).to_dict() for m in (lenient, strict)
    )
    verifier = Verifier(lenient, data, spec)
    assert check(verifier, forged).failure == "The certificate was made with another model."
    forged = relabelled(forged, honest)
    real = lenient.predict_proba(data.iloc[[0]].assign(x=15))[0, 1]
    forged["result"]["plan"]["prediction"] = forged["result"]["plans"][0]["prediction"] = real
    assert (
        "not shown that no plan meets the target for less than" in check(verifier, forged).failure
    )


def test_a_spec_is_the_same_as_a_dict_and_as_a_file(tmp_path):
    data = pd.DataFrame({"x": range(20)})
    model = LogisticRegression().fit(data, (data.x > 9).astype(int))
    spec = {"target": {"class": 1}, "features": {"x": {"special": [10.0]}}}
    (tmp_path / "spec.yaml").write_text("features: {x: {special: [10]}}\ntarget: {class: 1}")
    cfsolve.Explainer(model, data, spec).certify(data.iloc[0]).save(tmp_path / "row.json")
    assert cfsolve.verify(tmp_path / "row.json", model, data, tmp_path / "spec.yaml").proved


def test_a_time_out_certifies_its_bound_only():
    small, _, verifier = next(solvable("forest"))
    certificate = cfsolve.Explainer(small.estimator, small.data, small.spec).certify(
        small.row, time_limit=0
    )
    verdict = check(verifier, certificate.to_dict())
    assert (certificate.result.status, verdict.ok, verdict.proved) == ("unknown", True, False)


def test_a_black_box_certificate_says_that_it_holds_no_proof():
    data = pd.DataFrame({"x": range(20)})
    model, spec = SVC().fit(data, data.x > 9), {"target": {"class": True}, "features": "all"}
    certificate = cfsolve.Explainer(model, data, spec).certify(data.iloc[0])
    verdict = check(Verifier(model, data, spec), certificate.to_dict())
    assert "No checkable proof" in certificate.to_dict()["basis"]
    assert (certificate.is_proved, verdict.ok, verdict.proved) == (False, True, False)


def test_broken_files_get_a_verdict():
    _, honest, verifier = next(solvable("forest", rules=True))
    text, rng = json.dumps(honest).encode(), np.random.default_rng(0)
    hostile = [b"", b"[]", b"[" * 100_000, b"\xff\xfe", text[:-9], b" " * (MAX_BYTES + 1)]
    hostile.append(text.replace(b'"version": 2', b'"version": 3', 1))
    assert not any(verifier.check_many(hostile))
    assert "Upgrade" in verifier.check_many(hostile[-1:])[0].failure

    def slots(node):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from slots(node[key])

    junk = [None, -1, 0, 1, 7, 2**52, 10**400, 1e308, -0.5, "", "close", [], {}, [[0, 1.0]], True]
    for _ in range(600):
        forged = copy.deepcopy(honest)
        places = list(slots(forged))
        node, key = places[rng.integers(len(places))]
        node[key] = junk[rng.integers(len(junk))]
        verdict = check(verifier, forged)
        assert verdict.failure or verdict.result["plan"] == honest["result"]["plan"]


def test_the_published_schema_is_the_one_in_force():
    published = json.loads((ROOT / "docs" / "certificate.schema.json").read_text())
    assert published == Document.model_json_schema()


@pytest.mark.parametrize("method", ["auto", "search", "milp"])
def test_interchangeable_features_are_solved_and_proved(method):
    """Some 10^12 plans tie with the optimum, so none of them can be looked at one by one."""
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 10)).round(2)).add_prefix("x")
    model = LinearRegression().fit(data, data.sum(axis=1))
    model.coef_, model.intercept_ = np.ones(10), 0.0
    spec = {"target": {"at_least": 1.005}, "features": {name: {"scale": 1} for name in data}}
    explainer = cfsolve.Explainer(model, data, spec)
    certificate = explainer.certify(dict.fromkeys(data, 0.0), method=method, time_limit=math.inf)
    assert certificate.result.plan.cost == pytest.approx(1.01)
    assert check(Verifier(model, data, spec), certificate.to_dict()).proved
