"""The model gets what the user gave, and nothing about it is guessed."""

import pickle
import threading
from decimal import Decimal

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import csr_array, csr_matrix
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, IsolationForest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import cfsolve
from cfsolve.errors import DataError, ModelError
from cfsolve.lime import TabularExplainer

RANDOM = np.random.default_rng(0)
DATA = pd.DataFrame({"income": RANDOM.integers(1, 100, 300), "debt": RANDOM.integers(0, 4, 300)})
GOOD = (DATA.income + 30 * (DATA.debt == 0) > 70) * 1
SPEC = {"target": {"class": 1}, "features": {"income": {"direction": "up"}}}


def least_income(model, row):
    rows = row.loc[row.index.repeat(99)].assign(income=range(1, 100))
    return int(rows.income[(model.predict(rows) == 1) & (rows.income >= row.income.item())].min())


def chances(results):
    return pytest.approx([result.prediction for result in results], abs=1e-12)


def test_one_rows_fraction_or_gap_leaves_the_precision_of_the_others():
    data = DATA.astype("int16")
    model = make_pipeline(FunctionTransformer(np.log1p), HistGradientBoostingRegressor(max_iter=9))
    model.fit(data, GOOD)
    spec = SPEC | {"target": {"at_least": 0.6}}
    rows = [{"income": 40, "debt": 1}, {"income": 40.5, "debt": 1}, {"income": 9, "debt": None}]
    explainer = cfsolve.Explainer(model, data, spec)
    together = explainer.explain_many(rows)
    assert [each.method for each in together] == ["search", "lime", "lime"]
    for row, result in zip(rows, together, strict=True):
        assert result.plan.changes == explainer.explain(row).plan.changes
        assert result.plan.prediction == model.predict(result.plan.row)[0]
    assert "int16 does not hold 40.5" in together[1].message

    def width(table):
        return np.full(len(table), table.income.dtype.itemsize)

    seen = TabularExplainer(width, data).explain_many(rows[:2])
    assert [each.prediction for each in seen] == [2, 8]


def test_a_fractional_step_is_read_where_the_precision_does_not_follow_it():
    data = DATA.assign(rate=0.1, ratio=0.2).astype({"income": "int8", "rate": "float32"})
    spec = SPEC | {"features": {"income": {"step": 0.25}}}
    for columns, method in ((list(data), "search"), (["income", "rate"], "enumeration")):
        table = data[columns]
        model = make_pipeline(StandardScaler(), DecisionTreeClassifier()).fit(
            table, data.income > 50
        )
        result = cfsolve.Explainer(model, table, spec).explain(table[data.income == 40][:1])
        assert result.method == method and model.predict(result.plan.row)[0]
        assert not model.predict(result.plan.row.assign(income=lambda t: t.income - 0.25))[0]


def test_rows_of_another_precision_than_the_data_are_never_given_another_prediction():
    data = pd.DataFrame({"income": np.arange(300) % 30 / 10})
    model = make_pipeline(StandardScaler(), XGBClassifier(n_estimators=9))
    model.fit(data, np.arange(300) % 2)
    for own, given in ((data, data.astype("float32")), (data.astype("float32"), data)):
        results = cfsolve.Explainer(model, own, SPEC).explain_many(given[:30])
        for result, real in zip(results, model.predict_proba(given[:30])[:, 1], strict=True):
            assert result.prediction == real or "same dtypes" in result.message
        assert {result.status == "error" for result in results} == {True, False}


def test_long_integers_and_decimals_come_back_as_they_were():
    money = pd.ArrowDtype(pa.decimal128(9, 2))
    data = DATA.assign(time=2**60 + 1 + 2 * DATA.index, debt=DATA.debt.map(Decimal).astype(money))
    model = DecisionTreeClassifier().fit(data, GOOD)
    row = data[GOOD == 0][:1]
    plan = cfsolve.Explainer(model, data, SPEC).explain(row).plan
    pd.testing.assert_frame_equal(plan.row, row.assign(income=least_income(model, row)))
    with pytest.raises(DataError, match=r"2\^53"):
        cfsolve.Explainer(lambda rows: rows.time % 2, data, SPEC).explain(row)
    with pytest.raises(DataError, match=r"2\^53"):
        cfsolve.Explainer(model, data, SPEC | {"features": {"time": {}}}).explain(row)


@pytest.mark.parametrize("dtype", [object, "category", "string", pd.ArrowDtype(pa.string())])
@pytest.mark.parametrize(("gap", "imputes"), [(None, 0), (np.nan, 0), (None, 1), (np.nan, 1)])
def test_a_gap_reaches_an_encoder_as_the_marker_that_it_knows(dtype, gap, imputes):
    data = DATA.assign(
        debt=pd.Series(np.array([gap, "a", "b", "c"], object)[DATA.debt], dtype=object)
    )
    steps = [SimpleImputer(missing_values=gap, strategy="constant")] * imputes
    text = make_pipeline(*steps, OneHotEncoder(handle_unknown="ignore"))
    columns = make_column_transformer((text, ["debt"]), remainder="passthrough")
    model = make_pipeline(columns, LogisticRegression(max_iter=999)).fit(data, GOOD)
    given = data.astype({"debt": dtype})
    results = cfsolve.Explainer(model, given.dropna(), SPEC).explain_many(given[:20])
    assert model.predict_proba(data[:20])[:, 1] == chances(results)
    for result in results:
        assert model.predict_proba(result.plan.row)[0, 1] == pytest.approx(result.plan.prediction)


@pytest.mark.parametrize("sparse", [csr_matrix, csr_array])
def test_a_sparse_table_stays_sparse(sparse):
    table = sparse(DATA.to_numpy(dtype=float))
    model = XGBClassifier(n_estimators=9).fit(table, GOOD)
    explainer = cfsolve.Explainer(model, table, SPEC | {"features": {0: {}}})
    real, i = model.predict_proba(table)[:, 1], int(np.argmax((DATA.debt == 0) & (GOOD == 0)))
    assert real[:30] == chances(explainer.explain_many(table[:30]))
    assert TabularExplainer(model, table).explain(table[i], label=1).prediction == real[i]
    grid = sparse(np.c_[np.arange(1.0, 100), np.zeros(99)])
    assert explainer.explain(table[i]).plan.changes[0][1] == 1 + model.predict(grid).argmax()
    with pytest.raises(DataError, match="sparse"):
        explainer.explain(table[[i]].toarray())


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_polars_and_arrow_go_by_name_through_every_door(convert, tmp_path):
    data = DATA.astype({"debt": "Int64"}).assign(group=["u", "v"] * 150)
    data.loc[::7, "debt"] = None
    table = convert(data[["group", "debt", "income"]])
    columns = make_column_transformer((SimpleImputer(), ["income", "debt"]))
    model = make_pipeline(columns, LogisticRegression()).fit(table, GOOD)
    rows, real = convert(data[:12]), model.predict_proba(table)[:12, 1]
    explainer = pickle.loads(pickle.dumps(cfsolve.Explainer(model, table, SPEC)))
    assert real == chances(explainer.explain_many(rows))
    assert real[:1] == chances([explainer.explain(rows[:1])])
    assert real == chances(TabularExplainer(model, table).explain_many(rows, label=1))
    audit = explainer.audit(rows, out=tmp_path / "audit", by="group")
    assert len(audit.results) == 12 and cfsolve.verify(tmp_path / "audit", model, table, SPEC).ok


def test_a_function_gets_polars_if_the_data_is_polars():
    table = pl.from_pandas(DATA)
    explainer = cfsolve.Explainer(lambda t: t.select(pl.col("income") / 100), table, SPEC)
    assert explainer.explain({"income": 3, "debt": 0}).plan.changes == {"income": (3, 51)}


def test_a_row_outside_a_logarithms_domain_is_put_to_the_model_itself(tmp_path):
    data = DATA.assign(debt=DATA.debt.where(DATA.debt > 0))
    model = make_pipeline(FunctionTransformer(np.log1p), XGBClassifier(n_estimators=9))
    model.fit(data, GOOD)
    row = pd.DataFrame({"income": [5], "debt": [-9.0]})
    explainer = cfsolve.Explainer(model, data, SPEC)
    with np.errstate(invalid="ignore"):
        assert explainer.explain(row).plan.changes["income"][1] == least_income(model, row)
    explainer.certify(row).save(tmp_path / "row.json")
    assert cfsolve.verify(tmp_path / "row.json", model, data, SPEC).ok


@pytest.mark.parametrize(
    "model", [LogisticRegression(), XGBClassifier(), lightgbm.LGBMClassifier(verbose=-1)]
)
def test_refitting_a_model_does_not_reach_its_explainers(model):
    row = pd.DataFrame({"income": [5], "debt": [1]})
    least, chance = least_income(model.fit(DATA, GOOD), row), model.predict_proba(row)[0, 1]
    explainer, lime = cfsolve.Explainer(model, DATA, SPEC), TabularExplainer(model, DATA)
    model.fit(DATA, (DATA.income > 20) * 1)
    for each in (explainer, pickle.loads(pickle.dumps(explainer))):
        result = each.explain(row)
        assert (result.prediction, result.plan.changes["income"][1]) == (chance, least)
    assert lime.explain(row, label=1).prediction == pytest.approx(chance)


def test_a_model_that_cannot_be_copied_is_a_black_box():
    model, row = LogisticRegression().fit(DATA, GOOD), DATA[GOOD == 0][:1]
    model.lock = threading.Lock()
    result = cfsolve.Explainer(model, DATA, SPEC).explain(row)
    assert result.method == "enumeration"
    assert result.plan.changes["income"][1] == least_income(model, row)


def test_scores_are_not_taken_for_probabilities():
    def logits(rows):
        return np.c_[np.full(len(rows), 3.05), rows.income / 10]

    raw = XGBClassifier(n_estimators=5, objective="binary:logitraw").fit(DATA, GOOD)
    for model in (logits, raw):
        with pytest.raises(ModelError, match="probabilit"):
            cfsolve.Explainer(model, DATA, SPEC | {"target": {"class": 1, "at_least": 0.8}})
    with pytest.raises(ModelError, match="probabilit"):
        cfsolve.Explainer(lambda rows: logits(rows)[:, 1], DATA, SPEC)
    row = pd.DataFrame({"income": [9], "debt": [1]})
    result = cfsolve.Explainer(logits, DATA, SPEC).explain(row)
    assert (result.quantity, result.plan.changes["income"][1]) == ("score(1)", 31)
    plan = cfsolve.Explainer(raw, DATA, SPEC).explain(row).plan
    assert plan.changes["income"][1] == least_income(raw, row)


@pytest.mark.parametrize("final", [KMeans(3, n_init=1), GaussianMixture(2)])
def test_a_clusterers_ids_are_not_amounts(final):
    for model in (final, make_pipeline(StandardScaler(), final)):
        with pytest.raises(ModelError, match="clusters"):
            cfsolve.Explainer(model.fit(DATA), DATA, SPEC | {"target": {"at_least": 1}})


def test_an_outlier_detector_has_the_classes_minus_one_and_one():
    model = make_pipeline(StandardScaler(), IsolationForest(n_estimators=9, random_state=0)).fit(
        DATA
    )
    row = pd.DataFrame({"income": [1], "debt": [1]})
    result = cfsolve.Explainer(model, DATA, SPEC).explain(row)
    assert result.plan.changes["income"][1] == least_income(model, row)
