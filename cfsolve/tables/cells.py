"""What a column's cells mean: numbers, labels or gaps. Each distinct cell is read once."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.labels import LabelIndex

# Gaps in a column of numbers, and in a category unless the model knows them as labels.
_GAPS = {"", "na", "n/a", "nan", "null", "none", "#n/a", "<na>"}
_BOOLS = {"true": True, "false": False}
_LONG_OR_PADDED = re.compile(r"0\d+|\d{16,}")


def _numeral(decimal: str, group: str) -> str:
    whole = rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group}' ]\d{{2,3}})*[{group}' ]\d{{3}})"
    return rf"[-+]?(?=\D?\d){whole}(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?"


# By decimal mark. A cell that shows the mark fits one form only: 1.234 and 1,234 fit both.
_FORMS = {".": _numeral(".", ","), ",": _numeral(",", ".")}
_SHOWS = {
    mark: re.compile(rf"^(?=.*[.,])(?!{_FORMS[other]}$){_FORMS[mark]}$", re.MULTILINE)
    for mark, other in (".,", ",.")
}


class AmbiguousNumber(ValueError):
    """A cell such as 1,234, where nothing shows what the decimal mark is."""


class Cells:
    """One column of a file, as its distinct cells and each row's place among them."""

    def __init__(self, column: pd.Series) -> None:
        self.lines = column.index
        self.codes, distinct = pd.factorize(column.to_numpy(dtype=object))
        self.distinct: list[Any] = distinct.tolist()

    @cached_property
    def tidy(self) -> list[Any]:
        """Text without stray spaces, and a workbook's 3.0 as 3."""
        return [_tidy(cell) for cell in self.distinct]

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks that the cells show beyond doubt."""
        text = "\n".join(cell for cell in self.distinct if isinstance(cell, str))
        if "." not in text and "," not in text:
            return set()
        text = unicodedata.normalize("NFKC", text)
        shown = {"."} if _SHOWS["."].search(text) else set()
        could_be_comma = "," in text or re.search(r"\.\d{3}\.", text)
        return shown | {","} if could_be_comma and _SHOWS[","].search(text) else shown

    @property
    def are_codes(self) -> bool:
        """Whether reading the cells as numbers would lose digits, as it would of "01"."""
        return any(isinstance(c, str) and _LONG_OR_PADDED.fullmatch(c) for c in self.distinct)

    def line_of(self, place: int) -> int:
        return self.lines[int(np.argmax(self.codes == place))]

    def numbers(self, mark: str | None, bare_point: bool) -> tuple[Any, list[int]]:
        """The column as numbers, and the places of the distinct cells that are left as text.

        `mark` is the file's decimal mark. If it has none, `bare_point` lets 1.234 be a decimal.
        """
        mark = next(iter(self.marks)) if len(self.marks) == 1 else mark
        if mark == "." or (mark is None and bare_point):
            try:
                plain = ["nan" if cell == "" else cell for cell in self.distinct]
                return self._spread_numbers(list(map(float, plain))), []
            except (TypeError, ValueError, OverflowError):
                pass
        values = []
        for place, cell in enumerate(self.tidy):
            try:
                values.append(_number(cell, mark, bare_point))
            except AmbiguousNumber:
                raise AmbiguousNumber(place) from None
        bad = [place for place, value in enumerate(values) if isinstance(value, str)]
        return (self._spread(values) if bad else self._spread_numbers(values)), bad

    def labels(self, known: Sequence[Any]) -> Any:
        """The column in the spelling of the known labels."""
        index = LabelIndex(known)
        numeric = not any(isinstance(label, str | bool) for label in known)
        values = []
        for cell, tidy in zip(self.distinct, self.tidy, strict=True):
            if (place := index.find(cell)) is not None:
                values.append(known[place])
            elif str(tidy).casefold() in _GAPS:
                values.append(math.nan)
            else:
                values.append(_tidy(_number(tidy, ".", True)) if numeric else str(tidy))
        return self._spread(values)

    def text(self) -> Any:
        return self._spread([math.nan if cell == "" else str(cell) for cell in self.tidy])

    def bools(self) -> Any | None:
        """The column as True and False, if that is all that it holds."""
        if not 0 < len(self.distinct) < 10:
            return None
        words = [str(cell).casefold() for cell in self.tidy]
        if not _BOOLS.keys() & words or set(words) - _BOOLS.keys() - _GAPS:
            return None
        return self._spread([_BOOLS.get(word, math.nan) for word in words])

    def _spread(self, values: Iterable[Any]) -> pd.Series:
        # The code of a cell that is absent is -1.
        return pd.Series(np.array([*values, math.nan], object)[self.codes]).infer_objects()

    def _spread_numbers(self, values: list[Any]) -> pd.Series:
        numbers = np.array([*values, math.nan], float)[self.codes]
        is_whole = (np.abs(numbers) < 2**53).all() and (numbers == np.floor(numbers)).all()
        return pd.Series(numbers.astype(np.int64) if is_whole else numbers)


def _tidy(cell: Any) -> Any:
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return unicodedata.normalize("NFC", cell).strip() if isinstance(cell, str) else cell


def _number(cell: Any, mark: str | None, bare_point: bool) -> float | str:
    """A number, NaN for a gap, or else the cell's text."""
    text = unicodedata.normalize("NFKC", str(cell)).replace("−", "-").replace("’", "'")
    if text.casefold() in _GAPS:
        return math.nan
    if text.casefold() in _BOOLS:
        return float(_BOOLS[text.casefold()])
    if text.casefold().lstrip("+-") in ("inf", "infinity"):
        return float(text)
    readings = {
        each: float(re.sub(rf"[^-+\deE{each}]", "", text).replace(",", "."))
        for each in (".," if isinstance(cell, str) else ".")
        if re.fullmatch(_FORMS[each], text)
    }
    if len(set(readings.values())) < 2:
        return next(iter(readings.values()), str(cell))
    if mark is None and not (bare_point and "." in text):
        raise AmbiguousNumber
    return readings[mark or "."]
