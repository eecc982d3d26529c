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
from cfsolve.problem.means import is_cut_off, mean_clauses
from cfsolve.problem.problem import BUDGET_TOLERANCE, Clause, Problem, Term
from cfsolve.problem.score_terms import ScoreTerms, varies_within_cells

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
        if any(axes <= changed for axes in self.avoid) or not actions.obeys(point):
            return False
        # The Problem's cost is exact, but for a formula's distance to a neighbor.
        is_exact = self.neighbor is None or not actions.formulas.live
        return is_exact or self.cost(actions, point) <= self.cost_limit

    def cost(self, actions: ActionSet, point: Ints) -> float:
        cost, domain = float(actions.effort(point)), actions.domain
        if self.neighbor is None:
            return cost
        apart = domain.neighbors.distances(actions.decode(point[None]), np.array([self.neighbor]))
        return cost + domain.spec.plausibility * float(apart[0, 0])


def formulate(actions: ActionSet, question: Question, rejected: Sequence[Ints] = ()) -> Problem:
    domain, marks = actions.domain, list(question.marks)
    near = [point for point in rejected if not is_cut_off(actions, question.level, point)]
    allowed = [question.allows(actions, point) for point in near]
    for point, is_allowed in zip(near, allowed, strict=True):
        # A point that breaks the spec, by an engine's tolerance, says nothing about any other.
        alone = np.flatnonzero(varies_within_cells(actions) | (not is_allowed))
        marks += [(a, int(point[a]) - shift) for a in alone.tolist() for shift in (0, 1)]
    if question.neighbor is not None:
        marks += domain.neighbors.marks(actions.axes, question.neighbor)
    scores = ScoreTerms(actions, marks, rejected)
    cells, ties = scores.all_cells, scores.ties

    counted = (cells.sign != 0) & actions.by_cell(actions.counts, cells)
    clauses = [*_target(scores, question.level, rejected), *_rules(scores)]
    clauses += ties.clauses() if ties else ()
    for axes in question.avoid:
        changes = Term.of(counted & np.isin(cells.axis, list(axes)))
        clauses.append(Clause("unlike an earlier plan", (-changes + (len(axes) - 1),)))
    for point, is_allowed in zip(near, allowed, strict=True):
        inside = cells.axis >= len(point)
        inside[cells.holding(point)] = True
        inside = scores.same_prediction(point) if is_allowed else inside
        clauses.append(Clause("away from a rejected point", (Term.of(~inside, -1.0),)))

    problem = Problem(
        axes=(*actions.axes, *ties.axes) if ties else actions.axes,
        cells=cells,
        forest=ties.forest if ties else actions.forest,
        distance=actions.distance_term(cells),
        counted=counted,
        sparsity=domain.spec.sparsity,
        closeness=None if question.neighbor is None else _closeness(scores, question.neighbor),
        max_changes=domain.max_changes,
        budget=question.budget,
        clauses=tuple(clauses),
        cost_limit=question.cost_limit,
    )
    problem = problem if question.amend is None else question.amend(problem, scores)
    if ties is None:
        return problem
    tamed = (each._replace(terms=tuple(map(ties.tamed, each.terms))) for each in problem.clauses)
    return replace(problem, clauses=tuple(tamed))


def _rules(scores: ScoreTerms) -> Iterator[Clause]:
    """A black box has no axes for its formulas. A rule on them is left to `allows`."""
    for rule in scores.actions.rules:
        for tests in rule.clauses if scores.ties or not rule.formulas else ():
            yield Clause(rule.name, tuple(map(scores.term_of, tests)))


def _closeness(scores: ScoreTerms, neighbor: int) -> Term:
    """plausibility · the distance to one row of the data, or with formulas a bound below it."""
    actions, ties, neighbors = scores.actions, scores.ties, scores.actions.domain.neighbors
    apart = float(actions.neighbor_distances[neighbor])
    term = neighbors.term(actions.axes, scores.all_cells, neighbor, apart)
    for j, (feature, _) in actions.formulas.live.items():
        if ties and j < actions.domain.inputs and not neighbors.blank[j][neighbor]:
            value, axis = neighbors.columns[j, neighbor], ties.axis(ties.axis_of[j])
            side = ((axis.low >= value) * 1.0 - (axis.high <= value)) / feature.scale
            now = abs(actions.row[j] - value) / feature.scale
            term += -ties.above(j, -side, side * value + now)
    return term * actions.domain.spec.plausibility


def _target(scores: ScoreTerms, level: float | None, rejected: Sequence[Ints]) -> Iterator[Clause]:
    actions, score = scores.actions, scores.score
    conditions = actions.domain.conditions(level)
    for half in conditions.linear:
        term = scores.upper(half.weights) + -half.bound
        if actions.domain.leaves.can_tie and math.ceil(-term.constant) < math.ceil(half.bound):
            yield from _without_ties(actions, term, math.ceil(half.bound))
        else:
            yield Clause("target", (term,))
    if score.link.mean is not None:
        yield from mean_clauses(scores, level, rejected)
    elif conditions.curved and rejected:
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
