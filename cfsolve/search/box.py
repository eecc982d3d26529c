"""A box of the grid: its cheapest point, what each move from there costs, and what can be cut off.

A *literal* is one side of a leaf's condition. With C cells, literal c says "cell c or higher",
and literal 2C - 1 - c says "cell c or lower", so on either side a farther cell has the larger id.
"""

from typing import Any, NamedTuple

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.problem.problem import Matrix
from cfsolve.search.jit import allocating, helper, inlined

# Added to the cost of every move, so that a leaf costs exactly 0 only if it needs no move.
NUDGE = 1e-13
NUDGES = 1e-10  # more than a leaf has of them
# Sums are trusted to this share of their size. The checker's own rounding is well below it.
MARGIN = 1e-11
# An index of this type spares numba its test for a negative one, and lets loops be vectorized.
unsigned: Any = np.uint64
signed: Any = np.int64


class Grid(NamedTuple):
    start: Ints
    axis: Ints
    first: Ints
    last: Ints
    allowed: Bools
    unordered: Bools


class Box(NamedTuple):
    low: Ints  # positions, for each axis
    high: Ints
    low_cell: Ints
    high_cell: Ints
    point: Ints  # the cheapest point
    point_cell: Ints
    least: Floats  # its cost on each axis
    first: Ints  # for each cell, the positions that are in the box and within the cost limit
    last: Ints
    extra: Floats  # for each cell, its least cost above the point's; inf if it has no position
    whole: Floats  # for each cell, the least cost of all its positions
    zero_cell: Ints  # for each axis, the cell of position 0
    is_rising: Ints  # 1 if the cost grows strictly, outward from there


@allocating
def new_box(grid: Grid, matrix: Matrix, ends: Ints) -> Box:
    axes, cells = len(grid.unordered), len(grid.first)
    ints, spans = np.zeros((8, axes), np.int64), np.zeros((2, cells), np.int64)
    whole = np.zeros(cells)
    for c in range(cells):
        k = cheapest_position(matrix.slope[0, c], grid.first[c], grid.last[c])
        whole[c] = _cost(grid, matrix, c, k)
    for a in range(axes):
        ints[0, a], ints[1, a] = ends[a], ends[axes + a]
        ints[2, a] = ints[3, a] = grid.start[a]
        ints[6, a] = first_at_least(grid.last, grid.start[a], grid.start[a + 1] - 1, 0)
        ints[7, a] = _rises_outward(grid, matrix, a, ints[6, a])
    return Box(
        ints[0], ints[1], ints[2], ints[3], ints[4], ints[5],
        np.zeros(axes), spans[0], spans[1], np.zeros(cells), whole, ints[6], ints[7],
    )  # fmt: skip


@inlined
def _rises_outward(grid: Grid, matrix: Matrix, a: int, zero: int) -> bool:
    """Row 0 is minus the cost."""
    table, slope, rises = matrix.table[0], matrix.slope[0], True
    for c in range(grid.start[a], grid.start[a + 1] - 1):
        ends = table[c] + slope[c] * grid.first[c], table[c] + slope[c] * grid.last[c]
        d = c + 1
        after = table[d] + slope[d] * grid.first[d], table[d] + slope[d] * grid.last[d]
        rises &= max(ends) < min(after) if c < zero else min(ends) > max(after)
    return rises


@inlined
def cells_of(box: Box, a: int) -> range:
    return range(unsigned(box.low_cell[a]), unsigned(box.high_cell[a] + 1))


@inlined
def first_at_least(ascending: Ints, low: int, high: int, value: int) -> int:
    """The first index in low..high with at least this value, or else `high`."""
    while low < high:
        middle = (low + high) >> 1
        if ascending[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def cheapest_position(slope: float, first: int, last: int) -> int:
    """`slope` is that of row 0, which is minus the cost. A tie goes to the smallest move."""
    return last if slope > 0 or (slope == 0 and last < 0) else first


@inlined
def _cost(grid: Grid, matrix: Matrix, c: int, position: int) -> float:
    return -(matrix.table[0, c] + matrix.slope[0, c] * position) if grid.allowed[c] else np.inf


@helper
def survey(grid: Grid, matrix: Matrix, box: Box, limit: float) -> float:
    """Find the cheapest point, and shrink the box to what is within the cost limit.

    Returns the limit less the point's cost, which is negative if the box holds no solution.
    """
    spare = limit
    for a in range(len(box.low)):
        _find_cheapest(grid, matrix, box, a)
        spare -= box.least[a]
    if not spare >= 0:
        return -1.0
    for a in range(len(box.low)):
        _keep_affordable(grid, matrix, box, a, spare)
    return spare


@inlined
def _cell_of(grid: Grid, a: int, position: int, guess: int) -> int:
    if grid.first[guess] <= position <= grid.last[guess]:
        return guess
    return first_at_least(grid.last, grid.start[a], grid.start[a + 1] - 1, position)


@inlined
def _find_cheapest(grid: Grid, matrix: Matrix, box: Box, a: int) -> None:
    low, high = box.low[a], box.high[a]
    begin = box.low_cell[a] = _cell_of(grid, a, low, box.low_cell[a])
    end = box.high_cell[a] = _cell_of(grid, a, high, box.high_cell[a])
    least, point, point_cell = np.inf, 0, 0
    # Most boxes lie where the cost only grows outward from the cell nearest to position 0.
    nearest = min(max(box.zero_cell[a], begin), end)
    if box.is_rising[a] and grid.allowed[nearest]:
        begin = end = nearest
    for c in range(begin, end + 1):
        k = cheapest_position(matrix.slope[0, c], max(grid.first[c], low), min(grid.last[c], high))
        cost = _cost(grid, matrix, c, k)
        if cost < least or (cost == least and abs(k) < abs(point)):
            least, point, point_cell = cost, k, c
    box.least[a], box.point[a], box.point_cell[a] = least, point, point_cell


@inlined
def _keep_affordable(grid: Grid, matrix: Matrix, box: Box, a: int, spare: float) -> None:
    least, low, high = box.least[a], box.low[a], box.high[a]
    low_cell = high_cell = box.point_cell[a]
    for c in cells_of(box, a):
        first, last, slope = max(grid.first[c], low), min(grid.last[c], high), matrix.slope[0, c]
        is_whole = last - first == grid.last[c] - grid.first[c]
        cost = box.whole[c]
        if not is_whole:
            cost = _cost(grid, matrix, c, cheapest_position(slope, first, last))
        extra = cost - least
        if extra > spare:
            box.extra[c] = np.inf
            continue
        low_cell, high_cell = min(low_cell, signed(c)), max(high_cell, signed(c))
        if abs(slope) * (last - first) > spare - extra:
            steps = int((spare - extra) / abs(slope))
            first, last = (first, first + steps) if slope < 0 else (last - steps, last)
        box.first[c], box.last[c], box.extra[c] = first, last, extra
    box.low_cell[a], box.high_cell[a] = low_cell, high_cell
    box.low[a], box.high[a] = box.first[low_cell], box.last[high_cell]


@helper
def price_literals(box: Box, outer: Ints, reach: Floats) -> None:
    """The extra cost of making each literal true. `outer` has the first box's ranges of cells."""
    mirror, axes = 2 * len(box.extra) - 1, len(box.low)
    for a in range(axes):
        own, low, high = box.point_cell[a], box.low_cell[a], box.high_cell[a]
        _fill(reach, outer[a], own, 0.0)
        _fill(reach, high + 1, outer[axes + a], np.inf)
        _fill(reach, mirror - outer[axes + a], mirror - own, 0.0)
        _fill(reach, mirror - low + 1, mirror - outer[a], np.inf)
        cheapest = np.inf
        for c in range(high, own, -1):
            cost = box.extra[unsigned(c)]
            cheapest = cost if cost < cheapest else cheapest
            reach[unsigned(c)] = cheapest + NUDGE
        cheapest = np.inf
        for c in range(low, own):
            cost = box.extra[unsigned(c)]
            cheapest = cost if cost < cheapest else cheapest
            reach[unsigned(mirror - c)] = cheapest + NUDGE


@inlined
def _fill(array: Floats, first: int, last: int, value: float) -> None:
    for i in range(unsigned(first), unsigned(last + 1)):
        array[i] = value


@helper
def separable_value(matrix: Matrix, box: Box, row: int) -> float:
    """A row's value at the box's point, trees left out."""
    total = 0.0
    for a in range(len(box.low)):
        c = box.point_cell[a]
        total += matrix.table[row, c] + matrix.slope[row, c] * box.point[a]
    return total


@helper
def margin(matrix: Matrix, box: Box, row: int, leaf_sizes: Floats) -> float:
    """By how much a row is loosened, so that rounding never closes a box."""
    size, has_trees = abs(matrix.rhs[row]), False
    for k in range(len(leaf_sizes)):
        size += abs(matrix.trees[row, k]) * leaf_sizes[k]
        has_trees |= matrix.trees[row, k] != 0
    for a in range(len(box.low)):
        largest = 0.0
        for c in range(box.low_cell[a], box.high_cell[a] + 1):
            if box.extra[c] < np.inf:
                farthest = max(-box.first[c], box.last[c])
                largest = max(
                    largest, abs(matrix.table[row, c]) + abs(matrix.slope[row, c]) * farthest
                )
        size += largest
    # A rule is a row of whole numbers, which a margin of 1 would let a plan break.
    return MARGIN * size if has_trees else min(MARGIN * size, max(0.25, 1e-14 * size))


@helper
def headroom(table: Floats, slope: Floats, need: float, box: Box, peak: Floats) -> float:
    """The most by which Σ (table + slope · position) can exceed `need` in the box."""
    for a in range(len(box.low)):
        best = -np.inf
        for c in cells_of(box, a):
            value = table[c] + slope[c] * (box.last[c] if slope[c] > 0 else box.first[c])
            value = value if box.extra[c] < np.inf else -np.inf
            best = value if value > best else best
        peak[a] = best
        need -= best
    return -need


@helper
def trim(table: Floats, slope: Floats, room: float, box: Box, peak: Floats) -> bool:
    """Cut off the ends of each axis that fall more than `room` below its peak. True if any did."""
    trimmed = False
    for a in range(len(box.low)):
        floor = peak[a] - room
        low = _first_above(table, slope, floor, box, box.low_cell[a], box.high_cell[a], 1)
        high = _first_above(table, slope, floor, box, box.high_cell[a], box.low_cell[a], -1)
        # Within a cell, two rows could shave single steps off each other for ever.
        worthwhile = (box.high[a] - box.low[a]) // 8
        if low > min(box.last[box.low_cell[a]], box.low[a] + worthwhile):
            box.low[a], trimmed = low, True
        if high < max(box.first[box.high_cell[a]], box.high[a] - worthwhile):
            box.high[a], trimmed = high, True
    return trimmed


@inlined
def _first_above(
    table: Floats, slope: Floats, floor: float, box: Box, begin: int, end: int, way: int
) -> int:
    """The first position at or above `floor`, going from cell `begin` to cell `end`."""
    for c in range(begin, end + way, way):
        if box.extra[c] == np.inf:
            continue
        near, far = (box.first[c], box.last[c]) if way > 0 else (box.last[c], box.first[c])
        short = floor - (table[c] + slope[c] * near)
        if short <= 0:
            return near
        if table[c] + slope[c] * far >= floor:
            return near + way * min(int(np.ceil(short / abs(slope[c]) - 1e-6)), abs(far - near))
    return box.first[begin] if way > 0 else box.last[begin]
