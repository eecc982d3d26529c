"""CatBoost."""

from pathlib import Path
from typing import Any

import numpy as np

from cfsolve.models.libraries.adapter import Adapter, own_names
from cfsolve.models.libraries.catboost_reader import read
from cfsolve.models.libraries.catboost_spellings import catboost_spellings


class CatBoost(Adapter):
    package, bare = "catboost", "CatBoost"
    readable = "CatBoost CatBoostClassifier CatBoostRegressor"
    trusted = r"core\.CatBoost(Classifier | Regressor)?"
    is_booster = reads_text = omitted_is_zero = True
    read, spellings = staticmethod(read), staticmethod(catboost_spellings)
    categories = staticmethod(lambda model, texts: dict.fromkeys(model.get_cat_feature_indices()))
    bare_classes = staticmethod(lambda model: tuple(np.asarray(model.classes_).tolist()) or None)

    def columns(self, model: Any) -> tuple[list[Any] | None, int]:
        return own_names(model.feature_names_, len(model.feature_names_))

    def is_fitted(self, model: Any) -> bool:
        return model.is_fitted()

    def bare_outputs(self, model: Any, table: Any, classes: int) -> Any:
        return model.predict(table, "Probability" if classes else "RawFormulaVal")

    def cutoff(self, model: Any) -> float | None:
        has_one = hasattr(model, "get_probability_threshold")
        return float(model.get_probability_threshold()) if has_one else None

    def load(self, path: Path, content: bytes) -> Any:
        suffix = path.suffix.lower()[1:]
        if suffix != "cbm" and (suffix != "json" or b'"features_info"' not in content):
            return None
        catboost = self.module(path)
        bare = catboost.CatBoost().load_model(str(path), format=suffix)
        wrapper = catboost.CatBoostClassifier if len(bare.classes_) else catboost.CatBoostRegressor
        return wrapper().load_model(str(path), format=suffix)
