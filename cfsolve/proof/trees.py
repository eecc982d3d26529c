"""A separable bound on what the trees add, in each of several boxes."""

from functools import partial
from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.problem.forest import Forest
from cfsolve.proof.boxes import View
from cfsolve.proof.leaves import Regions, cheapest_beyond

UP, DOWN, SET = range(3)


class Needs(NamedTuple):
    """Each is a move that a leaf needs, from the point of a box."""

    box: Ints
    leaf: Ints
    axis: Ints
    way: Ints
    cell: Ints  # the nearest that will do; 0 for a set
    cost: Floats  # a lower bound on its extra cost

    def take(self, chosen: Ints) -> Needs:
        return Needs._make(array.take(chosen) for array in self)


def needs_of(leaves: Regions, view: View, unordered: Ints) -> Needs:
    found: list[tuple[np.ndarray, ...]] = []
    for way, beyond in zip((UP, DOWN), cheapest_beyond(view.extra), strict=True):
        sign, ends = (1, leaves.low) if way == UP else (-1, leaves.high)
        own = sign * view.own
        leaf, axis = np.nonzero(sign * ends > own.min(axis=0))  # a move in some box
        cell = ends[leaf, axis]
        box, i = np.nonzero(sign * cell > own[:, axis])
        leaf, axis, cell = leaf[i], axis[i], cell[i]
        found.append((box, leaf, axis, np.full_like(box, way), cell, beyond[box, axis, cell]))
    for slot, a in enumerate(unordered.tolist()):
        leaf, box = np.nonzero(~leaves.member[:, slot, view.own[:, a]])
        extra = view.extra[box, a, : leaves.member.shape[2]]
        cost = np.where(leaves.member[leaf, slot], extra, np.inf).min(axis=1)
        found.append((box, leaf, *(np.full_like(box, x) for x in (a, SET, 0)), cost))
    return Needs._make(map(np.concatenate, zip(*found, strict=True)))


class Bound(NamedTuple):
    """In each box, the trees add at most constant + Σ_axes by_cell[axis, cell]."""

    constant: Floats
    by_cell: Floats
    size: Floats  # of the numbers that were added up, for the bound on rounding


def tree_bound(
    leaves: Regions,
    value: Floats,
    view: View,
    forest: Forest,
    aim: Ints,
    *,
    power: int,
    profiles: bool,
) -> Bound:
    """`value` is (boxes, leaves). A leaf's gain is that, less its tree's at the box's point, and
    less a lump ≥ 0 for the tree.

    In each tree, each move that a leaf needs gets a height, and those add up to at least the
    leaf's gain. A point in that leaf has gone at least that far along each of those rays, so the
    running maximum of the heights along each ray covers it. With `profiles`, one main axis of the
    tree has instead what the other axes leave of each leaf's gain, over all of that leaf's cells.

    The lump, the main axis and the shares affect only how tight the bound is.
    """
    unordered, (boxes, axes, width) = np.flatnonzero(forest.unordered), view.extra.shape
    moves = needs_of(leaves, view, unordered)
    owner = moves.box * value.shape[1] + moves.leaf  # a leaf in a box
    trees = len(forest.trees.roots)
    tree = (np.arange(boxes)[:, None] * trees + leaves.tree).ravel()  # each one's tree in that box

    def by_owner(weights: Floats | Bools | None) -> Floats:
        return np.bincount(owner, weights, value.size).astype(float, copy=False)

    count, cost = by_owner(None), by_owner(moves.cost).reshape(value.shape)
    is_live, at_home = (cost <= view.spare[:, None]).ravel(), np.flatnonzero(count == 0)
    level = np.zeros(boxes * trees)
    level[tree[at_home]] = value.ravel()[at_home]
    main = np.full(boxes * trees, axes)
    if profiles:
        kept = np.flatnonzero(is_live[owner] & (moves.way != SET))
        live, its_owner = moves.take(kept), owner[kept]
        main = _main_axes(leaves, live, tree[its_owner], len(main))
        level += _lumps(live, its_owner, aim, count, value.ravel() - level[tree], tree, len(level))
    gain = np.where(is_live, value.ravel() - level[tree], 0.0)

    # The moves of the leaves that gain, outward along each tree's rays. Single moves come first.
    kept = np.flatnonzero(gain[owner] > 0)
    moves, is_single = moves.take(kept), count[owner[kept]] == 1
    ray = (tree[owner[kept]] * axes + moves.axis) * 3 + moves.way
    outward = np.where(moves.way == DOWN, width - 1 - moves.cell, moves.cell)
    order = np.argsort((ray * width + outward) * 2 + ~is_single)
    moves, owner, ray = moves.take(order), owner[kept[order]], ray[order]

    # Leaves that need one move set the first heights; the others share out what those leave.
    single = _running_max(ray, gain[owner] * (is_single[order] & (moves.way != SET)))
    rest, share = np.maximum(gain - by_owner(single), 0.0), (moves.cost + 1e-13) ** power
    height = single + rest[owner] * (share / by_owner(share)[owner])
    height *= moves.axis != main[tree[owner]]
    by_cell = _on_rays(moves, ray, _running_max(ray, height), view.extra.shape)
    if (sets := np.flatnonzero(moves.way == SET)).size:
        members = leaves.member[moves.leaf[sets], unordered.searchsorted(moves.axis[sets])]
        _add_sets(by_cell, moves.take(sets), ray[sets], height[sets, None] * members)
    level = level.reshape(boxes, trees)
    size = by_cell.max(axis=2).sum(axis=1) + np.abs(level).sum(axis=1)

    i = np.flatnonzero(is_live & (main[tree] < axes))
    left = np.maximum(gain - by_owner(height), np.minimum(gain, 0.0))[i]
    at = i % value.shape[1], main[tree[i]]
    own_tree, cell, rise = highest(tree[i], leaves.low[at], leaves.high[at], left, width)
    place = (own_tree // trees * axes + main[own_tree]) * (width + 1) + cell
    rises = np.bincount(place, rise, boxes * axes * (width + 1))
    rises = rises.reshape(boxes, axes, width + 1)
    size += np.bincount(own_tree // trees, np.abs(rise), boxes)
    return Bound(level.sum(axis=1), by_cell + np.cumsum(rises[..., :width], axis=2), size)


def _main_axes(leaves: Regions, live: Needs, tree: Ints, trees: int) -> Ints:
    """That of each tree's highest split that a live leaf needs; past the last, if there is none."""
    axes = leaves.low.shape[1]
    highest = np.full(trees, 2**31 * (axes + 1) + axes)
    depth = leaves.depth[live.leaf, live.way, live.axis].astype(int)
    np.minimum.at(highest, tree, depth * (axes + 1) + live.axis)
    return highest % (axes + 1)


def _lumps(
    live: Needs, owner: Ints, aim: Ints, count: Floats, gain: Floats, tree: Ints, trees: int
) -> Floats:
    """Of a tree's leaves that need only moves of the aim, take the best for each lowest axis that
    they need. Its lump is the second largest of those gains."""
    aimed = aim[live.box, live.axis]
    is_aimed = (aimed >= 0) & np.where(live.way == UP, live.cell <= aimed, live.cell >= aimed)
    owner, axis = owner[is_aimed], live.axis[is_aimed]
    lowest = np.full(len(gain), aim.shape[1])
    np.minimum.at(lowest, owner, axis)
    i = owner[np.bincount(owner, minlength=len(gain))[owner] == count[owner]]
    best, best_axis, lump = np.zeros(trees), np.zeros(trees, dtype=int), np.zeros(trees)
    np.maximum.at(best, tree[i], gain[i])
    winners = i[gain[i] == best[tree[i]]]
    best_axis[tree[winners]] = lowest[winners]
    np.maximum.at(lump, tree[i], gain[i] * (lowest[i] != best_axis[tree[i]]))
    return lump


def highest(
    tree: Ints, low: Ints, high: Ints, height: Floats, width: int
) -> tuple[Ints, Ints, Floats]:
    """At each cell, the greatest height of a tree's ranges that hold it, or 0 if none does.

    Returns the trees and the cells at which that steps, and by how much.
    """
    start = tree * (width + 1)
    edges, at = np.unique(np.concatenate([start + low, start + high + 1]), return_inverse=True)
    begin, end = at.reshape(2, -1)
    # Each range of pieces between edges is two blocks of 2^k pieces, which may overlap.
    k = np.frexp(end - begin)[1] - 1
    blocks = np.full((k.max(initial=0) + 1, len(edges)), -np.inf)
    for first in begin, end - (1 << k):
        np.maximum.at(blocks.ravel(), k * len(edges) + first, height)
    for level in range(len(blocks) - 1, 0, -1):
        half, below = 1 << (level - 1), blocks[level - 1]
        np.maximum(below, blocks[level], out=below)
        np.maximum(below[half:], blocks[level, :-half], out=below[half:])
    pieces = np.where(blocks[0] > -np.inf, blocks[0], 0.0)
    return *np.divmod(edges, width + 1), np.diff(pieces, prepend=0.0)


def _running_max(groups: Ints, values: Floats) -> Floats:
    """Within each run of ascending `groups`. Complex numbers compare by their real part first."""
    pairs = groups.astype(complex)
    pairs.imag = values
    return np.maximum.accumulate(pairs).imag


def _on_rays(moves: Needs, ray: Ints, height: Floats, shape: tuple[int, ...]) -> Floats:
    """Add up all trees' steps at each cell, and then the steps outward from the point."""
    rise = height - np.where(np.diff(ray, prepend=-1) == 0, np.roll(height, 1), 0.0)
    place = np.ravel_multi_index((moves.way, moves.box, moves.axis, moves.cell), (3, *shape))
    up, down, _ = np.bincount(place, rise, 3 * int(np.prod(shape))).reshape(3, *shape) * 1.0
    return np.cumsum(up, axis=2) + np.cumsum(down[..., ::-1], axis=2)[..., ::-1]


def _add_sets(bound: Floats, moves: Needs, ray: Ints, by_cell: Floats) -> None:
    """On an unordered axis, each cell is a ray of its own."""
    first = np.flatnonzero(np.diff(ray, prepend=-1))
    heights = np.maximum.reduceat(by_cell, first)
    np.add.at(bound[..., : heights.shape[1]], (moves.box[first], moves.axis[first]), heights)


# By the names that proofs give them. Stored proofs rely on each, so a better one gets a new name.
BOUNDS = {
    "stairs": partial(tree_bound, power=2, profiles=False),
    "profiles": partial(tree_bound, power=3, profiles=True),
}
