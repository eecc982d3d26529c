"""Follow a refutation: its boxes must cover the whole grid, and each must be shown empty.

The steps come depth first, and each applies to the box on top of the stack:

    split  cuts the box in two along an axis
    cases  takes the box once for each row of a clause, with that row in force
    close  shows that the box holds no solution
    trim   shows that of the ends which it cuts off

Both proofs add up rows that are in force, with weights μ ≥ 0. Every solution satisfies the sum, so
there is none where even the sum's upper bound falls short. That bound is rounded outward by the
most that all the floating-point operations behind it can have lost.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.problem.problem import Problem
from cfsolve.proof.boxes import Inequalities, View
from cfsolve.proof.trees import BOUNDS, Regions, move_costs, reachable_leaves
from cfsolve.proof.verdict import Flaw

MAX_WAITING = 20_000  # boxes on the stack
_CHILDREN = {"close": 0, "trim": 1, "split": 2}


@dataclass(frozen=True)
class Subproblem:
    low: Ints
    high: Ints
    in_force: frozenset[int]
    # By scenario: at least those that the box can reach.
    leaves: dict[int, Regions] = field(default_factory=dict)


def check_refutation(
    problem: Problem, steps: Sequence[Sequence[Any]], bound: str = "stairs"
) -> int:
    """Returns the number of boxes closed. Raises a Flaw unless the Problem has no solution."""
    checker = _Checker(problem, bound)
    grid, clause = checker.grid, checker.grid.matrix.clause
    _check_shape(steps, np.diff(clause).tolist())
    stack = [Subproblem(grid.low, grid.high, frozenset(clause[:-1][np.diff(clause) == 1].tolist()))]
    for number, (kind, *details) in enumerate(steps):
        try:
            stack += getattr(checker, kind)(stack.pop(), *details)
        except Flaw as flaw:
            raise Flaw(f"step {number} ({kind}) {flaw}") from None
    return sum(step[0] == "close" for step in steps)


def _check_shape(steps: Sequence[Sequence[Any]], clause_sizes: list[int]) -> None:
    """The steps must form a whole tree. Counting shows that before any arithmetic is spent."""
    waiting = 1
    for number, step in enumerate(steps):
        if not 0 < waiting <= MAX_WAITING:
            raise Flaw(f"step {number} comes after the last box, or too deep")
        if step[0] == "cases" and step[1] >= len(clause_sizes):
            raise Flaw(f"step {number} names a clause that the problem does not have")
        waiting += (clause_sizes[step[1]] if step[0] == "cases" else _CHILDREN[step[0]]) - 1
    if waiting:
        raise Flaw(f"the boxes do not cover the grid: {waiting} are left open")


class _Checker:
    """Each step returns the boxes that take its box's place, the first to be visited last."""

    def __init__(self, problem: Problem, bound: str) -> None:
        self.gain_bound = BOUNDS[bound]
        self.forest, self.grid = problem.forest, Inequalities(problem)
        self.unordered = np.flatnonzero(self.forest.unordered)
        self._leaves: dict[int, Regions] = {}

    def split(
        self, box: Subproblem, axis: int, last_of_lower: int, upper_first: int
    ) -> list[Subproblem]:
        lower = replace(box, high=_moved(box.high, axis, last_of_lower, min))
        upper = replace(box, low=_moved(box.low, axis, last_of_lower + 1, max))
        return [lower, upper] if upper_first else [upper, lower]

    def cases(self, box: Subproblem, clause: int) -> list[Subproblem]:
        starts = self.grid.matrix.clause
        rows = range(starts[clause], starts[clause + 1])
        return [replace(box, in_force=box.in_force | {row}) for row in reversed(rows)]

    def close(self, box: Subproblem, weights: list[tuple[int, float]]) -> list[Subproblem]:
        view = self.grid.view(box.low, box.high)
        if view is not None:
            table, slope, need, _ = self._add_rows(box, view, weights)
            if not view.peaks(table, slope).sum() < need:
                raise Flaw("does not rule out its box")
        return []

    def trim(
        self, box: Subproblem, weights: list[tuple[int, float]], ends: list[tuple[int, int, int]]
    ) -> list[Subproblem]:
        low, high = box.low, box.high
        for axis, is_upper, position in ends:
            low = low if is_upper else _moved(low, axis, position, max)
            high = _moved(high, axis, position, min) if is_upper else high
        view = self.grid.view(box.low, box.high)
        if view is None:
            return [box]
        if (low == box.low).all() and (high == box.high).all():
            raise Flaw("cuts nothing off")
        table, slope, need, leaves = self._add_rows(box, view, weights)
        peaks = view.peaks(table, slope)
        cut_off = np.maximum(
            view.peaks(table, slope, high=low - 1), view.peaks(table, slope, low=high + 1)
        )
        if not (peaks.sum() - peaks + cut_off < need).all():
            raise Flaw("cuts off a part that it does not rule out")
        return [Subproblem(low, high, box.in_force, leaves)]

    def _add_rows(
        self, box: Subproblem, view: View, weights: list[tuple[int, float]]
    ) -> tuple[Floats, Floats, float, dict[int, Regions]]:
        """Every solution in the box has Σ_axes (table + slope · position) ≥ need."""
        grid, matrix, kept = self.grid, self.grid.matrix, dict(box.leaves)
        rows, mu = [row for row, _ in weights], np.array([weight for _, weight in weights])
        if len(set(rows)) < len(rows) or not box.in_force.issuperset(rows):
            raise Flaw("uses a row that is not in force")
        by_row = mu[:, None, None]
        tables, slopes = by_row * grid.table[rows], by_row * grid.slope[rows]
        table, need = tables.sum(axis=0), float(mu @ matrix.rhs[rows])
        sizes = np.abs(tables).sum(axis=0) + np.abs(slopes).sum(axis=0) * np.maximum(
            -view.first, view.last
        )
        size = float(
            mu @ np.abs(matrix.rhs[rows]) + mu @ np.abs(matrix.trees[rows]) @ self.forest.sizes
        )
        trees, scenarios = matrix.trees[rows], matrix.scenario[rows]
        for s in set(scenarios[trees.any(axis=1)].tolist()):
            leaves = kept[s] if s in kept else self._all_leaves(s)
            costs, moved = move_costs(leaves, view, self.unordered)
            live = np.flatnonzero(costs.sum(axis=1) <= view.spare)
            leaves = kept[s] = leaves[live]
            value = self.forest.values[leaves.node] @ ((mu * (scenarios == s)) @ trees)
            at_point, gains = self.gain_bound(
                leaves, value, costs[live], moved[live], view, self.forest
            )
            table, sizes, need = table + gains, sizes + gains, need - at_point
        size += float(np.where(view.usable, sizes, 0.0).max(axis=1).sum())
        return table, slopes.sum(axis=0), need - 2 * grid.rounding * size, kept

    def _all_leaves(self, scenario: int) -> Regions:
        if scenario not in self._leaves:
            whole = self.grid.view(self.grid.low, self.grid.high)
            if whole is None:
                raise Flaw("bounds trees in a grid that is empty")
            self._leaves[scenario] = reachable_leaves(self.forest, self.grid, whole, scenario)
        return self._leaves[scenario]


def _moved(ends: Ints, axis: int, position: int, tighter: Any) -> Ints:
    if axis >= len(ends):
        raise Flaw("names an axis that the problem does not have")
    ends = ends.copy()
    ends[axis] = tighter(ends[axis], position)
    return ends
