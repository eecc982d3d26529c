"""The names and labels that a model knows, for reading a file before there is a table."""

from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd

from cfsolve.models.columns import fitted_columns, needed_columns, uses_of
from cfsolve.models.model import fitted_parts
from cfsolve.tables.files import Kind
from cfsolve.tables.schema import plain


class Expected:
    """What `tables.files.read_table` asks of a model. `inputs` is the spec's list."""

    def __init__(self, estimator: Any, inputs: Sequence[Hashable] | None = None) -> None:
        self._parts, self._inputs = fitted_parts(estimator), inputs
        _, self.width = fitted_columns(self._parts)
        self.names: list[Hashable] = [*(needed_columns(self._parts) or inputs or ())]

    def columns(self, table: pd.DataFrame) -> dict[Hashable, Kind]:
        uses = uses_of(self._parts, table, self._inputs)
        known: dict[int, dict[Any, None]] = {}
        for signal, labels, _ in uses.encodings:
            if signal.is_raw:
                listed = (plain(x) for x in (() if labels is None else labels) if not pd.isna(x))
                known.setdefault(signal.feature, {}).update(dict.fromkeys(listed))
        return {
            name: list(known[j]) if j in known else float if j in uses.numbers else None
            for j, name in enumerate(uses.chosen)
        }
