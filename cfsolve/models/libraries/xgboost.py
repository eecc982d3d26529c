"""XGBoost."""

import copy
import json
import math
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from cfsolve.errors import UsageError
from cfsolve.models.libraries.adapter import Adapter, objective_classes, own_names
from cfsolve.models.libraries.categories import xgboost_categories
from cfsolve.models.libraries.xgboost_reader import MISSING, booster_of, missing_of, read


class XGBoost(Adapter):
    package, bare = "xgboost", "Booster"
    readable = "Booster XGBClassifier XGBRegressor XGBRFClassifier XGBRFRegressor"
    trusted = r"core\.Booster | callback\.EarlyStopping | sklearn\.XGB(RF)?(Classifier | Regressor)"
    is_booster = misreads_unknown = True  # 3.2 takes an unknown category for its neighbor
    read = staticmethod(read)
    categories = staticmethod(lambda model, texts: xgboost_categories(booster_of(model), texts))

    def columns(self, model: Any) -> tuple[list[Any] | None, int]:
        return own_names(booster_of(model).feature_names, booster_of(model).num_features())

    def bare_classes(self, model: Any) -> tuple[Any, ...] | None:
        return objective_classes(*_objective(model))

    def bare_outputs(self, model: Any, table: Any, classes: int) -> Any:
        import xgboost
        from scipy.special import softmax

        matrix = xgboost.DMatrix(table, missing=missing_of(model), enable_categorical=True)
        values = model.predict(matrix, validate_features=False)
        if classes and values.ndim == 1 and _objective(model)[0] == "multi:softmax":  # labels
            return softmax(model.predict(matrix, output_margin=True, validate_features=False), 1)
        return np.column_stack([1 - values, values]) if classes and values.ndim == 1 else values

    def load(self, path: Path, content: bytes) -> Any:
        if path.suffix.lower() not in (".json", ".ubj") or b"learner" not in content:
            return None
        xgboost = self.module(path)
        booster = xgboost.Booster(model_file=bytearray(content))
        # Each comes back as it was: a wrapper stops at its best iteration, and a Booster does not.
        saved_as = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
        if saved_as not in ("classifier", "regressor"):
            return booster
        wrapper = xgboost.XGBClassifier() if saved_as == "classifier" else xgboost.XGBRegressor()
        wrapper.load_model(bytearray(content))
        return wrapper


def _objective(booster: Any) -> tuple[str, str]:
    config = json.loads(booster.save_config())["learner"]
    return config["objective"]["name"], config["learner_model_param"]["num_class"]


def with_missing(model: Any, missing: float | None) -> Any:
    """An XGBoost model with the `missing` setting that its file does not keep."""
    if missing is None:
        return model
    option = "`missing` (--missing)"
    if not any(cls.__module__.startswith("xgboost.") for cls in type(model).__mro__):
        raise UsageError(
            f"{option} restores a setting that XGBoost's own files drop, but this model is a "
            f"{type(model).__name__}. Leave it out."
        )
    if isinstance(missing, bool) or not isinstance(missing, Real) or math.isinf(missing):
        raise UsageError(f"{option} must be a finite number such as -999, not {missing!r:.80}.")
    if not math.isnan(own := missing_of(model)) and own != missing:
        raise UsageError(f"The model has kept its own missing={own:g}. Leave out {option}.")
    model = copy.copy(model)
    if hasattr(model, "set_attr"):
        model.set_attr(**{MISSING: repr(float(missing))})
    else:
        model.missing = float(missing)
    return model
