"""What a column's cells mean: numbers, labels or gaps. Each distinct cell is read once."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.labels import GAP_WORDS, LabelIndex
from cfsolve.tables import numerals
from cfsolve.tables.numerals import BOOLS, AmbiguousNumber, read_number

_CODE = re.compile(r"^ *(?:0\d+|\d{16,}) *$", re.MULTILINE)  # as a number, it would lose digits
_PERCENT = re.compile(r"[-+(]?[\d.,' ]+%\)?")
# What a spreadsheet shows for a formula that failed, in several languages, or in a narrow column.
_ERROR = re.compile(r"#(?:[Nn]/?[AaDBV]|##+|[¡¿]?[A-ZÀ-Þ][A-ZÀ-Þ/0_.]+[!?]|GETTING_DATA)|Err:\d{3}")


class ColumnCells:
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
    def written(self) -> list[str]:
        """Each cell as text, exactly as the file has it."""
        return [cell if isinstance(cell, str) else str(_tidy(cell)) for cell in self.distinct]

    @cached_property
    def joined(self) -> str:
        """The cells that are text, one to a line, to be searched at once."""
        return "\n".join(cell for cell in self.distinct if isinstance(cell, str))

    @property
    def are_codes(self) -> bool:
        """Whether reading the cells as numbers would lose digits, as it would of "01"."""
        return bool(_CODE.search(self.joined))

    def lines_of(self, place: int) -> list[int]:
        return self.lines[self.codes == place].tolist()

    def errors(self, known: Sequence[Any] = ()) -> Iterator[int]:
        """The places of a spreadsheet's error cells, other than the known labels."""
        if "#" in self.joined or "Err:" in self.joined:
            for place, text in enumerate(self.written):
                if self.is_error(place) and text not in known:
                    yield place

    def is_error(self, place: int) -> bool:
        return bool(_ERROR.fullmatch(self.written[place].strip()))

    def is_percentage(self, place: int) -> bool:
        return bool(_PERCENT.fullmatch(unicodedata.normalize("NFKC", self.written[place]).strip()))

    def numbers(self, mark: str | None, bare_point: bool) -> tuple[Any, list[int]]:
        """The column as numbers, and the places of the distinct cells that are left as text."""
        if mark == "." or (mark is None and bare_point) or "." not in self.joined:
            try:
                plain = ["nan" if cell == "" else cell for cell in self.distinct]
                return self._spread_numbers(list(map(float, plain))), []
            except TypeError, ValueError, OverflowError:
                pass
        values = []
        for place, cell in enumerate(self.tidy):
            try:
                values.append(read_number(cell, mark, bare_point))
            except AmbiguousNumber:
                raise AmbiguousNumber(place) from None
        bad = [place for place, value in enumerate(values) if isinstance(value, str)]
        return (self._spread(values) if bad else self._spread_numbers(values)), bad

    @cached_property
    def marks(self) -> set[str]:
        return numerals.shown_marks(self.joined)

    def labels(self, known: Sequence[Any]) -> Any:
        """The column in the spelling of the known labels."""
        index = LabelIndex(known)
        numeric = not any(isinstance(label, str | bool) for label in known)
        values = []
        for cell, tidy in zip(self.distinct, self.tidy, strict=True):
            if (place := index.find(cell)) is not None:
                values.append(known[place])
            elif str(tidy).casefold() in GAP_WORDS:
                values.append(math.nan)
            elif numeric:
                values.append(_tidy(read_number(tidy, ".", True)))
            else:  # tidying must not choose among labels that differ only in spaces or accents
                values.append(cell if tidy in known else str(tidy))
        return self._spread(values)

    def spelled(self, spellings: Mapping[str, str], levels: Sequence[Any] = ()) -> Any:
        """The column as written, but for the `spellings` that the model itself has confirmed.

        Only `levels` that are not text, and so have no spelling, are found by what a cell means.
        """
        texts = {level for level in levels if isinstance(level, str)}
        others = [level for level in levels if not isinstance(level, str)]
        index = LabelIndex(others)
        values: list[Any] = []
        for written in self.written:
            text = spellings.get(written, written)
            if text in texts or written in spellings and not others:
                values.append(text)
            elif others and not _CODE.match(text) and (place := index.find(text)) is not None:
                values.append(others[place])
            elif not text.strip() or (others and not texts and text.casefold() in GAP_WORDS):
                values.append(math.nan)
            else:
                values.append(text)
        return self._spread(values)

    def text(self) -> Any:
        return self._spread([math.nan if cell == "" else str(cell) for cell in self.tidy])

    def bools(self) -> Any | None:
        """The column as True and False, if that is all that it holds."""
        if not 0 < len(self.distinct) < 10:
            return None
        words = [str(cell).casefold() for cell in self.tidy]
        if not BOOLS.keys() & words or set(words) - BOOLS.keys() - GAP_WORDS:
            return None
        return self._spread([BOOLS.get(word, math.nan) for word in words])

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
