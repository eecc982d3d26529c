"""The limits on a formula's value: its `min` and `max`, and a rule that compares it."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import partial

from cfsolve.arrays import Ints
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.domain import Domain
from cfsolve.problem.features import Number
from cfsolve.problem.formulate import Question
from cfsolve.problem.loosening.limit import Enough, Limit
from cfsolve.problem.loosening.on_features import plain_number
from cfsolve.problem.problem import Problem
from cfsolve.problem.rules import BoundRule, Test, grid_rules
from cfsolve.problem.score_terms import ScoreTerms

TOLERANCE = Fraction(1, 10**6)  # a breach that is smaller by less than this share is no smaller


def formula_limits(actions: ActionSet) -> Iterator[Limit]:
    for j, (feature, _) in actions.formulas.live.items():
        for key, side in (("min", 1), ("max", -1)):
            if (bound := getattr(feature, key)) is not None:
                lifted = actions.domain.with_feature(_with(feature, key, None))
                rule = BoundRule("", (j,), ((Test({j: Fraction(side)}, side * Fraction(bound)),),))
                enough = partial(_enough, j, key, bound)
                yield measured(
                    Limit(
                        feature.name,
                        key,
                        plain_number(bound),
                        lifted,
                        partial(_least_breach, rule),
                        enough,
                    ),
                    rule,
                )


def measured(limit: Limit, rule: BoundRule) -> Limit:
    """A limit whose breach is that of a rule which is one comparison, and reads a formula."""
    lifted = limit.lifted.altered(measured=rule.reads)
    return replace(
        limit,
        lifted=lifted,
        question=partial(_least_breach, rule),
        closer_than=partial(_closer_than, rule, lifted),
    )


def _least_breach(rule: BoundRule, actions: ActionSet) -> Question:
    features, live = actions.domain.features, actions.formulas.live
    ((test,),) = grid_rules([rule], features, actions.row, actions.axes, live)[0].clauses

    def amend(problem: Problem, scores: ScoreTerms) -> Problem:
        ties = scores.ties
        return replace(problem, objective=-ties.tamed(ties.room(test))) if ties else problem

    return Question(amend=amend)


def _closer_than(rule: BoundRule, lifted: Domain, actions: ActionSet, point: Ints) -> Domain:
    ((test,),) = rule.clauses
    total = test.total(actions.decode(point))
    closer = replace(test, bound=total + TOLERANCE * (test.bound - total), strict=True)
    return lifted.altered(rules=(*lifted.rules, replace(rule, clauses=((closer,),))))


def _enough(j: int, key: str, bound: Decimal, actions: ActionSet, point: Ints) -> Enough:
    feature, needed = actions.formulas.live[j][0], float(actions.decode(point)[j])
    names, shown = actions.domain.names, Decimal(f"{needed:.10g}")
    new, old = (names.value(feature.name, each, grouped=True) for each in (shown, bound))
    text = f"{names.name(feature.name)} would have to be {new}; the spec's {key} is {old}"
    return needed, text, actions.domain.with_feature(_with(feature, key, Decimal(repr(needed))))


def _with(feature: Number, key: str, bound: Decimal | None) -> Number:
    return replace(feature, min=bound) if key == "min" else replace(feature, max=bound)
