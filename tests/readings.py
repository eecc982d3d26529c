"""Readings that tests share. Each is made by the package itself, the first time it is needed."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cfsolve.models import Model, read

_MODELS, _READINGS = {}, {}


def model_once(estimator, data, inputs=None):
    """The estimator must not be refitted, or changed, once it has been here."""
    values = pd.util.hash_pandas_object(data).to_numpy().tobytes()
    key = id(estimator), repr([*data.dtypes.items(), data.attrs, inputs]), values
    if key not in _MODELS:
        _MODELS[key] = Model(estimator, data, inputs=inputs), estimator  # keeps its id taken
    return _MODELS[key][0]


def read_once(model, data, floors, prefer_whole=True):
    lows = []
    if model.has_own_steps:  # how those are read depends on how far below the data a plan may go
        lows = np.fmin(floors, np.fmin.reduce(model.schema.encode(data)[0])).tolist()
    key = model, prefer_whole, *lows
    if key not in _READINGS:
        score = read(model, data, prefer_whole, floors)
        curves = tuple(replace(each, parts=_remembering(each.parts)) for each in score.curves)
        _READINGS[key] = replace(score, curves=curves), model.minded
    score, model.minded = _READINGS[key]  # reading also finds out which dtypes matter
    return score


def _remembering(parts):
    """A curve runs the model's steps, and on a small grid it is asked the same again and again."""
    known = {}

    def remembered(values):
        if not len(values):
            return parts(values)
        keys = values.astype(float).view(np.int64).tolist()
        if not known.keys() >= set(keys):
            known.update(zip(keys, parts(values), strict=True))
        return np.array([known[key] for key in keys])

    return remembered
