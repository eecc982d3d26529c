"""The words and number formats of an audit."""

from typing import Any

from cfsolve.display.names import DisplayNames, exact
from cfsolve.display.terminal import table_lines

Json = dict[str, Any]

_RATIO = "adverse_impact_ratio"
_OUTCOMES = {
    "recourse": "With recourse",
    "no_recourse": "Provably without",
    "no_recourse_unproved": "Without, unproved",
    "undecided": "Undecided",
}


def outcomes(summary: Json) -> dict[str, str]:
    """The names of the outcomes to show. The unproved one is shown only if some row has it."""
    return {
        key: name
        for key, name in _OUTCOMES.items()
        if key != "no_recourse_unproved" or summary["outcomes"][key]
    }


def percent(share: float | None) -> str:
    """Never 0% or 100% unless it is so."""
    if share is None:
        return "–"
    if share in (0, 1):
        return f"{share:.0%}"
    return "<0.1%" if share < 0.001 else ">99.9%" if share > 0.999 else f"{share:.1%}"


def points(difference: float | None) -> str:
    return "–" if difference is None else f"{100 * difference:+.1f}".replace("-", "−")


def figure(value: float | None) -> str:
    if value is None:
        return "–"
    return (f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}").replace("-", "−")


def signed(value: float | None) -> str:
    return "+" * (value is not None and value > 0) + figure(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def two_places(ratio: float | None) -> str:
    """With more where two would round it onto 0.8, which readers compare it with."""
    if ratio is None:
        return "–"
    is_near = round(ratio, 2) == 0.8 and abs(ratio - 0.8) > 1e-12
    return f"{ratio:.{4 if is_near else 2}f}"


def group_values(group: Any) -> list[Any]:
    """A group's value in each `by` column."""
    return group if isinstance(group, list) else [group]


def group_name(group: Any) -> str:
    return " · ".join(map(exact, group_values(group)))


def by_name(summary: Json) -> str:
    names, by = DisplayNames.restored(summary), summary["by"]
    return "" if by is None else " · ".join(map(names.name, group_values(by)))


def lowest_ratios(summary: Json) -> list[Json]:
    """The group with the lowest ratio, and the one most surely below 1 if that is another.

    The lowest is often that of a few rows, and must not hide what a large group shows.
    """
    rated = _rated(summary)
    lowest = sorted(rated, key=lambda g: g[_RATIO]["value"])[:1]
    surest = sorted(rated, key=lambda g: g[_RATIO]["high"])[:1]
    return lowest + [g for g in surest if g[_RATIO]["high"] < 1 and g is not lowest[0]]


def reversed_ratios(summary: Json) -> list[tuple[Json, Json]]:
    """The group most surely ahead of the reference, if any, and the reference's ratio to it.

    The largest group may be the one that fares worst, and no ratio is then below 1.
    """
    ahead = [g for g in _rated(summary) if g[_RATIO]["low"] > 1]
    ends = {"value": "value", "low": "high", "high": "low"}
    return [
        (g, {end: 1 / g[_RATIO][other] for end, other in ends.items()})
        for g in sorted(ahead, key=lambda g: -g[_RATIO]["low"])[:1]
    ]


def _rated(summary: Json) -> list[Json]:
    return [g for g in summary["groups"][1:] if g.get(_RATIO, {}).get("value") is not None]


def summary_text(summary: Json) -> str:
    """The counts and shares, for all rows and for each group."""
    shown, counts = outcomes(summary), summary["outcomes"]

    def cells(name: str, figures: Json) -> list[str]:
        ratio = figures.get(_RATIO)
        shares = (
            f"{figures['outcomes'][key]:,} ({percent(figures['shares'][key]['value'])})"
            for key in shown
        )
        return [
            name,
            percent(figures["approval_rate"]["value"]),
            *[two_places(ratio["value"]) if ratio else ""] * bool(summary["groups"]),
            f"{figures['in_need']:,}",
            *shares,
            figure(figures["cost"]["median"]["value"]),
        ]

    headings = [
        by_name(summary),
        "Approved",
        *["Ratio"] * bool(summary["groups"]),
        "In need",
        *shown.values(),
        "Median cost",
    ]
    rows = [cells("All", summary), *(cells(group_name(g["group"]), g) for g in summary["groups"])]
    lines = [
        f"{counted(summary['rows'], 'row')} audited. Already meeting the target: "
        f"{counts['already_met']:,}. Unusable: {counts['error']:,}. "
        f"Status proved: {sum(summary['proved'].values()):,}.",
        "",
        *(line.plain for line in table_lines(headings, rows)),
    ]
    if summary["groups"]:
        reference = group_name(summary["groups"][0]["group"])
        lines += ["", f"The ratio is a group's approval rate over that of {reference}."]
        lines += [
            f"Against {group_name(group['group'])}, {reference} itself has a ratio of "
            f"{two_places(ratio['value'])}."
            for group, ratio in reversed_ratios(summary)
        ]
    return "\n".join(lines)
