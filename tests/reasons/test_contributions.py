"""Contributions against Shapley values worked out from their definition."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn import ensemble, linear_model, neighbors, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

import cfsolve
from cfsolve.reasons import exact
from tests.models import battery
from tests.problems import fitted
from tests.reasons.definition import shapley

pytestmark = [pytest.mark.usefixtures("read_once"), pytest.mark.filterwarnings("ignore")]


def explainer(model, data, **target):
    return cfsolve.Explainer(model, data, {"target": target, "features": {}})


def is_bare(model):
    return type(model).__name__ == "Booster"


def is_statsmodels(model):
    return type(model).__module__.startswith("statsmodels.")


def outputs(model, frame):
    """What the user's own object reports, with a column for each class."""
    if is_bare(model):
        frame = frame.astype({"home": "category"}) if "home" in frame else frame
        if "lightgbm" in type(model).__module__:
            found = model.predict(frame)
        else:
            from scipy.special import expit, softmax

            found = model.inplace_predict(frame, predict_type="margin").astype(float)
            found = expit(found) if found.ndim == 1 else softmax(found, axis=1)
        return np.column_stack([1 - found, found]) if found.ndim == 1 else found
    if hasattr(model, "predict_proba"):
        return model.predict_proba(frame).astype(float)
    found = model.decision_function(frame)
    return np.column_stack([-found, found]) if found.ndim == 1 else found


def sum_ahead_of_link(name, model):
    """The model's own sum, as a function of a frame; rising with the second class."""
    if name.endswith("-formula"):
        return lambda frame: model.predict(frame, **{} if "ols" in name else {"which": "linear"})
    if is_statsmodels(model):
        return lambda frame: model.predict(
            frame.assign(const=1)[model.params.index], which="linear"
        )
    if isinstance(model, CalibratedClassifierCV):
        inner = sum_ahead_of_link(name, model.calibrated_classifiers_[0].estimator)
        return (lambda frame: -inner(frame)) if "backward" in name else inner
    if isinstance(model, TransformedTargetRegressor):
        return lambda frame: model.regressor_.predict(frame) * (-1 if "negative" in name else 1)
    if "Threshold" in type(model).__name__:
        return sum_ahead_of_link(name, getattr(model, "estimator_", model.estimator))
    if "poisson" in name or name == "lightgbm-tweedie":
        return lambda frame: np.log(model.predict(frame))
    if name == "lightgbm-sqrt":
        return lambda frame: model.predict(frame, raw_score=True)
    if name == "xgboost-logitraw":
        return lambda frame: model.predict(frame, output_margin=True)
    if name == "sgd-huber":
        return model.decision_function
    if not is_bare(model) and not len(getattr(model, "classes_", ())) and name != "scorecard":
        return model.predict
    final = model[-1] if isinstance(model, Pipeline) else model
    is_plain = type(final).__name__.startswith(("Random", "Extra", "Decision", "Dummy", "Bagging"))
    if is_plain or not (is_bare(model) or hasattr(model, "predict_proba")):
        return lambda frame: outputs(model, frame)[:, 1]
    return lambda frame: logit(outputs(model, frame)[:, 1])


def is_one_sum(name):
    """A mean of probabilities has a sum, and a link, for each member."""
    is_mean = name.startswith(("folds-", "vote")) and name != "vote-regressor"
    derives = name.startswith("own-") and name != "own-one_column_each"
    return not (is_mean or derives)


@pytest.mark.parametrize("name", battery.CASES)
def test_the_battery(name):
    model, data = fitted(name)
    with_gaps = data.index[data.isna().any(axis=1)][:2].tolist()
    rows, others = data.loc[[0, *with_gaps[:1]]], data.loc[[*range(5, 14), *with_gaps[1:]]]
    classes = getattr(model, "classes_", range(3 if "softmax" in name else 2))
    is_regression = not is_bare(model) and name != "scorecard" and not hasattr(model, "classes_")
    is_regression |= type(model).__name__ == "CatBoostRegressor"  # its classes_ are empty
    is_regression &= not name.startswith(("logit-", "probit-", "glm-binomial"))
    wanted = len(name) % 2  # either class, and either edge
    if is_regression:
        target = {"at_least" if wanted else "at_most": 1}
    else:
        target = {"class": classes[wanted]}
    found = explainer(model, data, **target).reasons_many(rows, reference=others, max_calls=4000)
    for i, reasons in enumerate(found):
        if not is_regression and len(classes) > 2 or not is_one_sum(name):
            true = shapley(lambda frame: outputs(model, frame)[:, wanted], rows.iloc[[i]], others)
            assert reasons.method == "sampled"
            assert ((reasons.contributions - true).abs() <= 4 * reasons.errors + 1e-6).all()
            assert reasons.contributions.sum() == pytest.approx(true.sum(), abs=1e-6)
            continue
        true = shapley(sum_ahead_of_link(name, model), rows.iloc[[i]], others) * (2 * wanted - 1)
        has_xgboost = "xgboost" in name or name in ("threshold-tuned", "vote-regressor")
        is_single = has_xgboost or "float32" in name
        assert (reasons.method, reasons.errors) == ("exact", None)
        given = reasons.contributions.reindex(true.index, fill_value=0.0)
        assert given.tolist() == pytest.approx(true.tolist(), abs=5e-6 if is_single else 1e-9)


@pytest.mark.parametrize("name", ["xgboost-categories", "lightgbm-zero-as-missing", "catboost"])
def test_many_rows_with_gaps_pass_the_check_and_match_single_ones(name):
    model, data = fitted(name)
    asked = explainer(model, data, **{"class": model.classes_[1]})
    found = asked.reasons_many(data, reference="all")
    assert {each.method for each in found} == {"exact"}
    scores = sum_ahead_of_link(name, model)(data)
    assert [each.contributions.sum() for each in found] == pytest.approx(
        scores - scores.mean(), abs=5e-6
    )
    alone = asked.reasons(data[-1:], reference="all")
    assert alone.contributions.tolist() == pytest.approx(found[-1].contributions.tolist())


def wide_table(columns, rows=600):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.integers(0, 6, (rows, columns)) * 1.0).add_prefix("x")
    return data.mask(random.random(data.shape) < 0.05), random.integers(0, 2, rows)


@pytest.mark.parametrize("widest", [0, 5, 7, 10])
def test_tables_and_walks_agree_with_the_definition_on_a_grown_forest(widest, monkeypatch):
    monkeypatch.setattr(exact, "widest_tabled", lambda widths: widest)
    data, labels = wide_table(10)
    model = ensemble.RandomForestClassifier(3, random_state=0).fit(data, labels)
    found = explainer(model, data, **{"class": 1}).reasons(data[:1], reference=data[1:9])
    true = shapley(lambda frame: model.predict_proba(frame)[:, 1], data[:1], data[1:9])
    assert found.contributions.tolist() == pytest.approx(true.tolist(), abs=1e-12)
    assert found.unit == "probability"


def test_a_path_with_more_features_than_a_word_has_bits():
    data = pd.DataFrame(np.vstack([np.eye(80), np.zeros((99, 80))])).add_prefix("x")
    model = tree.DecisionTreeRegressor().fit(data, data.sum(axis=1))  # 1 if any column is 1
    assert model.get_depth() == 80
    found = explainer(model, data, at_least=1).reasons(data[:1] * 0 + 1, reference=data[-1:])
    assert found.contributions.tolist() == pytest.approx([1 / 80] * 80)


@pytest.mark.parametrize(
    "scaling",
    [
        ("pdo_odds", {"pdo": 20, "odds": 50, "scorecard_points": 600}),
        ("min_max", {"min": 300, "max": 850}),
    ],
)
def test_a_scorecard_gives_points(scaling):
    from optbinning import Scorecard

    data, labels = battery.table(0, text=object, gaps=True)
    card = Scorecard(battery.binning(data), linear_model.LogisticRegression(), *scaling)
    card.fit(data, labels)
    found = explainer(card, data, **{"class": 0}).reasons(data[:1], reference=data[1:30])
    true = shapley(card.score, data[:1], data[1:30])  # points fall as the event grows likelier
    assert found.unit == "points"
    assert found.contributions.tolist() == pytest.approx(true.tolist(), abs=1e-9)


def test_between_two_edges_the_nearer_one_counts():
    data = pd.DataFrame({"a": np.arange(100.0), "b": 1.0 * (np.arange(100) % 2)})
    model = linear_model.LinearRegression().fit(data, data.a)
    found = explainer(model, data, at_least=40, at_most=60).reasons_many(
        data.loc[[10, 45, 57, 90]], reference=data.loc[[50]]
    )
    assert [each.contributions["a"] for each in found] == pytest.approx([-40, -5, -7, -40])
    assert [each.meets_target for each in found] == [False, True, True, False]
    assert found[0].unit == "prediction"


def test_samples_are_seeded_add_up_and_know_their_errors():
    data, labels = battery.table(0)
    model = neighbors.KNeighborsClassifier().fit(data, labels)
    asked = explainer(model, data, **{"class": 1, "at_most": 0.3})
    true = -shapley(lambda frame: model.predict_proba(frame)[:, 1], data[3:4], data)
    runs = [asked.reasons(data[3:4], reference="all", seed=s, max_calls=400) for s in range(30)]
    misses = np.array([run.contributions - true for run in runs])
    assert np.abs(misses.sum(axis=1)).max() < 1e-12
    assert 0.5 < np.sqrt(np.mean((misses / [run.errors for run in runs]) ** 2)) < 1.5
    batch = asked.reasons_many(data[:5], reference="all", max_calls=400)
    assert batch[3].to_dict() == runs[0].to_dict() != runs[1].to_dict()


@pytest.mark.parametrize(("odd", "methods"), [(0, ["sampled", "exact"]), (9, ["sampled"] * 2)])
def test_where_the_model_contradicts_its_reading_contributions_are_sampled(odd, methods):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["a", "b"])
    model = linear_model.LinearRegression().fit(data, data.a + data.b)
    asked, honest = explainer(model, data, at_least=0), model.predict
    asked.model._quiet.predict = lambda frame: honest(frame) + (frame.a == data.a[odd])
    found = asked.reasons_many(data[:2], reference=data[5:15])
    assert [each.method for each in found] == methods
    true = shapley(asked.model._quiet.predict, data[:1], data[5:15])
    assert found[0].contributions.tolist() == pytest.approx(true.tolist())
