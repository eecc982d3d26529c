"""Every allowed point up to a cost, where there are few enough to show the model them all."""

import math

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Task
from cfsolve.problem.problem import BUDGET_TOLERANCE
from cfsolve.recourse.blackbox.aim import Aim
from cfsolve.recourse.blackbox.screen import Screen

FEW = 1_000  # points that are quicker to check than to search among
MOST_ENTRIES = 4_000_000  # positions held in memory while the rules have yet to thin them out
SLACK = 1e-9  # a point this much over a limit is listed all the same, whatever the rounding


def unjudged_rivals(aim: Aim, leader: int | None) -> Ints | None:
    """The points that could still beat the leader, if the calls that are left cover them."""
    ledger = aim.ledger
    most = ledger.calls + len(ledger) + len(ledger.unscored) + 1
    if (points := allowed_points(ledger.screen, aim.question, aim.limit(leader), most)) is None:
        return None
    # Where the target must be met, the row as it is has been turned down already.
    points = ledger.unseen(points[points.any(axis=1)] if aim.must_meet else points)
    return points if len(points) <= ledger.calls else None


def check_all(aim: Aim, rivals: Ints, limit: float) -> Task[float]:
    """Judge the rivals, cheapest first, until a plan costs less than all the rest.

    They are the unjudged points up to a cost of `limit`. Returns the cost up to which none is left.
    """
    ledger, size = aim.ledger, FEW
    while len(rivals):
        if ledger.clock.left <= 0 or not ledger.calls:
            return -math.inf
        # The last call is held back, in case the plan has to be confirmed.
        yield from ledger.ask(rivals[: min(size, max(1, ledger.calls - 1))], share=1.0)
        limit = min(limit, aim.limit((yield from aim.confirmed())))
        rivals = ledger.unseen(rivals[ledger.actions.effort(rivals) <= _with_slack(limit)])
        size *= 2
    return _with_slack(limit)


def _with_slack(limit: float) -> float:
    return limit + SLACK * max(1.0, limit)


def allowed_points(screen: Screen, question: Question, limit: float, most: int) -> Ints | None:
    """The points that cost up to `limit` before plausibility, cheapest first; None if over `most`.

    Axes are added one by one, those in rules first. As any other axis may stay put, the count can
    only grow once these are settled.
    """
    actions = screen.actions
    ruled = set[int]().union(*map(actions.axes_of, actions.rules), *question.avoid)
    ruled = ruled.union(*(actions.formulas.roots[j] for j in actions.formulas.live))
    points: Ints | None = actions.origin[None]
    for is_ruled in (True, False):
        axes = [a for a in screen.drivers.tolist() if (a in ruled) == is_ruled]
        room = max(most, MOST_ENTRIES // max(1, screen.width)) if is_ruled else most
        if (
            points is None
            or (points := _extended(screen, question, points, axes, limit, room)) is None
        ):
            return None
        points = screen.well_formed(points)
        points = points[
            screen.obeys(points) & screen.fits(question, points, screen.actions.distance(points))
        ]
    if points is None or len(points) > most:
        return None
    return points[np.argsort(screen.actions.effort(points), kind="stable")]


def _extended(
    screen: Screen, question: Question, points: Ints, axes: list[int], limit: float, most: int
) -> Ints | None:
    """Each point with every affordable choice of positions on some more axes."""
    domain = screen.actions.domain
    fee, limit = domain.spec.sparsity, _with_slack(limit)
    budget = (
        math.inf if question.budget is None else _with_slack(question.budget + BUDGET_TOLERANCE)
    )
    most_changes = screen.width if domain.max_changes is None else domain.max_changes
    distance, changes = screen.actions.distance(points), screen.actions.changes(points)
    trail = []  # for each axis, each point's parent and position; rows are built only if all fit
    for a in axes:
        room = np.minimum(limit - distance - fee * (changes + 1), budget - distance)
        room[changes >= most_changes] = -1.0
        if (moves := _moves(screen, a, float(room.max(initial=-1.0)), most)) is None:
            return None
        positions, lengths = moves
        counts = 1 + lengths[1:].searchsorted(room, side="right")
        if counts.sum() > most:
            return None
        parents = np.repeat(np.arange(len(counts)), counts)
        chosen = np.arange(len(parents)) - (np.cumsum(counts) - counts)[parents]
        distance, changes = distance[parents] + lengths[chosen], changes[parents] + (chosen > 0)
        trail.append((a, parents, positions[chosen]))
    extended = np.zeros((len(distance), screen.width), dtype=np.int64)
    places = np.arange(len(distance))
    for a, parents, positions in reversed(trail):
        extended[:, a], places = positions[places], parents[places]
    return extended + points[places]


def _moves(screen: Screen, a: int, reach: float, most: int) -> tuple[Ints, Floats] | None:
    """An axis's positions within a distance, with their distances: 0 first, then ascending."""
    low, high = (int(ends[a]) for ends in screen.reach(max(reach, 0.0)))
    cells, mine = screen.cells, screen.cells.of(a)
    usable = cells.allowed[mine] & (cells.sign[mine] != 0) & (reach >= 0)
    first, last = cells.first[mine][usable].clip(min=low), cells.last[mine][usable].clip(max=high)
    if (last - first + 1).clip(min=0).sum() > most and screen.is_number[a]:
        return None
    spans = (np.arange(i, j + 1) for i, j in zip(first.tolist(), last.tolist(), strict=True))
    positions = np.concatenate([np.zeros(1, dtype=np.int64), *spans])
    lengths = screen.lengths(np.full(len(positions), a), positions)
    order = np.argsort(lengths, kind="stable")
    return positions[order], lengths[order]
