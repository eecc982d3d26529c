"""Trees on many rows at once, a split at a time. For small trees that beats a row at a time."""

from dataclasses import fields, replace

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.models.score import Score, Trees

SMALL_TREE = 128  # nodes, on average
MANY_ROWS = 64


class Sides:
    """`Trees.goes_left` for every split and every row, as (splits, rows)."""

    def __init__(self, trees: Trees, cells: Ints, is_gap: Bools) -> None:
        kind = np.min_scalar_type(-2 - max(cells.max(), trees.cut.max(initial=0)))
        self._trees, self._cells = trees, np.ascontiguousarray(cells.T, dtype=kind)
        self._is_gap = np.ascontiguousarray(is_gap.T)

    @classmethod
    def of(cls, score: Score, rows: Floats) -> Sides:
        return cls(score.trees, score.cells(rows), np.isnan(rows))

    def __call__(self, splits: Ints) -> Bools:
        trees, cells, features = self._trees, self._cells, self._trees.feature[splits]
        left = cells[features] <= trees.cut[splits, None].astype(cells.dtype)
        if self._is_gap.any():  # a gap's cell lies above every cut
            left |= self._is_gap[features] & trees.gap_left[splits, None]
        listed = trees.subset[splits] >= 0
        left[listed] = trees.subsets[trees.subset[splits[listed], None] + cells[features[listed]]]
        return left


def for_many_rows(score: Score) -> Score:
    """The same score, quicker to hold against the model on a whole reference or batch."""
    trees = score.trees
    if not 0 < len(trees.feature) <= SMALL_TREE * len(trees.roots):
        return score
    return replace(score, trees=_SmallTrees(*(getattr(trees, f.name) for f in fields(trees))))


class _SmallTrees(Trees):
    def leaves(self, cells: Ints, is_gap: Bools) -> Ints:
        """Each node holds a bit for each row that reaches it."""
        count, nodes, tree = len(cells), self.roots, np.arange(len(self.roots))
        if count < MANY_ROWS:
            return super().leaves(cells, is_gap)
        goes_left, found = Sides(self, cells, is_gap), np.empty((len(tree), count), dtype=np.int64)
        reach = np.packbits(np.ones((len(tree), count), dtype=bool), axis=1)
        while len(nodes):
            is_leaf = self.feature[nodes] < 0
            hits = np.flatnonzero(np.unpackbits(reach[is_leaf], axis=1, count=count).view(bool))
            which = hits // count
            found[tree[is_leaf][which], hits - which * count] = nodes[is_leaf][which]
            nodes, tree, reach = nodes[~is_leaf], tree[~is_leaf], reach[~is_leaf]
            left = np.packbits(goes_left(nodes), axis=1)
            nodes, tree = np.append(self.left[nodes], self.right[nodes]), np.tile(tree, 2)
            reach = np.vstack([reach & left, reach & ~left])
        return np.ascontiguousarray(found.T)
