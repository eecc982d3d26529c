"""The demo's made-up applicants, and a model of who repays."""

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder


def applicants(count: int = 2000) -> pd.DataFrame:
    """A seeded table that describes no real person."""
    random = np.random.default_rng(0)
    age = random.integers(21, 68, count)
    years = np.minimum(random.geometric(0.16, count) - 1, age - 18)
    income = (random.lognormal(10.55, 0.35, count) + 500 * years).round(-2)
    loan = (income * random.uniform(0.1, 0.7, count)).round(-2)
    debt = (income * random.gamma(2.0, 0.05, count)).round(-1)
    late = random.poisson(0.7, count)
    savings = random.choice(3, count, p=[0.5, 0.3, 0.2])
    housing = random.choice(["rent", "own", "with family"], count, p=[0.5, 0.35, 0.15])
    log_odds = (
        4.2
        + 1.2 * np.log(income / 40_000)
        - 5.0 * loan / income
        - 9.0 * debt / income
        - 1.2 * late
        + 0.15 * np.minimum(years, 8)
        + 0.5 * savings
        + 0.4 * (housing == "own")
    )
    return pd.DataFrame(
        {
            "age": age,
            "years_employed": years,
            "income": income.astype(np.int64),
            "loan": loan.astype(np.int64),
            "card_debt": debt.astype(np.int64),
            "debt_to_income": (100 * debt / income).round(1),
            "late_payments": late,
            "savings": np.array(["little", "moderate", "rich"])[savings],
            "housing": housing,
            "outcome": np.where(log_odds + random.logistic(size=count) > 0, "good", "bad"),
        }
    )


def credit_model(table: pd.DataFrame) -> Pipeline:
    columns = ColumnTransformer(
        [
            ("ordered", OrdinalEncoder(), ["savings"]),
            ("unordered", OneHotEncoder(sparse_output=False), ["housing"]),
        ],
        remainder="passthrough",
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    # As a lender would insist: more income never hurts, and more debt never helps.
    signs = {"income": 1, "years_employed": 1, "savings": 1}
    signs |= {"loan": -1, "card_debt": -1, "debt_to_income": -1, "late_payments": -1}
    trees = HistGradientBoostingClassifier(
        max_iter=60, max_depth=3, learning_rate=0.15, monotonic_cst=signs
    )
    # With few distinct amounts, every version of scikit-learn bins them alike and fits this model.
    coarse = {"income": -3, "loan": -3, "card_debt": -3, "debt_to_income": 0}
    inputs = table.drop(columns="outcome").round(coarse)
    return make_pipeline(columns, trees).fit(inputs, table["outcome"])
