"""Pipelines as lenders write them: the exact route beside the black box's, on the same model.

    python -m benchmarks.setups --data FOLDER [--rows 100] [PART_OF_A_NAME ...]

Each set-up answers rejected rows of HMEQ and German credit, one by one, under a lender's policy.
Targets: 99% proved within 1 s, and a median below the black box's. Times are CPU times.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import cfsolve
from benchmarks.common import load_table, pipeline, restrictive_spec
from benchmarks.markdown import duration, share, table

TABLES = ("hmeq", "german")
LIMIT = 1.0  # seconds

# From (features, labels) to a fitted model, or to (model, target) if that is not `class: 1`.
# Each imports its own libraries, so that one runs without those of the others.
SETUPS: dict[str, Callable] = {}


def setup(name):
    return lambda fit: SETUPS.setdefault(name, fit)


@setup("scikit-learn, logistic")
def plain_logistic(features, labels):
    from sklearn.linear_model import LogisticRegression

    return pipeline(LogisticRegression(max_iter=1000), features).fit(features, labels)


def rejected(explainer, features: pd.DataFrame, count: int) -> pd.DataFrame:
    """A seeded sample of the rows that miss the target."""
    goal = explainer.domain.goal
    outputs = explainer.model.outputs(features[list(explainer.model.schema.names)])
    return features[goal.shortfall(outputs) > 0].sample(frac=1, random_state=7).head(count)


def timed(explainer, rows: pd.DataFrame, method: str) -> tuple[np.ndarray, np.ndarray]:
    """Each row's time, and whether its answer is proved."""
    explainer.explain(rows.iloc[[0]], method=method)  # not the first call's compilation
    seconds, proved = [], []
    for i in range(len(rows)):
        start = time.process_time()
        result = explainer.explain(rows.iloc[[i]], method=method)
        seconds.append(time.process_time() - start)
        proved.append(result.status in ("optimal", "infeasible"))
    return np.array(seconds), np.array(proved)


def measure(name: str, source: str, folder: Path, count: int) -> dict:
    features, labels = load_table(source, folder)
    with warnings.catch_warnings(action="ignore"):
        fitted = SETUPS[name](features, labels)
    model, target = fitted if isinstance(fitted, tuple) else (fitted, {"class": 1})
    explainer = cfsolve.Explainer(model, features, restrictive_spec(source) | {"target": target})
    rows = rejected(explainer, features, count)
    (exact, proved), (black_box, _) = (timed(explainer, rows, way) for way in ("auto", "lime"))
    return {
        "Set-up": name,
        "Table": source,
        "Rows": len(rows),
        "Proved within 1 s": share(pd.Series(proved & (exact <= LIMIT))),
        "Median": duration(np.median(exact)),
        "Black box's median": duration(np.median(black_box)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, help="holds the public tables")
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("names", nargs="*", default=[""], help="parts of the set-ups' names")
    options = parser.parse_args()
    names = [name for name in SETUPS if any(part in name for part in options.names)]
    print(table([measure(n, each, options.data, options.rows) for n in names for each in TABLES]))


if __name__ == "__main__":
    main()
