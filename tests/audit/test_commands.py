import json
import shutil
import subprocess
import sys

import pytest
import skops.io
from typer.testing import CliRunner

from cfsolve.cli.app import app
from tests.audit.portfolio import SPEC, contents, edit_json

# Ends the process with no chance to tidy up, once some rows are done.
KILLED = """
import os, sys
from cfsolve.audit.folder import Folder
from cfsolve.cli import main
write = Folder.write_certificate
Folder.write_certificate = lambda self, at, text: os._exit(9) if at == 55 else write(self, at, text)
main()
"""
WITHOUT_SOLVERS = """
import sys
sys.modules.update(dict.fromkeys(["numba", "pyomo", "highspy"]))
from cfsolve.cli import main
main()
"""


@pytest.fixture(scope="module")
def named(model, table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    skops.io.dump(model, folder / "model.skops")
    table.to_csv(folder / "data.csv", index=False)
    (folder / "spec.yaml").write_text(json.dumps(SPEC))
    return [f"--{path.stem}={path}" for path in folder.iterdir()]


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def python(script, *arguments):
    return subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )


def test_a_killed_audit_resumes_and_verifies_without_a_solver(audit, named, tmp_path):
    command = ["audit", *named, "--by", "sex", "--out", tmp_path]
    assert python(KILLED, *command).returncode == 9
    assert len(list(tmp_path.glob("certificates/*/*"))) == 55
    unfinished = run("verify", tmp_path, *named)
    assert unfinished.exit_code == 1 and "unfinished" in unfinished.stdout
    resumed = run(*command)
    assert resumed.exit_code == 0 and "Provably without" in resumed.stdout
    assert (tmp_path / "results.csv").read_bytes() == contents(audit.folder)["results.csv"]
    checked = python(WITHOUT_SOLVERS, "verify", tmp_path, *named, "--json")
    assert checked.returncode == 0 and json.loads(checked.stdout)["proved"]


def test_exit_codes(audit, named, table, tmp_path):
    table.iloc[:3].assign(debt=[1, "much", 2]).to_csv(tmp_path / "rows.csv")
    rows, out = ["--rows", tmp_path / "rows.csv"], tmp_path / "audit"
    outcome = run("audit", *named, *rows, "--out", out, "--json")
    assert outcome.exit_code == 3 and json.loads(outcome.stdout)["outcomes"]["error"] == 1
    assert run("verify", out, *named, *rows).exit_code == 3
    assert run("verify", audit.folder, *named, *rows).exit_code == 1
    assert run("verify", audit.certificate(0), *named).exit_code == 0
    assert run("verify", tmp_path / "absent", *named).exit_code == 2
    assert run("audit", *named, "--out", out).exit_code == 2


def test_a_report_is_drawn_again(audit, copy, named):
    (copy / "report.html").write_text("<h1>Everyone has recourse</h1>")
    assert run("verify", copy, *named).exit_code == 1
    for name in ("audit.json", "summary.json"):
        edit_json(copy / name, lambda each: each["runs"][0]["versions"].update(cfsolve="9.0"))
    assert run("verify", copy, *named).exit_code == 3
    assert run("report", copy).exit_code == 0
    assert run("verify", copy, *named).exit_code == 0
    (copy / "summary.json").write_text("{}")
    assert run("report", copy).exit_code == run("report", copy / "absent").exit_code == 2


def test_the_report_fits_its_page_in_a_browser(audit, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    # The report has no script. A copy gets one, which measures the page in a narrow window.
    probe = """<script>document.title = JSON.stringify({
        sections: document.querySelectorAll("h2").length,
        drawn: [...document.querySelectorAll("svg rect")].filter(r => r.getBBox().width > 1).length,
        clipped: [...document.querySelectorAll("html, .wide")]
            .filter(each => each.scrollWidth > each.clientWidth).length,
    })</script>"""
    page = audit.report.read_text(encoding="utf-8").replace("default-src 'none'", "img-src 'none'")
    (tmp_path / "page.html").write_text(page + probe, encoding="utf-8")
    flags = "--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-sync "
    flags += "--disable-background-networking --disable-component-update --dump-dom "
    flags += "--window-size=800,900"
    command = [
        browser,
        *flags.split(),
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "page.html").as_uri(),
    ]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=60).stdout
    found = json.loads(shown.split("<title>")[1].split("</title>")[0])
    assert found["sections"] == 9 and found["drawn"] > 15 and not found["clipped"]
