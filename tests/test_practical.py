"""A margin, `min_change`, `values` and `keep`: both engines, the checker and the black box against
brute force."""

import copy
import json

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

import cfsolve
from cfsolve.errors import SpecError, UsageError
from cfsolve.proof import Verifier
from tests import formulas, test_formulas
from tests.checks import check_plan, check_result, close
from tests.holding import holding_oracle
from tests.oracle import needs_no_plan
from tests.practical import keeping, make_practical, with_formulas
from tests.problems import ask, fitted, small_problem
from tests.test_exactness import FORMS
from tests.test_why_not import loosened

pytestmark = [pytest.mark.usefixtures("read_once"), pytest.mark.filterwarnings("ignore")]

MODELS = ["logistic", "least-squares", "forest", "xgboost", "forest-multiclass"]
ALL = {"margin", "values", "min_change", "keep"}
KEYS = [*({key} for key in sorted(ALL)), ALL, ALL]
PARTS = [set(), {"or_more"}, {"or_more", "rules", "plans"}, *FORMS]


def practical(name, seed, parts=frozenset(), keys=ALL):
    """The problem, and the features to keep."""
    asked = {key: key in parts for key in ("rules", "plausibility")}
    small = make_practical(small_problem(*fitted(name), seed, **asked), seed, keys)
    names = list(small.spec["features"])
    return small, [names[-1 - seed % 2]] if "keep" in keys else []


def check(name, seed):
    parts = PARTS[seed % len(PARTS)]
    small, keep = practical(name, seed, parts, KEYS[seed % len(KEYS)])
    explainer = cfsolve.Explainer(small.estimator, small.data, small.spec)
    verifier = Verifier(small.estimator, small.data, small.spec)
    small = keeping(small, keep)
    question, more = ask(small, seed, parts, plans=2), {"or_more": "or_more" in parts, "keep": keep}
    certificate = explainer.certify(small.row, method="search", **question, **more)
    by_milp = explainer.explain(small.row, method="milp", **question, **more)
    sampled = explainer.explain(small.row, method="lime", max_calls=200, **question, **more)
    for plan in sampled.plans if sampled.status != "already_met" else ():
        check_plan(small, plan)
    if more["or_more"]:
        small.oracle = holding_oracle(small)
    check_result(small, certificate.result, **question)
    check_result(small, by_milp, **question)
    (verdict,) = verifier.check_many([certificate.to_json().encode()])
    assert verdict.ok, verdict.failure
    assert verdict.proved or "penalty" in parts


@pytest.mark.parametrize("seed", range(39))
def test_every_form_equals_brute_force(seed):
    check(MODELS[seed % len(MODELS)], seed)


@pytest.mark.parametrize("seed", range(6))
def test_arguments_of_formulas(seed):
    assert not test_formulas.check(seed, problem=with_formulas)


@pytest.mark.parametrize("seed", range(4))
def test_a_kept_formula_allows_only_plans_that_leave_it_alone(seed):
    case = formulas.problem(seed)
    plans, own = case.plans(), case.row.f0.iloc[0]
    costs = plans.cost[plans.met & ((plans.f0 == own) | np.isnan(own))]
    explainer = cfsolve.Explainer(case.model, case.data, case.spec)
    certificate = explainer.certify(case.row, keep="f0")
    assert certificate.result.lower_bound == close(min(costs, default=np.inf))
    verifier = Verifier(case.model, case.data, case.spec)
    assert verifier.check_many([certificate.to_json().encode()])[0].proved


def check_why_not(name, seed):
    small, keep = practical(name, seed)
    explainer = cfsolve.Explainer(small.estimator, small.data, small.spec)
    why = explainer.why_not(small.row, keep=keep, method=("search", "milp")[seed % 4 == 0])
    assert why.complete
    if why.result.status != "infeasible":
        return set()
    kept, found = keeping(small, keep), {(each.feature, each.key) for each in why.loosenings}
    for each in why.loosenings:
        if each.key == "keep":
            oracle = small.oracle
        elif each.key == "margin":
            target = small.spec["target"] | {"margin": each.needed}
            oracle = kept.oracle_for(small.spec | {"target": target})
            best = kept.oracle.table.miss.min()
            assert each.needed == pytest.approx(each.allowed - best, rel=1e-4, abs=1e-6)
        else:
            oracle = kept.oracle_for(loosened(small, each, each.needed))
        assert oracle.line(each.plan).met
    assert ((keep[0], "keep") in found) != small.oracle.choices().empty
    for feature in (
        name for name, entry in small.spec["features"].items() if "min_change" in entry
    ):
        spec = copy.deepcopy(small.spec)
        del spec["features"][feature]["min_change"]
        oracle = kept.oracle_for(spec)
        assert ((feature, "min_change") in found) != oracle.choices().empty
        for each in (x for x in why.loosenings if (x.feature, x.key) == (feature, "min_change")):
            old, new = each.plan.changes[feature]
            moves = [abs(float(oracle.rows[i][feature]) - old) for i in oracle.choices().index]
            assert abs(new - old) == close(max(moves))
    return {key for _, key in found}


def test_why_not_loosens_the_new_limits():
    seen = set().union(*(check_why_not(MODELS[seed % 5], seed) for seed in range(30)))
    assert seen >= {"margin", "values", "keep"}


DATA = pd.DataFrame({"term": [12, 24, 47, 60, 30], "debt": [0.5, 9.0, 3.25, 1.0, 7.0]})
SUM = LinearRegression().fit(DATA, DATA.term + DATA.debt)


def summing(features, **target):
    return cfsolve.Explainer(SUM, DATA, {"target": target, "features": features})


@pytest.mark.parametrize("method", ["search", "milp", "lime"])
def test_values_need_no_grid_and_cost_by_size(method):
    explainer = summing({"debt": {"values": [20.1, 0.7, 100], "scale": 2}}, at_least=60)
    plan = explainer.explain({"term": 47, "debt": np.pi}, method=method).plan
    assert (plan.changes, plan.cost) == ({"debt": (np.pi, 20.1)}, close((20.1 - np.pi) / 2))


def test_the_exported_program_has_them_all():
    explainer = summing({"term": {"values": [48, 54, 72]}, "debt": {}}, at_least=51, margin=1)
    program = explainer.to_pyomo(DATA.iloc[2], keep=["debt"])
    pyo.SolverFactory("highs").solve(program)
    assert {name: pyo.value(program.value[name]) for name in program.value} == {"term": close(54)}


def test_a_row_within_the_margin_needs_no_plan():
    explainer = summing({"term": {}}, at_least=50, margin=5)
    certificate = explainer.certify(DATA.iloc[2])
    assert (certificate.result.status, certificate.result.plan.miss) == ("already_met", 0)
    assert (
        Verifier(SUM, DATA, explainer.spec).check_many([certificate.to_json().encode()])[0].proved
    )
    assert explainer.frontier(DATA.iloc[2]).meets_target.tolist() == [True]
    frontier = explainer.frontier(DATA.iloc[4])
    assert frontier.prediction[frontier.meets_target].min() >= 55


def test_reasons_do_not_move_with_the_margin():
    estimator, data = fitted("logistic")
    target, found = {"class": "good", "at_least": 0.5}, []
    for margin in 0, 0.3:
        spec = {"target": target | {"margin": margin}, "features": "all"}
        reasons = cfsolve.Explainer(estimator, data, spec).reasons_many(data.iloc[:20])
        found.append([each.to_dict() for each in reasons])
    assert found[0] == found[1]
    met = [needs_no_plan(estimator, target, data.iloc[[i]]) for i in range(20)]
    assert [each["meets_target"] for each in found[1]] == met


def test_limits_and_words():
    features = {"term": {"values": [36, 60], "direction": "up"}, "debt": {"min_change": "200%"}}
    explainer = summing(features, at_least=64)
    assert explainer.limits()["values"].term == [36, 60]
    assert explainer.limits().min_change.debt == "200%"
    assert explainer.limits(DATA.iloc[2])["values"].term == [60]
    assert explainer.limits(DATA.iloc[0]).min_change.debt == 1
    why = explainer.why_not(DATA.iloc[2])
    texts = {each.key: each.text for each in why.loosenings}
    assert texts["min_change"] == "debt would have to rise 176.9%; the spec asks for at least 200%"


@pytest.mark.parametrize(
    ("target", "entry", "words"),
    [
        ({"at_least": 0.6, "margin": 0.41}, {}, "No prediction can clear"),
        ({"at_least": 0.6, "at_most": 0.7, "margin": "6%"}, {}, "No prediction can clear"),
        ({"margin": 0.6}, {}, "No prediction can clear class"),
        ({"margin": -0.1}, {}, "0 or more"),
        ({}, {"values": []}, "List 1 to"),
        ({}, {"values": [36, "36.0"]}, "twice"),
        ({}, {"values": ["5", "000"]}, "A comma"),
        ({}, {"values": [36], "step": 6}, "Remove one"),
        ({}, {"values": [36], "order": [12, 24, 30, 47, 60]}, "is for numbers"),
        ({}, {"min_change": 9, "max_change": 8}, "above max_change"),
    ],
)
def test_refused_specs(target, entry, words):
    model = LogisticRegression().fit(DATA, [0, 0, 1, 1, 0])
    with pytest.raises(SpecError, match=words):
        spec = {"target": {"class": 1, **target}, "features": {"term": entry}}
        cfsolve.Explainer(model, DATA, spec)


def test_keep_is_part_of_the_question(tmp_path):
    explainer = summing({"term": {}, "debt": {}}, at_least=60)
    with pytest.raises(UsageError, match="'trem'.*'term'"):
        explainer.explain_many(DATA, keep=["trem"])
    certificate = explainer.certify(DATA.iloc[2], keep=["term"])
    assert "Kept unchanged: term" in str(certificate.result)
    forged = certificate.to_dict()
    del forged["result"]["keep"]
    texts = [certificate.to_json().encode(), json.dumps(forged).encode()]
    true, false = Verifier(SUM, DATA, explainer.spec).check_many(texts)
    assert true.proved and "kept as they are: term" in str(true) and not false.ok

    explainer.audit(out=tmp_path, keep=["term"])
    assert cfsolve.verify(tmp_path, SUM, DATA, explainer.spec).proved
    assert "No plan changes term" in (tmp_path / "report.html").read_text("utf-8")
    with pytest.raises(UsageError, match="another `keep`"):
        explainer.audit(out=tmp_path)
    manifest = json.loads((tmp_path / "audit.json").read_text())
    del manifest["options"]["keep"]
    (tmp_path / "audit.json").write_text(json.dumps(manifest))
    assert not cfsolve.verify(tmp_path, SUM, DATA, explainer.spec).ok
