"""SP-LIME: the few explanations that together show most of what the model uses.

Algorithm 2 of Ribeiro, Singh and Guestrin 2016.
"""

import math
from array import array
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.checks import check_count, check_positive
from cfsolve.errors import DataError, UsageError
from cfsolve.lime.explanation import Explanation, ImageExplanation
from cfsolve.lime.picture import Picture
from cfsolve.lime.summary import WeightTable
from cfsolve.result import json_value

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Weights: TypeAlias = Explanation | pd.Series | Mapping[Hashable, float]
Explanations: TypeAlias = Mapping[Any, Weights] | Iterable[Explanation] | pd.DataFrame

NO_SHARED_FEATURES = (
    "A pick needs features that explanations share, and images have none: segment 3 of one image "
    "has nothing to do with segment 3 of another. If yours do mean the same in every image, pass "
    "{id: explanation.weights}."
)


@dataclass(frozen=True, eq=False, repr=False)
class Pick(Picture):
    """The chosen explanations and what they cover."""

    chosen: list[Hashable]  # the caller's own ids, the most telling first
    coverage: float  # the summed importance of the features that they use
    greedy_coverage: float  # what the greedy pick reaches
    bound: float  # no pick within the budget covers more
    optimal: bool  # whether this one is shown to be the best
    importance: pd.Series  # I_j = sqrt(Σ_i |W_ij|) for each feature in use, largest first
    matrix: pd.DataFrame  # the chosen rows of W, over the features that they use
    candidates: int  # how many explanations there were to choose from

    @property
    def share(self) -> float:
        """The coverage as a fraction of all importance."""
        total = float(self.importance.sum())
        return min(self.coverage / total, 1.0) if total else 1.0

    def to_dict(self) -> dict[str, Any]:
        """The pick in plain JSON types."""
        return {
            "chosen": json_value(self.chosen),
            "coverage": self.coverage,
            "share": self.share,
            "greedy_coverage": self.greedy_coverage,
            "bound": self.bound,
            "optimal": self.optimal,
            "candidates": self.candidates,
            "weights": [
                {str(feature): weight for feature, weight in row.items() if weight}
                for _, row in self.matrix.iterrows()
            ],
        }

    def _summary(self) -> WeightTable:
        title = (
            f"{len(self.chosen):,} of {self.candidates:,} explanations cover "
            f"{math.floor(self.share * 1000 + 1e-6) / 10:g}% of the features' importance"
        )
        importance = self.importance.reindex(self.matrix.columns)
        return WeightTable(title, [_coverage_note(self)], self.matrix, importance)


def _coverage_note(picked: Pick) -> str:
    reached = f"Coverage {picked.coverage:,.5g}"
    if picked.coverage > picked.greedy_coverage:
        short = 1 - picked.greedy_coverage / picked.coverage
        reached += f"; the greedy pick reaches {picked.greedy_coverage:,.5g}, {short:.2%} less"
    elif picked.optimal:
        reached += ", which the greedy pick reaches"
    if picked.optimal:
        return f"{reached}. No pick of this size covers more."
    return f"{reached}. Not shown to be the best: no pick covers more than {picked.bound:,.5g}."


def pick(
    explanations: Explanations, budget: int = 5, exact: bool = False, *, time_limit: float = 60
) -> Pick:
    """Choose `budget` explanations whose features have the most importance between them.

    `explanations` maps ids to explanations or to plain weights; or is what `explain_many` returns;
    or is a DataFrame of weights with one row an instance. The greedy pick reaches at least 1 − 1/e
    of the best coverage. `exact=True` gives HiGHS `time_limit` seconds to find the best.
    """
    check_count("budget", budget, 1)
    check_positive("time_limit", time_limit)
    ids, features, weights = _weight_matrix(explanations)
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
            weights[chosen][:, shown].toarray(), _index(chosen_ids), features[shown]
        ),
        candidates=len(ids),
    )


def _greedy(uses: "csr_array", importance: Floats, budget: int) -> tuple[list[int], float]:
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
    uses: "csr_array", importance: Floats, budget: int, time_limit: float
) -> tuple[list[int], bool, float]:
    from cfsolve.milp.coverage import best_cover

    # Rows that use the same features are the same to the program; the first stands for all.
    first_rows: dict[tuple[int, ...], int] = {}
    for row, features in enumerate(np.split(uses.indices, uses.indptr[1:-1])):
        first_rows.setdefault(tuple(sorted(features.tolist())), row)
    cover = best_cover(list(first_rows), importance, budget, time_limit)
    rows = list(first_rows.values())
    return [rows[place] for place in cover.chosen], cover.optimal, cover.bound


def _weight_matrix(explanations: Explanations) -> tuple[list[Hashable], pd.Index, "csr_array"]:
    """The ids, the features, and W as a sparse matrix. A gap is a weight of 0."""
    from scipy.sparse import csr_array

    try:
        if isinstance(explanations, pd.DataFrame):
            ids, features = explanations.index.tolist(), explanations.columns
            weights = csr_array(explanations.to_numpy(dtype=float, na_value=0.0))
        else:
            ids, features, parts = _stack(explanations)
            weights = csr_array(parts, shape=(len(ids), len(features)))
    except (TypeError, ValueError) as fault:
        raise DataError(
            f"Cannot read the weights ({fault}). Give a dict from ids to explanations or to Series "
            "of numbers, a list of explanations, or a DataFrame of numbers."
        ) from fault
    if not ids:
        raise DataError("There are no explanations to pick from. Give at least one.")
    if len(set(ids)) < len(ids):
        repeated, count = Counter(ids).most_common(1)[0]
        raise DataError(f"{count} explanations have the id {repeated!r}. Give each its own.")
    if np.isinf(weights.data).any():
        raise DataError("A weight is infinite. Give finite numbers.")
    weights.data[np.isnan(weights.data)] = 0
    weights.sum_duplicates()
    weights.eliminate_zeros()
    return ids, features, weights


def _stack(explanations: Any) -> tuple[list[Hashable], pd.Index, tuple[Any, Any, Any]]:
    """Read one explanation at a time into flat arrays, so that none has to be kept."""
    keyed = isinstance(explanations, Mapping | pd.Series)
    ids: list[Hashable] = []
    numbers: dict[Hashable, int] = {}
    values, columns, ends = array("d"), array("q"), array("q", [0])
    for key, each in explanations.items() if keyed else enumerate(explanations):
        if isinstance(each, ImageExplanation):
            raise UsageError(NO_SHARED_FEATURES)
        if isinstance(each, Explanation):
            key = key if keyed or each.id is None else each.id
            names = [term.feature for term in each.terms]
            values.extend([term.weight for term in each.terms])
        elif isinstance(each, pd.Series):
            names = each.index.tolist()
            values.extend(each.to_numpy(dtype=float, na_value=0.0).tolist())
        elif isinstance(each, Mapping):
            names = list(each)
            values.extend(each.values())
        else:
            raise TypeError(f"{key!r} is a {type(each).__name__}")
        ids.append(key)
        columns.extend([numbers.setdefault(name, len(numbers)) for name in names])
        ends.append(len(columns))
    return ids, _index(list(numbers)), (np.array(values), np.array(columns), np.array(ends))


def _index(labels: list[Hashable]) -> pd.Index:
    return pd.Index(labels, dtype=object, tupleize_cols=False).infer_objects()
