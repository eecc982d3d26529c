"""All of a model's own steps: for each column that one puts out, a Move or a derived column."""

import copy
import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.expression import Expression, column, number
from cfsolve.models.parts import Parts, kind, members, refusal
from cfsolve.models.quiet import NO_WARNINGS
from cfsolve.models.reading import numbers
from cfsolve.models.signals import TRACED, Signal, Stage, Table, Trace, Traced, follow, start
from cfsolve.models.steps import Move
from cfsolve.models.tracing.outputs import (
    check_outputs,
    is_arithmetic,
    traced_outputs,
)
from cfsolve.models.tracing.own import RELATIVE, is_own
from cfsolve.models.tracing.shapes import move_of, step_edges
from cfsolve.models.tracing.values import LONGEST, UntraceableError, Value

SAMPLE_ROWS = 64


class Tracer(Trace):
    """Notes on each own step what it does, for `follow` to find. It needs a copy of the model."""

    def __init__(self, run: Callable[[Stage], Any], floors: Sequence[float]) -> None:
        """`run` takes some rows up to a stage. No plan takes a feature below its floor."""
        super().__init__()
        self._run, self._floors = run, floors
        self.derived: list[tuple[str, Value]] = []  # the features after the raw ones
        self.steps: list[Any] = []
        self.strict: set[int] = set()  # features that a step refuses to make infinite
        self.labelled: list[tuple[Any, Signal]] = []  # what a step reads as a category
        self._formulas: dict[tuple[Stage, int], Callable[[], Expression | None]] = {}

    def trace(self, parts: Parts, features: Sequence[int | None]) -> None:
        with NO_WARNINGS, np.errstate(all="ignore"):
            for member in members(parts):
                follow(member, features, self)

    def side_by_side(self, step: Any, table: Table, stage: Stage) -> list[Signal | None] | None:
        step.n_jobs = None  # derived columns are put in by this thread
        return super().side_by_side(step, table, stage)

    def step(self, step: Any, table: Table, stage: Stage) -> Table:
        if is_own(step):
            try:
                self._note(step, table, stage)
            except UntraceableError as reason:
                name = getattr(getattr(step, "func", None), "__name__", None)
                raise refusal(
                    step, f"{f'its function {name}' if name else 'it'} {reason}"
                ) from None
        result = super().step(step, table, stage)
        for i, move in enumerate(() if is_own(step) else self.visits[-1][1]):
            signal: Any = (table.signals or ())[move.source]
            formula = partial(self._after_move, step, table.stage, signal, move, i)
            self._formulas[stage, i] = cache(formula)
            if move.shape == "encode" and signal:
                self.labelled.append((step, signal))
        return result

    def _note(self, step: Any, table: Table, stage: Stage) -> None:
        signals: Sequence[Any] = table.signals or ()
        is_strict = kind(step) == RELATIVE and step.fill_value is None
        if is_strict:  # it would raise at a divisor of 0, whatever is put in for the quotient
            step.fill_value = math.inf
        sample = self._sample(table.stage)
        if not all(signals) or sample.shape[1:] != (len(signals),):
            raise UntraceableError("follows a step that cannot be read")
        outputs = traced_outputs(step, sample, table.handed_on)
        check_outputs(lambda rows: step.transform(table.handed_on(rows)), sample, outputs)
        real = self._sample(stage)
        if np.shape(real)[1:] != (len(outputs),):
            raise UntraceableError("gives other columns than its traced arithmetic does")
        names = real.columns.tolist() if isinstance(real, pd.DataFrame) else None
        moves, derived = [], dict[int, int]()
        for i, value in enumerate(outputs):
            formula = cache(partial(self._composed, value, signals))
            self._formulas[stage, i] = formula
            if (move := self._move(step, value, signals)) is None:
                move = Move(len(signals) + len(derived), "copy")
                derived[i] = self._derive(names[i] if names else f"column {i}", value, formula())
            moves.append(move)
        traced = Traced(moves, derived, names)
        if repr(getattr(step, TRACED, traced)) != repr(traced):
            raise UntraceableError("is used in two places; give each a copy of its own")
        self.steps += [] if hasattr(step, TRACED) else [step]
        self.strict |= set(derived.values() if is_strict else ())
        vars(step)[TRACED] = traced

    def _sample(self, stage: Stage) -> Any:
        try:
            return self._run(stage)
        except Exception as error:  # the user's own code
            raise UntraceableError(f"fails on rows of the data. {error}".rstrip(".")) from error

    def _move(self, step: Any, value: Value, signals: Sequence[Signal]) -> Move | None:
        expression, sources = value.expression, value.expression.columns()
        if not sources:
            return Move(0, "step")
        i, signal = sources[0], signals[sources[0]]
        if expression.op == "column":
            return Move(i, "copy")
        if not is_arithmetic(value):
            if len(sources) > 1:
                raise UntraceableError("combines a category with another column")
            if (edges := step_edges(expression)) is not None:  # it names bands of a number
                return Move(i, "step", edges=edges)
            self.labelled.append((step, signal))
            return Move(i, "copy" if _fills_only(expression) else "step")
        if len(sources) > 1:
            return None
        if signal.feature >= len(self._floors):  # unlike a raw column, it can be infinite
            return None if self._formula(signal) else move_of(expression, i, -math.inf)
        if signal.shape == "step":
            return Move(i, "step")
        floor = self._floors[signal.feature] if signal.shape == "copy" else -math.inf
        return move_of(expression, i, floor)

    def _derive(self, name: Any, value: Value, expression: Expression | None) -> int:
        if expression is None:
            raise UntraceableError("computes with columns that are already scaled or encoded")
        if sum(1 for _ in expression.walk()) > LONGEST:
            raise UntraceableError(f"takes over {LONGEST:,} operations for one column")
        known = [repr(each.expression) for _, each in self.derived]
        if repr(expression) not in known:
            known.append(repr(expression))
            self.derived.append((f"{name} (derived {len(known)})", Value(expression, value.dtype)))
        return len(self._floors) + known.index(repr(expression))

    def _formula(self, signal: Signal) -> Expression | None:
        """A signal as an expression of raw features, to the last bit."""
        if signal.stage is start:
            return column(signal.feature)
        formula = self._formulas.get((signal.stage, signal.column))
        return formula() if formula else None

    def _composed(self, value: Value, signals: Sequence[Signal]) -> Expression | None:
        inner = {i: self._formula(signals[i]) for i in value.expression.columns()}
        is_known = all(inner.values()) and (is_arithmetic(value) or not value.expression.args)
        return value.expression.of(inner) if is_known else None

    def _after_move(
        self, step: Any, before: Stage, signal: Signal, move: Move, place: int
    ) -> Expression | None:
        """The formula of a column that a library's step copies, fills, caps or gives to NumPy."""
        if (formula := self._formula(signal)) is not None and move.caps:
            low, high = map(number, move.caps)
            return Expression("max", (Expression("min", (formula, high)), low))
        if formula is None or len(move.edges):
            return None
        if move.shape == "curve" and kind(step) == "sklearn.FunctionTransformer":
            return traced_outputs(step, self._sample(before))[place].expression.of(
                {move.source: formula}
            )
        if move.shape != "copy":
            return None
        table = copy.copy(self._sample(before))
        if isinstance(table, pd.DataFrame):
            table.isetitem(move.source, np.full(len(table), np.nan))
        else:
            table = np.where(np.arange(table.shape[1]) == move.source, np.nan, table)
        try:
            fill = numbers(step.transform(table), [place])[0, 0]
        except Exception:  # it takes no gap, so no row with one gets further
            return formula
        if math.isnan(fill):
            return formula
        return Expression("replace", (formula, number(math.nan), number(fill)))


def with_traces(parts: Parts, features: Sequence[int | None], sample: Any) -> Parts:
    """A model's parts, with as many of its own steps traced as can be."""
    try:
        parts = copy.deepcopy(parts)
    except Exception:  # whatever a part of the user's own raises
        return parts
    Tracer(lambda stage: stage(sample.copy()), [-math.inf] * sample.shape[1]).trace(parts, features)
    return parts


def _fills_only(expression: Expression) -> bool:
    """Whether a function of a category leaves its labels as they are."""
    if expression.detail in (("replace", None), ("label", "object")):
        old = expression.args[1].detail if len(expression.args) > 1 else math.nan
        return old != old and _fills_only(expression.args[0])
    return expression.op == "column"
