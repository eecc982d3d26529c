"""The axis that stands for a formula's value, and where the axes of its arguments are cut.

Such an axis has no grid of its own. Its cells are intervals of values, in rising order, and each is
divided evenly among its positions. Position 0 is for the row's own value while no argument changes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.expression import Expression
from cfsolve.problem.derived import GAP
from cfsolve.problem.features import Axis
from cfsolve.problem.ties.definition import Definition
from cfsolve.problem.ties.enclosure import ROUNDING, Enclosure

POSITIONS = 1024  # in a cell whose values are told apart
FINE_BITS = 4  # near the row's own value, a cell holds the floats that share this many bits
OCTAVES = 20  # on either side of the row's own value, beyond which one cell holds all the rest
FEW = 48  # an argument with no more positions has a cell for each


@cache
def _ladder() -> Floats:
    """Ends for cells on each of which a logarithm is nearly straight. All are exact floats."""
    bits = [
        FINE_BITS if -2 <= e <= 2 else 2 if abs(e) <= 6 else 0 for e in range(-OCTAVES, OCTAVES)
    ]
    rungs = [np.ldexp(1 + np.arange(2**b) / 2**b, e - 1) for e, b in enumerate(bits, -OCTAVES)]
    sizes = np.concatenate(rungs)
    return np.concatenate([-sizes[::-1], [0.0], sizes])


def ladder(size: float) -> Floats:
    return np.ldexp(_ladder(), math.frexp(size)[1])


def closing_in(value: float, size: float) -> Floats:
    """Ends of cells that shrink toward a value. Those of nearby values coincide."""
    if not math.isfinite(value):
        return np.zeros(0)
    exponent = math.frexp(max(abs(value), size * 2.0**-OCTAVES))[1]
    widths = np.ldexp(1.0, exponent - np.array([3, 6, 9, 12, 16, 20, 24]))[:, None]
    return ((np.floor(value / widths) + np.arange(-1, 3)) * widths).ravel()


def argument_marks(axis: Axis, scale: float) -> Ints:
    """The positions after which the cells of a number end, if it is not simply added."""
    if axis.high - axis.low < FEW:
        return np.arange(axis.low, axis.high)
    step = float(axis.feature.step)
    # The small addend decides a rung that lies on the grid, whatever the rounding.
    marks = np.floor((ladder(abs(axis.old) or scale) - axis.old) / step + 1e-6)
    marks = np.append(marks, math.floor(-axis.old / step + 1e-6) - 1)  # 0 has a cell of its own
    return marks[(axis.low <= marks) & (marks < axis.high)].astype(np.int64)


def marks_at(axis: Axis, values: Floats) -> Ints:
    """Positions after which cells end, such that none has numbers on both sides of a value."""
    nearest = np.rint((values[np.isfinite(values)] - axis.old) / float(axis.feature.step))
    return (nearest.clip(axis.low, axis.high)[:, None] + [-1, 0]).ravel().astype(np.int64)


class Rounding(NamedTuple):
    """A value v stands for those from v - down to v + up before they were rounded."""

    expression: Expression | None

    @property
    def unit(self) -> float:
        if self.expression is None:
            return 0.0
        return 10.0 ** -(self.expression.detail or 0)

    @property
    def down(self) -> float:
        return self.unit / 2 if self.expression and self.expression.op == "round" else 0.0

    def __call__(self, values: Floats) -> Floats:
        return values if self.expression is None else self.expression([values])

    def at_most(self, values: Floats) -> Floats:
        if self.expression is None:
            return values
        nearest = self(values)
        return np.where(nearest > values, self(nearest - self.unit), nearest)

    def after(self, values: Floats) -> Floats:
        above = np.nextafter(values, np.inf)
        return np.maximum(self(values + self.unit), above) if self.expression else above


def value_range(definition: Definition, parts: list[tuple[Enclosure, Bools]]) -> Floats:
    """The least and the greatest value before rounding, given each part's live cells."""
    if not all(is_live.any() for _, is_live in parts) or definition.is_void:
        return np.array([np.inf, -np.inf]) * (1 if definition.is_vital else -1)
    ends, size = np.full(2, definition.constant), definition.size
    for part, (x, is_live) in zip(definition.parts, parts, strict=True):
        low, high = x.low[is_live], x.high[is_live]
        if definition.is_product and part.weight < 0:
            is_pole = (low <= 0) & (high >= 0)
            low, high = np.where(is_pole, -np.inf, 1 / high), np.where(is_pole, np.inf, 1 / low)
        own = np.array([low.min(), high.max()])
        if definition.is_product:
            corners = np.outer(ends, own)
            ends = np.array([corners.min(), corners.max()])
        else:
            ends, size = ends + np.sort(part.weight * own), size + np.abs(part.weight * own).max()
    slack = ROUNDING * (1 + len(parts)) * (np.abs(ends) if definition.is_product else size)
    widened = ends + np.array([-1.0, 1.0]) * slack
    return np.where(np.isnan(widened), [-np.inf, np.inf], widened)


def range_of_pieces(pieces: Sequence[Definition], parts: list[Any]) -> tuple[float, float]:
    """As `value_range`, over all that are not constants of a derived column."""
    ends = [
        value_range(each, own)
        for each, own in zip(pieces, parts, strict=True)
        if not each.when or (own and all(is_live.any() for _, is_live in own))
    ]
    return min((x[0] for x in ends), default=np.inf), max((x[1] for x in ends), default=-np.inf)


def intervals(cuts: Floats, low: float, high: float, size: float, rounding: Rounding) -> Floats:
    """The rounded values from `low` to `high`, as the lower and the upper ends of cells."""
    if low > high:
        return np.zeros((2, 0))
    far = math.ldexp(_ladder()[-1], math.frexp(size)[1])
    low, high = rounding(np.array([low if low > -far else -np.inf, high if high < far else np.inf]))
    highs = np.unique(rounding.at_most(np.append(cuts, [-far, far])))
    highs = highs[(low <= highs) & (highs < high)]
    return np.array([np.append(low, rounding.after(highs)), np.append(highs, high)])


def with_constants(cells: Floats, limits: tuple[float, float], constants: Floats) -> Floats:
    """A derived column's cells within the model's limits, and one for each value that they lack."""
    cells = cells[:, (limits[0] <= cells[1]) & (cells[0] <= limits[1])]
    is_held = ((cells[0, :, None] <= constants) & (constants <= cells[1, :, None])).any(axis=0)
    cells = np.hstack([cells, [np.unique(constants[~is_held & ~np.isnan(constants)])] * 2])
    return cells[:, cells[0].argsort()]


@dataclass(frozen=True, eq=False)
class FormulaAxis:
    name: str
    feature: int | None  # None for a step within a formula
    low: Floats  # each cell's values
    high: Floats
    first: Ints
    last: Ints
    stay: int  # the cell of position 0
    value: Enclosure
    unrounded: Enclosure

    @classmethod
    def of(
        cls,
        name: str,
        feature: int | None,
        cells: Floats,
        own: float,
        unrounded_own: float,
        rounding: Rounding,
        told_apart: float,
    ) -> FormulaAxis:
        """Values up to the size `told_apart` are spread over positions."""
        own, unrounded_own = own + 0 * own, unrounded_own + 0 * unrounded_own  # inf becomes NaN
        stay = int(cells[1].searchsorted(own)) if math.isfinite(own) else 0
        low, high = (np.concatenate([ends[:stay], [own], ends[stay:]]) for ends in cells)
        unit, down = rounding.unit, rounding.down
        distinct = np.rint((high - low) / unit) + 1 if unit else np.where(high > low, np.inf, 1)
        count = np.where(np.maximum(-low, high) <= told_apart, np.minimum(distinct, POSITIONS), 1)
        last = np.cumsum(count).astype(np.int64)
        last -= last[stay]

        start, end = low - down, high + (unit - down)
        start[stay] = end[stay] = unrounded_own
        unrounded = _evenly(start, end, count)
        value = _evenly(low, high, count)
        if unit:  # either each position is one value, or rounding adds to the error
            is_exact = count == distinct
            slope = np.where(is_exact, (high - low) / 2, unrounded.slope)
            error = np.where(is_exact, 0.0, unrounded.error + unit / 2)
            value = value._replace(slope=slope, error=error + ROUNDING * np.abs(value.center))
        if own == GAP or GAP in high[-1:]:  # a slope does not apply to a gap
            value = Enclosure._make([*(np.where(high == GAP, 0.0, x) for x in value[:5]), False])
        first = last - count.astype(np.int64) + 1
        return cls(name, feature, low, high, first, last, stay, value, unrounded)

    def holding(self, value: float) -> Bools:
        """The cells that hold a value."""
        return (self.low <= value) & (value <= self.high)


def _evenly(low: Floats, high: Floats, count: Floats) -> Enclosure:
    """Unlike a wild cell's, the interval here keeps its one finite end."""
    half, share = (high - low) / 2, (high - low) / 2 / count
    spread = Enclosure.of(low, high, low + half, half - share, share, np.zeros(len(low), bool))
    return spread._replace(low=np.fmax(low, -np.inf), high=np.fmin(high, np.inf))
