"""SP-LIME's pick as an integer program: weighted maximum coverage.

Equations 3 and 4 of Ribeiro, Singh and Guestrin 2016.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import pyomo.environ as pyo

from cfsolve.arrays import Floats
from cfsolve.milp.highs import solve


@dataclass(frozen=True)
class Cover:
    """The best choice that was found."""

    chosen: list[int]  # empty if time ran out before any was found
    optimal: bool
    bound: float  # no choice covers more


def coverage_model(
    uses: Sequence[Sequence[int]], importance: Floats, budget: int
) -> pyo.ConcreteModel:
    """Choose instances so that the features they use matter most. Instance i uses `uses[i]`."""
    users = defaultdict(list)
    for i, features in enumerate(uses):
        for j in features:
            users[j].append(i)

    model = pyo.ConcreteModel("submodular pick")
    model.instances = pyo.Set(initialize=range(len(uses)))
    model.features = pyo.Set(initialize=sorted(users))
    model.chosen = pyo.Var(model.instances, domain=pyo.Binary)
    # Maximizing drives each of these to 0 or 1, so they need not be declared binary.
    model.covered = pyo.Var(model.features, bounds=(0, 1))

    # max Σ_j I_j · covered_j
    model.coverage = pyo.Objective(
        expr=sum(importance[j] * model.covered[j] for j in model.features), sense=pyo.maximize
    )
    # covered_j ≤ Σ_{i: W_ij ≠ 0} chosen_i
    model.needs_an_instance = pyo.Constraint(
        model.features, rule=lambda m, j: m.covered[j] <= sum(m.chosen[i] for i in users[j])
    )
    # Σ_i chosen_i ≤ B
    model.budget = pyo.Constraint(expr=sum(model.chosen.values()) <= budget)
    return model


def best_cover(
    uses: Sequence[Sequence[int]], importance: Floats, budget: int, time_limit: float
) -> Cover:
    # HiGHS's tolerances are absolute, so the largest importance is brought to a fixed size.
    unit = float(importance.max()) / 100
    model = coverage_model(uses, importance / unit, budget)
    solved = solve(model, time_limit)
    chosen = [i for i in model.instances if solved.found and model.chosen[i].value > 0.5]
    return Cover(chosen, solved.status == "optimal", solved.bound * unit)
