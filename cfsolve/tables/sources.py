"""A table file as chunks of cells that have not been given a meaning yet."""

import csv
import gzip
import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, tee
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import DataError
from cfsolve.labels import LabelIndex
from cfsolve.tables.decoding import text_lines
from cfsolve.tables.header import SAMPLE, choose_delimiter, extent, find_header, names_found

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_JSON_LINES = (".jsonl", ".ndjson", ".json")
_NOT_TEXT = (
    "This is not text in UTF-8, UTF-16 or Windows-1252 throughout. Save it as CSV UTF-8, or name "
    "it for what it is: .csv.gz, .xlsx or .parquet."
)


@dataclass(frozen=True)
class Chunk:
    cells: pd.DataFrame  # indexed by line of the file, or else by row
    faults: dict[int, str] = field(default_factory=dict)  # the lines that are not a row
    is_typed: bool = False  # the file states its dtypes
    bare_point: bool = True  # 1.234 is a decimal, unless some other number shows a decimal comma
    padded: frozenset[str] = frozenset()  # the names that had spaces around them


def read_chunks(path: Path, names: Sequence[Any], size: int) -> Iterator[Chunk]:
    """One chunk or more. `names`, the columns that are wanted, help to find the header."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        if suffix in (".parquet", ".pq"):
            yield from _parquet(path, size)
        elif suffix in _WORKBOOKS:
            yield from _workbook(path, LabelIndex(names), size)
        else:
            with _open(path) as file:
                if suffix in _JSON_LINES:
                    yield from _json_lines(text_lines(file), names, size)
                else:
                    yield from _delimited(text_lines(file), LabelIndex(names), size)
    except UnicodeError:
        raise DataError(_NOT_TEXT) from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"Cannot read it: {reason}. Check the path and the file.") from None


def _open(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _delimited(lines: Iterator[str], wanted: LabelIndex, size: int) -> Iterator[Chunk]:
    start = list(islice(lines, SAMPLE))
    if any("\0" in line for line in start[:2]):
        raise DataError(_NOT_TEXT)
    if start and start[0].lower().startswith("sep="):  # a note to Excel
        start[0] = "\n"
    try:
        delimiter = choose_delimiter(start, wanted)
    except csv.Error as error:
        raise _misquoted(len(start), error) from None
    yield from _under_header(_records(chain(start, lines), delimiter), wanted, size, delimiter)


def _records(lines: Iterator[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and its cells, with all their spaces but those before an opening quote."""
    lines, again = tee(lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    done, spaced = 0, delimiter + " "
    try:
        for cells in reader:
            text = next(again)
            if reader.line_num > done + 1:
                text += "".join(islice(again, reader.line_num - done - 1))
            done = reader.line_num
            if spaced in text or text[0] == " ":
                cells = _with_spaces(cells, text)
            if "".join(cells).strip():
                yield done, cells
    except csv.Error as error:
        raise _misquoted(reader.line_num, error) from None


def _with_spaces(cells: list[str], text: str) -> list[str]:
    """Give the cells of a record back the leading spaces that the parser had to skip."""
    whole, end = [], 0
    for cell in cells:
        start = begin = end
        while text.startswith(" ", begin):
            begin += 1
        is_quoted = text.startswith('"', begin)
        end = begin + len(cell) + (2 + cell.count('"') if is_quoted else 0) + 1
        whole.append(cell if is_quoted else text[start:begin] + cell)
    return whole


def _misquoted(line: int, error: csv.Error) -> DataError:
    return DataError(
        f"A quote at or above line {max(line, 1)} is misplaced ({error}). "
        'Put quotes around a whole cell, and write "" for a quote inside it.'
    )


def _workbook(path: Path, wanted: LabelIndex, size: int) -> Iterator[Chunk]:
    from python_calamine import CalamineError, CellError, load_workbook

    def shown(cell: Any) -> Any:
        return cell.value if isinstance(cell, CellError) else cell

    def records(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
        rows = enumerate(sheet.iter_rows(preserve_errors=True) if sheet.height else (), 1)
        return ((line, list(map(shown, cells))) for line, cells in rows if extent(cells))

    def fit(sheet: Any) -> tuple[int, bool]:
        start = islice(records(sheet), SAMPLE)
        return max((names_found(cells, wanted) for _, cells in start), default=0), sheet.height > 1

    try:
        with path.open("rb") as file, load_workbook(file) as book:
            sheets = (book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names)
            best = max(sheets, key=fit)
    except CalamineError as error:
        raise DataError(f"This is not a whole workbook ({error}). Save it again.") from None
    yield from _under_header(records(best), wanted, size, None)


def _under_header(
    records: Iterator[tuple[int, list[Any]]], wanted: LabelIndex, size: int, delimiter: str | None
) -> Iterator[Chunk]:
    start = list(islice(records, SAMPLE))
    if not start:
        raise DataError("The file is empty. Give a table with a header.")
    place = find_header([cells for _, cells in start], wanted)
    header = start[place][1]
    width = extent(header)
    names = [_name(cell) or f"Unnamed: {j}" for j, cell in enumerate(header[:width])]
    padded = frozenset(_name(x) for x in header if isinstance(x, str) and x != x.strip())
    for batch in _batches(chain(start[place + 1 :], records), size):
        faults = {}
        for line, cells in batch:
            if len(cells) == width:
                continue
            if len(cells) < width or extent(cells) > width:
                plural = "s" * (len(cells) > 1)
                faults[line] = (
                    f"Line {line} has {len(cells)} cell{plural}, but the header has {width}. Mend "
                    "or remove it, or put quotes around a cell that holds the separator."
                )
            cells[:] = [*cells, *[""] * width][:width]
        table = np.array([cells for _, cells in batch], dtype=object).reshape(-1, width)
        frame = pd.DataFrame(table, [line for line, _ in batch], names, dtype=object)
        # Only commas between the cells rule out a country that writes 1.234 for 1234.
        yield Chunk(frame, faults, bare_point=delimiter == ",", padded=padded)


def _name(cell: Any) -> str:
    return cell.strip() if isinstance(cell, str) else str(cell).removesuffix(".0")


def _json_lines(file: Iterator[str], names: Sequence[Any], size: int) -> Iterator[Chunk]:
    seen: dict[str, None] = {}  # a key that a line leaves out is a gap
    for batch in _batches(((n, text) for n, text in enumerate(file, 1) if text.strip()), size):
        rows, faults = [], {}
        for line, text in batch:
            try:
                row = json.loads(text)
            except ValueError, RecursionError:
                row = None
            if not isinstance(row, dict):
                row, faults[line] = {}, f"Line {line} is not one JSON object. Mend or remove it."
            rows.append({k: str(v) if isinstance(v, list | dict) else v for k, v in row.items()})
            seen.update(dict.fromkeys(row))
        lines = [line for line, _ in batch]
        yield Chunk(pd.DataFrame(rows, lines, list(seen or names), dtype=object), faults)


def _parquet(path: Path, size: int) -> Iterator[Chunk]:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise DataError(
            'Parquet needs pyarrow. In the cfsolve folder, run: pip install ".[parquet]"'
        ) from None
    try:
        with path.open("rb") as source, parquet.ParquetFile(source) as file:
            empty = [file.schema_arrow.empty_table()]
            done = 0
            for batch in file.iter_batches(size) if file.metadata.num_rows else empty:
                frame = batch.to_pandas()
                yield Chunk(frame.set_axis(range(done, done + len(frame))), is_typed=True)
                done += len(frame)
    except ArrowException as error:
        raise DataError(f"This is not a whole Parquet file ({error}). Save it again.") from None


def _batches(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    """At least one batch, so that a table without rows still shows its header."""
    items = iter(items)
    yield list(islice(items, size))
    while batch := list(islice(items, size)):
        yield batch
