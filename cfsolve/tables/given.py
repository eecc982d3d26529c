"""The way back from an encoded row to the user's own, with a plan applied."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.tables.column import plain
from cfsolve.tables.dtypes import WHOLE, is_decimal
from cfsolve.tables.schema import Schema

# The dtype of each of the data's columns, by its name and its number among those of that name.
Layout = dict[tuple[Hashable, int], Any]


def layout_of(data: pd.DataFrame) -> Layout:
    """A category's levels are left out: those of an account number would list every customer."""
    dtypes = ("category" if isinstance(each, pd.CategoricalDtype) else each for each in data.dtypes)
    return dict(zip(_numbered(data.columns), dtypes, strict=True))


@dataclass(eq=False)
class GivenRow:
    """What encoding leaves out of one row. A result keeps it, so it holds no other row."""

    schema: Schema
    label: Hashable
    index_names: Sequence[Hashable] = (None,)
    layout: Layout = field(default_factory=dict)
    others: dict[tuple[Hashable, int], Any] = field(default_factory=dict)
    long: dict[Hashable, int] = field(default_factory=dict)  # integers beyond 2^53; none can move

    def changed_to(self, row: Floats) -> pd.DataFrame:
        """An encoded row in the data's columns and dtypes."""
        frame = self.schema.frame(row[None])
        for column in self.schema.columns:
            if column.is_boxed:
                dtype = self.layout.get((column.name, 1))
                frame[column.name] = _boxed(frame[column.name], dtype)
            if column.name in self.long:
                frame[column.name] = _converted(self.long[column.name], column.dtype)
        columns = {
            key: _converted(self.others[key], dtype) if key in self.others else frame[key[0]]
            for key, dtype in self.layout.items()
            if key in self.others or key[0] in self.schema.names
        }
        if self.others or tuple(name for name, _ in columns) != self.schema.names:
            frame = pd.concat(list(columns.values()), axis=1)
            frame.columns = pd.Index([name for name, _ in columns], tupleize_cols=False)
        index = pd.Index([self.label], tupleize_cols=len(self.index_names) > 1)
        return frame.set_axis(index.set_names(self.index_names))


def keep_other_columns(rows: Sequence[GivenRow], table: pd.DataFrame, layout: Layout) -> None:
    """Give each row its own cells in the columns that neither the model nor the spec reads."""
    read = set(rows[0].schema.names)
    places = {
        key: j
        for j, key in enumerate(_numbered(table.columns) if table.shape[1] > len(read) else ())
        if key in layout and key[0] not in read
    }
    cells = table.to_numpy(dtype=object)[:, list(places.values())].tolist() if places else None
    names = tuple(table.index.names)
    for i, row in enumerate(rows):
        row.index_names, row.layout = names, layout
        row.others = dict(zip(places, cells[i], strict=True)) if cells else {}


def keep_long_integers(given: Sequence[GivenRow], table: pd.DataFrame, rows: Floats) -> None:
    """Give each row the integers whose last digits its encoding has lost."""
    for i, j in np.argwhere(np.abs(rows) >= WHOLE).tolist():
        if (column := given[i].schema.columns[j]).numpy_type.kind in "iu":
            given[i].long[column.name] = plain(table[column.name].iloc[i])


def _boxed(values: pd.Series, dtype: Any) -> pd.Series:
    """One number as the data holds it: an Arrow decimal, if that has its digits, or an object."""
    if not is_decimal(dtype):
        return values.astype(object)
    own = _converted(None if values.isna().all() else Decimal(repr(values.item())), dtype)
    return own if own.dtype == dtype else values


def _numbered(names: pd.Index) -> Iterator[tuple[Hashable, int]]:
    seen: Counter[Hashable] = Counter()
    for name in names.tolist():
        seen[name] += 1
        yield name, seen[name]


def _converted(cell: Any, dtype: Any) -> pd.Series:
    """One cell in a dtype, if that keeps it as it is."""
    values = pd.Series([cell], dtype=object).infer_objects()
    try:
        converted = values.astype(dtype)
        kept = converted.isna() if values.isna().all() else converted == values
    except (TypeError, ValueError, OverflowError):
        return values
    return converted if kept.all() else values
