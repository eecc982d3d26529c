"""A row's Problem as a Pyomo model.

Feature j moves `steps[j]` places along its grid, which is cut into cells c.

    past[j, c]    1 if feature j lies in cell c or beyond
    inside[j, c]  past[j, c] - past[j, c + 1]: 1 if it lies in cell c
    run[j, r]     steps[j] if that lies in run r (cells that share their slopes: down or up), else 0
    changed[j]    1 if steps[j] ≠ 0
    leaf[t, l]    1 if tree t ends in leaf l
"""

import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyomo.environ as pyo

from cfsolve.arrays import Ints
from cfsolve.milp.leaves import Pruner
from cfsolve.problem.features import Category
from cfsolve.problem.problem import BUDGET_TOLERANCE, Problem, Term


class Program:
    """Builds `model`, and reads a point back from its solution."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.names = [axis.feature.name for axis in problem.axes]
        self.names = [name if isinstance(name, str | int) else str(name) for name in self.names]
        self.terms = [term for clause in problem.clauses for term in clause.terms]
        self.terms += [
            each for each in (problem.distance, problem.closeness, problem.objective) if each
        ]
        self.model = pyo.ConcreteModel("recourse")
        # Pyomo rejects a constraint without a variable, and a fixed row leaves some so.
        self.model.zero = pyo.Var(bounds=(0, 0))
        self._open_cells()
        self._add_moves()
        self._add_cost()
        self._add_trees()
        self._add_clauses()
        objective = problem.objective
        self.model.objective = pyo.Objective(
            expr=self.model.cost if objective is None else self._sum(objective)
        )
        if objective is not None and problem.cutoff < math.inf:
            self.model.cutoff = pyo.Constraint(expr=self._holds(-objective + problem.cutoff))

    def point(self) -> Ints:
        return np.array([self.model.steps[name].value for name in self.names], dtype=np.int64)

    def _open_cells(self) -> None:
        """Keep to the positions that are within the cost limit. That also keeps each big-M small."""
        cells, cost = self.problem.cells, self.problem.cost
        ends = np.minimum(cost.slope * cells.first, cost.slope * cells.last)
        least = np.where(cells.allowed, cost.table + ends, np.inf)
        floors = np.array([least[cells.of(a)].min() for a in range(len(self.names))])
        self.extra = least - floors[cells.axis]
        self.spare = max(0.0, self.problem.cost_range[1] - cost.constant - floors.sum()) + 1e-9
        with np.errstate(divide="ignore", invalid="ignore"):
            affordable = (self.spare - self.extra) / np.abs(cost.slope)
        width = np.fmax(0, np.fmin(affordable, cells.last - cells.first)).astype(np.int64)
        self.first = np.where(cost.slope < 0, cells.last - width, cells.first)
        self.last = np.where(cost.slope > 0, cells.first + width, cells.last)
        is_open = self.extra <= self.spare
        self.cells = [
            np.flatnonzero(is_open & (cells.axis == a)).tolist() for a in range(len(self.names))
        ]
        slopes = np.array([term.slope for term in self.terms]).T
        self.runs = [
            [list(run) for _, run in itertools.groupby(each, lambda c: slopes[c].tobytes())]
            for each in self.cells
        ]

    def _add_moves(self) -> None:
        m, names = self.model, self.names
        m.features = pyo.Set(initialize=names)
        m.steps = pyo.Var(m.features, domain=pyo.Integers)
        m.past = pyo.Var(
            [
                (j, i)
                for j, cells in zip(names, self.cells, strict=True)
                for i in range(1, len(cells))
            ],
            domain=pyo.Binary,
        )
        m.run = pyo.Var(
            [(j, r) for j, runs in zip(names, self.runs, strict=True) for r in range(len(runs))],
            domain=pyo.Integers,
        )
        m.cell_order, m.run_in_cell, m.steps_of_runs = (pyo.ConstraintList() for _ in range(3))
        self.past: list[list[Any]] = []
        for a, j in enumerate(names):
            cells = self.cells[a]
            self.past.append([1, *(m.past[j, i] for i in range(1, len(cells))), 0])
            m.steps[j].bounds = int(self.first[cells[0]]), int(self.last[cells[-1]])
            for i in range(1, len(cells) - 1):
                m.cell_order.add(m.past[j, i + 1] <= m.past[j, i])
            # Σ first[c] · inside[c] ≤ run ≤ Σ last[c] · inside[c], over the run's cells
            for r, run in enumerate(self.runs[a]):
                within = np.isin(np.arange(len(self.first)), run)
                m.run[j, r].bounds = (
                    min(0, int(self.first[run[0]])),
                    max(0, int(self.last[run[-1]])),
                )
                m.run_in_cell.add(m.run[j, r] >= self._by_cell(a, (self.first * within)[cells]))
                m.run_in_cell.add(m.run[j, r] <= self._by_cell(a, (self.last * within)[cells]))
            m.steps_of_runs.add(m.steps[j] == sum(m.run[j, r] for r in range(len(self.runs[a]))))
        numbers = {
            j: axis
            for j, axis in zip(names, self.problem.axes, strict=True)
            if not isinstance(axis.feature, Category)
        }
        m.value = pyo.Expression(
            list(numbers),
            rule=lambda m, j: numbers[j].old + float(numbers[j].feature.step) * m.steps[j],
        )

    def _add_cost(self) -> None:
        m, problem = self.model, self.problem
        counted = {
            j: a for a, j in enumerate(self.names) if problem.counted[problem.cells.of(a)].any()
        }
        m.changed = pyo.Var(list(counted), domain=pyo.Binary)
        # changed[j] = 1 - inside[j, the cell of "stay"]
        m.change_indicator = pyo.Constraint(
            list(counted),
            rule=lambda m, j: (
                m.changed[j] == self._by_cell(counted[j], problem.counted[self.cells[counted[j]]])
            ),
        )
        m.changes = pyo.Expression(expr=sum(m.changed.values()))
        # Σ weight · |new - old| / MAD over numbers + Σ weight · levels moved over categories
        m.distance = pyo.Expression(expr=self._sum(problem.distance))
        closeness = 0 if problem.closeness is None else self._sum(problem.closeness)
        m.cost = pyo.Expression(expr=m.distance + problem.sparsity * m.changes + closeness)
        if problem.max_changes is not None:
            m.max_changes = pyo.Constraint(expr=m.changes <= problem.max_changes)
        if problem.budget is not None:  # the ε-constraint
            m.budget = pyo.Constraint(expr=m.distance <= problem.budget + BUDGET_TOLERANCE)
        if problem.cost_limit < math.inf:
            m.cost_limit = pyo.Constraint(expr=m.cost <= problem.cost_limit)

    def _add_trees(self) -> None:
        """Each tree ends in one leaf, and only in a leaf that the features' cells lead to.

        For a set S of feature j's cells:  Σ over leaves that need a subset of S of leaf ≤ Σ_S inside
        """
        m, forest = self.model, self.problem.forest
        pruner = Pruner(self.problem, self.cells, self.extra, self.spare)
        needed = any(term.trees is not None for term in self.terms)
        trees = [list(pruner.leaves(root)) for root in forest.trees.roots.tolist() if needed]
        self.settled = forest.values[[leaves[0].node for leaves in trees if len(leaves) == 1]].sum(
            axis=0
        )
        self.choices = {t: leaves for t, leaves in enumerate(trees) if len(leaves) > 1}
        m.leaf = pyo.Var(
            [(t, i) for t, leaves in self.choices.items() for i in range(len(leaves))],
            bounds=(0, 1),
        )
        m.one_leaf = pyo.Constraint(
            list(self.choices),
            rule=lambda m, t: sum(m.leaf[t, i] for i in range(len(self.choices[t]))) == 1,
        )
        m.leaf_in_cells = pyo.ConstraintList()
        for t, leaves in self.choices.items():
            for a in sorted({a for leaf in leaves for a in leaf.cells}):
                needs = [
                    (m.leaf[t, i], leaf.cells[a])
                    for i, leaf in enumerate(leaves)
                    if a in leaf.cells
                ]
                everything = pruner.everything[a]
                for cells in sorted(
                    _sets({cells for _, cells in needs}, everything, forest.unordered[a])
                ):
                    inside = [cells >> i & 1 for i in range(len(self.cells[a]))]
                    within = sum(leaf for leaf, needed in needs if not needed & ~cells)
                    m.leaf_in_cells.add(within <= self._by_cell(a, inside))

    def _add_clauses(self) -> None:
        """The target, rules and cuts. Of several inequalities, `case` picks one that must hold."""
        m, clauses = self.model, self.problem.clauses
        keys = [
            (f"{clause.name} [{q}]", i)
            for q, clause in enumerate(clauses)
            for i in range(len(clause.terms))
        ]
        m.case = pyo.Var([key for key in keys if (key[0], 1) in keys], domain=pyo.Binary)
        m.requirement, m.some_case = pyo.Constraint(keys), pyo.ConstraintList()
        for q, clause in enumerate(clauses):
            name = f"{clause.name} [{q}]"
            if len(clause.terms) == 1:
                m.requirement[name, 0] = self._holds(clause.terms[0])
                continue
            m.some_case.add(sum(m.case[name, i] for i in range(len(clause.terms))) >= 1)
            for i, term in enumerate(clause.terms):
                m.requirement[name, i] = self._holds(term, unless=1 - m.case[name, i])

    def _holds(self, term: Term, unless: Any = 0) -> Any:
        """term ≥ -M · unless, scaled so that HiGHS's absolute tolerances suit it."""
        least = greatest = term.constant
        for cells in self.cells:
            ends = term.table[cells] + term.slope[cells] * np.array(
                [self.first[cells], self.last[cells]]
            )
            least, greatest = least + ends.min(), greatest + ends.max()
        if term.trees is not None:
            least += float(term.trees @ self.settled)
            greatest += float(term.trees @ self.settled)
            for leaves in self.choices.values():
                values = self.problem.forest.values[[leaf.node for leaf in leaves]] @ term.trees
                least, greatest = least + values.min(), greatest + values.max()
        if least >= 0:
            return pyo.Constraint.Feasible
        spread = greatest - least
        scale = 1 / min(max(spread, 1e-9), max(1.0, spread / 1e5))
        if greatest < -1e-6 / scale:  # it cannot hold; say so without a huge coefficient
            return self.model.zero + unless >= 1
        return scale * (self._sum(term) - float(least) * unless) + self.model.zero >= 0

    def _sum(self, term: Term) -> Any:
        m = self.model
        parts = [term.constant]
        for a, j in enumerate(self.names):
            parts.append(self._by_cell(a, term.table[self.cells[a]]))
            slopes = [float(term.slope[run[0]]) for run in self.runs[a]]
            parts += [slope * m.run[j, r] for r, slope in enumerate(slopes) if slope]
        if term.trees is not None:
            parts.append(float(term.trees @ self.settled))
            for t, leaves in self.choices.items():
                values = (
                    self.problem.forest.values[[leaf.node for leaf in leaves]] @ term.trees
                ).tolist()
                parts += [value * m.leaf[t, i] for i, value in enumerate(values) if value]
        return pyo.quicksum(parts)

    def _by_cell(self, a: int, values: Any) -> Any:
        """Σ_c values[c] · inside[c], as Σ_c (values[c] - values[c - 1]) · past[c]."""
        rises = np.diff(np.asarray(values, dtype=float), prepend=0.0)
        return pyo.quicksum(
            float(rises[i]) * self.past[a][i] for i in np.flatnonzero(rises).tolist()
        )


def _sets(needs: set[int], everything: int, unordered: bool) -> Iterable[int]:
    """The sets of cells to constrain: each need itself, or on an ordered axis its two half-lines."""
    if unordered:
        return needs
    up_to = {(1 << cells.bit_length()) - 1 for cells in needs}
    from_on = {everything & -(cells & -cells) for cells in needs}
    return (up_to | from_on) - {everything}
