"""The loop: probe around a few centers, fit a surrogate at each, check what they propose, move."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.problem.judge import Task
from cfsolve.recourse.blackbox import neighborhood
from cfsolve.recourse.blackbox.aim import Aim
from cfsolve.recourse.blackbox.neighborhood import Moves, joined
from cfsolve.recourse.blackbox.proposals import Proposer
from cfsolve.recourse.blackbox.scores import Scores
from cfsolve.recourse.blackbox.surrogate import AdditiveModel, fit
from cfsolve.recourse.case import Case, just_below

# Set by benchmarks/blackbox.py on HELOC and Taiwan. The counts of points are for each center.
ROUNDS, PATIENCE = 8, 2  # the most rounds, and the most in a row that gain under PROGRESS
PROGRESS = 0.005
CENTERS = 3  # for a model with steps; a smooth one starts with one
RUNGS, SAMPLES, VARIATIONS = 5, 40, 120
COARSE_OUTPUTS = 16  # a model with no more distinct outputs gives little to go by
COARSE_SAMPLES = 150
REPEAT_FEE = 0.05  # on a center's merit, for each earlier one that changed the same features
ERROR = 0.1  # how far a surrogate is taken to be off, as a share of the score that is lacking
FINE_ENOUGH = 1e-4  # the share of the cost below which further cuts are not worth a call


class Descent:
    """The search for one aim. It leaves the last `spare` calls to others."""

    def __init__(self, case: Case, aim: Aim, rng: np.random.Generator, spare: int) -> None:
        self.case, self.aim, self.rng, self.spare = case, aim, rng, spare
        self.ledger, self.screen = aim.ledger, aim.ledger.screen
        self.visited: list[int] = []
        self.thresholds: list[Moves] = []
        self.is_smooth = self.is_coarse = False
        self.radius = math.inf  # of the trust region
        self.rounds = self.stalls = 0

    @property
    def can_ask(self) -> bool:
        return self.ledger.calls > self.spare and self.case.clock.left > 0

    def goes_on(self, effort: float) -> bool:
        leader = self.aim.leader()
        effort *= 2 if self.is_coarse else 1
        patience = PATIENCE * (1 if self.aim.is_plan(leader) else 3)
        has_hope = self.stalls < patience * effort and self.rounds < ROUNDS * effort
        return has_hope and self.can_ask and self.aim.limit(leader) > 0

    def step(self) -> Task[None]:
        """One round, in two calls: the neighborhoods, and then the proposals."""
        leader = self.aim.leader()
        centers = self._centers(leader)
        ladders, samples = zip(*(self._around(each, leader) for each in centers), strict=True)
        yield from self._ask(centers, np.concatenate([*samples, *self._elsewhere(leader)]))

        places = self.ledger.places(centers).tolist()
        self.visited += places
        if self.can_ask and min(places) >= 0:
            scores = Scores.of(self.ledger)
            surrogates = [fit(self.ledger, scores, *at) for at in zip(places, ladders, strict=True)]
            self.is_smooth = surrogates[0].is_smooth
            self.is_coarse = len(np.unique(self.ledger.prediction)) <= COARSE_OUTPUTS
            self.thresholds = [] if self.is_smooth else [each.thresholds() for each in surrogates]
            optima, others = zip(*(self._propose(each, scores) for each in surrogates), strict=True)
            yield from self._ask(np.concatenate(optima), np.concatenate(others))

            # After a round that brought next to nothing, trust the surrogate half as far.
            has_gained = self.aim.gain(leader, self.aim.leader()) > PROGRESS
            self.stalls = 0 if has_gained else self.stalls + 1
            length = float((np.abs(optima[0] - centers[0]) @ self.screen.unit).max(initial=0.0))
            self.radius = length / 2 if self.stalls and length else math.inf
        self.rounds += 1

    def shrink(self) -> Task[None]:
        """Drop each change that the leader can spare, and cut the others as far as they go."""
        aim, screen, ledger = self.aim, self.screen, self.ledger
        leader, is_cutting = aim.leader(), True
        while leader is not None and self.can_ask:
            drops, cuts = neighborhood.cuts(screen, ledger.points[leader], self.rng)
            yield from self._ask(drops, cuts if is_cutting else cuts[:0])
            old, leader = leader, aim.leader()
            if leader is None or leader == old:
                break
            before, after = screen.actions.changes(ledger.points[[old, leader]])
            is_cutting = after == 1 or after < before or aim.gain(old, leader) > FINE_ENOUGH

    def _ask(self, first: Ints, others: Ints) -> Task[None]:
        """If calls or time are short, a random part of `others` is left out."""
        if self.case.clock.left <= 0:
            return
        points = np.concatenate([first, self.rng.permutation(others)])
        points = self.ledger.unseen(self.screen.well_formed(points))
        left = max(0, self.ledger.calls - self.spare)
        yield from self.ledger.ask(points[: min(left, max(8, left // 3))], share=0.3)

    def _centers(self, leader: int | None) -> Ints:
        """The leader, and points that are nearly as good but change other features."""
        ledger = self.ledger
        if leader is None or ledger.origin < 0:
            return self.case.actions.origin[None]
        rate, plus = self._merit(leader)
        # Points that change the same features get the same number.
        kinds = (ledger.points != 0) @ self.rng.integers(2**40, size=self.screen.width)
        fee = REPEAT_FEE * abs(rate * ledger.cost[leader] + plus[leader])
        for kind, times in Counter(kinds[self.visited].tolist()).items():
            plus = plus + (kinds == kind) * (fee * times)
        among = ledger.allowed(self.aim.question)
        among[self.visited] = False
        chosen = [leader] if self.is_smooth or leader not in self.visited else []
        while len(chosen) < (1 + self.stalls if self.is_smooth else CENTERS):
            among &= ~np.isin(kinds, kinds[chosen])
            if (other := ledger.cheapest(among, rate, plus)) is None:
                break
            chosen.append(other)
        return ledger.points[chosen or [leader]]

    def _merit(self, leader: int) -> tuple[float, Floats]:
        """(rate, plus): the smaller a point's `rate · cost + plus`, the more it promises."""
        ledger, scores = self.ledger, Scores.of(self.ledger)
        if self.aim.penalty:
            return self.aim.penalty, ledger.miss**2
        deficit = np.maximum(-scores.values, scores.values - scores.ceiling)
        if not ledger.met[leader]:
            return 1e-9, deficit
        # Score is worth what the leader paid for it: more where lacking, less where to spare.
        share = deficit / scores.lacking
        return 1.0, ledger.distance[leader] * np.maximum(1.5 * share, 0.5 * share).clip(min=-0.25)

    def _around(self, center: Ints, leader: int | None) -> tuple[Moves, Ints]:
        """The single moves from a center, and all the points to ask about there."""
        screen, rng = self.screen, self.rng
        limit = min(self.aim.limit(leader), self.aim.budget)
        is_open = limit == math.inf
        rungs = 3 if self.is_smooth else RUNGS * (1 + is_open)
        ladders = neighborhood.ladders(screen, center, limit, rungs, rng)
        count = SAMPLES * (2 + 4 * self.stalls if is_open else 1)
        points = [neighborhood.scattered(screen, center, ladders, count, rng)]
        if self.is_coarse and not is_open:
            for start in (center, self.case.actions.origin):
                around = neighborhood.scattered(screen, start, ladders, COARSE_SAMPLES, rng)
                points.append(neighborhood.just_within(screen, around, limit, rng))
        ladders = joined(screen, ladders, *self.thresholds)
        asked = ladders
        if len(asked.axis) > screen.most_points:
            asked = asked.only(asked.position != center[asked.axis])
        return ladders, np.concatenate([asked.at_most(screen.most_points, rng).of(center), *points])

    def _elsewhere(self, leader: int | None) -> tuple[Ints, ...]:
        """Smaller versions of the plan in hand; without one, places where one might be."""
        if leader is not None and self.aim.limit(leader) < math.inf:
            return neighborhood.cuts(self.screen, self.ledger.points[leader], self.rng)
        return (neighborhood.like_the_data(self.screen, 64 * (1 + 4 * self.stalls), self.rng),)

    def _propose(self, surrogate: AdditiveModel, scores: Scores) -> tuple[Ints, Ints]:
        """The surrogate's optima, and other points that it thinks well of."""
        aim, screen, rng = self.aim, self.screen, self.rng
        if not self.can_ask:
            return self.ledger.points[:0], self.ledger.points[:0]
        leader = aim.leader()
        limit = max(0.0, just_below(aim.limit(leader)))
        neighbor = self.case.actions.cost(surrogate.center)[1]
        question = replace(aim.question, cost_limit=limit, neighbor=neighbor)
        program = Proposer(self.case, question, surrogate, scores.ceiling)
        levels = self._levels(scores, leader)
        optima = [program.solve(level, self.radius) for level in levels.tolist()]
        starts = np.array([surrogate.center, *(each for each in optima if each is not None)])

        count = VARIATIONS // (3 if self.is_smooth else 1)
        error = min(ERROR * scores.lacking, scores.ceiling / 4)
        varied = program.variations(starts, rng.normal(rng.choice(levels, count), error), rng)
        points = screen.well_formed(np.concatenate([varied, neighborhood.in_line(screen, starts)]))
        distance = screen.actions.distance(points)
        fits = screen.obeys(points) & screen.fits(question, points, distance)
        return starts[1:], points[fits & (distance <= limit)]

    def _levels(self, scores: Scores, leader: int | None) -> Floats:
        """The scores to aim for: the target's edge or, under a penalty, some near the leader's."""
        edge = min(1e-5 * scores.lacking, scores.ceiling / 2)
        if not self.aim.penalty or leader is None:
            return np.array([edge])
        shares = np.array([-0.5, -0.15, 0.15, 0.5]) / 2**self.rounds + (0 if self.rounds else 0.5)
        return np.unique(np.minimum(edge, min(scores.values[leader], 0) + scores.lacking * shares))
