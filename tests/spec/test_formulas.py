"""Each fault in a formula gets one message, with the file, the line and the spot."""

import json

import numpy as np
import pandas as pd
import pytest

import cfsolve
from cfsolve.proof.fingerprints import spec_fingerprint
from cfsolve.spec import load_spec

DATA = pd.DataFrame({"debt": np.arange(1, 41), "income": 50 + np.arange(40) ** 2 % 37})
DATA = DATA.assign(dti=DATA.debt / DATA.income, twice=2 * DATA.debt, town=["a", "b"] * 20)


def written(folder, entry, more=""):
    path = folder / "spec.yaml"
    path.write_text(f"target: {{at_least: 1}}\nfeatures:\n  debt: {{}}\n  dti: {entry}\n{more}")
    return path


def refusal(path):
    with pytest.raises(cfsolve.SpecError) as caught:
        cfsolve.Explainer(lambda rows: rows.dti.to_numpy(), DATA, path)
    return str(caught.value)


@pytest.mark.parametrize(
    ("formula", "words", "spot"),
    [
        ("debt ^ 2", "a ** 2", "^ 2"),
        ("2 * (debt / income", "not closed", "(debt"),
        ("round(debt / income, 2", "not closed", "(debt"),
        ("debt / income)", "parentheses", ")"),
        ("debt / incme", "Did you mean 'income'", "incme"),
        ("debt / town", "is a category", "town"),
        ("debt / 'income'", "backticks", "'income'"),
        ("1 + dti", "'dti' needs 'dti'", "dti"),
        ("12", "never change", "12"),
        ("old(debt)", "outside old()", "old"),
        ("ln(debt)", "Write log(x)", "ln"),
        ("debt // 12", "floor(a / b)", "/ 12"),
        ("dti = debt / income", "right-hand side", "= debt"),
        ("debt if income else 0", "no conditions", "if"),
        ("round(debt, 1.5)", "whole digits", "round"),
        ("(" * 40 + "debt" + ")" * 40, "over 32 deep", "("),
    ],
)
def test_a_fault_is_pointed_at(tmp_path, formula, words, spot):
    path = written(tmp_path, json.dumps({"formula": formula}))
    first, text, caret = refusal(path).splitlines()
    assert first.startswith(f"{path}, line 4, features.dti.formula: ") and words in first
    assert text[caret.index("^") :].startswith(spot)


@pytest.mark.parametrize(
    ("entry", "more", "words"),
    [
        ('{formula: "%s1"}' % ("debt + " * 800), "", "at most 5,000 characters"),
        ('{formula: "debt / income", step: 1}', "", "dti.step: The formula alone"),
        ('{formula: "debt / income", follows: {debt: 1}}', "", "dti.follows: The formula alone"),
        ("{formula: [debt]}", "", "Expected a formula in quotes"),
        ('{formula: "2 * debt / income"}', "", "in only 0 of 40 rows. The worst is row 38"),
        ('{formula: "twice"}', '  twice: {formula: "dti"}', "needs 'twice'"),
    ],
    ids=["long", "step", "follows", "list", "wrong", "cycle"],
)
def test_other_faults_give_the_line(tmp_path, entry, more, words):
    message = refusal(written(tmp_path, entry, more))
    assert "spec.yaml, line 4, " in message and words in message


def test_a_formula_survives_a_dict_and_a_certificate(tmp_path):
    path = written(tmp_path, "{formula: debt / `income`}", "independent: [twice]")
    features = {"debt": {}, "dti": {"formula": "debt / `income`"}}
    given = {"target": {"at_least": 1}, "features": features, "independent": ["twice"]}
    stored = json.loads(json.dumps(load_spec(path).to_dict()))
    assert stored["features"] == features and load_spec(stored) == load_spec(given)
    assert spec_fingerprint(stored) == spec_fingerprint(load_spec(given).to_dict())

    def model(rows):
        return 3 * rows.dti.to_numpy()

    cfsolve.Explainer(model, DATA, path).certify(DATA.iloc[[2]]).save(tmp_path / "c.json")
    assert cfsolve.verify(tmp_path / "c.json", model, DATA, given).ok
    features["dti"] = {"formula": "1 * debt / income"}
    assert "another spec" in cfsolve.verify(tmp_path / "c.json", model, DATA, given).failure
