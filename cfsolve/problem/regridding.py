"""Put a plan that was made under another spec, or other data, on a row's grid."""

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
        features = [
            replace(f, goes_by_row=True) if isinstance(f, Number) and f.follows else f
            for f in features
        ]
        domain = domain.altered(features=tuple(features))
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
