"""What the bound `profiles` adds to the stairs: each tree's lump, main axis and profile."""

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.proof.boxes import Grid
from cfsolve.proof.leaves import Leaves
from cfsolve.proof.needs import Live, Needs


def axis_of_literals(leaves: Leaves, grid: Grid) -> Ints:
    """It is -1 for a set."""
    return np.concatenate([grid.axis, grid.axis[::-1], np.full(len(leaves.sets), -1)])


def main_axes(leaves: Leaves, grid: Grid, needs: Needs, condition: Ints, trees: int) -> Ints:
    """That of each tree's highest ordered split that a live leaf needs, or else past the last."""
    axes, axis = len(grid.count), axis_of_literals(leaves, grid).take(leaves.literal)
    none = 2**31 * (axes + 1) + axes
    rank, highest = np.where(axis < 0, none, leaves.depth * (axes + 1) + axis), np.full(trees, none)
    np.minimum.at(highest, needs.tree, rank.take(condition))
    return highest % (axes + 1)


def lumps(
    leaves: Leaves, grid: Grid, live: Live, needs: Needs, gain: Floats, aim: Ints, trees: int
) -> Floats:
    """Of a tree's leaves that need only moves of the aim, take the best for each lowest axis that
    they need. Its lump is the second largest of those gains, and at least 0."""
    cell, aim = np.arange(len(grid)), grid.spread(aim)
    sets = np.zeros((len(aim), len(leaves.sets)), dtype=bool)
    holds = np.concatenate([cell <= aim, ((cell >= aim) & (aim >= 0))[:, ::-1], sets], axis=1)
    aimed = np.flatnonzero(holds.take(needs.box * holds.shape[1] + needs.literal))
    owner = needs.owner.take(aimed)
    lowest = np.full(len(gain), len(grid.count))
    np.minimum.at(lowest, owner, axis_of_literals(leaves, grid).take(needs.literal.take(aimed)))
    i = np.flatnonzero((np.bincount(owner, minlength=len(gain)) == live.moves) & (gain > 0))
    tree, gain, lowest = live.tree.take(i), gain.take(i), lowest.take(i)
    best, best_axis, lump = np.zeros(trees), np.zeros(trees, dtype=int), np.zeros(trees)
    np.maximum.at(best, tree, gain)
    is_best = gain == best[tree]
    best_axis[tree[is_best]] = lowest[is_best]
    np.maximum.at(lump, tree, gain * (lowest != best_axis[tree]))
    return lump


def profile_steps(
    leaves: Leaves, grid: Grid, live: Live, main: Ints, gain: Floats, covered: Floats
) -> tuple[Ints, Ints, Floats]:
    """The tree, the cell and the rise of each step, from the lowest cell of a main axis upward.

    Each live leaf spans a range of that axis, and has Σ of heights `covered` on the others. So

        profile(cell) = max over the leaves whose range holds the cell of what they lack,
        lack = gain for a loss, where covered is 0, and max(gain - covered, 0) otherwise,

    gives gain ≤ profile + covered at every point of the leaf.
    """
    axes, axis = len(grid.count), main.take(live.tree)
    i = np.flatnonzero(axis < axes)
    lack = np.maximum(gain - covered, np.minimum(gain, 0.0)).take(i)
    ends = np.tile(grid.ray_start[:-1].astype(np.int32), len(leaves.node))
    own = np.flatnonzero(leaves.literal < len(grid.ray))
    literal = leaves.literal.take(own)
    ends[leaves.leaf.take(own) * 2 * axes + grid.ray.take(literal)] = literal
    row, axis = live.leaf.take(i) * 2 * axes, axis.take(i)
    start = live.tree.take(i) * (len(grid) + 1)
    begin = start + ends.take(row + axis).astype(int)
    end = start + grid.mirror(ends.take(row + (2 * axes - 1) - axis)) + 1
    edge, rise = _envelope(begin, end, lack)
    tree = edge // (len(grid) + 1)
    cell = edge - tree * (len(grid) + 1)
    i = np.flatnonzero(cell < (grid.start + grid.count).take(main.take(tree)))
    return tree.take(i), cell.take(i), rise.take(i)


def _envelope(begin: Ints, end: Ints, height: Floats) -> tuple[Ints, Floats]:
    """The greatest height of the ranges [begin, end) that hold a number, or 0 if none does.

    Returns the numbers at which that steps, and by how much.
    """
    is_new = np.ones(len(begin), dtype=bool)  # neighbors in a tree mostly have the same range
    is_new[1:] = (begin[1:] != begin[:-1]) | (end[1:] != end[:-1])
    first = np.flatnonzero(is_new)
    height = np.maximum.reduceat(height, first)
    ends = np.column_stack([begin.take(first), end.take(first)])
    # With an index the sort is a stable one, which is quick on what is nearly sorted.
    edges, _, at = np.unique(ends, return_index=True, return_inverse=True)
    begin, end = at.T
    # Each range of pieces between edges is two blocks of 2^k pieces, which may overlap.
    k = np.frexp(end - begin)[1].astype(int) - 1
    blocks = np.full((k.max(initial=0) + 1, len(edges)), -np.inf)
    for first in begin, end - (1 << k):
        np.maximum.at(blocks.ravel(), k * len(edges) + first, height)
    for level in range(len(blocks) - 1, 0, -1):
        half, below = 1 << (level - 1), blocks[level - 1]
        np.maximum(below, blocks[level], out=below)
        np.maximum(below[half:], blocks[level, :-half], out=below[half:])
    return edges, np.diff(np.where(blocks[0] == -np.inf, 0.0, blocks[0]), prepend=0.0)
