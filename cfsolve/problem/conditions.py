"""The target as conditions on the model's scores.

A *level* loosens the target: None asks to meet it, and a number asks for a miss no larger.
A score gets the *benefit* of the doubt about the link's rounding: with 1, all that may pass meet
the conditions; with -1, all that meet them pass; with 0, that rounding is left out.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.errors import MisreadError
from cfsolve.models.score import Link
from cfsolve.problem.goal import Goal

HUGE = 1e300


class HalfSpace(NamedTuple):
    """weights · scores ≥ bound"""

    weights: Floats
    bound: float


@dataclass(frozen=True)
class Conditions:
    linear: tuple[HalfSpace, ...]
    # Each entry a stands for Σ_k a_k · share_k(score_k) ≥ 0, which is enforced by cuts.
    # For an average, it stands for a_0 · Σ_k share_k(score_k) ≥ a_1, with a_0 = ±1.
    curved: tuple[Floats, ...] = ()

    def opposites(self) -> list[Conditions]:
        """For each condition, the one that is met wherever it is broken."""
        halves = (HalfSpace(-w, -math.nextafter(bound, -math.inf)) for w, bound in self.linear)
        curves = (Conditions((), (-weights,)) for weights in self.curved)
        return [*(Conditions((half,)) for half in halves), *curves]


def checked_conditions(
    goal: Goal, link: Link, scores: int, level: float | None, benefit: int = 1
) -> Conditions:
    """The conditions, once it is seen that scores just outside each do miss the target."""
    if (mean := link.mean) is not None:
        halves = checked_conditions(goal, mean.outer, 1, level, benefit).linear
        if never := [half for half in halves if not half.weights.any()]:
            return Conditions((HalfSpace(np.zeros(scores), never[0].bound),))
        slack = benefit * mean.rounding
        return Conditions((), tuple(np.append(way, edge - slack) for way, edge in halves))
    found = conditions(goal, link, scores, level, benefit)
    for weights, bound in (half for half in found.linear if half.weights.any()):
        edge = weights * np.nextafter(bound, -math.inf) / (weights @ weights)
        outputs = link.outputs(np.where(weights, edge, -1e3)[None])
        doubt = 1e3 * link.precision * max(1.0, abs(goal.prediction(outputs)[0]))
        if goal.shortfall(outputs)[0] < (level or 0.0) - doubt:
            raise MisreadError("The target's edge could not be carried over to its score.")
    return found


def conditions(
    goal: Goal, link: Link, scores: int, level: float | None, benefit: int = 1
) -> Conditions:
    if level == math.inf:
        return Conditions(())
    if link.kind == "monotone":
        tests = _monotone_tests(goal, link, level, benefit)
        halves = (threshold(test, np.ones(1)) for test in tests)
        return Conditions(tuple(half for half in halves if half is not None))

    unit = np.eye(scores)
    wanted = unit[goal.column or 0]
    rivals = [k for k in range(scores) if k != goal.column]
    if goal.is_bare and level is None and link.scores_decide and not goal.margin:
        # argmax favors the earlier class, so only an earlier one has to be beaten outright.
        return Conditions(
            tuple(HalfSpace(wanted - unit[k], 1 / HUGE * (k < (goal.column or 0))) for k in rivals)
        )
    slack = (level or 0.0) + 2 * benefit * link.precision
    # Each of these is weights · outputs ≥ bound.
    limits = [HalfSpace(wanted, goal.low - slack), HalfSpace(-wanted, -goal.high - slack)]
    if goal.is_bare:
        limits = [HalfSpace(wanted - unit[k], goal.margin - slack) for k in rivals]
    limits = [limit for limit in limits if math.isfinite(limit.bound)]
    if link.kind == "linear":
        factor = float(link.outputs(np.ones((1, scores)))[0, 0])
        return Conditions(tuple(HalfSpace(weights, bound / factor) for weights, bound in limits))
    return Conditions((), tuple(weights - bound for weights, bound in limits))


def _monotone_tests(
    goal: Goal, link: Link, level: float | None, benefit: int
) -> list[Callable[[Floats], Bools]]:
    """Tests of a single score, each of which changes its answer at most once."""
    decide = link.decide
    if goal.is_bare and level is None and decide and link.scores_decide and not goal.margin:
        return [lambda s: decide(s[:, None]) == goal.column]

    def slack(edge: float) -> float:
        size = 1.0 if goal.column is not None else abs(edge) + (level or 0.0)
        return (level or 0.0) + 2 * benefit * link.precision * size

    def outputs(s: Floats) -> Floats:
        return link.outputs(s[:, None])

    if goal.is_bare:
        return [lambda s: goal.shortfall(outputs(s)) <= slack(goal.cutoff)]
    tests: list[Callable[[Floats], Bools]] = []
    if goal.low > -math.inf:
        tests.append(lambda s: goal.prediction(outputs(s)) >= goal.low - slack(goal.low))
    if goal.high < math.inf:
        tests.append(lambda s: goal.prediction(outputs(s)) <= goal.high + slack(goal.high))
    return tests


def threshold(test: Callable[[Floats], Bools], weights: Floats) -> HalfSpace | None:
    """Where a monotone test of `weights · scores` holds, to the last bit; None if everywhere."""
    with np.errstate(all="ignore"):
        below, at_zero, above = test(np.array([-HUGE, 0.0, HUGE]))
        if below == above:
            return None if above else HalfSpace(0 * weights, 1.0)
        sign = 1.0 if above else -1.0
        # Floats are ordered as their bit patterns are, so 64 bits take eight 256-way searches.
        far = int(np.float64(HUGE).view(np.int64))
        fails, passes = (-far, 0) if at_zero else (0, far)
        while passes - fails > 1:
            stride = (passes - fails + 255) // 256
            probes = fails + stride * np.arange(1, (passes - fails - 1) // stride + 1)
            failed = int(np.count_nonzero(~test(sign * _from_bits(probes))))
            fails = int(probes[failed - 1]) if failed else fails
            passes = int(probes[failed]) if failed < len(probes) else passes
    return HalfSpace(sign * weights, float(_from_bits(np.array([passes]))[0]))


def _from_bits(bits: Ints) -> Floats:
    return np.copysign(np.abs(bits).view(np.float64), bits)


def separate(link: Link, weights: Floats, scores: Floats) -> list[HalfSpace] | None:
    """Half-spaces that all leave out `scores`, and that together cover a curved condition.

    None if the condition holds at `scores`.
    """
    if link.kind == "shares" and link.shares is not None:
        return _separate_shares(link.shares, weights, scores)
    return _separate_softmax(weights, scores)


def _separate_shares(
    shares: Callable[[Floats], Floats], weights: Floats, scores: Floats
) -> list[HalfSpace] | None:
    """Some term of the sum must make up at least its part of the deficit."""
    unit = np.eye(len(weights))
    now = weights * shares(scores[None])[0]
    if now.sum() >= 0:
        return None
    needed = now - now.sum() / np.count_nonzero(weights)

    def makes_up(k: int) -> Callable[[Floats], Bools]:
        return lambda s: weights[k] * shares(np.outer(s, unit[k]))[:, k] >= needed[k]

    halves = [threshold(makes_up(k), unit[k]) for k in np.flatnonzero(weights).tolist()]
    return None if None in halves else [half for half in halves if half is not None]


def _separate_softmax(weights: Floats, scores: Floats) -> list[HalfSpace] | None:
    """Σ_{a > 0} a · exp(score) ≥ Σ_{a < 0} |a| · exp(score), where one sum has a single term."""
    unit = np.eye(len(weights))
    plus, minus = np.flatnonzero(weights > 0), np.flatnonzero(weights < 0)
    if not minus.size:
        return None
    if not plus.size:
        return [HalfSpace(0 * weights, 1.0)]
    with np.errstate(divide="ignore"):
        logs = scores + np.log(np.abs(weights))
    deficit = float(np.logaddexp.reduce(logs[minus]) - np.logaddexp.reduce(logs[plus]))
    if deficit <= 0:
        return None
    if len(plus) == 1:  # the logarithm of the right side is convex, so it lies above its tangent
        tangent = (
            unit[plus[0]] - np.exp(logs[minus] - np.logaddexp.reduce(logs[minus])) @ unit[minus]
        )
        return [HalfSpace(tangent, float(tangent @ scores) + deficit)]
    rival = minus[0]  # some term on the left must make up at least its part of the deficit
    needed = np.exp(logs[plus] - logs[rival]) - math.expm1(-deficit) / len(plus)
    bounds = np.log(needed * -weights[rival] / weights[plus])
    return [HalfSpace(unit[k] - unit[rival], float(b)) for k, b in zip(plus, bounds, strict=True)]
