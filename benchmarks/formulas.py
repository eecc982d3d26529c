"""What formulas cost: lenders' models with four each, beside the same spec with them frozen.

    python -m benchmarks.formulas --data FOLDER [--rows N] [--seed N]

FOLDER holds hmeq.csv, taiwan_credit_default.csv.gz and german_credit.csv.
"""

import argparse
import time

import numpy as np
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

import cfsolve
from benchmarks.common import load_table, pipeline
from benchmarks.markdown import table
from cfsolve.spec.formula_parser import parse_formula

UP, DOWN = {"direction": "up"}, {"direction": "down"}
# For each table: the wanted probability, the formulas, and the seven features that are free.
SETUPS = {
    "hmeq": (
        0.8,
        {
            "installment": "round(loan_amount * 0.008 / (1 - 1.008 ** -120), 2)",
            "loan_to_value": "(loan_amount + mortgage_due) / property_value",
            "delinquent_share": "delinquent_lines / (credit_lines + 1)",
            "installment_share": "round(1000 * installment / property_value, 2)",
        },
        {
            "loan_amount": {"step": 10, "max_change": "40%"},
            "mortgage_due": DOWN | {"step": 10, "max_change": "30%"},
            "property_value": UP | {"step": 10, "max_change": "20%"},
            "debt_to_income": DOWN | {"step": 0.01, "max_change": 15},
            "years_at_job": UP | {"step": 0.1, "max_change": 3},
            "delinquent_lines": DOWN,
            "credit_lines": {"max_change": 5},
        },
    ),
    "taiwan": (
        0.6,
        {
            "utilization": "bill_amount_sep / credit_limit",
            "paid_share": "round(paid_amount_sep / (abs(bill_amount_aug) + 1), 3)",
            "paid_to_limit": "(paid_amount_sep + paid_amount_aug + paid_amount_jul) / credit_limit",
            "installment": "round(bill_amount_sep * 0.015 / (1 - 1.015 ** -36), 2)",
        },
        {
            "credit_limit": {"step": 100, "max_change": "50%"},
            "bill_amount_sep": DOWN | {"step": 10, "max_change": "60%"},
            "bill_amount_aug": DOWN | {"step": 10, "max_change": "60%"},
            "paid_amount_sep": UP | {"step": 10, "max_change": 30_000},
            "paid_amount_aug": UP | {"step": 10, "max_change": 30_000},
            "paid_amount_jul": UP | {"step": 10, "max_change": 30_000},
            "repayment_status_sep": DOWN | {"max_change": 2},
        },
    ),
    "german": (
        0.6,
        {
            "installment": "round(credit_amount * 0.01 / (1 - 1.01 ** -duration_months), 2)",
            "income": "round(100 * installment / (5 * installment_rate + 10), 0)",
            "amount_per_credit": "credit_amount / existing_credits",
            "settled_share": "round(residence_since / age, 3)",
        },
        {
            "credit_amount": {"step": 1, "max_change": "50%"},
            "duration_months": {"min": 6, "max": 72},
            "installment_rate": {},
            "existing_credits": {},
            "residence_since": UP,
            "age": UP | {"max_change": 3},
            "savings": {},
        },
    ),
}
MODELS = {
    "logistic": lambda: LogisticRegression(max_iter=1000),
    "XGBoost 300×6": lambda: XGBClassifier(n_estimators=300, max_depth=6, learning_rate=0.05),
}


def set_up(name, kind, folder):
    """The model, its table, the spec with formulas, and the same with them frozen."""
    features, labels = load_table(name, folder)
    probability, formulas, free = SETUPS[name]
    for column, text in formulas.items():
        features[column] = parse_formula(text).expression(features.astype(float, errors="ignore"))
    model = pipeline(MODELS[kind](), features).fit(features, labels)
    frozen = {"target": {"class": 1, "at_least": probability}, "features": free}
    tied = free | {column: {"formula": text} for column, text in formulas.items()}
    return model, features, frozen | {"features": tied}, frozen | {"independent": list(features)}


def seconds(work):
    started = time.process_time()
    return work(), time.process_time() - started


def measure(name, kind, options):
    model, features, spec, frozen = set_up(name, kind, options.data)
    rejected = features[model.predict_proba(features)[:, 1] < spec["target"]["at_least"]]
    rows = rejected.sample(min(options.rows, len(rejected)), random_state=options.seed)
    tied, still = (cfsolve.Explainer(model, features, each) for each in (spec, frozen))
    for explainer in tied, still:
        explainer.explain(rows.iloc[[0]], time_limit=1)
    alone = [
        seconds(lambda i=i: tied.explain(rows.iloc[[i]], time_limit=10)) for i in range(len(rows))
    ]
    proved = [time <= 1 and each.status in ("optimal", "infeasible") for each, time in alone]
    totals = [seconds(lambda e=e: e.explain_many(rows, time_limit=10))[1] for e in (tied, still)]
    return {
        "Table": name,
        "Model": kind,
        "Proved within 1 s": f"{sum(proved)} of {len(rows)}",
        "With a plan": sum(each.plan is not None for each, _ in alone),
        "Median row": f"{1e3 * np.median([time for _, time in alone]):.0f} ms",
        "A row in a batch": f"{1e3 * totals[0] / len(rows):.1f} ms",
        "Frozen": f"{1e3 * totals[1] / len(rows):.1f} ms",
        "Ratio": f"{totals[0] / totals[1]:.1f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with threadpool_limits(1):
        print(table([measure(name, kind, options) for name in SETUPS for kind in MODELS]))


if __name__ == "__main__":
    main()
