"""The cheapest plan that passes a question, as the real model judges it."""

import math
from dataclasses import replace

import numpy as np

from cfsolve.arrays import Ints
from cfsolve.problem.formulate import Question, formulate
from cfsolve.problem.judge import Task
from cfsolve.problem.plausibility import neighbor_bounds
from cfsolve.recourse.job import Candidate, Found, Job, just_below


def cheapest(job: Job, question: Question, floor: float = 0.0) -> Task[Found]:
    """`floor` is a cost below which the caller knows that there is no such plan."""
    if not job.space.has_neighbors:
        found = yield from settle(job, question, floor=floor)
    else:
        found = yield from _nearest_first(job, question)
    return (yield from _without_idle_changes(job, question, found))


def settle(
    job: Job, question: Question, rejected: list[Ints] | None = None, floor: float = 0.0
) -> Task[Found]:
    """Solve, and tighten the Problem by each answer that the model rejects, until one stands.

    The rejected points are added to `rejected`.
    """
    rejected = known_rejections(job, question.level) if rejected is None else rejected
    fallback = None
    while True:
        problem = formulate(job.space, question, rejected)
        point, bound, complete = job.engine(problem, job.clock, floor)
        if problem.objective is None:
            floor = bound = max(bound, floor)
        if point is None:
            return Found(None if complete else fallback, bound, complete)
        if question.allows(job.space, point):
            candidate = yield from job.judge(point)
            if candidate.passes(question.level):
                return Found(candidate, bound, complete)
        if not complete or any((point == each).all() for each in rejected):
            return Found(fallback, bound, False)
        rejected.append(point)
        if fallback is None and len(rejected) > 2 and question.amend is None:
            fallback = yield from _overshoot(job, question, point)


def _overshoot(job: Job, question: Question, point: Ints) -> Task[Candidate | None]:
    """Near misses can go on for long. A bit more of the same gives a time-out a plan to show."""
    space = job.space
    further = np.where(space.is_category, point, point + np.sign(point) + point // 8)
    further = np.clip(
        further, [axis.low for axis in space.axes], [axis.high for axis in space.axes]
    )
    if not question.allows(space, further):
        return None
    candidate = yield from job.judge(further)
    is_wanted = candidate.passes(question.level) and candidate.cost <= question.cost_limit
    return candidate if is_wanted else None


def known_rejections(job: Job, level: float | None) -> list[Ints]:
    """The points judged so far that are worth cutting off from the start."""
    setting = job.space.setting
    failing = [each for each in job.judged.values() if not each.passes(level)]
    failing.sort(key=lambda each: each.miss)
    if setting.score.curves or setting.conditions(level).curved:
        return [each.point for each in failing[:12]]
    # Here only rounding lets a point through, and an allowance for that is tiny.
    edge = (level or 0.0) + 1e-3 * max(1.0, level or 0.0)
    return [each.point for each in failing[:4] if each.miss <= edge]


def _nearest_first(job: Job, question: Question) -> Task[Found]:
    """Plausibility. With its neighbor fixed, the cost is separable again: try them best first."""
    rejected = known_rejections(job, question.level)
    with job.clock.holding_back(0.3):
        base = yield from settle(job, question, rejected)
    if base.best is None:
        return base
    best = base.best if base.best.cost <= question.cost_limit else None
    limit = question.cost_limit if best is None else just_below(best.cost)
    for neighbor, floor in neighbor_bounds(job.space, base.bound, limit):
        if floor > limit:
            break
        asked = replace(question, neighbor=neighbor, cost_limit=limit)
        found = yield from settle(job, asked, rejected, floor)
        if found.best is not None:
            best, limit = found.best, just_below(found.best.cost)
        if not found.complete:
            return Found(best, min(floor, limit), False)
    return Found(best, math.inf if best is None else limit, True)


def _without_idle_changes(job: Job, question: Question, found: Found) -> Task[Found]:
    """A change that costs nothing can slip into an optimal plan. Drop those that it can spare."""
    space, best = job.space, found.best
    if best is None or space.setting.spec.sparsity:
        return found
    for a in sorted(space.changed(best.point)):
        if space.axes[a].feature.weight == 0:
            point = best.point.copy()
            point[a] = 0
            if question.allows(space, point):
                other = yield from job.judge(point)
                if other.passes(question.level) and other.cost <= best.cost:
                    best = other
    return found._replace(best=best)
