"""Stored files of every version verify, and the checker stays small enough to read."""

import json
import re
import shutil

import pytest

import cfsolve
from cfsolve.audit.folder import Folder
from cfsolve.proof import Verifier
from cfsolve.proof.fingerprints import fingerprints
from tests.audit.portfolio import edit_json
from tests.stored.before_formulas import black_box
from tests.stored.regenerate import PAGE, STORED, TABLE, inputs, loaded_modules, trusted_files

VERSIONS = {1: STORED, 2: STORED / "version-2"}


@pytest.fixture(scope="module")
def verifier():
    return Verifier(*inputs())


@pytest.fixture(scope="module")
def modules():
    return loaded_modules()


@pytest.mark.parametrize("version", VERSIONS)
def test_stored_certificates_verify(version, verifier):
    paths = list(VERSIONS[version].glob("certificate-*.json"))
    assert [json.loads(path.read_text())["version"] for path in paths] == [version] * 4
    for path in paths:
        assert str(verifier.check_file(path)).startswith("Verified.\n  statuses proved: 1 of 1\n")


def test_a_stored_proof_that_rests_on_its_hints_verifies():
    document, (model, data, _) = json.loads((STORED / "profiles.json").read_text()), inputs()
    spec = {"target": {"class": 1, "at_least": 0.9}, "features": {name: {} for name in data}}
    verifier = Verifier(model, data, spec)
    assert verifier.check_file(STORED / "profiles.json").proved
    (refutation,) = document["proofs"][0]["refutations"]
    refutation["steps"] = [step for step in refutation["steps"] if step[0] != "aim"]
    (verdict,) = verifier.check_many([json.dumps(document).encode()])
    assert "does not rule out" in verdict.failure


@pytest.mark.parametrize("version", VERSIONS)
def test_stored_audits_verify_once_their_report_is_drawn_again(version, tmp_path):
    folder = shutil.copytree(VERSIONS[version] / "audit", tmp_path / "audit")
    if version == 1:
        verdict = cfsolve.verify(folder, *inputs())
        assert verdict.proved and verdict.doubts_report
    Folder(folder).redraw_report()
    verdict = cfsolve.verify(folder, *inputs())
    assert verdict.proved and not verdict.doubts_report


def test_an_audit_of_version_1_is_resumed(tmp_path):
    folder, (model, data, spec) = shutil.copytree(STORED / "audit", tmp_path / "audit"), inputs()
    (folder / "certificates" / "0000" / "0000002.json").unlink()
    audit = cfsolve.Explainer(model, data, spec).audit(data.iloc[10:16], by="home", out=folder)
    versions = [json.loads(audit.certificate(i).read_text())["version"] for i in range(6)]
    assert versions == [1, 1, 2, 1, 1, 1] and audit.summary["version"] == 2
    assert not cfsolve.verify(folder, model, data, spec, rows=data.iloc[10:16]).unproved


@pytest.mark.parametrize("version", VERSIONS)
def test_no_version_has_room_for_a_forgers_words(version, verifier, tmp_path):
    words, path = "Approved by the regulator", tmp_path / "forged.json"

    def forged(change):
        shutil.copy(VERSIONS[version] / "certificate-optimal.json", path)
        edit_json(path, change)
        return verifier.check_file(path)

    assert not forged(lambda each: each.update(basis=words))
    for key in ("message", "target", "quantity"):
        assert not forged(lambda each, key=key: each["result"].update({key: words}))
    for change in (
        lambda each: each.update(made_with=words),
        lambda each: each["result"].update(model_rows=words),
        lambda each: each["result"]["plan"].update(neighbor=words),
    ):
        assert words not in repr(forged(change))
    assert not forged(lambda each: each.update(version=3 - version))


def test_version_1_does_not_excuse_a_false_claim(verifier):
    document = json.loads((VERSIONS[2] / "certificate-optimal.json").read_text())
    document.update(version=1, fingerprints=fingerprints(verifier.domain, 1))
    document["result"].update(status="infeasible", plan=None, plans=[], lower_bound=None)
    (verdict,) = verifier.check_many([json.dumps(document).encode()])
    assert verdict.failure.startswith("It is not shown that no plan meets the target")


def test_a_verdict_says_whose_row_it_is(verifier, tmp_path):
    path = shutil.copy(VERSIONS[2] / "certificate-infeasible.json", tmp_path / "row.json")
    document = json.loads(path.read_text())
    index, shown = document["result"]["index"], str(verifier.check_file(path))
    assert f"row {index}: infeasible, at income = {document['row']['income']}," in shown
    assert "  confirmed: the data has a row with that index" in shown
    edit_json(path, lambda each: each["result"].update(index=index + 1))
    shown = str(verifier.check_file(path))
    assert shown.startswith("Verified in part.") and "not confirmed: whose row this is" in shown


def test_one_certificate_loads_only_the_checker(modules):
    needless = r"pyomo|highspy|numba|jinja2|cfsolve\.(lime|report|audit|recourse|search|milp|cli)"
    needless += r"|cfsolve\.(explainer|display\.(html|wording|terminal)|proof\.writer)"
    assert [name for name in modules if re.fullmatch(needless, name)] == []


def test_the_list_of_trusted_files_is_about_right(modules):
    """`python -m tests.stored.regenerate` writes it afresh."""
    table = TABLE.search(PAGE.read_text("utf-8")).group()
    listed = {name: int(size) for name, size in re.findall(r"`([\w/]+)` (\d+)", table)}
    real = trusted_files(modules)
    apart = sum(abs(listed.get(name, 0) - real.get(name, 0)) for name in listed | real)
    assert apart < 0.25 * sum(real.values())


@pytest.mark.parametrize("file", ["vote.json", "vote-audit", "steps.json"])
def test_a_black_boxs_files_verify_now_that_its_model_is_read(file):
    model, data, spec = black_box(file[:4])
    assert cfsolve.Explainer(model, data, spec).explain(data[:1]).method == "search"
    verdict = cfsolve.verify(STORED / "before-formulas" / file, model, data, spec)
    assert verdict.ok and not verdict.proved
    model, _, _ = black_box("step" if file.startswith("vote") else "vote")
    assert (
        "another model"
        in cfsolve.verify(STORED / "before-formulas" / file, model, data, spec).failure
    )
