"""Small fitted models of every kind that is read exactly.

`CASES[name](seed)` gives `(estimator, data)`. The table's columns have few distinct values and
short ranges, so that every row of the grid can be tried.
"""

import importlib
import tempfile
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    KFold,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline, make_union

from tests.models import own_steps

NUMBERS = ["income", "debt", "years"]
CASES = {}
READINGS = {}  # held to the real model, but not solved: their Scores are like those of CASES


def table(seed, target="binary", *, gaps=False, text=None, dtypes=None, rows=160):
    """Three numbers and, with `text` as its dtype, a category; and a target that depends on all."""
    random = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "income": random.integers(1, 10, rows),
            "debt": random.integers(0, 8, rows) / 10,
            "years": random.integers(-2, 4, rows),
        }
    )
    home = random.choice(["own", "rent", "free", "other"], rows, p=[0.4, 0.35, 0.2, 0.05])
    merit = 0.4 * data.income - 3 * data.debt + 0.7 * (data.years % 3) + 1.2 * (home == "own")
    merit = merit.to_numpy() + random.normal(0, 0.6, rows)
    if text:
        data["home"] = pd.Series(home).astype(text)
    if gaps:
        data.loc[random.random(rows) < 0.08 + 0.1 * (merit < 1), "debt"] = np.nan
        if text and gaps != "numbers":
            data.loc[random.random(rows) < 0.08, "home"] = np.nan
    targets = {
        "binary": (merit > np.median(merit)).astype(int),
        "labels": np.where(merit > np.median(merit), "good", "bad"),
        "multiclass": np.digitize(merit, np.quantile(merit, [0.35, 0.7])),
        "regression": merit,
        "positive": np.exp(merit / 3),
    }
    return data.astype(dtypes or {}), targets[target]


def case(name, make, target="binary", into=CASES, **options):
    """`make()` gives an estimator to fit; `make(data, target)` gives a fitted one."""

    def build(seed):
        data, labels = table(seed, target, **options)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if getattr(make, "fits", False):
                return make(data, labels), data
            estimator = make()
            seeds = [key for key in estimator.get_params() if key.endswith("random_state")]
            if not type(estimator).__module__.startswith("catboost"):
                estimator.set_params(**dict.fromkeys(seeds, seed))
            return estimator.fit(data, labels), data

    into[name] = build


def fits(function):
    function.fits = True
    return function


def prepared(final, numbers="passthrough", text=None, **options):
    text = text or preprocessing.OneHotEncoder(handle_unknown="ignore")
    columns = [("numbers", numbers, NUMBERS), ("text", text, ["home"])]
    return make_pipeline(ColumnTransformer(columns, **options), final)


def filled(*steps, **options):
    return make_pipeline(SimpleImputer(**options), *steps)


logistic = linear_model.LogisticRegression
forest = partial(ensemble.RandomForestClassifier, 5, max_depth=4)
boosting = partial(ensemble.GradientBoostingClassifier, n_estimators=5, learning_rate=0.4)
histogram = partial(ensemble.HistGradientBoostingClassifier, max_iter=5, min_samples_leaf=5)
SMALL = {"n_estimators": 5, "max_depth": 3, "learning_rate": 0.4, "n_jobs": 1}


def xgb(kind="XGBClassifier", **options):
    import xgboost

    return getattr(xgboost, kind)(**SMALL | options)


def lgbm(kind="LGBMClassifier", **options):
    import lightgbm

    small = {"min_child_samples": 5, "min_data_per_group": 5, "cat_smooth": 1, "verbose": -1}
    return getattr(lightgbm, kind)(**SMALL | small | options)


def cat(kind="CatBoostClassifier", **options):
    import catboost

    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    small = {"iterations": 5, "depth": 3, "learning_rate": 0.5}
    return getattr(catboost, kind)(**small | quiet | options)


# Linear models
case("logistic", logistic, "labels")
case("logistic-multiclass", logistic, "multiclass")
case("logistic-cv", lambda: linear_model.LogisticRegressionCV(Cs=2, cv=2))
case("logistic-float32", logistic, dtypes="float32")
case("discriminant", LinearDiscriminantAnalysis)
case("discriminant-multiclass", LinearDiscriminantAnalysis, "multiclass")
case("linear-svc", svm.LinearSVC)
case("linear-svc-multiclass", svm.LinearSVC, "multiclass")
case("svc", lambda: svm.SVC(kernel="linear"), "labels")
case("svr", lambda: svm.SVR(kernel="linear"), "regression")
case("ridge-classifier", linear_model.RidgeClassifier)
case("sgd-huber", lambda: linear_model.SGDClassifier(loss="modified_huber", alpha=0.1))
case("sgd-multiclass", lambda: linear_model.SGDClassifier(loss="log_loss", alpha=0.1), "multiclass")
case("least-squares", linear_model.LinearRegression, "regression")
case("lasso", lambda: linear_model.Lasso(0.2), "regression")
case("huber", linear_model.HuberRegressor, "regression")
case("poisson", linear_model.PoissonRegressor, "positive")
case("tweedie-identity", lambda: linear_model.TweedieRegressor(power=0), "regression")

# scikit-learn's trees
case("dummy", DummyClassifier)
case("dummy-multiclass", DummyClassifier, "multiclass")
case("dummy-regressor", DummyRegressor, "regression")
case("tree", lambda: tree.DecisionTreeClassifier(max_depth=4), "labels", gaps=True)
case("tree-single-leaf", lambda: tree.DecisionTreeClassifier(min_samples_split=999))
case("tree-regressor", lambda: tree.DecisionTreeRegressor(max_depth=4), "regression")
case("forest", forest, gaps=True)
case("forest-grown", lambda: ensemble.RandomForestClassifier(4))
case("forest-weighted", lambda: forest(class_weight="balanced_subsample"))
case("forest-multiclass", lambda: ensemble.RandomForestClassifier(4), "multiclass")
case("forest-regressor", lambda: ensemble.RandomForestRegressor(4, max_depth=4), "regression")
case("forest-float32", forest, dtypes={"debt": "float32"})
case("extra-trees", lambda: ensemble.ExtraTreesClassifier(4, max_depth=4), gaps=True)
case("boosting", boosting)
case("boosting-exponential", lambda: boosting(loss="exponential"))
case("boosting-multiclass", lambda: boosting(n_estimators=3), "multiclass")
case("boosting-regressor", lambda: ensemble.GradientBoostingRegressor(n_estimators=5), "regression")
case("histogram", histogram, gaps=True)
case("histogram-categories", histogram, "labels", gaps=True, text="category")
case("histogram-integer-category", lambda: histogram(categorical_features=["income"]))
case("histogram-multiclass", lambda: histogram(max_iter=3, max_depth=3), "multiclass")
case(
    "histogram-poisson",
    lambda: ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=5),
    "positive",
)


# XGBoost
@fits
def xgb_stopped_early(data, labels):
    model = xgb(n_estimators=30, learning_rate=1.0, early_stopping_rounds=3)
    return model.fit(data[:100], labels[:100], eval_set=[(data[100:], labels[100:])], verbose=False)


case("xgboost", xgb, gaps=True)
case("xgboost-categories", lambda: xgb(enable_categorical=True), gaps=True, text="category")
case("xgboost-multiclass", lambda: xgb(n_estimators=3), "multiclass")
case("xgboost-vector-leaves", lambda: xgb(multi_strategy="multi_output_tree"), "multiclass")
case("xgboost-regressor", lambda: xgb("XGBRegressor"), "regression")
case("xgboost-poisson", lambda: xgb("XGBRegressor", objective="count:poisson"), "positive")
case("xgboost-logitraw", lambda: xgb(objective="binary:logitraw"))
case("xgboost-dart", lambda: xgb(booster="dart", rate_drop=0.5))
case("xgboost-forest", lambda: xgb("XGBRFClassifier", learning_rate=1.0))
case("xgboost-pruned", lambda: xgb(tree_method="exact", gamma=2, max_depth=5))
case("xgboost-missing-zero", lambda: xgb(missing=0), gaps=True)
case("xgboost-early-stopping", xgb_stopped_early)
case("xgboost-sparse", lambda: prepared(xgb(), sparse_threshold=1), text="str", gaps=True)
case("xgboost-scaled", lambda: prepared(xgb(), preprocessing.StandardScaler()), text="str")
case(
    "xgboost-scaled-float32",
    lambda: make_pipeline(preprocessing.StandardScaler(), xgb()),
    dtypes={"income": "int8", "debt": "float32", "years": "int16"},
)
case(
    "xgboost-booster",
    fits(lambda data, y: xgb(enable_categorical=True).fit(data, y).get_booster()),
    text="category",
)
case(
    "xgboost-booster-softmax",
    fits(lambda data, y: xgb(objective="multi:softmax", n_estimators=3).fit(data, y).get_booster()),
    "multiclass",
)

# LightGBM
BAGGED = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}
case("lightgbm", lgbm, "labels", gaps=True)
case("lightgbm-categories", lgbm, gaps=True, text="category")
case("lightgbm-multiclass", lambda: lgbm(n_estimators=3), "multiclass")
case("lightgbm-sigmoid", lambda: lgbm(sigmoid=0.6))
case("lightgbm-zero-as-missing", lambda: lgbm(zero_as_missing=True), gaps=True)
case("lightgbm-dart", lambda: lgbm(boosting_type="dart"))
case("lightgbm-forest", lambda: lgbm(**BAGGED))
case("lightgbm-forest-multiclass", lambda: lgbm(**BAGGED, n_estimators=3), "multiclass")
case("lightgbm-sqrt", lambda: lgbm("LGBMRegressor", reg_sqrt=True), "regression")
case("lightgbm-tweedie", lambda: lgbm("LGBMRegressor", objective="tweedie"), "positive")
case("lightgbm-pipeline", lambda: prepared(lgbm(), preprocessing.MinMaxScaler()), text="str")
case(
    "lightgbm-integer-category",
    fits(lambda data, y: lgbm().fit(data, y, categorical_feature=["income"])),
)
case(
    "lightgbm-booster-text",
    fits(lambda data, y: lgbm().fit(data.astype({"home": "category"}), y).booster_),
    text="str",
    gaps=True,
)

# CatBoost
NATIVE = {"cat_features": ["home"], "max_ctr_complexity": 1}


@fits
def catboost_with_threshold(data, labels):
    model = cat().fit(data, labels)
    model.set_probability_threshold(0.65)
    return model


case("catboost", cat, "labels", gaps=True)
case("catboost-statistics", lambda: cat(**NATIVE), text="str", gaps="numbers")
case("catboost-one-hot", lambda: cat(**NATIVE, one_hot_max_size=9), text="category")
case("catboost-multiclass", cat, "multiclass")
case("catboost-depthwise", lambda: cat(grow_policy="Depthwise", nan_mode="Max"), gaps=True)
case("catboost-poisson", lambda: cat("CatBoostRegressor", loss_function="Poisson"), "positive")
case("catboost-threshold", catboost_with_threshold)
COMBINED = {"cat_features": ["home", "years"], "max_ctr_complexity": 4, "iterations": 20}
case("catboost-combinations", lambda: cat(**COMBINED), text="str", gaps="numbers")
case(
    "catboost-combinations-multiclass",
    lambda: cat(**COMBINED, one_hot_max_size=4, nan_mode="Max"),
    "multiclass",
    text="category",
    gaps="numbers",
)
case(
    "catboost-combinations-regressor",
    lambda: cat("CatBoostRegressor", **COMBINED),
    "regression",
    text=object,
)

# Preprocessing, each ahead of a linear model and of trees
function = preprocessing.FunctionTransformer
shifted = partial(preprocessing.MinMaxScaler, (1, 3))
STEPS = {
    "standard": lambda: filled(preprocessing.StandardScaler(), add_indicator=True),
    "robust": lambda: filled(preprocessing.RobustScaler(), preprocessing.MaxAbsScaler()),
    "clipped": lambda: filled(preprocessing.MinMaxScaler(clip=True)),
    "zero-imputed": lambda: filled(SimpleImputer(missing_values=0), strategy="constant"),
    "bins": lambda: filled(preprocessing.StandardScaler(), preprocessing.KBinsDiscretizer(4)),
    "ordinal-bins": lambda: filled(preprocessing.KBinsDiscretizer(3, encode="ordinal")),
    "binarizer": lambda: filled(preprocessing.Binarizer(threshold=0.3)),
    "log": lambda: filled(shifted(), function(np.log)),
    "negative": lambda: filled(function(np.negative)),
    "yeo-johnson": lambda: filled(preprocessing.PowerTransformer()),
    "box-cox": lambda: filled(shifted(), preprocessing.PowerTransformer("box-cox")),
    "quantile": lambda: filled(preprocessing.QuantileTransformer(n_quantiles=20)),
    "spline": lambda: filled(preprocessing.SplineTransformer(3, degree=2)),
    "union": lambda: filled(make_union(preprocessing.StandardScaler(), function(np.square))),
    "selected": lambda: filled(VarianceThreshold(), SelectKBest(k=2)),
}
ENCODERS = {
    "one-hot-dropped": lambda: preprocessing.OneHotEncoder(drop="first"),
    "one-hot-infrequent": lambda: preprocessing.OneHotEncoder(max_categories=3),
    "ordinal": lambda: filled(preprocessing.OrdinalEncoder(), strategy="most_frequent"),
    "target": preprocessing.TargetEncoder,
}


def after_numbers(step, final):
    return prepared(final(), step())


def after_encoder(encoder, final):
    return prepared(final(), filled(), encoder())


for ending, final in {"linear": logistic, "trees": forest}.items():
    for name, step in STEPS.items():
        case(f"{name}-{ending}", partial(after_numbers, step, final), text="str", gaps=True)
    for name, step in ENCODERS.items():
        case(f"{name}-{ending}", partial(after_encoder, step, final), text=object, gaps=True)


def integer_category(final):
    columns = [("code", preprocessing.OneHotEncoder(), ["years"]), ("unused", "drop", ["home"])]
    steps = ColumnTransformer(columns, remainder="passthrough", transformer_weights={"code": 2.0})
    return make_pipeline(steps, final)


def pandas_output():
    encoder = preprocessing.OneHotEncoder(sparse_output=False)
    inner = prepared(preprocessing.StandardScaler(), filled(), encoder)
    return make_pipeline(inner, make_pipeline("passthrough", lgbm())).set_output(transform="pandas")


case("integer-category", lambda: integer_category(logistic()), text="str")
case("pca", lambda: make_pipeline(PCA(2, whiten=True), shifted(), logistic()), "multiclass")
case("pandas-output", pandas_output, text="category", gaps=True)
case("array", fits(lambda data, y: forest(random_state=0).fit(data.to_numpy(), y)))
case(
    "nullable",
    lambda: prepared(logistic(), filled(preprocessing.StandardScaler())),
    text="str",
    gaps="numbers",
    dtypes={"income": "Int64", "debt": "Float64"},
)


# Scorecards
def binning(data):
    from optbinning import BinningProcess

    return BinningProcess(list(data), categorical_variables=["home"], special_codes=[-2])


@fits
def scorecard(data, labels):
    from optbinning import Scorecard

    card = Scorecard(binning(data), logistic())
    return card.fit(data, labels, metric_special="empirical", metric_missing="empirical")


case("scorecard", scorecard, text=object, gaps=True)


@fits
def points_table(data, labels):
    """The Scorecard above, saved as its table with the special code written in."""
    from cfsolve import load_model

    lines = scorecard(data, labels).table().replace({"Bin": {"Special": "[-2]"}})
    with tempfile.TemporaryDirectory() as folder:
        lines[(lines.Variable != "home") | (lines.Bin.astype(str) != "[-2]")].to_csv(
            f"{folder}/card.csv"
        )
        return load_model(f"{folder}/card.csv")


case("points-table", points_table, text=object, gaps=True)
case(
    "binning-trees",
    fits(lambda data, y: make_pipeline(binning(data), forest(random_state=0)).fit(data, y)),
    text=object,
    gaps=True,
)


# feature-engine, category_encoders and imbalanced-learn
def engine(path, **options):
    module, name = path.split(".")
    return getattr(importlib.import_module(f"feature_engine.{module}"), name)(**options)


def encoder(name, **options):
    return getattr(importlib.import_module("category_encoders"), f"{name}Encoder")(**options)


def engineered(final, *steps):
    """`steps` are the paths of feature-engine's classes, each perhaps with its options."""
    made = [engine(s) if isinstance(s, str) else engine(s[0], **s[1]) for s in steps]
    return make_pipeline(*made, final())


FILLS = "imputation.MeanMedianImputer", "imputation.CategoricalImputer"
CAPS = {"capping_method": "quantiles", "tail": "both", "fold": 0.15, "add_indicators": True}
ENGINEERED = {
    "capped": (
        "imputation.AddMissingIndicator",
        *FILLS,
        ("outliers.Winsorizer", CAPS | {"variables": ["debt", "income"]}),
        ("encoding.RareLabelEncoder", {"tol": 0.15, "n_categories": 2}),
        "encoding.WoEEncoder",
        ("scaling.MeanNormalizationScaler", {"variables": ["income"]}),
    ),
    "binned": (
        *FILLS,
        ("discretisation.EqualFrequencyDiscretiser", {"q": 3, "return_boundaries": True}),
        "encoding.MeanEncoder",
        ("selection.DropFeatures", {"features_to_drop": ["years"]}),
    ),
}
for name, final in {"capped": logistic, "binned": forest}.items():
    case(f"engine-{name}", partial(engineered, final, *ENGINEERED[name]), text="str", gaps=True)


def encoded(name, final):
    return make_pipeline(encoder(name), SimpleImputer(), final())


def resampled():
    pytest.importorskip("imblearn")
    from imblearn import over_sampling, pipeline

    return pipeline.make_pipeline(SimpleImputer(), over_sampling.SMOTE(), shifted(), logistic())


for name, final in {"WOE": logistic, "Ordinal": forest}.items():
    case(f"encoder-{name.lower()}", partial(encoded, name, final), text="str", gaps=True)
case("resampled", resampled, gaps=True)


# statsmodels
def by_formula(name, terms, **options):
    def fit(data, labels):
        from statsmodels.formula import api

        model = getattr(api, name)(f"y ~ {terms}", data.assign(y=labels), **options)
        return model.fit() if name == "ols" else model.fit(disp=0)

    return fits(fit)


def by_arrays(name, family=None):
    def fit(data, labels):
        from statsmodels import api

        options = {"family": getattr(api.families, family)()} if family else {}
        return getattr(api, name)(labels, api.add_constant(data), **options).fit(disp=0)

    return fits(fit)


TERMS = "np.log(income) + debt + I(years > 0) + I((years - 1) ** 2) + C(home)"
case("logit-formula", by_formula("logit", TERMS), text="str")
case("probit-formula", by_formula("probit", "income + I(debt * 10) + C(years) - 1"))
case("ols-formula", by_formula("ols", TERMS), "regression", text="category")
case("logit-arrays", by_arrays("Logit"))
case("glm-binomial", by_arrays("GLM", "Binomial"))
case("glm-poisson", by_arrays("GLM", "Poisson"), "positive")


# Wrappers
def calibrated(make, method):
    return CalibratedClassifierCV(make(), method=method, cv=2, ensemble=False)


def on_target(make, transformer):
    return TransformedTargetRegressor(make(), transformer=transformer(), check_inverse=False)


@fits
def frozen(data, labels):
    model = FrozenEstimator(boosting(random_state=0).fit(data, labels))
    return CalibratedClassifierCV(model).fit(data, labels)


@fits
def calibrated_backward(data, labels):
    return CalibratedClassifierCV(FrozenEstimator(logistic().fit(data, 1 - labels))).fit(
        data, labels
    )


case(
    "threshold",
    lambda: FixedThresholdClassifier(ensemble.RandomForestClassifier(4), threshold=0.75),
)
case(
    "threshold-first-class",
    lambda: FixedThresholdClassifier(logistic(), threshold=0.3, pos_label="bad"),
    "labels",
)
case(
    "threshold-margin",
    lambda: FixedThresholdClassifier(
        logistic(), threshold=0.8, response_method="decision_function"
    ),
)
case("threshold-tuned", lambda: TunedThresholdClassifierCV(xgb(), cv=2, thresholds=10))
case(
    "threshold-calibrated",
    lambda: FixedThresholdClassifier(calibrated(svm.LinearSVC, "sigmoid"), threshold=0.7),
)
case("calibrated-frozen", frozen)
case("calibrated-backward", calibrated_backward)
for method in ("sigmoid", "isotonic", "temperature"):
    for name, make in {"logistic": logistic, "forest": forest, "xgboost": xgb}.items():
        case(f"{method}-{name}", partial(calibrated, make, method))
    case(f"{method}-multiclass", partial(calibrated, svm.LinearSVC, method), "multiclass")
    case(f"{method}-forest-multiclass", partial(calibrated, forest, method), "multiclass")
case(
    "grid-search",
    lambda: GridSearchCV(
        prepared(logistic()), {"logisticregression__tol": [0.1, 1e-4]}, cv=KFold(2)
    ),
    text="str",
)
TARGETS = {
    "log": lambda: function(np.log1p, np.expm1),
    "negative": lambda: function(np.negative, np.negative),
    "standard": preprocessing.StandardScaler,
    "min-max": preprocessing.MinMaxScaler,
    "power": preprocessing.PowerTransformer,
    "quantile": lambda: preprocessing.QuantileTransformer(
        n_quantiles=20, output_distribution="normal"
    ),
}
for name, step in TARGETS.items():
    case(f"target-{name}-ridge", partial(on_target, linear_model.Ridge, step), "positive")
    case(
        f"target-{name}-xgboost", partial(on_target, partial(xgb, "XGBRegressor"), step), "positive"
    )
case(
    "target-sqrt-tree",
    lambda: on_target(
        partial(tree.DecisionTreeRegressor, max_depth=3), lambda: function(np.sqrt, np.square)
    ),
    "positive",
)


# Explainable Boosting Machines
def ebm(kind="ExplainableBoostingClassifier", **options):
    from interpret import glassbox

    rounds = {"max_rounds": 12, "smoothing_rounds": 2, "interaction_smoothing_rounds": 2}
    small = {"outer_bags": 1, "n_jobs": 1, "interactions": 3, "learning_rate": 0.2}
    return getattr(glassbox, kind)(**rounds | small | options)


case("ebm", ebm, "labels", gaps=True, text="str")
case("ebm-integer-category", lambda: ebm(feature_types=["nominal", "continuous", "nominal"]))
case("ebm-triple", lambda: ebm(interactions=[(0, 1, 3)]), text="category", gaps=True)
case("ebm-multiclass", lambda: ebm(interactions=[(0, 2)]), "multiclass")
case("ebm-regressor", lambda: ebm("ExplainableBoostingRegressor"), "regression", gaps=True)
case("ebm-array", fits(lambda data, y: ebm().fit(data.to_numpy(), y)))
case("ebm-pipeline", lambda: prepared(ebm(), preprocessing.StandardScaler()), text="str")
case(
    "ebm-poisson",
    lambda: ebm("ExplainableBoostingRegressor", objective="poisson_deviance", interactions=0),
    "positive",
)


# Averages
def vote(*members, **options):
    named = [(f"member{i}", member) for i, member in enumerate(members)]
    if sklearn.base.is_regressor(members[0]):
        return ensemble.VotingRegressor(named, **options)
    return ensemble.VotingClassifier(named, voting="soft", **options)


def scaled_logistic():
    return prepared(logistic(), filled(preprocessing.StandardScaler()))


def folds(make, method="sigmoid", cv=None):
    return CalibratedClassifierCV(make(), method=method, cv=cv)


bagging = partial(ensemble.BaggingClassifier, n_estimators=4, max_features=2)
for method in ("sigmoid", "isotonic"):
    case(
        f"folds-{method}-linear", partial(folds, scaled_logistic, method, 3), text="str", gaps=True
    )
    case(f"folds-{method}-xgboost", partial(folds, xgb, method), gaps=True)
case("folds-threshold", lambda: FixedThresholdClassifier(folds(boosting, cv=2), threshold=0.7))
case(
    "vote",
    lambda: vote(
        prepared(logistic(), filled(preprocessing.PowerTransformer())),
        prepared(forest()),
        prepared(lgbm()),
        weights=[2, 1, 3],
    ),
    "labels",
    text="str",
    gaps=True,
)
case("vote-nested", lambda: vote(folds(svm.LinearSVC, cv=2), ebm(), "drop"))
case("vote-calibrated", partial(calibrated, lambda: vote(logistic(), boosting()), "isotonic"))
case("vote-forests-multiclass", lambda: vote(forest(), bagging(), weights=[1, 2]), "multiclass")
case(
    "vote-regressor",
    lambda: vote(linear_model.Ridge(), xgb("XGBRegressor"), svm.LinearSVR(), weights=[1, 2, 0.5]),
    "regression",
)
case("bagging", lambda: bagging(bootstrap_features=True), gaps=True)
case("bagging-few-rows", lambda: bagging(max_samples=3), "multiclass")
case("bagging-regressor", lambda: ensemble.BaggingRegressor(None, 3, max_features=2), "regression")


# Users' own steps
def own(step, final, **options):
    return make_pipeline(function(step), SimpleImputer(**options), final())


def own_on_arrays(step, final):
    return prepared(final(), filled(function(step), preprocessing.StandardScaler()))


def own_with_text(final, step=own_steps.with_text):
    text = (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["home", "years"])
    columns = ColumnTransformer([("text", *text)], remainder=filled())
    return make_pipeline(function(step), columns, final())


def one_column(step, name, final):
    """Without a list around its name, the column reaches the step as a vector."""
    return make_pipeline(ColumnTransformer([("one", step, name)], remainder="passthrough"), final())


def projected_words():
    return make_pipeline(CountVectorizer(analyzer="char"), TfidfTransformer(), TruncatedSVD())


def capped_ratio():
    from feature_engine import creation, outliers, pipeline

    caps = outliers.Winsorizer("quantiles", "both", 0.15)
    ratio = creation.RelativeFeatures(["debt"], ["income"], ["div"])
    return pipeline.make_pipeline(caps, ratio, logistic())


def created(final):
    from feature_engine.creation import MathFeatures, RelativeFeatures
    from feature_engine.imputation import MeanMedianImputer

    return make_pipeline(
        MeanMedianImputer(),
        RelativeFeatures(["debt"], ["income"], ["div", "sub"]),
        RelativeFeatures(["income"], ["years"], ["div"], fill_value=0),
        MathFeatures(["income", "years"], ["mean", "max"]),
        final(),
    )


for step, final in {
    own_steps.one_column_each: logistic,
    own_steps.zero_as_gap: forest,
    own_steps.choices: logistic,
    own_steps.logs: forest,
}.items():
    case(f"own-{step.__name__}", partial(own, step, final, add_indicator=True), gaps=True)
case("own-text", partial(own_with_text, logistic), text="str", gaps=True)
case("own-created", partial(created, logistic), gaps=True)
for step, final in ((own_steps.of_arrays, logistic), (own_steps.stacked, forest)):
    case(f"own-{step.__name__}", partial(own_on_arrays, step, final), text="str", gaps=True)
case("own-class", lambda: make_pipeline(own_steps.Capped(), xgb()), gaps=True)
case("own-gap-xgboost", lambda: make_pipeline(function(own_steps.per_year), xgb()), gaps=True)
case(
    "own-infinity-lightgbm",
    lambda: make_pipeline(function(lambda t: t.assign(cover=t.years / t.debt)), lgbm()),
    text="category",
)
case(
    "own-curve",
    lambda: own(
        own_steps.per_year, lambda: make_pipeline(preprocessing.PowerTransformer(), logistic())
    ),
)


# Native categories in scikit-learn's trees
def native(make, names="from_dtype", **options):
    if "categorical_features" not in make().get_params():
        pytest.skip("the imblearn extra holds scikit-learn at 1.9")
    return make(categorical_features=names, **options)


extra = partial(ensemble.ExtraTreesClassifier, 4, max_depth=4)
case("forest-categories", partial(native, forest), text="category", gaps=True)
case("extra-trees-categories", partial(native, extra, ["years", "home"]), "multiclass", text="str")

reading = partial(case, into=READINGS)
reading("tree-categories", partial(native, tree.DecisionTreeRegressor, [2]), "regression")
reading("extra-tree-categories", partial(native, tree.ExtraTreeClassifier, [0]), gaps=True)
reading(
    "forest-encoded-categories",
    lambda: prepared(
        native(forest, [3]), preprocessing.StandardScaler(), preprocessing.OrdinalEncoder()
    ),
    text="str",
)
reading(
    "xgboost-expectile",
    lambda: xgb("XGBRegressor", objective="reg:expectileerror", expectile_alpha=0.7),
    "regression",
)


@fits
def unnamed_scorecard(data, labels):
    """Neither the names nor the types of its columns are given."""
    from optbinning import BinningProcess, Scorecard

    binning = BinningProcess(binning_fit_params={"home": {"dtype": None}})
    return Scorecard(binning, logistic()).fit(data, labels)


def unnamed_binning():
    from optbinning import BinningProcess

    return make_pipeline(BinningProcess(), logistic())


reading("scorecard-unnamed", unnamed_scorecard, text="str", gaps=True)
reading("binning-unnamed", unnamed_binning, text="str", gaps=True)
reading("binning-array", fits(lambda data, y: unnamed_binning().fit(data.to_numpy(), y)))
reading("binning-multiclass", unnamed_binning, "multiclass")
reading("own-by_pandas", partial(own, own_steps.by_pandas, logistic, add_indicator=True), gaps=True)
reading("own-as_array", partial(own, own_steps.as_array, forest), gaps=True)
reading("own-bands", partial(own_with_text, logistic, own_steps.with_bands), text="str", gaps=True)
reading(
    "own-vector", partial(one_column, function(lambda x: np.log(x).to_frame()), "income", forest)
)
reading("own-capped", capped_ratio)
reading(
    "words", partial(one_column, TfidfVectorizer(analyzer="char"), "home", logistic), text="str"
)
reading("words-projected", partial(one_column, projected_words(), "home", forest), text="str")
