"""The local surrogate, which is additive so that it fits into the row's integer program:

    score(x) ≈ score(center) + Σ over axes of gain(x's position)

Each gain has two parts. One is the model's measured response to that move alone. The other is a
LIME fit, with a slope for each direction and a weight for each category, of what those responses
leave unexplained in the points nearby. That is where moves help or hinder each other, where a
model is flat along every single axis, and where there were no calls to spare for a move.
The fit counts in proportion to its fidelity on held-out points.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.lime.fit import fit_surrogate, kernel
from cfsolve.problem.cells import Cells
from cfsolve.problem.problem import Term
from cfsolve.recourse.blackbox.ledger import Ledger
from cfsolve.recourse.blackbox.neighborhood import Moves, between
from cfsolve.recourse.blackbox.scores import Scores
from cfsolve.recourse.blackbox.screen import Screen, row_sums

SAMPLES = 300  # the nearest points, on which LIME is fitted
WEIGHTS = 8  # the most slopes and weights that it selects
THRESHOLDS = 20
MOST_TIES = 0.05  # a model that is flat between more of the neighboring positions has steps


@dataclass(frozen=True, eq=False)
class AdditiveModel:
    screen: Screen
    center: Ints
    score: float  # at the center
    knots: Moves  # ascending; with 0 and the center's position on every driver's axis
    gain: Floats
    is_smooth: bool  # if so, gains are linear between knots; else each holds until the next

    @cached_property
    def _keys(self) -> Ints:
        return self.screen.key(*self.knots)

    @cached_property
    def inner(self) -> Ints:
        """For each knot, the next one toward position 0."""
        return np.arange(len(self.gain)) - np.sign(self.knots.position)

    @cached_property
    def _outward_slope(self) -> Floats:
        slopes, (axis, position) = np.zeros(len(self.gain)), self.knots
        if self.is_smooth:
            run = position - position[self.inner]
            rise = (self.gain - self.gain[self.inner]) * self.screen.is_number[axis]
            np.divide(rise, run, out=slopes, where=run != 0)
        return slopes

    def knot(self, axes: Ints, positions: Ints) -> Ints:
        """The knot at each position, or else the next one toward 0."""
        keys = self.screen.key(axes, positions)
        return self._keys.searchsorted(keys + (positions > 0)) - (positions > 0)

    def _line(self, axes: Ints, positions: Ints) -> tuple[Floats, Floats]:
        """The gain at each position, and its slope from there outward."""
        knot = self.knot(axes, positions)
        outer = np.clip(knot + np.sign(positions), 0, len(self.gain) - 1)
        slope = np.where(self.inner[outer] == knot, self._outward_slope[outer], 0.0)
        return self.gain[knot] + slope * (positions - self.knots.position[knot]), slope

    def gains(self, axes: Ints, positions: Ints) -> Floats:
        return self._line(axes, positions)[0]

    def predict(self, points: Ints) -> Floats:
        rows, axes = np.nonzero((points != self.center) & self.screen.actions.counts)
        return self.score + row_sums(rows, self.gains(axes, points[rows, axes]), len(points))

    def marks(self) -> list[tuple[int, int]]:
        """A cell starts at each knot, and runs outward."""
        axis, position = self.knots
        return list(zip(axis.tolist(), (position - (position > 0)).tolist(), strict=True))

    def term(self, cells: Cells) -> Term:
        table, slope = np.zeros(len(cells)), np.zeros(len(cells))
        mine = self.screen.actions.counts[cells.axis]
        inner = np.where(cells.sign > 0, cells.first, cells.last)[mine]
        gain, slope[mine] = self._line(cells.axis[mine], inner)
        table[mine] = gain - slope[mine] * inner
        return Term(table, slope, self.score)

    @cached_property
    def records(self) -> Bools:
        """The knots that gain more than every knot between them and 0."""
        axis, position = self.knots
        ranks = np.unique(self.gain, return_inverse=True)[1]
        records = np.zeros(len(ranks), dtype=bool)
        for side in (1, -1):
            run = np.flatnonzero(side * position >= 0)[::side]
            lifted = ranks[run] + side * axis[run] * len(ranks)  # each axis above the one before
            records[run[1:]] |= lifted[1:] > np.maximum.accumulate(lifted)[:-1]
        better = self.gain > self.gain[self.knot(axis, 0 * position)]
        return np.where(self.screen.is_number[axis], records, True) & better

    def thresholds(self) -> Moves:
        """The steps that pay best, and halfway to each. A tree has them from any center."""
        screen, (axis, position) = self.screen, self.knots
        rise = self.gain - self.gain[self.knot(axis, 0 * position)]
        worth = rise / (screen.lengths(axis, position) + 1e-9)
        best = np.flatnonzero(self.records & screen.is_number[axis])
        best = best[np.argsort(-worth[best], kind="stable")[:THRESHOLDS]]
        start, end = position[self.inner[best]], position[best]
        return between(screen, axis[best], start, end, np.array([0.5, 1.0]))


def fit(ledger: Ledger, scores: Scores, center: int, knots: Moves) -> AdditiveModel:
    screen, point = ledger.screen, ledger.points[center].copy()
    counts = np.count_nonzero((ledger.points != point) & screen.actions.counts, axis=1)
    measured = _measured(ledger, scores, center, knots, np.flatnonzero(counts == 1))
    if len(several := np.flatnonzero(counts > 1)) < 2 * WEIGHTS:
        return measured
    moves = ledger.points[np.ix_(several, screen.drivers)]
    moves -= point[screen.drivers]
    apart = np.abs(moves) @ screen.unit[screen.drivers]
    apart += np.count_nonzero(moves[:, ~screen.is_number[screen.drivers]], axis=1)
    nearest = np.sort(np.argsort(apart, kind="stable")[:SAMPLES])
    points, apart = ledger.points[several[nearest]], apart[nearest]
    rest = scores.values[several[nearest]] - measured.predict(points)
    if np.abs(rest).max() <= 1e-5 * np.abs(measured.gain).max():
        return measured

    rows, axes = np.nonzero((points != point) & screen.actions.counts)
    columns, sizes = _columns(measured, axes, points[rows, axes])
    used, columns = np.unique(columns, return_inverse=True)
    design = np.zeros((len(points) + 1, len(used)))  # the first sample is the center itself
    design[rows + 1, columns] = sizes
    weights = kernel(apart**2, float(np.median(apart)))
    lime = fit_surrogate(design, np.append(0.0, rest), np.append(weights.sum(), weights), WEIGHTS)
    coefficients = np.zeros(2 * screen.width + len(knots.axis))
    coefficients[used[lime.columns]] = lime.coefficients
    columns, sizes = _columns(measured, *knots)
    return replace(
        measured, gain=measured.gain + max(0.0, lime.fidelity) * coefficients[columns] * sizes
    )


def _columns(surrogate: AdditiveModel, axes: Ints, positions: Ints) -> tuple[Ints, Floats]:
    """LIME's column for each move, and its value there: a distance, or 1 for a category."""
    screen, moved = surrogate.screen, positions - surrogate.center[axes]
    is_number = screen.is_number[axes]
    level = 2 * screen.width + surrogate.knot(axes, positions)
    columns = np.where(is_number, 2 * axes + (moved > 0), level)
    return columns, np.where(is_number, np.abs(moved) * screen.unit[axes], moved != 0)


def _measured(
    ledger: Ledger, scores: Scores, center: int, knots: Moves, singles: Ints
) -> AdditiveModel:
    """The responses to single moves. One that was not judged is as the next toward the center.

    `singles` are the ledger's points that are one move from the center.
    """
    screen, point, score = ledger.screen, ledger.points[center].copy(), float(scores.values[center])
    axes = ((ledger.points != point) & screen.actions.counts)[singles].argmax(axis=1)
    keys = screen.key(axes, ledger.points[singles, axes])
    _, judged, among = np.intersect1d(screen.key(*knots), keys, return_indices=True)
    gain, is_known = np.zeros(len(knots.axis)), knots.position == point[knots.axis]
    gain[judged], is_known[judged] = scores.values[singles[among]] - score, True

    known = np.flatnonzero(is_known & screen.is_number[knots.axis])
    responds = np.bincount(knots.axis, gain != 0, screen.width) > 0
    pairs = (np.diff(knots.axis[known]) == 0) & responds[knots.axis[known[1:]]]
    is_smooth = pairs.any() and (np.diff(gain[known])[pairs] == 0).mean() <= MOST_TIES

    unknown = np.flatnonzero(~is_known & screen.is_number[knots.axis])
    above = knots.position[unknown] > point[knots.axis[unknown]]
    gain[unknown] = gain[known[known.searchsorted(unknown) - above]]
    return AdditiveModel(screen, point, score, knots, gain, bool(is_smooth))
