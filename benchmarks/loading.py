"""The time to read a large fitted model, beside treecf 0.3.2.

    python -m benchmarks.loading --data FOLDER --peer-python PYTHON

FOLDER holds fico_heloc.csv. PYTHON is the interpreter of an environment with treecf==0.3.2, pandas,
and the same versions of scikit-learn, XGBoost and LightGBM as this one. Needs the `test` extra.
"""

import argparse
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[1]


def models():
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import RandomForestClassifier
    from xgboost import XGBClassifier

    boosted = {"max_depth": 8, "learning_rate": 0.02, "random_state": 0}
    for trees in (250, 1000):
        yield f"XGBoost, {trees:,} trees of depth 8", XGBClassifier(n_estimators=trees, **boosted)
    deep = {"num_leaves": 256, "min_child_samples": 5, "verbose": -1}
    yield "LightGBM, 1,000 trees of depth 8", LGBMClassifier(n_estimators=1000, **boosted, **deep)
    for trees in (25, 100):
        yield f"Forest, {trees} fully grown trees", RandomForestClassifier(trees, random_state=0)


def time_one(tool, path):
    """Print the best of three CPU times from a fitted model to the tool's own form of it."""
    estimator, rows, names = pickle.loads(path.read_bytes())
    data = pd.DataFrame(rows, columns=names)
    if tool == "treecf":
        from treecf import Explainer

        def load():
            Explainer(estimator, normalizers=np.ones(data.shape[1]))
    else:
        from cfsolve.models import Model, read

        def load():
            return (read(Model(estimator, data), data).trees.feature < 0).sum()

    times = []
    for _ in range(3):
        start = time.process_time()
        leaves = load()
        times.append(time.process_time() - start)
    print(min(times), leaves or 0)


def measure(python, tool, path):
    code = (
        "import sys, pathlib, benchmarks.loading as b; "
        "b.time_one(sys.argv[1], pathlib.Path(sys.argv[2]))"
    )
    done = subprocess.run(
        [python, "-c", code, tool, path], cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True
    )
    seconds, leaves = done.stdout.split()[-2:]
    return float(seconds), int(leaves)


def main():
    from threadpoolctl import threadpool_limits

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peer-python", type=Path, required=True)
    options = parser.parse_args()
    data = pd.read_csv(options.data / "fico_heloc.csv")
    labels = (data.pop("RiskPerformance") == "Good").astype(int)
    print("| Model | Leaves | cfsolve, s | µs a leaf | treecf, s | treecf / cfsolve |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        path = Path(folder, "model.pkl")
        for name, estimator in models():
            estimator.set_params(n_jobs=1).fit(data, labels)
            path.write_bytes(pickle.dumps((estimator, data.to_numpy(), list(data))))
            ours, leaves = measure(sys.executable, "cfsolve", path)
            theirs, _ = measure(options.peer_python.absolute(), "treecf", path)
            figures = (
                f"{ours:.2f} | {1e6 * ours / leaves:.1f} | {theirs:.2f} | {theirs / ours:.1f}×"
            )
            print(f"| {name} | {leaves:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
