"""One small reader for each kind of final estimator, chosen by its exact type."""

from collections.abc import Callable
from typing import Any

from cfsolve.models.libraries import ADAPTERS
from cfsolve.models.parts import kind, refusal
from cfsolve.models.readers import linear, trees
from cfsolve.models.reading import Reading

# A reader is given the estimator, and one row of the table that reaches it.
Reader = Callable[[Any, Any], Reading]

_NAMES: list[tuple[str, Reader, str]] = [
    (
        "sklearn",
        linear.read_classifier,
        "LogisticRegression LogisticRegressionCV LinearDiscriminantAnalysis LinearSVC SVC NuSVC "
        "RidgeClassifier RidgeClassifierCV SGDClassifier Perceptron PassiveAggressiveClassifier",
    ),
    (
        "sklearn",
        linear.read_regressor,
        "LinearRegression Ridge RidgeCV Lasso LassoCV ElasticNet ElasticNetCV Lars LarsCV "
        "LassoLars LassoLarsCV LassoLarsIC OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV "
        "BayesianRidge ARDRegression HuberRegressor QuantileRegressor TheilSenRegressor "
        "SGDRegressor PassiveAggressiveRegressor LinearSVR SVR NuSVR "
        "PoissonRegressor GammaRegressor TweedieRegressor",
    ),
    (
        "sklearn",
        trees.read_forest,
        "DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor "
        "RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor "
        "BaggingClassifier BaggingRegressor",
    ),
    ("sklearn", trees.read_dummy, "DummyClassifier DummyRegressor"),
    ("sklearn", trees.read_boosting, "GradientBoostingClassifier GradientBoostingRegressor"),
    (
        "sklearn",
        trees.read_histogram_boosting,
        "HistGradientBoostingClassifier HistGradientBoostingRegressor",
    ),
    *((name, each.read, each.readable) for name, each in ADAPTERS.items() if each.readable),
]
READERS = {
    f"{package}.{name}": reader for package, reader, names in _NAMES for name in names.split()
}


def reader_of(estimator: Any) -> Reader:
    if kind(estimator) in READERS:
        return READERS[kind(estimator)]
    for base in type(estimator).__mro__[1:]:
        if f"{base.__module__.partition('.')[0]}.{base.__name__}" in READERS:
            raise refusal(estimator, f"as a subclass of {base.__name__}, it may predict otherwise")
    raise refusal(estimator, "it is neither a linear model nor a sum of trees that cfsolve knows")
