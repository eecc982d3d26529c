"""Reasons as a lender uses them: codes, references, batches, files and the command."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

import cfsolve
from cfsolve.cli.app import app
from tests.models.battery import table
from tests.reasons.definition import shapley

DATA, OUTCOMES = table(0, "labels", rows=1200)
MODEL = LogisticRegression().fit(DATA, OUTCOMES)
SPEC = {"target": {"class": "good"}, "features": {}}
WORST = pd.DataFrame({"income": [1], "debt": [0.7], "years": [3]})
CODES = [{"code": "=R1", "text": "<b>Means</b> 低い", "features": ["Income", "debt"]}]


@pytest.fixture(scope="module")
def explainer():
    return cfsolve.Explainer(MODEL, DATA, SPEC | {"reasons": CODES})


def test_codes_sum_their_factors_and_leave_none_out(explainer):
    found = explainer.reasons(WORST, reference="all")
    true = MODEL.coef_[0] * (WORST.iloc[0] - DATA.mean())
    assert [(r.code, r.features, r.contribution) for r in found.principal] == [
        ("=R1", ("income", "debt"), pytest.approx(true.income + true.debt)),
        ("years", ("years",), pytest.approx(true.years)),
    ]
    assert len(explainer.reasons(WORST, top=1).principal) == 1
    assert explainer.reasons(DATA[:1], reference=WORST).principal == ()
    assert "<b>Means</b> 低い" in str(found) and "<b>" not in found._repr_html_()
    assert json.loads(json.dumps(found.to_dict()))["values"]["debt"] == 0.7


@pytest.mark.parametrize("rows", [1200, 100, 20])
def test_the_cutoff_is_the_nearest_tenth_of_the_accepted_and_at_least_30(rows):
    data = DATA[:rows] + np.random.default_rng(0).normal(0, 0.01, (rows, 3))
    margins = pd.Series(MODEL.decision_function(data))
    accepted = margins[margins > 0]
    near = accepted.nsmallest(max(30, -(-len(accepted) // 10)))
    found = cfsolve.Explainer(MODEL, data, SPEC).reasons(WORST)
    assert found.reference_rows == len(near)
    assert found.contributions.sum() == pytest.approx(
        MODEL.decision_function(WORST)[0] - near.mean()
    )


def test_trees_use_every_row_of_a_long_reference_and_of_a_long_batch():
    model = GradientBoostingClassifier(n_estimators=5).fit(DATA, OUTCOMES)
    found = cfsolve.Explainer(model, DATA, SPEC).reasons_many(DATA, reference="all")
    true = shapley(model.decision_function, DATA[-1:], DATA)
    assert found[-1].contributions.tolist() == pytest.approx(true.tolist(), abs=1e-12)


def test_a_bad_row_fails_alone_and_the_table_is_safe(explainer, tmp_path):
    rows = pd.concat([WORST] * 3).astype(object).set_axis(["=1+1", "b", "c"])
    rows.loc["b", "income"], rows.loc["c", "debt"] = "lots", np.nan
    found = explainer.reasons_many(rows)
    assert [each.method for each in found] == ["exact", "error", "error"]
    assert "'lots'" in str(found) and "'lots'" in found[1]._repr_html_().replace("&#39;", "'")
    with pytest.raises(cfsolve.DataError, match="lots"):
        explainer.reasons(rows.loc[["b"]])
    found.save(tmp_path / "r.csv")
    line = pd.read_csv(tmp_path / "r.csv").iloc[0]
    assert (line["index"], line.reason_1_code) == ("'=1+1", "'=R1")
    assert line["contribution:debt"] == pytest.approx(found[0].contributions["debt"])
    found.save(tmp_path / "r.parquet")
    assert pd.read_parquet(tmp_path / "r.parquet").reason_1_code.iloc[0] == "=R1"
    explainer.reasons_many(DATA[:0]).save(tmp_path / "none.csv")
    assert pd.read_csv(tmp_path / "none.csv").empty


def test_a_result_holds_nothing_of_other_rows(explainer):
    rows = pd.concat([WORST, WORST.assign(debt=0.123456)])
    first = explainer.reasons_many(rows, reference=DATA.assign(debt=0.654321))[0]
    parcel = pickle.dumps(first)
    assert len(parcel) < 2000 and first._contributions.base is None
    assert str(pickle.loads(parcel)) == str(first)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 0}, "`top` is 0"),
        ({"reference": "mean"}, "'cutoff', 'all' or a table"),
        ({"reference": DATA[:0]}, "reference has no rows"),
        ({"reference": DATA[["income"]]}, "In the reference: Column 'debt' is missing"),
        ({"reference": WORST.assign(debt=np.nan)}, "In row 0 of the reference"),
    ],
)
def test_bad_options_name_their_cure(explainer, options, message):
    with pytest.raises(cfsolve.CfsolveError, match=message):
        explainer.reasons(WORST, **options)


def test_rows_that_the_model_cannot_take_are_no_reference():
    data = DATA.assign(debt=DATA.debt.mask(DATA.index % 3 == 0))
    found = cfsolve.Explainer(MODEL, data, SPEC).reasons(WORST, reference="all")
    true = MODEL.coef_[0] * (WORST.iloc[0] - data.dropna().mean())
    assert found.reference_rows == 800
    assert found.contributions.tolist() == pytest.approx(true.tolist())


def test_with_nobody_accepted_there_is_no_cutoff():
    with pytest.raises(cfsolve.DataError, match="reference 'all'"):
        cfsolve.Explainer(MODEL, WORST, SPEC).reasons(WORST)


def test_the_command(explainer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    skops.io.dump(MODEL, "m.skops")
    DATA.to_csv("d.csv", index=False)
    (tmp_path / "s.yaml").write_text(json.dumps(SPEC | {"reasons": CODES}))
    (tmp_path / "rows.csv").write_text("income,debt,years\n1,0.7,-2\nlots,0,0\n")

    def run(more):
        return CliRunner().invoke(app, f"reasons --model m.skops --data d.csv --spec s.yaml {more}")

    one = run("--row 3 --json --reference d.csv")
    assert json.loads(one.stdout) == explainer.reasons(DATA[3:4], reference=DATA).to_dict()
    assert run("--rows rows.csv --out r.csv").exit_code == 3
    assert pd.read_csv("r.csv").method.tolist() == ["exact", "error"]
    assert "is an input" in run("--rows rows.csv --out rows.csv").stderr
    assert "End its name in .csv" in run("--row 0 --out r.xls").stderr


def test_a_formulas_column_is_a_factor_of_its_own():
    data = DATA.assign(ratio=DATA.debt / DATA.income)
    model = LogisticRegression().fit(data, OUTCOMES)
    features = {"debt": {}, "ratio": {"formula": "debt / income"}}
    asked = cfsolve.Explainer(model, data, SPEC | {"features": features})
    found = asked.reasons(data[:1], reference="all")
    true = model.coef_[0] * (data.iloc[0] - data.mean())
    assert found.contributions.to_dict() == pytest.approx(true.to_dict())


def test_a_sampled_contribution_within_its_noise_is_no_reason():
    """`b` has no effect on average over the reference, but has in any sample of it."""
    table = pd.DataFrame({"a": np.arange(400) % 4, "b": np.repeat([-1.0, 1.0], 200)})
    table["c"] = np.arange(400) // 4 % 2 * 2 - 1.0
    spec = {"target": {"at_least": 1}, "features": {}}
    explainer = cfsolve.Explainer(lambda t: t.a + t.b * t.c**2 * (t.a + 1), table, spec)
    row = {"a": 0, "b": 0.0, "c": 1.0}
    found = [explainer.reasons(row, reference="all", max_calls=400, seed=s) for s in range(8)]
    doubtful = [x for x in found if -2 * x.errors["b"] < x.contributions["b"] < 0]
    assert doubtful and all([r.code for r in x.principal] == ["a"] for x in doubtful)
