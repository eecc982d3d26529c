"""Following each raw feature through the preprocessing, without calling it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from cfsolve.errors import UnreadableModelError
from cfsolve.models.libraries import adapter_of
from cfsolve.models.parts import Parts, flatten, kind, own_encoder
from cfsolve.models.steps import VECTORIZERS, Move
from cfsolve.tables.containers import backend_of

Stage = Callable[[Any], Any]  # from the model's input to a table somewhere inside the model
TRACED = "_cfsolve_traced"  # the attribute that holds a Traced, in a copy of the step
_WORD_MIXERS = ("sklearn.TfidfTransformer", "sklearn.TruncatedSVD")


@dataclass(frozen=True, eq=False)
class Signal:
    """A column inside the model, which depends on one raw feature. Shapes are as in Move."""

    feature: int
    stage: Stage
    column: int  # its place in the stage's table
    shape: Literal["copy", "affine", "curve", "step"] = "copy"
    slope: float = 1.0
    offset: float = 0.0
    size: float = 0.0  # `offset` had nothing cancelled, which is what rounding grows with
    depth: int = 0  # how many steps have done arithmetic on it
    is_raw: bool = True  # every number or label is still the feature's own
    caps: tuple[float, float] | None = None  # a curve that is the line of the clipped feature

    def then(self, move: Move, stage: Stage, column: int) -> Signal:
        is_line = move.shape in ("copy", "affine") and not len(move.edges)
        caps = move.caps if self.shape == "copy" else self.caps if is_line else None
        moved = replace(self, stage=stage, column=column, caps=caps)
        if move.shape == "copy":
            return replace(moved, shape="affine") if move.edges and self.shape == "copy" else moved
        moved = replace(moved, is_raw=False, depth=self.depth + 1)
        if self.shape == "step" or move.shape in ("step", "encode"):
            return replace(moved, shape="step")
        if "curve" in (self.shape, move.shape) and not caps:
            return replace(moved, shape="curve")
        return replace(
            moved,
            shape="curve" if caps else "affine",
            slope=move.slope * self.slope,
            offset=move.slope * self.offset + move.offset,
            size=abs(move.slope) * self.size + abs(move.offset),
        )


@dataclass(frozen=True)
class Table:
    """The columns at some point of the model. `signals` is None after a step that is unreadable."""

    stage: Stage
    signals: Sequence[Signal | None] | None
    names: list[Any] | None = None  # after a user's own step, which hands on any column it gets
    is_vector: bool = False  # a ColumnTransformer's one column, if it was not named in a list

    def handed_on(self, columns: Any) -> Any:
        """What `stage` gives, as the next step gets it."""
        if not self.is_vector:
            return columns
        return columns[columns.columns[0]] if hasattr(columns, "columns") else columns[:, 0]


class Traced(NamedTuple):
    """What a user's own step does. A Move whose source is past its inputs is a derived column."""

    moves: list[Move]
    derived: dict[int, int]  # by place among its outputs, the feature that stands for it
    names: list[Any] | None


@dataclass
class Trace:
    """What the steps do, in the order in which they run."""

    visits: list[tuple[Table, list[Move]]] = field(default_factory=list)  # each step's input
    texts: list[tuple[Any, int]] = field(default_factory=list)  # each vectorizer, with its feature
    faults: list[UnreadableModelError] = field(default_factory=list)

    def through(self, steps: Sequence[Any], table: Table) -> Table:
        for step in steps:
            if table.signals is None:
                break
            stage = _after(table, step)
            if kind(step) in ("sklearn.ColumnTransformer", "sklearn.FeatureUnion"):
                table = Table(stage, self.side_by_side(step, table, stage))
                continue
            try:
                table = self.step(step, table, stage)
            except UnreadableModelError as fault:
                self.faults.append(fault)
                return Table(stage, None)
        return table

    def step(self, step: Any, table: Table, stage: Stage) -> Table:
        signals, names = table.signals or (), None
        if kind(step) in VECTORIZERS:
            self.texts += [(step, each.feature) for each in signals if each]
        if kind(step) in _WORD_MIXERS and _are_of_one_feature(signals):
            moves = [Move(0, "step")] * len(getattr(step, "components_", signals))
        elif (traced := getattr(step, TRACED, None)) is None:
            moves = adapter_of(step).moves(step, len(signals))
        else:
            moves, names = traced.moves, traced.names
            made = [Signal(j, stage, i, is_raw=False) for i, j in traced.derived.items()]
            signals = [*signals, *made]
        self.visits.append((table, moves))
        return Table(stage, _moved(signals, moves, stage), names)

    def side_by_side(self, step: Any, table: Table, stage: Stage) -> list[Signal | None] | None:
        joined: list[Signal | None] = []
        for name, transformer, branch in _branches(step, table):
            signals = self.through(flatten(transformer), branch).signals
            if signals is None:
                if not hasattr(step, "output_indices_"):
                    return None
                place = step.output_indices_[name]
                signals = [None] * (place.stop - place.start)
            weight = (step.transformer_weights or {}).get(name)
            if weight is not None:
                moves = [Move(i, "affine", weight) for i in range(len(signals))]
                signals = _moved(signals, moves, stage, first=len(joined))
            joined += signals
        return joined


def _are_of_one_feature(signals: Sequence[Signal | None]) -> bool:
    """Whether all are constant in each cell of one feature. Then so is any mixture of them."""
    features = {each.feature if each and each.shape == "step" else None for each in signals}
    return len(features) == 1 and None not in features


def _moved(
    signals: Sequence[Signal | None], moves: list[Move], stage: Stage, first: int = 0
) -> list[Signal | None]:
    sources = ((signals[move.source], move) for move in moves)
    return [each and each.then(move, stage, i) for i, (each, move) in enumerate(sources, first)]


def _after(table: Table, step: Any) -> Stage:
    return lambda given: step.transform(table.handed_on(table.stage(given)))


def _branches(step: Any, table: Table) -> list[tuple[str, Any, Table]]:
    if kind(step) == "sklearn.FeatureUnion":
        return [(name, each, table) for name, each in step.transformer_list if each != "drop"]
    single = {name for name, _, given in step.transformers_ if np.isscalar(given)}
    return [
        (name, transformer, _some_columns(step, table, places, name in single))
        for name, transformer, places in selections(step)
    ]


def selections(step: Any) -> list[tuple[str, Any, list[int]]]:
    """The transformers that a ColumnTransformer runs, each with the places of its columns."""
    places = step._transformer_to_input_indices
    return [
        (name, transformer, list(places[name]))
        for name, transformer, _ in step.transformers_
        if transformer != "drop" and len(places[name])
    ]


def _some_columns(step: Any, table: Table, places: list[int], is_vector: bool) -> Table:
    from sklearn.utils import _safe_indexing

    def stage(given: Any) -> Any:
        whole = table.stage(given)
        if hasattr(step, "feature_names_in_") and hasattr(whole, "columns"):
            names = step.feature_names_in_[places].tolist()
            return whole.select(names) if backend_of(whole) else whole[names]
        return _safe_indexing(whole, places, axis=1)

    found = places
    names = getattr(step, "feature_names_in_", None)
    if table.names and names is not None and set(names[places]) <= set(table.names):
        found = [table.names.index(name) for name in names[places]]
    return Table(
        stage, table.signals and [table.signals[place] for place in found], None, is_vector
    )


def start(table: Any) -> Any:
    return table


def follow(
    parts: Parts, features: Sequence[int | None], trace: Trace | None = None
) -> tuple[Trace, Table]:
    """Trace the steps, up to the table that the final estimator works on.

    `features` has the feature behind each column that the model was fitted on, or None if dropped.
    """
    signals = [None if j is None else Signal(j, start, j) for j in features]
    steps = [*parts.steps, *own_encoder(parts.final)]
    trace = trace or Trace()
    return trace, trace.through(steps, Table(start, signals))
