"""The spec's `labels` and `reasons`, from the file to every display."""

import json

import pytest
from sklearn.linear_model import LogisticRegression

import cfsolve
from cfsolve.display.names import with_unit
from cfsolve.display.terminal import records_text
from cfsolve.spec import load_spec
from tests.models.battery import table

DATA, OUTCOMES = table(0, "labels", text="str")
MODEL = LogisticRegression().fit(DATA.drop(columns="home"), OUTCOMES)
SPEC = {
    "target": {"class": "good", "at_least": 0.6},
    "features": {"income": {"direction": "up", "max_change": 2}},
    "labels": {
        "Income": {"name": "Pay <i>", "unit": "$"},
        "home": "Housing",
        "good": "Approved",
    },
}


@pytest.mark.parametrize(
    ("number", "unit", "text"),
    [
        (7500.0, "$", "$7,500"),
        (-7500.5, "R$", "-R$7,500.50"),
        (24, "months", "24 months"),
        (1, "months", "1 month"),
        (28.3, "%", "28.3%"),
        (1e-5, "", "0.00001"),
        (1200, "{} €", "1,200 €"),
    ],
)
def test_a_value_with_its_unit(number, unit, text):
    assert with_unit(number, unit) == text


def test_every_display_uses_the_labels_and_data_keeps_its_names(tmp_path):
    explainer = cfsolve.Explainer(MODEL, DATA, SPEC)
    results = {each.status: each for each in explainer.explain_many(DATA[:30])}
    result, blocked = results["optimal"], DATA.loc[[results["infeasible"].index]]
    old, new = result.plan.changes["income"]
    assert ["Pay", "<i>", f"${old}", f"${new}", f"+${new - old}"] in map(
        str.split, str(result).splitlines()
    )
    assert "P(Approved) ≥ 0.6" in str(result) and "Pay &lt;i&gt;" in result._repr_html_()
    assert not any(word in json.dumps(result.to_dict()) for word in ("Pay", "Approved"))
    (loosening,) = explainer.why_not(blocked).loosenings
    assert loosening.text == (
        f"Pay <i> would have to rise by ${loosening.needed}; the spec allows $2"
    )
    frontier = explainer.frontier(blocked)
    assert cfsolve.plot_frontier(frontier).axes[0].get_ylabel() == "P(Approved)"
    assert "Pay <i> $" in records_text(["changes"], frontier.to_dict("records"), frontier.attrs)
    assert "Pay <i>" in str(explainer.reasons(blocked))
    explainer.audit(DATA[:30], by="home", out=tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8").partition("<h3>The spec")[0]
    assert all(text in page for text in ("Pay &lt;i&gt;", "by Housing", "P(Approved)"))
    assert "income" not in page
    assert cfsolve.verify(tmp_path, MODEL, DATA, SPEC, rows=DATA[:30]).proved


def test_the_keys_are_stored_only_when_given():
    bare = {"target": SPEC["target"], "features": {}}
    assert load_spec(bare | {"labels": {}, "reasons": []}).to_dict() == bare
    full = SPEC | {"reasons": [{"code": "07", "text": "Low pay", "features": ["income"]}]}
    assert load_spec(full).to_dict() == full


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("labels:\n  incme: Pay", "line 4.*Did you mean 'income'"),
        ("labels:\n  god: Fine", "line 4.*Did you mean 'good'"),
        ("labels:\n  good: {unit: $}", "line 4.*A class has no unit"),
        ("labels:\n  debt: {units: $}", "line 4.*Did you mean 'unit'"),
        ("labels:\n  debt: A\n  Debt: B", "line 5.*names the same"),
        ("labels:\n  debt:", "line 4.*empty"),
        ("labels: [debt]", "line 3.*Expected lines"),
        ("reasons:\n- {code: A, text: B, features: [dept]}", "line 4.*Did you mean 'debt'"),
        ("reasons:\n- {code: A, text: B, c, features: debt}", "line 4.*comma in quotes"),
        ("reasons:\n- {text: B, features: debt}", "line 4.*code: This is missing"),
        ("reasons:\n- {code: A, text: B}", "line 4.*List the columns"),
        ("reasons:" + "\n- {code: A, text: B, features: debt}" * 2, "line 5.*Two reasons"),
        ("reasons:\n- {code: A, text: B, features: [debt, Debt]}", "line 4.*under A already"),
    ],
)
def test_faults_give_their_line(lines, message, tmp_path):
    (tmp_path / "s.yaml").write_text(f"target: {{class: good}}\nfeatures: {{}}\n{lines}\n")
    with pytest.raises(cfsolve.SpecError, match=message):
        cfsolve.Explainer(MODEL, DATA, tmp_path / "s.yaml")
