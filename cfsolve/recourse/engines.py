"""The two exact engines. Each is imported when first used, as both are slow to import."""

import math
from dataclasses import replace

from cfsolve.clock import Clock
from cfsolve.problem.problem import Problem, Solution

# Without trees, the search needs a thousandth of this unless many plans all but tie. HiGHS's
# cutting planes deal with that better. Counting work, not time, keeps answers repeatable.
LINEAR_WORK = 5e7


def by_search(
    problem: Problem, clock: Clock, floor: float, most_work: float = math.inf
) -> Solution:
    with clock.paused():
        from cfsolve import search

    return search.solve(problem, clock, floor, most_work)


class Engines:
    """Solves by the method asked for. `method` then names the engine that had the last word."""

    def __init__(self, asked: str) -> None:
        self._asked = asked
        self.method = "milp" if asked == "milp" else "search"

    def __call__(self, problem: Problem, clock: Clock, floor: float) -> Solution:
        has_trees = len(problem.forest.trees.roots) > 0
        if self._asked == "search" or (self._asked == "auto" and has_trees):
            return by_search(problem, clock, floor)
        with clock.holding_back(0.9 if self._asked == "milp" else 0.0):
            quick = by_search(problem, clock, floor, math.inf if has_trees else LINEAR_WORK)
        if self._asked == "auto" and (quick.complete or clock.left <= 0):
            return quick
        self.method = "milp"
        return _by_milp(problem, clock, quick)


def _by_milp(problem: Problem, clock: Clock, quick: Solution) -> Solution:
    """HiGHS finds and proves the optimum. The search's plan only prunes its program."""
    with clock.paused():
        from cfsolve.milp import recourse

    if quick.point is not None and problem.objective is None:
        cost = problem.cost.at(problem.cells, quick.point)
        problem = replace(problem, cost_limit=min(problem.cost_limit, cost + 1e-6 * max(1.0, cost)))
    solution = recourse.solve(problem, clock)
    if quick.point is not None and (
        solution.point is None or not solution.complete and quick.complete
    ):
        # HiGHS is out of time, or wrong, or lost in its tolerances. It has shown no optimum.
        return Solution(quick.point, quick.bound, False)
    return solution
