"""The search or HiGHS, for one row. Each is imported when first used, as that is slow."""

import math
from dataclasses import replace
from functools import partial

from cfsolve.clock import Clock
from cfsolve.problem.problem import Problem, Solution
from cfsolve.recourse.lazy import MANY_CLAUSES, solve_lazily

# Without trees, the search needs a thousandth of this unless many plans all but tie. HiGHS's
# cutting planes deal with that better. Counting work, not time, keeps answers repeatable.
LINEAR_WORK = 5e7
RULED_WORK = 1e6  # HiGHS is also better where dozens of rules bind


class Engine:
    """Solves by the method asked for. `method` then names the one that had the last word."""

    def __init__(self, asked: str, clock: Clock, threads: int = 1) -> None:
        self._asked, self._clock, self._threads = asked, clock, threads
        self.method = "milp" if asked == "milp" else "search"
        self.share = 1.0  # of the time left, for one solve
        self.records = False  # whether the search keeps its steps, for a certificate

    def __call__(self, problem: Problem, floor: float = 0.0) -> Solution:
        """`floor` is a cost below which there is known to be no solution."""
        work = LINEAR_WORK if len(problem.clauses) <= MANY_CLAUSES else RULED_WORK
        with self._clock.holding_back(1 - self.share):
            return solve_lazily(partial(self._solve, work), problem, floor)

    def _solve(self, work: float, problem: Problem, floor: float) -> Solution:
        clock = self._clock
        suits_search = len(problem.forest.trees.roots) > 0 or problem.has_formulas
        if self._asked == "search" or (self._asked == "auto" and suits_search):
            return self.by_search(problem, floor)
        with clock.holding_back(0.9 if self._asked == "milp" else 0.0):
            quick = self.by_search(problem, floor, math.inf if suits_search else work)
        if self._asked == "auto" and (quick.complete or clock.left <= 0):
            return quick
        self.method = "milp"
        return self._by_milp(problem, quick)

    def by_search(self, problem: Problem, floor: float, most_work: float = math.inf) -> Solution:
        with self._clock.paused():
            from cfsolve import search
        return search.solve(problem, self._clock, floor, most_work, self.records, self._threads)

    def _by_milp(self, problem: Problem, quick: Solution) -> Solution:
        """HiGHS finds and proves the optimum. The search's plan only prunes its program."""
        with self._clock.paused():
            from cfsolve.milp import recourse

        if quick.point is not None and problem.objective is None:
            cost = problem.cost.at(problem.cells, quick.point)
            limit = min(problem.cost_limit, cost + 1e-6 * max(1.0, cost))
            problem = replace(problem, cost_limit=limit)
        solution = recourse.solve(problem, self._clock)
        if quick.point is not None and (
            solution.point is None or not solution.complete and quick.complete
        ):
            # HiGHS is out of time, or wrong, or lost in its tolerances. It has shown no optimum.
            return Solution(quick.point, quick.bound, False)
        if problem.has_formulas:  # near a pole, their rows span more digits than HiGHS keeps
            return Solution(solution.point, quick.bound, solution.complete and quick.complete)
        return solution
