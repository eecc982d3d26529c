"""The points at which an answer is put to the test, in the call that judges it anyway.

`judge` holds the model's reading against the real model at each of them. Here, the real model
gets its chance to accept a point that the engine has ruled out.
"""

import numpy as np

from cfsolve.arrays import Ints
from cfsolve.errors import MisreadError
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Predictions
from cfsolve.problem.problem import Problem


def around(actions: ActionSet, point: Ints) -> Ints:
    """The point; then with each change one step smaller, and with each dropped."""
    own, lesser = point.tolist(), []
    for a in actions.changed(point):
        shorter = 0 if actions.is_category[a] else own[a] - (1 if own[a] > 0 else -1)
        lesser += [[*own[:a], k, *own[a + 1 :]] for k in {shorter, 0}]
    points = np.array([own, *lesser], dtype=np.int64)
    return (
        points if actions.counts.all() and not actions.computes else actions.with_followers(points)
    )


def best_in_reach(actions: ActionSet, problem: Problem) -> Ints:
    """Each axis at the end that helps most; where only trees can tell, at either end."""
    low, high, term = actions.low, actions.high, problem.clauses[0].terms[0]
    first, last = problem.cells.start[: len(low)], problem.cells.start[1 : len(low) + 1] - 1
    rise = term.table[last] + term.slope[last] * high - term.table[first] - term.slope[first] * low
    upward = np.where(rise, rise > 0, [high > 0, low == 0])
    points = np.where(upward, high, low)
    if problem.max_changes is not None:
        points[:, np.argsort(-np.abs(rise) * actions.counts)[problem.max_changes :]] = 0
    return actions.with_followers(points[: 1 + (points[0] != points[1]).any()])


def check_bound(
    actions: ActionSet,
    question: Question,
    bound: float,
    points: Ints,
    real: Predictions,
) -> None:
    """No point that the real model accepts may cost less than an engine's bound."""
    for point in points[real.passes(question.level)]:
        cost = question.cost(actions, point)
        if cost + 1e-6 * max(1.0, cost) < bound and question.allows(actions, point):
            raise MisreadError("It accepts a plan that its exact reading rules out.")
