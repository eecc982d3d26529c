"""The precision in which a model's preprocessing computes, which follows the columns' dtypes.

`np.log1p` of int16 is float32, and so is a scaler's output for int8 beside float32. A fraction
or a gap in such a column widens it, and then the arithmetic too, also for the other columns.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.errors import ModelError
from cfsolve.models.links import HALF_ULP
from cfsolve.models.model import Model
from cfsolve.models.parts import refusal
from cfsolve.models.reading import numbers
from cfsolve.models.signals import Table
from cfsolve.tables.containers import dtypes_of
from cfsolve.tables.dtypes import is_short, numpy_type


class Precision:
    """Found by running `rows`, which the dtypes hold, up to each of the model's inner `tables`.

    `half_ulp` is that of the coarsest float on the way. `minds_fractions` and `minds_gaps` are the
    columns in which one row's fraction, or gap, changes what the steps make of other rows.
    """

    def __init__(self, model: Model, tables: Sequence[Table], rows: Floats) -> None:
        self._model, self._rows = model, rows
        self.half_ulp = HALF_ULP
        self.minds_fractions: list[int] = []
        self.minds_gaps: list[int] = []
        columns = model.schema.columns
        short = [j for j, column in enumerate(columns) if is_short(column.dtype)]
        if not short:
            return
        self._seen: list[tuple[Table, list[int], Floats]] = []
        floats = [column.numpy_type for column in columns if column.is_single]
        for table in {table.stage: table for table in tables}.values():
            with suppress(ModelError):
                floats += self._look_at(table)
        self.half_ulp = max([HALF_ULP, *(float(np.finfo(each).eps) / 2 for each in floats)])
        whole = [j for j in short if columns[j].numpy_type.kind != "f"]
        self.minds_fractions = self._minded([j for j in whole if columns[j].levels is None], 0.5)
        self.minds_gaps = self._minded(whole, np.nan)

    def _look_at(self, table: Table) -> list[np.dtype]:
        """Note a table's values, and return its float types."""
        columns = self._model.schema.columns
        places = [
            i
            for i, signal in enumerate(table.signals or ())
            if signal and not signal.is_raw and columns[signal.feature].levels is None
        ]
        inner = self._model.call(table.stage, self._model.schema.frame(self._rows))
        if places:
            self._seen.append((table, places, numbers(inner, places)))
        return [own for own in map(numpy_type, dtypes_of(inner)) if own.kind == "f"]

    def _minded(self, columns: list[int], shift: float) -> list[int]:
        if len(columns) > 1 and self._changes(columns, shift) is False:
            return []
        return [j for j in columns if self._changes([j], shift)]

    def _changes(self, columns: list[int], shift: float) -> bool | None:
        """Whether one more row, shifted in these columns, changes the others. None if it fails."""
        model, extra, has_failed = self._model, self._rows[:1].copy(), False
        extra[0, columns] += shift
        frame = model.schema.frame(np.vstack([self._rows, extra]))
        for table, places, before in self._seen:
            try:
                after = numbers(model.call(table.stage, frame), places)[:-1]
            except ModelError:
                has_failed = True
                continue
            if np.array_equal(before, after, equal_nan=True):
                continue
            if (np.abs(before - after) > np.nanmax(np.abs(after), axis=0) / 2 + 1).any():
                raise refusal(model.estimator, "a step overflows the data's integer type")
            return True
        return None if has_failed else False
