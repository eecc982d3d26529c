"""Reading a model exactly, as a Score over the raw features."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.errors import ModelError, UnreadableModelError
from cfsolve.models.cells import REACH, Cells
from cfsolve.models.check import check
from cfsolve.models.libraries import adapter_of
from cfsolve.models.model import Model
from cfsolve.models.parts import kind, refusal
from cfsolve.models.projections import fold, split_off
from cfsolve.models.readers import linear, reader_of
from cfsolve.models.reading import Nodes, Reading
from cfsolve.models.score import Score
from cfsolve.models.signals import Signal, Stage, follow
from cfsolve.models.steps import below
from cfsolve.models.terms import group_splits, linear_terms, raw_trees
from cfsolve.models.wrappers import WRAPPERS


def read(model: Model, data: pd.DataFrame, prefer_whole: bool = True) -> Score:
    """The model as one formula, checked against the model itself.

    With `prefer_whole`, short integers beside float32 are read at whole values only, even where
    the model would let fractions be read too. Stored certificates rest on those cuts.

    Raises UnreadableModelError, with the step and the reason, if it cannot be read exactly.
    """
    if model.is_function:
        raise UnreadableModelError("A function cannot be read exactly: it can only be called.")
    try:
        with np.errstate(all="ignore"):
            return _read(model, data, prefer_whole)
    except UnreadableModelError:
        raise
    except ModelError as error:
        raise refusal(model.estimator, f"probing it failed. {error}".rstrip(".")) from error
    except (AttributeError, KeyError) as error:  # the library's version keeps things elsewhere
        raise refusal(model.estimator, f"it lacks what the reader expects ({error})") from error


def _read(model: Model, data: pd.DataFrame, prefer_whole: bool) -> Score:
    parts, mixing = split_off(model.parts)
    reader = reader_of(parts.final)
    trace, table = follow(parts, model.inputs.features)
    if trace.faults:
        raise trace.faults[0]
    if not model.is_private:
        raise refusal(model.estimator, "it cannot be copied, so it could change after reading")
    signals: Sequence[Any] = table.signals or ()
    cells = Cells(model, data, [*(each for each, _ in trace.visits), table], prefer_whole)
    for visit in trace.visits:
        cells.visit(*visit)
    sample = cells.run(table.stage, cells.base[None])
    if mixing and reader not in (linear.read_classifier, linear.read_regressor):
        raise refusal(mixing[0], "it mixes columns, which only a linear model keeps apart")
    reading = fold(mixing, reader(parts.final, sample))
    for wrapper in parts.wrappers:
        reading = WRAPPERS[kind(wrapper)](wrapper, reading)

    nodes = reading.nodes or Nodes.none(len(reading.constant))
    _check_integers(parts.final, sample, nodes)
    splits = group_splits(nodes)
    weighted = [] if reading.weights is None else list(range(reading.weights.shape[1]))
    used = {i: signals[reading.derived.get(i, i)] for i in weighted or splits}
    cells.cut(
        table.stage, {i: (used[i], _edges(reading, nodes, i, at)) for i, at in splits.items()}
    )
    values, accepted = _cell_values(reading, table.stage, used, cells)
    terms = linear_terms(reading, signals, cells, {i: values[i] for i in weighted})
    features = {i: signal.feature for i, signal in used.items()}
    score = Score(
        cuts=tuple(cells.cuts),
        low=cells.low,
        high=cells.high,
        trees=raw_trees(nodes, splits, features, cells, values),
        link=reading.response.link(),
        counts_votes=reading.counts_votes,
        **vars(terms),
    )
    score = _bound_to_dtypes(score, cells)
    check(score, cells, accepted, data)
    model.minded = sorted(
        {*cells.precision.minds_fractions, *cells.precision.minds_gaps, *cells.halves}
    )
    return score


def _bound_to_dtypes(score: Score, cells: Cells) -> Score:
    """A straight line holds in any precision, within its rounding. A cut or a curve does not."""
    has_cuts = any(len(score.cuts[j]) for j in np.flatnonzero(cells.is_number).tolist())
    if not has_cuts and not score.curves:
        return score
    bound = tuple(sorted([*cells.short, *cells.halves]))
    return replace(score, dtype_bound=bound, gap_bound=tuple(cells.precision.minds_gaps))


def _check_integers(final: Any, sample: Any, nodes: Nodes) -> None:
    """LightGBM rounds an array of integers to float32, but not once it holds a fraction."""
    if adapter_of(final).rounds_integers and isinstance(sample, np.ndarray):
        sizes = np.abs(nodes.threshold[nodes.column >= 0])
        if sample.dtype.kind in "iu" and ((sizes >= 2**24) & (sizes < REACH)).any():
            raise refusal(final, "it rounds an array of large integers; give the data as float64")


def _edges(reading: Reading, nodes: Nodes, column: int, splits: Ints) -> Floats:
    holes = [edge for low, high in reading.holes.get(column, ()) for edge in (below(low), high)]
    return np.unique(np.append(nodes.threshold[splits], holes))


def _cell_values(
    reading: Reading, stage: Stage, used: dict[int, Signal], cells: Cells
) -> tuple[dict[int, Floats], list[Bools]]:
    """What the estimator sees in each column, cell by cell, and which cells the model accepts."""
    table, accepted = cells.tabulate(
        lambda rows: cells.run(lambda given: reading.view(stage(given), list(used)), rows)
    )
    values = {}
    for place, (i, signal) in enumerate(used.items()):
        is_accepted = accepted[signal.feature]
        # For a linear model the two rows of gaps differ by less than its rounding.
        is_exact = reading.weights is None and signal.feature not in cells.precision.minds_gaps
        value = np.append(
            table[: len(is_accepted) - 1, place], table[-1 if is_exact else -2, place]
        )
        value[~is_accepted] = np.nan
        if reading.weights is not None:  # no linear model takes NaN
            is_accepted &= np.isfinite(value)
        values[i] = value
    return values, accepted
