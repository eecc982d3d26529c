"""The leaves that are still live in a box: those that its point can reach within the cost limit.

A box copies its parent's trees in the pool, less the splits that have a dead side. The *near* side
of a split is the cheaper one, and near sides alone lead to a tree's *home*: its leaf at the point.
Each other live leaf takes one far side more than some leaf before it, and *needs* that literal too.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfsolve.arrays import Floats, Ints
from cfsolve.search.box import Box, Grid, signed, unsigned
from cfsolve.search.fold import (
    CHILD,
    COUNT,
    LITERAL,
    REPLACES,
    ROOT,
    TREE,
    WIDTH,
    Folded,
    Pool,
    set_price,
)
from cfsolve.search.jit import allocating, helper, inlined

Records = NDArray[Any]  # of one of the dtypes that follow, and their like
Record = Any
NONE = -1
LEAF = np.dtype(
    [
        ("cost", "f8"),
        ("node", "i4"),  # how far down it has come, as a CHILD; ~leaf in the end
        ("slot", "i4"),  # where the copy keeps that CHILD
        ("home", "i4"),  # which stands for its tree
        ("needs", "i4"),  # the last of them, or NONE
        ("main", "i4"),  # the axis of its tree's first live split, or NONE
        ("band", "i4"),  # 2 · the last of its tree's splits on that axis + its side of that
    ]
)
# Of a leaf's needs on one axis, only the last is in force.
NEED = np.dtype([("literal", "u4"), ("before", "i4")])
MAIN_SPLIT = np.dtype([("at", "u4"), ("home", "u4")])


class Live(NamedTuple):
    axis: Pool  # each literal's
    leaves: Records
    needs: Records
    main_splits: Records
    queue: Pool  # the leaves that have a split to pass
    # By scenario: its first leaf, the end of its homes, which come first, and its first main split.
    starts: Ints


FIRST_LEAF, END_OF_HOMES, FIRST_SPLIT = range(3)


@allocating
def new_live(grid: Grid, folded: Folded, scenarios: int) -> Live:
    cells, room = len(grid.axis), len(folded.leaves) + 2
    axis = np.empty(2 * cells + len(folded.sets), np.int32)
    for c in range(cells):
        axis[c] = axis[2 * cells - 1 - c] = grid.axis[c]
    for s in range(len(folded.sets)):
        axis[2 * cells + s] = folded.sets[s, 0]
    return Live(
        axis, np.empty(room, LEAF), np.empty(2 * room, NEED), np.empty(room, MAIN_SPLIT),
        np.empty(room, np.int32), np.zeros((scenarios + 1, 3), np.int64),
    )  # fmt: skip


@helper
def price_sets(folded: Folded, pool: Pool, span: Ints, box: Box, reach: Floats) -> None:
    first_set = 2 * len(box.extra)
    for at in range(span[0], span[1], WIDTH):
        for literal in pool[at + LITERAL], pool[at + LITERAL + 1]:
            if literal >= first_set:
                reach[literal] = set_price(folded, box, literal - first_set)


@helper
def keep_live(
    value: Floats, pool: Pool, span: Ints, reach: Floats, spare: float, trees: int, live: Live,
    settled: Floats,
) -> None:  # fmt: skip
    """Copy what is within `spare` of the span's trees, and make that the span.

    A tree whose only live leaf is its home goes into `settled` instead.
    """
    heading, last = span[0], span[0] + WIDTH * pool[span[0] + COUNT]
    kept, out, starts = span[2], span[2] + last - span[0], live.starts
    starts[0, FIRST_SPLIT] = 1  # band 0 is for the trees that have none
    for s in range(len(starts) - 1):
        first, leaves, count = heading, starts[s, FIRST_LEAF], 0
        while heading < last and pool[unsigned(heading + TREE)] < (s + 1) * trees:
            copy, root = heading - span[0] + span[2], pool[unsigned(heading + ROOT)]
            pool[unsigned(copy + LITERAL)] = pool[unsigned(copy + LITERAL + 1)] = 0
            _start(live, leaves, 0.0, root, copy + ROOT, leaves, NONE, NONE, 0)
            live.queue[unsigned(count)] = leaves
            heading, leaves, count = heading + WIDTH, leaves + 1, count + (root >= 0)
        starts[s, END_OF_HOMES] = leaves
        out = _walk(pool, out, reach, spare, live, s, count)
        for home in range(unsigned(starts[s, FIRST_LEAF]), unsigned(leaves)):
            if live.leaves[home]["main"] == NONE:
                for slot in range(len(value)):
                    settled[s * len(value) + slot] += value[slot, ~live.leaves[home]["node"]]
            else:
                pool[unsigned(kept + TREE)] = pool[unsigned(first + TREE)]
                pool[unsigned(kept + ROOT)] = pool[unsigned(first - span[0] + span[2] + ROOT)]
                kept += WIDTH
            first += WIDTH
    pool[span[2] + COUNT] = (kept - span[2]) // WIDTH
    span[0], span[1] = span[2], out if kept > span[2] else span[2]


@helper
def _walk(pool: Pool, out: int, reach: Floats, spare: float, live: Live, s: int, count: int) -> int:
    """Breadth first from a scenario's roots, of which `count` are in the queue.

    This is the hottest loop there is, so it writes first and takes back, to spare a branch.
    """
    leaves, splits, done = live.starts[s, END_OF_HOMES], live.starts[s, FIRST_SPLIT], 0
    while done < count:
        own, done = live.queue[unsigned(done)], done + 1
        leaf = live.leaves[unsigned(own)]
        at, slot, needs, band = leaf["node"], signed(leaf["slot"]), leaf["needs"], leaf["band"]
        left, right = pool[unsigned(at + LITERAL)], pool[unsigned(at + LITERAL + 1)]
        replaces = pool[unsigned(at + REPLACES)], pool[unsigned(at + REPLACES + 1)]
        near = signed(reach[unsigned(right)] < reach[unsigned(left)])
        far = 1 - near
        literal, replaced = pool[unsigned(at + LITERAL + far)], pool[unsigned(at + REPLACES + far)]
        near_child, far_child = pool[unsigned(at + CHILD + near)], pool[unsigned(at + CHILD + far)]
        cost = leaf["cost"] + (reach[unsigned(literal)] - reach[unsigned(replaced)])
        is_live, axis = signed(cost <= spare), live.axis[unsigned(left)]
        main = leaf["main"] + (axis + 1) * (is_live & (leaf["main"] == NONE))
        is_main = is_live & (axis == main)

        # The copy of the split.
        near_slot, far_slot = out + CHILD + near, out + CHILD + far
        pool[unsigned(out + LITERAL)], pool[unsigned(out + LITERAL + 1)] = left, right
        pool[unsigned(out + REPLACES)], pool[unsigned(out + REPLACES + 1)] = replaces
        pool[unsigned(near_slot)], pool[unsigned(far_slot)] = near_child, far_child
        pool[unsigned(slot)] = near_child + (out - near_child) * is_live
        split = live.main_splits[unsigned(splits)]
        split["at"], split["home"] = out, leaf["home"]

        # A new leaf takes the far side, and this one goes on by the near side.
        _add_need(live, 2 * leaves, literal, needs)
        far_band = band + (2 * splits + far - band) * is_main
        _start(live, leaves, cost, far_child, far_slot, leaf["home"], 2 * leaves, main, far_band)
        leaf["node"], leaf["slot"] = near_child, slot + (near_slot - slot) * is_live
        leaf["main"], leaf["band"] = main, band + (2 * splits + near - band) * is_main
        if reach[unsigned(left + right - literal)] > 0 and is_live:  # it narrows a needed set
            _add_need(live, 2 * leaves + 1, left + right - literal, needs)
            leaf["needs"] = 2 * leaves + 1

        live.queue[unsigned(count)] = own
        count += near_child >= 0
        live.queue[unsigned(count)] = leaves
        count += is_live & (far_child >= 0)
        out, leaves, splits = out + WIDTH * is_live, leaves + is_live, splits + is_main
    live.starts[s + 1, FIRST_LEAF], live.starts[s + 1, FIRST_SPLIT] = leaves, splits
    return out


@inlined
def _start(
    live: Live,
    i: int,
    cost: float,
    node: int,
    slot: int,
    home: int,
    needs: int,
    main: int,
    band: int,
) -> None:
    leaf = live.leaves[unsigned(i)]
    leaf["cost"], leaf["node"], leaf["slot"], leaf["home"] = cost, node, slot, home
    leaf["needs"], leaf["main"], leaf["band"] = needs, main, band


@inlined
def _add_need(live: Live, i: int, literal: int, before: int) -> None:
    need = live.needs[unsigned(i)]
    need["literal"], need["before"] = literal, before
