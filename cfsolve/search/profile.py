"""A tree's heights on its main axis, which follow losses as well as gains.

Each side of a split on that axis is a *band* of cells. It must be as high as the leaves in it still
lack, and a cell takes the highest of the bands that hold it.
"""

from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.search.box import Box, Grid, signed, unsigned
from cfsolve.search.fold import LITERAL, REPLACES, Pool
from cfsolve.search.jit import allocating, inlined
from cfsolve.search.live import END_OF_HOMES, FIRST_LEAF, FIRST_SPLIT, NONE, Live, Records

MOST_MAIN_SPLITS = 32  # in a tree, or it keeps its stairs: the time grows as their square
BOTTOM = -1e300
# The left band runs from `begin` up to `cut`, and the right one from there up to `end`.
BANDS = np.dtype([("begin", "i4"), ("cut", "i4"), ("end", "i4"), ("next", "i4")])
MAIN_AXIS = np.dtype([("axis", "f8"), ("first", "i4"), ("count", "i4")])


class Profiles(NamedTuple):
    trees: Records  # by home: its main axis or NONE, and a linked list of its bands
    bands: Records  # by main split
    height: Floats  # by band


@allocating
def new_profiles(leaves: int) -> Profiles:
    return Profiles(np.empty(leaves, MAIN_AXIS), np.empty(leaves, BANDS), np.zeros(2 * leaves))


@inlined
def list_bands(grid: Grid, pool: Pool, live: Live, s: int, profiles: Profiles) -> None:
    homes = range(unsigned(live.starts[s, FIRST_LEAF]), unsigned(live.starts[s, END_OF_HOMES]))
    for home in homes:
        profiles.trees[home]["first"], profiles.trees[home]["count"] = NONE, 0
    for i in range(
        unsigned(live.starts[s, FIRST_SPLIT]), unsigned(live.starts[s + 1, FIRST_SPLIT])
    ):
        at, bands = signed(live.main_splits[i]["at"]), profiles.bands[i]
        tree = profiles.trees[live.main_splits[i]["home"]]
        bands["begin"], bands["cut"] = (
            pool[unsigned(at + REPLACES + 1)],
            pool[unsigned(at + LITERAL + 1)],
        )
        bands["end"] = 2 * len(grid.axis) - pool[unsigned(at + REPLACES)]
        bands["next"], tree["first"], tree["count"] = tree["first"], i, tree["count"] + 1
        profiles.height[i + i] = profiles.height[i + i + unsigned(1)] = BOTTOM
    for home in homes:
        a, tree = live.leaves[home]["main"], profiles.trees[home]
        has_profile = 0 < tree["count"] <= MOST_MAIN_SPLITS and not grid.unordered[unsigned(a)]
        tree["axis"] = a if has_profile else NONE


@inlined
def add_profile(box: Box, profiles: Profiles, home: int, rise: Floats) -> float:
    """Add a tree's steps to `rise`, outward from the point. Returns its height at the point."""
    tree, mirror = profiles.trees[home], len(rise) - 1
    if tree["axis"] == NONE:
        return 0.0
    a = unsigned(tree["axis"])
    low, high, own = box.low_cell[a], box.high_cell[a], box.point_cell[a]
    c, before, at_point = low, 0.0, 0.0
    while c <= high:
        height, edge, i = BOTTOM, high + 1, signed(tree["first"])
        while i != NONE:
            bands = profiles.bands[unsigned(i)]
            is_right, is_outside = c >= bands["cut"], (c < bands["begin"]) | (c >= bands["end"])
            own_height = profiles.height[unsigned(2 * i + is_right)] + BOTTOM * is_outside
            height = own_height if own_height > height else height
            # A band may begin at a split that the pool has dropped, which no other record has.
            ahead = bands["begin"] if c < bands["begin"] else bands["cut"] + (is_right << 32)
            edge, i = min(edge, ahead), signed(bands["next"])
        if c > own:
            rise[unsigned(c)] += height - before
        else:
            at_point = height
            if c > low:
                rise[unsigned(mirror - c + 1)] += before - height
        c, before = edge, height
    return at_point
