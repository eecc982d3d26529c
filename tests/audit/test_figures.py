"""Approval rates, moves and reasons by group, each against a count made here."""

import json
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.stats import binomtest
from sklearn.tree import DecisionTreeClassifier

import cfsolve
from cfsolve.audit import intervals, principal
from cfsolve.audit.folder import Folder
from cfsolve.report.page import _ticks
from tests.audit.portfolio import INPUTS, SPEC, contents, edit_json


def approved(model, table):
    return pd.Series(model.predict_proba(table[INPUTS])[:, 1] >= 0.6, table.index)


def test_approval_rates_and_their_ratio_to_the_largest_group(audit, model, table):
    rates = approved(model, table).groupby(table["sex"]).mean()
    reference, other = audit.summary["groups"]
    assert reference["group"] == table["sex"].mode()[0]
    for group in (reference, other):
        assert group["approval_rate"]["value"] == pytest.approx(rates[group["group"]])
    ratio = rates[other["group"]] / rates[reference["group"]]
    assert other["adverse_impact_ratio"]["value"] == pytest.approx(ratio)
    assert f"adverse-impact ratio is <b>{ratio:.2f}" in audit.report.read_text("utf-8")


@pytest.mark.parametrize("counts", [(30, 90, 50, 80), (0, 9, 4, 7), (5, 5, 1, 30), (8, 8, 6, 6)])
def test_a_ratios_ends_are_where_the_difference_touches_zero(counts):
    k, n, j, m = counts
    (a_low, a_high), (b_low, b_high) = (
        binomtest(*each).proportion_ci(method="wilson") for each in ((k, n), (j, m))
    )
    a, b = k / n, j / m
    low = brentq(lambda r: a - r * b - np.hypot(a - a_low, r * (b_high - b)), 0, 1e4)
    high = brentq(lambda r: a - r * b + np.hypot(a_high - a, r * (b - b_low)), a / b, 1e4)
    found = intervals.ratio(intervals.share(k, n), intervals.share(j, m))
    assert [*found.values()] == pytest.approx([a / b, low, high], abs=1e-9)
    assert intervals.ratio(intervals.share(k, n), intervals.share(0, m))["value"] is None


def test_moves_and_reasons_are_those_of_each_groups_rows(audit, explainer, model, table):
    for group in audit.summary["groups"]:
        denied = table[~approved(model, table) & (table["sex"] == group["group"])]
        plans = [result.plan for result in explainer.explain_many(denied) if result.plan]
        assert len(group["moves"]) == 2
        for move in group["moves"]:
            pairs = [p.changes[move["feature"]] for p in plans if move["feature"] in p.changes]
            assert move["direction"] == SPEC["features"][move["feature"]]["direction"]
            assert move["plans"] == len(pairs)
            assert move["median"]["value"] == np.median([abs(new - old) for old, new in pairs])
        given = Counter(x.code for row in explainer.reasons_many(denied) for x in row.principal)
        assert {each["code"]: each["rows"] for each in group["reasons"]["principal"]} == given


def test_several_columns_a_chosen_group_and_captions(explainer, model, table, verify, tmp_path):
    rows, title = table.iloc[:40], "<script>四半期</script>"
    asked = {"by": ["sex", "late"], "out": tmp_path, "title": title, "model_name": "<b>v2"}
    audit = explainer.audit(rows, against=["f", "0"], **asked)
    rates = approved(model, rows).groupby([rows["sex"], rows["late"]]).mean()
    ratios = {
        tuple(g["group"]): g["adverse_impact_ratio"]["value"] for g in audit.summary["groups"]
    }
    assert ratios == pytest.approx((rates / rates["f", 0]).to_dict())
    assert audit.results[["sex", "late"]].values.tolist() == rows[["sex", "late"]].values.tolist()
    page = audit.report.read_text("utf-8")
    assert "&lt;script&gt;四半期" in page and "&lt;b&gt;v2" in page and "<script" not in page
    verdict = verify(tmp_path, rows=rows)
    assert verdict.proved and not verdict.unproved and "the title" in str(verdict.unchecked)
    assert "counted in the group" in verify(tmp_path, rows=rows.assign(sex="f")).failure

    # One value names the largest group that has it, and the folder keeps its certificates.
    before = audit.certificate(0).stat().st_mtime_ns
    sizes = rows[rows["sex"] == "m"]["late"].value_counts()
    sex, late = explainer.audit(rows, against="m", **asked).summary["groups"][0]["group"]
    assert sex == "m" and sizes[late] == sizes.max()
    assert audit.certificate(0).stat().st_mtime_ns == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"against": "f"}, "Give `by` too"),
        ({"by": "sex", "against": "x"}, "no row has as its 'sex'"),
        ({"by": ["late", "debt"], "against": 1}, "several columns"),
        ({"by": ["sex", "SEX"]}, "twice"),
        ({"title": "x" * 201}, "at most 200"),
    ],
)
def test_bad_choices_write_nothing(explainer, tmp_path, options, message):
    with pytest.raises(cfsolve.UsageError, match=message):
        explainer.audit(out=tmp_path / "audit", **options)
    assert not (tmp_path / "audit").exists()


FORGERIES = {
    "approval_rate": lambda group: group["approval_rate"].update(value=0.5),
    "adverse_impact_ratio": lambda group: group["adverse_impact_ratio"].update(low=0.01),
    "moves": lambda group: group["moves"][0]["median"].update(value=0.5),
    "reasons": lambda group: group["reasons"]["principal"].pop(0),
}


@pytest.mark.parametrize("figure", FORGERIES)
def test_a_forged_figure_fails_though_the_page_shows_it(copy, verify, figure):
    edit_json(copy / "summary.json", lambda summary: FORGERIES[figure](summary["groups"][1]))
    Folder(copy).redraw_report()
    assert f"at groups[1].{figure}" in verify(copy).failure


def test_a_black_boxs_reasons_are_of_a_stated_sample(model, table, tmp_path, monkeypatch):
    def box(rows):
        return model.predict_proba(rows[INPUTS])

    monkeypatch.setattr(principal, "SLOW_SAMPLE", (3, 4))
    given, rows = (box, table, {**SPEC, "inputs": INPUTS}), table.iloc[:14]
    audit = cfsolve.Explainer(*given).audit(rows, by="sex", out=tmp_path / "a", max_calls=200)
    assert [x["reasons"]["sample"] for x in (audit.summary, *audit.summary["groups"])] == [3, 2, 2]
    assert re.search("sample of 3 of.*estimated", audit.report.read_text("utf-8"), re.S)
    assert cfsolve.verify(audit.folder, *given).ok
    audit = cfsolve.Explainer(*given).audit(rows, out=tmp_path / "b", max_calls=20)
    assert "no principal reasons here" in audit.report.read_text("utf-8")
    assert cfsolve.verify(audit.folder, *given).ok


def test_deep_trees_are_compared_with_a_part_of_the_reference(tmp_path):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.integers(0, 9, (5000, 30))).add_prefix("x")
    tree = DecisionTreeClassifier(random_state=0).fit(data, random.integers(0, 2, 5000))
    given = tree, data, {"target": {"class": 1}, "features": {"x0": {}}}
    audit = cfsolve.Explainer(*given).audit(data.head(80), out=tmp_path)
    basis, reasons = audit.summary["reasons_basis"], audit.summary["reasons"]
    assert basis["reference_rows"] > basis["reference_used"] == 200 and reasons["sample"] == 30
    assert "200, evenly spread, of" in audit.report.read_text("utf-8")
    assert cfsolve.verify(tmp_path, *given).proved


def test_an_audit_of_the_declined_alone_has_no_ratio(explainer, model, table, tmp_path):
    audit = explainer.audit(table[~approved(model, table)].iloc[:9], by="sex", out=tmp_path)
    assert {group["adverse_impact_ratio"]["value"] for group in audit.summary["groups"]} == {None}
    assert "there are no ratios" in contents(tmp_path)["report.html"].decode()
    assert json.loads(contents(tmp_path)["audit.json"])["model_name"].startswith("GradientBoosting")


def test_the_lead_finds_a_gap_behind_the_largest_and_the_smallest_group(
    explainer, model, table, tmp_path
):
    is_met = approved(model, table)
    counts = {"most": (12, 12), "ahead": (20, 1), "few": (0, 1), "behind": (1, 20)}
    rows = pd.concat(
        table[is_met == side].head(count).assign(team=team)
        for team, both in counts.items()
        for side, count in zip((True, False), both, strict=True)
    )
    audit = explainer.audit(rows, by="team", out=tmp_path)
    page = re.sub("<.*?>", "", audit.report.read_text("utf-8"))
    assert re.search(r"lowest adverse-impact ratio is 0.00 .*, for few", page)
    assert re.search(r"most surely below 1 is 0.10 .*, for behind", page)
    assert re.search(r"Against ahead, with 21 rows, most itself has a ratio of 0.5[23] \(0.3", page)
    assert "most itself has a ratio of 0.5" in str(audit)


def test_ticks_are_round():
    assert _ticks(137, 4, 1) == [0, 50, 100, 150] and _ticks(2, 4, 1) == [0, 1, 2]
    assert _ticks(0.6, 5) == pytest.approx([0, 0.2, 0.4, 0.6])
