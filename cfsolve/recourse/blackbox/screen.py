"""A row's grid for many points at once, one point a row. It screens; `Question.allows` decides."""

import math

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.cells import Cells
from cfsolve.problem.features import Number
from cfsolve.problem.formulate import Question
from cfsolve.problem.problem import BUDGET_TOLERANCE, Term

ROUNDING = 1e-12  # relative; the screen gives a point the benefit of this much doubt
MOST_POSITIONS = 1_000_000  # in the points that one kind of move makes at once


class Screen:
    def __init__(self, actions: ActionSet) -> None:
        self.actions, self.width = actions, len(actions.axes)
        self.most_points = max(64, MOST_POSITIONS // max(1, self.width))
        self.low, self.high = actions.low, actions.high
        self._zero = np.cumsum(self.high - self.low + 1) - 1 - self.high
        self.drivers = np.flatnonzero(actions.counts)
        self.is_number = actions.counts & ~actions.is_category
        self.numbers = np.flatnonzero(self.is_number)
        features = [axis.feature for axis in actions.axes]
        # One step, in the feature's scale.
        self.unit = np.array(
            [float(f.step) / f.scale if isinstance(f, Number) else 0.0 for f in features]
        )
        self.cells = cells = actions.cells
        self._distance = actions.distance_term(cells)
        self._clauses = [
            [(test.term(cells), test.formulas) for test in tests]
            for rule in actions.rules
            for tests in rule.clauses
        ]
        levels = actions.is_category[cells.axis] & cells.allowed
        self.levels = cells.axis[levels], cells.first[levels]  # each category's (axis, position)
        # A driver that moves in multiples of its stride keeps its followers on their grids.
        self.stride = np.ones(self.width, dtype=np.int64)
        for _, rates in actions.followers.rates:
            for a, rate in rates.items():
                stride = math.lcm(int(self.stride[a]), rate.denominator)
                if not actions.is_category[a]:
                    self.stride[a] = min(stride, int(self.high[a] - self.low[a]) + 1)
        # The shortest moves down and up, which `min_change` lengthens.
        self._shortest = np.ones((2, self.width), dtype=np.int64)
        for a in self.numbers.tolist():
            for first, last in actions.axes[a].banned:
                if first == 1 or last == -1:
                    self._shortest[int(first == 1), a] = last - first + 2

    def key(self, axes: Ints, positions: Ints) -> Ints:
        """The place of each (axis, position) when the axes are laid end to end."""
        return self._zero[axes] + positions

    def cell(self, cells: Cells, axes: Ints, positions: Ints) -> Ints:
        return self.key(cells.axis, cells.last).searchsorted(self.key(axes, positions))

    def along(self, term: Term, cells: Cells, axes: Ints, positions: Ints) -> Floats:
        """What a term gains by each single move from the unchanged row."""
        held, own = self.cell(cells, axes, positions), self.cell(cells, axes, 0 * positions)
        return term.table[held] + term.slope[held] * positions - term.table[own]

    def lengths(self, axes: Ints, positions: Ints) -> Floats:
        """The distance of each single move."""
        return self.along(self._distance, self.cells, axes, positions)

    def reach(self, cost: float) -> tuple[Ints, Ints]:
        """How far down and up each axis can go for a cost."""
        with np.errstate(all="ignore"):
            steps = np.where(self.actions.step_cost > 0, cost / self.actions.step_cost, math.inf)
        steps = np.clip(steps * (1 + ROUNDING), 0, self.high - self.low).astype(np.int64)
        return np.maximum(self.low, -steps), np.minimum(self.high, steps)

    def snap(self, axes: Ints, positions: Floats) -> Ints:
        """The nearest positions that the axes can take."""
        stride = self.stride[axes]
        low, high = -(-self.low[axes] // stride), self.high[axes] // stride
        steps = np.clip(np.rint(positions / stride), low, high).astype(np.int64)
        shortest = -(-self._shortest[(steps > 0) * 1, axes] // stride)
        return np.clip(np.sign(steps) * np.maximum(np.abs(steps), shortest), low, high) * stride

    def well_formed(self, points: Ints) -> Ints:
        """The points with their followers moved along, less those that leave a feature's limits."""
        points = self.actions.with_followers(points)
        if self.cells.allowed.all():
            return points
        return points[self._sums(Term.of(~self.cells.allowed), points)[0] == 0]

    def obeys(self, points: Ints) -> Bools:
        """Whether well-formed points keep to the rules and to `max_changes`."""
        most = self.actions.domain.max_changes
        obeys = self.actions.changes(points) <= (self.width if most is None else most)
        has_formulas = any(rule.formulas for rule in self.actions.rules)
        rows = self.actions.decode(points if has_formulas else points[:0])
        for tests in self._clauses:
            holds = np.zeros(len(points), dtype=bool)
            for term, formulas in tests:
                values, sizes = self._sums(term, points)
                for j, rate in formulas.items():
                    values, sizes = (
                        values + float(rate) * rows[:, j],
                        sizes + abs(float(rate) * rows[:, j]),
                    )
                holds |= values >= -ROUNDING * sizes
            obeys &= holds
        return obeys

    def fits(self, question: Question, points: Ints, distance: Floats) -> Bools:
        """Whether points keep to a question's budget, and differ from the earlier plans."""
        budget = math.inf if question.budget is None else question.budget
        fits = distance <= (budget + BUDGET_TOLERANCE) * (1 + ROUNDING)
        for axes in question.avoid:
            fits &= ~points[:, sorted(axes)].all(axis=1)
        return fits

    def _sums(self, term: Term, points: Ints) -> tuple[Floats, Floats]:
        """A term that gives staying put nothing, at each point; and the size of what was added."""
        rows, axes = np.nonzero(points)
        positions = points[rows, axes]
        held = self.cell(self.cells, axes, positions)
        parts = term.table[held] + term.slope[held] * positions
        total, size = (row_sums(rows, each, len(points)) for each in (parts, np.abs(parts)))
        return total + term.constant, size


def row_sums(rows: Ints, parts: Floats, count: int) -> Floats:
    """The total of each of `count` points, from parts that each belong to one of them."""
    return np.bincount(rows, parts, count).astype(float)
