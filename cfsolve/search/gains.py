"""A separable bound G on what the live leaves can add to the value at a box's point.

A leaf's *gain* is its value less that of its tree's leaf at the box's point. For each tree we build
a staircase h along every *ray* (one direction of an ordered axis, or one cell of an unordered one)
so that the heights at the moves which a leaf needs add up to at least its gain:

1. a leaf that needs one move raises that move's height to its gain;
2. a leaf that needs several shares what those heights leave of its gain among its moves, in
   proportion to the squares of their costs.

With G = Σ over trees of h, no point x in the box gains more than Σ over axes of G(cell of x).
"""

from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.search.box import Box, Grid
from cfsolve.search.fold import Leaves
from cfsolve.search.jit import allocating, helper, inlined
from cfsolve.search.live import HEAD, LEAF, MOVES, SIZE, Live, Pool


class Stairs(NamedTuple):
    """One tree's staircases: for each ray, a linked list of the literals that have a height."""

    ray: Ints  # each literal's ray
    head: Ints
    link: Ints
    height: Floats
    single: Floats  # the height from step 1 alone
    touched: Ints
    moved: Ints  # one leaf's literals that need a move
    below: Floats  # and the height from step 1 at each
    rise: Floats  # Σ over trees of the step up at each literal


@allocating
def new_stairs(grid: Grid) -> Stairs:
    cells, axes = len(grid.axis), len(grid.unordered)
    ints, floats = np.empty((4, 2 * cells), np.int64), np.zeros((4, 2 * cells))
    for c in range(cells):
        a = grid.axis[c]
        ints[0, c] = 2 * axes + c if grid.unordered[a] else 2 * a
        ints[0, 2 * cells - 1 - c] = 2 * a + 1
    head = np.zeros(2 * axes + cells, np.int64)
    head[:] = -1
    return Stairs(
        ints[0], head, ints[1], floats[0], floats[1], ints[2], ints[3], floats[2], floats[3]
    )


@helper
def bound_gains(
    leaves: Leaves, value: Floats, pool: Pool, begin: int, live: Live, scenario: int, grid: Grid,
    box: Box, reach: Floats, stairs: Stairs, gain: Floats,
) -> None:  # fmt: skip
    """Fill `gain` with G for the cells of the box."""
    first = live.first[scenario]
    begin = live.end[first - 1] if first else begin
    for t in range(first, live.first[scenario + 1]):
        at_home, touched = value[live.home[t]], 0
        for several in (False, True):
            at, waiting = begin, False
            while at < live.end[t]:
                rise, moves = value[pool[at + LEAF]] - at_home, pool[at + MOVES]
                waiting |= (rise > 0) & (moves > 1)
                if (rise > 0) & ((moves > 1) == several):
                    touched = _cover(leaves, pool, at, rise, box, reach, stairs, touched)
                at += HEAD + pool[at + SIZE]
            if several or not waiting:
                break
            for i in range(touched):
                stairs.single[stairs.touched[i]] = stairs.height[stairs.touched[i]]
        _add_rises(stairs, touched)
        begin = live.end[t]
    _accumulate(grid, box, stairs.rise, gain)


@inlined
def _height(stairs: Stairs, heights: Floats, literal: int, nearer: int) -> float:
    """The highest step on a literal's ray, from the point out to `nearer` cells before it."""
    height, other = 0.0, stairs.head[stairs.ray[literal]]
    while other >= 0:
        if other <= literal - nearer:
            height = max(height, heights[other])
        other = stairs.link[other]
    return height


@inlined
def _cover(
    leaves: Leaves, pool: Pool, at: int, gain: float, box: Box, reach: Floats, stairs: Stairs,
    touched: int,
) -> int:  # fmt: skip
    """Raise the stairs until they cover the gain of the leaf whose record is at `at`."""
    first_set, moves, squares = 2 * len(box.extra), 0, 0.0
    for e in range(at + HEAD, at + HEAD + pool[at + SIZE]):
        stairs.moved[np.uint64(moves)] = pool[np.uint64(e)]
        moves += reach[pool[np.uint64(e)]] > 0
    for i in range(moves):
        literal = stairs.moved[i]
        is_step = moves > 1 and literal < first_set
        stairs.below[i] = _height(stairs, stairs.single, literal, 0) if is_step else 0.0
        gain, squares = gain - stairs.below[i], squares + reach[literal] * reach[literal]
    for i in range(moves if gain > 0 else 0):
        literal = stairs.moved[i]
        height = stairs.below[i] + gain * (reach[literal] * reach[literal] / squares)
        if literal < first_set:
            touched = _lift(stairs, literal, height, touched)
            continue
        a, offset = leaves.set_axis[literal - first_set], leaves.set_offset[literal - first_set]
        for c in range(box.low_cell[a], box.high_cell[a] + 1):
            if leaves.members[offset + c] and box.extra[c] < np.inf:
                touched = _lift(stairs, c, height, touched)
    return touched


@inlined
def _lift(stairs: Stairs, literal: int, height: float, touched: int) -> int:
    if height <= stairs.height[literal]:
        return touched
    if stairs.height[literal] == 0:
        ray = stairs.ray[literal]
        stairs.link[literal], stairs.head[ray] = stairs.head[ray], literal
        stairs.touched[touched], touched = literal, touched + 1
    stairs.height[literal] = height
    return touched


@inlined
def _add_rises(stairs: Stairs, touched: int) -> None:
    """Add one tree's steps to the total, and clear its stairs."""
    for i in range(touched):
        literal = stairs.touched[i]
        before = _height(stairs, stairs.height, literal, 1)
        stairs.rise[literal] += max(0.0, stairs.height[literal] - before)
    for i in range(touched):
        literal = stairs.touched[i]
        stairs.height[literal] = stairs.single[literal] = 0.0
        stairs.head[stairs.ray[literal]] = -1


@inlined
def _accumulate(grid: Grid, box: Box, rise: Floats, gain: Floats) -> None:
    mirror = len(rise) - 1
    for a in range(len(box.low)):
        own = box.point_cell[a]
        if grid.unordered[a]:
            for c in range(box.low_cell[a], box.high_cell[a] + 1):
                gain[c], rise[c] = rise[c], 0.0
            continue
        gain[own] = 0.0
        for c in range(own + 1, box.high_cell[a] + 1):
            gain[c], rise[c] = gain[c - 1] + rise[c], 0.0
        for c in range(own - 1, box.low_cell[a] - 1, -1):
            gain[c], rise[mirror - c] = gain[c + 1] + rise[mirror - c], 0.0
