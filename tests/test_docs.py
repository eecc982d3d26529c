"""The manual's examples run, and print what it says that they do."""

import doctest
import inspect
import pkgutil
import pydoc
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

import cfsolve
import cfsolve.lime
from cfsolve.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = re.findall(r"^::: (.+)", (ROOT / "docs" / "api.md").read_text("utf-8"), re.M)
FLAGS = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS


def run_session(text, names):
    session = text.replace("\n\n", "\n<BLANKLINE>\n")
    test, report = doctest.DocTestParser().get_doctest(session, names, "docs", None, 0), []
    doctest.DocTestRunner(optionflags=FLAGS, verbose=False).run(
        test, out=report.append, clear_globs=False
    )
    assert not report, "".join(report)
    names |= test.globs


def run_commands(text, _):
    """A line of three dots stands for output that is left out."""
    for command, shown in re.findall(
        r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text.replace("\\\n", ""), re.M
    ):
        program, *arguments = shlex.split(command)
        done = CliRunner().invoke(app, arguments)
        assert (program, done.exit_code) == ("cfsolve", 0), done.output
        assert doctest.OutputChecker().check_output(shown, done.stdout, FLAGS), done.stdout


def save_if_named(text, _):
    if name := re.match(r"# (\w+\.yaml)\n", text):
        Path(name[1]).write_text(text, "utf-8")


RUN = {"pycon": run_session, "python": exec, "console": run_commands, "yaml": save_if_named}


def examples(page):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
    return [(RUN[language], text) for language, text in blocks if language in RUN]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "cfsolve-demo"
    assert CliRunner().invoke(app, ["demo", str(folder)]).exit_code == 0
    return folder


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples_print_what_is_shown(page, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo, tmp_path / demo.name))
    names = {"__name__": "__main__"}
    for run, text in examples(page):
        run(text, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    table = (ROOT / "README.md").read_text("utf-8").split("| Extras |")[1].split("\n\n")[0]
    assert set(re.findall(r"`(.+?)`", table)) == set(project["optional-dependencies"])


def test_the_reference_has_every_public_name():
    public = {
        f"{each.__name__}.{name}" for each in (cfsolve, cfsolve.lime) for name in each.__all__
    }
    assert public - set(REFERENCE) == set()


@pytest.mark.parametrize("name", REFERENCE)
def test_signatures_and_help_need_no_name_that_is_imported_only_for_types(name):
    thing = pkgutil.resolve_name(name)
    members = [getattr(thing, each) for each in dir(thing) if not each.startswith("_")]
    members = [getattr(each, "fget", each) for each in members]
    for each in [thing, *filter(inspect.isfunction, members), *filter(inspect.ismethod, members)]:
        # Python gives none for an exception that has no constructor of its own.
        if not (inspect.isclass(each) and issubclass(each, Exception)):
            inspect.signature(each)
    assert thing.__name__ in pydoc.render_doc(thing, renderer=pydoc.plaintext)
