"""How far a point is from being a solution, and likewise each point that differs on one axis."""

from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.search.box import cells_of, cheapest_position, signed, unsigned
from cfsolve.search.fold import CHILD, COUNT, LITERAL, REPLACES, ROOT, TREE, WIDTH, Pool
from cfsolve.search.jit import allocating, helper, inlined
from cfsolve.search.state import Work

RULE_WEIGHT = 1e9  # for each unit by which a row without trees is broken


class Neighbors(NamedTuple):
    """Each cell stands for its cheapest position."""

    cell: Ints  # the point's, on each axis
    position: Ints  # each cell's
    separable: Floats  # (rows, cells): table + slope · position
    value: Floats  # each row's, at the point
    steps: Floats  # (rows, cells + 1): the trees' rise from the cell before; 0 again once read
    lack: Floats  # Σ over clauses of the least shortfall of its rows, at each neighbor
    shortfall: Floats  # of one clause


@allocating
def new_neighbors(work: Work) -> Neighbors:
    matrix, box = work.matrix, work.box
    rows, cells = matrix.table.shape
    position, separable = np.zeros(cells, np.int64), np.zeros((rows, cells))
    for a in range(len(box.low)):
        for c in cells_of(box, a):
            position[c] = cheapest_position(matrix.slope[0, c], box.first[c], box.last[c])
            for r in range(rows):
                separable[r, c] = matrix.table[r, c] + matrix.slope[r, c] * position[c]
    return Neighbors(
        box.point_cell.copy(), position, separable, np.zeros(rows), np.zeros((rows, cells + 1)),
        np.zeros(cells), np.zeros(cells),
    )  # fmt: skip


@helper
def weigh(work: Work, pool: Pool, near: Neighbors) -> int:
    """Fill `near.lack` for the cells of the box. Returns the work done."""
    box, clause, done = work.box, work.matrix.clause, 0
    for r in range(1, len(near.value)):
        near.value[r] = 0.0
        for c in near.cell:
            near.value[r] += near.separable[r, c]
    for heading in range(0, WIDTH * pool[COUNT], WIDTH):
        done += 2 * _add_tree(work, pool, heading, near)
    for a in range(len(box.low)):
        for c in cells_of(box, a):
            near.lack[c] = 0.0
        for q in range(1, len(clause) - 1):
            for r in range(clause[q], clause[q + 1]):
                _fall_short(work, near, a, r, r == clause[q])
            for c in cells_of(box, a):
                near.lack[c] += near.shortfall[c]
        done += len(near.value) * (box.high_cell[a] - box.low_cell[a] + 4)
    return done


@inlined
def _fall_short(work: Work, near: Neighbors, a: int, r: int, is_first: bool) -> None:
    need = work.rows.rhs[r] - near.value[r] + near.separable[r, near.cell[a]]
    weight, gain = RULE_WEIGHT if work.rows.slot[r] < 0 else 1.0, 0.0
    for c in cells_of(work.box, a):
        gain, near.steps[r, c] = gain + near.steps[r, c], 0.0
        short = weight * (need - gain - near.separable[r, c])
        short = short if short > 0 else 0.0
        near.shortfall[c] = short if is_first or short < near.shortfall[c] else near.shortfall[c]


@inlined
def _add_tree(work: Work, pool: Pool, heading: int, near: Neighbors) -> int:
    """A neighbor in another leaf leaves the point's path at a split on its axis."""
    box, rows, mirror = work.box, work.rows, 2 * len(near.lack) - 1
    at, scenario = signed(pool[heading + ROOT]), pool[heading + TREE] // work.trees
    home, _, splits = _descend(work, pool, at, near.cell, -1)
    for r in range(1, len(near.value)):
        if rows.slot[r] >= 0 and work.matrix.scenario[r] == scenario:
            near.value[r] += rows.leaf_value[rows.slot[r], home]
    while at >= 0:
        a, side = work.live.axis[unsigned(pool[at])], _side(work, pool, at, near.cell)
        own, c, end = near.cell[a], box.low_cell[a], box.high_cell[a] + 1
        if not work.grid.unordered[a]:
            c = signed(pool[at + (REPLACES if side else LITERAL) + 1])
            end = mirror + 1 - pool[at + (LITERAL if side else REPLACES)]
        while c < end:
            near.cell[a], edge = c, c + 1
            if not work.grid.unordered[a] or _holds(work, pool[at + LITERAL + 1 - side], c):
                leaf, edge, more = _descend(work, pool, pool[at + CHILD + 1 - side], near.cell, a)
                edge, splits = c + 1 if work.grid.unordered[a] else min(edge, end), splits + more
                _add_run(work, near, scenario, leaf, home, a, c, edge)
            c = edge
        near.cell[a], at = own, signed(pool[at + CHILD + side])
    return splits


@inlined
def _add_run(
    work: Work, near: Neighbors, scenario: int, leaf: int, home: int, a: int, begin: int, end: int
) -> None:
    rows = work.rows
    for r in range(1, len(near.value)):
        if rows.slot[r] >= 0 and work.matrix.scenario[r] == scenario:
            values = rows.leaf_value[unsigned(rows.slot[r])]
            gain = values[unsigned(leaf)] - values[unsigned(home)]
            near.steps[r, unsigned(begin)] += gain
            near.steps[r, unsigned(end)] -= gain * (end <= work.box.high_cell[a])


@inlined
def _descend(work: Work, pool: Pool, at: int, cell: Ints, axis: int) -> tuple[int, int, int]:
    """The point's leaf, the cell up to which it stays there on an axis, and the splits passed."""
    edge, splits, node = len(work.grid.axis), 1, signed(at)
    while node >= 0:
        side, right = _side(work, pool, node, cell), pool[unsigned(node + LITERAL + 1)]
        is_ahead = (work.live.axis[unsigned(right)] == axis) & (side == 0)
        edge = min(edge, right + ((1 - is_ahead) << 32))
        node, splits = signed(pool[unsigned(node + CHILD + side)]), splits + 1
    return ~node, edge, splits


@inlined
def _side(work: Work, pool: Pool, at: int, cell: Ints) -> int:
    right = pool[unsigned(at + LITERAL + 1)]
    c = cell[unsigned(work.live.axis[unsigned(right)])]
    return signed(c >= right if right < len(work.grid.axis) else _holds(work, right, c))


@inlined
def _holds(work: Work, literal: int, c: int) -> bool:
    """Whether a set has a cell."""
    return work.folded.members[work.folded.sets[literal - 2 * len(work.grid.axis), 1] + c]
