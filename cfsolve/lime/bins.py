"""A table as LIME sees it: each column's own values to draw from, and bins with readable names."""

import math
from bisect import bisect_left
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.tables.column import Column

FEW = 4  # a column with no more distinct numbers than this has a bin for each


class Bin(NamedTuple):
    """The scaled values from `low` to `high`, both included. Both are NaN for gaps."""

    low: float
    high: float
    share: float  # of the data
    condition: str


class Bins:
    """The bins of one column: quartiles or single values, and one for gaps."""

    def __init__(self, column: Column, values: Floats) -> None:
        self.column = column
        self._dates = sorted(column.levels or ()) if _is_ordered(column) else []
        ranks = {date: rank for rank, date in enumerate(self._dates)}
        self._ranks = np.array(
            [ranks[each] for each in column.levels or ()] if ranks else [], float
        )
        values = self.scaled(values, column)
        present = np.sort(values[~np.isnan(values)])
        distinct, counts = np.unique(present, return_counts=True)
        self._gaps = Bin(
            math.nan, math.nan, 1 - len(present) / len(values), self._say("is missing")
        )
        self._shares: dict[float, float] = {}
        self._edges: list[float] = []
        if (column.levels is not None and not self._dates) or len(distinct) <= FEW:
            self._shares = dict(
                zip(distinct.tolist(), (counts / len(values)).tolist(), strict=True)
            )
            return
        self._edges = _quartiles(present, distinct)  # whole ranks stay whole
        sizes = np.diff([0, *np.searchsorted(present, self._edges, "right"), len(present)])
        bounds = zip([-math.inf, *self._edges], [*self._edges, math.inf], sizes, strict=True)
        self._ranges = [
            Bin(math.nextafter(low, math.inf), high, size / len(values), self._between(low, high))
            for low, high, size in bounds
        ]

    def scaled(self, values: Floats, column: Column) -> Floats:
        """Encoded values on the scale of the bins: a date is its rank among the data's.

        `column` may have more levels than the data's. Those lie between the ranks.
        """
        if not self._dates:
            return values
        added = (column.levels or ())[len(self._dates) :]
        between = [bisect_left(self._dates, each) - 0.5 for each in added]
        ranks = np.concatenate([self._ranks, between, [np.nan]])
        return ranks[np.nan_to_num(values, nan=-1).astype(np.intp)]

    def holding(self, code: float, column: Column) -> Bin:
        if math.isnan(code):
            return self._gaps
        value = self.scaled(np.array([code]), column).item() if self._dates else code
        if self._edges:
            return self._ranges[bisect_left(self._edges, value)]
        text = _number(value) if column.levels is None else _label(column.decode(code))
        return Bin(value, value, self._shares.get(value, 0.0), self._say(f"= {text}"))

    def _say(self, predicate: str) -> str:
        return f"{self.column.name} {predicate}"

    def _between(self, low: float, high: float) -> str:
        if math.isinf(high):
            return self._say(f"> {self._edge(low)}")
        below = self._say(f"≤ {self._edge(high)}")
        return below if math.isinf(low) else f"{self._edge(low)} < {below}"

    def _edge(self, edge: float) -> str:
        return _label(self._dates[int(edge)]) if self._dates else _number(edge)


def _is_ordered(column: Column) -> bool:
    """Dates have an order, unless they are of several kinds."""
    levels = column.levels or ()
    kinds = {(type(each), getattr(each, "tzinfo", None) is None) for each in levels}
    return column.holds_dates and len(kinds) == 1


def _label(label: Any) -> str:
    return str(label).removesuffix(" 00:00:00") if isinstance(label, datetime) else str(label)


def _quartiles(ordered: Floats, distinct: Floats) -> list[float]:
    """Bin edges, rounded so that the printed condition is the very one that was tested."""
    edges = np.quantile(ordered, [0.25, 0.5, 0.75], method="inverted_cdf")
    # An edge at the largest value would leave nothing above it.
    edges = np.unique(np.minimum(edges, distinct[-2]))
    sizes = np.searchsorted(ordered, edges, "right")
    readable = []
    for edge, size in zip(edges.tolist(), sizes.tolist(), strict=True):
        # Take three digits, or as many more as it takes to move under 0.5% of the rows.
        first = max(0, 2 - math.floor(math.log10(abs(edge) or 1)))
        for decimals in range(first, first + 16):
            above = len(ordered) - np.searchsorted(ordered, round(edge, decimals), "right")
            if abs(len(ordered) - size - above) <= 0.005 * len(ordered) and above:
                edge = round(edge, decimals)
                break
        readable.append(edge)
    return sorted(set(readable))


def _number(value: float) -> str:
    return f"{value + 0.0:,}".removesuffix(".0")
