"""An average of probabilities, Σ_k share_k(score_k) ≥ t, as clauses that are linear in the scores.

Scores and shares are taken with the signs that make each share rise, toward the target. That they
rise is all that is assumed: between two samples, a share is at most its value at the second.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.models.score import Link
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.conditions import HalfSpace
from cfsolve.problem.problem import Clause, Cut, Term
from cfsolve.problem.score_terms import ScoreTerms

FAR = 1e300
LEVELS = 1024  # at which each share is sampled over its whole range
FLOOR = 0.3  # of the way from a member's least probability to the target's
CLEARANCE = 1e-6  # of a score, which is beyond what either engine takes for rounding
SAMPLES = 1024  # on each side of a rejected point
LEEWAY = 0.25  # of a rejected point's deficit, by which a cut's lines may lie above the shares


def mean_clauses(
    scores: ScoreTerms, sides: Sequence[Floats], rejected: Sequence[Ints]
) -> Iterator[Clause]:
    """A first relaxation of each side of the target, and a cut at each rejected point."""
    actions = scores.actions

    def terms(cases: list[HalfSpace]) -> tuple[Term, ...]:
        return tuple(scores.upper(case.weights) + -case.bound for case in cases)

    for way, need in sides:
        if cases := _relaxation(_rising_shares(scores.score.link, way), need):
            yield Clause("target", terms(cases))
    for point in rejected:
        if cases := _cut_at(actions, sides, point)[0]:
            yield Cut("target cut", terms(cases))


def is_cut_off(actions: ActionSet, sides: Sequence[Floats], point: Ints) -> bool:
    """Whether an average's cut at a point leaves it out by more than any rounding.

    The model need then not be called, and the point needs no clause of its own.
    """
    score = actions.domain.score
    if score.link.mean is None or score.curves or actions.tied:
        return False  # with curves or formulas, the scores' own terms are loose
    return _cut_at(actions, sides, point)[1]


def _cut_at(
    actions: ActionSet, sides: Sequence[Floats], point: Ints
) -> tuple[list[HalfSpace], bool]:
    """The cut's cases, if the point misses the target, and whether it is clear of them all."""
    key, score = ("cut", *map(bytes, sides), point.tobytes()), actions.domain.score
    if key not in actions.kept:
        row = score.extended(actions.decode(point[None]))
        (scores,), (terms,) = score(row), np.abs(np.nan_to_num(row)) @ np.abs(score.slopes.T)
        band = 4 * (score.rounding + score.term_rounding * terms) + CLEARANCE * (1 + np.abs(scores))
        cuts = (_cut(_rising_shares(score.link, way), need, scores) for way, need in sides)
        cases = next(filter(None, cuts), [])
        is_clear = all(row @ scores + np.abs(row) @ band < bound for row, bound in cases)
        actions.kept[key] = cases, bool(cases) and is_clear
    return actions.kept[key]


class _Shares:
    """The shares times `way`, as rising functions of z = sign · score, each from 0 to `top`."""

    def __init__(self, link: Link, way: float) -> None:
        assert link.shares is not None and link.mean is not None
        self._shares, self._way, self.weights = link.shares, way, link.mean.weights
        ends = way * link.shares(np.outer([-FAR, FAR], np.ones(len(self.weights))))
        self.sign = np.where(ends[1] >= ends[0], 1.0, -1.0)
        self.least, self.most = np.sort(ends, axis=0)
        # Share k is at most levels[i, k] for z ≤ knots[i, k].
        self.levels = np.linspace(self.least, self.most, LEVELS + 1)
        self.knots = self._last_at_most(self.levels[:-1])
        # How far each score moves, when all move together.
        width = self.knots[7 * LEVELS // 8] - self.knots[LEVELS // 8]
        self.pace = np.where((width > 1e-6) & (width < 1e30), width, 1.0)

    def __call__(self, z: Floats) -> Floats:
        return self._way * self._shares(z * self.sign)

    def _last_at_most(self, levels: Floats) -> Floats:
        """By bisection on arsinh z, which spans every scale."""
        low, high = np.full(levels.shape, -690.0), np.full(levels.shape, 690.0)
        for _ in range(48):
            middle = (low + high) / 2
            is_above = self(np.sinh(middle)) > levels
            low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
        return np.sinh(low)

    def half(self, slopes: Floats, bound: float) -> HalfSpace:
        """slopes · z ≥ bound, scaled so that its weights add up to 1."""
        size = np.abs(slopes).sum()
        if not size:
            return HalfSpace(slopes, 1.0 if bound > 0 else -1.0)
        return HalfSpace(slopes * self.sign / size, float(bound / size))


_rising_shares = lru_cache(maxsize=8)(_Shares)


class _Hinge(NamedTuple):
    """A share is at most the larger of `floor` and `offset + slope · z`."""

    floor: float
    slope: float
    offset: float


@lru_cache(maxsize=64)
def _relaxation(shares: _Shares, need: float) -> list[HalfSpace]:
    """Cases that cover the condition, and are tight where the members agree. None if it is void.

    No rising line stays above a share as its score falls without end, hence the floors. The cases:
    no member is at its floor; just one is; or more are, and then some other must be far up.
    """
    least, span = shares.least, shares.most - shares.least
    unit = np.eye(len(least))
    if need <= least.sum():
        return []
    if need > shares.most.sum():
        return [shares.half(0 * least, 1.0)]
    part = (need - least.sum()) / span.sum()  # of its span, that each member gives if they agree
    floors, slopes, offsets = np.transpose([_hinge(shares, k, part) for k in range(len(least))])
    cases = [shares.half(slopes, need - offsets.sum())]
    for k in np.flatnonzero(slopes).tolist():
        others = 1 - unit[k]
        if floors[k] + shares.most @ others >= need:
            cases.append(shares.half(slopes * others, need - floors[k] - offsets @ others))
    # The last level at which the others fall short, whichever two members are at their floors.
    spare = np.sort(np.maximum(shares.levels - floors, 0), axis=1)[:, :2].sum(axis=1)
    short = int(np.count_nonzero(np.maximum(shares.levels, floors).sum(axis=1) - spare < need)) - 1
    if short < 0:
        return []
    if short < LEVELS:
        cases += [shares.half(unit[k], shares.knots[short, k]) for k in np.flatnonzero(span)]
    return cases


def _hinge(shares: _Shares, k: int, part: float) -> _Hinge:
    """The hinge that is lowest where member k gives this part of its span."""
    first, center = int(FLOOR * part * LEVELS), min(int(part * LEVELS), LEVELS - 1)
    floor = shares.levels[first, k]
    # Beyond the floor, the share lies below a staircase with these corners.
    z, heights = shares.knots[first:, k], shares.levels[first + 1 :, k]
    width, rise = z[-1] - z[0], heights[-1] - floor
    if not 0 < width < 1e30 or not rise:
        return _Hinge(floor, 0.0, heights[-1])
    slopes = rise / width * 2.0 ** (np.arange(-64, 128) / 16)
    offsets = (heights - slopes[:, None] * z).max(axis=1)
    best = np.argmin(offsets + slopes * shares.knots[center, k])
    return _Hinge(floor, slopes[best], offsets[best])


def _cut(shares: _Shares, need: float, scores: Floats) -> list[HalfSpace]:
    """Cases that cover the condition and all leave out `scores`; none if it holds there.

    Each share gets a line that lies above it on an interval around its score. Either the lines
    add up to `need`, or some score leaves its interval.
    """
    at = scores * shares.sign
    now, unit = shares(at[None])[0], np.eye(len(at))
    if now.sum() >= need:
        return []
    # The shares' parts of the deficit are what each gains as all scores rise together.
    way = _last(lambda t: shares(at + t * shares.pace).sum(axis=1, keepdims=True) < need, 1)
    ceiling = np.maximum(shares(at + way[None] * shares.pace)[0], now)
    own = ceiling - now
    slopes = _slopes(shares, now, own)
    low, high = _interval(shares, at, now + LEEWAY * own, slopes, LEEWAY * own)
    # A level line holds all the way down. On the flat of an isotonic curve it also reaches further.
    level_end = at + _last(lambda t: shares(at + t) <= ceiling, len(at))
    level_end[ceiling >= shares.most] = FAR
    is_level = level_end >= high
    slopes = np.where(is_level, 0.0, slopes)
    offsets = np.where(is_level, ceiling, now + LEEWAY * own - slopes * at)
    cases = [shares.half(slopes, need - offsets.sum())]
    for k, (first, last) in enumerate(zip(low, np.maximum(high, level_end), strict=True)):
        cases += [shares.half(unit[k], last)] if last < FAR else []
        cases += [] if is_level[k] else [shares.half(-unit[k], -first)]
    return [case for case in cases if case.weights.any()] or cases


def _slopes(shares: _Shares, now: Floats, own: Floats) -> Floats:
    """Of each share's chord over the levels from just below `now` to just above `now + own`."""
    members, step = np.arange(len(now)), (shares.most - shares.least) / LEVELS
    places = (np.array([now, now + own]) - shares.least) / np.where(step > 0, step, 1)
    low, high = np.clip(np.floor(places) + [[0], [1]], 0, LEVELS - 1).astype(np.int64)
    width = shares.knots[high, members] - shares.knots[low, members]
    return np.divide((high - low) * step, width, out=np.zeros(len(now)), where=width > 0)


def _interval(
    shares: _Shares, at: Floats, heights: Floats, slopes: Floats, leeway: Floats
) -> tuple[Floats, Floats]:
    """How far down and up each line, through `heights` at `at`, is seen to stay above its share."""
    stride = np.divide(leeway / 4, slopes, out=np.zeros(len(at)), where=slopes > 0)
    z = at + np.outer(np.arange(-SAMPLES, SAMPLES + 1), stride)
    holds = shares(z[1:]) <= heights + slopes * (z[:-1] - at)  # from each sample to the next
    down = np.logical_and.accumulate(holds[SAMPLES - 1 :: -1]).sum(axis=0)
    up = np.logical_and.accumulate(holds[SAMPLES:]).sum(axis=0)
    members = np.arange(len(at))
    return z[SAMPLES - down, members], z[SAMPLES + up, members]


def _last(holds: Callable[[Floats], Bools], count: int) -> Floats:
    """For each of `count` monotone tests, how far beyond 0 it is seen to hold."""
    tests, tried = np.arange(count), np.outer(np.append(0, 2.0 ** np.arange(-40, 88)), [1] * count)
    for _ in range(4):
        last = np.logical_and.accumulate(holds(tried[1:])).sum(axis=0)
        low, high = tried[last, tests], tried[np.minimum(last + 1, len(tried) - 1), tests]
        tried = low + (high - low) * np.arange(129)[:, None] / 128
    return low
