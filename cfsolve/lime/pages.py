"""Explanations and picks as HTML, with no scripts, for light and dark backgrounds alike."""

import base64
import io
from typing import Any

from cfsolve.display import templates
from cfsolve.lime import summary
from cfsolve.lime.explanation import Explanation, ImageExplanation, TextExplanation
from cfsolve.lime.submodular import Pick


def fragment(shown: Explanation | Pick) -> str:
    return _render(shown, whole=False)


def page(shown: Explanation | Pick) -> str:
    return _render(shown, whole=True)


def _render(shown: Explanation | Pick, whole: bool) -> str:
    name = "pick.html" if isinstance(shown, Pick) else "explanation.html"
    values = _matrix(shown) if isinstance(shown, Pick) else _explanation(shown)
    return (
        templates("cfsolve.lime")
        .get_template(name)
        .render(values, whole=whole, title=summary.title(shown), notes=summary.notes(shown))
    )


def _tint(weight: float, largest: float) -> str:
    return f"{summary.color(weight)}{round(255 * summary.strength(weight, largest)):02x}"


def _explanation(explanation: Explanation) -> dict[str, Any]:
    weights = {term.feature: term.weight for term in explanation.terms}
    largest = max(map(abs, weights.values()), default=0)
    values: dict[str, Any] = {
        "lines": summary.lines(explanation),
        "largest": largest,
        "color": summary.color,
        "warnings": explanation.warnings,
        "passages": None,
        "overlay": None,
    }
    if isinstance(explanation, TextExplanation):
        values["passages"] = [
            (piece, _tint(weights[piece], largest), summary.brief(weights[piece]))
            if marked
            else (piece, None, None)
            for piece, marked in summary.passages(explanation.text, explanation.spans)
        ]
    if isinstance(explanation, ImageExplanation):
        from cfsolve.lime.figures import overlay_figure

        buffer = io.BytesIO()
        overlay_figure(explanation).savefig(buffer, format="png", dpi=150)
        values["overlay"] = base64.b64encode(buffer.getvalue()).decode()
    return values


def _matrix(picked: Pick) -> dict[str, Any]:
    weights = picked.matrix.to_numpy().T
    largest = abs(weights).max(initial=0)
    importance = picked.importance.reindex(picked.matrix.columns)
    rows = [
        {
            "feature": feature,
            "cells": [(summary.brief(w), _tint(w, largest)) if w else ("", None) for w in row],
            "importance": size,
        }
        for (feature, size), row in zip(importance.items(), weights, strict=True)
    ]
    return {"ids": picked.chosen, "rows": rows, "most": picked.importance.max(), "warnings": ()}
