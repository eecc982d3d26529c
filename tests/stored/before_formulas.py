"""The models, tables and specs of the version 1 files in before-formulas/.

Each has one thing that version 1 did not know: a follower's floor, a group or a tied column.
"""

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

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
