"""A separable bound on what the trees add, in each of several boxes.

Each tree has a *level*: its value at the box's cheapest point, plus a lump ≥ 0. A live leaf's
*gain* is its value less that level. Each need of a leaf that gains gets a height ≥ 0, so that

    gain ≤ Σ over the leaf's needs of height.

A point in that leaf has gone at least that far along each of those rays. So the tree's *stairs*,
the running maximum of its heights along each ray, cover the gain there:

    tree(point) ≤ level + Σ over axes of stairs(cell of the point).

That is the bound `stairs`, which has no lumps. In the bound `profiles`, one main axis of each tree
has a profile in place of stairs. The lumps, the shares and the choice of main axis affect only how
tight the bound is.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.problem.forest import Forest
from cfsolve.proof.boxes import Grid, View
from cfsolve.proof.leaves import Leaves
from cfsolve.proof.needs import Live, Needs, live_leaves, pairs_of
from cfsolve.proof.profiles import axis_of_literals, lumps, main_axes, profile_steps


class Bound(NamedTuple):
    """In each box, the trees add at most constant + Σ over axes of by_cell."""

    constant: Floats
    by_cell: Floats
    size: Floats  # of the numbers that were added up, for the bound on rounding


def tree_bound(
    forest: Forest, leaves: Leaves, weights: Floats, view: View, aim: Ints, *, power: int,
    profiles: bool,
) -> Bound:  # fmt: skip
    """For each box, `weights` has those of the leaves' columns, and `aim` a cell or -1 by axis."""
    grid, boxes, trees = view.grid, len(weights), len(forest.trees.roots)
    live, needs, condition = live_leaves(leaves, view, trees)
    columns = forest.values.take(leaves.node.take(live.leaf), axis=0)
    value = np.einsum("nc,nc->n", columns, weights.take(live.box, axis=0))
    level, homes = np.zeros(boxes * trees), np.flatnonzero(live.moves == 0)
    level[live.tree.take(homes)] = value.take(homes)
    if profiles:
        main = main_axes(leaves, grid, needs, condition, len(level))
        level += lumps(leaves, grid, live, needs, value - level.take(live.tree), aim, len(level))
    gain = value - level.take(live.tree)

    needs, ray = _outward(leaves, grid, live, needs, gain)
    height, steps = _heights(grid, live, needs, ray, gain, power), []
    if profiles:
        height *= axis_of_literals(leaves, grid).take(needs.literal) != main.take(needs.tree)
        covered = np.bincount(needs.owner, height, len(gain))
        steps.append(profile_steps(leaves, grid, live, main, gain, covered))
    steps.append(_stair_steps(grid, needs, ray, height))
    tree, literal, rise = map(np.concatenate, zip(*steps, strict=True))
    by_cell, size = _on_rays(grid, tree // max(trees, 1), literal, rise, boxes)
    if len(leaves.sets):
        on_sets = _on_sets(leaves, grid, needs, height, boxes)
        by_cell, size = by_cell + on_sets, size + grid.on_axes(np.maximum, on_sets).sum(axis=1)
    levels = level.reshape(boxes, trees)
    return Bound(levels.sum(axis=1), by_cell, size + np.abs(levels).sum(axis=1))


def _outward(
    leaves: Leaves, grid: Grid, live: Live, needs: Needs, gain: Floats
) -> tuple[Needs, Ints]:
    """The needs of the leaves that gain, by tree and literal, and with single moves first.

    Also returns their rays, numbered through all the trees. A tree's sets count as one more ray.
    """
    needs = needs.take(np.flatnonzero((gain > 0).take(needs.owner)))
    rays, literals = 2 * len(grid.count), len(grid.ray) + len(leaves.sets)
    key = (needs.tree * literals + needs.literal) * 2 + (live.moves > 1).take(needs.owner)
    needs = needs.take(np.argsort(key))
    ray = np.append(grid.ray, np.full(len(leaves.sets), rays)).take(needs.literal)
    return needs, needs.tree * (rays + 1) + ray


def _heights(grid: Grid, live: Live, needs: Needs, ray: Ints, gain: Floats, power: int) -> Floats:
    """Leaves that need one literal make the first stairs. Every leaf shares what those leave of its
    gain among its needs, in proportion to a power of their prices:

        height = first + max(gain - Σ first, 0) · share / Σ share,   so that Σ height ≥ gain.
    """
    owner = needs.owner
    alone = (gain * (live.moves == 1)).take(owner) * (needs.literal < len(grid.ray))
    first = _running_max(ray, alone)
    rest = np.maximum(gain - np.bincount(owner, first, len(gain)), 0.0)
    share = price = needs.price + 1e-13
    for _ in range(power - 1):  # several times faster than **
        share = share * price
    return first + rest.take(owner) * (share / np.bincount(owner, share, len(gain)).take(owner))


def _stair_steps(grid: Grid, needs: Needs, ray: Ints, height: Floats) -> tuple[Ints, Ints, Floats]:
    """The tree, the literal and the rise of each step.

    A tree has at most one at a literal, which the count of roundings relies on.
    """
    is_last = needs.literal < len(grid.ray)
    is_last[:-1] &= (ray[:-1] != ray[1:]) | (needs.literal[:-1] != needs.literal[1:])
    i = np.flatnonzero(is_last)
    rise, ray = _running_max(ray, height).take(i), ray.take(i)
    rise[1:] -= rise[:-1] * (ray[:-1] == ray[1:])
    return needs.tree.take(i), needs.literal.take(i), rise


def _running_max(groups: Ints, values: Floats) -> Floats:
    """Within each run of ascending `groups`. Complex numbers compare by their real part first."""
    pairs = groups.astype(complex)
    pairs.imag = values
    return np.maximum.accumulate(pairs).imag


def _on_rays(
    grid: Grid, box: Ints, literal: Ints, rise: Floats, boxes: int
) -> tuple[Floats, Floats]:
    """At each cell, Σ of the rises at the literals that hold there. Also each box's Σ |rise|."""
    cells = len(grid)
    sums = np.bincount(box * 2 * cells + literal, rise, boxes * 2 * cells)
    total = sums.astype(float, copy=False).reshape(boxes, 2 * cells)
    grid.along_rays(np.add, total, 1)
    size = np.bincount(box, np.abs(rise), boxes).astype(float)
    return total[:, :cells] + total[:, cells:][:, ::-1], size


def _on_sets(leaves: Leaves, grid: Grid, needs: Needs, height: Floats, boxes: int) -> Floats:
    """At each unordered cell, Σ over trees of the greatest height of a set that holds it."""
    i = np.flatnonzero(needs.literal >= len(grid.ray))
    is_first = np.diff(needs.tree[i], prepend=-1) > 0
    need, column = pairs_of(leaves.sets.take(needs.literal[i] - len(grid.ray), axis=0))
    by_tree, tree = np.zeros((is_first.sum(), leaves.sets.shape[1])), is_first.cumsum() - 1
    np.maximum.at(by_tree.ravel(), tree[need] * by_tree.shape[1] + column, height[i][need])
    box, start = np.unique(needs.box[i[is_first]], return_index=True)
    total = np.zeros((boxes, len(grid)))
    total[box[:, None], np.flatnonzero(grid.unordered)] = np.add.reduceat(by_tree, start)
    return total


# By the names that proofs give them. Stored proofs rely on each, so a better one gets a new name.
BOUNDS = {
    "stairs": partial(tree_bound, power=2, profiles=False),
    "profiles": partial(tree_bound, power=3, profiles=True),
}
