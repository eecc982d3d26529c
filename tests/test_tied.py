"""Tied columns are refused, with a line that can be pasted; followers keep to what is possible."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from typer.testing import CliRunner

import cfsolve
from cfsolve.cli.app import app
from cfsolve.problem.relations import Sample, find_relations
from cfsolve.spec import load_spec
from tests.stored.before_formulas import given
from tests.stored.regenerate import STORED


def loans(count=600, others=0):
    rng = np.random.default_rng(3)
    income = rng.lognormal(10.5, 0.5, count).round(-2)
    columns = {
        "income": income,
        "debt": (income * rng.gamma(2, 0.1, count)).round(),
        "loan": rng.lognormal(9, 0.7, count).round(-1),
        "kids": rng.poisson(1, count),
        "fee": rng.gamma(2, 50, count).round(2),
        "limit": rng.integers(0, 8, count) * 500,
    }
    noise = pd.DataFrame(rng.lognormal(3, 1, (count, others)).round(1)).add_prefix("z")
    return pd.DataFrame(columns).join(noise)


def model(rows):
    return rows.fillna(0).sum(axis=1).to_numpy(dtype=float)


def refusal(data, features, **more):
    try:
        cfsolve.Explainer(model, data, {"target": {"at_least": 1}, "features": features, **more})
    except cfsolve.SpecError as error:
        return str(error)
    return ""


def some(t, share):
    return np.random.default_rng(5).random(len(t)) < share


FORMS = {
    "debt / income": lambda t: (t.debt / t.income).mask(some(t, 0.3)).astype("float32"),
    "round(1200 * fee / income, 2)": lambda t: (t.fee / (t.income / 12) * 100).round(2),
    "round(100 * debt / income, 0)": lambda t: (100 * t.debt / t.income).round(),
    "round((debt + loan) / income, 3)": lambda t: ((t.debt + t.loan) / t.income).round(3),
    "round(income / (kids + 1), 0)": lambda t: (t.income / (t.kids + 1)).round(),
    "round(fee / limit, 3)": lambda t: (t.fee / t.limit).replace(np.inf, 0).round(3),
    "round(loan / income, 3)": lambda t: (t.loan / t.income).round(3).mask(some(t, 0.2), -999),
    "loan / income": lambda t: (t.loan / t.income).mask(some(t, 0.02), t.fee),
    "log1p(debt)": lambda t: np.log1p(t.debt),
    "log(income) / log(10)": lambda t: np.log10(t.income),
    "income - debt": lambda t: t.income - t.debt,
    "debt + loan + fee + limit": lambda t: t.debt + t.loan + t.fee + t.limit,
    "floor(income / 12)": lambda t: t.income // 12,
    "min(round(debt / loan, 3), 1)": lambda t: (t.debt / t.loan).clip(upper=1).round(3),
    "max(min(debt / income, 0.3), 0.1)": lambda t: (t.debt / t.income).clip(0.1, 0.3),
    "max(debt - loan, 0)": lambda t: (t.debt - t.loan).clip(0),
    "floor(100 * (debt / loan)) / 100": lambda t: np.floor(100 * (t.debt / t.loan)) / 100,
    "round(1.0837 * loan, 2)": lambda t: (1.0837 * t.loan).round(2),
}


@pytest.mark.parametrize("others", [0, 60])
@pytest.mark.parametrize("formula", FORMS)
def test_the_printed_line_can_be_pasted(formula, others, tmp_path):
    data, path = loans(others=others).assign(y=FORMS[formula]), tmp_path / "spec.yaml"
    free = {name: {} for name in ("income", "debt", "loan", "fee")}
    (line,) = [line for line in refusal(data, free).splitlines() if line.startswith("  ")]
    assert line.startswith(f'  y: {{formula: "{formula}"')
    entries = "".join(f"  {name}: {{}}\n" for name in free)
    path.write_text(f"target: {{at_least: 1}}\nfeatures:\n{entries}{line}\n")
    cfsolve.Explainer(model, data, path)


def test_only_a_spec_that_would_break_the_tie_is_refused():
    data = loans().assign(dti=lambda t: t.debt / t.income)
    data = data[["dti", *data.columns[:-1]]]
    for features in ({"income": {}}, {"dti": {}}, {"debt": {}, "dti": {"fixed": True}}, "all"):
        assert 'dti: {formula: "debt / income"}' in refusal(data, features)
    assert "dti: {" in refusal(data, {"dti": {}}, inputs=["dti", "loan"])
    assert not refusal(data, {"loan": {}})
    assert not refusal(data, {"income": {}}, inputs=["income", "debt"])
    assert not refusal(data.head(12), {"income": {}})
    assert not refusal(data, {"income": {}}, independent=["dti"])
    assert not refusal(data, {"income": {}, "debt": {"formula": "dti * income"}})
    assert "independent[0]: The data has no column 'dit'" in refusal(data, {}, independent=["dit"])


def test_a_follower_or_an_equality_rule_settles_a_total():
    data = loans().assign(total=lambda t: t.debt + t.loan)
    assert "total: {" in refusal(data, {"debt": {}, "total": {}}, rules=["total >= debt + loan"])
    assert not refusal(data, {"debt": {}, "total": {}}, rules=["total == debt + loan"])
    assert not refusal(data, {"debt": {}, "total": {"follows": {"debt": 1}}})


def test_an_equation_under_a_condition_settles_nothing():
    data = loans().assign(total=lambda t: t.debt + t.loan)
    rule = "if kids > 2 then total == debt + loan"
    assert "total: {" in refusal(data, {"debt": {}, "total": {}}, rules=[rule])


def test_a_formula_with_old_or_a_follower_settles_a_ratio():
    data = loans().assign(dti=lambda t: (t.debt / t.income).round(7))
    for dti in ({"formula": "old(dti) * old(income) / income"}, {"follows": {"income": -1e-7}}):
        assert not refusal(data, {"income": {}, "dti": dti})


def test_a_tied_column_that_only_the_spec_reads_is_refused():
    data = loans().assign(dti=lambda t: t.debt / t.income, capped=lambda t: t.dti.clip(0, 0.2))
    capped = {"formula": "min(dti, 0.2)", "max": 0.1}
    assert "dti: {" in refusal(data, {"income": {}}, inputs=["income"], rules=["dti <= 0.1"])
    assert "dti: {" in refusal(data, {"income": {}, "capped": capped}, inputs=["income"])


@pytest.mark.parametrize(
    ("entry", "cure"),
    [
        ("{formula: round(debt / income, 2)}", "Put the formula in quotes"),
        ("{formula: 'round(debt / income; 2)'}", "Put a comma"),
        ("{follows: {months: 1/12}}", r"floor\(\(months - old\(months\)\) / 12\)"),
    ],
)
def test_a_slip_of_the_pen_gets_its_cure(entry, cure, tmp_path):
    (path := tmp_path / "spec.yaml").write_text(f"target: {{class: 1}}\nfeatures:\n  y: {entry}\n")
    with pytest.raises(cfsolve.SpecError, match=f"line 3.*{cure}"):
        load_spec(path)


def test_settling_one_column_does_not_hide_another():
    data = loans().assign(owed=lambda t: t.debt + t.loan)
    data = data.assign(part=(data.debt / data.owed).round(7))
    for owed in ({"formula": "debt + loan"}, {"follows": {"debt": 1}}):
        assert "  part: {" in refusal(data, {"debt": {}, "owed": owed})
    assert "  part: {" in refusal(data, {"debt": {}, "owed": {}}, rules=["owed == debt + loan"])
    assert "  part: {" in refusal(data, {"debt": {}}, independent=["owed"])


def test_a_chain_through_a_column_that_the_model_does_not_read():
    data = loans().assign(owed=lambda t: t.debt + t.loan + t.fee)
    data = data.rename(columns={"fee": "set-up fee"}).assign(size=np.log(data.owed))
    message = refusal(data, {"debt": {}}, inputs=["size"])
    assert 'owed: {formula: "debt + loan + `set-up fee`"}' in message
    assert 'size: {formula: "log(owed)"}' in message


def test_a_worker_does_not_test_again():
    data = loans().assign(dti=lambda t: t.debt / t.income)
    spec = {"target": {"at_least": 1}, "features": {"income": {}}, "inputs": ["income", "debt"]}
    explainer = cfsolve.Explainer(model, data, spec | {"independent": ["dti"]})
    assert list(pickle.loads(pickle.dumps(explainer.domain)).table) == ["income", "debt"]


def test_public_tables_raise_no_alarm(shared):
    for path in (shared / "data").glob("*.csv*"):
        assert not find_relations(Sample(pd.read_csv(path), {})), path.name


def test_init_writes_live_formulas(tmp_path):
    loans().assign(dti=lambda t: (t.debt / t.income).round(3)).to_csv(
        tmp_path / "d.csv", index=False
    )
    text = CliRunner().invoke(app, ["init", "--data", str(tmp_path / "d.csv")]).stdout
    (tmp_path / "s.yaml").write_text(text.replace("{class: }", "{at_least: 1}"))
    features = load_spec(tmp_path / "s.yaml").to_dict()["features"]
    assert features == {"dti": {"formula": "round(debt / income, 3)"}}


def test_a_follower_stays_at_or_above_zero_unless_min_says_otherwise():
    estimator, data, spec = given("follower")
    row = {"income": 12, "debt": 2}
    assert cfsolve.Explainer(estimator, data, spec).explain(row).status == "infeasible"
    spec["features"]["debt"]["min"] = -100
    assert cfsolve.Explainer(estimator, data, spec).explain(row).plan.changes["debt"] == (2, -21)


@pytest.mark.parametrize(("rate", "most"), [(0.0833, 24), (1 / 12, 24), (1 / 12, "50%")])
def test_a_rate_that_freezes_its_driver_shows_the_formula(rate, most):
    data = pd.DataFrame({"months": np.arange(50), "age": 20 + np.arange(50) ** 2 % 31})
    features = {"months": {"max_change": most}, "age": {"follows": {"months": rate}}}
    formula = "old(age) + floor((months - old(months)) / 12)"
    assert f'age: {{formula: "{formula}"}}' in refusal(data, features)
    assert not refusal(data, features | {"age": {"follows": {"months": 0.125}}})
    spec = {"target": {"at_least": 30.5}, "features": features | {"age": {"formula": formula}}}
    explainer = cfsolve.Explainer(LinearRegression().fit(data, data.age), data, spec)
    changes = explainer.explain({"months": 30, "age": 30}).plan.changes
    assert changes == {"months": (30, 42), "age": (30, 31)}


OLD = STORED / "before-formulas"


@pytest.mark.parametrize(("name", "words"), [("follower", "never negative"), ("group", "one-hot")])
def test_version_1_verifies_unless_its_plan_is_impossible(name, words):
    assert cfsolve.verify(OLD / f"{name}-sound.json", *given(name)).proved
    assert words in cfsolve.verify(OLD / f"{name}-broken.json", *given(name)).failure


def test_an_audit_of_version_1_with_a_follower_verifies():
    assert cfsolve.verify(OLD / "follower-audit", *given("follower")).proved


@pytest.mark.parametrize("file", ["tied-broken.json", "tied-audit"])
def test_version_1_names_tied_columns_as_not_confirmed(file):
    verdict = cfsolve.verify(OLD / file, *given("tied"))
    assert verdict.ok and not verdict.proved and "'burden' is tied" in verdict.unproved[0]


def test_version_2_with_tied_columns_is_refused(tmp_path):
    estimator, data, spec = given("tied")
    # Without the debt, the table does not show the tie.
    spec["inputs"], narrow = ["income", "burden"], data[["income", "burden"]]
    estimator = LinearRegression().fit(narrow, data.income)
    cfsolve.Explainer(estimator, narrow, spec).certify(narrow.iloc[[0]]).save(tmp_path / "c.json")
    assert cfsolve.verify(tmp_path / "c.json", estimator, narrow, spec).proved
    with pytest.raises(cfsolve.SpecError, match="burden: .formula"):
        cfsolve.verify(tmp_path / "c.json", estimator, data, spec)
