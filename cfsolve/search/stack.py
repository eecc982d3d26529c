"""The boxes that wait. A *frame* is all that it takes to go on with one.

It has the box's lower and upper ends, the rows in force, the aim, the splits that are already
chosen for it, and the span of its parent's trees in the pool.
"""

from cfsolve.arrays import Floats, Ints
from cfsolve.search.fold import WIDTH
from cfsolve.search.jit import helper, inlined
from cfsolve.search.state import AXIS, IS_UP, POSITION, Work
from cfsolve.search.visit import CASES, SPLIT


@inlined
def frame_size(work: Work) -> int:
    return 3 * len(work.box.low) + len(work.rows.active) + work.choices.size + 2


@helper
def push_children(work: Work, verdict: int, frames: Ints, settled: Floats, top: int) -> int:
    """The child that is pushed last is visited first."""
    box, active, choice = work.box, work.rows.active, work.choices[0]
    if verdict == CASES:
        clause = work.matrix.clause
        for r in range(clause[choice[AXIS] + 1] - 1, clause[choice[AXIS]] - 1, -1):
            active[r] = 1
            top = push(work, frames, settled, top, False)
            active[r] = 0
        return top
    if verdict == SPLIT:
        a, k, is_up = choice[AXIS], choice[POSITION], choice[IS_UP]
        low, high = box.low[a], box.high[a]
        box.low[a], box.high[a] = (low, k - 1) if is_up else (k + 1, high)
        top = push(work, frames, settled, top, True)
        box.low[a], box.high[a] = (k, high) if is_up else (low, k)
    return push(work, frames, settled, top, False)


@helper
def push(work: Work, frames: Ints, settled: Floats, top: int, is_near: bool) -> int:
    """The near side of a split takes over the further splits."""
    frame, axes, rows = frames[top], len(work.box.low), len(work.rows.active)
    for a in range(axes):
        frame[a], frame[axes + a] = work.box.low[a], work.box.high[a]
        frame[2 * axes + rows + a] = work.next_aim[a]
    for r in range(rows):
        frame[2 * axes + r] = work.rows.active[r]
    for i in range(work.choices.size):
        is_chosen = is_near and i // 3 + 1 < len(work.choices)
        frame[3 * axes + rows + i] = work.choices[i // 3 + 1, i % 3] if is_chosen else -1
    frame[-2], frame[-1] = work.span[0], work.span[1]
    for slot in range(len(work.rows.settled)):
        settled[top, slot] = work.rows.settled[slot]
    return top + 1


@helper
def pop(work: Work, frames: Ints, settled: Floats, top: int) -> int:
    frame, axes, rows, top = frames[top - 1], len(work.box.low), len(work.rows.active), top - 1
    for a in range(axes):
        work.box.low[a], work.box.high[a] = frame[a], frame[axes + a]
        work.aim[a] = work.next_aim[a] = frame[2 * axes + rows + a]
    for r in range(rows):
        work.rows.active[r] = frame[2 * axes + r]
    for i in range(work.choices.size):
        work.choices[i // 3, i % 3] = frame[3 * axes + rows + i]
    for slot in range(len(work.rows.settled)):
        work.rows.settled[slot] = settled[top, slot]
    # Its own trees go as low in the pool as the waiting boxes allow, which keeps that small.
    begin, end, free = frame[-2], frame[-1], frames[top - 1, -1] if top else 0
    work.span[0], work.span[1] = begin, end
    work.span[2] = free if free + end - begin + WIDTH <= begin else max(free, end)
    return top
