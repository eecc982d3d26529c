"""Find a good point by changing one axis at a time. The search itself then judges that point.

Make the move that helps most for its cost until nothing is lacking, and take back what can be
spared. Then undo a few moves at random, forbid them for a while, and do the same again.
"""

import numpy as np

from cfsolve.arrays import Ints
from cfsolve.search.box import Box, cells_of, first_at_least, signed
from cfsolve.search.fold import Pool
from cfsolve.search.jit import allocating, helper, inlined
from cfsolve.search.neighbors import Neighbors, new_neighbors, weigh
from cfsolve.search.state import Work

LEAST_MOVES = 40  # about what it takes to get to a first point
KICKS = 4  # axes at the most that are undone at once
FORBIDDEN = 3  # moves, for which such an axis then stays
DRIFT = 1.02  # a point this much dearer than the best is still gone on from
GIVE_UP = 1.15  # and one this much dearer than that is not


@allocating
def climb(work: Work, pool: Pool, start: Ints, seed: int, most_work: float, halt: Ints) -> float:
    """Shrink the box to the best point within its cost limit, or else to its cheapest point.

    Returns the work done.
    """
    box, near = work.box, new_neighbors(work)
    axes, state = len(box.low), np.full(1, seed + 1)
    origin, best, anchor = near.cell.copy(), near.cell.copy(), near.cell.copy()
    for a in range(axes):
        c = first_at_least(work.grid.last, box.low_cell[a], box.high_cell[a], start[a])
        near.cell[a] = c if box.extra[c] < np.inf else origin[a]
    spare = -work.rows.rhs[0] - box.least.sum()
    least, anchored, done, move, fee = spare, np.inf, 0.0, 0, 0.05
    free_from = np.zeros(axes, np.int64)
    while (done < most_work or move < LEAST_MOVES) and not halt[0]:
        done, move, cost = done + weigh(work, pool, near), move + 1, _cost(box, near.cell)
        a, c, reach = -1, -1, GIVE_UP * min(anchored, spare)
        if near.lack[near.cell[0]] == 0 and cost <= reach:
            a, c = _saving_move(box, near)
            if cost <= least:
                least = cost
                _copy(near.cell, best)
            if a < 0 and (cost < anchored or cost < DRIFT * least):
                anchored = cost
                _copy(near.cell, anchor)
        elif cost <= reach:
            a, c = _helping_move(box, near, fee * min(anchored, spare / 2), free_from, move, state)
        if a >= 0:
            near.cell[a] = c
            continue
        if anchored < np.inf:
            _copy(anchor, near.cell)
        for _ in range(1 + int(KICKS * _draw(state))):
            free_from[_kick(box, origin, near.cell, state)] = move + FORBIDDEN
        fee = 0.01 * 20 ** _draw(state)
    for a in range(axes):
        box.low[a] = box.high[a] = near.position[best[a]]
    return done


@inlined
def _cost(box: Box, cell: Ints) -> float:
    cost = 0.0
    for c in cell:
        cost += box.extra[c]
    return cost


@inlined
def _copy(source: Ints, target: Ints) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@helper
def _helping_move(
    box: Box, near: Neighbors, fee: float, free_from: Ints, move: int, state: Ints
) -> tuple[int, int]:
    """The most help for its cost. A fee on each move keeps it from going by tiny steps."""
    axis, cell, best, fee = -1, -1, 0.0, fee + 1e-12
    for a in range(len(box.low)):
        own, luck = near.cell[a], 1 + 0.3 * _draw(state)
        for c in cells_of(box, a):
            helped, dearer = near.lack[own] - near.lack[c], box.extra[c] - box.extra[own]
            if helped > 1e-9 * near.lack[own] and free_from[a] <= move:
                merit = (
                    luck * helped * (1 / (fee + dearer) if dearer > 0 else (fee - dearer) / fee**2)
                )
                if merit > best:
                    axis, cell, best = a, signed(c), merit
    return axis, cell


@helper
def _saving_move(box: Box, near: Neighbors) -> tuple[int, int]:
    """The greatest saving after which still nothing is lacking."""
    axis, cell, best = -1, -1, 0.0
    for a in range(len(box.low)):
        for c in cells_of(box, a):
            saved = box.extra[near.cell[a]] - box.extra[c]
            if saved > best and near.lack[c] == 0:
                axis, cell, best = a, signed(c), saved
    return axis, cell


@helper
def _kick(box: Box, origin: Ints, cell: Ints, state: Ints) -> int:
    """Take back all or part of a move, more likely a dear one. With none, make one at random."""
    axis, earliest = 0, np.inf
    for a in range(len(cell)):
        turn = -np.log(_draw(state)) / (1e-9 + np.sqrt(box.extra[cell[a]]))
        axis, earliest = (a, turn) if turn < earliest else (axis, earliest)
    c = origin[axis] + int((cell[axis] - origin[axis]) * max(0.0, 2 * _draw(state) - 1))
    if cell[axis] == origin[axis]:
        c = box.low_cell[axis] + int(_draw(state) * (box.high_cell[axis] - box.low_cell[axis] + 1))
    cell[axis] = c if box.extra[c] < np.inf else origin[axis]
    return axis


@inlined
def _draw(state: Ints) -> float:
    """Uniform on (0, 1), by Lehmer's generator: to seed numba's own would reseed the user's."""
    state[0] = state[0] * 48271 % (2**31 - 1)
    return state[0] / (2**31 - 1)
