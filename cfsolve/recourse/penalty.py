"""The penalty form: minimize miss² + λ · cost.

That is neither linear nor, through a logistic link, convex. It is solved exactly by a branch and
bound on the miss, in which each step is an ordinary Problem.
"""

import heapq
import math
from dataclasses import replace
from functools import partial

from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Task
from cfsolve.problem.plausibility import neighbor_bounds
from cfsolve.recourse.budget import within_budget
from cfsolve.recourse.case import Candidate, Case, Found, just_below
from cfsolve.recourse.cheapest import cheapest
from cfsolve.recourse.chords import by_chords


def with_penalty(case: Case, question: Question, rate: float) -> Task[Found]:
    if rate == 0:
        found = yield from within_budget(case, question)
        return found._replace(bound=found.bound**2)
    start = yield from cheapest(case, replace(question, level=math.inf))
    if start.best is None or not start.complete:
        return start._replace(bound=rate * start.bound)
    score = case.domain.score
    if score.link.kind == "monotone" and not len(score.trees.roots):
        found = yield from _smooth(case, question, rate, start.best)
    else:
        found = yield from _along_frontier(case, question, rate, start.best, start.bound)
    if found.best is not None and not found.best.met and found.best.miss == 0:
        # A tie misses by nothing, but a plan that meets the target at the same cost is better.
        limit = found.best.cost * (1 + 1e-9)
        meeting = yield from cheapest(case, replace(question, cost_limit=limit))
        return found._replace(best=meeting.best or found.best)
    return found


def _along_frontier(
    case: Case, question: Question, rate: float, best: Candidate, least_cost: float
) -> Task[Found]:
    """Each span holds the plans with low ≤ miss ≤ high, none of which costs less than `floor`."""
    spans = [(rate * least_cost, 0.0, best.miss, least_cost, True)]
    while spans and spans[0][0] < (goal := just_below(best.penalized(rate))):
        bound, low, high, floor, halve = heapq.heappop(spans)
        high = min(high, math.sqrt(max(0.0, goal - rate * floor)))
        if high < low:
            continue
        level = (low + high) / 2 if halve else high
        asked = replace(question, level=level, cost_limit=(goal - low**2) / rate)
        found = yield from cheapest(case, asked, floor)
        if found.best is not None:
            best = min(best, found.best, key=lambda each: each.penalized(rate))
        if not found.complete:
            return Found(best, bound, False)
        if level < high:
            heapq.heappush(spans, (level**2 + rate * floor, level, high, floor, False))
        if found.best is not None and found.best.miss > low:
            below = found.best.miss - 1e-12 * max(1.0, found.best.miss)
            improved = found.best is best
            span = low, below, found.bound, improved or not halve
            heapq.heappush(spans, (low**2 + rate * found.bound, *span))
    return Found(best, max(0.0, just_below(best.penalized(rate))), True)


def _smooth(case: Case, question: Question, rate: float, best: Candidate) -> Task[Found]:
    """Under plausibility, solve without it for a bound, and then for each neighbor in turn."""
    actions, price = case.actions, partial(Candidate.penalized, rate=rate)
    base = yield from by_chords(
        case,
        question,
        rate,
        best,
        lambda each: each.miss**2 + rate * float(actions.effort(each.point)),
    )
    best = min(best, base.best or best, key=price)
    if not actions.has_neighbors or not base.complete:
        return base._replace(best=best)
    for neighbor, floor in neighbor_bounds(actions, base.bound / rate, price(best) / rate):
        if rate * floor > just_below(price(best)):
            break
        found = yield from by_chords(case, replace(question, neighbor=neighbor), rate, best, price)
        best = found.best or best
        if not found.complete:
            return Found(best, rate * floor, False)
    return Found(best, max(0.0, just_below(price(best))), True)
