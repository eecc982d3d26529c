"""The search's portable build beside the one for this CPU, on rows that take it some time.

cfsolve compile && python -m benchmarks.builds
"""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import pandas as pd

import cfsolve
from benchmarks.limits import near_forest, timed
from benchmarks.markdown import comparison, comparisons


def solve_rows(cpu):
    if cpu:
        os.environ["NUMBA_CPU_NAME"] = cpu  # numba is not imported yet
    model, data, spec, row = near_forest()
    explainer = cfsolve.Explainer(model, data, spec)
    explainer.explain(row)
    rows = data[model.predict_proba(data)[:, 1].round(1) == 0.1][:40]
    results, seconds = timed(lambda: explainer.explain_many(rows, time_limit=None))
    return [each.plan.changes for each in results], seconds


def main():
    runs = []
    for cpu in ["", "generic"] * 2:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            runs.append(pool.submit(solve_rows, cpu).result())
    plans, seconds = zip(*runs, strict=True)
    line = comparison("Portable against native", min(seconds[1::2]), min(seconds[::2]))
    print(comparisons(pd.DataFrame([line])))
    print("The same plans:", all(each == plans[0] for each in plans))


if __name__ == "__main__":
    main()
