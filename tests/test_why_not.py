"""Why-not, the frontier and the exported program, against brute force."""

import copy
from decimal import Decimal

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

import cfsolve
from cfsolve.milp import highs
from tests.checks import check_plan, close
from tests.oracle import verdicts
from tests.problems import fitted, small_problem

pytestmark = pytest.mark.usefixtures("read_once")

MODELS = ["logistic", "least-squares", "forest", "xgboost", "forest-multiclass"]


def rejected(name, seeds, **keys):
    for seed in seeds:
        small = small_problem(*fitted(name), seed, **keys)
        if not verdicts(small.estimator, small.spec["target"], small.row)["met"][0]:
            yield small, cfsolve.Explainer(small.estimator, small.data, small.spec)


def loosened(small, loosening, value):
    spec = copy.deepcopy(small.spec)
    if loosening.key == "max_changes":
        return {**spec, "max_changes": value}
    if loosening.key == "rules":
        parsed = cfsolve.Explainer(small.estimator, small.data, spec).spec.rules
        del spec["rules"][[rule.text for rule in parsed].index(loosening.allowed)]
        return spec
    entry = spec["features"][loosening.feature]
    if value is None:
        del entry[loosening.key]
    elif loosening.key == "transitions":
        entry["transitions"][small.oracle.old[loosening.feature]] = value
    else:
        entry[loosening.key] = value
    return spec


def one_step_less(explainer, loosening):
    needed, key = loosening.needed, loosening.key
    if key == "max_changes":
        return needed - 1
    limits = explainer.limits().loc[loosening.feature]
    if limits.kind == "ordered":
        return needed - 1
    old, new = (Decimal(str(each)) for each in loosening.plan.changes[loosening.feature])
    step = Decimal(str(limits.step))
    return float({"max": new - step, "min": new + step, "max_change": abs(new - old) - step}[key])


@pytest.mark.parametrize("name", MODELS)
def test_each_loosening_opens_a_plan_and_one_step_less_does_not(name):
    seen = set()
    for number, (small, explainer) in enumerate(
        rejected(name, range(24), rules=name == "least-squares")
    ):
        why = explainer.why_not(small.row, method="milp" if number % 4 == 0 else "search")
        assert why.complete
        if not small.oracle.choices().empty:
            assert (why.result.status, why.closest, why.loosenings) == ("optimal", None, ())
            continue
        if len(small.oracle.table):
            assert check_plan(small, why.closest).miss == close(small.oracle.table.miss.min())
        for loosening in why.loosenings:
            seen.add(loosening.key)
            oracle = small.oracle_for(loosened(small, loosening, loosening.needed))
            assert oracle.line(loosening.plan).met
            if loosening.key in ("min", "max", "max_change", "max_changes"):
                tighter = loosened(small, loosening, one_step_less(explainer, loosening))
                assert small.oracle_for(tighter).choices().empty
        # No limit that would do is left out.
        found = {(loosening.feature, loosening.key) for loosening in why.loosenings}
        for feature, entry in small.spec["features"].items():
            for key in {"max_change", "direction", "transitions"} & set(entry):
                spec = copy.deepcopy(small.spec)
                del spec["features"][feature][key]
                assert ((feature, key) in found) != small.oracle_for(spec).choices().empty
    assert seen


def test_loosenings_in_words():
    data = pd.DataFrame({"income": [1000, 2000, 3000, 5000], "debt": [0, 900, 300, 100]})
    model = LinearRegression().fit(data, data.income - data.debt)
    spec = {
        "target": {"at_least": 1379.5},
        "features": {"income": {"max_change": "10%", "step": 10}, "debt": {"min": 860}},
    }
    why = cfsolve.Explainer(model, data, spec).why_not(data.iloc[1])
    assert why.closest.prediction == close(1340)
    assert {loosening.text for loosening in why.loosenings} == {
        "income would have to rise 12%; the spec allows 10%",
        "debt would have to fall to 820; the spec's min is 860",
    }
    spec = {
        "target": spec["target"],
        "features": {"income": {}},
        "rules": ["income <= 2 * debt + 400"],
    }
    (loosening,) = cfsolve.Explainer(model, data, spec).why_not(data.iloc[1]).loosenings
    assert (loosening.needed, loosening.plan.changes) == (80, {"income": (2000, 2280)})


def test_an_unreachable_target_reports_the_best_in_reach():
    data = pd.DataFrame({"x": range(6)})
    tree = DecisionTreeRegressor().fit(data, data.x)
    spec = {"target": {"at_least": 10}, "features": "all"}
    why = cfsolve.Explainer(tree, data, spec).why_not({"x": 0})
    assert (why.result.status, why.closest.prediction, why.loosenings) == ("infeasible", 5, ())


@pytest.mark.parametrize("name", MODELS)
def test_the_frontier_is_every_plan_that_none_beats(name):
    for number, (small, explainer) in enumerate(rejected(name, range(100, 106))):
        table, expected = small.oracle.table.assign(unmet=~small.oracle.table.met), []
        table = table.assign(rounded=table.miss.round(7))
        for line in table.sort_values(["rounded", "unmet", "cost"]).itertuples():
            if not expected or line.cost < expected[0][0] - 1e-6:
                expected.insert(0, (line.cost, line.miss))
        frontier = explainer.frontier(small.row, points=500, method="search" if number else "milp")
        assert frontier[["cost", "miss"]].to_numpy() == close(np.array(expected))
        assert set(frontier.status) == {"optimal"}
        assert len(explainer.frontier(small.row, points=3)) <= 3


@pytest.mark.parametrize("name", MODELS)
def test_the_exported_program_has_the_same_optimum(name):
    for small, explainer in rejected(
        name, range(200, 206), rules=True, plausibility=name == "least-squares"
    ):
        program, best = explainer.to_pyomo(small.row), small.oracle.choices()
        solved = highs.solve(program, 60)
        assert solved.status == ("infeasible" if best.empty else "optimal")
        assert best.empty or pyo.value(program.objective) == close(best.cost.iloc[0])


def test_the_exported_program_can_be_extended_and_given_to_pyomo():
    data = pd.DataFrame({"a": [0, 2, 4, 10], "b": [10, 0, 4, 2]})  # both have a MAD of 2
    model = LinearRegression().fit(data, 2 * data.a + data.b)
    spec = {"target": {"at_least": 11.5}, "features": "all"}
    program = cfsolve.Explainer(model, data, spec).to_pyomo({"a": 2, "b": 0})
    program.mine = pyo.Constraint(expr=program.value["a"] <= 4)
    pyo.SolverFactory("highs").solve(program)
    assert [pyo.value(program.value[name]) for name in "ab"] == close([4, 4])
    assert pyo.value(program.distance) == close(3)
