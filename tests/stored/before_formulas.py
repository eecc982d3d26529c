"""The models, tables and specs of the version 1 files in before-formulas/.

Each has one thing that version 1 did not know: a follower's floor, a group, a tied column, or how
to read its model.
"""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

_ROWS = np.arange(60)
DATA = pd.DataFrame({"income": 10 + _ROWS * 37 % 61, "debt": 1 + _ROWS * _ROWS % 43})


def given(name):
    """(model, data, spec)"""
    data, weights, features = DATA, [1.0, -0.25], {"income": {"direction": "up"}}
    if name == "follower":
        features["debt"] = {"follows": {"income": -1}}
    elif name == "group":
        towns = np.array(["a", "b", "c"])[_ROWS % 3]
        data, weights = pd.get_dummies(data.assign(town=towns), dtype=int), [*weights, 0, 0, 20]
        features |= {f"town_{town}": {"weight": 0.4} for town in "abc"}
    else:
        data, weights = data.assign(burden=(100 * data.debt / data.income).round(1)), [1, 0, -0.125]
    model = LinearRegression().fit(data, data.income)
    model.coef_, model.intercept_ = np.array(weights, dtype=float), 0.0
    return model, data, {"target": {"at_least": 40.01}, "features": features}


def black_box(name):
    """(model, data, spec)"""
    data, linear = DATA.assign(town=_ROWS % 3), LinearRegression()
    if name == "vote":
        model, weights = VotingRegressor([("only", linear)]).fit(data, data.income), [1, -0.25, 2]
        (linear,) = model.estimators_
    else:
        ratio = FunctionTransformer(lambda table: table.assign(burden=table.debt / table.income))
        encoder = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
        model, weights = make_pipeline(ratio, encoder, linear), [0, 1, 2, 1, -0.25, -4]
        model.fit(data, data.income)
    linear.coef_, linear.intercept_ = np.array(weights, dtype=float), 0.0
    return model, data, {"target": {"at_least": 40.01}, "features": {"income": {"direction": "up"}}}
