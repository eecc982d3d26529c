"""Tables from CSV, TSV, Parquet, Excel and JSON Lines files, in the model's own terms."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import pandas as pd

from cfsolve.errors import DataError
from cfsolve.tables.column import BadLine, Column, holds_numbers
from cfsolve.tables.convert import Converter, Kind
from cfsolve.tables.sources import Chunk, read_chunks

CHUNK = 8192
_NO_ROWS = "The table has no rows. Give at least one under the header."


class Expectation(Protocol):
    """What a model wants of a table."""

    @property
    def names(self) -> Sequence[Hashable]:
        """The columns that it asks for by name."""

    def columns(self, table: pd.DataFrame) -> Mapping[Hashable, Kind]:
        """The columns that it reads."""


def read_table(path: str | os.PathLike[str], expected: Expectation | None = None) -> pd.DataFrame:
    """A whole table, indexed from 0. A cell that the model cannot use is an error."""
    names = expected.names if expected else ()
    with blamed_on(path):
        converter = Converter(_joined(read_chunks(Path(path), names, CHUNK)), names)
        guesses = [converter.guess(j) for j in range(len(converter.header))]
        table = converter.frame([guess.values for guess in guesses], 0)
        if table.empty:
            raise DataError(_NO_ROWS)
        kinds = expected.columns(table) if expected else {}
        known = {name: kind for name, kind in kinds.items() if isinstance(kind, Sequence)}
        converter.find_strays(table, list(kinds), known)
        if converter.faults:
            raise DataError(converter.faults[min(converter.faults)])
        for j, name in enumerate(converter.header):
            if name in kinds:
                table.isetitem(j, converter.as_input(j, kinds[name], guesses[j]).array)
            elif not converter.chunk.is_typed and converter.cells(j).are_codes:
                table.isetitem(j, converter.cells(j).text().array)
        return table


def read_rows(
    path: str | os.PathLike[str],
    data: pd.DataFrame,
    inputs: Sequence[Column] = (),
    size: int = CHUNK,
    expected: Expectation | None = None,
) -> Iterator[pd.DataFrame]:
    """A table in chunks, with the names, labels and dtypes of `data`, indexed from 0 throughout.

    `inputs` are the model's columns. A bad cell keeps its text, so that only its own row fails.
    """
    once = data.loc[:, ~data.columns.duplicated()]
    columns = {name: _described(values) for name, values in once.items()}
    columns |= {column.name: column for column in inputs}
    needed = [column.name for column in inputs]
    kinds = expected.columns(data) if expected else {}
    known = {name: column.levels for name, column in columns.items() if column.levels}
    done, marks = 0, set[str]()
    with blamed_on(path):
        for chunk in read_chunks(Path(path), list(columns), size):
            converter = Converter(chunk, list(columns), marks)
            if chunk.faults and len(chunk.faults) == len(chunk.cells) and not done:
                raise DataError(chunk.faults[min(chunk.faults)])
            converter.require(needed)
            converted = [
                converter.like(j, columns.get(name), name in needed, kinds.get(name))
                for j, name in enumerate(converter.header)
            ]
            table = converter.frame(converted, done)
            done += len(table)
            if not done:
                raise DataError(_NO_ROWS)
            converter.find_strays(table, needed, known)
            faults = converter.faults | chunk.faults
            yield _spoiled(table, chunk, faults, needed or converter.header) if faults else table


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


def _joined(chunks: Iterable[Chunk]) -> Chunk:
    frames = []
    for chunk in chunks:
        if chunk.faults:
            raise DataError(chunk.faults[min(chunk.faults)])
        frames.append(chunk.cells)
    return replace(chunk, cells=pd.concat(frames))


def _described(values: pd.Series) -> Column:
    if holds_numbers(values):
        return Column(values.name, values.dtype)
    try:
        return Column(values.name, values.dtype, tuple(values.dropna().unique().tolist()))
    except TypeError:  # a Parquet column of lists
        return Column(values.name, values.dtype, ())


def _spoiled(
    table: pd.DataFrame, chunk: Chunk, faults: dict[int, str], names: Sequence[Hashable]
) -> pd.DataFrame:
    """Fill each line that is not a row with its fault, which no column accepts."""
    places = chunk.cells.index.get_indexer(pd.Index(list(faults)))
    for j, name in enumerate(table.columns):
        if name in names:
            values = table.iloc[:, j].to_numpy(dtype=object, copy=True)
            for place, fault in zip(places, faults.values(), strict=True):
                values[place] = BadLine(fault)
            table.isetitem(j, pd.Series(values, table.index, dtype=object))
    return table
