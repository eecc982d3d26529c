import shutil

import pytest

import cfsolve
from tests.audit.portfolio import SPEC, applicants, fitted


@pytest.fixture(scope="session")
def table():
    return applicants()


@pytest.fixture(scope="session")
def model(table):
    return fitted(table)


@pytest.fixture(scope="session")
def explainer(model, table):
    return cfsolve.Explainer(model, table, SPEC)


@pytest.fixture(scope="session")
def audit(explainer, tmp_path_factory):
    return explainer.audit(by="sex", out=tmp_path_factory.mktemp("audit") / "it's [whole]")


@pytest.fixture
def copy(audit, tmp_path):
    return shutil.copytree(audit.folder, tmp_path / "copy")


@pytest.fixture(scope="session")
def verify(model, table):
    return lambda path, **options: cfsolve.verify(path, model, table, SPEC, **options)
