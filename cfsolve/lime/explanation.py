"""What LIME answers: the weights, how far to trust them, and their pictures."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.arrays import Floats
from cfsolve.display import printable
from cfsolve.lime.picture import Picture
from cfsolve.lime.summary import BarChart, Line, decimals_for
from cfsolve.result import json_value


class LimeWarning(UserWarning):
    """An explanation was made, but there is reason not to trust it."""


@dataclass(frozen=True)
class FeatureWeight:
    """One feature of an explanation."""

    feature: Hashable  # a column's name, a word or a segment's number
    condition: str  # what is true of the instance: "income ≤ 2,400"
    weight: float  # how much the condition adds to the prediction
    error: float  # the weight's standard error; NaN for a feature that the fit had no use for


class Mirror(NamedTuple):
    """The second of two classes, whose output rises by just what the first's falls."""

    label: Any
    quantity: str
    prediction: float


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Picture):
    """A sparse linear model of one prediction.

    Attributes
    ----------
    id
        The row's index, or the instance's key or position in `explain_many`.
    label
        The class explained; None for a regressor.
    quantity
        What a prediction is: "P(good)", "score(good)" or "prediction".
    prediction
        The model's own, for the instance.
    intercept
        The surrogate's constant.
    fidelity
        Weighted R² on held-out samples; 0 if the kernel leaves those no weight.
    effective_samples
        What the weighted samples are worth.
    warnings
        Reasons for doubt.
    """

    noun: ClassVar[str] = "Row"
    id: Hashable | None
    label: Any
    quantity: str
    prediction: float
    terms: tuple[FeatureWeight, ...]  # largest first
    intercept: float
    fidelity: float
    effective_samples: float
    warnings: tuple[str, ...]
    mirror: Mirror | None = field(default=None, kw_only=True)  # if `label` is the first class

    @cached_property
    def weights(self) -> pd.Series:
        """By column name, word or segment, largest size first."""
        return self._series("weight")

    @cached_property
    def errors(self) -> pd.Series:
        """Each weight's standard error."""
        return self._series("error")

    @cached_property
    def conditions(self) -> pd.Series:
        """What each weight is the weight of."""
        return self._series("condition")

    @property
    def local_prediction(self) -> float:
        """The surrogate's prediction for the instance: the intercept plus all weights."""
        return self.intercept + sum(term.weight for term in self.terms)

    @property
    def gap(self) -> float:
        """How far the surrogate lies above the model at the instance."""
        return self.local_prediction - self.prediction

    def toward_second_class(self) -> Explanation:
        """The same explanation for the mirror class, if there is one.

        That class's output is c − f, and the fit is linear in f, so each weight changes its sign.
        """
        if self.mirror is None:
            return self
        return replace(
            self,
            **self.mirror._asdict(),
            terms=tuple(replace(term, weight=0.0 - term.weight) for term in self.terms),
            intercept=self.prediction + self.mirror.prediction - self.intercept,
            mirror=None,
        )

    def _series(self, name: str) -> pd.Series:
        index = pd.Index([term.feature for term in self.terms], tupleize_cols=False)
        values = [getattr(term, name) for term in self.terms]
        return pd.Series(values, index, dtype=str if name == "condition" else float, name=name)

    def to_dict(self) -> dict[str, Any]:
        """The explanation in plain JSON types."""
        return {
            "id": json_value(self.id),
            "label": json_value(self.label),
            "quantity": self.quantity,
            "prediction": self.prediction,
            "local_prediction": self.local_prediction,
            "intercept": self.intercept,
            "weights": [
                {name: json_value(value) for name, value in vars(term).items()}
                for term in self.terms
            ],
            "fidelity": self.fidelity,
            "effective_samples": self.effective_samples,
            "warnings": list(self.warnings),
        }

    def _summary(self) -> BarChart:
        quantity = "the prediction" if self.label is None else self.quantity
        subject = "What" if self.id is None else f"{self.noun} {self.id}: what"
        weights = {term.feature: term.weight for term in self.terms if term.weight}
        fit = (
            f"Fidelity {self.fidelity:.2f} (R² on held-out samples), "
            f"from {self.effective_samples:,.0f} effective samples."
        )
        notes = [fit] if weights else [fit, "No feature moved the prediction in these samples."]
        title = printable(f"{subject} moves {quantity}")
        return BarChart(title, notes if self.terms else [], self.warnings, _lines(self), weights)


@dataclass(frozen=True, eq=False, repr=False)
class TabularExplanation(Explanation):
    """An explanation by conditions on a row.

    Attributes
    ----------
    values
        The row's own, in each column that the model reads.
    """

    values: dict[Hashable, Any]


@dataclass(frozen=True, eq=False, repr=False)
class TextExplanation(Explanation):
    """An explanation by words.

    Attributes
    ----------
    text
        The text explained.
    spans
        Where the weighted words stand in it, in order.
    """

    noun = "Text"
    text: str
    spans: tuple[tuple[int, int], ...]

    def _summary(self) -> BarChart:
        chart = super()._summary()
        cuts = [0, *(place for span in self.spans for place in span), len(self.text)]
        pieces = [self.text[start:end] for start, end in pairwise(cuts)]
        weights = [chart.weights[piece] if i % 2 else 0 for i, piece in enumerate(pieces)]
        return replace(chart, passages=list(zip(pieces, weights, strict=True)))


@dataclass(frozen=True, eq=False, repr=False)
class ImageExplanation(Explanation):
    """An explanation by segments.

    Attributes
    ----------
    image
        The image explained.
    segments
        Each pixel's segment.
    """

    noun = "Image"
    image: NDArray[Any]
    segments: NDArray[np.integer]

    @property
    def heatmap(self) -> Floats:
        """Each pixel's weight: that of its segment, or 0."""
        heatmap = np.zeros(self.segments.shape)
        for term in self.terms:
            heatmap[self.segments == term.feature] = term.weight
        return heatmap

    def _summary(self) -> BarChart:
        return replace(super()._summary(), image=(self.image, self.segments))


def _lines(explanation: Explanation) -> list[Line]:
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
        Line(
            printable(t.condition), number(n, "+"), f"± {number(t.error / unit)}", t.weight, t.error
        )
        for t, n in zip(terms, rounded, strict=False)
    ]
    return [
        *weights,
        Line("intercept", number(rounded[-1])),
        Line("sum: the local prediction", number(local)),
        Line("the model's prediction", number(model)),
        Line("gap to the model", number(local - model, "+")),
    ]
