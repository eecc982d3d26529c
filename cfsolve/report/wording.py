"""The words and number formats of an audit."""

from typing import Any

from cfsolve.display.names import DisplayNames, exact
from cfsolve.display.terminal import table_lines

Json = dict[str, Any]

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


def summary_text(summary: Json) -> str:
    """The counts and shares, for all rows and for each group."""
    shown, counts = outcomes(summary), summary["outcomes"]

    def cells(name: str, figures: Json) -> list[str]:
        ratio = figures.get("adverse_impact_ratio")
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
    return "\n".join(lines)
