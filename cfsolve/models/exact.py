"""Reading a model exactly, as a Score over the raw features."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Bools, Floats
from cfsolve.errors import ModelError, UnreadableModelError
from cfsolve.models.averages import AVERAGES, averaged, weighted_members
from cfsolve.models.check import check
from cfsolve.models.cutter import REACH, Cutter
from cfsolve.models.libraries import adapter_of
from cfsolve.models.lookups import lookup_tables, lookup_trees
from cfsolve.models.model import Model
from cfsolve.models.parts import Parts, kind, refusal, refuse_replaced_methods
from cfsolve.models.projections import fold, split_off
from cfsolve.models.readers import linear, reader_of
from cfsolve.models.reading import Nodes, Reading
from cfsolve.models.score import Score
from cfsolve.models.signals import Signal, Stage, follow
from cfsolve.models.steps import below
from cfsolve.models.terms import group_splits, linear_terms, raw_trees
from cfsolve.models.wrappers import wrapped

MOST_WORD_COUNTS = 20_000_000


def read(
    model: Model,
    data: pd.DataFrame,
    prefer_whole: bool = True,
    floors: Sequence[float] | None = None,
) -> Score:
    """The model as one formula, checked against the model itself.

    With `prefer_whole`, short integers beside float32 are read at whole values only, even where
    the model would let fractions be read too. Stored certificates rest on those cuts.
    `floors` are the least values that plans can take, where those lie below the data's.

    Raises UnreadableModelError, with the step and the reason, if it cannot be read exactly.
    """
    if model.is_function:
        raise UnreadableModelError("A function cannot be read exactly: it can only be called.")
    refuse_replaced_methods(model.estimator)
    try:
        with np.errstate(all="ignore"):
            if not (model.has_own_steps and model.is_private):
                return _read(model, data, prefer_whole)
            from cfsolve.models.twin import Twin, with_derived

            twin = Twin(model, data, floors)
            return with_derived(_read(twin, twin.data, prefer_whole), twin, model)
    except UnreadableModelError:
        raise
    except ModelError as error:
        raise refusal(model.estimator, f"probing it failed. {error}".rstrip(".")) from error
    except (AttributeError, KeyError) as error:  # the library's version keeps things elsewhere
        raise refusal(model.estimator, f"it lacks what the reader expects ({error})") from error


class _Member:
    """One final estimator with the steps before it: the whole model, or a part of an average.

    All members cut the cells before any is stated as a Score, so that they share them.
    """

    def __init__(self, model: Model, parts: Parts) -> None:
        self.parts, self.mixing = split_off(parts)
        self.reader = reader_of(parts.final)
        self.trace, self.table = follow(self.parts, model.inputs.features)
        if self.trace.faults:
            raise self.trace.faults[0]

    def cut(self, cutter: Cutter) -> None:
        final, stage = self.parts.final, self.table.stage
        sample = cutter.run(stage, cutter.base[None])
        if self.mixing and self.reader not in (linear.read_classifier, linear.read_regressor):
            raise refusal(self.mixing[0], "it mixes columns, which only a linear model keeps apart")
        self.reading = reading = wrapped(self.parts, fold(self.mixing, self.reader(final, sample)))
        edges = _edges(reading)
        _check_integers(final, sample, reading.nodes or Nodes.none(1))
        self.weighted = [] if reading.weights is None else list(range(reading.weights.shape[1]))
        signals: Sequence[Any] = self.table.signals or ()
        self.used = {i: signals[reading.derived.get(i, i)] for i in self.weighted or edges}
        _check_texts(self.trace.texts, self.used, cutter)
        cutter.cut(stage, {i: (self.used[i], each) for i, each in edges.items()})

    def score(self, cutter: Cutter) -> tuple[Score, list[Bools]]:
        """Also, for each feature, the cells that this member accepts."""
        reading, signals = self.reading, list[Any](self.table.signals or ())
        values, accepted = _cell_values(reading, self.table.stage, self.used, cutter)
        terms = linear_terms(reading, signals, cutter, {i: values[i] for i in self.weighted})
        nodes = reading.nodes or lookup_trees(self.parts.final, reading.lookups, values)
        nodes = nodes or Nodes.none(len(reading.constant))
        features = {i: signal.feature for i, signal in self.used.items()}
        score = Score(
            cuts=tuple(cutter.cuts),
            low=cutter.low,
            high=cutter.high,
            trees=raw_trees(nodes, group_splits(nodes), features, cutter, values),
            link=reading.response.link(),
            counts_votes=reading.counts_votes,
            **vars(terms),
        )
        for i, table in lookup_tables(reading.lookups, values).items():
            score.tables[:, slice(*score.first_cell[features[i] :][:2])] += table.T
        return score, accepted


def _read(model: Model, data: pd.DataFrame, prefer_whole: bool) -> Score:
    weights, parts = zip(*weighted_members(model.parts), strict=True)
    members = [_Member(model, each) for each in parts]
    if not model.is_private:
        raise refusal(model.estimator, "it cannot be copied, so it could change after reading")
    visits = [visit for member in members for visit in member.trace.visits]
    tables = [*(table for table, _ in visits), *(member.table for member in members)]
    cutter = Cutter(model, data, tables, prefer_whole)
    for visit in visits:
        cutter.visit(*visit)
    for member in members:
        member.cut(cutter)
    scores, accepted = zip(*(member.score(cutter) for member in members), strict=True)
    is_average = kind(model.parts.final) in AVERAGES
    score = averaged(model.parts, weights, scores) if is_average else scores[0]
    score = _bound_to_dtypes(score, cutter)
    check(score, cutter, [np.all(each, axis=0) for each in zip(*accepted, strict=True)], data)
    model.minded = sorted(
        {*cutter.precision.minds_fractions, *cutter.precision.minds_gaps, *cutter.halves}
    )
    return score


def _bound_to_dtypes(score: Score, cutter: Cutter) -> Score:
    """A straight line holds in any precision, within its rounding. A cut or a curve does not."""
    has_cuts = any(len(score.cuts[j]) for j in np.flatnonzero(cutter.is_number).tolist())
    if not has_cuts and not score.curves:
        return score
    bound = tuple(sorted([*cutter.short, *cutter.halves]))
    return replace(score, dtype_bound=bound, gap_bound=tuple(cutter.precision.minds_gaps))


def _check_integers(final: Any, sample: Any, nodes: Nodes) -> None:
    """LightGBM rounds an array of integers to float32, but not once it holds a fraction."""
    if adapter_of(final).rounds_integers and isinstance(sample, np.ndarray):
        sizes = np.abs(nodes.threshold[nodes.column >= 0])
        if sample.dtype.kind in "iu" and ((sizes >= 2**24) & (sizes < REACH)).any():
            raise refusal(final, "it rounds an array of large integers; give the data as float64")


def _check_texts(texts: list[tuple[Any, int]], used: dict[int, Signal], cutter: Cutter) -> None:
    """Each word that the estimator reads is tabulated for each text."""
    for step, j in texts:
        count = len(cutter.cuts[j]) + 1
        if count * len(used) > MOST_WORD_COUNTS:
            raise refusal(
                step,
                f"the data's {count:,} texts by {len(used):,} columns are over "
                f"{MOST_WORD_COUNTS:,} values; give fewer rows as the data",
            )


def _edges(reading: Reading) -> dict[int, Floats]:
    """For each column that trees or lookups read, the thresholds at which they may change."""
    found: dict[int, list[Any]] = {}
    if nodes := reading.nodes:
        found = {i: [nodes.threshold[at]] for i, at in group_splits(nodes).items()}
    for lookup in reading.lookups:
        for i, edges in lookup.edges.items():
            found.setdefault(i, []).append(() if edges is None else edges)
    for i, each in found.items():
        each += [(below(low), high) for low, high in reading.holes.get(i, ())]
    return {i: np.unique(np.concatenate(each)) for i, each in found.items()}


def _cell_values(
    reading: Reading, stage: Stage, used: dict[int, Signal], cutter: Cutter
) -> tuple[dict[int, Floats], list[Bools]]:
    """What the estimator sees in each column, cell by cell, and which cells the model accepts."""
    table, accepted = cutter.tabulate(
        lambda rows: cutter.run(lambda given: reading.view(stage(given), list(used)), rows)
    )
    values = {}
    for place, (i, signal) in enumerate(used.items()):
        is_accepted = accepted[signal.feature]
        # For a linear model the two rows of gaps differ by less than its rounding.
        is_exact = reading.weights is None and signal.feature not in cutter.precision.minds_gaps
        value = np.append(
            table[: len(is_accepted) - 1, place], table[-1 if is_exact else -2, place]
        )
        value[~is_accepted] = np.nan
        if reading.weights is not None:  # no linear model takes NaN
            is_accepted &= np.isfinite(value)
        values[i] = value
    return values, accepted
