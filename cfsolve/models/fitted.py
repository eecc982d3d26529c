"""What a model says about itself: whether it is fitted, and which classes it has."""

from contextlib import suppress
from typing import Any

import numpy as np

from cfsolve.errors import ModelError
from cfsolve.models.libraries import adapter_of
from cfsolve.models.parts import Parts, kind, take_apart
from cfsolve.tables.column import plain


def is_estimator(thing: Any) -> bool:
    return hasattr(thing, "predict") or hasattr(thing, "fit")


def fitted_parts(estimator: Any) -> Parts:
    estimator = adapter_of(estimator).as_estimator(estimator)
    if isinstance(estimator, type) or not (is_estimator(estimator) or callable(estimator)):
        raise ModelError(
            f"The model is of type {type(estimator).__name__}. Give a fitted estimator, a booster, "
            "the path of a model file, or a function of a DataFrame."
        )
    name = type(estimator).__name__
    unfitted = ModelError(f"The {name} is not fitted. Call its fit method first.")
    try:
        parts = take_apart(estimator)
    except AttributeError:
        raise unfitted from None
    own = [step for step in parts.steps if kind(step).startswith("sklearn.")]
    if not all(adapter_of(part).is_fitted(part) for part in (parts.final, *own)):
        raise unfitted
    if is_estimator(estimator) and not hasattr(estimator, "predict"):
        raise ModelError(f"The {name} has no predict method. Give a classifier or a regressor.")
    return parts


def classes_of(estimator: Any, parts: Parts) -> tuple[Any, ...] | None:
    if (adapter := adapter_of(estimator)).is_bare(estimator):
        return adapter.bare_classes(estimator)
    labels = getattr(estimator, "classes_", getattr(parts.final, "classes_", None))
    if labels is None or not len(labels):
        return _unlisted_classes(parts.final)
    if np.ndim(labels[0]):
        raise ModelError("The model predicts several targets. Give a model of one target.")
    if len(labels) < 2:
        raise ModelError("The model knows only one class. Fit it on data that has at least two.")
    return tuple(map(plain, labels))


def _unlisted_classes(final: Any) -> tuple[Any, ...] | None:
    """Without `classes_`, a model is a regressor only if nothing says that it predicts labels."""
    role = getattr(final, "_estimator_type", None)
    if hasattr(final, "__sklearn_tags__"):
        with suppress(AttributeError):  # a mixin without BaseEstimator
            role = final.__sklearn_tags__().estimator_type or role
    if role == "outlier_detector":
        return -1, 1
    signs = ("predict_proba", "cluster_centers_", "labels_")
    has_labels = str(role).lower().startswith(("classifier", "clusterer", "density"))
    if has_labels or (role is None and any(hasattr(final, name) for name in signs)):
        raise ModelError(
            f"The {type(final).__name__} predicts clusters or labels, which are not amounts, and "
            "has no `classes_`. Give a function that returns each one's probability, such as "
            "`lambda rows: model.predict(rows) == 2` with the target `class: 1`."
        )
    return None
