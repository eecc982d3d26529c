"""Shapley values of narrow leaves, from tables.

To one leaf, a row matters only through its *pattern*: the slots whose conditions it fails. A row
with the pattern p and a reference row with the pattern q can be mixed to reach the leaf only if
p and q are disjoint. The features of q must then come from the row, and those of p from the
reference row. So the reference is counted by pattern once, and a table holds each slot's
contribution for each p. A row costs one look-up a slot, whatever the reference's size.
"""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from cfsolve.arrays import Floats, Ints
from cfsolve.models.score import Score
from cfsolve.reasons.counts import count_patterns
from cfsolve.reasons.paths import Paths, shapley_weights, spans
from cfsolve.reasons.sides import Sides

Patterns = NDArray[np.unsignedinteger]

WIDEST = 10  # a table takes 4^width steps to fill
TABLE_ENTRIES = 32_000_000  # 256 MB
PATTERNS_AT_ONCE = 8_000_000
CACHED = 32_768  # look-ups in one call, whose arrays then stay in the processor's cache


def widest_tabled(widths: Ints) -> int:
    """Leaves up to this width get tables. They do not pay if most leaves are walked anyway."""
    counts = np.bincount(widths, minlength=WIDEST + 1)[: WIDEST + 1]
    each = np.arange(WIDEST + 1)
    widest = int(each[np.cumsum(counts * each * 2**each) <= TABLE_ENTRIES][-1])
    return widest if 3 * counts[: widest + 1].sum() >= len(widths) else 0


class PatternTables:
    def __init__(self, score: Score, paths: Paths, leaves: Ints, reference: Floats) -> None:
        self._score, self._paths = score, paths
        leaves = leaves[np.argsort(paths.width[leaves], kind="stable")]
        widths = paths.width[leaves]
        self._widest = int(widths[-1])
        self._levels = [
            splits[paths.width[score.trees.left[splits]] <= self._widest] for splits in paths.levels
        ]
        groups = [leaves[widths == width] for width in np.unique(widths)]
        counted = count_patterns(score, paths, np.concatenate(self._levels), groups, reference)
        self._table = np.empty(int(widths @ 2**widths))
        entries, filled = [], 0
        for group, counts in zip(groups, counted, strict=True):
            width, values = int(paths.width[group[0]]), score.trees.value[group, :1]
            end = filled + counts.size * width
            table = self._table[filled:end].reshape(len(group), width, -1)
            for some in spans(len(group), CACHED >> width):
                _fill(table[some], counts[some] * (values[some] / len(reference)))
            features = paths.features(score.trees, group, width).ravel()
            entries.append([features, group.repeat(width), np.arange(filled, end, 2**width)])
            filled = end
        features, nodes, offsets = np.hstack(entries)
        order = np.argsort(features, kind="stable")
        self._nodes, self._offsets = nodes[order], offsets[order]
        self._first_entry = np.searchsorted(features[order], np.arange(len(score.cuts) + 1))

    def add_to(self, contributions: Floats, rows: Floats) -> None:
        for part, patterns in self._patterns(rows):
            for j, (begin, end) in enumerate(pairwise(self._first_entry)):
                nodes, offsets = self._nodes[begin:end], self._offsets[begin:end, None]
                total = np.zeros(patterns.shape[1])
                for some in spans(len(nodes), CACHED // len(total)):
                    places = offsets[some] + patterns[nodes[some]]
                    total += self._table.take(places, mode="clip").sum(axis=0)  # clip: no check
                contributions[part, j] += total

    def _patterns(self, rows: Floats) -> Iterator[tuple[slice, Patterns]]:
        """A few rows at a time, each one's pattern at each node, as (nodes, rows)."""
        trees, kind = self._score.trees, np.min_scalar_type(2**self._widest - 1)
        for part in spans(len(rows), min(1024, PATTERNS_AT_ONCE // len(trees.feature))):
            goes_left = Sides.of(self._score, rows[part])
            patterns = np.zeros((len(trees.feature), part.stop - part.start), dtype=kind)
            for splits in self._levels:
                bit = (1 << self._paths.slot[splits, None]).astype(kind)
                fails_right, above = goes_left(splits).view(np.uint8) * bit, patterns[splits]
                patterns[trees.right[splits]] = above | fails_right
                patterns[trees.left[splits]] = above | (fails_right ^ bit)
            yield part, patterns


def _fill(table: Floats, shares: Floats) -> None:
    """table[leaf, slot, p], from the leaf's value times the reference's share of each pattern q.

    A slot in p loses, for every q. Any other gains from each q that holds it: from all q, less
    those that are disjoint from p with this slot added.
    """
    leaves, width, size = table.shape
    sums = shares @ _sums(width)
    gain, lacking, loss = sums.reshape(leaves, 3, size).transpose(1, 0, 2)
    patterns, bits = np.arange(size), 1 << np.arange(width)[:, None]
    terms = np.hstack([gain, loss]), np.hstack([lacking, np.zeros((leaves, 1))])
    in_p = patterns & bits > 0
    np.take(terms[0], patterns + size * in_p, axis=1, out=table, mode="clip")
    table -= terms[1].take(np.where(in_p, size, patterns | bits), axis=1)


@cache
def _sums(width: int) -> Floats:
    """The weight of each q in the three sums for each p."""
    patterns, weights = np.arange(2**width), shapley_weights(width)
    p = np.bitwise_count(patterns).astype(np.int64)
    q, disjoint = p[:, None], patterns[:, None] & patterns == 0
    parts = weights[q - 1, p], weights[q - 1, p - 1], -weights[q, p - 1]
    return np.hstack([part * disjoint for part in parts])
