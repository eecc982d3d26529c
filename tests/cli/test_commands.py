import json
import pickle
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from cfsolve.cli.app import app
from cfsolve.models import load_model
from cfsolve.spec import load_spec


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def records(outcome):
    return [json.loads(line) for line in outcome.stdout.splitlines()]


class Demo:
    def __init__(self, folder):
        self.folder = folder
        self.output = run("demo", folder).stdout
        self.table = pd.read_csv(folder / "applicants.csv")
        self.model = load_model(folder / "model.skops")
        self.helped, _, self.stuck = map(int, re.findall(r"^Row (\d+)", self.output, re.MULTILINE))

    def explain(self, *more, model="model.skops", data="applicants.csv", spec="spec.yaml"):
        files = (self.folder / name for name in (model, data, spec))
        named = [
            f"--{key}={path}" for key, path in zip(("model", "data", "spec"), files, strict=True)
        ]
        return run("explain", *named, *more)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return Demo(tmp_path_factory.mktemp("demo") / "it's a [folder]")


def test_the_demo_prints_a_command_that_repeats_it(demo):
    assert "synthetic" in demo.output and "No recourse" in demo.output
    repeated = run(*shlex.split(demo.output.splitlines()[-1])[1:])
    assert repeated.exit_code == 0
    assert "optimal" in repeated.stdout and repeated.stdout in demo.output


def test_the_demo_runs_twice_but_keeps_an_edited_file(demo, tmp_path):
    assert run("demo", demo.folder).stdout == demo.output
    (tmp_path / "spec.yaml").write_text("mine")
    refused = run("demo", tmp_path)
    assert refused.exit_code == 2 and "spec.yaml exists" in refused.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_demo_leaves_a_notice_and_a_report_and_keeps_them_if_edited(demo, tmp_path):
    for number, (name, words) in enumerate(
        {"notice.html": "Bring your", "audit/report.html": "adverse-impact"}.items()
    ):
        assert str(demo.folder / name) in demo.output
        assert words in (demo.folder / name).read_text("utf-8")
        folder = shutil.copytree(demo.folder, tmp_path / str(number))
        (folder / name).write_text("mine")
        assert "differs" in run("demo", folder).stderr and (folder / name).read_text() == "mine"


def test_the_plan_in_json_gets_the_models_yes(demo):
    (answer,) = records(demo.explain("--row", demo.helped, "--json"))
    new = {name: change[1] for name, change in answer["plan"]["changes"].items()}
    row = demo.table.iloc[[demo.helped], :-1].assign(**new)
    assert demo.model.predict_proba(row)[0, 1] == answer["plan"]["prediction"] >= 0.6


def test_no_recourse_is_an_answer_with_its_reasons(demo):
    outcome = demo.explain("--row", demo.stuck)
    assert outcome.exit_code == 0 and "Closest within reach" in outcome.stdout
    (answer,) = records(demo.explain("--row", demo.stuck, "--json", "--why-not"))
    assert answer["status"] == "infeasible" and answer["why_not"]["closest"]["prediction"] < 0.6


def test_a_bad_row_fails_alone(demo, tmp_path):
    rows = demo.table.iloc[[demo.helped, 0, demo.stuck]].astype(object)
    rows.iloc[1, 2] = "lots"
    rows.rename(columns=str.upper).to_csv(tmp_path / "rows.csv", sep=";", index=False)
    outcome = demo.explain("--rows", tmp_path / "rows.csv", "--json", "--jobs", 2)
    assert outcome.exit_code == 3
    answers = [(each["index"], each["status"]) for each in records(outcome)]
    assert answers == [(0, "optimal"), (1, "error"), (2, "infeasible")]


def test_the_other_questions(demo, tmp_path):
    def ask(*options):
        return records(demo.explain("--row", demo.helped, "--json", *options))

    demo.table.head(20).to_csv(tmp_path / "rows.csv")
    answers = records(demo.explain("--rows", tmp_path / "rows.csv", "--json", "--plans", 2))
    assert max(len(answer["plans"]) for answer in answers) == 2
    assert ask("--budget", 0)[0]["plan"]["changes"] == {}
    assert ask("--penalty", 0.01)[0]["penalty"] == 0.01
    cheapest = ask("--method", "milp")[0]
    assert cheapest["method"] == "milp"
    frontier = ask("--plot", tmp_path / "frontier.PNG")
    assert frontier[0]["cost"] == 0
    assert frontier[-1]["cost"] == pytest.approx(cheapest["plan"]["cost"])
    assert (tmp_path / "frontier.PNG").read_bytes().startswith(b"\x89PNG")
    assert {each["feature"]: each["step"] for each in ask("--limits")}["income"] == 100


@pytest.mark.parametrize(
    ("options", "files", "words"),
    [
        ([], {}, "--row N"),
        (["--row", 1, "--rows", "x.csv"], {}, "not both"),
        (["--row", 2000], {}, "from 0 to 1999"),
        (["--row", -1], {}, "from 0 to 1999"),
        (["--row", 1, "--plot", "x.doc"], {}, ".png"),
        (["--row", 1, "--frontier", "--budget", 1], {}, "--row alone"),
        (["--row", 1, "--budget", -1], {}, "budget"),
        (["--rows", "absent.csv"], {}, "absent.csv"),
        (["--row", 1], {"data": "absent.csv"}, "absent.csv"),
        (["--row", 1], {"spec": "applicants.csv"}, "applicants.csv"),
        (["--row", 1], {"model": "spec.yaml"}, "not a model file"),
    ],
)
def test_bad_input_gets_one_message(demo, options, files, words):
    outcome = demo.explain(*options, **files)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert words in outcome.stderr and outcome.stderr.count("\n") == 1


def test_a_pickle_loads_only_when_trusted(demo, tmp_path):
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(demo.model))
    assert "--trust-pickle" in demo.explain("--row", 0, model=tmp_path / "m.pkl").stderr
    assert demo.explain("--row", 0, "--trust-pickle", model=tmp_path / "m.pkl").exit_code == 0


def test_init_frees_nothing_until_it_is_uncommented(demo, tmp_path):
    spec = tmp_path / "spec.yaml"
    files = ["--data", demo.folder / "applicants.csv", "--model", demo.folder / "model.skops"]
    run("init", *files, "--out", spec)
    assert "uncomment" in demo.explain("--row", 0, spec=spec).stderr
    assert run("init", *files, "--out", spec).exit_code == 2
    spec.write_text(spec.read_text().replace("\n  # ", "\n  "))
    assert list(load_spec(spec).features) == list(demo.table.columns[:-1])
    assert demo.explain("--row", demo.helped, spec=spec).exit_code == 0


def test_init_quotes_any_name(tmp_path):
    names = ["a: b", "#1", "null", "=1+1", "two\nlines", "доход", '"q"', "\x1b[2J", "<<", "*"]
    pd.DataFrame([names, names], columns=names).to_csv(tmp_path / "t.csv", index=False)
    text = run("init", "--data", tmp_path / "t.csv").stdout
    spec = tmp_path / "spec.yaml"
    spec.write_bytes(text.replace("\n  # ", "\n  ").replace("class: }", "class: 1}").encode())
    assert list(load_spec(spec).features) == names


@pytest.fixture
def function(tmp_path):
    """Starts the command in its own process, on a model that is a function."""
    (tmp_path / "t.csv").write_text("x\n" + "\n".join(map(str, range(3000))))
    (tmp_path / "s.yaml").write_text("target: {at_least: -1}\nfeatures: all")

    def start(body, *options):
        (tmp_path / "scorer.py").write_text(f"import sys, time\ndef score(table):\n{body}")
        files = shlex.split("explain --model scorer:score --data t.csv --spec s.yaml --json")
        home = f"import sys; sys.path[0] = {str(Path(__file__).parents[2])!r}"
        command = [sys.executable, "-c", f"{home}; from cfsolve.cli import main; main()"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([*command, *files, *options], cwd=tmp_path, text=True, **pipes)

    return start


def test_a_closed_pipe_is_quiet(function):
    with function(" return table['x']", "--rows", "t.csv") as process:
        assert json.loads(process.stdout.readline())["status"] == "already_met"
        process.stdout.close()
        assert process.stderr.read() == ""


def test_ctrl_c_ends_even_a_model_that_ignores_it(function):
    stubborn = (
        " for _ in range(2):\n"
        "  try: print('busy', flush=True); time.sleep(30)\n"
        "  except KeyboardInterrupt: pass"
    )
    with function(stubborn, "--row", "0") as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=20) == 130
        assert process.stderr.read() == ""


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "cfsolve", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "explain" in done.stdout and "typer" in loaded
    assert not loaded & {"numpy", "pandas", "sklearn", "numba", "pyomo", "highspy", "pydantic"}


def test_version():
    assert re.fullmatch(r"cfsolve (\d+\.\d+\.\d+|\(not installed\))\n", run("--version").stdout)


def test_the_same_rows_give_the_same_bytes_with_any_number_of_processes(demo):
    rows = demo.folder / "first rows.csv"
    demo.table[:300].to_csv(rows, index=False)
    first, *others = (demo.explain("--rows", rows, "--json", "--jobs", n).stdout for n in (1, 1, 2))
    assert first.count("\n") == 300 and others == [first, first]
