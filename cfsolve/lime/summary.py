"""What a picture shows, in words and numbers. Results fill these in, and displays read them."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.display import printable

RAISES, LOWERS = "#2f80d0", "#e07b1a"  # apart for color-blind readers, on light and on dark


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
    passages: list[tuple[str, float]] | None = None  # the whole text in pieces, with their weights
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
class WeightTable:
    """A pick."""

    title: str
    notes: list[str]
    matrix: pd.DataFrame  # one row an instance
    importance: pd.Series  # of the matrix's columns

    def __str__(self) -> str:
        body = [
            printable(f"  {key}: " + ", ".join(f"{j} {brief(w)}" for j, w in row.items() if w))
            for key, row in self.matrix.iterrows()
        ]
        return "\n".join([self.title, *body, *self.notes])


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
