"""Plausibility: the distance from a plan to the rows of the data.

It runs over the model's inputs with weight 1. A missing or special value is at 0 from the same
value and at 1 from any other.
"""

import math
from collections.abc import Sequence

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.problem.cells import Cells
from cfsolve.problem.features import Axis, Category, Feature, Number
from cfsolve.problem.problem import Term


class Neighbors:
    def __init__(self, inputs: Sequence[Feature], data: Floats) -> None:
        self.inputs = inputs
        self.columns = np.ascontiguousarray(data[:, : len(inputs)].T)
        self.blank = [f.blanks(values) for f, values in zip(inputs, self.columns, strict=True)]

    def differing(self, row: Floats) -> Bools:
        """The data's rows that are not equal to this one."""
        own = row[: len(self.inputs), None]
        return ((self.columns != own) & ~(np.isnan(self.columns) & np.isnan(own))).any(axis=0)

    def apart(self, j: int, value: float, rows: slice | np.ndarray = slice(None)) -> Floats:
        """One feature's part of the distance from a value to the data's rows."""
        feature, values = self.inputs[j], self.columns[j, rows]
        if feature.is_blank(value):
            return 1.0 - (np.isnan(values) if math.isnan(value) else values == value)
        if isinstance(feature, Number):
            apart = np.abs(values - value) / feature.scale
        else:
            levels = feature.levels_from(int(feature.values.searchsorted(value)))
            apart = levels.take(feature.values.searchsorted(values), mode="clip")
        apart[self.blank[j][rows]] = 1.0
        return apart

    def distances(
        self, rows: Floats, among: slice | Ints = slice(None), skip: Sequence[int] = ()
    ) -> Floats:
        """From each of some encoded rows to the data's, as (rows, the data's rows)."""
        total = np.zeros((len(rows), len(self.columns[0, among])))
        for j in range(len(self.inputs)):
            if j in skip:
                continue
            if len(rows) == 1 or len(values := np.unique(rows[:, j])) == 1:
                total += self.apart(j, float(rows[0, j]), among)
                continue
            for value in values.tolist():
                total[rows[:, j] == value] += self.apart(j, value, among)
        return total

    def moved(self, row: Floats, rows: Floats) -> Floats:
        """The distance from a row to each of some plans for it."""
        total = np.zeros(len(rows))
        for j in np.flatnonzero((rows != row).any(axis=0) & ~np.isnan(row)).tolist():
            feature = self.inputs[j] if j < len(self.inputs) else None
            if isinstance(feature, Number):
                total += np.abs(rows[:, j] - row[j]) / feature.scale
            elif feature is not None:
                levels = feature.levels_from(int(feature.values.searchsorted(row[j])))
                total += levels[feature.values.searchsorted(rows[:, j])]
        return total

    def marks(self, axes: Sequence[Axis], neighbor: int) -> list[tuple[int, int]]:
        """For each numeric axis, the last position at or below the neighbor's value."""
        return [
            (a, math.floor((self.columns[j, neighbor] - axis.old) / float(axis.feature.step)))
            for a, axis in enumerate(axes)
            if (j := axis.feature.index) < len(self.inputs)
            and isinstance(axis.feature, Number)
            and not self.blank[j][neighbor]
        ]

    def term(self, axes: Sequence[Axis], cells: Cells, neighbor: int, distance: float) -> Term:
        """The distance to one row, which is at `distance` from the unchanged row."""
        table, slope = np.zeros(len(cells)), np.zeros(len(cells))
        for a, mark in self.marks(axes, neighbor):
            feature, own = axes[a].feature, cells.of(a)
            if isinstance(feature, Number):
                ahead = (self.columns[feature.index, neighbor] - axes[a].old) / feature.scale
                side = np.where(cells.first[own] > mark, 1.0, -1.0)
                table[own] = -side * ahead - abs(ahead)
                slope[own] = side * (float(feature.step) / feature.scale)
        for a, axis in enumerate(axes):
            feature, j = axis.feature, axis.feature.index
            if isinstance(feature, Category) and j < len(self.inputs):
                number, value = self.inputs[j], self.columns[j, neighbor]
                if isinstance(number, Number):  # it has `values`
                    if not self.blank[j][neighbor]:
                        apart = np.abs(axis.values(cells.first[cells.of(a)]) - value)
                        table[cells.of(a)] = (apart - abs(axis.old - value)) / number.scale
                elif (level := feature.level(value)) is not None:
                    apart, own_level = feature.levels_from(level), int(axis.origin)
                    table[cells.of(a)] = (
                        apart[own_level + cells.first[cells.of(a)]] - apart[own_level]
                    )
        return Term(table, slope, distance)

    def least_total(
        self, axis: Axis, rate: float, fee: float, plausibility: float, rows: np.ndarray
    ) -> Floats:
        """A lower bound, for each row, on the least of

            rate · (unweighted distance moved) + fee · (changed) + plausibility · (distance to it)

        along one axis.
        """
        feature, j = axis.feature, axis.feature.index
        least = plausibility * self.apart(j, axis.old, rows)
        if isinstance(feature, Category):
            own = int(axis.origin)
            levels = [own + position for position in axis.open_levels() if position]
            if feature.rank is None:  # only the neighbor's own level comes any closer to it
                is_open = np.isin(self.columns[j, rows], feature.values[levels])
                return np.where(is_open, np.minimum(least, rate + fee), least)
            spent = rate * feature.levels_from(own) + fee
            _, first, same = np.unique(self.columns[j, rows], True, True)
            least, rows = least[first], rows[first]
            for level in levels:
                apart = self.apart(j, float(feature.values[level]), rows)
                np.minimum(least, spent[level] + plausibility * apart, out=least)
            return least[same]
        # Moving pays, if at all, all the way to the neighbor or to the end of the axis.
        ahead = (self.columns[j, rows] - axis.old) / feature.scale
        stride = float(feature.step) / feature.scale
        moved = np.clip(ahead, axis.low * stride, axis.high * stride)
        moving = rate * np.abs(moved) + fee + plausibility * np.abs(ahead - moved)
        return np.where(self.blank[j][rows], least, np.minimum(least, moving))
