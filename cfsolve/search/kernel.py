"""One round of the search: depth first over the boxes within one cost limit."""

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.problem.problem import GAP, Matrix
from cfsolve.search.box import Grid
from cfsolve.search.fold import ForestArrays
from cfsolve.search.jit import allocating, entry_point, helper
from cfsolve.search.state import Work, prepare
from cfsolve.search.visit import CASES, CLOSED, SOLVED, SPLIT, STUCK, visit

EXHAUSTED, CUT_SHORT, FAILED = range(3)
DEFERRED = -1  # in a record, in place of a verdict
MOST_STEPS = 250_000  # a longer proof would not fit a certificate
DIVE_PASSES = 50  # over the first box's leaves: about what it takes to get down to a first point


@entry_point
def run_round(
    grid_arrays: tuple, matrix_arrays: tuple, node_arrays: tuple, unit: float, halt: Ints,
    frame: Ints, most_work: float, trust: float, records: bool, defers: bool, best: Ints,
) -> tuple[int, float, float, int, Floats, Ints]:  # fmt: skip
    """Search the box in `frame` until the boxes run out, `most_work` is done or `halt[0]` is set.

    Returns how it ended, the objective's row at the `best` point (NaN if none was found), the work
    done, the boxes visited, the steps taken if it `records` them, and the frames of the boxes that
    it `defers`: all but those at the bottom of the stack, which are the tree's trunk.
    """
    grid, matrix, nodes = Grid(*grid_arrays), Matrix(*matrix_arrays), ForestArrays(*node_arrays)
    work, pool = prepare(grid, matrix, nodes, frame, trust)
    box, rows, goal = work.box, work.rows, matrix.objective
    axes, count = len(box.low), len(rows.rhs)
    frames = np.zeros((count + 32, 4 * axes + count + 2), np.int64)
    parts, settled = frames.copy(), np.zeros((len(frames), len(rows.settled)))
    steps = np.zeros((16 * records, 4 + count + 2 * axes))
    top, done, found = _push(work, frames, settled, 0), 10.0 * work.span[1], np.nan
    most_work = max(most_work, (trust < 1) * DIVE_PASSES * work.span[1])
    end, boxes, written, deferred = EXHAUSTED, 0, 0, 0
    while top > 0 and end == EXHAUSTED:
        top = _pop(work, frames, settled, top)
        if top + count + 2 > len(frames):
            frames, settled = _doubled(frames), _doubled(settled)
        if 2 * work.span[1] - work.span[0] >= len(pool):
            pool = _doubled(pool)
        if defers and top > 0:
            parts = _doubled(parts) if deferred == len(parts) else parts
            for i in range(parts.shape[1]):
                parts[deferred, i] = frames[top, i]
            verdict, deferred = DEFERRED, deferred + 1
        else:
            done, boxes = done + _effort(work), boxes + 1
            verdict = visit(work, pool)
        if verdict == SOLVED:
            found = rows.value[goal]
            for a in range(axes):
                best[a] = box.point[a]
            gap = GAP * (unit if goal else max(unit, -found))
            rows.rhs[goal] = found + max(gap, 3 * rows.margin[goal])
        elif records and written <= MOST_STEPS:
            steps = _doubled(steps) if written == len(steps) else steps
            _record(work, verdict, steps[written])
            written += 1
        if verdict != CLOSED and verdict != DEFERRED:
            top = _push_children(work, verdict, frames, settled, top)
        if verdict == STUCK:
            end = FAILED
        elif top > 0 and (done > most_work or halt[0]):
            end = CUT_SHORT
    return end, found, done, boxes, steps[:written], parts[:deferred]


@helper
def _effort(work: Work) -> int:
    """About how many numbers a visit reads. The multipliers take a pass for each pair of rows."""
    cells = 0
    for a in range(len(work.box.low)):
        cells += work.box.high_cell[a] - work.box.low_cell[a]
    passes = max(4, int(work.rows.active.sum()) ** 2 // 8)
    return 1000 + work.span[1] - work.span[0] + passes * cells


@allocating
def _doubled(array: np.ndarray) -> np.ndarray:
    larger = np.empty((2 * len(array),) + array.shape[1:], array.dtype)
    old, new = array.reshape(-1), larger.reshape(-1)
    for i in range(len(old)):
        new[i] = old[i]
    return larger


@helper
def _push_children(work: Work, verdict: int, frames: Ints, settled: Floats, top: int) -> int:
    """The child that is pushed last is visited first."""
    box, active = work.box, work.rows.active
    if verdict == CASES:
        clause = work.matrix.clause
        for r in range(clause[work.choice[0] + 1] - 1, clause[work.choice[0]] - 1, -1):
            active[r] = 1
            top = _push(work, frames, settled, top)
            active[r] = 0
        return top
    if verdict == SPLIT:
        a, k = work.choice[0], work.choice[1]
        low, high, up = box.low[a], box.high[a], k > box.point[a]
        box.low[a], box.high[a] = (low, k - 1) if up else (k + 1, high)
        top = _push(work, frames, settled, top)
        box.low[a], box.high[a] = (k, high) if up else (low, k)
    return _push(work, frames, settled, top)


@helper
def _push(work: Work, frames: Ints, settled: Floats, top: int) -> int:
    axes = len(work.box.low)
    for a in range(axes):
        frames[top, a], frames[top, axes + a] = work.box.low[a], work.box.high[a]
    for r in range(len(work.rows.active)):
        frames[top, 2 * axes + r] = work.rows.active[r]
    for i in range(2 * axes):
        frames[top, 2 * axes + len(work.rows.active) + i] = work.outer[i]
    frames[top, -2], frames[top, -1] = work.span[0], work.span[1]
    for slot in range(len(work.rows.settled)):
        settled[top, slot] = work.rows.settled[slot]
    return top + 1


@helper
def _pop(work: Work, frames: Ints, settled: Floats, top: int) -> int:
    axes, top = len(work.box.low), top - 1
    for a in range(axes):
        work.box.low[a], work.box.high[a] = frames[top, a], frames[top, axes + a]
    for r in range(len(work.rows.active)):
        work.rows.active[r] = frames[top, 2 * axes + r]
    for i in range(2 * axes):
        work.outer[i] = frames[top, 2 * axes + len(work.rows.active) + i]
    work.span[0], work.span[1] = frames[top, -2], frames[top, -1]
    # The last box to need a list of leaves may write over it, which keeps the pool small.
    is_shared = top > 0 and frames[top - 1, -1] > work.span[0]
    work.span[2] = work.span[1] if is_shared else work.span[0]
    for slot in range(len(work.rows.settled)):
        work.rows.settled[slot] = settled[top, slot]
    return top


@helper
def _record(work: Work, verdict: int, step: Floats) -> None:
    """The verdict, the choice, whether a split's upper side is first, μ, and each trimmed end."""
    box, count = work.box, len(work.rows.weight)
    step[0], step[1], step[2] = verdict, work.choice[0], work.choice[1]
    step[3] = verdict == SPLIT and work.choice[1] > box.point[work.choice[0]]
    for r in range(count):
        step[4 + r] = work.rows.weight[r]
    for a in range(len(box.low)):
        raised = verdict != CLOSED and box.low[a] != box.first[box.low_cell[a]]
        lowered = verdict != CLOSED and box.high[a] != box.last[box.high_cell[a]]
        step[4 + count + 2 * a] = box.low[a] if raised else np.nan
        step[5 + count + 2 * a] = box.high[a] if lowered else np.nan
