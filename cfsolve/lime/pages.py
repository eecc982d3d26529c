"""Explanations and picks as HTML, with no scripts, for light and dark backgrounds alike."""

import base64
import io
from typing import Any

from cfsolve.display.html import templates
from cfsolve.lime import summary
from cfsolve.lime.summary import BarChart, Passages, WeightTable


def render(shown: BarChart | WeightTable, whole: bool) -> str:
    """A whole page, or a fragment for a notebook."""
    name = "pick.html" if isinstance(shown, WeightTable) else "explanation.html"
    values = _matrix(shown) if isinstance(shown, WeightTable) else _explanation(shown)
    template = templates("cfsolve.lime").get_template(name)
    return template.render(values, whole=whole, title=shown.title, notes=shown.notes)


def _weight(weight: float, largest: float) -> tuple[str, str]:
    """A weight's tint and its number; neither for 0."""
    if not weight:
        return "", ""
    opacity = round(255 * summary.strength(weight, largest))
    return f"{summary.color(weight)}{opacity:02x}", summary.brief(weight)


def _marked(passages: Passages | None, largest: float) -> list[tuple[str, str, str]]:
    """Each piece of a text, with its tint and its weight if it has any."""
    return [(piece, *_weight(weight, largest)) for piece, weight in passages or ()]


def _explanation(chart: BarChart) -> dict[str, Any]:
    largest = chart.largest
    values: dict[str, Any] = {
        "lines": chart.lines,
        "largest": largest,
        "color": summary.color,
        "warnings": chart.warnings,
        "passages": _marked(chart.passages, largest),
        "overlay": None,
    }
    if chart.image:
        from cfsolve.lime.figures import overlay_figure

        buffer = io.BytesIO()
        overlay_figure(*chart.image, chart).savefig(buffer, format="png", dpi=150)
        values["overlay"] = base64.b64encode(buffer.getvalue()).decode()
    return values


def _matrix(picked: WeightTable) -> dict[str, Any]:
    weights = picked.matrix.to_numpy().T
    largest = abs(weights).max(initial=0)
    rows = [
        {
            "feature": feature,
            "cells": [
                (each.values.get(feature, ""), *_weight(weight, largest))
                for each, weight in zip(picked.instances, row, strict=True)
            ],
            "importance": size,
        }
        for (feature, size), row in zip(picked.importance.items(), weights, strict=True)
    ]
    return {
        "quantity": picked.quantity,
        "instances": picked.instances,
        "rows": rows,
        "texts": [
            (each, _marked(each.passages, largest)) for each in picked.instances if each.passages
        ],
        "most": picked.importance.max(),
        "warnings": (),
    }
