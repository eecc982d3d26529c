"""The columns that a booster takes as categories, and the labels behind their codes."""

import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from cfsolve.errors import DataError, ModelError
from cfsolve.models.boosters import Labels, booster_of, library_of, lightgbm_header
from cfsolve.tables.column import Column

_AS_FITTED = (
    "Give the column as a pandas category with all the categories that it had in fitting, in "
    "their order (a Parquet file keeps that)"
)


def category_labels(table: Any) -> list[Labels]:
    """The categories of each pandas category column of a table, and None for any other column."""
    dtypes = getattr(table, "dtypes", [None] * table.shape[1])
    return [each.categories.tolist() if hasattr(each, "categories") else None for each in dtypes]


def native_categories(model: Any, columns: Sequence[pd.Series | None]) -> dict[int, Labels]:
    """The columns that a booster takes as categories, given the data's where they reach it as is.

    A column that was a pandas category in fitting comes with its categories, in order.
    """
    library, booster = library_of(model), booster_of(model)
    if library == "catboost":
        return dict.fromkeys(model.get_cat_feature_indices())
    texts = {
        i: values
        for i, values in enumerate(columns)
        if values is not None and not types.is_numeric_dtype(values.dtype)
    }
    found = (_xgboost if library == "xgboost" else _lightgbm)(booster, texts)
    for i, values in texts.items():
        # Only a pandas category says which code each label has. Sorting them would be a guess.
        if i in found and found[i] is None and not isinstance(values.dtype, pd.CategoricalDtype):
            raise DataError(
                f"The model knows column {values.name!r} only by the codes 0, 1, ..., and does not "
                f"keep their labels. {_AS_FITTED}, or put each label's code in its place."
            )
    return found


def _xgboost(booster: Any, texts: dict[int, pd.Series]) -> dict[int, Labels]:
    places = [i for i, each in enumerate(booster.feature_types or ()) if each == "c"]
    if not places:
        return {}
    stored = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    encodings = stored.get("gbtree", stored)["model"].get("cats", {}).get("enc")
    names = booster.feature_names or range(booster.num_features())
    found: dict[int, Labels] = {}
    for i in places:
        if encodings and encodings[i]["values"]:
            found[i] = _xgboost_labels(encodings[i], texts.get(i), names[i])
        else:
            found[i] = category_labels(texts[i].to_frame())[0] if i in texts else None
    return found


def _xgboost_labels(encoding: dict[str, Any], values: pd.Series | None, name: Any) -> Labels:
    import xgboost
    from packaging.version import Version

    if "offsets" not in encoding:
        return encoding["values"]
    text, offsets = bytes(byte % 256 for byte in encoding["values"]), encoding["offsets"]
    stored = [text[start:stop].decode(errors="replace") for start, stop in pairwise(offsets)]
    if text.isascii():
        return stored
    # XGBoost 3.2 counts characters where it should count bytes, and so garbles non-ASCII labels.
    # What is left of them can confirm the data's, but only if the data has them all.
    own = [] if values is None else [str(label) for label in Column.of(values).levels or ()]
    if list(map(len, own)) == np.diff(offsets).tolist() and "".join(own).encode().startswith(text):
        return own
    shared = "".join(set(own) & set(stored))
    is_mended = Version(xgboost.__version__).release >= (3, 3) and set(own) <= set(stored)
    if "\N{REPLACEMENT CHARACTER}" not in "".join(stored) and (is_mended or not shared.isascii()):
        return stored
    raise DataError(
        f"XGBoost has garbled the {len(stored)} labels of column {name!r}, as it does up to "
        "version 3.2 where some are not ASCII, and the data's labels do not restore them. "
        f"{_AS_FITTED}, or fit the model again with a newer XGBoost."
    )


def _lightgbm(booster: Any, texts: dict[int, pd.Series]) -> dict[int, Labels]:
    text = booster.model_to_string(num_iteration=1)
    infos = lightgbm_header(text)["feature_infos"].split()
    native = {i for i, info in enumerate(infos) if info != "none" and not info.startswith("[")}
    declared = text.partition("\n[categorical_feature: ")[2].partition("]")[0].split(",")
    native |= {int(place) for place in declared if place.isdigit()}
    # LightGBM keeps the categories of each pandas category column, but not which column it was.
    lists = booster.pandas_categorical or []
    textual = set(texts)
    for places in (textual, textual | native) if lists else (set(),):
        if len(places) == len(lists):
            return dict.fromkeys(native) | dict(zip(sorted(places), lists, strict=True))
    raise ModelError(
        f"The LightGBM model was fitted on {len(lists)} pandas category columns, but the data has "
        f"{len(textual)} columns of text or categories. Give them the dtypes they had in fitting."
    )
