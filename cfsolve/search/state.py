"""The arrays that one round works with."""

from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.problem.problem import Matrix
from cfsolve.search.box import NUDGES, Box, Grid, margin, new_box, price_literals, survey
from cfsolve.search.dual import Dual, Rays, new_dual
from cfsolve.search.fold import Folded, ForestArrays, Pool, fold
from cfsolve.search.gains import Stairs, new_stairs
from cfsolve.search.jit import allocating
from cfsolve.search.live import Live, new_live

MOST_SPLITS = 6  # that one bound chooses
AXIS, POSITION, IS_UP = range(3)  # a split's far side begins at this position, and goes up or down


class Rows(NamedTuple):
    rhs: Floats  # less each row's margin
    margin: Floats
    value: Floats  # at the box's point
    weight: Floats  # μ, as it goes into the proof
    active: Ints  # 1 for the rows that must hold in this box
    slot: Ints  # a row's place among its scenario's rows with trees, or -1
    settled: Floats  # by scenario and slot: what the trees add all over the box
    leaf_value: Floats  # by slot and leaf: the rest


class Work(NamedTuple):
    """Everything that visiting a box reads or scribbles on."""

    grid: Grid
    matrix: Matrix
    box: Box
    rows: Rows
    folded: Folded
    live: Live
    stairs: Stairs
    moves: Rays
    dual: Dual
    outer: Ints  # the first box's ranges of cells
    aim: Ints  # for each axis, the cell to which the last bound would move it, or -1
    next_aim: Ints  # for this box's children
    reach: Floats  # each literal's extra cost
    gain: Floats  # G
    no_gain: Floats
    total: Floats  # the weighted sum of rows
    peak: Floats  # its maximum on each axis
    span: Ints  # the parent's trees are pool[span[0] : span[1]]; their copy goes to pool[span[2] :]
    # A split, or in place of its AXIS the clause whose cases are taken. Further rows are splits of
    # what is left near the point, which then needs no visit; an AXIS of -1 ends them.
    choices: Ints
    trees: int  # in each scenario
    trust: float  # the share of G that is counted on; below 1 for a scout


@allocating
def prepare(
    grid: Grid, matrix: Matrix, nodes: ForestArrays, frame: Ints, trust: float
) -> tuple[Work, Pool]:
    """`frame` is the first box: its lower ends, its upper ends, and which cases it has taken."""
    axes, cells, box = len(grid.unordered), len(grid.axis), new_box(grid, matrix, frame)
    outer, reach, span = np.zeros(2 * axes, np.int64), np.zeros(2 * cells), np.zeros(3, np.int64)
    leeway = 1e-9 * (1 + abs(matrix.rhs[0]))  # the first box must hold all that the margin lets in
    spare, slot = survey(grid, matrix, box, leeway - matrix.rhs[0]), _slots(matrix)
    if spare >= 0:
        for a in range(axes):
            outer[a], outer[axes + a] = box.low_cell[a], box.high_cell[a]
        price_literals(box, outer, reach)
    folded, span[1] = fold(nodes, grid, box, reach, spare + NUDGES if slot[-1] else -1.0)
    rows = _rows(matrix, nodes, folded.leaves, slot)
    for r in range(len(rows.rhs) if spare >= 0 else 0):
        rows.margin[r] = min(margin(matrix, box, r, nodes.sizes), np.inf if r else leeway / 2)
        rows.rhs[r] -= rows.margin[r]
        rows.active[r] |= frame[2 * axes + r]
    live = new_live(grid, folded, len(nodes.score_cells))
    stairs, aims = new_stairs(grid, live, nodes.depth), np.full((2, axes), -1)
    moves, dual = new_dual(matrix, grid, box, spare >= 0)
    return Work(
        grid, matrix, box, rows, folded, live, stairs, moves, dual, outer, aims[0], aims[1],
        np.zeros(2 * cells + len(folded.sets)), np.zeros(cells), np.zeros(cells),
        np.zeros((2, cells)), np.zeros(axes), span, np.zeros((MOST_SPLITS, 3), np.int64),
        len(nodes.roots), trust,
    ), folded.pool  # fmt: skip


@allocating
def _slots(matrix: Matrix) -> Ints:
    """Number each scenario's rows that have trees; -1 for others. The largest count comes last."""
    slot, counts = np.zeros(len(matrix.rhs) + 1, np.int64), np.zeros(len(matrix.rhs), np.int64)
    for r in range(len(matrix.rhs)):
        slot[r] = -1
        for k in range(matrix.trees.shape[1]):
            if matrix.trees[r, k] != 0 and slot[r] < 0:
                s = matrix.scenario[r]
                slot[r], counts[s] = counts[s], counts[s] + 1
                slot[-1] = max(slot[-1], counts[s])
    return slot


@allocating
def _rows(matrix: Matrix, nodes: ForestArrays, leaves: Ints, slot: Ints) -> Rows:
    count = len(matrix.rhs)
    active, value = np.zeros(count, np.int64), np.zeros((slot[-1], len(leaves)))
    for q in range(len(matrix.clause) - 1):
        active[matrix.clause[q]] = matrix.clause[q + 1] - matrix.clause[q] == 1
    for r in range(count):
        for leaf in range(len(leaves) if slot[r] >= 0 else 0):
            for k in range(matrix.trees.shape[1] if leaves[leaf, 1] == matrix.scenario[r] else 0):
                value[slot[r], leaf] += matrix.trees[r, k] * nodes.values[leaves[leaf, 0], k]
    return Rows(
        matrix.rhs.copy(), np.zeros(count), np.zeros(count), np.zeros(count), active, slot,
        np.zeros(len(nodes.score_cells) * slot[-1]), value,
    )  # fmt: skip
