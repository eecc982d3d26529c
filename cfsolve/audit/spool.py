"""The rows to audit, read once into an unnamed temporary file.

So any source can be counted, checked and compared with a folder before the first answer, and
memory does not grow with the rows.
"""

import hashlib
import pickle
from collections.abc import Hashable, Iterable, Iterator
from typing import IO

import pandas as pd

from cfsolve.audit.groups import MOST_GROUPS, Census, group_column
from cfsolve.audit.register import Entry, entries
from cfsolve.errors import DataError, UsageError
from cfsolve.tables.schema import Schema


class Spool:
    def __init__(
        self, file: IO[bytes], tables: Iterable[pd.DataFrame], schema: Schema, by: list[Hashable]
    ) -> None:
        self._file, self._chunks = file, 0
        self.rows = 0
        self.by: list[str] = []  # as the rows spell them
        self.groups, digest = Census(), hashlib.sha256()
        for table in tables:
            lines = entries(table, schema, by)
            self.by = [str(group_column(table, name).name) for name in by]
            if len(set(self.by)) < len(by):
                raise UsageError("`by` names a column twice. Give each once.")
            for entry in lines:
                self.groups.add(entry.group)
            if len(self.groups) > MOST_GROUPS:
                raise DataError(
                    f"Grouping by {' and '.join(map(repr, by))} gives over {MOST_GROUPS:,} values, "
                    "too many to compare. "
                    "Group by a column of bands, or of a few labels."
                )
            digest.update(b"".join(entry.line() for entry in lines))
            # The other columns go no further: not to the disk, and not to a worker.
            inputs = table.loc[:, [name in schema.names for name in table.columns]]
            pickle.dump((inputs, lines), file)
            self._chunks, self.rows = self._chunks + 1, self.rows + len(table)
        if not self.rows:
            raise DataError("There are no rows to audit. Give at least one.")
        self.sha256 = digest.hexdigest()

    def __iter__(self) -> Iterator[tuple[int, pd.DataFrame, list[Entry]]]:
        """Each chunk's first position, model inputs and entries. One reader at a time."""
        self._file.seek(0)
        start = 0
        for _ in range(self._chunks):
            table, lines = pickle.load(self._file)
            yield start, table, lines
            start += len(table)

    def take(self, positions: list[int]) -> pd.DataFrame:
        """The rows at some positions, which are in order."""
        parts = [
            table.iloc[inside]
            for start, table, _ in self
            if (inside := [p - start for p in positions if 0 <= p - start < len(table)])
        ]
        return pd.concat(parts)
