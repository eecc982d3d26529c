"""The cells and leaves that the program needs: those within the cost limit."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Bools
from cfsolve.problem.problem import TIE, Problem


class Leaf(NamedTuple):
    node: int
    # For each axis that the path to it narrows, the cells that lead there. Bit i is the axis's
    # i-th open cell.
    cells: dict[int, int]


class Pruning:
    """Keeping to the cost limit makes the program small, and its big-M values too."""

    def __init__(self, problem: Problem) -> None:
        self.forest, self.trees = problem.forest, problem.forest.trees
        cells, cost, axes = problem.cells, problem.cost, range(len(problem.axes))
        ends = np.minimum(cost.slope * cells.first, cost.slope * cells.last)
        least = np.where(cells.allowed, cost.table + ends, np.inf)
        floors = np.array([least[cells.of(a)].min() for a in axes])
        extra = least - floors[cells.axis]
        self.spare = max(0.0, problem.cost_range[1] - cost.constant - floors.sum()) + 1e-9
        with np.errstate(divide="ignore", invalid="ignore"):
            affordable = (self.spare - extra) / np.abs(cost.slope)
        width = np.fmax(0, np.fmin(affordable, cells.last - cells.first)).astype(np.int64)
        self.first = np.where(cost.slope < 0, cells.last - width, cells.first)
        self.last = np.where(cost.slope > 0, cells.first + width, cells.last)
        is_open = extra <= self.spare
        if problem.has_formulas:
            is_open = self._tied(problem, is_open)
        self.cells = [np.flatnonzero(is_open & (cells.axis == a)) for a in axes]
        self.everything = [(1 << len(each)) - 1 for each in self.cells]

        # A run is a stretch of an axis's open cells over which no term changes its slope.
        self.terms = [term for clause in problem.clauses for term in clause.terms]
        self.terms += filter(None, (problem.distance, problem.closeness, problem.objective))
        self.terms += problem.values.values()
        slopes = np.array([term.slope for term in self.terms]).T
        self.runs = [
            [list(run) for _, run in itertools.groupby(each, lambda c: slopes[c].tobytes())]
            for each in self.cells
        ]
        self._score_cells = [problem.score_cells[:, each] for each in self.cells]
        self._by_cost = [sorted((extra[c], 1 << i) for i, c in enumerate(x)) for x in self.cells]
        self._left: dict[tuple[int, int, int, int], int] = {}
        self._least: dict[tuple[int, int], float] = {}

    def _tied(self, problem: Problem, is_open: Bools) -> Bools:
        """A formula costs nothing, so only its arguments keep it from most of its cells."""
        cells = problem.cells
        rows = [
            terms[0] for name, terms in problem.clauses if name.startswith(TIE) and len(terms) == 1
        ]
        for term in rows * 2:
            best = term.table + np.maximum(term.slope * self.first, term.slope * self.last)
            peaks = np.maximum.reduceat(np.where(is_open, best, -np.inf), cells.start[:-1])
            room = term.constant + peaks.sum() + 1e-9 * (abs(term.constant) + np.abs(peaks).sum())
            if room >= 0:  # or else HiGHS finds that there is no solution
                is_open = is_open & (peaks[cells.axis] - best <= room)
        return is_open

    def leaves(self, root: int, scenario: int) -> Iterator[Leaf]:
        forest, trees = self.forest, self.trees
        pending: list[tuple[int, dict[int, int], float]] = [(root, {}, 0.0)]
        while pending:
            node, cells, cost = pending.pop()
            j, left, right = trees.feature[node], trees.left[node], trees.right[node]
            if j < 0:
                yield Leaf(node, cells)
            elif (a := int(forest.axis_of[j])) < 0:
                way = trees.goes_left(np.array([node]), forest.row_cell[[j]], forest.row_gap[[j]])
                pending.append((left if way[0] else right, cells, cost))
            else:
                before = cells.get(a, self.everything[a])
                goes_left = self._left_cells(a, node, scenario)
                for child, after in ((right, before & ~goes_left), (left, before & goes_left)):
                    total = cost + self._least_cost(a, after) - self._least_cost(a, before)
                    narrowed = cells if after == before else {**cells, a: after}
                    if total <= self.spare:
                        pending.append((child, narrowed, total))

    def _left_cells(self, a: int, node: int, scenario: int) -> int:
        key = a, scenario, self.trees.cut[node], self.trees.subset[node]
        if key not in self._left:
            cells = self._score_cells[a][scenario]
            left = self.trees.goes_left(
                np.full(len(cells), node), cells, np.zeros_like(cells, bool)
            )
            self._left[key] = int.from_bytes(np.packbits(left, bitorder="little"), "little")
        return self._left[key]

    def _least_cost(self, a: int, cells: int) -> float:
        if (a, cells) not in self._least:
            costs = (cost for cost, bit in self._by_cost[a] if cells & bit)
            self._least[a, cells] = next(costs, np.inf)
        return self._least[a, cells]
