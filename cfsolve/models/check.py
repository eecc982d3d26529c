"""Holding a reading against the real model, on data rows, gaps and split boundaries."""

from contextlib import suppress

import numpy as np
import pandas as pd

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.errors import ModelError, UnreadableModelError
from cfsolve.models.cutter import REACH, Cutter
from cfsolve.models.links import HALF_ULP
from cfsolve.models.parts import refusal
from cfsolve.models.score import Score

LEAVES_VISITED = 100_000  # bounds the work on a large ensemble


def check(score: Score, cutter: Cutter, accepted: list[Bools], data: pd.DataFrame) -> None:
    """Raise UnreadableModelError unless the score gives the model's outputs and decisions."""
    _check_limits(score, cutter, data)
    model = cutter.model
    rows, usable = _probes(score, cutter), np.concatenate(accepted)
    # The first half keeps integer columns as they are; a fraction or a gap makes them floats.
    is_whole = [c.levels is None and c.dtype.kind in "iu" for c in model.schema.columns]
    whole = np.rint(np.where(np.isnan(rows[::2]), cutter.base, rows[::2]))
    halves = [np.where(is_whole, whole, rows[::2]), rows[1::2]] if any(is_whole) else [rows]
    no_gaps = np.isin(np.arange(rows.shape[1]), cutter.precision.minds_gaps)
    for half in halves:
        half = cutter.snapped(np.where(np.isnan(half) & no_gaps, cutter.base, half))
        try:
            _compare(score, cutter, _within(half, usable, score, cutter))
        except UnreadableModelError:
            raise
        except ModelError:  # the estimator rejects some cells that its preprocessing lets through
            usable = _accepted_by_estimator(score, cutter, usable)
            _compare(score, cutter, _within(half, usable, score, cutter))


def _within(rows: Floats, accepted: Bools, score: Score, cutter: Cutter) -> Floats:
    usable = accepted[score.cells(rows) + score.first_cell[:-1]]
    return np.where(usable & ~((rows < score.low) | (rows > score.high)), rows, cutter.base)


def _compare(score: Score, cutter: Cutter, rows: Floats) -> None:
    model, frame = cutter.model, cutter.frame(rows)
    frame.attrs.clear()  # in one call: the reading claims that these rows' dtypes do not matter
    real = model.unchecked_outputs(frame)
    answered = np.isfinite(real).all(axis=1)  # an inverse Box-Cox has no value for some scores
    if not answered.any():
        raise ModelError("It returned NaN or infinity for every row")
    decisions = None if score.link.decide is None else model.decide(frame[answered])
    wrong = disagrees(score, rows[answered], real[answered], decisions)
    if wrong.any():
        raise refusal(
            model.estimator,
            f"its reading differs from its own predictions on {wrong.sum()} of {len(wrong)} rows",
        )


def disagrees(score: Score, rows: Floats, outputs: Floats, decisions: Ints | None) -> Bools:
    """The rows for which no score within the rounding band gives these outputs and decisions."""
    rows = score.extended(rows)
    scores, link = score(rows), score.link
    terms = np.abs(np.nan_to_num(rows)) @ np.abs(score.slopes.T)
    # Our own sum is rounded too, though by less than a float64 model's.
    band = score.rounding + score.term_rounding * terms
    band = band + np.minimum(band, 64 * HALF_ULP * (1 + terms + np.abs(scores)))
    if link.mean is not None and link.shares is not None:  # its one score is the sum of the shares
        ends = np.sort([link.shares(scores - band), link.shares(scores + band)], axis=0)
        least, most = ends.sum(axis=2, keepdims=True)
        scores, band = (least + most) / 2, (most - least) / 2 + link.mean.rounding
        link = link.mean.outer
    corners = [sign * (2 * unit - 1) for unit in np.eye(scores.shape[1]) for sign in (-1, 1)]
    nearby = [scores + band * corner for corner in corners]
    reached = np.array([link.outputs(each) for each in (scores, *nearby)])
    slack = link.precision * np.maximum(np.abs(outputs), link.decide is not None)
    if not link.scores_decide:  # its shares may rise or fall, so no one corner is the highest
        slack = slack + np.ptp(reached, axis=0).sum(axis=1, keepdims=True)
    low, high = reached.min(axis=0) - slack, reached.max(axis=0) + slack
    wrong = ((outputs < low) | (outputs > high)).any(axis=1)
    if link.decide is None or decisions is None:
        return wrong
    if link.kind == "monotone" and not link.scores_decide:  # only the output tells the decision
        return wrong
    possible = np.any([link.decide(each) == decisions for each in (scores, *nearby)], axis=0)
    if not link.scores_decide:
        possible |= high[np.arange(len(rows)), decisions] >= low.max(axis=1)
    return wrong | ~possible


def _check_limits(score: Score, cutter: Cutter, data: pd.DataFrame) -> None:
    """Trees take the NaN of log(-1) for a gap. If the data relies on that, `low` is no limit."""
    for j in np.flatnonzero((score.low > -REACH) | (score.high < REACH)).tolist():
        name = cutter.model.schema.names[j]
        values = data[name].to_numpy(dtype=float, na_value=np.nan)
        outside = values[np.isfinite(values) & ((values < score.low[j]) | (values > score.high[j]))]
        if not len(outside):
            continue
        value = outside.min(keepdims=True)
        try:
            cutter.model.outputs(cutter.frame(cutter.rows_with({j: value})))
        except ModelError:
            continue
        raise refusal(
            cutter.model.estimator, f"a transformer gives no number for {value[0]:g} in {name!r}"
        )


def _accepted_by_estimator(score: Score, cutter: Cutter, accepted: Bools) -> Bools:
    tried = accepted.copy()
    for j, known in enumerate(cutter.model.known):
        gap = [len(score.cuts[j]) + 1]
        for doubtful in (gap, [] if known is None else np.flatnonzero(~known).tolist()):
            places = score.first_cell[j] + np.array(doubtful, dtype=int)
            if accepted[places].any():
                tried[places] = False
                values = np.append(cutter.inner_values(j), np.nan)[doubtful]
                with suppress(ModelError):
                    cutter.model.outputs(cutter.frame(cutter.rows_with({j: values})))
                    tried[places] = accepted[places]
    return tried


def _probes(score: Score, cutter: Cutter) -> Floats:
    """Rows of data; the same, moved onto either side of a split; and random cuts and gaps."""
    random = np.random.default_rng(0)
    count = int(np.clip(LEAVES_VISITED // (4 * len(score.trees.roots) + 1), 48, 256))
    data = np.vstack([cutter.base, cutter.rows])
    data = data[np.resize(random.permutation(len(data)), count)]
    mixed = random.permuted(data, axis=0)
    for j, cuts in enumerate(score.cuts):
        sides = (
            [cuts, np.nextafter(cuts, np.inf)] if cutter.is_number[j] else [cutter.inner_values(j)]
        )
        choices = np.concatenate(sides)
        choices = choices[np.abs(choices) <= 1e3 * np.nanmax(np.abs(data[:, j]), initial=1e3)]
        if len(choices):
            mixed[::2, j] = random.choice(choices, len(mixed[::2]))
    mixed[random.random(mixed.shape) < 0.1] = np.nan
    return random.permutation(np.vstack([data, mixed, *_at_splits(score, cutter, data, random)]))


def _at_splits(
    score: Score, cutter: Cutter, rows: Floats, random: np.random.Generator
) -> list[Floats]:
    """Each row with one number set to the last value left of a split on its path, then the next."""
    trees = score.trees
    if not len(trees.roots):
        return []
    each, in_cell = np.arange(len(rows)), score.cells(rows)
    node = random.choice(trees.roots, len(rows))
    chosen, depth = node, 0
    while (is_split := trees.feature[node] >= 0).any():
        depth += 1
        chosen = np.where(is_split & (random.random(len(rows)) * depth < 1), node, chosen)
        where = each, trees.feature[node]
        left = trees.goes_left(node, in_cell[where], np.isnan(rows[where]))
        node = np.where(is_split, np.where(left, trees.left[node], trees.right[node]), node)
    last, first = rows.copy(), rows.copy()
    for row, split in enumerate(chosen.tolist()):
        j, cut = trees.feature[split], trees.cut[split]
        if j >= 0 and cutter.is_number[j] and 0 <= cut < len(score.cuts[j]):
            last[row, j] = score.cuts[j][cut]
            first[row, j] = np.nextafter(last[row, j], np.inf)
    return [last, first]
