"""The hardest models on HELOC: how many rows are proved within the limit."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import cfsolve
from benchmarks.contest import Cell, rescore, task_of
from benchmarks.markdown import check, duration, share, table
from benchmarks.tools import timed

LIMIT = 10


def measure(cell, bench):
    task = task_of(bench, cell)
    task = replace(task, rows=task.rows[: bench.count(200, 4)])
    explainer = cfsolve.Explainer(task.model(), task.frame(task.data), task.spec())
    explain = partial(timed, explainer.explain, time_limit=LIMIT)
    answers = []
    # Each row has one core. Two run at once, to halve the wait.
    with ThreadPoolExecutor(2) as pool:
        for answer in pool.map(explain, map(task.frame, task.rows)):
            answers.append(answer)
            if len(answers) % 50 == 0:
                print(f"    {len(answers)} rows", flush=True)
    plans = [result.plan and result.plan.row.to_numpy(float)[0] for _, result in answers]
    for row, ((seconds, result), score) in enumerate(
        zip(answers, rescore(task, plans), strict=True)
    ):
        proved = result.status in ("optimal", "infeasible") and seconds <= LIMIT
        yield {
            "row": row,
            "seconds": seconds,
            "proved": proved,
            "bound": result.lower_bound,
            **score,
        }


PARTS = {
    "XGBoost 1000×8, probability 0.75": partial(
        measure, Cell("heloc", "XGBoost 1000×8", target="far")
    ),
    "The default, fully grown forest": partial(measure, Cell("heloc", "grown forest of 100")),
}


def report(lines, _folder):
    rows = []
    for name, own in lines.groupby("part", sort=False):
        check(name, 100 * own.proved.sum() / len(own), "≥", 99, "%")
        rest = own[~own.proved.astype(bool)]
        rows.append(
            {
                "Model": name,
                f"Proved within {LIMIT} s": share(own.proved),
                "Valid plans for the rest": share(rest.valid) if len(rest) else "none left",
                "Invalid plans": int(own.found.sum() - own.valid.sum()),
                "Median": duration(own.seconds.median()),
                "90th percentile": duration(own.seconds.quantile(0.9)),
                "Slowest": duration(own.seconds.max()),
            }
        )
    return [table(rows)]
