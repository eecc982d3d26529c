"""How many reference rows have each pattern of each leaf. A set of rows is a bit for each."""

from typing import Any

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.models.score import Score
from cfsolve.reasons.paths import Paths, spans
from cfsolve.reasons.sides import Sides

WORDS = 16  # of 64 rows each, at a time
WORDS_IN_CACHE = 65_536
SPLITS_AT_ONCE = 1024


def count_patterns(
    score: Score, paths: Paths, splits: Ints, groups: list[Ints], rows: Floats
) -> list[Ints]:
    """(leaves, patterns) for each group of leaves of one width. `splits` lie above them."""
    widths = [int(paths.width[group[0]]) for group in groups]
    counts = [np.zeros((2**w, len(g)), dtype=np.int64) for w, g in zip(widths, groups, strict=True)]
    climbs = [list(paths.climb(group)) for group in groups]
    for part in spans(len(rows), 64 * WORDS):
        goes_left = Sides.of(score, rows[part])
        everyone = _packed(np.ones((1, part.stop - part.start), dtype=bool))
        strays = np.zeros((len(paths.parent), everyone.size), dtype=np.uint64)  # at each node
        for own in (splits[some] for some in spans(len(splits), SPLITS_AT_ONCE)):
            strays[score.trees.right[own]] = left = _packed(goes_left(own))
            strays[score.trees.left[own]] = left ^ everyone
        for width, total, climb in zip(widths, counts, climbs, strict=True):
            fails = np.zeros((width, total.shape[1], everyone.size), dtype=np.uint64)
            for each, above, children in climb:
                fails[paths.slot[above], each] |= strays[children]
            for some in spans(total.shape[1], max(16, WORDS_IN_CACHE // everyone.size >> width)):
                total[:, some] += _failing_all(fails[:, some].transpose(0, 2, 1).copy(), everyone.T)
    for width, total in zip(widths, counts, strict=True):
        for slot in range(width):  # from "fails at least these slots" to "fails just these"
            halves = total.reshape(-1, 2, 2**slot, total.shape[1])
            halves[:, 0] -= halves[:, 1]
    return [total.T for total in counts]


def _failing_all(fails: Any, everyone: Any) -> Any:
    """From (slots, words, leaves), how many rows fail every slot of each set of slots."""
    sets = np.empty((2 ** len(fails), *fails.shape[1:]), dtype=np.uint64)
    sets[0] = everyone
    for slot, rows in enumerate(fails):
        np.bitwise_and(sets[: 2**slot], rows, out=sets[2**slot : 2 ** (slot + 1)])
    return np.bitwise_count(sets).sum(axis=1, dtype=np.uint16)


def _packed(flags: Any) -> Any:
    octets = np.packbits(flags, axis=1)
    return np.pad(octets, [(0, 0), (0, -octets.shape[1] % 8)]).view(np.uint64)
