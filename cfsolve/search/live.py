"""The leaves that are still live in a box: those that its point can reach within the cost limit.

They lie in a *pool*, as one record after another: tree, leaf, size, and then `size` literals.
A box copies its parent's records, less the dead leaves and the literals that it implies.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfsolve.arrays import Floats, Ints
from cfsolve.search.box import NUDGE, Box, signed, unsigned
from cfsolve.search.fold import Leaves
from cfsolve.search.jit import allocating, helper

Pool = NDArray[np.uint32]
TREE, LEAF, SIZE, HEAD = range(4)


class Live(NamedTuple):
    """The trees that have live leaves in the current box, and those leaves' *needs*.

    A need is a literal that a leaf asks for, and that takes a move from the box's point.
    """

    first: Ints  # scenario s has the trees from first[s] up to first[s + 1]
    ends: Ints  # tree t has the needs from ends[t] up to ends[t + 1]
    home: Pool  # its leaf at the point, or the last column of the values if that was left out
    literal: Pool  # for each need
    owner: Pool  # where its leaf's record begins, counted from the span's first


@allocating
def new_live(leaves: Leaves, scenarios: int, trees: int) -> Live:
    by_need = np.empty((2, leaves.begin[len(leaves.tree)] + 1), np.uint32)
    return Live(
        np.zeros(scenarios + 1, np.int64), np.zeros(scenarios * trees + 1, np.int64),
        np.empty(scenarios * trees, np.uint32), by_need[0], by_need[1],
    )  # fmt: skip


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
            s = signed(pool[e]) - first_set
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
    This is the hottest loop there is, so it writes first and takes back, to spare a branch.
    """
    trees, needs, at, end, out, base = 0, 0, span[0], span[1], span[2], span[2]
    scenario, each = 0, len(live.home) // (len(live.first) - 1)
    while at < end:
        tree, start, home = pool[unsigned(at + TREE)], out, value.shape[1] - 1
        while tree >= (scenario + 1) * each:
            scenario += 1
            live.first[scenario] = trees
        while at < end and pool[unsigned(at + TREE)] == tree:
            leaf, cost, kept, listed = pool[unsigned(at + LEAF)], 0.0, out + HEAD, needs
            begin, at = at + HEAD, at + HEAD + pool[unsigned(at + SIZE)]
            for e in range(begin, at):
                literal = pool[unsigned(e)]
                step = reach[literal]
                pool[unsigned(kept)] = live.literal[unsigned(listed)] = literal
                live.owner[unsigned(listed)] = out - base
                cost, kept, listed = cost + step, kept + (step >= 0), listed + (step > 0)
            if cost <= spare:
                pool[unsigned(out + TREE)], pool[unsigned(out + LEAF)] = tree, leaf
                pool[unsigned(out + SIZE)] = kept - out - HEAD
                home = leaf if listed == needs else home
                out, needs = kept, listed
        if out == start + HEAD:
            out = start
            for slot in range(len(value)):
                settled[scenario * len(value) + slot] += value[slot, home]
        if out > start:
            live.ends[trees + 1], live.home[trees] = needs, home
            trees += 1
    span[0], span[1] = span[2], out
    for later in range(scenario + 1, len(live.first)):
        live.first[later] = trees
