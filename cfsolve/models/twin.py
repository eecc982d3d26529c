"""Reading a model that has steps of its own.

Its *twin* takes each derived column as one more input, in place of what the step computes. Every
column inside the twin then depends on one input, so it is read like any other model.
"""

import copy
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.errors import ModelError
from cfsolve.expression import TESTS, Expression
from cfsolve.models.check import disagrees
from cfsolve.models.cutter import Cutter
from cfsolve.models.derived import REACH, Beyond, Derived
from cfsolve.models.model import Model
from cfsolve.models.parts import refusal, take_apart
from cfsolve.models.score import Score
from cfsolve.models.signals import TRACED
from cfsolve.models.tracing.tracer import SAMPLE_ROWS, Tracer
from cfsolve.tables.column import Column
from cfsolve.tables.schema import Schema

REJECTIONS = 12  # tried in each check, at one call each
_FRAME: ContextVar[pd.DataFrame | None] = ContextVar("frame", default=None)


class Twin(Model):
    def __init__(self, model: Model, data: pd.DataFrame, floors: Sequence[float] | None) -> None:
        vars(self).update(vars(model))
        self.estimator = self._quiet = copy.deepcopy(model._quiet)
        self.parts, self._raw = take_apart(self.estimator), len(model.schema.columns)
        rows, _ = model.schema.encode(data)
        lows = np.fmin.reduce(rows, axis=0, initial=np.inf)
        sample = model.schema.frame(_usual(rows, model))
        tracer = Tracer(
            partial(model.call, frame=sample),
            (lows if floors is None else np.minimum(lows, floors)).tolist(),
        )
        tracer.trace(self.parts, model.inputs.features)
        if tracer.faults:
            raise tracer.faults[0]
        self.derived = [_derived(model, name, each.expression) for name, each in tracer.derived]
        columns = [
            Column(each.name, np.dtype(float), (0.0, 1.0) if _is_flag(each.expression) else None)
            for each in self.derived
        ]
        self.schema = Schema([*model.schema.columns, *columns], model.schema.is_sparse)
        self.known = (*model.known, *(np.ones(2, bool) if x.levels else None for x in columns))
        for step, signal in tracer.labelled:
            if (
                signal.shape != "step"
                and (own := self.schema.columns[signal.feature]).levels is None
            ):
                raise refusal(step, f"it takes the numbers in {own.name!r} for labels")
        for step in tracer.steps:
            places = getattr(step, TRACED).derived
            vars(step)["transform"] = partial(_put_in, step.transform, places, tracer.strict)
        self.data = data[list(model.schema.names)].copy()
        for each in self.derived:
            values = each.values(rows)
            self.data[each.name] = np.where(np.abs(values) <= REACH, values, np.nan)

    def call(self, method: Callable[[Any], Any], frame: pd.DataFrame) -> Any:
        token = _FRAME.set(frame)
        try:
            return super().call(method, frame.iloc[:, : self._raw])
        finally:
            _FRAME.reset(token)


def _usual(rows: Floats, model: Model) -> Floats:
    """Some rows, those with no gap and no unknown category first."""
    is_odd = np.isnan(rows).any(axis=1)
    for j, known in enumerate(model.known):
        if known is not None and len(known):
            is_odd |= ~known[np.nan_to_num(rows[:, j]).astype(int)]
    return (rows if is_odd.all() else rows[~is_odd])[:SAMPLE_ROWS]


def _derived(model: Model, name: str, expression: Expression) -> Derived:
    levels = {}
    for j in expression.columns():
        if (labels := (column := model.schema.columns[j]).levels) is not None:
            if not all(isinstance(each, int | float) for each in labels):
                raise refusal(model.estimator, f"it computes with the category {column.name!r}")
            levels[j] = np.array([*labels, np.nan], dtype=float)
    return Derived(name, expression, levels)


def _is_flag(expression: Expression) -> bool:
    if expression.op == "where":
        return all(map(_is_flag, expression.args[1:]))
    return expression.op in TESTS or (expression.op == "number" and expression.detail in (0, 1))


def _put_in(transform: Any, places: dict[int, int], strict: set[int], table: Any) -> Any:
    """A step's output, with the twin's inputs for its derived columns."""
    result, frame = transform(table), _FRAME.get()
    if frame is None or not places:
        return result
    is_frame = isinstance(result, pd.DataFrame)
    result = result.copy() if is_frame else result.astype(np.result_type(result, float))
    for i, j in places.items():
        values = frame.iloc[:, j].to_numpy()
        if j in strict and np.isinf(values).any():
            raise ValueError("it divides by zero")
        if is_frame:
            result.isetitem(i, values)
        else:
            result[:, i] = values
    return result


def with_derived(score: Score, twin: Twin, model: Model) -> Score:
    """The twin's score as the model's own, held against the model."""
    cutter, first = Cutter(twin, twin.data, (), prefer_whole=False), len(model.schema.columns)
    derived = tuple(
        replace(
            each,
            takes_gap=_accepts(cutter, j, np.nan),
            beyond=(_beyond(score, cutter, j, -1), _beyond(score, cutter, j, 1)),
        )
        for j, each in enumerate(twin.derived, first)
    )
    model.minded = [j for j in twin.minded if j < first]
    score = replace(score, derived=derived)
    if derived:
        _check(score, model, cutter)
    return score


def _is_scored(model: Model, row: Floats) -> bool:
    with suppress(ModelError):
        model.outputs(model.schema.frame(row[None]))
        return True
    return False


def _accepts(cutter: Cutter, j: int, value: float) -> bool:
    return _is_scored(cutter.model, cutter.snapped(cutter.rows_with({j: np.array([value])}))[0])


def _beyond(score: Score, cutter: Cutter, j: int, side: int) -> Beyond:
    if not cutter.is_number[j]:
        return "same"
    limit = side * (score.high if side > 0 else score.low)[j]
    tried = [np.inf] if limit >= REACH else [np.inf, np.floor(limit) + 1, limit + 2 + abs(limit)]
    if not any(_accepts(cutter, j, side * value) for value in tried):
        return "rejected"
    if limit < REACH:
        return "unread"
    rows = np.repeat(cutter.plain_rows()[None], 2, axis=0)
    rows[:, :, j] = [[side * np.inf], [side * REACH]]
    with suppress(ModelError):
        infinite, large = (cutter.model.outputs(cutter.frame(each)) for each in rows)
        if np.array_equal(infinite, large):
            return "same"
    return "unread"


def _check(score: Score, model: Model, cutter: Cutter) -> None:
    """On rows of data, and with zeros and gaps in the columns that derived ones read."""
    random, raw = np.random.default_rng(0), len(model.schema.columns)
    plain = cutter.plain_rows()[:, :raw]
    read = sorted({j for each in score.derived for j in each.expression.columns()})
    is_read = np.isin(np.arange(raw), read) & cutter.is_number[:raw]
    for odd in (plain, 0.0, np.nan):
        rows = np.where(is_read & (random.random(plain.shape) < 0.3), odd, plain)
        is_outside = ((rows < score.low[:raw]) | (rows > score.high[:raw])).any(axis=1)
        rows = rows[~is_outside & ~score.has_derived(rows, "unread")]
        is_rejected = score.has_derived(rows, "rejected")
        if any(_is_scored(model, row) for row in rows[is_rejected][:REJECTIONS]):
            raise refusal(model.estimator, "it scores rows for which its traced steps fail")
        rows = rows[~is_rejected]
        try:
            outputs = model.outputs(model.schema.frame(rows))
        except ModelError:
            if odd is plain:
                raise
            continue
        if len(rows) and disagrees(score, rows, outputs, None).any():
            raise refusal(model.estimator, "its traced steps differ from its own predictions")
