import gc
import os
from pathlib import Path

import pytest

# The suite runs one process for each core, so more threads would only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(50_000)  # by default, a twentieth of the time goes on looking for garbage


def pytest_collection_finish():
    gc.freeze()  # the imported libraries stay to the end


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
    from tests import readings

    monkeypatch.setattr("cfsolve.problem.domain.Model", readings.model_once)
    monkeypatch.setattr("cfsolve.problem.domain.read", readings.read_once)
