"""Why a row has no recourse: the best prediction within reach, and which one limit would do."""

import math
from collections.abc import Iterator
from dataclasses import replace
from decimal import ROUND_FLOOR, Context, Decimal
from functools import partial
from typing import Any

import numpy as np

from cfsolve.arrays import Ints
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.features import Category
from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Task, together
from cfsolve.problem.loosening import Limit, liftable_rules, limits
from cfsolve.problem.problem import Problem
from cfsolve.problem.rules import BoundRule
from cfsolve.problem.score_terms import ScoreTerms
from cfsolve.recourse.answer import answer
from cfsolve.recourse.budget import closest
from cfsolve.recourse.case import Case, Found
from cfsolve.recourse.cheapest import cheapest, settle
from cfsolve.recourse.holding import Holding, check_holding, settle_holding
from cfsolve.recourse.or_more import cheapest_holding
from cfsolve.result import Loosening, Plan, Result, Status, WhyNot

SHARE = 0.25  # of the time left, so that one hard limit cannot use up the time of all the others
FEW_RULES = 8  # are lifted one by one


def why_not(case: Case) -> Task[WhyNot]:
    result = yield from answer(case)
    plain = case.under(case.domain, SHARE, or_more=False)  # the closest plan need not hold
    if result.plan is None and not case.domain.is_read:
        # Without a reading, no loosening can be shown to be the smallest.
        from cfsolve.recourse.blackbox import BlackBox

        (found,) = yield from BlackBox(plain.under(case.domain, budget=math.inf)).plans(Question())
        return WhyNot(
            result, None if found.best is None else plain.plan(found.best), complete=False
        )
    if result.status != Status.INFEASIBLE:
        return WhyNot(result, complete=result.plan is not None)
    with case.clock.holding_back(0.5):
        rules = yield from _rules_in_the_way(case, liftable_rules(case.actions))
    untried = limits(case.actions, rules)

    def tasks() -> Iterator[Task[Any]]:
        yield closest(plain, Question())
        while case.clock.left > 0 and (limit := next(untried, None)) is not None:
            yield _loosen(case, limit)

    nearest, *tried = yield from together(tasks())
    tried.append((None, next(untried, None) is None))
    tried.append((yield from _smaller_margin(case, nearest)))
    opened = [loosening for loosening, _ in tried if loosening is not None]
    return WhyNot(
        result,
        closest=nearest.best and plain.plan(nearest.best),
        loosenings=tuple(sorted(opened, key=lambda loosening: loosening.plan.cost)),
        complete=nearest.complete and all(decided for _, decided in tried),
    )


def _rules_in_the_way(case: Case, rules: list[BoundRule]) -> Task[list[BoundRule]]:
    """Those that are worth lifting alone. If no plan exists without a group, none of it is."""
    if len(rules) <= FEW_RULES or case.clock.left <= 0:
        return rules
    lifted = case.under(case.domain.without_rules(rules), SHARE)
    found = yield from settle(lifted, Question(amend=_any_point))
    if found.complete and found.best is None:
        return []
    half = len(rules) // 2
    first = yield from _rules_in_the_way(case, rules[:half])
    return first + (yield from _rules_in_the_way(case, rules[half:]))


def _any_point(problem: Problem, _: ScoreTerms) -> Problem:
    return replace(problem, distance=problem.distance * 0.0, sparsity=0.0)


def _smaller_margin(case: Case, nearest: Found) -> Task[tuple[Loosening | None, bool]]:
    """The closest plan may meet the target, and fall short only of the margin."""
    margin, best = case.domain.goal.margin, nearest.best
    if not margin or best is None or not best.accepted:
        return None, True
    if case.request.or_more:  # that plan need not hold, so it decides nothing
        return (yield from _margin_that_holds(case))
    if best.met:
        return None, False
    # Rounded down, by more than a model's last bits can vary.
    room = Decimal(max(0.0, (margin - best.miss) * (1 - 1e-9)))
    needed = float(Context(prec=6, rounding=ROUND_FLOOR).plus(room))
    plan = case.plan(replace(best, met=True, miss=0.0))
    return _margin_loosening(margin, needed, plan, nearest.complete), True


def _margin_that_holds(case: Case) -> Task[tuple[Loosening | None, bool]]:
    """The largest hundredth part of the margin at which a plan holds, by bisection from none."""
    margin, opened, complete = case.domain.goal.margin, None, True
    low, high, part = 0, 100, 0
    while part < high:
        needed = float(f"{margin * part / 100:.12g}")
        shown = case.under(case.domain.with_margin(needed), SHARE)
        found = yield from cheapest_holding(shown, Question())
        if found.best is None:
            high, complete = part, complete and found.complete
        else:
            low, opened = part, (needed, shown.plan(found.best))
        part = (low + high + 1) // 2
    return opened and _margin_loosening(margin, *opened, complete), complete


def _margin_loosening(margin: float, needed: float, plan: Plan, smallest: bool) -> Loosening:
    text = f"the margin would have to be {needed:g}; the spec asks for {margin:g}"
    return Loosening(None, "margin", margin, needed, text, plan, smallest)


def as_why_not(found: WhyNot | Result) -> WhyNot:
    """A batch gives a bad row its `error` result."""
    return WhyNot(found, complete=False) if isinstance(found, Result) else found


def _loosen(case: Case, limit: Limit) -> Task[tuple[Loosening | None, bool]]:
    """The smallest loosening of one limit, if any will do, and whether that is shown."""
    lifted = case.under(limit.lifted, SHARE)
    least, _, complete = yield from _least_breach(lifted, limit, lifted)
    if least is None:
        return None, complete
    while complete and limit.closer_than:
        closer = case.under(limit.closer_than(lifted.actions, least.point), SHARE)
        better, _, complete = yield from _least_breach(closer, limit, lifted)
        if better is None:
            break
        least = better
    needed, text, loosened = limit.just_enough(lifted.actions, least.point)
    # That plan spends freely on the other features. Show the cheapest that the new limit allows.
    shown = case.under(loosened, SHARE)
    solve = cheapest_holding if case.request.or_more else cheapest
    found = yield from solve(shown, Question(cost_limit=least.cost))
    moved = replace(least, point=_carried(least.point, lifted.actions, shown.actions))
    plan = shown.plan(found.best or moved)
    return Loosening(
        limit.feature, limit.key, limit.allowed, needed, text, plan, complete
    ), complete


def _least_breach(case: Case, limit: Limit, lifted: Case) -> Task[Found]:
    """A plan need only hold up to the limit that it calls for, not up to the lifted one.

    Plans come in the order of their breaches. So the limits only widen, and a point that failed
    within those of one plan lies within those of the next.
    """
    question = limit.question(case.actions)
    if not case.request.or_more:
        return (yield from settle(case, question))
    found = yield from settle_holding(case, question, check=partial(_holds_within, lifted, limit))
    is_shown = not case.failures or _only_widens(limit, case)
    return found._replace(complete=found.complete and is_shown)


def _only_widens(limit: Limit, case: Case) -> bool:
    """Not so for one new value or ordered level, or where a formula's breach is only bounded."""
    if limit.key == "transitions":
        feature = next(each for each in case.domain.features if each.name == limit.feature)
        return isinstance(feature, Category) and feature.rank is None
    return limit.key == "rules" or not (limit.key == "values" or limit.closer_than)


def _holds_within(lifted: Case, limit: Limit, point: Ints) -> Task[Holding]:
    shown = lifted.under(limit.just_enough(lifted.actions, point)[2], SHARE)
    holds, failure = yield from check_holding(shown, _carried(point, lifted.actions, shown.actions))
    if failure is not None:
        failure = replace(failure, point=_carried(failure.point, shown.actions, lifted.actions))
    return Holding(holds, failure)


def _carried(point: Ints, source: ActionSet, target: ActionSet) -> Ints:
    """The same point on another grid of its row, in which other features may have an axis."""
    row = source.decode(point).tolist()
    return np.array([axis.position(row[axis.feature.index]) for axis in target.axes], np.int64)
