"""One chunk of a file's cells, turned into the columns that a model expects."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from cfsolve.errors import DataError, suggest
from cfsolve.tables.cells import ColumnCells
from cfsolve.tables.column import Column, holds_numbers
from cfsolve.tables.header import matched
from cfsolve.tables.numerals import AmbiguousNumber, currencies, is_accounting
from cfsolve.tables.sources import Chunk
from cfsolve.tables.totals import summary_lines


@dataclass(frozen=True)
class Untold:
    """A column whose labels the model does not list, so that they must reach it as written.

    `spell` gives the model's own spelling of some texts, where it can be asked.
    """

    spell: Callable[[Sequence[str]], Mapping[str, str]] | None = None
    is_category: bool = True  # or else it may as well hold numbers


Kind = Sequence[Any] | type[float] | Untold  # a column's labels, or `float` for numbers


class Parsed(NamedTuple):
    values: pd.Series
    fault: str = ""  # why the column does not hold numbers
    is_slip: bool = False  # it looks as if it were meant to


class Converter:
    """`marks` gathers the file's decimal marks across chunks, and `faults` this one's bad lines."""

    def __init__(
        self, chunk: Chunk, names: Sequence[Hashable], marks: set[str] | None = None
    ) -> None:
        header = matched(chunk.cells.columns.tolist(), names)
        kept = [j for j in range(len(header)) if not _is_repeat(chunk.cells, header, j)]
        self.chunk, self.header = chunk, [header[j] for j in kept]
        self.raw = chunk.cells if len(kept) == len(header) else chunk.cells.iloc[:, kept]
        self.faults: dict[int, str] = {}
        self._cells: dict[int, ColumnCells] = {}
        self.marks = set() if marks is None else marks
        for j, name in enumerate(() if chunk.is_typed else self.header):
            if name in names or not set(names).intersection(self.header):
                self.marks |= self.cells(j).marks

    def cells(self, j: int) -> ColumnCells:
        if j not in self._cells:
            self._cells[j] = ColumnCells(self.raw.iloc[:, j])
        return self._cells[j]

    def require(self, names: Sequence[Hashable]) -> None:
        for name in names:
            if name not in self.header:
                spare = [other for other in self.header if other not in names]
                hint = suggest(name, spare) if spare else "Add it."
                raise DataError(f"The model reads the column {name!r}, which is missing. {hint}")

    def frame(self, columns: Sequence[pd.Series], start: int) -> pd.DataFrame:
        index = pd.RangeIndex(start, start + len(self.raw))
        table = pd.DataFrame({j: values.set_axis(index) for j, values in enumerate(columns)}, index)
        return table.set_axis(pd.Index(self.header, tupleize_cols=False), axis=1)

    def numbers(self, j: int) -> tuple[pd.Series, list[int]]:
        cells = self.cells(j)
        marks = cells.marks if len(cells.marks) == 1 else self.marks
        mark = next(iter(marks)) if len(marks) == 1 else None
        try:
            values, bad = cells.numbers(mark, self.chunk.bare_point and "," not in self.marks)
        except AmbiguousNumber as error:
            raise DataError(
                f"{self._quote(j, error.args[0])}, which may be a decimal or have a thousands "
                "separator. Save the numbers as 1234.5, with no thousands separator."
            ) from None
        if is_accounting(cells.joined):
            amounts = set(range(len(cells.written))) - set(bad)
            signs = currencies(" ".join(cells.written[place] for place in sorted(amounts)))
            if len(signs) > 1:
                raise DataError(
                    f"Column {self.header[j]!r} has amounts in {signs[0]} and in {signs[1]}. "
                    "Give them all in the model's currency."
                )
        return values, bad

    def guess(self, j: int) -> Parsed:
        """A column as it looks, without the model's word on it."""
        if self.chunk.is_typed:
            return Parsed(self.raw.iloc[:, j])
        cells = self.cells(j)
        if (bools := cells.bools()) is not None:
            return Parsed(bools)
        try:
            numbers, bad = self.numbers(j)
        except DataError as error:
            return Parsed(cells.text(), str(error), is_slip=True)
        if not bad:
            return Parsed(numbers)
        # A few words among many numbers are slips. Among few, they are labels such as "3+".
        is_slip = len(cells.distinct) >= 6 * len(bad)
        return Parsed(cells.text(), self._no_number(j, bad[0]), is_slip)

    def as_input(self, j: int, kind: Kind, guess: Parsed) -> pd.Series:
        """A column of the data as the model takes it."""
        if isinstance(kind, Sequence):
            return self.labels(j, kind)
        may_be_text = isinstance(kind, Untold) and (kind.is_category or not guess.is_slip)
        if guess.fault and not may_be_text:
            raise DataError(guess.fault)
        if not isinstance(kind, Untold) or self.chunk.is_typed:
            return guess.values
        cells = self.cells(j)
        if kind.spell and (spellings := kind.spell(cells.written)):
            values = cells.spelled(spellings)
            # A model that hashes its labels takes 1 and True for "1".
            if guess.values.dtype.kind in "ib" and (guess.values * 1).astype(str).equals(values):
                return guess.values
            return values
        is_dressed = is_accounting(cells.joined) or "-\n" in f"{cells.joined}\n"  # as "(1)" or "2-"
        if guess.fault or cells.are_codes or is_dressed:
            return self._as_written(j, cells.spelled({}))
        has_points = cells.joined.count(".") == len(cells.distinct) and "." in cells.marks
        return guess.values.astype(float) if has_points and not kind.is_category else guess.values

    def labels(self, j: int, known: Sequence[Any]) -> pd.Series:
        if self.chunk.is_typed and set(self.cells(j).distinct) <= set(known):
            return self.raw.iloc[:, j]
        return _keeping_text(self.cells(j).labels(known), known)

    def like(self, j: int, column: Column | None, is_input: bool, kind: Kind | None) -> pd.Series:
        """A column as the data has it, as far as its cells allow."""
        if column is None and not self.chunk.is_typed and self.cells(j).are_codes:
            return self.cells(j).text()  # such as a postcode, which a notice may print
        if column is None or column.levels == ():
            return self.guess(j).values
        values, levels = self.raw.iloc[:, j], column.levels
        if levels is not None and isinstance(kind, Untold):
            values = self._untold_labels(j, levels, kind)
        elif levels is not None:
            values = self.labels(j, levels)
        elif not is_input:
            values = self.guess(j).values
        elif not (self.chunk.is_typed and holds_numbers(values)):
            values, bad = self.numbers(j)
            for place in filter(self.cells(j).is_percentage, bad):
                self._blame(j, place)
        return _cast(values, column.dtype)

    def find_strays(
        self, table: pd.DataFrame, inputs: Sequence[Hashable], known: Mapping[Any, Sequence[Any]]
    ) -> None:
        """Note the lines that are totals, and those with an error cell among the model's inputs."""
        if self.chunk.is_typed:
            return
        is_number = [holds_numbers(values) for _, values in table.items()]
        texts = {j: self.cells(j) for j, each in enumerate(is_number) if not each}
        labels = {j: {str(x).strip() for x in known.get(self.header[j], ())} for j in texts}
        for j, cells in texts.items():
            if self.header[j] in inputs:
                for place in cells.errors(known.get(self.header[j], ())):
                    self._blame(j, place)
        for i, title in summary_lines(texts, table.loc[:, is_number], self.raw, labels).items():
            line = self.raw.index[i]
            self.faults[line] = (
                f"Line {line} is a {title!r} line, which sums up others and is not a person. "
                "Remove it."
            )

    def _untold_labels(self, j: int, levels: Sequence[Any], kind: Untold) -> pd.Series:
        cells, old = self.cells(j), set(map(str, levels))
        if self.chunk.is_typed and set(cells.distinct) <= set(levels):
            return self.raw.iloc[:, j]
        new = [text for text in cells.written if text not in old]
        spellings = kind.spell(new) if kind.spell and new else {}
        if kind.spell and not spellings:  # it knows none of them, so the data's spelling is its own
            return self.labels(j, levels)
        return _keeping_text(cells.spelled(spellings, levels), levels)

    def _as_written(self, j: int, values: pd.Series) -> pd.Series:
        """Refuse spaces that may be the file's layout, as they are around the column's name."""
        name, cells = self.header[j], self.cells(j)
        if name in self.chunk.padded:
            for place, text in enumerate(cells.written):
                if text.strip() and text != text.strip():
                    raise DataError(
                        f"{self._quote(j, place)}, and the model does not tell whether the spaces "
                        "are part of its label. If not, remove them. If so, remove those in the "
                        "header."
                    )
        return values

    def _blame(self, j: int, place: int) -> None:
        for line in self.cells(j).lines_of(place):
            self.faults.setdefault(line, self._no_number(j, place, line))

    def _no_number(self, j: int, place: int, line: int | None = None) -> str:
        cells, quote = self.cells(j), self._quote(j, place, line)
        if cells.is_percentage(place):
            return (
                f"{quote}, a percentage, and the model may want 28.3 or 0.283 for 28.3%. "
                "Write it as a plain number, on the model's scale."
            )
        if cells.is_error(place):
            return f"{quote}, a spreadsheet's error. Mend its formula, or empty the cell for a gap."
        return f"{quote}. Give a plain number, or leave the cell empty."

    def _quote(self, j: int, place: int, line: int | None = None) -> str:
        cells = self.cells(j)
        where = f"{'Row' if self.chunk.is_typed else 'Line'} {line or cells.lines_of(place)[0]}"
        return f"{where}, column {self.header[j]!r}, holds {cells.distinct[place]!r:.80}"


def _is_repeat(cells: pd.DataFrame, header: list[Hashable], j: int) -> bool:
    first = header.index(header[j])
    return first < j and cells.iloc[:, first].equals(cells.iloc[:, j])


def _keeping_text(labels: pd.Series, known: Sequence[Any]) -> pd.Series:
    """A column of nothing but gaps would pass for numbers."""
    is_blank = labels.isna().all() and any(isinstance(label, str) for label in known)
    return labels.astype(object) if is_blank else labels


def _cast(values: pd.Series, dtype: Any) -> pd.Series:
    """The values in the dtype, unless that would change one."""
    if isinstance(dtype, pd.CategoricalDtype) and not values.dropna().isin(dtype.categories).all():
        return values
    if values.dtype != dtype:
        with suppress(TypeError, ValueError, OverflowError):
            cast = values.astype(dtype)
            if cast.astype(object).equals(values.astype(object)):
                return cast
    return values
