"""What a model's file drops or garbles is restored or refused, and damage never reaches C."""

import json
from itertools import pairwise

import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from scipy.stats import loguniform
from sklearn import compose, ensemble, neighbors, svm, tree
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from cfsolve import DataError, Explainer, ModelError, UsageError, load_model
from cfsolve.models import Model, read
from tests.models.test_battery import assert_reads
from tests.models.test_files import save
from tests.models.test_model import outputs_on

RANDOM = np.random.default_rng(0)
CODES = RANDOM.integers(0, 3, 200)
X = pd.DataFrame({"income": RANDOM.integers(1, 9, 200) * 1.0, "grade": CODES})
Y = ((X.income > 5) | (CODES == 1)) * 1


def graded(*labels):
    return X.assign(grade=pd.Categorical.from_codes(CODES, labels))


def xgb(**options):
    return xgboost.XGBClassifier(n_estimators=3, **options)


def xgboost_without_labels(table):
    stored = json.loads(xgb(enable_categorical=True).fit(table, Y).get_booster().save_raw("json"))
    del stored["learner"]["gradient_booster"]["model"]["cats"]  # as before XGBoost 3.1
    booster = xgboost.Booster(model_file=bytearray(json.dumps(stored).encode()))
    return booster, booster.predict(xgboost.DMatrix(table, enable_categorical=True))


def lightgbm_without_labels(table):
    text = lightgbm.LGBMClassifier(verbose=-1).fit(table, Y).booster_.model_to_string()
    booster = lightgbm.Booster(model_str=text.partition("pandas_categorical")[0])
    return booster, booster.predict(table)


@pytest.mark.parametrize("make", [xgboost_without_labels, lightgbm_without_labels])
def test_codes_without_labels_are_not_guessed_and_both_cures_work(make):
    table = graded("low", "mid", "high")
    booster, own = make(table)
    with pytest.raises(DataError, match="'grade' only by the codes"):
        Model(booster, table.astype({"grade": str}))
    for cured in table, X:
        np.testing.assert_allclose(outputs_on(Model(booster, cured), cured)[:, 1], own)


def rewritten(estimator, path, change):
    """The estimator's JSON file, as an earlier XGBoost would have saved it."""
    stored = json.loads(save(estimator, path).read_bytes())
    change(stored["learner"]["gradient_booster"]["model"])
    path.write_text(json.dumps(stored))
    return path


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize(
    "labels", [("Köln", "München", "Ulm"), ("São", "a", "é"), ("éé", "ab", "c")]
)
def test_garbled_labels_are_restored_or_refused(labels, bare, tmp_path):
    def garble(model):  # XGBoost 3.2 counted characters, and not bytes
        encoding = model["cats"]["enc"][1]
        encoding["offsets"] = np.cumsum([0, *map(len, labels)]).tolist()
        del encoding["values"][encoding["offsets"][-1] :]
        pieces = [encoding["values"][start:stop] for start, stop in pairwise(encoding["offsets"])]
        model["cats"]["sorted_idx"] = sorted(range(3), key=pieces.__getitem__)

    table = graded(*labels)
    estimator, text = xgb().fit(table, Y), table.astype({"grade": str})
    own, saved = estimator.predict_proba(table), estimator.get_booster() if bare else estimator
    assert set(Model(saved, text[CODES != 1]).schema.columns[1].levels) == set(labels)
    path = rewritten(saved, tmp_path / "m.json", garble)
    for whole in [table, text] if list(labels) == sorted(labels) else [table]:
        model = Model(path, whole)
        np.testing.assert_allclose(outputs_on(model, whole), own, rtol=1e-6)
        assert_reads(model, read(model, whole), model.schema.encode(whole)[0])
    with pytest.raises(DataError, match="garbled the 3 labels of column 'grade'"):
        Model(path, text[CODES != 1])


def test_vector_leaves_that_would_crash_xgboost_are_refused(tmp_path):
    def strip(model):
        for each in model["trees"]:
            del each["leaf_weights"]

    estimator = xgb(multi_strategy="multi_output_tree").fit(X, CODES)
    binary = save(estimator, tmp_path / "m.ubj")
    assert (load_model(binary).predict(X) == estimator.predict(X)).all()
    binary.write_bytes(binary.read_bytes().replace(b"leaf_weights", b"other_things"))
    for path in binary, rewritten(estimator, tmp_path / "m.json", strip):
        with pytest.raises(ModelError, match="vector leaves as XGBoost saved them before 3.2"):
            load_model(path)


@pytest.mark.parametrize("bare", [False, True])
def test_missing_is_restored(bare, tmp_path):
    table = X.assign(income=X.income.replace(8, -1))
    estimator = xgb(missing=-1).fit(table, Y)
    path = save(estimator.get_booster() if bare else estimator, tmp_path / "m.json")
    own = estimator.predict_proba(table)
    assert not np.allclose(outputs_on(Model(path, table), table), own)
    model = Model(load_model(path, missing=-1), table)
    np.testing.assert_allclose(outputs_on(model, table), own, rtol=1e-6)
    assert_reads(model, read(model, table), model.schema.encode(table)[0])


@pytest.mark.parametrize("bare", [False, True])
def test_a_missing_that_seems_lost_is_asked_for(bare, tmp_path):
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.integers(0, 9, (400, 2)), columns=["a", "b"]).replace(8, -999)
    labels, spec = random.integers(0, 2, 400), {"target": {"class": 1}, "features": {}}
    for name, missing in {"coded.json": -999, "plain.json": np.nan}.items():
        estimator = xgb(missing=missing).fit(table, labels)
        save(estimator.get_booster() if bare else estimator, tmp_path / name)
    with pytest.raises(ModelError, match="fitted with gaps in 'a'.*--missing -999"):
        Explainer(tmp_path / "coded.json", table, spec)
    for missing in -999, np.nan:
        Explainer(load_model(tmp_path / "coded.json", missing=missing), table, spec)
    Explainer(tmp_path / "coded.json", table.replace(-999, np.nan), spec)
    Explainer(tmp_path / "plain.json", table, spec)


def test_missing_is_for_xgboost_alone(tmp_path):
    for estimator, missing, words in [
        (LogisticRegression(), 0, "is a LogisticRegression"),
        (xgb(missing=-1), 0, "its own missing=-1"),
        (xgb(), "none", "finite number"),
    ]:
        with pytest.raises(UsageError, match=words):
            load_model(save(estimator.fit(X, Y), tmp_path / "m.skops"), missing=missing)


@pytest.mark.parametrize("name", ["threshold", "decision_type", "num_leaves", "leaf_value"])
def test_a_lightgbm_column_may_be_named_like_a_key_of_its_file(name):
    table = X.rename(columns={"income": name})
    model = Model(lightgbm.LGBMClassifier(n_estimators=3, verbose=-1).fit(table, Y), table)
    assert_reads(model, read(model, table), model.schema.encode(table)[0])


def test_ordinary_skops_files_load(tmp_path):
    text = graded("a", "b", "c").astype({"grade": object})
    words = compose.make_column_selector(dtype_include=object)
    encoder = compose.make_column_transformer((OneHotEncoder(), words))
    drawn = {"tol": loguniform(1, 2), "max_iter": range(90, 99)}
    stopping = xgb(callbacks=[xgboost.callback.EarlyStopping(rounds=1)])
    for estimator, table in [
        (make_pipeline(encoder, LogisticRegression()).fit(text, Y), text),
        (RandomizedSearchCV(LogisticRegression(), drawn, n_iter=2, cv=2).fit(X, Y), X),
        (stopping.fit(X, Y, eval_set=[(X, Y)], verbose=False), X),
        (ensemble.IsolationForest(n_estimators=2, max_features=1).fit(X), X),
        (neighbors.KNeighborsRegressor(algorithm="ball_tree").fit(X, Y), X),
        (svm.SVR().fit(X, Y), X),
        (svm.SVC().fit(X, CODES), X),
    ]:
        loaded = load_model(save(estimator, tmp_path / "m.skops"))
        assert (loaded.predict(table) == estimator.predict(table)).all()


def forest():
    return ensemble.RandomForestClassifier(2, random_state=0)


def boosting():
    return ensemble.GradientBoostingClassifier(n_estimators=2)


def histogram():
    return ensemble.HistGradientBoostingClassifier(max_iter=2)


@pytest.mark.parametrize(
    ("make", "array", "value"),
    [
        (tree.DecisionTreeClassifier, lambda m: m.tree_.children_left, 0),
        (tree.DecisionTreeClassifier, lambda m: m.tree_.children_right, 10**6),
        (forest, lambda m: m.estimators_[1].tree_.feature, 2),
        (boosting, lambda m: m.estimators_[1, 0].tree_.feature, -5),
        (histogram, lambda m: m._predictors[1][0].nodes["left"], 0),
        (histogram, lambda m: m._predictors[1][0].nodes["feature_idx"], 7),
        (histogram, lambda m: m._predictors[1][0].nodes["is_categorical"], 1),
        (neighbors.KNeighborsClassifier, lambda m: m._tree.get_arrays()[1], 10**6),
        (svm.SVC, lambda m: m._n_support, -3),
    ],
)
def test_a_damaged_index_is_refused(make, array, value, tmp_path):
    estimator = make().fit(X, Y)
    array(estimator)[0] = value
    skops.io.dump(make_pipeline(estimator), tmp_path / "m.skops")
    with pytest.raises(ModelError, match="m.skops is damaged"):
        load_model(tmp_path / "m.skops")
