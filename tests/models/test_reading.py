"""Boundaries, ties, limits and refusals."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    BaggingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    Normalizer,
    PolynomialFeatures,
    PowerTransformer,
    StandardScaler,
)
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from cfsolve.errors import UnreadableModelError
from cfsolve.models import Model, read, readers
from tests.models.battery import (
    CASES,
    boosting,
    cat,
    forest,
    lgbm,
    native,
    prepared,
    table,
    vote,
    xgb,
)
from tests.models.test_battery import assert_reads

STUMPS = {
    "tree": lambda: DecisionTreeRegressor(max_depth=1),
    "boosting": lambda: GradientBoostingRegressor(n_estimators=1, max_depth=1),
    "histogram": lambda: HistGradientBoostingRegressor(max_iter=1),
    "xgboost": lambda: xgb("XGBRegressor", n_estimators=1),
    "lightgbm": lambda: lgbm("LGBMRegressor", n_estimators=1),
    "catboost": lambda: cat("CatBoostRegressor"),
}


@pytest.mark.parametrize("name", STUMPS)
@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("values", [(0.0, 0.2469), (-1.0, 0.0), (-1.0, 1.0), (51484.5, 51484.6)])
def test_a_cut_is_the_last_float_on_the_left(name, scaled, values):
    data = pd.DataFrame({"x": np.repeat(values, [90, 30])})
    estimator = make_pipeline(StandardScaler() if scaled else "passthrough", STUMPS[name]())
    estimator.fit(data, 100.0 + (data.x > values[0]))
    score = read(Model(estimator, data), data)
    (cut,) = score.cuts[0]
    rows = np.array([[values[0]], [cut], [np.nextafter(cut, np.inf)], [values[1]]])
    real = estimator.predict(pd.DataFrame(rows, columns=["x"]))
    assert real[0] == real[1] < real[2] == real[3]
    np.testing.assert_allclose(score(rows)[:, 0], real, rtol=1e-6)


def test_xgboost_margin_includes_its_base_score_and_stays_within_rounding():
    data, merit = table(0, "regression")
    labels = merit > np.quantile(merit, 0.9)
    estimator = xgb(n_estimators=300, learning_rate=0.1).fit(data, labels)
    score = read(Model(estimator, data), data)
    error = np.abs(score(data.to_numpy())[:, 0] - estimator.predict(data, output_margin=True))
    assert 0 < error.max() <= score.rounding < 300 * 2.0**-21
    assert score.link.decide(np.array([[5e-8], [3e-7]])).tolist() == [0, 1]


@pytest.mark.parametrize(("name", "winner"), [("boosting", 1), ("histogram", 0), ("logistic", 0)])
def test_ties(name, winner):
    estimator, data = CASES[name](0)
    assert read(Model(estimator, data), data).link.decide(np.zeros((1, 1))) == winner


def test_coefficients_set_by_hand():
    estimator, data = LogisticRegression(), table(0)[0]
    estimator.coef_, estimator.intercept_ = np.array([[2, -3, 0]]), np.array([-1])
    estimator.classes_ = np.array(["no", "yes"])
    score = read(Model(estimator, data), data)
    assert score.slopes.tolist() == [[2, -3, 0]] and score.constant.tolist() == [-1]
    assert score.rounding < 1e-14


def test_a_step_limits_the_values_that_the_model_accepts():
    data, labels = table(0)
    data["years"] += 3
    steps = {"box-cox": PowerTransformer("box-cox"), "sqrt": FunctionTransformer(np.sqrt)}
    for name, step in steps.items():
        estimator = make_pipeline(step, LogisticRegression()).fit(data + 1, labels)
        score = read(Model(estimator, data), data)  # `debt` holds zeros
        assert (score.low > 0).all() if name == "box-cox" else (score.low == 0).all()
        assert (score.low < 1e-30).all()


def test_float32_columns_and_large_values():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.lognormal(10, 3, (400, 3))).add_prefix("x").astype({"x1": "float32"})
    labels = np.log(data).sum(axis=1) > 30
    for final in (xgb(n_estimators=30), forest(), LogisticRegression()):
        model = Model(make_pipeline(PowerTransformer(), final).fit(data, labels), data)
        assert_reads(model, read(model, data), model.schema.encode(data)[0])


class Stricter(LogisticRegression):
    def predict(self, rows):
        return (self.predict_proba(rows)[:, 1] > 0.9).astype(int)


def ahead(step, final=LogisticRegression):
    return make_pipeline(step, final())


REFUSED = {
    "PCA.*mixes columns": lambda: ahead(PCA(), forest),
    "PCA.*PowerTransformer": lambda: make_pipeline(PCA(), PowerTransformer(), LogisticRegression()),
    "Normalizer": lambda: ahead(Normalizer()),
    "PolynomialFeatures.*multiplies": lambda: ahead(PolynomialFeatures()),
    "FunctionTransformer.*<lambda>": lambda: ahead(FunctionTransformer(lambda rows: np.sin(rows))),
    "no number for -. in 'years'": lambda: ahead(FunctionTransformer(np.sqrt), forest),
    "Stricter.*subclass of LogisticRegression": Stricter,
    "KNeighborsClassifier": KNeighborsClassifier,
    "SVC.*'rbf'": SVC,
    "only voting='soft'": lambda: vote(LogisticRegression(), boosting()).set_params(voting="hard"),
    "KNeighborsClassifier cannot": lambda: vote(LogisticRegression(), KNeighborsClassifier()),
    "wraps, another average": lambda: CalibratedClassifierCV(vote(boosting(), boosting()), cv=2),
    "not single trees": lambda: BaggingClassifier(LogisticRegression(), 2),
    "encodes `categorical_features`": lambda: BaggingClassifier(
        native(DecisionTreeClassifier, [0]), 2
    ),
    "init estimator": lambda: boosting(init=LogisticRegression()),
    "linear_tree": lambda: lgbm(linear_tree=True),
    "at random": lambda: DummyClassifier(strategy="uniform"),
    "inverse function square": lambda: TransformedTargetRegressor(
        LinearRegression(), func=np.sqrt, inverse_func=np.square
    ),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("reason", REFUSED)
def test_refusals_name_the_step_and_leave_the_model_callable(reason):
    data, labels = table(0)
    model = Model(REFUSED[reason]().fit(data, labels), data)
    with pytest.raises(UnreadableModelError, match=reason):
        read(model, data)
    assert len(model.outputs(data)) == len(data)


def test_a_function_is_refused():
    data, _ = table(0)
    with pytest.raises(UnreadableModelError, match="function"):
        read(Model(lambda rows: rows.debt, data), data)


def nudged(reading):
    threshold = np.nextafter(reading.nodes.threshold, np.inf)
    return replace(reading, nodes=replace(reading.nodes, threshold=threshold))


FAULTS = {
    "thresholds one float too high": nudged,
    "gaps on the wrong side": lambda r: replace(
        r, nodes=replace(r.nodes, gap_left=~r.nodes.gap_left)
    ),
    "a constant slightly off": lambda r: replace(r, constant=r.constant + 1e-5),
    "another cut-off": lambda r: replace(
        r, response=replace(r.response, decide=lambda scores: scores[:, 0] > 0.3)
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_check_catches_a_wrong_reader(fault, monkeypatch):
    estimator, data = CASES["xgboost"](0)
    reader = readers.READERS["xgboost.XGBClassifier"]
    monkeypatch.setitem(
        readers.READERS, "xgboost.XGBClassifier", lambda *given: FAULTS[fault](reader(*given))
    )
    with pytest.raises(UnreadableModelError, match="differs from its own predictions"):
        read(Model(estimator, data), data)


def test_reading_twice_gives_the_same_arrays():
    data, labels = table(0, text="str", gaps=True)
    estimator = prepared(xgb(), StandardScaler()).fit(data, labels)
    first, second = (read(Model(estimator, data), data) for _ in range(2))
    assert [cuts.tobytes() for cuts in first.cuts] == [cuts.tobytes() for cuts in second.cuts]
    for name in first.trees.__dataclass_fields__:
        assert getattr(first.trees, name).tobytes() == getattr(second.trees, name).tobytes()
