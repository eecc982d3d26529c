"""The penalty form for one smooth score, whose frontier has too many steps to walk.

On each interval of the score, a line that is never above miss² takes its place. The line's error
shrinks with the square of the interval, so few are needed.
"""

import heapq
import itertools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Task
from cfsolve.problem.problem import Clause, Problem
from cfsolve.problem.score_terms import ScoreTerms, chord_above
from cfsolve.recourse.case import Candidate, Case, Found, just_below
from cfsolve.recourse.cheapest import settle

SCORE_SAMPLES = 2048


def by_chords(
    case: Case,
    question: Question,
    rate: float,
    best: Candidate,
    price: Callable[[Candidate], float],
) -> Task[Found]:
    """Improve on `best`, whose objective `price` gives."""
    order = itertools.count()
    spans: list[tuple[float, int, float, float, list[Ints]]] = [
        (0.0, next(order), low, high, []) for low, high in itertools.pairwise(_score_edges(case))
    ]
    while spans and spans[0][0] < (goal := just_below(price(best))):
        bound, _, low, high, seen = heapq.heappop(spans)
        scores = np.linspace(low, high, SCORE_SAMPLES)
        squares = _squared_miss(case, scores)
        worthwhile = np.flatnonzero(np.minimum(squares[:-1], squares[1:]) < goal)
        if not worthwhile.size:
            continue
        if worthwhile.size < SCORE_SAMPLES // 2:  # zoom in on the part that could win
            ends = scores[worthwhile[0]], scores[worthwhile[-1] + 1]
            if ends != (low, high):
                heapq.heappush(spans, (bound, next(order), *ends, seen))
                continue
        asked = _on_interval(question, rate, goal, scores, squares)
        found = yield from settle(case, asked, seen)
        if found.best is not None:
            best = min(best, found.best, key=price)
        if not found.complete:
            return Found(best, bound, False)
        if found.best is not None:
            middle = (low + high) / 2
            for ends in ((low, middle), (middle, high)):
                entry = max(bound, found.bound), next(order), *ends, [*seen, found.best.point]
                heapq.heappush(spans, entry)
    return Found(best, max(0.0, just_below(price(best))), True)


def _score_edges(case: Case) -> list[float]:
    """The score's range on the grid, cut at the target's edges into monotone parts of miss²."""
    terms = ScoreTerms(case.actions, ())
    cells = terms.all_cells
    low, high = (sign * terms.upper(np.array([sign])).extremes(cells)[1] for sign in (-1.0, 1.0))
    halves = case.domain.conditions(0.0).linear
    edges = [half.bound * float(half.weights[0]) for half in halves]
    return [low, *sorted(edge for edge in edges if low < edge < high), high]


def _squared_miss(case: Case, scores: Floats) -> Floats:
    domain = case.domain
    with np.errstate(over="ignore"):
        shortfall = domain.goal.shortfall(domain.score.link.outputs(scores[:, None]))
    return np.clip(shortfall, 0.0, 1e100) ** 2


def _on_interval(
    question: Question, rate: float, goal: float, scores: Floats, squares: Floats
) -> Question:
    """Minimize λ · cost + (a line below miss²), with the score inside an interval."""
    between = np.ones((1, len(scores) - 1), dtype=bool)
    (intercept,), (slope,) = chord_above(scores[None], -squares[None, :, None], between)

    def amend(problem: Problem, terms: ScoreTerms) -> Problem:
        inside = (
            Clause("score from", (terms.upper(np.ones(1)) + -scores[0],)),
            Clause("score to", (terms.upper(-np.ones(1)) + scores[-1],)),
        )
        line = -(terms.upper(np.array([slope])) + intercept)
        objective = problem.cost * rate + line
        return replace(
            problem,
            clauses=problem.clauses + inside,
            objective=objective,
            cutoff=goal,
            unit=max(1.0, goal),
        )

    return replace(question, level=math.inf, cost_limit=(goal - squares.min()) / rate, amend=amend)
