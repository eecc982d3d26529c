"""Follow a refutation: its boxes must cover the whole grid, and each must be shown empty.

The steps come depth first, and each applies to the box on top of the stack:

    split  cuts the box in two along an axis
    cases  takes the box once for each row of a clause, with that row in force
    close  shows that the box holds no solution
    trim   shows that of the ends which it cuts off
    limit, aim   are hints for the bound on trees in the steps that follow; any hint is sound

Both proofs add up rows that are in force, with weights μ ≥ 0. Every solution satisfies the sum, so
there is none where even the sum's upper bound falls short. That bound is rounded outward by the
most that all the floating-point operations behind it can have lost.

The boxes follow from the steps alone. So they are listed first, and their sums checked together.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import compress, islice
from typing import Any, NamedTuple

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.problem.problem import Problem
from cfsolve.proof.boxes import Grid, View
from cfsolve.proof.leaves import Leaves, reachable_leaves
from cfsolve.proof.trees import BOUNDS
from cfsolve.proof.verdict import Flaw

MAX_WAITING = 20_000  # boxes on the stack
LISTED = 4_096  # claims at a time
MOST_PARTS = 4  # that too many boxes are divided into at once
TOGETHER = 800_000  # the size of cells and leaves, over all the boxes that are checked at once
_CHILDREN = {"close": 0, "trim": 1, "split": 2, "limit": 1, "aim": 1}


class Subproblem(NamedTuple):
    low: tuple[float, ...]
    high: tuple[float, ...]
    in_force: frozenset[int]

    def cut(self, ends: list[tuple[int, int, int]]) -> Subproblem:
        """The part that is left, if these ends of axes move in to these positions."""
        low, high = list(self.low), list(self.high)
        for axis, is_upper, position in ends:
            if axis >= len(low):
                raise Flaw("names an axis that the problem does not have")
            if is_upper:
                high[axis] = min(high[axis], float(position))
            else:
                low[axis] = max(low[axis], float(position))
        return Subproblem(tuple(low), tuple(high), self.in_force)


class Exclusion(NamedTuple):
    """A step's claim: this sum of rows shows that a box has no solution outside of what is kept."""

    step: int
    box: Subproblem
    kept: Subproblem | None
    weights: list[tuple[int, float]]
    limit: float  # of the points that the bound on trees covers; at least the Problem's
    aim: list[tuple[int, int]]


def check_refutation(
    problem: Problem, steps: Sequence[Sequence[Any]], bound: str = "profiles"
) -> int:
    """Returns the number of boxes closed. Raises a Flaw unless the Problem has no solution."""
    wider = max((step[1] for step in steps if step[0] == "limit"), default=-np.inf)
    checker = _Checker(problem, bound, wider)
    _check_shape(steps, np.diff(checker.matrix.clause).tolist())
    exclusions = _exclusions(checker, steps)
    while listed := list(islice(exclusions, LISTED)):
        checker.check(listed)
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


def _exclusions(checker: _Checker, steps: Sequence[Sequence[Any]]) -> Iterator[Exclusion]:
    """Walk the tree. The box that is put on the stack last is visited first."""
    starts = checker.matrix.clause
    always = frozenset(starts[:-1][np.diff(starts) == 1].tolist())
    stack = [Subproblem(tuple(checker.low.tolist()), tuple(checker.high.tolist()), always)]
    limit, aim = checker.limit, []
    for number, (kind, *details) in enumerate(steps):
        box = stack[-1] if kind in ("limit", "aim") else stack.pop()
        try:
            if kind == "limit":
                limit = max(checker.limit, details[0])
            elif kind == "aim":
                aim = details[0]
                if len(aim) > len(box.low) or any(axis >= len(box.low) for axis, _ in aim):
                    raise Flaw("names an axis that the problem does not have")
            elif kind == "split":
                axis, last_of_lower, upper_first = details
                lower = box.cut([(axis, 1, last_of_lower)])
                upper = box.cut([(axis, 0, last_of_lower + 1)])
                stack += [lower, upper] if upper_first else [upper, lower]
            elif kind == "cases":
                rows = range(starts[details[0]], starts[details[0] + 1])
                stack += [box._replace(in_force=box.in_force | {row}) for row in reversed(rows)]
            else:
                kept = _trimmed(box, details[1]) if kind == "trim" else None
                stack += [kept] if kept else []
                used = [row for row, _ in details[0]]
                if len(set(used)) < len(used) or not box.in_force.issuperset(used):
                    raise Flaw("uses a row that is not in force")
                yield Exclusion(number, box, kept, details[0], limit, aim)
        except Flaw as flaw:
            raise Flaw(f"step {number} ({kind}) {flaw}") from None


def _trimmed(box: Subproblem, ends: list[tuple[int, int, int]]) -> Subproblem:
    kept = box.cut(ends)
    if kept == box:
        raise Flaw("cuts nothing off")
    return kept


class _Batch(NamedTuple):
    claims: list[Exclusion]
    low: Floats  # (claims, axes)
    high: Floats
    limit: Floats

    def part(self, number: int, parts: int) -> _Batch:
        own = slice(len(self.claims) * number // parts, len(self.claims) * (number + 1) // parts)
        return _Batch(self.claims[own], self.low[own], self.high[own], self.limit[own])


class _Checker:
    def __init__(self, problem: Problem, bound: str, wider: float) -> None:
        """It has the cells within the Problem's limit, or within `wider` if that is higher."""
        self.problem, self.matrix, self.tree_bound = problem, problem.matrix(), BOUNDS[bound]
        self.limit, grid = -self.matrix.rhs[0], Grid.of(problem, self.matrix)
        self.low, self.high = grid.first[grid.start], grid.last[grid.start + grid.count - 1]
        whole = grid.hull(self.low[None], self.high[None], np.array([self.limit, wider]))
        self.whole = whole[whole.span] if whole else None
        # For each row, the scenario in which it reads the trees; -1 if it has none.
        self._reads = np.where(self.matrix.trees.any(axis=1), self.matrix.scenario, -1).tolist()
        self._leaves: dict[int, Leaves] = {}

    def check(self, claims: list[Exclusion]) -> None:
        """Those that read the trees in the same scenarios go together."""
        if self.whole is None:
            return
        groups: dict[frozenset[int], list[Exclusion]] = {}
        for claim in claims:
            scenarios = frozenset(self._reads[row] for row, _ in claim.weights) - {-1}
            groups.setdefault(scenarios, []).append(claim)
        grid = self.whole.grid
        for scenarios, group in groups.items():
            for s in scenarios - self._leaves.keys():
                read_at = self.problem.score_cells[s, grid.cell]
                self._leaves[s] = reachable_leaves(self.problem.forest, self.whole, read_at)
            batch = _Batch(
                group,
                low=np.array([each.box.low for each in group]),
                high=np.array([each.box.high for each in group]),
                limit=np.array([each.limit if scenarios else self.limit for each in group]),
            )
            self._check_near(batch, grid, {s: self._leaves[s] for s in scenarios})

    def _check_near(self, batch: _Batch, grid: Grid, leaves: dict[int, Leaves]) -> None:
        """Steps that follow each other have boxes close together, which reach few cells and leaves.

        `grid`, and `leaves` by scenario, have at least those that these boxes reach.
        """
        count, size = len(batch.claims), 4 * len(grid) + sum(x.size for x in leaves.values())
        if (parts := min(count, math.ceil(count * size / TOGETHER), MOST_PARTS)) <= 1:
            self._check_together(batch, grid, leaves)
            return
        for part in (batch.part(number, parts) for number in range(parts)):
            if hull := grid.hull(part.low, part.high, part.limit):
                near = {s: each.within(hull) for s, each in leaves.items()}
                self._check_near(part, grid[hull.span], near)

    def _check_together(self, batch: _Batch, grid: Grid, leaves: dict[int, Leaves]) -> None:
        has_points, view = grid.view(batch.low, batch.high, batch.limit)
        if not (claims := list(compress(batch.claims, has_points))):
            return
        table, slope, need = self._add_rows(claims, view, leaves)
        peaks = view.peaks(table, slope)
        total, kept = peaks.sum(axis=1, keepdims=True), [x.kept or x.box for x in claims]
        cut_off = np.maximum(
            view.peaks(table, slope, high=np.array([box.low for box in kept], dtype=float) - 1),
            view.peaks(table, slope, low=np.array([box.high for box in kept], dtype=float) + 1),
        )
        is_closed, is_trimmed = total[:, 0] < need, (total - peaks + cut_off < need[:, None]).all(1)
        for claim, closed, trimmed in zip(claims, is_closed, is_trimmed, strict=True):
            if claim.kept is None and not closed:
                raise Flaw(f"step {claim.step} (close) does not rule out its box")
            if claim.kept is not None and not trimmed:
                raise Flaw(f"step {claim.step} (trim) cuts off a part that it does not rule out")

    def _add_rows(
        self, claims: list[Exclusion], view: View, leaves: dict[int, Leaves]
    ) -> tuple[Floats, Floats, Floats]:
        """Every solution in a box has Σ_axes (table + slope · position) ≥ need."""
        grid, matrix, forest = view.grid, self.matrix, self.problem.forest
        weights = [dict(each.weights) for each in claims]
        rows = sorted({row for each in weights for row in each})
        mu = np.array([[each.get(row, 0.0) for row in rows] for each in weights])
        tables, slopes = (x[rows].take(grid.cell, axis=1) for x in (matrix.table, matrix.slope))
        table, slope, need = mu @ tables, mu @ slopes, mu @ matrix.rhs[rows]
        sizes = mu @ np.abs(tables) + mu @ np.abs(slopes) * np.maximum(-view.first, view.last)
        size = mu @ (np.abs(matrix.rhs[rows]) + np.abs(matrix.trees[rows]) @ forest.sizes)
        size += grid.on_axes(np.maximum, np.where(view.usable, sizes, 0.0)).sum(axis=1)
        for s, own in leaves.items():
            by_column = (mu * (matrix.scenario[rows] == s)) @ matrix.trees[rows]
            bound = self.tree_bound(forest, own, by_column, view, _aims(claims, grid))
            table, need, size = table + bound.by_cell, need - bound.constant, size + bound.size
        return table, slope, need - 2 * grid.rounding * size


def _aims(claims: list[Exclusion], grid: Grid) -> Ints:
    """For each box and axis, the cell that its aim names, or -1."""
    cells = np.full((len(claims), len(grid.count)), -1)
    if aims := [(i, *move) for i, each in enumerate(claims) for move in each.aim]:
        box, axis, position = np.array(aims).T
        cells[box, axis] = grid.cell_at(axis, position)
    return cells
