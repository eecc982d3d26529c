"""Raise the cost limit round by round. Each round that runs out of boxes is a lower bound."""

import math
from typing import Any

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.clock import Clock
from cfsolve.errors import SolverError
from cfsolve.problem.problem import GAP, Outcome, Problem
from cfsolve.search.jit import ensure_compiled
from cfsolve.search.kernel import EXHAUSTED, FAILED, run_round

# Work is counted in leaves looked at, about 10⁸ a second.
BRIEF_WORK = 3e6  # a round this short runs in the calling thread, deaf to Ctrl-C
FIRST_LIMIT = 0.25
GROWTH = 1.35
STATS = [0, 0]


class _Search:
    def __init__(self, problem: Problem, clock: Clock) -> None:
        cells, forest, trees = problem.cells, problem.forest, problem.forest.trees
        self.problem, self.clock, self.matrix = problem, clock, problem.matrix()
        self.grid = cells.start, cells.axis, cells.first, cells.last, cells.allowed, forest.unordered
        self.nodes = (
            trees.roots, trees.feature, trees.cut, trees.gap_left, trees.subset, trees.subsets,
            trees.left, trees.right, forest.values, forest.sizes, forest.axis_of, forest.row_cell,
            forest.row_gap, cells.score_cell, forest.depth,
        )  # fmt: skip
        self.halt = np.zeros(1, dtype=np.int64)
        self.best: Ints | None = None
        self.value = math.inf
        self.limit = problem.cost_range[1]
        self.work = 0.0

    def run(self, limit: float, most_work: float = math.inf, proving: bool = False) -> tuple[bool, Floats]:
        problem, rhs = self.problem, self.matrix.rhs
        rhs[0] = problem.cost.constant - limit
        point = np.zeros(len(problem.axes), dtype=np.int64)

        def call(work: float) -> Any:
            arguments = self.grid, tuple(self.matrix), self.nodes, problem.unit, work, proving, self.halt, point
            if not run_round.overloads:
                with self.clock.paused():
                    ensure_compiled(run_round, arguments)
            return run_round(*arguments)

        end = None
        if self.work < BRIEF_WORK / 2:
            end, found, self.work, steps = call(min(most_work, BRIEF_WORK))
            self._keep(point, found)
        if end != EXHAUSTED and most_work > BRIEF_WORK * (end is not None) and not (proving and self.best is not None):
            rhs[0] = problem.cost.constant - min(limit, self.limit)
            end, found, self.work, steps = self.clock.supervise(lambda: call(most_work), lambda: self.halt.fill(1))
            self._keep(point, found)
        STATS[0] += self.work; STATS[1] += 1
        if end == FAILED:
            raise SolverError("The search met a number that it cannot handle.")
        return end == EXHAUSTED, steps

    def _keep(self, point: Ints, found: float) -> None:
        if math.isnan(found):
            return
        problem = self.problem
        self.best = point.copy()
        self.value = (problem.objective or problem.cost).constant - found
        if problem.objective is None:
            self.limit = self.value - GAP * max(problem.unit, self.value)
        else:
            self.matrix.rhs[1] = found + GAP * problem.unit


def solve(problem: Problem, clock: Clock, floor: float = 0.0) -> Outcome:
    """The best point. `floor` is a cost below which the caller knows of no solution."""
    search = _Search(problem, clock)
    least = problem.cost_range[0]
    shown = max(least, floor)
    radius = max(FIRST_LIMIT, (shown - least) * GROWTH)
    while clock.left > 0:
        limit = search.limit if least + radius * 1.1 > search.limit else least + radius
        exhausted, _ = search.run(limit)
        if not exhausted:
            break
        if limit >= search.limit:
            bound = search.value - GAP * max(problem.unit, 0 if problem.objective else search.value) if search.best is not None else math.inf
            return Outcome(search.best, bound, True)
        shown = limit
        radius *= GROWTH
    return Outcome(search.best, shown if problem.objective is None else -math.inf, False)


def refute(problem: Problem, clock: Clock) -> None:
    pass
