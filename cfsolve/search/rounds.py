"""Raise the cost limit round by round. Each round that runs out of boxes is a lower bound."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.clock import Clock
from cfsolve.problem.problem import Problem, Solution
from cfsolve.search.kernel import MOST_STEPS
from cfsolve.search.runs import BRIEF_WORK, WORK_A_SECOND, Search
from cfsolve.search.scout import Scout
from cfsolve.search.visit import CASES, CLOSED, SPLIT

SLIGHT_WORK = 1e5  # less than it costs to start a round from Python
SCOUTING_WORK = 4e5  # a round this long sends the scout out
FIRST_RADIUS = 0.5
WORK_GROWTH = 4.0  # from one round to the next, as far as that can be foreseen
HARD_POWER = 5.0
PATIENCE = 30.0  # a round that takes this many times the last one's work is given up
LEAP = 200.0  # with a point in hand, the last round may take this many times the work of the one before
POLISH = 0.08  # of the last round's expected work, spent first on a better point


def solve(
    problem: Problem,
    clock: Clock,
    floor: float = 0.0,
    most_work: float = math.inf,
    *,
    records: bool = False,
    threads: int = 1,
) -> Solution:
    """The best point. `floor` is a cost below which the caller knows that there is none."""
    search = Search(problem, clock, records=records, threads=threads)
    least, scout = problem.cost_range[0], None
    shown = max(least, floor)
    radius, growth = max(FIRST_RADIUS, 1.15 * (shown - least)), 2.0
    work, power, patience, expected = 0.0, 3.0, BRIEF_WORK, 0.0
    while clock.left > 0 and search.total_work < most_work:
        limit = search.limit if least + radius * growth**0.5 > search.limit else least + radius
        run = search.round(limit, expected, patience)
        if run.is_exhausted and limit >= search.limit:
            return Solution(search.best, search.bound, True)
        if run.is_exhausted:
            power = _power(max(growth, 1.1), work, run.work)
            growth = _next_growth(max(growth, 1.1), power, run.work)
            shown, work, patience = limit, run.work, max(patience, PATIENCE * run.work)
            radius, expected = radius * growth, work * growth**power
        else:  # far beyond the optimum, depth first finds ever slightly better plans. Come back in
            radius, growth = (shown + min(limit, search.limit)) / 2 - least, 1.0
            expected, patience = run.work / 2, 2 * patience
        if run.work > SCOUTING_WORK and problem.objective is None:
            scout = scout or Scout(search)
            scout.look_beyond(max(shown - least, radius / 2), run.work)
            if search.best is not None:
                last = expected * ((search.limit - least) / radius) ** max(power, HARD_POWER)
                in_time = WORK_A_SECOND * clock.left
                leaps = last < min(LEAP * run.work, in_time / 4)
                scout.improve(POLISH * last if leaps else run.work)
                if leaps:
                    radius, expected = search.limit - least, last
                    patience = max(patience, min(PATIENCE * last, in_time / 2))
    return Solution(search.best, shown if problem.objective is None else -math.inf, False)


def _power(growth: float, before: float, after: float) -> float:
    """Work grows as some power of the radius."""
    power = math.log(max(after, 1) / max(before, 1)) / math.log(growth) if before else 3.0
    return min(max(power, HARD_POWER if after > SCOUTING_WORK else 1.0), 20.0)


def _next_growth(growth: float, power: float, work: float) -> float:
    wanted = max(WORK_GROWTH, SLIGHT_WORK / max(work, 1))
    return min(max(wanted ** (1 / power), 1.1), growth**2, 4.0)


def refute(problem: Problem, clock: Clock) -> tuple[Ints | None, list[list[Any]] | None]:
    """A solution, or steps which show a checker that there is none, or after a time-out neither."""
    search = Search(problem, clock, records=True, threads=1)
    if clock.left > 0:
        run = search.round(search.limit, 0.0)
        if run.is_exhausted and search.best is None and len(run.records) <= MOST_STEPS:
            return None, list(_steps(run.records, len(search.matrix.rhs)))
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
