"""Both engines against brute force through the real model, over every kind of model and question.

Every answer is also certified, and its certificate verified.
"""

import zlib

import numpy as np
import pytest

import cfsolve
from cfsolve.proof import Verifier
from cfsolve.search.kernel import run_round
from tests.checks import check_result
from tests.models.battery import CASES
from tests.problems import fitted, small_problem

pytestmark = [
    pytest.mark.usefixtures("read_once"),
    pytest.mark.filterwarnings("ignore:X has feature names"),
]

PLAIN_PROBLEMS = 1_000
FORMS = [
    {"budget"},
    {"penalty"},
    {"plans"},
    {"rules"},
    {"plausibility"},
    {"budget", "plans", "rules"},
    {"penalty", "plans", "rules"},
    {"budget", "rules", "plausibility"},
    {"penalty", "plausibility"},
    {"plans", "rules", "plausibility"},
]


def check(name, seed, parts=frozenset()):
    small = small_problem(
        *fitted(name), seed, rules="rules" in parts, plausibility="plausibility" in parts
    )
    question = ask(small, np.random.default_rng(seed), parts)
    explainer = cfsolve.Explainer(small.estimator, small.data, small.spec)
    certificate = explainer.certify(small.row, method="search", **question)
    for result in certificate.result, explainer.explain(small.row, method="milp", **question):
        try:
            check_result(small, result, **question)
        except AssertionError as error:
            error.add_note(f"{question}\n{small.spec}\n{small.row}\n{result!r}")
            raise
    assert len(run_round.overloads) <= 1, "an array of another type made the search compile again"
    verifier = Verifier(small.estimator, small.data, small.spec)
    (verdict,) = verifier.check_many([certificate.to_json().encode()])
    assert verdict.ok, verdict.failure
    rests_on_solver = "penalty" in parts and certificate.result.status == "optimal"
    assert verdict.proved == certificate.is_proved == (not rests_on_solver)


def ask(small, rng, parts):
    question = {}
    if "budget" in parts:  # often exactly some plan's distance
        distances = [0.3, *small.oracle.table.distance]
        question["budget"] = float(rng.choice(distances) * rng.choice([1, 1, 0.4]))
    if "penalty" in parts:
        spread = np.ptp([0, *small.oracle.table.miss]) ** 2
        question["penalty"] = float(rng.choice([0, 0.01, 0.03, 0.1, 0.3, 1]) * spread)
    if "plans" in parts:
        question["plans"] = 2 if len(parts) > 1 else 4
    return question


@pytest.mark.parametrize("name", CASES)
def test_cheapest_plan(name):
    for number in range(-(-PLAIN_PROBLEMS // len(CASES))):
        check(name, zlib.crc32(f"{name} {number}".encode()))


@pytest.mark.parametrize("name", CASES)
def test_other_forms(name):
    """Each model takes three forms, in rotation, so each form meets some fifty models."""
    for number in range(3):
        parts = FORMS[(3 * list(CASES).index(name) + number) % len(FORMS)]
        check(name, zlib.crc32(f"{name} {sorted(parts)}".encode()), parts)
