"""An answer in words and cells, the same for a terminal and a notebook."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from cfsolve.display.escaping import printable
from cfsolve.display.names import DisplayNames, exact, is_number

Answer = dict[str, Any]

_STATUSES = {
    "already_met": ("good", "The target is met as it is."),
    "optimal": ("good", "No plan{that} is {better}."),
    "feasible": ("open", "The plan obeys the spec, but one that is {better} may exist."),
    "infeasible": ("bad", "No recourse: {impossible}."),
    "unknown": ("open", "No plan{that} was found, and none was ruled out."),
    "error": ("bad", "The row cannot be used."),
}


@dataclass(frozen=True)
class Section:
    title: str
    rows: Sequence[tuple[str, ...]] = ()
    lines: list[str] = field(default_factory=list)
    headings: tuple[str, ...] = ("Feature", "Now", "New", "Change")
    bold: int = 2  # the column that a notebook stresses


@dataclass(frozen=True)
class Page:
    title: str
    tone: str  # "good", "open" or "bad"
    lines: list[str]
    sections: list[Section]


def describe(answer: Answer, names: DisplayNames) -> Page:
    """Word the `to_dict()` of a Result or a WhyNot."""
    tone, meaning = _STATUSES[answer["status"]]
    plain = answer["budget"] is None and answer["penalty"] is None
    holds, aim = answer.get("or_more", False), "meets the target" if plain else "will do"
    meaning = meaning.format(
        that=" that holds" * holds,
        better="cheaper" if plain else "better",
        impossible=f"no change that the spec allows {aim}{' and holds' * holds}",
    )
    title = f"Row {printable(answer['index'])}: {answer['status']}. {meaning}"
    plans = [] if answer["status"] == "already_met" else answer["plans"]
    if plans and not plans[0]["meets_target"]:
        tone = "open"
    sections = [
        _plan(f"Plan {number}" if len(plans) > 1 else "Plan", plan, answer, names)
        for number, plan in enumerate(plans, 1)
    ]
    if "why_not" in answer and not plans and answer["status"] != "already_met":
        sections += _why_not(answer, names)
    return Page(title, tone, [printable(line) for line in _facts(answer, names)], sections)


def standing(answer: Answer, names: DisplayNames) -> str:
    """The target, and where the row is."""
    target, quantity = names.target(answer["target"]), names.target(answer["quantity"])
    now = prediction_text(answer["prediction"], answer["target"])
    return f"Target: {target}. Now: {quantity} = {now}."


def plan_cells(plan: Answer, names: DisplayNames) -> list[tuple[str, ...]]:
    """For each change: the feature, its old and new values, and the move."""
    up_to = plan.get("up_to", {})
    return [
        (
            names.name(name),
            names.value(name, old, grouped=bool(up_to)),
            names.value(name, new, grouped=bool(up_to)) + onward(plan, name),
            names.change(name, old, new, name in plan["knock_on"], grouped=bool(up_to)),
        )
        for name, (old, new) in plan["changes"].items()
    ]


def onward(plan: Answer, name: str) -> str:
    """What follows a new value that may go further."""
    if name not in plan.get("up_to", {}):
        return ""
    (old, new), limit = plan["changes"][name], plan["up_to"][name]
    if not all(map(is_number, (old, new, limit))) or (old < new) != (new < limit):
        return " or beyond"
    return " or more" if new > old else " or less"


def holding_line(plan: Answer, names: DisplayNames) -> str:
    """How far a plan was tested. It must have been asked to hold."""
    ends = "; ".join(
        f"{names.name(name)} = {names.value(name, limit, grouped=True)}"
        for name, limit in plan.get("up_to", {}).items()
    )
    if not ends:
        return "None of these changes can go further." if plan.get("or_more") else ""
    verb = (
        "Shown to hold at every step" if plan.get("or_more") else "Sampled, and not shown to hold,"
    )
    proviso = ", wherever the knock-on effects are allowed" * bool(plan["knock_on"])
    return f"{verb} as far as {ends}{proviso}."


def overshoot_note(answer: Answer, failure: Answer, names: DisplayNames) -> str:
    """That the best plan does not hold. `failure` is the same plan, taken further."""
    planned = answer["plan"]["changes"]
    values = " and ".join(
        f"{names.name(name)} = {names.value(name, new)}"
        for name, (_, new) in failure["changes"].items()
        if name not in failure["knock_on"] and new != planned[name][1]
    )
    prediction = prediction_text(failure["prediction"], answer["target"])
    return (
        f"{'Plan 1' if len(answer['plans']) > 1 else 'The plan'} does not hold if it is taken "
        f"further: with {values}, {names.target(answer['quantity'])} = {prediction}. "
        "--or-more finds the cheapest plan that holds."
    )


def _facts(answer: Answer, names: DisplayNames) -> list[str]:
    facts = []
    if answer["prediction"] is not None:
        facts.append(f"{standing(answer, names)} Method: {answer['method']}.")
    if kept := answer.get("keep"):
        facts.append(f"Kept unchanged: {', '.join(map(names.name, kept))}.")
    minimized = "cost"
    if answer["budget"] is not None:
        facts.append(f"Budget: the least miss at a distance of at most {exact(answer['budget'])}.")
        minimized = "miss"
    if answer["penalty"] is not None:
        minimized = f"miss² + {exact(answer['penalty'])} · cost"
        facts.append(f"Penalty: the least {minimized}.")
    if answer["status"] in ("feasible", "unknown") and answer["lower_bound"]:
        facts.append(f"Lower bound on the {minimized}: {answer['lower_bound']:.4g}.")
    return [*facts, *answer["message"].splitlines()]


def _plan(title: str, plan: Answer, answer: Answer, names: DisplayNames) -> Section:
    rows, quantity = plan_cells(plan, names), names.target(answer["quantity"])
    before, after = (prediction_text(p["prediction"], answer["target"]) for p in (answer, plan))
    figures = [f"{quantity}: {before} → {after}", f"Cost: {plan['cost']:.4g}"]
    if plan["distance"] != plan["cost"]:
        figures.append(f"Distance: {plan['distance']:.4g}")
    if plan["neighbor"] is not None:
        figures.append(f"Nearest row of the data: {plan['neighbor']}")
    lines = [] if rows else ["This plan changes nothing."]
    lines.append(printable(". ".join(figures) + "."))
    if line := holding_line(plan, names):
        lines.append(line)
    if not plan["meets_target"]:
        margin = f"misses by {plan['miss']:.4g}" if plan["miss"] else "lies just on its edge"
        lines.append(f"This does not meet the target: it {margin}.")
    return Section(title, rows, lines)


def _why_not(answer: Answer, names: DisplayNames) -> list[Section]:
    found = answer["why_not"]
    closest = found["closest"]
    sections = [_plan("Closest within reach", closest, answer, names)] if closest else []
    if closest and closest["meets_target"] and answer["status"] == "infeasible":
        sections[0].lines.append("This meets the target, but does not hold if it is taken further.")
    lines = [
        f"- {printable(each['text'])}{'' if each['smallest'] else ' (less may do)'}"
        for each in found["loosenings"]
    ]
    if not found["complete"]:
        lines.append("Not every limit was decided, and a closer plan may exist.")
    elif not lines:
        lines.append("No single limit does. Loosen several, or let another feature change.")
    return [*sections, Section("What would open a plan, each on its own", lines=lines)]


def prediction_text(value: float, target: str) -> str:
    """A prediction in few digits, but never rounded onto or across an edge of the target."""
    edges = [Decimal(text) for text in re.findall(r"\d+\.?\d*(?:e-\d{1,3})?", target)]
    # A bare class names no edge; its cut-off is 0 or 0.5.
    edge_decimals = max([1, *(-int(edge.as_tuple().exponent) for edge in edges)])
    # Rounding to a finer grid than the edges' can land on one, but cannot pass it.
    for decimals in range(max(edge_decimals + 1, 4 if abs(value) < 100 else 2), 17):
        rounded = round(value, decimals)
        if rounded == value or rounded != round(rounded, edge_decimals):
            return exact(rounded)
    return exact(value)
