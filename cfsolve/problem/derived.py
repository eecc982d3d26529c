"""The columns that a model's own steps derive, as one row's plans can move them.

They are no part of a plan: they cost nothing, and only the model limits them.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.errors import MisreadError
from cfsolve.expression import Expression, number
from cfsolve.models.derived import REACH
from cfsolve.models.score import Score, Trees
from cfsolve.problem.features import Axis, Feature
from cfsolve.problem.formulas import RowFormulas, numbers
from cfsolve.problem.pieces import OutOfReachError, Piece, Pieces, Span

GAP = 4 * REACH  # on an axis, a gap lies above every number


class RowDerived:
    """Raises MisreadError if a plan can reach a value that the reading does not cover."""

    def __init__(
        self,
        score: Score,
        features: Sequence[Feature],
        row: Floats,
        axes: Sequence[Axis],
        formulas: RowFormulas,
    ) -> None:
        self._score = score
        self.row = score.extended(row[None])[0]
        # By feature, its pieces. A constant is a value on its axis, or NaN if the model rejects it.
        self.live: dict[int, list[Piece]] = {}
        self.roots: dict[int, frozenset[int]] = {}  # the axes that move it
        self.read: set[int] = set()  # the features in those pieces
        if not score.derived:
            return
        own = [
            float(numbers(f, x)) if _is_numeric(f) else x
            for f, x in zip(features, row, strict=True)
        ]
        roots = {axis.feature.index: frozenset([a]) for a, axis in enumerate(axes)} | formulas.roots
        spans = _spans(axes, formulas, own)
        self._pieces = Pieces(spans)
        for j, derived in enumerate(score.derived, score.first_derived):
            try:
                if any(i in spans and repr(own[i]) == "-0.0" for i in derived.expression.columns()):
                    raise OutOfReachError("reads a zero that is negative")
                pieces = self._pieces.of(_fixed(derived.expression, spans, own))
                pieces = [self._as_read(j, each) for each in pieces]
            except OutOfReachError as reason:
                raise MisreadError(f"For this row, {derived.name} {reason}.") from None
            read = {i for each in pieces for x in (each.value, *each.when) for i in x.columns()}
            if read and (self._matters(j) or any(math.isnan(_constant(x)) for x in pieces)):
                self.live[j], self.roots[j] = pieces, frozenset().union(*(roots[i] for i in read))
                self.read |= read

    def limits(self, j: int) -> Span:
        return max(self._score.low[j], -REACH), min(self._score.high[j], REACH)

    def _matters(self, j: int) -> bool:
        """Whether the score reads it, and not only a later step."""
        score = self._score
        is_smooth = score.slopes[:, j].any() or any(each.feature == j for each in score.curves)
        tables = score.tables[:, score.first_cell[j] : score.first_cell[j + 1]]
        is_limited = self.limits(j) != (-REACH, REACH)
        return bool(is_smooth or is_limited or tables.any() or (score.trees.feature == j).any())

    def _as_read(self, j: int, piece: Piece) -> Piece:
        derived, (low, high) = self._score.derived[j - self._score.first_derived], self.limits(j)
        least, most = self._pieces.span(piece.value, piece.when)
        if piece.value.op != "number":  # the bounds of a ratio are infinite, but no value of it is
            least, most = max(least, -REACH), min(most, REACH)
        beyond = [derived.beyond[0]] * bool(least < low) + [derived.beyond[1]] * bool(most > high)
        if "unread" in beyond:
            raise OutOfReachError(
                "can be infinite, or outside a later step's domain, and still be scored"
            )
        if piece.value.op != "number":
            return piece
        if math.isnan(least):
            return Piece(piece.when, number(GAP if derived.takes_gap else math.nan))
        value = math.nan if "rejected" in beyond else min(max(least, low), high)
        return Piece(piece.when, number(value))


def _constant(piece: Piece) -> float:
    return piece.value.detail if piece.value.op == "number" else 0.0


def _is_numeric(feature: Feature) -> bool:
    return all(isinstance(each, int | float) for each in feature.column.levels or ())


def _spans(axes: Sequence[Axis], formulas: RowFormulas, own: list[float]) -> dict[int, Span]:
    """The least and the greatest value of each feature that can move."""
    spans: dict[int, Span] = {}
    for axis in (each for each in axes if _is_numeric(each.feature)):
        ends = [axis.low, axis.high]
        is_ordered = axis.feature.column.levels is None
        positions = np.array(ends) if is_ordered else np.arange(axis.low, axis.high + 1)
        values = numbers(axis.feature, axis.values(positions))
        spans[axis.feature.index] = float(values.min()), float(values.max())
    for j, (_, formula) in formulas.live.items():
        low, high = Pieces(spans).span(_fixed(formula, spans, own), {})
        least, most = formulas.limits(j)
        spans[j] = min(max(low, least), own[j]), max(min(high, most), own[j])
    return spans


def _fixed(expression: Expression, spans: dict[int, Span], own: list[float]) -> Expression:
    """With a number for each feature that cannot move."""
    if expression.op == "old" or (expression.op == "column" and expression.detail not in spans):
        return number(own[expression.detail])
    return replace(expression, args=tuple(_fixed(arg, spans, own) for arg in expression.args))


def with_gap_cells(score: Score, features: Sequence[int]) -> Trees:
    """The trees, with a subset at each split of these features that sends a gap to the left.

    An axis takes its gap for the last of its cells, and a threshold sends that to the right.
    """
    trees = score.trees
    subset, subsets = trees.subset.copy(), [trees.subsets]
    for j in features:
        splits = np.flatnonzero((trees.feature == j) & trees.gap_left & (trees.subset < 0))
        cuts, place = np.unique(trees.cut[splits], return_inverse=True)
        left = np.arange(len(score.cuts[j]) + 2) <= cuts[:, None]
        left[:, -1] = True
        subset[splits] = sum(map(len, subsets)) + place * left.shape[1]
        subsets.append(left.ravel())
    return replace(trees, subset=subset, subsets=np.concatenate(subsets))
