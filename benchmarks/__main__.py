"""Measure cfsolve beside its peers, and rewrite the figures in docs/benchmarks.md.

Needs the `test` extra, uv, Python 3.12 for OCEAN and 3.13 for cfsolve 0.1.0. The exit code is 1 if
any part failed.
"""

import argparse
import importlib
import os
import platform
import shutil
import sys
import time
import traceback
from pathlib import Path

# One core for each tool. Libraries read these when they load, and child processes inherit them.
os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "RAYON")})
os.environ["TQDM_DISABLE"] = "1"

import pandas as pd

import cfsolve
from benchmarks.bench import ALL_FREE, Bench, gather
from benchmarks.markdown import replace_section
from benchmarks.processes import ROOT

SECTIONS = (
    "headline", "peers", "totals", "unproved", "hard", "forms", "interfaces",
    "first_run", "loading",
)  # fmt: skip


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, metavar="FOLDER", help="holds the public tables")
    add(
        "--only",
        nargs="+",
        choices=SECTIONS,
        default=SECTIONS,
        metavar="SECTION",
        help=", ".join(SECTIONS),
    )
    add(
        "--cache",
        type=Path,
        default=Path.home() / ".cache" / "cfsolve-benchmarks",
        metavar="DIR",
        help="keeps the peers' environments, the fitted models and the raw results",
    )
    add("--quick", action="store_true", help="a trial on few rows, written to the cache only")
    add("--redraw", action="store_true", help="measure nothing; use the cached raw results")
    options = parser.parse_args()
    if not (options.data / "fico_heloc.csv").exists():
        parser.error(f"{options.data} has no fico_heloc.csv. docs/benchmarks.md lists the tables.")
    if not options.redraw and not shutil.which("uv"):
        parser.error("The peers are installed with uv, which is not on the PATH: pip install uv")
    return options


def compile_search(bench: Bench) -> None:
    """So that no section's time or memory holds the compilation."""
    fitted = bench.fitted("heloc", "XGBoost 100×4")
    cfsolve.Explainer(fitted.model, fitted.features, ALL_FREE).explain(fitted.rejected(1))


def measure(bench: Bench, section, raw: Path) -> None:
    start, load = time.perf_counter(), os.getloadavg()[0]
    lines = gather(bench, section.PARTS)
    machine = f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}"
    lines["machine"] = f"{machine}, Python {platform.python_version()}"
    lines.to_csv(raw, index=False)
    print(f"  took {time.perf_counter() - start:.0f} s; the load was {load:.1f} at its start")


def write(name: str, section, raw: Path, page: Path) -> bool:
    """Put a section's figures on the page, and say whether all its parts ran."""
    lines = pd.read_csv(raw)
    failed, sound = lines[lines.failure.notna()], lines[lines.failure.isna()]
    blocks = section.report(sound, page.parent) if len(sound) else []
    blocks += [f"**Failed:** {line.part}: `{line.failure}`" for line in failed.itertuples()]
    text = "\n\n".join(filter(None, [*blocks, f"Measured on {lines.machine.iloc[0]}."]))
    replace_section(page, name, text)
    print(f"\n{text}\n", flush=True)
    return failed.empty


def main() -> int:
    options = parse_options()
    bench = Bench(options.data.resolve(), options.cache.resolve(), options.quick)
    results, page = (
        bench.cache / ("quick" if bench.quick else "results"),
        ROOT / "docs/benchmarks.md",
    )
    results.mkdir(parents=True, exist_ok=True)
    if bench.quick:
        page = Path(shutil.copy(page, results))
    start, failed = time.perf_counter(), []
    for name in options.only:
        print(f"== {name}", flush=True)
        section = importlib.import_module(f"benchmarks.sections.{name}")
        try:
            if not options.redraw:
                compile_search(bench)
                measure(bench, section, results / f"{name}.csv")
            if not write(name, section, results / f"{name}.csv", page):
                failed.append(name)
        except Exception:
            traceback.print_exc()
            failed.append(name)
    print(f"Wrote {page} in {time.perf_counter() - start:.0f} s. Raw results are in {results}.")
    if failed:
        print(f"Parts of these sections failed: {', '.join(failed)}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
