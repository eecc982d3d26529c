"""What holds for every command: repeated options, --missing, pickles and Ctrl-C."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import skops.io
import typer.main
from sklearn.linear_model import LogisticRegression
from xgboost import XGBClassifier

from cfsolve.cli.app import app
from cfsolve.spec import load_spec
from tests.cli.test_commands import run

COMMANDS = typer.main.get_command(app).commands
TABLE = pd.DataFrame({"a": [-1, 1, 2, 3] * 9, "b": [5, 6] * 18, "y": [1, 0, 0, 1] * 9})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("d.csv", index=False)
    (tmp_path / "s.yaml").write_text("target: {class: 1}\nfeatures: all\n")


def python(program, *arguments):
    # -P leaves the current folder off the path, as the `cfsolve` script does.
    line = [sys.executable, "-P", "-c", f"{program}\nfrom cfsolve.cli import main\nmain()"]
    return subprocess.run([*line, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("name", COMMANDS)
def test_no_repeated_option_is_dropped(name):
    options = {each.opts[0]: each for each in COMMANDS[name].params if each.opts[0][0] == "-"}
    assert ("--model" in options) == ("--missing" in options)
    for flag, option in options.items():
        once = [flag] if option.is_flag else [flag, "1"]
        if not option.multiple:
            outcome = run(name, *once, *once)
            assert outcome.exit_code == 2 and "is given 2 times" in outcome.stderr, flag


def test_an_option_that_takes_a_list_may_be_repeated():
    outcome = run("lime", "--model=none.skops", "--row=0", "--input=a", "--input=b")
    assert "Cannot open the model file" in outcome.stderr


def test_missing_reaches_the_model():
    model = XGBClassifier(n_estimators=5, missing=-1).fit(TABLE[["a", "b"]], TABLE.y)
    model.save_model("m.json")
    words = ["explain", "--model=m.json", "--data=d.csv", "--spec=s.yaml", "--row=0", "--json"]
    answer = json.loads(run(*words, "--missing", "-1").stdout)
    assert answer["prediction"] == model.predict_proba(TABLE[["a", "b"]])[0, 1]


def test_init_lists_the_inputs_of_a_model_without_names(tmp_path):
    skops.io.dump(LogisticRegression().fit(np.array(TABLE[["a", "b"]]), TABLE.y), "m.skops")
    text = run("init", "--model=m.skops", "--data=d.csv").stdout
    (tmp_path / "s.yaml").write_text(text.replace("class: }", "class: 1}").replace("# a:", "a:"))
    assert load_spec("s.yaml").inputs == ("a", "b")


def test_a_trusted_pickle_finds_its_class_in_the_current_folder(tmp_path):
    (tmp_path / "mine.py").write_text("class Mine:\n    def __call__(self, t): return t.a\n")
    (tmp_path / "m.pkl").write_bytes(b"cmine\nMine\n)R.")
    done = python("", "init", "--model=m.pkl", "--data=d.csv", "--trust-pickle")
    assert done.returncode == 0 and "# a:" in done.stdout


@pytest.mark.parametrize("reaction", ["raise SystemError", "pass"])
def test_ctrl_c_ends_with_130_whatever_a_library_makes_of_it(reaction):
    program = f"""
import signal
from cfsolve.cli.app import app
@app.command()
def work():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        {reaction}
"""
    done = python(program, "work")
    assert (done.returncode, done.stderr) == (130, "")


def test_init_takes_98_for_a_code_only_in_a_small_count():
    rows = np.arange(300)
    pd.DataFrame({"late": np.where(rows % 50, rows % 4, 98), "age": 20 + rows % 79}).to_csv(
        "coded.csv", index=False
    )
    text = run("init", "--data=coded.csv").stdout
    assert "late: {values: [0, 1, 2, 3], special: [98]}" in text and "age: {step: 2}" in text
