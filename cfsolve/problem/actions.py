"""The grid of plans for one row: what a point means, what it costs, and whether it is allowed."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.problem.cells import Cells, cut_cells
from cfsolve.problem.derived import RowDerived
from cfsolve.problem.domain import Domain
from cfsolve.problem.features import Axis, Category, Feature, Number
from cfsolve.problem.followers import Followers
from cfsolve.problem.forest import Forest
from cfsolve.problem.formulas import RowFormulas
from cfsolve.problem.problem import Term
from cfsolve.problem.rules import GridRule, GridTest, KnownRules, grid_rules

FEW_MOVES = 100  # up to which a loop in Python decodes them faster than NumPy


class ActionSet:
    """Where a method takes `points`, that is one point, or an array with one in each row."""

    def __init__(self, domain: Domain, row: Floats, known: KnownRules | None = None) -> None:
        self.domain, self.row = domain, row
        axes: dict[int, Axis] = {}
        values = row.tolist()
        for j in domain.movable:
            if (axis := domain.features[j].axis(values[j], axes)) is not None:
                axes[j] = axis
        self.axes = tuple(axes.values())
        self.indexes = np.array(list(axes), dtype=np.int64)  # each axis's feature
        features = [axis.feature for axis in self.axes]
        self.is_category = np.array([isinstance(f, Category) for f in features], dtype=bool)
        # A follower costs nothing and is not counted as a change.
        self.counts = np.array([isinstance(f, Category) or not f.follows for f in features], bool)
        self.step_cost = np.array(
            [f.weight * float(f.step) / f.scale if isinstance(f, Number) else 0.0 for f in features]
        )
        self.low = np.array([axis.low for axis in self.axes], dtype=np.int64)
        self.high = np.array([axis.high for axis in self.axes], dtype=np.int64)
        self.formulas = RowFormulas(domain.features, domain.formulas, row, list(axes))
        live = self.formulas.live
        self.rules = grid_rules(domain.rules, domain.features, row, self.axes, live, known)
        self.kept: dict[Any, Any] = {}  # from one Problem to the next
        self.origin = np.zeros(len(self.axes), dtype=np.int64)

    def decode(self, points: Ints) -> Floats:
        """The encoded rows that points stand for."""
        many = np.atleast_2d(points)
        rows = self.row[None].repeat(len(many), axis=0)
        if np.count_nonzero(many) <= FEW_MOVES:
            at, along = many.nonzero()
            moves = list(zip(along.tolist(), many[at, along].tolist(), strict=True))
            values = {(a, k): self.axes[a].value(k) for a, k in set(moves)}
            rows[at, self.indexes[along]] = [values[move] for move in moves]
        else:
            for a in np.flatnonzero(many.any(axis=0)).tolist():
                rows[:, self.indexes[a]] = self.axes[a].values(many[:, a])
        self.formulas.apply(rows)
        return rows if points.ndim > 1 else rows[0]

    @cached_property
    def followers(self) -> Followers:
        return Followers(self.domain, self.row, self.axes)

    def with_followers(self, points: Ints) -> Ints:
        """The points with their followers moved along, less those that leave a feature's limits."""
        points = self.followers.moved(points)
        points = points[((self.low <= points) & (points <= self.high)).all(axis=1)]
        return points[self._has_values(self.decode(points))] if self.computes else points

    @property
    def computes(self) -> bool:
        """Whether a plan sets off a formula of the spec, or of the model's own steps."""
        return bool(self.formulas.live or self.domain.score.derived)

    def _has_values(self, rows: Floats) -> Bools:
        """Whether the spec allows each formula's value, and the model takes each derived one."""
        return self.formulas.allowed(rows) & ~self.domain.score.has_derived(rows, "rejected")

    @cached_property
    def derived(self) -> RowDerived:
        domain = self.domain
        return RowDerived(domain.score, domain.features, self.row, self.axes, self.formulas)

    @cached_property
    def tied(self) -> dict[int, frozenset[int]]:
        """The features that get an axis for a formula's value, and the axes that move each."""
        return {j: self.formulas.roots[j] for j in self.formulas.live} | self.derived.roots

    @cached_property
    def unruled(self) -> ActionSet:
        """The same grid without rules and `max_changes`, which excuse no point of a region."""
        if not self.domain.rules and self.domain.max_changes is None:
            return self
        return ActionSet(self.domain.altered(rules=(), max_changes=None), self.row)

    def tests(self) -> Iterator[GridTest]:
        return (test for rule in self.rules for tests in rule.clauses for test in tests)

    def axes_of(self, rule: GridRule) -> set[int]:
        """The axes that decide whether a rule holds."""
        own = {a for tests in rule.clauses for test in tests for a in (*test.rates, *test.tables)}
        return own.union(*(self.formulas.roots[j] for j in rule.formulas))

    def changed(self, point: Ints) -> frozenset[int]:
        """The axes that count as changed."""
        return frozenset(((point != 0) & self.counts).nonzero()[0].tolist())

    def changes_at(self, point: Ints, row: Floats) -> dict[Feature, bool]:
        """The features that differ in a point's row, and whether each is a knock-on effect."""
        changes = {self.axes[a].feature: not self.counts[a] for a in point.nonzero()[0].tolist()}
        return changes | {
            f: True for j, (f, _) in self.formulas.live.items() if row[j] != self.row[j]
        }

    def changes(self, points: Ints) -> Ints:
        return ((points != 0) & self.counts).sum(axis=-1)

    def distance(self, points: Ints) -> Floats:
        total = (np.abs(points) * self.step_cost).sum(axis=-1)
        for a, costs in self._level_costs.items():
            total += costs[points[..., a]]
        return total

    def by_cell(self, values: np.ndarray, cells: Cells) -> np.ndarray:
        """For each cell, its axis's value; 0 on the axes of formulas, which come last."""
        extra = len(cells.start) - 1 - len(values)
        return (np.append(values, np.zeros(extra, values.dtype)) if extra else values)[cells.axis]

    def distance_term(self, cells: Cells) -> Term:
        """distance = Σ weight · |new - old| / scale + Σ weight · levels moved"""
        table = np.zeros(len(cells))
        for a, costs in self._level_costs.items():
            table[cells.of(a)] = costs[cells.first[cells.of(a)]]
        return Term(table, self.by_cell(self.step_cost, cells) * cells.sign)

    @cached_property
    def _level_costs(self) -> dict[int, Floats]:
        """For each category's axis, the distance by position; those below 0 come last."""
        costs = {}
        for a, axis in enumerate(self.axes):
            if isinstance(axis.feature, Category):
                apart = axis.feature.weight * axis.feature.levels_from(own := int(axis.origin))
                costs[a] = np.concatenate([apart[own:], apart[:own]])
        return costs

    def effort(self, points: Ints) -> Floats:
        """The cost without plausibility."""
        return self.distance(points) + self.domain.spec.sparsity * self.changes(points)

    def cost(self, point: Ints) -> tuple[float, int | None]:
        """A point's cost, and under plausibility the data's row that is nearest to it."""
        if not self.has_neighbors:
            return float(self.effort(point)), None
        (closeness,), (nearest,) = self.closeness(point[None])
        return float(self.effort(point) + closeness), int(nearest)

    def closeness(self, points: Ints) -> tuple[Floats, Ints]:
        """What plausibility adds to each point's cost, and the data's row that is nearest to it."""
        rows, neighbors = self.decode(points), self.domain.neighbors
        apart = np.where(self.is_neighbor, self.neighbor_distances, np.inf)
        # By the triangle inequality, no row that is further than this can become the nearest.
        reach = apart.min() + 2 * neighbors.moved(self.row, rows).max()
        near = np.flatnonzero(apart <= reach * (1 + 1e-9))
        distances = neighbors.distances(rows, among=near)
        return self.domain.spec.plausibility * distances.min(axis=1), near[distances.argmin(axis=1)]

    @cached_property
    def is_neighbor(self) -> Bools:
        return self.domain.neighbors.differing(self.row)

    @cached_property
    def neighbor_distances(self) -> Floats:
        return self.domain.neighbors.distances(self.row[None])[0]

    @property
    def has_neighbors(self) -> bool:
        return self.domain.spec.plausibility > 0 and bool(self.is_neighbor.any())

    def obeys(self, point: Ints) -> bool:
        """Whether a point keeps to the spec, in exact arithmetic."""
        for axis, k in zip(self.axes, point.tolist(), strict=True):
            if k and (not axis.low <= k <= axis.high or any(i <= k <= j for i, j in axis.banned)):
                return False
        most = self.domain.max_changes
        if most is not None and len(self.changed(point)) > most:
            return False
        row = self.row
        if self.computes and not self._has_values((row := self.decode(point))[None])[0]:
            return False
        return all(rule.holds(self.axes, point, row) for rule in self.rules)

    def cut(self, marks: Iterable[tuple[int, int]]) -> Cells:
        return cut_cells(self.axes, [self.domain.cuts_on(axis) for axis in self.axes], marks)

    @cached_property
    def cells(self) -> Cells:
        return self.cut(())

    @cached_property
    def forest(self) -> Forest:
        score, leaves = self.domain.score, self.domain.leaves
        row = self.derived.row
        axis_of = np.full(len(row), -1)
        axis_of[self.indexes] = np.arange(len(self.axes))
        gaps = np.isnan(row)
        cells = [cuts.searchsorted(x) for cuts, x in zip(score.cuts, row.tolist(), strict=True)]
        return Forest(
            trees=score.trees,
            values=leaves.values,
            sizes=leaves.sizes,
            depth=leaves.depth,
            axis_of=axis_of,
            row_cell=np.array(cells, dtype=np.int64) + gaps,
            row_gap=gaps,
            unordered=self.is_category | leaves.has_subsets[self.indexes],
        )
