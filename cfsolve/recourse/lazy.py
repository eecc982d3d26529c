"""A Problem with very many clauses, solved with only those that its solutions break.

Both engines slow down far faster than the clauses grow in number, and few of them bind.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from cfsolve.arrays import Bools, Ints
from cfsolve.problem.problem import Problem, Solution, Steps

MANY_CLAUSES = 256
ADDED_AT_ONCE = 8


def solve_lazily(
    solve: Callable[[Problem, float], Solution], problem: Problem, floor: float
) -> Solution:
    """Fewer clauses make a relaxation, so its bound and its steps hold for the whole Problem."""
    clauses = problem.clauses
    if len(clauses) <= MANY_CLAUSES:
        return solve(problem, floor)
    # Only an engine can work out a term with trees.
    taken = np.array([any(term.trees is not None for term in each.terms) for each in clauses])
    taken[0] = True  # as a rule, the target
    while True:
        relaxed = replace(problem, clauses=tuple(compress(clauses, taken)))
        found = solve(relaxed, floor)
        broken = [] if found.point is None else _most_broken(problem, found.point, ~taken)
        if not broken:
            steps = found.steps and partial(_renumbered, found.steps, relaxed, problem, taken)
            return found._replace(steps=steps)
        if not found.complete:
            return Solution(None, found.bound, False)
        taken[broken] = True
        floor = max(floor, found.bound) if problem.objective is None else floor


def _most_broken(problem: Problem, point: Ints, among: Bools) -> list[int]:
    held, shortfalls = problem.cells.holding(point), {}
    for q in np.flatnonzero(among).tolist():
        terms = problem.clauses[q].terms
        values = (
            each.constant + each.table[held].sum() + each.slope[held] @ point for each in terms
        )
        if (best := max(values, default=-np.inf)) < 0:
            shortfalls[q] = best
    return sorted(shortfalls, key=shortfalls.__getitem__)[:ADDED_AT_ONCE]


def _renumbered(
    recorded: Callable[[], Steps], relaxed: Problem, whole: Problem, taken: Bools
) -> Steps:
    """The relaxation's steps, in the numbers that the whole Problem gives its clauses and rows."""
    first = len(relaxed.matrix().waits) - len(relaxed.clauses)  # the cost's row, and its like
    is_clause = np.append(np.ones(first, dtype=bool), taken)
    is_row = is_clause.repeat([1] * first + [len(each.terms) for each in whole.clauses])
    clauses, rows = np.flatnonzero(is_clause).tolist(), np.flatnonzero(is_row).tolist()
    steps = recorded()
    for i, (kind, first, *rest) in enumerate(steps):
        if kind == "cases":
            steps[i] = kind, clauses[first]
        elif kind in ("close", "trim"):
            steps[i] = kind, [(rows[row], weight) for row, weight in first], *rest
    return steps
