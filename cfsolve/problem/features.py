"""Features with the limits in force, and the axis along which each can move from a given value.

A plan is a point with one whole-number *position* on each axis. Position 0 is "stay". A number at
position k is `old + k · step`; a category is the level k places from its own. A number with
`values` moves as an ordered category does, whose levels are those values and the row's own.
"""

import math
from abc import abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.errors import DataError
from cfsolve.expression import Expression
from cfsolve.labels import find_label
from cfsolve.spec import Amount
from cfsolve.tables.column import Column

# Enough digits for any sum of two floats. The caller's own decimal context is never used.
EXACT = Context(prec=700)
MOST_STEPS = 2**52  # beyond this, floats cannot tell neighboring positions apart


class Axis(NamedTuple):
    feature: Feature
    old: float  # encoded
    origin: Decimal  # a number's old value as it prints; a category's own level
    low: int
    high: int
    banned: tuple[tuple[int, int], ...]  # ranges of positions within low..high; never 0

    @property
    def name(self) -> Hashable:
        return self.feature.name

    def exact(self, position: int) -> Decimal:
        """A number's value at a position, or a category's level."""
        return EXACT.fma(position, self.feature.step, self.origin)

    def value(self, position: int) -> float:
        """The encoded value at a position."""
        if isinstance(self.feature, Category):
            return float(self.feature.values[int(self.origin) + position])
        return float(self.exact(position))

    def open_levels(self) -> list[int]:
        """A category's allowed positions, 0 among them."""
        return sorted(set(range(self.low, self.high + 1)) - {k for k, _ in self.banned})

    def move(self, position: int) -> Decimal:
        """new - old, for a number."""
        if isinstance(self.feature, Category):
            return EXACT.subtract(Decimal(repr(self.value(position))), Decimal(repr(self.old)))
        return EXACT.multiply(position, self.feature.step)

    def grain(self) -> Fraction:
        """The largest amount of which each of a number's moves is a multiple."""
        if isinstance(self.feature, Category):
            return _common_divisor(Fraction(self.move(k)) for k in range(self.low, self.high + 1))
        return Fraction(self.feature.step)

    def position(self, value: float) -> int:
        """The position of an encoded value, or one next to it."""
        if isinstance(self.feature, Category):
            near = int(self.feature.values.searchsorted(value)) - int(self.origin)
        else:
            move = EXACT.subtract(Decimal(repr(value)), self.origin)
            near = round(Fraction(move) / Fraction(self.feature.step))
        return min(max(near, self.low), self.high)

    def values(self, positions: Ints) -> Floats:
        """`value` for many positions."""
        if isinstance(self.feature, Category):
            return self.feature.values[int(self.origin) + positions]
        if positions.ndim == 1 and len(positions) <= 16:
            known = {k: self.value(k) if k else self.old for k in set(positions.tolist())}
            return np.array([known[k] for k in positions.tolist()])
        step = self.feature.step
        decimals = max(0, -int(self.origin.as_tuple().exponent), -int(step.as_tuple().exponent))
        start, stride = (int(EXACT.scaleb(each, decimals)) for each in (self.origin, step))
        if decimals <= 22 and abs(start) + stride * max(-self.low, self.high) < 2**53:
            return (start + stride * positions) / 10.0**decimals  # one correctly rounded division
        distinct, places = np.unique(positions, return_inverse=True)
        return np.array([self.value(k) for k in distinct.tolist()])[places]


@dataclass(frozen=True, eq=False, kw_only=True)
class _Feature:
    index: int  # its place in an encoded row
    column: Column
    free: bool
    weight: float
    direction: str | None
    step: Decimal = Decimal(1)
    kept: bool = False  # it stays, in this call
    # Most columns have few values, and decimal arithmetic is slow.
    _axes: dict[float, Axis | None] = field(default_factory=dict, init=False, repr=False)

    @property
    def name(self) -> Hashable:
        return self.column.name

    def axis(self, old: float, drivers: Mapping[int, Axis]) -> Axis | None:
        """Where the feature can go from `old`; None if nowhere."""
        if old not in self._axes:
            if len(self._axes) >= 256 or old != old:
                return self._axis(old, drivers)
            self._axes[old] = self._axis(old, drivers)
        return self._axes[old]

    @abstractmethod
    def _axis(self, old: float, drivers: Mapping[int, Axis]) -> Axis | None: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class Number(_Feature):
    scale: float
    scale_source: str
    min: Decimal | None  # as the spec gives them
    max: Decimal | None
    data_min: Decimal | None  # the defaults, which widen to hold the row's value
    data_max: Decimal | None
    model_min: Decimal | None = None  # what the model accepts at all
    model_max: Decimal | None = None
    max_change: Amount | None
    min_change: Amount | None = None
    listed: tuple[Decimal, ...] = ()  # its `values`
    special: frozenset[float]
    follows: Mapping[int, Fraction]  # the driver's index: the rate
    data_step: Decimal | None = None  # what `step` would be, where the spec gives its own
    own_step: Decimal = Decimal(0)  # that a follower itself insists on; 0 for none
    goes_by_row: bool = False  # a follower's grid does, if a driver has `values`
    formula: Expression | None = None  # whose columns are indexes of features
    # A follower's equation depends only on the axes that it joins.
    equations: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def is_blank(self, value: float) -> bool:
        """Whether a value is missing or special."""
        return value != value or value in self.special

    def blanks(self, values: Floats) -> Bools:
        is_gap = np.isnan(values)
        return is_gap | np.isin(values, list(self.special)) if self.special else is_gap

    def axis(self, old: float, drivers: Mapping[int, Axis]) -> Axis | None:
        return self._axis(old, drivers) if self.follows else _Feature.axis(self, old, drivers)

    def _axis(self, old: float, drivers: Mapping[int, Axis]) -> Axis | None:
        if not self.free or self.kept or self.formula or self.is_blank(old):
            return None
        origin = Decimal(repr(old))
        if self.listed:
            return self._as_levels(origin).axis(old, drivers)
        if self.goes_by_row:
            strides = [r * drivers[j].grain() for j, r in self.follows.items() if j in drivers]
            on_grid = replace(self, step=follower_step(self.own_step, strides), goes_by_row=False)
            return on_grid._axis(old, drivers)
        low, high = self._range(origin, drivers)
        least = 1
        if self.min_change is not None:
            least = max(1, self._steps(self.min_change.of(origin), Decimal(0), ROUND_CEILING))
        # The nearest new positions. The limits hold for those only: staying is always allowed.
        down, up = min(high, -least), max(low, least)
        low, high = low if low <= down else 0, high if up <= high else 0
        if low == high == 0:
            return None
        if high - low > MOST_STEPS:
            raise DataError(
                f"{self.name!r} could take over 10^15 values. Give it a larger `step`, or a "
                "`max_change`, in the spec."
            )
        banned = [(down + 1, -1)] * (low < 0 and down < -1) + [(1, up - 1)] * (high > 0 and up > 1)
        step = float(self.step)
        for code in self.special:
            position = round((code - old) / step)
            is_open = low <= position <= down or up <= position <= high
            if is_open and float(EXACT.fma(position, self.step, origin)) == code:
                banned.append((position, position))
        return Axis(self, old, origin, low, high, tuple(banned))

    def _as_levels(self, origin: Decimal) -> Category:
        """Its `values` and the row's own, ranked by size so that a move costs as any number's."""
        levels = sorted(({float(x): x for x in self.listed} | {float(origin): origin}).values())
        values = np.array(levels, dtype=float)
        return Category(
            index=self.index,
            column=self.column,
            free=True,
            weight=self.weight,
            direction=self.direction,
            labels=tuple(map(self.column.decode, values.tolist())),
            values=values,
            usable=np.array([self._admits(origin, level) for level in levels]),
            special=self.blanks(values),
            rank=np.array([float(EXACT.subtract(x, origin)) for x in levels]) / self.scale,
            transitions=None,
            max_change=None,
            is_number=True,
        )

    def is_within_bounds(self, value: Decimal) -> bool:
        """Those of the spec and the model. The data's range is no bound on a listed value."""
        lows, highs = (self.min, self.model_min), (self.max, self.model_max)
        return all(low <= value for low in lows if low is not None) and all(
            value <= high for high in highs if high is not None
        )

    def _admits(self, old: Decimal, new: Decimal) -> bool:
        size = EXACT.subtract(new, old).copy_abs()
        return (
            self.is_within_bounds(new)
            and (self.min_change is None or self.min_change.of(old) <= size)
            and (self.max_change is None or size <= self.max_change.of(old))
        )

    def _range(self, origin: Decimal, drivers: Mapping[int, Axis]) -> tuple[int, int]:
        low, high = self._followed(drivers) if self.follows else (-2 * MOST_STEPS, 2 * MOST_STEPS)
        if self.min is not None:
            low = max(low, self._steps(self.min, origin, ROUND_CEILING))
        elif self.data_min is not None:
            low = max(low, min(0, self._steps(self.data_min, origin, ROUND_CEILING)))
        if self.max is not None:
            high = min(high, self._steps(self.max, origin, ROUND_FLOOR))
        elif self.data_max is not None:
            high = min(high, max(0, self._steps(self.data_max, origin, ROUND_FLOOR)))
        if self.model_min is not None:
            low = max(low, self._steps(self.model_min, origin, ROUND_CEILING))
        if self.model_max is not None:
            high = min(high, self._steps(self.model_max, origin, ROUND_FLOOR))
        if self.max_change is not None:
            reach = int(EXACT.divide_int(self.max_change.of(origin), self.step))
            low, high = max(low, -reach), min(high, reach)
        if self.direction == "up":
            low = max(low, 0)
        if self.direction == "down":
            high = min(high, 0)
        return low, high

    def _steps(self, limit: Decimal, origin: Decimal, rounding: str) -> int:
        whole, rest = EXACT.divmod(EXACT.subtract(limit, origin), self.step)  # toward zero
        if rounding == ROUND_FLOOR:
            return int(whole) - (rest < 0)
        return int(whole) + (rest > 0)

    def _followed(self, drivers: Mapping[int, Axis]) -> tuple[int, int]:
        low = high = Fraction(0)
        for index, rate in self.follows.items():
            if (driver := drivers.get(index)) is not None:
                moves = (Fraction(driver.move(k)) for k in (driver.low, driver.high))
                ends = [rate * move / Fraction(self.step) for move in moves]
                low, high = low + min(ends), high + max(ends)
        return math.ceil(low), math.floor(high)


@dataclass(frozen=True, eq=False, kw_only=True)
class Category(_Feature):
    labels: tuple[Any, ...]
    values: Floats  # each level's encoded value, ascending
    usable: Bools  # in the data, known to the model, and in the `order` if there is one
    special: Bools
    rank: Floats | None  # each level's place in `order`; NaN for one left out, which stays
    transitions: Mapping[int, frozenset[int]] | None
    max_change: int | None
    order: tuple[Any, ...] = ()  # as the spec writes it; the data may lack some of these
    is_number: bool = False  # it stands for a number with `values`

    def with_levels(self, column: Column) -> Category:
        """For its column with more levels. A row may have one of those, but no plan moves to it."""
        labels = column.levels or ()
        added, rank = labels[len(self.labels) :], self.rank
        if rank is not None:
            places = [find_label(label, self.order) for label in added]
            rank = np.append(rank, [np.nan if k is None or k in rank else k for k in places])
        return replace(
            self,
            column=column,
            labels=labels,
            values=np.arange(len(labels), dtype=float),
            usable=np.pad(self.usable, (0, len(added))),
            special=np.pad(self.special, (0, len(added))),
            rank=rank,
        )

    def level(self, value: float) -> int | None:
        """The level of an encoded value; None if it is missing or special."""
        level = int(np.searchsorted(self.values, value))
        found = level < len(self.values) and self.values[level] == value
        return level if found and not self.special[level] else None

    def is_blank(self, value: float) -> bool:
        return self.level(value) is None

    def blanks(self, values: Floats) -> Bools:
        return ~np.isin(values, self.values[~self.special])

    def levels_from(self, level: int) -> Floats:
        """The unweighted distance from one level to each level."""
        differs = (np.arange(len(self.labels)) != level).astype(float)
        if self.rank is None:
            return differs
        apart = np.abs(self.rank - self.rank[level])
        return np.where(self.special | np.isnan(apart), differs, apart)

    def _axis(self, old: float, drivers: Mapping[int, Axis]) -> Axis | None:
        own = self.level(old) if self.free and not self.kept else None
        if own is None or (self.rank is not None and np.isnan(self.rank[own])):
            return None
        allowed = self.usable & ~self.special
        if self.transitions is not None:
            allowed &= np.isin(np.arange(len(allowed)), list(self.transitions.get(own, ())))
        if self.rank is not None and self.direction is not None:
            allowed &= (self.rank > self.rank[own]) == (self.direction == "up")
        if self.max_change is not None:
            allowed &= self.levels_from(own) <= self.max_change
        allowed[own] = True
        positions = [level - own for level, ok in enumerate(allowed.tolist()) if ok]
        if len(positions) == 1:
            return None
        low, high = positions[0], positions[-1]
        banned = tuple((k, k) for k in range(low, high) if not allowed[own + k])
        return Axis(self, old, Decimal(own), low, high, banned)


Feature = Number | Category


def follower_step(own: Decimal, strides: Iterable[Fraction]) -> Decimal:
    """A follower's grid holds each move that its drivers can cause and its own step allows."""
    step = _common_divisor(strides) or Fraction(1)
    if own:
        step *= Fraction(own) / _common_divisor([step, Fraction(own)])
    return EXACT.divide(step.numerator, step.denominator)


def _common_divisor(numbers: Iterable[Fraction]) -> Fraction:
    listed = list(numbers)
    unit = math.lcm(*(each.denominator for each in listed))
    return Fraction(math.gcd(*(int(each * unit) for each in listed)), unit)
