"""Raise the cost limit round by round. Each round that runs out of boxes is a lower bound."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.clock import Clock
from cfsolve.errors import SolverError
from cfsolve.problem.problem import GAP, Problem, Solution
from cfsolve.search.jit import ensure_compiled
from cfsolve.search.kernel import EXHAUSTED, FAILED, run_round
from cfsolve.search.visit import CASES, CLOSED, SPLIT

# Work is counted in numbers read; about 3·10⁸ take a second.
BRIEF_WORK = 2e7  # a round this short runs in the calling thread, deaf to Ctrl-C and the clock
SLIGHT_WORK = 1e5  # less than it costs to start a round from Python
FIRST_RADIUS = 0.5
WORK_GROWTH = 4.0  # from one round to the next, as far as that can be foreseen
PATIENCE = 50.0  # a round that takes this many times the last one's work is given up


class _Search:
    """A Problem's arrays, and the best point so far."""

    def __init__(self, problem: Problem, clock: Clock) -> None:
        cells, forest, trees = problem.cells, problem.forest, problem.forest.trees
        self.problem, self.clock, self.matrix = problem, clock, problem.matrix()
        grid = cells.start, cells.axis, cells.first, cells.last, cells.allowed, forest.unordered
        nodes = (
            trees.roots, trees.feature, trees.cut, trees.gap_left, trees.subset, trees.subsets,
            trees.left, trees.right, forest.values, forest.sizes, forest.axis_of, forest.row_cell,
            forest.row_gap, problem.score_cells, forest.depth,
        )  # fmt: skip
        self.arguments = grid, tuple(self.matrix), nodes, problem.unit
        self.halt = np.zeros(1, dtype=np.int64)
        self.best: Ints | None = None
        self.bound = math.inf  # what is shown once no round finds a better point
        self.limit = problem.cost_range[1]  # no dearer point is of interest
        self.work = self.total_work = 0.0  # of the last round, and of all
        self.steps: Floats | None = None

    def run(self, limit: float, most_work: float = math.inf, *, proving: bool = False) -> bool:
        """Search the points that cost up to `limit`. True if none is left."""
        if self.work < BRIEF_WORK / WORK_GROWTH:
            exhausted = self._round(limit, min(most_work, BRIEF_WORK), proving)
            if exhausted or most_work <= BRIEF_WORK or (proving and self.best is not None):
                return exhausted
        return self.clock.supervise(
            lambda: self._round(limit, most_work, proving), lambda: self.halt.fill(1)
        )

    def _round(self, limit: float, most_work: float, proving: bool) -> bool:
        problem = self.problem
        self.matrix.rhs[0] = problem.cost.constant - min(limit, self.limit)
        point = np.zeros(len(problem.axes), dtype=np.int64)
        arguments = *self.arguments, most_work, proving, self.halt, point
        if not run_round.overloads:  # type: ignore[attr-defined]
            with self.clock.paused():
                ensure_compiled(run_round, arguments)
        end, found, self.work, self.steps = run_round(*arguments)
        self.total_work += self.work
        if end == FAILED:
            raise SolverError("The search met a number that it cannot work with.")
        if math.isnan(found):
            return end == EXHAUSTED
        self.best = point
        if problem.objective is None:
            cost = problem.cost.constant - found
            self.bound = cost - GAP * max(problem.unit, cost)
            self.limit = problem.attainable(self.bound)
        else:
            self.matrix.rhs[1] = found + GAP * problem.unit
            self.bound = problem.objective.constant - self.matrix.rhs[1]
        return end == EXHAUSTED


def solve(
    problem: Problem, clock: Clock, floor: float = 0.0, most_work: float = math.inf
) -> Solution:
    """The best point. `floor` is a cost below which the caller knows that there is none."""
    search = _Search(problem, clock)
    least = problem.cost_range[0]
    shown = max(least, floor)
    radius, growth = max(FIRST_RADIUS, 1.15 * (shown - least)), 2.0
    before, patience = 0.0, BRIEF_WORK
    while clock.left > 0 and search.total_work < most_work:
        limit = search.limit if least + radius * growth**0.5 > search.limit else least + radius
        if not search.run(limit, patience):
            # Far beyond the optimum, depth first finds ever slightly better plans. Come back in.
            radius, growth = (shown + min(limit, search.limit)) / 2 - least, 1.0
            patience *= 1.5
            continue
        if limit >= search.limit:
            return Solution(search.best, search.bound, True)
        growth = _next_growth(max(growth, 1.1), before, search.work)
        shown, before, patience = limit, search.work, max(patience, PATIENCE * search.work)
        if search.best is None and search.work > BRIEF_WORK / WORK_GROWTH:
            _dive(search, least, radius)
        radius *= growth
    return Solution(search.best, shown if problem.objective is None else -math.inf, False)


def _next_growth(growth: float, before: float, after: float) -> float:
    """Work grows as some power of the radius. Aim at WORK_GROWTH times the last round's."""
    power = math.log(max(after, 1) / max(before, 1)) / math.log(growth) if before else 3.0
    wanted = max(WORK_GROWTH, SLIGHT_WORK / max(after, 1))
    return min(max(wanted ** (1 / max(power, 1.0)), 1.1), growth**2, 4.0)


def _dive(search: _Search, least: float, radius: float) -> None:
    """Look further out for a short while, so that a time-out has a plan to show."""
    work = search.work
    for factor in (1.5, 2.5, 5.0):
        if search.best is None and search.clock.left > 0:
            search.run(least + factor * radius, max(work / 4, BRIEF_WORK))
    search.work = work


def refute(problem: Problem, clock: Clock) -> tuple[Ints | None, list[list[Any]] | None]:
    """A solution, or steps which show a checker that there is none, or after a time-out neither."""
    search = _Search(problem, clock)
    if clock.left > 0 and search.run(search.limit, proving=True) and search.steps is not None:
        return None, list(_steps(search.steps, len(search.matrix.rhs)))
    return search.best, None


def _steps(records: Floats, rows: int) -> Iterator[list[Any]]:
    """The kernel's records in the form that docs/certificates.md gives."""
    is_trimmed = ~np.isnan(records[:, 4 + rows :])
    for record, trimmed in zip(records, is_trimmed, strict=True):
        verdict, choice, position, upper_first, *values = record[: 4 + rows].tolist()
        weights = [[row, weight] for row, weight in enumerate(values) if weight > 1e-100]
        if verdict == CLOSED:
            yield ["close", weights]
        if trimmed.any():
            ends = np.flatnonzero(trimmed).tolist()
            yield [
                "trim",
                weights,
                [[end // 2, end % 2, int(record[4 + rows + end])] for end in ends],
            ]
        if verdict == SPLIT:
            yield ["split", int(choice), int(position - upper_first), int(upper_first)]
        if verdict == CASES:
            yield ["cases", int(choice)]
