"""Tables that are not pandas's: to a DataFrame on the way in, and back on the way to the model.

A converted DataFrame notes in its `attrs` what it came as. The note survives copies and pickling.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import DataError
from cfsolve.tables.dtypes import holds, numpy_type

CONTAINER = "cfsolve.container"  # "array", "sparse", "polars" or "pyarrow"


def is_sparse(table: Any) -> bool:
    return type(table).__module__.startswith("scipy.sparse")


def backend_of(table: Any) -> str | None:
    """The library of a polars or Arrow table."""
    library = type(table).__module__.partition(".")[0]
    is_table = library in ("polars", "pyarrow") and hasattr(table, "select")
    return library if is_table else None


def from_sparse(matrix: Any) -> np.ndarray:
    """The cells of a sparse matrix, with 0 for each that is absent."""
    rows = matrix.reshape(1, -1).tocsr() if matrix.ndim == 1 else matrix.tocsr()
    if not rows.data.all():
        raise DataError(
            "The sparse matrix stores some zeros, which a model may tell from absent cells. Call "
            "its eliminate_zeros(), or give a dense table with NaN in the absent cells."
        )
    return rows.toarray()


def to_sparse(array: np.ndarray) -> Any:
    from scipy.sparse import csr_matrix

    return csr_matrix(array)


def from_backend(table: Any) -> pd.DataFrame:
    """A polars or Arrow table as a DataFrame. Unlike `to_pandas`, it keeps integers with nulls."""
    import narwhals as nw

    if backend_of(table) == "pyarrow":
        if len(set(names := table.schema.names)) < len(names):
            twice = max(names, key=names.count)
            raise DataError(f"There are {names.count(twice)} columns named {twice!r}. Keep one.")
        frame = nw.from_arrow(table, backend="pyarrow")
    else:
        frame = nw.from_native(table).lazy().collect()
    return pd.DataFrame({name: _to_series(frame[name]) for name in frame.columns}, copy=False)


def _to_series(column: Any) -> pd.Series:
    import narwhals as nw

    dtype, gaps = column.dtype, column.is_null().to_numpy()
    if dtype == nw.Enum:
        return pd.Series(pd.Categorical(column.to_list(), dtype.categories))
    if dtype == nw.Categorical:
        # An Arrow dictionary is the column's own; polars shares its categories among columns.
        is_own = column.implementation.is_pyarrow()
        labels = column.cat.get_categories().drop_nulls().to_list() if is_own else None
        return pd.Series(pd.Categorical(column.to_list(), labels))
    is_plain = dtype.is_numeric() and dtype not in (nw.Decimal, nw.Int128, nw.UInt128)
    if not is_plain and dtype != nw.Boolean:
        return pd.Series(column.to_list(), dtype=object)
    present = column.drop_nulls().to_numpy()
    values = np.zeros(len(gaps), present.dtype)
    values[~gaps] = present
    if not gaps.any():
        return pd.Series(values)
    return pd.Series(values if values.dtype.kind == "f" else pd.array(values)).mask(gaps)


def to_backend(frame: pd.DataFrame, dtypes: Sequence[Any], backend: Any) -> Any:
    """A DataFrame as a polars or Arrow table, with null for a gap. `dtypes` are the data's."""
    import narwhals as nw

    columns = {}
    for (name, values), dtype in zip(frame.items(), dtypes, strict=True):
        gaps, own = values.isna().to_numpy(), numpy_type(values.dtype)
        if backend == "pyarrow" and isinstance(values.dtype, pd.CategoricalDtype):
            import pyarrow

            # The whole dictionary, or what NumPy makes of a null would depend on the other rows.
            column = nw.from_native(pyarrow.chunked_array([values]), series_only=True)
        elif own.kind == "O":
            labels = values.astype(object).where(~gaps, None).tolist()
            column = nw.new_series("", labels, nw.String if gaps.all() else None, backend=backend)
            if isinstance(dtype, pd.CategoricalDtype) and column.dtype == nw.String:
                column = column.cast(nw.Categorical)
        else:
            numbers = values.fillna(own.type(0)).to_numpy(own) if gaps.any() else values.to_numpy()
            wanted = numpy_type(dtype)
            if wanted.kind in "iu" and own.kind == "f" and holds(wanted, numbers).all():
                numbers = numbers.astype(wanted)  # only NumPy needs floats for a gap
            column = nw.new_series("", numbers, backend=backend)
            if gaps.any():
                nulls = nw.new_series("", [None] * len(gaps), column.dtype, backend=backend)
                column = column.zip_with(nw.new_series("", ~gaps, backend=backend), nulls)
        columns[str(name)] = column.to_native()
    return nw.from_dict(columns, backend=backend).to_native()


def dtypes_of(table: Any) -> list[Any]:
    """The dtypes in any kind of table that a step may put out."""
    table = from_backend(table) if backend_of(table) else table
    return table.dtypes.tolist() if isinstance(table, pd.DataFrame) else [table.dtype]
