"""All the limits on a row, with those on a plan as a whole: `max_changes` and the rules."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from cfsolve.arrays import Ints
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.domain import Domain
from cfsolve.problem.features import Category, Feature
from cfsolve.problem.formulate import Question
from cfsolve.problem.loosening.limit import Enough, Limit, measured_by
from cfsolve.problem.loosening.on_features import FeatureLimits
from cfsolve.problem.loosening.on_formulas import formula_limits, measured
from cfsolve.problem.one_hot import GroupRule
from cfsolve.problem.problem import Term
from cfsolve.problem.rules import BoundRule, GridTest, grid_rules


def liftable_rules(actions: ActionSet) -> list[BoundRule]:
    """The spec's own rules that apply to this row."""
    domain = actions.domain
    own = (rule for rule in domain.rules if not isinstance(rule, GroupRule))
    return [rule for rule in own if rule.applies(domain.features, actions.row)]


def limits(actions: ActionSet, rules: Iterable[BoundRule]) -> Iterator[Limit]:
    """The limits that bind on this row, and these rules. That a feature is not free is no limit."""
    domain = actions.domain
    for j in domain.movable:
        if not domain.features[j].is_blank(actions.row[j]):
            yield from FeatureLimits(actions, domain.features[j])
    yield from formula_limits(actions)
    yield from map(partial(_kept, domain), (f for f in domain.features if f.kept))
    if domain.max_changes is not None and domain.max_changes < actions.counts.sum():
        lifted = domain.altered(max_changes=None)
        yield Limit(
            None,
            "max_changes",
            domain.max_changes,
            lifted,
            _fewest_changes,
            partial(_enough_changes, domain),
        )
    for rule in rules:
        limit = Limit(
            None,
            "rules",
            rule.text,
            domain.without_rules([rule]),
            partial(_least_breach, rule),
            partial(_enough_give, rule),
        )
        test = _single_comparison(rule, actions)
        yield measured(limit, rule) if test and test.formulas else limit


def _kept(domain: Domain, feature: Feature) -> Limit:
    freed = domain.with_feature(replace(feature, kept=False))
    text = f"{domain.names.name(feature.name)} would have to change; it was to be kept"
    return Limit(
        feature.name, "keep", True, freed, lambda _: Question(), lambda *_: (None, text, freed)
    )


def _fewest_changes(_: ActionSet) -> Question:
    return measured_by(lambda problem: Term.of(problem.counted))


def _enough_changes(domain: Domain, actions: ActionSet, point: Ints) -> Enough:
    count = len(actions.changed(point))
    text = f"{count} change{'s' * (count != 1)} would do; the spec allows {domain.max_changes}"
    return count, text, domain.altered(max_changes=count)


def _single_comparison(rule: BoundRule, actions: ActionSet) -> GridTest | None:
    """A rule that is one comparison of numbers can give a little. Any other stays or goes."""
    features = actions.domain.features
    if [*map(len, rule.clauses)] != [1] or any(
        isinstance(features[j], Category) for j in rule.reads
    ):
        return None
    return grid_rules([rule], features, actions.row, actions.axes, actions.formulas.live)[
        0
    ].clauses[0][0]


def _least_breach(rule: BoundRule, actions: ActionSet) -> Question:
    test = _single_comparison(rule, actions)
    if test is None:
        return Question()
    return Question(amend=lambda problem, _: replace(problem, objective=-test.term(problem.cells)))


def _enough_give(rule: BoundRule, actions: ActionSet, point: Ints) -> Enough:
    domain = actions.domain
    if _single_comparison(rule, actions) is None:
        return None, f"a plan exists without the rule {rule.text}", domain
    test = rule.clauses[0][0]
    total = test.total(actions.decode(point))
    give = test.bound - total
    loosened = replace(rule, clauses=((replace(test, bound=total, strict=False),),))
    text = f"the rule {rule.text} would have to give by {float(give):,.15g}"
    if not give:
        text = f"the rule {rule.text} would have to allow equality"
    return float(give), text, domain.altered(rules=(*domain.rules, loosened))
