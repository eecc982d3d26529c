"""Why a row has no recourse: the best prediction within reach, and which one limit would do."""

import math

from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Task, together
from cfsolve.problem.loosening import Limit, limits
from cfsolve.recourse.answer import answer
from cfsolve.recourse.budget import closest
from cfsolve.recourse.case import Case
from cfsolve.recourse.cheapest import cheapest, settle
from cfsolve.result import Loosening, Result, Status, WhyNot

SHARE = 0.25  # of the time left, so that one hard limit cannot use up the time of all the others


def why_not(case: Case) -> Task[WhyNot]:
    result = yield from answer(case)
    if result.plan is None and not case.domain.is_read:
        # Without a reading, no loosening can be shown to be the smallest.
        from cfsolve.recourse.blackbox import BlackBox

        (found,) = yield from BlackBox(case.under(case.domain, budget=math.inf)).plans(Question())
        return WhyNot(result, None if found.best is None else case.plan(found.best), complete=False)
    if result.status != Status.INFEASIBLE:
        return WhyNot(result, complete=result.plan is not None)
    loosenings = [_loosen(case, limit) for limit in limits(case.actions)]
    nearest, *tried = yield from together(
        [closest(case.under(case.domain, SHARE), Question()), *loosenings]
    )
    opened = [loosening for loosening, _ in tried if loosening is not None]
    return WhyNot(
        result,
        closest=nearest.best and case.plan(nearest.best),
        loosenings=tuple(sorted(opened, key=lambda loosening: loosening.plan.cost)),
        complete=nearest.complete and all(decided for _, decided in tried),
    )


def as_why_not(found: WhyNot | Result) -> WhyNot:
    """A batch gives a bad row its `error` result."""
    return WhyNot(found, complete=False) if isinstance(found, Result) else found


def _loosen(case: Case, limit: Limit) -> Task[tuple[Loosening | None, bool]]:
    """The smallest loosening of one limit, if any will do, and whether that is shown."""
    lifted = case.under(limit.lifted, SHARE)
    least, _, complete = yield from settle(lifted, limit.question(lifted.actions))
    if least is None:
        return None, complete
    while complete and limit.closer_than:
        closer = case.under(limit.closer_than(lifted.actions, least.point), SHARE)
        better, _, complete = yield from settle(closer, limit.question(closer.actions))
        if better is None:
            break
        least = better
    needed, text, loosened = limit.just_enough(lifted.actions, least.point)
    # That plan spends freely on the other features. Show the cheapest that the new limit allows.
    shown = case.under(loosened, SHARE)
    found = yield from cheapest(shown, Question(cost_limit=least.cost))
    plan = lifted.plan(least) if found.best is None else shown.plan(found.best)
    return Loosening(
        limit.feature, limit.key, limit.allowed, needed, text, plan, complete
    ), complete
