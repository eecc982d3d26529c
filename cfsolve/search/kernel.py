"""One round of the search: depth first over the boxes within one cost limit."""

from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.problem.problem import GAP, Matrix
from cfsolve.search.box import (
    Box,
    Grid,
    headroom,
    margin,
    price_literals,
    separable_value,
    survey,
    trim,
    whole_box,
)
from cfsolve.search.branch import choose_split
from cfsolve.search.dual import Dual, Moves, add_rows, choose_weights, list_moves, new_dual
from cfsolve.search.fold import Leaves, Nodes, fold
from cfsolve.search.gains import Live, Stairs, bound_gains, keep_live, new_stairs, price_sets
from cfsolve.search.jit import allocating, entry_point, helper, inlined

# What becomes of a box.
CLOSED, TRIMMED, SPLIT, CASES, SOLVED, STUCK = range(6)
# How a round ends.
EXHAUSTED, CUT_SHORT, FAILED = range(3)


class Rows(NamedTuple):
    rhs: Floats  # less each row's margin
    margin: Floats
    value: Floats  # at the box's point
    weight: Floats  # μ, as it goes into the proof
    active: Ints  # 1 for the rows that must hold in this box
    slot: Ints  # a row's place among those with trees, or -1
    settled: Floats  # by slot: the sum over the trees that have one leaf left
    leaf_value: Floats  # by slot and leaf


class Work(NamedTuple):
    """Everything that visiting a box reads or scribbles on."""

    grid: Grid
    matrix: Matrix
    box: Box
    rows: Rows
    leaves: Leaves
    live: Live
    stairs: Stairs
    moves: Moves
    dual: Dual
    outer: Ints
    reach: Floats
    gain: Floats
    no_gain: Floats
    total: Floats
    peak: Floats
    span: Ints  # the box's live leaves are pool[span[0] : span[1]]
    choice: Ints  # the axis and position of a split, or the clause whose cases are taken


@entry_point
def run_round(
    grid_arrays: tuple, matrix_arrays: tuple, node_arrays: tuple, unit: float, most_work: float,
    proving: bool, halt: Ints, best: Ints,
) -> tuple[int, float, float, Floats]:  # fmt: skip
    """Search until the boxes run out, `most_work` is done or `halt[0]` is set.

    Returns how it ended, the objective's row at the `best` point (NaN if none was found), the work
    done and, if `proving`, the steps taken. A proof ends at the first point that refutes it.
    """
    grid, matrix, nodes = Grid(*grid_arrays), Matrix(*matrix_arrays), Nodes(*node_arrays)
    work = _prepare(grid, matrix, nodes)
    box, rows, goal = work.box, work.rows, matrix.objective
    axes, count = len(box.low), len(rows.rhs)
    frames = np.zeros((count + 32, 2 * axes + count + 2), np.int64)
    settled, steps = np.zeros((len(frames), len(rows.settled))), np.zeros(0)
    pool = np.arange(4 * len(work.leaves.tree) + 1)
    top, written, done, found = _push(work, frames, settled, 0), 0, 2.0 * len(pool), np.nan
    while top > 0:
        if done > most_work or halt[0]:
            return CUT_SHORT, found, done, steps
        top = _pop(work, frames, settled, top)
        if top + count + 2 > len(frames):
            frames, settled = _doubled(frames), _doubled(settled)
        if 2 * work.span[1] - work.span[0] >= len(pool):
            pool = _doubled(pool)
        done += 200 + work.span[1] - work.span[0] + len(box.extra) / 4
        verdict = _visit(work, pool)
        if verdict == STUCK:
            return FAILED, found, done, steps
        if verdict == SOLVED:
            found = rows.value[goal]
            for a in range(axes):
                best[a] = box.point[a]
            if proving:
                return CUT_SHORT, found, done, steps
            size = abs(found - matrix.rhs[goal]) if goal else abs(found)
            rows.rhs[goal] = found + max(GAP * max(unit, 0.0 if goal else size), 3 * rows.margin[goal])
        if proving:
            while written + 2 * axes + count + 3 > len(steps):
                steps = _doubled(steps) if len(steps) else np.zeros(256)
            written = _record(work, verdict, steps, written)
        top = _push_children(work, verdict, frames, settled, top)
    return EXHAUSTED, found, done, steps[:written]


@allocating
def _doubled(array: np.ndarray) -> np.ndarray:
    larger = np.empty((2 * len(array),) + array.shape[1:], array.dtype)  # noqa: RUF005
    old, new = array.reshape(-1), larger.reshape(-1)
    for i in range(len(old)):
        new[i] = old[i]
    return larger


@allocating
def _prepare(grid: Grid, matrix: Matrix, nodes: Nodes) -> Work:
    axes, cells, count = len(grid.unordered), len(grid.axis), len(matrix.rhs)
    box, numbers, flags = whole_box(grid), np.zeros((4, count)), np.zeros((2, count), np.int64)
    outer, reach = np.zeros((2, axes), np.int64), np.zeros(2 * cells)
    leeway = 1e-9 * (1 + abs(matrix.rhs[0]))
    spare = survey(grid, matrix, box, leeway - matrix.rhs[0])
    slots = 0
    for r in range(count):
        numbers[1, r] = margin(matrix, box, r, nodes.sizes) if spare >= 0 else 0.0
        numbers[1, 0] = min(numbers[1, 0], leeway / 2)
        numbers[0, r], flags[1, r] = matrix.rhs[r] - numbers[1, r], -1
        for k in range(len(nodes.sizes)):
            if matrix.trees[r, k] != 0 and flags[1, r] < 0:
                flags[1, r], slots = slots, slots + 1
    for q in range(len(matrix.clause) - 1):
        flags[0, matrix.clause[q]] = matrix.clause[q + 1] - matrix.clause[q] == 1
    if spare >= 0:
        for a in range(axes):
            outer[0, a], outer[1, a] = box.low_cell[a], box.high_cell[a]
        price_literals(box, outer, reach)
    leaves = fold(nodes, grid, box, reach, spare + 1e-9 if slots else -1.0)
    size, trees = len(leaves.tree), len(nodes.roots)
    leaf_value = np.zeros((slots, size))
    for r in range(count):
        for leaf in range(size if flags[1, r] >= 0 else 0):
            for k in range(len(nodes.sizes)):
                leaf_value[flags[1, r], leaf] += matrix.trees[r, k] * nodes.values[leaves.node[leaf], k]
    rows = Rows(numbers[0], numbers[1], numbers[2], numbers[3], flags[0], flags[1], np.zeros(slots), leaf_value)
    live = Live(np.zeros(trees, np.int64), np.zeros(trees, np.int64), np.zeros(size), np.zeros(size, np.int64))
    moves, dual = new_dual(count, axes, cells)
    span = np.zeros(2, np.int64)
    span[1] = size
    return Work(
        grid, matrix, box, rows, leaves, live, new_stairs(grid), moves, dual, outer,
        np.zeros(2 * cells + len(leaves.set_axis)), np.zeros(cells), np.zeros(cells),
        np.zeros((2, cells)), np.zeros(axes), span, np.zeros(2, np.int64),
    )  # fmt: skip


@helper
def _visit(work: Work, pool: Ints) -> int:
    matrix, box, rows = work.matrix, work.box, work.rows
    rows.weight[:] = 0.0
    spare = survey(work.grid, matrix, box, -rows.rhs[0])
    if spare < 0:
        return CLOSED
    for r in range(1, len(rows.rhs)):  # each row on its own, where that needs no trees
        if rows.active[r] and rows.slot[r] < 0:
            room = headroom(matrix.table[r], matrix.slope[r], rows.rhs[r], box, work.peak)
            if room < 0 or trim(matrix.table[r], matrix.slope[r], room, box, work.peak):
                rows.weight[r] = 1.0
                return CLOSED if room < 0 else TRIMMED

    begin = work.span[1]
    trees = _evaluate(work, pool, spare)
    if _find_open_clause(work):
        return CASES
    broken = False
    for r in range(1, len(rows.rhs)):
        broken |= rows.active[r] and _breaks(rows, r)
    if not broken:
        return SOLVED

    # Any one row with trees may close the box. The one that is furthest off picks the split.
    lead = furthest = _furthest_tree_row(rows)
    for r in range(len(rows.rhs) + 1):
        is_last = r == len(rows.rhs)
        if not is_last and not _is_other_lead(work, r, furthest):
            continue
        lead = r if not is_last else furthest if furthest >= 0 else matrix.objective
        if rows.slot[lead] >= 0:
            value = rows.leaf_value[rows.slot[lead]]
            bound_gains(work.leaves, value, pool, begin, work.live, trees, work.grid, box, work.reach, work.stairs, work.gain)
        room, count = _bound(work, lead)
        if room < 0:
            return CLOSED
    return _narrow(work, room, count)


@inlined
def _breaks(rows: Rows, r: int) -> bool:
    return rows.value[r] < rows.rhs[r] - rows.margin[r]


@helper
def _evaluate(work: Work, pool: Ints, spare: float) -> int:
    """Filter the live leaves, and find every row's value at the point."""
    rows, live, span, trees = work.rows, work.live, work.span, 0
    if span[1] > span[0]:
        price_literals(work.box, work.outer, work.reach)
        if len(work.leaves.set_axis):
            price_sets(work.leaves, pool, span[0], span[1], work.box, work.reach)
        trees = keep_live(work.leaves, rows.leaf_value, pool, span[0], span[1], work.reach, spare + 1e-10, live, rows.settled)
    span[0], span[1] = span[1], live.end[trees - 1] if trees else span[1]
    for r in range(len(rows.rhs)):
        value, slot = separable_value(work.matrix, work.box, r), rows.slot[r]
        if slot >= 0:
            value += rows.settled[slot]
            for t in range(trees):
                value += rows.leaf_value[slot, live.home[t]]
        rows.value[r] = value
    return trees


@inlined
def _find_open_clause(work: Work) -> bool:
    """Look for a clause that the point breaks, and of which no case has been taken yet."""
    clause = work.matrix.clause
    for q in range(len(clause) - 1):
        is_open = True
        for r in range(clause[q], clause[q + 1]):
            is_open &= not work.rows.active[r] and _breaks(work.rows, r)
        if is_open:
            work.choice[0] = q
            return True
    return False


@inlined
def _furthest_tree_row(rows: Rows) -> int:
    furthest, deficit = -1, 0.0
    for r in range(len(rows.rhs)):
        if rows.active[r] and rows.slot[r] >= 0 and _breaks(rows, r):  # noqa: SIM102
            if rows.rhs[r] - rows.value[r] > deficit:
                furthest, deficit = r, rows.rhs[r] - rows.value[r]
    return furthest


@inlined
def _is_other_lead(work: Work, r: int, furthest: int) -> bool:
    """Whether a row with trees is broken, and is not just a weaker copy of the furthest."""
    if not (work.rows.active[r] and work.rows.slot[r] >= 0 and _breaks(work.rows, r)):
        return False
    differs = False
    for k in range(work.matrix.trees.shape[1]):
        differs |= work.matrix.trees[r, k] != work.matrix.trees[furthest, k]
    return differs


@helper
def _bound(work: Work, lead: int) -> tuple[float, int]:
    """Add the rows without trees to the lead. Returns the sum's headroom and its number of rows."""
    rows, dual, count = work.rows, work.dual, 1
    dual.rows[0] = lead
    for r in range(len(rows.rhs)):
        if rows.active[r] and rows.slot[r] < 0 and r != lead:
            dual.rows[count], count = r, count + 1
    for i in range(count):
        dual.slack[i] = rows.value[dual.rows[i]] - rows.rhs[dual.rows[i]]
    gain = work.gain if rows.slot[lead] >= 0 else work.no_gain
    list_moves(work.matrix, work.box, gain, dual.rows[:count], work.moves)
    choose_weights(work.box, work.moves, dual, count)
    add_rows(work.matrix, work.box, gain, dual, count, work.total)
    need = 0.0
    rows.weight[:] = 0.0
    for i in range(count):
        rows.weight[dual.rows[i]] = dual.weight[i]
        need += dual.weight[i] * rows.rhs[dual.rows[i]]
    need -= dual.weight[0] * (rows.value[lead] - separable_value(work.matrix, work.box, lead))
    return headroom(work.total[0], work.total[1], need, work.box, work.peak), count


@helper
def _narrow(work: Work, room: float, count: int) -> int:
    """Trim the box by the last bound, and split it unless the point itself was cut off."""
    box = work.box
    trimmed = trim(work.total[0], work.total[1], room, box, work.peak)
    for a in range(len(box.low)):
        if not box.low[a] <= box.point[a] <= box.high[a]:
            return TRIMMED
    work.choice[0], work.choice[1] = choose_split(work.grid, box, work.moves, work.dual, count)
    if work.choice[0] >= 0:
        return SPLIT
    return TRIMMED if trimmed else STUCK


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
    return top if verdict == CLOSED else _push(work, frames, settled, top)


@helper
def _push(work: Work, frames: Ints, settled: Floats, top: int) -> int:
    axes = len(work.box.low)
    for a in range(axes):
        frames[top, a], frames[top, axes + a] = work.box.low[a], work.box.high[a]
    for r in range(len(work.rows.active)):
        frames[top, 2 * axes + r] = work.rows.active[r]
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
    work.span[0], work.span[1] = frames[top, -2], frames[top, -1]
    for slot in range(len(work.rows.settled)):
        work.rows.settled[slot] = settled[top, slot]
    return top


@helper
def _record(work: Work, verdict: int, steps: Floats, at: int) -> int:
    return at
