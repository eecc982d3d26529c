"""The cheapest plan that holds, or one that holds if time runs out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cfsolve.arrays import Ints
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Task
from cfsolve.problem.problem import Problem
from cfsolve.problem.region import Region, in_region
from cfsolve.problem.score_terms import ScoreTerms
from cfsolve.recourse.case import Candidate, Case, Found, just_below
from cfsolve.recourse.cheapest import nearest_first
from cfsolve.recourse.holding import check_holding, settle_holding
from cfsolve.recourse.mending import without_idle_changes

PUSHES = (1e-3, 1e-2, 0.1, 1.0)  # shares of a move's own size


def cheapest_holding(case: Case, question: Question) -> Task[Found]:
    """The loop has no plan that holds until it ends. So if it is slow, one is found beforehand."""
    with case.clock.holding_back(0.8):
        allowance = case.clock.left
        found = yield from _cheapest(case, question, 0.0)
        is_stuck = not found.complete and case.clock.left >= allowance / 2
    if is_stuck:  # on the model's rounding, which more time would not help
        best = found.best or (yield from _pushed(case, question))
        found = found._replace(best=best or (yield from some_holding_plan(case, question)))
    elif not found.complete:
        with case.clock.holding_back(0.7):
            best = found.best or (yield from some_holding_plan(case, question))
        limit = question.cost_limit if best is None else just_below(best.cost)
        again = yield from _cheapest(case, replace(question, cost_limit=limit), found.bound)
        bound = min(max(found.bound, again.bound), limit if best else np.inf)
        found = Found(again.best or best, bound, again.complete)
    if found.best is None:
        return found
    best = yield from without_idle_changes(case, question, found.best, partial(_held, case))
    return found._replace(best=best)


def _cheapest(case: Case, question: Question, floor: float) -> Task[Found]:
    if case.actions.has_neighbors:
        return (yield from nearest_first(case, question, settle_holding))
    return (yield from settle_holding(case, question, floor=max(floor, 0.0)))


def _held(case: Case, point: Ints) -> Task[Candidate | None]:
    if (yield from check_holding(case, point)).holds:
        return replace((yield from case.judge(point)), holds=True)
    return None


def some_holding_plan(case: Case, question: Question) -> Task[Candidate | None]:
    """A plan that holds, found among few enough moves to be quick."""
    actions, tried = case.actions, [failure.plan for failure in case.failures]
    with case.clock.holding_back(0.7):
        best = yield from _among(case, question, tried[-1:], to_limits=False)
    if best is None:  # a plan that goes to its limits has nowhere further to go
        with case.clock.holding_back(0.6):
            best = yield from _among(case, question, None, to_limits=True)
        with case.clock.holding_back(0.3):
            pushed = yield from _pushed(case, question)
        best = min(filter(None, (best, pushed)), key=lambda each: each.cost, default=None)
    if best is None:
        return None
    # Draw it in, with the moves of more and more of the plans that failed.
    for others in [], tried[-2:], tried:
        cheaper = replace(question, cost_limit=just_below(float(actions.effort(best.point))))
        with case.clock.holding_back(0.6):
            found = yield from _among(case, cheaper, [best.point, *others], to_limits=False)
        best = found if found is not None and found.cost < best.cost else best
    return best if best.cost <= question.cost_limit else None


def _among(
    case: Case, question: Question, plans: Sequence[Ints] | None, *, to_limits: bool
) -> Task[Candidate | None]:
    """The cheapest plan that holds and makes only moves that these plans make, if any are given."""
    actions = case.actions
    marks = [(a, k) for a, axis in enumerate(actions.axes) for k in (axis.low, axis.high - 1)]
    asked = replace(question, marks=tuple(marks), amend=partial(_only, actions, plans, to_limits))
    return None if plans == [] else (yield from settle_holding(case, asked)).best


def _only(
    actions: ActionSet,
    plans: Sequence[Ints] | None,
    to_limits: bool,
    problem: Problem,
    _: ScoreTerms,
) -> Problem:
    cells, each = problem.cells, partial(actions.by_cell, cells=problem.cells)
    usable = np.ones(len(cells), dtype=bool)
    if plans is not None:
        usable = np.any([each(np.sign(plan)) == cells.sign for plan in plans], axis=0)
    if to_limits:
        is_end = (cells.last == each(actions.low)) | (cells.first == each(actions.high))
        usable &= is_end | each(actions.is_category)
    allowed = cells.allowed & (usable | ~problem.counted)
    return replace(problem, cells=replace(cells, allowed=allowed))


def _pushed(case: Case, question: Question) -> Task[Candidate | None]:
    """The best plan so far that no known failure rules out, taken further until it holds.

    That also clears the band in which a model's own rounding leaves a region undecided.
    """
    actions, failing = case.actions, [failure.point for failure in case.failures]
    starts = (
        each
        for each in sorted(case.judged.values(), key=lambda each: each.cost)
        if each.passes(None)
        and question.allows(actions, each.point)
        and not any(in_region(actions, each.point, point) for point in failing)
    )
    if (start := next(starts, None)) is None:
        return None
    region = Region(case.actions, start.point)
    sizes, room = np.abs(start.point[list(region.lengths)]), np.array([*region.lengths.values()])
    places = np.minimum(np.ceil(np.outer(PUSHES, sizes)), room - 1).astype(np.int64)
    for point in region.at(places):
        if question.allows(case.actions, point) and (best := (yield from _held(case, point))):
            return best if best.cost <= question.cost_limit else None
    return None
