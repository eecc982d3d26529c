"""Move followers along with their drivers, for plans that no engine has made."""

import math
from fractions import Fraction

import numpy as np

from cfsolve.arrays import Ints
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.features import Number


class Followers:
    def __init__(self, actions: ActionSet) -> None:
        self.low = np.array([axis.low for axis in actions.axes], dtype=np.int64)
        self.high = np.array([axis.high for axis in actions.axes], dtype=np.int64)
        # Each follower's axis, or None if it cannot move, with its steps for a step of each driver.
        self.rates: list[tuple[int | None, dict[int, Fraction]]] = []
        features, places = (
            actions.domain.features,
            {j: a for a, j in enumerate(actions.indexes.tolist())},
        )
        for j in actions.domain.movable:  # drivers come before their followers
            feature = features[j]
            if isinstance(feature, Number) and not feature.is_blank(actions.row[j]):
                rates = {
                    places[i]: rate * Fraction(features[i].step) / Fraction(feature.step)
                    for i, rate in feature.follows.items()
                    if i in places
                }
                if rates:
                    self.rates.append((places.get(j), rates))

    def moved(self, points: Ints) -> Ints:
        """The points with their followers moved along, less those that leave an axis."""
        points, sound = points.copy(), np.ones(len(points), dtype=bool)
        for follower, rates in self.rates:
            unit = math.lcm(*(rate.denominator for rate in rates.values()))
            # Python's integers, since a rate with many digits would overflow NumPy's.
            parts = (points[:, a].astype(object) * int(rate * unit) for a, rate in rates.items())
            moved = sum(parts, np.zeros(len(points), dtype=object))
            if follower is None:
                sound &= moved == 0
            else:
                sound &= moved % unit == 0
                outside = int(self.low[follower]) - 1, int(self.high[follower]) + 1
                points[:, follower] = np.clip(moved // unit, *outside)
        return points[sound & ((self.low <= points) & (points <= self.high)).all(axis=1)]
