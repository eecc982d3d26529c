"""Scrambled Sobol points, which fill a neighborhood more evenly than independent draws do."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from cfsolve.errors import DataError

LEVELS = 2**12
MOST_DIMENSIONS = 21_184  # SciPy's table of direction numbers, in whole blocks
BLOCK = 32  # dimensions are made in blocks, so that texts of like length share their net


@lru_cache(maxsize=1)  # row after row is mostly explained with one seed
def sobol(count: int, dimensions: int, seed: int) -> NDArray[np.uint16]:
    """`count` points, one row a dimension. Each coordinate is uniform on 0, ..., LEVELS − 1."""
    if dimensions > MOST_DIMENSIONS:
        raise DataError(
            f"There are over {MOST_DIMENSIONS - 1:,} features to vary. "
            "Explain fewer columns, words or segments at a time."
        )
    net = _net((count - 1).bit_length(), -(-dimensions // BLOCK) * BLOCK)
    # A random digital shift makes each point uniform and keeps the net's evenness.
    shifts = np.random.default_rng(seed).integers(LEVELS, size=(dimensions, 1), dtype=np.uint16)
    points = net[:dimensions, :count] ^ shifts
    points.flags.writeable = False
    return points


@lru_cache(maxsize=8)
def _net(power: int, dimensions: int) -> NDArray[np.uint16]:
    from scipy.stats import qmc

    points = qmc.Sobol(dimensions, rng=0).random_base2(power)
    points *= LEVELS
    net = np.ascontiguousarray(points.astype(np.uint16).T)
    # Further on, some dimensions repeat earlier ones, and two features could not be told apart.
    # Shuffled, they are a Latin hypercube: still even, each on its own.
    distinct = min(2**power // 4, 1024)
    net[distinct:] = np.random.default_rng(0).permuted(net[distinct:], axis=1)
    return net
