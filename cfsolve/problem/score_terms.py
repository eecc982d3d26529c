"""The model's scores as terms on a row's cells."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.errors import ModelError
from cfsolve.models.score import Curve, Score
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.cells import marks_closing_in
from cfsolve.problem.derived import GAP
from cfsolve.problem.features import Axis, Category
from cfsolve.problem.formulas import LARGEST
from cfsolve.problem.problem import Term
from cfsolve.problem.rules import GridTest
from cfsolve.problem.ties import Ties

CURVE_SAMPLES = 128  # for each cell; a cell with no more positions than this is bounded exactly
FORMULA_SAMPLES = 16  # the same for a formula, whose cells are narrow


class ScoreTerms:
    def __init__(
        self, actions: ActionSet, marks: Sequence[tuple[int, int]], rejected: Sequence[Ints] = ()
    ) -> None:
        """Cells end at the `marks`, and shrink toward the rejected points where lines stand in."""
        self.actions, self.score, self.ties = actions, actions.domain.score, None
        marks = [*marks, *_curve_marks(actions, rejected)]
        if actions.tied and actions.domain.is_read:
            self.ties = Ties(actions, marks, rejected)
            self.cells, self.all_cells = self.ties.own_cells, self.ties.cells
        else:
            self.cells = self.all_cells = actions.cut(marks) if marks else actions.cells

    def upper(self, weights: Floats) -> Term:
        """A term that is never below `weights · scores`, as the real model computes them.

        It is exact but for the model's rounding, and for the chords that stand in for curves.
        """
        score, actions, cells = self.score, self.actions, self.cells
        own_cells = score.first_cell[:-1] + actions.forest.row_cell
        tables = weights @ score.tables
        features = actions.indexes[cells.axis]
        term = Term(
            table=tables[score.first_cell[features] + cells.score_cell]
            - tables[own_cells[features]],
            slope=np.zeros(len(cells)),
            constant=float(weights @ score.constant + tables[own_cells].sum())
            + score.rounding * float(np.abs(weights).sum()),
            trees=self._on_trees(weights),
        )
        if score.slopes.any():
            term += self._linear(weights)
        for number, curve in enumerate(score.curves):
            term += self._curved(number, curve.weights @ weights)
        if self.ties is None:
            return term
        parts = (self._of_formula(self.ties, j, weights) for j in actions.tied)
        return sum(parts, self.ties.widened(term))

    def _of_formula(self, ties: Ties, j: int, weights: Floats) -> Term:
        """What a formula's feature adds by leaving the row's own value."""
        score, own, axis = self.score, self.actions.derived.row[j], ties.axis(ties.axis_of[j])
        own = 0.0 if math.isnan(own) else own  # only the tables hold a gap
        tables = weights @ score.tables[:, score.first_cell[j] : score.first_cell[j + 1]]
        cells = ties.cells.score_cell[ties.cells.of(ties.axis_of[j])]
        rounding = score.term_rounding * (np.abs(weights) @ np.abs(score.slopes[:, j]))
        rate = weights @ score.slopes[:, j] + rounding * np.where(axis.high > own, 1, -1)
        offset = tables[cells] - tables[cells[axis.stay]] - rate * own
        for curve in (each for each in score.curves if each.feature == j):
            low, high = np.clip([axis.low, axis.high], -LARGEST, LARGEST)
            values = np.linspace(low, high, FORMULA_SAMPLES + 1, axis=1)
            parts = self._parts(curve, values.ravel()).reshape(*values.shape, -1)
            parts = parts * (curve.weights @ weights) * (axis.low != GAP)[:, None, None]
            intercept, slope = chord_above(values, parts, np.diff(values) > 0)
            rate, offset = rate + slope, offset + intercept - parts[axis.stay, 0].sum()
        return ties.above(j, rate, offset)

    def term_of(self, test: GridTest) -> Term:
        """A term that is at least 0 wherever a rule's test holds."""
        return self.ties.term_of(test) if self.ties and test.formulas else test.term(self.all_cells)

    def _on_trees(self, weights: Floats) -> Floats | None:
        if not len(self.score.trees.roots):
            return None
        return np.append(weights, 0.0) if self.score.counts_votes else weights

    def _linear(self, weights: Floats) -> Term:
        actions, cells = self.actions, self.cells
        slopes = weights @ self.score.slopes
        rounding = self.score.term_rounding * (np.abs(weights) @ np.abs(self.score.slopes))
        row = np.where(actions.forest.row_gap, 0.0, actions.derived.row)
        # new - old = jump + stride · position
        strides = (
            np.array([float(axis.feature.step) for axis in actions.axes]) * ~actions.is_category
        )
        jumps = np.zeros(len(cells))
        for a in np.flatnonzero(
            actions.is_category & (rounding + np.abs(slopes))[actions.indexes].astype(bool)
        ):
            jumps[cells.of(a)] = (
                actions.axes[a].values(cells.first[cells.of(a)]) - actions.axes[a].old
            )
        features = actions.indexes[cells.axis]
        return Term(
            table=slopes[features] * jumps + rounding[features] * np.abs(jumps),
            slope=(slopes[features] + rounding[features] * cells.sign) * strides[cells.axis],
            constant=float(slopes @ row + rounding @ np.abs(row)),
        )

    def _curved(self, number: int, weights: Floats) -> Term:
        table, slope = np.zeros(len(self.cells)), np.zeros(len(self.cells))
        own, positions, parts = self._samples(number)
        now = float(own @ weights)
        if positions.size:
            a = int(self.actions.forest.axis_of[self.score.curves[number].feature])
            mine = self.cells.of(a)
            table[mine], slope[mine] = chord_above(
                positions, parts * weights, np.diff(positions) > 1
            )
            table[mine] -= now
        return Term(table, slope, now)

    def _samples(self, number: int) -> tuple[Floats, Ints, Floats]:
        """A curve's parts at the row, and positions in each cell with its parts there."""
        curve, known = self.score.curves[number], self.actions.kept
        a = self.actions.forest.axis_of[curve.feature]
        key = number, self.cells.last[self.cells.axis == a].tobytes()
        if key not in known:
            known[key] = self._sample(curve)
        return known[key]

    def _sample(self, curve: Curve) -> tuple[Floats, Ints, Floats]:
        old = self.actions.derived.row[curve.feature]
        a = self.actions.forest.axis_of[curve.feature]
        positions = np.zeros((0, CURVE_SAMPLES + 1), dtype=np.int64)
        if math.isnan(old):
            return np.zeros(len(curve.weights)), positions, np.zeros(0)
        values = np.array([old])
        if a >= 0:
            mine = self.cells.of(a)
            first, last = self.cells.first[mine, None], self.cells.last[mine, None]
            spread = np.rint((last - first) * np.linspace(0, 1, CURVE_SAMPLES + 1))
            positions = np.where(self.cells.allowed[mine, None], first + spread.astype(np.int64), 0)
            values = np.append(values, self.actions.axes[a].values(positions))
        parts = self._parts(curve, values)
        return parts[0], positions, parts[1:].reshape(*positions.shape, parts.shape[1])

    def _parts(self, curve: Curve, values: Floats) -> Floats:
        parts = curve.parts(values)
        if not np.isfinite(parts).all():
            name = (*self.actions.domain.features, *self.score.derived)[curve.feature].name
            raise ModelError(f"The model fails on some values of {name!r}. Give `min` and `max`.")
        return parts

    def same_prediction(self, point: Ints) -> Bools:
        """The cells of a box around a point in which the model computes just what it does there."""
        actions, cells = self.actions, self.all_cells
        trees = self.ties.forest.trees if self.ties else self.score.trees
        row, smooth = self.score.extended(actions.decode(point[None]))[0], _is_smooth(self.score)
        splits, went_left = self._path(row)
        same = cells.axis >= len(point)
        same[cells.holding(point)] = True
        alone = varies_within_cells(actions)
        stepped = {j: a for a, j in enumerate(actions.indexes.tolist()) if not alone[a]}
        if self.ties is not None:
            stepped |= {j: self.ties.axis_of[j] for j in actions.tied if not smooth[j]}
        for j, a in stepped.items():
            mine = cells.of(a)
            score_cells = cells.score_cell[mine]
            tables = self.score.tables[:, self.score.first_cell[j] :]
            own = tables[:, [self.score.cuts[j].searchsorted(row[j]) + math.isnan(row[j])]]
            alike = (tables[:, score_cells] == own).all(axis=0)
            reading = trees.feature[splits] == j
            nodes, left = splits[reading], went_left[reading]
            plain = trees.subset[nodes] < 0
            alike &= score_cells <= trees.cut[nodes[plain & left]].min(initial=score_cells[-1])
            alike &= score_cells > trees.cut[nodes[plain & ~left]].max(initial=-1)
            sides = trees.subsets[trees.subset[nodes[~plain], None] + score_cells]
            same[mine] = alike & (sides == left[~plain, None]).all(axis=0)
        return same

    def _path(self, row: Floats) -> tuple[Ints, Bools]:
        """The splits that a row passes through, and its way at each."""
        trees, cells, gaps = self.score.trees, self.score.cells(row[None])[0], np.isnan(row)
        nodes = trees.roots
        splits, ways = [nodes[:0]], [np.zeros(0, dtype=bool)]
        while (nodes := nodes[trees.feature[nodes] >= 0]).size:
            left = trees.goes_left(nodes, cells[trees.feature[nodes]], gaps[trees.feature[nodes]])
            splits.append(nodes)
            ways.append(left)
            nodes = np.where(left, trees.left[nodes], trees.right[nodes])
        return np.concatenate(splits), np.concatenate(ways)


def chord_above(x: Ints | Floats, parts: Floats, has_between: Bools) -> tuple[Floats, Floats]:
    """For each row of samples, a line (intercept, slope) that is never below the sum of `parts`.

    Each part is monotone from one sample to the next, so in between it is at most its larger end.
    """
    total, run = parts.sum(axis=2), x - x[:, :1]
    slope = (total[:, -1] - total[:, 0]) / np.where(run[:, -1] > 0, run[:, -1], 1)
    line = slope[:, None] * run
    between = np.maximum(parts[:, :-1], parts[:, 1:]).sum(axis=2)
    between -= np.minimum(line[:, :-1], line[:, 1:])
    excess = np.maximum(
        (total - line).max(axis=1), np.where(has_between, between, -np.inf).max(axis=1)
    )
    return excess - slope * x[:, 0], slope


def _is_smooth(score: Score) -> Bools:
    """For each feature, whether the score has a slope or a curve along it."""
    smooth = np.count_nonzero(score.slopes, axis=0) > 0
    smooth[[curve.feature for curve in score.curves]] = True
    return smooth


def varies_within_cells(actions: ActionSet) -> Bools:
    """For each axis, whether it moves a smooth feature: its own, or a formula's."""
    smooth = _is_smooth(actions.domain.score)
    varies = smooth[actions.indexes]
    for j, roots in actions.tied.items():
        varies[list(roots)] |= smooth[j]
    return varies


def _curve_marks(actions: ActionSet, points: Sequence[Ints]) -> Iterator[tuple[int, int]]:
    """Cells in which each curve's parts are monotone, and that shrink toward the given points."""
    for curve in actions.domain.score.curves:
        a = int(actions.forest.axis_of[curve.feature])
        if a < 0 or isinstance(actions.axes[a].feature, Category):
            continue
        axis: Axis = actions.axes[a]
        turns = np.clip((curve.turns - axis.old) / float(axis.feature.step), axis.low, axis.high)
        for turn in np.floor(turns).astype(np.int64).tolist():
            yield from ((a, turn + shift) for shift in (-1, 0, 1))
        for center in {0, *(int(point[a]) for point in points)}:
            yield from marks_closing_in(a, axis, center)
