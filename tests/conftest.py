import os
from pathlib import Path

import pytest

# The suite runs one process for each core, so more threads would only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def shared():
    """The folder of public tables, models and known answers, which is not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the public data is not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def _readings():
    return {}


@pytest.fixture
def read_once(monkeypatch, _readings):
    """For tests that put many specs to one model and table: read each model just once."""
    import numpy as np
    import pandas as pd

    from cfsolve.models import Model, read
    from cfsolve.problem import domain

    def remembered(estimator, data, **options):
        model = Model(estimator, data, **options)
        model.given = estimator  # its `estimator` is a new copy each time
        return model

    def remembering(model, data, floors, prefer_whole=True):
        # How a model's own steps are read depends on how far below the data a plan may go.
        lower = ()
        if model.has_own_steps:
            lower = np.fmin(floors, np.fmin.reduce(model.schema.encode(data)[0])).tolist()
        kinds = [(each.name, each.dtype, each.levels) for each in model.schema.columns]
        values = pd.util.hash_pandas_object(data).to_numpy().tobytes()
        key = id(model.given), str(kinds), values, prefer_whole, *lower
        if key not in _readings:
            _readings[key] = model.given, read(model, data, prefer_whole, floors)
        return _readings[key][1]

    monkeypatch.setattr(domain, "Model", remembered)
    monkeypatch.setattr(domain, "read", remembering)
