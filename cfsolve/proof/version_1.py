"""What version 1 did not know: the floor of followers, one-hot groups, tied columns, own steps.

Its proofs are about a grid without the first two. That grid holds every plan of today's, so they
stand as long as the plans themselves are allowed today.
"""

from dataclasses import replace
from weakref import WeakKeyDictionary

from cfsolve.arrays import Floats
from cfsolve.models import Model
from cfsolve.problem.domain import Domain
from cfsolve.problem.features import Number
from cfsolve.problem.one_hot import GroupRule
from cfsolve.problem.rates import refuse_frozen_drivers
from cfsolve.problem.tied import refuse_tied, tied_columns
from cfsolve.proof.verdict import Flaw, Verdict

_KNOWN: WeakKeyDictionary[Domain, Domain] = WeakKeyDictionary()
_UNTRACED: WeakKeyDictionary[Domain, Domain] = WeakKeyDictionary()


def untraced(domain: Domain) -> Domain:
    """It did not look into own steps, and took a code that is encoded behind one for a number."""
    if domain not in _UNTRACED:
        table, spec = domain.table, domain.spec
        model = Model(domain.model.estimator, table, inputs=spec.inputs, traces=False)
        _UNTRACED[domain] = Domain(model, table, spec)
    return _UNTRACED[domain]


def as_in_version(domain: Domain, version: int) -> Domain:
    if version > 1:
        return domain
    if domain not in _KNOWN:
        floored = {feature.index: replace(feature, data_min=None) for feature in _floored(domain)}
        _KNOWN[domain] = domain.altered(
            features=tuple(floored.get(feature.index, feature) for feature in domain.features),
            rules=tuple(rule for rule in domain.rules if not isinstance(rule, GroupRule)),
        )
    return _KNOWN[domain]


def _floored(domain: Domain) -> list[Number]:
    followers = (f for f in domain.features if isinstance(f, Number) and f.follows)
    return [f for f in followers if f.min is None and f.data_min is not None]


def check_old_plan(domain: Domain, number: int, old: Floats, new: Floats) -> None:
    for feature in _floored(domain):
        if (value := new[feature.index]) < min(0, old[feature.index]):
            raise Flaw(
                f"Plan {number} takes {feature.name!r} to {value:.10g}, though it is never "
                "negative in the data."
            )
    for rule in domain.rules:
        if (
            isinstance(rule, GroupRule)
            and rule.applies(domain.features, old)
            and not rule.holds(new)
        ):
            raise Flaw(f"Plan {number} breaks a group of one-hot columns: {rule.text} must be on.")


def with_tied_columns(verdict: Verdict, domain: Domain, version: int) -> Verdict:
    """For a file that passes. Since version 2, its spec is refused just as an Explainer would."""
    if version > 1:
        refuse_frozen_drivers(domain)
        refuse_tied(domain)
    lines = [
        f"any status, since the spec ignores that {each.name!r} is tied to other columns: in the "
        f"data it is {each.formula}"
        for each in tied_columns(domain)
    ]
    return (
        replace(verdict, proved_rows=0, unproved=(*lines, *verdict.unproved)) if lines else verdict
    )
