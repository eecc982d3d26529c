"""Averages, Explainable Boosting Machines and CatBoost's combinations, beyond the battery."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import cfsolve
from benchmarks.common import load_table, pipeline
from cfsolve.errors import UnreadableModelError
from cfsolve.models import Model, load_model, lookups, read
from cfsolve.problem import means
from tests.models.battery import CASES, bagging, cat, ebm, folds, forest, logistic, table, vote, xgb
from tests.models.test_libraries import POLICIES, check_public_table
from tests.problems import fitted

pytestmark = pytest.mark.filterwarnings("ignore")


def combining_catboost(data):
    texts = data.select_dtypes(exclude="number").columns.tolist()
    data.fillna(dict.fromkeys(texts, "none"), inplace=True)
    return cat(cat_features=texts, max_ctr_complexity=4, iterations=40, depth=5)


MODELS = {
    "ebm": lambda data: ebm(),
    "sigmoid": lambda data: folds(lambda: pipeline(logistic(), data), cv=2),
    "isotonic": lambda data: pipeline(folds(xgb, "isotonic"), data),
    "vote": lambda data: pipeline(vote(logistic(), forest(random_state=0), xgb()), data),
    "vote-regressor": lambda data: pipeline(vote(Ridge(), xgb("XGBRegressor")), data),
    "bagging": lambda data: pipeline(bagging(max_features=0.7, random_state=0), data),
    "catboost": combining_catboost,
}


@pytest.mark.parametrize("source", POLICIES)
@pytest.mark.parametrize("name", MODELS)
def test_public_tables_against_brute_force(shared, name, source):
    data, labels = load_table(source, shared / "data")
    model = MODELS[name](data).fit(data, labels)
    target = {"at_least": 0.5} if name == "vote-regressor" else {"class": 1}
    check_public_table(model, target, data, source)


def with_ratio(frame):
    return frame.assign(ratio=frame.a / (frame.b + 1))


def test_an_average_behind_a_step_of_ones_own():
    grid = pd.DataFrame(itertools.product(range(12), repeat=2), columns=["a", "b"])
    model = make_pipeline(FunctionTransformer(with_ratio), folds(logistic, cv=2))
    model.fit(grid, with_ratio(grid).ratio > 1)
    features = {name: {"scale": 1} for name in grid}
    spec = {"target": {"class": True, "at_least": 0.6}, "features": features}
    result = cfsolve.Explainer(model, grid, spec).explain({"a": 1, "b": 8})
    costs = (grid - [1, 8]).abs().sum(axis=1)[model.predict_proba(grid)[:, 1] >= 0.6]
    assert (result.status, result.method, result.plan.cost) == ("optimal", "search", costs.min())


@pytest.mark.parametrize("way", [1.0, -1.0])
@pytest.mark.parametrize("name", ["folds-sigmoid-xgboost", "folds-isotonic-linear", "vote"])
def test_clauses_hold_wherever_the_average_meets_its_target(name, way):
    estimator, data = fitted(name)
    model, random = Model(estimator, data), np.random.default_rng(0)
    score = read(model, data)
    seen = score(model.schema.encode(data)[0])
    spreads = np.outer(np.repeat([0.02, 0.3, 3], 4000), seen.std(axis=0))
    scores = random.choice(seen, len(spreads)) + random.normal(0, spreads)
    totals, shares = way * score.link.outputs(scores)[:, 1], means._rising_shares(score.link, way)

    def holds(cases):
        return np.any([scores @ weights >= bound for weights, bound in cases], axis=0)

    for need in np.quantile(totals, [0.35, 0.5, 0.8]) - 1e-9:
        met = totals >= need
        assert holds(means._relaxation(shares, need))[met].all()
        misses = np.flatnonzero(totals < need - 1e-6)
        for i in misses[np.argsort(-totals[misses])][[0, 1, 10, 100, -1]]:
            kept = holds(means._cut(shares, need, scores[i]))
            assert kept[met].all() and not kept[i]


def shapley(predict, row, reference):
    """By definition, through the real model."""
    names = list(reference)

    def worth(chosen):
        mixed = reference.assign(**{name: row[name].iloc[0] for name in chosen})
        return predict(mixed.astype(reference.dtypes)).mean()

    subsets = [frozenset(s) for n in range(5) for s in itertools.combinations(names, n)]
    worths = {each: worth(each) for each in subsets}
    return {
        name: sum(
            (worths[each | {name}] - worths[each]) / math.comb(len(names) - 1, len(each))
            for each in subsets
            if name not in each
        )
        / len(names)
        for name in names
    }


@pytest.mark.parametrize(
    ("name", "unit", "predict"),
    [
        ("ebm", "log-odds", lambda model, rows: model.decision_function(rows)),
        (
            "catboost-combinations",
            "log-odds",
            lambda model, rows: model.predict(rows, "RawFormulaVal"),
        ),
        ("bagging", "probability", lambda model, rows: model.predict_proba(rows)[:, 1]),
        ("vote-regressor", "prediction", lambda model, rows: model.predict(rows)),
        ("folds-sigmoid-xgboost", None, lambda model, rows: model.predict_proba(rows)[:, 1]),
    ],
)
def test_reasons_are_shapley_values(name, unit, predict):
    model, data = fitted(name)
    target = {"at_least": 9} if unit == "prediction" else {"class": model.classes_.tolist()[1]}
    explainer = cfsolve.Explainer(model, data, {"target": target, "features": "all"})
    row, reference = data.iloc[[20]], data.iloc[:6]
    found = explainer.reasons(row, reference=reference)
    expected = shapley(lambda rows: predict(model, rows), row, reference)
    assert (found.method, found.unit) == ("exact" if unit else "sampled", unit or "probability")
    assert found.contributions.to_dict() == pytest.approx(expected, abs=1e-6 if unit else 0.005)


@pytest.mark.parametrize("name", ["folds-isotonic-linear", "vote", "bagging", "vote-regressor"])
def test_averages_load_from_skops(name, tmp_path):
    estimator, data = fitted(name)
    skops.io.dump(estimator, tmp_path / "model.skops")
    loaded = load_model(tmp_path / "model.skops")
    assert (loaded.predict(data) == estimator.predict(data)).all()
    read(Model(loaded, data), data)


@pytest.mark.parametrize("limit", ["MOST_ENTRIES", "MOST_NODES"])
def test_too_many_combinations_are_refused_by_name(limit, monkeypatch):
    estimator, data = CASES["catboost-combinations"](0)
    monkeypatch.setattr(lookups, limit, 10)
    with pytest.raises(UnreadableModelError, match="CatBoostClassifier.*over 10 "):
        read(Model(estimator, data), data)


def test_an_average_of_several_classes_probabilities_is_refused():
    data, labels = table(0, "multiclass")
    with pytest.raises(UnreadableModelError, match="several classes"):
        read(Model(vote(logistic(), forest()).fit(data, labels), data), data)
