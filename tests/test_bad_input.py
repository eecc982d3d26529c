"""A careless caller gets the right answer or one clear error, and nothing else happens."""

import copy
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import cfsolve
from cfsolve import DataError, Explainer, ModelError, SpecError, UsageError

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

HOMES = ["own"] * 6 + ["rent"] * 6
# The model says yes from an income of 12, which no row of the data has.
DATA = pd.DataFrame(
    {"income": [3, 5, 9, 14, 16, 20] * 2, "debt": [0.5] * 6 + [1.5] * 6, "home": HOMES}
)
APPROVED = (DATA.income > 10).astype(int)
SPEC = {"target": {"class": 1}, "features": "all"}
ROW = {"income": 5, "debt": 0.5, "home": "own"}
NUMBERS = DATA[["income", "debt"]]


@pytest.fixture(autouse=True)
def nothing_is_printed(capfd):
    yield
    assert capfd.readouterr() == ("", "")


def fitted(data=DATA, categories=("home",), numbers=("income", "debt")):
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = make_column_transformer((encoder, [*categories]), (SimpleImputer(), [*numbers]))
    return make_pipeline(steps, DecisionTreeClassifier(random_state=0)).fit(data, APPROVED)


@pytest.fixture(scope="module")
def explainer():
    return Explainer(fitted(), DATA, SPEC)


def check(model, data, row, spec=SPEC):
    """The plan raises the income to 12, in the data's own form, and no argument has changed."""
    data_before, spec_before = data.copy(), copy.deepcopy(spec)
    result = Explainer(model, data, spec).explain(row)
    assert (result.status, result.plan.changes) == ("optimal", {"income": (5, 12)})
    pd.testing.assert_series_equal(result.plan.row.dtypes, data.dtypes)
    json.dumps(result.to_dict(), allow_nan=False)
    pd.testing.assert_frame_equal(data, data_before)
    assert spec == spec_before
    return result.plan.row


ROWS = {
    "frame": DATA[1:2],
    "reordered": DATA[1:2].iloc[:, ::-1],
    "extra column": DATA[1:2].assign(note="x"),
    "frame of objects": DATA.iloc[1].to_frame().T,
    "series": DATA.iloc[1],
    "series named NA": DATA.iloc[1].rename(pd.NA),
    "dict": ROW,
    "list of one dict": [ROW],
    "named tuple in another order": next(DATA[1:].iloc[:, ::-1].itertuples()),
    "list": [5, 0.5, "own"],
    "array of text": np.array([5, 0.5, "own"]),
    "array of one row": DATA[1:2].to_numpy(),
}


@pytest.mark.parametrize("form", ROWS)
def test_every_form_of_row(explainer, form):
    before = repr(ROWS[form])
    row = explainer.explain(ROWS[form]).plan.row
    pd.testing.assert_frame_equal(row, DATA[1:2].assign(income=12).set_axis(row.index))
    assert repr(ROWS[form]) == before


GAPS = DATA.index % 6 == 0
DAYS = pd.Series(pd.to_datetime(["2020-01-01"] * 6 + ["2021-01-01"] * 6))
LABELS = {
    "bool": DATA.debt > 1,
    "nullable bool": (DATA.debt > 1).astype("boolean").mask(GAPS),
    "category": DATA.home.astype("category").mask(GAPS),
    "category of numbers": DATA.debt.astype("category"),
    "intervals": pd.cut(DATA.debt, 2),
    "objects": DATA.home.astype(object).mask(GAPS, None),
    "dates": DAYS,
    "only NaN": DATA.debt * np.nan,
    "only None": pd.Series([None] * 12),
    "constant": DATA.debt * 0,
}


@pytest.mark.parametrize("kind", LABELS)
def test_every_kind_of_category(kind):
    data = DATA.assign(other=LABELS[kind])
    model = fitted(data, categories=["home", "other"])
    assert model.predict(check(model, data, data.iloc[1])) == [1]


@pytest.mark.parametrize("dtype", ["uint8", "Int64", "float32", "Float32", object, Decimal])
def test_every_kind_of_number_moves_on_its_grid(dtype):
    """As a category, an income held in objects could only have moved to 14."""
    income = DATA.income.map(Decimal) if dtype is Decimal else DATA.income.astype(dtype)
    data = DATA.assign(income=income)
    model = fitted(data)
    assert model.predict(check(model, data, data[1:2])) == [1]


def test_columns_that_the_model_does_not_read_are_carried_along():
    mixed = pd.Series([1, "a", DAYS[0]] * 4)
    data = DATA.assign(label=APPROVED, day=DAYS, mixed=mixed, lists=[[1]] * 12, **LABELS)
    data = pd.concat([data, DAYS.rename("label")], axis=1)
    expected = data[1:2].copy()
    expected["income"] = 12
    for row in data[1:2], data.iloc[1]:
        pd.testing.assert_frame_equal(check(fitted(), data, row), expected)


@pytest.mark.parametrize(
    "index", [[7] * 12, pd.MultiIndex.from_frame(DATA), pd.DatetimeIndex(DAYS)], ids=type
)
def test_any_index_is_kept(index):
    data = DATA.assign(label=APPROVED).set_axis(index)
    for row in data[1:2], data.iloc[1]:
        assert check(fitted(), data, row).index.tolist() == data.index[1:2].tolist()


@pytest.mark.parametrize("names", [None, [1, 0], [10, 20]])
def test_columns_named_by_integers_or_not_at_all(names):
    array = NUMBERS.to_numpy()
    data = array if names is None else pd.DataFrame(array, columns=names)
    first = names[0] if names else 0
    model = DecisionTreeClassifier().fit(array, APPROVED)
    plan = Explainer(model, data, {**SPEC, "features": {first: {}}}).explain(array[1]).plan
    assert json.dumps(plan.changes) == json.dumps({first: [5.0, 12.0]})
    assert model.predict(plan.row) == [1]


def test_a_column_of_gaps_where_the_model_knows_labels_or_skips_it():
    model = fitted()
    plan = Explainer(model, DATA.assign(home=np.nan), SPEC).explain({**ROW, "home": None}).plan
    assert plan.changes == {"income": (5, 12)} and model.predict(plan.row) == [1]
    data = DATA.assign(debt=np.nan)
    with pytest.warns(UserWarning, match="Skipping"):
        model = fitted(data)
    check(model, data, data[1:2])


def test_a_function_may_read_a_column_of_mixed_things():
    data = DATA.assign(mixed=[1, "a", DAYS[0]] * 4)
    check(lambda rows: (rows.income >= 12) * 1.0, data, data[1:2])


@pytest.mark.parametrize("method", ["search", "milp"])
def test_nothing_to_move(method):
    for data, features in (DATA, {}), (DATA, {"income": {"fixed": True}}), (DATA[1:2], "all"):
        explainer = Explainer(fitted(), data, {**SPEC, "features": features})
        assert explainer.explain(ROW, method=method).status == "infeasible"


@pytest.mark.parametrize("method", ["search", "milp"])
@pytest.mark.parametrize("size", [1, 2.0**-300, 2.0**300])
@pytest.mark.parametrize(("wanted", "expected"), [(1, 11), (0, 10)])
def test_coefficients_set_by_hand_tie_on_the_boundary(method, size, wanted, expected):
    """The score is exactly 0 at an income of 10, which is class 0."""
    model, sign = LogisticRegression(), 1 if wanted else -1
    model.coef_, model.intercept_ = np.array([[sign * size]]), np.array([-10 * sign * size])
    model.classes_ = np.array([0, 1])
    explainer = Explainer(model, DATA[["income"]], {**SPEC, "target": {"class": wanted}})
    result = explainer.explain([5], method=method)
    assert (result.status, result.plan.changes) == ("optimal", {"income": (5, expected)})
    assert model.coef_.dtype == type(size)


@pytest.mark.parametrize("method", ["search", "milp"])
@pytest.mark.parametrize("power", [-30, 30])
def test_huge_and_tiny_units(method, power):
    model, unit = LinearRegression(), Decimal(10) ** power
    model.coef_, model.intercept_ = np.array([float(1 / unit)]), 0.0
    data = np.array([[float(income * unit)] for income in DATA.income.tolist()])
    spec = {"target": {"at_least": 11.5}, "features": {0: {"step": unit}}}
    plan = Explainer(model, data, spec).explain(data[1], method=method).plan
    assert plan.changes == {0: (float(5 * unit), float(12 * unit))}
    assert plan.cost == pytest.approx(7 / 5.5)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (None, "Expected a row, not None"),
        (1, r"Expected a row, not 1.*data.iloc"),
        (DATA[:2], "one row, not 2.*explain_many"),
        ([5, 0.5], "needs 3 values"),
        ([5, [0.5, 1], "own"], "'debt' holds a list"),
        (DATA[1:2].drop(columns="debt"), "'debt' is missing"),
        (DATA.iloc[1:2, [0, 1, 1, 2]], "2 columns named 'debt'"),
        ({**ROW, "income": DATA.income}, "'income' holds a Series"),
        ({**ROW, "income": "five"}, "'income' holds 'five'"),
        ({**ROW, "income": 10**400}, "'income'.*finite"),
        ({**ROW, "home": "Own"}, "Did you mean 'own'"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_row(explainer, row, message):
    with pytest.raises(DataError, match=message):
        explainer.explain(row)


def test_bad_rows(explainer):
    results = explainer.explain_many([ROW] * 9 + [{**ROW, "debt": [1]}])
    assert [result.status for result in results] == ["optimal"] * 9 + ["error"]
    for rows in ROW, [ROW, None], [DATA, ROW], [np.zeros((2, 2)), np.zeros((2, 3))]:
        with pytest.raises(DataError, match="rows"):
            explainer.explain_many(rows)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"model": LogisticRegression()}, ModelError, "not fitted"),
        ({"model": DATA}, ModelError, "of type DataFrame"),
        ({"data": "data.csv"}, DataError, "must be a DataFrame"),
        ({"data": [np.zeros((2, 2)), np.zeros((2, 3))]}, DataError, "must be a DataFrame"),
        ({"data": DATA[:0]}, DataError, "no rows"),
        ({"data": NUMBERS}, DataError, "'home', which the data lacks"),
        ({"data": DATA.assign(debt=["?", 1] * 6)}, DataError, r"'debt' holds text, such as '\?'"),
        ({"data": DATA.astype(str)}, DataError, "'income' holds text"),
        ({"data": DATA.assign(home=[["own"]] * 12)}, DataError, "'home' holds lists"),
        ({"spec": DATA}, SpecError, "not a table"),
        ({"spec": "target: {class: 1}\nfeatures: all"}, SpecError, "text, not a path"),
        ({"spec": {**SPEC, "target": {"class": 2}}}, SpecError, "no class 2"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_argument(change, error, message):
    with pytest.raises(error, match=message):
        Explainer(**{"model": fitted(), "data": DATA, "spec": SPEC, **change})


@pytest.mark.parametrize(
    "option", [{"method": None}, {"time_limit": "3"}, {"plans": 1.5}, {"jobs": -1}, {"plan": 2}]
)
def test_a_bad_option(explainer, option):
    with pytest.raises(UsageError, match=next(iter(option))):
        explainer.explain_many(DATA, **option)


def test_the_other_entry_points():
    with pytest.raises(ModelError, match="path of a model file"):
        cfsolve.load_model(None)
    with pytest.raises(UsageError, match="explainer.frontier"):
        cfsolve.plot_frontier(DATA)
