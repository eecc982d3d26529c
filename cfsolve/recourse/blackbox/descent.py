"""The loop: probe around a few centers, fit a surrogate at each, check what they propose, move."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.recourse.blackbox import neighborhood
from cfsolve.recourse.blackbox.aim import Aim, Scores
from cfsolve.recourse.blackbox.neighborhood import Moves, between, joined
from cfsolve.recourse.blackbox.proposals import Program
from cfsolve.recourse.blackbox.surrogate import Surrogate, fit
from cfsolve.recourse.blackbox.tune import P
from cfsolve.recourse.job import Job, just_below
from cfsolve.recourse.judge import Task

STRETCHES = np.array([0.8, 0.9, 0.96, 0.99, 1.002, 1.01, 1.03, 1.06, 1.12, 1.25, 1.5, 2, 4])


class Descent:
    """The search for one aim. It leaves the last `spare` calls to others."""

    def __init__(self, job: Job, aim: Aim, rng: np.random.Generator, spare: int) -> None:
        self.job, self.aim, self.rng, self.spare = job, aim, rng, spare
        self.ledger, self.grid = aim.ledger, aim.ledger.grid
        self.visited: list[int] = []
        self.promising = Moves(np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.int64))
        self.is_smooth = False
        self.radius = math.inf
        self.rounds = self.stalls = 0

    @property
    def can_ask(self) -> bool:
        return self.ledger.calls > self.spare and self.job.clock.left > 0

    def goes_on(self, effort: float) -> bool:
        patience = P["patience"] * (1 if self.aim.is_plan(self.aim.leader()) else 3)
        has_hope = self.stalls < patience * effort and self.rounds < P["rounds"] * effort
        return has_hope and self.can_ask and len(self.grid.drivers) > 0

    def _ask(self, first: list[Ints], others: list[Ints]) -> Task[None]:
        """If calls or time are short, a random part of `others` is left out."""
        points = np.concatenate([*first, self.rng.permutation(np.concatenate(others))])
        points = self.ledger.unseen(self.grid.well_formed(points))
        left = max(0, self.ledger.calls - self.spare)
        yield from self.ledger.ask(points[: min(left, max(8, left // 3))], share=0.3)

    def step(self) -> Task[None]:
        aim, grid, rng = self.aim, self.grid, self.rng
        leader = aim.leader()
        limit = min(aim.limit(leader), aim.budget)
        centers = self._centers(leader)
        ladders, samples = [], []
        rungs = 3 if self.is_smooth else P["rungs"] * (2 if limit == math.inf else 1)
        for center in centers:
            knots = neighborhood.ladders(grid, center, limit, rungs, rng)
            ladders.append(joined(grid, knots, self.promising))
            count = P["scatter"] * (1 if limit < math.inf else 2 + 4 * self.stalls)
            samples.append(ladders[-1].of(center))
            samples.append(neighborhood.scattered(grid, center, knots, count, rng))
        if aim.limit(leader) == math.inf:
            samples.append(neighborhood.like_the_data(grid, 64 * (1 + 4 * self.stalls), rng))
        yield from self._ask([centers], samples)

        places = self.ledger.places(centers).tolist()
        self.visited += places
        if self.can_ask and min(places) >= 0:
            scores = Scores.of(self.ledger)
            surrogates = [fit(self.ledger, scores, *at) for at in zip(places, ladders, strict=True)]
            self.is_smooth = surrogates[0].is_smooth
            self._remember(surrogates)
            optima, others = zip(*(self._propose(each, scores) for each in surrogates), strict=True)
            yield from self._ask([*optima], [*others])
            self._adjust(centers[0], optima[0], aim.gain(leader, aim.leader()))
        self.rounds += 1

    def _adjust(self, center: Ints, optima: Ints, gain: float) -> None:
        """Trust the surrogate less far after a round that brought next to nothing."""
        self.stalls = 0 if gain > P["gain"] else self.stalls + 1
        length = float((np.abs(optima - center) @ self.grid.unit).max(initial=0.0))
        self.radius = length / 2 if self.stalls and length else math.inf

    def _centers(self, leader: int | None) -> Ints:
        """The leader, and points that are nearly as good but change other features."""
        ledger, aim, origin = self.ledger, self.aim, self.job.space.origin
        if leader is None or ledger.origin < 0:
            return origin[None]
        scores = Scores.of(ledger)
        deficit = scores.deficit(scores.values)
        if aim.penalty:
            rate, plus = aim.penalty, ledger.miss**2
        elif ledger.met[leader]:
            # A score is worth what the leader paid for it: more if lacking, less if to spare.
            price = ledger.distance[leader] / max(deficit[ledger.origin], 1e-9)
            rate, plus = 1.0, price * np.maximum(1.5 * deficit, 0.5 * deficit).clip(-deficit[ledger.origin] / 4)
        else:
            rate, plus = 1e-9, deficit
        supports = (ledger.points != 0) @ self.rng.integers(2**40, size=self.grid.width)
        open_ = ledger.allowed(aim.question)
        open_[self.visited] = False
        tried = Counter(supports[self.visited].tolist())
        size = abs(rate * ledger.cost[leader] + plus[leader])
        for support, times in tried.items():
            plus = plus + (supports == support) * (P["repeat"] * times * size)
        chosen = [] if leader in self.visited and not self.is_smooth else [leader]
        while len(chosen) < (P["smooth_centers"] + self.stalls if self.is_smooth else P["centers"]):
            open_ &= ~np.isin(supports, supports[chosen])
            if (other := ledger.cheapest(open_, rate, plus)) is None:
                break
            chosen.append(other)
        return ledger.points[chosen or [leader]]

    def _remember(self, surrogates: list[Surrogate]) -> None:
        """A tree's thresholds are the same from every center. Close in on those that pay best."""
        if self.is_smooth:
            return
        grid, parts = self.grid, []
        for each in surrogates:
            axis, position = each.knots
            rise = each.gain - each.gain[each.knot(axis, 0 * position)]
            worth = rise / (grid.lengths(axis, position) + 1e-9)
            best = np.flatnonzero(each.records & grid.is_number[axis])
            best = best[np.argsort(-worth[best], kind="stable")[: P["memory"] // 3]]
            shares = np.array([0.5, 1.0])
            parts.append(between(grid, axis[best], position[each.inner[best]], position[best], shares))
        self.promising = joined(grid, *parts)

    def _propose(self, surrogate: Surrogate, scores: Scores) -> tuple[Ints, Ints]:
        """The surrogate's optima, and other points that it thinks well of."""
        aim, grid, rng, space = self.aim, self.grid, self.rng, self.job.space
        leader = aim.leader()
        limit = just_below(aim.limit(leader))
        neighbor = space.cost(surrogate.center)[1]
        question = replace(aim.question, cost_limit=max(0.0, limit), neighbor=neighbor)
        program = Program(self.job, question, surrogate, scores.ceiling)
        levels, spread = self._levels(scores, leader)
        optima = [program.solve(level, self.radius) for level in levels.tolist()]
        starts = np.array([surrogate.center, *(each for each in optima if each is not None)])

        count = P["vary"] // (3 if self.is_smooth else 1)
        levels = rng.choice(levels, count) + spread * rng.normal(size=count)
        others = [program.variations(starts, levels, rng)]
        others += [neighborhood.scaled(grid, each, STRETCHES) for each in starts]
        others += [grid.snap(np.arange(grid.width), np.where(grid.is_number, (starts + starts[0]) / 2, starts))]
        points = grid.well_formed(np.concatenate(others))
        distance = grid.distance(points)
        fits = grid.obeys(points) & grid.fits(question, points, distance)
        return starts[1:], points[fits & (distance <= limit)]

    def _levels(self, scores: Scores, leader: int | None) -> tuple[Floats, float]:
        """The scores to aim for, and how far the surrogate may be off."""
        needed = max(-float(scores.values[self.ledger.origin]), 1e-9)
        spread = min(P["spread"] * needed, scores.ceiling / 4)
        edge = min(1e-5 * needed, scores.ceiling / 2)
        if self.aim.penalty and leader is not None:
            around = needed * 0.5**self.rounds * np.array([-0.5, -0.15, 0.15, 0.5])
            levels = min(scores.values[leader], 0.0) + (around if self.rounds else around + needed / 2)
            return np.unique(levels.clip(max=edge)), spread
        return np.array([edge]), spread

    def shrink(self) -> Task[None]:
        """Drop each change that the leader can spare, and cut the others as far as they go."""
        aim, grid, ledger = self.aim, self.grid, self.ledger
        leader = aim.leader()
        while leader is not None and self.can_ask:
            point = ledger.points[leader]
            changed = grid.drivers[point[grid.drivers] != 0]
            numbers = changed[grid.is_number[changed]]
            shares = np.append(np.geomspace(1e-4, 0.05, 16), np.linspace(0.05, 1, 20))
            cuts = between(grid, numbers, point[numbers], 0 * numbers, shares)
            steps = point[numbers] - np.sign(point[numbers]) * grid.stride[numbers]
            sure = joined(grid, (changed, 0 * changed), (numbers, steps))
            yield from self._ask([sure.of(point)], [cuts.of(point)])
            old, leader = leader, aim.leader()
            if leader is None or leader == old:
                break
            changes = grid.changes(ledger.points[[old, leader]])
            if changes[0] == changes[1] > 1 and aim.gain(old, leader) < P["polish"]:
                break
