"""Keeping each row in its own dtypes, which a model's arithmetic may follow."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from cfsolve.arrays import Bools, Floats
from cfsolve.errors import ModelError
from cfsolve.tables.column import Column
from cfsolve.tables.dtypes import WHOLE, is_short, numpy_type
from cfsolve.tables.schema import UNEVEN, Schema

SAME = 1e-5  # outputs this close, as a share of their size, differ only by rounding


def is_uneven(frame: Any) -> bool:
    return isinstance(frame, pd.DataFrame) and UNEVEN in frame.attrs


def by_dtypes(
    ask: Callable[[pd.DataFrame], Any], frame: pd.DataFrame, schema: Schema, minded: Sequence[int]
) -> Any:
    """One call for each set of rows that widen the same `minded` columns."""
    groups = np.zeros(len(frame), dtype=np.int64)
    if minded:
        rows, _ = schema.encode(frame)
        ways = np.column_stack([_way(schema.columns[j], rows[:, j]) for j in minded])
        groups = np.unique(ways, axis=0, return_inverse=True)[1].ravel()
    answers = []
    for group in range(groups.max() + 1):
        part = schema.frame(rows[groups == group]) if minded else frame.copy(deep=False)
        part.attrs.clear()
        answers.append(ask(part))
    if len({each.shape[1:] for each in answers}) > 1:
        raise ModelError("The model must return the same number of columns for every batch.")
    return np.concatenate(answers)[np.argsort(np.argsort(groups, kind="stable"))]


def _way(column: Column, values: Floats) -> Any:
    """0 for a value that keeps the column as it is, 1 for one that widens it, 2 for a gap."""
    # A nullable column of long integers becomes float64 in any arithmetic, gap or no gap.
    is_changed = column.numpy_type.kind in "biu" and (
        isinstance(column.dtype, np.dtype) or is_short(column.dtype)
    )
    return column.widens(values) + 2 * (np.isnan(values) & is_changed)


def misread_rows(
    outputs: Callable[[pd.DataFrame], Floats], schema: Schema, table: pd.DataFrame, rows: Floats
) -> dict[int, str]:
    """The rows of a table that get another prediction as given than as encoded in `rows`.

    Encoding gives a row the data's dtypes and markers, and rounds an integer beyond 2^53.
    """
    faults: dict[int, str] = {}
    rows, places = rows[:, : len(schema.columns)], schema.locate(table)
    dtypes = table.dtypes.tolist()
    is_odd = np.ravel((~(np.abs(rows) < WHOLE)).any(axis=0)).tolist()  # a gap, or a long number
    doubts = {}
    for j, (column, place) in enumerate(zip(schema.columns, places, strict=True)):
        if column.levels is None and is_retyped(column.dtype, dtypes[place]):
            doubts[j] = np.ones(len(rows), dtype=bool)
        elif is_odd[j] and (doubtful := _is_altered(column, table, place, rows[:, j])).any():
            doubts[j] = doubtful
    if not doubts or not len(rows):
        return {}

    def differing(some: Any) -> list[int]:
        ours = schema.frame(rows[some])
        given = ours.copy()
        given.attrs.clear()
        for j in doubts:
            given.isetitem(j, table.iloc[some, places[j]].reset_index(drop=True))
        try:
            before, after = outputs(given), outputs(ours)
        except ModelError:  # a row that the model refuses gets that error from its own answer
            halves = np.array_split(some, 2) if len(some) > 1 else []
            return [i for half in halves for i in differing(half)]
        wrong = (np.abs(before - after) > SAME * np.maximum(1, np.abs(before))).any(axis=1)
        return some[wrong | (before.argmax(axis=1) != after.argmax(axis=1))].tolist()

    for i in differing(np.flatnonzero(np.any(list(doubts.values()), axis=0))):
        j = next(j for j, doubtful in doubts.items() if doubtful[i])
        faults[i] = _message(schema.columns[j], dtypes[places[j]])
    return faults


def is_retyped(own: Any, given: Any) -> bool:
    """Whether numbers of the `given` dtype may be computed otherwise than in the data's."""
    if given is own or given == own or numpy_type(given).kind == "O":
        return False
    return is_short(given) or is_short(own)


def _is_altered(column: Column, table: pd.DataFrame, place: int, values: Floats) -> Bools:
    if column.levels is None:
        return (np.abs(values) >= WHOLE) & (column.numpy_type.kind in "iu")
    if column.is_marked or not types.is_object_dtype(column.dtype):
        return np.zeros(len(values), dtype=bool)
    cells = table.iloc[:, place].to_numpy(dtype=object)
    return np.isnan(values) & np.array([type(x) is not type(column.missing) for x in cells])


def _message(column: Column, dtype: Any) -> str:
    if column.levels is not None:
        return (
            f"Column {column.name!r} marks gaps in several ways, such as None and NaN, which the "
            "model tells apart. Give each kind of gap a label, or use one marker."
        )
    if not is_retyped(column.dtype, dtype):
        return (
            f"Column {column.name!r} holds an integer beyond 2^53, whose last digits matter to the "
            "model. Give it as a category or as text."
        )
    return (
        f"Column {column.name!r} is {dtype} here and {column.dtype} in the data, and the model's "
        "prediction for this row depends on that. Give the rows and the data the same dtypes."
    )
