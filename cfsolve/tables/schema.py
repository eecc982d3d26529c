"""Rows as float arrays, and the way back to DataFrames with the data's own dtypes.

In an *encoded* row a number is itself, a category is the index of its level, and a gap is NaN.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.errors import DataError, suggest
from cfsolve.tables.blocks import column_block, from_blocks
from cfsolve.tables.column import FEW_LEVELS, LARGEST, Column, UnknownLabel
from cfsolve.tables.dtypes import holds_all, numpy_type
from cfsolve.tables.new_labels import NewLabels, as_label, new_in, with_labels
from cfsolve.tables.strings import Strings, holds_strings

UNEVEN = "cfsolve.uneven"  # a key of a DataFrame's `attrs`


class Schema:
    """The columns that a model reads, in its order."""

    def __init__(self, columns: Sequence[Column], is_sparse: bool | None = None) -> None:
        """`is_sparse` says how rows must be stored; None if that is all one to the model."""
        self.columns, self.is_sparse = tuple(columns), is_sparse
        self.names = tuple(column.name for column in columns)
        self._widened = {j: column for j, column in enumerate(columns) if column.added}
        self._header = pd.Index(self.names, tupleize_cols=False)
        # Numbers of one NumPy dtype are converted together, and so are strings of one dtype.
        alike, strings = defaultdict[np.dtype, list[int]](list), defaultdict[Any, list[int]](list)
        self._alone = list[int]()
        for j, column in enumerate(columns):
            if column.levels is None and isinstance(column.dtype, np.dtype):
                alike[column.dtype].append(j)
            elif holds_strings(column) and not self._widened:  # a widened schema is too short-lived
                strings[column.dtype].append(j)
            else:
                self._alone.append(j)
        self._strings = [Strings(columns, places) for places in strings.values()]
        self._alike = {dtype: np.array(places) for dtype, places in alike.items()}
        self._block = next(iter(alike)) if [*map(len, alike.values())] == [len(columns)] else None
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
        blocks = [block for strings in self._strings for block in strings.blocks(rows)]
        alone, uneven = list(self._alone), False
        for dtype, places in self._alike.items():
            values = rows.T[places]
            if holds_all(dtype, values):
                blocks.append((values.astype(dtype, copy=False), places.copy()))
            else:
                alone += places.tolist()
        for j in alone:
            column = self.columns[j]
            array = column.array(rows[:, j])
            blocks.append(column_block(array, j))
            uneven |= array.dtype is not column.dtype and array.dtype != column.dtype
            uneven |= j in self._nullable and bool(np.isnan(rows[:, j]).any())
        frame = from_blocks(blocks, len(rows), self._header)
        if uneven and len(rows) > 1:
            frame.attrs[UNEVEN] = True
        return frame

    def encode(self, table: pd.DataFrame) -> tuple[Floats, dict[int, str]]:
        """The table's encoded rows, and by position what is wrong with each bad one."""
        rows, faults, new = self.encode_new(table)
        for i, labels in new.items():
            faults[i] = next(self.columns[j].unknown(label) for j, label in labels.items())
        return rows, faults

    def encode_new(
        self, table: pd.DataFrame
    ) -> tuple[Floats, dict[int, str], dict[int, NewLabels]]:
        """As `encode`, with the labels that the columns lack set apart. Their cells are NaN."""
        rows = np.full((len(table), len(self.columns)), np.nan)
        faults: dict[int, str] = {}
        new: dict[int, NewLabels] = {}

        def refused(j: int, value: Any, fault: DataError, where: list[int]) -> float:
            column = self.columns[j]
            label = as_label(column, value) if isinstance(fault, UnknownLabel) else None
            if label is None:
                faults.update(dict.fromkeys((i for i in where if i not in faults), str(fault)))
            elif label in column.codes:
                return column.codes[label]
            else:
                for i in where:
                    new.setdefault(i, {})[j] = label
            return np.nan

        places = self.locate(table)
        cells = self._cells(table)
        for j, (column, place) in enumerate(zip(self.columns, places, strict=True)):
            if cells is None:
                rows[:, j] = _encode_series(column, table.iloc[:, place], partial(refused, j))
                continue
            for i in range(len(rows)):
                value = cells[i, place]
                try:
                    rows[i, j] = column.encode(value)
                except DataError as fault:
                    rows[i, j] = refused(j, value, fault, [i])
        return rows, faults, {i: new[i] for i in sorted(new) if i not in faults}

    def _cells(self, table: pd.DataFrame) -> Any:
        """A small table's cells by position. A loop over those costs less than taking a column."""
        if len(table) > 8:
            return None
        # To turn a column of strings into objects takes as long as to read several cells.
        strings = sum(len(each.places) for each in self._strings)
        return table.iat if table.size < 8 * strings else table.to_numpy(dtype=object)

    def with_labels(self, labels: Mapping[int, Sequence[Any]]) -> Schema:
        """This schema with more levels in some columns."""
        columns = enumerate(self.columns)
        wider = [with_labels(each, labels[j]) if j in labels else each for j, each in columns]
        return Schema(wider, self.is_sparse)

    def new_labels(self, row: Floats) -> NewLabels:
        return new_in(row, self._widened)

    def remark(self, row: Floats) -> str:
        """Which of a row's categories are new, as each may be a typing error."""
        return " ".join(
            f"Column {self.names[j]!r} holds {label!r:.80}, a new category that the data lacks."
            for j, label in self.new_labels(row).items()
            if not self.columns[j].holds_dates
        )

    @cached_property
    def withheld(self) -> list[int]:
        """The columns whose levels could tell of other people, so that no result may keep them."""
        columns = enumerate(self.columns)
        return [j for j, each in columns if each.added or len(each.levels or ()) > FEW_LEVELS]

    @cached_property
    def public(self) -> Schema:
        """This schema without those levels."""
        columns = list(self.columns)
        for j in self.withheld:
            columns[j] = Column(self.names[j], np.dtype(object), ())
        return Schema(columns, self.is_sparse) if self.withheld else self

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


def _encode_series(
    column: Column, values: pd.Series, refused: Callable[[Any, DataError, list[int]], float]
) -> Floats:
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
    places: dict[Any, Any] = {}
    for code, value in enumerate(distinct):
        try:
            encoded[code] = column.encode(value)
        except DataError as fault:
            places = places or pd.Series(codes).groupby(codes).indices
            encoded[code] = refused(value, fault, places[code].tolist())
    return encoded[codes]
