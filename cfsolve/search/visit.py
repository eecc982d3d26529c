"""Decide what becomes of one box."""

from cfsolve.search.box import (
    NUDGES,
    headroom,
    price_literals,
    separable_value,
    survey,
    trim,
    unsigned,
)
from cfsolve.search.branch import choose_split, take_aim
from cfsolve.search.dual import add_rows, choose_weights, drop_moves, list_moves
from cfsolve.search.fold import Pool
from cfsolve.search.gains import bound_gains
from cfsolve.search.jit import helper, inlined
from cfsolve.search.live import END_OF_HOMES, FIRST_LEAF, NONE, keep_live, price_sets
from cfsolve.search.state import AXIS, IS_UP, POSITION, Rows, Work

CLOSED, TRIMMED, SPLIT, CASES, SOLVED, STUCK = range(6)
WIDE_ROOM = 0.3  # a bound's headroom, as a share of what the point lacks


@helper
def visit(work: Work, pool: Pool) -> int:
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

    _evaluate(work, pool, spare)
    broken = False
    for r in range(1, len(rows.rhs)):
        broken |= rows.active[r] and _breaks(rows, r)
    if _find_open_clause(work, broken):
        return CASES
    if not broken:
        return SOLVED

    # Any one row with trees may close the box. The one that is furthest off picks the split.
    furthest = _furthest_tree_row(rows)
    for r in range(len(rows.rhs)):
        if _is_other_lead(work, r, furthest) and _bound(work, pool, r)[0] < 0:
            return CLOSED
    room, count = _bound(work, pool, furthest if furthest >= 0 else matrix.objective)
    return CLOSED if room < 0 else _narrow(work, room, count)


@inlined
def _breaks(rows: Rows, r: int) -> bool:
    return rows.value[r] < rows.rhs[r] - rows.margin[r]


@inlined
def _is_broken_tree_row(rows: Rows, r: int) -> bool:
    return rows.active[r] and rows.slot[r] >= 0 and _breaks(rows, r)


@helper
def _evaluate(work: Work, pool: Pool, spare: float) -> None:
    """Filter the live leaves, and find every row's value at the point."""
    rows, live, span = work.rows, work.live, work.span
    live.starts[:] = 0
    if span[1] > span[0]:
        price_literals(work.box, work.outer, work.reach)
        if len(work.folded.sets):
            price_sets(work.folded, pool, span, work.box, work.reach)
        keep_live(
            rows.leaf_value, pool, span, work.reach, spare + NUDGES, work.trees, live, rows.settled
        )
    for r in range(len(rows.rhs)):
        value, slot = separable_value(work.matrix, work.box, r), rows.slot[r]
        if slot >= 0:
            s = work.matrix.scenario[r]
            value += rows.settled[s * len(rows.leaf_value) + slot]
            for i in range(live.starts[s, FIRST_LEAF], live.starts[s, END_OF_HOMES]):
                home = live.leaves[unsigned(i)]
                value += rows.leaf_value[slot, unsigned(~home["node"])] * (home["main"] != NONE)
        rows.value[r] = value


@inlined
def _find_open_clause(work: Work, broken: bool) -> bool:
    """Look for a clause that the point breaks, and of which no case has been taken yet."""
    clause = work.matrix.clause
    for q in range(len(clause) - 1):
        is_open = not (broken and work.matrix.waits[q])
        for r in range(clause[q], clause[q + 1]):
            is_open &= not work.rows.active[r] and _breaks(work.rows, r)
        if is_open:
            work.choices[0, AXIS] = q
            return True
    return False


@inlined
def _furthest_tree_row(rows: Rows) -> int:
    furthest, deficit = -1, 0.0
    for r in range(len(rows.rhs)):
        if _is_broken_tree_row(rows, r) and rows.rhs[r] - rows.value[r] > deficit:
            furthest, deficit = r, rows.rhs[r] - rows.value[r]
    return furthest


@inlined
def _is_other_lead(work: Work, r: int, furthest: int) -> bool:
    """Whether a row with trees is broken, and is not just a weaker copy of the furthest."""
    if not _is_broken_tree_row(work.rows, r):
        return False
    differs = False
    for k in range(work.matrix.trees.shape[1]):
        differs |= work.matrix.trees[r, k] != work.matrix.trees[furthest, k]
    return differs


@helper
def _bound(work: Work, pool: Pool, lead: int) -> tuple[float, int]:
    """Add the rows without trees to the lead. Returns the sum's headroom and its number of rows."""
    rows, dual, count = work.rows, work.dual, 1
    dual.rows[0] = lead
    for r in range(len(rows.rhs)):
        if rows.active[r] and rows.slot[r] < 0 and r != lead:
            dual.rows[count], count = r, count + 1
    for i in range(count):
        dual.slack[i] = rows.value[dual.rows[i]] - rows.rhs[dual.rows[i]]
    gain, at_point = work.no_gain, 0.0
    if rows.slot[lead] >= 0:
        gain = work.gain
        at_point = bound_gains(
            work.folded, rows.leaf_value[rows.slot[lead]], pool, work.live,
            work.matrix.scenario[lead], work.grid, work.box, work.aim, work.reach, work.stairs,
            work.trust, gain,
        )  # fmt: skip
        dual.slack[0] += at_point
    list_moves(work.matrix, work.box, gain, dual.rows[:count], work.moves)
    choose_weights(work.box, work.moves, dual, count)
    add_rows(work.matrix, work.box, gain, dual, count, work.total)
    need = 0.0
    rows.weight[:] = 0.0
    for i in range(count):
        rows.weight[dual.rows[i]] = dual.weight[i]
        need += dual.weight[i] * rows.rhs[dual.rows[i]]
    from_trees = rows.value[lead] - separable_value(work.matrix, work.box, lead) + at_point
    need -= dual.weight[0] * from_trees
    return headroom(work.total[0], work.total[1], need, work.box, work.peak), count


@helper
def _narrow(work: Work, room: float, count: int) -> int:
    """Trim the box by the last bound, and split it unless the point itself was cut off."""
    box, has_trees = work.box, work.rows.slot[work.dual.rows[0]] >= 0
    trimmed = trim(work.total[0], work.total[1], room, box, work.peak)
    if has_trees and work.trust == 1:  # with lumps, a share of the bound would hide all gains
        take_aim(work.grid, box, work.moves, work.dual, count, work.next_aim)
    for a in range(len(box.low)):
        if not box.low[a] <= box.point[a] <= box.high[a]:
            return TRIMMED
    if _choose_splits(work, count, len(work.choices) if has_trees else 1):
        return SPLIT
    for a in range(len(box.low)):  # the lumps may hide every gain, so look again without them
        trimmed, work.next_aim[a] = trimmed or work.aim[a] >= 0, -1
    return TRIMMED if trimmed else STUCK


@inlined
def _choose_splits(work: Work, count: int, most: int) -> int:
    """Go on with the near side, while this bound says that its own would hardly close it."""
    box, lead = work.box, work.dual.rows[0]
    wide = WIDE_ROOM * (work.rows.rhs[lead] - work.rows.value[lead])
    for i in range(most):
        a, k = choose_split(work.grid, box, work.moves, work.dual, count)
        if a < 0:
            return i
        choice = work.choices[i]
        choice[AXIS], choice[POSITION], choice[IS_UP] = a, k, k > box.point[a]
        if i + 1 < most:
            drop_moves(box, work.moves, count, a, k)
            if choose_weights(box, work.moves, work.dual, count) < wide:
                return i + 1
    return most
