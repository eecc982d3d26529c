"""Rows with dates, texts and categories that the data lacks."""

import datetime
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import cfsolve
from cfsolve import DataError, Explainer, SpecError
from cfsolve.lime import TabularExplainer

RANDOM = np.random.default_rng(0)
STATES = RANDOM.choice(["NY", "RI", "TX", "VT"], 400, p=[0.4, 0.3, 0.28, 0.02])
DATA = pd.DataFrame({"income": RANDOM.integers(10, 90, 400), "state": STATES})
Y = (DATA.income + DATA.state.map({"NY": 0, "RI": 25, "TX": -15, "VT": 9}) > 50) * 1
SPEC = {"target": {"class": 1}, "features": {"income": {"direction": "up", "step": 1}}}
ROWS = pd.DataFrame({"income": [12, 13, 14, 15], "state": ["PR", "NY", "Guam", "PR"]})


def encoded(step, column="state", data=DATA):
    steps = make_column_transformer((step, column), ("passthrough", ["income"]))
    return make_pipeline(steps, LogisticRegression(max_iter=999)).fit(data, Y)


def one_hot(**options):
    return encoded(OneHotEncoder(**options), ["state"])


def fitted(name):
    """A model, and what turns a table into the one that it takes."""

    def categories(table):
        return table.astype({"state": "category"})

    if name == "lightgbm":
        model = pytest.importorskip(name).LGBMClassifier(n_estimators=15, verbose=-1)
        return model.fit(categories(DATA), Y), categories
    if name == "catboost":
        options = {"verbose": 0, "allow_writing_files": False, "max_ctr_complexity": 1}
        model = pytest.importorskip(name).CatBoostClassifier(20, cat_features=["state"], **options)
        return model.fit(DATA, Y), pd.DataFrame
    if name == "histogram":
        return HistGradientBoostingClassifier(max_iter=15).fit(categories(DATA), Y), categories
    if name == "infrequent":
        return one_hot(handle_unknown="infrequent_if_exist", min_frequency=20), pd.DataFrame
    return one_hot(handle_unknown="ignore"), pd.DataFrame


def least_income(model, row):
    tried = row.iloc[[0] * 80].assign(income=np.arange(10, 90))
    return tried.income[model.predict(tried) == 1].min()


@pytest.mark.parametrize("name", ["ignore", "infrequent", "lightgbm", "catboost", "histogram"])
def test_an_unseen_category_is_answered_exactly_and_proved(name, tmp_path):
    model, typed = fitted(name)
    data, rows = typed(DATA), typed(ROWS)
    explainer = Explainer(model, data, SPEC)
    for i, made in enumerate(explainer.certify_many(rows)):
        result = made.result
        assert (result.status, result.method) == ("optimal", "search")
        assert result.plan.changes["income"][1] == least_income(model, rows[i : i + 1])
        assert result.plan.row.state.item() == ROWS.state[i]
        assert model.predict(result.plan.row) == [1]
        assert (ROWS.state[i] in result.message) == (i != 1)
        assert (b"Guam" in pickle.dumps(result)) == ("Guam" in made.to_json()) == (i == 2)
    made.save(tmp_path / "row.json")
    assert cfsolve.verify(tmp_path / "row.json", model, data, SPEC).proved_rows == 1
    reasons = explainer.reasons_many(rows)
    assert [each.prediction for each in reasons] == pytest.approx(model.predict_proba(rows)[:, 1])
    assert reasons[0].method == "exact" and "PR" in reasons[0].message


@pytest.mark.parametrize("more", [{}, {"plausibility": 0.5}, {"features": "all"}], ids=str)
def test_an_audit_of_a_file_with_new_categories_verifies(more, tmp_path):
    model, spec, path = one_hot(handle_unknown="ignore"), SPEC | more, tmp_path / "rows.csv"
    ROWS.iloc[[0, 2, 1, 3, 2, 0, 3, 0, 2]].to_csv(path, index=False)
    audit = Explainer(model, DATA, spec).audit(path, out=tmp_path / "audit")
    assert set(audit.results.status) == {"optimal"} and "Guam" in audit.results.message[1]
    assert cfsolve.verify(audit.folder, model, DATA, spec, rows=path).proved_rows == 9
    assert cfsolve.verify(audit.certificate(1), model, DATA, spec).ok  # alone, its code differs
    audit.certificate(1).write_text(audit.certificate(1).read_text().replace("Guam", "Guan"))
    assert not cfsolve.verify(audit.folder, model, DATA, spec).ok


def test_a_new_category_may_be_left_and_is_never_moved_to():
    model = one_hot(handle_unknown="ignore")
    spec = {"target": {"class": 1}, "features": {"state": {}}}
    results = Explainer(model, DATA, spec).explain_many(ROWS.assign(income=35))
    assert [each.plan.changes["state"] for each in results] == [(x, "RI") for x in ROWS.state]


def test_rules_apply_to_a_new_category():
    spec = SPEC | {"rules": ['state == "NY" or income <= 20']}
    results = Explainer(one_hot(handle_unknown="ignore"), DATA, spec).explain_many(ROWS[:2])
    assert [each.status for each in results] == ["infeasible", "optimal"]


@pytest.mark.parametrize("name", ["encoder", "xgboost", "xgboost behind a step"])
def test_a_label_that_the_model_rejects_or_would_misread_is_that_rows_error(name):
    model, data = one_hot(), DATA
    if name != "encoder":
        data = DATA.astype({"state": "category"})
        model = pytest.importorskip("xgboost").XGBClassifier(
            n_estimators=9, enable_categorical=True
        )
        if "step" in name:
            model = make_pipeline(FunctionTransformer(lambda rows: rows.copy()), model)
        model.fit(data, Y)
    explainer, rows = Explainer(model, data, SPEC), ROWS[:3].assign(state=["Ny", "NY", "Guam"])
    first, second, _ = explainer.explain_many(rows)
    assert "Did you mean 'NY'" in first.message and "Guam" not in first.message
    assert (first.status, second.status) == ("error", "optimal")
    with pytest.raises(DataError, match="Did you mean 'NY'"):
        explainer.explain(rows[:1])


def test_free_text_gets_its_plan_and_no_other_text_comes_with_it():
    data = DATA.assign(note=[f"{state} customer{i}" for i, state in enumerate(STATES)])
    model = encoded(TfidfVectorizer(), "note", data)
    rows = ROWS[:2].assign(note=["moved to TX", data.note[7]])
    for i, result in enumerate(Explainer(model, data, SPEC).explain_many(rows)):
        assert (result.status, result.method) == ("optimal", "search")
        assert result.plan.changes["income"][1] == least_income(model, rows[i : i + 1])
        stored = pickle.dumps(result)
        assert stored.count(b"customer") == i
        assert pickle.loads(stored).plan.row.note.item() == rows.note[i]


def test_an_unread_category_keeps_its_dtype_but_not_in_a_pickle():
    data = DATA.assign(account=pd.Categorical([f"acct{i}" for i in range(400)]))
    result = Explainer(one_hot(), data, SPEC).explain(data[3:4])
    assert result.plan.row.account.dtype == data.account.dtype
    stored = pickle.dumps(result)
    assert b"acct4" not in stored and pickle.loads(stored).plan.row.account.item() == "acct3"


DAYS = pd.Series(pd.date_range("2020-01-01", periods=400, freq="2D"))


def by_date(rows):
    days = pd.to_datetime(rows.opened, utc=True) - pd.Timestamp("2020-01-01", tz="UTC")
    return 1 / (1 + np.exp((50 + days.dt.days / 40 - rows.income) / 9))


@pytest.mark.parametrize(
    ("days", "new"),
    [
        (DAYS, pd.Timestamp("2023-01-02")),
        (DAYS, "2023-01-02"),
        (DAYS.dt.tz_localize("UTC"), pd.Timestamp("2023-01-02", tz="UTC")),
        (DAYS.dt.date, datetime.date(2023, 1, 2)),
        (DAYS.astype(str), "2023-01-02"),
    ],
)
def test_a_new_date_reaches_the_model_and_is_ordered_in_lime(days, new, tmp_path):
    data, row = DATA.assign(opened=days), {"income": 12, "state": "NY", "opened": new}
    made = Explainer(by_date, data, SPEC).certify(row)
    assert made.result.plan.changes == {"income": (12, 78)}  # 50 + 1097 days / 40
    assert made.result.plan.row.opened.dtype == days.dtype and "opened" not in made.result.message
    made.save(tmp_path / "row.json")
    assert cfsolve.verify(tmp_path / "row.json", by_date, data, SPEC).ok
    explanation = TabularExplainer(by_date, data).explain(row, label=1)
    (term,) = (each for each in explanation.terms if each.feature == "opened")
    assert term.condition.startswith("opened > 2021-08-21") and term.weight < -0.05
    assert json.dumps(explanation.to_dict())


def test_a_date_that_could_be_two_is_refused():
    with pytest.raises(DataError, match="03/04/2023"):
        Explainer(by_date, DATA.assign(opened=DAYS), SPEC).explain(
            {"income": 12, "state": "NY", "opened": "03/04/2023"}
        )


def test_reasons_take_a_reference_with_new_categories():
    model = one_hot(handle_unknown="ignore")
    row = ROWS[:1].assign(state="Samoa", income=30)
    reasons = Explainer(model, DATA, SPEC).reasons(row, reference=ROWS)
    gap = model.decision_function(row)[0] - model.decision_function(ROWS).mean()
    assert reasons.contributions.sum() == pytest.approx(gap)


def ordered(order, **more):
    spec = {"target": {"class": 1}, "features": {"state": {"order": order}}, **more}
    return Explainer(one_hot(handle_unknown="ignore"), DATA, spec)


def test_a_level_that_the_data_lacks_counts_in_the_order():
    order, rows = ["TX", "NY", "PR", "Guam", "VT", "RI"], ROWS[:2].assign(income=30)
    assert [each.plan.cost for each in ordered(order).explain_many(rows)] == [3, 4]
    assert ordered(order, rules=['state <= "Guam"']).explain(rows[:1]).status == "infeasible"


def test_a_typing_error_in_an_order_is_noticed():
    with pytest.raises(SpecError, match="Unknown category 'VTT'. Did you mean 'VT'"):
        ordered(["TX", "NY", "PR", "VTT", "RI"])
