"""The target, in terms of what the real model reports."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.errors import ModelError, ScoringError, UsageError
from cfsolve.labels import find_class
from cfsolve.models import Model
from cfsolve.models.parts import kind
from cfsolve.models.scorecards.points import PointsTable, in_points
from cfsolve.problem.features import EXACT
from cfsolve.spec import Spec, find_label

SLACK = 1e-6  # by which rounding may take a probability beyond 0 or 1
SAMPLE = 256  # rows of data


@dataclass(frozen=True)
class Goal:
    """What a plan must reach: the target, with its edges moved in by the margin."""

    label: Any
    column: int | None  # the class's place among the outputs; None without a class
    at_least: float  # the target's own edges
    at_most: float
    is_bare: bool  # met when `predict` returns the class
    cutoff: float  # where a binary model's decision flips, in its output for the second class
    has_probabilities: bool
    by_largest: bool = False  # a function gives scores, so no cutoff applies: the largest wins
    in_points: bool = False
    margin: float = 0.0

    @classmethod
    def bind(cls, spec: Spec, model: Model, rows: Floats) -> Goal:
        """`rows` are the data's. A function may have to be tried on some to learn its classes."""
        target = spec.target
        if model.is_function and target.label is not None and _number_of(target.label) is None:
            _learn_labels(model, rows)
        classes = model.classes or model.labels
        is_bare = target.at_least is None and target.at_most is None
        column = _class_column(spec, model)
        has_probabilities = model.is_function or model.has_probabilities
        if column is not None and not is_bare and not has_probabilities:
            message = "The model gives no probabilities. Remove `at_least` and `at_most`."
            raise spec.error(("target",), message)
        return cls(
            label=column if column is None or classes is None else classes[column],
            column=column,
            at_least=-math.inf if target.at_least is None else target.at_least,
            at_most=math.inf if target.at_most is None else target.at_most,
            is_bare=is_bare,
            cutoff=0.5 if model.is_function else model.cutoff,
            has_probabilities=has_probabilities,
            in_points=getattr(model.parts.final, "unit", None) == "points",
            margin=target.margin,
        )

    @cached_property
    def alone(self) -> Goal:
        """The target without the margin. It decides whether a row needs a plan."""
        return replace(self, margin=0.0) if self.margin else self

    @cached_property
    def low(self) -> float:
        return _moved(self.at_least, self.margin)

    @cached_property
    def high(self) -> float:
        return _moved(self.at_most, -self.margin)

    @cached_property
    def edge(self) -> float:
        """For a bare class of two: the cutoff, moved toward that class by the margin."""
        return _moved(self.cutoff, self.margin if self.column else -self.margin)

    def check_margin(self, spec: Spec, classes: int) -> None:
        """Refuse a margin that no prediction can clear."""
        low, high = self.low, self.high
        if self.column is not None and self.has_probabilities:
            if self.is_bare and classes == 2:
                low = self.edge if self.column else 1 - self.edge
            elif self.is_bare:
                low = self.margin
            low, high = max(low, 0.0), min(high, 1.0)
        if self.margin and low > high:
            raise spec.error(
                ("target", "margin"),
                f"No prediction can clear {self.alone} by {self.margin:g}. Give a smaller margin, "
                "in the units of the model's output.",
            )

    def tried_on(self, model: Model, rows: Floats) -> Goal:
        """This goal, once the data has shown whether the model's outputs are probabilities."""
        may_be_scores = not kind(model.parts.final).startswith("sklearn.")
        if self.column is None or not self.has_probabilities or not may_be_scores:
            return self
        rows = rows[:: -(-len(rows) // SAMPLE)]
        try:
            outputs = model.outputs(model.schema.frame(rows))
        except ModelError:  # each row reports its own failure, and `complete` checks the others
            return self
        named = [str(label) for label in model.labels or ()][self.column : self.column + 1]
        if model.labels and not {str(self.label), f"LABEL_{self.label}"}.intersection(named):
            raise ModelError(
                f"The function's classes have names: {', '.join(map(repr, model.labels))}. "
                "Give one of those as the target's `class`."
            )
        if self.is_bare and outputs.shape[1] > 1 and not _are_probabilities(outputs):
            return replace(self, has_probabilities=False, by_largest=model.is_function)
        self._require_probabilities(outputs)
        return self

    def _require_probabilities(self, outputs: Floats) -> None:
        if self.column is not None and self.has_probabilities and not _are_probabilities(outputs):
            worst = outputs.flat[np.nanargmax(np.abs(outputs - 0.5))]
            raise ModelError(
                f"The target needs a probability, but the model returned {worst:g}. Give a model "
                "or function that returns probabilities (scipy.special.softmax or expit turns "
                "logits into them), or a function of one score and a target without `class`."
            )

    @property
    def quantity(self) -> str:
        if self.column is None:
            return "points" if self.in_points else "prediction"
        return f"{'P' if self.has_probabilities else 'score'}({self.label})"

    def __str__(self) -> str:
        if self.margin:
            return f"{self.alone}, with a margin of {self.margin:.15g}"
        if self.is_bare:
            return f"class {self.label}"
        low, high = (f"{edge:.15g}" for edge in (self.low, self.high))
        if self.high == math.inf:
            return f"{self.quantity} ≥ {low}"
        return (
            f"{self.quantity} ≤ {high}"
            if self.low == -math.inf
            else f"{low} ≤ {self.quantity} ≤ {high}"
        )

    def complete(self, outputs: Floats) -> Floats:
        """A function's outputs with one column for each class, or just one without a class."""
        columns = outputs.shape[1]
        if self.column is None and columns > 1:
            raise ModelError(
                f"The model returns {columns} columns. Name one with `class` in the spec's target."
            )
        if self.column is not None and self.column >= max(columns, 2):
            raise ModelError(
                f"The target asks for class {self.column}, but the model's classes are 0 to "
                f"{max(columns, 2) - 1}."
            )
        self._require_probabilities(outputs)
        if self.column is not None and columns == 1:
            return np.hstack([1 - outputs, outputs])
        return outputs

    def prediction(self, outputs: Floats) -> Floats:
        return outputs[:, self.column or 0]

    def shortfall(self, outputs: Floats) -> Floats:
        """The miss where that is positive; elsewhere, minus the room to spare."""
        prediction = self.prediction(outputs)
        if not self.is_bare:
            return np.maximum(self.low - prediction, prediction - self.high)
        if outputs.shape[1] == 2 and not self.by_largest:
            return (self.edge - outputs[:, 1]) * (1 if self.column else -1)
        return np.delete(outputs, self.column or 0, axis=1).max(axis=1) - prediction + self.margin


def as_asked(estimator: Any, data: pd.DataFrame, spec: Spec) -> Any:
    """The model that a spec is about: without a class, a Scorecard is asked for its points."""
    if isinstance(estimator, PointsTable):
        named = () if spec.features == "all" else spec.features
        estimator.check_codes(data, [str(name) for name in named if spec.entry(name).special])
    edges = spec.target.at_least, spec.target.at_most
    return in_points(estimator, edges) if spec.target.label is None else estimator


def _moved(edge: float, by: float) -> float:
    """In decimal arithmetic, so that 0.3 clears 0.1 by 0.2."""
    return float(EXACT.add(Decimal(repr(float(edge))), Decimal(repr(by)))) if by else edge


def _are_probabilities(outputs: Floats) -> bool:
    return not (np.abs(outputs - 0.5) > 0.5 + SLACK).any()


def _number_of(label: Any) -> int | None:
    return int(str(label)) if str(label).isdecimal() else find_label(label, range(2))


def _learn_labels(model: Model, rows: Floats) -> None:
    for row in rows[:: -(-len(rows) // 8)]:
        with suppress(ScoringError):
            model.unchecked_outputs(model.schema.frame(row[None]))
            return


def _class_column(spec: Spec, model: Model) -> int | None:
    label, path = spec.target.label, ("target", "class")
    classes = model.classes or model.labels
    if model.is_function and classes is None:
        if label is not None and _number_of(label) is None:
            raise spec.error(path, f"A function's classes are 0, 1, ..., not {label!r}.")
        return None if label is None else _number_of(label)
    if classes is None:
        if label is not None:
            message = "The model is a regressor. Remove this, and give `at_least` or `at_most`."
            raise spec.error(path, message)
        return None
    if label is None:
        listed = ", ".join(map(repr, classes))
        message = f"The model is a classifier. Add `class`, one of {listed}."
        if kind(model.estimator) == "optbinning.Scorecard":
            message += " For a score in points, give an edge that no probability has."
        raise spec.error(("target",), message)
    try:
        return find_class(label, classes)
    except UsageError as fault:
        raise spec.error(path, str(fault)) from None
