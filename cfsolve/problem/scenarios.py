"""What one failure says about every plan that holds.

Let q be a rejected point in the region of some plan. No plan that holds has q in its region. And
any plan x has in its own region the point m(x), at which each feature that x moves toward q has
gone at least as far as q. So a plan that holds meets the target in the *scenario* m as well. As m
takes each axis by itself, that is the target's own row, read at other cells.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from cfsolve.arrays import Bools, Ints
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.problem import Clause, Cut, Term
from cfsolve.problem.region import Failure, leads_to
from cfsolve.problem.score_terms import ScoreTerms

NO_FAILURE = "no failure in its region"


def coupled_axes(actions: ActionSet) -> Bools:
    """The axes that cannot be shifted one by one: those of a formula, or of a shared follower.

    A follower with one driver is shifted just as its driver is.
    """
    if "coupled" not in actions.kept:
        roots, shared = {a: {a} for a in np.flatnonzero(actions.counts).tolist()}, set[int]()
        for follower, rates in actions.followers.rates:
            drivers = set[int]().union(*(roots.get(a, ()) for a in rates))
            if follower is not None:
                roots[follower] = drivers
            shared |= drivers if len(drivers) > 1 else set()
        for arguments in actions.tied.values():
            shared = shared.union(*(roots.get(a, ()) for a in arguments))
        coupled = [bool(roots.get(a, shared) & shared) for a in range(len(actions.axes))]
        actions.kept["coupled"] = np.array(coupled, dtype=bool)
    return actions.kept["coupled"]


class Scenario:
    def __init__(self, scores: ScoreTerms, failure: Failure) -> None:
        """The failing point must have cells of its own, and be among the scores' rejected ones."""
        actions, cells, (plan, point) = scores.actions, scores.all_cells, failure
        self._cells, self._counted = cells, actions.by_cell(actions.counts, cells)
        self._moved = actions.by_cell(point != 0, cells)
        self._toward = np.zeros(len(cells), dtype=bool)  # the cells from which the point is reached
        for a, axis in enumerate(actions.axes):
            self._toward[cells.of(a)] = leads_to(axis, cells.first[cells.of(a)], point[a])
        coupled, held = coupled_axes(actions), cells.holding(point)
        self._is_shifted = self._toward & actions.by_cell((plan != point) & ~coupled, cells)
        # Coupled axes go to the point all at once, and only for plans that lead there on each.
        self._unless: tuple[Term, ...] = ()
        if (plan != point)[coupled].any():
            is_coupled = actions.by_cell(coupled, cells)
            self._unless = (self._elsewhere(is_coupled),)
            self._is_shifted |= is_coupled | (cells.axis >= len(point))
            held = np.append(held, scores.ties.holding(point)) if scores.ties else held
        self.read_at: Ints = np.arange(len(cells))
        self.read_at[self._is_shifted] = held[cells.axis[self._is_shifted]]

    def cut(self, *, waits: bool) -> Clause:
        """Where the scenario's own row is exact but for rounding, this one had better wait."""
        if waits:
            return Cut(NO_FAILURE, (self._elsewhere(self._moved), self._elsewhere(~self._moved)))
        return Clause(NO_FAILURE, (self._elsewhere(self._counted),))

    def clauses(self, target: Iterable[Clause], number: int) -> Iterator[Clause]:
        for clause in target:
            terms = (*self._unless, *(self._shifted(term, number) for term in clause.terms))
            yield (Cut if len(terms) > 1 else Clause)(f"{clause.name} in a scenario", terms)

    def _elsewhere(self, among: Bools) -> Term:
        """At least 0 unless a plan leads to the point on each of these axes."""
        return Term.of(among & self._counted & ~self._toward, -1.0)

    def _shifted(self, term: Term, number: int) -> Term:
        cells = self._cells
        best = term.table + np.maximum(term.slope * cells.first, term.slope * cells.last)
        return replace(
            term,
            table=np.where(self._is_shifted, best[self.read_at], term.table),
            slope=np.where(self._is_shifted, 0.0, term.slope),
            scenario=0 if term.trees is None else number,
        )
