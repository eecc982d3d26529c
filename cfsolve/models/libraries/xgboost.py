"""XGBoost."""

import copy
import json
import math
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from numbers import Real
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
import pandas as pd

from cfsolve.errors import ModelError, UsageError
from cfsolve.models.libraries.adapter import Adapter, objective_classes, own_names
from cfsolve.models.libraries.categories import ungarbled, xgboost_categories
from cfsolve.models.libraries.xgboost_reader import MISSING, booster_of, missing_of, read

_FROM_FILES = WeakSet[Any]()  # whose `missing` is unknown. `with_missing` makes a copy.
_VECTOR_LEAVES = re.compile(rb'size_leaf_vector(":\s*"|SL\0{7}.)([2-9]|\d\d)', re.DOTALL)


class XGBoost(Adapter):
    package, bare = "xgboost", "Booster"
    readable = "Booster XGBClassifier XGBRegressor XGBRFClassifier XGBRFRegressor"
    trusted = r"core\.Booster | callback\.EarlyStopping | sklearn\.XGB(RF)?(Classifier | Regressor)"
    is_booster = misreads_unknown = True  # it rejects an unknown category, or takes it for another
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
        if b"leaf_weights" not in content and _VECTOR_LEAVES.search(content):
            raise ModelError(  # loading it would crash the process
                f"{path} has vector leaves as XGBoost saved them before 3.2, which it can no "
                "longer load. Fit the model again."
            )
        xgboost = self.module(path)
        booster = xgboost.Booster(model_file=bytearray(content))
        # Each comes back as it was: a wrapper stops at its best iteration, and a Booster does not.
        saved_as = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
        if saved_as not in ("classifier", "regressor"):
            _FROM_FILES.add(booster)
            return booster
        wrapper = xgboost.XGBClassifier() if saved_as == "classifier" else xgboost.XGBRegressor()
        wrapper.load_model(bytearray(content))
        _FROM_FILES.add(wrapper)
        return wrapper

    def restored(self, model: Any, data: pd.DataFrame) -> Any:
        booster = model if self.is_bare(model) else getattr(model, "_Booster", None)
        if booster is None or (content := ungarbled(booster, data)) is None:
            return model
        model = copy.deepcopy(model)
        booster_of(model).load_model(content)
        return model

    def doubt(self, model: Any, data: pd.DataFrame, names: Sequence[Hashable]) -> str:
        """A column that had gaps in fitting, and has a code in the data, points to `missing=`."""
        if model not in _FROM_FILES or not math.isnan(missing_of(model)):
            return ""
        codes = {j: code for j, name in enumerate(names) if (code := _code_in(data[name]))}
        for j in sorted(codes.keys() & _fitted_with_gaps(model)) if codes else ():
            return (
                f"The model was fitted with gaps in {names[j]!r}, where the data has none but has "
                f"{codes[j]:.15g}. XGBoost's file does not say whether that stands for a gap. If "
                f"it does, give --missing {codes[j]:.15g}, or cfsolve.load_model(path, missing="
                f"{codes[j]:.15g}). If not, give nan in its place."
            )
        return ""


def _code_in(column: pd.Series) -> float | None:
    """In a column with no gaps: its one negative number, or a highest one such as 9999."""
    if not pd.api.types.is_any_real_numeric_dtype(column) or column.empty or column.isna().any():
        return None
    values = np.unique(column.to_numpy(dtype=float))
    if (values < 0).sum() == 1 and values[0] % 1 == 0:
        return float(values[0])
    return float(values[-1]) if values[-1] in 10.0 ** np.arange(3, 13) - 1 else None


def _fitted_with_gaps(model: Any) -> set[int]:
    """Without gaps to learn from, all of a column's splits would send one the same way."""
    booster = json.loads(booster_of(model).save_raw("json"))["learner"]["gradient_booster"]
    ways = defaultdict(set)
    for tree in booster["model"].get("trees", ()):
        nodes = zip(tree["left_children"], tree["split_indices"], tree["default_left"], strict=True)
        for child, column, way in nodes:
            if child >= 0:
                ways[column].add(way)
    return {column for column, seen in ways.items() if len(seen) > 1}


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
