"""The leaves that are live in each of several boxes, and the moves that each of them needs.

A leaf *needs* those of its conditions that fail at the box's cheapest point. No two are on the same
axis, so a point in the leaf costs at least the sum of their prices more. The leaf is *live* if that
is within the limit.
"""

from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.proof.boxes import View
from cfsolve.proof.leaves import Leaves


class Live(NamedTuple):
    """By box, and then in the order of the leaves."""

    box: Ints
    leaf: Ints
    tree: Ints  # numbered through all the boxes
    moves: Ints  # the number of its needs


class Needs(NamedTuple):
    owner: Ints  # the live leaf
    box: Ints
    tree: Ints
    literal: Ints  # or set
    price: Floats

    def take(self, chosen: Ints) -> Needs:
        return Needs._make(array.take(chosen) for array in self)


def live_leaves(leaves: Leaves, view: View, trees: int) -> tuple[Live, Needs, Ints]:
    """Also returns which condition each need is.

    Arrays over all leaves or conditions have the boxes last, so that `take` copies whole rows.
    """
    price, fails = leaves.prices(view), _failing(leaves, view)
    is_live = _costs(leaves, price.T.copy(), fails.any(axis=0)) <= view.spare
    is_needed = fails.T.copy().take(leaves.literal, axis=0)
    is_needed &= is_live.take(leaves.leaf, axis=0)
    box, leaf = pairs_of(is_live.T)
    tree, number = box * trees + leaves.tree.take(leaf), np.empty(is_live.size, dtype=int)
    number[leaf * len(price) + box] = np.arange(len(leaf))

    condition, its_box = pairs_of(is_needed)
    owner = number.take(leaves.leaf.take(condition) * len(price) + its_box)
    literal = leaves.literal.take(condition)
    price = price.take(its_box * price.shape[1] + literal)
    live = Live(box, leaf, tree, np.bincount(owner, minlength=len(leaf)))
    return live, Needs(owner, its_box, tree.take(owner), literal, price), condition


def pairs_of(chosen: Bools) -> tuple[Ints, Ints]:
    """As np.nonzero, which is several times slower in two dimensions."""
    at, columns = np.flatnonzero(chosen), max(chosen.shape[1], 1)
    row = at // columns
    return row, at - row * columns


def _failing(leaves: Leaves, view: View) -> Bools:
    """For each box, the literals and sets that do not hold at its cheapest point."""
    grid = view.grid
    cell, own = np.arange(len(grid)), grid.spread(view.own())
    of_sets = ~((cell == own)[:, grid.unordered] @ leaves.sets.T)
    return np.concatenate([cell > own, (cell < own)[:, ::-1], of_sets], axis=1)


def _costs(leaves: Leaves, price: Floats, can_fail: Bools) -> Floats:
    """Σ of the prices of each leaf's conditions. Those that hold have the price 0.

    With the longest lists first, the leaves that have a k-th condition are a slice.
    """
    kept = np.flatnonzero(can_fail.take(leaves.literal))
    literal = leaves.literal.take(kept)
    count = np.bincount(leaves.leaf.take(kept), minlength=len(leaves.node))
    small = count.astype(np.min_scalar_type(count.max(initial=0)))  # gets a radix sort
    order = np.argsort(small, kind="stable")[::-1]
    first = (count.cumsum() - count).take(order)
    cost = np.zeros((len(order), price.shape[1]))
    for k, longer in enumerate(len(order) - np.bincount(count).cumsum()[:-1]):
        cost[:longer] += price.take(literal.take(first[:longer] + k), axis=0)
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    return cost.take(rank, axis=0)
