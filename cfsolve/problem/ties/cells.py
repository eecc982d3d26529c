"""One Problem's cells: the action set's own, and after them an axis for each definition."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.expression import Expression, column
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.cells import Cells, marks_closing_in
from cfsolve.problem.derived import GAP, with_gap_cells
from cfsolve.problem.features import Number
from cfsolve.problem.forest import Forest
from cfsolve.problem.formulas import LARGEST, numbers
from cfsolve.problem.problem import Term
from cfsolve.problem.ties import axis as axes
from cfsolve.problem.ties.axis import FormulaAxis, Rounding
from cfsolve.problem.ties.definition import Definition, Definitions, Part, is_on_one_axis, on_axes
from cfsolve.problem.ties.enclosure import Enclosure, enclose


class FormulaCells:
    def __init__(
        self, actions: ActionSet, marks: Iterable[tuple[int, int]], rejected: Sequence[Ints]
    ) -> None:
        self.actions, self.domain, self.first = actions, actions.domain, len(actions.axes)
        if "definitions" not in actions.kept:
            actions.kept["definitions"] = _definitions(actions)
        self.axis_of, self._definitions = actions.kept["definitions"]
        self._rejected = rejected
        self._pieces = [piece for each in self._definitions for piece in each.pieces or [each]]
        # Each axis's value for the row as it is, and then at each rejected point.
        self._values = self._true_values(np.array([actions.origin, *rejected]))
        self.own_cells = actions.cut([*marks, *self._marks()])
        self._variables: dict[int, tuple[Enclosure, Bools]] = {}
        self.axes: list[FormulaAxis] = []
        self._parts: list[list[list[tuple[Enclosure, Bools]]]] = []  # by axis and by piece
        with np.errstate(all="ignore"):
            for definition in self._definitions:
                self._add_axis(definition)
        self.cells = self._joined_cells()
        self.forest = self._forest()
        first, last = self.cells.first, self.cells.last
        self._middle, self._per_position = (
            (first + last) / 2,
            2 * (last > first) / np.maximum(last - first, 1),
        )

    def widened(self, term: Term) -> Term:
        """A term on the action set's own cells, as one on all."""
        extra = np.zeros(len(self.cells) - len(self.own_cells))
        return replace(term, table=np.append(term.table, extra), slope=np.append(term.slope, extra))

    def axis(self, a: int) -> FormulaAxis:
        return self.axes[a - self.first]

    def holding(self, point: Ints) -> Ints:
        """For each formula's axis, a cell that holds its value at a point."""
        values = self._true_values(point[None])
        places = (
            np.append(np.flatnonzero(axis.holding(values[a][0])), axis.stay)[0]
            for a, axis in enumerate(self.axes, self.first)
        )
        return self.cells.start[self.first : -1] + np.array([*places], dtype=np.int64)

    def _true_values(self, points: Ints) -> dict[int, Floats]:
        rows, features = self.actions.decode(points), self.domain.features
        whole = self.domain.score.extended(rows)
        values = {
            a: numbers(features[j], rows[:, j])
            if j < len(features)
            else np.nan_to_num(whole[:, j], nan=GAP)
            for j, a in self.axis_of.items()
        }
        for a, definition in enumerate(self._definitions, self.first):
            if definition.feature is None:
                values[a] = Rounding(definition.rounding)(definition.expression(values))
        return values

    def _marks(self) -> Iterator[tuple[int, int]]:
        parts = [(part, each.is_product) for each in self._pieces for part in each.parts]
        bent = {part.axis for part, in_log in parts if in_log or part.expression.op != "column"}
        tested = {a for each in self._pieces for a, *_ in each.when}
        for a in sorted(a for a in tested | {part.axis for part, _ in parts} if a < self.first):
            axis = self.actions.axes[a]
            if isinstance(axis.feature, Number) and a in tested:
                yield from ((a, k) for k in axes.marks_at(axis, self._ends_of_pieces(a)).tolist())
            if isinstance(axis.feature, Number) and a in bent:
                yield from ((a, k) for k in axes.argument_marks(axis, axis.feature.scale).tolist())
            for point in self._rejected:
                yield from marks_closing_in(a, axis, int(point[a]))

    def _ends_of_pieces(self, a: int) -> Floats:
        """The values of an axis at which a derived column goes from one piece to another."""
        ends = [x for each in self._pieces for b, *span in each.when if b == a for x in span]
        return np.array([x for x in ends if math.isfinite(x)])

    def _variable(self, a: int) -> tuple[Enclosure, Bools]:
        """An axis's value on each of its cells, and which of those are allowed."""
        if a >= self.first:
            return self.axis(a).value, np.ones(len(self.axis(a).low), dtype=bool)
        if a in self._variables:
            return self._variables[a]
        axis, cells, own = self.actions.axes[a], self.own_cells, self.own_cells.of(a)
        low, high = numbers(
            axis.feature, axis.values(np.array([cells.first[own], cells.last[own]]))
        )
        value = Enclosure.of(low, high, (low + high) / 2, (high - low) / 2, 0.0, low > high)
        return self._variables.setdefault(a, (value, cells.allowed[own]))

    def _add_axis(self, definition: Definition) -> None:
        a, j = self.first + len(self.axes), definition.feature
        pieces = definition.pieces or (definition,)
        self._parts.append([[self._enclosed(x, part) for part in x.parts] for x in pieces])
        constants = np.array([x.constant for x in definition.pieces if not x.parts])
        low, high = axes.range_of_pieces(pieces, self._parts[-1])
        own, rounding = float(self._values[a][0]), Rounding(definition.rounding)
        size = next((abs(x) for x in (own, high, low) if 0 < abs(x) < LARGEST), 1.0)
        if len(definition.parts) > 1 and not definition.is_product and high - low < LARGEST:
            size = max(size, (high - low) * 2**-8)  # a difference can be next to 0 by chance
        is_valued = j is None or self._is_valued(j)
        edges = np.array([0.0, own, *self._edges(j), *self._ends_of_pieces(a), *constants])
        cuts = [np.nextafter(edges, -np.inf), edges]
        if is_valued:
            cuts += [axes.ladder(size), *(axes.closing_in(x, size) for x in self._values[a][1:])]
        if j is not None:
            cuts.append(self.domain.cuts[j])
            cuts += [curve.turns for curve in self.domain.score.curves if curve.feature == j]
        cells = axes.intervals(np.concatenate(cuts), low, high, size, rounding)
        name = f"step {a}"
        if j is not None and definition.pieces:
            cells = axes.with_constants(cells, self.actions.derived.limits(j), constants)
            name = self.domain.score.derived[j - len(self.domain.features)].name
        elif j is not None:  # its limits are edges, so a cell is allowed if either end is
            cells = cells[:, self.actions.formulas.allows(j, cells).any(axis=0)]
            name = str(self.domain.features[j].name)
        unrounded = float(definition.expression({b: x[0] for b, x in self._values.items()}))
        unrounded = own if definition.pieces and not rounding.unit else unrounded
        told_apart = size * 2**12 if is_valued else -1.0
        self.axes.append(FormulaAxis.of(name, j, cells, own, unrounded, rounding, told_apart))

    def _enclosed(self, definition: Definition, part: Part) -> tuple[Enclosure, Bools]:
        """A part's value on each cell of its axis, and the cells in which a plan can lie."""
        variable, is_live = self._variable(part.axis)
        value = enclose(part.expression, variable)
        if part.is_vital:
            is_live = is_live & ~value.broken
        if definition.is_product and definition.is_vital and part.weight < 0:
            is_live = is_live & ((value.low != 0) | (value.high != 0))
        for a, low, high in definition.when:
            tested = column(a) if a == part.axis or a < self.first else self._expression(a)
            if tested.columns() == (part.axis,) and is_on_one_axis(tested):
                x = enclose(tested, variable)
                is_live = is_live & ~((x.high < low) | (x.low > high))
        return value, is_live

    def _expression(self, a: int) -> Expression:
        """What an axis stands for. A feature's own value need not be its formula's."""
        definition = self._definitions[a - self.first]
        is_plain = definition.feature is None and definition.rounding is None
        return definition.expression if is_plain else column(a)

    def _is_valued(self, j: int) -> bool:
        """Whether more matters of a feature's value than which of its edges it lies between."""
        domain, score, a = self.domain, self.domain.score, self.axis_of[j]
        return (
            bool(score.slopes[:, j].any())
            or any(curve.feature == j for curve in score.curves)
            or any(part.axis == a for each in self._pieces for part in each.parts)
            or any(j in test.formulas and not test.edge() for test in self.actions.tests())
            or (domain.spec.plausibility > 0 and j < domain.inputs)
            or j in domain.measured
        )

    def _edges(self, j: int | None) -> list[float]:
        """The values at which the spec changes its mind about a feature."""
        if j is None:
            return []
        if j in self.actions.derived.live:
            return list(self.actions.derived.limits(j))
        edges = [edge[1] for test in self.actions.tests() if (edge := test.edge()) and edge[0] == j]
        limits = [x for x in self.actions.formulas.limits(j) if abs(x) < LARGEST]
        return [*edges, *limits, *self.actions.formulas.live[j][0].special]

    def _joined_cells(self) -> Cells:
        own, counts = self.own_cells, [len(axis.low) for axis in self.axes]
        score_cells = [
            np.zeros(len(axis.low), dtype=np.int64)
            if axis.feature is None
            else self.domain.cuts[axis.feature].searchsorted(axis.high) + (axis.high == GAP)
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
        if gapped := [j for j in self.actions.derived.live if GAP in self.axis(axis_of[j]).high]:
            trees = with_gap_cells(self.domain.score, gapped)
            forest, has_subsets = replace(forest, trees=trees), has_subsets.copy()
            has_subsets[trees.feature[trees.subset >= 0]] = True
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
        slope *= self._per_position
        shift = slope * self._middle
        return Term(table - shift + 1e-15 * np.abs(shift), slope, constant)


def _definitions(actions: ActionSet) -> tuple[dict[int, int], list[Definition]]:
    """The axis of each feature that a formula gives or reads, and the definitions."""
    formulas, derived, features = actions.formulas, actions.derived, actions.domain.features
    read = {j for _, formula in formulas.live.values() for j in formula.columns()}
    row = {j: numbers(features[j], actions.row[j]) for j in read}
    axis_of = {j: a for a, j in enumerate(actions.indexes.tolist()) if j in read | derived.read}
    definitions = Definitions(len(actions.axes))
    with np.errstate(all="ignore"):
        for j, (_, formula) in formulas.live.items():
            axis_of[j] = definitions.add_feature(j, on_axes(formula, axis_of, row))
        for j, pieces in derived.live.items():
            axis_of[j] = definitions.add_derived(j, [x.renamed(axis_of) for x in pieces])
    return axis_of, definitions.all
