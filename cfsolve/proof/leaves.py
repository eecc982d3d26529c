"""The leaves that a box can reach within the cost limit, and what reaching each one takes."""

from dataclasses import dataclass

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.problem.forest import Forest
from cfsolve.proof.boxes import Inequalities, View


@dataclass(frozen=True)
class Regions:
    """Nodes of the trees, each with the cells that lead to it."""

    tree: Ints
    node: Ints
    low: Ints  # (nodes, axes): a range of cells
    high: Ints
    depth: Ints  # (nodes, 2, axes): of the splits that set those two ends
    member: Bools  # (nodes, unordered axes, cells): on those axes, any set of cells

    def __getitem__(self, chosen: Ints) -> Regions:
        return Regions(*(array.take(chosen, axis=0) for array in vars(self).values()))


def cheapest_beyond(extra: Floats) -> tuple[Floats, Floats]:
    """For each cell, the least extra cost from there up, and from there down."""
    from_here_up = np.minimum.accumulate(extra[..., ::-1], axis=-1)[..., ::-1]
    return from_here_up, np.minimum.accumulate(extra, axis=-1)


def within_reach(regions: Regions, view: View, unordered: Ints) -> Regions:
    """Leave out only what costs more than the limit, in the view's one box."""
    (extra,), (spare,) = view.extra, view.spare
    up, down = cheapest_beyond(extra)
    offset = np.arange(len(extra)) * extra.shape[1]
    costs = np.maximum(up.take(regions.low + offset), down.take(regions.high + offset))
    if unordered.size:
        levels = extra[unordered, : regions.member.shape[2]]
        costs[:, unordered] = np.where(regions.member, levels, np.inf).min(axis=2)
    return regions[np.flatnonzero(np.einsum("na->n", costs) <= spare)]


def reachable_leaves(forest: Forest, grid: Inequalities, view: View, scenario: int) -> Regions:
    """Go down all trees a level at a time."""
    trees, unordered = forest.trees, np.flatnonzero(forest.unordered)
    count, width = len(trees.roots), int(grid.count[unordered].max(initial=0))
    high = np.tile(grid.count - 1, (count, 1))
    depth = np.zeros((count, 2, len(grid.count)), dtype=int)
    member = np.ones((count, len(unordered), width), dtype=bool)
    level, leaves = Regions(np.arange(count), trees.roots.copy(), 0 * high, high, depth, member), []
    while len(level.node):
        _pass_fixed_splits(forest, level.node)
        is_leaf = trees.feature[level.node] < 0
        leaves.append(level[np.flatnonzero(is_leaf)])
        both = level[np.tile(np.flatnonzero(~is_leaf), 2)]
        level = _children(forest, grid, both, scenario, len(leaves))
        level = within_reach(level, view, unordered)
    arrays = zip(*(vars(each).values() for each in [*leaves, level]), strict=True)
    return Regions(*map(np.concatenate, arrays))


def _pass_fixed_splits(forest: Forest, nodes: Ints) -> None:
    """A feature that cannot move takes the row's own way."""
    trees, i = forest.trees, np.arange(len(nodes))
    while True:
        feature = trees.feature[nodes[i]]
        is_fixed = (feature >= 0) & (forest.axis_of[feature] < 0)
        i, feature = i[is_fixed], feature[is_fixed]
        if not i.size:
            return
        left = trees.goes_left(nodes[i], forest.row_cell[feature], forest.row_gap[feature])
        nodes[i] = np.where(left, trees.left[nodes[i]], trees.right[nodes[i]])


def _children(
    forest: Forest, grid: Inequalities, both: Regions, scenario: int, depth: int
) -> Regions:
    """`both` lists the splits twice. The first half goes left, and the second right."""
    trees, node, read_at = forest.trees, both.node.copy(), grid.score_cells[scenario]
    is_left, axis = 2 * np.arange(len(node)) < len(node), forest.axis_of[trees.feature[node]]
    both.node[:] = np.where(is_left, trees.left[node], trees.right[node])
    for slot, a in enumerate(np.flatnonzero(forest.unordered).tolist()):
        i, cells = np.flatnonzero(axis == a), read_at[a, : grid.count[a]]
        nodes, tiled = np.repeat(node[i], len(cells)), np.tile(cells, len(i))
        left = trees.goes_left(nodes, tiled, np.zeros(len(nodes), dtype=bool))
        both.member[i, slot, : len(cells)] &= left.reshape(-1, len(cells)) == is_left[i, None]

    i = np.flatnonzero(~forest.unordered[axis])
    own, is_left, width = axis[i], is_left[i], read_at.shape[1]
    # Laid end to end, the ordered axes' cells ascend, and one search serves them all.
    apart = np.arange(len(read_at)) << 40
    ascending = (read_at * ~forest.unordered[:, None] + apart[:, None]).ravel()
    first_right = ascending.searchsorted(trees.cut[node[i]] + apart[own], "right") - own * width
    high = np.minimum(both.high[i, own], np.where(is_left, first_right - 1, width))
    low = np.maximum(both.low[i, own], np.where(is_left, 0, first_right))
    is_tighter = (low > both.low[i, own]) | (high < both.high[i, own])
    both.depth[i[is_tighter], 1 * is_left[is_tighter], own[is_tighter]] = depth
    both.low[i, own], both.high[i, own] = low, high
    return both[np.delete(np.arange(len(node)), i[low > high])]
