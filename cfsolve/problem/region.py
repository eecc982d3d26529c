"""A plan's region: where its changes lead if they go further. A plan *holds* if all of it passes.

Each changed number or ordered category takes any allowed position from the plan's to its limit.
The other features stay, and followers and formulas move along. Rules excuse no point.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cfsolve.arrays import Bools, Ints
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.cells import Cells
from cfsolve.problem.features import Axis, Category

# A black box is asked about all of a region with up to MOST_LISTED points, and else about a sample.
MOST_LISTED = 4096
SAMPLES = 256
RUNGS = 128  # places tried at once along one axis


class Failure(NamedTuple):
    """A plan, and a point of its region that the real model rejects."""

    plan: Ints
    point: Ints


def extent(axis: Axis, positions: Any) -> Any:
    """How far each position is from staying, and on which side. A category counts its ranks."""
    if isinstance(axis.feature, Category) and (rank := axis.feature.rank) is not None:
        return rank[int(axis.origin) + positions] - rank[int(axis.origin)]
    return positions


def leads_to(axis: Axis, start: Any, end: Any) -> Bools:
    """Whether the position `end` is `start`, or lies further in the same direction."""
    if isinstance(axis.feature, Category) and axis.feature.rank is None:
        return np.equal(start, end)
    start, end = extent(axis, start), extent(axis, end)
    return (np.sign(start) == np.sign(end)) & (np.abs(start) <= np.abs(end))


def in_region(actions: ActionSet, plans: Ints, points: Ints) -> Bools:
    """Whether points lie in the regions of plans. Either may be one point, or many."""
    inside = np.ones(np.broadcast_shapes(plans.shape, points.shape)[:-1], dtype=bool)
    for a in np.flatnonzero(actions.counts).tolist():
        inside &= leads_to(actions.axes[a], plans[..., a], points[..., a])
    return inside


def region_cells(actions: ActionSet, cells: Cells, plan: Ints) -> Bools:
    """The allowed cells that reach into a plan's region. Followers and formulas keep all theirs."""
    stays = actions.by_cell(actions.counts & (plan == 0), cells)
    inside = cells.allowed & ~(stays & (cells.sign != 0))
    for a in actions.changed(plan):
        own = cells.of(a)
        far = np.where(cells.sign[own] > 0, cells.last[own], cells.first[own])
        inside[own] &= leads_to(actions.axes[a], plan[a], far)
    return inside


class Region:
    def __init__(self, actions: ActionSet, plan: Ints) -> None:
        self.actions, self.plan = actions, plan
        cells = actions.cells
        inside = region_cells(actions, cells, plan)
        # For each axis that can go further: its runs of positions, from the plan's outward, as
        # their nearest positions and the number of positions before each.
        self._runs: dict[int, tuple[Ints, Ints]] = {}
        for a in sorted(actions.changed(plan)):
            own, k = np.flatnonzero(inside & (cells.axis == a)), int(plan[a])
            first, last = cells.first[own], cells.last[own]
            if not actions.is_category[a]:
                first, last = (first.clip(min=k), last) if k > 0 else (first, last.clip(max=k))
            near = first if k > 0 else last
            order = np.argsort(np.abs(extent(actions.axes[a], near)))
            before = np.append(0, np.cumsum((last - first + 1)[order]))
            if before[-1] > 1:
                self._runs[a] = near[order], before
        self.lengths = {a: int(before[-1]) for a, (_, before) in self._runs.items()}
        self.size = math.prod(self.lengths.values())

    def positions(self, a: int, places: Any) -> Ints:
        """An axis's positions by their places in the region, where the plan's own is the 0th."""
        near, before = self._runs[a]
        run = before.searchsorted(places, side="right") - 1
        return near[run] + np.sign(self.plan[a]) * (places - before[run])

    @property
    def limits(self) -> dict[Any, Any]:
        """For each feature that can go further by itself, the furthest value that is tested."""
        limits = {}
        for a in self.lengths:
            if place := self._last_place(a):
                axis, k = self.actions.axes[a], int(self.positions(a, place))
                limits[axis.name] = axis.feature.column.decode(axis.value(k))
        return limits

    def _last_place(self, a: int) -> int:
        """A follower's or formula's limit may end an axis early. Close in on where it does."""
        actions, last = self.actions, self.lengths[a] - 1
        has_knock_on = actions.followers.rates or actions.computes
        if not has_knock_on or len(self.along(a, np.array([last]))):
            return last
        # A follower on a coarser grid lets its driver stop only at every few steps.
        rates = (each[a] for _, each in actions.followers.rates if a in each)
        stride = 1 if actions.is_category[a] else math.lcm(*(rate.denominator for rate in rates))
        low, high = 0, last // stride
        while low < high:
            spread = low + np.arange(RUNGS) * ((high - low) // RUNGS)
            rungs = np.union1d(spread, np.arange(max(low, high - RUNGS), high + 1))
            counts = np.isin(self.positions(a, rungs * stride), self.along(a, rungs * stride)[:, a])
            low = int(rungs[counts].max(initial=low))
            high = int(rungs[rungs > low].min(initial=high + 1)) - 1
        return low * stride

    def along(self, a: int, places: Ints) -> Ints:
        """As `at`, with only one axis going further."""
        return self.at(np.outer(places, [b == a for b in self.lengths]))

    def at(self, places: Ints) -> Ints:
        """The points at these places on the axes of `lengths`, less those that do not count."""
        points = np.tile(self.plan, (len(places), 1))
        for a, column in zip(self.lengths, places.T, strict=True):
            points[:, a] = self.positions(a, column)
        points = self.actions.with_followers(points)
        for a in np.flatnonzero(~self.actions.counts).tolist():
            for low, high in self.actions.axes[a].banned:
                points = points[(points[:, a] < low) | (high < points[:, a])]
        return points

    def sample(self, count: int, random: np.random.Generator) -> Ints:
        """All the points, if there are at most `count`. Else up to that many, in random order.

        A third move one feature alone. The others move all: to a limit, a little, or anywhere.
        """
        lengths = np.array([*self.lengths.values()], dtype=np.int64)
        if self.size <= count:
            return self.at(np.indices(lengths.tolist()).reshape(len(lengths), self.size).T)
        shape = count, len(lengths)
        kind, share = random.integers(5, size=shape), random.random(shape)
        places = np.choose(
            kind.clip(max=3), [0, lengths - 1, lengths**share - 1e-9, lengths * share]
        ).astype(np.int64)
        alone = np.arange(count)[:, None] // 3 % len(lengths) == np.arange(len(lengths))
        places[::3] = (np.where(kind, places, lengths * share) * alone)[::3]
        places[-1] = lengths - 1
        return random.permutation(self.at(np.unique(places, axis=0)))
