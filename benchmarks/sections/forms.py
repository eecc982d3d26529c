"""Each form of the question against the same rows' plain `explain`, on a 300×6 booster."""

import pickle
import sys
import tempfile
from functools import partial
from pathlib import Path

import cfsolve
from benchmarks.bench import ALL_FREE, LARGE_TABLE
from benchmarks.common import restrictive_spec
from benchmarks.markdown import check, duration, figure, share, table
from benchmarks.processes import run
from benchmarks.tools import timed

MODEL, ROWS, LIMIT = "XGBoost 300×6", 15, 3
RULES = [
    "NumInqLast6Mexcl7days <= NumInqLast6M",
    "AverageMInFile <= MSinceOldestTradeOpen",
    "NumSatisfactoryTrades <= NumTotalTrades",
]
PROVED = ("optimal", "infeasible")


def against_plain(most, ask, extra, bench):
    """`ask` gives the form's keywords, from the plain plan. `extra` is added to the spec."""
    fitted = bench.fitted("heloc", MODEL)
    data = fitted.features.head(10_000)
    plain, form = (
        cfsolve.Explainer(fitted.model, data, spec) for spec in (ALL_FREE, ALL_FREE | extra)
    )
    rows = fitted.rejected(bench.count(ROWS) + 1)
    for i in range(len(rows)):
        base, first = timed(plain.explain, rows.iloc[[i]])
        seconds, result = timed(form.explain, rows.iloc[[i]], time_limit=LIMIT, **ask(first.plan))
        if i:  # the first row pays for imports
            yield {
                "seconds": seconds,
                "base": base,
                "proved": result.status in PROVED,
                "most": most,
            }


def why_not(bench):
    fitted = bench.fitted("heloc", MODEL)
    explainer = cfsolve.Explainer(fitted.model, fitted.features, restrictive_spec("heloc"))
    rows = fitted.rejected(300)
    rows = rows[[result.status == "infeasible" for result in explainer.explain_many(rows)]]
    # A row of nothing but codes has no limit to loosen, and would flatter the figure.
    rows = rows[(rows != -9).any(axis=1)].head(bench.count(ROWS) + 1)
    for i in range(len(rows)):
        base, _ = timed(explainer.explain, rows.iloc[[i]])
        seconds, result = timed(explainer.why_not, rows.iloc[[i]], time_limit=LIMIT)
        if i:
            yield {"seconds": seconds, "base": base, "proved": result.complete, "most": 50}


_EXPLAIN = """
import cfsolve, pathlib, pickle, sys
model, data, spec, rows, limit = pickle.loads(pathlib.Path(sys.argv[1]).read_bytes())
results = cfsolve.Explainer(model, data, spec).explain_many(rows, time_limit=limit)
print(*(result.status for result in results))
"""


def plausibility_memory(bench):
    fitted = bench.fitted(LARGE_TABLE, MODEL)
    rows = fitted.rejected(bench.count(5))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "question.pickle")
        spec = ALL_FREE | {"plausibility": 0.5}
        path.write_bytes(pickle.dumps((fitted.model, fitted.features, spec, rows, LIMIT)))
        done = run(sys.executable, "-c", _EXPLAIN, path)
    for status in done.output.split()[-len(rows) :]:
        yield {"megabytes": done.megabytes, "proved": status in PROVED}


MEMORY = "Plausibility over 150,000 rows"
PARTS = {
    "A budget of half the plain plan's distance": partial(
        against_plain, 10, lambda plan: {"budget": plan.distance / 2}, {}
    ),
    "Three rules": partial(against_plain, 10, lambda _: {}, {"rules": RULES}),
    "`plans=3`": partial(against_plain, 10, lambda _: {"plans": 3}, {}),
    "`penalty=0.05`": partial(against_plain, 50, lambda _: {"penalty": 0.05}, {}),
    "`why_not`": why_not,
    "`plausibility: 0.5` over 10,000 rows": partial(
        against_plain, 50, lambda _: {}, {"plausibility": 0.5}
    ),
    MEMORY: plausibility_memory,
}


def report(lines, _folder):
    rows = []
    for name, own in lines[lines.part != MEMORY].groupby("part", sort=False):
        ratios = own.seconds / own.base
        check(name, ratios.median(), "≤", own.most.max())
        rows.append(
            {
                "Form": name,
                f"Proved within {LIMIT} s": share(own.proved),
                "Median": duration(own.seconds.median()),
                "Plain": duration(own.base.median()),
                "Median ratio": f"{figure(ratios.median())}×",
                "Worst": f"{figure(ratios.max())}×",
            }
        )
    blocks, memory = [table(rows)], lines[lines.part == MEMORY]
    if len(memory):
        peak = memory.megabytes.max()
        check(MEMORY, peak, "≤", 1000, " MB")
        blocks.append(
            f"{MEMORY} peaks at {figure(peak)} MB for the whole process, "
            f"and proves {share(memory.proved)} rows."
        )
    return blocks
