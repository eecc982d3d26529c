"""The features on each node's path, which are the only players in its leaves' games."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.models.score import Trees


@dataclass(frozen=True, eq=False)
class Paths:
    """A path's distinct features are numbered from the root down. Those numbers are *slots*."""

    levels: list[Ints]  # the splits at each depth
    parent: Ints  # -1 at a root
    slot: Ints  # of a split's feature
    width: Ints  # how many distinct features lie above a node

    @classmethod
    def of(cls, trees: Trees) -> Paths:
        parent, slot, width = np.full((3, len(trees.feature)), [[-1], [0], [0]])
        levels, nodes = [], trees.roots
        above = np.full((len(nodes), 1), -1, dtype=np.int32)  # by slot; the last is always free
        while (is_split := trees.feature[nodes] >= 0).any():
            nodes, above = nodes[is_split], above[is_split]
            levels.append(nodes)
            is_same = above == trees.feature[nodes, None]
            slot[nodes] = np.where(is_same.any(axis=1), is_same.argmax(axis=1), width[nodes])
            above[np.arange(len(nodes)), slot[nodes]] = trees.feature[nodes]
            if (above[:, -1] >= 0).any():
                above = np.pad(above, [(0, 0), (0, 1)], constant_values=-1)
            for children in (trees.left[nodes], trees.right[nodes]):
                parent[children], width[children] = nodes, np.maximum(width[nodes], slot[nodes] + 1)
            nodes, above = np.append(trees.left[nodes], trees.right[nodes]), np.vstack([above] * 2)
        return cls(levels, parent, slot, width)

    def features(self, trees: Trees, leaves: Ints, width: int) -> Ints:
        """The feature in each slot of some leaves of one width."""
        found = np.empty((len(leaves), width), dtype=np.int64)
        for each, splits, _ in self.climb(leaves):
            found[each, self.slot[splits]] = trees.feature[splits]
        return found

    def climb(self, leaves: Ints) -> Iterator[tuple[Ints, Ints, Ints]]:
        """A step up at a time: the places of the leaves still climbing, the split, its child."""
        each, nodes = np.arange(len(leaves)), leaves
        while (going := self.parent[nodes] >= 0).any():
            each, children = each[going], nodes[going]
            nodes = self.parent[children]
            yield each, nodes, children


def shapley_weights(players: int) -> Floats:
    """At [a, b], a! b! / (a + b + 1)!: the chance that a player comes after a and before b others.

    A leaf of value v is reached when a features come from the row and b from the reference row.
    Each of the a gains v · weights[a − 1, b], and each of the b loses v · weights[a, b − 1].
    The index −1 finds a padding of zeros.
    """
    counts = np.arange(players + 1.0)
    weights = np.zeros((players + 2, players + 2))
    weights[0, :-1] = 1 / (counts + 1)
    for a in range(1, players + 1):
        weights[a, :-1] = weights[a - 1, :-1] * a / (a + counts + 1)
    return weights


def spans(count: int, size: int) -> Iterator[slice]:
    """Slices of at most `size`, and at least one, that cover `count` items."""
    size = max(1, size)
    return (slice(begin, min(begin + size, count)) for begin in range(0, count, size))
