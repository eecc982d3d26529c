"""A model as one formula over raw features. Nothing downstream knows about a library.

    score_k(x) = constant_k + Σ_j slopes[k, j] · x_j + Σ_j tables[k, cell_j(x_j)]
                 + Σ curves + Σ trees

A regressor or a binary classifier has one score; a multiclass model has one for each class,
and an average of probabilities has one for each member.
Features are the columns of the model's Schema, and `x` is an encoded row. After them come the
columns that the model's own steps derive from those, if any.

Each feature is cut into *cells*. A number x is in cell `searchsorted(cuts[j], x)`, so a cut is the
last float64 of its cell. A category's cell is its level. One more cell, the last, holds the gap.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.models.derived import REACH, Beyond, Derived

WALKED = 20_000  # pairs of a row and a tree at a time, which fit in the processor's cache


@dataclass(frozen=True, eq=False)
class Trees:
    """The nodes of all trees, flat. Children come after their parent.

    A split with `subset < 0` sends a cell left if `cell <= cut`, and a gap if `gap_left`.
    Otherwise it sends a cell, the gap's included, left if `subsets[subset + cell]`.
    """

    roots: Ints
    feature: Ints  # -1 at a leaf
    cut: Ints
    gap_left: Bools
    subset: Ints
    subsets: Bools
    left: Ints
    right: Ints
    value: Floats  # (nodes, scores); read at leaves only

    def goes_left(self, nodes: Ints, cells: Ints, is_gap: Bools) -> Bools:
        """Whether each split sends the matching cell of its feature to the left."""
        left = np.where(is_gap, self.gap_left[nodes], cells <= self.cut[nodes])
        listed = self.subset[nodes] >= 0
        left[listed] = self.subsets[self.subset[nodes[listed]] + cells[listed]]
        return left

    def leaves(self, cells: Ints, is_gap: Bools) -> Ints:
        """The leaf that each row reaches in each tree, as (rows, trees)."""
        nodes = np.empty((len(cells), len(self.roots)), dtype=np.int64)
        rows = max(1, WALKED // max(1, len(self.roots)))
        for part in (slice(begin, begin + rows) for begin in range(0, len(cells), rows)):
            nodes[part] = self._walk(cells[part], is_gap[part]).reshape(nodes[part].shape)
        return nodes

    @cached_property
    def _steps(self) -> tuple[Ints, Ints, bool]:
        """Each node's column, where a feature has one for gaps that go right and one for left;
        its two children, which for a leaf are itself; and whether any split is on a subset."""
        is_leaf, own = self.feature < 0, np.arange(len(self.feature))
        children = np.where(is_leaf, own, [self.left, self.right]).T.ravel()
        has_subsets = bool((self.subset[~is_leaf] >= 0).any())
        return np.where(is_leaf, 0, 2 * self.feature + self.gap_left), children, has_subsets

    def _walk(self, cells: Ints, is_gap: Bools) -> Ints:
        column, children, has_subsets = self._steps
        values = np.where(is_gap[..., None], [2**62, -(2**62)], cells[..., None]).ravel()
        nodes, moving = np.tile(self.roots, len(cells)), np.arange(len(cells) * len(self.roots))
        at, row = nodes, np.repeat(np.arange(len(cells)) * 2 * cells.shape[1], len(self.roots))
        while at.size:
            for _ in range(3):  # setting aside those that have arrived costs as much as a step
                place = row + column.take(at)
                goes_right = values.take(place) > self.cut.take(at)
                if has_subsets:
                    i = np.flatnonzero((self.subset[at] >= 0) & (self.feature[at] >= 0))
                    goes_right[i] = ~self.subsets[self.subset[at[i]] + cells.take(place[i] // 2)]
                at = children.take(2 * at + goes_right)
            nodes[moving] = at
            going = np.flatnonzero(self.feature.take(at) >= 0)
            moving, at, row = moving.take(going), at.take(going), row.take(going)
        return nodes


@dataclass(frozen=True, eq=False)
class Curve:
    """A smooth term of one number: `parts(x) @ weights`. It is 0 at a gap, which `tables` holds."""

    feature: int
    parts: Callable[[Floats], Floats]  # (n,) -> (n, parts), through the real transformer
    weights: Floats  # (parts, scores)
    turns: Floats  # between these values of x, every part is monotone


@dataclass(frozen=True, eq=False)
class Link:
    """From scores, shaped (n, scores), to what the model reports.

    - "monotone": one score. Each output, and the decision, rises or falls with it; the decision
      only to within `precision` of the output, unless `scores_decide`.
    - "linear": outputs are the scores times one positive factor; the largest wins.
    - "softmax": outputs are `exp(scores)`, normalized; the largest score wins.
    - "shares": outputs are `shares(scores)`, normalized, where column k is a monotone function of
      score k alone. The largest score wins if `scores_decide`, and else the largest share.
    - "mean": two classes, and one score for each member of an average. Column k of `shares` is
      member k's weight times its probability, and is monotone in score k. See Mean.
    """

    kind: Literal["monotone", "linear", "softmax", "shares", "mean"]
    outputs: Callable[[Floats], Floats]  # as Model.outputs
    decide: Callable[[Floats], Ints] | None  # as Model.decide; None for a regressor
    precision: float = 1e-15  # the model's relative rounding error in computing an output
    shares: Callable[[Floats], Floats] | None = None
    scores_decide: bool = True
    # `outputs` without a target's snap to its end quantiles, which stored fingerprints leave out.
    unsnapped: Callable[[Floats], Floats] | None = None
    mean: Mean | None = None


@dataclass(frozen=True, eq=False)
class Mean:
    """How the shares of an average's members become what the model reports."""

    weights: Floats  # share k lies within 0..weights[k]
    outer: Link  # a monotone link, whose one score is the sum of the shares
    rounding: float  # the model's own sum is within this of ours


@dataclass(frozen=True, eq=False)
class Score:
    """What a reader makes of a model."""

    cuts: tuple[Floats, ...]  # sorted and finite; a category with n levels has 0, 1, ..., n - 2
    low: Floats  # the model accepts a number only within low..high (Box-Cox: above 0)
    high: Floats
    constant: Floats  # (scores,)
    slopes: Floats  # (scores, features); 0 for a category, and not applied to a gap
    tables: Floats  # (scores, all cells); feature j's cells start at `first_cell[j]`
    curves: tuple[Curve, ...]
    trees: Trees
    link: Link
    # The model's own arithmetic gives each score within
    #     rounding + term_rounding · Σ_j |slopes[k, j] · x_j|
    # of this formula's exact value.
    rounding: float
    term_rounding: float
    # True if the score is only a sum of leaves, and `link` is the model bit for bit wherever those
    # leaves are whole numbers. Votes of pure leaves then tie exactly, with no doubt about rounding.
    counts_votes: bool = False
    # The model's precision follows some columns' dtypes. The formula holds only while each of
    # these features has a value that its dtype holds, and each of those has no gap.
    dtype_bound: tuple[int, ...] = ()
    gap_bound: tuple[int, ...] = ()
    derived: tuple[Derived, ...] = ()  # the last features

    @cached_property
    def first_cell(self) -> Ints:
        return np.cumsum([0, *(len(cuts) + 2 for cuts in self.cuts)])

    @property
    def first_derived(self) -> int:
        return len(self.cuts) - len(self.derived)

    def extended(self, rows: Floats) -> Floats:
        """Encoded rows with their derived columns."""
        if rows.shape[1] == len(self.cuts):
            return rows
        return np.column_stack([rows, *(d.values(rows).clip(-REACH, REACH) for d in self.derived)])

    def has_derived(self, rows: Floats, what: Beyond) -> Bools:
        """Whether each encoded row has a derived value that is "rejected", or "unread"."""
        found = np.zeros(len(rows), dtype=bool)
        for j, each in enumerate(self.derived, self.first_derived):
            values = each.values(rows)
            found |= (values < self.low[j]) & (each.beyond[0] == what)
            found |= (values > self.high[j]) & (each.beyond[1] == what)
            found |= np.isnan(values) & (what == "rejected" and not each.takes_gap)
        return found

    def cells(self, rows: Floats) -> Ints:
        """The cell of each value of encoded rows."""
        rows = self.extended(rows)
        cells = np.empty(rows.shape, dtype=np.int64)
        for j, cuts in enumerate(self.cuts):
            cells[:, j] = np.searchsorted(cuts, rows[:, j]) + np.isnan(rows[:, j])
        return cells

    def __call__(self, rows: Floats) -> Floats:
        """The scores of encoded rows, as (n, scores)."""
        rows = self.extended(rows)
        cells, is_gap = self.cells(rows), np.isnan(rows)
        scores = self.constant + np.where(is_gap, 0.0, rows) @ self.slopes.T
        scores += self.tables.T[cells + self.first_cell[:-1]].sum(axis=1)
        for curve in self.curves:
            present = ~is_gap[:, curve.feature]
            if present.any():
                scores[present] += curve.parts(rows[present, curve.feature]) @ curve.weights
        return scores + self.trees.value[self.trees.leaves(cells, is_gap)].sum(axis=1)
