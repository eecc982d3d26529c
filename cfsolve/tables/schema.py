"""Rows as float arrays, and the way back to DataFrames with the data's own dtypes.

In an *encoded* row a number is itself, a category is the index of its level, and a gap is NaN.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from cfsolve.arrays import Bools, Floats
from cfsolve.errors import DataError, suggest
from cfsolve.tables.dtypes import holds, holds_all, is_decimal, numpy_type, typed

LARGEST = 1e100  # squares and products of such numbers still fit a float
UNEVEN = "cfsolve.uneven"  # a key of a DataFrame's `attrs`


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

    @classmethod
    def of(cls, values: pd.Series, model_levels: Iterable[Any] | None = None) -> "Column":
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
            return cls(name, dtype, tuple(dtype.categories.tolist()))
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
        return cls(name, dtype, tuple(sorted(levels, key=_sort_key)), missing)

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
                raise DataError(
                    f"Column {self.name!r} holds {plain(value)!r}, a category that neither the "
                    f"data nor the model knows. {suggest(value, self.levels)}"
                )
            return self.codes[value]
        try:
            number = float(value)
        except (TypeError, ValueError, OverflowError):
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
        if self.levels is not None:
            codes = np.where(np.isnan(values), -1, values).astype(np.intp)
            return self._labels.take(codes) if (codes >= 0).all() else self._with_gaps(codes)
        return typed(values, self.dtype)

    @cached_property
    def _labels(self) -> Any:
        labels = pd.Series(self.levels, dtype=object)
        try:
            own = labels.astype(self.dtype)
        except (TypeError, ValueError, OverflowError, NotImplementedError):
            return labels.to_numpy()  # the model knows a label that the dtype cannot hold
        return own.to_numpy() if isinstance(self.dtype, np.dtype) else own.array

    def _with_gaps(self, codes: Any) -> Any:
        if self.is_marked or types.is_object_dtype(self.dtype):
            return np.array([*(self.levels or ()), self.missing], dtype=object)[codes]
        return pd.api.extensions.take(self._labels, codes, allow_fill=True)


class Schema:
    """The columns that a model reads, in its order."""

    def __init__(self, columns: Sequence[Column], is_sparse: bool | None = None) -> None:
        """`is_sparse` says how rows must be stored; None if that is all one to the model."""
        self.columns, self.is_sparse = tuple(columns), is_sparse
        self.names = tuple(column.name for column in columns)
        self._header = pd.Index(self.names, tupleize_cols=False)
        dtypes = {column.dtype if column.levels is None else None for column in columns}
        only = dtypes.pop() if len(dtypes) == 1 else None
        self._block = only if isinstance(only, np.dtype) else None
        # These keep their dtype with a gap, until the model turns them into an array.
        self._nullable = {
            j
            for j, column in enumerate(columns)
            if column.numpy_type.kind in "biu" and not isinstance(column.dtype, np.dtype)
        }

    def frame(self, rows: Floats) -> pd.DataFrame:
        """Encoded rows as a DataFrame, marked as UNEVEN if some may widen a column of others."""
        if self._block is not None and holds_all(self._block, rows):  # one block: ten times faster
            return pd.DataFrame(rows.astype(self._block), columns=self._header, copy=False)
        arrays, uneven = {}, False
        for j, column in enumerate(self.columns):
            array = column.array(rows[:, j])
            # Without a stated dtype, pandas would turn an object column into its string type.
            arrays[j] = pd.Series(array, dtype=object) if array.dtype == object else array
            uneven |= array.dtype != column.dtype or (
                j in self._nullable and bool(np.isnan(rows[:, j]).any())
            )
        frame = pd.DataFrame(arrays, copy=False)
        frame.columns = self._header
        if uneven and len(rows) > 1:
            frame.attrs[UNEVEN] = True
        return frame

    def encode(self, table: pd.DataFrame) -> tuple[Floats, dict[int, str]]:
        """The table's encoded rows, and by position what is wrong with each bad one."""
        rows = np.full((len(table), len(self.columns)), np.nan)
        faults: dict[int, str] = {}
        places = self.locate(table)
        # Taking a column out of a DataFrame costs more than a loop over a few rows.
        cells = table.to_numpy(dtype=object).T.tolist() if len(table) <= 8 else None
        for j, (column, place) in enumerate(zip(self.columns, places, strict=True)):
            if cells is None:
                rows[:, j] = _encode_series(column, table.iloc[:, place], faults)
                continue
            for i, value in enumerate(cells[place]):
                try:
                    rows[i, j] = column.encode(value)
                except DataError as fault:
                    faults.setdefault(i, str(fault))
        return rows, faults

    def needed(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table without its other columns."""
        self.locate(table)
        return table.loc[:, table.columns.isin(self._header)]

    def locate(self, table: pd.DataFrame) -> list[int]:
        """The place of each column in a table."""
        if table.columns.equals(self._header):
            return list(range(len(self.names)))
        header: list[Hashable] = list(table.columns)
        places = {name: place for place, name in enumerate(header)}
        counts = Counter(header)
        for name in self.names:
            if name not in places:
                spare = [other for other in header if other not in self.names]
                hint = f" {suggest(name, spare)}" if spare else ""
                raise DataError(f"Column {name!r} is missing. Add it, or rename its column.{hint}")
            if counts[name] > 1:
                raise DataError(f"There are {counts[name]} columns named {name!r}. Keep one.")
        return [places[name] for name in self.names]


def _encode_series(column: Column, values: pd.Series, faults: dict[int, str]) -> Floats:
    if column.levels is None and numpy_type(values.dtype).kind in "iuf":
        numbers = values.to_numpy(dtype=float, na_value=np.nan)
        if not column.is_single and not (np.abs(numbers) > LARGEST).any():
            return numbers
        values = pd.Series(numbers)  # pandas cannot factorize float16
    try:
        codes, distinct = pd.factorize(values)
    except TypeError:  # some cell holds a list
        codes, distinct = np.arange(len(values)), pd.Index(values, tupleize_cols=False)
    encoded = np.full(len(distinct) + 1, np.nan)  # a gap has the code -1
    for code, value in enumerate(distinct):
        try:
            encoded[code] = column.encode(value)
        except DataError as fault:
            for i in np.flatnonzero(codes == code).tolist():
                faults.setdefault(i, str(fault))
    return encoded[codes]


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
