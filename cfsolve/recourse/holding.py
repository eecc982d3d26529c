"""Whether a plan holds, and the cheapest that does. docs/formulation.md has the method."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Ints
from cfsolve.problem.formulate import MOST_REJECTED, Question, region_questions
from cfsolve.problem.judge import Predictions, Task, attempt
from cfsolve.problem.problem import Problem, Solution
from cfsolve.problem.region import MOST_LISTED, SAMPLES, Failure, Region
from cfsolve.problem.regridding import FineGrid
from cfsolve.problem.scenarios import coupled_axes
from cfsolve.recourse.budget import maximize_target
from cfsolve.recourse.case import Candidate, Case, Found
from cfsolve.recourse.cheapest import settle

RUNGS = 32


class Holding(NamedTuple):
    """What is known of one plan. With neither field set, no failure was seen, but one may exist."""

    holds: bool  # shown, for the whole of its region
    failure: Candidate | None  # a point of its region that no plan that holds may lead to


def check_holding(case: Case, point: Ints) -> Task[Holding]:
    """Whether a point holds. It need not meet the target itself. A black box is sampled."""
    own = yield from case.judge(point)
    if not own.passes(None):
        return Holding(False, own)
    if not case.domain.is_read:
        return (yield from _sampled(case, point))
    holds = True
    for question in region_questions(case.actions, point):
        if question.conditions(case.domain).linear:  # the worst failure makes the best scenario
            question = replace(question, amend=maximize_target)
        failure, _, complete = yield from settle(case, question, [])
        if failure is not None:
            return Holding(False, (yield from _pushed_out(case, point, failure)))
        holds &= complete
    if holds and case.between_steps:
        return (yield from _between_steps(case, point))
    return Holding(holds, None)


def _between_steps(case: Case, point: Ints) -> Task[Holding]:
    """A plan leads to a failure between steps just if it leads to the step before that."""
    grid = FineGrid(case.actions, point)
    if not grid.is_finer:
        return Holding(True, None)
    fine = case.under(grid.domain)
    holds, failure = yield from check_holding(fine, grid.plan_on(fine.actions))
    if failure is None:
        return Holding(holds, None)
    failure = yield from _furthest(fine, failure, sorted(fine.actions.changed(failure.point)))
    return Holding(False, (yield from case.judge(grid.step_before(fine.actions, failure.point))))


def _sampled(case: Case, point: Ints) -> Task[Holding]:
    region, request = Region(case.actions, point), case.request
    is_listed = request.method == "auto" and region.size < min(MOST_LISTED, request.max_calls)
    count = region.size if is_listed else min(SAMPLES, request.max_calls - 1)
    points = region.sample(count, np.random.default_rng(request.seed)) if count else point[:0]
    real = (yield from attempt(case.actions.decode(points))) if len(points) else None
    if not isinstance(real, Predictions):
        return Holding(False, None)
    if not (failing := _failing(real)).size:
        return Holding(is_listed and bool(real.passes(None).all()), None)
    nearest = failing[case.actions.distance(points[failing]).argmin()]
    return Holding(False, Candidate.of(case.actions, points[nearest], real, nearest))


def settle_holding(
    case: Case,
    question: Question,
    rejected: list[Ints] | None = None,
    floor: float = 0.0,
    engine: Callable[[Problem, float], Solution] | None = None,
    check: Callable[[Ints], Task[Holding]] | None = None,
) -> Task[Found]:
    """As `settle`, for plans that hold. Each failure on the way is added to the case's."""
    check = check or partial(check_holding, case)
    while True:
        question = replace(question, failures=tuple(case.failures))
        with case.clock.holding_back(0.1):
            found = yield from settle(case, question, rejected, floor, engine)
        if (best := found.best) is None:
            return found
        holds, failure = yield from check(best.point)
        if holds:
            return found._replace(best=replace(best, holds=True))
        if failure is None or len(case.failures) == MOST_REJECTED:
            return Found(None, found.bound, False)
        case.failures.append(Failure(best.point, failure.point))
        if question.amend is None and found.bound < math.inf:
            floor = found.bound


def _pushed_out(case: Case, plan: Ints, failure: Candidate) -> Task[Candidate]:
    """On coupled axes a failure speaks only of the plans short of it, so the furthest is best."""
    coupled = coupled_axes(case.actions)
    if not (plan != failure.point)[coupled].any():
        return failure
    return (yield from _furthest(case, failure, np.flatnonzero(coupled).tolist()))


def _furthest(case: Case, failure: Candidate, axes: list[int]) -> Task[Candidate]:
    for a in 2 * axes:
        region = Region(case.actions, failure.point)
        if a in region.lengths:
            spread = np.linspace(0, 1, RUNGS)
            length = region.lengths[a]
            rungs = np.unique(np.append(length**spread, length * spread).clip(min=1).astype(int))
            points = region.along(a, rungs - 1)
            real = yield from attempt(case.actions.decode(points))
            if isinstance(real, Predictions):
                for i in _failing(real)[-1:]:
                    failure = Candidate.of(case.actions, points[i], real, i)
    return failure


def _failing(real: Predictions) -> Ints:
    return np.flatnonzero(~real.passes(None) & np.isfinite(real.prediction))
