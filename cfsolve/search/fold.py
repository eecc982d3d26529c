"""Walk the model's trees once a round, and keep the splits that a plan could take either way.

They go into a *pool*, as records of one width. Each tree's heading comes first, then all splits.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.search.box import NUDGE, Box, Grid, first_at_least
from cfsolve.search.jit import allocating, doubled, helper, inlined

Pool = NDArray[np.int32]
# A split has each of these for its left side, and then for its right. To take a side costs the
# price of its LITERAL, less that of the literal which it REPLACES on the path. A CHILD is the place
# of a split in the pool, or ~leaf.
LITERAL, REPLACES, CHILD, WIDTH = 0, 2, 4, 6
TREE, COUNT, ROOT = 2, 3, 4  # in a heading, whose literals are 0. The first has the COUNT of them.


class ForestArrays(NamedTuple):
    """A Forest's arrays."""

    roots: Ints
    feature: Ints
    cut: Ints
    gap_left: Bools
    subset: Ints
    subsets: Bools
    left: Ints
    right: Ints
    values: Floats
    sizes: Floats
    axis_of: Ints
    row_cell: Ints
    row_gap: Bools
    score_cells: Ints  # by scenario and cell
    depth: int


class Folded(NamedTuple):
    """Of T trees, tree t as scenario s reads it has the number s · T + t.

    With C cells, the literal 2C + s is set s: the cells of an unordered axis that a path allows.
    """

    pool: Pool
    leaves: Ints  # each one's node, and its scenario
    sets: Ints  # each one's axis, and an offset: it holds cell c if members[offset + c]
    members: Bools


class Path(NamedTuple):
    """From a root down to the current node."""

    last: Ints  # by axis and side, its last literal; on an unordered axis, side 0 has a set or -1
    trail: Ints  # for each of its splits: what it changed in `last`, and what was there before
    pending: Ints  # the far sides: node, place of its CHILD, trail's length, and change to `last`
    cost: Floats  # of each of those


RECORDS, LEAVES, SETS, MEMBERS = range(4)  # how much of each is used


@allocating
def fold(
    nodes: ForestArrays, grid: Grid, box: Box, reach: Floats, spare: float
) -> tuple[Folded, int]:
    """Also returns the length of the pool that is in use."""
    axes, room, used = len(box.low), nodes.depth + 2, np.zeros(4, np.int64)
    path = Path(
        np.zeros(2 * axes, np.int64), np.zeros((room, 2), np.int64), np.zeros((room, 5), np.int64),
        np.zeros(room),
    )  # fmt: skip
    for a in range(axes):
        path.last[2 * a] = -1 if grid.unordered[a] else 2 * len(box.extra) - 1 - box.high_cell[a]
        path.last[2 * a + 1] = box.low_cell[a]
    tree, trees = 0, len(nodes.roots) * len(nodes.score_cells) * (spare >= 0)
    pool, leaves = np.empty(WIDTH * (8192 + trees), np.int32), np.empty((8192 + trees, 2), np.int64)
    pool[COUNT], used[RECORDS] = trees, WIDTH * trees
    sets, members = np.empty((2 * len(leaves), 2), np.int64), np.empty(65536, np.bool_)
    while tree < trees:
        folded, before = Folded(pool, leaves, sets, members), (used[0], used[1], used[2], used[3])
        if _fold_tree(nodes, grid, box, reach, spare, tree, path, folded, used):
            tree += 1
            continue
        if used[MEMBERS] + 2 * len(box.extra) > len(members):
            members = doubled(members)
        else:
            pool, leaves, sets = doubled(pool), doubled(leaves), doubled(sets)
        used[0], used[1], used[2], used[3] = before
    return Folded(pool, leaves[: used[LEAVES]], sets[: used[SETS]], members), used[RECORDS]


@inlined
def _fold_tree(
    nodes: ForestArrays, grid: Grid, box: Box, reach: Floats, spare: float, tree: int, path: Path,
    folded: Folded, used: Ints,
) -> bool:  # fmt: skip
    """Depth first, and the cheaper side first. False if there is no room."""
    pool, heading, scenario = folded.pool, WIDTH * tree, tree // len(nodes.roots)
    score_cell, node = nodes.score_cells[scenario], nodes.roots[tree - scenario * len(nodes.roots)]
    slot, out, cost, length, waiting = heading + ROOT, used[RECORDS], 0.0, 0, 0
    while out + WIDTH <= len(pool) and used[MEMBERS] + 2 * len(box.extra) <= len(folded.members):
        node = _next_choice(nodes, grid, score_cell, path.last, node)
        if nodes.feature[node] >= 0:
            a = nodes.axis_of[nodes.feature[node]]
            if grid.unordered[a]:
                near, step = _split_set(nodes, box, score_cell, path, node, folded, used, out)
            else:
                near, step = _split_range(nodes, reach, score_cell, path, node, pool, out)
            if cost + step <= spare:
                is_ordered, far, pending = not grid.unordered[a], 1 - near, path.pending
                pending[waiting, 0] = nodes.right[node] if far else nodes.left[node]
                pending[waiting, 1], pending[waiting, 2] = out + CHILD + far, length
                pending[waiting, 3], pending[waiting, 4] = 2 * a + far * is_ordered, pool[out + far]
                path.cost[waiting], waiting = cost + step, waiting + 1
                length = _extend(path, length, 2 * a + near * is_ordered, pool[out + near])
                used[SETS] += 2 * (not is_ordered)
                used[MEMBERS] += 2 * (not is_ordered) * (box.high_cell[a] - box.low_cell[a] + 1)
                pool[slot], slot, out = out, out + CHILD + near, out + WIDTH
            node = nodes.right[node] if near else nodes.left[node]
            continue
        folded.leaves[used[LEAVES], 0], folded.leaves[used[LEAVES], 1] = node, scenario
        pool[slot], used[LEAVES], waiting = ~used[LEAVES], used[LEAVES] + 1, waiting - 1
        if waiting < 0:
            pool[heading], pool[heading + 1], used[RECORDS] = 0, 0, out
            pool[heading + TREE] = tree
            break
        node, slot, cost = path.pending[waiting, 0], path.pending[waiting, 1], path.cost[waiting]
        length = _shorten(path, length, path.pending[waiting, 2])
        length = _extend(path, length, path.pending[waiting, 3], path.pending[waiting, 4])
    _shorten(path, length, 0)
    return waiting < 0


@inlined
def _extend(path: Path, length: int, at: int, literal: int) -> int:
    path.trail[length, 0], path.trail[length, 1], path.last[at] = at, path.last[at], literal
    return length + 1


@inlined
def _shorten(path: Path, length: int, to: int) -> int:
    for i in range(length - 1, to - 1, -1):
        path.last[path.trail[i, 0]] = path.trail[i, 1]
    return to


@inlined
def _sends_left(nodes: ForestArrays, node: int, score_cell: int) -> bool:
    if nodes.subset[node] >= 0:
        return nodes.subsets[nodes.subset[node] + score_cell]
    return score_cell <= nodes.cut[node]


@inlined
def _next_choice(nodes: ForestArrays, grid: Grid, score_cell: Ints, last: Ints, node: int) -> int:
    """Go down past the splits that fixed features or the path decide."""
    while nodes.feature[node] >= 0:
        j = nodes.feature[node]
        a = nodes.axis_of[j]
        if a < 0 and nodes.row_gap[j] and nodes.subset[node] < 0:
            left = nodes.gap_left[node]
        elif a < 0:
            left = _sends_left(nodes, node, nodes.row_cell[j])
        elif grid.unordered[a]:
            break
        else:
            left = score_cell[last[2 * a + 1]] <= nodes.cut[node]
            if left and score_cell[2 * len(score_cell) - 1 - last[2 * a]] > nodes.cut[node]:
                break
        node = nodes.left[node] if left else nodes.right[node]
    return node


@inlined
def _split_range(
    nodes: ForestArrays, reach: Floats, score_cell: Ints, path: Path, node: int, pool: Pool, at: int
) -> tuple[int, float]:
    """Write a split's literals. Returns its cheaper side, and what the other costs beyond that."""
    a, mirror = nodes.axis_of[nodes.feature[node]], 2 * len(score_cell) - 1
    down, up = path.last[2 * a], path.last[2 * a + 1]
    right = first_at_least(score_cell, up, mirror - down, nodes.cut[node] + 1)
    pool[at + LITERAL], pool[at + LITERAL + 1] = mirror - right + 1, right
    pool[at + REPLACES], pool[at + REPLACES + 1] = down, up
    near = int(reach[right] == 0)
    return near, reach[pool[at + LITERAL + 1 - near]] - reach[pool[at + REPLACES + 1 - near]]


@helper
def _split_set(
    nodes: ForestArrays, box: Box, score_cell: Ints, path: Path, node: int, folded: Folded,
    used: Ints, at: int,
) -> tuple[int, float]:  # fmt: skip
    """The same on an unordered axis. Its two sets follow the last that is used."""
    a, first_set = nodes.axis_of[nodes.feature[node]], 2 * len(score_cell)
    low, high, whole = box.low_cell[a], box.high_cell[a], path.last[2 * a] - first_set
    for side in range(2):
        s, offset = used[SETS] + side, used[MEMBERS] + side * (high - low + 1) - low
        folded.sets[s, 0], folded.sets[s, 1] = a, offset
        folded.pool[at + LITERAL + side] = folded.pool[at + REPLACES + 1 - side] = first_set + s
        for c in range(low, high + 1):
            is_open = whole < 0 or folded.members[folded.sets[whole, 1] + c]
            folded.members[offset + c] = is_open and _sends_left(nodes, node, score_cell[c]) != side
    left, right = set_price(folded, box, used[SETS]), set_price(folded, box, used[SETS] + 1)
    return int(right < left), abs(right - left)


@inlined
def set_price(folded: Folded, box: Box, s: int) -> float:
    """The extra cost of entering a set of cells."""
    a, offset, cost = folded.sets[s, 0], folded.sets[s, 1], np.inf
    if folded.members[offset + box.point_cell[a]]:
        return 0.0
    for c in range(box.low_cell[a], box.high_cell[a] + 1):
        if folded.members[offset + c]:
            cost = min(cost, box.extra[c] + NUDGE)
    return cost
