"""The leaves that are still live in a box, and a separable bound G on what they can add.

A leaf's *gain* is its value less that of its tree's leaf at the box's point. For each tree we build
a staircase h along every *ray* (one direction of an ordered axis, or one cell of an unordered one)
so that the heights at the moves which a leaf needs add up to at least its gain:

1. a leaf that needs one move raises that move's height to its gain;
2. a leaf that needs several shares what those heights leave of its gain among its moves, in
   proportion to their cost.

With G = Σ over trees of h, no point x in the box gains more than Σ over axes of G(cell of x).
"""

from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.search.box import NUDGE, Box, Grid
from cfsolve.search.fold import Leaves
from cfsolve.search.jit import allocating, helper, inlined


class Live(NamedTuple):
    """The trees that still have a choice of leaves in the current box."""

    end: Ints  # where each one's leaves end in the pool
    home: Ints  # its leaf at the point
    cost: Floats  # for each leaf, the extra cost of reaching it
    moves: Ints  # and the number of moves that this takes


class Stairs(NamedTuple):
    """One tree's staircases: for each ray, a linked list of the literals that have a height."""

    ray: Ints  # each literal's ray
    head: Ints
    link: Ints
    height: Floats
    single: Floats  # the height from step 1 alone
    touched: Ints
    rise: Floats  # Σ over trees of the step up at each literal


@allocating
def new_stairs(grid: Grid) -> Stairs:
    cells, axes = len(grid.axis), len(grid.unordered)
    ints, floats = np.empty((3, 2 * cells), np.int64), np.zeros((3, 2 * cells))
    for c in range(cells):
        a = grid.axis[c]
        ints[0, c] = 2 * axes + c if grid.unordered[a] else 2 * a
        ints[0, 2 * cells - 1 - c] = 2 * a + 1
    head = np.zeros(2 * axes + cells, np.int64)
    head[:] = -1
    return Stairs(ints[0], head, ints[1], floats[0], floats[1], ints[2], floats[2])


@helper
def price_sets(leaves: Leaves, pool: Ints, begin: int, end: int, box: Box, reach: Floats) -> None:
    """The extra cost of entering each set of cells that the given leaves ask for."""
    first_set = 2 * len(box.extra)
    for i in range(begin, end):
        for e in range(leaves.begin[pool[i]], leaves.begin[pool[i] + 1]):
            s = leaves.literal[e] - first_set
            if s < 0:
                continue
            a, offset, cost = leaves.set_axis[s], leaves.set_offset[s], 0.0
            if not leaves.members[offset + box.point_cell[a]]:
                cost = np.inf
                for c in range(box.low_cell[a], box.high_cell[a] + 1):
                    if leaves.members[offset + c]:
                        cost = min(cost, box.extra[c] + NUDGE)
            reach[first_set + s] = cost


@helper
def keep_live(
    leaves: Leaves, value: Floats, pool: Ints, begin: int, end: int, reach: Floats, spare: float,
    live: Live, settled: Floats,
) -> int:  # fmt: skip
    """Copy the leaves of pool[begin:end] that are within `spare` to pool[end:], tree by tree.

    A tree that is left with one leaf goes into `settled` instead. Returns the number of others.
    """
    trees, out, i = 0, end, begin
    while i < end:
        tree, start, home = leaves.tree[pool[i]], out, -1
        while i < end and leaves.tree[pool[i]] == tree:
            leaf, cost, moves = pool[i], 0.0, 0
            for e in range(leaves.begin[leaf], leaves.begin[leaf + 1]):
                step = reach[np.uint64(leaves.literal[np.uint64(e)])]
                cost += step
                moves += step > 0
            pool[out], live.cost[leaf], live.moves[leaf] = leaf, cost, moves
            home = leaf if moves == 0 else home
            out += cost <= spare
            i += 1
        if out - start == 1:
            out = start
            for t in range(len(settled)):
                settled[t] += value[t, home]
        else:
            live.end[trees], live.home[trees] = out, home
            trees += 1
    return trees


@helper
def bound_gains(
    leaves: Leaves, value: Floats, pool: Ints, begin: int, live: Live, trees: int, grid: Grid,
    box: Box, reach: Floats, stairs: Stairs, gain: Floats,
) -> None:  # fmt: skip
    """Fill `gain` with G for the cells of the box."""
    for t in range(trees):
        at_home, touched = value[live.home[t]], 0
        for i in range(begin, live.end[t]):
            leaf = pool[i]
            if live.moves[leaf] == 1 and value[leaf] > at_home:
                touched = _raise(leaves, leaf, value[leaf] - at_home, live, box, reach, stairs, touched)
        for i in range(touched):
            stairs.single[stairs.touched[i]] = stairs.height[stairs.touched[i]]
        for i in range(begin, live.end[t]):
            leaf = pool[i]
            if live.moves[leaf] > 1 and value[leaf] > at_home:
                touched = _raise(leaves, leaf, value[leaf] - at_home, live, box, reach, stairs, touched)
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
def _raise(
    leaves: Leaves, leaf: int, gain: float, live: Live, box: Box, reach: Floats, stairs: Stairs,
    touched: int,
) -> int:  # fmt: skip
    """Raise the stairs until they cover one leaf's gain."""
    first_set = 2 * len(box.extra)
    if live.moves[leaf] > 1:
        for e in range(leaves.begin[leaf], leaves.begin[leaf + 1]):
            literal = leaves.literal[e]
            if reach[literal] > 0 and literal < first_set:
                gain -= _height(stairs, stairs.single, literal, 0)
        if gain <= 0:
            return touched
    for e in range(leaves.begin[leaf], leaves.begin[leaf + 1]):
        literal = leaves.literal[e]
        if reach[literal] == 0:
            continue
        share = gain * (reach[literal] / live.cost[leaf])
        if literal < first_set:
            touched = _lift(stairs, literal, share + _height(stairs, stairs.single, literal, 0), touched)
            continue
        a, offset = leaves.set_axis[literal - first_set], leaves.set_offset[literal - first_set]
        for c in range(box.low_cell[a], box.high_cell[a] + 1):
            if leaves.members[offset + c] and box.extra[c] < np.inf:
                touched = _lift(stairs, c, share, touched)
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
