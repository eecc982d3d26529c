"""A box of the grid, and the best that a separable sum can do in it.

Arrays are (axes, cells), padded with cells that are not allowed.
"""

from dataclasses import dataclass

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.problem.problem import Problem

EPSILON = 2.0**-52


class Inequalities:
    """A Problem's rows: table + slope · position + trees ≥ rhs. Row 0 is -cost ≥ -limit."""

    def __init__(self, problem: Problem) -> None:
        cells, self.matrix = problem.cells, problem.matrix()
        self.trees = len(problem.forest.trees.roots)
        width = int(np.diff(cells.start).max(initial=1))
        self._lay_out(problem, cells.start[:-1], cells.start[1:], width)
        self.low, self.high = self.first[:, 0], self.last.max(axis=1)
        whole = self.view(self.low, self.high)
        if whole is not None and len(self.low):  # leave out the cells beyond the cost limit
            begin = cells.start[:-1] + whole.usable.argmax(axis=1)
            end = cells.start[:-1] + width - whole.usable[:, ::-1].argmax(axis=1)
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
        self.first, self.last = cells.first[index], cells.last[index]
        self.score_cells = problem.score_cells[:, index]  # by scenario
        self.table, self.slope = self.matrix.table[:, index], self.matrix.slope[:, index]
        # No result passes through more roundings than this, each of at most EPSILON / 2.
        self.rounding = EPSILON * (self.trees + width + 4 * len(begin) + len(self.matrix.rhs) + 16)

    def view(self, low: Ints, high: Ints) -> "View | None":
        """The part of a box that is within the cost limit; None if there is none."""
        first, last = np.maximum(self.first, low[:, None]), np.minimum(self.last, high[:, None])
        table, slope = self.table[0], self.slope[0]
        cheapest = np.where((slope > 0) | ((slope == 0) & (last < 0)), last, first)
        cost = np.where(self.allowed & (first <= last), -(table + slope * cheapest), np.inf)
        least = cost.min(axis=1, keepdims=True)
        limit = -self.matrix.rhs[0]
        if not np.isfinite(least).all():
            return None
        size = abs(limit) + np.abs(least).sum() + np.abs(table).max(axis=1).sum()
        spare = float(limit - least.sum() + 2 * self.rounding * size)
        if spare < 0:
            return None
        extra = cost - least
        usable = extra <= spare
        with np.errstate(divide="ignore", invalid="ignore"):
            steps = np.fmin((spare - extra) / np.abs(slope), last - first)
        steps = np.where(usable, steps, 0).astype(np.int64)
        own = np.where(extra == 0, np.abs(cheapest), np.iinfo(np.int64).max).argmin(axis=1)
        return View(
            first=np.where(slope > 0, last - steps, first),
            last=np.where(slope < 0, first + steps, last),
            usable=usable,
            extra=np.where(usable, extra, np.inf),
            own=own,
            spare=spare,
        )


@dataclass(frozen=True)
class View:
    first: Ints  # each cell's positions in the box
    last: Ints
    usable: Bools
    extra: Floats  # each cell's least cost above that of the box's cheapest point
    own: Ints  # that point's cell on each axis
    spare: float  # the limit less that point's cost, rounded up

    def peaks(
        self, table: Floats, slope: Floats, low: Ints | None = None, high: Ints | None = None
    ) -> Floats:
        """On each axis, the most that table + slope · position reaches from `low` to `high`."""
        first = self.first if low is None else np.maximum(self.first, low[:, None])
        last = self.last if high is None else np.minimum(self.last, high[:, None])
        values = table + np.maximum(slope * first, slope * last)
        return np.where(self.usable & (first <= last), values, -np.inf).max(axis=1)
