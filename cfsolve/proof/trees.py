"""The leaves that a box can reach, and a separable bound on what they add."""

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
    member: Bools  # (nodes, unordered axes, cells): on those axes, any set of cells

    def __getitem__(self, chosen: Ints | Bools) -> "Regions":
        return Regions(*(array[chosen] for array in vars(self).values()))


def move_costs(regions: Regions, view: View, unordered: Ints) -> tuple[Floats, Bools]:
    """For each node and axis: a lower bound on the extra cost, and whether the point must move."""
    axes, own = np.arange(len(view.own)), view.own
    from_here_up = np.minimum.accumulate(view.extra[:, ::-1], axis=1)[:, ::-1]
    from_here_down = np.minimum.accumulate(view.extra, axis=1)
    offset = axes * view.extra.shape[1]
    costs = np.maximum(
        from_here_up.take(regions.low + offset), from_here_down.take(regions.high + offset)
    )
    moved = (regions.low > own) | (regions.high < own)
    if unordered.size:
        extra = view.extra[unordered, : regions.member.shape[2]]
        costs[:, unordered] = np.where(regions.member, extra, np.inf).min(axis=2)
        moved[:, unordered] = ~regions.member[:, np.arange(len(unordered)), own[unordered]]
    return costs, moved


def reachable_leaves(forest: Forest, grid: Inequalities, view: View, scenario: int) -> Regions:
    """Go down all trees a level at a time, leaving out only what costs more than the limit."""
    trees, unordered = forest.trees, np.flatnonzero(forest.unordered)
    count, width = len(trees.roots), int(grid.count[unordered].max(initial=0))
    high = np.tile(grid.count - 1, (count, 1))
    member = np.ones((count, len(unordered), width), dtype=bool)
    level, leaves = Regions(np.arange(count), trees.roots.copy(), 0 * high, high, member), []
    while len(level.node):
        is_leaf = trees.feature[level.node] < 0
        leaves.append(level[is_leaf])
        level = _children(forest, grid, level[~is_leaf], scenario)
        level = level[move_costs(level, view, unordered)[0].sum(axis=1) <= view.spare]
    arrays = zip(*(vars(each).values() for each in [*leaves, level]), strict=True)
    return Regions(*map(np.concatenate, arrays))


def _children(forest: Forest, grid: Inequalities, splits: Regions, scenario: int) -> Regions:
    trees, count, unordered = forest.trees, len(splits.node), np.flatnonzero(forest.unordered)
    both = splits[np.tile(np.arange(count), 2)]
    node, is_left = both.node.copy(), np.arange(2 * count) < count
    both.node[:] = np.where(is_left, trees.left[node], trees.right[node])
    feature = trees.feature[node]
    axis = forest.axis_of[feature]
    possible = np.ones(2 * count, dtype=bool)

    i = np.flatnonzero(axis < 0)  # a feature that cannot move takes the row's own way
    row_left = trees.goes_left(node[i], forest.row_cell[feature[i]], forest.row_gap[feature[i]])
    possible[i] = row_left == is_left[i]
    for a in np.unique(axis[axis >= 0]).tolist():
        i, cells = np.flatnonzero(axis == a), grid.score_cells[scenario, a, : grid.count[a]]
        if forest.unordered[a]:
            nodes, tiled = np.repeat(node[i], len(cells)), np.tile(cells, len(i))
            left = trees.goes_left(nodes, tiled, np.zeros(len(nodes), dtype=bool))
            side = left.reshape(len(i), -1) == is_left[i, None]
            both.member[i, unordered.searchsorted(a), : len(cells)] &= side
            continue
        first_right = cells.searchsorted(trees.cut[node[i]], side="right")
        both.high[i, a] = np.minimum(
            both.high[i, a], np.where(is_left[i], first_right - 1, len(cells))
        )
        both.low[i, a] = np.maximum(both.low[i, a], np.where(is_left[i], 0, first_right))
        possible[i] = both.low[i, a] <= both.high[i, a]
    return both[possible]


def stairs(
    leaves: Regions, value: Floats, costs: Floats, moved: Bools, view: View, forest: Forest
) -> tuple[float, Floats]:
    """The trees' sum at the box's point, and G ≥ 0: no point adds more than Σ_axes G[axis, cell].

    In each tree, each move that a leaf needs gets a height, and those add up to at least the
    leaf's gain. A point in that leaf has gone at least that far along each of those rays, so the
    running maximum of the heights along each ray covers it. How gains are shared among moves
    affects only how tight the bound is.
    """
    at_point = ~moved.any(axis=1)
    home = np.zeros(len(forest.trees.roots))
    home[leaves.tree[at_point]] = value[at_point]
    gain = value - home[leaves.tree]
    leaf, axis = np.nonzero(moved & (gain > 0)[:, None])
    share = (costs[leaf, axis] + 1e-13) ** 2
    share /= np.bincount(leaf, share, len(gain))[leaf]
    is_single = np.bincount(leaf, minlength=len(gain))[leaf] == 1

    bound, width = np.zeros(view.extra.shape), view.extra.shape[1]
    on_ray = ~forest.unordered[axis]
    i, a = leaf[on_ray], axis[on_ray]
    is_up = leaves.low[i, a] > view.own[a]
    cell = np.where(is_up, leaves.low[i, a], leaves.high[i, a])
    ray = (leaves.tree[i] * len(view.own) + a) * 2 + is_up
    order = np.argsort((ray * width + np.abs(cell - view.own[a])) * 2 + ~is_single[on_ray])
    i, a, cell, ray = i[order], a[order], cell[order], ray[order]
    # Leaves that need one move set the first heights; the others share out what those leave.
    single = _running_max(ray, np.where(is_single[on_ray][order], gain[i], 0.0))
    rest = np.maximum(gain - np.bincount(i, single, len(gain)), 0.0)
    height = _running_max(ray, single + rest[i] * share[on_ray][order])
    rise = height - np.where(np.diff(ray, prepend=-1) == 0, np.roll(height, 1), 0.0)
    rises = np.bincount(a * width + cell, rise, bound.size).reshape(bound.shape)
    is_above = np.arange(width) > view.own[:, None]
    bound += np.cumsum(rises * is_above, axis=1)
    bound += np.cumsum((rises * ~is_above)[:, ::-1], axis=1)[:, ::-1]

    for slot, own_axis in enumerate(
        np.flatnonzero(forest.unordered)
    ):  # each cell is a ray of its own
        i, heights = leaf[axis == own_axis], np.zeros((len(home), leaves.member.shape[2]))
        needed = (rest[i] * share[axis == own_axis])[:, None] * leaves.member[i, slot]
        np.maximum.at(heights, leaves.tree[i], needed)
        bound[own_axis, : heights.shape[1]] = heights.sum(axis=0)
    return float(home.sum()), bound


def _running_max(groups: Ints, values: Floats) -> Floats:
    """Within each run of ascending `groups`. Complex numbers compare by their real part first."""
    return np.maximum.accumulate(groups + 1j * values).imag


# By the names that proofs give them. Stored proofs rely on each, so a better one gets a new name.
BOUNDS = {"stairs": stairs}
