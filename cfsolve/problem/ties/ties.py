"""One Problem's axes for formulas, and the rows that tie them to their arguments.

Every plan meets these rows with its formulas' true values. The rows hold a little more than that,
and are made tighter around each point that is rejected.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.cells import Cells, marks_closing_in
from cfsolve.problem.features import Number
from cfsolve.problem.forest import Forest
from cfsolve.problem.formulas import LARGEST, numbers
from cfsolve.problem.problem import Clause, Term
from cfsolve.problem.rules import GridTest
from cfsolve.problem.ties import axis as axes
from cfsolve.problem.ties.axis import FormulaAxis, Rounding
from cfsolve.problem.ties.definition import Definition, Definitions, on_axes
from cfsolve.problem.ties.enclosure import ROUNDING, Enclosure, enclose, log_size

MOST_SIGNS = 3  # factors of one product that can take either sign, and still get rows for it
HUGE = 1e18  # an entry of this size stands for "without limit"


class Ties:
    def __init__(
        self, actions: ActionSet, marks: Iterable[tuple[int, int]], rejected: Sequence[Ints]
    ) -> None:
        self.actions, self.domain, self.first = actions, actions.domain, len(actions.axes)
        if "definitions" not in actions.kept:
            actions.kept["definitions"] = _definitions(actions)
        self.axis_of, self._definitions = actions.kept["definitions"]
        self._rejected = rejected
        # Each axis's value for the row as it is, and then at each rejected point.
        self._values = self._true_values(np.array([actions.origin, *rejected]))
        self.own_cells = actions.cut([*marks, *self._marks()])
        self.axes: list[FormulaAxis] = []
        self._parts: list[list[tuple[Enclosure, Bools]]] = []
        with np.errstate(all="ignore"):
            for definition in self._definitions:
                self._add_axis(definition)
        self.cells = self._joined_cells()
        self.forest = self._forest()

    def clauses(self) -> Iterator[Clause]:
        with np.errstate(all="ignore"):
            for a, definition in enumerate(self._definitions, self.first):
                name = f"formula {self.axis(a).name}"
                yield from (Clause(name, (term,)) for term in self._tie(a, definition))
                yield from (Clause(name, terms) for terms in self._stay(a, definition))
        yield from self._pins()

    def widened(self, term: Term) -> Term:
        """A term on the action set's own cells, as one on all."""
        extra = np.zeros(len(self.cells) - len(self.own_cells))
        return replace(term, table=np.append(term.table, extra), slope=np.append(term.slope, extra))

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

    def axis(self, a: int) -> FormulaAxis:
        return self.axes[a - self.first]

    def _true_values(self, points: Ints) -> dict[int, Floats]:
        rows, features = self.actions.decode(points), self.domain.features
        values = {a: numbers(features[j], rows[:, j]) for j, a in self.axis_of.items()}
        for a, definition in enumerate(self._definitions, self.first):
            if definition.feature is None:
                values[a] = Rounding(definition.rounding)(definition.expression(values))
        return values

    def _marks(self) -> Iterator[tuple[int, int]]:
        parts = [(part, each.is_product) for each in self._definitions for part in each.parts]
        bent = {part.axis for part, in_log in parts if in_log or part.expression.op != "column"}
        for a in sorted({part.axis for part, _ in parts if part.axis < self.first}):
            axis = self.actions.axes[a]
            if isinstance(axis.feature, Number) and a in bent:
                yield from ((a, k) for k in axes.argument_marks(axis, axis.feature.scale).tolist())
            for point in self._rejected:
                yield from marks_closing_in(a, axis, int(point[a]))

    def _variable(self, a: int) -> tuple[Enclosure, Bools]:
        """An axis's value on each of its cells, and which of those are allowed."""
        if a >= self.first:
            return self.axis(a).value, np.ones(len(self.axis(a).low), dtype=bool)
        axis, cells, own = self.actions.axes[a], self.own_cells, self.own_cells.of(a)
        low, high = numbers(
            axis.feature, axis.values(np.array([cells.first[own], cells.last[own]]))
        )
        value = Enclosure.of(low, high, (low + high) / 2, (high - low) / 2, 0.0, low > high)
        return value, cells.allowed[own]

    def _add_axis(self, definition: Definition) -> None:
        a, j, parts = self.first + len(self.axes), definition.feature, []
        for part in definition.parts:
            variable, is_live = self._variable(part.axis)
            value = enclose(part.expression, variable)
            is_live = is_live & ~(value.broken & part.is_vital)
            if definition.is_product and definition.is_vital and part.weight < 0:
                is_live &= (value.low != 0) | (value.high != 0)
            parts.append((value, is_live))
        self._parts.append(parts)
        low, high = axes.value_range(definition, parts)
        own, rounding = float(self._values[a][0]), Rounding(definition.rounding)
        size = next((abs(x) for x in (own, high, low) if x and math.isfinite(x)), 1.0)
        is_valued = j is None or self._is_valued(j)
        cuts: list[Any] = [[np.nextafter(x, -np.inf), x] for x in (0.0, own, *self._edges(j))]
        if is_valued:
            cuts += [axes.ladder(size), *(axes.closing_in(x, size) for x in self._values[a][1:])]
        if j is not None:
            cuts += [
                self.domain.cuts[j],
                *(c.turns for c in self.domain.score.curves if c.feature == j),
            ]
        lows, highs = axes.intervals(np.concatenate(cuts), low, high, size, rounding)
        if j is not None:
            formulas = self.actions.formulas
            is_allowed = formulas.allows(j, np.where(highs < np.inf, highs, lows))
            is_allowed |= formulas.allows(j, lows)
            lows, highs = lows[is_allowed], highs[is_allowed]
        self.axes.append(
            FormulaAxis.of(
                f"step {a}" if j is None else str(self.domain.features[j].name),
                j,
                (lows, highs),
                own,
                float(definition.expression({b: x[0] for b, x in self._values.items()})),
                rounding,
                size * 2**12 if is_valued else -1.0,
            )
        )

    def _is_valued(self, j: int) -> bool:
        """Whether more matters of a feature's value than which of its edges it lies between."""
        domain, score, a = self.domain, self.domain.score, self.axis_of[j]
        return (
            bool(score.slopes[:, j].any())
            or any(curve.feature == j for curve in score.curves)
            or any(part.axis == a for each in self._definitions for part in each.parts)
            or any(j in test.formulas and not test.edge() for test in self.actions.tests())
            or (domain.spec.plausibility > 0 and j < domain.inputs)
            or j in domain.measured
        )

    def _edges(self, j: int | None) -> list[float]:
        """The values at which the spec changes its mind about a feature."""
        if j is None:
            return []
        edges = [edge[1] for test in self.actions.tests() if (edge := test.edge()) and edge[0] == j]
        limits = [x for x in self.actions.formulas.limits(j) if abs(x) < LARGEST]
        return [*edges, *limits, *self.actions.formulas.live[j][0].special]

    def _joined_cells(self) -> Cells:
        own, counts = self.own_cells, [len(axis.low) for axis in self.axes]
        score_cells = [
            np.zeros(len(axis.low), dtype=np.int64)
            if axis.feature is None
            else self.domain.cuts[axis.feature].searchsorted(axis.high)
            for axis in self.axes
        ]
        return Cells(
            start=np.append(own.start, len(own) + np.cumsum(counts)),
            axis=np.append(own.axis, self.first + np.repeat(np.arange(len(counts)), counts)),
            first=np.concatenate([own.first, *(axis.first for axis in self.axes)]),
            last=np.concatenate([own.last, *(axis.last for axis in self.axes)]),
            allowed=np.append(own.allowed, np.ones(sum(counts), dtype=bool)),
            score_cell=np.concatenate([own.score_cell, *score_cells]),
        )

    def _forest(self) -> Forest:
        forest, has_subsets = self.actions.forest, self.domain.leaves.has_subsets
        axis_of = forest.axis_of.copy()
        axis_of[list(self.axis_of)] = list(self.axis_of.values())
        unordered = [axis.feature is not None and has_subsets[axis.feature] for axis in self.axes]
        return replace(forest, axis_of=axis_of, unordered=np.append(forest.unordered, unordered))

    def _term(self, lines: Iterable[tuple[int, Any, Any]], constant: float = 0.0) -> Term:
        """The sum of lines center + slope · t, each given for the cells of one axis."""
        cells = self.cells
        table, slope = np.zeros(len(cells)), np.zeros(len(cells))
        for a, center, rise in lines:
            own = cells.of(a)
            table[own] += center
            slope[own] += rise
        slope *= 2 / np.maximum(cells.last - cells.first, 1) * (cells.last > cells.first)
        shift = slope * (cells.first + cells.last) / 2
        return Term(table - shift + 1e-15 * np.abs(shift), slope, constant)

    def _tie(self, a: int, definition: Definition) -> Iterator[Term]:
        """Σ weight · part + constant - value ≥ 0, and ≤ 0. For a product, the same of log |·|."""
        value, constant = self.axis(a).unrounded, definition.constant
        parts = [
            (p.axis, p.weight, *x)
            for p, x in zip(definition.parts, self._parts[a - self.first], strict=True)
        ]
        if definition.is_void or (definition.is_product and not constant):
            return
        if definition.is_product:
            yield from self._signs(a, constant, parts)
            value, constant = log_size(value), math.log(abs(constant))
            parts = [(b, weight, log_size(x), is_live) for b, weight, x, is_live in parts]
        tolerance = ROUNDING * (1 + len(parts))
        for side in (1.0, -1.0):
            lines = []
            for b, weight, x, is_live in [*parts, (a, -1.0, value, np.ones(len(value.low), bool))]:
                center, slope = x.times(side * weight).above()
                center = np.fmin(
                    center + tolerance * np.fmin(np.abs(center) + np.abs(slope), HUGE), np.inf
                )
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
        if Rounding(definition.rounding)(axis.unrounded.low[axis.stay]) == axis.low[axis.stay] > -np.inf:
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
        formulas, seen = self.actions.formulas, set()
        for i, point in enumerate(self._rejected, 1):
            for j in formulas.live:
                roots, a = sorted(formulas.roots[j]), self.axis_of[j]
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


def _definitions(actions: ActionSet) -> tuple[dict[int, int], list[Definition]]:
    """The axis of each feature that a formula gives or reads, and the definitions."""
    formulas, features = actions.formulas, actions.domain.features
    read = {j for _, formula in formulas.live.values() for j in formula.columns()}
    row = {j: numbers(features[j], actions.row[j]) for j in read}
    axis_of = {j: a for a, j in enumerate(actions.indexes.tolist()) if j in read}
    definitions = Definitions(len(actions.axes))
    with np.errstate(all="ignore"):
        for j, (_, formula) in formulas.live.items():
            axis_of[j] = definitions.add_feature(j, on_axes(formula, axis_of, row))
    return axis_of, definitions.all
