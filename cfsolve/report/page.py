"""The report's page. Its plots are inline SVG in table cells, so every label is escaped text."""

import json
from typing import Any

from cfsolve.display import printable
from cfsolve.display.html import templates
from cfsolve.display.names import DisplayNames, exact
from cfsolve.display.wording import plan_cells, prediction_text
from cfsolve.report import wording
from cfsolve.report.wording import Json

MOST_GROUPS = 24  # the page shows the largest; the summary has all
MOST_LINES = 20  # of features, or of limits
COLUMNS = 6  # groups side by side on a printed page

_KEYS = {
    "max_change": "largest change",
    "min": "lowest value",
    "max": "highest value",
    "direction": "direction",
    "transitions": "allowed moves",
    "max_changes": "number of changes",
    "rules": "rule",
}


def report_html(summary: Json) -> str:
    groups = sorted(summary["groups"][:MOST_GROUPS], key=_label_order)
    named = [(exact(group["group"]), group) for group in groups]
    histogram = summary["histogram"]
    cost_top = max(
        histogram["width"] * len(histogram["counts"]),
        *(g["cost"]["p90"] or 0 for g in [summary, *groups]),
    )
    formats = ("percent", "points", "figure", "signed", "counted")
    return (
        templates("cfsolve.report")
        .get_template("report.html")
        .render(
            {name: getattr(wording, name) for name in formats},
            s=summary,
            outcomes=wording.outcomes(summary),
            groups=named,
            everyone=[("All rows", summary), *named],
            columns=COLUMNS,
            most_lines=MOST_LINES,
            cost_top=cost_top,
            cost_ticks=_ticks(histogram["width"], cost_top),
            gap_reach={
                key: _reach(groups, key) for key in ("recourse", "no_recourse", "median_cost")
            },
            spec=_spec_lines(summary["spec"]),
            limits=_limits([summary, *groups]),
            keys=_KEYS,
            exact=exact,
            names=DisplayNames.restored(summary),
            plan_cells=plan_cells,
            prediction_text=prediction_text,
        )
    )


def _label_order(group: Json) -> tuple[Any, ...]:
    label = group["group"]
    return (0, label) if isinstance(label, int | float) else (1 + (label is None), str(label))


def _limits(parts: list[Json]) -> list[Json]:
    """The limits that open a plan in any of the samples, those of all rows first."""
    found = {
        (each["subject"], each["key"]): each for part in parts for each in part["limits"]["opens"]
    }
    return list(found.values())[:MOST_LINES]


def _ticks(width: float, top: float) -> list[float]:
    step = width * next(
        m * 10**k for k in range(320) for m in (1, 2, 5) if width * m * 10**k * 8 >= top
    )
    return [step * i for i in range(int(top / step + 1e-9) + 1)]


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
