"""Where to split a box that could not be closed."""

import numpy as np

from cfsolve.arrays import Ints
from cfsolve.search.box import Box, Grid
from cfsolve.search.dual import Dual, Rays
from cfsolve.search.jit import helper, inlined

COST_SHARE = 0.55  # of a move's cost that is held against its gain
GAIN_SHARE = 0.4  # of the best move's gain that the nearer move chosen in its place must have


@helper
def choose_split(grid: Grid, box: Box, moves: Rays, dual: Dual, count: int) -> tuple[int, int]:
    """An axis, and the first position on the side away from the point; axis -1 if nothing helps."""
    a, best = _best_move(box, moves, dual, count)
    if a < 0:  # moves that cost nothing can leave the broken rows without a weight
        for i in range(count):
            dual.weight[i] = (dual.slack[i] < 0) / dual.scale[i]
        a, best = _best_move(box, moves, dual, count)
    for i in range(count if a < 0 else 0):  # or the broken rows pull against each other
        if a < 0 and dual.slack[i] < 0:
            dual.weight[:count] = 0.0
            dual.weight[i] = 1.0
            a, best = _best_move(box, moves, dual, count)
    if a < 0:
        return -1, 0

    way = 1 if moves.position[best] > box.point[a] else -1
    if not grid.unordered[a]:
        enough = GAIN_SHARE * _worth(moves, dual, count, best, 0.0)
        for move in range(best - 1, moves.start[a] - 1, -1):
            same_side = way * (moves.position[move] - box.point[a]) > 0
            if same_side and _worth(moves, dual, count, move, 0.0) >= enough:
                best = move
    cell = moves.cell[best]
    if cell != box.point_cell[a]:
        return a, box.first[cell] if way > 0 else box.last[cell]
    # Inside a cell, split where the mix lies, but never shave off just a sliver.
    span = abs(min(max(moves.position[best], box.low[a]), box.high[a]) - box.point[a])
    steps = min(max(way * dual.mean[a] - 1e-6, 0.05 * span), 0.95 * span)
    return a, box.point[a] + way * int(np.ceil(steps))


@helper
def take_aim(grid: Grid, box: Box, moves: Rays, dual: Dual, count: int, aim: Ints) -> None:
    """The moves on ordered axes that maximize the weighted sum. A tie goes to the nearer."""
    for a in range(len(box.low)):
        aim[a], best = -1, 0.0
        for move in range(moves.start[a], 0 if grid.unordered[a] else moves.start[a + 1]):
            worth = _worth(moves, dual, count, move, 1.0)
            if worth > best + 1e-9 * dual.weight[0] * dual.scale[0]:
                aim[a], best = moves.cell[move], worth


@inlined
def _best_move(box: Box, moves: Rays, dual: Dual, count: int) -> tuple[int, int]:
    axis, best, merit = -1, -1, 0.0
    for a in range(len(box.low)):
        for move in range(moves.start[a], moves.start[a + 1]):
            # A trim may have cut the move's cell, or all of its side, off the box.
            cell, up = moves.cell[move], moves.position[move] > box.point[a]
            nearest = max(box.first[cell], box.point[a] + 1)
            if not up:
                nearest = min(box.last[cell], box.point[a] - 1)
            worth = _worth(moves, dual, count, move, COST_SHARE)
            if worth > merit and box.low[a] <= nearest <= box.high[a]:
                axis, best, merit = a, move, worth
    return axis, best


@inlined
def _worth(moves: Rays, dual: Dual, count: int, move: int, cost_share: float) -> float:
    worth = 0.0
    for i in range(count):
        worth += dual.weight[i] * moves.change[i, move] * (cost_share if dual.rows[i] == 0 else 1.0)
    return worth
