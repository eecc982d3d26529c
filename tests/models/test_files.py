"""Model files: our own round trips, other people's models, and files that must not load."""

import functools
import statistics
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn import ensemble, neighbors, neural_network, svm
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.preprocessing import FunctionTransformer

from cfsolve.errors import ModelError
from cfsolve.models import Model, load_model, read
from tests.models.battery import CASES, logistic, table
from tests.models.test_battery import assert_reads, boundaries
from tests.models.test_model import outputs_on

SKOPS = """
    forest boosting histogram-categories poisson sgd-huber svc xgboost-sparse lightgbm-pipeline
    catboost log-linear spline-trees selected-linear target-linear isotonic-forest grid-search
    calibrated-frozen threshold-tuned target-log-ridge temperature-logistic forest-categories
"""
FILES = [
    *((name, "model.skops") for name in SKOPS.split()),
    ("xgboost-early-stopping", "model.json"),
    ("xgboost-categories", "model.ubj"),
    ("xgboost-booster-softmax", "model.json"),
    ("xgboost-regressor", "model.ubj"),
    ("lightgbm-categories", "model.txt"),
    ("lightgbm-multiclass", "model.txt"),
    ("lightgbm-tweedie", "model.txt"),
    ("catboost-statistics", "model.cbm"),
    ("catboost-threshold", "model.cbm"),
    ("catboost-poisson", "model.cbm"),
    ("catboost", "model.json"),
]


def save(estimator, path):
    if path.suffix == ".skops":
        skops.io.dump(estimator, path)
    elif type(estimator).__module__.startswith("catboost"):
        estimator.save_model(str(path), format=path.suffix[1:])
    else:
        getattr(estimator, "booster_", estimator).save_model(path)
    return path


@pytest.mark.parametrize(("name", "file"), FILES)
def test_a_file_gives_what_the_model_gave(name, file, tmp_path):
    estimator, data = CASES[name](0)
    before, after = Model(estimator, data), Model(save(estimator, tmp_path / file), data)
    np.testing.assert_allclose(outputs_on(after, data), outputs_on(before, data), rtol=1e-12)
    assert (after.classes, after.cutoff) == (before.classes, before.cutoff)
    assert_reads(after, read(after, data), after.schema.encode(data)[0])


@pytest.mark.filterwarnings("ignore")
def test_ordinary_black_boxes_load(tmp_path):
    data, labels = table(0)
    members = {
        "neighbors": neighbors.KNeighborsClassifier(),
        "network": neural_network.MLPClassifier(3, max_iter=3),
        "kernel": svm.SVC(),
        "ada": ensemble.AdaBoostClassifier(n_estimators=2),
    }
    estimator = ensemble.StackingClassifier(list(members.items()), cv=2).fit(data, labels)
    model = Model(save(estimator, tmp_path / "model.skops"), data)
    np.testing.assert_allclose(outputs_on(model, data), estimator.predict_proba(data))


def rows_for(name, shared, estimator):
    if (path := shared / "data" / "models" / f"{name.partition('.')[0]}_rows.csv").exists():
        return pd.read_csv(path)
    if name.startswith("lgbm"):
        return pd.DataFrame((load_iris if "iris" in name else load_breast_cancer)().data)
    values = np.random.default_rng(0).lognormal(3, 4, (300, 14))
    return pd.DataFrame(values, columns=estimator.feature_names_in_)


@pytest.mark.parametrize(
    "name",
    ["lgbm_dart_breast_cancer.txt", "lgbm_loan_approval.txt", "lgbm_rf_iris.txt"]
    + ["xgb_credit_risk.json", "xgb_taiwan_default.json"],
)
def test_other_peoples_models(name, shared):
    estimator = load_model(shared / "data" / "models" / name)
    data = rows_for(name, shared, estimator)
    model = Model(estimator, data)
    score, rows = read(model, data), model.schema.encode(data[:300])[0]
    assert model.classes == (0, 1)
    assert_reads(model, score, np.vstack([rows, boundaries(model, score, rows)[::4]]))


def test_a_lightgbm_file_with_windows_line_endings(tmp_path):
    estimator, data = CASES["lightgbm-categories"](0)
    path = save(estimator, tmp_path / "model.txt")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert (outputs_on(Model(path, data), data) == estimator.predict_proba(data)).all()


@pytest.mark.parametrize("file", ["model.pkl", "model.joblib", "model.bin"])
def test_a_pickle_needs_trust(file, tmp_path):
    joblib.dump(logistic(tol=3), tmp_path / file)
    with pytest.raises(ModelError, match="--trust-pickle.*trust_pickle=True"):
        load_model(tmp_path / file)
    assert load_model(tmp_path / file, trust_pickle=True).tol == 3


def test_a_skops_file_holds_only_listed_types(tmp_path):
    for function in (statistics.mean, functools.partial(statistics.mean)):
        with pytest.raises(ModelError, match="does not load: statistics.mean"):
            load_model(save(FunctionTransformer(function), tmp_path / "model.skops"))


@pytest.mark.parametrize(
    ("name", "file"),
    [("forest", "a.skops"), ("xgboost", "a.json"), ("lightgbm", "a.txt"), ("catboost", "a.cbm")],
)
def test_a_file_that_is_cut_short(name, file, tmp_path):
    path = save(CASES[name](0)[0], tmp_path / file)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(ModelError, match=file):
        load_model(path)


def test_files_that_are_missing_empty_or_something_else(tmp_path):
    (tmp_path / "empty.json").touch()
    (tmp_path / "data.csv").write_text("a,b\n1,2\n")
    messages = {"no.skops": "Cannot open", "empty.json": "is empty", "data.csv": "not a model file"}
    for file, message in messages.items():
        with pytest.raises(ModelError, match=message):
            load_model(tmp_path / file)


def test_a_missing_library(tmp_path, monkeypatch):
    path = save(CASES["lightgbm"](0)[0], tmp_path / "model.txt")
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(ModelError, match=r'pip install "\.\[lightgbm\]"'):
        load_model(path)
