"""Pipelines as lenders write them: the exact route beside the black box's, on the same model.

    python -m benchmarks.setups --data FOLDER [--rows 100] [PART_OF_A_NAME ...]

Each set-up answers rejected rows of HMEQ and German credit, one by one, under a lender's policy.
Targets: 99% proved within 1 s, and a median below the black box's. Times are CPU times.
"""

import argparse
import itertools
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import cfsolve
from benchmarks import own_steps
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


def engineered(features, final, *middle):
    from feature_engine import encoding, imputation
    from sklearn.pipeline import make_pipeline

    texts = features.select_dtypes(exclude="number").columns.tolist()
    fills = imputation.MeanMedianImputer(), imputation.CategoricalImputer(variables=texts)
    return make_pipeline(*fills, encoding.RareLabelEncoder(0.03, 3), *middle, final)


@setup("feature-engine: caps, WoE, logistic")
def capped_logistic(features, labels):
    from feature_engine import encoding, outliers
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    steps = outliers.Winsorizer(tail="both"), encoding.WoEEncoder(), StandardScaler()
    return engineered(features, LogisticRegression(), *steps).fit(features, labels)


@setup("feature-engine: bins, means, forest")
def binned_forest(features, labels):
    from feature_engine import discretisation, encoding
    from sklearn.ensemble import RandomForestClassifier

    bins = discretisation.EqualFrequencyDiscretiser(return_object=True)
    forest = RandomForestClassifier(50, max_depth=6, random_state=0)
    return engineered(features, forest, bins, encoding.MeanEncoder()).fit(features, labels)


@setup("category_encoders: WOE, boosting")
def encoded_boosting(features, labels):
    from category_encoders import WOEEncoder
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.pipeline import make_pipeline

    boosting = HistGradientBoostingClassifier(max_depth=4, random_state=0)
    return make_pipeline(WOEEncoder(), boosting).fit(features, labels)


@setup("imbalanced-learn: SMOTE, logistic")
def resampled_logistic(features, labels):
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline
    from sklearn.linear_model import LogisticRegression

    columns = pipeline(None, features)[0]
    return make_pipeline(columns, SMOTE(random_state=0), LogisticRegression()).fit(features, labels)


@setup("statsmodels: Logit by formula")
def logit_by_formula(features, labels):
    from statsmodels.formula.api import logit

    features.fillna(complete(features), inplace=True)
    terms = [f"np.log({n})" if n.endswith("_amount") else n for n in features]
    return logit("y ~ " + " + ".join(terms), features.assign(y=labels)).fit(disp=0)


@setup("statsmodels: Probit by arrays")
def probit_by_arrays(features, labels):
    from statsmodels.api import Probit, add_constant

    features.fillna(complete(features), inplace=True)
    return Probit(labels, add_constant(features.select_dtypes("number"))).fit(disp=0)


def complete(features):
    """Fillings for the table itself, as statsmodels predicts nothing for a row with a gap."""
    middles = features.select_dtypes("number").quantile(0.5, interpolation="lower")
    return features.mode().iloc[0].to_dict() | middles.to_dict()


@setup("optbinning: Scorecard in points")
def scorecard_points(features, labels):
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    scale = {"pdo": 20, "odds": 1, "scorecard_points": 500}
    card = Scorecard(BinningProcess(list(features)), LogisticRegression(), "pdo_odds", scale)
    card.set_params(reverse_scorecard=True, rounding=True)
    return card.fit(features, labels, metric_missing="empirical"), {"at_least": 520}


@setup("optbinning: points table")
def points_table(features, labels):
    card, target = scorecard_points(features, labels)
    with tempfile.TemporaryDirectory() as folder:
        card.table().to_csv(Path(folder, "card.csv"))
        return cfsolve.load_model(Path(folder, "card.csv")), target


@setup("Explainable Boosting Machine")
def explainable_boosting(features, labels):
    from interpret.glassbox import ExplainableBoostingClassifier

    # The bags are averaged into one set of tables. The default of 14 takes minutes to fit.
    return ExplainableBoostingClassifier(outer_bags=1, n_jobs=1).fit(features, labels)


def _members(features) -> dict:
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from xgboost import XGBClassifier

    finals = {
        "logistic": LogisticRegression(max_iter=1000),
        "forest": RandomForestClassifier(max_depth=8, random_state=0),
        "XGBoost": XGBClassifier(n_estimators=100, max_depth=4, learning_rate=0.1, n_jobs=1),
    }
    return {name: pipeline(final, features) for name, final in finals.items()}


def calibrated(member, method, features, labels):
    from sklearn.calibration import CalibratedClassifierCV

    return CalibratedClassifierCV(_members(features)[member], method=method).fit(features, labels)


for member in ("logistic", "XGBoost"):
    for method in ("sigmoid", "isotonic"):
        setup(f"Calibrated {member}, {method}")(partial(calibrated, member, method))


@setup("Soft vote of three kinds")
def soft_vote(features, labels):
    from sklearn.ensemble import VotingClassifier

    vote = VotingClassifier(list(_members(features).items()), voting="soft", weights=[1, 1, 2])
    return vote.fit(features, labels)


@setup("VotingRegressor")
def voting_regressor(features, labels):
    from sklearn.ensemble import GradientBoostingRegressor, VotingRegressor
    from sklearn.linear_model import Ridge

    vote = VotingRegressor([("a", Ridge()), ("b", GradientBoostingRegressor(random_state=0))])
    return pipeline(vote, features).fit(features, labels), {"at_least": 0.5}


@setup("Bagged trees")
def bagged_trees(features, labels):
    from sklearn.ensemble import BaggingClassifier

    bagging = BaggingClassifier(n_estimators=25, max_features=0.7, random_state=0)
    return pipeline(bagging, features).fit(features, labels)


@setup("CatBoost with categories")
def catboost_with_categories(features, labels):
    from catboost import CatBoostClassifier
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline

    texts = features.select_dtypes(exclude="number").columns.tolist()
    filling = make_column_transformer(  # CatBoost takes no gap in a category
        (SimpleImputer(strategy="constant"), texts),
        remainder="passthrough",
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    model = CatBoostClassifier(cat_features=texts, verbose=0, allow_writing_files=False)
    return make_pipeline(filling, model).fit(features, labels)


def own_step(build, is_linear, features, labels):
    from sklearn.linear_model import LogisticRegression
    from xgboost import XGBClassifier

    final = LogisticRegression(max_iter=1000) if is_linear else XGBClassifier(max_depth=4, n_jobs=1)
    return build(final, features).fit(features, labels)


for what, build in {
    "own function": own_steps.with_function,
    "own class": own_steps.with_class,
    "own lambda on arrays": own_steps.with_lambda,
    "feature-engine's ratios": own_steps.with_feature_engine,
}.items():
    setup(f"{what}, logistic")(partial(own_step, build, True))
    setup(f"{what}, XGBoost")(partial(own_step, build, False))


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
        proved.append(result.method == "search" and result.status in ("optimal", "infeasible"))
    return np.array(seconds), np.array(proved)


def measure(name: str, source: str, folder: Path, count: int, blind: int | None) -> dict:
    features, labels = load_table(source, folder)
    with warnings.catch_warnings(action="ignore"):
        fitted = SETUPS[name](features, labels)
    model, target = fitted if isinstance(fitted, tuple) else (fitted, {"class": 1})
    explainer = cfsolve.Explainer(model, features, restrictive_spec(source) | {"target": target})
    rows = rejected(explainer, features, count)
    exact, proved = timed(explainer, rows, "auto")
    black_box, _ = timed(explainer, rows[:blind], "lime")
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
    parser.add_argument("--black-box-rows", type=int, help="time it on only the first of them")
    parser.add_argument("names", nargs="*", default=[""], help="parts of the set-ups' names")
    options = parser.parse_args()
    names = [name for name in SETUPS if any(part in name for part in options.names)]
    counts = options.rows, options.black_box_rows
    lines = []
    for name, source in itertools.product(names, TABLES):
        try:
            lines.append(measure(name, source, options.data, *counts))
        except ImportError as error:  # the `test` extra leaves imbalanced-learn out
            print(f"{name} is left out: {error}", file=sys.stderr)
            continue
        print(*lines[-1].values(), sep=" | ", file=sys.stderr)  # a whole run takes minutes
    print(table(lines))


if __name__ == "__main__":
    main()
