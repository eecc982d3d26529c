"""Reasons beside shap and woodelf: `python -m benchmarks.reasons --data FOLDER --peers PYTHON`.

PYTHON is an interpreter that has shap, woodelf-explainer and xgboost. Times are CPU times.
"""

import argparse
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

from benchmarks.common import load_table
from cfsolve import Explainer

SPEC = {"target": {"class": 1}, "features": {}}
ROWS, SHAP_ROWS, REFERENCE_ROWS, ROUNDS = 5000, 50, 1000, 3


def booster():
    return XGBClassifier(n_estimators=300, max_depth=6, learning_rate=0.1, n_jobs=1)


def ours(model, data, rows, reference):
    """The seconds to build an explainer, then to answer, then to answer again; and the values."""
    marks = [time.process_time()]
    explainer = Explainer(model, data, SPEC)
    for _ in range(2):
        marks.append(time.process_time())
        found = explainer.reasons_many(rows, reference=reference)
    marks.append(time.process_time())
    assert {each.method for each in found} == {"exact"}
    return np.diff(marks), np.array([each.contributions for each in found[:SHAP_ROWS]])


def peer(python, tool, folder, count):
    script = Path(__file__).parent / "peers" / "shapley.py"
    subprocess.run([python, script, tool, folder, str(count)], check=True, capture_output=True)
    with np.load(folder / "answer.npz") as answer:
        return float(answer["seconds"]), answer["values"][:SHAP_ROWS]


def speed(tables, python, folder):
    data, labels = load_table("heloc", tables)
    model, shuffled = booster().fit(data, labels), data.sample(frac=1, random_state=0)
    reference, rows = shuffled[:REFERENCE_ROWS], shuffled[-ROWS:]
    model.save_model(folder / "model.json")
    rows.to_csv(folder / "rows.csv", index=False)
    reference.to_csv(folder / "reference.csv", index=False)
    print("| Work | Peer | Its time | cfsolve | Times as fast | Largest difference |")
    print("|---|---|---|---|---|---|")
    for work, tool, count, theirs in (
        ("A row in a batch", "shap", ROWS, SHAP_ROWS),
        (f"{ROWS:,} rows", "woodelf", ROWS, ROWS),
        ("One row", "woodelf", 1, 1),
    ):
        runs = [
            (*ours(model, data, rows[:count], reference), *peer(python, tool, folder, theirs))
            for _ in range(ROUNDS)
        ]
        own, other = min(run[0][:2].sum() for run in runs), min(run[2] for run in runs)
        if tool == "shap":
            own, other = own / count, other / theirs
        gap = np.abs(runs[0][1] - runs[0][3]).max()
        cells = work, tool, duration(other), duration(own), f"{other / own:.3g}×", f"{gap:.0e}"
        print("|", " | ".join(cells), "|", flush=True)
    parts = map(duration, np.min([run[0] for run in runs], axis=0))
    print("\nOne row: building the explainer {}, the first call {}, a later one {}.".format(*parts))


def large(tables, case):
    """One line of the memory table. It runs in a process of its own."""
    if case == "XGBoost 300×6, Give Me Some Credit":
        table = pd.read_csv(tables / "give_me_some_credit.csv.gz")
        data, labels = table.iloc[:, :-1], pd.factorize(table.iloc[:, -1], sort=True)[0]
        model, reference = booster(), data
    else:
        data, labels = load_table("heloc", tables)
        model = RandomForestClassifier(random_state=0)
        reference = data.sample(REFERENCE_ROWS, random_state=0)
    with threadpool_limits(1):
        (_, first, later), _ = ours(model.fit(data, labels), data, data[:1], reference)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
    return (
        f"| {case} | {len(reference):,} | {duration(first)} | {duration(later)} | {peak:.0f} MB |"
    )


def duration(seconds):
    size, unit = next(p for p in ((1, "s"), (1e-3, "ms"), (0, "µs")) if seconds >= p[0])
    return f"{seconds / (size or 1e-6):.3g} {unit}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peers", required=True)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        speed(given.data, given.peers, Path(scratch))
    print("\n| Model, table | Reference rows | First call | A later one | Peak memory |")
    print("|---|---|---|---|---|")
    for name in ("XGBoost 300×6, Give Me Some Credit", "Grown forest of 100, HELOC"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            print(process.submit(large, given.data, name).result(), flush=True)
