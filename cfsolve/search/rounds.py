"""Raise the cost limit round by round. Each round that runs out of boxes is a lower bound."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from cfsolve.clock import Clock
from cfsolve.problem.problem import Problem, Solution, Steps
from cfsolve.search.kernel import MOST_STEPS
from cfsolve.search.runs import BRIEF_WORK, WORK_A_SECOND, Search, Sweep
from cfsolve.search.scout import Scout
from cfsolve.search.steps import steps_of

SLIGHT_WORK = 1e5  # less than it costs to start a round from Python
SCOUT_BOXES = 10  # after a round of this many, the scout goes out
HARD_POWER = 5.0  # of the radius: on such a row, work grows at least this fast
FIRST_RADIUS = 0.5
WORK_GROWTH = 4.0  # from one round to the next, as far as that can be foreseen
PATIENCE = 30.0  # a round that takes this many times the last one's work is given up
LEAP = 200.0  # with a point in hand, go straight to its cost if that is only so much more work
POLISH = 0.05  # of that last round's expected work, spent first on a better point


@dataclass
class _Pace:
    """How far the next round goes. A radius is a cost, less the least that there is."""

    shown: float  # no point lies within this radius
    radius: float
    growth: float = 2.0
    power: float = 3.0  # work grows as this power of the radius
    work: float = 0.0  # of the last round that ran out of boxes
    expected: float = 0.0  # of the next
    patience: float = BRIEF_WORK

    def go_on(self, work: float) -> None:
        growth = max(self.growth, 1.02)
        power = math.log(max(work, 1) / self.work) / math.log(growth) if self.work else self.power
        # The power itself grows with the work, so that of the last two rounds is too low.
        self.power = min(max(power, 1.4 * math.log10(1 + work / 2e3), 1.0), 20.0)
        wanted = max(WORK_GROWTH, SLIGHT_WORK / max(work, 1))
        self.growth = min(max(wanted ** (1 / self.power), 1.1), max(growth, 1.1) ** 2, 4.0)
        self.shown, self.radius = self.radius, self.radius * self.growth
        self.work, self.expected = work, work * self.growth**self.power
        self.patience = max(self.patience, PATIENCE * work)

    def come_back(self, work: float, most: float) -> None:
        """Far beyond the optimum, depth first finds ever slightly better plans."""
        self.radius, self.growth = (self.shown + min(self.radius, most)) / 2, 1.0
        self.expected, self.patience = work / 2, 2 * self.patience

    def fit_in(self, work: float) -> None:
        """Let the next round take this much work, if that shows more than the last one did."""
        if work > self.work > 0 and self.shown > 0:
            self.growth = max((work / self.work) ** (1 / self.power), 1.02)
            self.radius, self.expected = self.shown * self.growth, work

    def work_at(self, radius: float) -> float:
        return self.expected * (radius / self.radius) ** max(self.power, HARD_POWER)


def solve(
    problem: Problem,
    clock: Clock,
    floor: float = 0.0,
    most_work: float = math.inf,
    records: bool = False,
    threads: int = 1,
) -> Solution:
    """The best point. `floor` is a cost below which the caller knows that there is none."""
    search = Search(problem, clock, records=records, threads=threads)
    least, scout = problem.cost_range[0], None
    shown = max(0.0, floor - least)
    pace = _Pace(shown, max(FIRST_RADIUS, 1.15 * shown))
    in_time = WORK_A_SECOND * clock.limit  # not what is left, or the load could settle a tie
    while clock.left > 0 and search.total_work < most_work:
        is_last = least + pace.radius * pace.growth**0.5 > search.limit
        limit = search.limit if is_last else least + pace.radius
        run = search.round(limit, pace.expected, pace.patience)
        if not run.is_exhausted:
            pace.come_back(run.work, search.limit - least)
        elif limit >= search.limit:
            return Solution(search.best, search.bound, True, _recorded(search, run))
        else:
            pace.go_on(run.work)
        if run.boxes >= SCOUT_BOXES and problem.objective is None and clock.left > 0:
            scout = scout or Scout(search)
            scout.look_beyond(max(pace.shown, pace.radius / 2), run)
            if search.best is not None and min(pace.radius, search.limit - least) > 0:
                _close_in(scout, pace, search.limit - least, run.work, in_time - search.total_work)
    bound = least + pace.shown if problem.objective is None else -math.inf
    return Solution(search.best, bound, False)


def _close_in(scout: Scout, pace: _Pace, radius: float, work: float, in_time: float) -> None:
    """Improve the best point, at this radius. Skip the rounds up to it, unless time is short:
    then those rounds are what gives a time-out its bound."""
    last = pace.work_at(radius)
    if last >= min(LEAP * work, in_time / 4):
        scout.improve(work)
        left = in_time - work
        if last > left and pace.expected > left / (2 * WORK_GROWTH):  # time for one round, not two
            pace.fit_in(left / 2)
        return
    scout.improve(POLISH * last)
    pace.radius, pace.expected, pace.growth = radius, last, 1.1
    pace.patience = max(pace.patience, min(PATIENCE * last, in_time / 2))


def refute(problem: Problem, clock: Clock) -> Solution:
    """In one round: a point, or else the steps which show a checker that there is none."""
    search = Search(problem, clock, records=True, threads=1)
    steps = _recorded(search, search.round(search.limit, 0.0)) if clock.left > 0 else None
    if search.best is not None:
        return Solution(search.best, -math.inf, True)
    return Solution(None, -math.inf, steps is not None, steps)


def _recorded(search: Search, run: Sweep) -> Callable[[], Steps] | None:
    """Steps that were taken under a higher cost limit rule out all the more under a lower one."""
    if not (run.is_exhausted and 0 < len(run.records) <= MOST_STEPS):
        return None
    return partial(steps_of, run.records, search.matrix, len(search.problem.axes))
