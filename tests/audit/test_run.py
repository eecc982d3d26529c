import csv
import hashlib
import json
import pickle
import re
import struct

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cfsolve
from cfsolve.audit import intervals
from cfsolve.lime import pick
from tests.audit.portfolio import INPUTS, SPEC, contents, edit_json, fitted, least_costs


def test_the_table_and_summary_agree_with_brute_force(audit, model, table):
    costs = least_costs(model, table)
    assert np.allclose(audit.results["cost"].fillna(np.inf), costs)
    assert json.loads((audit.folder / "summary.json").read_text()) == audit.summary
    parts = [(audit.summary, costs)]
    parts += [(each, costs[table["sex"] == each["group"]]) for each in audit.summary["groups"]]
    assert len(parts) == 3
    for figures, part in parts:
        denied = part[part > 0]
        helped = denied[denied < np.inf]
        assert 0 < len(helped) < len(denied) == figures["in_need"] < figures["rows"] == len(part)
        assert figures["shares"]["recourse"]["value"] == len(helped) / len(denied)
        assert figures["outcomes"]["no_recourse"] == len(denied) - len(helped)
        assert figures["cost"]["median"]["value"] == np.median(helped)
    first, second = audit.summary["groups"]
    gap = second["shares"]["recourse"]["value"] - first["shares"]["recourse"]["value"]
    assert second["gaps"]["recourse"]["value"] == gap
    histogram = audit.summary["histogram"]
    tenths = (10 * costs[(costs > 0) & (costs < np.inf)]).astype(int)
    assert histogram["counts"] == np.bincount(tenths // round(10 * histogram["width"])).tolist()


def lottery(position):
    return hashlib.sha256(str(position).encode()).digest()


def test_the_features_limits_and_cases_are_those_of_single_answers(audit, explainer, table):
    results = explainer.explain_many(table)
    plans = {r.index: dict.fromkeys(r.plan.changes, 1) for r in results if r.status == "optimal"}
    counts = pd.DataFrame(plans).sum(axis=1).to_dict()
    assert {each["feature"]: each["plans"] for each in audit.summary["features"]} == counts
    assert set(plans[audit.summary["cases"][0]["position"]]) == set(plans[pick(plans).chosen[0]])
    drawn = [r.index for r in results if r.status == "infeasible"]
    blocked = explainer.why_not_many(table.iloc[sorted(drawn, key=lottery)[:40]])
    opened = pd.Series([(x.feature, x.key) for each in blocked for x in each.loosenings])
    limits = audit.summary["limits"]
    assert limits["sample"] == min(40, len(drawn)) > 30
    assert {(x["subject"], x["key"]): x["rows"] for x in limits["opens"]} == dict(
        opened.value_counts()
    )


def test_the_intervals_match_scipy_and_newcombe():
    for count, total in [(0, 7), (3, 10), (50, 50), (400, 5000)]:
        wilson = stats.binomtest(count, total).proportion_ci(method="wilson")
        assert list(intervals.share(count, total).values()) == pytest.approx(
            [count / total, *wilson]
        )
    for n in (6, 7, 30, 1001):
        values = np.arange(n, dtype=float)
        ends = stats.quantile_test(values).confidence_interval()
        assert list(intervals.median(values).values())[1:] == list(ends)
    assert intervals.median(np.arange(5.0)) == {"value": 2, "low": None, "high": None}
    gap = intervals.gap(intervals.share(56, 70), intervals.share(48, 80))  # Newcombe 1998
    assert list(gap.values()) == pytest.approx([0.2, 0.0524, 0.3339], abs=5e-5)


def test_no_other_column_is_written(audit):
    assert not any(b"PRIVATE" in text for text in contents(audit.folder).values())


def test_every_form_of_rows_gives_the_same_audit(explainer, table, tmp_path):
    rows = table.iloc[:20]
    rows.rename(columns=str.upper).to_csv(tmp_path / "rows.csv", sep=";", index=False)
    forms = [rows, tmp_path / "rows.csv", (rows.iloc[i : i + 7] for i in (0, 7, 14))]
    forms += [rows.to_numpy(), rows.to_dict("records")]
    audits = [explainer.audit(f, by="sex", out=tmp_path / str(i)) for i, f in enumerate(forms)]
    assert all(contents(each.folder) == contents(audits[0].folder) for each in audits)


def test_odd_labels_stay_text_and_a_bad_row_fails_alone(explainer, table, verify, tmp_path):
    groups = [
        "<script>alert(1)</script>",
        "=1+1",
        None,
        "../a/b",
        "\x1b[2J\ud800",
        -1.0,
        "-1",
        np.nan,
    ]
    labels = ["../../x", "../../x", "=cmd()", np.nan, ("a", 1), "<img src=x>", "a\nb", 7]
    rows = table.iloc[:40].astype(object).set_axis(pd.Index(labels * 5, dtype=object))
    rows["cost"] = np.array(groups * 5, dtype=object)
    rows.iloc[3, 0], rows.iloc[4, 1] = "=lots", np.nan  # the model refuses a gap
    audit = explainer.audit(rows, by="cost", out=tmp_path / "audit")
    assert [path.name for path in tmp_path.iterdir()] == ["audit"]
    assert audit.results.index[audit.results["status"] == "error"].tolist() == [3, 4]
    assert audit.results.loc[1, ["index", "group"]].tolist() == ["../../x", "=1+1"]
    assert sorted(group["rows"] for group in audit.summary["groups"]) == [5, 5, 5, 5, 10, 10]
    page = audit.report.read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page and not re.search("<script|<img|<link|https?:|\x1b", page)
    with (audit.folder / "results.csv").open(encoding="utf-8") as file:
        assert not any(cell.startswith("=") for line in csv.reader(file) for cell in line)
    verdict = verify(audit.folder, rows=rows)
    assert verdict.ok and not verdict.proved


def test_a_files_own_group_column_keeps_its_labels(explainer, table, tmp_path):
    table.iloc[:4].assign(Region=["01", "1", "NA", ""]).to_csv(tmp_path / "rows.csv")
    audit = explainer.audit(tmp_path / "rows.csv", by="region", out=tmp_path / "audit")
    assert {group["group"] for group in audit.summary["groups"]} == {"01", 1, "NA", None}


def test_many_groups_are_all_in_the_summary(explainer, table, tmp_path):
    audit = explainer.audit(table.iloc[:30], by="name", out=tmp_path)
    assert len(audit.summary["groups"]) == 30 and "24 of the 30 groups" in audit.report.read_text()


def test_a_plan_that_misses_is_not_recourse(explainer, model, table, verify, tmp_path):
    costs = least_costs(model, table)[:40]
    audit = explainer.audit(table.iloc[:40], out=tmp_path / "budget", budget=1)
    expected = np.select([costs == 0, costs <= 1], ["already_met", "recourse"], "no_recourse")
    assert audit.results["outcome"].tolist() == expected.tolist()
    assert verify(audit.folder).proved
    audit = explainer.audit(table.iloc[:40], out=tmp_path / "penalty", penalty=100)
    assert audit.summary["outcomes"]["undecided"] == audit.summary["in_need"] == (costs > 0).sum()
    verdict = verify(audit.folder)
    assert verdict.ok and not verdict.proved


@pytest.mark.parametrize(("calls", "outcome"), [(20_000, "no_recourse_unproved"), (3, "undecided")])
def test_a_black_box_proves_nothing(model, table, tmp_path, calls, outcome):
    def score(rows):
        return model.predict_proba(rows)

    spec, rows = {**SPEC, "inputs": INPUTS}, table.iloc[:12]
    explainer = cfsolve.Explainer(score, table, spec)
    audit = explainer.audit(rows, out=tmp_path, max_calls=calls)
    stuck = np.isinf(least_costs(model, table)[:12])
    assert set(audit.results["outcome"][stuck]) == {outcome}
    assert "No checkable proof" in audit.report.read_text()
    verdict = cfsolve.verify(tmp_path, score, table, spec)
    assert verdict.ok and not verdict.proved
    assert explainer.audit(rows, out=tmp_path, max_calls=calls).summary == audit.summary


def test_a_readable_model_may_be_audited_as_a_black_box(explainer, table, verify, tmp_path):
    explainer.audit(table.iloc[:6], out=tmp_path, method="lime")
    verdict = verify(tmp_path)
    assert verdict.ok and not verdict.proved


def test_a_black_box_that_was_down_is_asked_again(model, table, tmp_path):
    is_up = False

    def score(rows):
        if not is_up and len(rows) < len(table):
            raise ConnectionError
        return model.predict_proba(rows)

    explainer = cfsolve.Explainer(score, table, {**SPEC, "inputs": INPUTS})
    assert explainer.audit(table.iloc[:3], out=tmp_path).summary["outcomes"]["error"] == 3
    is_up = True
    assert explainer.audit(table.iloc[:3], out=tmp_path).summary["outcomes"]["error"] == 0


def test_an_endless_budget_shows_no_recourse(explainer, model, table, verify, tmp_path):
    audit = explainer.audit(table.iloc[:20], out=tmp_path, budget=np.inf)
    stuck = np.isinf(least_costs(model, table)[:20]).sum()
    assert audit.summary["outcomes"]["no_recourse"] == stuck > 0 and verify(tmp_path).proved


def test_rows_that_all_meet_the_target(explainer, model, table, verify, tmp_path):
    audit = explainer.audit(table[least_costs(model, table) == 0], by="sex", out=tmp_path)
    assert audit.summary["shares"]["recourse"]["value"] is None and verify(tmp_path).proved


def test_a_stopped_audit_resumes_with_nothing_lost_or_done_twice(
    audit, explainer, verify, tmp_path
):
    def stop(done, total):
        if done >= 50:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        explainer.audit(by="sex", out=tmp_path, progress=stop)
    assert "unfinished" in verify(tmp_path).failure
    torn, damaged, *kept = sorted(tmp_path.glob("certificates/*/*"))
    torn.write_bytes(torn.read_bytes()[:200])
    edit_json(damaged, lambda each: each["result"].update(prediction=0.4242))
    (tmp_path / ".1.part").touch()
    files, counts = [path.stat().st_ino for path in kept], []
    explainer.audit(by="sex", out=tmp_path, progress=lambda *count: counts.append(count))
    assert len(kept) == 48 and [path.stat().st_ino for path in kept] == files
    assert contents(tmp_path) == contents(audit.folder) and counts[-1] == (120, 120)


def test_a_second_run_in_the_folder_is_refused(explainer, table, verify, tmp_path):
    def second_run(done, total):
        with pytest.raises(cfsolve.UsageError, match="Another audit is running"):
            explainer.audit(table.iloc[:4], out=tmp_path)
        refused.append(done)

    refused = []
    (tmp_path / ".lock").touch()  # as a killed run leaves it
    explainer.audit(table.iloc[:4], out=tmp_path, progress=second_run)
    assert refused == [0, 2, 4] and verify(tmp_path).proved


def test_a_certificate_object_names_no_neighbor(model, table):
    named = table.set_index("name")
    explainer = cfsolve.Explainer(model, named, SPEC | {"plausibility": 0.5})
    row = named[least_costs(model, table) == 1].iloc[[0]]
    assert explainer.explain(row).plan.neighbor is not None
    assert set(re.findall(rb"PRIVATE\d+", pickle.dumps(explainer.certify(row)))) == {
        row.index[0].encode()
    }


def test_no_neighbor_is_named(model, table, tmp_path):
    people = table.set_index("name")
    explainer = cfsolve.Explainer(model, people, {**SPEC, "plausibility": 0.5})
    audit = explainer.audit(people.iloc[:12], out=tmp_path)
    assert audit.summary["cases"]
    tags = []
    for name, text in contents(tmp_path).items():
        named = set(re.findall(r"PRIVATE\d+", text.decode()))
        assert named <= set(people.index[:12])
        if name.startswith("certificates"):
            assert len(named) == 1
            tags += set(re.findall(r'"neighbor":(?!null)([^,]+)', text.decode()))
    assert len(set(tags)) == len(tags) > 0 and not any(
        tag.strip('"').isdigit() and len(tag) < 9 for tag in tags
    )
    assert cfsolve.verify(tmp_path, model, people, explainer.spec).proved


def test_another_audit_is_refused(explainer, model, table, copy):
    before, other = contents(copy), cfsolve.Explainer
    for who, options, reason in [
        (other(fitted(table, 5), table, SPEC), {}, "another model"),
        (other(model, table.iloc[1:], SPEC), {"rows": table}, "another data"),
        (other(model, table, {**SPEC, "sparsity": 1}), {}, "another spec"),
        (explainer, {"rows": table.iloc[::-1]}, "another set of rows"),
        (explainer, {"rows": table.assign(sex="f")}, "another set of rows"),
        (explainer, {"by": None}, "another group column"),
        (explainer, {"budget": np.inf}, "another `budget`"),
    ]:
        with pytest.raises(cfsolve.UsageError, match=reason):
            who.audit(out=copy, **{"by": "sex", **options})
    assert contents(copy) == before


@pytest.mark.parametrize("name", ["results.csv", "audit.json", ".hidden"])
def test_a_folder_with_other_files_is_left_alone(explainer, tmp_path, name):
    (tmp_path / name).write_text("[]")
    for out in (tmp_path, tmp_path / name):
        with pytest.raises(cfsolve.UsageError, match="new or empty folder"):
            explainer.audit(out=out)
    assert contents(tmp_path) == {name: b"[]"}


def test_bad_usage_writes_nothing(explainer, table, tmp_path):
    many = pd.concat([table] * 9).assign(id=range(1080))
    for options, reason in [
        ({"by": "sx"}, "Did you mean 'sex'"),
        ({"by": [["sex"], "late"]}, "a list of such names"),
        ({"rows": many, "by": "id"}, "over 1,000 values"),
        ({"rows": table.iloc[:0]}, "no rows"),
        ({"rows": []}, "no rows"),
        ({"rows": table.drop(columns="debt")}, "'debt' is missing"),
        ({"rows": tmp_path / "absent.csv"}, "absent.csv"),
        ({"jobs": 0}, "jobs"),
        ({"jobs": 2, "scheduler": "unused"}, "not both"),
        ({"progress": True}, "function"),
        ({"time_limt": 1}, "time_limit"),
    ]:
        with pytest.raises(cfsolve.CfsolveError, match=reason):
            explainer.audit(out=tmp_path / "audit", **options)
    assert not any(tmp_path.iterdir())


def test_version_2_of_the_folder_stays_as_it_is(audit, table):
    """Folders are kept for years. A change that fails here needs a new version of the format."""
    stored = contents(audit.folder)
    names = {
        "audit.json",
        "rows.jsonl",
        "results.csv",
        "why_not.json",
        "summary.json",
        "report.html",
    }
    assert set(stored) == names | {f"certificates/0000/{i:07d}.json" for i in range(120)}
    digest = hashlib.sha256(struct.pack("<3d", *table.loc[0, INPUTS])).hexdigest()[:32]
    assert stored["rows.jsonl"].decode().startswith(f'[0, "{table.sex[0]}", "{digest}"]\n')
    assert audit.summary["register_sha256"] == hashlib.sha256(stored["rows.jsonl"]).hexdigest()
    assert (
        stored["results.csv"]
        .decode("utf-8-sig")
        .startswith(
            "position,index,sex,status,outcome,proved,prediction,new_prediction,meets_target,cost,"
            "distance,lower_bound,changes,method,message,certificate\r\n"
        )
    )
    assert " ".join(audit.summary) == (
        "format version fingerprints audited whole_data register_sha256 by options runs "
        "extended model_name rows "
        "in_need outcomes statuses proved shares cost features limits histogram groups cases "
        "methods target spec data_rows scales reasons_basis approval_rate moves reasons"
    )
