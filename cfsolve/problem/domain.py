"""A model, a table and a spec, bound together. Nothing here depends on the row."""

import math
import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.display.names import DisplayNames
from cfsolve.errors import DataError, ModelError, UnreadableModelError, UsageError, suggest
from cfsolve.models import Model, as_frame, load_model, read
from cfsolve.models.parts import kind
from cfsolve.models.score import Link, Score, Trees
from cfsolve.problem.binding import bind_features, driver_order, find_column, mentioned
from cfsolve.problem.conditions import checked_conditions
from cfsolve.problem.features import Axis, Category, Feature, Number
from cfsolve.problem.forest import LeafValues
from cfsolve.problem.formulas import in_order
from cfsolve.problem.goal import Goal, as_asked
from cfsolve.problem.naming import bind_labels
from cfsolve.problem.neighbors import Neighbors
from cfsolve.problem.one_hot import group_rules
from cfsolve.problem.rules import BoundRule, bind_rules
from cfsolve.problem.widening import unread_spec
from cfsolve.spec import Spec, find_label, load_spec
from cfsolve.tables.column import Column
from cfsolve.tables.given import Layout, layout_of
from cfsolve.tables.schema import Schema


class Domain:
    def __init__(self, model: Model, data: pd.DataFrame, spec: Spec) -> None:
        """If the model cannot be read exactly, the score is 0 and `unread` says why."""
        if data.empty:
            raise DataError("The data has no rows. Scales and bounds come from it; give some.")
        self.model, self.spec = model, spec
        self.inputs = len(model.schema.columns)
        self.schema = _schema(model, data, spec)
        self.data, _ = self.schema.encode(data)
        self.table = data
        inputs = self.data[:, : self.inputs]
        self.goal = Goal.bind(spec, model, inputs).tried_on(model, inputs)
        self.goal.check_margin(spec, len(model.classes or model.labels or ()))
        self.features = bind_features(spec, self.schema.columns, self.data, model.known)
        self.formulas = in_order(spec, {}, self.features)
        self.measured: tuple[int, ...] = ()  # formulas whose value a question is about
        self.rules = bind_rules(spec, self.features)
        self.rules += tuple(group_rules(spec, self.features, self.data))
        self.max_changes = spec.max_changes
        self.has_threshold = any("Threshold" in kind(each) for each in model.parts.wrappers)
        self.unread = ""
        self._read_or_blank()

    @classmethod
    def of(cls, model: Any, data: Any, spec: Any) -> Domain:
        """From a model or its file, a DataFrame or an array, and a spec's path or dict."""
        spec = load_spec(spec)
        estimator = load_model(model) if isinstance(model, str | os.PathLike) else model
        table = as_frame(estimator, data).copy()
        estimator = as_asked(estimator, table, spec)
        return cls(Model(estimator, table, inputs=spec.inputs), table, spec)

    def _read_or_blank(self) -> None:
        try:
            self._adopt(_blank_score(self.schema) if self.unread else self._read())
        except UnreadableModelError as reason:
            self.unread = str(reason)
            self._adopt(_blank_score(self.schema))

    def _read(self) -> Score:
        floors = [_floor(feature) for feature in self.features[: self.inputs]]
        score = read(self.model, self.table, floors=floors)
        if unread_spec(self.features, score):
            score = read(self.model, self.table, prefer_whole=False, floors=floors)
        if reason := unread_spec(self.features, score):
            raise UnreadableModelError(reason)
        return score

    def _adopt(self, score: Score) -> None:
        self.score = score = _padded(score, self.schema)
        self.features = tuple(_within(feature, score) for feature in self.features)
        self.movable = [j for j in driver_order(self.features) if self.features[j].free]
        self.leaves = LeafValues.of(score)
        self.cuts = [_axis_cuts(feature, score) for feature in self.features]
        self.cuts += score.cuts[score.first_derived :]
        self.conditions = lru_cache(maxsize=64)(
            partial(checked_conditions, self.goal, score.link, len(score.constant))
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets only the columns that it needs, and reads the model itself."""
        table = self.schema.needed(self.table)
        table = table if self.spec.plausibility else table.reset_index(drop=True)
        columns = enumerate(self.schema.columns)
        added = {j: (each.levels or ())[-each.added :] for j, each in columns if each.added}
        return _rebuilt, (self.model.estimator, table, self.spec, added)

    def for_method(self, method: str) -> Domain:
        """The model, data and spec as a method sees them."""
        if method in ("search", "milp") and not self.is_read:
            raise ModelError(
                f"This needs a model that can be read exactly. {self.unread} "
                "The methods 'auto' and 'lime' find plans for any model."
            )
        return self._blind if method == "lime" and self.is_read else self

    def blind(self, reason: str) -> Domain:
        """This domain with the model treated as a black box."""
        return self._blind.altered(unread=reason)

    @cached_property
    def _blind(self) -> Domain:
        other = self.altered(unread="The method `lime` was asked for.")
        other._adopt(_blank_score(self.schema))
        return other

    @cached_property
    def names(self) -> DisplayNames:
        return self.bind_labels(strict=False)

    def bind_labels(self, *, strict: bool) -> DisplayNames:
        column = self.goal.column  # a function's classes are 0, 1, ...
        named = self.model.classes or self.model.labels
        classes = named or (() if column is None else range(max(column + 1, 2)))
        columns = list(dict.fromkeys(self.table.columns))
        return bind_labels(self.spec, columns, classes, strict=strict)

    @cached_property
    def layout(self) -> Layout:
        return layout_of(self.table)

    @property
    def is_read(self) -> bool:
        return not self.unread

    def altered(self, **changes: Any) -> Domain:
        """A copy with other values for some attributes."""
        other = object.__new__(Domain)
        vars(other).update(vars(self), **changes)
        vars(other).pop("_blind", None)
        return other

    def cuts_on(self, axis: Axis) -> Floats:
        """A number with `values` has levels that depend on the row."""
        if isinstance(feature := axis.feature, Category) and feature.is_number:
            return _axis_cuts(feature, self.score)
        return self.cuts[feature.index]

    def with_feature(self, feature: Feature) -> Domain:
        """This domain with other limits for one feature."""
        features = tuple(feature if f.index == feature.index else f for f in self.features)
        return self.altered(features=features)

    def without_rules(self, rules: Iterable[BoundRule]) -> Domain:
        lifted = set(map(id, rules))
        return self.altered(rules=tuple(rule for rule in self.rules if id(rule) not in lifted))

    def keeping(self, names: Iterable[Any]) -> Domain:
        """This domain, in which some more features stay. What would move one is not allowed."""
        places: set[int] = set()
        for name in names:
            j = find_label(name, self.schema.names)
            if j is None and find_label(name, columns := [*dict.fromkeys(self.table)]) is None:
                raise UsageError(
                    f"`keep` names {name!r:.80}, which is no column. {suggest(name, columns)}"
                )
            places |= {j} if j is not None and self.features[j].free else set()
        if not places:
            return self
        kept = (replace(f, kept=True) if f.index in places else f for f in self.features)
        return self.altered(features=tuple(kept))

    @property
    def kept(self) -> tuple[Hashable, ...]:
        return tuple(feature.name for feature in self.features if feature.kept)

    def with_margin(self, margin: float) -> Domain:
        if margin == self.goal.margin:
            return self
        target = self.spec.target.model_copy(update={"margin": margin})
        spec = self.spec.model_copy(update={"target": target})
        other = self.altered(goal=replace(self.goal, margin=margin), spec=spec)
        other._adopt(self.score)
        return other

    def with_labels(self, labels: Mapping[int, Sequence[Any]]) -> Domain:
        """This domain for rows with labels that the data lacks.

        The model is read again, since only it can tell what it makes of them.
        """
        model = self.model.with_labels(labels)
        others = self.schema.with_labels({j: x for j, x in labels.items() if j >= self.inputs})
        schema = Schema([*model.schema.columns, *others.columns[self.inputs :]], others.is_sparse)
        features = tuple(
            f.with_levels(schema.columns[j]) if j in labels and isinstance(f, Category) else f
            for j, f in enumerate(self.features)
        )
        wider = self.altered(model=model, schema=schema, features=features, names=self.names)
        vars(wider).pop("neighbors", None)
        wider.rules = bind_rules(self.spec, features)
        wider.rules += tuple(group_rules(self.spec, features, self.data))
        wider._read_or_blank()
        if self.is_read and wider.unread:  # the reason might quote another row's label
            wider.unread = "Its exact reading does not hold for a label that the data lacks."
        return wider

    @cached_property
    def neighbors(self) -> Neighbors:
        return Neighbors(self.features[: self.inputs], self.data)

    def label(self, neighbor: int) -> Hashable:
        """The data's own index for one of its rows."""
        return self.table.index[neighbor : neighbor + 1].tolist()[0]


def _rebuilt(estimator: Any, table: pd.DataFrame, spec: Spec, added: dict[int, Any]) -> Domain:
    domain = Domain.of(estimator, table, spec)
    return domain.with_labels(added) if added else domain


def _schema(model: Model, data: pd.DataFrame, spec: Spec) -> Schema:
    """The model's inputs, and then any other column that the spec speaks of."""
    columns = {column.name: column for column in model.schema.columns}
    names = list(dict.fromkeys(data.columns))
    for path, name in mentioned(spec):
        if name in columns or (name not in names and find_label(name, columns) is not None):
            continue
        found = names[find_column(spec, path, name, names)]
        columns.setdefault(found, Column.of(data.iloc[:, list(data.columns).index(found)]))
    return Schema(list(columns.values()), model.schema.is_sparse)


def _blank_score(schema: Schema) -> Score:
    none, flags = np.zeros(0, dtype=np.int64), np.zeros(0, dtype=bool)
    empty = Score(
        cuts=(),
        low=np.zeros(0),
        high=np.zeros(0),
        constant=np.zeros(1),
        slopes=np.zeros((1, 0)),
        tables=np.zeros((1, 0)),
        curves=(),
        trees=Trees(none, none, none, flags, none, flags, none, none, np.zeros((0, 1))),
        link=Link("monotone", np.asarray, None),
        rounding=0.0,
        term_rounding=0.0,
    )
    return _padded(empty, schema)


def _padded(score: Score, schema: Schema) -> Score:
    """Extend a score to the columns that it does not read, which come before its derived ones."""
    at, trees = score.first_derived, score.trees
    others = schema.columns[at:]
    cuts = [np.arange(len(column.levels or ()) - 1, dtype=float) for column in others]
    cells = [int(score.first_cell[at])] * sum(len(each) + 2 for each in cuts)
    places = np.full(len(others), at)
    return replace(
        score,
        cuts=(*score.cuts[:at], *cuts, *score.cuts[at:]),
        low=np.insert(score.low, places, -math.inf),
        high=np.insert(score.high, places, math.inf),
        slopes=np.insert(score.slopes, places, 0.0, axis=1),
        tables=np.insert(score.tables, np.array(cells, dtype=int), 0.0, axis=1),
        curves=tuple(
            replace(each, feature=each.feature + len(others) * (each.feature >= at))
            for each in score.curves
        ),
        trees=replace(trees, feature=trees.feature + len(others) * (trees.feature >= at)),
    )


def _floor(feature: Feature) -> float:
    """The least value that the spec lets a plan give a feature, the data's own aside."""
    if not feature.free or isinstance(feature, Category):
        return math.inf
    least = feature.data_min if feature.min is None else feature.min
    return -math.inf if least is None else float(least)


def _within(feature: Feature, score: Score) -> Feature:
    """Keep a feature to the values that the model accepts."""
    low, high = float(score.low[feature.index]), float(score.high[feature.index])
    if isinstance(feature, Category):
        accepted = (low <= feature.values) & (feature.values <= high)
        return replace(feature, usable=feature.usable & accepted)
    return replace(
        feature,
        model_min=Decimal(repr(low)) if low > -1e30 else feature.model_min,
        model_max=Decimal(repr(high)) if high < 1e30 else feature.model_max,
    )


def _axis_cuts(feature: Feature, score: Score) -> Floats:
    """The score's cuts in the units of the feature's axis, which for a category are levels."""
    cuts = score.cuts[feature.index]
    if isinstance(feature, Number):
        return cuts
    return np.searchsorted(feature.values, cuts, side="right").astype(float) - 1
