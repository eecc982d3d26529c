"""Formulas: both engines, the checker and the black box against brute force.

`python -m tests.test_formulas COUNT FIRST_SEED` tries more problems than the suite does.
"""

import json
import sys

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from sklearn.linear_model import LogisticRegression

import cfsolve
from cfsolve.proof import Verifier
from tests.checks import close
from tests.effort import effort
from tests.formulas import RAW, problem
from tests.oracle import verdicts

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

FORMS = [
    set(),
    {"rules"},
    {"fine"},
    {"budget"},
    {"plans", "rules"},
    {"penalty"},
    {"plausibility"},
    {"fine", "rules"},
    {"budget", "rules", "plausibility"},
]


def line_of(plan, plans, case):
    """The allowed row that a plan's printed changes lead to, formulas included."""
    new = case.row.iloc[0].to_dict() | {name: new for name, (_, new) in plan.changes.items()}
    same = np.isclose(plans[list(new)], list(new.values()), rtol=1e-13, atol=0, equal_nan=True)
    (place,) = np.flatnonzero(same.all(axis=1))
    line = plans.iloc[place]
    assert set(plan.knock_on) == set(plan.changes) - set(RAW)
    assert (plan.cost, plan.prediction) == close((line.cost, line.prediction))
    assert plan.prediction == close(
        verdicts(case.model, case.spec["target"], plan.row)["prediction"][0]
    )
    return line


def objectives(plans, /, budget=None, penalty=None, **_):
    if penalty is not None:
        return plans.miss**2 + penalty * plans.cost
    return plans.cost[plans.met] if budget is None else plans.miss[plans.distance <= budget + 1e-9]


def check(seed, methods=("search", "milp", "lime"), problem=problem):
    """Returns how many of the exact answers were not proved."""
    parts = FORMS[seed % len(FORMS)]
    case, unproved = problem(seed, parts), 0
    question = {
        key: value
        for key, value in {"budget": 1.0, "penalty": 0.05, "plans": 3}.items()
        if key in parts
    }
    explainer, allowed = cfsolve.Explainer(case.model, case.data, case.spec), case.plans()
    verifier = Verifier(case.model, case.data, case.spec)
    for method in methods:
        certificate = explainer.certify(
            case.row, method=method, max_calls=300, time_limit=10, **question
        )
        result, plans = certificate.result, allowed
        if result.status == "already_met":
            return 0
        is_proved = result.status in ("optimal", "infeasible")
        unproved += method != "lime" and not is_proved
        assert result.lower_bound <= min(objectives(plans, **question), default=np.inf) + 1e-6
        for plan in result.plans:
            line = line_of(plan, plans, case)
            assert plan.objective == close(objectives(plans, **question)[line.name])
            assert not is_proved or plan.objective == close(objectives(plans, **question).min())
            plans = plans[[not line.changed <= each for each in plans.changed]]
        if is_proved and len(result.plans) < question.get("plans", 1):
            assert plans.empty or objectives(plans, **question).empty
        (verdict,) = verifier.check_many([certificate.to_json().encode()])
        assert verdict.ok, verdict.failure
    return unproved


@pytest.mark.usefixtures("read_once")
@pytest.mark.parametrize("seed", [*range(23), *range(54, 68), *effort([], range(69, 100))])
def test_every_form_equals_brute_force(seed):
    """The seeds that are left out have poles, near which a proof takes seconds."""
    assert not check(seed, ("search", "milp", "lime")[: 1 + seed % 4])


@pytest.mark.parametrize("seed", [*range(0, 24, 4), *range(52, 104, 4)])
def test_each_loosening_is_the_smallest_that_opens_a_plan(seed):
    case = problem(seed, {"rules"})
    for entry in case.spec["features"].values():
        entry |= {"max": 1.0} if "formula" in entry and "min" not in entry else {}
    found = cfsolve.Explainer(case.model, case.data, case.spec).why_not(case.row)
    if found.result.status != "infeasible":
        assert found.result.status == "already_met" or case.plans().met.any()
        return
    opened = {(each.feature or each.allowed, each.key): each.needed for each in found.loosenings}
    for name, entry in case.spec["features"].items():
        for key in {"min", "max"} & entry.keys() if "formula" in entry else ():
            lifted = {name: {k: value for k, value in entry.items() if k != key}}
            plans = case.plans(case.spec | {"features": case.spec["features"] | lifted})
            values = plans[name][plans.met]
            needed = values.min() if key == "max" else values.max()
            assert opened.get((name, key), np.nan) == pytest.approx(needed, nan_ok=True)
    for text, (terms, op, bound) in case.tests.items():
        plans = case.plans(case.spec | {"rules": [rule for rule in case.tests if rule != text]})
        gives = abs(sum(plans[n] * float(k) for n, k in terms.items()) - float(bound))[plans.met]
        needed = [value for (rule, _), value in opened.items() if str(rule).split() == text.split()]
        assert len(needed) == (len(gives) > 0)
        if needed and op not in ("eq", "ne"):
            assert needed[0] == pytest.approx(gives.min(), abs=1e-9)


def loans():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"income": rng.integers(20, 90, 300), "debt": rng.integers(0, 40, 300)})
    data["burden"] = (100 * data.debt / data.income).round(1)
    features = {"income": {"max_change": 15}, "debt": {"direction": "down", "weight": 3}}
    features["burden"] = {"formula": "round(100 * debt / income, 1)"}
    model = LogisticRegression(max_iter=999).fit(
        data, (data.burden + rng.normal(0, 9, 300) < 35) * 1
    )
    explainer = cfsolve.Explainer(model, data, {"target": {"class": 1}, "features": features})
    return explainer, {"income": 40, "debt": 20, "burden": 50.0}


def test_the_exported_program_has_the_same_optimum():
    explainer, row = loans()
    plan, program = explainer.explain(row).plan, explainer.to_pyomo(row)
    pyo.SolverFactory("highs").solve(program)
    assert pyo.value(program.objective) == close(plan.cost)
    assert pyo.value(program.value["burden"]) == close(plan.changes["burden"][1])


def test_a_forged_value_of_a_formula_is_refused():
    explainer, row = loans()
    document = explainer.certify(row).to_dict()
    verifier = Verifier(explainer.model.estimator, explainer.data, explainer.spec)
    assert verifier.check_many([json.dumps(document).encode()])[0].proved
    for plan in document["result"]["plan"], *document["result"]["plans"]:
        plan["changes"]["burden"][1] -= 0.1
    assert "formula gives" in verifier.check_many([json.dumps(document).encode()])[0].failure


if __name__ == "__main__":
    import time
    import warnings

    warnings.simplefilter("ignore")
    count, first = map(int, sys.argv[1:3])
    for seed in range(first, first + count):
        started = time.process_time()
        try:
            if check(seed, sys.argv[3:] or ("search", "milp", "lime")):
                print(seed, "is not proved")
        except Exception as error:
            print(seed, "FAILS", repr(error)[:200])
        if time.process_time() - started > 3:
            print(seed, "is slow", time.process_time() - started)
