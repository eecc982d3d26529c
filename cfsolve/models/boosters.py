"""What XGBoost, LightGBM and CatBoost each need in order to be called on a user's table."""

import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from cfsolve.errors import ModelError

Labels = Sequence[Any] | None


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

    matrix = xgboost.DMatrix(table, enable_categorical=True)
    return booster.predict(matrix, output_margin=margins, validate_features=False)


def category_labels(table: Any) -> list[Labels]:
    """The categories of each pandas category column of a table, and None for any other column."""
    dtypes = getattr(table, "dtypes", [None] * table.shape[1])
    return [each.categories.tolist() if hasattr(each, "categories") else None for each in dtypes]


def native_categories(model: Any, labels: Sequence[Labels]) -> dict[int, Labels]:
    """The columns that a booster takes as categories, given the data's labels in each column.

    A column that was a pandas category in fitting comes with its categories, in order.
    """
    library = library_of(model)
    if library == "catboost":
        return dict.fromkeys(model.get_cat_feature_indices())
    if library == "lightgbm":
        return _lightgbm_categories(booster_of(model), labels)
    if library == "xgboost" and "c" in (booster_of(model).feature_types or ()):
        booster = booster_of(model)
        stored = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
        encodings = stored.get("gbtree", stored)["model"].get("cats", {}).get("enc")
        return {
            i: _xgboost_labels(encodings[i], labels[i]) if encodings else labels[i]
            for i, feature_type in enumerate(booster.feature_types)
            if feature_type == "c"
        }
    return {}


def _xgboost_labels(encoding: dict[str, Any], seen: Labels) -> Labels:
    if "offsets" not in encoding:
        return encoding["values"]
    text, offsets = bytes(byte % 256 for byte in encoding["values"]), encoding["offsets"]
    # XGBoost 3.2 counts characters where it should count bytes, and so garbles non-ASCII labels.
    own = [str(label) for label in seen or ()]
    if list(map(len, own)) == np.diff(offsets).tolist() and "".join(own).encode().startswith(text):
        return own or None
    return [text[start:stop].decode(errors="replace") for start, stop in pairwise(offsets)] or seen


def _lightgbm_categories(booster: Any, labels: Sequence[Labels]) -> dict[int, Labels]:
    text = booster.model_to_string(num_iteration=1)
    infos = lightgbm_header(text)["feature_infos"].split()
    native = {i for i, info in enumerate(infos) if info != "none" and not info.startswith("[")}
    declared = text.partition("\n[categorical_feature: ")[2].partition("]")[0].split(",")
    native |= {int(place) for place in declared if place.isdigit()}
    # LightGBM keeps the categories of each pandas category column, but not which column it was.
    lists = booster.pandas_categorical or []
    textual = {i for i, each in enumerate(labels) if each is not None}
    for places in (textual, textual | native) if lists else (set(),):
        if len(places) == len(lists):
            return dict.fromkeys(native) | dict(zip(sorted(places), lists, strict=True))
    raise ModelError(
        f"The LightGBM model was fitted on {len(lists)} pandas category columns, but the data has "
        f"{len(textual)} columns of text or categories. Give them the dtypes they had in fitting."
    )
