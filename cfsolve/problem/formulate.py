"""From a question about a row to the Problem that an engine solves.

The Problem is a relaxation: it holds every plan that the real model accepts, and may hold a few
that it does not, where rounding decides or where a curve or a softmax is bounded by lines. Each
point that the model *rejects* tightens it, until its best point is a real plan.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cfsolve.arrays import Ints
from cfsolve.problem.conditions import separate
from cfsolve.problem.problem import BUDGET_TOLERANCE, Clause, Problem, Term
from cfsolve.problem.score_terms import ScoreTerms, curve_marks, varies_within_cells
from cfsolve.problem.space import Space

MOST_REJECTED = 200  # points that one Problem cuts off; each adds a row, and cells


@dataclass(frozen=True)
class Question:
    """Which plan is the cheapest, among those that pass these tests?"""

    level: float | None = None  # None: it meets the target; else the largest miss, which may be inf
    budget: float | None = None
    avoid: tuple[frozenset[int], ...] = ()  # sets of axes that it does not change all of
    cost_limit: float = math.inf
    neighbor: int | None = None  # count plausibility against this row of the data
    marks: tuple[tuple[int, int], ...] = ()  # (axis, position) after which a cell must end
    # Has the last word: another objective, or more clauses.
    amend: Callable[[Problem, ScoreTerms], Problem] | None = None

    def allows(self, space: Space, point: Ints) -> bool:
        """Whether a point passes every test that needs no model."""
        if self.budget is not None and space.distance(point) > self.budget + BUDGET_TOLERANCE:
            return False
        changed = space.changed(point) if self.avoid else frozenset()
        return not any(axes <= changed for axes in self.avoid) and space.obeys(point)


def formulate(space: Space, question: Question, rejected: Sequence[Ints] = ()) -> Problem:
    setting = space.setting
    marks = [*question.marks, *curve_marks(space, rejected)]
    for point in rejected:
        # A point that breaks the spec, by an engine's tolerance, says nothing about any other.
        alone = varies_within_cells(space) | (not question.allows(space, point))
        marks += [
            (a, int(point[a]) - shift) for a in np.flatnonzero(alone).tolist() for shift in (0, 1)
        ]
    if question.neighbor is not None:
        marks += setting.neighbors.marks(space.axes, question.neighbor)
    cells = space.cut(marks) if marks else space.cells
    scores = ScoreTerms(space, cells)
    counted = (cells.sign != 0) & space.counts[cells.axis]

    clauses = [*_target(scores, question.level, rejected)]
    clauses += [clause for rule in space.rules for clause in rule.on(cells)]
    for axes in question.avoid:
        changes = Term.of(counted & np.isin(cells.axis, list(axes)))
        clauses.append(Clause("unlike an earlier plan", (-changes + (len(axes) - 1),)))
    for point in rejected:
        inside = np.isin(np.arange(len(cells)), cells.holding(point))
        if question.allows(space, point):
            inside = scores.same_prediction(point)
        clauses.append(Clause("away from a rejected point", (Term.of(~inside, -1.0),)))

    closeness = None
    if question.neighbor is not None:
        apart = float(space.neighbor_distances[question.neighbor])
        closeness = setting.neighbors.term(space.axes, cells, question.neighbor, apart)
        closeness *= setting.spec.plausibility
    problem = Problem(
        axes=space.axes,
        cells=cells,
        forest=space.forest,
        distance=space.distance_term(cells),
        counted=counted,
        sparsity=setting.spec.sparsity,
        closeness=closeness,
        max_changes=setting.max_changes,
        budget=question.budget,
        clauses=tuple(clauses),
        cost_limit=question.cost_limit,
    )
    return problem if question.amend is None else question.amend(problem, scores)


def _target(scores: ScoreTerms, level: float | None, rejected: Sequence[Ints]) -> Iterator[Clause]:
    space, score = scores.space, scores.score
    conditions = space.setting.conditions(level)
    for half in conditions.linear:
        term = scores.upper(half.weights) + -half.bound
        if space.setting.leaves.can_tie and math.ceil(-term.constant) < math.ceil(half.bound):
            yield from _without_ties(space, term, math.ceil(half.bound))
        else:
            yield Clause("target", (term,))
    if conditions.curved and rejected:
        for values in score(np.array([space.decode(point) for point in rejected])):
            for weights in conditions.curved:
                if (halves := separate(score.link, weights, values)) is not None:
                    terms = tuple(scores.upper(half.weights) + -half.bound for half in halves)
                    yield Clause("target cut", terms)


def _without_ties(space: Space, term: Term, votes: int) -> Iterator[Clause]:
    """Whole votes add up exactly, so for them a tie is a miss, with no allowance for rounding."""
    outright = replace(term, constant=-float(votes))
    if not space.forest.sizes[-1]:
        yield Clause("target", (outright,))
        return
    has_fraction = replace(term, constant=-1.0, trees=np.eye(len(space.forest.sizes))[-1])
    yield Clause("target", (term,))
    yield Clause("no tie of whole votes", (outright, has_fraction))
