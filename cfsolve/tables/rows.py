"""The rows that a user asks about, in whatever form, and their way back with a plan applied."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import DataError
from cfsolve.tables.containers import backend_of, from_backend, from_sparse, is_sparse
from cfsolve.tables.schema import Schema


def one_row(row: Any, columns: Sequence[Hashable], schema: Schema) -> pd.DataFrame:
    """A one-row DataFrame from a table, Series, dict or array, or from a list of one such."""
    if isinstance(row, pd.Series):
        label = 0 if row.name is None else row.name
        return pd.DataFrame(row.to_numpy(dtype=object)[None], [label], row.index, dtype=object)
    if isinstance(row, str) or not (is_table(row) or np.iterable(row)):
        raise DataError(
            f"Expected a row, not {row!r:.80}. Give a one-row DataFrame such as data.iloc[[0]], "
            "a Series, a dict or an array."
        )
    has_rows = is_table(row) or (
        not _has_names(row)
        and as_array(row).ndim > 0
        and all(np.iterable(each) and not isinstance(each, str | bytes) for each in row)
    )
    table = as_rows(row if has_rows else [row], columns, schema)
    if len(table) != 1:
        raise DataError(f"Expected one row, not {len(table)}. For several, use `explain_many`.")
    return table


def as_rows(rows: Any, columns: Sequence[Hashable], schema: Schema) -> pd.DataFrame:
    """A DataFrame from a table, an array, or a list of dicts, Series or arrays."""
    table = _to_frame(rows, columns, schema)
    if schema.is_sparse not in (None, is_sparse(rows)) and _has_zeros(rows, table, schema):
        raise DataError(
            f"The data is {'sparse' if schema.is_sparse else 'dense'} and these rows are not, but "
            "the model may tell an absent cell from 0. Store the rows as the data is stored."
        )
    return table


def is_table(rows: Any) -> bool:
    """Whether it is a pandas, polars or Arrow table, or a sparse matrix."""
    return isinstance(rows, pd.DataFrame) or is_sparse(rows) or backend_of(rows) is not None


def _has_zeros(rows: Any, table: pd.DataFrame, schema: Schema) -> bool:
    """Only a matrix says how its zeros are stored. Named values take the data's way."""
    is_matrix = is_sparse(rows) or isinstance(rows, np.ndarray)
    return is_matrix and bool((schema.encode(table)[0] == 0).any())


def _to_frame(rows: Any, columns: Sequence[Hashable], schema: Schema) -> pd.DataFrame:
    if isinstance(rows, pd.DataFrame):
        return rows
    if backend_of(rows):
        return from_backend(rows)
    rows = from_sparse(rows) if is_sparse(rows) else rows
    if isinstance(rows, str | Mapping | pd.Series) or not np.iterable(rows):
        raise DataError("Expected a table of rows: a DataFrame, an array or a list of dicts.")
    rows = rows if isinstance(rows, np.ndarray) else list(rows)
    if not len(rows):
        return pd.DataFrame(columns=list(columns))
    if not isinstance(rows, np.ndarray):
        rows = [as_rows(row, columns, schema) if is_table(row) else row for row in rows]
    if any(map(_has_names, rows)):
        return _from_named(list(rows))
    values = as_array(rows)
    for names in (columns, schema.names):
        if values.ndim == 2 and values.shape[1] == len(names):
            return pd.DataFrame(values, columns=list(names))
    raise DataError(
        f"Each row needs {len(columns)} values, one for each column of the data; "
        f"these rows have the shape {values.shape}."
    )


def as_array(values: Any) -> np.ndarray:
    """Nested lists as an array of their own cells. Ragged ones give fewer dimensions."""
    if isinstance(values, np.ndarray):
        return values
    try:
        return np.array(values, dtype=object)
    except ValueError:
        return np.empty(len(values), dtype=object)


def _has_names(row: Any) -> bool:
    return isinstance(row, pd.DataFrame | pd.Series | Mapping) or hasattr(type(row), "_asdict")


def _from_named(rows: list[Any]) -> pd.DataFrame:
    """Rows that name their columns are never read by position, and that includes named tuples."""
    rows = [row._asdict() if hasattr(type(row), "_asdict") else row for row in rows]
    try:
        if all(isinstance(row, pd.DataFrame) for row in rows):
            return pd.concat(rows)
        if all(isinstance(row, pd.Series) for row in rows):
            return pd.DataFrame(rows, dtype=object)
        if all(isinstance(row, pd.Series | Mapping) for row in rows):
            return pd.DataFrame([dict(row) for row in rows], dtype=object)
    except pd.errors.InvalidIndexError:
        raise DataError("Some row has two columns of one name. Keep one.") from None
    kinds = ", ".join(dict.fromkeys(type(row).__name__ for row in rows))
    raise DataError(f"The rows are of different kinds ({kinds}). Give them as one DataFrame.")
