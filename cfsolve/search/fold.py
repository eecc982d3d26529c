"""Walk the trees once a round, and list the leaves that are within the cost limit."""

from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.search.box import Box, Grid, first_at_least
from cfsolve.search.jit import allocating, helper, inlined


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


class Leaves(NamedTuple):
    """Leaves in tree order. A literal from 2C up is a set of cells on an unordered axis.

    Of T trees, tree t as scenario s reads it has the number s · T + t.
    """

    tree: Ints
    node: Ints
    begin: Ints  # leaf i has the literals literal[begin[i] : begin[i + 1]]
    literal: Ints
    set_axis: Ints
    set_offset: Ints  # set s holds cell c if members[set_offset[s] + c]
    members: Ints


class Path(NamedTuple):
    """What the splits from a root down to the current node ask of each axis."""

    low: Ints  # cells, on ordered axes
    high: Ints
    bans: Ints  # on unordered axes, how many of the splits rule out each cell
    cost: Floats
    trail: Ints  # for each split: node, went left, and the axis's low and high before it
    trail_cost: Floats
    score_cell: Ints  # in the scenario at hand


@allocating
def fold(nodes: ForestArrays, grid: Grid, box: Box, reach: Floats, spare: float) -> Leaves:
    axes, room = len(box.low), nodes.depth + 2
    path = Path(
        box.low_cell.copy(), box.high_cell.copy(), np.zeros(len(box.extra), np.int64),
        np.zeros(axes), np.zeros((room, 4), np.int64), np.zeros(room),
        np.zeros(len(box.extra), np.int64),
    )  # fmt: skip
    pending = np.zeros((room, 3), np.int64)  # split, goes left, length of the trail
    pending_cost, seen = np.zeros(room), np.zeros(axes, np.int64)
    leaves = _empty_leaves(4096, 16384, 4096)
    used = np.zeros(4, np.int64)  # leaves, literals, sets, members
    trees = len(nodes.roots) * len(nodes.score_cells)
    tree = 0 if spare >= 0 else trees
    while tree < trees:
        tree = _walk(
            nodes, grid, box, reach, spare, tree, path, pending, pending_cost, seen, leaves, used
        )
        if tree < trees:
            leaves = _grown(leaves, used)
    return Leaves(
        leaves.tree[: used[0]], leaves.node[: used[0]], leaves.begin, leaves.literal,
        leaves.set_axis[: used[2]], leaves.set_offset, leaves.members,
    )  # fmt: skip


@allocating
def _empty_leaves(leaves: int, literals: int, members: int) -> Leaves:
    by_leaf, by_literal = np.empty((3, leaves), np.int64), np.empty((3, literals), np.int64)
    by_leaf[2, 0] = 0
    return Leaves(
        by_leaf[0], by_leaf[1], by_leaf[2], by_literal[0], by_literal[1], by_literal[2],
        np.empty(members, np.int64),
    )  # fmt: skip


@allocating
def _grown(old: Leaves, used: Ints) -> Leaves:
    new = _empty_leaves(4 * len(old.tree), 4 * len(old.literal), 4 * len(old.members))
    for i in range(used[0]):
        new.tree[i], new.node[i], new.begin[i + 1] = old.tree[i], old.node[i], old.begin[i + 1]
    for i in range(used[1]):
        new.literal[i] = old.literal[i]
    for i in range(used[2]):
        new.set_axis[i], new.set_offset[i] = old.set_axis[i], old.set_offset[i]
    for i in range(used[3]):
        new.members[i] = old.members[i]
    return new


@helper
def _walk(
    nodes: ForestArrays, grid: Grid, box: Box, reach: Floats, spare: float, first_tree: int,
    path: Path, pending: Ints, pending_cost: Floats, seen: Ints, leaves: Leaves, used: Ints,
) -> int:  # fmt: skip
    """Walk trees until `leaves` is full. Returns the first tree that is not listed."""
    count = len(nodes.roots)
    for tree in range(first_tree, count * len(nodes.score_cells)):
        for c in range(len(path.score_cell) if tree % count == 0 else 0):
            path.score_cell[c] = nodes.score_cells[tree // count, c]
        before = used[0], used[1], used[2], used[3]
        node, cost, length, waiting, fits = nodes.roots[tree % count], 0.0, 0, 0, True
        while True:
            if cost <= spare:
                node = _next_choice(nodes, grid, path, node)
                if nodes.feature[node] < 0:
                    fits = _list_leaf(
                        nodes, grid, box, path, length, seen, leaves, used, tree, node
                    )
                else:
                    for goes_left in range(2):
                        pending[waiting, 0], pending[waiting, 1] = node, goes_left
                        pending[waiting, 2], pending_cost[waiting] = length, cost
                        waiting += 1
            waiting -= 1
            done = waiting < 0 or not fits
            while length > (0 if done else pending[waiting, 2]):
                length -= 1
                _undo(nodes, grid, box, path, length)
            if done:
                break
            split, goes_left = pending[waiting, 0], pending[waiting, 1]
            cost = pending_cost[waiting] + _take(
                nodes, grid, box, reach, path, length, split, goes_left
            )
            node, length = nodes.left[split] if goes_left else nodes.right[split], length + 1
        if not fits:
            used[0], used[1], used[2], used[3] = before
            return tree
    return count * len(nodes.score_cells)


@inlined
def _sends_left(nodes: ForestArrays, node: int, score_cell: int) -> bool:
    if nodes.subset[node] >= 0:
        return nodes.subsets[nodes.subset[node] + score_cell]
    return score_cell <= nodes.cut[node]


@inlined
def _next_choice(nodes: ForestArrays, grid: Grid, path: Path, node: int) -> int:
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
            left = path.score_cell[path.low[a]] <= nodes.cut[node]
            if left and path.score_cell[path.high[a]] > nodes.cut[node]:
                break
        node = nodes.left[node] if left else nodes.right[node]
    return node


@inlined
def _take(
    nodes: ForestArrays,
    grid: Grid,
    box: Box,
    reach: Floats,
    path: Path,
    i: int,
    split: int,
    left: int,
) -> float:
    """Make one side of a split the path's i-th step. Returns the cost that this adds."""
    a = nodes.axis_of[nodes.feature[split]]
    path.trail[i, 0], path.trail[i, 1] = split, left
    path.trail[i, 2], path.trail[i, 3], path.trail_cost[i] = path.low[a], path.high[a], path.cost[a]
    if grid.unordered[a]:
        cost = np.inf
        for c in range(box.low_cell[a], box.high_cell[a] + 1):
            path.bans[c] += _sends_left(nodes, split, path.score_cell[c]) != left
            if path.bans[c] == 0:
                cost = min(cost, box.extra[c])
    else:
        right = first_at_least(path.score_cell, path.low[a], path.high[a], nodes.cut[split] + 1)
        if left:
            path.high[a] = right - 1
        else:
            path.low[a] = right
        cost = reach[path.low[a]] + reach[2 * len(box.extra) - 1 - path.high[a]]
    path.cost[a] = cost
    return cost - path.trail_cost[i]


@inlined
def _undo(nodes: ForestArrays, grid: Grid, box: Box, path: Path, i: int) -> None:
    split, left = path.trail[i, 0], path.trail[i, 1]
    a = nodes.axis_of[nodes.feature[split]]
    path.low[a], path.high[a], path.cost[a] = path.trail[i, 2], path.trail[i, 3], path.trail_cost[i]
    if grid.unordered[a]:
        for c in range(box.low_cell[a], box.high_cell[a] + 1):
            path.bans[c] -= _sends_left(nodes, split, path.score_cell[c]) != left


@inlined
def _list_leaf(
    nodes: ForestArrays, grid: Grid, box: Box, path: Path, length: int, seen: Ints, leaves: Leaves,
    used: Ints, tree: int, node: int,
) -> bool:  # fmt: skip
    """Add a leaf with one condition for each axis on its path. False if there is no room."""
    if used[0] + 2 > len(leaves.tree) or used[1] + 2 * length > len(leaves.literal):
        return False
    cells, count = len(box.extra), used[1]
    for i in range(length):
        seen[nodes.axis_of[nodes.feature[path.trail[i, 0]]]] = 0
    for i in range(length):
        a = nodes.axis_of[nodes.feature[path.trail[i, 0]]]
        if seen[a]:
            continue
        seen[a], low, high = 1, box.low_cell[a], box.high_cell[a]
        if path.low[a] > low:
            leaves.literal[count], count = path.low[a], count + 1
        if path.high[a] < high:
            leaves.literal[count], count = 2 * cells - 1 - path.high[a], count + 1
        if grid.unordered[a]:
            if used[3] + high - low >= len(leaves.members):
                return False
            leaves.literal[count], count = 2 * cells + used[2], count + 1
            leaves.set_axis[used[2]], leaves.set_offset[used[2]] = a, used[3] - low
            for c in range(low, high + 1):
                leaves.members[used[3] + c - low] = path.bans[c] == 0
            used[2], used[3] = used[2] + 1, used[3] + high - low + 1
    leaves.tree[used[0]], leaves.node[used[0]], leaves.begin[used[0] + 1] = tree, node, count
    used[0], used[1] = used[0] + 1, count
    return True
