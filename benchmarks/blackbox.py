"""The black-box route against the true optimum, and beside DiCE.

    python -m benchmarks.blackbox --data FOLDER [--dice PYTHON]

FOLDER holds the tables of benchmarks.common. PYTHON is that of an environment with dice-ml, and
with this one's versions of scikit-learn, XGBoost and pandas.
"""

import argparse
import pickle
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

import cfsolve
from benchmarks.common import TABLES, free_spec, load_table, pipeline, restrictive_spec
from benchmarks.lime_paper import print_table

TUNED_ON = ("heloc", "taiwan")
READABLE = ("logistic", "forest", "booster")


@cache
def fitted(table, kind, folder):
    features, labels = load_table(table, folder)
    sample = features.sample(min(len(features), 2_000 if kind == "SVM" else 8_000), random_state=0)
    estimator = {
        "logistic": LogisticRegression(max_iter=1000),
        "forest": RandomForestClassifier(100, max_depth=6, random_state=0),
        "booster": XGBClassifier(n_estimators=100, max_depth=4, n_jobs=1),
        "MLP": MLPClassifier((64, 32), early_stopping=True, random_state=0),
        "SVM": CalibratedClassifierCV(SVC(kernel="rbf"), cv=3, ensemble=False),
    }[kind]
    return pipeline(estimator, features).fit(sample, labels[sample.index]), features, labels


def rejected(model, features, count):
    rows = features.sample(min(len(features), 3_000), random_state=1)
    return rows[model.predict(rows) == 0].head(count)


def explain_hidden(model, features, spec, rows):
    """(CPU seconds, result) for each row, with the model hidden behind a plain function."""
    explainer = cfsolve.Explainer(lambda table: model.predict_proba(table), features, spec)
    timed = []
    for i in [0, *range(len(rows))]:  # the first turn pays for imports
        start = time.process_time()
        result = explainer.explain(rows.iloc[[i]], method="lime")
        timed.append((time.process_time() - start, result))
    return timed[1:]


class Referee:
    """Checks and prices a new row from the spec's definition, without cfsolve."""

    def __init__(self, model, features, spec):
        self.model, self.features, self.spec = model, features, spec
        self.ranges, self.scales = {}, {}
        for name in features.select_dtypes("number"):
            special = spec["features"].get(name, {}).get("special", [])
            values = features[name][~features[name].isin(special)].dropna()
            deviations = (values - values.median()).abs()
            self.ranges[name] = [values.min().item(), values.max().item()]
            self.scales[name] = deviations.median() or deviations.mean() or 1.0

    def cost(self, old, new):
        """Infinite if the new row breaks the spec or is turned down by the model."""
        entries, row = self.spec["features"], pd.DataFrame([new], columns=self.features.columns)
        row = row.astype({name: object for name in row if name not in self.scales})
        moved = {name for name in old if old[name] != new[name] and not pd.isna(old[name])}
        followers = {name for name, entry in entries.items() if "follows" in entry}
        changed = moved - followers
        is_valid = (
            changed <= entries.keys()
            and len(changed) <= self.spec.get("max_changes", np.inf)
            and all(pd.isna(old[name]) == pd.isna(new[name]) for name in old)
            and all(self._may_move(name, old[name], new[name]) for name in changed)
            and all(self._follows(name, old, new) for name in followers)
            and all(self._holds(rule, old, row) for rule in self.spec.get("rules", ()))
            and self.model.predict(row)[0] == 1
        )
        if not is_valid:
            return np.inf
        distances = (entries[n].get("weight", 1) * self._apart(n, old[n], new[n]) for n in changed)
        return sum(distances) + self.spec.get("sparsity", 0) * len(changed)

    def is_blank(self, name, value):
        return pd.isna(value) or value in self.spec["features"].get(name, {}).get("special", ())

    def _apart(self, name, old, new):
        if order := self.spec["features"][name].get("order"):
            return abs(order.index(new) - order.index(old))
        return abs(new - old) / self.scales[name] if name in self.scales else 1.0

    def _may_move(self, name, old, new):
        entry = self.spec["features"][name]
        if self.is_blank(name, old) or self.is_blank(name, new):
            return False
        if name in self.scales:
            low, high = self.ranges[name]
            if not entry.get("min", min(low, old)) <= new <= entry.get("max", max(high, old)):
                return False
            step = entry.get("step", 1 if self.features[name].dtype.kind == "i" else None)
            if step and abs((new - old) / step - round((new - old) / step)) > 1e-6:
                return False
        elif "order" in entry:
            old, new = entry["order"].index(old), entry["order"].index(new)
        elif "transitions" in entry:
            return new in entry["transitions"].get(old, ())
        else:
            return new in self.features[name].array
        most = entry.get("max_change", np.inf)
        most = abs(old) * float(most[:-1]) / 100 if isinstance(most, str) else most
        wrong_way = entry.get("direction") == ("down" if new > old else "up")
        return not wrong_way and abs(new - old) <= most + 1e-9

    def _follows(self, name, old, new):
        rates = self.spec["features"][name]["follows"].items()
        move = np.nansum([rate * (new[driver] - old[driver]) for driver, rate in rates])
        if self.is_blank(name, old[name]):
            return pd.isna(old[name]) or old[name] == new[name]
        return abs(new[name] - old[name] - move) < 1e-9

    def _holds(self, rule, old, row):
        applies = not any(self.is_blank(name, old[name]) for name in old if name in rule.split())
        return not applies or row.eval(rule).item()

    def costs(self, rows, news):
        """NaN where there is no new row."""
        pairs = zip(rows.to_dict("records"), news, strict=True)
        return np.array([np.nan if new is None else self.cost(old, new) for old, new in pairs])


def new_rows(timed):
    return [result.plan and result.plan.row.to_dict("records")[0] for _, result in timed]


def against_optimum(table, kind, style, folder, count):
    """One line for each rejected row that the exact search shows to have a plan."""
    model, features, _ = fitted(table, kind, folder)
    spec = free_spec(table, features) if style == "free" else restrictive_spec(table)
    exact, optima = cfsolve.Explainer(model, features, spec), {}
    for label in rejected(model, features, 10 * count).index:
        result = exact.explain(features.loc[[label]], time_limit=20)
        if result.status == "optimal":
            optima[label] = result.plan.cost
        if len(optima) == count:
            break
    rows = features.loc[list(optima)]
    timed = explain_hidden(model, features, spec, rows) if optima else []
    ratios = Referee(model, features, spec).costs(rows, new_rows(timed)) / list(optima.values())
    lines = {"ratio": ratios, "seconds": [seconds for seconds, _ in timed]}
    lines["asked"] = [result.model_rows for _, result in timed]
    return pd.DataFrame(lines).assign(table=table, model=kind, spec=style)


def summary(name, lines):
    ratios = lines.ratio[np.isfinite(lines.ratio)]
    figures = [f"{ratios.quantile(share):.3f}" for share in (0.5, 0.9, 1.0)]
    counts = [len(lines), int(lines.ratio.notna().sum()), int(np.isinf(lines.ratio).sum())]
    return [name, *counts, *figures, int(lines.asked.median()), int(1000 * lines.seconds.median())]


def report_optimum(folder, count):
    cases = [(t, m, s) for t in TABLES for m in READABLE for s in ("free", "restrictive")]
    lines = pd.concat([against_optimum(*case, folder, count) for case in cases])
    header = ["Rows", "Plans", "Invalid", "Median", "90th", "Worst", "Model rows", "ms"]
    is_tuned = lines.table.isin(TUNED_ON)
    for title, part in (("Tuned on", lines[is_tuned]), ("Held out", lines[~is_tuned])):
        groups = [g for key in ("table", "model", "spec") for g in part.groupby(key, sort=False)]
        print_table([title, *header], [summary(*group) for group in [("**all**", part), *groups]])


def report_dice(folder, count, python):
    """Every feature is free, and rows have no gaps, as DiCE takes neither rules nor gaps."""
    cases, tasks = [(t, m) for t in TABLES for m in (*READABLE, "MLP", "SVM")], []
    referees, lines = [], []
    for table, kind in cases:
        model, features, labels = fitted(table, kind, folder)
        referees.append(referee := Referee(model, features, free_spec(table, features)))
        whole = features.dropna()
        rows = rejected(model, whole, 4 * count)
        varying = [[n for n in r if not referee.is_blank(n, r[n])] for r in rows.to_dict("records")]
        kept = [i for i, names in enumerate(varying) if names][:count]
        task = {"model": model, "features": whole, "labels": labels[whole.index]}
        task |= {"rows": rows.iloc[kept], "varying": [varying[i] for i in kept]}
        tasks.append(task | {"ranges": referee.ranges})
    for case, task, referee, theirs in zip(
        cases, tasks, referees, ask_dice(python, tasks), strict=True
    ):
        timed = explain_hidden(referee.model, referee.features, referee.spec, task["rows"])
        ours = list(zip([seconds for seconds, _ in timed], new_rows(timed), strict=True))
        line = pd.DataFrame({"table": case[0], "model": case[1]}, index=range(len(ours)))
        for name, answers in {"ours": ours, **theirs}.items():
            line[name] = referee.costs(task["rows"], [new for _, new in answers])
            line[f"{name} seconds"] = [seconds for seconds, _ in answers]
        lines.append(line)
    lines = pd.concat(lines)
    is_tuned = lines.table.isin(TUNED_ON)
    header = ["Rows", "Valid plans", "Median cost", "Cost ratios", "Median ms"]
    print("Each cell: cfsolve / DiCE random / DiCE genetic\n")
    for title, part in (("Tuned on", lines[is_tuned]), ("Held out", lines[~is_tuned])):
        groups = [("**all**", part), *part.groupby("model", sort=False)]
        print_table([title, *header], [beside_dice(*group) for group in groups])


def ask_dice(python, tasks):
    with tempfile.TemporaryDirectory() as folder:
        asked, answered = Path(folder, "tasks.pickle"), Path(folder, "answers.pickle")
        asked.write_bytes(pickle.dumps(tasks))
        script = Path(__file__).parent / "peers" / "dice.py"
        run = subprocess.run([python, script, asked, answered], capture_output=True, text=True)
        if run.returncode:
            raise SystemExit(run.stderr[-2_000:])
        return pickle.loads(answered.read_bytes())


def beside_dice(name, lines):
    """A cost ratio is our median over DiCE's, on the rows where both have a valid plan."""
    sides = ["ours", "random", "genetic"]
    costs = lines[sides].where(np.isfinite(lines[sides]))
    medians = [costs[["ours", side]].dropna().median() for side in sides[1:]]
    cells = [
        costs.count(),
        [f"{median:.2f}" for median in costs.median()],
        [f"{both.iloc[0] / both.iloc[1]:.2f}" for both in medians],
        [int(1000 * lines[f"{side} seconds"].median()) for side in sides],
    ]
    return [name, len(lines), *(" / ".join(map(str, cell)) for cell in cells)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--rows", type=int, default=20, help="for each table, model and spec")
    parser.add_argument("--dice", metavar="PYTHON")
    parser.add_argument("--dice-rows", type=int, default=4, help="for each table and model")
    options = parser.parse_args()
    with threadpool_limits(1):
        if options.rows:
            report_optimum(options.data, options.rows)
        if options.dice:
            report_dice(options.data, options.dice_rows, options.dice)


if __name__ == "__main__":
    main()
