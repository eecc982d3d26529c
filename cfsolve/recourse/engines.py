"""The two exact engines. Each is imported when first used, as both are slow to import."""

from dataclasses import replace

from cfsolve.clock import Clock
from cfsolve.problem.problem import Outcome, Problem


def by_search(problem: Problem, clock: Clock, floor: float) -> Outcome:
    from cfsolve import search

    return search.solve(problem, clock, floor)


def by_milp(problem: Problem, clock: Clock, floor: float) -> Outcome:
    """HiGHS finds and proves the optimum. A quick plan from the search only prunes its program."""
    with clock.paused():
        from cfsolve.milp import recourse

    known = None
    if problem.objective is None:
        with clock.holding_back(0.9):
            known = by_search(problem, clock, floor).point
    if known is None:
        return recourse.solve(problem, clock)
    cost = problem.cost.at(problem.cells, known)
    limit = min(problem.cost_limit, cost + 1e-6 * max(1.0, cost))
    outcome = recourse.solve(replace(problem, cost_limit=limit), clock)
    if outcome.point is None:  # out of time, or else HiGHS is wrong; either way nothing is shown
        return Outcome(known, floor if outcome.complete else min(outcome.bound, cost), False)
    return outcome


ENGINES = {"search": by_search, "milp": by_milp}
