"""Kinds of wrong answer that users of other recourse tools and solvers have met."""

import itertools
import json

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from pytest import approx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier

from cfsolve import Explainer, SpecError
from cfsolve.milp import highs
from tests.effort import effort
from tests.models.battery import binning, logistic, table

YES = {"class": 1}


@pytest.fixture(params=["search", "milp"])
def method(request):
    return request.param


def explainer(model, data, target=YES, features="all", **keys):
    return Explainer(model, data, {"target": target, "features": features, **keys})


def linear(data, weights):
    model = LinearRegression().fit(data, np.zeros(len(data)))
    model.coef_, model.intercept_ = np.array(weights, dtype=float), 0.0
    return model


def lightgbm(kind, **options):
    return kind(min_child_samples=1, min_data_in_bin=1, learning_rate=1, verbose=-1, **options)


def test_rounding_for_print_does_not_cross_back_over_the_boundary(method):
    data = pd.DataFrame({"x": [0, 0.12344, 0.12346, 1]})
    model = DecisionTreeClassifier().fit(data, [0, 0, 1, 1])
    result = explainer(model, data, features={"x": {"step": 0.01}}).explain([0], method=method)
    assert '"changes": {"x": [0.0, 0.13]}' in json.dumps(result.to_dict())
    assert "0.13" in str(result) and model.predict(result.plan.row) == [1]


def test_no_seed_returns_a_row_of_the_unwanted_class(method):
    for seed in range(effort(6, 20)):
        data, labels = table(seed, rows=40)
        model = RandomForestClassifier(5, max_depth=3, random_state=seed).fit(data, labels)
        row = data[model.predict(data) == 0][:1]
        plans = explainer(model, data).explain(row, method=method, plans=3, seed=seed).plans
        assert model.predict(pd.concat(plan.row for plan in plans)).all()


def test_xgboosts_base_score_and_strict_split_are_not_lost(method):
    data = pd.DataFrame({"x": range(100)})
    model = XGBClassifier(n_estimators=1, max_depth=1, learning_rate=1, min_child_weight=0)
    model.fit(data, data.x >= 90)
    for wanted, old, new in (1, 0, 90), (0, 90, 89):
        result = explainer(model, data, {"class": wanted}).explain([old], method=method)
        assert result.plan.changes == {"x": (old, new)}
        assert result.plan.prediction == model.predict_proba(data)[new, wanted]


def test_a_boosters_constant_is_not_dropped(method):
    data = pd.DataFrame({"x": range(20)})
    model = GradientBoostingRegressor(n_estimators=5).fit(data, data.x + 100)
    first = np.argmax(model.predict(data) >= 111)
    plan = explainer(model, data, {"at_least": 111}).explain([0], method=method).plan
    assert plan.changes == {"x": (0, first)}


def test_lightgbms_split_just_above_zero_is_not_lost_in_a_tolerance(method):
    data = pd.DataFrame({"x": [0.0] * 95 + [1, 2, 3, 4, 5]})
    model = lightgbm(LGBMRegressor, n_estimators=1).fit(data, data.x > 0)
    features = {"x": {"step": 1e-9}}
    up = explainer(model, data, {"at_least": 0.5}, features).explain([0], method=method)
    down = explainer(model, data, {"at_most": 0.5}, features).explain([1], method=method)
    assert (up.plan.changes, down.plan.changes) == ({"x": (0, 1e-9)}, {"x": (1, 0)})


@pytest.mark.parametrize(
    ("low", "step", "dtype"), [(0.5, 1e-7, "float64"), (1e6, 0.1, "float64"), (1e6, 1, "float32")]
)
def test_a_target_between_two_close_splits_is_reached(method, low, step, dtype):
    values = [0, *(round(low + k * step, 7) for k in range(3)), 2 * low]
    data = pd.DataFrame({"x": values}, dtype=dtype)
    model = lightgbm(LGBMRegressor, n_estimators=1).fit(data, [0, 0, 1, 0, 0])
    found = explainer(model, data, {"at_least": 0.5}, {"x": {"step": step}})
    result = found.explain([0], method=method)
    assert (result.status, result.plan.changes) == ("optimal", {"x": (0, values[2])})


def test_a_point_on_a_threshold_goes_the_librarys_way(method):
    from catboost import CatBoostClassifier

    data, line = pd.DataFrame({"x": [0.0, 4.0] * 10}), pd.DataFrame({"x": np.arange(5.0)})
    for model in (
        DecisionTreeClassifier(),
        XGBClassifier(n_estimators=1),
        lightgbm(LGBMClassifier, n_estimators=1),
        CatBoostClassifier(iterations=1, depth=1, verbose=0, allow_writing_files=False),
    ):
        first = np.argmax(model.fit(data, (data.x > 0) * 1).predict(line))
        up = explainer(model, data).explain([0], method=method)
        down = explainer(model, data, {"class": 0}).explain([4], method=method)
        assert (up.plan.changes, down.plan.changes) == ({"x": (0, first)}, {"x": (4, first - 1)})


@pytest.mark.parametrize("missing", ["empirical", 0, -0.7])
def test_a_scorecards_points_for_a_gap_follow_its_own_setting(method, missing):
    from optbinning import Scorecard

    data, labels = table(0, text=object, gaps=True)
    card = Scorecard(binning(data), logistic()).fit(data, labels, metric_missing=missing)
    row = data[data.debt.isna() & (card.predict(data) == 0)][:1].assign(income=1, years=1)
    line = pd.concat([row] * 9).assign(income=range(1, 10))
    shares = card.predict_proba(line)[:, 1]
    found = explainer(card, data, YES | {"at_least": shares.max() - 1e-9}, {"income": {}})
    plan = found.explain(row, method=method).plan
    assert plan.changes == {"income": (1, shares.argmax() + 1)}
    assert plan.prediction == approx(shares.max())


def test_the_row_is_echoed_bit_for_bit(method):
    data = pd.DataFrame({"x": [101.337, 0.1 + 0.2, 200], "y": [101.337, 1 / 3, 150]})
    before = data.copy()
    found = explainer(linear(data, [1, 0]), data, {"at_least": 110}, {"x": {"step": 1}})
    plans = [result.plan for result in found.explain_many(data[:2], method=method)]
    assert [plan.changes["x"][0] for plan in plans] == data.x[:2].tolist()
    assert pd.concat(plan.row for plan in plans).y.equals(data.y[:2])
    assert plans[0].changes["x"][1] == 110.337 and data.equals(before)


def test_a_locked_column_stays_however_much_it_would_help(method):
    data = pd.DataFrame(itertools.product(range(2), range(10)), columns=["locked", "x"])
    outcome = 100 * data.locked + data.x
    data = data.astype({"locked": "category"})
    model = lightgbm(LGBMRegressor, n_estimators=3, min_data_per_group=1).fit(data, outcome)
    near, far = (
        explainer(model, data, {"at_least": y}, {"x": {}}).explain(data[:1], method=method)
        for y in (6.5, 50)
    )
    pd.testing.assert_frame_equal(near.plan.row, data[7:8].set_axis([0]))
    assert (far.status, far.plan) == ("infeasible", None)


@pytest.mark.parametrize("method", ["search", "milp", "lime"])
def test_no_method_breaks_the_spec_on_any_of_many_rows(method):
    data, labels = table(0, rows=200)
    model = DecisionTreeClassifier(max_depth=5, random_state=0).fit(data, labels)
    features = {"income": {"direction": "up", "max_change": 4}, "debt": {"min": 0.2}}
    rows = data[model.predict(data) == 0][: effort(20, 100) if method == "lime" else 100]
    found = explainer(model, data, features=features, rules=["income <= 8"])
    results = found.explain_many(rows, method=method, max_calls=200)
    new = pd.concat(result.plan.row for result in results if result.plan)
    old = rows.loc[new.index]
    assert len(new) > len(rows) / 2 and model.predict(new).all() and new.years.equals(old.years)
    assert (new.income - old.income).between(0, 4).all() and (new.income <= 8).all()
    assert ((new.debt == old.debt) | (new.debt >= 0.2)).all()


def test_two_dummies_of_one_category_are_never_both_on(method):
    data = pd.DataFrame({"job": ["a", "b", "c"] * 2, "x": [0] * 3 + [1] * 3})
    steps = make_column_transformer((OneHotEncoder(drop="first"), ["job"]), remainder="passthrough")
    model = make_pipeline(steps, LinearRegression()).fit(data, [0, 2, 3, 1.5, 3.5, 4.5])

    def ask(y, **keys):
        return explainer(model, data, {"at_least": y}, **keys).explain(data[:1], method=method)

    assert ask(2.5, max_changes=1).plan.changes == {"job": ("a", "c")}
    assert ask(4, max_changes=1).status == ask(4.9).status == "infeasible"


def test_a_model_that_always_denies_is_shown_to(method):
    data = pd.DataFrame(np.random.default_rng(0).random((50, 30)))
    model = DecisionTreeClassifier(min_samples_split=99).fit(data, data.index == 0)
    assert explainer(model, data).explain(data[:1], method=method).status == "infeasible"


def test_a_target_out_of_reach_ends_and_reports_the_best(method):
    data = pd.DataFrame({"x": range(6)})
    model = DecisionTreeRegressor().fit(data, data.x)
    result = explainer(model, data, {"at_least": 10}).explain([0], method=method, budget=np.inf)
    assert (result.plan.prediction, result.plan.meets_target) == (5, False)


def test_a_tiny_box_is_told_from_none(method):
    around = itertools.product([0, 7311, 7312, 7313, 10_000], repeat=2)
    data = pd.DataFrame(around, columns=["x", "y"])
    model = DecisionTreeClassifier(random_state=0).fit(data, (data == 7312).all(axis=1))
    found, missed = (
        explainer(model, data, features={"x": {}, "y": {"step": step}}).explain(
            [0, 0], method=method
        )
        for step in (1, 10)
    )
    assert (found.status, found.plan.changes) == ("optimal", {"x": (0, 7312), "y": (0, 7312)})
    assert missed.status == "infeasible"


def test_explainers_of_different_widths_do_not_clash(method):
    tables = {width: pd.DataFrame(9 * np.eye(width, dtype=int)) for width in (2, 4)}
    both = {n: explainer(linear(x, range(n)), x, {"at_least": 6}) for n, x in tables.items()}
    for width, new in [(2, 6), (4, 2)] * 2:
        assert both[width].explain([0] * width, method=method).plan.changes == {width - 1: (0, new)}


def test_no_spread_gets_a_stated_scale_and_a_row_may_lie_outside_the_data(method):
    data = pd.DataFrame({"code": pd.Categorical([1, 2, 3, 1, 2]), "x": [0, 0, 0, 0, 10]})
    found = explainer(linear(data, [0, 1]), data, {"at_least": 3})
    plan = found.explain({"code": 3, "x": -2}, method=method).plan
    assert (plan.changes, plan.cost) == ({"x": (-2, 3)}, 5 / 2)
    assert found.limits().loc["x", "scale"] == 2  # the mean deviation, as the median one is 0


# The prediction is a + b / 2 + 3 for each level of c, and must rise from 0 to 4. Both scales are 5.
KEYED = pd.DataFrame(itertools.product([0, 5, 10], [0, 5, 10], "pqr"), columns=["a", "b", "c"])
DEAR = {"a": {"weight": 3}, "b": {"weight": 3}}
KEYS = {
    "none": ({}, {}, {"a": 4}),
    "direction": ({"a": {"direction": "down"}}, {}, {"b": 8}),
    "max_change": ({"a": {"max_change": 3}}, {}, {"a": 3, "b": 2}),
    "step": ({"a": {"step": 2.25}}, {}, {"a": 4.5}),
    "min": ({"a": {"min": 5}}, {}, {"a": 5}),
    "max": ({"a": {"max": 2}}, {}, {"a": 2, "b": 4}),
    "weight": ({"b": {"weight": 0.25}}, {}, {"b": 8}),
    "scale": ({"b": {"scale": 20}}, {}, {"b": 8}),
    "special": ({"a": {"special": [0]}}, {}, {"b": 8}),
    "fixed": ({"a": {"fixed": True}}, {}, {"b": 8}),
    "follows": ({"b": {"follows": {"a": 2}}}, {}, {"a": 2, "b": 4}),
    "category": (DEAR | {"c": {}}, {}, {"c": "r"}),
    "order": (DEAR | {"c": {"order": [*"pqr"]}}, {}, {"a": 1, "c": "q"}),
    "transitions": (DEAR | {"c": {"transitions": {"p": ["q"]}}}, {}, {"a": 1, "c": "q"}),
    "rules": ({}, {"rules": ["b >= 2 * a"]}, {"a": 2, "b": 4}),
    "max_changes": ({"a": {"max": 3}}, {"max_changes": 1}, {"b": 8}),
    "sparsity": ({"a": {"max": 3}}, {"sparsity": 1}, {"b": 8}),
    "plausibility": ({}, {"plausibility": 2}, {"a": 5}),
}


@pytest.fixture(scope="module")
def keyed_model():
    steps = make_column_transformer((OrdinalEncoder(), ["c"]), ("passthrough", ["a", "b"]))
    return make_pipeline(steps, linear(steps.fit_transform(KEYED), [3, 1, 0.5]))


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.usefixtures("read_once")
def test_no_key_is_accepted_and_then_ignored(keyed_model, method, key):
    features, keys, expected = KEYS[key]
    found = explainer(keyed_model, KEYED, {"at_least": 4}, {"a": {}, "b": {}} | features, **keys)
    changes = found.explain(KEYED[:1], method=method).plan.changes
    assert {name: new for name, (_, new) in changes.items()} == expected


def test_a_misspelt_key_is_not_ignored(keyed_model):
    with pytest.raises(SpecError, match="Did you mean 'weight'"):
        explainer(keyed_model, KEYED, {"at_least": 4}, {"a": {"wieght": 2}})


def test_each_of_several_classes_can_be_the_target(method):
    data = pd.DataFrame({"x": range(12)})
    model = lightgbm(LGBMClassifier, n_estimators=2).fit(data, data.x // 3)
    for wanted, new in {0: 2, 2: 6, 3: 9}.items():
        plan = explainer(model, data, {"class": wanted}).explain([4], method=method).plan
        assert plan.changes == {"x": (4, new)}


def test_no_false_optimum_and_no_false_infeasibility(method):
    """Hundreds of tiny integer programs with a narrow target, against all of their 256 points."""
    random = np.random.default_rng(0)
    points = np.array(list(itertools.product(range(4), repeat=4)))
    statuses = set()
    for _ in range(effort(6, 20) if method == "milp" else 20):
        weights, prices = random.integers(-19, 20, 4), random.integers(1, 20, 4)
        planted = int(random.choice(points @ weights))
        features = {j: {"weight": int(prices[j]), "scale": 1, "max_change": 2} for j in range(4)}
        target = {"at_least": planted, "at_most": planted + 1}
        found = explainer(linear(points, weights), points, target, features)
        rows = random.choice(points, 25)
        for row, result in zip(rows, found.explain_many(rows, method=method), strict=True):
            moves = abs(points - row)
            valid = np.isin(points @ weights - planted, [0, 1]) & (moves <= 2).all(axis=1)
            best = (moves @ prices)[valid].astype(float).min(initial=np.inf)
            assert (
                result.lower_bound == approx(best) == (result.plan.cost if result.plan else np.inf)
            )
            statuses.add(result.status)
    assert statuses == {"already_met", "optimal", "infeasible"}


def test_an_infeasible_program_gives_a_status_and_no_exception(method):
    data = pd.DataFrame({"x": [-3, 0, 3]})
    found = explainer(linear(data, [1]), data, {"at_least": -1}, rules=["x <= 0", "x >= 1"])
    assert found.explain([-3], method=method).status == "infeasible"
    program = pyo.ConcreteModel()
    program.x = pyo.Var(domain=pyo.Integers)
    program.cost = pyo.Objective(expr=program.x)
    program.low = pyo.Constraint(expr=program.x <= 0)
    program.high = pyo.Constraint(expr=program.x >= 1)
    assert highs.solve(program, 60).status == "infeasible"
