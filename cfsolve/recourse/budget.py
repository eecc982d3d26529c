"""The ε-constraint form: the least miss within a budget of distance, and then the least cost."""

import math
from dataclasses import replace

from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Task
from cfsolve.problem.problem import Problem
from cfsolve.problem.score_terms import ScoreTerms
from cfsolve.recourse.case import Candidate, Case, Found, just_below
from cfsolve.recourse.cheapest import cheapest, settle


def within_budget(case: Case, question: Question) -> Task[Found]:
    """The bound is on the miss."""
    with case.clock.holding_back(0.5):
        meeting = yield from cheapest(case, question)
    if meeting.best is not None:
        return meeting._replace(bound=0.0)
    found = yield from closest(case, question)
    is_met = found.best is not None and found.best.met
    return found._replace(complete=found.complete and (meeting.complete or is_met))


def closest(case: Case, question: Question) -> Task[Found]:
    """The cheapest of the plans with the least miss."""
    with case.clock.holding_back(0.2):
        found = yield from _least_miss(case, question)
    if found.best is None:
        return found
    best = found.best
    asked = replace(question, level=level_of(best), cost_limit=just_below(best.cost))
    tied = yield from cheapest(case, asked)
    return Found(tied.best or best, found.bound, found.complete and tied.complete)


def level_of(candidate: Candidate) -> float | None:
    """The level that the plans which are as close as this one pass."""
    return None if candidate.met else candidate.miss + 1e-13 * max(1.0, candidate.miss)


def _least_miss(case: Case, question: Question) -> Task[Found]:
    start = yield from settle(case, replace(question, level=math.inf))
    if start.best is None:
        return start._replace(bound=math.inf if start.complete else 0.0)
    best, floor, bisecting = start.best, 0.0, True
    while (better := just_below(best.miss)) >= floor:
        conditions = case.domain.conditions(better)
        # With one condition on the scores, maximize it. Else bisect, and try to finish after a no.
        one_sided = len(conditions.linear) == 1 and not conditions.curved
        level = (floor + better) / 2 if bisecting and not one_sided else better
        asked = replace(question, level=level, amend=maximize_target if one_sided else None)
        found = yield from settle(case, asked)
        best = found.best or best
        if not found.complete:
            return Found(best, floor, False)
        if found.best is None and level == better:
            break
        floor = level if found.best is None else floor
        bisecting = found.best is not None
    return Found(best, max(0.0, just_below(best.miss)), True)


def maximize_target(problem: Problem, _: ScoreTerms) -> Problem:
    return replace(problem, objective=-problem.clauses[0].terms[0], cutoff=0.0)
