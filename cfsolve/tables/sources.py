"""A table file as chunks of cells that have not been given a meaning yet."""

import csv
import gzip
import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from cfsolve.errors import DataError
from cfsolve.labels import LabelIndex
from cfsolve.tables.header import SAMPLE, choose_delimiter, extent, find_header, names_found

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_JSON_LINES = (".jsonl", ".ndjson", ".json")


@dataclass(frozen=True)
class Chunk:
    cells: pd.DataFrame  # indexed by line of the file, or else by row
    faults: dict[int, str] = field(default_factory=dict)  # the lines that are not a row
    is_typed: bool = False  # the file states its dtypes
    delimiter: str | None = None


def read_chunks(path: Path, names: Sequence[Any], size: int) -> Iterator[Chunk]:
    """One chunk or more. `names`, the columns that are wanted, help to find the header."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        if suffix in (".parquet", ".pq"):
            yield from _parquet(path, size)
        elif suffix in _WORKBOOKS:
            yield from _workbook(path, LabelIndex(names), size)
        else:
            with _open_text(path) as file:
                if suffix in _JSON_LINES:
                    yield from _json_lines(file, names, size)
                else:
                    yield from _delimited(file, LabelIndex(names), size)
    except UnicodeDecodeError:
        raise DataError(
            "This is not UTF-8 text. Save it as CSV UTF-8, or name it for what it is: "
            ".csv.gz, .xlsx or .parquet."
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"Cannot read it: {reason}. Check the path and the file.") from None


def _open_text(path: Path) -> IO[str]:
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig", newline="")
    return path.open(encoding="utf-8-sig", newline="")


def _delimited(file: IO[str], wanted: LabelIndex, size: int) -> Iterator[Chunk]:
    start = list(islice(file, SAMPLE))
    if any("\0" in line[:2] for line in start):
        raise DataError("This is UTF-16 or binary, not UTF-8 text. Save it as CSV UTF-8.")
    if start and start[0].lower().startswith("sep="):  # a note to Excel
        start[0] = "\n"
    reader = csv.reader([])
    try:
        delimiter = choose_delimiter(start, wanted)
        lines = chain(start, file)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        records = ((reader.line_num, cells) for cells in reader if "".join(cells).strip())
        yield from _under_header(records, wanted, size, delimiter)
    except csv.Error as error:
        raise DataError(
            f"A quote at or above line {max(reader.line_num, 1)} is misplaced ({error}). "
            'Put quotes around a whole cell, and write "" for a quote inside it.'
        ) from None


def _workbook(path: Path, wanted: LabelIndex, size: int) -> Iterator[Chunk]:
    from python_calamine import CalamineError, load_workbook

    def records(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
        rows = enumerate(sheet.iter_rows() if sheet.height else (), 1)
        return ((line, cells) for line, cells in rows if extent(cells))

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
    for batch in _batches(chain(start[place + 1 :], records), size):
        faults = {}
        for line, cells in batch:
            if len(cells) == width:
                continue
            if len(cells) < width or extent(cells) > width:
                plural = "s" * (len(cells) > 1)
                faults[line] = f"has {len(cells)} cell{plural}, but the header has {width}"
            cells[:] = [*cells, *[""] * width][:width]
        table = np.array([cells for _, cells in batch], dtype=object).reshape(-1, width)
        frame = pd.DataFrame(table, [line for line, _ in batch], names, dtype=object)
        yield Chunk(frame, faults, delimiter=delimiter)


def _name(cell: Any) -> str:
    return cell.strip() if isinstance(cell, str) else str(cell).removesuffix(".0")


def _json_lines(file: IO[str], names: Sequence[Any], size: int) -> Iterator[Chunk]:
    seen: dict[str, None] = {}  # a key that a line leaves out is a gap
    for batch in _batches(((n, text) for n, text in enumerate(file, 1) if text.strip()), size):
        rows, faults = [], {}
        for line, text in batch:
            try:
                row = json.loads(text)
            except (ValueError, RecursionError):
                row = None
            if not isinstance(row, dict):
                row, faults[line] = {}, "is not one JSON object, as each line must be"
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
