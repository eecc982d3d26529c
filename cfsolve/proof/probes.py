"""Try to refute a claim on the real model.

A proof is about the model's reading and the target's translation, and the prover has the same
ones. These points use neither, so they can show an error in both. They can prove nothing.
"""

import itertools
import math
import zlib
from collections.abc import Sequence

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.guard import around
from cfsolve.problem.judge import Task
from cfsolve.problem.region import Region
from cfsolve.proof.claims import Claim

DRAWS = 48  # random points for each claim
SMALL = 64  # the points of a region that is tried in full, to see whether a plan holds
RIVALS = 8  # the most plans for which that is done
LEVELS = 8  # the most that are tried of one category


def counterexample(actions: ActionSet, claim: Claim, plans: Sequence[Ints]) -> Task[str]:
    """A plan that the claim denies, in words; "" if none turns up."""
    question = claim.question
    if not actions.counts.any() or question.cost_limit < 0:
        return ""
    random = np.random.default_rng(zlib.crc32(actions.row.tobytes()))
    if question.overshoot is not None:
        points = Region(actions, question.overshoot.plan).sample(2 * DRAWS, random)
        real = yield actions.decode(np.vstack([question.overshoot.plan, points]))
        for point in points[(question.wants(real) & np.isfinite(real.prediction))[1:]]:
            return (
                f"It is false that {claim.text}: on the real model, {_words(actions, point)} fails."
            )
        return ""
    allowance, fee = question.cost_limit, actions.domain.spec.sparsity
    if question.budget is not None and question.budget < allowance:
        allowance, fee = question.budget, 0.0
    # Each feature alone comes first, to learn from the model which moves help.
    moves = _single_moves(actions, allowance - fee, random)
    points = actions.with_followers(
        np.vstack([actions.origin, moves, *(around(actions, p) for p in plans)])
    )
    predictions = yield actions.decode(points)
    found = yield from _denied(actions, claim, points[predictions.passes(question.level)])
    if found is None and len(moves):
        gained = np.nan_to_num(predictions.shortfall[0] - predictions.shortfall)
        gain_of = dict(zip(map(bytes, points * actions.counts), gained.tolist(), strict=True))
        gains = np.array([gain_of.get(bytes(move), 0.0) for move in moves])
        points = actions.with_followers(_fills(actions, moves, gains, allowance, fee, random))
        if len(points):
            predictions = yield actions.decode(points)
            found = yield from _denied(actions, claim, points[predictions.passes(question.level)])
    if found is None:
        return ""
    return f"It is false that {claim.text}: on the real model, {_words(actions, found)} does."


def _words(actions: ActionSet, point: Ints) -> str:
    changes = ", ".join(
        f"{axis.feature.name} = {axis.feature.column.decode(axis.value(k))!r}"
        for axis, k in zip(actions.axes, point.tolist(), strict=True)
        if k
    )
    return changes or "no change"


def _single_moves(actions: ActionSet, allowance: float, random: np.random.Generator) -> Ints:
    """Each number as far up and down as the allowance pays for, and some of each category."""
    moves: list[tuple[int, int]] = []
    for a in np.flatnonzero(actions.counts).tolist():
        axis, price = actions.axes[a], float(actions.step_cost[a])
        if actions.is_category[a]:
            ends = (axis.low + random.permutation(axis.high - axis.low + 1)[:LEVELS]).tolist()
        else:
            reach = max(allowance, 0.0) / price if price else math.inf
            ends = [int(max(axis.low, -reach)), int(min(axis.high, reach))]
        moves += [(a, k) for k in ends if k and not any(i <= k <= j for i, j in axis.banned)]
    points = np.zeros((len(moves), len(actions.axes)), dtype=np.int64)
    for point, (a, k) in zip(points, moves, strict=True):
        point[a] = k
    return points


def _fills(
    actions: ActionSet,
    moves: Ints,
    gains: Floats,
    allowance: float,
    fee: float,
    random: np.random.Generator,
) -> Ints:
    """Points that make moves, one for each axis, until the allowance is spent.

    The first goes by gain for cost, which is best for a linear model, and those that follow stray
    more and more from that. The last third go only part of each way. Without a limit on the cost,
    the others are far corners.
    """
    axis, ends = np.abs(moves).argmax(axis=1), moves.sum(axis=1)
    costs = actions.distance(moves) + 1e-300
    merit = gains / (costs + fee + 1e-12) if allowance < math.inf else gains
    stray = np.linspace(0, 1, DRAWS)[:, None] ** 2
    noise = stray * (np.abs(merit).max() or 1.0) * random.standard_normal((DRAWS, len(moves)))
    keys = merit + noise
    shares = np.where((stray > 4 / 9) & ~actions.is_category[axis], random.random(keys.shape), 1)

    points, draws = np.zeros((DRAWS, len(actions.axes)), dtype=np.int64), np.arange(DRAWS)
    left, most = np.full(DRAWS, allowance), actions.domain.max_changes
    changes = np.full(DRAWS, len(moves) if most is None else most)
    for move in np.argsort(-keys, axis=1).T[: np.count_nonzero(keys > 0, axis=1).max()]:
        a = axis[move]
        share = np.clip(left - fee, 0, shares[draws, move] * costs[move]) / costs[move]
        share *= (keys[draws, move] > 0) & (changes > 0) & (points[draws, a] == 0)
        steps = (np.where(actions.is_category[a], share == 1, share) * ends[move]).astype(np.int64)
        points[draws, a] += steps
        left -= costs[move] * (steps / ends[move]) + fee * (steps != 0)
        changes -= steps != 0
    return points


def _denied(actions: ActionSet, claim: Claim, accepted: Ints) -> Task[Ints | None]:
    """The first of the points that the spec and the question allow, and that holds if it must."""
    question = claim.question
    allowed = (
        point
        for point in accepted
        if question.allows(actions, point) and actions.cost(point)[0] <= question.cost_limit
    )
    if not claim.or_more:
        return next(allowed, None)
    regions = (Region(actions, point) for point in allowed)
    for region in itertools.islice((each for each in regions if each.size <= SMALL), RIVALS):
        points = region.sample(SMALL, np.random.default_rng(0))
        if (yield actions.decode(points)).passes(None).all():
            return region.plan
    return None
