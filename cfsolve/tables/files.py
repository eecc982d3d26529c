"""Tables from CSV, TSV, Parquet, Excel and JSON Lines files, in the model's own terms."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import pandas as pd

from cfsolve.errors import DataError, suggest
from cfsolve.tables.cells import AmbiguousNumber, Cells
from cfsolve.tables.header import matched
from cfsolve.tables.schema import Column, holds_numbers
from cfsolve.tables.sources import Chunk, read_chunks

CHUNK = 8192

# A column's known labels (none, if the model hides them), `float` for numbers, or None for either.
Kind = Sequence[Any] | type[float] | None


class Expectation(Protocol):
    """What a model wants of a table."""

    @property
    def names(self) -> Sequence[Hashable]:
        """The columns that it asks for by name."""

    def columns(self, table: pd.DataFrame) -> Mapping[Hashable, Kind]:
        """The columns that it reads."""


class _Guess(NamedTuple):
    values: pd.Series
    fault: str = ""  # why the column does not hold numbers
    is_slip: bool = False  # it looks as if it were meant to


def read_table(path: str | os.PathLike[str], expected: Expectation | None = None) -> pd.DataFrame:
    """A whole table, indexed from 0. A cell that the model cannot use is an error."""
    names = expected.names if expected else ()
    with blamed_on(path):
        chunk = _joined(read_chunks(Path(path), names, CHUNK))
        reader = _Reader(chunk, names)
        guesses = [reader.guess(j) for j in range(len(reader.header))]
        table = reader.frame([guess.values for guess in guesses], 0)
        if table.empty:
            raise DataError("The table has no rows. Give at least one under the header.")
        inputs = expected.columns(table) if expected else {}
        for j, name in enumerate(reader.header):
            kind, guess = inputs.get(name, ()), guesses[j]
            if not isinstance(kind, Sequence):
                if guess.is_slip or (guess.fault and kind is float):
                    raise DataError(guess.fault)
            elif kind:
                table.isetitem(j, reader.labels(j, kind).array)
            elif not chunk.is_typed and reader.cells(j).are_codes:
                table.isetitem(j, reader.cells(j).text().array)
        return table


def read_rows(
    path: str | os.PathLike[str],
    data: pd.DataFrame,
    inputs: Sequence[Column] = (),
    size: int = CHUNK,
) -> Iterator[pd.DataFrame]:
    """A table in chunks, with the names, labels and dtypes of `data`, indexed from 0 throughout.

    `inputs` are the model's columns. A bad cell keeps its text, so that only its own row fails.
    """
    once = data.loc[:, ~data.columns.duplicated()]
    columns = {name: _described(values) for name, values in once.items()}
    columns |= {column.name: column for column in inputs}
    needed = [column.name for column in inputs]
    done, marks = 0, set[str]()
    with blamed_on(path):
        for chunk in read_chunks(Path(path), list(columns), size):
            reader = _Reader(chunk, list(columns), marks)
            if chunk.faults and len(chunk.faults) == len(chunk.cells) and not done:
                raise _first_fault(chunk)
            reader.require(needed)
            table = reader.frame(
                [reader.like(j, columns.get(n), n in needed) for j, n in enumerate(reader.header)],
                done,
            )
            done += len(table)
            if not done:
                raise DataError("The table has no rows. Give at least one under the header.")
            yield _spoiled(table, chunk, needed or reader.header) if chunk.faults else table


def count_rows(path: str | os.PathLike[str], names: Sequence[Hashable]) -> int | None:
    """The rows of a table with these columns; None for a pipe, which can be read only once."""
    if not Path(path).is_file():
        return None
    with blamed_on(path):
        return sum(len(chunk.cells) for chunk in read_chunks(Path(path), names, CHUNK))


@contextmanager
def blamed_on(path: str | os.PathLike[str]) -> Iterator[None]:
    """Put a file's name before any complaint about its contents."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{path}: {error}") from None


def _first_fault(chunk: Chunk) -> DataError:
    line, fault = next(iter(chunk.faults.items()))
    quote = ", or put quotes around a cell that holds the separator" if chunk.delimiter else ""
    return DataError(f"Line {line} {fault}. Mend or remove it{quote}.")


def _joined(chunks: Iterable[Chunk]) -> Chunk:
    frames = []
    for chunk in chunks:
        if chunk.faults:
            raise _first_fault(chunk)
        frames.append(chunk.cells)
    return Chunk(pd.concat(frames), {}, chunk.is_typed, chunk.delimiter)


def _described(values: pd.Series) -> Column:
    if holds_numbers(values):
        return Column(values.name, values.dtype)
    try:
        return Column(values.name, values.dtype, tuple(values.dropna().unique().tolist()))
    except TypeError:  # a Parquet column of lists
        return Column(values.name, values.dtype, ())


def _spoiled(table: pd.DataFrame, chunk: Chunk, names: Sequence[Hashable]) -> pd.DataFrame:
    """Fill each line that is not a row with its fault, which no column accepts."""
    places = chunk.cells.index.get_indexer(pd.Index(list(chunk.faults)))
    notes = [f"line {line} {fault}" for line, fault in chunk.faults.items()]
    for j, name in enumerate(table.columns):
        if name in names:
            values = table.iloc[:, j].to_numpy(dtype=object, copy=True)
            values[places] = notes
            table.isetitem(j, values)
    return table


class _Reader:
    """Converts the columns of one chunk. `marks` gathers the file's decimal marks across chunks."""

    def __init__(
        self, chunk: Chunk, names: Sequence[Hashable], marks: set[str] | None = None
    ) -> None:
        self.chunk = chunk
        self.header = matched(chunk.cells.columns.tolist(), names)
        self._cells: dict[int, Cells] = {}
        self.marks = set() if marks is None else marks
        for j, name in enumerate(() if chunk.is_typed else self.header):
            if name in names or not set(names).intersection(self.header):
                self.marks |= self.cells(j).marks

    def cells(self, j: int) -> Cells:
        if j not in self._cells:
            self._cells[j] = Cells(self.chunk.cells.iloc[:, j])
        return self._cells[j]

    def require(self, names: Sequence[Hashable]) -> None:
        for name in names:
            if name not in self.header:
                spare = [other for other in self.header if other not in names]
                hint = suggest(name, spare) if spare else "Add it."
                raise DataError(f"The model reads the column {name!r}, which is missing. {hint}")

    def frame(self, columns: Sequence[pd.Series], start: int) -> pd.DataFrame:
        index = pd.RangeIndex(start, start + len(self.chunk.cells))
        table = pd.DataFrame({j: values.set_axis(index) for j, values in enumerate(columns)}, index)
        return table.set_axis(pd.Index(self.header, tupleize_cols=False), axis=1)

    def numbers(self, j: int) -> tuple[pd.Series, list[int]]:
        cells = self.cells(j)
        mark = next(iter(self.marks)) if len(self.marks) == 1 else None
        try:
            # Semicolons come from the countries that write 1.234 for 1234.
            return cells.numbers(mark, self.chunk.delimiter != ";" and "," not in self.marks)
        except AmbiguousNumber as error:
            raise DataError(
                f"{self._quote(j, error.args[0])}, which may be a decimal or have a thousands "
                "separator. Save the numbers as 1234.5, with no thousands separator."
            ) from None

    def guess(self, j: int) -> _Guess:
        """A column as it looks, without the model's word on it."""
        if self.chunk.is_typed:
            return _Guess(self.chunk.cells.iloc[:, j])
        cells = self.cells(j)
        if (bools := cells.bools()) is not None:
            return _Guess(bools)
        try:
            numbers, bad = self.numbers(j)
        except DataError as error:
            return _Guess(cells.text(), str(error), is_slip=True)
        if not bad:
            return _Guess(numbers)
        fault = f"{self._quote(j, bad[0])}. Give a plain number, or leave the cell empty."
        # A few words among many numbers are slips. Among few, they are labels such as "3+".
        return _Guess(cells.text(), fault, is_slip=len(cells.distinct) >= 6 * len(bad))

    def labels(self, j: int, known: Sequence[Any]) -> pd.Series:
        values = self.chunk.cells.iloc[:, j]
        if self.chunk.is_typed and set(self.cells(j).distinct) <= set(known):
            return values
        labels = self.cells(j).labels(known)
        # A column of nothing but gaps would pass for numbers.
        is_blank = labels.isna().all() and any(isinstance(label, str) for label in known)
        return labels.astype(object) if is_blank else labels

    def like(self, j: int, column: Column | None, is_input: bool) -> pd.Series:
        """A column as the data has it, as far as its cells allow."""
        if column is None or column.levels == ():
            return self.guess(j).values
        values = self.chunk.cells.iloc[:, j]
        if column.levels is not None:
            values = self.labels(j, column.levels)
        elif not (self.chunk.is_typed and holds_numbers(values)):
            values = self.numbers(j)[0] if is_input else self.guess(j).values
        return _cast(values, column.dtype)

    def _quote(self, j: int, place: int) -> str:
        cells = self.cells(j)
        line = f"{'Row' if self.chunk.is_typed else 'Line'} {cells.line_of(place)}"
        return f"{line}, column {self.header[j]!r}, holds {cells.distinct[place]!r:.80}"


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
