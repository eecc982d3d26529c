"""Plans that hold: both engines, the checker and the black box against brute force.

`python -m tests.test_holding COUNT FIRST_SEED` tries more problems than the suite does.
"""

import copy
import sys
import traceback

import numpy as np
import pytest

import cfsolve
from cfsolve.proof import Verifier
from tests import formulas
from tests.checks import check_result, close
from tests.holding import holding_oracle, holding_plans
from tests.models.battery import CASES
from tests.problems import fitted, small_problem
from tests.test_formulas import line_of
from tests.test_why_not import loosened, one_step_less

pytestmark = [
    pytest.mark.usefixtures("read_once"),
    pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning"),
]

FORMS = [set(), {"rules"}, {"plans"}, set(), {"plausibility"}, {"plans", "rules", "plausibility"}]


def answers(case, estimator, seed, plans):
    """The search's certified result, and for every third seed HiGHS's."""
    explainer = cfsolve.Explainer(estimator, case.data, case.spec)
    certificate = explainer.certify(case.row, method="search", or_more=True, plans=plans)
    verifier = Verifier(estimator, case.data, case.spec)
    (verdict,) = verifier.check_many([certificate.to_json().encode()])
    assert verdict.ok, verdict.failure
    assert verdict.proved
    yield certificate.result
    if seed // len(FORMS) % 3 == 0:
        yield explainer.explain(case.row, method="milp", or_more=True, plans=plans)


def check_model(seed):
    """Returns whether the cheapest plan fails to hold."""
    name, parts = list(CASES)[seed * 7 // 3 % len(CASES)], FORMS[seed % len(FORMS)]
    small = small_problem(
        *fitted(name), seed, rules="rules" in parts, plausibility="plausibility" in parts
    )
    plans, plain = 3 if "plans" in parts else 1, small.oracle.choices().cost.min()
    small.oracle = holding_oracle(small)
    for result in answers(small, small.estimator, seed, plans):
        check_result(small, result, plans=plans)
        assert all(plan.or_more for plan in result.plans)
    return plain < small.oracle.choices().cost.min()


def check_formulas(seed):
    parts = FORMS[seed % len(FORMS)]
    case, asked = formulas.problem(seed, parts), 3 if "plans" in parts else 1
    allowed = holding_plans(case)
    for result in answers(case, case.model, seed, asked):
        if result.status == "already_met":
            return
        left = allowed[allowed.met]
        for plan in result.plans:
            line = line_of(plan, allowed, case)
            assert plan.or_more and line.met
            assert plan.cost == close(left.cost.min())
            left = left[np.array([not line.changed <= each for each in left.changed], bool)]
        assert len(result.plans) == asked or left.empty
        assert result.status == ("optimal" if result.plans else "infeasible")


def check_why_not(seed):
    """Each loosening opens a plan that holds, one step less does not, and none is left out."""
    small = small_problem(*fitted(["forest", "xgboost", "logistic"][seed % 3]), seed)
    explainer = cfsolve.Explainer(small.estimator, small.data, small.spec)
    why = explainer.why_not(small.row, or_more=True)
    for each in why.loosenings:
        assert holding_oracle(small, loosened(small, each, each.needed)).line(each.plan).met
        if each.key in ("min", "max", "max_change", "max_changes"):
            tighter = loosened(small, each, one_step_less(explainer, each))
            assert holding_oracle(small, tighter).choices().empty
    found = {(each.feature, each.key) for each in why.loosenings}
    for name, entry in small.spec["features"].items() if why.complete and why.closest else ():
        for key in {"max_change", "direction", "transitions"} & set(entry):
            spec = copy.deepcopy(small.spec)
            del spec["features"][name][key]
            assert (name, key) in found or holding_oracle(small, spec).choices().empty


def check_black_box(seed):
    """On a grid this small it is asked about all that matters, and so is exact too."""
    small = small_problem(*fitted("forest"), seed, rules=seed % 2 == 0)
    target = small.spec["target"] | {"class": 1, "at_least": 0.55}
    target.pop("at_most", None)
    small.spec["target"], model = target, small.estimator
    small.estimator = lambda frame: model.predict_proba(frame)
    explainer = cfsolve.Explainer(small.estimator, small.data, small.spec)
    small.oracle = holding_oracle(small)
    certificate = explainer.certify(small.row, or_more=True, plans=2)
    check_result(small, certificate.result, plans=2)
    verifier = Verifier(small.estimator, small.data, small.spec)
    assert verifier.check_many([certificate.to_json().encode()])[0].ok


@pytest.mark.parametrize("seed", range(6))
def test_why_not_and_black_boxes(seed):
    check_why_not(seed)
    check_black_box(seed)


@pytest.mark.parametrize("seed", range(6, 30))
def test_cheapest_plan_that_holds(seed):
    check_model(seed)


@pytest.mark.parametrize("seed", range(0, 35, 7))
def test_with_formulas(seed):
    check_formulas(seed)


if __name__ == "__main__":
    count, first = map(int, sys.argv[1:3])
    checks = [check_model] * 5 + [check_formulas, check_why_not, check_black_box]
    for seed in range(first, first + count):
        try:
            checks[seed // len(FORMS) % len(checks)](seed)
        except Exception:
            print(f"Seed {seed}: {traceback.format_exc(limit=-3)}", flush=True)
    print(f"{count} problems tried.")
