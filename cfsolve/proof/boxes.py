"""Boxes of the grid, and the best that a separable sum can do in each.

The cells of all axes lie end to end, and arrays are (boxes, cells) or (boxes, axes).

With n cells, *literal* c < n says "on its axis, the point is in cell c or above", and literal
2n - 1 - c says "in cell c or below". A *ray* is the literals of one axis and one way. They follow
each other, and each implies those before it. Axis a of m has the rays a and 2m - 1 - a.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.problem.problem import Matrix, Problem

EPSILON = 2.0**-52


@dataclass(frozen=True)
class Grid:
    """A run of a Problem's cells on each axis."""

    cell: Ints  # its number in the Problem
    axis: Ints
    first: Floats  # positions are below 2^53, so they are exact as floats
    last: Floats
    allowed: Bools
    unordered: Bools
    table: Floats  # the cost is Σ_axes (table + slope · position)
    slope: Floats
    terms: int  # the Problem's trees, rows and leaf columns, which its sums run over

    @classmethod
    def of(cls, problem: Problem, matrix: Matrix) -> Grid:
        cells = problem.cells
        return cls(
            cell=np.arange(len(cells)),
            axis=cells.axis,
            first=cells.first.astype(float),
            last=cells.last.astype(float),
            allowed=cells.allowed,
            unordered=problem.forest.unordered[cells.axis],
            table=-matrix.table[0],
            slope=-matrix.slope[0],
            terms=len(problem.forest.trees.roots) + sum(matrix.trees.shape),
        )

    def __len__(self) -> int:
        return len(self.cell)

    def __getitem__(self, kept: Bools) -> Grid:
        arrays = (field.name for field in fields(self) if field.name != "terms")
        return replace(self, **{name: getattr(self, name)[kept] for name in arrays})

    @cached_property
    def count(self) -> Ints:
        """Of each axis's cells."""
        return np.bincount(self.axis)

    @cached_property
    def rounding(self) -> float:
        """No result passes through more roundings than these, each of at most EPSILON / 2."""
        return EPSILON * (self.terms + int(self.count.max(initial=1)) + 4 * len(self.count) + 16)

    @cached_property
    def start(self) -> Ints:
        return self.count.cumsum() - self.count

    @cached_property
    def ray(self) -> Ints:
        """Each literal's."""
        return np.concatenate([self.axis, 2 * len(self.count) - 1 - self.axis[::-1]])

    @cached_property
    def ray_start(self) -> Ints:
        """Each ray's first literal, which always holds, and then the number of literals."""
        return self.ray.searchsorted(np.arange(2 * len(self.count) + 1))

    def mirror(self, literal: np.ndarray) -> Ints:
        """The literal of the same cell and the other way."""
        return 2 * len(self) - 1 - literal

    def spread(self, by_axis: np.ndarray) -> np.ndarray:
        return by_axis.repeat(self.count, axis=-1)

    def on_axes(self, operation: np.ufunc, by_cell: np.ndarray) -> np.ndarray:
        return operation.reduceat(by_cell, self.start, axis=-1)

    def along_rays(self, operation: np.ufunc, by_literal: np.ndarray, step: int) -> None:
        """Accumulate in place: outward if `step` is 1, and inward if it is -1."""
        for begin, end in pairwise(self.ray_start.tolist()):
            if end - begin > 1:
                ray = by_literal[:, begin:end][:, ::step]
                operation.accumulate(ray, axis=1, out=ray)

    def cell_at(self, axis: Ints, position: Ints) -> Ints:
        """The cell that holds a position, or the nearest."""
        # Complex numbers compare by their real part first.
        after = (self.axis + 1j * self.first).searchsorted(axis + 1j * position, "right")
        return np.maximum(after - 1, self.start[axis])

    def view(self, low: Floats, high: Floats, limit: Floats) -> tuple[Bools, View]:
        """Which boxes have a point within their cost limit, and that part of each of those."""
        first = np.maximum(self.first, self.spread(low))
        last = np.minimum(self.last, self.spread(high))
        cheapest = np.where((self.slope < 0) | ((self.slope == 0) & (self.last < 0)), last, first)
        cost = self.table + self.slope * cheapest
        cost[(first > last) | ~self.allowed] = np.inf
        least = self.on_axes(np.minimum, cost)
        size = np.abs(limit) + np.abs(least).sum(axis=1)
        size += self.on_axes(np.maximum, np.abs(self.table)).sum()
        with np.errstate(divide="ignore", invalid="ignore"):
            spare = limit - least.sum(axis=1) + 2 * self.rounding * size
            has = np.isfinite(least).all(axis=1) & ~(spare < 0)
            if not has.all():
                first, last, cheapest, cost, least, spare = (
                    each[has] for each in (first, last, cheapest, cost, least, spare)
                )
            extra = cost - self.spread(least)
            left = spare[:, None] - extra
            steps = np.floor(np.fmin(left / np.abs(self.slope), last - first))
        usable = left >= 0
        extra[~usable], steps[~usable] = np.inf, 0.0
        first = np.where(self.slope < 0, last - steps, first)
        last = np.where(self.slope > 0, first + steps, last)
        return has, View(self, first, last, cheapest, usable, extra, spare)

    def hull(self, low: Floats, high: Floats, limit: Floats) -> View | None:
        """The view of one box that holds all of these, or None if it has no point."""
        ends = low.min(axis=0, keepdims=True), high.max(axis=0, keepdims=True)
        has_points, view = self.view(*ends, limit.max(keepdims=True))
        return view if has_points[0] else None


@dataclass(frozen=True)
class View:
    grid: Grid
    first: Floats  # each cell's positions in the box
    last: Floats
    cheapest: Floats
    usable: Bools
    extra: Floats  # each cell's least cost above that of the box's cheapest point
    spare: Floats  # the limit less that point's cost, rounded up

    def __getitem__(self, kept: Bools) -> View:
        arrays = self.first, self.last, self.cheapest, self.extra
        first, last, cheapest, extra = (array[:, kept] for array in arrays)
        return View(self.grid[kept], first, last, cheapest, self.usable[:, kept], extra, self.spare)

    @cached_property
    def span(self) -> Bools:
        """In the one box, the cells from each axis's first usable one to its last."""
        grid, (usable,), cell = self.grid, self.usable, np.arange(len(self.grid))
        first = grid.on_axes(np.minimum, np.where(usable, cell, len(cell)))
        last = grid.on_axes(np.maximum, np.where(usable, cell, 0))
        return (grid.spread(first) <= cell) & (cell <= grid.spread(last))

    def own(self) -> Ints:
        """The cheapest point's cell on each axis: of several, the first of those nearest to 0."""
        box, cell = np.divmod(np.flatnonzero(self.extra == 0), max(len(self.grid), 1))
        shape = len(self.spare), len(self.grid.count)
        place = box * shape[1] + self.grid.axis[cell]
        order = np.lexsort((np.abs(self.cheapest[box, cell]), place))
        return cell[order[place.searchsorted(np.arange(shape[0] * shape[1]))]].reshape(shape)

    def prices(self) -> Floats:
        """For each literal, the least extra cost of a cell in which it holds."""
        price = np.concatenate([self.extra, self.extra[:, ::-1]], axis=1)
        # Floats ≥ 0 are in the order of their bits, and NumPy is five times as fast on those.
        self.grid.along_rays(np.minimum, price.view(np.int64), -1)
        return price

    def peaks(
        self, table: Floats, slope: Floats, low: Floats | None = None, high: Floats | None = None
    ) -> Floats:
        """On each axis, the most that table + slope · position reaches from `low` to `high`."""
        first = self.first if low is None else np.maximum(self.first, self.grid.spread(low))
        last = self.last if high is None else np.minimum(self.last, self.grid.spread(high))
        values = table + np.maximum(slope * first, slope * last)
        values[(first > last) | ~self.usable] = -np.inf
        return self.grid.on_axes(np.maximum, values)
