"""The grid of plans for one row: what a point means, what it costs, and whether it is allowed."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.problem.cells import Cells, cut_cells
from cfsolve.problem.domain import Domain
from cfsolve.problem.features import Axis, Category, Number
from cfsolve.problem.forest import Forest
from cfsolve.problem.problem import Term
from cfsolve.problem.rules import grid_rules


class ActionSet:
    def __init__(self, domain: Domain, row: Floats) -> None:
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
        self.rules = grid_rules(domain.rules, domain.features, row, self.axes)
        self.curve_samples: dict[tuple[int, bytes], Any] = {}  # kept from one Problem to the next
        self.origin = np.zeros(len(self.axes), dtype=np.int64)

    def decode(self, point: Ints) -> Floats:
        """The encoded row that a point stands for."""
        row = self.row.copy()
        for a in np.flatnonzero(point).tolist():
            row[self.indexes[a]] = self.axes[a].value(int(point[a]))
        return row

    def changed(self, point: Ints) -> frozenset[int]:
        """The axes that count as changed."""
        return frozenset(np.flatnonzero((point != 0) & self.counts).tolist())

    def distance(self, point: Ints) -> float:
        total = float(self.step_cost @ np.abs(point))
        for a in np.flatnonzero(self.is_category & (point != 0)).tolist():
            total += float(self._level_costs(a, point[a]))
        return total

    def distance_term(self, cells: Cells) -> Term:
        """distance = Σ weight · |new - old| / scale + Σ weight · levels moved"""
        table = np.zeros(len(cells))
        for a in np.flatnonzero(self.is_category).tolist():
            table[cells.of(a)] = self._level_costs(a, cells.first[cells.of(a)])
        return Term(table, self.step_cost[cells.axis] * cells.sign)

    def _level_costs(self, a: int, positions: Ints) -> Floats:
        feature, own = self.axes[a].feature, int(self.axes[a].origin)
        levels = feature.levels_from(own) if isinstance(feature, Category) else np.zeros(0)
        return feature.weight * levels[own + positions]

    def effort(self, point: Ints) -> float:
        """A point's cost without plausibility."""
        return self.distance(point) + self.domain.spec.sparsity * len(self.changed(point))

    def cost(self, point: Ints) -> tuple[float, int | None]:
        """A point's cost, and under plausibility the data's row that is nearest to it."""
        spec = self.domain.spec
        cost = self.effort(point)
        if not self.has_neighbors:
            return cost, None
        distances = self.domain.neighbors.distances(self.decode(point))
        nearest = int(np.argmin(np.where(self.is_neighbor, distances, np.inf)))
        return cost + spec.plausibility * float(distances[nearest]), nearest

    @cached_property
    def is_neighbor(self) -> Bools:
        return self.domain.neighbors.differing(self.row)

    @cached_property
    def neighbor_distances(self) -> Floats:
        return self.domain.neighbors.distances(self.row)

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
        return all(rule.holds(self.axes, point) for rule in self.rules)

    def cut(self, marks: Iterable[tuple[int, int]]) -> Cells:
        return cut_cells(self.axes, [self.domain.cuts[j] for j in self.indexes.tolist()], marks)

    @cached_property
    def cells(self) -> Cells:
        return self.cut(())

    @cached_property
    def forest(self) -> Forest:
        score, leaves = self.domain.score, self.domain.leaves
        axis_of = np.full(len(self.row), -1)
        axis_of[self.indexes] = np.arange(len(self.axes))
        gaps = np.isnan(self.row)
        cells = [
            cuts.searchsorted(x) for cuts, x in zip(score.cuts, self.row.tolist(), strict=True)
        ]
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
