"""What a reader returns: a final estimator in terms of the columns that it is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.models.links import HALF_ULP, Response
from cfsolve.tables.containers import backend_of, from_backend


def numbers(table: Any, columns: Sequence[int]) -> Floats:
    """Some columns of a DataFrame, array or sparse matrix, as dense float64."""
    table = from_backend(table) if backend_of(table) else table
    if isinstance(table, pd.DataFrame):
        return table.iloc[:, list(columns)].to_numpy(dtype=float, na_value=np.nan)
    if hasattr(table, "tocsr"):
        return table.tocsr()[:, columns].toarray().astype(float)
    chosen = np.asarray(table)[:, columns]
    return (np.where(pd.isna(chosen), np.nan, chosen) if chosen.dtype == object else chosen).astype(
        float
    )


def numbers_and_codes(table: Any, columns: Sequence[int], labels: dict[int, Any]) -> Floats:
    """As `numbers`, with each pandas category as its place among the booster's own `labels`."""
    if isinstance(table, pd.DataFrame):
        table = table.copy(deep=False)
        for i in columns:
            if isinstance(table.dtypes.iloc[i], pd.CategoricalDtype):
                values = table.iloc[:, i].cat
                codes = values.set_categories(labels.get(i) or values.categories).cat.codes
                table.isetitem(i, codes.where(codes >= 0).to_numpy(dtype=float))
    return numbers(table, columns)


@dataclass(frozen=True, eq=False)
class Nodes:
    """The nodes of all trees, tree after tree, with children after their parent.

    A value goes left if it is at most `threshold`, compared in float64, and NaN if `gap_left`.
    A split that is a key of `listed` sends exactly those category codes to the side `listed_left`.
    """

    roots: Ints
    column: Ints  # -1 at a leaf
    threshold: Floats
    gap_left: Bools
    left: Ints
    right: Ints
    value: Floats  # (nodes, scores); 0 at a split
    listed: dict[int, Ints] = field(default_factory=dict)
    listed_left: bool = True

    @classmethod
    def join(
        cls, sizes: Any, *, column: Any, left: Any, right: Any, value: Any, **others: Any
    ) -> Nodes:
        """From flat arrays in which children count from their own tree's root."""
        roots = np.cumsum([0, *sizes], dtype=np.int64)[:-1]
        is_split, first = column >= 0, np.repeat(roots, sizes)
        return cls(
            roots=roots,
            column=np.where(is_split, column, -1).astype(np.int64),
            left=np.where(is_split, left + first, -1),
            right=np.where(is_split, right + first, -1),
            value=np.where(is_split[:, None], 0.0, value),
            **others,
        )

    @classmethod
    def none(cls, scores: int) -> Nodes:
        empty = np.zeros(0, dtype=np.int64)
        return cls(empty, empty, np.zeros(0), empty > 0, empty, empty, np.zeros((0, scores)))

    def from_the_roots(self) -> Nodes:
        """Only the nodes that can be reached, each tree's level by level."""
        levels = [self.roots]
        while (splits := levels[-1][self.column[levels[-1]] >= 0]).size:
            levels.append(np.column_stack([self.left[splits], self.right[splits]]).ravel())
        kept = np.concatenate(levels)
        kept = kept[np.argsort(np.searchsorted(self.roots, kept, "right"), kind="stable")]
        place = np.full(len(self.column) + 1, -1)  # the last stands for "no child"
        place[kept] = np.arange(len(kept))
        listed = {
            int(place[node]): codes for node, codes in self.listed.items() if place[node] >= 0
        }
        return Nodes(
            place[self.roots],
            self.column[kept],
            self.threshold[kept],
            self.gap_left[kept],
            place[self.left[kept]],
            place[self.right[kept]],
            self.value[kept],
            listed,
            self.listed_left,
        )

    def extremes(self) -> tuple[Floats, Floats]:
        """The lowest and the highest leaf of each tree, as (trees, scores)."""
        leaves = np.where(self.column[:, None] < 0, self.value, np.nan)
        return np.fmin.reduceat(leaves, self.roots), np.fmax.reduceat(leaves, self.roots)

    def sum_rounding(self, start: Floats, half_ulp: float = HALF_ULP) -> float:
        """The most that adding the trees to `start` in order can be off by.

        Each addition errs by at most half an ulp of the largest sum that is possible by then.
        """
        low, high = self.extremes()
        reach = np.maximum(np.abs(start + low.cumsum(axis=0)), np.abs(start + high.cumsum(axis=0)))
        # The errors so far may lift a sum over a power of two.
        reach += half_ulp * 2 * reach.cumsum(axis=0)
        errors = half_ulp * 2.0 ** (np.frexp(reach)[1] - 1)
        return float((errors * ((low != 0) | (high != 0))).sum(axis=0).max())


@dataclass(frozen=True, eq=False)
class Lookup:
    """A term that depends on a few columns in any way.

    `edges` has, for each of them, the last value of each range over which the term is constant; or
    None for a category's code, which is NaN only where the model fails.
    """

    edges: dict[int, Floats | None]
    table: Callable[[list[Floats]], Floats]  # values of each column -> (n₁, n₂, ..., scores)


@dataclass(frozen=True, eq=False)
class Reading:
    """scores = constant + one of: weights @ columns, the leaves of `nodes`, the `lookups`."""

    response: Response
    constant: Floats
    weights: Floats | None = None  # (scores, columns)
    nodes: Nodes | None = None
    rounding: float = 0.0  # that of `weights @ columns` is added later
    half_ulp: float = HALF_ULP  # of the arithmetic in `weights @ columns`
    weight_sizes: Floats | None = None  # what its rounding grows with, if more than |weights|
    counts_votes: bool = False
    # The values that the estimator sees in some columns of its table, with NaN for a gap.
    view: Callable[[Any, Sequence[int]], Floats] = numbers
    # By column, the closed ranges in which `view` may give NaN.
    holes: dict[int, list[tuple[float, float]]] = field(default_factory=dict)
    # Columns that `view` derives from a category, and the column of the table behind each.
    derived: dict[int, int] = field(default_factory=dict)
    lookups: Sequence[Lookup] = ()


def by_class(leaves: Floats, classes: Ints, scores: int) -> Floats:
    """Node values that each add to one score, as (nodes, scores)."""
    value = np.zeros((len(leaves), scores))
    value[np.arange(len(leaves)), classes] = leaves
    return value


def last_float64(thresholds: Any) -> Floats:
    """The last float64 whose float32 is at most each threshold."""
    with np.errstate(over="ignore", invalid="ignore"):
        near = np.asarray(thresholds).astype(np.float32)
        last = np.where(near > thresholds, np.nextafter(near, np.float32(-np.inf)), near)
        middle = (last.astype(float) + np.nextafter(last, np.float32(np.inf))) / 2
        return np.where(middle.astype(np.float32) > last, np.nextafter(middle, -np.inf), middle)
