"""The penalty form: minimize miss² + λ · cost.

That is neither linear nor, through a logistic link, convex. It is solved exactly by a branch and
bound on the miss, in which each step is an ordinary Problem.
"""

import heapq
import itertools
import math
from dataclasses import replace

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Task
from cfsolve.problem.problem import Clause, Problem
from cfsolve.problem.score_terms import ScoreTerms, chord_above, curve_marks
from cfsolve.recourse.budget import within_budget
from cfsolve.recourse.cheapest import cheapest, settle
from cfsolve.recourse.job import Candidate, Found, Job, just_below

SCORE_SAMPLES = 2048


def penalized(candidate: Candidate, rate: float) -> float:
    return candidate.miss**2 + rate * candidate.cost


def with_penalty(job: Job, question: Question, rate: float) -> Task[Found]:
    if rate == 0:
        found = yield from within_budget(job, question)
        return found._replace(bound=found.bound**2)
    start = yield from cheapest(job, replace(question, level=math.inf))
    if start.best is None or not start.complete:
        return start._replace(bound=rate * start.bound)
    score = job.space.setting.score
    is_smooth = score.link.kind == "monotone" and not len(score.trees.roots)
    if is_smooth and not job.space.has_neighbors:
        found = yield from _by_chords(job, question, rate, start.best)
    else:
        found = yield from _along_frontier(job, question, rate, start.best, start.bound)
    if found.best is not None and not found.best.met and found.best.miss == 0:
        # A tie misses by nothing, but a plan that meets the target at the same cost is better.
        limit = found.best.cost * (1 + 1e-9)
        meeting = yield from cheapest(job, replace(question, cost_limit=limit))
        return found._replace(best=meeting.best or found.best)
    return found


def _along_frontier(
    job: Job, question: Question, rate: float, best: Candidate, least_cost: float
) -> Task[Found]:
    """Each span holds the plans with low ≤ miss ≤ high, none of which costs less than `floor`."""
    spans = [(rate * least_cost, 0.0, best.miss, least_cost, True)]
    while spans and spans[0][0] < (goal := just_below(penalized(best, rate))):
        bound, low, high, floor, halve = heapq.heappop(spans)
        high = min(high, math.sqrt(max(0.0, goal - rate * floor)))
        if high < low:
            continue
        level = (low + high) / 2 if halve else high
        asked = replace(question, level=level, cost_limit=(goal - low**2) / rate)
        found = yield from cheapest(job, asked, floor)
        if found.best is not None:
            best = min(best, found.best, key=lambda each: penalized(each, rate))
        if not found.complete:
            return Found(best, bound, False)
        if level < high:
            heapq.heappush(spans, (level**2 + rate * floor, level, high, floor, False))
        if found.best is not None and found.best.miss > low:
            below = found.best.miss - 1e-12 * max(1.0, found.best.miss)
            improved = found.best is best
            heapq.heappush(
                spans, (low**2 + rate * found.bound, low, below, found.bound, improved or not halve)
            )
    return Found(best, max(0.0, just_below(penalized(best, rate))), True)


def _by_chords(job: Job, question: Question, rate: float, best: Candidate) -> Task[Found]:
    """For one smooth score, whose frontier has too many steps to walk.

    On each interval of the score, a line that is never above miss² takes its place. The line's
    error shrinks with the square of the interval, so few are needed.
    """
    order = itertools.count()
    spans: list[tuple[float, int, float, float, list[Ints]]] = [
        (0.0, next(order), low, high, []) for low, high in itertools.pairwise(_score_edges(job))
    ]
    while spans and spans[0][0] < (goal := just_below(penalized(best, rate))):
        bound, _, low, high, seen = heapq.heappop(spans)
        scores = np.linspace(low, high, SCORE_SAMPLES)
        squares = _squared_miss(job, scores)
        worthwhile = np.flatnonzero(np.minimum(squares[:-1], squares[1:]) < goal)
        if not worthwhile.size:
            continue
        if worthwhile.size < SCORE_SAMPLES // 2:  # zoom in on the part that could win
            ends = scores[worthwhile[0]], scores[worthwhile[-1] + 1]
            if ends != (low, high):
                heapq.heappush(spans, (bound, next(order), *ends, seen))
                continue
        asked = _on_interval(question, rate, goal, scores, squares)
        found = yield from settle(job, asked, seen)
        if found.best is not None:
            best = min(best, found.best, key=lambda each: penalized(each, rate))
        if not found.complete:
            return Found(best, bound, False)
        if found.best is not None:
            middle = (low + high) / 2
            for ends in ((low, middle), (middle, high)):
                entry = max(bound, found.bound), next(order), *ends, [*seen, found.best.point]
                heapq.heappush(spans, entry)
    return Found(best, max(0.0, just_below(penalized(best, rate))), True)


def _score_edges(job: Job) -> list[float]:
    """The score's range on the grid, cut at the target's edges into monotone parts of miss²."""
    cells = job.space.cut(curve_marks(job.space, ()))
    terms = ScoreTerms(job.space, cells)
    low, high = (sign * terms.upper(np.array([sign])).extremes(cells)[1] for sign in (-1.0, 1.0))
    halves = job.space.setting.conditions(0.0).linear
    edges = [half.bound * float(half.weights[0]) for half in halves]
    return [low, *sorted(edge for edge in edges if low < edge < high), high]


def _squared_miss(job: Job, scores: Floats) -> Floats:
    setting = job.space.setting
    with np.errstate(over="ignore"):
        shortfall = setting.goal.shortfall(setting.score.link.outputs(scores[:, None]))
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
