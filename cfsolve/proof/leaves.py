"""The leaves that a box can reach within the cost limit, and the conditions that lead to each."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.problem.forest import Forest
from cfsolve.proof.boxes import Grid, View


@dataclass(frozen=True)
class Leaves:
    """Leaves in their trees' order. A point is in a leaf if all of the leaf's conditions hold.

    A condition is a literal of the grid, at most one on each ray, or a set of the cells of one
    unordered axis. The sets are numbered on from the literals.
    """

    tree: Ints
    node: Ints
    leaf: Ints  # from here on by condition, and ascending in this
    literal: Ints
    depth: Ints  # of the split that made it; 0 for a set
    sets: Bools  # (sets, cells of unordered axes)

    @property
    def size(self) -> int:
        """In proportion to the memory that each box takes."""
        on_sets = np.count_nonzero(self.depth == 0) * self.sets.shape[1]
        return len(self.node) + len(self.leaf) // 4 + int(on_sets) // 16 + self.sets.size // 4

    def prices(self, view: View) -> Floats:
        """For each literal and set, the least extra cost of a cell in which it holds."""
        extra = view.extra[:, None, view.grid.unordered]
        of_sets = np.where(self.sets, extra, np.inf).min(axis=2, initial=np.inf)
        return np.concatenate([view.prices(), of_sets], axis=1)

    def within(self, hull: View) -> Leaves:
        """Those that one box can reach, stated on the cells of its span."""
        grid, span, (price,), (spare,) = hull.grid, hull.span, self.prices(hull), hull.spare
        is_live = np.bincount(self.leaf, price.take(self.literal), len(self.node)) <= spare
        live, kept = np.flatnonzero(is_live), is_live.take(self.leaf)
        stays = np.concatenate([span, span[::-1], np.zeros(len(self.sets), dtype=bool)])
        stays[self.literal[kept & (self.depth == 0)]] = True
        # A literal becomes the next that stays. That is on its ray, or its price would be infinite.
        new, literals = stays.cumsum() - stays, len(grid.ray)
        can_fail = np.append(new[:literals] > new[grid.ray_start[grid.ray]], stays[literals:])
        i = np.flatnonzero(kept & can_fail.take(self.literal))
        return Leaves(
            tree=self.tree.take(live),
            node=self.node.take(live),
            leaf=(is_live.cumsum() - 1).take(self.leaf.take(i)),
            literal=new.take(self.literal.take(i)),
            depth=self.depth.take(i),
            sets=self.sets[stays[literals:]][:, span[grid.unordered]],
        )


class _Nodes(NamedTuple):
    """Nodes of the trees, each with the cells that lead to it."""

    tree: Ints
    node: Ints
    place: Floats  # from 0 at the left of its tree to 1 at the right; only for speed
    literal: NDArray[np.int32]  # (nodes, rays)
    depth: NDArray[np.int32]  # of the splits that set those
    member: Bools  # (nodes, cells of unordered axes)

    def take(self, chosen: Ints) -> _Nodes:
        return _Nodes._make(array.take(chosen, axis=0) for array in self)


def reachable_leaves(forest: Forest, view: View, read_at: Ints) -> Leaves:
    """Go down all trees a level at a time, in the view's one box.

    `read_at` has the Score's cell that the trees read in each cell of the grid.
    """
    trees, grid, (price,), (spare,) = forest.trees, view.grid, view.prices(), view.spare
    count, extra = len(trees.roots), view.extra[0, grid.unordered]
    literal = np.tile(grid.ray_start[:-1].astype(np.int32), (count, 1))
    member = np.ones((count, len(extra)), dtype=bool)
    level = _Nodes(
        np.arange(count), trees.roots.copy(), np.zeros(count), literal, 0 * literal, member
    )
    found = []
    while len(level.node):
        _pass_fixed_splits(forest, level.node)
        is_leaf = trees.feature[level.node] < 0
        found.append(level.take(np.flatnonzero(is_leaf)))
        level = level.take(np.flatnonzero(~is_leaf).repeat(2))
        is_empty = _descend(forest, grid, level, read_at, len(found))
        cost = np.einsum("nr->n", price.take(level.literal))
        for _, columns in _unordered_axes(forest, grid):
            cost += np.where(level.member[:, columns], extra[columns], np.inf).min(axis=1)
        level = level.take(np.flatnonzero((cost <= spare) & ~is_empty))
    leaves = _Nodes._make(map(np.concatenate, zip(*found, level, strict=True)))
    return _listed(forest, grid, leaves.take(np.argsort(leaves.tree + leaves.place / 2)))


def _unordered_axes(forest: Forest, grid: Grid) -> list[tuple[int, slice]]:
    """Each with its columns of `member`."""
    axes = np.flatnonzero(forest.unordered)
    ends = zip(axes.tolist(), grid.count[axes].cumsum().tolist(), strict=True)
    return [(a, slice(end - grid.count[a], end)) for a, end in ends]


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


def _descend(forest: Forest, grid: Grid, both: _Nodes, read_at: Ints, depth: int) -> Bools:
    """`both` lists each split twice, and becomes its children. Returns which have no range."""
    trees, node = forest.trees, both.node.copy()
    is_left, axis = np.arange(len(node)) & 1 == 0, forest.axis_of[trees.feature[node]]
    both.node[:] = np.where(is_left, trees.left[node], trees.right[node])
    both.place[1::2] += 0.5**depth
    for a, columns in _unordered_axes(forest, grid):
        i, cells = np.flatnonzero(axis == a), read_at[grid.axis == a]
        nodes, tiled = np.repeat(node[i], len(cells)), np.tile(cells, len(i))
        left = trees.goes_left(nodes, tiled, np.zeros(len(nodes), dtype=bool))
        both.member[i, columns] &= left.reshape(-1, len(cells)) == is_left[i, None]

    i = np.flatnonzero(~forest.unordered[axis])
    axis, is_left, rays = axis[i], is_left[i], both.literal.shape[1]
    # Laid end to end, the ordered axes' cells ascend, and one search serves them all.
    ascending = read_at * ~grid.unordered + (grid.axis << 40)
    first_right = ascending.searchsorted(trees.cut[node[i]] + (axis << 40), "right")
    ray = np.where(is_left, rays - 1 - axis, axis)
    literal = np.where(is_left, grid.mirror(first_right - 1), first_right)
    is_empty = np.zeros(len(node), dtype=bool)
    is_empty[i] = literal > grid.mirror(both.literal[i, rays - 1 - ray])
    tighter = np.flatnonzero((literal > both.literal[i, ray]) & ~is_empty[i])
    at = i[tighter], ray[tighter]
    both.literal[at], both.depth[at] = literal[tighter], depth
    return is_empty


def _listed(forest: Forest, grid: Grid, leaves: _Nodes) -> Leaves:
    """Only the conditions that can fail, and each set once."""
    at = np.flatnonzero(leaves.depth > 0)
    leaf = at // max(leaves.depth.shape[1], 1)
    conditions: list[tuple[np.ndarray, ...]] = []
    conditions.append((leaf, leaves.literal.take(at), leaves.depth.take(at)))
    sets = np.zeros((0, leaves.member.shape[1]), dtype=bool)
    for _, columns in _unordered_axes(forest, grid):
        leaf = np.flatnonzero(~leaves.member[:, columns].all(axis=1))
        member = np.zeros((len(leaf), sets.shape[1]), dtype=bool)
        member[:, columns] = leaves.member[leaf, columns]
        as_bytes = member.view(f"S{sets.shape[1]}")[:, 0]
        _, first, number = np.unique(as_bytes, return_index=True, return_inverse=True)
        conditions.append((leaf, len(grid.ray) + len(sets) + number, 0 * leaf))
        sets = np.concatenate([sets, member[first]])
    leaf, literal, depth = (np.concatenate(x, dtype=int) for x in zip(*conditions, strict=True))
    order = np.argsort(leaf, kind="stable")
    return Leaves(leaves.tree, leaves.node, leaf[order], literal[order], depth[order], sets)
