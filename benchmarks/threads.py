"""One hard row with `jobs=2`, beside `jobs=1`. It needs two idle cores.

python -m benchmarks.threads --data FOLDER
"""

import argparse
from pathlib import Path

from sklearn.base import clone

import cfsolve
from benchmarks.bench import MODELS
from benchmarks.common import load_table
from benchmarks.markdown import duration, figure, table
from benchmarks.tools import timed

ROWS, HARDEST = 60, 3
CASES = {"XGBoost 300×6": {"at_least": 0.9}, "grown forest of 100": {}}


def hardest(name, features, labels):
    model = clone(MODELS[name]).fit(features, labels)
    spec = {"target": {"class": 1, **CASES[name]}, "features": "all"}
    explain = cfsolve.Explainer(model, features, spec).explain
    rejected = features[model.predict(features) == 0].sample(ROWS, random_state=1)
    rows = [rejected.loc[[label]] for label in rejected.index]
    explain(rows[0])
    rows.sort(key=lambda row: -timed(explain, row, time_limit=2)[0])
    for row in rows[:HARDEST]:
        (one, alone), (two, shared) = (timed(explain, row, jobs=jobs) for jobs in (1, 2))
        yield {
            "Model": name,
            "One core": duration(one),
            "Two": duration(two),
            "Times as fast": f"{figure(one / two)}×",
            "The same plan": "yes" if alone.plan.changes == shared.plan.changes else "no",
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    features, labels = load_table("heloc", parser.parse_args().data)
    print(table([line for name in CASES for line in hardest(name, features, labels)]))


if __name__ == "__main__":
    main()
