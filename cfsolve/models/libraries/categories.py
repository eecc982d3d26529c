"""The columns that a booster takes as categories, and the labels behind their codes."""

import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from cfsolve.errors import DataError
from cfsolve.models.libraries.adapter import Labels
from cfsolve.tables.column import Column

_AS_FITTED = (
    "Give the column as a pandas category with all the categories that it had in fitting, in "
    "their order (a Parquet file keeps that)"
)


def category_labels(table: Any) -> list[Labels]:
    """The categories of each pandas category column of a table, and None for any other column."""
    dtypes = getattr(table, "dtypes", [None] * table.shape[1])
    return [each.categories.tolist() if hasattr(each, "categories") else None for each in dtypes]


def text_columns(columns: Sequence[pd.Series | None]) -> dict[int, pd.Series]:
    given = ((i, values) for i, values in enumerate(columns) if values is not None)
    return {i: values for i, values in given if not types.is_numeric_dtype(values.dtype)}


def labelled(found: dict[int, Labels], texts: dict[int, pd.Series]) -> dict[int, Labels]:
    """A booster's category columns, unless the data has text where it keeps only codes."""
    for i, values in texts.items():
        # Only a pandas category says which code each label has. Sorting them would be a guess.
        if i in found and found[i] is None and not isinstance(values.dtype, pd.CategoricalDtype):
            raise DataError(
                f"The model knows column {values.name!r} only by the codes 0, 1, ..., and does not "
                f"keep their labels. {_AS_FITTED}, or put each label's code in its place."
            )
    return found


def xgboost_categories(booster: Any, texts: dict[int, pd.Series]) -> dict[int, Labels]:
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
    return labelled(found, texts)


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
