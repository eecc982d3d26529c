"""What pandas' and NumPy's functions do to one cell, and to grids of cells."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.models.tracing.branches import on_every_path
from cfsolve.models.tracing.values import (
    LABEL,
    OPERATIONS,
    UntraceableError,
    Value,
    applied,
    converted,
    filled,
    replaced,
    value_of,
    where,
)


def each_cell(function: Callable[..., Value], *grids: Any) -> np.ndarray:
    """The function of the grids' cells, broadcast as NumPy does."""
    arrays = np.broadcast_arrays(*(np.asarray(grid, dtype=object) for grid in grids))
    result = np.empty(arrays[0].shape, dtype=object)
    for place in np.ndindex(result.shape):
        result[place] = function(*(value_of(array[place]) for array in arrays))
    return result


def clipped(x: Value, low: Value, high: Value) -> Value:
    """pandas takes a gap for no limit."""
    for op, limit, none in (("max", low, -math.inf), ("min", high, math.inf)):
        limit = filled(limit, value_of(none))
        x = x if limit.constant == none else applied(op, x, limit)
    return x


def each_replaced(x: Value, pairs: Sequence[tuple[Any, Any]]) -> Value:
    """pandas replaces all at once, so a new value is not replaced again."""
    if x.dtype != LABEL and any(
        new == old or (new != new and old != old)
        for i, (_, new) in enumerate(pairs)
        for old, _ in pairs[i + 1 :]
    ):
        raise UntraceableError("calls `replace` with a value that is both old and new")
    return reduce(lambda y, pair: replaced(y, *map(value_of, pair)), pairs, x)


def replacements(old: Any, *new: Any) -> list[tuple[Any, Any]]:
    if isinstance(old, Mapping) and not new:
        return list(old.items())
    olds = list(old) if isinstance(old, list | tuple) else [old]
    news = new[0] if isinstance(new[0], list | tuple) else new * len(olds)
    return list(zip(olds, news, strict=True))


def is_among(x: Value, options: Iterable[Any]) -> Value:
    tests = (
        OPERATIONS["isnan"](x) if each != each else OPERATIONS["equal"](x, value_of(each))
        for each in sorted(options, key=repr)
    )
    return reduce(OPERATIONS["logical_or"], tests, value_of(False))


def mapped(x: Value, table: Any) -> Value:
    if callable(table):
        return applied(LABEL, x, detail="map") if x.dtype == LABEL else on_every_path(table, x)
    if type(table) not in (dict, pd.Series):
        raise UntraceableError(f"calls `map` with a {type(table).__name__}")
    if x.dtype == LABEL:
        is_text = any(isinstance(each, str) for _, each in table.items())
        return applied(LABEL, x, detail="map", dtype=None if is_text else "float64")
    result = value_of(None)
    for old, new in table.items():
        result = where(is_among(x, [old]), value_of(new), result)
    return result


def bin_of(x: Value, edges: Iterable[float], right: bool) -> Value:
    """How many of the rising edges it has passed. A gap has passed them all."""
    short_of, edges = OPERATIONS["less_equal" if right else "less"], list(edges)
    result = value_of(len(edges))
    for i, edge in reversed(list(enumerate(edges))):
        result = where(short_of(x, value_of(edge)), value_of(i), result)
    return result


def without_gaps(x: Value, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Value:
    largest = float(np.finfo(float).max)
    ends = -largest if neginf is None else neginf, largest if posinf is None else posinf
    return each_replaced(x, [(math.nan, nan), (-math.inf, ends[0]), (math.inf, ends[1])])


def across(name: str, cells: Sequence[Value], skips_gaps: bool) -> Value:
    """The sum, product, mean, least or greatest of one row's cells."""
    if name in ("min", "max"):
        return reduce(OPERATIONS[f"f{name}" if skips_gaps else f"{name}imum"], cells)
    cells = [converted(x, int) if x.dtype == "bool" else x for x in cells]
    terms = [filled(x, value_of(int(name == "prod"))) if skips_gaps else x for x in cells]
    total = reduce(OPERATIONS["multiply" if name == "prod" else "add"], terms)
    if name != "mean":
        return total
    counts = [where(OPERATIONS["isnan"](x), value_of(0), value_of(1)) for x in cells]
    count = reduce(OPERATIONS["add"], counts) if skips_gaps else value_of(len(cells))
    return OPERATIONS["divide"](total, count)
