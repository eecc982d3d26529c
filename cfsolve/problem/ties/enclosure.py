"""A function of one axis, enclosed on each of its cells by an interval and by two lines.

With t running from -1 at a cell's first position to 1 at its last,

    low ≤ value ≤ high    and    |value - (center + slope · t)| ≤ error.

Rounding is monotone, so the interval holds the value just as float64 gives it.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.expression import EXTREMES, FUNCTIONS, LOGARITHMS, Expression

ROUNDING = 1e-13  # relative; far more than one operation loses


class Enclosure(NamedTuple):
    low: Floats
    high: Floats
    center: Floats
    slope: Floats
    error: Floats  # not finite where there are no lines
    broken: Any  # surely not finite

    @classmethod
    def of(cls, low: Any, high: Any, center: Any, slope: Any, error: Any, broken: Any) -> Enclosure:
        """A cell that may hold a value that is not finite is *wild*: it may hold anything."""
        error = error + ROUNDING * (np.abs(center) + np.abs(slope))
        if not (is_tame := np.isfinite(high - low)).all():
            low, high = np.where(is_tame, low, -np.inf), np.where(is_tame, high, np.inf)
            error = np.where(is_tame, error, np.inf)
        return cls(low, high, center, slope, error, np.asarray(broken))

    def __neg__(self) -> Enclosure:
        return Enclosure(-self.high, -self.low, -self.center, -self.slope, self.error, self.broken)

    def times(self, factor: float) -> Enclosure:
        if factor < 0:
            return (-self).times(-factor)
        low, high, center, slope, error = (factor * each for each in self[:5])
        return Enclosure(low, high, center, slope, error, self.broken)

    def above(self) -> tuple[Floats, Floats]:
        """A line (center, slope) that is never below the value: flat where that is tighter."""
        top = self.center + self.error
        is_line = top < self.high
        return np.where(is_line, top, self.high), np.where(is_line, self.slope, 0.0)


def enclose(expression: Expression, variable: Enclosure) -> Enclosure:
    """An expression whose only column is this variable, and that does not round."""
    if expression.op == "column":
        return variable
    if expression.op == "number":
        value, zero = np.float64(expression.detail), np.float64(0)
        return Enclosure.of(value, value, value, zero, zero, ~np.isfinite(value))
    op, (first, *rest) = expression.op, (enclose(arg, variable) for arg in expression.args)
    if op in ("sum", "product"):
        total = -first if expression.detail[0] == "-" else first
        for sign, each in zip(expression.detail[1:], rest, strict=True):
            total = _OPERATORS[sign](total, each)
        return total
    if op in EXTREMES:
        return reduce(lambda a, b: _extreme(op, a, b), rest, first)
    if op == "**":
        return _power(expression, first, rest[0])
    return _function(op, first)


def log_size(x: Enclosure) -> Enclosure:
    """log |x|, whose interval may be infinite at one end only."""
    sign = np.where(x.high <= 0, -1.0, 1.0)
    low, high = np.maximum(np.maximum(x.low, -x.high), 0.0), np.maximum(-x.low, x.high)
    low[low < 1e-60] = 0  # a product of such could underflow
    size = Enclosure(low, high, sign * x.center, sign * x.slope, x.error, x.broken)
    ends = np.log(low) - ROUNDING, np.log(high) + ROUNDING
    line = _bent(np.log, size, *ends, x.broken)
    return Enclosure(*ends, line.center, line.slope, line.error + ROUNDING, x.broken)


def _add(a: Enclosure, b: Enclosure) -> Enclosure:
    center, slope, error = a.center + b.center, a.slope + b.slope, a.error + b.error
    return Enclosure.of(a.low + b.low, a.high + b.high, center, slope, error, a.broken | b.broken)


def _multiply(a: Enclosure, b: Enclosure, ends: Any = np.multiply, by: Any = None) -> Enclosure:
    by = b if by is None else by
    corners = [ends(x, y) for x in (a.low, a.high) for y in (by.low, by.high)]
    # t² lies between 0 and 1.
    half = a.slope * b.slope / 2
    error = np.abs(half) + a.error * (np.abs(b.center) + np.abs(b.slope) + b.error)
    error = error + b.error * (np.abs(a.center) + np.abs(a.slope))
    wild = 0 * (a.high + b.high)
    return Enclosure.of(
        reduce(np.minimum, corners) + wild,
        reduce(np.maximum, corners),
        a.center * b.center + half,
        a.center * b.slope + a.slope * b.center,
        error,
        a.broken | b.broken,
    )


def _divide(a: Enclosure, b: Enclosure) -> Enclosure:
    return _multiply(a, _raised(b, -1.0), np.divide, b)


_OPERATORS: dict[str, Callable[[Enclosure, Enclosure], Enclosure]] = {
    "+": _add,
    "-": lambda a, b: _add(a, -b),
    "*": _multiply,
    "/": _divide,
}


def _bent(f: Any, x: Enclosure, low: Floats, high: Floats, broken: Any) -> Enclosure:
    """A function that is convex or concave on each cell, where it runs from `low` to `high`.

    It strays from its chord by at most twice as much as it does in the middle, and to one side.
    """
    start, end, middle = f(x.low), f(x.high), (x.low + x.high) / 2
    rate = np.where(x.high > x.low, (end - start) / (x.high - x.low), 0.0)
    at_middle = f(middle)
    # The last term is for a chord so short that rounding decides its slope.
    error = np.abs(at_middle - (start + end) / 2) + np.abs(rate) * x.error
    error += ROUNDING * (np.abs(start) + np.abs(end) + np.abs(rate * middle))
    center = at_middle + rate * (x.center - middle)
    return Enclosure.of(low + 0 * (x.high - x.low), high, center, rate * x.slope, error, broken)


def _monotone(f: Any, x: Enclosure, broken: Any, turn: Any = False) -> Enclosure:
    """As `_bent`, for a library function that is monotone, but where it may `turn` at f(0) = 0."""
    start, end = f(x.low), f(x.high)
    low, high = np.where(turn, 0.0, np.minimum(start, end)), np.maximum(start, end)
    return _bent(f, x, low - ROUNDING * np.abs(low), high + ROUNDING * np.abs(high), broken)


def _function(name: str, x: Enclosure) -> Enclosure:
    if name == "exp":  # which makes 0 of an infinity
        return _monotone(np.exp, x, False)
    outside = {"log": x.high <= 0, "log1p": x.high <= -1, "sqrt": x.high < 0}.get(name, False)
    turn = name == "abs" and (x.low < 0) & (x.high > 0)
    return _monotone((FUNCTIONS | LOGARITHMS)[name], x, x.broken | outside, turn)


def _raised(x: Enclosure, power: float) -> Enclosure:
    holds_zero = (x.low <= 0) & (x.high >= 0)
    crosses = (x.low < 0) & (x.high > 0)
    is_rootless = (x.high < 0) & (x.low > -np.inf) & bool(power % 1)
    if power < 0:
        is_zero = (x.low == 0) & (x.high == 0)
        x = x._replace(low=np.where(holds_zero, np.nan, x.low))
        return _monotone(lambda each: np.power(each, power), x, is_zero | is_rootless)
    is_even = power % 2 == 0 and power > 0
    raised = _monotone(lambda each: np.power(each, power), x, is_rootless, crosses & is_even)
    return raised._replace(error=np.where(crosses & (not is_even), np.inf, raised.error))


def _power(expression: Expression, base: Enclosure, exponent: Enclosure) -> Enclosure:
    first, second = expression.args
    if second.op == "number":
        return _raised(base, second.detail)
    if first.op == "number" and first.detail > 0:
        return _monotone(lambda each: np.power(first.detail, each), exponent, False)
    # For a positive base only; elsewhere the logarithm makes the cell wild.
    product = _multiply(exponent, _function("log", base)._replace(broken=np.False_))
    slack = 10 * ROUNDING
    product = product._replace(low=product.low - slack, high=product.high + slack)
    return _function("exp", product._replace(error=product.error + slack))


def _extreme(name: str, a: Enclosure, b: Enclosure) -> Enclosure:
    """max(a, b) = (a + b + |a - b|) / 2, and min likewise."""
    apart = _function("abs", _add(a, -b))
    line = _add(_add(a, b), apart if name == "max" else -apart).times(0.5)
    low, high = (EXTREMES[name](x, y) for x, y in zip(a[:2], b[:2], strict=True))
    return Enclosure.of(low + 0 * line.low, high, *line[2:5], np.False_)
