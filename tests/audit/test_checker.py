import json
import shutil

import pytest

import cfsolve
from cfsolve.audit.folder import Folder
from cfsolve.proof.fingerprints import fingerprints
from tests.audit.portfolio import SPEC, contents, edit_json, fitted, reseal


def certificate(folder, position):
    return folder / "certificates" / "0000" / f"{position:07d}.json"


def first(folder, status):
    paths = (certificate(folder, position) for position in range(120))
    return next(
        path for path in paths if json.loads(path.read_text())["result"]["status"] == status
    )


def edit_lines(path, change):
    path.write_bytes(b"".join(change(path.read_bytes().splitlines(keepends=True))))


def replace(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new, 1))


def swap(folder):
    """Two certificates change places, and each takes the other's index."""
    texts = [certificate(folder, position).read_text() for position in (1, 0)]
    for position, text in enumerate(texts):
        certificate(folder, position).write_text(text)
        edit_json(certificate(folder, position), lambda c, p=position: c["result"].update(index=p))


def deny(folder):
    denial = {"status": "infeasible", "plan": None, "plans": [], "lower_bound": None}
    edit_json(first(folder, "optimal"), lambda each: each["result"].update(denial))


def regroup(folder):
    replace(folder / "rows.jsonl", b'"f"', b'"m"')
    reseal(folder)


FORGERIES = {
    "0000007.json is missing": lambda f: certificate(f, 7).unlink(),
    "0000120.json belongs to no row": lambda f: shutil.copy(certificate(f, 7), certificate(f, 120)),
    "0000008.json: It is about another": lambda f: shutil.copy(
        certificate(f, 7), certificate(f, 8)
    ),
    "0000000.json: It is about another": swap,
    "It is not shown": deny,
    "0000003.json: This is not": lambda f: certificate(f, 3).write_text("{"),
    "results.csv ends": lambda f: edit_lines(f / "results.csv", lambda lines: lines[:-1]),
    "results.csv has more": lambda f: edit_lines(f / "results.csv", lambda x: [*x, x[-1]]),
    "as 'outcome'": lambda f: replace(f / "results.csv", b",no_recourse,", b",recourse,"),
    "as 'sex'": lambda f: replace(f / "results.csv", b",f,", b",m,"),
    "results.csv cannot be read": lambda f: replace(f / "results.csv", b",f,", b",\xff,"),
    "rows.jsonl is not the list": lambda f: replace(f / "rows.jsonl", b'"f"', b'"m"'),
    "Line 1 of rows.jsonl": lambda f: replace(f / "rows.jsonl", b"[", b""),
    "is counted in the group 'm'": regroup,
    "at groups[1].in_need": lambda f: edit_json(
        f / "summary.json", lambda s: s["groups"][1].update(in_need=1)
    ),
    "at limits": lambda f: edit_json(
        f / "why_not.json", lambda rows: [r.update(loosenings=[]) for r in rows]
    ),
    "not about the sampled rows": lambda f: edit_json(f / "why_not.json", list.pop),
    "summary.json is not whole": lambda f: (f / "summary.json").write_text("[" * 100_000),
    "report.html is not": lambda f: replace(f / "report.html", b"Provably without", b"Fine"),
    "unfinished": lambda f: (f / "summary.json").unlink(),
    "its budget differs": lambda f: edit_json(
        f / "audit.json", lambda m: m["options"].update(budget=1)
    ),
    "newer cfsolve": lambda f: edit_json(f / "audit.json", lambda m: m.update(version=3)),
    "its number of plans differs": lambda f: edit_json(
        f / "audit.json", lambda m: m["options"].update(plans=3)
    ),
    "its method differs": lambda f: edit_json(
        f / "audit.json", lambda m: m["options"].update(method="lime")
    ),
    "no valid `options`": lambda f: edit_json(
        f / "audit.json", lambda m: m["options"].update(note="Approved by the regulator")
    ),
    "no valid `runs`": lambda f: edit_json(
        f / "audit.json", lambda m: m["runs"][0].update(date="Approved by the regulator")
    ),
    "a limit that the spec does not have": lambda f: edit_json(
        f / "why_not.json",
        lambda rows: [each.update(feature="sex") for r in rows for each in r["loosenings"]],
    ),
    "at spec": lambda f: edit_json(f / "summary.json", lambda s: s["spec"].update(max_changes=1)),
    "does not fit its message": lambda f: edit_json(
        first(f, "infeasible"), lambda c: c["result"].update(message="Recourse is easy.")
    ),
    "does not fit its basis": lambda f: edit_json(
        first(f, "infeasible"), lambda c: c.update(basis="Signed by the regulator.")
    ),
    "audit.json is missing": lambda f: (f / "audit.json").unlink(),
}


@pytest.mark.parametrize("failure", FORGERIES)
def test_a_changed_folder_fails(copy, verify, failure):
    FORGERIES[failure](copy)
    verdict = verify(copy)
    assert not verdict.ok and failure in verdict.failure


def test_a_whole_folder_and_each_certificate_alone_pass(audit, copy, verify, table):
    (copy / "certificates" / ".DS_Store").touch()
    verdict = verify(copy)
    assert verdict.ok and verdict.proved and "all of them" in str(verdict)
    assert str(verdict).startswith("Verified.\n  statuses proved: 120 of 120\n")
    assert "not checked: which limits block" in str(verdict)
    assert verify(audit.certificate(5)).result["index"] == 5
    assert "another model" in cfsolve.verify(copy, fitted(table, 5), table, SPEC).failure


def test_what_the_data_cannot_confirm_is_said(explainer, table, verify, tmp_path):
    some = table.iloc[::4]
    folder = explainer.audit(some, by="sex", out=tmp_path / "some").folder
    assert "30 of the data's 120" in str(verify(folder).unproved)
    assert "left out" not in str(verify(folder, rows=some))
    assert "fewer rows" in verify(folder, rows=table.iloc[[*some.index, 1]]).failure
    assert "position 1 " in verify(folder, rows=table).failure

    folder = explainer.audit(some.assign(sex="x"), by="sex", out=tmp_path / "relabeled").folder
    assert "differ from the data's" in str(verify(folder).unproved)

    others = some.assign(income=1, team=["a", "b"] * 15)
    folder = explainer.audit(others, by="team", out=tmp_path / "others").folder
    verdict = verify(folder)
    assert (
        verdict.ok
        and "the right ones" in str(verdict.unproved)
        and "group" in str(verdict.unproved)
    )
    assert "is counted in the group" in verify(folder, rows=others.assign(team="a")).failure


def test_no_row_hides_between_a_gap_and_a_word_for_one(explainer, table, verify, tmp_path):
    def rows(*groups):
        return table.iloc[:4].assign(aid=groups)

    words = explainer.audit(rows("None", "None", None, "x"), by="aid", out=tmp_path / "w").folder
    assert not verify(words, rows=rows("None", "None", None, "x")).unproved
    assert "only some" in verify(words, rows=rows("None", "None", "None", "x")).failure
    assert verify(words, rows=rows(None, None, None, "x")).doubts_report
    assert verify(words, rows=rows(None, None, "None", "x")).doubts_report

    gaps = explainer.audit(rows(None, None, None, "x"), by="aid", out=tmp_path / "g").folder
    assert str(verify(gaps, rows=rows("None", "None", "NA", "x"))).startswith("Verified.")


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"budget": 0.25}, "optimal under a budget of 0.25, at"),
        ({"or_more": True}, "that hold, at"),
    ],
)
def test_a_verdict_names_the_question(audit, explainer, table, verify, tmp_path, asked, words):
    row = table[audit.results["status"].to_numpy() == "optimal"].iloc[[0]]
    explainer.certify(row, **asked).save(tmp_path / "proof.json")
    assert words in str(verify(tmp_path / "proof.json"))


def test_another_releases_report_is_not_vouched_for(copy, verify):
    for name in ("audit.json", "summary.json"):
        edit_json(copy / name, lambda each: each["runs"][0]["versions"].update(cfsolve="0.0.1"))
    verdict = verify(copy)
    assert verdict.ok and "report.html" in verdict.unproved[-1] and verdict.doubts_report


def test_a_folder_called_version_1_shows_none_of_its_free_text(copy, explainer, verify):
    words, old = "Approved by the regulator", fingerprints(explainer.domain, 1)

    def with_words(summary):
        for limit in summary["limits"]["opens"]:
            limit.update(example=words, needed=words)

    for name in ("audit.json", "summary.json"):
        edit_json(copy / name, lambda each: each.update(version=1, fingerprints=old))
    edit_json(copy / "summary.json", with_words)
    (copy / "report.html").write_text(words)
    assert verify(copy).doubts_report
    page = Folder(copy).redraw_report().read_text("utf-8")
    assert "largest change" in page and words not in page
    assert verify(copy).proved and not verify(copy).doubts_report


def as_error(document):
    document["result"].update(status="error", prediction=None, lower_bound=None, message="Bad.")
    document.update(row=None, axes=[], proofs=[], basis="The row is bad, and nothing is claimed.")


def test_a_sound_row_called_an_error_fails_and_is_answered_again(audit, copy, explainer, verify):
    path = first(copy, "infeasible")
    edit_json(path, as_error)
    position = int(path.stem)

    def relabelled(lines):
        start = b",".join(lines[position + 1].split(b",")[:3]).decode()
        name = path.relative_to(copy).as_posix()
        lines[position + 1] = f"{start},error,error,False,,,,,,,,search,Bad.,{name}\r\n".encode()
        return lines

    edit_lines(copy / "results.csv", relabelled)
    assert f"{path.name} says that its row cannot be used" in verify(copy).failure
    explainer.audit(by="sex", out=copy)
    assert contents(copy) == contents(audit.folder)


def test_a_row_on_which_the_work_fails_stays_in_need(
    explainer, table, verify, tmp_path, monkeypatch
):
    def broken(*_):
        raise cfsolve.SolverError("The engine broke.")

    monkeypatch.setattr("cfsolve.search.solve", broken)
    audit = explainer.audit(table.iloc[:9], out=tmp_path)
    assert set(audit.results["outcome"]) == {"already_met", "undecided"}
    assert "The engine broke." in set(audit.results["message"])
    verdict = verify(tmp_path)
    assert verdict.ok and not verdict.proved


def test_a_spec_may_be_written_another_way(audit, model, table):
    spec = {**SPEC, "target": {"at_least": 0.6, "class": 1}}
    assert str(cfsolve.verify(audit.folder, model, table, spec)).startswith("Verified.\n")
