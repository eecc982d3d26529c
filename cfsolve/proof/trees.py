"""A separable bound on what the trees add, in each of several boxes."""

from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Floats, Ints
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


def stairs(leaves: Regions, value: Floats, view: View, forest: Forest) -> tuple[Floats, Floats]:
    """For each box: the trees' sum at its point, and G ≥ 0, such that no point adds more than
    Σ_axes G[axis, cell]. `value` is (boxes, leaves).

    In each tree, each move that a leaf needs gets a height, and those add up to at least the
    leaf's gain. A point in that leaf has gone at least that far along each of those rays, so the
    running maximum of the heights along each ray covers it. How gains are shared among moves
    affects only how tight the bound is.
    """
    unordered = np.flatnonzero(forest.unordered)
    moves = needs_of(leaves, view, unordered)
    owner = moves.box * value.shape[1] + moves.leaf  # a leaf in a box

    def by_owner(weights: Floats | None) -> Floats:
        return np.bincount(owner, weights, value.size).astype(float, copy=False)

    count, cost = by_owner(None).reshape(value.shape), by_owner(moves.cost).reshape(value.shape)
    box, leaf = np.nonzero(count == 0)
    home = np.zeros((len(value), len(forest.trees.roots)))
    home[box, leaves.tree[leaf]] = value[box, leaf]
    gain = np.where(cost <= view.spare[:, None], value - home[:, leaves.tree], 0.0).ravel()

    # The moves of the leaves that gain, outward along each tree's rays. Single moves come first.
    _, axes, width = view.extra.shape
    kept = np.flatnonzero(gain[owner] > 0)
    moves, is_single = moves.take(kept), count.ravel()[owner[kept]] == 1
    ray = ((moves.box * axes + moves.axis) * 3 + moves.way) * home.shape[1] + leaves.tree[
        moves.leaf
    ]
    outward = np.where(moves.way == DOWN, width - 1 - moves.cell, moves.cell)
    order = np.argsort((ray * width + outward) * 2 + ~is_single)
    moves, owner, ray = moves.take(order), owner[kept[order]], ray[order]

    # Leaves that need one move set the first heights; the others share out what those leave.
    single = _running_max(ray, gain[owner] * (is_single[order] & (moves.way != SET)))
    rest, share = np.maximum(gain - by_owner(single), 0.0), (moves.cost + 1e-13) ** 2
    height = single + rest[owner] * (share / by_owner(share)[owner])
    bound = _on_rays(moves, ray, _running_max(ray, height), view.extra.shape)
    if (sets := np.flatnonzero(moves.way == SET)).size:
        members = leaves.member[moves.leaf[sets], unordered.searchsorted(moves.axis[sets])]
        _add_sets(bound, moves.take(sets), ray[sets], height[sets, None] * members)
    return home.sum(axis=1), bound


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
BOUNDS = {"stairs": stairs}
