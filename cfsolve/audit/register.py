"""The audited rows, from any source, and the line that each one has in the register."""

import hashlib
import json
import os
import re
from collections.abc import Hashable, Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.display.names import exact
from cfsolve.errors import DataError, suggest
from cfsolve.labels import find_label
from cfsolve.models.expected import rows_for
from cfsolve.problem.domain import Domain
from cfsolve.proof.fingerprints import canonical
from cfsolve.proof.replay import decode_row
from cfsolve.result import json_value
from cfsolve.tables.files import CHUNK, blamed_on
from cfsolve.tables.new_labels import NewLabels
from cfsolve.tables.rows import as_rows, is_table
from cfsolve.tables.schema import Schema

_NUMERAL = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d{1,15})?")


class Entry(NamedTuple):
    label: Any  # the row's index
    group: Any
    digest: str | None  # of the model's inputs; None if a cell is bad

    @property
    def group_key(self) -> str:
        return "" if self.group is None else exact(self.group)

    def line(self) -> bytes:
        return json.dumps(self).encode() + b"\n"


def chunks(rows: Any, domain: Domain, by: Hashable | None) -> Iterator[pd.DataFrame]:
    """A table file, an iterable of DataFrames, or what `explain_many` takes; None is the data."""
    data = domain.table
    if isinstance(rows, str | os.PathLike):
        like = data.copy(deep=False)
        if by is not None and find_label(by, data.columns) is None:
            like[by] = np.resize(["NA", "None"], len(data))  # so 01, NA and None stay labels
        for chunk in rows_for(domain.model.estimator, domain.model.schema, rows, like):
            with blamed_on(rows):
                domain.schema.encode(chunk.iloc[:0])
            yield chunk
        return
    rows = data if rows is None else rows
    tables: Any = [rows]
    if np.iterable(rows) and not (
        is_table(rows) or isinstance(rows, pd.Series | np.ndarray | Mapping)
    ):
        rest = iter(rows)
        first = next(rest, None)
        tables = [] if first is None else chain([first], rest)
        tables = tables if is_table(first) else [tables]
    for each in tables:
        table = as_rows(each, list(data.columns), domain.schema)
        yield from (table.iloc[begin : begin + CHUNK] for begin in range(0, len(table), CHUNK))


def group_column(table: pd.DataFrame, by: Any) -> pd.Series:
    names: list[Hashable] = list(table.columns)
    if names.count(by) > 1:
        raise DataError(f"There are {names.count(by)} columns named {by!r}. Keep one.")
    if (place := find_label(by, names)) is None:
        raise DataError(f"The rows have no column {by!r} to group by. {suggest(by, names)}")
    return table.iloc[:, place]


def entries(table: pd.DataFrame, schema: Schema, by: Any, version: int = 2) -> list[Entry]:
    """In version 1, a label that the data lacks was a bad cell."""
    rows, faults, new = schema.encode_new(table)
    bad = {*faults, *(new if version == 1 else ())}
    groups = [None] * len(table) if by is None else map(_group, group_column(table, by).tolist())
    lines = zip(table.index.tolist(), groups, canonical(rows), strict=True)
    return [
        Entry(json_value(label), group, None if i in bad else _digest(row, new.get(i, {})))
        for i, (label, group, row) in enumerate(lines)
    ]


def digest_of(stated: Mapping[str, Any], schema: Schema) -> str:
    """The digest of a row as a verified certificate states it."""
    row, new = decode_row(stated, schema)
    return _digest(canonical(row), new)


def _digest(row: Floats, new: NewLabels) -> str:
    labels = json.dumps(json_value(list(new.items()))).encode() if new else b""
    return hashlib.sha256(row.tobytes() + labels).hexdigest()[:32]


def _group(value: Any) -> Any:
    """A label that does not depend on how its table was read: 1, 1.0 and "1" are one group."""
    if isinstance(value, str):
        value = value.strip()
        is_number = _NUMERAL.fullmatch(value) and value.removesuffix(".0") == exact(float(value))
        if not is_number:
            return value or None
        value = float(value)
    if value is None or pd.isna(value) is True:
        return None
    if isinstance(value, float) and value.is_integer():
        return int(value)
    plain = json_value(value)
    return str(value) if plain is None or isinstance(plain, list) else plain
