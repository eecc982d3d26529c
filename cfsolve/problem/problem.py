"""The integer program for one row.

    minimize    cost = distance + sparsity · changes + closeness      (or another `objective`)
    subject to  changes ≤ max_changes,  distance ≤ budget,  cost ≤ cost_limit,
                and in each clause, at least one inequality holds.

The target, the rules, the followers, the formulas and every cut are clauses.
"""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.problem.cells import Cells
from cfsolve.problem.features import Axis
from cfsolve.problem.forest import Forest

BUDGET_TOLERANCE = 1e-9
# An engine stops looking for improvements below GAP · max(1, objective). The tolerances nest:
# search.box.MARGIN < GAP < recourse.case.TOLERANCE < proof.claims.TOLERANCE, the promised 1e-6.
GAP = 1e-7
TIE = "tie of "  # begins the name of a clause that ties a formula to its arguments
Steps = list[tuple[Any, ...]]  # of a refutation, as in docs/certificates.md


@dataclass(frozen=True, eq=False)
class Term:
    """constant + Σ over axes (table[cell] + slope[cell] · position) + trees · (sums of leaves)"""

    table: Floats
    slope: Floats
    constant: float = 0.0
    trees: Floats | None = None
    scenario: int = 0  # in which the trees are read

    @classmethod
    def of(cls, table: Floats | Bools, constant: float = 0.0) -> Term:
        return cls(table.astype(float), np.zeros(len(table)), constant)

    def __add__(self, other: Term | float) -> Term:
        if not isinstance(other, Term):
            return Term(self.table, self.slope, self.constant + other, self.trees, self.scenario)
        trees = self.trees if other.trees is None else other.trees
        if self.trees is not None and other.trees is not None:
            trees = self.trees + other.trees
        constant, scenario = self.constant + other.constant, self.scenario or other.scenario
        return Term(self.table + other.table, self.slope + other.slope, constant, trees, scenario)

    def __mul__(self, factor: float) -> Term:
        trees = None if self.trees is None else self.trees * factor
        table, slope = self.table * factor, self.slope * factor
        return Term(table, slope, self.constant * factor, trees, self.scenario)

    def __neg__(self) -> Term:
        return self * -1.0

    def at(self, cells: Cells, point: Ints | Floats) -> float:
        """The value at a point, trees left out."""
        held = cells.holding(point)
        return self.constant + float(self.table[held].sum() + self.slope[held] @ point)

    def extremes(self, cells: Cells) -> tuple[float, float]:
        """The least and the greatest value on the grid, trees left out."""
        if not len(cells):
            return self.constant, self.constant
        ends = self.table + self.slope * cells.first, self.table + self.slope * cells.last
        least = np.minimum.reduceat(np.minimum(*ends), cells.start[:-1]).sum()
        greatest = np.maximum.reduceat(np.maximum(*ends), cells.start[:-1]).sum()
        return self.constant + float(least), self.constant + float(greatest)


class Named(Protocol):
    @property
    def name(self) -> Hashable: ...


class Clause(NamedTuple):
    """At least one of the terms is ≥ 0."""

    name: str
    terms: tuple[Term, ...]


class Cut(Clause):
    """A clause that matters only near one point. The search takes its cases as late as it can."""


class Matrix(NamedTuple):
    """A Problem with every inequality as one row: table + slope · position + trees ≥ rhs.

    Row 0 is -cost ≥ -cost_limit. The objective's row is negated likewise, so it is maximized.
    """

    table: Floats  # (rows, cells)
    slope: Floats
    trees: Floats  # (rows, leaf columns)
    rhs: Floats
    clause: Ints  # clause q has the rows clause[q] .. clause[q + 1] - 1
    objective: int
    waits: Bools  # for each clause, whether it is a Cut
    scenario: Ints  # for each row, the one in which its trees are read


class Solution(NamedTuple):
    """What an engine found."""

    point: Ints | None  # the best point
    bound: float  # no point has a smaller objective; inf if there is none within the limits
    complete: bool  # False if time ran out
    # If they were recorded: the steps which show a checker that no point is below the bound.
    steps: Callable[[], Steps] | None = None


@dataclass(frozen=True, eq=False)
class Problem:
    axes: tuple[Named, ...]  # those of the action set, and then those of formulas
    cells: Cells
    forest: Forest
    distance: Term
    counted: Bools  # the cells that count as a change
    sparsity: float
    closeness: Term | None  # plausibility · distance to one row of the data
    max_changes: int | None
    budget: float | None
    clauses: tuple[Clause, ...]
    cost_limit: float = math.inf
    objective: Term | None = None  # in place of the cost
    cutoff: float = math.inf  # the largest such objective that is of interest
    values: Mapping[Hashable, Term] = field(default_factory=dict)  # of formulas, for an export
    unit: float = 1.0  # the gap is GAP · max(unit, |objective|)
    # Scenario s ≥ 1 reads the same trees at other values: cell c stands for scenarios[s - 1][c].
    scenarios: tuple[Ints, ...] = ()

    @cached_property
    def score_cells(self) -> Ints:
        """(scenarios, cells): the Score's cell that the trees read. Scenario 0 is the plan."""
        own = self.cells.score_cell
        return np.array([own, *(own[each] for each in self.scenarios)])

    @property
    def has_formulas(self) -> bool:
        return bool(self.axes) and not isinstance(self.axes[-1], Axis)

    @cached_property
    def cost(self) -> Term:
        cost = self.distance
        if self.sparsity:
            cost += Term.of(self.counted) * self.sparsity
        return cost if self.closeness is None else cost + self.closeness

    @cached_property
    def cost_range(self) -> tuple[float, float]:
        """The least and the greatest cost that a solution can have."""
        least, greatest = self.cost.extremes(self.cells)
        if self.budget is not None:
            changes = len(self.axes) if self.max_changes is None else self.max_changes
            closeness = 0.0 if self.closeness is None else self.closeness.extremes(self.cells)[1]
            spent = self.budget + BUDGET_TOLERANCE + self.sparsity * changes + closeness
            greatest = min(greatest, spent)
        else:
            greatest += 1.0  # clear of the dearest point, whatever the rounding
        return least, self.attainable(min(greatest + BUDGET_TOLERANCE / 10, self.cost_limit))

    def attainable(self, limit: float) -> float:
        """Where every cost is a multiple of the smallest, a limit can be rounded down to one.

        Without that, a linear model with interchangeable features has too many ties to rule out.
        """
        if not (grain := self._grain):
            return limit
        return min(limit, float(grain * np.floor(limit / grain * (1 + 1e-10)) * (1 + 1e-10)))

    @cached_property
    def _grain(self) -> float:
        if len(self.forest.trees.roots) or self.closeness is not None or self.cost.constant:
            return 0.0
        costs = np.abs(np.concatenate([self.cost.table, self.cost.slope]))
        grain = costs.min(initial=math.inf, where=costs > 0)
        multiples = costs / grain
        is_uneven = (np.abs(multiples - np.rint(multiples)) > 1e-14 * multiples).any()
        return 0.0 if grain == math.inf or is_uneven else grain

    def matrix(self) -> Matrix:
        clauses: list[tuple[Term, ...]] = [(-self.cost + self.cost_range[1],)]
        if self.objective is not None:
            greatest = self.objective.extremes(self.cells)[1] + self.forest.size(
                self.objective.trees
            )
            clauses.append((-self.objective + min(self.cutoff, greatest + 1.0),))
        if self.max_changes is not None and self.max_changes < len(self.axes):
            clauses.append((-Term.of(self.counted) + self.max_changes,))
        if self.budget is not None and (self.sparsity or self.closeness is not None):
            clauses.append((-self.distance + (self.budget + BUDGET_TOLERANCE),))
        waits = [False] * len(clauses) + [isinstance(clause, Cut) for clause in self.clauses]
        clauses += [clause.terms for clause in self.clauses]
        rows = [term for clause in clauses for term in clause]
        no_trees = np.zeros(self.forest.values.shape[1])
        return Matrix(
            table=np.array([term.table for term in rows]),
            slope=np.array([term.slope for term in rows]),
            trees=np.array([no_trees if term.trees is None else term.trees for term in rows]),
            rhs=np.array([-term.constant for term in rows]),
            clause=np.cumsum([0, *map(len, clauses)]),
            objective=int(self.objective is not None),
            waits=np.array(waits),
            scenario=np.array([term.scenario for term in rows], dtype=np.int64),
        )
