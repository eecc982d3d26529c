"""The rows to audit, read once into an unnamed temporary file.

So any source can be counted, checked and compared with a folder before the first answer, and
memory does not grow with the rows.
"""

import hashlib
import pickle
from collections.abc import Iterable, Iterator
from typing import IO, Any

import pandas as pd

from cfsolve.audit.register import Entry, entries, group_column
from cfsolve.errors import DataError
from cfsolve.tables.schema import Schema

MOST_GROUPS = 1000


class Spool:
    def __init__(
        self, file: IO[bytes], tables: Iterable[pd.DataFrame], schema: Schema, by: Any
    ) -> None:
        self._file, self._chunks = file, 0
        self.rows = 0
        self.by: str | None = None  # as the rows spell it
        digest, groups = hashlib.sha256(), set[str]()
        for table in tables:
            lines = entries(table, schema, by)
            if by is not None:
                self.by = str(group_column(table, by).name)
                groups.update(entry.group_key for entry in lines)
            if len(groups) > MOST_GROUPS:
                raise DataError(
                    f"Column {by!r} has over {MOST_GROUPS:,} values, too many to compare. "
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
