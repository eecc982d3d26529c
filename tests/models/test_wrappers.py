"""Wrappers whose readings once differed from the model, against a scan through the real model."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy.special import ndtr
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.preprocessing import QuantileTransformer
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier

from cfsolve import Explainer
from cfsolve.models import Model, read

X = pd.DataFrame({"x": np.tile(np.arange(100), 6)})
Y = (X.x + np.random.default_rng(0).normal(0, 15, 600) > 50) * 1
GRID = X[:100]
BAGGED = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}


def assert_least(model, target, accepted, start=0):
    spec = {"target": target, "features": {"x": {"direction": "up", "step": 1}}}
    result = Explainer(model, X, spec).explain(GRID.iloc[[start]], method="search")
    assert result.status == "optimal"
    assert result.plan.changes["x"][1] == start + np.flatnonzero(accepted[start:])[0]


@pytest.mark.parametrize(
    "inner",
    [
        LGBMClassifier(n_estimators=20, verbose=-1, sigmoid=0.4),
        LGBMClassifier(n_estimators=20, verbose=-1, sigmoid=3),
        LGBMClassifier(n_estimators=5, verbose=-1, **BAGGED),
        LGBMClassifier(n_estimators=20, verbose=-1, objective="cross_entropy"),
        GradientBoostingClassifier(n_estimators=20, loss="exponential"),
        HistGradientBoostingClassifier(max_iter=20),
    ],
)
@pytest.mark.parametrize("label", [0, 1])
def test_a_threshold_on_the_margin(inner, label):
    margins = inner.fit(X, Y).decision_function(GRID)
    threshold = 0.6 * margins.max() * (1 if label else -1)
    model = FixedThresholdClassifier(
        inner, threshold=threshold, pos_label=label, response_method="decision_function"
    ).fit(X, Y)
    accepted = model.predict(GRID) == 1
    assert ((model.predict_proba(GRID)[:, 1] > Model(model, X).cutoff) == accepted).all()
    assert_least(model, {"class": 1}, accepted)


@pytest.mark.parametrize("inner", [DecisionTreeRegressor(), LinearRegression()])
def test_normal_quantiles_snap_to_their_ends(inner):
    target = np.exp(GRID.x / 10)
    quantiles = QuantileTransformer(n_quantiles=100, output_distribution="normal")
    model = TransformedTargetRegressor(inner, transformer=quantiles).fit(GRID, target)
    scores = np.linspace(-6, 6, 1201)[:, None]
    own = model.transformer_.inverse_transform(scores)
    np.testing.assert_allclose(read(Model(model, X), X).link.outputs(scores), own, rtol=1e-13)
    # Stored certificates fingerprint the plain interpolation.
    fitted = model.transformer_
    plain = np.interp(ndtr(scores), fitted.references_, fitted.quantiles_[:, 0])
    assert (read(Model(model, X), X).link.unsnapped(scores) == plain).all() and (plain != own).any()
    best = model.predict(GRID).max()
    assert_least(model, {"at_least": best}, model.predict(GRID) >= best)


def test_an_isotonic_flat_that_wobbles_about_the_cutoff():
    booster = XGBClassifier(n_estimators=30, monotone_constraints=(1,), min_child_weight=0)
    booster.fit(pd.concat([GRID] * 100), (np.arange(10_000) // 100 < np.arange(10_000) % 100) * 1)
    # From 20 to 79, three of every ten are accepted: one long flat at 0.3.
    held = pd.concat([GRID] * 10)
    labels = (held.x >= 80) | ((held.x >= 20) & (np.arange(1000) < 300))
    inner = CalibratedClassifierCV(FrozenEstimator(booster), method="isotonic")
    flat = inner.fit(held, labels * 1).predict_proba(GRID)[25:75, 1]
    assert np.ptp(flat)
    model = FixedThresholdClassifier(FrozenEstimator(inner), threshold=flat.max()).fit(X, Y)
    assert_least(model, {"class": 1}, model.predict(GRID) == 1)
