"""The points around a center that the model is asked about, on the grid and in raw units."""

from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.recourse.blackbox.grid import Grid

# Shares by which a change that the center makes is cut and stretched.
NUDGES = np.array([0.004, 0.015, 0.04, 0.09, 0.17, 0.3, 0.5, 0.75])
SHORTEST = 0.03  # the first rung of a ladder with no cost to go by, in the feature's scale


class Moves(NamedTuple):
    """Single moves: each puts one axis at one position."""

    axis: Ints
    position: Ints

    def of(self, center: Ints) -> Ints:
        points = np.tile(center, (len(self.axis), 1))
        points[np.arange(len(points)), self.axis] = self.position
        return points

    def only(self, chosen: np.ndarray) -> "Moves":
        return Moves(self.axis[chosen], self.position[chosen])


def joined(grid: Grid, *parts: Moves | tuple[Ints, Ints]) -> Moves:
    """Each move once, ascending by axis and position."""
    moves = Moves(*map(np.concatenate, zip(*parts, strict=True)))
    return moves.only(np.unique(grid.key(*moves), return_index=True)[1])


def _snapped(grid: Grid, axes: Ints, positions: Floats) -> Moves:
    """`positions` has one row for each of the axes."""
    axes = np.repeat(axes, positions.shape[1])
    return Moves(axes, grid.snap(axes, positions.ravel()))


def ladders(grid: Grid, center: Ints, limit: float, rungs: int, rng: np.random.Generator) -> Moves:
    """Positions along every axis that cost up to `limit`, closer together near the center's own."""
    numbers, drivers = grid.numbers, grid.drivers
    parts = [(drivers, 0 * drivers), (drivers, center[drivers])]
    parts.append(Moves(*grid.levels).only(grid.lengths(*grid.levels) <= limit))
    for ends in grid.reach(limit):
        end = ends[numbers, None].astype(float)
        heights = (np.arange(rungs) + rng.random((len(numbers), rungs))) / rungs
        if limit < np.inf:
            shares = heights**1.5
        else:  # geometric, since the scale on which the model responds is not yet known
            first = np.maximum(1.0, SHORTEST / grid.unit[numbers, None])
            shares = np.minimum(0.1, first / np.maximum(1.0, np.abs(end))) ** heights
        parts.append(_snapped(grid, numbers, np.hstack([end * shares, end])))
    changed = numbers[center[numbers] != 0]
    own = center[changed, None].astype(float)
    nudges = np.abs(own) * NUDGES * rng.uniform(0.7, 1.3, (len(changed), len(NUDGES)))
    nudges = np.hstack([nudges, grid.stride[changed, None]])
    parts.append(_snapped(grid, changed, np.hstack([own - nudges, own + nudges])))
    return joined(grid, *parts)


def between(grid: Grid, axes: Ints, start: Ints, end: Ints, shares: Floats) -> Moves:
    """Along each axis, the positions at some shares of the way from `start` to `end`."""
    return _snapped(grid, axes, start[:, None] + (end - start)[:, None] * shares)


def scattered(
    grid: Grid, center: Ints, moves: Moves, count: int, rng: np.random.Generator
) -> Ints:
    """LIME's samples: the center with several of the moves made at once, from two to nearly all."""
    width = len(grid.drivers)
    first = moves.axis.searchsorted(grid.drivers)
    options = moves.axis.searchsorted(grid.drivers, side="right") - first
    drawn = moves.position[first + (rng.random((count, width)) * options).astype(np.int64)]
    most = grid.space.setting.max_changes or width
    sizes = np.rint(2 * max(1.0, min(most, width) / 2) ** rng.random((count, 1)) ** 2)
    made = rng.random((count, width)).argsort(axis=1) < sizes
    points = np.tile(center, (count, 1))
    points[:, grid.drivers] = np.where(made, drawn, center[grid.drivers])
    return points


def like_the_data(grid: Grid, count: int, rng: np.random.Generator) -> Ints:
    """Rows of the data, as nearly as this row can come to them. Models have their peaks there."""
    space, data = grid.space, grid.space.setting.data
    rows = data[rng.integers(len(data), size=count)]
    positions = np.zeros((count, grid.width))
    for a in grid.drivers.tolist():
        axis = space.axes[a]
        values = rows[:, axis.feature.index]
        if space.is_category[a]:
            levels = axis.feature.values.searchsorted(values)  # type: ignore[union-attr]
            positions[:, a] = levels - int(axis.origin)
        else:
            positions[:, a] = np.nan_to_num((values - axis.old) / float(axis.feature.step))
    axes = np.broadcast_to(np.arange(grid.width), positions.shape)
    points = grid.snap(axes, positions)
    points[~grid.cells.allowed[grid.cell(grid.cells, axes, points)]] = 0
    if (most := space.setting.max_changes) is not None:
        points[rng.random(points.shape).argsort(axis=1) >= most] = 0
    return points


def scaled(grid: Grid, point: Ints, factors: Floats) -> Ints:
    """A point with all its numeric changes times each factor."""
    points = np.tile(point, (len(factors), 1))
    points[:, grid.numbers] = grid.snap(grid.numbers, np.outer(factors, point[grid.numbers]))
    return points
