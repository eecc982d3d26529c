"""The rows that tie the axes of formulas to their arguments.

Every plan meets these rows with its formulas' true values. The rows hold a little more than that,
and are made tighter around each point that is rejected.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.problem.formulas import LARGEST
from cfsolve.problem.problem import TIE, Clause, Term
from cfsolve.problem.rules import GridTest
from cfsolve.problem.ties.axis import Rounding
from cfsolve.problem.ties.cells import FormulaCells
from cfsolve.problem.ties.definition import Definition
from cfsolve.problem.ties.enclosure import ROUNDING, log_size

MOST_SIGNS = 3  # factors of one product that can take either sign, and still get rows for it
HUGE = 1e18  # an entry of this size stands for "without limit"


class Ties(FormulaCells):
    def clauses(self) -> Iterator[Clause]:
        with np.errstate(all="ignore"):
            for a, definition in enumerate(self._definitions, self.first):
                name = TIE + self.axis(a).name
                pieces = definition.pieces or (definition,)
                for piece, enclosed in zip(pieces, self._parts[a - self.first], strict=True):
                    unless = self._outside(piece)
                    yield from (Clause(name, (x, *unless)) for x in self._tie(a, piece, enclosed))
                if not definition.pieces:  # a derived column always has its formula's value
                    yield from (Clause(name, terms) for terms in self._stay(a, definition))
        yield from self._pins()

    def above(self, j: int, rate: Floats | float, offset: Floats | float = 0.0) -> Term:
        """A term that is never below rate · (feature j's value) + offset; each may go by cell."""
        value, size = self.axis(self.axis_of[j]).value, np.abs(rate)
        with np.errstate(all="ignore"):
            (up, rising), (down, falling) = value.above(), (-value).above()
        center = size * np.minimum(np.where(np.greater(rate, 0), up, down), LARGEST) + offset
        return self._term(
            [(self.axis_of[j], center, size * np.where(np.greater(rate, 0), rising, falling))]
        )

    def room(self, test: GridTest) -> Term:
        """A term that is never below the amount by which a rule's test holds."""
        parts = (self.above(j, float(rate)) for j, rate in test.formulas.items())
        return sum(parts, test.term(self.cells))

    def term_of(self, test: GridTest) -> Term:
        """A term that is at least 0 wherever a rule's test holds."""
        if (edge := test.edge()) is None:
            return self.room(test)
        j, value, side, passes_at_edge = edge
        axis = self.axis(self.axis_of[j])
        best = axis.high if side > 0 else axis.low
        passes = (side * best > side * value) | ((best == value) & passes_at_edge)
        return self._term([(self.axis_of[j], passes, 0.0)], -1.0)

    def tamed(self, term: Term) -> Term:
        """The term as an inequality ≥ 0, with entries of a size that an engine can work with.

        Raising an entry only loosens the row, and one that outweighs all others need be no larger.
        """
        cells = self.cells
        if not (is_huge := ~(np.abs(term.table) < HUGE)).any():
            return term
        table, slope = np.where(is_huge, 0.0, term.table), np.where(is_huge, 0.0, term.slope)
        least, greatest = Term(table, slope, term.constant).extremes(cells)
        trees = self.forest.size(term.trees)
        is_low = is_huge & (term.table < 0)
        table[is_low] = -abs(greatest) - (greatest - least) - trees - 1
        lowest = Term(table, slope, term.constant).extremes(cells)[0]
        table[is_huge & ~is_low] = abs(lowest) + (greatest - lowest) + trees + 1
        return replace(term, table=table, slope=slope)

    def _outside(self, piece: Definition) -> list[Term]:
        """A term that is at least 0 wherever a piece does not hold; none if it always does."""
        lines = []
        for a, low, high in piece.when:
            x, _ = self._variable(a)
            lines.append((a, ~((low <= x.low) & (x.high <= high)), 0.0))
        return [self._term(lines, -1.0)] if lines else []

    def _tie(self, a: int, definition: Definition, enclosed: list[Any]) -> Iterator[Term]:
        """Σ weight · part + constant - value ≥ 0, and ≤ 0. For a product, the same of log |·|."""
        value, constant = self.axis(a).unrounded, definition.constant
        pairs = zip(definition.parts, enclosed, strict=True)
        parts = [(part.axis, part.weight, x, is_live) for part, (x, is_live) in pairs]
        if definition.when and not parts:
            yield self._term([(a, self.axis(a).holding(constant), 0.0)], -1.0)
            return
        if definition.is_void or (definition.is_product and not constant):
            return
        if definition.is_product:
            yield from self._signs(a, constant, parts)
            value, constant = log_size(value), math.log(abs(constant))
            parts = [(b, weight, log_size(x), is_live) for b, weight, x, is_live in parts]
        tolerance, reach = ROUNDING * (1 + len(parts)), math.inf
        if not definition.is_product and not np.isfinite(value.high - value.low).all():
            # An exponential can go far beyond the last cell's end, and would drown the others.
            ends = np.abs(value.low[np.isfinite(value.low)])
            reach = 16 * (ends.max(initial=1.0) + definition.size)
        bent = {part.axis for part in definition.parts if part.expression.op != "column"}
        for side in (1.0, -1.0):
            lines = []
            for b, weight, x, is_live in [*parts, (a, -1.0, value, np.ones(len(value.low), bool))]:
                center, slope = x.times(side * weight).above()
                center = center + tolerance * np.fmin(np.abs(center) + np.abs(slope), HUGE)
                if b in bent and (is_far := ~(np.abs(center) + np.abs(slope) < reach)).any():
                    top = np.maximum(center + np.abs(slope), -reach)
                    center = np.where(is_far, np.where(top < reach, top, np.inf), center)
                    slope = np.where(is_far, 0.0, slope)
                lines.append((b, np.where(is_live, center, -np.inf), slope))
            yield self._term(lines, side * constant + tolerance * definition.size)

    def _signs(self, a: int, constant: float, parts: list[Any]) -> Iterator[Term]:
        """For each way that the factors' signs can fall, the product lacks the other sign."""
        value, either = self.axis(a).unrounded, []
        for b, _, x, is_live in parts:
            if (x.high[is_live] <= 0).all():
                constant = -constant
            elif (x.low[is_live] < 0).any():
                either.append(
                    [(1, (b, -1.0 * (x.low > 0), 0.0)), (-1, (b, -1.0 * (x.high < 0), 0.0))]
                )
        for choice in itertools.product(*either) if 0 < len(either) <= MOST_SIGNS else ():
            is_positive = math.prod((sign for sign, _ in choice), start=constant) > 0
            wrong = value.high < 0 if is_positive else value.low > 0
            yield self._term([*(line for _, line in choice), (a, -1.0 * wrong, 0.0)], len(choice))

    def _stay(self, a: int, definition: Definition) -> Iterator[tuple[Term, Term]]:
        """A feature is at position 0 just if none of its arguments has changed."""
        axis = self.axis(a)
        if (
            Rounding(definition.rounding)(axis.unrounded.low[axis.stay])
            == axis.low[axis.stay]
            > -np.inf
        ):
            return  # the formula gives the row's own value, so the ties say it all
        stays = self.cells.sign[self.cells.of(a)] == 0
        changed = self._term((b, self._is_changed(b), 0.0) for b in definition.expression.columns())
        yield self._term([(a, ~stays, 0.0)], -1.0), -changed
        if definition.feature is not None:
            yield self._term([(a, stays, 0.0)], -1.0), changed + -1.0

    def _is_changed(self, a: int) -> Bools:
        moved = self.cells.sign[self.cells.of(a)] != 0
        return moved if a < self.first else moved & ~self.axis(a).holding(self._values[a][0])

    def _pins(self) -> Iterator[Clause]:
        """At a rejected point's arguments, a formula has its true value, and a rule its truth."""
        seen = set()
        for i, point in enumerate(self._rejected, 1):
            for j, moving in self.actions.tied.items():
                roots, a = sorted(moving), self.axis_of[j]
                if (key := (j, point[roots].tobytes())) not in seen:
                    seen.add(key)
                    is_true = self.axis(a).holding(self._values[a][i])
                    terms = self._elsewhere(point, roots), self._term([(a, is_true, 0.0)], -1.0)
                    yield Clause(f"value of {self.axis(a).name}", terms)
            row = self.actions.decode(point)
            for rule in self.actions.rules:
                if rule.formulas and not rule.holds(self.actions.axes, point, row):
                    yield Clause(rule.name, (self._elsewhere(point, self.actions.axes_of(rule)),))

    def _elsewhere(self, point: Ints, among: Iterable[int]) -> Term:
        """At least 0 unless these axes are all as at a point, which has cells of its own."""
        differs = np.isin(self.cells.axis, list(among))
        differs[self.cells.holding(point)] = False
        return Term.of(differs, -1.0)
