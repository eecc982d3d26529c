"""A row's Problem as a Pyomo model.

Feature j moves `steps[j]` places along its grid, which is cut into cells c.

    past[j, c]    1 if feature j lies in cell c or beyond
    inside[j, c]  past[j, c] - past[j, c + 1]: 1 if it lies in cell c
    run[j, r]     steps[j] if that lies in run r (down or up, as a rule), else 0
    changed[j]    1 if steps[j] ≠ 0
    leaf[t, l]    1 if tree t ends in leaf l

A formula's axis has no grid, and so no `steps`. Within its cell it lies anywhere:

    share[j, c]   how far along cell c, from 0 to 1; 0 if it lies in another
    rounded[j, c] the same in whole positions, where each of those is one rounded value
"""

import itertools
import math
from functools import cache
from typing import Any

import numpy as np
import pyomo.environ as pyo

from cfsolve.arrays import Floats
from cfsolve.clock import Clock
from cfsolve.milp.pruning import Leaf, Pruning
from cfsolve.problem.features import Axis, Number
from cfsolve.problem.problem import BUDGET_TOLERANCE, TIE, Problem, Term
from cfsolve.problem.ties.axis import POSITIONS

# A formula's two rows leave a sliver between them, in which HiGHS can miss a solution.
TIE_SLACK = 1e-6


class Program:
    """Builds `model`, and reads a point back from its solution.

    Raises TimeoutError if the clock runs out first.
    """

    def __init__(self, problem: Problem, clock: Clock | None = None) -> None:
        self.problem, self.open = problem, Pruning(problem)
        self._clock = clock or Clock(math.inf)
        names = (axis.name for axis in problem.axes)
        self.names = [name if isinstance(name, str | int) else str(name) for name in names]
        self.model = m = pyo.ConcreteModel("recourse")
        # Pyomo rejects a constraint with no variable, as one on fixed features would be.
        m.zero = pyo.Var(bounds=(0, 0))
        self._add_moves()
        for name, value in problem.values.items():
            m.value[name] = self._sum(value)
        self._add_cost()
        self._add_trees()
        self._add_clauses()
        objective = problem.objective
        m.objective = pyo.Objective(
            expr=m.cost if objective is None else self._sum(objective) / problem.unit
        )
        if objective is not None and problem.cutoff < math.inf:
            m.cutoff = pyo.Constraint(expr=self._holds(-objective + problem.cutoff))

    def point(self) -> Floats:
        """Whole numbers, but on the axes of formulas."""
        positions = [self.model.steps[name].value for name in self.model.features]
        for a in range(len(positions), len(self.names)):
            place = sum(each.value or 0 for each in self.past[a][1:])
            cell, share = self.open.cells[a][place], self.shares[a].get(place)
            first, last = self.open.first[cell], self.open.last[cell]
            positions.append(
                first + (last - first) * np.clip(getattr(share, "value", 0) or 0, 0, 1)
            )
        return np.array(positions, dtype=float)

    def _mind_clock(self) -> None:
        if self._clock.left <= 0:
            raise TimeoutError

    def _add_moves(self) -> None:
        m, first, last = self.model, self.open.first, self.open.last
        count = sum(isinstance(axis, Axis) for axis in self.problem.axes)
        m.features = pyo.Set(initialize=self.names[:count])
        m.share = pyo.Var(pyo.Any, dense=False, bounds=(0, 1))
        m.rounded = pyo.Var(pyo.Any, dense=False, domain=pyo.NonNegativeIntegers)
        m.steps = pyo.Var(m.features, domain=pyo.Integers)
        m.past = pyo.Var(pyo.Any, dense=False, domain=pyo.Binary)
        m.run = pyo.Var(pyo.Any, dense=False, domain=pyo.Integers)
        m.value = pyo.Expression(pyo.Any)
        m.cell_order, m.run_in_cell, m.steps_of_runs = (pyo.ConstraintList() for _ in range(3))
        self.past: list[list[Any]] = []
        self.shares: dict[int, dict[int, Any]] = {}
        for a, (j, axis) in enumerate(zip(self.names, self.problem.axes, strict=True)):
            cells, runs = self.open.cells[a], self.open.runs[a]
            self.past.append([1, *(m.past[j, c] for c in range(1, len(cells)))])
            for c in range(2, len(cells)):
                m.cell_order.add(m.past[j, c] <= m.past[j, c - 1])
            if not isinstance(axis, Axis):
                wide = np.flatnonzero(last[cells] > first[cells]).tolist()
                self.shares[a] = {c: m.share[j, c] for c in wide}
                for c, share in self.shares[a].items():
                    if (width := int(last[cells[c]] - first[cells[c]])) < POSITIONS - 1:
                        m.run_in_cell.add(width * share == m.rounded[j, c])
                    m.run_in_cell.add(share <= self.past[a][c] - sum(self.past[a][c + 1 : c + 2]))
                continue
            # Σ first[c] · inside[c] ≤ run ≤ Σ last[c] · inside[c], over the run's cells
            for r, run in enumerate(runs):
                in_run = (run[0] <= cells) & (cells <= run[-1])
                m.run[j, r].bounds = min(0, int(first[run[0]])), max(0, int(last[run[-1]]))
                m.run_in_cell.add(m.run[j, r] >= self._by_cell(a, first[cells] * in_run))
                m.run_in_cell.add(m.run[j, r] <= self._by_cell(a, last[cells] * in_run))
            m.steps[j].bounds = int(first[cells[0]]), int(last[cells[-1]])
            m.steps_of_runs.add(m.steps[j] == sum(m.run[j, r] for r in range(len(runs))))
            if isinstance(axis.feature, Number):
                m.value[j] = axis.old + float(axis.feature.step) * m.steps[j]
            elif axis.feature.is_number:
                m.value[j] = self._by_cell(a, axis.values(first[cells]))

    def _add_cost(self) -> None:
        m, problem = self.model, self.problem
        m.changed = pyo.Var(pyo.Any, dense=False, domain=pyo.Binary)
        m.change_indicator = pyo.ConstraintList()
        for a, j in enumerate(self.names):
            if problem.counted[problem.cells.of(a)].any():
                # changed[j] = 1 - inside[j, the cell of "stay"]
                moved = self._by_cell(a, problem.counted[self.open.cells[a]])
                m.change_indicator.add(m.changed[j] == moved)
        m.changes = pyo.Expression(expr=sum(m.changed.values()) + m.zero)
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
        """Each tree ends in one leaf, and only in a leaf that the features' cells lead to."""
        m, forest = self.model, self.problem.forest
        m.leaf = pyo.Var(pyo.Any, dense=False, bounds=(0, 1))
        m.one_leaf, m.leaf_in_cells = pyo.ConstraintList(), pyo.ConstraintList()
        # By scenario: the trees that can end in one leaf only, and the others' leaf values.
        self.settled = np.zeros((len(self.problem.score_cells), forest.values.shape[1]))
        self.choices: list[dict[int, Floats]] = [{} for _ in self.settled]
        inside = cache(self._inside)
        is_needed = any(term.trees is not None for term in self.open.terms)
        roots = forest.trees.roots.tolist() if is_needed else ()
        for t, (s, root) in enumerate(itertools.product(range(len(self.settled)), roots)):
            self._mind_clock()
            leaves = list(self.open.leaves(root, s))
            values = forest.values[[leaf.node for leaf in leaves]]
            if len(leaves) == 1:
                self.settled[s] += values[0]
                continue
            self.choices[s][t] = values
            m.one_leaf.add(sum(m.leaf[t, i] for i in range(len(leaves))) == 1)
            # For a set S of cells:  Σ_{l that needs a subset of S} leaf[t, l] ≤ Σ_S inside[j, c]
            for a in sorted({a for leaf in leaves for a in leaf.cells}):
                needs = {i: leaf.cells[a] for i, leaf in enumerate(leaves) if a in leaf.cells}
                for cells in self._sets(a, leaves):
                    within = sum(m.leaf[t, i] for i, need in needs.items() if not need & ~cells)
                    m.leaf_in_cells.add(within <= inside(a, cells))

    def _sets(self, a: int, leaves: list[Leaf]) -> list[int]:
        """The sets S: each leaf's own, or on an ordered axis its two half-lines."""
        everything = self.open.everything[a]
        sets = {leaf.cells.get(a, everything) for leaf in leaves}
        if not self.problem.forest.unordered[a]:
            up_to = {(1 << cells.bit_length()) - 1 for cells in sets}
            sets = up_to | {everything & -(cells & -cells) for cells in sets}
        return sorted(sets - {everything})

    def _add_clauses(self) -> None:
        """The target, rules and cuts. Of several inequalities, `case` picks one that must hold."""
        m = self.model
        m.case = pyo.Var(pyo.Any, dense=False, domain=pyo.Binary)
        m.requirement, m.some_case = pyo.Constraint(pyo.Any), pyo.ConstraintList()
        for q, (name, terms) in enumerate(self.problem.clauses):
            is_tie = name.startswith(TIE)
            if len(terms) > 1:
                m.some_case.add(sum(m.case[q, i] for i in range(len(terms))) >= 1)
            for i, term in enumerate(terms):
                unless = 1 - m.case[q, i] if len(terms) > 1 else 0
                m.requirement[name, q, i] = self._holds(term, unless, TIE_SLACK * is_tie)

    def _holds(self, term: Term, unless: Any = 0, slack: float = 0.0) -> Any:
        """term ≥ -M · unless, scaled so that HiGHS's absolute tolerances suit it."""
        least, greatest = self._range(term)
        if least >= 0:
            return self.model.zero >= 0
        spread = greatest - least
        unit = min(max(spread, 1e-9), max(1.0, spread / 1e5))
        if greatest < -1e-6 * unit:  # it cannot hold; say so without a huge coefficient
            return self.model.zero + unless >= 1
        return (self._sum(term) - least * unless) / unit >= -slack

    def _range(self, term: Term) -> tuple[float, float]:
        first, last = self.open.first, self.open.last
        parts = [term.table[c] + term.slope[c] * [first[c], last[c]] for c in self.open.cells]
        if term.trees is not None:
            settled, choices = self.settled[term.scenario], self.choices[term.scenario]
            parts += [values @ term.trees for values in (settled, *choices.values())]
        least, greatest = sum(part.min() for part in parts), sum(part.max() for part in parts)
        return term.constant + float(least), term.constant + float(greatest)

    def _sum(self, term: Term) -> Any:
        m = self.model
        parts = [term.constant, m.zero]
        for a, j in enumerate(self.names):
            cells = self.open.cells[a]
            if a in self.shares:
                first, last = self.open.first[cells], self.open.last[cells]
                parts.append(self._by_cell(a, term.table[cells] + term.slope[cells] * first))
                rises = (term.slope[cells] * (last - first)).tolist()
                parts += [rises[c] * share for c, share in self.shares[a].items() if rises[c]]
                continue
            parts.append(self._by_cell(a, term.table[cells]))
            slopes = [float(term.slope[run[0]]) for run in self.open.runs[a]]
            parts += [slope * m.run[j, r] for r, slope in enumerate(slopes) if slope]
        if term.trees is not None:
            parts.append(float(self.settled[term.scenario] @ term.trees))
            for t, values in self.choices[term.scenario].items():
                by_leaf = enumerate((values @ term.trees).tolist())
                parts += [value * m.leaf[t, i] for i, value in by_leaf if value]
        return pyo.quicksum(parts)

    def _inside(self, a: int, cells: int) -> Any:
        return self._by_cell(a, [cells >> i & 1 for i in range(len(self.past[a]))])

    def _by_cell(self, a: int, values: Any) -> Any:
        """Σ_c values[c] · inside[c], as Σ_c (values[c] - values[c - 1]) · past[c]."""
        self._mind_clock()  # every part of the program comes through here, axis by axis
        rises = np.array(values, dtype=float)
        rises[1:] -= rises[:-1].copy()
        return pyo.quicksum(float(rises[c]) * self.past[a][c] for c in rises.nonzero()[0].tolist())
