"""SP-LIME: the few explanations that together show most of what the model uses.

Algorithm 2 of Ribeiro, Singh and Guestrin 2016.
"""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.checks import check_count, check_positive
from cfsolve.lime.candidates import Explanations, index_of, weight_matrix
from cfsolve.lime.picked import Pick

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def pick(
    explanations: Explanations, budget: int = 5, exact: bool = False, *, time_limit: float = 60
) -> Pick:
    """Choose `budget` explanations whose features have the most importance between them.

    `explanations` maps ids to explanations or to plain weights; or is what `explain_many` returns;
    or is a DataFrame of weights with one row an instance. The greedy pick reaches at least 1 − 1/e
    of the best coverage. `exact=True` gives HiGHS `time_limit` seconds to find the best.

    Explanations of both of two classes are all turned to the second. Any other mix is refused.
    """
    check_count("budget", budget, 1)
    check_positive("time_limit", time_limit)
    ids, features, weights, explained = weight_matrix(explanations)
    importance = np.sqrt(abs(weights).sum(axis=0))
    uses = weights.astype(bool).astype(float)

    def coverage_of(rows: list[int]) -> float:
        return float(importance[np.unique(uses[rows].indices)].sum())

    chosen, bound = _greedy(uses, importance, budget)
    coverage = greedy_coverage = coverage_of(chosen)
    optimal = bound <= coverage * (1 + 1e-12)
    if exact and not optimal:
        rows, optimal, solver_bound = _exact(uses, importance, budget, time_limit)
        bound = min(bound, solver_bound)
        if rows and coverage_of(rows) > coverage * (1 + 1e-12):
            rows += [row for row in chosen if row not in rows][: len(chosen) - len(rows)]
            chosen = [rows[place] for place in _greedy(uses[rows], importance, budget)[0]]
            coverage = coverage_of(chosen)

    ranked = np.argsort(-importance, kind="stable")[: np.count_nonzero(importance)]
    shown = ranked[np.isin(ranked, uses[chosen].indices)]
    chosen_ids = [ids[row] for row in chosen]
    return Pick(
        chosen=chosen_ids,
        coverage=coverage,
        greedy_coverage=greedy_coverage,
        bound=coverage if optimal else max(bound, coverage),
        optimal=optimal,
        importance=pd.Series(importance[ranked], features[ranked], name="importance"),
        matrix=pd.DataFrame(
            weights[chosen][:, shown].toarray(), index_of(chosen_ids), features[shown]
        ),
        candidates=len(ids),
        explanations=[explained[row] for row in chosen] if explained else [],
    )


def _greedy(uses: csr_array, importance: Floats, budget: int) -> tuple[list[int], float]:
    """The rows in the order taken, and a bound on what any `budget` rows cover."""
    chosen: list[int] = []
    uncovered = importance.copy()
    covered, bound = 0.0, float(importance.sum())
    count = min(budget, uses.shape[0])
    for _ in range(count):
        gains = uses @ uncovered
        if not gains.any():  # all is covered, so the rest of the budget covers it once more
            uncovered = importance.copy()
            gains = uses @ uncovered
        gains[chosen] = 0
        # Coverage is submodular: no rows add more together than they would each alone.
        bound = min(bound, covered + float(np.partition(gains, -count)[-count:].sum()))
        gains[chosen] = -1
        row = int(gains.argmax())
        chosen.append(row)
        covered += float(gains[row])
        uncovered[uses.indices[uses.indptr[row] : uses.indptr[row + 1]]] = 0
    return chosen, bound


def _exact(
    uses: csr_array, importance: Floats, budget: int, time_limit: float
) -> tuple[list[int], bool, float]:
    from cfsolve.milp.coverage import best_cover

    # Rows that use the same features are the same to the program; the first stands for all.
    first_rows: dict[tuple[int, ...], int] = {}
    for row, features in enumerate(np.split(uses.indices, uses.indptr[1:-1])):
        first_rows.setdefault(tuple(sorted(features.tolist())), row)
    cover = best_cover(list(first_rows), importance, budget, time_limit)
    rows = list(first_rows.values())
    return [rows[place] for place in cover.chosen], cover.optimal, cover.bound
