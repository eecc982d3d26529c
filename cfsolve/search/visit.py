"""Decide what becomes of one box."""

from cfsolve.search.box import headroom, price_literals, separable_value, survey, trim
from cfsolve.search.branch import choose_split
from cfsolve.search.dual import add_rows, choose_weights, list_moves
from cfsolve.search.gains import bound_gains
from cfsolve.search.jit import helper, inlined
from cfsolve.search.live import Pool, keep_live, price_sets
from cfsolve.search.state import Rows, Work

CLOSED, TRIMMED, SPLIT, CASES, SOLVED, STUCK = range(6)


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
    live.first[:] = 0
    if span[1] > span[0]:
        price_literals(work.box, work.outer, work.reach)
        if len(work.leaves.set_axis):
            price_sets(work.leaves, pool, span[0], span[1], work.box, work.reach)
        limit = spare + 1e-10  # for the nudges
        keep_live(rows.leaf_value, pool, span, work.reach, limit, live, rows.settled)
    for r in range(len(rows.rhs)):
        value, slot = separable_value(work.matrix, work.box, r), rows.slot[r]
        if slot >= 0:
            s = work.matrix.scenario[r]
            value += rows.settled[s * len(rows.leaf_value) + slot]
            for t in range(live.first[s], live.first[s + 1]):
                value += rows.leaf_value[slot, live.home[t]]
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
            work.choice[0] = q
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
    gain = work.no_gain
    if rows.slot[lead] >= 0:
        gain = work.gain
        bound_gains(
            work.leaves, rows.leaf_value[rows.slot[lead]], pool[work.span[0] :], work.live,
            work.matrix.scenario[lead], work.grid, work.box, work.reach, work.stairs,
            work.trust, gain,
        )  # fmt: skip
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
