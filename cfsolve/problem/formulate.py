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
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.conditions import separate
from cfsolve.problem.problem import BUDGET_TOLERANCE, Clause, Problem, Term
from cfsolve.problem.score_terms import ScoreTerms, curve_marks, varies_within_cells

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

    def allows(self, actions: ActionSet, point: Ints) -> bool:
        """Whether a point passes every test that needs no model."""
        if self.budget is not None and actions.distance(point) > self.budget + BUDGET_TOLERANCE:
            return False
        changed = actions.changed(point) if self.avoid else frozenset()
        return not any(axes <= changed for axes in self.avoid) and actions.obeys(point)


def formulate(actions: ActionSet, question: Question, rejected: Sequence[Ints] = ()) -> Problem:
    domain = actions.domain
    marks = [*question.marks, *curve_marks(actions, rejected)]
    for point in rejected:
        # A point that breaks the spec, by an engine's tolerance, says nothing about any other.
        alone = varies_within_cells(actions) | (not question.allows(actions, point))
        marks += [
            (a, int(point[a]) - shift) for a in np.flatnonzero(alone).tolist() for shift in (0, 1)
        ]
    if question.neighbor is not None:
        marks += domain.neighbors.marks(actions.axes, question.neighbor)
    cells = actions.cut(marks) if marks else actions.cells
    scores = ScoreTerms(actions, cells)
    counted = (cells.sign != 0) & actions.counts[cells.axis]

    clauses = [*_target(scores, question.level, rejected)]
    clauses += [clause for rule in actions.rules for clause in rule.on(cells)]
    for axes in question.avoid:
        changes = Term.of(counted & np.isin(cells.axis, list(axes)))
        clauses.append(Clause("unlike an earlier plan", (-changes + (len(axes) - 1),)))
    for point in rejected:
        inside = np.isin(np.arange(len(cells)), cells.holding(point))
        if question.allows(actions, point):
            inside = scores.same_prediction(point)
        clauses.append(Clause("away from a rejected point", (Term.of(~inside, -1.0),)))

    closeness = None
    if question.neighbor is not None:
        apart = float(actions.neighbor_distances[question.neighbor])
        closeness = domain.neighbors.term(actions.axes, cells, question.neighbor, apart)
        closeness *= domain.spec.plausibility
    problem = Problem(
        axes=actions.axes,
        cells=cells,
        forest=actions.forest,
        distance=actions.distance_term(cells),
        counted=counted,
        sparsity=domain.spec.sparsity,
        closeness=closeness,
        max_changes=domain.max_changes,
        budget=question.budget,
        clauses=tuple(clauses),
        cost_limit=question.cost_limit,
    )
    return problem if question.amend is None else question.amend(problem, scores)


def _target(scores: ScoreTerms, level: float | None, rejected: Sequence[Ints]) -> Iterator[Clause]:
    actions, score = scores.actions, scores.score
    conditions = actions.domain.conditions(level)
    for half in conditions.linear:
        term = scores.upper(half.weights) + -half.bound
        if actions.domain.leaves.can_tie and math.ceil(-term.constant) < math.ceil(half.bound):
            yield from _without_ties(actions, term, math.ceil(half.bound))
        else:
            yield Clause("target", (term,))
    if conditions.curved and rejected:
        for values in score(actions.decode(np.array(rejected))):
            for weights in conditions.curved:
                if (halves := separate(score.link, weights, values)) is not None:
                    terms = tuple(scores.upper(half.weights) + -half.bound for half in halves)
                    yield Clause("target cut", terms)


def _without_ties(actions: ActionSet, term: Term, votes: int) -> Iterator[Clause]:
    """Whole votes add up exactly, so for them a tie is a miss, with no allowance for rounding."""
    outright = replace(term, constant=-float(votes))
    if not actions.forest.sizes[-1]:
        yield Clause("target", (outright,))
        return
    has_fraction = replace(term, constant=-1.0, trees=np.eye(len(actions.forest.sizes))[-1])
    yield Clause("target", (term,))
    yield Clause("no tie of whole votes", (outright, has_fraction))
