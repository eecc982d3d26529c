"""Boxes of the grid, and the best that a separable sum can do in each.

Arrays are (boxes, axes, cells), padded with cells that are not allowed.
"""

from dataclasses import dataclass

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.problem.problem import Problem

EPSILON = 2.0**-52


class Inequalities:
    """A Problem's rows: table + slope · position + trees ≥ rhs. Row 0 is -cost ≥ -limit.

    The cells are those within the limit, or within `wider` if that is higher.
    """

    def __init__(self, problem: Problem, wider: float) -> None:
        cells, self.matrix = problem.cells, problem.matrix()
        self.limit, self.widest = -self.matrix.rhs[0], max(-self.matrix.rhs[0], wider)
        self.trees = len(problem.forest.trees.roots)
        width = int(np.diff(cells.start).max(initial=1))
        self._lay_out(problem, cells.start[:-1], cells.start[1:], width)
        self.low, self.high = self.first[:, 0], self.last.max(axis=1)
        has_points, whole = self.whole()
        if has_points[0] and len(self.low):  # leave out the cells beyond the cost limit
            begin = cells.start[:-1] + whole.usable[0].argmax(axis=1)
            end = cells.start[:-1] + width - whole.usable[0, :, ::-1].argmax(axis=1)
            self._lay_out(problem, begin, end, int((end - begin).max()))

    def _lay_out(self, problem: Problem, begin: Ints, end: Ints, width: int) -> None:
        index = begin[:, None] + np.arange(width)
        self.count = end - begin
        cells, real, index = (
            problem.cells,
            index < end[:, None],
            np.minimum(index, end[:, None] - 1),
        )
        self.allowed = cells.allowed[index] & real
        # Positions are below 2^53, so they are exact as floats.
        self.first, self.last = cells.first[index] * 1.0, cells.last[index] * 1.0
        self.score_cells = problem.score_cells[:, index]  # by scenario
        self.table, self.slope = self.matrix.table[:, index], self.matrix.slope[:, index]
        # No result passes through more roundings than this, each of at most EPSILON / 2.
        self.rounding = EPSILON * (self.trees + width + 4 * len(begin) + len(self.matrix.rhs) + 16)

    def whole(self) -> tuple[Bools, View]:
        return self.view(self.low[None], self.high[None], np.array([self.widest]))

    def view(self, low: Floats, high: Floats, limit: Floats) -> tuple[Bools, View]:
        """Which boxes have a point within their cost limit, and that part of each of those."""
        first, last = np.maximum(self.first, low[..., None]), np.minimum(self.last, high[..., None])
        table, slope = self.table[0], self.slope[0]
        cheapest = np.where((slope > 0) | ((slope == 0) & (self.last < 0)), last, first)
        cost = np.where(self.allowed & (first <= last), -(table + slope * cheapest), np.inf)
        least = cost.min(axis=2)
        size = np.abs(limit) + np.abs(least).sum(axis=1) + np.abs(table).max(axis=1).sum()
        with np.errstate(divide="ignore", invalid="ignore"):
            spare = limit - least.sum(axis=1) + 2 * self.rounding * size
            has = np.isfinite(least).all(axis=1) & ~(spare < 0)
            first, last, spare = first[has], last[has], spare[has]
            extra = cost[has] - least[has, :, None]
            left = spare[:, None, None] - extra
            steps = np.maximum(np.floor(np.fmin(left / np.abs(slope), last - first)), 0)
        return has, View(
            first=np.where(slope > 0, last - steps, first),
            last=np.where(slope < 0, first + steps, last),
            usable=left >= 0,
            extra=np.where(left >= 0, extra, np.inf),
            own=np.where(extra == 0, np.abs(cheapest[has]), np.inf).argmin(axis=2),
            spare=spare,
        )


@dataclass(frozen=True)
class View:
    first: Floats  # each cell's positions in the box
    last: Floats
    usable: Bools
    extra: Floats  # each cell's least cost above that of the box's cheapest point
    own: Ints  # that point's cell on each axis
    spare: Floats  # the limit less that point's cost, rounded up

    def peaks(
        self, table: Floats, slope: Floats, low: Floats | None = None, high: Floats | None = None
    ) -> Floats:
        """On each axis, the most that table + slope · position reaches from `low` to `high`."""
        first = self.first if low is None else np.maximum(self.first, low[..., None])
        last = self.last if high is None else np.minimum(self.last, high[..., None])
        values = table + np.maximum(slope * first, slope * last)
        return np.where(self.usable & (first <= last), values, -np.inf).max(axis=2)
