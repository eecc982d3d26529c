"""What XGBoost, LightGBM and CatBoost each need in order to be called on a user's table."""

import copy
import json
import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from cfsolve.errors import UsageError

Labels = Sequence[Any] | None

_MISSING = "cfsolve_missing"  # a bare Booster has no such setting, so it goes among its attributes


def library_of(model: Any) -> str | None:
    """The boosting library that a model, or the class that it extends, comes from."""
    packages = (cls.__module__.partition(".")[0] for cls in type(model).__mro__)
    return next((each for each in packages if each in ("xgboost", "lightgbm", "catboost")), None)


def is_bare(model: Any) -> bool:
    return library_of(model) is not None and type(model).__name__ in ("Booster", "CatBoost")


def booster_of(model: Any) -> Any:
    if is_bare(model) or library_of(model) == "catboost":
        return model
    return model.get_booster() if library_of(model) == "xgboost" else model.booster_


def booster_columns(model: Any) -> tuple[list[str] | None, int]:
    """The names that a booster was fitted with, unless it made them up, and their number."""
    booster = booster_of(model)
    if library_of(model) == "xgboost":
        names, width = booster.feature_names, booster.num_features()
    else:
        names = booster.feature_name() if library_of(model) == "lightgbm" else model.feature_names_
        width = len(names)
    made_up = [[f"{prefix}{i}" for i in range(width)] for prefix in ("", "Column_")]
    return (None if names in made_up else names), width


def missing_of(model: Any) -> float:
    """The number that an XGBoost model takes for a gap, besides NaN."""
    marker = model.attr(_MISSING) if is_bare(model) else model.missing
    return math.nan if marker is None else float(marker)


def with_missing(model: Any, missing: float | None) -> Any:
    """An XGBoost model with the `missing` setting that its file does not keep."""
    if missing is None:
        return model
    option = "`missing` (--missing)"
    if library_of(model) != "xgboost":
        raise UsageError(
            f"{option} restores a setting that XGBoost's own files drop, but this model is a "
            f"{type(model).__name__}. Leave it out."
        )
    if isinstance(missing, bool) or not isinstance(missing, Real) or math.isinf(missing):
        raise UsageError(f"{option} must be a finite number such as -999, not {missing!r:.80}.")
    if not math.isnan(own := missing_of(model)) and own != missing:
        raise UsageError(f"The model has kept its own missing={own:g}. Leave out {option}.")
    model = copy.copy(model)
    if is_bare(model):
        model.set_attr(**{_MISSING: repr(float(missing))})
    else:
        model.missing = float(missing)
    return model


def xgboost_config(model: Any) -> dict[str, Any]:
    return json.loads(booster_of(model).save_config())["learner"]


def lightgbm_header(text: str) -> dict[str, str]:
    lines = (line.partition("=") for line in text.partition("\n\n")[0].splitlines())
    return {key: value for key, _, value in lines}


def bare_classes(model: Any) -> tuple[Any, ...] | None:
    """The classes of a bare booster, which only its objective tells from a regressor."""
    if library_of(model) == "catboost":
        return tuple(np.asarray(model.classes_).tolist()) or None
    if library_of(model) == "xgboost":
        config = xgboost_config(model)
        objective, count = config["objective"]["name"], config["learner_model_param"]["num_class"]
    else:
        header = lightgbm_header(model.model_to_string(num_iteration=1))
        objective, count = header.get("objective", "").partition(" ")[0], header["num_class"]
    if objective.startswith(("binary", "multi")) or objective == "cross_entropy":
        return tuple(range(max(2, int(count))))
    return None


def bare_outputs(model: Any, table: Any, classes: int) -> Any:
    """A bare booster's predictions: one column for each class, or else one."""
    if library_of(model) == "catboost":
        return model.predict(table, "Probability" if classes else "RawFormulaVal")
    if library_of(model) == "lightgbm":
        values = model.predict(table)
    else:
        values = _xgboost_predict(model, table, margins=False)
        if classes > 1 and values.ndim == 1 and xgboost_is_softmax(model, classes):
            from scipy.special import softmax

            values = softmax(_xgboost_predict(model, table, margins=True), axis=1)
    return np.column_stack([1 - values, values]) if classes and values.ndim == 1 else values


def xgboost_is_softmax(model: Any, classes: int) -> bool:
    """Whether `predict` gives labels in place of probabilities."""
    return classes > 2 or xgboost_config(model)["objective"]["name"] == "multi:softmax"


def _xgboost_predict(booster: Any, table: Any, margins: bool) -> Any:
    import xgboost

    matrix = xgboost.DMatrix(table, missing=missing_of(booster), enable_categorical=True)
    return booster.predict(matrix, output_margin=margins, validate_features=False)
