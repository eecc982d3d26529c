"""Bind a spec's feature names and labels to the columns of a table."""

import graphlib
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from difflib import get_close_matches
from fractions import Fraction
from typing import Any

import numpy as np

from cfsolve.arrays import Bools, Floats
from cfsolve.errors import SpecError, suggest
from cfsolve.labels import LabelIndex
from cfsolve.problem import formulas
from cfsolve.problem.features import Category, Feature, Number, follower_step
from cfsolve.problem.scales import default_scale, default_step, is_whole
from cfsolve.spec import FeatureSpec, Spec, find_label
from cfsolve.tables.column import Column

Path = tuple[Hashable, ...]


def find_column(spec: Spec, path: Path, name: Hashable, names: Sequence[Hashable]) -> int:
    found = names.index(name) if name in names else find_label(name, names)
    if found is None:
        message = f"The data has no column {name!r}. {suggest(name, names)}"
        if path[0] == "rules":
            message += (
                ' Put a category in "quotes", and a name with spaces or signs in `backticks`.'
            )
        if path[-1] == "formula" and len(path) == 3 and (formula := spec.entry(path[1]).formula):
            message = formula.pointing_at(str(name), message)
        raise spec.error(path, message)
    return found


def find_level(spec: Spec, path: Path, label: Any, labels: Sequence[Any]) -> int:
    found = find_label(label, labels)
    if found is None:
        raise spec.error(path, f"Unknown category {label!r}. {suggest(label, labels)}")
    return found


def mentioned(spec: Spec) -> Iterable[tuple[Path, Hashable]]:
    """Every column name in the spec, with where it stands."""
    for name, feature in () if spec.features == "all" else spec.features.items():
        yield ("features", name), name
        for driver in feature.follows or ():
            yield ("features", name, "follows", driver), driver
        for argument in feature.formula.spots if feature.formula else ():
            yield ("features", name, "formula"), argument
    for number, rule in enumerate(spec.rules):
        for name in rule.names:
            yield ("rules", number), name


def bind_features(
    spec: Spec, columns: Sequence[Column], data: Floats, known: Sequence[Bools | None]
) -> tuple[Feature, ...]:
    """One Feature for each column. `known` covers the model's inputs, which come first."""
    names = [column.name for column in columns]
    entries: dict[int, tuple[Hashable, FeatureSpec]] = {}
    if spec.features == "all":
        entries = {j: (names[j], FeatureSpec()) for j in range(len(known))}
    else:
        for key, given in spec.features.items():
            j = find_column(spec, ("features", key), key, names)
            if j in entries:
                message = f"{entries[j][0]!r} names the same column. Keep one."
                raise spec.error(("features", key), message)
            entries[j] = key, given

    features: list[Feature] = []
    for j, column in enumerate(columns):
        key, given = entries.get(j, (column.name, FeatureSpec(fixed=True)))
        entry = _Entry(spec, key, given, j, column, data[:, j])
        if column.levels is None and given.order is None and given.transitions is None:
            features.append(entry.number(names))
        else:
            features.append(entry.category(known[j] if j < len(known) else None))
    for j in driver_order(features):
        follower = features[j]
        if isinstance(follower, Number) and follower.follows:
            features[j] = _with_drivers_step(spec, entries[j][0], follower, features)
    keys = {j: key for j, (key, _) in entries.items()}
    for j in formulas.in_order(spec, keys, features):
        formulas.check_formula(spec, keys[j], features, j, data)
    return tuple(features)


def driver_order(features: Sequence[Feature]) -> list[int]:
    """Feature indexes in their own order, except that followers come last, after their drivers."""
    drivers = {f.index: f.follows for f in features if isinstance(f, Number) and f.follows}
    followers = [j for j in graphlib.TopologicalSorter(drivers).static_order() if j in drivers]
    return [feature.index for feature in features if feature.index not in drivers] + followers


class _Entry:
    """One column with its entry in the spec."""

    def __init__(
        self, spec: Spec, key: Hashable, given: FeatureSpec, j: int, column: Column, values: Floats
    ) -> None:
        self.spec, self.path, self.given, self.column = spec, ("features", key), given, column
        self.values = values[~np.isnan(values)]
        self.common: dict[str, Any] = {
            "index": j,
            "column": column,
            "free": not given.fixed,
            "weight": 0.0 if given.follows or given.formula else given.weight,
            "direction": given.direction,
        }

    def error(self, key: str, message: str) -> SpecError:
        return self.spec.error((*self.path, key), message)

    def number(self, names: Sequence[Hashable]) -> Number:
        given = self.given
        special = frozenset(self._numbers("special", given.special))
        values = self.values[~np.isin(self.values, list(special))]
        scale, source = (given.scale, "spec") if given.scale else default_scale(values)
        follows = {
            find_column(self.spec, (*self.path, "follows", name), name, names): Fraction(rate)
            for name, rate in (given.follows or {}).items()
        }
        ends: list[Decimal | None] = [None, None]
        data_step = None
        formula = given.formula.expression.renamed(self._argument(names)) if given.formula else None
        if formula or follows:
            ends[0] = Decimal(0) if (values >= 0).all() else None
            # Only the step that a follower itself insists on; 0 for none.
            step = Decimal(1) if formula else given.step or Decimal(int(is_whole(values)))
        else:
            step = default_step(values, scale)
            step, data_step = (given.step, step) if given.step else (step, None)
            # With no data, these widen to just the row's own value.
            low, high = (values.min(), values.max()) if values.size else (1e308, -1e308)
            ends = [Decimal(repr(float(low))), Decimal(repr(float(high)))]
        return Number(
            **self.common,
            step=step,
            data_step=data_step,
            scale=scale,
            scale_source=source,
            min=given.min,
            max=given.max,
            data_min=ends[0],
            data_max=ends[1],
            max_change=given.max_change,
            min_change=given.min_change,
            listed=given.values or (),
            special=special,
            follows=follows,
            formula=formula,
        )

    def _argument(self, names: Sequence[Hashable]) -> Callable[[Hashable], int]:
        return lambda name: find_column(self.spec, (*self.path, "formula"), name, names)

    def category(self, known: Bools | None) -> Category:
        given, labels = self.given, self.column.levels
        self._refuse_numeric_keys()
        if labels is None:
            listed = [*self._numbers("order", given.order or ())]
            values = np.unique([*self.values, *listed])
            labels = tuple(self.column.decode(value) for value in values.tolist())
        else:
            values = np.arange(len(labels), dtype=float)
        usable = np.isin(values, self.values)
        special = np.zeros(len(labels), dtype=bool)
        for label in given.special:
            # One list of numeric codes often serves many columns, whether or not each holds them.
            if self.column.dtype.kind not in "iuf" or find_label(label, labels) is not None:
                special[self._level("special", label, labels)] = True
        rank = None
        if given.order is not None:
            rank = self._ranks(given.order, labels, usable & ~special)
            usable &= ~np.isnan(rank)
        return Category(
            **self.common,
            labels=labels,
            values=values,
            usable=usable if known is None else usable & known,
            special=special,
            rank=rank,
            order=tuple(given.order or ()),
            transitions=self._transitions(labels),
            max_change=None if given.max_change is None else int(given.max_change.size),
        )

    def _ranks(self, order: Sequence[Any], labels: Sequence[Any], in_data: Bools) -> Floats:
        """An entry that names no level still counts, unless it may be a slip for one left out."""
        index, rank = LabelIndex(labels), np.full(len(labels), np.nan)
        lacking = []
        for place, label in enumerate(order):
            if (level := index.find(label)) is None:
                lacking.append(label)
            elif np.isnan(rank[level]):
                rank[level] = place
            else:
                raise self.error("order", "Two entries name the same category. Keep one.")
        left = [labels[k] for k in np.flatnonzero(in_data & np.isnan(rank)).tolist()]
        if lacking and left:
            words = [str(each) for each in left]
            slip = next((x for x in lacking if get_close_matches(str(x), words)), lacking[0])
            raise self.error(
                "order",
                f"Unknown category {slip!r}. {suggest(slip, left)} To list a level that the data "
                "lacks, list all that it has, here or under `special`.",
            )
        return rank

    def _refuse_numeric_keys(self) -> None:
        why = f"{self.column.name!r} is a category"
        if self.column.levels is not None and self.column.dtype.kind in "iuf":
            why = f"The model encodes {self.column.name!r} as a category"
        for key in ("step", "min", "max", "min_change", "scale", "follows", "formula"):
            if getattr(self.given, key) is not None:
                raise self.error(key, f"{why}, and `{key}` is for numbers. Remove it.")
        if self.given.values:
            cure = "Say where it may go with `transitions: {from: [to, ...]}`."
            raise self.error("values", f"{why}, and `values` is for numbers. {cure}")
        for key in ("direction", "max_change"):
            if getattr(self.given, key) is not None and self.given.order is None:
                raise self.error(key, f"{why}, so `{key}` needs `order: [lowest, ..., highest]`.")

    def _transitions(self, labels: Sequence[Any]) -> dict[int, frozenset[int]] | None:
        if self.given.transitions is None:
            return None
        return {
            self._level("transitions", source, labels): frozenset(
                self._level("transitions", label, labels) for label in targets
            )
            for source, targets in self.given.transitions.items()
        }

    def _level(self, key: str, label: Any, labels: Sequence[Any]) -> int:
        return find_level(self.spec, (*self.path, key), label, labels)

    def _numbers(self, key: str, labels: Iterable[Any]) -> Iterable[float]:
        for label in labels:
            try:
                number = float(str(label).replace("−", "-"))
            except ValueError:
                number = math.nan
            if not math.isfinite(number):
                message = f"{self.column.name!r} holds numbers, and {label!r} is not one."
                raise self.error(key, message)
            yield number


def _with_drivers_step(
    spec: Spec, key: Hashable, follower: Number, features: Sequence[Feature]
) -> Number:
    strides, goes_by_row = [], False
    for index, rate in follower.follows.items():
        if isinstance(driver := features[index], Category) or driver.formula:
            message = f"{driver.name!r} is a category. A driver must be a number."
            if isinstance(driver, Number):
                message = f"{driver.name!r} has a formula. Give this feature a `formula` too."
            raise spec.error(("features", key, "follows"), message)
        strides.append(rate * Fraction(features[index].step))
        goes_by_row |= bool(driver.listed) or driver.goes_by_row
    own = follower.step
    return replace(
        follower, step=follower_step(own, strides), own_step=own, goes_by_row=goes_by_row
    )
