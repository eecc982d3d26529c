"""Put a plan on another grid: that of a newer spec or table, or one between the spec's steps."""

from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.errors import DataError
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.domain import Domain
from cfsolve.problem.features import EXACT, Axis, Category, Feature, Number, follower_step
from cfsolve.spec.limits import VALUES


def with_plan(domain: Domain, row: Floats, new: Floats, changed: list[int]) -> tuple[Domain, Ints]:
    """A domain that has the plan's own values and the spec's beyond them; and the plan's point.

    Raises DataError if the spec cannot lead from `row` to `new`.
    """
    moved = [j for j in changed if not _is_knock_on(domain.features[j])]
    features = list(domain.features)
    for j in moved:
        features[j] = _admitting(features[j], float(row[j]), float(new[j]))
    if any(features[j] is not domain.features[j] for j in moved):
        domain = _regridded(domain, features)
    actions = ActionSet(domain, row)
    own = [
        x.position(float(new[j])) if (j := x.feature.index) in moved else 0 for x in actions.axes
    ]
    points = actions.with_followers(np.array([own], dtype=np.int64))
    knock_on = [f.index for f in features if _is_knock_on(f)]
    if not len(points) or not np.allclose(
        actions.decode(points[0])[knock_on], new[knock_on], rtol=1e-9, atol=0, equal_nan=True
    ):
        raise DataError("The spec no longer allows its knock-on effects, or gives other ones.")
    return domain, points[0]


def parts_of_step(feature: Feature) -> int:
    """Into how many parts a step must be cut to reach each value that the data could hold."""
    if isinstance(feature, Category) or feature.data_step is None or feature.listed:
        return 1
    return (Fraction(feature.step) / Fraction(feature.data_step)).numerator


class FineGrid:
    """A row's grid, with the values between the steps of the features that a plan changes."""

    def __init__(self, coarse: ActionSet, plan: Ints) -> None:
        self._coarse, self._plan = coarse, plan
        self._parts = {a: parts_of_step(coarse.axes[a].feature) for a in coarse.changed(plan)}
        features = list(coarse.domain.features)
        for a, parts in self._parts.items():
            if parts > 1:
                feature = coarse.axes[a].feature
                features[feature.index] = replace(feature, step=EXACT.divide(feature.step, parts))
        self.domain = _regridded(coarse.domain, features)

    @property
    def is_finer(self) -> bool:
        return any(parts > 1 for parts in self._parts.values())

    def plan_on(self, fine: ActionSet) -> Ints:
        point = fine.origin.copy()
        for a, parts in self._parts.items():
            point[fine.indexes == self._coarse.indexes[a]] = self._plan[a] * parts
        return fine.followers.moved(point[None])[0]

    def step_before(self, fine: ActionSet, point: Ints) -> Ints:
        """The last point on the spec's steps, on the way from the plan to one of its region."""
        before = self._plan.copy()
        for a, parts in self._parts.items():
            position = point[fine.indexes == self._coarse.indexes[a]].item()
            before[a] = np.sign(position) * (abs(position) // parts)
        return next(iter(self._coarse.with_followers(before[None])), self._plan)


def _regridded(domain: Domain, features: list[Feature]) -> Domain:
    """Followers take their grids from their drivers' new ones."""
    following = (
        replace(f, goes_by_row=True) if isinstance(f, Number) and f.follows else f for f in features
    )
    return domain.altered(features=tuple(following))


def _is_knock_on(feature: Feature) -> bool:
    return isinstance(feature, Number) and bool(feature.follows or feature.formula)


def _admitting(feature: Feature, old: float, new: float) -> Feature:
    axis = feature.axis(old, {})
    if axis is not None and axis.value(k := axis.position(new)) == new and _is_open(axis, k):
        return feature
    is_wrong_way = feature.direction == ("down" if new > old else "up")
    is_blank = feature.is_blank(old) or feature.is_blank(new)
    if isinstance(feature, Category) or not feature.free or is_wrong_way or is_blank:
        raise DataError(f"The spec no longer allows its change to {feature.name!r}.")
    exact, further = Decimal(repr(new)), list[float]()
    if axis is not None:
        near = axis.position(new)
        span = range(near, axis.high + 1) if new > old else range(axis.low, near + 1)
        if len(span) > VALUES:  # too many to list, so those between them are tested too
            moves = Fraction(feature.step), Fraction(EXACT.subtract(exact, axis.origin))
            finer = replace(feature, step=follower_step(Decimal(0), moves), min_change=None)
            return replace(finer, min=exact) if new > old else replace(finer, max=exact)
        further = axis.values(np.array([k for k in span if _is_open(axis, k)], np.int64)).tolist()
    beyond = (Decimal(repr(x)) for x in further if (x - new) * (new - old) > 0)
    listed = tuple(sorted({exact, *beyond}))
    return replace(feature, listed=listed, min=None, max=None, min_change=None, max_change=None)


def _is_open(axis: Axis, position: int) -> bool:
    return not any(first <= position <= last for first, last in axis.banned)
