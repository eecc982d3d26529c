"""One feature's bins, from the texts that optbinning and scorecardpy print for them."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.errors import ModelError
from cfsolve.models.steps import Move, around, below
from cfsolve.tables.column import plain

_JOIN = "%,%"  # scorecardpy's, between the parts of a bin
_NUMBER = r"[-+]?(?:inf|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)"
_RANGE = re.compile(rf"\s*([\[(])\s*({_NUMBER})\s*,\s*({_NUMBER})\s*([\])])\s*", re.IGNORECASE)
# A list or array as Python, NumPy or pandas prints it.
_LIST = re.compile(
    r"\s*(?:<\w+>\s*)?\[(.*?)\]\s*(?:Length: \d+,? ?)?(?:(?:dtype:|Categories \().*)?", re.DOTALL
)
_ITEM = re.compile(rf"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|{_NUMBER}|True|False""")
_SCALAR_TYPES = r"np\.\w+\("


@dataclass
class Characteristic:
    name: str
    ranges: list[tuple[float, float, float]] = field(default_factory=list)  # first, last, points
    values: dict[Any, float] = field(default_factory=dict)  # categories, or special codes
    gap: float | None = None  # the points for a gap
    special: float | None = None  # those of a bin "Special", which does not list its codes

    @property
    def is_number(self) -> bool:
        return bool(self.ranges)

    @property
    def has_unlisted(self) -> bool:
        return self.special is not None

    @classmethod
    def parse(cls, name: str, lines: Sequence[tuple[str, float]]) -> Characteristic:
        """From each bin's text and points."""
        bins = cls(name)
        pieces = [(piece, points) for text, points in lines for piece in text.split(_JOIN)]
        ranges = [found for piece, _ in pieces if (found := _RANGE.fullmatch(piece))]
        lists = [piece for piece, _ in pieces if _LIST.fullmatch(piece)]
        is_number = any(found[1] + found[4] != "[]" for found in ranges)
        if not is_number and len(ranges) == len(lists) > 0:
            raise ModelError(
                f"The bin {lists[0]} of {name!r} may be a range or two categories. Write a range "
                "as [1, 3), and categories as [1 2]."
            )
        for piece, points in pieces:
            bins._add(piece, points, is_number, is_plain=not (is_number or lists))
        bins.ranges.sort()
        for (_, last, _), (first, _, _) in pairwise(bins.ranges):
            if below(first) != last:
                fault = "overlap" if first <= last else "leave a hole"
                raise ModelError(f"The bins of {name!r} {fault} at {first:g}. Make them meet.")
        return bins

    def _add(self, text: str, points: float, is_number: bool, is_plain: bool) -> None:
        word = text.strip().casefold()
        if word == "missing":
            if self.gap is not None:
                raise self._twice(text)
            self.gap = points
        elif is_plain:
            self._add_values([text], points)
        elif is_number and (found := _RANGE.fullmatch(text)):
            self._add_range(found, points)
        elif found := _LIST.fullmatch(text):
            self._add_values(self._items(found[1], is_number), points)
        elif is_number and re.fullmatch(_NUMBER, word):
            self._add_values([float(word)], points)
        elif word == "special":
            self.special = points
        else:
            raise ModelError(f"{self.unlisted(text)} Write a range as [1, 3).")

    def _add_range(self, found: re.Match[str], points: float) -> None:
        low, high = float(found[2]), float(found[3])
        first = low if found[1] == "[" or low == -np.inf else float(np.nextafter(low, np.inf))
        last = high if found[4] == "]" or high == np.inf else float(below(high))
        if first > last:
            raise ModelError(
                f"The bin {found[0]} of {self.name!r} is empty, as when edges are rounded in "
                "print. Save the table with more digits: Scorecard.fit takes show_digits."
            )
        self.ranges.append((first, last, points))

    def _items(self, text: str, is_number: bool) -> list[Any]:
        text = re.sub(rf"{_SCALAR_TYPES}({_ITEM.pattern})\)", r"\1", text)
        if _ITEM.sub("", text).replace(",", "").strip():  # such as the "..." of a long list
            raise ModelError(
                f"The list [{text:.60}] of {self.name!r} is cut short, or lacks quotes. Write it "
                "in full, as ['own', 'rent']."
            )
        items = [ast.literal_eval(item) for item in _ITEM.findall(text)]
        return [float(item) for item in items] if is_number else items

    def _add_values(self, values: list[Any], points: float) -> None:
        for value in values:
            if value in self.values:
                raise self._twice(value)
            self.values[value] = points

    def _twice(self, value: Any) -> ModelError:
        return ModelError(f"{value!r} is in two bins of {self.name!r}. Keep one.")

    def unlisted(self, text: str) -> str:
        return (
            f"The bin {text!r:.60} of {self.name!r} does not list its values. Write special codes "
            "in its place, as [-9 -8], or delete the line if there are none."
        )

    def move(self, source: int) -> Move:
        if not self.is_number:
            return Move(source, "encode", labels=list(self.values))
        edges = [last for _, last, _ in self.ranges[:-1]] + around(list(self.values))
        low, high = self.ranges[0][0], self.ranges[-1][1]
        if any(not low <= code <= high for code in self.values):
            low, high = min(low, *self.values), max(high, *self.values)
            edges += [float(below(self.ranges[0][0])), self.ranges[-1][1]]
        return Move(source, "step", edges=[*filter(np.isfinite, edges)], limits=(low, high))

    def points_of(self, column: pd.Series) -> Floats:
        if self.is_number:
            values = column.to_numpy(dtype=float, na_value=np.nan)
            first, last, each = np.transpose(self.ranges)
            place = np.searchsorted(first, values, "right") - 1
            points = np.where((place >= 0) & (values <= last[place]), each[place], np.nan)
            for code, own in self.values.items():
                points[values == code] = own
        else:
            points = np.array([self.values.get(x, np.nan) for x in column.tolist()], dtype=float)
        if self.gap is not None:
            points[column.isna().to_numpy()] = self.gap
        if (lacks := np.isnan(points)).any():
            value = column[lacks].iloc[0]
            what = "a gap" if pd.isna(value) else repr(plain(value))
            raise ModelError(f"The points table has no bin for {what} in {self.name!r}. Add one.")
        return points
