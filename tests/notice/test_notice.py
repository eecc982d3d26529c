import itertools
import json
import pickle
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from typer.testing import CliRunner

import cfsolve
from cfsolve.cli.app import app
from tests.audit.portfolio import INPUTS, SPEC, applicants, contents, fitted, least_costs

TABLE = applicants().assign(age=np.arange(120) % 40 + 20)
MODEL = fitted(TABLE)
COSTS = least_costs(MODEL, TABLE)
ACCEPTED, STUCK = int(np.argmin(COSTS)), int(np.argmax(COSTS))
HELPED = int(np.flatnonzero((COSTS == 0.5) & (TABLE["income"] < 8))[0])
WORDED = {
    **SPEC,
    "features": {**SPEC["features"], "age": {"follows": {"income": 1}, "max": 99}},
    "labels": {"income": {"name": "Yearly income", "unit": "$"}, "age": "Knock-on age"},
    "reasons": [{"code": "R<1>", "text": "Debts & <b>延滞</b>", "features": ["debt", "late"]}],
}


@pytest.fixture(scope="module")
def explainer():
    return cfsolve.Explainer(MODEL, TABLE, WORDED)


def box(rows):
    return MODEL.predict_proba(rows[INPUTS])


def test_whoever_follows_the_advice_or_goes_further_is_accepted(explainer):
    rows, followed = TABLE.head(40), 0
    notices = explainer.notice_many(rows)
    for i, (notice, reasons) in enumerate(zip(notices, explainer.reasons_many(rows), strict=True)):
        assert bool(notice) == (COSTS[i] > 0)
        if not notice:
            continue
        assert [x["code"] for x in notice.reasons] == [x.code for x in reasons.principal]
        # Some plan holds just if the furthest one does, for some choice of features.
        row = rows.iloc[[i]]
        furthest = {"income": (row["income"] + 3).clip(0, 11), "debt": (row["debt"] - 2).clip(0)}
        ends = [{name: end} for name, end in furthest.items()] + [furthest]
        holds = any(box(row.assign(**end))[0, 1] >= 0.6 for end in ends)
        assert notice.outcome == ("plans" if holds else "none")
        for plan in notice.plans:
            ends = {
                x["feature"]: sorted([x["new"], x["new"] if x["limit"] is None else x["limit"]])
                for x in plan["steps"]
            }
            for values in itertools.product(*(range(a, b + 1) for a, b in ends.values())):
                moved = rows.iloc[[i]].assign(**dict(zip(ends, values, strict=True)))
                assert box(moved)[0, 1] >= 0.6
                followed += 1
    assert followed > 20


def test_its_words(explainer, tmp_path):
    notice, income = explainer.notice(TABLE.iloc[HELPED]), TABLE["income"][HELPED]
    for kind in ("html", "txt", "json"):
        notice.save(tmp_path / f"n.{kind}")
        page = (tmp_path / f"n.{kind}").read_text("utf-8")
        assert f"Bring your yearly income up to ${income + 1} or more" in page
        assert f"We checked up to ${income + 3}." in page
        assert not re.search(
            "cost|probab|optimal|feasib|solver|approv|compli|knock|PRIV", page, re.I
        )
    stuck = explainer.notice(TABLE.iloc[STUCK])
    assert "found no change within our limits" in str(stuck)
    assert "Debts & <b>延滞</b> (R<1>)" in str(stuck)
    assert "Debts &amp; &lt;b&gt;延滞" in stuck.to_html() and "<b>" not in stuck.to_html()
    assert pickle.dumps(notice).count(b"PRIVATE") == 1
    with pytest.raises(cfsolve.UsageError, match="gets no notice"):
        explainer.notice(TABLE.iloc[ACCEPTED])


def test_its_plans_clear_the_margin():
    wary = cfsolve.Explainer(MODEL, TABLE, {**SPEC, "target": {**SPEC["target"], "margin": 0.3}})
    rows = TABLE.head(40)
    moved = [
        rows.loc[[notice.index]].assign(**{x["feature"]: x["new"] for x in plan["steps"]})
        for notice in filter(None, wary.notice_many(rows))
        for plan in notice.plans
    ]
    assert box(pd.concat(moved))[:, 1].min() >= 0.9


def test_or_more_holds_between_the_specs_steps():
    grid = pd.DataFrame(itertools.product(range(41), range(21)), columns=["savings", "years"])
    grid["age"] = 20 + grid["years"] + grid.index % 7 * 2
    spec = {"savings": {"step": 5, "direction": "up"}, "years": {"step": 2, "direction": "up"}}
    spec = {"target": {"class": True}, "features": {**spec, "age": {"follows": {"years": 1}}}}

    def is_good(savings, years):  # no multiple of a step lies in either hole
        holes = ((savings == 22) & (years < 6)) | ((years == 17) & (savings < 12))
        return (savings + 2 * years >= 15) & ~holes

    tree = DecisionTreeClassifier().fit(
        grid[["savings", "years"]], is_good(grid.savings, grid.years)
    )
    explainer, row = cfsolve.Explainer(tree, grid, spec), grid.iloc[[0]]
    assert explainer.explain(row, or_more=True).plan.changes == {"savings": (0, 15)}
    found = [{x["feature"]: x["new"] for x in p["steps"]} for p in explainer.notice(row).plans]

    def holds(savings, years):
        further = np.ogrid[savings : 41 if savings else 1, years : 21 if years else 1]
        return is_good(*further).all()

    plans = [p for p in itertools.product(range(0, 41, 5), range(0, 21, 2)) if holds(*p)]
    best = min(plans, key=lambda plan: plan[0] / 10 + plan[1] / 5)
    assert best == (25, 0) and found == [{"savings": 25}, {"years": 18}] and holds(0, 18)

    blind = cfsolve.Explainer(
        lambda t: is_good(t.savings, t.years) * 1.0, grid, {**spec, "target": {"class": 1}}
    )
    assert "We checked up to 40, in steps of 5." in str(blind.notice(row))


def test_the_lender_hears_of_a_label_that_may_be_a_typing_error(tmp_path):
    table = pd.DataFrame({"income": np.arange(40) % 10, "home": ["own"] * 20 + ["rent"] * 20})
    spec = {"target": {"class": 1}, "features": {"income": {}}}
    explainer = cfsolve.Explainer(lambda t: (t.income + (t.home == "own")) / 11, table, spec)
    notices = explainer.notice_many(pd.DataFrame({"income": [1], "home": ["onw"]}), max_calls=500)
    assert "'onw'" in notices.save(tmp_path / "out").message[0]
    assert "onw" not in notices[0].to_html() + str(notices[0].to_dict())


def test_years_and_one_hot_columns_are_not_worded_as_amounts():
    table = pd.DataFrame({"year": np.arange(200) % 25 + 2000, "home_own": np.arange(200) % 2})
    table["home_rent"] = 1 - table["home_own"]
    model = LogisticRegression(solver="newton-cholesky").fit(
        table, table["year"] + 9 * table["home_own"] > 2016
    )
    spec = {"target": {"class": True}, "features": {name: {} for name in table}}
    spec["labels"] = {"year": "Your car's year"}
    text = str(cfsolve.Explainer(model, table, spec).notice(table.iloc[[10]]))
    assert re.search(r"Bring your car's year up to 20\d\d or more", text)
    assert "Change your home_own to yes" in text and "Change your home_rent to no" in text


def test_what_is_not_shown_is_not_said(explainer):
    fine = {"income": {"direction": "up", "max_change": 3, "step": 0.0001}}
    blind = cfsolve.Explainer(box, TABLE.astype({"income": float}), {**SPEC, "features": fine})
    assert blind.explain(TABLE.iloc[HELPED], or_more=True, max_calls=900).plan is not None
    for notice in (
        blind.notice(TABLE.iloc[HELPED], max_calls=900),
        blind.notice(TABLE.iloc[STUCK], max_calls=900),
        explainer.notice(TABLE.iloc[HELPED], time_limit=0),
    ):
        assert notice.outcome == "undecided" and notice.reasons and not notice.plans
        assert "may still exist" in str(notice) and "found no" not in str(notice)


def test_a_lenders_template_is_escaped_and_sandboxed(explainer, tmp_path):
    row, path = TABLE.iloc[[HELPED]].assign(name="<i>Zoë</i>"), tmp_path / "own.j2"
    path.write_text(
        "{{ row.name }}|{{ row.name | safe }}|"
        "{% autoescape false %}{{ row.name }}{% endautoescape %}",
        "utf-8-sig",
    )
    notice = explainer.notice(row, template=path)
    assert notice.to_html().split("|") == ["&lt;i&gt;Zoë&lt;/i&gt;"] * 3
    assert notice.to_text().startswith("<i>Zoë</i>|")
    for source, words in {
        "{{ row.__class__.__mro__ }}": "unsafe",
        "{{ row.clear() }}": "unsafe",
        "{% include 'own.j2' %}": "no other file",
        "{{ prediction }}": "'prediction' is undefined",
        "\n{% for %}": "line 2",
    }.items():
        path.write_text(source)
        with pytest.raises(cfsolve.UsageError, match=words):
            notice.save(tmp_path / "n.html", template=path)
    assert not (tmp_path / "n.html").exists()


def test_a_batch_names_its_own_files_and_overwrites_nothing(explainer, tmp_path):
    rows = TABLE.iloc[[HELPED, ACCEPTED, HELPED, STUCK]].astype(object)
    rows.index, folder = ["../up", "=1+1", "bad", "../up"], tmp_path / "out"
    rows.loc["bad", "debt"] = "much"
    batch = explainer.notice_many(rows)
    assert [*batch.save(folder)["outcome"]] == ["plans", "accepted", "error", "none"]
    saved = contents(tmp_path)
    assert {*saved} == {"out/notices.csv", "out/notice-000000.html", "out/notice-000003.html"}
    assert b"'=1+1" in saved["out/notices.csv"] and b"much" in saved["out/notices.csv"]
    with pytest.raises(cfsolve.UsageError, match="not empty"):
        batch.save(folder)
    assert contents(tmp_path) == saved
    (tmp_path / "own.j2").write_text("{{ plans[0].steps[0].name }}")
    listing = batch.save(tmp_path / "own", format="txt", template=tmp_path / "own.j2")
    assert [*listing["outcome"]] == ["plans", "accepted", "error", "error"]


def test_the_command(explainer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(MODEL))
    (tmp_path / "s.json").write_text(json.dumps(WORDED))
    TABLE.to_csv("d.csv", index=False)
    TABLE.iloc[[ACCEPTED, HELPED]].assign(zip="01234", account="12345678901234567891").to_csv(
        "rows.csv", index=False
    )

    def run(more):
        given = "notice --model m.pkl --trust-pickle --data d.csv --spec s.json " + more
        return CliRunner().invoke(app, given.split(), catch_exceptions=False)

    assert run(f"--row {HELPED} --out n.json").exit_code == 0
    notice = explainer.notice(TABLE.iloc[HELPED])
    assert json.loads((tmp_path / "n.json").read_text()) == notice.to_dict()
    assert run(f"--row {HELPED}").stdout == notice.to_text()
    assert run("--rows rows.csv --out all --format txt").exit_code == 0
    assert {*contents(tmp_path / "all")} == {"notices.csv", "notice-000001.txt"}
    (tmp_path / "own.j2").write_text("{{ row.zip }} {{ row.account }}")
    assert "01234 12345678901234567891" in run("--rows rows.csv --template own.j2").stdout
    kept = run(f"--row {HELPED} --keep income").stdout
    assert kept == explainer.notice(TABLE.iloc[HELPED], keep=["income"]).to_text()
    assert "Bring your yearly income" not in kept
    assert run(f"--row {HELPED} --time-limit 0").exit_code == 3
    for more, words in {
        f"--row {ACCEPTED} --out a.html": "gets no notice",
        "--rows rows.csv --out all": "not empty",
        "--rows rows.csv --out a.html": "names a file",
        "--row 0 --out s.json": "is an input",
        "--row 0 --out a.pdf": ".html, .txt or .json",
    }.items():
        refused = run(more)
        assert refused.exit_code == 2 and words in refused.stderr
    assert not (tmp_path / "a.html").exists()


def test_many_long_steps_print_on_one_sheet(tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    names = [f"Outstanding balance on revolving account number {i}" for i in range(12)]
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 10, (400, 12)), columns=names)
    model = LogisticRegression().fit(table, table.sum(axis=1) < 54)
    features = {name: {"direction": "down", "max_change": 1} for name in names}
    wide = cfsolve.Explainer(model, table, {"target": {"class": True}, "features": features})
    notice = wide.notice(table[table.sum(axis=1) == 62].iloc[0])
    assert sum(len(plan["steps"]) for plan in notice.plans) >= 24
    notice.save(tmp_path / "n.html")
    flags = "--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-sync "
    flags += "--disable-background-networking --disable-component-update"
    files = f"--user-data-dir={tmp_path / 'profile'}", f"--print-to-pdf={tmp_path / 'n.pdf'}"
    command = [browser, *flags.split(), *files, (tmp_path / "n.html").as_uri()]
    subprocess.run(command, capture_output=True, timeout=60, check=True)
    assert len(re.findall(rb"/Type\s*/Page\b", (tmp_path / "n.pdf").read_bytes())) == 1
