"""Why a row has no recourse: the best prediction within reach, and which one limit would do."""

import math
from dataclasses import replace

from cfsolve.clock import Clock
from cfsolve.problem.domain import Domain
from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Task, together
from cfsolve.problem.loosening import Limit, limits
from cfsolve.problem.problem import Problem, Solution
from cfsolve.recourse.answer import answer
from cfsolve.recourse.budget import closest
from cfsolve.recourse.case import Case
from cfsolve.recourse.cheapest import cheapest, settle
from cfsolve.recourse.job import Job
from cfsolve.result import Loosening, Status, WhyNot


def why_not(case: Case) -> Task[WhyNot]:
    result = yield from answer(case)
    if result.plan is None and not case.domain.is_read:
        # Without a reading, no loosening can be shown to be the smallest.
        solver = replace(case, request=replace(case.request, budget=math.inf)).solver()
        best = (yield from solver.best(Question())).best
        plan = None if best is None else case.plan(solver.job.actions, best)
        return WhyNot(result, plan, complete=False)
    if result.status != Status.INFEASIBLE:
        return WhyNot(result, complete=result.plan is not None)
    job = _sharing_time(case, case.domain)
    tasks: list[Task] = [closest(job, Question())]
    tasks += [_loosen(case, limit) for limit in limits(job.actions)]
    nearest, *tried = yield from together(tasks)
    opened = [loosening for loosening, _ in tried if loosening is not None]
    return WhyNot(
        result,
        closest=None if nearest.best is None else case.plan(job.actions, nearest.best),
        loosenings=tuple(sorted(opened, key=lambda loosening: loosening.plan.cost)),
        complete=nearest.complete and all(decided for _, decided in tried),
    )


def _loosen(case: Case, limit: Limit) -> Task[tuple[Loosening | None, bool]]:
    """The smallest loosening of one limit, if any will do, and whether that is shown."""
    job = _sharing_time(case, limit.lifted)
    least = yield from settle(job, limit.question(job.actions))
    if least.best is None:
        return None, least.complete
    needed, text, loosened = limit.just_enough(job.actions, least.best.point)
    # That plan spends freely on the other features. Show the cheapest that the new limit allows.
    shown = _sharing_time(case, loosened)
    found = yield from cheapest(shown, Question(cost_limit=least.best.cost))
    plan = (
        case.plan(job.actions, least.best)
        if found.best is None
        else case.plan(shown.actions, found.best)
    )
    return Loosening(
        limit.feature, limit.key, limit.allowed, needed, text, plan, least.complete
    ), least.complete


def _sharing_time(case: Case, domain: Domain) -> Job:
    """A job in which one hard limit cannot use up the time of all the others."""
    job = case.job(domain)

    def engine(problem: Problem, clock: Clock, floor: float) -> Solution:
        with clock.holding_back(0.75):
            return job.engine(problem, clock, floor)

    return replace(job, engine=engine)
