"""Both engines against brute force through the real model, over every kind of model and question.

Every answer is also certified, and its certificate verified.
"""

import zlib

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import cfsolve
from cfsolve.proof import Verifier
from cfsolve.search.kernel import run_round
from tests.checks import check_result
from tests.effort import effort
from tests.models.battery import CASES
from tests.problems import ask, fitted, small_problem

pytestmark = [
    pytest.mark.usefixtures("read_once"),
    pytest.mark.filterwarnings("ignore:X has feature names"),
]

PLAIN_EACH, FORMS_EACH = effort((1, 2), (5, 3))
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
    question = ask(small, seed, parts, plans=2 if len(parts) > 1 else 4)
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


@pytest.mark.parametrize("name", CASES)
def test_every_model(name):
    """One test, so that one process fits and reads the model. The forms go in rotation."""
    for number in range(PLAIN_EACH):
        check(name, zlib.crc32(f"{name} {number}".encode()))
    for number in range(FORMS_EACH):
        parts = FORMS[(3 * list(CASES).index(name) + number) % len(FORMS)]
        check(name, zlib.crc32(f"{name} {sorted(parts)}".encode()), parts)


def test_a_category_left_out_of_the_order_stays_and_rules_still_read_it():
    data = pd.DataFrame({"savings": ["none", "little", "rich"] * 2, "x": range(6)})
    spec = {
        "target": {"at_least": 2.5},
        "features": {"savings": {"order": ["little", "rich"]}, "x": {}},
        "rules": ['if savings == "none" then x <= 2', 'savings >= "little"'],
    }
    columns = make_column_transformer((OneHotEncoder(), ["savings"]), remainder="passthrough")
    explainer = cfsolve.Explainer(
        make_pipeline(columns, LinearRegression()).fit(data, data.x), data, spec
    )
    assert explainer.explain(data.iloc[0]).status == "infeasible"
    assert explainer.explain(data.iloc[1]).plan.changes == {"x": (1, 3)}


def test_float32_columns_on_a_fine_grid_get_a_plan_next_to_the_optimum():
    """The model's rounding spans hundreds of steps, so the optimum itself cannot be shown."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        rng.normal([5e4, 2e4, 2015], [1.5e4, 8e3, 5], (500, 3)).round(2)
    ).add_prefix("x")
    labels = (data - data.mean()) / data.std() @ [1, -1, 0.5] + rng.normal(size=500) > 0
    results = []
    for table in data, data.astype("float32"):
        model = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-6)).fit(table, labels)
        explainer = cfsolve.Explainer(model, table, {"target": {"class": True}, "features": "all"})
        results.append(explainer.explain(table.iloc[[np.argmin(table.x0)]]))
        assert model.predict(results[-1].plan.row)[0]
    assert (
        results[1].lower_bound
        <= results[1].plan.cost
        == pytest.approx(results[0].plan.cost, rel=2e-3)
    )


def test_a_free_driver_is_not_moved_for_nothing():
    data = pd.DataFrame({"tenure": [1, 5, 9, 3], "age": [20, 40, 30, 50], "x": [0, 1, 2, 3]})
    model = DecisionTreeRegressor().fit(data.assign(tenure=0, age=0), data.x)
    features = {"tenure": {"weight": 0}, "age": {"follows": {"tenure": 1}}, "x": {}}
    explainer = cfsolve.Explainer(model, data, {"target": {"at_least": 3}, "features": features})
    for method in ("search", "milp"):
        result = explainer.explain(data.iloc[1], method=method, plans=2)
        assert [plan.changes for plan in result.plans] == [{"x": (1, 3)}]


def test_an_endless_budget_is_reported_as_a_budget():
    data = pd.DataFrame({"x": range(4)})
    model, spec = (
        LinearRegression().fit(data, data.x),
        {"target": {"at_least": 9}, "features": "all"},
    )
    certificate = cfsolve.Explainer(model, data, spec).certify({"x": 0}, budget=np.inf)
    assert "No plan is better" in str(certificate.result)
    assert certificate.result.lower_bound == pytest.approx(6)
    assert Verifier(model, data, spec).check_many([certificate.to_json().encode()])[0].proved
