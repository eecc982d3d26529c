"""Explanations and picks as HTML, with no scripts, for light and dark backgrounds alike."""

import base64
import io
from typing import Any

from cfsolve.display import templates
from cfsolve.lime import summary
from cfsolve.lime.summary import BarChart, WeightTable


def render(shown: BarChart | WeightTable, whole: bool) -> str:
    """A whole page, or a fragment for a notebook."""
    name = "pick.html" if isinstance(shown, WeightTable) else "explanation.html"
    values = _matrix(shown) if isinstance(shown, WeightTable) else _explanation(shown)
    template = templates("cfsolve.lime").get_template(name)
    return template.render(values, whole=whole, title=shown.title, notes=shown.notes)


def _tint(weight: float, largest: float) -> str:
    return f"{summary.color(weight)}{round(255 * summary.strength(weight, largest)):02x}"


def _explanation(chart: BarChart) -> dict[str, Any]:
    largest = chart.largest
    values: dict[str, Any] = {
        "lines": chart.lines,
        "largest": largest,
        "color": summary.color,
        "warnings": chart.warnings,
        "passages": [
            (piece, _tint(w, largest), summary.brief(w)) if w else (piece, None, None)
            for piece, w in chart.passages or ()
        ],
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
            "cells": [(summary.brief(w), _tint(w, largest)) if w else ("", None) for w in row],
            "importance": size,
        }
        for (feature, size), row in zip(picked.importance.items(), weights, strict=True)
    ]
    return {
        "ids": picked.matrix.index,
        "rows": rows,
        "most": picked.importance.max(),
        "warnings": (),
    }
