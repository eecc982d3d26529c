"""Finding, to the last bit, the raw values at which a model's inner columns cross thresholds."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.models.reading import numbers

BATCH = 4096  # rows a call


def bisect(
    run: Callable[[Floats], Any],
    base: Floats,
    feature: Ints,
    column: Ints,
    threshold: Floats,
    rises: Bools,
    *ends: Any,
) -> tuple[Ints, Floats]:
    """Narrow every range to two adjacent floats. A call splits each into as many as fit."""
    low, high = (_ordinals(end) for end in ends)
    columns, place = np.unique(column, return_inverse=True)
    while (open_ := np.flatnonzero(low + 1 < high)).size:
        slot = ranks(feature[open_])
        open_, slot = open_[slot < BATCH], slot[slot < BATCH]
        ways = int(np.clip(BATCH // 2 // (slot.max() + 1), 1, 255))
        width = (high[open_] - low[open_]).view(np.uint64)  # may pass the largest int64
        stride = np.maximum(width // np.uint64(ways + 1), 1).astype(np.int64)[:, None]
        tries = np.minimum(low[open_, None] + stride * np.arange(ways + 2), high[open_, None])
        tries[:, -1] = high[open_]
        at = slot[:, None] * ways + np.arange(ways)
        rows = np.tile(base, (at.max() + 1, 1))
        rows[at, feature[open_, None]] = _floats(tries[:, 1:-1])
        values = numbers(run(rows), columns.tolist())[at, place[open_, None]]
        is_before = (values <= threshold[open_, None]) == rises[open_, None]
        before = np.logical_and.accumulate(is_before, axis=1).sum(axis=1)
        each = np.arange(len(open_))
        low[open_], high[open_] = tries[each, before], tries[each, before + 1]
    return feature, _floats(low)


def ranks(groups: Ints) -> Ints:
    """Each item's place within its group, for sorted groups."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def _ordinals(values: Floats) -> Ints:
    """Floats as integers in the same order, with adjacent floats one apart."""
    return np.where(values < 0, -1, 1) * np.abs(values).view(np.int64)


def _floats(ordinals: Ints) -> Floats:
    return np.copysign(np.abs(ordinals).view(np.float64), ordinals)
