"""The cheapest plan that passes a question, as the real model judges it."""

import math
from collections.abc import Callable
from dataclasses import replace

from cfsolve.arrays import Ints
from cfsolve.problem import guard
from cfsolve.problem.formulate import MOST_REJECTED, Question, formulate
from cfsolve.problem.judge import Predictions, Task, attempt
from cfsolve.problem.means import is_cut_off
from cfsolve.problem.plausibility import neighbor_bounds
from cfsolve.problem.problem import Problem, Solution
from cfsolve.recourse.case import Candidate, Case, Found, Refuted, just_below
from cfsolve.recourse.mending import pushed_over, without_idle_changes

PACE_SOLVES = 8  # after so many near misses, their pace is taken to be known


def cheapest(case: Case, question: Question, floor: float = 0.0) -> Task[Found]:
    """`floor` is a cost below which the caller knows that there is no such plan."""
    if not case.actions.has_neighbors:
        found = yield from settle(case, question, floor=floor)
    else:
        found = yield from nearest_first(case, question, settle)
    if found.best is None:
        return found
    return found._replace(best=(yield from without_idle_changes(case, question, found.best)))


def settle(
    case: Case,
    question: Question,
    rejected: list[Ints] | None = None,
    floor: float = 0.0,
    engine: Callable[[Problem, float], Solution] | None = None,
) -> Task[Found]:
    """Solve, and tighten the Problem by each answer that the model rejects, until one stands.

    The rejected points are added to `rejected`.
    """
    rejected = known_rejections(case, question.level) if rejected is None else rejected
    fallback, is_linear = None, case.domain.score.slopes.any()
    # Cuts close in on a curve. But where a linear model's own rounding spans many steps of the
    # grid, the near misses are countless, and only a bound can be shown.
    only_rounds = is_linear and not _is_curved(case, question.level)
    patience, bounds = MOST_REJECTED // (4 if only_rounds else 1), []
    bound = floor if question.amend is None else -math.inf
    while case.clock.left > 0:
        problem = formulate(case.actions, question, rejected)
        point, bound, complete, steps = (engine or case.engine)(problem, floor)
        if steps and question.key:
            case.refuted[question.key] = Refuted(
                min(bound, question.cost_limit), [*rejected], steps
            )
        if problem.objective is None:
            floor = bound = max(bound, floor)
        if point is None:
            if complete and engine is None:
                yield from _confirm_none(case, question, problem)
            return Found(None if complete else fallback, bound, complete)
        point = point[: len(case.actions.axes)]  # formulas are worked out from the rest
        is_open = not is_cut_off(case.actions, question.conditions(case.domain).curved, point)
        if is_open and question.allows(case.actions, point):
            candidate = yield from _judged(case, question, bound, point)
            if candidate.passes(question.level) == (question.overshoot is None):
                return Found(candidate, bound, complete)
        bounds.append(bound)
        if (
            not complete
            or (only_rounds and _is_hopeless(case, question, point, bounds, fallback, patience))
            or len(rejected) >= patience
            or any((point == each).all() for each in rejected)
        ):
            return Found(fallback, bound, False)
        rejected.append(point)
        if _wants_fallback(case, len(rejected)) and question.is_plain:
            pushed = yield from pushed_over(case, question, point)
            fallback = min(
                filter(None, (fallback, pushed)), key=lambda each: each.cost, default=None
            )
    return Found(fallback, bound, False)


def _is_hopeless(
    case: Case,
    question: Question,
    miss: Ints,
    bounds: list[float],
    plan: Candidate | None,
    patience: int,
) -> bool:
    """Whether the bound, even at twice its pace so far, would not reach a plan's cost in time."""
    if plan is None or len(bounds) < PACE_SOLVES:
        return False
    pace = (bounds[-1] - bounds[0]) / (len(bounds) - 1)
    gap = question.cost(case.actions, plan.point) - bounds[-1]
    # A bound also stands still among a few plans of equal cost, but then the next step passes.
    step = case.actions.step_cost[miss != 0].max(initial=0.0)
    return gap > 2 * pace * patience and 0 < 4 * step < gap


def _wants_fallback(case: Case, rejections: int) -> bool:
    """Whether to look now for a plan to show if the loop stops short."""
    if case.domain.score.link.mean is None:
        return rejections % 16 == 3
    # An average takes several cuts as a rule, and calling it costs more than they do.
    return rejections % 8 == 3 and case.clock.has_used(0.1)


def _judged(case: Case, question: Question, bound: float, point: Ints) -> Task[Candidate]:
    """An engine's point before the real model, and the cheaper points next to it as well."""
    if not question.is_plain or point.tobytes() in case.judged:
        return (yield from case.judge(point))
    points = guard.around(case.actions, point)
    real = yield from attempt(case.actions.decode(points))
    if not isinstance(real, Predictions):  # only the point itself must have a score
        return (yield from case.judge(point))
    guard.check_bound(case.actions, question, bound, points[1:], real.part(slice(1, None)))
    return case.judged.setdefault(point.tobytes(), Candidate.of(case.actions, point, real))


def _confirm_none(case: Case, question: Question, problem: Problem) -> Task[None]:
    """Where no cost is too high and still no plan exists, the real model gets to object."""
    is_open = question.cost_limit == math.inf and question.is_plain
    if is_open and case.actions.axes and problem.clauses:
        points = guard.best_in_reach(case.actions, problem)
        if len(points):
            real = yield from attempt(case.actions.decode(points))
            if isinstance(real, Predictions):
                guard.check_bound(case.actions, question, math.inf, points, real)


def _is_curved(case: Case, level: float | None) -> bool:
    """Whether lines stand in for a curve, a formula or a softmax, so that more is relaxed."""
    domain = case.domain
    return bool(domain.score.curves or case.actions.tied or domain.conditions(level).curved)


def known_rejections(case: Case, level: float | None) -> list[Ints]:
    """The points judged so far that are worth cutting off from the start."""
    failing = [each for each in case.judged.values() if not each.passes(level)]
    failing.sort(key=lambda each: each.miss)
    if not failing or _is_curved(case, level):
        return [each.point for each in failing[:12]]
    # Here only rounding lets a point through, and an allowance for that is tiny.
    edge = (level or 0.0) + 1e-3 * max(1.0, level or 0.0)
    return [each.point for each in failing[:4] if each.miss <= edge]


def nearest_first(case: Case, question: Question, solve: Callable[..., Task[Found]]) -> Task[Found]:
    """Plausibility. With its neighbor fixed, the cost is separable again: try them best first."""
    rejected = known_rejections(case, question.level)
    with case.clock.holding_back(0.3):
        base = yield from solve(case, question, rejected)
    if base.best is None:
        return base
    best = base.best if base.best.cost <= question.cost_limit else None
    limit = question.cost_limit if best is None else just_below(best.cost)
    for neighbor, floor in neighbor_bounds(case.actions, base.bound, limit):
        # With formulas, a point that is rejected for its cost is so against this neighbor only,
        # and a plan may cost more than the Problem says, so a better one is looked for again.
        has_formulas = bool(case.actions.formulas.live)
        own = list(rejected) if has_formulas else rejected
        while floor <= limit:
            asked = replace(question, neighbor=neighbor, cost_limit=limit)
            found = yield from solve(case, asked, own, floor)
            if found.best is not None:
                best, limit = found.best, just_below(found.best.cost)
            if not found.complete:
                return Found(best, min(floor, limit), False)
            if found.best is None or not has_formulas:
                break
    return Found(best, math.inf if best is None else limit, True)
