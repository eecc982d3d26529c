"""What each way of calling cfsolve costs: one row, the command, more rows, engines, jobs."""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import skops.io

import cfsolve
from benchmarks.bench import TITLES
from benchmarks.common import free_spec, restrictive_spec
from benchmarks.markdown import comparison, comparisons
from benchmarks.processes import run
from benchmarks.tools import timed

CFSOLVE = (sys.executable, "-m", "cfsolve")
_PREDICT = """
import pandas, skops.io, sys
model = skops.io.load(sys.argv[1], trusted=sys.argv[4:])
print(model.predict_proba(pandas.read_csv(sys.argv[2]).iloc[[int(sys.argv[3])]]))
"""


def _setting(bench, table, kind, spec):
    fitted = bench.fitted(table, kind, whole=True)
    spec = free_spec(table, fitted.features) if spec == "free" else restrictive_spec(table)
    return fitted, spec


def _explainer(bench, table, kind, spec, count):
    """A warm explainer for a Pipeline, and rejected rows."""
    fitted, spec = _setting(bench, table, kind, spec)
    explainer, rows = (
        cfsolve.Explainer(fitted.model, fitted.features, spec),
        fitted.rejected(count + 1),
    )
    explainer.explain(rows.tail(1))
    return fitted.model, explainer, rows.iloc[:-1]


def one_row(bench):
    for table, spec in (("german", "restrictive"), ("hmeq", "free"), ("heloc", "free")):
        for kind in ("logistic", "forest 100×5", "XGBoost 100×4"):
            model, explainer, rows = _explainer(bench, table, kind, spec, bench.count(30))
            times = [
                [
                    timed(call, rows.iloc[[i]])[0]
                    for call in (explainer.explain, model.predict_proba)
                ]
                for i in range(len(rows))
            ]
            yield comparison(f"{TITLES[table]}, {kind}, {spec}", *np.median(times, axis=0), 3)


def write_inputs(folder, fitted, spec):
    """The files of a `cfsolve explain`, and its options that name them."""
    paths = [Path(folder, name) for name in ("model.skops", "data.csv", "spec.yaml")]
    skops.io.dump(fitted.model, paths[0])
    fitted.features.to_csv(paths[1], index=False)
    paths[2].write_text(json.dumps(spec))
    return ["--model", paths[0], "--data", paths[1], "--spec", paths[2]]


def command(bench):
    for table, kind, spec in (
        ("german", "logistic", "restrictive"),
        ("heloc", "forest 100×5", "free"),
    ):
        fitted, spec = _setting(bench, table, kind, spec)
        row = fitted.rejected(1).index[0]
        with tempfile.TemporaryDirectory() as folder:
            files = write_inputs(folder, fitted, spec)
            types = skops.io.get_untrusted_types(file=files[1])
            commands = [
                [*CFSOLVE, "explain", *files, "--row", row],
                [sys.executable, "-c", _PREDICT, files[1], files[3], row, *types],
            ]
            times = [[run(*each).seconds for each in commands] for _ in range(bench.count(3, 1))]
        yield comparison(f"{TITLES[table]}, {kind}", *np.median(times, axis=0), 1.5)


def _best(bench, call):
    return min(timed(call)[0] for _ in range(bench.count(3, 1)))


def growth(bench):
    """The larger input repeats the smaller, so that both are equally hard."""
    fitted, spec = _setting(bench, "adult", "XGBoost 100×4", "restrictive")
    rows, data = (
        fitted.rejected(bench.count(300, 20)),
        fitted.features.head(bench.count(30_000, 3_000)),
    )
    explainer = cfsolve.Explainer(fitted.model, fitted.features, spec)
    explainer.explain_many(rows.head(2))
    larger = _best(bench, partial(explainer.explain_many, pd.concat([rows] * 10)))
    # Ten calls in a row, since the best single short one is the one with no garbage collection.
    times = larger, _best(bench, lambda: [explainer.explain_many(rows) for _ in range(10)]) / 10
    yield comparison(f"`explain_many`, {10 * len(rows):,} rows against {len(rows):,}", *times, 11)

    def from_scratch(table):
        return cfsolve.Explainer(fitted.model, table, spec).explain(rows.head(1))

    sizes = [pd.concat([data] * 10, ignore_index=True), data]
    times = [_best(bench, partial(from_scratch, each)) for each in sizes]
    what = f"`Explainer` and one row, data of {10 * len(data):,} rows against {len(data):,}"
    yield comparison(what, *times, 11)


def files_of_rows(bench):
    fitted, spec = _setting(bench, "german", "logistic", "restrictive")
    count = bench.count(2_000, 100)
    rows = fitted.features.sample(count, replace=True, random_state=0)
    with tempfile.TemporaryDirectory() as folder:
        files = write_inputs(folder, fitted, spec)
        for copies in (10, 1):
            pd.concat([rows] * copies).to_csv(Path(folder, f"{copies}.csv"), index=False)
        for verb in ("explain", "audit"):
            runs = []
            for copies in (10, 1):
                extra = ["--json"] if verb == "explain" else ["--out", Path(folder, f"out{copies}")]
                runs.append(
                    run(*CFSOLVE, verb, *files, "--rows", Path(folder, f"{copies}.csv"), *extra)
                )
            what = f"`cfsolve {verb} --rows`, {10 * count:,} rows against {count:,}"
            yield comparison(what, *(each.seconds for each in runs), 11)
            yield comparison("The same, peak memory", *(each.megabytes for each in runs), 1.1, "MB")


def engines(bench):
    for table, kind, spec in (
        ("german", "logistic", "restrictive"),
        ("hmeq", "logistic", "free"),
        ("heloc", "logistic", "free"),
        ("german", "forest 100×5", "restrictive"),
        ("adult", "XGBoost 100×4", "restrictive"),
        ("hmeq", "XGBoost 100×4", "free"),
    ):
        _, explainer, rows = _explainer(
            bench, table, kind, spec, bench.count(20 if kind == "logistic" else 4)
        )
        explainer.explain(rows.head(1), method="milp", time_limit=0.5)
        times = [
            timed(explainer.explain_many, rows, method=method, time_limit=2)[0] / len(rows)
            for method in ("search", "milp")
        ]
        picked = explainer.explain(rows.head(1)).method
        yield comparison(f"{TITLES[table]}, {kind}, {spec}; `auto` picks {picked}", *times)


def two_jobs(bench):
    for kind, count in (("logistic", 2_000), ("logistic", 5_000), ("XGBoost 300×6", 5_000)):
        _, explainer, rows = _explainer(bench, "heloc", kind, "free", bench.count(count, 8))
        times = [timed(explainer.explain_many, rows, jobs=jobs)[0] for jobs in (2, 1)]
        yield comparison(f"HELOC, {kind}, {len(rows):,} rows", *times)


PARTS = {
    "One `explain(row)` against the Pipeline's one-row `predict_proba`": one_row,
    "`cfsolve explain --row` against a script that loads the same files and predicts": command,
    "Ten times the rows or the data, in Python": growth,
    "Ten times the rows, on the command line": files_of_rows,
    '`method="search"` against `method="milp"`, for a row': engines,
    "`jobs=2` against `jobs=1`": two_jobs,
}


def report(lines, _folder):
    groups = lines.groupby("part", sort=False)
    return [block for name, own in groups for block in (f"### {name}", comparisons(own))]
