"""The points that a surrogate recommends: its optimum in the row's program, and variations."""

import math
from dataclasses import replace

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.problem.formulate import Question, formulate
from cfsolve.problem.problem import GAP, Clause, Problem, Term
from cfsolve.recourse.blackbox.neighborhood import Moves
from cfsolve.recourse.blackbox.screen import row_sums
from cfsolve.recourse.blackbox.surrogate import AdditiveModel
from cfsolve.recourse.case import Case

LOOSE_GAP = 1e-3  # no surrogate is good enough to be worth solving more closely
MOST_SECONDS = 0.5  # for one solve, which as a rule takes a millisecond


class Proposer:
    """The row's integer program, with a surrogate in the model's place."""

    def __init__(
        self, case: Case, question: Question, surrogate: AdditiveModel, ceiling: float
    ) -> None:
        self.case, self.surrogate, self.ceiling = case, surrogate, ceiling
        asked = replace(question, level=math.inf, marks=tuple(surrogate.marks()))
        self.problem = formulate(case.actions, asked)
        self.score = surrogate.term(self.problem.cells)

    def solve(self, level: float, radius: float) -> Ints | None:
        """The cheapest point that scores `level`, or else the one that comes closest.

        The trust region holds the numbers within `radius` of the center, in their scales.
        """
        problem, score = self.problem, self.score
        clauses = problem.clauses
        if self.ceiling < math.inf:
            clauses += (Clause("surrogate, not past the target", (-score + self.ceiling,)),)
        if radius < math.inf:
            clauses += (Clause("trust region", (-self._away() + radius,)),)
        least, greatest = score.extremes(problem.cells)
        if greatest >= level:
            reaching = (Clause("surrogate", (score + -level,)), *clauses)
            size = min(problem.cost_range[1], max(1.0, self._cost(self.surrogate.center[None])[0]))
            point = self._run(replace(problem, clauses=reaching), size)
            if point is not None:
                return point
        size = min(greatest - least, abs(level - self.surrogate.score))
        return self._run(replace(problem, clauses=clauses, objective=-score), size)

    def _run(self, problem: Problem, size: float) -> Ints | None:
        clock, loose = self.case.clock, replace(problem, unit=(size or 1.0) * LOOSE_GAP / GAP)
        share = MOST_SECONDS / max(clock.left, 4 * MOST_SECONDS)
        with clock.holding_back(1 - share):
            return self.case.engine(loose).point

    def _away(self) -> Term:
        """Σ |position - center| · step / scale. The center's position always starts a cell."""
        cells, screen = self.problem.cells, self.surrogate.screen
        center = self.surrogate.center[cells.axis]
        side = np.sign(cells.first + cells.last - 2 * center)
        slope = side * (screen.unit * screen.is_number)[cells.axis]
        return Term(-slope * center, slope)

    def _prices(self, axes: Ints, positions: Ints) -> Floats:
        return self.surrogate.screen.along(self.problem.cost, self.problem.cells, axes, positions)

    def _cost(self, points: Ints) -> Floats:
        rows, axes = np.nonzero(points)
        start = self.problem.cost.at(self.problem.cells, self.case.actions.origin)
        return start + row_sums(rows, self._prices(axes, points[rows, axes]), len(points))

    def variations(self, starts: Ints, levels: Floats, rng: np.random.Generator) -> Ints:
        """One point for each level: a start with random moves made, and then mended.

        A surrogate is wrong in ways that only the model can show, so its runners-up matter too.
        """
        surrogate, screen = self.surrogate, self.surrogate.screen
        knots, count = surrogate.knots, len(levels)
        helpful = surrogate.records | (self._prices(*knots) < 0)
        options = knots.only(helpful | (knots.position == 0))
        points, every = starts[rng.integers(len(starts), size=count)], np.arange(count)
        first = options.axis.searchsorted(np.arange(screen.width + 1))
        for odds in (0.9, 0.4):  # give up some or all of one change, and perhaps of another
            axes = ((points != 0) * screen.actions.counts * rng.random(points.shape)).argmax(axis=1)
            drawn = first[axes] + (rng.random(count) * np.diff(first)[axes]).astype(np.int64)
            new, old = options.position[drawn.clip(max=first[-1] - 1)], points[every, axes]
            new = np.where(np.abs(new) < np.abs(old), new, 0)
            points[every, axes] = np.where(rng.random(count) < odds, new, old)
        drawn = rng.integers(len(options.axis), size=count)
        trying = every[rng.random(count) < 0.3]
        points[trying, options.axis[drawn[trying]]] = options.position[drawn[trying]]
        for may_finish in (rng.random(count) < 0.5, np.ones(count, dtype=bool)):
            self._mend(points, options, levels, may_finish, rng)
        return points

    def _mend(
        self,
        points: Ints,
        options: Moves,
        levels: Floats,
        may_finish: Bools,
        rng: np.random.Generator,
    ) -> None:
        """Make one more move in each point: the cheapest that reaches its level, or a good buy."""
        surrogate, screen, problem = self.surrogate, self.surrogate.screen, self.problem
        axes = np.broadcast_to(screen.drivers, (len(points), len(screen.drivers)))
        column, now = screen.drivers.searchsorted(options.axis), points[:, screen.drivers]
        gains = surrogate.gains(*options) - surrogate.gains(axes, now)[:, column]
        prices = self._prices(*options) - self._prices(axes, now)[:, column]
        scores = surrogate.predict(points)[:, None]

        room = problem.cost_limit - self._cost(points)
        if problem.budget is not None:
            room = np.minimum(room, problem.budget - screen.actions.distance(points))
        open_ = (prices <= room[:, None]) & (rng.random(now.shape) < 0.8)[:, column]
        if problem.max_changes is not None:
            has_room = screen.actions.changes(points) < problem.max_changes
            open_ &= (has_room[:, None] | (now != 0))[:, column]
        open_ &= scores + gains <= self.ceiling
        reaches = open_ & (scores + gains >= levels[:, None])
        finishes = reaches.any(axis=1) & may_finish
        # The last move takes what gain it can get; one before it, the most gain for its price.
        worth = gains / np.where(may_finish[:, None], 1.0, np.maximum(prices, 0.0) + 1e-9)
        worth = np.where(finishes[:, None], np.where(reaches, -prices, -np.inf), worth)
        chosen = np.where(open_, worth, -np.inf).argmax(axis=1)
        every = np.arange(len(points))
        moving = every[open_[every, chosen] & (finishes | (gains[every, chosen] > 0))]
        points[moving, options.axis[chosen[moving]]] = options.position[chosen[moving]]
