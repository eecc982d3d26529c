"""One column of the data: its values as floats, and the way back to its own dtype."""

import datetime
import math
import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from cfsolve.arrays import Bools, Floats
from cfsolve.errors import DataError, suggest
from cfsolve.tables.dtypes import holds, is_decimal, numpy_type, typed

LARGEST = 1e100  # squares and products of such numbers still fit a float
FEW_LEVELS = 12  # so few say nothing about any one person
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:[\d:.+Z-]+)?$")


class BadLine(str):
    """In each cell of a file's line that is not a row: what is wrong with that line."""


@dataclass(frozen=True, eq=False)
class Column:
    """One column of the data."""

    name: Hashable
    dtype: Any
    levels: tuple[Any, ...] | None = None  # a category's labels; None for a number
    missing: Any = np.nan  # how a category marks a gap: encoders tell None from NaN and pd.NA
    is_marked: bool = False  # the model chose `missing`, so it applies whatever the dtype
    is_boxed: bool = False  # the data holds these numbers as Python objects or as decimals
    is_personal: bool = False  # most rows have a label of their own: a text, a name, a number
    added: int = 0  # how many of the last levels come from rows, and not from the data

    @classmethod
    def of(cls, values: pd.Series, model_levels: Iterable[Any] | None = None) -> Column:
        """Describe a column. `model_levels` are the labels of a column that the model encodes."""
        name, dtype = plain(values.name), values.dtype
        if model_levels is None and is_decimal(dtype):
            return cls(name, np.dtype(float), is_boxed=True)
        if model_levels is None and holds_numbers(values):
            return cls(name, dtype)
        if model_levels is None and types.is_object_dtype(dtype):
            content = types.infer_dtype(values.dropna())
            if content in ("integer", "floating", "mixed-integer-float", "decimal"):
                return cls(name, np.dtype(int if content == "integer" else float), is_boxed=True)
        if isinstance(dtype, pd.CategoricalDtype):
            return cls(
                name, dtype, tuple(dtype.categories.tolist()), is_personal=_mostly_own(values)
            )
        try:
            labels = [*values.dropna().unique().tolist(), *(model_levels or ())]
            levels = dict.fromkeys(plain(label) for label in labels if not pd.isna(label))
        except TypeError:
            raise DataError(
                f"Column {name!r} holds lists or the like. Give one number or label in each cell, "
                "or leave the column out of the model's `inputs` in the spec."
            ) from None
        gaps = values[values.isna()] if types.is_object_dtype(dtype) else ()
        missing = next(iter(gaps), np.nan)
        return cls(
            name,
            dtype,
            tuple(sorted(levels, key=_sort_key)),
            missing,
            is_personal=_mostly_own(values),
        )

    @cached_property
    def codes(self) -> dict[Any, int]:
        return {label: code for code, label in enumerate(self.levels or ())}

    @cached_property
    def numpy_type(self) -> np.dtype:
        return numpy_type(self.dtype)

    @cached_property
    def is_single(self) -> bool:
        """Whether it holds floats of less than double precision."""
        return self.numpy_type in (np.float32, np.float16)

    @cached_property
    def holds_dates(self) -> bool:
        """Whether its labels are dates or times, or ISO texts of them."""
        times = datetime.date | datetime.timedelta | pd.Period
        return bool(self.levels) and all(
            isinstance(each, times) or (isinstance(each, str) and _ISO_DATE.match(each))
            for each in self.levels or ()
        )

    def unknown(self, label: Any) -> str:
        """What to say of a label that cannot be used. It quotes no other person's."""
        hint = "Check it." if self.is_personal else suggest(label, self.levels or ())
        return (
            f"Column {self.name!r} holds {plain(label)!r:.80}, a category that neither the "
            f"data nor the model knows. {hint}"
        )

    def encode(self, value: Any) -> float:
        """The encoded form of one cell of a table."""
        if isinstance(value, BadLine):
            raise DataError(str(value))
        if type(value).__hash__ is None:
            raise DataError(
                f"Column {self.name!r} holds a {type(value).__name__}. Give one number or label."
            )
        if value is None or value is pd.NA or value != value:
            return math.nan
        if self.levels is not None:
            if value not in self.codes:
                raise UnknownLabel(self, value)
            return self.codes[value]
        try:
            number = float(value)
        except TypeError, ValueError, OverflowError:
            number = math.inf
        if abs(number) > LARGEST:
            raise DataError(
                f"Column {self.name!r} holds {plain(value)!r:.80}. "
                f"Give a finite number (up to {LARGEST:g}) or a gap."
            )
        if not self.is_single or abs(number) > float(np.finfo(self.numpy_type).max):
            return number
        # A short float stands for the decimal that it prints as, and the grid starts from that.
        return float(str(self.numpy_type.type(number)))

    def decode(self, value: float) -> Any:
        """The plain Python value that an encoded one stands for; None for a gap."""
        if math.isnan(value):
            return None
        if self.levels is not None:
            return self.levels[int(value)]
        return int(value) if self.dtype.kind in "iu" and value == int(value) else float(value)

    def widens(self, values: Floats) -> Bools:
        """Whether each encoded value is one that the dtype does not hold, a gap aside."""
        if self.levels is not None:
            return np.zeros(len(values), dtype=bool)
        return ~holds(self.numpy_type, values) & ~np.isnan(values)

    def array(self, values: Floats) -> Any:
        """Encoded values in this dtype, or in float64 if it does not hold them all."""
        if self.levels is None:
            return typed(values, self.dtype)
        if math.isnan(values.sum()):
            return self._levels_and_gap.take(np.fmin(values, len(self.levels)).astype(np.intp))
        return self.typed_levels.take(values.astype(np.intp))

    @cached_property
    def typed_levels(self) -> Any:
        labels = pd.Series(self.levels, dtype=object)
        try:
            own = labels.astype(self.dtype)
        except TypeError, ValueError, OverflowError, NotImplementedError:
            return labels.to_numpy()  # the model knows a label that the dtype cannot hold
        return own.to_numpy() if isinstance(self.dtype, np.dtype) else own.array

    @cached_property
    def _levels_and_gap(self) -> Any:
        if self.is_marked or types.is_object_dtype(self.dtype):
            return np.fromiter([*(self.levels or ()), self.missing], dtype=object)
        codes = [*range(len(self.typed_levels)), -1]
        return pd.api.extensions.take(self.typed_levels, codes, allow_fill=True)


class UnknownLabel(DataError):
    """Its words take a search of all the levels, so they wait until they are needed."""

    def __str__(self) -> str:
        return self.args[0].unknown(self.args[1])


def _mostly_own(values: pd.Series) -> bool:
    return values.nunique() > max(FEW_LEVELS, len(values) / 2)


def _sort_key(label: Any) -> tuple[int, Any]:
    """Numbers, then text, then whatever else a column may mix with them."""
    if isinstance(label, int | float):
        return 0, label
    return 1 if isinstance(label, str) else 2, str(label)


def holds_numbers(values: pd.Series) -> bool:
    return types.is_any_real_numeric_dtype(values.dtype)


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python value that it holds."""
    if isinstance(value, np.datetime64 | np.timedelta64):  # `item` may give mere nanoseconds
        return pd.Index([value])[0]
    return value.item() if isinstance(value, np.generic) else value
