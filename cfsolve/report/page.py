"""The report's page. Its plots are inline SVG in table cells, so every label is escaped text."""

import json
import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from rich.cells import cell_len

from cfsolve.display import printable
from cfsolve.display.html import templates
from cfsolve.display.names import DisplayNames, exact
from cfsolve.display.wording import holding_line, plan_cells, prediction_text
from cfsolve.report import wording
from cfsolve.report.wording import Json, group_name, group_values

SHOWN_GROUPS = 24  # the page shows the largest; the summary has all
MOST_LINES = 20  # of features, or of limits
PAGE_LETTERS, COLUMN_LETTERS = 90, 15  # the room for groups on a printed page, and the least of one
WHOLE_NAME, LONGEST_WORD = 18, 45  # letters

_KEYS = {
    "max_change": "largest change",
    "min": "lowest value",
    "max": "highest value",
    "direction": "direction",
    "transitions": "allowed moves",
    "min_change": "smallest change",
    "values": "allowed values",
    "keep": "kept as it is",
    "margin": "margin",
    "max_changes": "number of changes",
    "rules": "rule",
}


def report_html(summary: Json) -> str:
    groups = sorted(summary["groups"][:SHOWN_GROUPS], key=_label_order)
    named = [(group_name(group["group"]), group) for group in groups]
    histogram = summary["histogram"]
    cost_top = max(
        histogram["width"] * len(histogram["counts"]),
        *(g["cost"]["p90"] or 0 for g in [summary, *groups]),
    )
    cost_ticks = _ticks(cost_top, 5)
    ratios = [group.get("adverse_impact_ratio", {}).get("value") or 0 for group in groups]
    names = DisplayNames.restored(summary)
    formats = ("percent", "points", "figure", "signed", "counted", "two_places", "group_name")
    return (
        templates("cfsolve.report")
        .get_template("report.html")
        .render(
            {name: getattr(wording, name) for name in formats},
            s=summary,
            outcomes=wording.outcomes(summary),
            lowest_ratios=wording.lowest_ratios(summary),
            reversed_ratios=wording.reversed_ratios(summary),
            groups=named,
            everyone=[("All rows", summary), *named],
            by=wording.by_name(summary),
            side_by_side=_side_by_side,
            wrapping=_wrapping,
            amount=partial(_amount, names),
            most_lines=MOST_LINES,
            cost_top=cost_ticks[-1],
            cost_ticks=cost_ticks,
            count_ticks=_ticks(max(histogram["counts"]), 4, 1),
            ratio_ticks=_ticks(1.1 * max([1, *ratios]), 4),
            gap_reach={
                key: _reach(groups, key) for key in ("recourse", "no_recourse", "median_cost")
            },
            spec=_spec_lines(summary["spec"]),
            limits=_limits([summary, *groups]),
            reasons=_reasons([summary, *groups]),
            keys=_KEYS,
            exact=exact,
            names=names,
            plan_cells=plan_cells,
            holding_line=holding_line,
            prediction_text=prediction_text,
        )
    )


def _label_order(group: Json) -> list[tuple[Any, ...]]:
    return [
        (0, label) if isinstance(label, int | float) else (1 + (label is None), str(label))
        for label in group_values(group["group"])
    ]


def _limits(parts: list[Json]) -> list[Json]:
    """The limits that open a plan in any of the samples, those of all rows first."""
    found = {
        (each["subject"], each["key"]): each for part in parts for each in part["limits"]["opens"]
    }
    return list(found.values())[:MOST_LINES]


def _reasons(parts: list[Json]) -> list[Json]:
    """Each part's commonest reasons, those of all rows first."""
    lists = [part["reasons"]["principal"] for part in parts if "reasons" in part]
    kept = [each for i, own in enumerate(lists) for each in own[: 3 if i else MOST_LINES // 2]]
    return list({(each["code"], each["text"]): each for each in kept}.values())[:MOST_LINES]


def _ticks(top: float, most: int, least_step: float = 0.0) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten, from 0 until `top` is reached."""
    rough = max(top / most, least_step, 1e-300)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * m for m in (1, 2, 5, 10) if unit * m >= rough * (1 - 1e-9))
    return [step * i for i in range(max(math.ceil(top / step - 1e-9), 1) + 1)]


def _widest_word(name: str) -> int:
    """In letters, of what cannot be broken."""
    return max(map(cell_len, [name] if cell_len(name) <= WHOLE_NAME else name.split()), default=0)


def _side_by_side(named: Iterable[tuple[str, Json]]) -> list[list[tuple[str, Json]]]:
    """The groups in runs, each of which fits across a printed page."""
    runs: list[list[tuple[str, Json]]] = []
    room = 0
    for name, group in named:
        width = max(min(_widest_word(name), LONGEST_WORD) + 2, COLUMN_LETTERS)
        if width > room:
            runs.append([])
            room = PAGE_LETTERS
        runs[-1].append((name, group))
        room -= width
    return runs


def _wrapping(name: str) -> str:
    """A name's class: on one line, broken between words, or, to fit a page at all, anywhere."""
    if cell_len(name) <= WHOLE_NAME:
        return "whole"
    return "words" if _widest_word(name) <= LONGEST_WORD else "letters"


def _amount(names: DisplayNames, move: Json) -> Callable[[float | None], str]:
    """Writes the sizes of one move. A median of two sizes may have gained a rounding error."""

    def written(size: float | None) -> str:
        if size is None:
            return "–"
        return names.difference(move["feature"], float(f"{size:.12g}"), grouped=True)

    return written


def _reach(groups: list[Json], key: str) -> float:
    """Half the width of a plot that holds every group's gap and its interval."""
    gaps = [group["gaps"][key] for group in groups if group["gaps"]]
    ends = [abs(end) for gap in gaps for end in gap.values() if end]
    return 1.1 * max(ends, default=1.0)


def _spec_lines(spec: Json) -> str:
    """The spec as YAML, with a line for each feature, rule, label and reason."""

    def flow(value: Any) -> str:
        return printable(json.dumps(value, ensure_ascii=False))

    lines = []
    for key, value in spec.items():
        if key in ("features", "labels") and value and isinstance(value, dict):
            lines += [
                f"{key}:",
                *(f"  {flow(name)}: {flow(each)}" for name, each in value.items()),
            ]
        elif key in ("rules", "reasons") and value:
            lines += [f"{key}:", *(f"  - {flow(each)}" for each in value)]
        else:
            lines.append(f"{key}: {flow(value)}")
    return "\n".join(lines)
