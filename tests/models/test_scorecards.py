"""Scorecards in points: an optbinning Scorecard's score, and points tables as files."""

from copy import deepcopy
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from optbinning import BinningProcess, Scorecard

import cfsolve
from cfsolve.errors import ModelError, SpecError
from tests.checks import check_result
from tests.cli.test_commands import records, run
from tests.models.battery import logistic, table
from tests.oracle import Oracle

DATA, LABELS = table(0, text="str", gaps=True)
SPEC = {"target": {"at_least": 520}, "features": {name: {} for name in DATA}}
# As scorecardpy writes it.
PRINTED = """\
,variable,bin,points
0,basepoints,,450.0
1,income,"[-inf,3.0)%,%missing",-20.0
2,income,"[3.0,6.5)",10.0
3,income,"[6.5,inf)",40.0
4,years,-2,-30.0
5,years,"[-inf,1.0)",5.0
6,years,"[1.0,inf)",15.0
7,home,"own%,%free",25.0
8,home,"rent%,%other%,%missing",-5.0
"""


@cache
def card(special=(), **options):
    scale = {"pdo": 20, "odds": 1, "scorecard_points": 500}
    binning = BinningProcess(list(DATA), special_codes=list(special) or None)
    made = Scorecard(binning, logistic(), "pdo_odds", scale, reverse_scorecard=True, **options)
    return made.fit(DATA, LABELS, metric_special="empirical", metric_missing="empirical")


def load(folder, text):
    (folder / "card.csv").write_text(text)
    return cfsolve.load_model(folder / "card.csv")


def assert_cheapest(model, score):
    explainer = cfsolve.Explainer(model, DATA, SPEC)
    for i in np.flatnonzero(score(DATA) < 520)[:3]:
        row = DATA.iloc[[i]]
        oracle = Oracle(score, DATA, SPEC, row)
        result = explainer.explain(row)
        check_result(
            SimpleNamespace(estimator=score, data=DATA, spec=SPEC, row=row, oracle=oracle), result
        )
    return result


@pytest.mark.parametrize("target", [{"class": 1}, SPEC["target"]])
def test_a_scorecard_from_an_earlier_optbinning_is_refused(target):
    earlier = deepcopy(card())
    del earlier.binning_process_._variable_names
    with pytest.raises(ModelError, match="saved before optbinning 1.1"):
        cfsolve.Explainer(earlier, DATA, SPEC | {"target": target})


def test_a_target_without_a_class_is_in_a_scorecards_points():
    made = card((-2,), rounding=True, intercept_based=True)
    assert assert_cheapest(made, made.score).target == "points ≥ 520"


def test_an_edge_that_could_be_a_probability_needs_a_class():
    with pytest.raises(SpecError, match="Add `class`"):
        cfsolve.Explainer(card(), DATA, SPEC | {"target": {"at_least": 0.8}})


@pytest.mark.parametrize("file", ["summary.csv", "detailed.csv", "summary.xlsx"])
def test_optbinnings_table_gives_its_score(file, tmp_path):
    lines = card().table(file.partition(".")[0])
    (lines.to_csv if file.endswith("csv") else lines.to_excel)(tmp_path / file)
    assert cfsolve.load_model(tmp_path / file).predict(DATA) == pytest.approx(card().score(DATA))
    assert "as printed" in assert_cheapest(tmp_path / file, card().score).message


def test_scorecardpys_table(tmp_path):
    def score(rows):
        income = np.select([rows.income >= 6.5, rows.income >= 3], [40, 10], -20)
        years = np.select([rows.years == -2, rows.years >= 1], [-30, 15], 5)
        return 450 + income + years + np.where(rows.home.isin(["own", "free"]), 25, -5)

    assert assert_cheapest(load(tmp_path, PRINTED), score).message == ""


@pytest.mark.parametrize(
    "text",
    [
        "['a, b' \"c's\"\n 'd']",
        "['a, b', \"c's\", 'd']\nCategories (4, object): ['a, b', \"c's\", 'd', 'e']",
        "[np.str_('a, b'), np.str_(\"c's\"), np.str_('d')]",
    ],
)
def test_lists_of_categories(text, tmp_path):
    lines = pd.DataFrame({"Feature": "job", "Bin": [text, "['e']"], "Points": [1.5, 2]})
    model = load(tmp_path, lines.to_csv(sep=";", decimal=","))
    rows = pd.DataFrame({"job": ["a, b", "c's", "d", "e"]})
    assert model.predict(rows).tolist() == [1.5, 1.5, 1.5, 2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[3.0,6.5)", "[4.0,6.5)", "'income' leave a hole at 4"),
        ("[3.0,6.5)", "[2.0,6.5)", "'income' overlap at 2"),
        ("[3.0,6.5)", "[3.0,3.0)", "is empty"),
        ("years,-2", "years,no record", "'no record' of 'years' does not list"),
        ("%,%other", "%,%own", "'own' is in two bins"),
        ("own%,%free", "['own' ... 'free']", "cut short"),
        ("25.0", "many", "Line 9 needs"),
        (",points", ",value", "one column each"),
    ],
)
def test_a_faulty_table_is_refused(old, new, message, tmp_path):
    with pytest.raises(ModelError, match=f"card.csv.*{message}"):
        load(tmp_path, PRINTED.replace(old, new))


def test_what_optbinnings_table_leaves_out_is_refused(tmp_path):
    for style in "summary", "detailed":
        with pytest.raises(ModelError, match="'Special' of 'years' does not list"):
            load(tmp_path, card((-2,)).table(style).to_csv())
    with pytest.raises(ModelError, match="base points seem to be missing"):
        load(tmp_path, card(intercept_based=True).table().to_csv())
    model = load(tmp_path, card().table().to_csv())
    with pytest.raises(ModelError, match="holds -999"):
        cfsolve.Explainer(model, DATA.replace({"years": {-2: -999}}), SPEC)
    with pytest.raises(ModelError, match="the spec gives"):
        cfsolve.Explainer(model, DATA, SPEC | {"features": {"years": {"special": [-2]}}})


def test_a_value_without_a_bin_fails_only_its_row(tmp_path):
    rows = DATA.iloc[:2].assign(home=["boat", "own"])
    first, second = cfsolve.Explainer(load(tmp_path, PRINTED), DATA, SPEC).explain_many(rows)
    assert first.status == "error" and "'boat'" in first.message
    assert second.status != "error"


def test_a_points_table_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    load(tmp_path, PRINTED)
    DATA.assign(income=[1, *DATA.income[1:]], home=["rent", *DATA.home[1:]]).to_csv("data.csv")
    (tmp_path / "spec.yaml").write_text("target: {at_least: 520}\nfeatures: all\n")
    files = "--model", "card.csv", "--data", "data.csv", "--spec", "spec.yaml"
    (result,) = records(run("explain", *files, "--row", 0, "--json"))
    assert result["status"] == "optimal"
    assert result["plans"][0]["prediction"] == 450 + 40 + 5 + 25
