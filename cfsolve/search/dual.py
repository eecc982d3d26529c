"""Choose the multipliers μ ≥ 0 with which the rows are added up into one.

Every row is separable, so for any μ the best of the sum is found one axis at a time. The tightest
μ solves the dual of a small linear program: mix points of the box so as to maximize the *lead* row
while the others hold. Column generation does that, with one basic column for each row.

Nothing here has to be exact: whatever μ comes out gives a valid bound.
"""

from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.problem.problem import Matrix
from cfsolve.search.box import Box, Grid, cells_of, signed, unsigned
from cfsolve.search.jit import allocating, helper, inlined

PENALTY = 1e6  # for each unit by which the mix breaks a row
MOST_PIVOTS = 1000  # a visit cannot be halted, and each pivot reads rows² numbers


class Rays(NamedTuple):
    """The moves from the box's point that are worth a look, going outward on each side."""

    start: Ints  # for each axis
    cell: Ints
    position: Ints
    change: Floats  # (chosen rows, moves)
    worth: Floats  # the weighted sum of each move's changes
    climbs: Bools  # (2, cells): whether any row rises into or along a cell, going up or down


class Dual(NamedTuple):
    rows: Ints  # the chosen rows; the lead is first
    slack: Floats  # each one's value at the box's point, less its right-hand side
    weight: Floats  # μ
    mean: Floats  # the mix's move on each axis
    scale: Floats
    inverse: Floats  # of the basis
    profit: Floats  # of each basic column
    moved: Floats  # each basic column's move on each axis; the last is the entering column's
    column: Floats
    direction: Floats


@allocating
def new_dual(matrix: Matrix, grid: Grid, box: Box, is_open: bool) -> tuple[Rays, Dual]:
    rows, axes, cells = len(matrix.rhs), len(box.low), len(box.extra)
    climbs = np.zeros((2, cells), np.bool_)
    for r in range(rows):
        for a in range(axes if is_open else 0):
            _mark_climbs(matrix.table[r], matrix.slope[r], grid, box, a, climbs)
    options, floats = np.empty((2, 2 * cells + 1), np.int64), np.zeros((6, rows))
    moves = Rays(
        np.zeros(axes + 1, np.int64), options[0], options[1], np.empty((rows, 2 * cells + 1)),
        np.empty(2 * cells + 1), climbs,
    )  # fmt: skip
    return moves, Dual(
        np.zeros(rows, np.int64), floats[0], floats[1], np.zeros(axes), floats[2],
        np.zeros((rows, rows)), floats[3], np.zeros((rows + 1, axes)), floats[4], floats[5],
    )  # fmt: skip


@inlined
def _mark_climbs(table: Floats, slope: Floats, grid: Grid, box: Box, a: int, climbs: Bools) -> None:
    before = table[box.low_cell[a]] + slope[box.low_cell[a]] * grid.first[box.low_cell[a]]
    for c in range(box.low_cell[a], box.high_cell[a] + 1):
        first, last = table[c] + slope[c] * grid.first[c], table[c] + slope[c] * grid.last[c]
        climbs[0, c] |= first > before or last > first
        climbs[1, c] |= first > last
        climbs[1, c - 1] |= before > first
        before = last


@helper
def list_moves(matrix: Matrix, box: Box, gain: Floats, rows: Ints, moves: Rays) -> None:
    """List the ends of cells that may be better in some row than what comes before on their side.

    `gain` is added to the lead row.
    """
    count = 0
    for a in range(len(box.low)):
        own = box.point_cell[a]
        count = _list_side(box, gain, moves, own, box.high_cell[a], 1, count)
        moves.start[a + 1] = count = _list_side(box, gain, moves, own, box.low_cell[a], -1, count)
    for i in range(len(rows)):
        table, slope = matrix.table[rows[i]], matrix.slope[rows[i]]
        for a in range(len(box.low)):
            at_point = table[box.point_cell[a]] + slope[box.point_cell[a]] * box.point[a]
            for move in range(unsigned(moves.start[a]), unsigned(moves.start[a + 1])):
                c = unsigned(moves.cell[move])
                value = table[c] + slope[c] * moves.position[move] + gain[c] * (i == 0)
                moves.change[i, move] = value - at_point


@inlined
def _list_side(
    box: Box, gain: Floats, moves: Rays, own: int, edge: int, way: int, count: int
) -> int:
    near, far = (box.first, box.last) if way > 0 else (box.last, box.first)
    climbs, before = moves.climbs[int(way < 0)], np.inf
    for step in range(way * (edge - own) + 1):
        c = unsigned(own + way * step)
        is_usable = box.extra[c] < np.inf
        moves.cell[unsigned(count)], moves.position[unsigned(count)] = c, near[c]
        count += is_usable & (step > 0) & (climbs[c] | (gain[c] > before))
        if climbs[c] and is_usable and far[c] != near[c]:
            moves.cell[count], moves.position[count] = c, far[c]
            count += 1
        before = gain[c] if climbs[c] or step == 0 else max(before, gain[c])
        before = before if is_usable else -np.inf
    return count


@helper
def drop_moves(box: Box, moves: Rays, count: int, axis: int, k: int) -> None:
    """Keep the moves that stay in the box, and on this axis stop short of position k."""
    kept, begin = 0, 0
    for a in range(len(box.low)):
        low, high = box.low[a], box.high[a]
        if a == axis:
            low, high = (low, k - 1) if k > box.point[a] else (k + 1, high)
        for move in range(unsigned(begin), unsigned(moves.start[a + 1])):
            position, to = moves.position[move], unsigned(kept)
            moves.cell[to], moves.position[to] = moves.cell[move], position
            for i in range(count):
                moves.change[i, to] = moves.change[i, move]
            kept += (low <= position) & (position <= high)
        begin, moves.start[a + 1] = moves.start[a + 1], kept


@helper
def choose_weights(box: Box, moves: Rays, dual: Dual, count: int) -> float:
    """Fill `dual.weight` and `dual.mean` for the first `count` chosen rows.

    Returns the lead's slack at the best mix.
    """
    _start_at_point(moves, dual, count)
    worth = 0.0
    for _ in range(min(8 + 12 * count, MOST_PIVOTS)):
        worth, entering = _read_duals(dual, count)
        dual.moved[count, :] = 0.0
        if entering:  # that row has room to spare after all
            dual.column[:count] = 0.0
            dual.column[entering], profit = -1.0, 0.0
        else:
            total = _best_point(box, moves, dual, count)
            if total < 0 or total <= worth + 1e-9 * (1 + abs(worth)):
                break
            profit, dual.column[0] = dual.column[0], 1.0
        _pivot(dual, count, profit)
    for a in range(len(dual.mean)):
        dual.mean[a] = 0.0
        for i in range(count):
            dual.mean[a] += dual.inverse[i, 0] * dual.moved[i, a]
    return worth * dual.scale[0]


@inlined
def _start_at_point(moves: Rays, dual: Dual, count: int) -> None:
    """Constraint 0 makes the mix add up to 1. Each other starts with its surplus or shortfall."""
    for i in range(count):
        scale = abs(dual.slack[i])
        for move in range(moves.start[-1]):
            scale = max(scale, abs(moves.change[i, move]))
        dual.scale[i] = scale if scale > 0 else 1.0
        slack = dual.slack[i] / dual.scale[i]
        dual.moved[i, :] = 0.0
        dual.inverse[i, :count] = 0.0
        if i == 0:
            dual.inverse[0, 0], dual.profit[0] = 1.0, slack
        else:
            dual.inverse[i, 0], dual.inverse[i, i] = abs(slack), -1.0 if slack >= 0 else 1.0
            dual.profit[i] = 0.0 if slack >= 0 else -PENALTY


@inlined
def _read_duals(dual: Dual, count: int) -> tuple[float, int]:
    """Set the weights. Returns the mix's worth, and a row whose multiplier is negative, or 0."""
    worth, negative = 0.0, 0
    for j in range(count):
        price = 0.0
        for i in range(count):
            price += dual.profit[i] * dual.inverse[i, j]
        if j == 0:
            worth, price = price, -1.0
        elif price > 1e-9:
            negative = j
        dual.weight[j] = max(0.0, -price) / dual.scale[j]
    return worth, negative


@inlined
def _best_point(box: Box, moves: Rays, dual: Dual, count: int) -> float:
    """Put the point that maximizes the weighted sum into `column`, and return that sum."""
    for i in range(count):
        dual.column[i], weight, change = dual.slack[i], dual.weight[i], moves.change[i]
        for move in range(unsigned(moves.start[-1])):
            moves.worth[move] = weight * change[move] + (moves.worth[move] if i else 0.0)
    for a in range(len(box.low)):
        best, chosen = 0.0, -1
        for move in range(unsigned(moves.start[a]), unsigned(moves.start[a + 1])):
            if moves.worth[move] > best:
                best, chosen = moves.worth[move], signed(move)
        if chosen >= 0:
            dual.moved[count, a] = moves.position[chosen] - box.point[a]
            for i in range(count):
                dual.column[i] += moves.change[i, chosen]
    total = 0.0
    for i in range(count):
        total += dual.weight[i] * dual.column[i]
        dual.column[i] /= dual.scale[i]
    return total


@inlined
def _pivot(dual: Dual, count: int, profit: float) -> None:
    leaving, ratio = -1, np.inf
    for i in range(count):
        dual.direction[i] = 0.0
        for j in range(count):
            dual.direction[i] += dual.inverse[i, j] * dual.column[j]
        if dual.direction[i] > 1e-12 and dual.inverse[i, 0] / dual.direction[i] < ratio:
            leaving, ratio = i, dual.inverse[i, 0] / dual.direction[i]
    if leaving < 0:
        return
    for j in range(count):
        dual.inverse[leaving, j] /= dual.direction[leaving]
        for i in range(count):
            if i != leaving:
                dual.inverse[i, j] -= dual.direction[i] * dual.inverse[leaving, j]
    dual.profit[leaving] = profit
    for a in range(len(dual.mean)):
        dual.moved[leaving, a] = dual.moved[count, a]


@helper
def add_rows(matrix: Matrix, box: Box, gain: Floats, dual: Dual, count: int, total: Floats) -> None:
    """The weighted sum of the chosen rows, as a table (total[0]) and a slope (total[1])."""
    lead = dual.weight[0]
    for a in range(len(box.low)):
        for c in cells_of(box, a):
            total[0, c], total[1, c] = lead * gain[c], 0.0
    for i in range(count):
        weight, table, slope = (
            dual.weight[i],
            matrix.table[dual.rows[i]],
            matrix.slope[dual.rows[i]],
        )
        for a in range(len(box.low) if weight else 0):
            for c in cells_of(box, a):
                total[0, c] += weight * table[c]
                total[1, c] += weight * slope[c]
