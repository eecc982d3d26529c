"""What a picture shows, in words and numbers. Results fill these in, and displays read them."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.display import printable

RAISES, LOWERS = "#2f80d0", "#e07b1a"  # apart for color-blind readers, on light and on dark
EXCERPT = 200  # characters of a picked text; the page holds all of it

Passages = list[tuple[str, float]]  # a whole text in pieces, with their weights


@dataclass(frozen=True)
class Line:
    """One line of the sum that leads from the weights to the model's prediction."""

    name: str
    value: str
    error: str = ""
    weight: float = 0  # its bar's length; the sums have none
    whisker: float = 0


@dataclass(frozen=True, eq=False)
class BarChart:
    """An explanation, with the text or the image that it is about."""

    title: str
    notes: list[str]
    warnings: tuple[str, ...]
    lines: list[Line]
    weights: dict[Hashable, float]  # all but those of 0
    passages: Passages | None = None
    image: tuple[NDArray[Any], NDArray[np.integer]] | None = None  # the pixels and their segments

    @property
    def largest(self) -> float:
        return max(map(abs, self.weights.values()), default=0)

    def __str__(self) -> str:
        rows = self.lines
        values, errors = max(len(row.value) for row in rows), max(len(row.error) for row in rows)
        body = [f"  {row.value:>{values}} {row.error:<{errors}}  {row.name}" for row in rows]
        warnings = [f"Warning: {warning}" for warning in self.warnings]
        return "\n".join([self.title, *body, *self.notes, *warnings])


@dataclass(frozen=True, eq=False)
class PickedInstance:
    """One row or text of a pick. Plain weights have only a name."""

    name: str
    prediction: str = ""
    values: dict[Hashable, str] = field(default_factory=dict)
    passages: Passages | None = None

    @property
    def excerpt(self) -> str:
        text = " ".join("".join(piece for piece, _ in self.passages or ()).split())
        return f"“{printable(text[:EXCERPT])}{'…' * (len(text) > EXCERPT)}”"


@dataclass(frozen=True, eq=False)
class WeightTable:
    """A pick."""

    title: str
    notes: list[str]
    quantity: str  # empty for plain weights
    instances: list[PickedInstance]
    matrix: pd.DataFrame  # one row an instance
    importance: pd.Series  # of the matrix's columns

    def __str__(self) -> str:
        body = []
        for instance, (_, row) in zip(self.instances, self.matrix.iterrows(), strict=True):
            body += self._lines(instance, {j: brief(w) for j, w in row.items() if w})
        return "\n".join([self.title, *map(printable, body), *self.notes])

    def _lines(self, instance: PickedInstance, weights: dict[Hashable, str]) -> list[str]:
        listing = ", ".join(f"{j} {weight}" for j, weight in weights.items())
        if not self.quantity:
            return [f"  {instance.name}: {listing}"]
        head = f"  {instance.name}: {self.quantity} = {instance.prediction}"
        if instance.passages:
            return [head, f"    {instance.excerpt}", f"    {listing}"]
        width = max(map(len, weights.values()), default=0)
        cells = instance.values.items()
        return [head, *(f"    {weights.get(j, ''):>{width}}  {j} = {value}" for j, value in cells)]


def color(weight: float) -> str:
    return RAISES if weight > 0 else LOWERS


def decimals_for(size: float, digits: int) -> int:
    return max(0, digits - 1 - math.floor(math.log10(size or 1)))


def brief(weight: float) -> str:
    return (
        f"{weight:+,.{decimals_for(abs(weight), 2)}f}" if abs(weight) > 1e-5 else f"{weight:+.1e}"
    )


def strength(weight: float, largest: float) -> float:
    """How opaque a weight's color is: faint ones still show, and text stays legible on all."""
    return 0.15 + 0.55 * abs(weight) / largest
