"""The scout and the rounds in parts, which only hard rows reach, forced on rows of all sizes."""

import zlib

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import cfsolve
from cfsolve.clock import Clock
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.formulate import Question, formulate
from cfsolve.proof import Verifier
from cfsolve.search import rounds, runs, scout
from tests.checks import check_result
from tests.problems import ask, fitted, small_problem

pytestmark = pytest.mark.filterwarnings("ignore:X has feature names")


@pytest.fixture
def calls(monkeypatch):
    """Every row counts as hard. The list gets each kernel call's trust, and whether it defers."""
    monkeypatch.setattr(rounds, "SCOUT_BOXES", 0)
    monkeypatch.setattr(scout, "DIVE_BOXES", 0)
    monkeypatch.setattr(scout, "LEAST_FOR_CLIMB", 0)
    monkeypatch.setattr(scout, "LEAST_FOR_TRIES", 0)
    monkeypatch.setattr(rounds, "FIRST_RADIUS", 0.05)
    monkeypatch.setattr(runs, "BRIEF_WORK", 0)
    monkeypatch.setattr(runs, "LONG_WORK", 0)
    seen, call = [], runs.Search._call

    def watched(self, rhs, most_work, frame, trust=1.0, defers=False, seed=-1):
        seen.append((trust, defers))
        return call(self, rhs, most_work, frame, trust, defers, seed)

    monkeypatch.setattr(runs.Search, "_call", watched)
    return seen


@pytest.mark.usefixtures("read_once")
@pytest.mark.parametrize("name", ["forest", "xgboost", "lightgbm-categories", "logistic"])
def test_they_equal_brute_force_and_their_proofs_verify(name, calls):
    for number, parts in enumerate([set(), set(), {"rules"}, {"plans"}, {"budget"}, set()]):
        seed = zlib.crc32(f"hard {name} {number}".encode())
        small = small_problem(*fitted(name), seed, rules="rules" in parts)
        question = ask(small, seed, parts, plans=2)
        explainer = cfsolve.Explainer(small.estimator, small.data, small.spec)
        certificate = explainer.certify(small.row, method="search", **question)
        check_result(small, certificate.result, **question)
        verifier = Verifier(small.estimator, small.data, small.spec)
        (verdict,) = verifier.check_many([certificate.to_json().encode()])
        assert verdict.proved, verdict.failure
    assert any(trust < 1 for trust, _ in calls) and any(defers for _, defers in calls)


def test_threads_change_neither_the_plan_nor_the_proof(calls, monkeypatch):
    """Whole numbers with equal scales give many plans of the same cost."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(0, 9, (600, 8))).add_prefix("x")
    labels = data.sum(axis=1) + rng.normal(0, 4, len(data)) > 32
    model = RandomForestClassifier(20, max_depth=5, random_state=0).fit(data, labels)
    spec = {"target": {"class": True, "at_least": 0.7}, "features": "all"}
    explainer, rows = cfsolve.Explainer(model, data, spec), data[~model.predict(data)].head(4)
    alone = [each.to_json() for each in explainer.certify_many(rows)]
    assert [each.to_json() for each in explainer.certify_many(rows, jobs=3)] == alone
    assert all(v.proved for v in Verifier(model, data, spec).check_many([*map(str.encode, alone)]))
    shared = explainer.explain(rows.iloc[0], jobs=3)
    monkeypatch.undo()
    assert shared.plan.cost == pytest.approx(explainer.explain(rows.iloc[0]).plan.cost)


def answers_to_a_survey():
    """More unordered axes than any axis has cells, with ordered ones among them."""
    rng = np.random.default_rng(0)
    columns = [rng.integers(0, 3, 800) if i % 2 else rng.random(800) < 0.5 for i in range(24)]
    data = pd.DataFrame(dict(enumerate(columns))).add_prefix("x")
    labels = data.iloc[:, 12:].astype(int).sum(axis=1) + rng.normal(0, 1, len(data)) > 9
    model = RandomForestClassifier(5, max_depth=6, random_state=0).fit(data, labels)
    spec = {"target": {"class": True, "at_least": 0.75}, "features": "all"}
    return (model, data, spec), data[~model.predict(data)].head(8)


def test_proofs_verify_with_many_small_categories():
    given, rows = answers_to_a_survey()
    texts = [each.to_json().encode() for each in cfsolve.Explainer(*given).certify_many(rows)]
    assert [each.failure for each in Verifier(*given).check_many(texts) if not each.proved] == []


def test_a_proof_with_no_room_gives_way_to_a_shorter_one_of_a_bound(monkeypatch):
    given, rows = answers_to_a_survey()
    explainer = cfsolve.Explainer(*given)
    whole = max(explainer.certify_many(rows), key=lambda each: len(each.to_json()))
    room = len(whole.to_dict()["proofs"][0]["refutations"][0]["steps"])

    def fits(proofs):
        return sum(len(each["steps"]) for proof in proofs for each in proof["refutations"]) < room

    monkeypatch.setattr("cfsolve.recourse.certify.fits", fits)
    shorter = explainer.certify(rows.loc[whole.result.index])
    assert shorter.result.status == "feasible" and shorter.result.lower_bound > 0
    (verdict,) = Verifier(*given).check_many([shorter.to_json().encode()])
    assert not verdict.failure


def test_a_cost_limit_of_zero_with_the_scout_out(calls, monkeypatch):
    """A plan's region is searched at no cost, where no radius can grow."""
    monkeypatch.setattr(rounds, "BRIEF_WORK", 1)  # the first round is given up
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 9, (300, 4))).add_prefix("x")
    model = RandomForestClassifier(10, random_state=0).fit(data, data.sum(axis=1) > 16)
    spec = {"target": {"class": True}, "features": {name: {"weight": 0} for name in data}}
    domain = cfsolve.Explainer(model, data, spec).domain
    actions = ActionSet(domain, domain.schema.encode(data[~model.predict(data)])[0][0])
    found = rounds.solve(formulate(actions, Question(cost_limit=0.0)), Clock(60))
    assert found.complete
    assert model.predict(domain.schema.frame(actions.decode(found.point[None])))[0]


def test_among_equal_plans_the_time_already_spent_decides_nothing():
    """Free features make ties, and the rounds' schedule settles those."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(0, 9, (600, 10))).add_prefix("x")
    labels = data.sum(axis=1) + rng.normal(0, 4, len(data)) > 40
    model = RandomForestClassifier(40, max_depth=6, random_state=0).fit(data, labels)
    spec = {"target": {"class": True, "at_least": 0.8}, "features": "all"}
    domain = cfsolve.Explainer(model, data, spec).domain
    for row in domain.schema.encode(data[~model.predict(data)].head(10))[0]:
        problem, late = formulate(ActionSet(domain, row), Question()), Clock(60)
        late.charge(59.99)  # and it stands still from here on
        points = [rounds.solve(problem, clock).point.tolist() for clock in (Clock(60), late)]
        assert points[0] == points[1]
