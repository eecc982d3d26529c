"""From a question about a row to the Problem that an engine solves.

The Problem is a relaxation: it holds every plan that the real model accepts, and may hold a few
that it does not, where rounding decides or where a curve or a softmax is bounded by lines. Each
point that the model *rejects* tightens it, until its best point is a real plan.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Bools, Ints
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.conditions import Conditions
from cfsolve.problem.domain import Domain
from cfsolve.problem.judge import Predictions
from cfsolve.problem.means import is_cut_off
from cfsolve.problem.problem import BUDGET_TOLERANCE, Clause, Problem, Term
from cfsolve.problem.region import Failure, Region, region_cells
from cfsolve.problem.scenarios import Scenario
from cfsolve.problem.score_terms import ScoreTerms, varies_within_cells
from cfsolve.problem.target import target_clauses

MOST_REJECTED = 200  # points that one Problem cuts off; each adds a row, and cells


class Overshoot(NamedTuple):
    """The points in a plan's region that break one of the target's conditions."""

    plan: Ints
    condition: int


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
    failures: tuple[Failure, ...] = ()  # each says something of all plans that hold
    overshoot: Overshoot | None = None  # asks for such a point, at no cost, in place of a plan

    @property
    def is_plain(self) -> bool:
        """Whether every allowed point that the real model accepts is an answer."""
        return self.amend is None and self.overshoot is None and not self.failures

    @property
    def key(self) -> Hashable | None:
        """Equal for one row's questions whose Problems differ in the cost limit alone."""
        if self.amend or self.overshoot or self.neighbor is not None:
            return None
        return self.level, self.budget, self.avoid, self.marks, len(self.failures)

    def conditions(self, domain: Domain) -> Conditions:
        if self.overshoot is None:
            return domain.conditions(self.level)
        return domain.conditions(None, -1).opposites()[self.overshoot.condition]

    def wants(self, real: Predictions) -> Bools:
        """Which of the real model's verdicts are those that are looked for."""
        return real.passes(self.level) == (self.overshoot is None)

    def allows(self, actions: ActionSet, point: Ints) -> bool:
        """Whether a point passes every test that needs no model."""
        if self.overshoot is not None:
            return actions.unruled.obeys(point)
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


def region_questions(actions: ActionSet, plan: Ints) -> list[Question]:
    """A plan that meets the target holds just if none of these has an answer."""
    domain = actions.domain  # a black box has no conditions: its one question is only probed
    count = len(domain.conditions(None, -1).opposites()) if domain.is_read else 1
    count *= Region(actions, plan).size > 1
    return [Question(cost_limit=0.0, overshoot=Overshoot(plan, i)) for i in range(count)]


def formulate(actions: ActionSet, question: Question, rejected: Sequence[Ints] = ()) -> Problem:
    actions = actions if question.overshoot is None else actions.unruled
    domain, conditions = actions.domain, question.conditions(actions.domain)
    near = [point for point in rejected if not is_cut_off(actions, conditions.curved, point)]
    allowed = [question.allows(actions, point) for point in near]
    marks = _marks(actions, question, zip(near, allowed, strict=True))
    scores = ScoreTerms(actions, marks, [*rejected, *(each.point for each in question.failures)])
    cells, ties = scores.all_cells, scores.ties

    counted = (cells.sign != 0) & actions.by_cell(actions.counts, cells)
    target = target_clauses(scores, conditions, rejected, opposite=question.overshoot is not None)
    clauses = [*target, *_rules(scores)]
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
    if question.failures:
        problem = _with_scenarios(problem, scores, conditions, question.failures)
    if question.overshoot is not None:
        cells = replace(cells, allowed=region_cells(actions, cells, question.overshoot.plan))
        problem = replace(problem, cells=cells, distance=problem.distance * 0.0, sparsity=0.0)
    problem = problem if question.amend is None else question.amend(problem, scores)
    if ties is None:
        return problem
    tamed = (each._replace(terms=tuple(map(ties.tamed, each.terms))) for each in problem.clauses)
    return replace(problem, clauses=tuple(tamed))


def _marks(
    actions: ActionSet, question: Question, rejected: Iterable[tuple[Ints, bool]]
) -> list[tuple[int, int]]:
    """Where cells must end. Each rejected point comes with whether the question allows it."""
    # A point that breaks the spec, by an engine's tolerance, says nothing about any other.
    alone = [(point, varies_within_cells(actions) | (not fits)) for point, fits in rejected]
    alone += [(point, point != 0) for _, point in question.failures]
    if question.overshoot is not None:
        alone.append((question.overshoot.plan, question.overshoot.plan != 0))
    marks = list(question.marks)
    for point, axes in alone:
        marks += [(a, int(point[a]) - i) for a in np.flatnonzero(axes).tolist() for i in (0, 1)]
    if question.neighbor is not None:
        marks += actions.domain.neighbors.marks(actions.axes, question.neighbor)
    return marks


def _with_scenarios(
    problem: Problem, scores: ScoreTerms, conditions: Conditions, failures: Sequence[Failure]
) -> Problem:
    clauses, read_at = list(problem.clauses), []
    is_exact = not (scores.ties or scores.score.curves or conditions.curved)
    for failure in failures:
        scenario = Scenario(scores, failure)
        clauses.append(scenario.cut(waits=is_exact))
        if target := list(target_clauses(scores, conditions, [failure.point])):
            read_at.append(scenario.read_at)
            clauses += scenario.clauses(target, len(read_at))
    return replace(problem, clauses=tuple(clauses), scenarios=tuple(read_at))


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
