"""Small changes to an engine's point, each checked on the real model."""

from collections.abc import Callable

import numpy as np

from cfsolve.arrays import Ints
from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Predictions, Task, attempt
from cfsolve.recourse.case import Candidate, Case

RUNGS = 24


def pushed_over(case: Case, question: Question, point: Ints) -> Task[Candidate | None]:
    """The cheapest plan that a near miss gives if one of its numbers goes a little further."""
    actions = case.actions
    moved = np.flatnonzero((point != 0) & actions.counts & ~actions.is_category)
    ladders = [(a, np.geomspace(1, abs(point[a]) + 1, RUNGS)) for a in moved]
    best = yield from _best_rung(case, question, point, ladders)
    if best is None:
        return None
    a = next(a for a in moved if best.point[a] != point[a])
    finer = np.linspace(0.3, 1, 2 * RUNGS) * abs(best.point[a] - point[a])
    return (yield from _best_rung(case, question, point, [(a, finer)])) or best


def _best_rung(
    case: Case, question: Question, point: Ints, ladders: list
) -> Task[Candidate | None]:
    actions, unit = case.actions, np.diag(np.sign(point))
    rungs = [
        point + k * unit[a] for a, steps in ladders for k in np.unique(np.ceil(steps).astype(int))
    ]
    points = actions.with_followers(np.array(rungs, dtype=np.int64).reshape(len(rungs), len(point)))
    allowed = sorted(
        (each for each in points if question.allows(actions, each)),
        key=lambda each: float(actions.effort(each)),
    )
    if not allowed:
        return None
    predictions = yield from attempt(actions.decode(np.array(allowed)))
    if not isinstance(predictions, Predictions):
        return None
    passing = np.flatnonzero(predictions.passes(question.level))
    if not passing.size:
        return None
    best = Candidate.of(actions, allowed[passing[0]], predictions, passing[0])
    return best if best.cost <= question.cost_limit else None


def without_idle_changes(
    case: Case,
    question: Question,
    best: Candidate,
    judge: Callable[[Ints], Task[Candidate | None]] | None = None,
) -> Task[Candidate]:
    """A change that costs nothing can slip into an optimal plan. Drop those that it can spare."""
    actions = case.actions
    for a in sorted(actions.changed(best.point)):
        if actions.axes[a].feature.weight > 0 or actions.domain.spec.sparsity > 0:
            continue
        undone = np.where(np.arange(len(best.point)) == a, 0, best.point)
        for point in actions.with_followers(undone[None]):
            if question.allows(actions, point):
                other = yield from (judge or case.judge)(point)
                if other and other.passes(question.level) and other.cost <= best.cost:
                    best = other
    return best
