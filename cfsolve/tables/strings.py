"""Columns of one string dtype, decoded together. One long `take` costs less than one for each."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.tables.blocks import Block, column_block
from cfsolve.tables.column import Column


def holds_strings(column: Column) -> bool:
    """Whether it keeps a string dtype whatever its values, gaps included."""
    return isinstance(column.dtype, pd.StringDtype) and not column.is_marked


class Strings:
    """The columns at some places, with their labels in one array: each one's, then its gap."""

    def __init__(self, columns: Sequence[Column], places: list[int]) -> None:
        self._columns, self.places = [columns[j] for j in places], places
        self._gaps = np.array([[len(column.levels or ())] for column in self._columns], float)
        self._starts = (self._gaps + 1).cumsum(axis=0) - (self._gaps + 1)

    @cached_property
    def _labels(self) -> Any:
        gap = pd.Series([None], dtype=self._columns[0].dtype)
        parts = [part for each in self._columns for part in (pd.Series(each.typed_levels), gap)]
        labels = pd.concat(parts).array
        return labels.take(np.arange(len(labels)))  # in one piece, or Arrow joins them every time

    def blocks(self, rows: Floats) -> list[Block]:
        codes, count = rows.T[self.places], len(rows)
        np.fmin(codes, self._gaps, out=codes)
        codes += self._starts
        cells = self._labels.take(codes.astype(np.intp).ravel())
        return [
            column_block(cells[k * count : (k + 1) * count], j) for k, j in enumerate(self.places)
        ]
