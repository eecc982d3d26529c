"""A DataFrame from finished arrays. Its constructor would inspect each one, which takes longer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from cfsolve.arrays import Ints

# A NumPy array with a row for each column, or one column's pandas array; and their places.
Block = tuple[Any, Ints]


def column_block(array: Any, place: int) -> Block:
    return array[None] if isinstance(array, np.ndarray) else array, np.array([place])


def from_blocks(blocks: Sequence[Block], rows: int, header: pd.Index) -> pd.DataFrame:
    return create_dataframe_from_blocks(blocks, pd.RangeIndex(rows), header)
