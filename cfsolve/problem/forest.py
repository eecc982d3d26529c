"""A model's trees, as seen from one row."""

from dataclasses import dataclass

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.models.score import Score, Trees


@dataclass(frozen=True, eq=False)
class LeafValues:
    """What the leaves hold. This does not depend on the row."""

    # (nodes, columns): one column for each score. If the model counts votes, a last column is 1
    # at the leaves that hold a fraction of a vote.
    values: Floats
    sizes: Floats  # for each column, Σ over trees of the largest |value|
    has_subsets: Bools  # for each feature, whether some split on it is not a threshold
    can_tie: bool  # whether the model counts votes, and each tree has a leaf of whole votes
    depth: int

    @classmethod
    def of(cls, score: Score) -> LeafValues:
        trees = score.trees
        is_leaf = trees.feature < 0
        values = np.where(is_leaf[:, None], trees.value, 0.0)
        tree, depth = _survey(trees)
        can_tie = False
        if score.counts_votes:
            is_fraction = (values != np.floor(values)).any(axis=1)
            values = np.column_stack([values, is_fraction])
            whole = np.bincount(tree[is_leaf & ~is_fraction], minlength=len(trees.roots) + 1)
            can_tie = bool(whole[:-1].all())
        largest = np.zeros((values.shape[1], len(trees.roots) + 1))
        for column, by_tree in zip(values.T, largest, strict=True):
            np.maximum.at(by_tree, tree, np.abs(column))
        has_subsets = np.zeros(len(score.cuts), dtype=bool)
        has_subsets[trees.feature[~is_leaf & (trees.subset >= 0)]] = True
        sizes = largest[:, :-1].sum(axis=1)
        return cls(np.ascontiguousarray(values), sizes, has_subsets, can_tie, depth)


def _survey(trees: Trees) -> tuple[Ints, int]:
    """Each node's tree (one past the last, if no root leads to it), and the greatest depth."""
    depth = 0
    tree = np.full(len(trees.feature), len(trees.roots))
    nodes, owners = trees.roots, np.arange(len(trees.roots))
    while nodes.size:
        tree[nodes] = owners
        splits = trees.feature[nodes] >= 0
        nodes = np.concatenate([trees.left[nodes[splits]], trees.right[nodes[splits]]])
        owners = np.tile(owners[splits], 2)
        depth += 1
    return tree, depth


@dataclass(frozen=True, eq=False)
class Forest:
    trees: Trees
    values: Floats  # as in LeafValues
    sizes: Floats
    depth: int
    axis_of: Ints  # for each feature, its axis, or -1 if it cannot move
    row_cell: Ints  # for each feature, the Score's cell that the row is in
    row_gap: Bools
    unordered: Bools  # for each axis, whether a leaf may ask for any set of its cells

    def size(self, weights: Floats | None) -> float:
        """A bound on |weights · sums of leaves|."""
        return 0.0 if weights is None else float(np.abs(weights) @ self.sizes)
