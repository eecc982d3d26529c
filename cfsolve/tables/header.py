"""Where a table's header is, below any title, and what separates its cells."""

import csv
from collections.abc import Hashable, Sequence
from statistics import median_high
from typing import Any

from cfsolve.labels import LabelIndex

SAMPLE = 100  # the lines that decide


def extent(cells: Sequence[Any]) -> int:
    """The number of cells up to the last that holds something."""
    return next((j for j in range(len(cells), 0, -1) if str(cells[j - 1]).strip()), 0)


def names_found(cells: Sequence[Any], wanted: LabelIndex) -> int:
    # A cell of data can spell a name such as 0 or 1, but cannot fill a line with different ones.
    return len({wanted.find(cell) for cell in cells} - {None})


def find_header(records: Sequence[Sequence[Any]], wanted: LabelIndex) -> int:
    """The first record with the most wanted names; failing that, the first that is full."""
    full = median_high(_filled(cells) for cells in records)
    # pandas leaves the first cell of the header empty when it writes an index.
    first = next(i for i, cells in enumerate(records) if _filled(["index", *cells[1:]]) >= full)
    found = [names_found(cells, wanted) for cells in records]
    return found.index(max(found)) if max(found) > max(found[first], 1) else first


def _filled(cells: Sequence[Any]) -> int:
    return sum(1 for cell in cells if str(cell).strip())


def choose_delimiter(lines: Sequence[str], wanted: LabelIndex) -> str:
    """The delimiter that gives a header with the wanted names, and rows as wide as it."""

    def fit(delimiter: str) -> tuple[float, ...]:
        parsed = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        records = [cells for cells in parsed if extent(cells)]
        if not records:
            return ()
        place = find_header(records, wanted)
        header, *body = records[place:]
        width = extent(header)
        even = sum(extent(cells) <= width <= len(cells) for cells in body) >= 0.8 * len(body)
        return names_found(header, wanted), width > 1 and even, -place, width

    return max([",", *(each for each in ";\t|" if any(each in line for line in lines))], key=fit)


def matched(header: Sequence[Hashable], names: Sequence[Hashable]) -> list[Hashable]:
    """The header, with the wanted spelling wherever it differs only in case or spaces."""
    missing = [name for name in names if name not in header]
    index = LabelIndex(missing)
    places = [None if name in names else index.find(name) for name in header]
    return [name if j is None else missing[j] for name, j in zip(header, places, strict=True)]
