"""Move followers along with their drivers, for plans that no engine has made."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.problem.domain import Domain
from cfsolve.problem.features import MOST_STEPS, Axis, Number


class Followers:
    def __init__(self, domain: Domain, row: Floats, axes: Sequence[Axis]) -> None:
        # Each follower's axis, or None if it cannot move, and its steps per grain of each driver.
        self.rates: list[tuple[int | None, dict[int, Fraction]]] = []
        self._axes = axes
        features, places = domain.features, {axis.feature.index: a for a, axis in enumerate(axes)}
        for j in domain.movable:  # drivers come before their followers
            feature = features[j]
            if isinstance(feature, Number) and feature.follows and not feature.is_blank(row[j]):
                step = axes[places[j]].grain() if j in places else Fraction(1)
                rates = {
                    places[i]: rate * axes[places[i]].grain() / step
                    for i, rate in feature.follows.items()
                    if i in places
                }
                if rates:
                    self.rates.append((places.get(j), rates))

    def moved(self, points: Ints) -> Ints:
        """The points with their followers moved along, less those that leave a follower's grid."""
        points, sound = points.copy(), np.ones(len(points), dtype=bool)
        for follower, rates in self.rates:
            unit = math.lcm(*(rate.denominator for rate in rates.values()))
            # Python's integers, since a rate with many digits would overflow NumPy's.
            parts = (self._grains(a, points[:, a]) * int(rate * unit) for a, rate in rates.items())
            moved = sum(parts, np.zeros(len(points), dtype=object))
            if follower is None:
                sound &= moved == 0
            else:
                sound &= moved % unit == 0
                points[:, follower] = np.clip(moved // unit, -2 * MOST_STEPS, 2 * MOST_STEPS)
        return points[sound]

    def _grains(self, a: int, positions: Ints) -> np.ndarray:
        axis = self._axes[a]
        if isinstance(axis.feature, Number):
            return positions.astype(object)
        grain, span = axis.grain(), range(axis.low, axis.high + 1)
        moves = np.array([int(Fraction(axis.move(k)) / grain) for k in span], dtype=object)
        return moves.take(positions - axis.low, mode="clip")
