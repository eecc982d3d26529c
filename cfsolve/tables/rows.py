"""The rows that a user asks about, in whatever form, and their way back with a plan applied."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.errors import DataError
from cfsolve.tables.schema import Schema


def one_row(row: Any, columns: Sequence[Hashable], schema: Schema) -> pd.DataFrame:
    """A one-row DataFrame from a DataFrame, Series, dict or array."""
    if isinstance(row, pd.Series):
        return pd.DataFrame(
            row.to_numpy(dtype=object)[None], [row.name or 0], row.index, dtype=object
        )
    table = as_rows(
        row if isinstance(row, pd.DataFrame) or np.ndim(row) == 2 else [row], columns, schema
    )
    if len(table) != 1:
        raise DataError(f"Expected one row, not {len(table)}. For several, use `explain_many`.")
    return table


def as_rows(rows: Any, columns: Sequence[Hashable], schema: Schema) -> pd.DataFrame:
    """A DataFrame from a DataFrame, an array, or a list of dicts, Series or arrays."""
    if isinstance(rows, pd.DataFrame):
        return rows
    if isinstance(rows, str | Mapping | pd.Series) or not np.iterable(rows):
        raise DataError("Expected a table of rows: a DataFrame, an array or a list of dicts.")
    rows = rows if isinstance(rows, np.ndarray) else list(rows)
    if not len(rows):
        return pd.DataFrame(columns=list(columns))
    if isinstance(rows[0], pd.DataFrame):
        return pd.concat(rows)
    if isinstance(rows[0], Mapping | pd.Series):
        return pd.DataFrame(rows, dtype=object)
    values = rows if isinstance(rows, np.ndarray) else np.array(rows, dtype=object)
    for names in (columns, schema.names):
        if values.ndim == 2 and values.shape[1] == len(names):
            return pd.DataFrame(values, columns=list(names))
    raise DataError(
        f"Each row needs {len(columns)} values, one for each column of the data; "
        f"these rows have the shape {values.shape}."
    )


def dressed(
    schema: Schema, dtypes: pd.Series, table: pd.DataFrame, i: int, row: Floats
) -> pd.DataFrame:
    """An encoded row in the data's columns and dtypes. Row i of `table` gives the other columns."""
    own = schema.frame(row[None])
    own.index = table.index[i : i + 1]
    if own.columns.equals(dtypes.index):
        return own
    others = [name for name in dtypes.index.unique() if name not in own and name in table]
    carried = table.iloc[i : i + 1].loc[:, ~table.columns.duplicated()][others].infer_objects()
    for name in others:
        carried[name] = _converted(carried[name], dtypes.loc[[name]].iloc[0])
    whole = pd.concat([own, carried], axis=1)
    return whole[[name for name in dtypes.index.unique() if name in whole]]


def _converted(values: pd.Series, dtype: Any) -> pd.Series:
    """Values in another dtype, if that keeps them as they are."""
    if isinstance(dtype, pd.CategoricalDtype) and not values.dropna().isin(dtype.categories).all():
        return values
    try:
        converted = values.astype(dtype)
    except (TypeError, ValueError):
        return values
    kept = converted.isna() if values.isna().all() else converted == values
    return converted if kept.all() else values
