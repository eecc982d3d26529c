"""An expression of one column as a Move, where one describes it."""

import math
from dataclasses import replace

from cfsolve.expression import EXTREMES, TESTS, Expression
from cfsolve.models.steps import TINY, Move, below

# The least argument that gives a number, in float32 as well.
DOMAINS = {"log": TINY, "log2": TINY, "log10": TINY, "log1p": -1 + 2.0**-24, "sqrt": 0.0}


def move_of(expression: Expression, source: int, floor: float) -> Move | None:
    """The column is finite or a gap, and no plan takes it below `floor`."""
    if (edges := step_edges(expression)) is not None:
        return Move(source, "step", edges=edges)
    chain = _chain(expression, source, floor)
    return chain[0] if chain else None


def step_edges(expression: Expression) -> list[float] | None:
    """Where it jumps, if it reads the column only to compare it with numbers."""
    if expression.op == "column":
        return None
    others = [arg for arg in expression.args if arg.op != "number"]
    if expression.op in TESTS and len(others) == 1 and _is_copy(others[0]):
        limits = [arg.detail for arg in expression.args if arg.op == "number"]
        return [edge for x in limits if math.isfinite(x) for edge in (float(below(x)), x)]
    parts = [step_edges(arg) for arg in others]
    return None if None in parts else [edge for part in parts for edge in part or ()]


def _is_copy(expression: Expression) -> bool:
    return expression.op == "column" or (
        _keeps_numbers(expression) and _is_copy(expression.args[0])
    )


def _keeps_numbers(expression: Expression) -> bool:
    """Whether it replaces only a gap or an infinity."""
    if expression.op != "replace" or expression.args[2].op != "number":
        return False
    return not math.isfinite(expression.args[1].detail)


def _chain(expression: Expression, source: int, floor: float) -> tuple[Move, float] | None:
    """Monotone functions of one another, and the least value that they give for any number."""
    op, args = expression.op, expression.args
    if op == "column":
        return Move(source, "copy"), -math.inf
    moving = [arg for arg in args if arg.op != "number"]
    if len(moving) != 1 or (inner := _chain(moving[0], source, floor)) is None:
        return None
    (move, least), constants = inner, [arg.detail for arg in args if arg.op == "number"]
    if _keeps_numbers(expression):
        return inner
    if not all(map(math.isfinite, constants)):
        return None
    curve = replace(move, shape="curve")
    if op in DOMAINS:
        return (curve, -math.inf) if least >= DOMAINS[op] else _limited(move, DOMAINS[op], floor)
    if op in EXTREMES:
        return curve, (max if op == "max" else min)(least, *constants)
    if op in ("round", "floor", "trunc"):
        return curve, _at(expression, least)
    if op not in ("sum", "product"):
        return None
    sign = expression.detail[args.index(moving[0])]
    slope = _at(expression, 1.0) if op == "product" else -1.0 if sign == "-" else 1.0
    if sign == "/" or not 1e-6 <= abs(slope) <= 1e6:  # it must stay finite as far as it is read
        return None
    least = _at(expression, least) if slope > 0 else -math.inf
    # The rounding that a line allows for is that of one product and one sum.
    if move.shape == "curve" or move.offset or (op == "product" and move.slope != 1):
        return curve, least
    offset = _at(expression, 0.0)
    return replace(move, shape="affine", slope=slope * move.slope, offset=offset), least


def _limited(move: Move, least: float, floor: float) -> tuple[Move, float] | None:
    """A logarithm of x + c, if no plan leaves its domain. Otherwise its NaN may be a real plan."""
    if move.shape == "curve" or move.slope <= 0:
        return None
    low = (least - move.offset) / move.slope + 2.0**-24 * abs(move.offset / move.slope)
    if floor < low:
        return None
    return replace(move, shape="curve", limits=(low, math.inf)), -math.inf


def _at(expression: Expression, value: float) -> float:
    """With a number in the place of its one argument that is not one."""
    args = (
        arg if arg.op == "number" else Expression("number", (), value) for arg in expression.args
    )
    return float(replace(expression, args=tuple(args))({}))
