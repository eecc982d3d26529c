"""A modeller's own steps for HMEQ and German credit: ratios, logs, caps and filled gaps."""

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler


def amount_and_base(table) -> list[str]:
    is_hmeq = "loan_amount" in table
    return ["loan_amount", "property_value"] if is_hmeq else ["credit_amount", "duration_months"]


def engineered(table):
    table = table.copy()
    if "loan_amount" in table:
        owed = table["loan_amount"] + table["mortgage_due"].fillna(0)
        table["loan_to_value"] = (owed / table["property_value"]).clip(upper=2)
        late = table["delinquent_lines"] / table["credit_lines"]
        table["share_late"] = late.replace([np.inf, -np.inf], np.nan).fillna(0)
        table["no_income"] = table["debt_to_income"].isna().astype(int)
        table["loan_amount"] = np.log(table["loan_amount"])
        return table
    table["monthly"] = (table["credit_amount"] / table["duration_months"]).round(0)
    table["is_long"] = (table["duration_months"] > 24).astype(int)
    table["credit_amount"] = np.log1p(table["credit_amount"])
    return table


class CappedRatio(TransformerMixin, BaseEstimator):
    def fit(self, table, labels=None):
        self.columns_ = amount, base = amount_and_base(table)
        self.cap_ = (table[amount] / table[base]).quantile(0.99)
        return self

    def transform(self, table):
        amount, base = self.columns_
        ratio = table[amount] / table[base].replace(0, np.nan)
        return table.assign(ratio=np.where(ratio > self.cap_, self.cap_, ratio))


def prepared(*branches):
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer(
        *branches,
        (numbers, make_column_selector(dtype_include="number")),
        (encoder, make_column_selector(dtype_exclude="number")),
    )


def with_function(final, features):
    return make_pipeline(FunctionTransformer(engineered), prepared(), final)


def with_class(final, features):
    return make_pipeline(CappedRatio(), prepared(), final)


def with_lambda(final, features):
    ratio = FunctionTransformer(lambda x: np.c_[x[:, 0] / x[:, 1]])
    branch = make_pipeline(SimpleImputer(strategy="median"), ratio, StandardScaler())
    return make_pipeline(prepared((branch, amount_and_base(features))), final)


def with_feature_engine(final, features):
    from feature_engine.creation import MathFeatures, RelativeFeatures

    amount, base = amount_and_base(features)
    counts = ["delinquent_lines", "derogatory_reports", "existing_credits", "residence_since"]
    return make_pipeline(
        RelativeFeatures([amount], [base], ["div"], missing_values="ignore"),
        MathFeatures([name for name in counts if name in features], "sum", missing_values="ignore"),
        prepared(),
        final,
    )
