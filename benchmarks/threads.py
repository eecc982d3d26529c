"""One hard row with `jobs=2`, beside `jobs=1`. It needs two idle cores.

python -m benchmarks.threads --data FOLDER
"""

import argparse
from pathlib import Path

from xgboost import XGBClassifier

import cfsolve
from benchmarks.common import load_table
from benchmarks.markdown import duration, figure, table
from benchmarks.tools import timed

ROWS, HARDEST = 60, 3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    features, labels = load_table("heloc", parser.parse_args().data)
    model = XGBClassifier(n_estimators=300, max_depth=6, learning_rate=0.1, n_jobs=1)
    model.fit(features, labels)
    spec = {"target": {"class": 1, "at_least": 0.9}, "features": "all"}
    explain = cfsolve.Explainer(model, features, spec).explain
    rejected = features[model.predict(features) == 0].sample(ROWS, random_state=1)
    rows = [rejected.loc[[label]] for label in rejected.index]
    explain(rows[0])
    rows.sort(key=lambda row: -timed(explain, row, time_limit=2)[0])
    lines = []
    for row in rows[:HARDEST]:
        (one, alone), (two, shared) = (timed(explain, row, jobs=jobs) for jobs in (1, 2))
        lines.append(
            {
                "One core": duration(one),
                "Two": duration(two),
                "Times as fast": f"{figure(one / two)}×",
                "The same plan": "yes" if alone.plan.changes == shared.plan.changes else "no",
            }
        )
    print(table(lines))


if __name__ == "__main__":
    main()
