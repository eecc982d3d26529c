"""Labels that a row has and its column lacks: a new date, a text, an unseen category.

They join a copy of the column, after its own levels. So the data's encoding stays as it is.
"""

import datetime
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.tables.column import BadLine, Column, plain

NewLabels = dict[int, Any]  # one row's, by column

_FROM_TEXT = {
    pd.Timestamp: pd.Timestamp,
    pd.Timedelta: pd.Timedelta,
    pd.Period: pd.Period,
    datetime.date: datetime.date.fromisoformat,
    datetime.datetime: datetime.datetime.fromisoformat,
}


def as_label(column: Column, value: Any) -> Any:
    """A value as the column would hold it; None if it is of another kind than the column's own.

    A date may come as ISO text, as it does from a file or a certificate.
    """
    if column.levels is None or isinstance(value, BadLine):
        return None
    value, ends = plain(value), column.levels[:1] + column.levels[-1:] or ("",)
    try:
        if type(ends[0]) in _FROM_TEXT:
            return _as_time(value, ends[0], column.dtype)
        if isinstance(value, str):
            return str(value) if any(isinstance(each, str) for each in ends) else None
        kinds = [type(each) for each in ends if type(each) in (bool, int, float)]
        if not kinds or not isinstance(value, int | float) or not np.isfinite(value):
            return None
        label = kinds[0](value)
        is_held = column.numpy_type.kind == "O" or column.numpy_type.type(label) == label
        return label if label == value and is_held else None
    except TypeError, ValueError, OverflowError:
        return None


def _as_time(value: Any, like: Any, dtype: Any) -> Any:
    text = str(value)
    if not isinstance(like, pd.Timedelta) and not text[:4].isdecimal():
        return None  # 03/04/2024 may be March or April
    label: Any = _FROM_TEXT[type(like)](text)
    if (getattr(label, "tzinfo", None) is None) != (getattr(like, "tzinfo", None) is None):
        return None
    if isinstance(like, pd.Period):
        return label if label.freqstr == like.freqstr else None
    if isinstance(dtype, pd.CategoricalDtype):
        dtype = dtype.categories.dtype
    held = pd.Series([label], dtype=object).astype(dtype).iloc[0]
    return held if held == label else None


def with_labels(column: Column, labels: Sequence[Any]) -> Column:
    """The column with more levels. Its work on the old ones, which may be many, is kept."""
    levels, dtype = column.levels or (), column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        dtype = pd.CategoricalDtype(dtype.categories.append(pd.Index(labels)), dtype.ordered)
    wider = replace(
        column, dtype=dtype, levels=levels + tuple(labels), added=column.added + len(labels)
    )
    codes = {label: code for code, label in enumerate(labels, len(levels))}
    vars(wider).update(codes=ChainMap(codes, column.codes), holds_dates=column.holds_dates)
    if isinstance(dtype, pd.StringDtype) or dtype == np.dtype(object):
        parts = [column.typed_levels, replace(column, levels=tuple(labels)).typed_levels]
        whole = pd.concat([pd.Series(part, dtype=dtype) for part in parts])
        vars(wider)["typed_levels"] = whole.to_numpy() if dtype == np.dtype(object) else whole.array
    return wider


def by_column(rows: Iterable[NewLabels]) -> dict[int, tuple[Any, ...]]:
    """Some rows' new labels, each once."""
    labels: dict[int, dict[Any, None]] = {}
    for row in rows:
        for j, label in row.items():
            labels.setdefault(j, {})[label] = None
    return {j: tuple(labels[j]) for j in sorted(labels)}


def with_codes(rows: Floats, new: Iterable[NewLabels], columns: Sequence[Column]) -> Floats:
    """The rows with each new label's code in columns that have it."""
    rows = rows.copy()
    for row, labels in zip(rows, new, strict=True):
        for j, label in labels.items():
            row[j] = columns[j].codes[label]
    return rows


def new_in(row: Floats, columns: Mapping[int, Column]) -> NewLabels:
    """The labels of an encoded row that were added to their columns."""
    return {
        j: column.decode(row[j])
        for j, column in columns.items()
        if row[j] >= len(column.levels or ()) - column.added
    }
