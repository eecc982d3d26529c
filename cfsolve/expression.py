"""Arithmetic on columns, as a tree that is evaluated in float64 and never run as Python."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

OPERATORS: dict[str, Any] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
FUNCTIONS: dict[str, Any] = {
    "abs": np.abs,
    "log": np.log,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "floor": np.floor,
}
EXTREMES: dict[str, Any] = {"min": np.minimum, "max": np.maximum}
# The rest are known only to a model's traced steps. A test gives 1 or 0.
LOGARITHMS: dict[str, Any] = {"log2": np.log2, "log10": np.log10}
TESTS: dict[str, Any] = {"<": np.less, "<=": np.less_equal, "==": np.equal, "isnan": np.isnan}
_OTHERS: dict[str, Any] = {
    **FUNCTIONS,
    **LOGARITHMS,
    "**": np.power,
    "trunc": np.trunc,
    "whole": np.positive,
    "where": np.where,
    "replace": lambda x, old, new: np.where(np.isnan(x) if np.isnan(old) else x == old, new, x),
}


@dataclass(frozen=True)
class Expression:
    """`op`, and what `detail` holds for it:

    number          its value
    column, old     the column, as it is in a plan and as it was in the row
    sum, product    the sign before each argument: + or -, and * or /
    round           the digits

    The others need none. The arguments of `where` are a test and its two outcomes, and those of
    `replace` a value, a number (or NaN), and what takes that number's place. `whole` is its
    argument, which the model computes in 64-bit integers.
    """

    op: str
    args: tuple[Expression, ...] = ()
    detail: Any = None

    def walk(self) -> Iterator[Expression]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    def columns(self, op: str = "") -> tuple[Any, ...]:
        """The columns that it reads, each once: all, or only as "column" or as "old"."""
        return self._columns[op]

    @cached_property
    def _columns(self) -> dict[str, tuple[Any, ...]]:
        ops = ("", "column", "old")
        if self.op in ("column", "old"):
            return {op: (self.detail,) * (op in ("", self.op)) for op in ops}
        found = [arg._columns for arg in self.args]
        return {op: tuple({name: 0 for each in found for name in each[op]}) for op in ops}

    def renamed(self, name: Callable[[Any], Hashable]) -> Expression:
        if self.op in ("column", "old"):
            return replace(self, detail=name(self.detail))
        return replace(self, args=tuple(arg.renamed(name) for arg in self.args))

    def of(self, columns: Any) -> Expression:
        """With the expression `columns[name]` in the place of each column."""
        if self.op == "column":
            return columns[self.detail]
        return replace(self, args=tuple(arg.of(columns) for arg in self.args))

    def __call__(self, new: Any, old: Any = None) -> Any:
        """Its value, where `new[column]` and `old[column]` give numbers or arrays."""
        with np.errstate(all="ignore"):
            return self._value(new, new if old is None else old)

    def _value(self, new: Any, old: Any) -> Any:
        op = self.op
        if op == "number":
            return np.float64(self.detail)
        if op in ("column", "old"):
            return (new if op == "column" else old)[self.detail]
        first, *rest = (arg._value(new, old) for arg in self.args)
        if op in ("sum", "product"):
            total = -first if self.detail[0] == "-" else first
            for sign, value in zip(self.detail[1:], rest, strict=True):
                total = OPERATORS[sign](total, value)
            return total
        if op in EXTREMES:
            return reduce(EXTREMES[op], rest, first)
        if op in TESTS:
            return TESTS[op](first, *rest) * 1.0
        return np.round(first, self.detail) if op == "round" else _OTHERS[op](first, *rest)


def number(value: float) -> Expression:
    return Expression("number", detail=float(value))


def column(name: Hashable) -> Expression:
    return Expression("column", detail=name)


def joined(left: Expression, sign: str, right: Expression) -> Expression:
    """left + right, and likewise for -, * and /."""
    op, first = ("sum", "+") if sign in "+-" else ("product", "*")
    return Expression(op, (left, right), (first, sign))
