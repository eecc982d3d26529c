"""A new install: how long it takes, and what its first answer waits for."""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.bench import ALL_FREE
from benchmarks.markdown import comparison, comparisons, table
from benchmarks.processes import ROOT, run
from benchmarks.sections.interfaces import write_inputs

HEAVY = ("highspy", "pyomo", "numba", "sklearn")


def measure(bench):
    fitted = bench.fitted("heloc", "forest 100×5")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        python = folder / "environment/bin/python"
        run(sys.executable, "-m", "venv", folder / "environment")
        install = run(python, "-m", "pip", "install", ROOT)
        files = write_inputs(folder, fitted, ALL_FREE)
        options = ["--row", fitted.rejected(1).index[0], "--time-limit", 2, "--json"]
        first, second = (
            run(python, "-m", "cfsolve", "explain", *files, *options, cwd=folder) for _ in range(2)
        )
        traces = [
            run(python, "-X", "importtime", *arguments, cwd=folder).output
            for arguments in (["-c", "import cfsolve"], ["-m", "cfsolve", "--help"])
        ]
    what = "Compilation (the first run less the second) against `pip install`"
    yield comparison(what, first.seconds - second.seconds, install.seconds, 1)
    answer = next(line for line in first.output.splitlines() if line.startswith("{"))
    imported = {line.split("|")[-1].strip() for trace in traces for line in trace.splitlines()}
    for check, holds in {
        "The first run announces the compilation": "Compiling" in first.output,
        "It proves its row under `--time-limit 2`": json.loads(answer)["status"] == "optimal",
        "The second run does not compile": "Compiling" not in second.output,
        "`import cfsolve` and `--help` load no solver, numba or scikit-learn": imported.isdisjoint(
            HEAVY
        ),
    }.items():
        yield {"check": check, "holds": holds}


PARTS = {"install and compile": measure}


def report(lines, _folder):
    checks = lines[lines.check.notna()].itertuples()
    return [
        comparisons(lines[lines.check.isna()]),
        table(
            [{"Check": line.check, "Holds": "yes" if line.holds else "**no**"} for line in checks]
        ),
    ]
