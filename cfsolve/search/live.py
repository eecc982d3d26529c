"""The leaves that are still live in a box: those that its point can reach within the cost limit.

They lie in a *pool*, as one record after another: tree, leaf, moves, size, and then `size`
literals. A box copies its parent's records, less the dead leaves and the literals that it implies.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfsolve.arrays import Floats, Ints
from cfsolve.search.box import NUDGE, Box
from cfsolve.search.fold import Leaves
from cfsolve.search.jit import allocating, helper

Pool = NDArray[np.uint32]
TREE, LEAF, MOVES, SIZE, HEAD = range(5)


class Live(NamedTuple):
    """The trees that have live leaves in the current box."""

    end: Ints  # where each one's records end in the pool
    home: Ints  # its leaf at the point, or the last column of the values if that was left out
    first: Ints  # scenario s has those from first[s] up to first[s + 1]


@allocating
def first_pool(leaves: Leaves, value: Floats, settled: Floats, trees: int) -> tuple[Pool, int]:
    """Move each tree's least value into `settled`, and leave out the leaves that have just that.

    Such a leaf is never a gain, and it is where the point is if it is in no other.
    """
    pool, out, begin = (
        np.empty(2 * (leaves.begin[len(leaves.tree)] + HEAD * len(leaves.tree)) + 1, np.uint32),
        0,
        0,
    )
    while begin < len(leaves.tree):
        end = begin
        while end < len(leaves.tree) and leaves.tree[end] == leaves.tree[begin]:
            end += 1
        for slot in range(len(value)):
            least = np.inf
            for leaf in range(begin, end):
                least = min(least, value[slot, leaf])
            for leaf in range(begin, end):
                value[slot, leaf] -= least
            settled[leaves.tree[begin] // trees * len(value) + slot] += least
        for leaf in range(begin, end):
            matters, size = False, leaves.begin[leaf + 1] - leaves.begin[leaf]
            for slot in range(len(value)):
                matters |= value[slot, leaf] > 0
            pool[out + TREE], pool[out + LEAF], pool[out + SIZE] = leaves.tree[leaf], leaf, size
            for e in range(size):
                pool[out + HEAD + e] = leaves.literal[leaves.begin[leaf] + e]
            out += (HEAD + size) * matters
        begin = end
    return pool, out


@helper
def price_sets(leaves: Leaves, pool: Pool, at: int, end: int, box: Box, reach: Floats) -> None:
    """The extra cost of entering each set of cells that the given records ask for."""
    first_set = 2 * len(box.extra)
    while at < end:
        begin, at = at + HEAD, at + HEAD + pool[at + SIZE]
        for e in range(begin, at):
            s = pool[e] - first_set
            if s < 0:
                continue
            a, offset, cost = leaves.set_axis[s], leaves.set_offset[s], 0.0
            if not leaves.members[offset + box.point_cell[a]]:
                cost = np.inf
                for c in range(box.low_cell[a], box.high_cell[a] + 1):
                    if leaves.members[offset + c]:
                        cost = min(cost, box.extra[c] + NUDGE)
            reach[first_set + s] = cost


@helper
def keep_live(
    value: Floats, pool: Pool, span: Ints, reach: Floats, spare: float, live: Live, settled: Floats
) -> None:
    """Keep the span's records that are within `spare`, tree by tree, and make them the span.

    A leaf that holds the whole box goes into `settled` instead.
    The unsigned indexes spare numba its test for negative ones, in the hottest loop there is.
    """
    trees, at, end, out = 0, span[0], span[1], span[2]
    scenario, each = 0, len(live.end) // (len(live.first) - 1)
    while at < end:
        tree, start, home = pool[at + TREE], out, value.shape[1] - 1
        while tree >= (scenario + 1) * each:
            scenario += 1
            live.first[scenario] = trees
        while at < end and pool[np.uint64(at + TREE)] == tree:
            leaf, cost, moves, kept = pool[np.uint64(at + LEAF)], 0.0, 0, out + HEAD
            begin, at = at + HEAD, at + HEAD + pool[np.uint64(at + SIZE)]
            for e in range(begin, at):
                literal = pool[np.uint64(e)]
                step = reach[literal]
                pool[np.uint64(kept)] = literal
                cost, moves, kept = cost + step, moves + (step > 0), kept + (step >= 0)
            pool[np.uint64(out + TREE)], pool[np.uint64(out + LEAF)] = tree, leaf
            pool[np.uint64(out + MOVES)], pool[np.uint64(out + SIZE)] = moves, kept - out - HEAD
            home = leaf if moves == 0 else home
            out = kept if cost <= spare else out
        if out == start + HEAD:
            out = start
            for slot in range(len(value)):
                settled[scenario * len(value) + slot] += value[slot, home]
        if out > start:
            live.end[trees], live.home[trees] = out, home
            trees += 1
    span[0], span[1] = span[2], out
    for later in range(scenario + 1, len(live.first)):
        live.first[later] = trees
