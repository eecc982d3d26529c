"""One calling convention: which columns, which categories, and what bad input says."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, OneHotEncoder, StandardScaler

from cfsolve.errors import DataError, ModelError
from cfsolve.models import Model, as_frame, read
from tests.models.battery import CASES, NUMBERS, cat, forest, lgbm, prepared, table, xgb
from tests.models.test_battery import assert_reads

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def outputs_on(model, data):
    return model.outputs(model.schema.frame(model.schema.encode(data)[0]))


@pytest.mark.parametrize(
    "name",
    ["logistic", "integer-category", "xgboost", "xgboost-categories", "lightgbm-categories"]
    + ["lightgbm", "catboost-statistics", "scorecard", "threshold-tuned", "nullable"],
)
def test_answers_are_the_estimators_own(name):
    estimator, data = CASES[name](0)
    shuffled = data.iloc[:, ::-1].assign(label="x")
    model = pickle.loads(pickle.dumps(Model(estimator, shuffled)))
    frame = model.schema.frame(model.schema.encode(shuffled)[0])
    np.testing.assert_allclose(model.outputs(frame), estimator.predict_proba(data), atol=1e-15)
    assert [model.classes[i] for i in model.decide(frame)] == estimator.predict(data).tolist()
    assert all(type(label) in (int, str) for label in model.classes)


@pytest.mark.parametrize(
    ("name", "cutoff"),
    [
        ("logistic", 0.5),
        ("linear-svc", 0.0),
        ("threshold", 0.75),
        ("threshold-first-class", 0.7),
        ("threshold-margin", 1 / (1 + np.exp(-0.8))),
        ("catboost-threshold", 0.65),
    ],
)
def test_cutoff(name, cutoff):
    assert Model(*CASES[name](0)).cutoff == pytest.approx(cutoff)


def test_a_black_box_keeps_its_categories_and_drops_unread_columns():
    data, labels = table(0, text="str")
    steps = make_column_transformer((Normalizer(), ["debt"]), (OneHotEncoder(), ["years"]))
    estimator = CalibratedClassifierCV(make_pipeline(steps, KNeighborsClassifier()), cv=2)
    estimator.fit(data, labels)
    data.loc[0, "years"] = 7
    model = Model(estimator, data)
    assert model.schema.names == ("debt", "years")
    assert model.schema.columns[1].levels == (-2, -1, 0, 1, 2, 3, 7)
    assert model.known[0] is None and model.known[1].tolist() == [True] * 6 + [False]
    assert (outputs_on(model, data[1:]) == estimator.predict_proba(data[1:])).all()


@pytest.mark.parametrize("make", [lgbm, lambda: xgb(enable_categorical=True)])
def test_text_columns_and_odd_names_reach_a_booster_as_it_was_fitted(make):
    data, labels = table(0, text="str")
    data = data.rename(columns={"income": "net income"}).replace("own", "Büro")
    typed = data.astype({"home": "category"})
    estimator = make().fit(typed, labels)
    model = Model(estimator, data)
    assert (
        model.schema.names[0] == "net income" and model.schema.columns[3].dtype == data.home.dtype
    )
    assert (outputs_on(model, data) == estimator.predict_proba(typed)).all()
    assert_reads(model, read(model, data), model.schema.encode(data)[0])


def test_xgboost_is_never_given_an_unknown_category():
    estimator, data = CASES["xgboost-categories"](0)
    data = data.astype({"home": object})
    data.loc[0, "home"] = "boat"
    model = Model(estimator, data)
    assert_reads(model, read(model, data), model.schema.encode(data[1:])[0])
    with pytest.raises(ModelError, match="no category 'boat' in 'home'"):
        outputs_on(model, data)


def test_labels_that_a_file_turned_into_numbers():
    data, labels = table(0)
    fitted = data.assign(home=data.income.astype(str))
    estimator = prepared(LogisticRegression()).fit(fitted, labels)
    data["home"] = data.income
    assert (outputs_on(Model(estimator, data), data) == estimator.predict_proba(fitted)).all()
    with pytest.raises(DataError, match="'home' holds categories such as 'x'"):
        Model(estimator, data.assign(home="x"))


@pytest.mark.parametrize("make", [LogisticRegression, xgb, lgbm, cat])
def test_a_model_without_names_goes_by_position(make):
    data, labels = table(0)
    estimator = make().fit(data.to_numpy(), labels)
    expected = estimator.predict_proba(data.to_numpy())
    wider = data.assign(label=labels).iloc[:, ::-1]
    with pytest.raises(ModelError, match="3 columns without names.*`inputs`"):
        Model(estimator, wider)
    np.testing.assert_allclose(outputs_on(Model(estimator, wider, inputs=NUMBERS), wider), expected)
    frame = as_frame(estimator, data.to_numpy())
    assert frame.columns.tolist() == [0, 1, 2]
    np.testing.assert_allclose(outputs_on(Model(estimator, frame), frame), expected)


def test_an_array_takes_the_models_names():
    estimator, data = CASES["logistic"](0)
    assert as_frame(estimator, data.to_numpy()).columns.tolist() == NUMBERS
    assert as_frame(estimator, data) is data
    with pytest.raises(DataError, match="2 columns"):
        as_frame(estimator, np.ones((4, 2)))


def test_a_function():
    data, _ = table(0)
    model = Model(lambda rows: rows.sum(axis=1), data, inputs=["debt"])
    frame = pd.DataFrame({"debt": [0.5, 0.6]})
    assert model.is_function and model.classes is None and model.schema.names == ("debt",)
    assert model.outputs(frame).tolist() == [[0.5], [0.6]]
    assert model.decide(frame).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda rows: ["good"] * len(rows), "not labels"),
        (lambda rows: rows.debt * np.nan, "NaN"),
        (lambda rows: [0.5], r"shape \(1,\) for 160 rows"),
        (lambda rows: 0.5, "shape"),
        (lambda rows: rows["age"], "KeyError: 'age'"),
    ],
)
def test_a_bad_answer(function, message):
    data, _ = table(0)
    with pytest.raises(ModelError, match=message):
        Model(function, data).outputs(data)


@pytest.mark.parametrize(
    "make",
    [LinearRegression, xgb, lgbm, cat, CalibratedClassifierCV]
    + [lambda: prepared(LogisticRegression()), lambda: GridSearchCV(LinearRegression(), {})],
)
def test_an_unfitted_model(make):
    with pytest.raises(ModelError, match="not fitted"):
        Model(make(), table(0)[0])


def test_things_that_are_no_model_and_data_that_does_not_fit():
    estimator, data = CASES["logistic"](0)
    for thing in (None, {}, LogisticRegression, StandardScaler().fit(data)):
        with pytest.raises(ModelError, match="Give a"):
            Model(thing, data)
    with pytest.raises(DataError, match="'income'.*Did you mean 'Income'"):
        Model(estimator, data.rename(columns={"income": "Income"}))


def test_a_talkative_model_predicts_in_silence(capfd):
    data, labels = table(0)
    for final in (lgbm(verbose=1, min_data_in_leaf=9), forest(verbose=1)):
        estimator = make_pipeline(StandardScaler(), final).fit(data, labels)
        settings = final.get_params()
        capfd.readouterr()
        read(Model(estimator, data), data)
        assert capfd.readouterr() == ("", "")
        assert final.get_params() == settings


@pytest.mark.parametrize("make", [LogisticRegression, lgbm, cat])
@pytest.mark.parametrize("dtype", [bool, float])
def test_classes_of_other_types(make, dtype):
    data, labels = table(0)
    model = Model(make().fit(data, labels.astype(dtype)), data)
    assert model.classes == (0, 1)
    assert (model.decide(data) == model.outputs(data).argmax(axis=1)).all()
