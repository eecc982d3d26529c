"""`or_more` as a user meets it, on a model with a dip, and forged claims about it."""

import copy
import json

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from typer.testing import CliRunner

import cfsolve
from cfsolve.cli.app import app
from cfsolve.errors import UsageError
from cfsolve.proof import Verifier
from cfsolve.recourse import or_more
from cfsolve.recourse.case import Found

DATA = pd.DataFrame([(x, y) for x in range(0, 30_001, 1000) for y in range(3)], columns=["x", "y"])
FEATURES = {"x": {"step": 1000}}
SPEC = {"target": {"at_least": 0.5}, "features": FEATURES, "independent": ["x", "y"]}
ROW = DATA.iloc[[0]]


def dipping(frame):
    """Accepts from 5,000 on, but for 12,000 to 19,000."""
    return ((frame.x >= 5000) & ~frame.x.between(12_000, 19_000)) * 1.0


TREE = DecisionTreeRegressor().fit(DATA, dipping(DATA))


@pytest.fixture(scope="module")
def explainer():
    return cfsolve.Explainer(TREE, DATA, SPEC)


def failure_of(certificate, spec=SPEC):
    return Verifier(TREE, DATA, spec).check_many([json.dumps(certificate).encode()])[0].failure


def test_the_plan_lies_beyond_the_dip_and_says_how_far_it_holds(explainer):
    plain, result = explainer.explain(ROW), explainer.explain(ROW, or_more=True)
    assert (plain.plan.changes, plain.plan.or_more) == ({"x": (0, 5000)}, False)
    assert (result.plan.changes, result.plan.or_more) == ({"x": (0, 20_000)}, True)
    assert result.plan.up_to == {"x": 30_000}
    for text in str(result), result._repr_html_():
        assert "20,000 or more" in text and "as far as x = 30,000" in text
    assert "or more" not in str(plain)
    assert explainer.explain_many(ROW, or_more=True)[0].plan == result.plan


def test_a_rule_excuses_no_failure_but_a_followers_limit_does():
    ruled = cfsolve.Explainer(TREE, DATA, SPEC | {"rules": ["x <= 10000"]})
    assert ruled.explain(ROW, or_more=True).status == "infeasible"
    features = FEATURES | {"y": {"follows": {"x": 0.001}, "max": 10}}
    followed = cfsolve.Explainer(TREE, DATA, SPEC | {"features": features, "independent": []})
    assert followed.explain(ROW, or_more=True).plan.changes["x"] == (0, 5000)


@pytest.mark.parametrize(
    ("knock_on", "keep", "limit"),
    [
        ({"follows": {"x": 0.001}, "max": 10}, (), 10_000),
        ({"formula": "old(y) + floor((x - old(x)) / 5500)", "max": 1}, (), 10_999),
        ({"formula": "old(y) + floor((x - old(x)) / 9000)"}, "y", 8999),
    ],
)
def test_the_stated_limit_is_one_that_was_tested(knock_on, keep, limit):
    """The model refuses 12,000, so the plan must not be said to hold as far as 30,000."""
    spec = {"target": SPEC["target"], "features": {"x": {"step": 1}, "y": knock_on}}
    certificate = cfsolve.Explainer(TREE, DATA, spec).certify(ROW, or_more=True, keep=keep)
    assert certificate.result.plan.up_to == {"x": limit}
    assert not failure_of(certificate.to_dict(), spec)


@pytest.mark.parametrize("options", [{"budget": 1}, {"penalty": 1}, {"or_more": "no"}])
def test_usage(explainer, options):
    with pytest.raises(UsageError, match="or_more"):
        explainer.explain(ROW, **{"or_more": True} | options)


def test_why_not_loosens_a_limit_until_a_plan_holds():
    spec = SPEC | {"features": {"x": {"step": 1000, "max": 15_000}}}
    why = cfsolve.Explainer(TREE, DATA, spec).why_not(ROW, or_more=True)
    assert (why.result.status, why.complete) == ("infeasible", True)
    assert [(each.key, each.needed) for each in why.loosenings] == [("max", 20_000)]
    assert why.loosenings[0].plan.or_more and not why.closest.or_more
    assert "does not hold" in str(why)


@pytest.mark.parametrize(("at_the_end", "needed"), [(0.631, [0.13]), (0.4, [])])
def test_why_not_finds_the_margin_at_which_a_plan_holds(at_the_end, needed):
    model = DecisionTreeRegressor().fit(DATA, dipping(DATA).where(DATA.x < 30_000, at_the_end))
    features = {"x": {"step": 1000, "max": 30_000}}
    spec = SPEC | {"target": {"at_least": 0.5, "margin": 0.2}, "features": features}
    why = cfsolve.Explainer(model, DATA, spec).why_not(ROW, or_more=True)
    assert (why.result.status, why.complete) == ("infeasible", True)
    assert [each.needed for each in why.loosenings] == needed
    assert all(each.plan.or_more for each in why.loosenings)


def test_a_black_box_is_sampled_unless_all_can_be_tried():
    explainer = cfsolve.Explainer(dipping, DATA, SPEC)
    certificate = explainer.certify(ROW, or_more=True)
    listed, sampled = certificate.result, explainer.explain(ROW, or_more=True, method="lime")
    assert (listed.status, listed.method, listed.plan.or_more) == ("optimal", "enumeration", True)
    assert Verifier(dipping, DATA, SPEC).check_many([certificate.to_json().encode()])[0].ok
    assert (sampled.status, sampled.plan.or_more) == ("feasible", False)
    assert listed.plan.changes["x"][1] == 20_000 <= sampled.plan.changes["x"][1]
    assert "sampled" in sampled.message and "Sampled" in str(sampled)


def test_a_fine_black_box_keeps_to_its_calls():
    explainer = cfsolve.Explainer(dipping, DATA, SPEC | {"features": {"x": {"step": 1}}})
    result = explainer.explain(ROW, or_more=True, max_calls=800)
    assert (result.status, result.plan.or_more) == ("feasible", False)
    assert result.model_rows <= 800 and 19_000 < result.plan.changes["x"][1] < 22_000


def test_out_of_time_the_plan_still_holds(explainer, monkeypatch):
    def stopping(*_):
        return Found(None, 0.0, False)
        yield

    monkeypatch.setattr(or_more, "_cheapest", stopping)
    certificate = explainer.certify(ROW, or_more=True)
    assert (certificate.result.status, certificate.result.plan.or_more) == ("feasible", True)
    assert certificate.result.plan.changes["x"][1] >= 20_000
    assert not failure_of(certificate.to_dict())


def test_where_rounding_blurs_the_edge_a_plan_clear_of_it_holds(monkeypatch):
    monkeypatch.setattr("cfsolve.recourse.cheapest.MOST_REJECTED", 16)  # give up sooner
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal([5e4, 2e4], [1.5e4, 8e3], (300, 2)).round(2)).add_prefix("x")
    labels = (data - data.mean()) / data.std() @ [1, -1] + rng.normal(size=300) > 0
    data = data.astype("float32")
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(data, labels)
    spec = {"target": {"class": True}, "features": {"x0": {"step": 0.0001}}}
    explainer, row = cfsolve.Explainer(model, data, spec), data.iloc[[np.argmin(data.x0)]]
    plan = explainer.explain(row, or_more=True).plan
    assert plan.or_more
    assert plan.cost == pytest.approx(explainer.explain(row).plan.cost, rel=0.01)


def with_plans(certificate, **fields):
    forged = copy.deepcopy(certificate)
    for plan in forged["result"]["plan"], *forged["result"]["plans"]:
        plan.update(fields)
    return forged


def test_a_plan_on_a_spike_cannot_be_said_to_hold(explainer):
    honest = explainer.certify(ROW, or_more=True).to_dict()
    assert not failure_of(honest)
    forged = with_plans(explainer.certify(ROW).to_dict(), or_more=True, up_to={"x": 30_000})
    assert "does not fit `or_more`" in failure_of(forged)
    forged["result"]["or_more"] = True
    assert "2 claims, with 1 proofs" in failure_of(forged)
    forged["proofs"].insert(0, honest["proofs"][0])
    assert "It is not shown that plan 1 meets the target however" in failure_of(forged)
    forged["proofs"][0]["refutations"][0]["rejected"] = [[15]]
    assert "the real model rejects a point there" in failure_of(forged)


def test_other_forgeries(explainer):
    honest = explainer.certify(ROW, or_more=True).to_dict()
    assert "other limits" in failure_of(with_plans(honest, up_to={"x": 90_000}))
    assert "does not fit `or_more`" in failure_of(with_plans(honest, or_more=False))
    plain = with_plans(honest, or_more=False, up_to={})
    plain["result"]["or_more"] = False
    del plain["proofs"][0]
    assert "any plan was asked for" in failure_of(plain)
    for failures, flaw in [
        ([[[5], [25]]], "accepts a point that the proof calls a failure"),
        ([[[5], [31]]], "not on the grid"),
        ([], "It is not shown that no plan holds"),
    ]:
        forged = copy.deepcopy(honest)
        forged["proofs"][1]["refutations"][0]["failures"] = failures
        assert flaw in failure_of(forged)


def test_the_probes_refute_a_claim_that_the_checker_lets_through(explainer, monkeypatch):
    forged = with_plans(explainer.certify(ROW).to_dict(), or_more=True, up_to={"x": 30_000})
    forged["result"]["or_more"] = True
    forged["proofs"] *= 2
    monkeypatch.setattr("cfsolve.proof.evidence.check_refutation", lambda *_: 1)
    assert "It is false that plan 1 meets the target however" in failure_of(forged)


def test_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("data.csv", index=False)
    pd.to_pickle(TREE, "model.pkl")
    (tmp_path / "spec.yaml").write_text(yaml.safe_dump(SPEC))

    def run(*words):
        files = "--model=model.pkl", "--trust-pickle", "--data=data.csv", "--spec=spec.yaml"
        return CliRunner().invoke(app, [*words, *files], catch_exceptions=False)

    warning = "with x = 12000, prediction = 0. --or-more finds"
    assert warning in run("explain", "--row=0").stdout
    assert "does not hold" not in run("explain", "--row=57").stdout
    assert "20,000 or more" in run("explain", "--row=0", "--or-more").stdout
    assert json.loads(run("explain", "--row=0", "--or-more", "--json").stdout)["plan"]["or_more"]
    DATA.iloc[[0, 36, 89]].to_csv("rows.csv", index=False)
    assert run("audit", "--rows=rows.csv", "--out=audit", "--or-more").exit_code == 0
    assert run("verify", "audit", "--rows=rows.csv").exit_code == 0
    assert "x: 0 -> 20000 or more" in (tmp_path / "audit/results.csv").read_text()
    assert "Only plans that hold count" in (tmp_path / "audit/report.html").read_text()
    resumed = run("audit", "--rows=rows.csv", "--out=audit")
    assert resumed.exit_code == 2 and "or_more" in resumed.output
