"""What certifying, verifying and auditing cost, and how an audit grows with its rows.

    python -m benchmarks.audit --data FOLDER [--model FILE] [--spec YAML]

FOLDER holds fico_heloc.csv and give_me_some_credit.csv.gz. The model and the spec are for HELOC; by
default they are XGBoost with 300 trees of depth 6, and a lender's policy. Needs the `test` extra,
and two idle cores.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

import cfsolve
from benchmarks.common import load_table, restrictive_spec
from benchmarks.processes import run

CREDIT_SPEC = {
    "target": {"class": 1, "at_least": 0.9},
    "features": {
        "RevolvingUtilizationOfUnsecuredLines": {"direction": "down", "step": 0.01},
        "DebtRatio": {"direction": "down", "max_change": "30%", "step": 0.01},
        "MonthlyIncome": {"direction": "up", "max_change": "20%", "step": 50},
        "NumberOfOpenCreditLinesAndLoans": {"max_change": 2},
    },
    "sparsity": 0.1,
}


def timed(work, clock=time.process_time):
    start = clock()
    value = work()
    return clock() - start, value


def boosted(features, labels, trees, depth):
    model = XGBClassifier(n_estimators=trees, max_depth=depth, learning_rate=0.05, random_state=0)
    return model.fit(features, labels)


def heloc(options, scratch):
    """Every row that the model rejects, through the library."""
    features, labels = load_table("heloc", options.data)
    model = options.model or boosted(features, labels, 300, 6)
    spec = options.spec or restrictive_spec("heloc")
    explainer = cfsolve.Explainer(model, features, spec)
    rows = features[explainer.model.decide(features) == 0].iloc[: options.most]
    explainer.certify_many(rows.iloc[:20])  # loads the compiled search
    explaining, _ = timed(lambda: explainer.explain_many(rows))
    certifying, certificates = timed(lambda: explainer.certify_many(rows))
    size = statistics.median(len(each.to_json()) for each in certificates) / 1000
    del certificates
    one, audit = timed(lambda: explainer.audit(rows, out=scratch / "one"), time.perf_counter)
    two, _ = timed(lambda: explainer.audit(rows, out=scratch / "two", jobs=2), time.perf_counter)
    verifying, verdict = timed(lambda: cfsolve.verify(audit.folder, model, features, spec))
    if not verdict.ok:
        sys.exit(str(verdict))
    counts, proved = audit.summary["outcomes"], sum(audit.summary["proved"].values())
    yield f"HELOC: undecided, of {len(rows):,} rejected rows", f"{counts['undecided']}", "0"
    yield (
        "… with recourse; provably without",
        f"{counts['recourse']:,}; {counts['no_recourse']:,}",
        "",
    )
    yield "… status not proved", f"{len(rows) - proved:,}", "0"
    yield "Explaining", f"{explaining:.1f} s", ""
    yield "Certifying ÷ explaining", f"{certifying / explaining:.2f}", "at most 1.3"
    yield "Verifying the folder ÷ explaining", f"{verifying / explaining:.1f}", "at most 4"
    yield "Median certificate", f"{size:.1f} KB", "under 50 KB"
    yield "One job ÷ two jobs", f"{one / two:.2f} ({one:.1f} s, {two:.1f} s)", "at least 1.7"


def credit(options, scratch):
    """A tenth of Give Me Some Credit and all of it, through the command."""
    table = pd.read_csv(options.data / "give_me_some_credit.csv.gz").iloc[: options.most]
    features, labels = table.iloc[:, :-1], table.iloc[:, -1] == "no"
    boosted(features, labels, 100, 4).save_model(scratch / "model.ubj")
    (scratch / "spec.yaml").write_text(json.dumps(CREDIT_SPEC))
    features.to_csv(scratch / "data.csv", index=False)
    command = [sys.executable, "-m", "cfsolve", "audit", "--by", "NumberOfDependents"]
    command += [
        f"--{name.split('.')[0]}={scratch / name}"
        for name in ("model.ubj", "data.csv", "spec.yaml")
    ]
    runs = {}
    for count in (len(table) // 10, len(table)):
        features.iloc[:count].to_csv(scratch / "rows.csv", index=False)
        runs[count] = run(*command, "--rows", scratch / "rows.csv", "--out", scratch / str(count))
    for count, done in runs.items():
        figures = f"{done.seconds:.1f} s, {done.megabytes:.0f} MB"
        yield f"Give Me Some Credit: {count:,} rows", figures, "under 1,000 MB"
    few, many = runs.values()
    yield "Ten times the rows: time", f"{many.seconds / few.seconds:.1f}×", "at most 11×"
    yield "Ten times the rows: peak memory", f"{many.megabytes / few.megabytes:.2f}×", "flat"


def main():
    parts = {"heloc": heloc, "credit": credit}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--model", type=Path, metavar="FILE")
    parser.add_argument("--spec", type=Path, metavar="YAML")
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--most", type=int, metavar="ROWS", help="for a quick trial")
    options = parser.parse_args()
    print("| What | Measured | Target |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        for name in [options.only] if options.only else parts:
            for line in parts[name](options, Path(scratch)):
                print(f"| {' | '.join(line)} |", flush=True)


if __name__ == "__main__":
    main()
