"""The arrays that one round works with."""

from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.problem.problem import Matrix
from cfsolve.search.box import Box, Grid, margin, new_box, price_literals, survey
from cfsolve.search.dual import Dual, Rays, new_dual
from cfsolve.search.fold import ForestArrays, Leaves, fold
from cfsolve.search.gains import Stairs, new_stairs
from cfsolve.search.jit import allocating
from cfsolve.search.live import Live, Pool, first_pool, new_live


class Rows(NamedTuple):
    rhs: Floats  # less each row's margin
    margin: Floats
    value: Floats  # at the box's point
    weight: Floats  # μ, as it goes into the proof
    active: Ints  # 1 for the rows that must hold in this box
    slot: Ints  # a row's place among its scenario's rows with trees, or -1
    settled: Floats  # by scenario and slot: what the trees add all over the box
    leaf_value: Floats  # by slot and leaf: the rest; the last column is 0


class Work(NamedTuple):
    """Everything that visiting a box reads or scribbles on."""

    grid: Grid
    matrix: Matrix
    box: Box
    rows: Rows
    leaves: Leaves
    live: Live
    stairs: Stairs
    moves: Rays
    dual: Dual
    outer: Ints  # the cell ranges of the box that last filtered the leaves
    reach: Floats  # each literal's extra cost
    gain: Floats  # G
    no_gain: Floats
    total: Floats  # the weighted sum of rows
    peak: Floats  # its maximum on each axis
    span: Ints  # the live leaves are pool[span[0] : span[1]]; those kept go to pool[span[2] :]
    choice: Ints  # the axis and position of a split, or the clause whose cases are taken
    trust: float  # the share of G that is counted on; below 1 for a scout


@allocating
def prepare(
    grid: Grid, matrix: Matrix, nodes: ForestArrays, frame: Ints, trust: float
) -> tuple[Work, Pool]:
    """`frame` is the first box: its lower ends, its upper ends, and which cases it has taken."""
    axes, cells, trees = len(grid.unordered), len(grid.axis), len(nodes.roots)
    box, outer, reach = (
        new_box(grid, matrix, frame),
        np.zeros(2 * axes, np.int64),
        np.zeros(2 * cells),
    )
    leeway = 1e-9 * (1 + abs(matrix.rhs[0]))  # the first box must hold all that the margin lets in
    spare = survey(grid, matrix, box, leeway - matrix.rhs[0])
    slot = _slots(matrix)
    if spare >= 0:
        for a in range(axes):
            outer[a], outer[axes + a] = box.low_cell[a], box.high_cell[a]
        price_literals(box, outer, reach)
    leaves = fold(nodes, grid, box, reach, spare if slot[-1] else -1.0)
    rows = _rows(matrix, nodes, leaves, slot)
    for r in range(len(rows.rhs) if spare >= 0 else 0):
        rows.margin[r] = min(margin(matrix, box, r, nodes.sizes), np.inf if r else leeway / 2)
        rows.rhs[r] -= rows.margin[r]
        rows.active[r] |= frame[2 * axes + r]
    span = np.zeros(3, np.int64)
    pool, span[1] = first_pool(leaves, rows.leaf_value, rows.settled, trees)
    live = new_live(leaves, len(nodes.score_cells), trees)
    moves, dual = new_dual(matrix, grid, box, spare >= 0)
    return Work(
        grid, matrix, box, rows, leaves, live, new_stairs(grid, live, span[1]), moves, dual, outer,
        np.zeros(2 * cells + len(leaves.set_axis)), np.zeros(cells), np.zeros(cells),
        np.zeros((2, cells)), np.zeros(axes), span, np.zeros(2, np.int64), trust,
    ), pool  # fmt: skip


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
def _rows(matrix: Matrix, nodes: ForestArrays, leaves: Leaves, slot: Ints) -> Rows:
    count = len(matrix.rhs)
    active, value = np.zeros(count, np.int64), np.zeros((slot[-1], len(leaves.tree) + 1))
    for q in range(len(matrix.clause) - 1):
        active[matrix.clause[q]] = matrix.clause[q + 1] - matrix.clause[q] == 1
    for r in range(count):
        first = matrix.scenario[r] * len(nodes.roots)
        for leaf in range(len(leaves.tree) if slot[r] >= 0 else 0):
            is_own = first <= leaves.tree[leaf] < first + len(nodes.roots)
            for k in range(matrix.trees.shape[1] if is_own else 0):
                value[slot[r], leaf] += matrix.trees[r, k] * nodes.values[leaves.node[leaf], k]
    return Rows(
        matrix.rhs.copy(), np.zeros(count), np.zeros(count), np.zeros(count), active, slot,
        np.zeros(len(nodes.score_cells) * slot[-1]), value,
    )  # fmt: skip
