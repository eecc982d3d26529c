"""The way back from an encoded row to the user's own, with a plan applied."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.tables.column import plain
from cfsolve.tables.dtypes import WHOLE, is_decimal
from cfsolve.tables.schema import Schema


class Layout(dict[tuple[Hashable, int], Any]):
    """The dtype of each of the data's columns, by its name and number among those of that name."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A category's levels are left out: an account number's would list every customer."""
        kept = {k: "category" if isinstance(x, pd.CategoricalDtype) else x for k, x in self.items()}
        return Layout, (kept,)


def layout_of(data: pd.DataFrame) -> Layout:
    return Layout(zip(_numbered(data.columns), data.dtypes, strict=True))


@dataclass(eq=False)
class GivenRow:
    """What encoding leaves out of one row. A result keeps it, so it holds no other row."""

    schema: Schema  # the public one
    label: Hashable
    index_names: Sequence[Hashable] = (None,)
    layout: Layout = field(default_factory=Layout)
    others: dict[tuple[Hashable, int], Any] = field(default_factory=dict)
    long: dict[Hashable, int] = field(default_factory=dict)  # integers beyond 2^53; none can move

    def changed_to(self, row: Floats, schema: Schema) -> Callable[[], pd.DataFrame]:
        """What builds an encoded row, when asked, in the data's columns and dtypes."""
        labels = {}
        if schema.withheld:
            for j in schema.withheld:
                column = schema.columns[j]
                labels[column.name] = column.decode(row[j]) if row[j] == row[j] else column.missing
            row = row.copy()
            row[schema.withheld] = np.nan
        return partial(self._build, row, labels)

    def _build(self, row: Floats, labels: dict[Hashable, Any]) -> pd.DataFrame:
        frame = self.schema.frame(row[None])
        for name, label in labels.items():
            frame[name] = _converted(label, self.layout.get((name, 1), object))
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
    values = pd.Series([cell], dtype=object)
    if pd.api.types.is_object_dtype(dtype):
        return values
    values = values.infer_objects()
    try:
        is_label = isinstance(dtype, pd.CategoricalDtype) and values.notna().all()
        if is_label and cell not in dtype.categories:
            dtype = pd.CategoricalDtype([*dtype.categories, cell], dtype.ordered)
        converted = values.astype(dtype)
        kept = converted.isna() if values.isna().all() else converted == values
    except TypeError, ValueError, OverflowError:
        return values
    return converted if kept.all() else values
