"""The words and numbers that every display of an explanation or a pick shows."""

import math
from dataclasses import dataclass

import numpy as np

from cfsolve.display import printable
from cfsolve.lime.explanation import Explanation, FeatureWeight
from cfsolve.lime.submodular import Pick

RAISES, LOWERS = "#2f80d0", "#e07b1a"  # apart for color-blind readers, on light and on dark


@dataclass(frozen=True)
class Line:
    """One line of the sum that leads from the weights to the model's prediction."""

    name: str
    value: str
    error: str = ""
    term: FeatureWeight | None = None


def color(weight: float) -> str:
    return RAISES if weight > 0 else LOWERS


def decimals_for(size: float, digits: int) -> int:
    return max(0, digits - 1 - math.floor(math.log10(size or 1)))


def brief(weight: float) -> str:
    return (
        f"{weight:+,.{decimals_for(abs(weight), 2)}f}" if abs(weight) > 1e-5 else f"{weight:+.1e}"
    )


def title(shown: Explanation | Pick) -> str:
    if isinstance(shown, Pick):
        return (
            f"{len(shown.chosen):,} of {shown.candidates:,} explanations cover "
            f"{math.floor(shown.share * 1000 + 1e-6) / 10:g}% of the features' importance"
        )
    quantity = "the prediction" if shown.label is None else shown.quantity
    subject = "What" if shown.id is None else f"{shown.noun} {shown.id}: what"
    return printable(f"{subject} moves {quantity}")


def lines(explanation: Explanation) -> list[Line]:
    terms = [term for term in explanation.terms if term.weight]
    decimals = decimals_for(abs(terms[0].weight if terms else explanation.prediction), 3)
    unit = 10.0**-decimals
    exact = np.array([*(term.weight for term in terms), explanation.intercept]) / unit
    local, model = round(explanation.local_prediction / unit), round(explanation.prediction / unit)
    # Rounding by largest remainder makes the printed terms add up to the printed total.
    rounded = np.floor(exact)
    rounded[np.argsort(rounded - exact)[: max(0, int(local - rounded.sum()))]] += 1

    def number(units: float, sign: str = "") -> str:
        return f"{units * unit + 0.0:{sign},.{decimals}f}"

    weights = [
        Line(printable(term.condition), number(units, "+"), f"± {number(term.error / unit)}", term)
        for term, units in zip(terms, rounded, strict=False)
    ]
    return [
        *weights,
        Line("intercept", number(rounded[-1])),
        Line("sum: the local prediction", number(local)),
        Line("the model's prediction", number(model)),
        Line("gap to the model", number(local - model, "+")),
    ]


def notes(shown: Explanation | Pick) -> list[str]:
    if isinstance(shown, Pick):
        return [_pick_note(shown)]
    if not shown.terms:
        return []
    fit = (
        f"Fidelity {shown.fidelity:.2f} (R² on held-out samples), "
        f"from {shown.effective_samples:,.0f} effective samples."
    )
    unmoved = not any(term.weight for term in shown.terms)
    return [fit, "No feature moved the prediction in these samples."] if unmoved else [fit]


def _pick_note(picked: Pick) -> str:
    reached = f"Coverage {picked.coverage:,.5g}"
    if picked.coverage > picked.greedy_coverage:
        short = 1 - picked.greedy_coverage / picked.coverage
        reached += f"; the greedy pick reaches {picked.greedy_coverage:,.5g}, {short:.2%} less"
    elif picked.optimal:
        reached += ", which the greedy pick reaches"
    if picked.optimal:
        return f"{reached}. No pick of this size covers more."
    return f"{reached}. Not shown to be the best: no pick covers more than {picked.bound:,.5g}."


def as_text(shown: Explanation | Pick) -> str:
    if isinstance(shown, Pick):
        body = [
            printable(f"  {key}: " + ", ".join(f"{j} {brief(w)}" for j, w in row.items() if w))
            for key, row in shown.matrix.iterrows()
        ]
        return "\n".join([title(shown), *body, *notes(shown)])
    rows = lines(shown)
    values, errors = max(len(row.value) for row in rows), max(len(row.error) for row in rows)
    body = [f"  {row.value:>{values}} {row.error:<{errors}}  {row.name}" for row in rows]
    warnings = [f"Warning: {warning}" for warning in shown.warnings]
    return "\n".join([title(shown), *body, *notes(shown), *warnings])


def passages(text: str, spans: tuple[tuple[int, int], ...]) -> list[tuple[str, bool]]:
    """The whole text in pieces, each with whether it is a weighted word."""
    cuts = [0, *(place for span in spans for place in span), len(text)]
    return [(text[cuts[i] : cuts[i + 1]], i % 2 == 1) for i in range(len(cuts) - 1)]


def strength(weight: float, largest: float) -> float:
    """How opaque a weight's color is: faint ones still show, and text stays legible on all."""
    return 0.15 + 0.55 * abs(weight) / largest
