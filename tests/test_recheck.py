"""Issued plans on another model, grid or spec, against brute force."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.tree import DecisionTreeRegressor
from typer.testing import CliRunner

import cfsolve
from cfsolve.cli.app import app
from cfsolve.errors import DataError, UsageError
from tests.checks import close
from tests.holding import holding_oracle
from tests.oracle import needs_no_plan
from tests.practical import make_practical
from tests.problems import fitted, small_problem

pytestmark = pytest.mark.filterwarnings("ignore")
STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("name", ["forest", "xgboost", "logistic"])
@pytest.mark.usefixtures("read_once")
def test_on_a_refit_it_equals_brute_force(name):
    estimator, data = fitted(name)
    labels = estimator.predict(data)
    labels[::7] = labels[1]
    newer, seen = clone(estimator).fit(data, labels), set()
    for seed in range(12):
        keys = {"margin", "values"} if seed % 2 else set()
        small = make_practical(small_problem(estimator, data, seed), seed, keys)
        result = cfsolve.Explainer(estimator, small.data, small.spec).explain(small.row)
        table = cfsolve.Explainer(newer, small.data, small.spec).recheck([result])
        assert list(table.index) == [result.index] * (result.plan is not None)
        if result.status != "optimal":
            continue
        oracle = holding_oracle(_on(newer, small))
        line, (found,) = oracle.line(result.plan), table.itertuples()
        assert (found.prediction, found.or_more) == (close(line.prediction), line.met)
        assert found.meets_target == needs_no_plan(newer, small.spec["target"], result.plan.row)
        seen.add(found.or_more)
    assert seen


def _on(newer, small):
    def oracle_for(spec, before=small.oracle_for):
        oracle = before(spec)
        oracle.estimator = newer
        oracle.table = oracle._judge()
        return oracle

    small.oracle_for = oracle_for
    return small


GRID = pd.DataFrame([(x, x + 20, t) for x in range(21) for t in "ab"], columns=["x", "age", "town"])


def explainer(good, features, data=GRID, black_box=False):
    model = DecisionTreeRegressor().fit(GRID[["x", "age"]], GRID.x.isin(good) * 1.0)
    spec = {"target": {"at_least": 1}, "features": features, "inputs": ["x", "age"]}
    return cfsolve.Explainer(model.predict if black_box else model, data, spec)


@pytest.mark.parametrize("black_box", [False, True])
@pytest.mark.parametrize(
    ("entry", "bad", "holds"),
    [
        ({"step": 5}, 8, True),  # 7, and then 10, 15 and 20
        ({"step": 5}, 15, False),
        ({"values": [3, 12]}, 15, True),
        ({"values": [3, 15]}, 15, False),
        ({"max": 5}, 8, True),  # there is nowhere further to go
        ({"direction": "down"}, 0, False),
    ],
)
def test_a_plan_off_the_new_grid(entry, bad, holds, black_box):
    follower = {"age": {"follows": {"x": 1}}}
    result = explainer(range(7, 21), {"x": {}, **follower}).explain(GRID.iloc[0])
    assert result.plan.changes == {"x": (0, 7), "age": (20, 27)}
    newer = explainer(set(range(7, 21)) - {bad}, {"x": entry, **follower}, black_box=black_box)
    (line,) = newer.recheck(result).itertuples()
    assert (line.prediction, line.meets_target, line.or_more) == (1, True, holds)
    assert bool(line.message) != holds


def test_a_plan_that_cannot_be_applied_fails_alone(tmp_path):
    spec = {"x": {}, "age": {"follows": {"x": 1}}}
    rows = GRID.iloc[[0, 2, 4]].set_axis(["p", "q", "r"])
    older = explainer(range(7, 21), spec)
    assert older.recheck(older.audit(rows, out=tmp_path)).or_more.all()
    (tmp_path / "certificates/0000/0000001.json").write_text("{")
    table = older.recheck(tmp_path)
    assert table.or_more.to_dict() == {"p": True, "q": False, "r": True}
    assert np.isnan(table.prediction.q) and "cannot be applied" in table.message.q

    wider = explainer(range(7, 21), spec | {"town": {}})
    assert "no 'town'" in wider.recheck(tmp_path).message.p
    assert wider.recheck(older.explain_many(rows)).or_more.all()
    assert older.recheck([]).empty
    with pytest.raises(DataError, match="holds no audit"):
        older.recheck(tmp_path / "certificates")
    with pytest.raises(UsageError, match="takes results"):
        older.recheck(rows)


def test_the_command_on_a_version_1_folder(tmp_path):
    shutil.copytree(STORED / "audit", tmp_path / "audit")
    files = {"--model": "model.txt", "--data": "data.csv", "--spec": "spec.yaml"}
    given = [str(part) for key, name in files.items() for part in (key, STORED / name)]
    done = CliRunner().invoke(app, ["recheck", str(tmp_path / "audit"), *given, "--json"])
    assert done.exit_code == 0, done.output
    lines = pd.DataFrame(map(json.loads, done.stdout.splitlines()))
    stored = pd.read_csv(STORED / "audit/results.csv").dropna(subset="new_prediction")
    assert lines["index"].tolist() == stored["index"].tolist()
    assert lines.prediction.tolist() == close(stored.new_prediction.tolist())
    assert lines.meets_target.all()
    assert (
        "Shown to hold"
        in CliRunner().invoke(app, ["recheck", str(STORED / "audit"), *given]).stdout
    )


def test_init_proposes_moves_that_a_person_can_make(tmp_path):
    rng = np.random.default_rng(0)
    columns = {"term": rng.choice([36, 60], 300), "months": 6 * rng.integers(1, 13, 300)}
    columns |= {"income": rng.normal(5e4, 1e4, 300).round(2), "rate": rng.random(300).round(3)}
    columns["months"][:2] = 7, 59  # a few odd terms do not make every month one
    columns |= {"grade": rng.choice([-9, 1, 2, 3], 300), "late": rng.integers(-2, 3, 300)}
    pd.DataFrame(columns).to_csv(tmp_path / "loans.csv", index=False)
    text = CliRunner().invoke(app, ["init", "--data", str(tmp_path / "loans.csv")]).stdout
    for line in "term: {values: [36, 60]}", "months: {step: 6}", "income: {step: 1000}":
        assert f"# {line}" in text
    assert "grade: {values: [1, 2, 3], special: [-9]}" in text
    assert "late: {values: [-2, -1, 0, 1, 2]}" in text
