"""A derived column as pieces, each of which is a constant or a formula that gives a number there.

    (a / b).fillna(0)   is   a / b if b > 0;   infinity if b = 0 and a > 0;   0 if both are 0.

Only the pieces that a row's plans can reach are kept, and most rows have just one.
"""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cfsolve.expression import EXTREMES, TESTS, Expression, joined, number
from cfsolve.models.derived import REACH

MOST_PIECES = 48
Span = tuple[float, float]  # closed: a strict limit is the next float
When = dict[Expression, Span]
ALL: Span = (-math.inf, math.inf)
# The argument below which a function gives NaN, and at which it gives a constant.
_EDGES = {"log": 0.0, "log2": 0.0, "log10": 0.0, "log1p": -1.0, "sqrt": 0.0, "trunc": 0.0}


class Piece(NamedTuple):
    when: When  # each of these formulas lies in its span
    value: Expression

    def renamed(self, names: Mapping[int, int]) -> Piece:
        when = {x.renamed(names.__getitem__): span for x, span in self.when.items()}
        return Piece(when, self.value.renamed(names.__getitem__))


class OutOfReachError(Exception):
    """Says why a column cannot be put into pieces."""


class Pieces:
    def __init__(self, spans: Mapping[int, Span]) -> None:
        """Each column of an expression is a number within its span."""
        self._spans = spans

    def of(self, expression: Expression) -> list[Piece]:
        """They cover every plan, and no two share one."""
        if not expression.args:
            return [Piece({}, expression)]
        found = []
        for choice in itertools.product(*map(self.of, expression.args)):
            if (when := _both(each.when for each in choice)) is not None:
                args = tuple(each.value for each in choice)
                found += self._apply(replace(expression, args=args), when)
        if len(found := self._merged(found)) > MOST_PIECES:
            raise OutOfReachError(f"has over {MOST_PIECES} cases")
        return found

    def span(self, expression: Expression, when: When) -> Span:
        """Bounds on a formula, wherever it gives a number."""
        op = expression.op
        if op == "number":
            return expression.detail, expression.detail
        if op == "column":
            low, high = self._spans[expression.detail]
        else:
            low, high = _span(expression, [self.span(arg, when) for arg in expression.args])
        least, most = when.get(expression, ALL)
        return max(low, least), min(high, most)

    def _apply(self, expression: Expression, when: When) -> list[Piece]:
        """One operation, whose arguments are pieces."""
        op, args = expression.op, expression.args
        moving = [arg for arg in args if arg.op != "number"]
        if op == "trunc" and not moving and not math.isfinite(args[0].detail):
            raise OutOfReachError("makes an integer of a gap")
        if not moving:
            return [Piece(when, number(expression({})))]
        if op == "where":
            tests = self._apply(Expression("==", (args[0], number(0))), when)
            return [Piece(w, args[2] if is_false.detail else args[1]) for w, is_false in tests]
        if op == "replace":
            x, old, new = args
            tests = self._apply(Expression("==", (x, old)), when) if x in moving else []
            tests = tests or [Piece(when, number(repr(x.detail + 0.0) == repr(old.detail + 0.0)))]
            return [Piece(w, new if is_old.detail else x) for w, is_old in tests]
        odd = [arg.detail for arg in args if arg.op == "number" and not math.isfinite(arg.detail)]
        if op in EXTREMES and odd == [-math.inf if op == "max" else math.inf]:
            return [Piece(when, moving[0])]
        if op == "**" and any(map(math.isinf, odd)):
            raise OutOfReachError("takes a power with infinity")
        if odd or (op == "product" and number(0) in args):
            edge = float(op == "**" and args[0] in moving)
            return self._by_side(expression, when, moving[0], edge)
        if op in TESTS:
            return self._test(expression, when)
        return self._partial(expression, when)

    def _test(self, test: Expression, when: When) -> list[Piece]:
        if test.op == "isnan":
            return [Piece(when, number(0))]
        left, right = test.args
        if "number" not in (left.op, right.op):
            left, right = joined(left, "-", right), number(0)
        x, edge = (left, right.detail) if right.op == "number" else (right, left.detail)
        return self._by_side(replace(test, args=(left, right)), when, x, edge)

    def _partial(self, expression: Expression, when: When) -> list[Piece]:
        """An operation on numbers, which may yet give no number for some."""
        op, (first, *rest) = expression.op, expression.args
        pieces = [Piece(when, expression)]
        if op == "product" and expression.detail[1] == "/" and rest[0].op != "number":
            pieces = []
            for side, within in self._sides(rest[0], 0.0, when):
                if side:
                    pieces.append(Piece(within, expression))
                elif self._may_be_minus_zero(rest[0], when):
                    raise OutOfReachError("divides by a zero that may be negative")
                else:
                    pieces += self._apply(joined(first, "/", number(0)), within)
        elif op == "trunc":
            down = Expression("floor", (first,))
            up = _negative(Expression("floor", (_negative(first),)))
            pieces = [Piece(w, up if side < 0 else down) for side, w in self._sides(first, 0, when)]
        elif op in _EDGES:
            pieces = self._by_side(expression, when, first, _EDGES[op], kept=expression)
        elif op == "**" and not self._is_real(first, rest[0], when):
            raise OutOfReachError("takes a power of a number that may not be positive")
        limit = {"whole": 2.0**53, "exp": REACH, "**": REACH}.get(op)
        if limit and max(map(abs, self.span(expression, when))) > limit:
            raise OutOfReachError("can overflow (give its columns a `min` and a `max`)")
        return [Piece(when, first)] if op == "whole" else pieces

    def _is_real(self, base: Expression, exponent: Expression, when: When) -> bool:
        low = self.span(base, when)[0]
        if exponent.op != "number" or exponent.detail < 0:
            return low > 0
        return low >= 0 or not exponent.detail % 1

    def _may_be_minus_zero(self, x: Expression, when: When) -> bool:
        """What is divided by -0.0 gets the other sign."""
        if x.op in ("column", "abs"):
            return False
        if x.op == "sum" and x.detail[0] == "+":
            added = (arg for sign, arg in zip(x.detail, x.args, strict=True) if sign == "+")
            return all(self._may_be_minus_zero(arg, when) for arg in added)
        return any(
            each.detail == ("-",) or repr(each.detail) == "-0.0" or self.span(each, when)[0] < 0
            for each in x.walk()
        )

    def _by_side(
        self,
        expression: Expression,
        when: When,
        x: Expression,
        edge: float,
        kept: Expression | None = None,
    ) -> list[Piece]:
        """It is constant where x is below the edge, at it, and (unless it is `kept`) above it."""
        pieces = []
        for side, within in self._sides(x, edge, when):
            some = number(edge + side * (1 + abs(edge)))
            args = tuple(some if arg == x else arg for arg in expression.args)
            value = number(replace(expression, args=args)({}))
            pieces.append(Piece(within, kept if kept and side > 0 else value))
        return pieces

    def _sides(self, x: Expression, edge: float, when: When) -> Iterator[tuple[int, When]]:
        """The ways in which x can lie to an edge."""
        low, high = self.span(x, when)
        below, above = math.nextafter(edge, -math.inf), math.nextafter(edge, math.inf)
        for side, span in enumerate([(-math.inf, below), (edge, edge), (above, math.inf)], -1):
            if span[0] <= low and high <= span[1]:
                yield side, when
            elif span[0] <= high and low <= span[1]:
                yield side, _both([when, {x: span}]) or when

    def _merged(self, pieces: list[Piece]) -> list[Piece]:
        """Pieces of one value become one, if they differ only in spans that adjoin."""
        for a, b in itertools.permutations(pieces, 2):
            if a.when.keys() != b.when.keys() or repr(a.value) != repr(b.value):
                continue
            x, *others = [x for x in a.when if a.when[x] != b.when[x]] or [a.value, a.value]
            if not others and math.nextafter(a.when[x][1], math.inf) == b.when[x][0]:
                when = {key: span for key, span in a.when.items() if key != x}
                (low, high), span = self.span(x, when), (a.when[x][0], b.when[x][1])
                when |= {} if span[0] <= low and high <= span[1] else {x: span}
                rest = [each for each in pieces if each is not a and each is not b]
                return self._merged([*rest, Piece(when, a.value)])
        return pieces


def _negative(x: Expression) -> Expression:
    return Expression("sum", (x,), ("-",))


def _both(conditions: Iterator[When] | list[When]) -> When | None:
    """None if they cannot all hold."""
    when: When = {}
    for x, (low, high) in itertools.chain.from_iterable(each.items() for each in conditions):
        least, most = when.get(x, ALL)
        when[x] = max(low, least), min(high, most)
    return None if any(low > high for low, high in when.values()) else when


def _span(expression: Expression, spans: list[Span]) -> Span:
    """Each operation is monotone in each argument on either side of 0, and so is rounding."""
    op, points = expression.op, []
    if len(spans) > 2:  # one operation at a time
        head = _span(
            replace(expression, detail=expression.detail and expression.detail[:2]), spans[:2]
        )
        signs = expression.detail and ("+*"[op == "product"], *expression.detail[2:])
        return _span(replace(expression, detail=signs), [head, *spans[2:]])
    signs = expression.detail if op == "product" else "*" * len(spans)
    for (low, high), sign in zip(spans, signs, strict=True):
        if sign == "/" and low <= 0 <= high:
            return ALL
        points.append([low, high, *([-0.0, 0.0] if low <= 0 <= high else [])])
    if op == "**" and spans[0][0] < 0 and spans[1][0] < spans[1][1]:
        return ALL
    corners = np.array(list(itertools.product(*points))).T
    args = tuple(Expression("column", detail=i) for i in range(len(spans)))
    values = replace(expression, args=args)(corners)
    low, high = float(values.min()), float(values.max())
    return ALL if low != low else (low, high)
