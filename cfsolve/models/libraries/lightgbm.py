"""LightGBM."""

import copy
import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import ModelError
from cfsolve.models.libraries import lightgbm_reader as reader
from cfsolve.models.libraries.adapter import Adapter, Labels, own_names
from cfsolve.models.libraries.categories import labelled


class LightGBM(Adapter):
    package, bare, readable = "lightgbm", "Booster", "Booster LGBMClassifier LGBMRegressor"
    trusted = r"basic\.Booster | sklearn\.LGBM(Classifier | Regressor)"
    is_booster = omitted_is_zero = rounds_integers = True
    read, bare_classes = staticmethod(reader.read), staticmethod(reader.bare_classes)

    def probability_at(self, model: Any, margin: float) -> float:
        return reader.probability_at(model, margin)

    def columns(self, model: Any) -> tuple[list[Any] | None, int]:
        return own_names(names := reader.booster_of(model).feature_name(), len(names))

    def bare_outputs(self, model: Any, table: Any, classes: int) -> Any:
        values = model.predict(table)
        return np.column_stack([1 - values, values]) if classes and values.ndim == 1 else values

    def averages(self, model: Any) -> bool:
        return "average_output" in reader.header_of(reader.booster_of(model).model_to_string())

    def copied(self, model: Any) -> Any:
        """`deepcopy` drops a Booster's best iteration."""
        return pickle.loads(pickle.dumps(model)) if self.is_bare(model) else copy.deepcopy(model)

    def mends(self, model: Any) -> dict[str, Any]:
        if self.is_bare(model):
            return {}
        return {"_other_params": model._other_params | {"verbosity": -1}}

    def categories(self, model: Any, texts: dict[int, pd.Series]) -> dict[int, Labels]:
        booster = reader.booster_of(model)
        text = booster.model_to_string(num_iteration=1)
        infos = reader.header_of(text)["feature_infos"].split()
        native = {i for i, info in enumerate(infos) if info != "none" and not info.startswith("[")}
        declared = text.partition("\n[categorical_feature: ")[2].partition("]")[0].split(",")
        native |= {int(place) for place in declared if place.isdigit()}
        # LightGBM keeps the categories of each pandas category column, but not which it was.
        lists = booster.pandas_categorical or []
        textual = set(texts)
        for places in (textual, textual | native) if lists else (set(),):
            if len(places) == len(lists):
                listed = dict(zip(sorted(places), lists, strict=True))
                return labelled(dict.fromkeys(native) | listed, texts)
        raise ModelError(
            f"The LightGBM model was fitted on {len(lists)} pandas category columns, but the data "
            f"has {len(textual)} columns of text or categories. Give them the dtypes they had in "
            "fitting."
        )

    def load(self, path: Path, content: bytes) -> Any:
        if not content.startswith(b"tree"):
            return None
        # LightGBM aborts the whole process on a file that is cut short, or whose byte offsets in
        # `tree_sizes` are off, as they are once a checkout has changed the line endings.
        text = content.decode().replace("\r\n", "\n")
        if "\nend of trees" not in text and "\nfeature importances:" not in text:
            raise ModelError(f"The LightGBM file {path} is cut short. Save the model again.")
        text = re.sub(r"\ntree_sizes=.*", "", text, count=1)
        return self.module(path).Booster(model_str=text)
