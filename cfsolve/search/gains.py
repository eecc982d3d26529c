"""A separable bound G on what the live leaves can add to the value at a box's point.

A leaf's *gain* is its value less that of its tree's leaf at the box's point. For each tree we build
a staircase h along every *ray* (one direction of an ordered axis, or one cell of an unordered one)
so that the heights at the moves which a leaf needs add up to at least its gain:

1. a leaf that needs one move raises that move's height to its gain;
2. a leaf that needs several shares what those heights leave of its gain among its moves, in
   proportion to the squares of their costs.

With G = Σ over trees of h, no point x in the box gains more than Σ over axes of G(cell of x).

The needs of all trees are sorted outward along the rays, so that each step is one flat loop with
no branch to mispredict.
"""

from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.search.box import Box, Grid, cells_of, unsigned
from cfsolve.search.fold import Leaves
from cfsolve.search.jit import allocating, helper, inlined
from cfsolve.search.live import LEAF, Live, Pool


class Stairs(NamedTuple):
    ray: Pool  # each literal's
    place: Pool  # for each key of the sort, a count and then a place; 0 between uses
    listed: Pool  # (needs, 4): those of the leaves that gain
    ordered: Pool  # the same, sorted
    below: Floats  # the height from step 1 at each of them
    rest: Floats  # by owner: what is left to cover of a leaf's gain
    squares: Floats  # by owner: Σ over its moves of cost²
    top: Floats  # the height so far of each tree's stairs, or of one tree's at each unordered cell
    top_of: Pool  # the ray, or the tree, which that height is about
    rise: Floats  # Σ over trees of the step up at each literal


KEY, LITERAL, OWNER, OWN_TREE = range(4)  # a key is even for a leaf's only move
NONE = 2**32 - 1


@allocating
def new_stairs(grid: Grid, live: Live, span: int) -> Stairs:
    cells, needs = len(grid.axis), len(live.literal)
    by_literal, by_need = (
        np.zeros((2, 4 * cells + 1), np.uint32),
        np.empty((2, needs, 4), np.uint32),
    )
    for c in range(cells):
        by_literal[0, c], by_literal[0, 2 * cells - 1 - c] = 2 * grid.axis[c], 2 * grid.axis[c] + 1
    tops = max(cells, len(live.home))
    return Stairs(
        by_literal[0], by_literal[1], by_need[0], by_need[1], np.empty(needs), np.empty(span),
        np.empty(span), np.empty(tops), np.empty(tops, np.uint32), np.zeros(2 * cells),
    )  # fmt: skip


@helper
def bound_gains(
    leaves: Leaves, value: Floats, records: Pool, live: Live, scenario: int, grid: Grid, box: Box,
    reach: Floats, stairs: Stairs, trust: float, gain: Floats,
) -> None:  # fmt: skip
    """Fill `gain` with trust · G for the cells of the box. It is a bound only if trust is 1."""
    count = _list_gaining(value, records, live, scenario, reach, stairs)
    on_rays = _sort_outward(box, stairs, count)
    _forget(stairs, live.first[-1])
    _cover_single_moves(stairs, on_rays)
    _forget(stairs, live.first[-1])
    _share_the_rest(reach, stairs, on_rays)
    if count > on_rays:
        _forget(stairs, len(box.extra))
        _cover_sets(leaves, box, reach, stairs, on_rays, count)
    _accumulate(grid, box, stairs.rise, trust, gain)


@inlined
def _list_gaining(
    value: Floats, records: Pool, live: Live, scenario: int, reach: Floats, stairs: Stairs
) -> int:
    """The key puts a leaf with one move ahead of others at its literal, and all sets last."""
    count, sets, listed = 0, len(stairs.place) - 1, stairs.listed
    for t in range(live.first[scenario], live.first[scenario + 1]):
        at_home, before, squares, end = value[live.home[t]], NONE, 0.0, live.ends[t + 1]
        for need in range(live.ends[t], end):
            literal, owner = live.literal[unsigned(need)], live.owner[unsigned(need)]
            gain = stairs.rest[owner] = value[records[unsigned(owner + LEAF)]] - at_home
            squares = stairs.squares[owner] = squares * (owner == before) + reach[literal] ** 2
            has_next = (need + 1 < end) & (live.owner[unsigned(need + 1)] == owner)
            key, n = min(2 * literal + ((owner == before) | has_next), sets), unsigned(count)
            listed[n, KEY], listed[n, LITERAL] = key, literal
            listed[n, OWNER], listed[n, OWN_TREE] = owner, t
            stairs.place[unsigned(key)] += gain > 0
            count, before = count + (gain > 0), owner
    return count


@inlined
def _sort_outward(box: Box, stairs: Stairs, count: int) -> int:
    """A counting sort. Returns the number of needs that are not sets."""
    mirror, total, place = 2 * len(box.extra) - 1, 0, stairs.place
    for a in range(len(box.low)):
        own = box.point_cell[a]
        for near, far in ((own, box.high_cell[a]), (mirror - own, mirror - box.low_cell[a])):
            for literal in range(near + 1, far + 1):
                alone, shared = place[unsigned(2 * literal)], place[unsigned(2 * literal + 1)]
                place[unsigned(2 * literal)] = total * (alone > 0)
                place[unsigned(2 * literal + 1)] = (total + alone) * (shared > 0)
                total += alone + shared
    place[-1] = total
    for n in range(count):
        key = stairs.listed[n, KEY]
        at = place[key]
        for field in range(4):
            stairs.ordered[at, field] = stairs.listed[n, field]
        place[key] = at + 1
    for n in range(count):
        place[stairs.listed[n, KEY]] = 0
    place[-1] = 0
    return total


@inlined
def _lift(stairs: Stairs, at: int, about: int, height: float) -> tuple[float, float]:
    """Raise a running maximum, which starts afresh on a new ray. Returns it before and after."""
    before = stairs.top[at] * (stairs.top_of[at] == about)
    after = height if height > before else before
    stairs.top[at], stairs.top_of[at] = after, about
    return before, after


@inlined
def _forget(stairs: Stairs, count: int) -> None:
    for at in range(count):
        stairs.top[at], stairs.top_of[at] = 0.0, NONE


@inlined
def _cover_single_moves(stairs: Stairs, count: int) -> None:
    needs = stairs.ordered
    for n in range(count):
        gain, ray = stairs.rest[needs[n, OWNER]], stairs.ray[needs[n, LITERAL]]
        _, height = _lift(stairs, needs[n, OWN_TREE], ray, gain * (needs[n, KEY] & 1 == 0))
        stairs.below[n], stairs.rest[needs[n, OWNER]] = height, gain - height


@inlined
def _share(reach: Floats, stairs: Stairs, n: int) -> float:
    owner, cost = stairs.ordered[n, OWNER], reach[stairs.ordered[n, LITERAL]]
    rest = stairs.rest[owner]
    return (rest if rest > 0 else 0.0) * (cost * cost / stairs.squares[owner])


@inlined
def _share_the_rest(reach: Floats, stairs: Stairs, count: int) -> None:
    for n in range(count):
        literal, height = stairs.ordered[n, LITERAL], stairs.below[n] + _share(reach, stairs, n)
        before, after = _lift(stairs, stairs.ordered[n, OWN_TREE], stairs.ray[literal], height)
        stairs.rise[literal] += after - before


@inlined
def _cover_sets(
    leaves: Leaves, box: Box, reach: Floats, stairs: Stairs, begin: int, end: int
) -> None:
    """These needs come tree by tree. Each lifts every cell of its set."""
    for n in range(begin, end):
        s, height = stairs.ordered[n, LITERAL] - 2 * len(box.extra), _share(reach, stairs, n)
        a, offset = leaves.set_axis[s], leaves.set_offset[s]
        for c in range(box.low_cell[a], box.high_cell[a] + 1):
            if leaves.members[offset + c] and box.extra[c] < np.inf:
                before, after = _lift(stairs, c, stairs.ordered[n, OWN_TREE], height)
                stairs.rise[c] += after - before


@inlined
def _accumulate(grid: Grid, box: Box, rise: Floats, trust: float, gain: Floats) -> None:
    mirror = len(rise) - 1
    for a in range(len(box.low)):
        own, up, down = box.point_cell[a], 0.0, 0.0
        if grid.unordered[a]:
            for c in cells_of(box, a):
                gain[c], rise[c] = trust * rise[c], 0.0
            continue
        for c in range(unsigned(own), unsigned(box.high_cell[a] + 1)):
            up += rise[c]
            gain[c], rise[c] = trust * up, 0.0
        for literal in range(mirror - own + 1, mirror - box.low_cell[a] + 1):
            down += rise[unsigned(literal)]
            gain[unsigned(mirror - literal)], rise[unsigned(literal)] = trust * down, 0.0
