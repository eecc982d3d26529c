"""All the limits on a row, with those on a plan as a whole: `max_changes` and the rules."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial

from cfsolve.arrays import Ints
from cfsolve.problem.features import Category
from cfsolve.problem.formulate import Question
from cfsolve.problem.loosening.limit import Enough, Limit, measured_by
from cfsolve.problem.loosening.on_features import FeatureLimits
from cfsolve.problem.problem import Term
from cfsolve.problem.rules import BoundRule, GridTest, grid_rules
from cfsolve.problem.setting import Setting
from cfsolve.problem.space import Space


def limits(space: Space) -> Iterator[Limit]:
    """The limits that bind on this row. That a feature is not free is not one of them."""
    setting = space.setting
    for j in setting.movable:
        if not setting.features[j].is_blank(space.row[j]):
            yield from FeatureLimits(space, setting.features[j])
    if setting.max_changes is not None and setting.max_changes < space.counts.sum():
        lifted = setting.altered(max_changes=None)
        yield Limit(
            None,
            "max_changes",
            setting.max_changes,
            lifted,
            _fewest_changes,
            partial(_enough_changes, setting),
        )
    for rule in setting.rules:
        if rule.applies(setting.features, space.row):
            lifted = setting.altered(
                rules=tuple(each for each in setting.rules if each is not rule)
            )
            yield Limit(
                None,
                "rules",
                rule.text,
                lifted,
                partial(_least_breach, rule),
                partial(_enough_give, rule),
            )


def _fewest_changes(_: Space) -> Question:
    return measured_by(lambda problem: Term.of(problem.counted))


def _enough_changes(setting: Setting, space: Space, point: Ints) -> Enough:
    count = len(space.changed(point))
    text = f"{count} change{'s' * (count != 1)} would do; the spec allows {setting.max_changes}"
    return count, text, setting.altered(max_changes=count)


def _single_comparison(rule: BoundRule, space: Space) -> GridTest | None:
    """A rule that is one comparison of numbers can give a little. Any other stays or goes."""
    features = space.setting.features
    if [*map(len, rule.clauses)] != [1] or any(
        isinstance(features[j], Category) for j in rule.reads
    ):
        return None
    return grid_rules([rule], features, space.row, space.axes)[0].clauses[0][0]


def _least_breach(rule: BoundRule, space: Space) -> Question:
    test = _single_comparison(rule, space)
    if test is None:
        return Question()
    return Question(amend=lambda problem, _: replace(problem, objective=-test.term(problem.cells)))


def _enough_give(rule: BoundRule, space: Space, point: Ints) -> Enough:
    setting = space.setting
    if _single_comparison(rule, space) is None:
        return None, f"a plan exists without the rule {rule.text}", setting
    test, row = rule.clauses[0][0], space.decode(point).tolist()
    total = sum(
        part * Fraction(repr(row[j]))
        for j, part in test.parts.items()
        if isinstance(part, Fraction)
    )
    give = test.bound - total
    loosened = replace(rule, clauses=((replace(test, bound=Fraction(total), strict=False),),))
    text = f"the rule {rule.text} would have to give by {float(give):,.15g}"
    if not give:
        text = f"the rule {rule.text} would have to allow equality"
    return float(give), text, setting.altered(rules=(*setting.rules, loosened))
