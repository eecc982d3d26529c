"""Which numbers a column's dtype holds, whether that is NumPy's, a nullable one or Arrow's.

A value that the dtype does not hold *widens* the column to float64, in that row only.
"""

from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Bools, Floats

WHOLE = 2.0**53  # float64 holds every integer below this


def numpy_type(dtype: Any) -> np.dtype:
    """The NumPy type of the values themselves; object for anything but numbers and truths."""
    own = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
    return own if isinstance(own, np.dtype) and own.kind in "biuf" else np.dtype(object)


def is_short(dtype: Any) -> bool:
    """Whether NumPy and scikit-learn may compute on it in less than float64."""
    own = numpy_type(dtype)
    return own.kind != "O" and own.itemsize < (8 if own.kind == "f" else 4)


def is_decimal(dtype: Any) -> bool:
    return isinstance(dtype, pd.ArrowDtype) and dtype.type is Decimal


def holds(own: np.dtype, values: Floats) -> Bools:
    """Whether a NumPy type holds each value. A float type holds what it can round, and a gap."""
    if own.kind == "f":
        with np.errstate(over="ignore"):
            return ~np.isinf(values.astype(own)) | np.isinf(values)
    with np.errstate(invalid="ignore"):
        return values.astype(own) == values


def holds_all(own: np.dtype, values: Floats) -> bool:
    return own == np.float64 or bool(holds(own, values).all())


def typed(values: Floats, dtype: Any) -> Any:
    """Values as an array of this dtype, or of float64 if it does not hold them all."""
    own = numpy_type(dtype)
    if isinstance(dtype, np.dtype):
        return values.astype(own) if holds_all(own, values) else values.copy()
    gaps = np.isnan(values)
    if not (holds(own, values) | gaps).all():
        return values.copy()
    if isinstance(dtype, pd.SparseDtype):
        return pd.array(values, dtype=dtype) if own.kind == "f" or not gaps.any() else values.copy()
    present = np.where(gaps, 0, values).astype(own)
    if isinstance(dtype, pd.ArrowDtype):
        import pyarrow

        return pd.arrays.ArrowExtensionArray(pyarrow.array(present, mask=gaps))
    return dtype.construct_array_type()(present, gaps)
