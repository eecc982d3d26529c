"""A reading's weights and trees, restated over the raw features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.models.cutter import Cutter
from cfsolve.models.links import HALF_ULP32
from cfsolve.models.reading import Nodes, Reading, numbers
from cfsolve.models.score import Curve, Trees
from cfsolve.models.signals import Signal, Stage

ROOM = 1024  # how much larger than in the data a term may grow before its rounding is not covered


@dataclass(frozen=True)
class Terms:
    """The fields of a Score that come from a linear model."""

    constant: Floats
    slopes: Floats
    tables: Floats
    curves: tuple[Curve, ...]
    rounding: float
    term_rounding: float


def linear_terms(
    reading: Reading, signals: Sequence[Signal], cutter: Cutter, values: dict[int, Floats]
) -> Terms:
    """`values` holds each weighted column's value in every cell of its feature."""
    scores, features = len(reading.constant), len(cutter.cuts)
    weights = np.zeros((scores, 0)) if reading.weights is None else reading.weights
    sizes = np.abs(weights) if reading.weight_sizes is None else reading.weight_sizes
    constant, slopes = reading.constant.copy(), np.zeros((scores, features))
    tables = [np.zeros((scores, len(cuts) + 2)) for cuts in cutter.cuts]
    # What the rounding grows with: the terms' sizes, before any of them cancel.
    slope_sizes, table_sizes = np.zeros_like(slopes), [np.zeros_like(each) for each in tables]
    smooth: dict[tuple[int, Stage], list[int]] = {}
    for i, value in values.items():
        signal, j = signals[i], signals[i].feature
        rest, size = np.nan_to_num(value, nan=0.0, posinf=0.0, neginf=0.0), np.zeros(len(value))
        if cutter.is_number[j] and signal.shape == "curve":
            smooth.setdefault((j, signal.stage), []).append(i)
            rest[:-1] = 0
            size += 2 * signal.size if signal.caps else 0
        elif cutter.is_number[j] and signal.shape != "step":
            constant += weights[:, i] * signal.offset
            slopes[:, j] += weights[:, i] * signal.slope
            slope_sizes[:, j] += sizes[:, i] * abs(signal.slope)
            line = signal.slope * np.append(cutter.inner_values(j), 0) + signal.offset
            rest = np.where(_may_jump(cutter.cuts[j]) & np.isfinite(value), rest - line, 0.0)
            size += signal.size
            if cutter.precision.half_ulp > HALF_ULP32:  # near 0, a float16's error shrinks no more
                size += float(np.finfo(np.float16).tiny) * (1 + abs(signal.slope))
        tables[j] += np.outer(weights[:, i], rest)
        table_sizes[j] += np.outer(sizes[:, i], size + np.abs(rest))
    size = np.abs(reading.constant) + sum(each.max(axis=1) for each in table_sizes)
    curves = tuple(
        _curve(cutter, [signals[i] for i in each], weights[:, each].T) for each in smooth.values()
    )
    for curve, columns in zip(curves, smooth.values(), strict=True):
        parts = curve.parts(
            np.nan_to_num(cutter.rows[:, curve.feature], nan=cutter.base[curve.feature])
        )
        size += ROOM * sizes[:, columns] @ np.abs(parts).max(axis=0, initial=1.0)
    # Where slopes nearly cancel, no multiple of what is left bounds their rounding.
    cancels = slope_sizes > ROOM**2 * np.abs(slopes)
    size += (
        ROOM * (slope_sizes * cancels) @ np.abs(np.nan_to_num(cutter.rows)).max(axis=0, initial=1)
    )
    ratio = np.divide(
        slope_sizes, np.abs(slopes), out=np.ones_like(slopes), where=~cancels & (slopes != 0)
    )
    error = _relative_error(reading, [signals[i] for i in values], cutter)
    rounding = reading.rounding + error * float(size.max())
    return Terms(constant, slopes, np.hstack(tables), curves, rounding, error * float(ratio.max()))


def _relative_error(reading: Reading, signals: list[Signal], cutter: Cutter) -> float:
    """One rounding for each term of the sum, and four for each step that a term went through."""
    if not signals:
        return 0.0
    steps = 4 * max(signal.depth for signal in signals) + 2
    return (len(signals) + 2) * reading.half_ulp + steps * max(
        reading.half_ulp, cutter.precision.half_ulp
    )


def _may_jump(cuts: Floats) -> np.ndarray:
    """The cells in which an imputer may leave the line: those of a single value, and the gap's."""
    narrow = np.diff(cuts) <= 1e-6 * np.maximum(np.abs(cuts[1:]), 1)
    return np.concatenate([[False], narrow, [False] * bool(len(cuts)), [True]]).astype(bool)


def _curve(cutter: Cutter, signals: list[Signal], weights: Floats) -> Curve:
    j, cuts = signals[0].feature, cutter.cuts[signals[0].feature]
    turns = np.union1d(cuts, np.nextafter(cuts, np.inf))  # both sides, as a part may jump there
    return Curve(j, partial(_parts, cutter, signals), np.ascontiguousarray(weights), turns)


def _parts(cutter: Cutter, signals: list[Signal], values: Floats) -> Floats:
    if not len(values):
        return np.empty((0, len(signals)))
    if all(signal.caps for signal in signals):  # which spares a run of the steps for each feature
        return np.column_stack(
            [s.slope * np.clip(values, *s.caps or ()) + s.offset for s in signals]
        )
    j = signals[0].feature
    rows = cutter.rows_with({j: np.clip(values, cutter.low[j], cutter.high[j])})
    return numbers(cutter.run(signals[0].stage, rows), [signal.column for signal in signals])


def group_splits(nodes: Nodes) -> dict[int, Ints]:
    """The splits on each column."""
    splits = np.flatnonzero(nodes.column >= 0)
    splits = splits[np.argsort(nodes.column[splits], kind="stable")]
    columns, starts = np.unique(nodes.column[splits], return_index=True)
    return dict(zip(columns.tolist(), np.split(splits, starts[1:]), strict=False))


def raw_trees(
    nodes: Nodes,
    splits: dict[int, Ints],
    features: dict[int, int],
    cutter: Cutter,
    values: dict[int, Floats],
) -> Trees:
    """`values` holds each column's value in every cell of its feature, with NaN for a gap."""
    feature, subset = np.full((2, len(nodes.column)), -1)
    cut, gap_left = np.zeros(len(feature), dtype=np.int64), np.zeros(len(feature), dtype=bool)
    is_listed = np.zeros(len(feature), dtype=bool)
    is_listed[list(nodes.listed)] = True
    subsets, filled = [np.zeros(0, dtype=bool)], 0
    for i, at in splits.items():
        feature[at], value = features[i], values[i]
        thresholds, is_gap = nodes.threshold[at], np.isnan(value)
        gap_left[at] = nodes.gap_left[at] if is_gap[-1] else value[-1] <= thresholds
        rises = not is_gap[:-1].any() and (value[:-2] <= value[1:-1]).all()
        if rises and cutter.is_number[features[i]] and not is_listed[at].any():
            cut[at] = np.searchsorted(value[:-1], thresholds, "right") - 1
            continue
        # Splits with the same threshold, and the same way for a gap, share their subset.
        _, kinds = np.unique(thresholds, return_inverse=True)
        kinds = np.where(is_listed[at], -1 - at, 2 * kinds + nodes.gap_left[at])
        _, first, place = np.unique(kinds, return_index=True, return_inverse=True)
        left = value <= thresholds[first, None]
        for row in np.flatnonzero(is_listed[at[first]]).tolist():
            listed = (np.trunc(value)[:, None] == nodes.listed[at[first[row]]]).any(axis=1)
            left[row] = listed == nodes.listed_left
        left[:, is_gap] = nodes.gap_left[at[first], None]
        subset[at], gap_left[at] = filled + place * len(value), left[place, -1]
        subsets.append(left.ravel())
        filled += left.size
    return Trees(
        nodes.roots, feature, cut, gap_left, subset, np.concatenate(subsets),
        nodes.left, nodes.right, nodes.value,
    )  # fmt: skip
