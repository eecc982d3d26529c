"""Plans that hold: both engines, the checker and the black box against brute force.

`python -m tests.test_holding COUNT FIRST_SEED` tries more problems than the suite does.
"""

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


@pytest.mark.parametrize("seed", range(36))
def test_cheapest_plan_that_holds(seed):
    check_model(seed)


@pytest.mark.parametrize("seed", range(0, 49, 7))
def test_with_formulas(seed):
    check_formulas(seed)


if __name__ == "__main__":
    count, first = map(int, sys.argv[1:3])
    for seed in range(first, first + count):
        try:
            (check_formulas if seed // 6 % 4 == 3 else check_model)(seed)
        except Exception:
            print(f"Seed {seed}: {traceback.format_exc(limit=-3)}", flush=True)
    print(f"{count} problems tried.")
