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


@pytest.fixture
def read_once(monkeypatch):
    """For tests that put many specs to one model and table: read each model just once."""
    from cfsolve.problem import domain

    read, scores = domain.read, {}

    def remembering(model, data, floors):
        if model.has_own_steps:  # how those are read depends on the spec
            return read(model, data, floors=floors)
        if id(model.estimator) not in scores:
            scores[id(model.estimator)] = model.estimator, read(model, data)
        return scores[id(model.estimator)][1]

    monkeypatch.setattr(domain, "read", remembering)
