"""The audited rows, from any source, and the line that each one has in the register."""

import hashlib
import json
import os
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.audit.groups import groups_of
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


class Entry(NamedTuple):
    label: Any  # the row's index
    group: Any
    digest: str | None  # of the model's inputs; None if a cell is bad

    def line(self) -> bytes:
        return json.dumps(self).encode() + b"\n"


def chunks(rows: Any, domain: Domain, by: Sequence[Hashable]) -> Iterator[pd.DataFrame]:
    """A table file, an iterable of DataFrames, or what `explain_many` takes; None is the data."""
    data = domain.table
    if isinstance(rows, str | os.PathLike):
        like = data.copy(deep=False)
        for name in by:
            if find_label(name, data.columns) is None:
                like[name] = np.resize(["NA", "None"], len(data))  # so 01, NA and None stay labels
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


def entries(
    table: pd.DataFrame, schema: Schema, by: Sequence[Hashable], version: int = 2
) -> list[Entry]:
    """In version 1, a label that the data lacks was a bad cell."""
    rows, faults, new = schema.encode_new(table)
    bad = {*faults, *(new if version == 1 else ())}
    lines = zip(table.index.tolist(), groups_of(table, by), canonical(rows), strict=True)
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
