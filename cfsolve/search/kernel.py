"""One round of the search: depth first over the boxes within one cost limit."""

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.problem.problem import GAP, Matrix
from cfsolve.search.box import Grid
from cfsolve.search.climb import climb
from cfsolve.search.fold import WIDTH, ForestArrays
from cfsolve.search.jit import doubled, entry_point, helper
from cfsolve.search.stack import frame_size, pop, push, push_children
from cfsolve.search.state import AXIS, Work, prepare
from cfsolve.search.visit import CLOSED, SOLVED, SPLIT, STUCK, visit

EXHAUSTED, CUT_SHORT, FAILED = range(3)
DEFERRED = -1  # in a record, in place of a verdict
LIMIT, WEIGHTS = 4, 5  # where a record has these
MOST_STEPS = 250_000  # a longer proof would not fit a certificate
DIVE_PASSES = 50  # over the first box's leaves: about what it takes to get down to a first point


@entry_point
def run_round(
    grid_arrays: tuple, matrix_arrays: tuple, node_arrays: tuple, unit: float, halt: Ints,
    frame: Ints, most_work: float, trust: float, records: bool, defers: bool, seed: int,
    best: Ints,
) -> tuple[int, float, float, int, Floats, Ints]:  # fmt: skip
    """Search the box in `frame` until the boxes run out, `most_work` is done or `halt[0]` is set.

    With a `seed` from 0 up, the box is first shrunk to where a climb from `best` leads.

    Returns how it ended, the objective's row at the `best` point (NaN if none was found), the work
    done, the boxes visited, the steps taken if it `records` them, and the frames of the boxes that
    are left on the stack. Or it `defers` those of all boxes but the trunk, at the stack's bottom.
    """
    grid, matrix, nodes = Grid(*grid_arrays), Matrix(*matrix_arrays), ForestArrays(*node_arrays)
    work, pool = prepare(grid, matrix, nodes, frame, trust)
    box, rows, goal = work.box, work.rows, matrix.objective
    axes, count = len(box.low), len(rows.rhs)
    frames = np.zeros((count + 32, frame_size(work)), np.int64)
    parts, settled = frames.copy(), np.zeros((len(frames), len(rows.settled)))
    steps = np.zeros((16 * records, WEIGHTS + count + 3 * axes))
    done, found = 5.0 * work.span[1], np.nan
    if seed >= 0 and work.span[1]:
        done += climb(work, pool, best, seed, most_work, halt)
    top = push(work, frames, settled, 0, False)
    most_work = max(most_work, (trust < 1) * DIVE_PASSES * work.span[1])
    end, boxes, written, deferred = EXHAUSTED, 0, 0, 0
    while top > 0 and end == EXHAUSTED:
        top = pop(work, frames, settled, top)
        if top + count + 2 > len(frames):
            frames, settled = doubled(frames), doubled(settled)
        while work.span[2] + work.span[1] - work.span[0] + WIDTH > len(pool):
            pool = doubled(pool)
        is_visited = False
        if defers and top > 0:
            parts = doubled(parts) if deferred == len(parts) else parts
            for i in range(parts.shape[1]):
                parts[deferred, i] = frames[top, i]
            verdict, deferred = DEFERRED, deferred + 1
        elif work.choices[0, AXIS] >= 0:  # its parent's bound chose a split for it
            verdict = SPLIT
        else:
            done, boxes = done + _effort(work), boxes + 1
            verdict, is_visited = visit(work, pool), True
        if verdict == SOLVED:
            found = rows.value[goal]
            for a in range(axes):
                best[a] = box.point[a]
            gap = GAP * (unit if goal else max(unit, -found))
            rows.rhs[goal] = found + max(gap, 3 * rows.margin[goal])
        elif records and written <= MOST_STEPS:
            steps = doubled(steps) if written == len(steps) else steps
            _record(work, verdict, is_visited, steps[written])
            written += 1
        if verdict != CLOSED and verdict != DEFERRED:
            top = push_children(work, verdict, frames, settled, top)
        if verdict == STUCK:
            end = FAILED
        elif top > 0 and (done > most_work or halt[0]):
            end = CUT_SHORT
    return end, found, done, boxes, steps[:written], parts[:deferred] if defers else frames[:top]


@helper
def _effort(work: Work) -> int:
    """About how many numbers a visit reads. The multipliers take a pass for each pair of rows."""
    cells = 0
    for a in range(len(work.box.low)):
        cells += work.box.high_cell[a] - work.box.low_cell[a]
    passes = max(4, int(work.rows.active.sum()) ** 2 // 8)
    return 1000 + work.span[1] - work.span[0] + passes * cells


@helper
def _record(work: Work, verdict: int, is_visited: bool, step: Floats) -> None:
    """The verdict and its choice, the cost limit, μ, each trimmed end, and the aim."""
    box, count, axes = work.box, len(work.rows.weight), len(work.box.low)
    step[0], step[LIMIT] = verdict, -work.rows.rhs[0]
    for i in range(3):
        step[1 + i] = work.choices[0, i]
    for r in range(count):
        step[WEIGHTS + r] = work.rows.weight[r]
    ends, aim, is_open = (
        WEIGHTS + count,
        WEIGHTS + count + 2 * axes,
        is_visited and verdict != CLOSED,
    )
    for a in range(axes):
        raised = is_open and box.low[a] != box.first[box.low_cell[a]]
        lowered = is_open and box.high[a] != box.last[box.high_cell[a]]
        step[ends + 2 * a] = box.low[a] if raised else np.nan
        step[ends + 2 * a + 1] = box.high[a] if lowered else np.nan
        step[aim + a] = work.grid.first[work.aim[a]] if work.aim[a] >= 0 else np.nan
