"""Shapley values of wide leaves, whose tables would not fit, from a walk down the trees.

A row and a reference row go down together. Where they part on a feature that is still open, the
walk forks: one branch takes that feature from the row, and the other from the reference row
(Lundberg and others, 2020, the interventional Tree SHAP). Only reachable leaves are visited.
"""

from typing import Any

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.models.score import Score
from cfsolve.reasons.paths import Paths, shapley_weights, spans

WALKS_AT_ONCE = 2048  # each forks into tens or hundreds


class Walks:
    def __init__(self, score: Score, paths: Paths, leaves: Ints, reference: Floats) -> None:
        trees = score.trees
        self._score, self._cells = score, score.cells(reference)
        self._leads_on = np.zeros(len(trees.feature), dtype=bool)  # to one of the leaves
        self._leads_on[leaves] = True
        for splits in reversed(paths.levels):
            sides = self._leads_on[trees.left[splits]], self._leads_on[trees.right[splits]]
            self._leads_on[splits] = sides[0] | sides[1]
        self._roots = trees.roots[self._leads_on[trees.roots]]
        widest = int(paths.width.max())
        self._weights = shapley_weights(widest)
        self._bit = 1 << paths.slot.astype(np.int64 if widest < 63 else object)
        self._gap_cell = np.array([len(cuts) + 1 for cuts in score.cuts])

    def add_to(self, contributions: Floats, rows: Floats) -> None:
        count = len(self._cells)
        for total, cells in zip(contributions, self._score.cells(rows), strict=True):
            for some in spans(len(self._roots) * count, WALKS_AT_ONCE):
                tree, other = np.divmod(np.arange(some.start, some.stop), count)
                total += self._walk(cells, self._roots[tree], other) / count

    def _walk(self, cells: Ints, nodes: Ints, other: Ints) -> Floats:
        """The summed contributions of a row against each `other` row in the tree of each node."""
        trees = self._score.trees
        own = theirs = np.zeros(len(nodes), dtype=self._bit.dtype)  # the slots taken from each
        branch, branches = np.arange(len(nodes)), len(nodes)
        forks: list[tuple[Ints, Ints]] = []  # at each depth, the branches that fork, and on what
        ends: list[tuple[Any, ...]] = []
        while len(nodes):
            is_live, is_leaf = self._leads_on[nodes], trees.feature[nodes] < 0
            done, on = np.flatnonzero(is_live & is_leaf), np.flatnonzero(is_live & ~is_leaf)
            ends.append((branch[done], nodes[done], own[done], theirs[done]))
            nodes, other, own, theirs, branch = (a[on] for a in (nodes, other, own, theirs, branch))
            features, bit = trees.feature[nodes], self._bit[nodes]
            own_way = self._child(nodes, features, cells[features])
            their_way = self._child(nodes, features, self._cells[other, features])
            at = np.flatnonzero((own_way != their_way) & ((own | theirs) & bit == 0))
            forks.append((branch[at], features[at]))
            # New branches are numbered in order: first those that follow the row, then the others.
            nodes = np.append(np.where(theirs & bit, their_way, own_way), their_way[at])
            other, own = np.append(other, other[at]), np.append(own, own[at])
            theirs = np.append(theirs, theirs[at] | bit[at])
            own[at] |= bit[at]
            branch[at] = branches + np.arange(len(at))
            branch = np.append(branch, branch[at] + len(at))
            branches += 2 * len(at)
        return self._credit(forks, [np.concatenate(a) for a in zip(*ends, strict=True)], branches)

    def _child(self, nodes: Ints, features: Ints, cells: Ints) -> Ints:
        trees = self._score.trees
        left = trees.goes_left(nodes, cells, cells == self._gap_cell[features])
        return np.where(left, trees.left[nodes], trees.right[nodes])

    def _credit(self, forks: list[tuple[Ints, Ints]], ends: list[Any], branches: int) -> Floats:
        """From the leaves up, each fork's feature gets what the leaves below it give and take."""
        branch, leaves, own, theirs = ends
        a, b = (np.bitwise_count(slots).astype(np.int64) for slots in (own, theirs))
        gain, loss = np.zeros((2, branches))
        gain[branch] = self._score.trees.value[leaves, 0] * self._weights[a - 1, b]
        loss[branch] = self._score.trees.value[leaves, 0] * self._weights[a, b - 1]
        total = np.zeros(len(self._score.cuts))
        for parents, features in reversed(forks):
            middle, end, branches = branches - len(parents), branches, branches - 2 * len(parents)
            by_row, by_other = slice(branches, middle), slice(middle, end)
            total += np.bincount(features, gain[by_row] - loss[by_other], len(total))
            gain[parents] = gain[by_row] + gain[by_other]
            loss[parents] = loss[by_row] + loss[by_other]
        return total
