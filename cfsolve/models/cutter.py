"""Cutting raw features into cells, by running the real preprocessing forward."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Bools, Floats
from cfsolve.errors import ModelError
from cfsolve.models.bisection import bisect, ranks
from cfsolve.models.derived import REACH
from cfsolve.models.links import HALF_ULP32
from cfsolve.models.model import Model
from cfsolve.models.precision import Precision
from cfsolve.models.reading import numbers
from cfsolve.models.signals import Signal, Stage, Table
from cfsolve.models.steps import Move, below

SAMPLE = 256  # rows of data
SHORT = ("int8", "uint8", "int16", "uint16")
LARGEST_HALF = float(np.finfo(np.float16).max)


class Cutter:
    """The cuts found so far, the values that the model accepts, and one row of such values."""

    def __init__(
        self, model: Model, data: pd.DataFrame, tables: Sequence[Table], prefer_whole: bool
    ) -> None:
        self.model, columns = model, model.schema.columns
        spread = np.unique(np.linspace(0, len(data) - 1, min(len(data), SAMPLE)).astype(int))
        self.rows, _ = model.schema.encode(data.iloc[spread])
        self.is_number = np.array([column.levels is None for column in columns])
        self.cuts = [np.arange(len(column.levels or ()) - 1.0) for column in columns]
        self.low, self.high = np.full(len(columns), -REACH), np.full(len(columns), REACH)
        self.base = np.array(
            [_typical(*each) for each in zip(self.rows.T, model.known, strict=True)]
        )
        self.precision = Precision(model, tables, self.plain_rows())
        # Numbers that are read only at the values of their dtype, with the first and last of those.
        minded = set(self.precision.minds_fractions)
        if prefer_whole and model.parts.steps and any(c.numpy_type == np.float32 for c in columns):
            minded |= {j for j, column in enumerate(columns) if str(column.dtype) in SHORT}
        ranges = {j: np.iinfo(columns[j].numpy_type) for j in minded if self.is_number[j]}
        self.short = {j: (float(each.min), float(each.max)) for j, each in ranges.items()}
        is_half = np.array([column.numpy_type == np.float16 for column in columns], dtype=bool)
        self.halves = np.flatnonzero(is_half & self.is_number).tolist()

    def plain_rows(self) -> Floats:
        """The rows of data, without gaps and without categories that the model does not know."""
        return np.where(self.is_number & ~np.isnan(self.rows), self.rows, self.base)

    def run(self, stage: Stage, rows: Floats) -> Any:
        return self.model.call(stage, self.frame(rows))

    def frame(self, rows: Floats) -> pd.DataFrame:
        return self.model.schema.frame(self.snapped(rows))

    def snapped(self, rows: Floats) -> Floats:
        rows = rows.copy() if self.short or self.halves else rows
        for j in self.halves:
            rows[:, j] = np.clip(rows[:, j], -LARGEST_HALF, LARGEST_HALF)
        for j, ends in self.short.items():
            rows[:, j] = np.clip(np.floor(rows[:, j]), *ends)
        return rows

    def rows_with(self, values: dict[int, Floats]) -> Floats:
        """Rows that try out many features at once, since each signal depends on only one."""
        rows = np.tile(self.base, (max(map(len, values.values()), default=1), 1))
        for j, each in values.items():
            rows[: len(each), j] = each
        return rows

    def inner_values(self, j: int) -> Floats:
        """A value inside each cell of a feature, the gap aside."""
        cuts = self.cuts[j]
        if not self.is_number[j]:
            # A category that holds nothing but gaps still has one cell, which stands for the gap.
            has_levels = self.model.schema.columns[j].levels
            return np.arange(len(cuts) + 1.0) if has_levels else np.full(1, np.nan)
        if not len(cuts):
            return self.base[j : j + 1]
        first = max(min(self.base[j], cuts[0] - 1 - abs(cuts[0])), self.low[j])
        last = min(max(self.base[j], cuts[-1] + 1 + abs(cuts[-1])), self.high[j])
        middles = np.maximum((cuts[:-1] + cuts[1:]) / 2, np.nextafter(cuts[:-1], np.inf))
        return np.concatenate([[first], cuts[1:] if j in self.short else middles, [last]])

    def visit(self, table: Table, moves: list[Move]) -> None:
        """Cut where a step changes its course, and keep to the values that it accepts."""
        signals: Sequence[Any] = table.signals or ()
        for j in self.short.keys() & {signal.feature for signal in signals if not signal.is_raw}:
            # Rounded down, the lowest value would hand this step the infinity of log1p(-1).
            self.short[j] = max(self.short[j][0], np.ceil(self.low[j])), self.short[j][1]
        limits = {move.source: move.limits for move in moves if np.isfinite(move.limits).any()}
        edges = {i: np.array([below(low), high]) for i, (low, high) in limits.items()}
        for move in dict.fromkeys(moves):
            if len(move.edges):
                edges[move.source] = np.append(edges.get(move.source, ()), move.edges)
        if self.precision.half_ulp > HALF_ULP32:  # a step may compare in float16
            rounded = {
                i: each.astype(np.float16).clip(-LARGEST_HALF, LARGEST_HALF)
                for i, each in edges.items()
            }
            edges = {i: np.r_[edges[i], each, below(each)] for i, each in rounded.items()}
        self.cut(table.stage, {i: (signals[i], np.unique(each)) for i, each in edges.items()})
        limited = [i for i in limits if self.is_number[signals[i].feature]]
        if limited:
            inner = {signals[i].feature: self.inner_values(signals[i].feature) for i in limited}
            values = numbers(self.run(table.stage, self.rows_with(inner)), limited)
            cuts = list(self.cuts)
            for i, each in zip(limited, values.T, strict=True):
                j, (low, high) = signals[i].feature, limits[i]
                self._keep_to(j, cuts[j], ((low <= each) & (each <= high))[: len(cuts[j]) + 1])

    def _keep_to(self, j: int, cuts: Floats, accepted: Bools) -> None:
        if not accepted.any():
            raise ModelError(f"it accepts no value of {self.model.schema.names[j]!r}")
        first, last = np.flatnonzero(accepted)[[0, -1]]
        if first > 0:
            self.low[j] = max(self.low[j], np.nextafter(cuts[first - 1], np.inf))
        if last < len(cuts):
            self.high[j] = min(self.high[j], cuts[last])
        self._add(j, np.empty(0))
        if not self.low[j] <= self.base[j] <= self.high[j]:
            self.base[j] = np.clip(self.base[j], self.low[j] + 1, self.high[j])

    def _add(self, j: int, cuts: Floats) -> None:
        cuts = np.union1d(self.cuts[j], cuts + 0.0)
        self.cuts[j] = cuts[(self.low[j] <= cuts) & (cuts < self.high[j])]

    def cut(self, stage: Stage, wanted: dict[int, tuple[Signal, Floats]]) -> None:
        """Cut wherever a column of the stage's table crosses one of its sorted thresholds."""
        searched = {}
        for i, (signal, thresholds) in wanted.items():
            j = signal.feature
            if not self.is_number[j] or signal.shape == "step":
                continue
            if signal.shape == "copy" and not self.model.schema.columns[j].is_single:
                self._add(j, thresholds)
            else:
                searched[i] = signal, thresholds
        if searched:
            brackets = self._brackets(stage, searched)
            features, cuts = bisect(partial(self.run, stage), self.base, *brackets)
            for j in np.unique(features).tolist():
                self._add(j, cuts[features == j])

    def _brackets(self, stage: Stage, wanted: dict[int, tuple[Signal, Floats]]) -> list[Any]:
        """For each crossing: feature, column, threshold, whether it rises, and a range with it."""
        knots = {}
        for j in {signal.feature for signal, _ in wanted.values()}:
            ends = [self.cuts[j], np.nextafter(self.cuts[j], np.inf), [self.low[j], self.high[j]]]
            seen = self.rows[~np.isnan(self.rows[:, j]), j]
            knots[j] = np.unique(np.concatenate([*ends, seen]).clip(self.low[j], self.high[j]))
        table = numbers(self.run(stage, self.rows_with(knots)), list(wanted))
        found = []
        for values, (i, (signal, thresholds)) in zip(table.T, wanted.items(), strict=True):
            at = knots[signal.feature]
            passed = np.searchsorted(thresholds, values[: len(at)])
            counts = np.abs(np.diff(passed))
            piece = np.repeat(np.arange(len(counts)), counts)
            crossed = np.minimum(passed[:-1], passed[1:])[piece] + ranks(piece)
            rises = passed[piece] < passed[piece + 1]
            owner = np.full(len(piece), signal.feature), np.full(len(piece), i)
            found.append((*owner, thresholds[crossed], rises, at[piece], at[piece + 1]))
        found.sort(key=lambda each: each[0][:1].tolist())
        return [np.concatenate(each) for each in zip(*found, strict=True)]

    def tabulate(self, values_of: Callable[[Floats], Floats]) -> tuple[Floats, list[Bools]]:
        """Some columns' values, with row c for cell c of each feature and two rows for the gaps.

        The first of those has every gap, the second only those that keep the model's precision.
        Also, for each feature, the cells for which `values_of` does not fail.
        """
        inner = {j: self.inner_values(j) for j in range(len(self.cuts))}
        rows, gaps = self.rows_with(inner), np.full((1, len(inner)), np.nan)
        unknown = np.zeros(rows.shape, dtype=bool)
        for j, known in enumerate(self.model.known):
            if known is not None:
                unknown[: len(known), j] = ~known
        values, accepted = self._where_accepted(values_of, rows, unknown)
        # In a call of their own, as a gap would turn a column of integers into floats.
        at_gaps, gap_accepted = self._where_accepted(values_of, gaps, np.isnan(gaps))
        cells = [np.append(accepted[: len(inner[j]), j], gap_accepted[0, j]) for j in inner]
        at_some = at_gaps
        if minded := self.precision.minds_gaps:
            gap_accepted[0, minded] = False
            at_some = values_of(np.where(gap_accepted, np.nan, self.base))
        return np.vstack([values, at_gaps, at_some]), cells

    def _where_accepted(
        self, values_of: Callable[[Floats], Floats], rows: Floats, doubtful: Bools
    ) -> tuple[Floats, Bools]:
        accepted = np.ones(rows.shape, dtype=bool)
        with suppress(ModelError):
            return values_of(rows), accepted
        for j in np.flatnonzero(doubtful.any(axis=0)).tolist():
            try:
                values_of(self.rows_with({j: rows[doubtful[:, j], j]}))
            except ModelError:
                accepted[:, j] = ~doubtful[:, j]
        return values_of(np.where(accepted, rows, self.base)), accepted


def _typical(values: Floats, known: Bools | None) -> float:
    present = np.sort(values[~np.isnan(values)])
    if known is not None:
        usable = [*present[known[present.astype(int)]], *np.flatnonzero(known), np.nan]
        return usable[0]
    return present[len(present) // 2] if len(present) else 1.0
