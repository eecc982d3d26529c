"""A separable bound on what the live leaves can add to the value at a box's point.

A leaf's *gain* is its value less that of its tree's leaf at the box's point. For each tree we build
a staircase along every *ray* (one direction of an ordered axis, or one cell of an unordered one)
so that a *lump*, and the heights at the moves which a leaf needs, add up to at least its gain:

1. the lump is what several moves of the *aim* would each gain, and would else all be paid for;
2. a leaf that needs one move raises that move's height to its gain above the lump;
3. a leaf that needs several shares what those heights leave among its moves, in proportion to the
   cubes of their costs;
4. on the tree's main axis, the stairs give way to the least heights that will do, losses included.

Summed over trees, no point x in the box gains more than G₀ + Σ over axes of G(cell of x).

The needs of all trees are sorted outward along the rays, so that each step is one flat loop with
no branch to mispredict.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfsolve.arrays import Floats, Ints
from cfsolve.search.box import Box, Grid, cells_of, signed, unsigned
from cfsolve.search.fold import Folded, Pool
from cfsolve.search.jit import allocating, helper, inlined
from cfsolve.search.live import END_OF_HOMES, FIRST_LEAF, NONE, Live, Record, Records
from cfsolve.search.profile import Profiles, add_profile, list_bands, new_profiles

Indices = NDArray[np.uint32]
# For each live leaf: its gain, what is left to cover of that, 1 if it has one need, Σ over its
# needs of cost³, and Σ of its heights off the main axis.
GAIN = np.dtype([(name, "f8") for name in ("gain", "rest", "is_single", "cubes", "covered")])
# For each tree: its value at the point, its lump, and the best of its aimed leaves.
LUMP = np.dtype([("value", "f8"), ("lump", "f8"), ("best", "f8"), ("best_axis", "i8")])
# A need of a leaf that gains. Its key is even if it is the leaf's only one.
STAIR = np.dtype([("key", "u4"), ("literal", "u4"), ("leaf", "u4"), ("home", "u4")])
# A running maximum, and the ray or the tree which it is about. That is a float, since a choice
# between floats that hangs on whole numbers is compiled to a branch.
TOP = np.dtype([("height", "f8"), ("of", "f8")])


class Stairs(NamedTuple):
    ray: Floats  # each literal's: its axis, and a quarter more if it goes down
    aimed: Ints  # by axis and way, the farthest literal that the aim makes true
    seen: Ints  # for each axis, the last leaf that was found to need it
    gaining: Indices  # the live leaves that gain
    leaves: Records
    trees: Records  # by home
    place: Indices  # for each key of the sort, a count and then a place; 0 between uses
    listed: Records
    ordered: Records  # the same, sorted
    below: Floats  # the height from step 2 at each of them
    tops: Records  # of each tree's stairs, or of one tree's at each unordered cell
    profiles: Profiles
    rise: Floats  # Σ over trees of the step up at each literal


@allocating
def new_stairs(grid: Grid, live: Live, depth: int) -> Stairs:
    cells, axes, leaves = len(grid.axis), len(grid.unordered), len(live.leaves)
    ray, needs = np.empty(2 * cells), leaves * min(depth, axes) + 1
    for c in range(cells):
        ray[c], ray[2 * cells - 1 - c] = grid.axis[c], grid.axis[c] + 0.25
    return Stairs(
        ray, np.zeros(2 * axes, np.int64), np.empty(axes, np.int64),
        np.empty(leaves, np.uint32), np.empty(leaves, GAIN), np.empty(leaves, LUMP),
        np.zeros(4 * cells + leaves, np.uint32), np.empty(needs, STAIR), np.empty(needs, STAIR),
        np.empty(needs), np.empty(max(cells, leaves), TOP), new_profiles(leaves),
        np.zeros(2 * cells),
    )  # fmt: skip


@helper
def bound_gains(
    folded: Folded, value: Floats, pool: Pool, live: Live, s: int, grid: Grid, box: Box, aim: Ints,
    reach: Floats, stairs: Stairs, trust: float, gain: Floats,
) -> float:  # fmt: skip
    """Return trust · G₀ for a scenario, and fill `gain` with trust · G for the cells of the box.

    That is a bound only if trust is 1.
    """
    first, end = unsigned(live.starts[s, FIRST_LEAF]), unsigned(live.starts[s + 1, FIRST_LEAF])
    homes, leaves = range(first, unsigned(live.starts[s, END_OF_HOMES])), range(first, end)
    for a in range(len(aim)):
        stairs.aimed[2 * a], stairs.seen[a] = max(aim[a], 0), NONE
        stairs.aimed[2 * a + 1] = (len(stairs.rise) - 1 - aim[a]) * (aim[a] >= 0)
    list_bands(grid, pool, live, s, stairs.profiles)
    gaining = _find_gaining(value, live, homes, leaves, stairs)
    count = _list_needs(live, reach, stairs, gaining)
    on_rays = _sort_outward(box, stairs, homes, count)
    _forget(stairs, homes)
    _cover_single_moves(stairs, on_rays)
    _forget(stairs, homes)
    _share_the_rest(reach, stairs, on_rays)
    if count > on_rays:
        _forget(stairs, range(unsigned(len(box.extra))))
        _cover_sets(folded, box, reach, stairs, on_rays, count)
    _raise_bands(live, leaves, stairs)
    at_point = 0.0
    for home in homes:
        at_point += stairs.trees[home]["lump"] + add_profile(
            box, stairs.profiles, home, stairs.rise
        )
    _accumulate(grid, box, stairs.rise, trust, gain)
    return trust * at_point


@inlined
def _find_gaining(value: Floats, live: Live, homes: range, leaves: range, stairs: Stairs) -> int:
    for home in homes:
        tree = stairs.trees[home]
        tree["value"] = value[unsigned(~live.leaves[home]["node"])]
        tree["lump"], tree["best"], tree["best_axis"] = 0.0, 0.0, NONE
    count = unsigned(0)
    for i in leaves:
        leaf, own = live.leaves[i], stairs.leaves[i]
        gain = value[unsigned(~leaf["node"])] - stairs.trees[unsigned(leaf["home"])]["value"]
        own["gain"], own["covered"], stairs.gaining[count] = gain, 0.0, i
        count += unsigned(gain > 0)
    return signed(count)


@inlined
def _list_needs(live: Live, reach: Floats, stairs: Stairs, gaining: int) -> int:
    """The key puts a leaf with one move ahead of others at its literal, and sets last, by tree."""
    count, sets = 0, len(stairs.rise)
    for g in range(gaining):
        i, first = stairs.gaining[g], count
        home, at = unsigned(live.leaves[i]["home"]), signed(live.leaves[i]["needs"])
        cubes, is_aimed, lowest = 0.0, True, len(stairs.seen)
        while at != NONE:
            literal, at = (
                live.needs[unsigned(at)]["literal"],
                signed(live.needs[unsigned(at)]["before"]),
            )
            a, need, cost = (
                unsigned(live.axis[literal]),
                stairs.listed[unsigned(count)],
                reach[literal],
            )
            is_in_force, stairs.seen[a] = stairs.seen[a] != i, i
            need["key"] = 2 * signed(literal) + 1 if literal < sets else 2 * sets + signed(home)
            need["literal"], need["leaf"], need["home"] = literal, i, home
            cubes, count = cubes + cost * cost * cost * is_in_force, count + is_in_force
            is_aimed &= literal <= stairs.aimed[a + a + unsigned(2 * signed(literal) >= sets)]
            lowest = min(lowest, signed(a))
        need = stairs.listed[unsigned(first)]
        need["key"] -= (count == first + 1) & (need["literal"] < sets)
        stairs.leaves[i]["cubes"], stairs.leaves[i]["is_single"] = cubes, count == first + 1
        _raise_lump(stairs.trees[home], stairs.leaves[i]["gain"] * is_aimed, lowest)
    for g in range(gaining):
        own, home = stairs.leaves[stairs.gaining[g]], live.leaves[stairs.gaining[g]]["home"]
        own["rest"] = own["gain"] - stairs.trees[unsigned(home)]["lump"]
    return count


@inlined
def _raise_lump(tree: Record, gain: float, axis: int) -> None:
    """Of the leaves that need only moves of the aim, take the best for each lowest axis that they
    need. The lump is the second largest of those gains."""
    best, lump = tree["best"], tree["lump"]
    second = (gain if gain < best else best) * (axis != tree["best_axis"])
    tree["lump"], tree["best"] = second if second > lump else lump, gain if gain > best else best
    tree["best_axis"] += (axis - tree["best_axis"]) * (gain > best)


@inlined
def _sort_outward(box: Box, stairs: Stairs, homes: range, count: int) -> int:
    """A counting sort. Returns the number of needs that are not sets."""
    mirror, total, place = 2 * len(box.extra) - 1, 0, stairs.place
    for n in range(count):
        place[stairs.listed[n]["key"]] += 1
    for a in range(len(box.low)):
        own = box.point_cell[a]
        for near, far in ((own, box.high_cell[a]), (mirror - own, mirror - box.low_cell[a])):
            for key in range(2 * near + 2, 2 * far + 2):
                total = _place(place, unsigned(key), total)
    on_rays = total
    if on_rays < count:
        for home in homes:
            total = _place(place, unsigned(2 * mirror + 2) + home, total)
    for n in range(count):
        key = stairs.listed[n]["key"]
        stairs.ordered[place[key]] = stairs.listed[n]
        place[key] += 1
    for n in range(count):
        place[stairs.listed[n]["key"]] = 0
    return on_rays


@inlined
def _place(place: Indices, key: int, total: int) -> int:
    count = place[key]
    place[key] = total * (count > 0)
    return total + count


@inlined
def _lift(top: Record, about: float, height: float) -> tuple[float, float]:
    """Raise a running maximum, which starts afresh on a new ray. Returns it before and after."""
    before = top["height"]
    before = before if top["of"] == about else 0.0
    after = height if height > before else before
    top["height"], top["of"] = after, about
    return before, after


@inlined
def _forget(stairs: Stairs, tops: range) -> None:
    for at in tops:
        stairs.tops[at]["height"], stairs.tops[at]["of"] = 0.0, NONE


@inlined
def _cover_single_moves(stairs: Stairs, count: int) -> None:
    for n in range(count):
        need = stairs.ordered[n]
        leaf, ray = stairs.leaves[need["leaf"]], stairs.ray[need["literal"]]
        _, height = _lift(stairs.tops[need["home"]], ray, leaf["rest"] * leaf["is_single"])
        stairs.below[n], leaf["rest"] = height, leaf["rest"] - height


@inlined
def _share(leaf: Record, cost: float) -> float:
    return (leaf["rest"] if leaf["rest"] > 0 else 0.0) * (cost * cost * cost / leaf["cubes"])


@inlined
def _share_the_rest(reach: Floats, stairs: Stairs, count: int) -> None:
    for n in range(count):
        literal, home = stairs.ordered[n]["literal"], stairs.ordered[n]["home"]
        leaf, ray = stairs.leaves[stairs.ordered[n]["leaf"]], stairs.ray[literal]
        height = stairs.below[n] + _share(leaf, reach[literal])
        before, after = _lift(stairs.tops[home], ray, height)
        apart = np.rint(abs(ray - stairs.profiles.trees[home]["axis"]))
        is_off_main = apart if apart < 1 else 1.0
        stairs.rise[literal] += (after - before) * is_off_main
        leaf["covered"] += height * is_off_main


@inlined
def _cover_sets(
    folded: Folded, box: Box, reach: Floats, stairs: Stairs, begin: int, end: int
) -> None:
    """These needs come tree by tree. Each lifts every cell of its set."""
    for n in range(begin, end):
        need = stairs.ordered[n]
        leaf, s = stairs.leaves[need["leaf"]], need["literal"] - 2 * len(box.extra)
        a, offset, height = (
            folded.sets[s, 0],
            folded.sets[s, 1],
            _share(leaf, reach[need["literal"]]),
        )
        leaf["covered"] += height
        for c in range(box.low_cell[a], box.high_cell[a] + 1):
            if folded.members[offset + c] and box.extra[c] < np.inf:
                before, after = _lift(stairs.tops[c], float(need["home"]), height)
                stairs.rise[c] += after - before


@inlined
def _raise_bands(live: Live, leaves: range, stairs: Stairs) -> None:
    """To what the lump and the other axes leave of each gain. Only a loss may go below 0."""
    heights = stairs.profiles.height
    for i in leaves:
        gain = stairs.leaves[i]["gain"] - stairs.trees[unsigned(live.leaves[i]["home"])]["lump"]
        band, left = unsigned(live.leaves[i]["band"]), gain - stairs.leaves[i]["covered"]
        least = gain if gain < 0 else 0.0
        left = left if left > least else least
        heights[band] = left if left > heights[band] else heights[band]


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
