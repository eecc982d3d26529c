"""Models hidden behind plain functions, against brute force and against known optima."""

import copy
import json
import subprocess
import sys
import time
import zlib
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

import cfsolve
from cfsolve.errors import ModelError
from tests.checks import check_plan, check_result, close
from tests.effort import effort
from tests.models.battery import CASES
from tests.oracle import Oracle
from tests.problems import ask, small_problem

HIDDEN = [
    "logistic",
    "logistic-multiclass",
    "least-squares",
    "tree",
    "xgboost",
    "boosting-regressor",
]
FORMS = {
    "plain": set(),
    "budget": {"budget"},
    "penalty": {"penalty"},
    "plans": {"plans"},
    "rules": {"rules"},
    "plausibility": {"plausibility"},
    "all under a budget": {"budget", "plans", "rules", "plausibility"},
    "all under a penalty": {"penalty", "plans", "rules", "plausibility"},
}
FREE = {"target": {"class": 1}, "features": "all"}


class Watched:
    """A function that keeps every table that it is shown."""

    def __init__(self, function):
        self.function, self.shown = function, []

    def __call__(self, rows):
        self.shown.append(rows.copy())
        return self.function(rows)

    @property
    def rows(self):
        return sum(map(len, self.shown))


@cache
def hidden(name):
    estimator, data = CASES[name](0)
    method = getattr(estimator, "predict_proba", estimator.predict)
    # Rounded, so that a tie with the target's edge is a tie in any batch.
    return lambda rows: method(rows).astype(float).round(9), data


def problem(name, form, number):
    seed, parts = zlib.crc32(f"{name} {form} {number}".encode()), FORMS[form]
    small = small_problem(*hidden(name), seed, **{k: k in parts for k in ("rules", "plausibility")})
    return small, ask(small, seed, parts, plans=3)


def check_surrogate(small, result, *, plans=1, budget=None, penalty=None):
    """Every plan is valid and nothing is claimed. Returns whether the first is the best."""
    if result.status == "already_met":
        return True
    assert result.status == ("feasible" if result.plans else "unknown")
    assert (result.method, result.lower_bound) == ("lime", 0)
    earlier = []
    for plan in result.plans:
        line = check_plan(small, plan)
        choices = small.oracle.choices(budget=budget, penalty=penalty, earlier=earlier)
        assert plan.objective == close(choices.objective[line.name])
        earlier.append(line.changed)
    objectives = [plan.objective for plan in result.plans]
    assert np.diff(objectives).min(initial=0) >= -1e-9
    choices = small.oracle.choices(budget=budget, penalty=penalty)
    return choices.empty or objectives[:1] == [close(choices.objective.iloc[0])]


@pytest.mark.parametrize("form", FORMS)
def test_every_key_and_form(form):
    best = []
    for name in HIDDEN:
        for number in range(2):
            small, question = problem(name, form, number)
            explainer = cfsolve.Explainer(small.estimator, small.data, small.spec)
            result = explainer.explain(small.row, **question)
            check_result(small, result, **question)
            assert result.method == "enumeration" or result.status == "already_met"
            result = explainer.explain(small.row, method="lime", **question)
            best.append(check_surrogate(small, result, **question))
    assert sum(best) >= len(best) - 1


@cache
def wide(kind):
    """Eight numbers on fine grids: far too many rows to list."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(600, 8)).round(3), columns=list("abcdefgh"))
    labels = (data @ np.linspace(1, -0.6, 8) + data.a * data.b + rng.normal(size=600) > 0.8) * 1
    estimator = {
        "logistic": LogisticRegression(),
        "forest": RandomForestClassifier(5, max_depth=4, random_state=0),
        "mlp": MLPClassifier((8,), solver="lbfgs", alpha=3, max_iter=2000, random_state=0),
        "svm": SVC(),
    }[kind].fit(data, labels)
    return estimator, data, data[estimator.predict(data) == 0]


@pytest.mark.parametrize("kind", ["logistic", "forest"])
@pytest.mark.parametrize(
    ("keys", "question"),
    [
        ({}, {}),
        ({"max_changes": 2, "sparsity": 0.2, "rules": ["a + b <= 2", "c - d >= 0.5"]}, {}),
        ({"plausibility": 0.5}, {}),
        ({"target": {"class": 1, "at_least": 0.6, "at_most": 0.65}}, {}),
        ({}, {"budget": 0.4}),
        ({}, {"penalty": 0.03}),
    ],
    ids=["plain", "rules", "plausibility", "window", "budget", "penalty"],
)
def test_near_the_exact_optimum(kind, keys, question):
    estimator, data, rows = wide(kind)
    explainer = cfsolve.Explainer(estimator, data, FREE | keys)
    exact, found = (
        np.array([r.plan.objective for r in explainer.explain_many(rows[:5], method=m, **question)])
        for m in ("search", "lime")
    )
    assert (found >= exact - 1e-6 * np.maximum(1, exact)).all()
    assert np.median((found + 1e-9) / (exact + 1e-9)) <= 1.05


@pytest.mark.parametrize("kind", ["mlp", "svm"])
def test_auto_says_that_and_why_it_took_this_route(kind):
    estimator, data, rows = wide(kind)
    result = cfsolve.Explainer(estimator, data, FREE).explain(rows[:1])
    assert (result.status, result.method) == ("feasible", "lime")
    assert estimator.predict(result.plan.row) == [1]
    assert "black box" in result.message
    assert type(estimator).__name__ in result.message
    assert "proves nothing" in result.message


def test_every_seed_gives_plans_that_flip_the_model_and_have_no_idle_change():
    forest, data, rows = wide("forest")
    explainer = cfsolve.Explainer(forest, data, FREE)
    for seed in range(effort(3, 8)):
        plans = explainer.explain(rows.iloc[[seed]], method="lime", plans=3, seed=seed).plans
        assert len(plans) > 1
        assert [plan.cost for plan in plans] == sorted(plan.cost for plan in plans)
        for plan in plans:
            assert forest.predict(plan.row) == [1]
            undone = [plan.row.assign(**{name: old}) for name, (old, _) in plan.changes.items()]
            assert not forest.predict(pd.concat(undone)).any()


def test_one_seed_gives_one_answer_and_no_global_state_moves():
    estimator, data, rows = wide("mlp")
    model = Watched(estimator.predict_proba)
    explainer, state = cfsolve.Explainer(model, data, FREE), np.random.get_state()[1].copy()  # noqa: NPY002
    alone = [explainer.explain(rows.iloc[[i]], seed=3).to_dict() for i in range(3)]
    for jobs in (1, 2):
        assert [r.to_dict() for r in explainer.explain_many(rows[:3], seed=3, jobs=jobs)] == alone
    asked = []
    for seed in (3, 4):
        model.shown.clear()
        explainer.explain(rows[:1], seed=seed)
        asked.append(pd.concat(model.shown))
    assert not asked[0].equals(asked[1])
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def applicants():
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "income": rng.uniform(1_000, 9_000, 200).round(2),
            "week": rng.integers(1, 53, 200),
            "tenure": rng.integers(0, 20, 200),
            "age": rng.integers(20, 60, 200),
            "inquiries": rng.choice([-8, 0, 1, 2, 3, 4, 5, 6], 200),
            "housing": pd.Categorical(rng.choice(["rent", "own"], 200), ["boat", "own", "rent"]),
            "debt": np.where(rng.random(200) < 0.3, np.nan, rng.uniform(0, 1, 200).round(2)),
            "sex": rng.choice(["f", "m"], 200),
        }
    )


def test_the_model_sees_only_well_formed_rows():
    data = applicants()
    row = data[:1].assign(income=2000.01, tenure=3, age=30, inquiries=4, debt=np.nan)
    features = {
        "income": {"direction": "up", "max_change": "50%", "step": 0.25},
        "tenure": {"direction": "up"},
        "age": {"follows": {"tenure": 0.5}, "max": 35},
        "inquiries": {"special": [-8, 2], "min": -9},
    } | {name: {} for name in ("week", "housing", "debt")}
    model = Watched(lambda x: x.income / 300 + x.week / 20 + x.tenure / 2 - x.inquiries / 3)
    spec = {"target": {"at_least": 15}, "features": features}
    assert cfsolve.Explainer(model, data, spec).explain(row, plans=2).status == "feasible"
    assert all(shown.dtypes.equals(data.dtypes) for shown in model.shown)
    shown = pd.concat(model.shown[-8:] + model.shown[1:3])
    assert shown.income.between(2000.01, 3000.015).all()
    assert ((shown.income * 100).round() % 25 == 1).all()
    assert shown.week.between(1, 52).all()
    assert (shown.age - 30 == (shown.tenure - 3) / 2).all()
    assert set(shown.age) == set(range(30, 36))
    assert not shown.inquiries.isin([-8, 2]).any()
    assert set(shown.housing) == {"rent", "own"}
    assert shown.debt.isna().all()
    assert set(shown.sex) == set(row.sex)


def line(function, step, target=None, high=1.0):
    """A model of one number, which starts at 0."""
    spec = {"target": target or {"class": 1}, "features": {"x": {"step": step}}}
    return cfsolve.Explainer(function, pd.DataFrame({"x": [0.0, high / 2, high]}), spec)


@pytest.mark.parametrize(("step", "expected"), [(0.01, 0.13), (1e-7, 0.1234501)])
def test_the_printed_value_is_the_first_past_a_threshold(step, expected):
    result = line(lambda rows: (rows.x > 0.12345) * 1.0, step).explain({"x": 0}, method="lime")
    assert result.plan.changes == {"x": (0, expected)}
    assert str(expected) in json.dumps(result.to_dict())


def test_a_verdict_that_depends_on_the_batch_is_that_of_the_row_alone():
    def model(shift):
        return lambda rows: rows.x + shift * (len(rows) > 1)

    for method in ("auto", "lime"):
        plan = (
            line(model(1e-12), 0.01, {"at_least": 0.3 + 1e-13})
            .explain({"x": 0}, method=method)
            .plan
        )
        assert plan.changes == {"x": (0, 0.31)}
    result = line(model(-1e-12), 0.01, {"at_least": 0.3}).explain({"x": 0})
    assert (result.status, result.plan.changes) == ("optimal", {"x": (0, 0.3)})


def test_none_exists_and_none_found_differ():
    def needle(rows):
        return (rows.x == 0.7312) * 1.0

    assert line(needle, 1e-4).explain({"x": 0}).plan.changes == {"x": (0, 0.7312)}
    assert line(needle, 1e-3).explain({"x": 0}).status == "infeasible"
    assert line(needle, 1e-3).explain({"x": 0}, method="lime").status == "unknown"
    assert line(needle, 1e-3).explain({"x": 0}, max_calls=1000).status == "unknown"
    assert line(needle, 1e-3).explain({"x": 0}, max_calls=1001).status == "infeasible"


def test_a_plan_is_proved_where_only_the_cheaper_rows_are_few():
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 1000, (50, 3)), columns=list("abc"))
    features = {name: {"scale": 1} for name in data}
    spec = {"target": {"at_least": 1}, "features": features}
    # The slope leads to a + 12. Cheaper, and invisible to any surrogate, is one point at 9.
    model = Watched(lambda x: (x.a - 500) / 12 + 2 * ((x.a == 497) & (x.b == 502) & (x.c == 496)))
    result = cfsolve.Explainer(model, data, spec).explain(dict.fromkeys(data, 500))
    assert (result.status, result.method) == ("optimal", "enumeration")
    assert result.plan.cost == result.lower_bound == 9


def test_a_spec_that_allows_no_row_is_infeasible_on_any_grid():
    estimator, data, rows = wide("mlp")
    spec = FREE | {"rules": ["a + b + c >= 100"]}
    assert cfsolve.Explainer(estimator, data, spec).explain(rows[:1]).status == "infeasible"


def test_a_model_that_reads_only_a_locked_column():
    data = applicants()
    spec = {"target": {"class": 1}, "features": {"week": {}, "housing": {}}}
    explainer = cfsolve.Explainer(lambda rows: (rows.sex == "m") * 1.0, data, spec)
    row = data[data.sex == "f"][:1]
    result = explainer.explain(row)
    assert (result.status, result.method, result.model_rows) == ("infeasible", "enumeration", 104)
    assert explainer.why_not(row).closest.changes == {}


@pytest.mark.parametrize("denies", [False, True])
@pytest.mark.parametrize("max_calls", [1, 2, 9, 60, 500, 20_000])
def test_max_calls_limits_the_rows_and_they_are_reported(max_calls, denies):
    estimator, data, rows = wide("mlp")
    model = Watched(lambda rows: estimator.predict_proba(rows)[:, 1] * (not denies))
    explainer = cfsolve.Explainer(model, data, FREE)
    model.shown.clear()
    result = explainer.explain(rows[:1], max_calls=max_calls, plans=2)
    assert result.model_rows == model.rows <= max_calls
    assert result.status in ("feasible", "unknown")
    if denies or max_calls >= 60:
        assert result.status == ("unknown" if denies else "feasible")


@pytest.mark.parametrize(("per_call", "per_row"), [(0, 0.01), (0.2, 0)])
def test_a_slow_model_keeps_to_the_time_limit(monkeypatch, per_call, per_row):
    now = [0.0]  # only the model takes time
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    estimator, data, rows = wide("mlp")

    def slow(table):
        now[0] += per_call + per_row * len(table)
        return estimator.predict_proba(table)

    explainer, start = cfsolve.Explainer(slow, data, FREE), now[0]
    assert explainer.explain(rows[:1], time_limit=2).status == "feasible"
    assert now[0] - start <= 2 + 2 * (per_call + per_row)
    result = explainer.explain(rows[:1], time_limit=0)
    assert result.status == "unknown"
    assert "time limit" in result.message


def test_an_enumeration_that_runs_out_of_time_claims_nothing(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])

    def slow(rows):
        now[0] += 0.01 * len(rows)
        return 0 * rows.x

    assert line(slow, 1e-3).explain({"x": 0}, time_limit=5).status == "unknown"
    assert line(slow, 1e-3).explain({"x": 0}, time_limit=50).status == "infeasible"


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda rows: np.zeros(len(rows) + 1), "shape"),
        (lambda rows: ["no"] * len(rows), "numbers"),
    ],
)
def test_a_fault_in_the_middle_of_the_search_is_a_clear_error(fault, message):
    explainer = line(lambda rows: fault(rows) if len(rows) > 3 else rows.x, 1e-6)
    with pytest.raises(ModelError, match=message):
        explainer.explain({"x": 0})
    results = explainer.explain_many(pd.DataFrame({"x": [0.0, 0.9]}))
    assert [result.status for result in results] == ["error", "already_met"]


def test_a_model_that_gives_only_its_decision():
    estimator, data, rows = wide("logistic")
    exact = cfsolve.Explainer(estimator, data, FREE).explain_many(rows[:6])
    found = cfsolve.Explainer(estimator.predict, data, FREE).explain_many(rows[:6])
    assert np.median([a.plan.cost / b.plan.cost for a, b in zip(found, exact, strict=True)]) < 1.1


@pytest.mark.parametrize("shift", [-0.7, 0.7])
def test_predict_decides_where_it_disagrees_with_the_probability(shift):
    class Shifted(LogisticRegression):
        def predict(self, rows):
            return (self.decision_function(rows) > shift) * 1

    logistic, data, _ = wide("logistic")
    model, same = Shifted(), copy.deepcopy(logistic)
    vars(model).update(vars(logistic))
    same.intercept_ -= shift
    rows = data[same.predict(data) == 0][:4]
    found, exact = (cfsolve.Explainer(m, data, FREE).explain_many(rows) for m in (model, same))
    assert {result.method for result in found} == {"lime"}
    assert [r.plan.cost for r in found] == pytest.approx([r.plan.cost for r in exact], rel=0.01)


@pytest.mark.parametrize(("method", "status"), [("auto", "optimal"), ("lime", "feasible")])
def test_a_row_that_cannot_move(method, status):
    explainer = line(lambda rows: rows.x.fillna(0.2), 0.1)
    result = explainer.explain({"x": np.nan}, method=method, budget=1)
    assert (result.status, result.plan.changes, result.plan.miss) == (status, {}, close(0.3))
    assert explainer.explain({"x": np.nan}).status == "infeasible"


def test_the_frontier_by_enumeration_is_that_of_brute_force():
    data = pd.DataFrame({"a": [0, 3, 9, 12], "b": [0, 2, 5, 7]})
    spec = {"target": {"at_least": 9}, "features": {"a": {}, "b": {"weight": 0.7}}}

    def model(rows):
        return np.sqrt(rows.a) * 2 + np.sin(rows.b) + rows.b / 2

    table = Oracle(model, data, spec, data[:1]).table.sort_values(["cost", "miss"])
    expected = table[table.miss < table.miss.cummin().shift(fill_value=np.inf)]
    frontier = cfsolve.Explainer(model, data, spec).frontier(data[:1])
    assert frontier.cost.tolist() == close(expected.cost.tolist())
    assert set(frontier.status) == {"optimal"}


def test_the_frontier_by_surrogates_is_near_the_true_one():
    estimator, data, rows = wide("logistic")
    explainer = cfsolve.Explainer(estimator, data, FREE)
    frontier = explainer.frontier(rows[:1], points=8, method="lime")
    assert 6 <= len(frontier) <= 8
    assert set(frontier.status) == {"feasible"}
    assert frontier.meets_target.tolist() == [False] * (len(frontier) - 1) + [True]
    for step in frontier.itertuples():
        least = explainer.explain(rows[:1], budget=step.distance).plan.miss
        assert least - 1e-6 <= step.miss <= least + 0.01


def test_the_command_takes_a_function_by_name(tmp_path):
    (tmp_path / "bank").mkdir()
    (tmp_path / "bank" / "scoring.py").write_text("def score(rows):\n    return rows.x ** 2\n")
    (tmp_path / "data.csv").write_text("x\n1\n5\n9\n")
    (tmp_path / "spec.yaml").write_text("target: {at_least: 40}\nfeatures: all\n")
    arguments = "explain --model bank.scoring:score --data data.csv --spec spec.yaml --row 0 --json"
    command = [sys.executable, "-m", "cfsolve", *arguments.split()]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    answer = json.loads(run.stdout)
    assert (answer["status"], answer["method"]) == ("optimal", "enumeration")
    assert answer["plans"][0]["prediction"] == 49
