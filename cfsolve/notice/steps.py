"""A plan as sentences that an applicant can act on. Knock-on effects are not advice."""

import re
from collections.abc import Hashable
from typing import Any

from cfsolve.display.names import DisplayNames, is_number
from cfsolve.problem.domain import Domain
from cfsolve.problem.features import Category
from cfsolve.problem.one_hot import GroupRule
from cfsolve.problem.regridding import parts_of_step
from cfsolve.result import Plan, json_value

# For each direction: the advice, what follows it if the change may go further, and how far.
_WORDS = {
    "up": ("Bring your {} up to {}", " or more", "We checked up to {}"),
    "down": ("Bring your {} down to {}", " or less", "We checked down to {}"),
    "to": ("Change your {} to {}", " or beyond", "We checked as far as {}"),
}
_YEARS = range(1900, 2101)  # written without a comma


def steps_of(plan: Plan, domain: Domain, on_steps: bool) -> list[dict[str, Any]]:
    """`on_steps` is true if values between the spec's steps were not checked."""
    strides = {f.name: float(f.step) for f in domain.features if on_steps and parts_of_step(f) > 1}
    categories = {feature.name for feature in domain.features if isinstance(feature, Category)}
    groups = [rule.reads for rule in domain.rules if isinstance(rule, GroupRule)]
    flags = {domain.features[j].name for group in groups for j in group}
    return [
        _step(plan, name, domain.names, name in categories, name in flags, strides.get(name))
        for name in plan.changes
        if name not in plan.knock_on
    ]


def _step(
    plan: Plan,
    feature: Hashable,
    names: DisplayNames,
    is_category: bool,
    is_flag: bool,
    stride: float | None,
) -> dict[str, Any]:
    """Nothing is said of values beyond the limit up to which the plan was shown to hold."""
    old, new = map(json_value, plan.changes[feature])
    limit, name = json_value(plan.up_to.get(feature)), names.name(feature)
    is_amount = not (is_category or is_flag) and is_number(old) and is_number(new)
    is_grouped = is_amount and not (old in _YEARS and new in _YEARS)
    direction = "to" if not is_amount else "up" if new > old else "down"

    def shown(value: Any) -> str:
        if isinstance(value, bool) or (is_flag and value in (0, 1)):
            return "yes" if value else "no"
        return names.value(feature, value, grouped=is_grouped)

    advice, onward, reach = _WORDS[direction]
    text = advice.format(_in_sentence(name), shown(new))
    detail = f"{name} now: {shown(old)}."
    if limit is not None:
        how = "" if stride is None else f", in steps of {shown(stride)}"
        text, detail = text + onward, f"{detail} {reach.format(shown(limit))}{how}."
    return {
        "feature": str(feature),
        "name": name,
        "direction": direction,
        "old": old,
        "new": new,
        "limit": limit,
        "old_text": shown(old),
        "new_text": shown(new),
        "limit_text": None if limit is None else shown(limit),
        "text": text,
        "detail": detail,
    }


def _in_sentence(name: str) -> str:
    """Card debt loses its capital, while FICO score and NumTrades keep theirs."""
    name = re.sub("^[Yy]our ", "", name)  # the sentence has that word already
    return name.lower() if name.isascii() and name[1:].islower() else name
