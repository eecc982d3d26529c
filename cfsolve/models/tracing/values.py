"""One cell of a traced table: an expression of the columns that the step was given."""

import datetime
import math
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from cfsolve.expression import EXTREMES, TESTS, Expression, number

LONGEST = 2000  # operations in one expression
NUMERIC = ("bool", "int64", "float64")
LABEL = "label"  # the dtype of text and categories, and the operator of any function of one
NEEDS_VALUES = "needs the values themselves"
# Gives the outcome of an `if`, while a function of one row is followed down each of its paths.
CHOOSER: ContextVar[Callable[[Value], bool] | None] = ContextVar("chooser", default=None)


class UntraceableError(Exception):
    """Says what the step does, as in "calls `rank`"."""


@dataclass(frozen=True, eq=False)
class Value(NDArrayOperatorsMixin):
    """`np.c_` and `np.asarray` give plain arrays of these, which is why they have operators."""

    expression: Expression
    dtype: str
    row: int | None = None  # None for a constant
    size: int = 1

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if not all(isinstance(each, Value) or np.isscalar(each) for each in args):
            return NotImplemented
        return operation(ufunc.__name__)(*map(value_of, args))

    def __getattr__(self, name: str) -> Any:
        if name not in OPERATIONS:  # on an array of objects, np.log calls each one's `log`
            raise AttributeError(name)
        return partial(OPERATIONS[name], self)

    def __bool__(self) -> bool:
        if choose := CHOOSER.get():
            return choose(self)
        raise UntraceableError(f"{NEEDS_VALUES}, to test one as `if` does")

    def __float__(self) -> float:
        raise UntraceableError(f"{NEEDS_VALUES}, to convert them as `np.asarray(X, float)` does")

    def __hash__(self) -> int:
        raise UntraceableError(f"{NEEDS_VALUES}, to look them up")

    @property
    def constant(self) -> float | None:
        return self.expression.detail if self.expression.op == "number" else None


def value_of(thing: Any) -> Value:
    if isinstance(thing, Value):
        return thing
    if thing is None:
        return Value(number(math.nan), "float64")
    if isinstance(thing, str | datetime.date):
        return Value(Expression(LABEL, detail=thing), LABEL)
    for dtype, types in zip(NUMERIC, _TYPES, strict=True):
        if isinstance(thing, types):
            return Value(number(thing), dtype)
    raise UntraceableError(f"computes with a {type(thing).__name__}")


_TYPES: tuple[Any, ...] = (bool | np.bool_, int | np.integer, float | np.floating)


def applied(op: str, *args: Value, detail: Any = None, dtype: str | None = None) -> Value:
    """Without a `dtype`, the result has the widest of its arguments'."""
    rows = {each.row for each in args} - {None}
    if len(rows) > 1:
        raise UntraceableError("looks across rows")
    if (size := 1 + sum(each.size for each in args)) > LONGEST:
        raise UntraceableError(f"takes over {LONGEST:,} operations for one column")
    expression = Expression(op, tuple(each.expression for each in args), detail)
    dtypes = {each.dtype for each in args}
    if others := sorted(dtypes - {*NUMERIC, LABEL}):
        raise UntraceableError(f"computes with a column of {others[0]} (convert it to float64)")
    if LABEL in dtypes or op == LABEL:
        expression = replace(expression, op=LABEL, detail=(op, detail))
        return Value(expression, dtype or LABEL, next(iter(rows), None), size)
    dtype = dtype or max(dtypes, key=NUMERIC.index)
    if not rows:
        return Value(number(expression({})), dtype)
    return Value(expression, dtype, rows.pop(), size)


def where(test: Value, then: Value, otherwise: Value) -> Value:
    dtypes = then.dtype, otherwise.dtype
    dtype = max(dtypes, key=NUMERIC.index) if set(dtypes) <= set(NUMERIC) else None
    if test.constant is not None:
        return then if test.constant else otherwise
    return applied("where", truth(test), then, otherwise, dtype=dtype)


def truth(x: Value) -> Value:
    return x if x.dtype == "bool" else negated(_test("==", x, value_of(0)))


def negated(x: Value) -> Value:
    return where(x, value_of(False), value_of(True))


def replaced(x: Value, old: Value, new: Value) -> Value:
    """With NaN for `old`, this fills a gap."""
    if old.row is not None:
        raise UntraceableError("replaces one column's values by looking in another")
    is_odd = old.constant is not None and not math.isfinite(old.constant)
    is_idle = x.dtype == "bool" or (x.dtype == LABEL and math.isinf(old.constant or 0))
    if (is_odd and is_idle) or (old.dtype == LABEL and x.dtype in NUMERIC):
        return x
    return applied("replace", x, old, new)


def filled(x: Value, new: Value) -> Value:
    return replaced(x, value_of(None), new)


def converted(x: Value, dtype: Any) -> Value:
    name = getattr(dtype, "__name__", str(dtype))
    name = {"int": "int64", "float": "float64", "double": "float64"}.get(name, name)
    if name == "bool":
        return truth(x)
    if x.dtype == LABEL and name in ("str", "object", *NUMERIC):
        return applied(LABEL, x, detail=name, dtype=name if name in NUMERIC else None)
    if x.dtype == "bool" and name in ("int8", "uint8", "int16", "int32", "float32"):
        return replace(x, dtype=name)
    if name not in NUMERIC or x.dtype not in NUMERIC:
        raise UntraceableError(f"converts {x.dtype} to {name} with `astype`")
    if (x.dtype, name) == ("float64", "int64"):
        return applied("trunc", x, dtype=name)
    return replace(x, dtype=name)


def rounded(x: Value, digits: int = 0) -> Value:
    """pandas leaves text as it is."""
    is_idle = x.dtype in ("bool", LABEL) or (x.dtype == "int64" and digits >= 0)
    return x if is_idle else applied("round", x, detail=int(digits))


def _test(op: str, *args: Value) -> Value:
    return applied(op, *args, dtype="bool")


def _either(a: Value, b: Value) -> Value:
    return where(a, value_of(True), truth(b))


def _both(a: Value, b: Value) -> Value:
    return where(a, truth(b), value_of(False))


def _arithmetic(sign: str, a: Value, b: Value) -> Value:
    if a.dtype == b.dtype == "bool" and sign in "+*":
        return _either(a, b) if sign == "+" else _both(a, b)
    op, first = ("sum", "+") if sign in "+-" else ("product", "*")
    result = applied(op, a, b, detail=(first, sign), dtype="float64" if sign == "/" else None)
    return _guarded(result) if sign == "*" and None not in (a.row, b.row) else result


def _guarded(x: Value) -> Value:
    """A product of integers can overflow."""
    return applied("whole", x) if x.dtype == "int64" else x


def _negative(x: Value) -> Value:
    return applied("sum", x, detail=("-",))


def _floor_divide(a: Value, b: Value) -> Value:
    if not b.constant or b.constant % 1:
        raise UntraceableError("calls `//` with a divisor that is not a fixed whole number")
    dtype = max(a.dtype, b.dtype, key=lambda each: each != "int64")
    return applied("floor", _arithmetic("/", a, b), dtype=dtype)


def _on_truths(name: str, function: Callable[..., Value], *args: Value) -> Value:
    if any(each.dtype != "bool" for each in args):
        raise UntraceableError(f"calls `{name}` on numbers")
    return function(*args)


def _is_infinite(x: Value) -> Value:
    return _test("==", applied("abs", x), value_of(math.inf))


def _sign(x: Value) -> Value:
    below = where(_test("<", x, value_of(0)), value_of(-1), applied("abs", x))
    return where(_test("<", value_of(0), x), value_of(1), below)


def _skipping_gaps(op: str, a: Value, b: Value) -> Value:
    return applied(op, filled(a, b), filled(b, a))


_REAL = ("log", "log1p", "log2", "log10", "exp", "sqrt")
_SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}
_LOGIC: dict[str, Any] = {"and": _both, "or": _either, "not": negated}

# By the name of NumPy's ufunc.
OPERATIONS: dict[str, Callable[..., Value]] = {
    **{name: partial(_arithmetic, sign) for name, sign in _SIGNS.items()},
    **{name: partial(applied, name, dtype="float64") for name in _REAL},
    **{f"{op}imum": partial(applied, op) for op in EXTREMES},
    **{f"f{op}": partial(_skipping_gaps, op) for op in EXTREMES},
    **{function.__name__: partial(_test, op) for op, function in TESTS.items()},
    **{f"logical_{name}": function for name, function in _LOGIC.items()},
    "bitwise_and": partial(_on_truths, "&", _both),
    "bitwise_or": partial(_on_truths, "|", _either),
    "invert": partial(_on_truths, "~", negated),
    "greater": lambda a, b: _test("<", b, a),
    "greater_equal": lambda a, b: _test("<=", b, a),
    "not_equal": lambda a, b: negated(_test("==", a, b)),
    "isinf": _is_infinite,
    "isfinite": lambda x: _test("<", applied("abs", x), value_of(math.inf)),
    "absolute": partial(applied, "abs"),
    "fabs": partial(applied, "abs", dtype="float64"),
    "negative": _negative,
    "sign": _sign,
    "positive": lambda x: x,
    "power": lambda a, b: _guarded(applied("**", a, b)),
    "square": lambda x: _guarded(applied("**", x, value_of(2))),
    "floor": partial(applied, "floor"),
    "ceil": lambda x: _negative(applied("floor", _negative(x))),
    "rint": rounded,
    "floor_divide": _floor_divide,
}


def operation(name: str) -> Callable[..., Value]:
    if name not in OPERATIONS:
        raise UntraceableError(f"calls `{name}`")
    return OPERATIONS[name]
