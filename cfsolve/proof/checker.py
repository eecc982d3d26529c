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

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.problem.problem import Problem
from cfsolve.proof.boxes import Inequalities, View
from cfsolve.proof.leaves import Regions, reachable_leaves, within_reach
from cfsolve.proof.trees import BOUNDS
from cfsolve.proof.verdict import Flaw

MAX_WAITING = 20_000  # boxes on the stack
LISTED = 4_096  # claims at a time
TOGETHER = 60_000  # cells and leaves, over all the boxes that are checked at once
_CHILDREN = {"close": 0, "trim": 1, "split": 2, "limit": 1, "aim": 1}


class Subproblem(NamedTuple):
    low: tuple[float, ...]
    high: tuple[float, ...]
    in_force: frozenset[int]

    def cut(self, axis: int, is_upper: int, position: int) -> Subproblem:
        """The part that is left, if one end of an axis moves in to a position."""
        if axis >= len(self.low):
            raise Flaw("names an axis that the problem does not have")
        low, high = list(self.low), list(self.high)
        if is_upper:
            high[axis] = min(high[axis], position)
        else:
            low[axis] = max(low[axis], position)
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
    _check_shape(steps, np.diff(checker.grid.matrix.clause).tolist())
    exclusions = _exclusions(checker.grid, steps)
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


def _exclusions(grid: Inequalities, steps: Sequence[Sequence[Any]]) -> Iterator[Exclusion]:
    """Walk the tree. The box that is put on the stack last is visited first."""
    starts = grid.matrix.clause
    always = frozenset(starts[:-1][np.diff(starts) == 1].tolist())
    stack = [Subproblem(tuple(grid.low.tolist()), tuple(grid.high.tolist()), always)]
    limit, aim = grid.limit, []
    for number, (kind, *details) in enumerate(steps):
        box = stack[-1] if kind in ("limit", "aim") else stack.pop()
        try:
            if kind == "limit":
                limit = max(grid.limit, details[0])
            elif kind == "aim":
                aim = details[0]
                if len(aim) > len(box.low) or any(axis >= len(box.low) for axis, _ in aim):
                    raise Flaw("names an axis that the problem does not have")
            elif kind == "split":
                axis, last_of_lower, upper_first = details
                lower, upper = box.cut(axis, 1, last_of_lower), box.cut(axis, 0, last_of_lower + 1)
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
    kept = box
    for end in ends:
        kept = kept.cut(*end)
    if kept == box:
        raise Flaw("cuts nothing off")
    return kept


class _Checker:
    def __init__(self, problem: Problem, bound: str, wider: float) -> None:
        self.tree_bound = BOUNDS[bound]
        self.forest, self.grid = problem.forest, Inequalities(problem, wider)
        self.unordered, matrix = np.flatnonzero(self.forest.unordered), self.grid.matrix
        # For each row, the scenario in which it reads the trees; -1 if it has none.
        self._reads = np.where(matrix.trees.any(axis=1), matrix.scenario, -1).tolist()
        self._leaves: dict[int, Regions] = {}

    def check(self, claims: list[Exclusion]) -> None:
        """Those that read the trees in the same scenarios go together."""
        groups: dict[frozenset[int], list[Exclusion]] = {}
        for claim in claims:
            scenarios = frozenset(self._reads[row] for row, _ in claim.weights) - {-1}
            groups.setdefault(scenarios, []).append(claim)
        for scenarios, group in groups.items():
            ends = np.array([(each.box.low, each.box.high) for each in group], dtype=float)
            self._check_near(group, ends[:, 0], ends[:, 1], dict.fromkeys(scenarios))

    def _check_near(
        self, claims: list[Exclusion], low: Floats, high: Floats, outer: dict[int, Any]
    ) -> None:
        """Steps that follow each other have boxes close together, which reach few leaves in all.

        `outer` has, by scenario, at least the leaves that these boxes reach, or None for all.
        """
        leaves: dict[int, Regions] = {}
        if outer:
            limit = np.array([max(each.limit for each in claims)])
            has_points, hull = self.grid.view(low.min(axis=0)[None], high.max(axis=0)[None], limit)
            if not has_points[0]:
                return
            for s, known in outer.items():
                leaves[s] = within_reach(known or self._all_leaves(s), hull, self.unordered)
        size = self.grid.allowed.size + sum(len(x.node) + x.member.size for x in leaves.values())
        if len(claims) == 1 or len(claims) * size <= TOGETHER:
            self._check_together(claims, low, high, leaves)
            return
        for half in slice(len(claims) // 2), slice(len(claims) // 2, None):
            self._check_near(claims[half], low[half], high[half], leaves)

    def _check_together(
        self, claims: list[Exclusion], low: Floats, high: Floats, leaves: dict[int, Regions]
    ) -> None:
        limits = [each.limit if leaves else self.grid.limit for each in claims]
        has_points, view = self.grid.view(low, high, np.array(limits))
        if not (claims := [claims[i] for i in np.flatnonzero(has_points).tolist()]):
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
        self, claims: list[Exclusion], view: View, leaves: dict[int, Regions]
    ) -> tuple[Floats, Floats, Floats]:
        """Every solution in a box has Σ_axes (table + slope · position) ≥ need."""
        grid, matrix, weights = self.grid, self.grid.matrix, [dict(x.weights) for x in claims]
        rows = sorted({row for each in weights for row in each})
        mu = np.array([[each.get(row, 0.0) for row in rows] for each in weights])
        tables, slopes, trees = grid.table[rows], grid.slope[rows], matrix.trees[rows]
        table, slope, sizes, steepness = (
            np.tensordot(mu, each, 1) for each in (tables, slopes, np.abs(tables), np.abs(slopes))
        )
        need, sizes = mu @ matrix.rhs[rows], sizes + steepness * np.maximum(-view.first, view.last)
        size = mu @ (np.abs(matrix.rhs[rows]) + np.abs(trees) @ self.forest.sizes)
        for s, own in leaves.items():
            value = (mu * (matrix.scenario[rows] == s)) @ trees @ self.forest.values[own.node].T
            bound = self.tree_bound(own, value, view, self.forest, self._aims(claims))
            table, need, size = table + bound.by_cell, need - bound.constant, size + bound.size
        size += np.where(view.usable, sizes, 0.0).max(axis=2).sum(axis=1)
        return table, slope, need - 2 * grid.rounding * size

    def _aims(self, claims: list[Exclusion]) -> Ints:
        """For each box and axis, the cell that its aim names, or -1."""
        cells = np.full((len(claims), len(self.grid.low)), -1)
        if aims := [(i, *move) for i, each in enumerate(claims) for move in each.aim]:
            box, axis, position = np.array(aims).T
            cells[box, axis] = (self.grid.first[axis, 1:] <= position[:, None]).sum(axis=1)
        return cells

    def _all_leaves(self, scenario: int) -> Regions:
        if scenario not in self._leaves:
            _, whole = self.grid.whole()
            self._leaves[scenario] = reachable_leaves(self.forest, self.grid, whole, scenario)
        return self._leaves[scenario]
