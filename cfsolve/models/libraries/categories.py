"""The columns that a booster takes as categories, and the labels behind their codes."""

import json
from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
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
    encodings = _cats(json.loads(booster.save_raw("json")))["enc"]
    names = booster.feature_names or range(booster.num_features())
    found: dict[int, Labels] = {}
    for i in places:
        if encodings and encodings[i]["values"]:
            found[i] = _xgboost_labels(encodings[i], texts.get(i), names[i])
        else:
            found[i] = category_labels(texts[i].to_frame())[0] if i in texts else None
    return labelled(found, texts)


def ungarbled(booster: Any, data: pd.DataFrame) -> bytearray | None:
    """The booster's file with the data's labels in place of garbled ones, if there are any.

    XGBoost 3.1 and 3.2 counted characters where they should have counted bytes. What is left of
    the labels can confirm the data's, but only if the data has them all.
    """
    if "c" not in (booster.feature_types or ()):
        return None
    stored, is_changed = json.loads(booster.save_raw("json")), False
    cats, columns = _cats(stored), {str(name): values for name, values in data.items()}
    for i, (name, encoding) in enumerate(
        zip(booster.feature_names or (), cats["enc"], strict=False)
    ):
        if "offsets" not in encoding or (text := _text(encoding)).isascii():
            continue
        own = _own_labels(columns.get(name))
        has_lengths = list(map(len, own)) == np.diff(encoding["offsets"]).tolist()
        if has_lengths and "".join(own).encode().startswith(text):
            signed = [np.frombuffer(label.encode(), np.int8).tolist() for label in own]
            encoding.update(offsets=[0, *accumulate(map(len, signed))], values=[*chain(*signed)])
            start, stop = cats["feature_segments"][i : i + 2]
            cats["sorted_idx"][start:stop] = sorted(range(len(own)), key=signed.__getitem__)
            is_changed = True
    return bytearray(json.dumps(stored).encode()) if is_changed else None


def _cats(stored: dict[str, Any]) -> dict[str, Any]:
    return stored["learner"]["gradient_booster"]["model"].get("cats", {"enc": []})


def _text(encoding: dict[str, Any]) -> bytes:
    return bytes(byte % 256 for byte in encoding["values"])


def _own_labels(values: pd.Series | None) -> list[str]:
    return [] if values is None else [str(label) for label in Column.of(values).levels or ()]


def _xgboost_labels(encoding: dict[str, Any], values: pd.Series | None, name: Any) -> Labels:
    if "offsets" not in encoding:
        return encoding["values"]
    text, offsets = _text(encoding), encoding["offsets"]
    stored = [text[start:stop].decode(errors="replace") for start, stop in pairwise(offsets)]
    if text.isascii():
        return stored
    own = set(_own_labels(values))
    is_confirmed = own <= set(stored) or not "".join(own & set(stored)).isascii()
    if is_confirmed and "\N{REPLACEMENT CHARACTER}" not in "".join(stored):
        return stored
    raise DataError(
        f"XGBoost has garbled the {len(stored)} labels of column {name!r}, as it did up to "
        "version 3.2 where some are not ASCII, and the data's labels do not restore them. "
        f"{_AS_FITTED}, or fit the model again."
    )
