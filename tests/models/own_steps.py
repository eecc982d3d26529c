"""Steps as users write them, for the battery's table."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin


def ratio(table):
    return table.assign(burden=table["debt"] / table["income"])


def one_column_each(table):
    table = table.copy()
    table["no_debt"] = table["debt"].isna().astype(int)
    table["debt"] = table["debt"].fillna(0.3).clip(upper=0.55)
    table["new"] = (table.years <= 0).astype(int)
    table["income"] = np.log1p(table["income"]).round(1)
    table["years"] = 12 * table["years"] + 6
    return table


def per_year(table):
    """Its divisor can be 0."""
    table = table.copy()
    table["per_year"] = (table["income"] / table["years"]).replace([np.inf, -np.inf], np.nan)
    table["income"] = table["income"] - table["debt"].fillna(0)
    return table


def zero_as_gap(table):
    cover = table.income / table.debt.replace(0, np.nan)
    return table.assign(cover=cover.round(0).clip(upper=30)).drop(columns=["debt"])


def choices(table):
    table = table.assign(
        left=np.where(table.years > 0, table.income / table.years, table.debt),
        thin=lambda t: ((t.debt * 10 > t.income) | (t.years < 0)).astype(int),
    )
    table.loc[table.income > 7, "years"] = 3
    table["debt"] = table.debt.where(table.debt < 0.6, -1)
    return table


def logs(table):
    """The logarithm has no value for some rows."""
    logged = np.log(table.years * table.income).replace(-np.inf, -1)
    return table.assign(tenure=logged, total=table[["debt", "years"]].sum(axis=1))


def with_text(table):
    return ratio(table).assign(owner=(table.home == "own") * 1, home=table.home.fillna("rent"))


def of_arrays(array):
    return np.c_[array, array[:, 1] / array[:, 0]]


def stacked(array):
    return np.column_stack([np.minimum(array[:, 0] / (array[:, 1] + 0.5), 9), array[:, 2] ** 2])


class Capped(TransformerMixin, BaseEstimator):
    def fit(self, table, target=None):
        self.medians_, self.caps_ = table.median(), table.quantile(0.9)
        return self

    def transform(self, table):
        table = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table)
        return ratio(table.fillna(self.medians_).clip(upper=self.caps_, axis=1))


def share(row):
    if pd.isna(row["debt"]) or row.years == 0:
        return -1
    return max(row["debt"] / row.years, 0.1)


def by_pandas(table):
    """Functions of pandas itself, and Python's own."""
    table = pd.DataFrame(table).reset_index(drop=True)
    table.insert(1, "share", table.apply(share, axis=1))
    others = {
        "middle": table.income.apply(lambda x: 1 if 2 < x <= 6 else min(x, 8) / 3),
        "band": pd.cut(table.income, [1, 3, 5, 8], labels=False, include_lowest=True),
        "step": np.digitize(table.debt, [0.2, 0.5]),
        "coded": table.years.map({-2: 4, 1: 0.5}) * np.sign(table.debt - 0.3),
    }
    cover = round(pd.to_numeric(table.pop("debt")) / table.income, 2).rename("cover")
    return pd.concat([table.select_dtypes("number"), pd.DataFrame(others), cover], axis=1)


def as_array(table):
    return np.clip(np.asarray(table, dtype=float), [2, 0.1, -1], [8, 0.6, 2])


def with_bands(table):
    band = pd.cut(table.income, [0, 3, 6, np.inf], right=False, labels=["low", "mid", "high"])
    return table.assign(home=table.home.str.upper().str.slice(0, 1), years=band)
