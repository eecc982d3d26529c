"""The benchmarks' five public tables, their preprocessing, and two specs for each."""

from pathlib import Path

import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

# The file, whose last column is the label, and the label's favorable value.
TABLES = {
    "heloc": ("fico_heloc.csv", "Good"),
    "taiwan": ("taiwan_credit_default.csv.gz", "no"),
    "adult": ("adult_income.csv.gz", ">50K"),
    "german": ("german_credit.csv", "good"),
    "hmeq": ("hmeq.csv", "no"),
}
HELOC_CODES = [-9, -8, -7]


def load_table(name: str, folder: Path) -> tuple[pd.DataFrame, pd.Series]:
    """The features, and labels that are 1 for the favorable outcome."""
    file, favorable = TABLES[name]
    table = pd.read_csv(Path(folder) / file)
    # In Adult, one is a survey weight and the other repeats `education_num`.
    features = table.iloc[:, :-1].drop(columns=["fnlwgt", "education"] if name == "adult" else [])
    return features, (table.iloc[:, -1] == favorable).astype(int)


def pipeline(estimator, features: pd.DataFrame) -> Pipeline:
    """An unfitted Pipeline that fills and scales numbers and one-hot encodes the rest."""
    numbers = features.select_dtypes("number").columns.tolist()
    others = [name for name in features if name not in numbers]
    steps = [
        ("numbers", make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        ("categories", OneHotEncoder(handle_unknown="ignore", sparse_output=False), others),
    ]
    return make_pipeline(ColumnTransformer(steps), estimator)


def free_spec(name: str, features: pd.DataFrame) -> dict:
    """Every feature may change, within the data's range."""
    entry = {"special": HELOC_CODES} if name == "heloc" else {}
    return {"target": {"class": 1}, "features": {column: dict(entry) for column in features}}


def restrictive_spec(name: str) -> dict:
    """A lender's policy: few features, one way, by limited amounts."""
    return {"target": {"class": 1}, "sparsity": 0.1, **_POLICIES[name]}


_UP, _DOWN = {"direction": "up"}, {"direction": "down"}
_CODED = {"special": HELOC_CODES}
_SAVINGS = ["unknown or no savings", "below 100 DM", "100 to 500 DM", "500 to 1000 DM"]
_POLICIES = {
    "heloc": {
        "features": {
            "NetFractionRevolvingBurden": _DOWN | _CODED,
            "NetFractionInstallBurden": _DOWN | _CODED,
            "NumRevolvingTradesWBalance": _DOWN | _CODED,
            "PercentTradesWBalance": _DOWN | _CODED,
            "NumInqLast6M": _DOWN | _CODED,
            "NumInqLast6Mexcl7days": _DOWN | _CODED,
            "NumSatisfactoryTrades": _UP | _CODED | {"max_change": 3, "weight": 2},
            "MSinceMostRecentInqexcl7days": _UP | _CODED | {"max_change": 12},
            "AverageMInFile": _UP | _CODED | {"max_change": 24},
            "MSinceOldestTradeOpen": _CODED | {"follows": {"AverageMInFile": 1}},
        },
        "rules": ["NumInqLast6Mexcl7days <= NumInqLast6M"],
        "max_changes": 4,
    },
    "taiwan": {
        "features": {
            "paid_amount_sep": _UP | {"step": 100, "max_change": 20_000},
            "paid_amount_aug": _UP | {"step": 100, "max_change": 20_000},
            "paid_amount_jul": _UP | {"step": 100, "max_change": 20_000},
            "bill_amount_sep": _DOWN | {"step": 100, "max_change": "50%"},
            "repayment_status_sep": _DOWN | {"max_change": 1},
            "repayment_status_aug": _DOWN | {"max_change": 1},
            "credit_limit": {"step": 10_000, "max_change": "25%"},
        },
        "max_changes": 4,
    },
    "adult": {
        "features": {
            "education_num": _UP | {"max_change": 4},
            "age": {"follows": {"education_num": 1}},
            "hours_per_week": {"max_change": 15, "max": 60},
            "capital_gain": _UP | {"step": 100, "max_change": 6_000},
            "occupation": {"weight": 3},
            "workclass": {"weight": 2},
        },
        "max_changes": 3,
    },
    "german": {
        "features": {
            "credit_amount": _DOWN | {"max_change": "30%", "step": 50},
            "duration_months": {"min": 6, "max": 60, "max_change": 18},
            "savings": _UP | {"order": [*_SAVINGS, "1000 DM or more"], "max_change": 2},
            "checking_account": {
                "transitions": {"below 0 DM": ["0 to 200 DM"], "0 to 200 DM": ["200 DM or more"]}
            },
            "other_debtors": {"transitions": {"none": ["guarantor", "co-applicant"]}, "weight": 2},
            "residence_since": _UP | {"max_change": 2},
            "age": {"follows": {"residence_since": 1}},
        },
        "rules": ["credit_amount <= 450 * duration_months"],
        "max_changes": 3,
    },
    "hmeq": {
        "features": {
            "loan_amount": {"step": 100, "max_change": "30%"},
            "mortgage_due": _DOWN | {"step": 100, "max_change": "20%"},
            "debt_to_income": _DOWN | {"step": 0.1, "max_change": 15},
            "recent_inquiries": _DOWN,
            "delinquent_lines": _DOWN | {"max_change": 2, "weight": 2},
            "years_at_job": _UP | {"step": 1, "max_change": 3},
            "oldest_line_months": {"follows": {"years_at_job": 12}},
        },
        "max_changes": 4,
    },
}
