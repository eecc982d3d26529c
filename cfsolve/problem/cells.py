"""Cut each axis into cells, within which every tree is constant and every term is linear."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.problem.features import Axis, Category


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells of all axes, flat and ascending. Position 0 is always a cell of its own."""

    start: Ints  # axis a has the cells start[a] .. start[a + 1] - 1
    axis: Ints
    first: Ints  # each cell's first and last position
    last: Ints
    allowed: Bools
    score_cell: Ints  # the cell of the Score in which this one lies

    def __len__(self) -> int:
        return len(self.axis)

    def of(self, axis: int | np.integer) -> slice:
        return slice(self.start[axis], self.start[axis + 1])

    @cached_property
    def sign(self) -> Ints:
        """-1, 0 or 1: the side of position 0 on which each cell lies."""
        return np.sign(self.first)

    def holding(self, point: Ints | Floats) -> Ints:
        """The cell of a point on each axis, as far as the point goes."""
        own = slice(self.start[len(point)])
        at = point[self.axis[own]]
        return np.flatnonzero((self.first[own] <= at) & (at <= self.last[own]))


def marks_closing_in(a: int, axis: Axis, center: int) -> Iterator[tuple[int, int]]:
    """Cells that shrink toward a position, which gets one of its own."""
    # Snapped to multiples of their own width, the marks of nearby points coincide.
    for power in range(0, (axis.high - axis.low).bit_length(), 2):
        block = center >> power
        yield from ((a, ((block + shift) << power) - 1) for shift in (-1, 0, 1, 2))


def cut_cells(
    axes: Sequence[Axis], cuts: Sequence[Floats], marks: Iterable[tuple[int, int]]
) -> Cells:
    """Cut at the model's `cuts` (one array an axis), and after each (axis, position) in `marks`."""
    low = np.array([axis.low for axis in axes], dtype=np.int64)
    high = np.array([axis.high for axis in axes], dtype=np.int64)
    # Lay the axes end to end, so that one sort and one search serve them all.
    top = np.cumsum(high - low + 1) - 1
    zero = top - high
    counts = np.array([len(each) for each in cuts], dtype=np.int64)
    owner = np.repeat(np.arange(len(axes)), counts)
    positions = _last_positions(axes, np.concatenate([np.zeros(0), *cuts]), owner, low, high)
    cut_ends = positions + zero[owner]

    zeros = zero.tolist()
    banned = [(zeros[a] + i, zeros[a] + j) for a, axis in enumerate(axes) for i, j in axis.banned]
    others = [end for i, j in banned for end in (i - 1, j)]
    others += [zeros[a] + k for a, k in marks if axes[a].low <= k < axes[a].high]
    for a, axis in enumerate(axes):
        if isinstance(axis.feature, Category):
            others += range(zeros[a] + axis.low, zeros[a] + axis.high)
    ends = np.concatenate([[-1], cut_ends, zero - 1, zero, top, np.array(others, dtype=np.int64)])
    ends.sort()
    changes = ends[1:] != ends[:-1]
    begins, ends = ends[:-1][changes] + 1, ends[1:][changes]

    owners = top.searchsorted(ends)
    allowed = np.ones(len(ends), dtype=bool)
    for i, j in banned:
        allowed[ends.searchsorted(i) : ends.searchsorted(j) + 1] = False
    return Cells(
        start=owners.searchsorted(np.arange(len(axes) + 1)),
        axis=owners,
        first=begins - zero[owners],
        last=ends - zero[owners],
        allowed=allowed,
        score_cell=cut_ends.searchsorted(begins) - (np.cumsum(counts) - counts)[owners],
    )


def _last_positions(axes: Sequence[Axis], cuts: Floats, owner: Ints, low: Ints, high: Ints) -> Ints:
    """For each cut, the last position whose value is at most the cut, within low - 1 .. high."""
    origin = np.array([float(axis.origin) for axis in axes])
    step = np.array([float(axis.feature.step) for axis in axes])
    with np.errstate(over="ignore"):
        steps = (cuts - origin[owner]) / step[owner]
    steps = np.minimum(np.maximum(steps, (low - 0.5)[owner]), (high + 0.5)[owner])
    positions = np.floor(steps).astype(np.int64)
    # Where rounding could have decided the floor, compare the grid value with the cut itself.
    nearest = np.rint(steps)
    doubt = 1e-15 * (np.abs(origin) / step + (high - low))
    doubt[[isinstance(axis.feature, Category) for axis in axes]] = -1  # levels are exact
    close = np.flatnonzero(np.abs(steps - nearest) <= doubt[owner])
    owners = owner[close]
    nearest = np.minimum(np.maximum(nearest[close], low[owners]), high[owners]).astype(np.int64)
    values = origin[owners] + step[owners] * nearest  # exact for whole numbers only
    is_whole = (origin % 1 == 0) & (step % 1 == 0) & (doubt * step < 1)
    for a in set(owners[~is_whole[owners]].tolist()):
        values[owners == a] = axes[a].values(nearest[owners == a])
    positions[close] = nearest - (values > cuts[close])
    return positions
