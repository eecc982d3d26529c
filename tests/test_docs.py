"""The manual's examples run, and print what it says that they do."""

import doctest
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import cfsolve
from cfsolve.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "cfsolve-demo"
    assert CliRunner().invoke(app, ["demo", str(folder)]).exit_code == 0
    return folder


@pytest.fixture
def after_the_demo(demo, tmp_path, monkeypatch):
    shutil.copytree(demo, tmp_path / demo.name)
    shutil.copytree(ROOT / "specs", tmp_path / "specs")
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("after_the_demo")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "pycon")], ids=lambda page: page.name
)
def test_sessions_print_what_is_shown(page, request):
    session = "".join(blocks(page, "pycon")).replace("\n\n", "\n<BLANKLINE>\n")
    for table in re.findall(r'read_csv\("(\w+\.csv)"\)', session):
        shutil.copy(request.getfixturevalue("shared") / "data" / table, table)
    test = doctest.DocTestParser().get_doctest(session, {}, page.name, str(page), 0)
    report = []
    doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE, verbose=False).run(
        test, out=report.append
    )
    assert not report, "".join(report)


@pytest.mark.usefixtures("after_the_demo")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_snippets_run_on_the_demo(page, demo):
    data = pd.read_csv(demo / "applicants.csv").iloc[:130]
    model, spec = cfsolve.load_model(demo / "model.skops"), demo / "spec.yaml"
    given = {"cfsolve": cfsolve, "model": model, "data": data, "spec": spec, "rows": data.iloc[:20]}
    given |= {"row": data.iloc[[96]], "explainer": cfsolve.Explainer(model, data, spec)}
    names = dict(given)
    for snippet in blocks(page, "python"):
        exec(snippet, names)
    assert names.keys() > given.keys() | {"__builtins__"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
