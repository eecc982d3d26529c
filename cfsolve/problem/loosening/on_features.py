"""The limits on one feature: its direction, bounds, sizes of change, values and transitions."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.cells import Cells
from cfsolve.problem.features import EXACT, Axis, Category, Feature, Number
from cfsolve.problem.formulate import Question
from cfsolve.problem.loosening.limit import Enough, Limit, measured_by
from cfsolve.problem.problem import Problem, Term
from cfsolve.spec import Amount

FAR = 1000  # a lifted `min` or `max` moves out by this many scales
_SIDES = {"max": 1, "min": -1}


class FeatureLimits:
    def __init__(self, actions: ActionSet, feature: Feature) -> None:
        self.actions, self.feature, self.old = actions, feature, float(actions.row[feature.index])
        self.drivers = {axis.feature.index: axis for axis in actions.axes}
        self.axis = self.drivers.get(feature.index)
        self.names = actions.domain.names

    def __iter__(self) -> Iterator[Limit]:
        for key, allowed, changes in self._liftings():
            lifted = replace(self.feature, **changes)
            wider = lifted.axis(self.old, self.drivers)
            if wider is not None and (
                self.axis is None or key == "values" or wider[3:] != self.axis[3:]
            ):
                domain = self.actions.domain.with_feature(lifted)
                yield Limit(
                    self.feature.name,
                    key,
                    allowed,
                    domain,
                    partial(self._question, key),
                    partial(self._enough, key, allowed),
                )

    def _liftings(self) -> Iterator[tuple[str, Any, dict[str, Any]]]:
        f = self.feature
        if f.direction is not None:
            yield "direction", f.direction, {"direction": None}
        if isinstance(f, Category):
            if f.max_change is not None:
                yield "max_change", f.max_change, {"max_change": None}
            if f.transitions is not None:
                hops = f.transitions.get(f.level(self.old) or 0, ())
                yield (
                    "transitions",
                    [f.labels[level] for level in sorted(hops)],
                    {"transitions": None},
                )
            return
        for key, amount in (("max_change", f.max_change), ("min_change", f.min_change)):
            if amount is not None:
                yield key, _amount(amount), {key: None}
        if f.listed:
            yield from self._listed_liftings(f)
            return
        old, far = Decimal(repr(self.old)), Decimal(repr(FAR * f.scale))
        if (high := f.max if f.max is not None else f.data_max) is not None:
            high = high if f.max is not None else max(high, old)
            yield (
                "max",
                plain_number(high),
                {"max": EXACT.add(max(high, old, f.data_max or old), far)},
            )
        if (low := f.min if f.min is not None else f.data_min) is not None:
            low = low if f.min is not None else min(low, old)
            lowest = min(low, old, old if f.data_min is None else f.data_min)
            # A column that is never negative is a count or an amount, and cannot become so.
            yield (
                "min",
                plain_number(low),
                {"min": Decimal(0) if lowest >= 0 else EXACT.subtract(lowest, far)},
            )

    def _listed_liftings(self, f: Number) -> Iterator[tuple[str, Any, dict[str, Any]]]:
        for key, bound in (("max", f.max), ("min", f.min)):
            if bound is not None:
                yield key, plain_number(bound), {key: None}
        ends = [end for end in (f.data_min, f.data_max, *f.listed) if end is not None]
        on_grid = {"listed": (), "data_min": min(ends), "data_max": max(ends)}
        yield "values", [*map(plain_number, f.listed)], on_grid

    def _question(self, key: str, actions: ActionSet) -> Question:
        if key == "values":  # no value is a smaller addition than another, so the cost decides
            return Question()
        a = int(actions.forest.axis_of[self.feature.index])
        axis = actions.axes[a]
        ranges = (
            [(0, 0)] if self.axis is None else [(self.axis.low, self.axis.high), *self.axis.banned]
        )

        def beyond(cells: Cells) -> Term:
            within = [(low <= cells.first) & (cells.first <= high) for low, high in ranges]
            return Term.of((cells.axis == a) & (~within[0] | np.any(within[1:], axis=0)), -1.0)

        def measure(problem: Problem) -> Term:
            cells = problem.cells
            if key == "transitions":
                return problem.cost
            if isinstance(axis.feature, Category):
                table = np.zeros(len(cells))
                levels = axis.feature.levels_from(int(axis.origin))
                if key in _SIDES:  # of a number with `values`
                    levels = levels * _SIDES[key] * np.sign(axis.feature.values - axis.old)
                levels = -levels if key == "min_change" else levels
                table[cells.of(a)] = levels[int(axis.origin) + cells.first[cells.of(a)]]
                return Term.of(table, -float(table.min()))
            unit = max(float(axis.feature.step) / axis.feature.scale, 1e-5)
            outward = -cells.sign if key == "min_change" else cells.sign
            slope: Floats = (cells.axis == a) * unit * _SIDES.get(key, outward)
            far = max(-axis.low, axis.high)
            offset = {"max": -axis.low, "min": axis.high, "min_change": far}.get(key, 0) * unit
            return Term(np.zeros(len(cells)), slope, offset)

        marks = tuple((a, end) for low, high in ranges for end in (low - 1, high))
        return measured_by(measure, marks, beyond)

    def _enough(self, key: str, allowed: Any, actions: ActionSet, point: Ints) -> Enough:
        a = int(actions.forest.axis_of[self.feature.index])
        axis, k = actions.axes[a], int(point[a])
        if key == "values":
            return self._with_value(allowed, axis.exact(k))
        describe = self._for_category if isinstance(self.feature, Category) else self._for_number
        needed, happen, value = describe(key, axis, k)
        name = self.feature.name
        size = (
            allowed if isinstance(self.feature, Category) else self.names.difference(name, allowed)
        )
        limit = f"the spec allows {size}"
        if key == "direction":
            limit = f"the spec lets it go only {allowed}"
        elif key == "min_change":
            limit = f"the spec asks for at least {size}"
        elif key == "transitions":
            limit = f"the spec allows {', '.join(map(str, allowed)) or 'no change'}"
        elif key in ("min", "max"):
            source = (
                "the data's range ends at"
                if getattr(self.feature, key) is None
                else f"the spec's {key} is"
            )
            limit = f"{source} {self.names.value(name, allowed, grouped=True)}"
        domain = self.actions.domain.with_feature(replace(self.feature, **{key: value}))
        return needed, f"{self.names.name(name)} would have to {happen}; {limit}", domain

    def _with_value(self, allowed: list[float], new: Decimal) -> Enough:
        name, listed = self.feature.name, sorted({*(Decimal(repr(x)) for x in allowed), new})
        shown = self.names.value(name, new, grouped=True)
        text = f"{self.names.name(name)} would have to be {shown}, which is not among its values"
        changes: dict[str, Any] = {"listed": tuple(listed)}
        domain = self.actions.domain.with_feature(replace(self.feature, **changes))
        return [*map(plain_number, listed)], text, domain

    def _for_number(self, key: str, axis: Axis, k: int) -> tuple[Any, str, Any]:
        verb, old = "rise" if k > 0 else "fall", Decimal(repr(self.old))
        if key in ("min", "max"):
            new = EXACT.add(old, axis.move(k))
            end = self.names.value(self.feature.name, new, grouped=True)
            return plain_number(new), f"{verb} to {end}", new
        amount = Amount(axis.move(k).copy_abs(), False)
        size = self.names.difference(self.feature.name, amount.size, grouped=True)
        if key == "direction":
            return None, f"{verb} by {size}", None
        if getattr(self.feature, key).percent and old:
            # A percentage that admits this move, and not the next one beyond the limit.
            share, room = (
                100 * x / abs(Fraction(old)) for x in (Fraction(amount.size), axis.grain())
            )
            side = -1 if key == "min_change" else 1
            room = min(room, share / 100) if isinstance(axis.feature, Category) else room
            amount = Amount(_shortest_decimal(side * share, side * share + room).copy_abs(), True)
            return _amount(amount), f"{verb} {_amount(amount)}", amount
        return _amount(amount), f"{verb} by {size}", amount

    def _for_category(self, key: str, axis: Axis, k: int) -> tuple[Any, str, Any]:
        feature, own = self.feature, int(axis.origin)
        if not isinstance(feature, Category):
            raise TypeError(feature)
        become = f"become {feature.labels[own + k]}"
        if key == "max_change":
            levels = int(feature.levels_from(own)[own + k])
            return levels, f"{become}, which is {levels} level{'s' * (levels != 1)} away", levels
        if key == "direction":
            return None, become, None
        hops = {*(feature.transitions or {}).get(own, ()), own + k}
        return [feature.labels[level] for level in sorted(hops)], become, {own: frozenset(hops)}


def _shortest_decimal(low: Fraction, high: Fraction) -> Decimal:
    """The decimal with the fewest places that is at least `low` and below `high`."""
    return next(
        EXACT.scaleb(math.ceil(low * 10**places), -places)
        for places in itertools.count()
        if math.ceil(low * 10**places) < high * 10**places
    )


def plain_number(value: Decimal) -> int | float:
    return int(value) if value == int(value) else float(value)


def _amount(amount: Amount) -> Any:
    return f"{plain_number(amount.size)}%" if amount.percent else plain_number(amount.size)
