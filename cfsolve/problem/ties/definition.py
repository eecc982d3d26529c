"""A formula as sums and products of parts, each of which is a function of one axis.

A sum is separable as it stands, and a product in logarithms. Whatever else mixes axes, or rounds,
gets an axis of its own. In the expressions here, a column is an axis.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from cfsolve.expression import EXTREMES, Expression, column, joined, number
from cfsolve.problem.pieces import Piece

_KEEP_INFINITY = ("abs", "log", "log1p", "sqrt")  # what is not finite stays so under these


@dataclass(frozen=True)
class Part:
    axis: int
    expression: Expression
    weight: float  # a term's coefficient, or a factor's exponent: 1 or -1
    is_vital: bool  # if it is not finite, then neither is the formula


@dataclass(frozen=True)
class Definition:
    """value = rounding(constant + Σ parts), or rounding(constant · Π parts)"""

    is_product: bool
    constant: float
    parts: tuple[Part, ...]
    rounding: Expression | None  # `round` or `floor`, of column 0
    size: float  # of the constants, before any cancel
    is_vital: bool
    expression: Expression  # all of it, the rounding aside
    feature: int | None = None
    pieces: tuple[Definition, ...] = ()  # of a derived column, which has no parts of its own
    when: tuple[tuple[int, float, float], ...] = ()  # a piece holds while axes lie in these spans

    @property
    def is_void(self) -> bool:
        """Whether a constant in it is not finite, so that its value never is."""
        return not math.isfinite(self.constant + sum(abs(part.weight) for part in self.parts))


class Definitions:
    """Definition i is that of axis `first + i`, and reads only earlier axes."""

    def __init__(self, first: int) -> None:
        self.first, self.all = first, list[Definition]()
        self._tested: dict[Expression, int] = {}

    def add_feature(self, feature: int, expression: Expression) -> int:
        axis = self._define(expression, True)
        self.all[-1] = replace(self.all[-1], feature=feature)
        return axis

    def add_derived(self, feature: int, pieces: Sequence[Piece]) -> int:
        defined = []
        for when, value in pieces:
            spans = tuple((self._axis_for(x), *span) for x, span in when.items())
            if value.op in ("round", "floor") and len(pieces) > 1:  # the others do not round
                value = column(self._axis_for(value))
            self._define(value, False)
            defined.append(replace(self.all.pop(), when=spans))
        whole = replace(defined[0], parts=(), when=(), feature=feature, pieces=tuple(defined))
        self.all.append(whole)
        return self.first + len(self.all) - 1

    def _axis_for(self, expression: Expression) -> int:
        if expression.op == "column":
            return expression.detail
        if expression not in self._tested:
            self._tested[expression] = self._define(expression, False)
        return self._tested[expression]

    def _define(self, expression: Expression, is_vital: bool) -> int:
        rounding = None
        if expression.op in ("round", "floor"):
            rounding, (expression,) = replace(expression, args=(column(0),)), expression.args
        terms = list(_terms(expression, 1.0))
        constants = [weight * each.detail for weight, each in terms if each.op == "number"]
        terms = [(weight, each) for weight, each in terms if each.op != "number"]
        constant, size, is_product = sum(constants, 0.0), sum(map(abs, constants), 0.0), False
        if len(terms) == 1 and not constants and _is_mixed_product(terms[0][1]):
            factors = list(_factors(terms[0][1], 1))
            constants = [
                joined(number(1), "*/"[w < 0], f)({}) for w, f in factors if f.op == "number"
            ]
            constant, size, is_product = math.prod(constants, start=terms[0][0]), 1.0, True
            terms = [(weight, each) for weight, each in factors if each.op != "number"]
        parts = []
        for weight, each in terms:
            # A factor of a denominator makes 0 of an infinity.
            vital = is_vital and not (is_product and weight < 0)
            single = self._on_one_axis(each, vital)
            parts.append(Part(single.columns()[0], single, weight, vital))
        self.all.append(
            Definition(is_product, constant, tuple(parts), rounding, size, is_vital, expression)
        )
        return self.first + len(self.all) - 1

    def _on_one_axis(self, expression: Expression, is_vital: bool) -> Expression:
        if expression.op == "number" or is_on_one_axis(expression):
            return expression
        op, args = expression.op, expression.args
        if op in ("sum", "product", "round", "floor"):
            return column(self._define(expression, is_vital))
        if sum(arg.op != "number" for arg in args) == 1:
            vital = is_vital and op in _KEEP_INFINITY
            return replace(expression, args=tuple(self._on_one_axis(arg, vital) for arg in args))
        return self._on_one_axis(self._spelled_out(expression), False)

    def _spelled_out(self, expression: Expression) -> Expression:
        """max(u, v) = u + max(v - u, 0), min likewise, and u ** v = exp(v · log u)."""
        first, *rest = (self._on_one_axis(arg, False) for arg in expression.args)
        if expression.op not in EXTREMES:
            return Expression("exp", (joined(rest[0], "*", Expression("log", (first,))),))
        for other in rest:
            lead = Expression(expression.op, (joined(other, "-", first), number(0)))
            first = joined(first, "+", lead)
            first = self._on_one_axis(first, False) if first.columns() else number(first({}))
        return first


def on_axes(
    expression: Expression, axes: Mapping[int, int], row: Mapping[int, float]
) -> Expression:
    """With axes for the features that can move, and a number for all that cannot."""
    if not any(j in axes for j in expression.columns("column")):
        return number(expression(row))
    if expression.op == "column":
        return column(axes[expression.detail])
    return replace(expression, args=tuple(on_axes(arg, axes, row) for arg in expression.args))


def is_on_one_axis(expression: Expression) -> bool:
    rounds = any(each.op in ("round", "floor") for each in expression.walk())
    return len(expression.columns()) == 1 and not rounds


def _is_mixed_product(expression: Expression) -> bool:
    return expression.op == "product" and not is_on_one_axis(expression)


def _terms(expression: Expression, weight: float) -> Iterator[tuple[float, Expression]]:
    """Sums and constant factors are multiplied out."""
    pairs = (
        zip(expression.detail, expression.args, strict=True)
        if expression.op in ("sum", "product")
        else ()
    )
    if is_on_one_axis(expression):
        yield weight, expression
    elif expression.op == "sum":
        for sign, arg in pairs:
            yield from _terms(arg, -weight if sign == "-" else weight)
    elif (
        len(moving := [(s, arg) for s, arg in pairs if arg.op != "number"]) == 1
        and moving[0][0] == "*"
    ):
        ones = tuple(arg if arg.op == "number" else number(1) for arg in expression.args)
        yield from _terms(moving[0][1], weight * replace(expression, args=ones)({}))
    else:
        yield weight, expression


def _factors(expression: Expression, exponent: int) -> Iterator[tuple[float, Expression]]:
    if not _is_mixed_product(expression):
        yield exponent, expression
        return
    for sign, arg in zip(expression.detail, expression.args, strict=True):
        yield from _factors(arg, -exponent if sign == "/" else exponent)
