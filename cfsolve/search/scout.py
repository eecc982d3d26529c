"""Find good points quickly, with no proof, so that the exact rounds start near the optimum.

A climb changes one axis at a time, and so cannot move axes that are tied together. For those there
is the search itself, counting on only a share of the gain that the bound allows. It may pass over
the best point, in a small part of the boxes.
"""

from functools import partial

import numpy as np

from cfsolve.arrays import Ints
from cfsolve.search.runs import Search, Sweep

REACH = 3.0  # of the radius that is shown empty: how far a first climb goes
CLIMB_SHARE = 0.3  # of an exact round's work
DIVE_BOXES = 120  # after a round of this many, a search looks too; its dive alone takes dozens
FIRST_TRUST = 0.65
NEARBY_TRUST = 0.8
STRIDE = 1.25  # of the radius, from one look to the next
CREDIT = 2.0  # times an exact round's work, to look for a first point
TRIES = 12  # at the least, near the best point, for each grant of work
NEARBY_WORK = 3e6  # at the most, for each try
LEAST_FOR_CLIMB = 2e5  # of work: less than it takes to start one
LEAST_FOR_TRIES = 1e6  # of work; a smaller grant goes to the climb alone


class Scout:
    def __init__(self, search: Search) -> None:
        self._search, self._least = search, search.problem.cost_range[0]
        self._reach, self._radius, self._trust, self._credit = 0.0, 0.0, FIRST_TRUST, 0.0
        self._freed, self._random = 6.0, np.random.default_rng(0)
        cost, starts = search.problem.cost, search.problem.cells.start[:-1]
        # Followers and formulas cost nothing, and must be free to move with their drivers.
        self._has_cost = np.logical_or.reduceat((cost.table != 0) | (cost.slope != 0), starts)
        self._has_trees = len(search.problem.forest.trees.roots) > 0

    def look_beyond(self, radius: float, last: Sweep) -> None:
        """Look further and further out for a first point. `last` is the last exact round."""
        search = self._search
        if search.best is None:
            self._reach = max(REACH * radius, 2 * self._reach)
            self._climb(self._least + self._reach, CLIMB_SHARE * last.work)
        self._credit += CREDIT * last.work * (last.boxes >= DIVE_BOXES)
        while search.best is None and self._credit > 0 and search.clock.left > 0:
            self._radius = min(max(self._radius, radius) * STRIDE, search.limit - self._least)
            limit = self._least + self._radius
            look = partial(search.run, limit, search.whole, last.work, self._trust)
            run = search.supervised(look)
            self._credit -= run.work
            if not run.is_exhausted:  # with more room to spare, a dive gets down sooner
                self._trust, self._radius = 0.8 * self._trust, 1.6 * self._radius
            elif limit + 1e-9 >= search.limit:  # no room is left, so it gave up too soon
                self._trust = (1 + self._trust) / 2.01

    def improve(self, work: float) -> None:
        """Climb on from the best point. Then free a few axes at a time, and hold the others."""
        search, nearby = self._search, work
        if self._has_trees:
            nearby = work / 2 if work > LEAST_FOR_TRIES else 0.0
        if work - nearby > LEAST_FOR_CLIMB:
            self._climb(search.limit, work - nearby)
        if nearby:
            each = min(nearby / TRIES, NEARBY_WORK)
            search.supervised(partial(self._try_nearby, search.total_work + nearby, each))

    def _climb(self, limit: float, work: float) -> None:
        if self._has_trees and self._search.clock.left > 0:
            self._search.climb(limit, work, int(self._random.integers(2**30)))

    def _try_nearby(self, end: float, each: float) -> Sweep:
        search = self._search
        while True:
            run = search.run(search.limit, self._neighborhood(), each, NEARBY_TRUST)
            self._freed = max(2.0, self._freed + (0.5 if run.is_exhausted else -1.0))
            is_whole = self._freed > self._has_cost.sum()
            if is_whole or search.total_work >= end or search.is_halted:
                return run

    def _neighborhood(self) -> Ints:
        """About half of the freed axes are ones that the best point changes."""
        best, frame = self._search.best, self._search.whole.copy()
        assert best is not None
        changed = (best != 0) & self._has_cost
        others = np.where(changed, changed.sum(), (self._has_cost & ~changed).sum())
        draws = self._random.exponential(size=len(best)) * others
        order = np.argsort(np.where(self._has_cost, draws, np.inf))
        held = order[int(self._freed) : self._has_cost.sum()]
        frame[held] = frame[len(best) + held] = best[held]
        return frame
