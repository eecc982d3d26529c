"""Features whose value is a formula of others: bound to the data, and worked out for plans."""

import graphlib
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from cfsolve.arrays import Bools, Floats
from cfsolve.errors import SpecError
from cfsolve.expression import Expression
from cfsolve.problem.features import Category, Feature, Number
from cfsolve.spec import Spec

LARGEST = 1e30  # models are read this far, so a larger value counts as not finite
REPRODUCED = 0.95  # the share of the data's rows in which a formula must give its column


def numbers(feature: Feature, values: Any) -> Any:
    """Encoded values as the numbers that they stand for."""
    if (levels := feature.column.levels) is None:
        return values
    return np.append(np.array(levels, dtype=float), np.nan)[
        np.nan_to_num(values, nan=-1).astype(int)
    ]


def values_of(expression: Expression, features: Sequence[Feature], new: Floats, old: Floats) -> Any:
    """For encoded rows, or one such row, that were `old`."""
    new_values, old_values = (
        {j: numbers(features[j], rows[..., j]) for j in expression.columns(op)}
        for op, rows in (("column", new), ("old", old))
    )
    return expression(new_values, old_values)


def in_order(spec: Spec, keys: Mapping[int, Hashable], features: Sequence[Feature]) -> list[int]:
    """The features that have a formula, each after those that it reads. `keys` are the spec's."""
    reads = {
        f.index: f.formula.columns("column")
        for f in features
        if isinstance(f, Number) and f.formula
    }
    try:
        return [j for j in graphlib.TopologicalSorter(reads).static_order() if j in reads]
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        circle = " needs ".join(repr(features[j].name) for j in cycle)
        message = f"{circle}. Break the circle; old(name) is a column's value before the plan."
        raise fault(spec, keys[cycle[0]], features, cycle[0], cycle[1], message) from None


def fault(
    spec: Spec, key: Hashable, features: Sequence[Feature], j: int, argument: int, message: str
) -> SpecError:
    """An error that points at one argument in the formula of feature j."""
    written = spec.entry(key).formula
    bound = features[j].formula  # type: ignore[union-attr]
    if written and bound:
        pairs = zip(bound.walk(), written.expression.walk(), strict=True)
        name = next(
            b.detail for a, b in pairs if a.op in ("column", "old") and a.detail == argument
        )
        message = written.pointing_at(name, message)
    return spec.error(("features", key, "formula"), message)


def check_formula(
    spec: Spec, key: Hashable, features: Sequence[Feature], j: int, data: Floats
) -> None:
    """Its arguments must be numbers, and it must give its own column in the data."""
    formula: Expression = features[j].formula  # type: ignore[union-attr, assignment]
    applies = ~features[j].blanks(data[:, j])
    for i in formula.columns():
        feature = features[i]
        if isinstance(feature, Category) and not all(
            isinstance(label, int | float) for label in feature.labels
        ):
            message = f"{feature.name!r} is a category, and a formula takes numbers."
            raise fault(spec, key, features, j, i, message)
        applies &= ~feature.blanks(data[:, i])
    values = values_of(formula, features, data, data)
    # Where it gives no number, the table has a stand-in of its own, as 0 for 0 / 0.
    places = np.flatnonzero(applies & np.isfinite(values))
    if applies.any() and not places.size:
        places = np.flatnonzero(applies)
    excess = np.nan_to_num(excess_error(values[places], data[places, j]), nan=np.inf)
    if np.count_nonzero(excess <= 0) < REPRODUCED * len(places):
        worst = places[excess.argmax()]
        given = ", ".join(
            f"{features[i].name} = {features[i].column.decode(data[worst, i])}"
            for i in formula.columns()
        )
        raise spec.error(
            ("features", key, "formula"),
            f"This formula gives the data's {features[j].name!r} in only "
            f"{np.count_nonzero(excess <= 0):,} of {len(places):,} rows. The worst is row {worst}: "
            f"for {given} it gives {values[worst]:.10g}, but the data has {data[worst, j]:.10g}. "
            "Check its units and its rounding.",
        )


def excess_error(values: Floats, column: Floats) -> Floats:
    """By how much each value lies further from the column's than its decimals explain."""
    filled = column[column != 0]
    decimals = next(
        (d for d in range(12) if (np.round(filled, d) == filled).sum() >= REPRODUCED * len(filled)),
        12,
    )
    # A file or a float32 keeps six or seven digits.
    return np.abs(values - column) - 0.5 * 10.0**-decimals - 1e-5 * np.abs(column)


class RowFormulas:
    """The formulas that a row's plans can set off, each after those that it reads."""

    def __init__(
        self, features: Sequence[Feature], order: Sequence[int], row: Floats, moving: Sequence[int]
    ) -> None:
        self._features, self._row = features, row
        self.live: dict[int, tuple[Number, Expression]] = {}
        # For each feature that can move, the axes that move it.
        self.roots = {j: frozenset([a]) for a, j in enumerate(moving)} if order else {}
        for j in order:
            feature = features[j]
            if not isinstance(feature, Number) or not (formula := feature.formula):
                continue
            roots = [self.roots[i] for i in formula.columns("column") if i in self.roots]
            if roots and not any(features[i].is_blank(row[i]) for i in (j, *formula.columns())):
                self.live[j], self.roots[j] = (feature, formula), frozenset().union(*roots)

    def apply(self, rows: Floats) -> None:
        """Until one of its arguments has changed, a feature keeps the row's own value."""
        for j, (_, formula) in self.live.items():
            reads = list(formula.columns("column"))
            is_set_off = (rows[:, reads] != self._row[reads]).any(axis=1)
            values = values_of(formula, self._features, rows, self._row)
            rows[:, j] = np.where(is_set_off, values + 0.0, self._row[j])

    def limits(self, j: int) -> tuple[float, float]:
        """On a new value. As for any feature, the row's own is allowed even outside them."""
        feature, own = self.live[j][0], float(self._row[j])
        if feature.kept:
            return own, own
        floor = None if feature.data_min is None else min(own, float(feature.data_min))
        lows = (floor if feature.min is None else feature.min, feature.model_min, -LARGEST)
        highs = (feature.max, feature.model_max, LARGEST)
        return (
            max(float(each) for each in lows if each is not None),
            min(float(each) for each in highs if each is not None),
        )

    def allows(self, j: int, values: Floats) -> Bools:
        low, high = self.limits(j)
        is_within = (low <= values) & (values <= high) & ~self.live[j][0].blanks(values)
        return is_within | (values == self._row[j])

    def allowed(self, rows: Floats) -> Bools:
        """Whether every formula has a finite value within its limits."""
        return np.all([self.allows(j, rows[:, j]) for j in self.live], axis=0)
