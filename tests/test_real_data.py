"""Known answers, and ordinary pipelines on public tables."""

import json
from pathlib import Path

import pandas as pd
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PowerTransformer, StandardScaler

import cfsolve
from cfsolve.proof import Verifier
from tests.checks import close
from tests.effort import effort
from tests.oracle import verdicts


@pytest.mark.parametrize("number", range(4))
def test_known_answers(shared, number):
    folder = shared / "cases"
    case = json.loads((folder / "answers.json").read_text())[number]
    given = folder / case["model"], pd.read_csv(folder / case["data"]), folder / case["spec"]
    explainer, rows = cfsolve.Explainer(*given), given[1].iloc[[row["row"] for row in case["rows"]]]
    certificates = explainer.certify_many(rows)
    some = slice(None, None, effort(4, 1))
    for answers, results in (
        (case["rows"], [each.result for each in certificates]),
        (case["rows"][some], explainer.explain_many(rows[some], method="milp")),
    ):
        for known, result in zip(answers, results, strict=True):
            assert result.status == known["status"]
            assert result.plan is None or result.plan.cost == close(known["cost"])
    checked = Verifier(*given).check_many([each.to_json().encode() for each in certificates])
    assert [verdict.failure for verdict in checked if not verdict.proved] == []


FOREST = {"n_estimators": 15, "max_depth": 5, "random_state": 0}


@pytest.mark.parametrize(
    ("table", "target", "scaler", "final"),
    [
        ("german_credit", {"class": "good"}, StandardScaler(), LogisticRegression()),
        ("german_credit", {"class": "good"}, StandardScaler(), RandomForestClassifier(**FOREST)),
        ("german_credit", {"class": "good"}, PowerTransformer(), LogisticRegression()),
        ("hmeq", {"class": "no"}, StandardScaler(), LogisticRegression()),
        ("hmeq", {"class": "no"}, StandardScaler(), RandomForestClassifier(**FOREST)),
        ("brazil_rent", {"at_least": 3000}, StandardScaler(), Ridge()),
        ("brazil_rent", {"at_least": 3000}, StandardScaler(), RandomForestRegressor(**FOREST)),
    ],
)
def test_the_engines_agree_and_the_model_accepts(shared, table, target, scaler, final):
    data = pd.read_csv(shared / "data" / f"{table}.csv")
    inputs = data.iloc[:, :-1]
    prepare = make_column_transformer(
        (make_pipeline(SimpleImputer(), scaler), make_column_selector(dtype_include="number")),
        (OneHotEncoder(), make_column_selector(dtype_exclude="number")),
    )
    model = make_pipeline(prepare, final).fit(inputs, data.iloc[:, -1])
    rows = data[~verdicts(model, target, inputs)["met"]].iloc[: effort(2, 4)]
    explainer = cfsolve.Explainer(
        model, data, {"target": target, "features": "all", "sparsity": 0.1}
    )
    for search, milp in zip(
        *(explainer.explain_many(rows, method=m) for m in ("search", "milp")), strict=True
    ):
        assert search.status == milp.status == "optimal"
        assert search.plan.cost == close(milp.plan.cost)
        assert verdicts(model, target, search.plan.row)["met"][0]
        pd.testing.assert_series_equal(search.plan.row.dtypes, data.dtypes)


@pytest.mark.parametrize(
    ("name", "table", "final"),
    [
        ("german_credit", "german_credit", LogisticRegression()),
        ("heloc", "fico_heloc", LogisticRegression()),
        ("rent", "brazil_rent", Ridge()),
    ],
)
def test_the_example_specs_fit_their_tables(shared, name, table, final):
    data = pd.read_csv(shared / "data" / f"{table}.csv")
    text = OneHotEncoder(), make_column_selector(dtype_exclude="number")
    model = make_pipeline(make_column_transformer(text, remainder=StandardScaler()), final)
    model.fit(data.iloc[:, :-1], data.iloc[:, -1])
    explainer = cfsolve.Explainer(model, data, Path(__file__).parents[1] / "specs" / f"{name}.yaml")
    statuses = {result.status for result in explainer.explain_many(data.head(20))}
    assert "optimal" in statuses and statuses <= {"already_met", "optimal", "infeasible"}
