"""A DataFrame from finished arrays. Its constructor would inspect each one, which takes longer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Ints

# A NumPy array with a row for each column, or one column's pandas array; and their places.
Block = tuple[Any, Ints]


def _by_columns(blocks: Sequence[Block], index: pd.Index, columns: pd.Index) -> pd.DataFrame:
    found = {}
    for values, places in blocks:
        for j, array in zip(places, values if values.ndim == 2 else [values], strict=True):
            # Without a stated dtype, pandas might turn an object column into another type.
            found[j] = pd.Series(array, index, object) if array.dtype == object else array
    frame = pd.DataFrame(dict(sorted(found.items())), index, copy=False)
    frame.columns = columns
    return frame


try:
    from pandas.api.internals import create_dataframe_from_blocks as _from_blocks
except ImportError:  # before pandas 3
    _from_blocks = _by_columns


def column_block(array: Any, place: int) -> Block:
    return array[None] if isinstance(array, np.ndarray) else array, np.array([place])


def from_blocks(blocks: Sequence[Block], rows: int, header: pd.Index) -> pd.DataFrame:
    return _from_blocks(blocks, pd.RangeIndex(rows), header)
