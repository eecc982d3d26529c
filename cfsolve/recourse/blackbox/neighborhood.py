"""The points around a center that the model is asked about, on the grid and in raw units."""

from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.recourse.blackbox.screen import Screen

# Shares of a change: by which a center's is moved either way, and by which a plan's is cut.
NUDGES = np.array([0.004, 0.015, 0.04, 0.09, 0.17, 0.3, 0.5, 0.75])
CUTS = np.append(np.geomspace(1e-4, 0.05, 16), np.linspace(0.1, 0.95, 12))
STRETCHES = np.array([0.8, 0.9, 0.96, 0.99, 1.002, 1.01, 1.03, 1.06, 1.12, 1.25, 1.5, 2, 4])
SHORTEST = 0.03  # the first rung of a ladder with no cost to go by, in the feature's scale


class Moves(NamedTuple):
    """Single moves: each puts one axis at one position."""

    axis: Ints
    position: Ints

    def of(self, center: Ints) -> Ints:
        points = np.tile(center, (len(self.axis), 1))
        points[np.arange(len(points)), self.axis] = self.position
        return points

    def only(self, chosen: np.ndarray) -> Moves:
        return Moves(self.axis[chosen], self.position[chosen])

    def at_most(self, count: int, rng: np.random.Generator) -> Moves:
        """A wide table has more moves than there is time or memory to try."""
        if len(self.axis) <= count:
            return self
        return self.only(np.sort(rng.choice(len(self.axis), count, replace=False)))


def joined(screen: Screen, *parts: Moves | tuple[Ints, Ints]) -> Moves:
    """Each move once, ascending by axis and position."""
    moves = Moves(*map(np.concatenate, zip(*parts, strict=True)))
    return moves.only(np.unique(screen.key(*moves), return_index=True)[1])


def _snapped(screen: Screen, axes: Ints, positions: np.ndarray) -> Moves:
    """`positions` has one row for each of the axes."""
    axes = np.repeat(axes, positions.shape[1])
    return Moves(axes, screen.snap(axes, positions.ravel()))


def ladders(
    screen: Screen, center: Ints, limit: float, rungs: int, rng: np.random.Generator
) -> Moves:
    """Positions along every axis that cost up to `limit`, closer together near the center's own."""
    numbers, drivers = screen.numbers, screen.drivers
    parts = [Moves(*screen.levels).only(screen.lengths(*screen.levels) <= limit)]
    for ends in screen.reach(limit):
        end = ends[numbers, None].astype(float)
        heights = (np.arange(rungs) + rng.random((len(numbers), rungs))) / rungs
        if limit < np.inf:
            shares = heights**1.5
        else:  # geometric, since the scale on which the model responds is not yet known
            first = np.maximum(1.0, SHORTEST / screen.unit[numbers, None])
            shares = np.minimum(0.1, first / np.maximum(1.0, np.abs(end))) ** heights
        parts.append(_snapped(screen, numbers, np.hstack([end * shares, end])))
    changed = numbers[center[numbers] != 0]
    own = center[changed, None].astype(float)
    nudges = np.abs(own) * NUDGES * rng.uniform(0.7, 1.3, (len(changed), len(NUDGES)))
    nudges = np.hstack([nudges, screen.stride[changed, None]])
    parts.append(_snapped(screen, changed, np.hstack([own - nudges, own + nudges])))
    moves = joined(screen, *parts).at_most(screen.most_points, rng)
    return joined(screen, (drivers, 0 * drivers), (drivers, center[drivers]), moves)


def between(screen: Screen, axes: Ints, start: Ints, end: Ints, shares: Floats) -> Moves:
    """Along each axis, the positions at some shares of the way from `start` to `end`."""
    return _snapped(screen, axes, start[:, None] + (end - start)[:, None] * shares)


def cuts(screen: Screen, point: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The point with one change dropped; and with one cut short."""
    changed = screen.drivers[point[screen.drivers] != 0]
    numbers = changed[screen.is_number[changed]]
    shorter = point[numbers] - np.sign(point[numbers]) * screen.stride[numbers]
    cut = joined(
        screen, (numbers, shorter), between(screen, numbers, point[numbers], 0 * numbers, CUTS)
    )
    dropped, most = Moves(changed, 0 * changed), screen.most_points
    return dropped.at_most(most, rng).of(point), cut.at_most(most, rng).of(point)


def scattered(
    screen: Screen, center: Ints, moves: Moves, count: int, rng: np.random.Generator
) -> Ints:
    """LIME's samples: the center with several of the moves made at once, from one to nearly all."""
    width = len(screen.drivers)
    first = moves.axis.searchsorted(screen.drivers)
    options = moves.axis.searchsorted(screen.drivers, side="right") - first
    drawn = moves.position[first + (rng.random((count, width)) * options).astype(np.int64)]
    most = screen.actions.domain.max_changes or width
    sizes = np.rint(1.3 * max(2, min(most, width)) ** rng.random((count, 1)) ** 2)
    made = rng.random((count, width)).argsort(axis=1) < sizes
    points = np.tile(center, (count, 1))
    points[:, screen.drivers] = np.where(made, drawn, center[screen.drivers])
    return points


def like_the_data(screen: Screen, count: int, rng: np.random.Generator) -> Ints:
    """Rows of the data, as nearly as this row can come to them. Models have their peaks there."""
    actions, data = screen.actions, screen.actions.domain.data
    rows = data[rng.integers(len(data), size=count)]
    positions = np.zeros((count, screen.width))
    for a in screen.drivers.tolist():
        axis = actions.axes[a]
        values = rows[:, axis.feature.index]
        if actions.is_category[a]:
            levels = axis.feature.values.searchsorted(values)  # type: ignore[union-attr]
            positions[:, a] = levels - int(axis.origin)
        else:
            positions[:, a] = np.nan_to_num((values - axis.old) / float(axis.feature.step))
    axes = np.broadcast_to(np.arange(screen.width), positions.shape)
    points = screen.snap(axes, positions)
    points[~screen.cells.allowed[screen.cell(screen.cells, axes, points)]] = 0
    if (most := actions.domain.max_changes) is not None:
        points[rng.random(points.shape).argsort(axis=1) >= most] = 0
    return points


def _scaled(screen: Screen, points: Ints, factors: Floats) -> Ints:
    """Each point, or the one point, with all its numeric changes times a factor."""
    points, numbers = np.broadcast_to(points, (len(factors), screen.width)).copy(), screen.numbers
    points[:, numbers] = screen.snap(numbers, factors[:, None] * points[:, numbers])
    return points


def in_line(screen: Screen, points: Ints) -> Ints:
    """Each point shrunk and stretched, and halfway back to the first."""
    halfway = points.copy()
    halfway[:, screen.numbers] = screen.snap(
        screen.numbers, (points + points[0])[:, screen.numbers] / 2
    )
    return np.concatenate([halfway, *(_scaled(screen, point, STRETCHES) for point in points)])


def just_within(screen: Screen, points: Ints, limit: float, rng: np.random.Generator) -> Ints:
    """The points, scaled to cost a little less than `limit`: any that is accepted is progress."""
    numeric = np.abs(points) @ screen.actions.step_cost
    wanted = limit * (1 - 0.3 * rng.random(len(points)) ** 2) - (
        screen.actions.effort(points) - numeric
    )
    return _scaled(screen, points, np.maximum(wanted, 0.0) / np.maximum(numeric, 1e-12))
