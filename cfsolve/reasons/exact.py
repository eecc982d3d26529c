"""Exact Shapley values of a Score, averaged over reference rows."""

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.models.score import Score
from cfsolve.problem.domain import Domain
from cfsolve.reasons.paths import Paths, spans
from cfsolve.reasons.patterns import PatternTables, widest_tabled
from cfsolve.reasons.walks import Walks

NOISE = 2.0**-44  # of the largest leaf: what terms that cancel may leave behind


def why_not_one_sum(domain: Domain) -> str:
    """Why the model's score is not one sum of terms and trees over raw columns; empty if it is."""
    if not domain.is_read:
        return domain.unread
    if domain.score.link.kind != "monotone" or len(domain.score.constant) > 1:
        return "The model has several scores, and its output depends on them all."
    if domain.score.derived:
        return "The model's own steps derive columns, so it is not one sum over the raw ones."
    return ""


class ExactShapley:
    def __init__(self, score: Score, reference: Floats) -> None:
        self._score, trees = score, score.trees
        parts = spans(len(reference), 4096)
        total = sum(_terms(score, reference[part]).sum(axis=0) for part in parts)
        self._mean = total / len(reference)
        paths = Paths.of(trees)
        leaves = np.flatnonzero((trees.feature < 0) & (paths.width > 0) & (trees.value[:, 0] != 0))
        is_narrow = paths.width[leaves] <= widest_tabled(paths.width[leaves])
        self._parts = [
            method(score, paths, own, reference)
            for method, own in ((PatternTables, leaves[is_narrow]), (Walks, leaves[~is_narrow]))
            if len(own)
        ]
        self.walks = not is_narrow.all()  # a row's time then grows with the reference
        self._noise = NOISE * (np.abs(trees.value).max(initial=0) + np.abs(self._mean))

    def __call__(self, rows: Floats) -> Floats:
        """Each feature's contribution, as (rows, features)."""
        contributions = _terms(self._score, rows) - self._mean
        for part in self._parts:
            part.add_to(contributions, rows)
        # Rounding must not make a reason of a factor that played no part.
        return np.where(np.abs(contributions) > self._noise, contributions, 0.0)


def _terms(score: Score, rows: Floats) -> Floats:
    """The part of the score that each feature gives on its own."""
    is_gap = np.isnan(rows)
    terms = np.where(is_gap, 0.0, rows) * score.slopes[0]
    if score.tables.any():
        terms += score.tables[0, score.cells(rows) + score.first_cell[:-1]]
    for curve in score.curves:
        j, present = curve.feature, ~is_gap[:, curve.feature]
        terms[present, j] += curve.parts(rows[present, j]) @ curve.weights[:, 0]
    return terms
