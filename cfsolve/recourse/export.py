"""The mixed-integer program as it is handed to a user."""

from dataclasses import replace

from cfsolve.arrays import Ints
from cfsolve.milp.program import Program
from cfsolve.problem.formulate import Question, formulate
from cfsolve.problem.judge import Task
from cfsolve.problem.problem import Problem
from cfsolve.problem.score_terms import ScoreTerms
from cfsolve.recourse.answer import best_plan
from cfsolve.recourse.budget import level_of
from cfsolve.recourse.case import Case
from cfsolve.recourse.cheapest import settle


def to_program(case: Case) -> Task[Program]:
    """No leaf is pruned, so that it stays right whatever the user adds.

    It comes with the cuts that the real model calls for, with the optimal plan's neighbor under
    plausibility, and with the least miss under a budget. Its optimum is then `explain`'s.
    """
    case.domain.for_method("search")
    case = case.under(case.domain.altered(measured=tuple(case.domain.formulas)))
    question = Question(budget=case.request.budget)
    best = (yield from best_plan(case, question)).best
    if best is not None:
        question = replace(question, level=level_of(best), neighbor=best.neighbor)
    rejected: list[Ints] = []
    yield from settle(case, question, rejected)
    return Program(formulate(case.actions, replace(question, amend=_with_values), rejected))


def _with_values(problem: Problem, scores: ScoreTerms) -> Problem:
    """A formula's value is known to within one position of its axis, and is taken at the top."""
    ties, live = scores.ties, scores.actions.formulas.live
    values = {f.name: ties.tamed(ties.above(j, 1.0)) for j, (f, _) in live.items() if ties}
    return replace(problem, values=values)
