"""From rows to their reasons."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.checks import check_count
from cfsolve.errors import CfsolveError, DataError, ModelError
from cfsolve.problem.domain import Domain
from cfsolve.reasons.answers import Reason, Reasons
from cfsolve.reasons.codes import ReasonCode, bind_codes
from cfsolve.reasons.exact import ExactShapley
from cfsolve.reasons.paths import spans
from cfsolve.reasons.reference import (
    Reference,
    encoded,
    given_rows,
    judge_rows,
    named_rows,
    reference_of,
)
from cfsolve.reasons.sampled import Sampling, sample_shapley, standard_errors
from cfsolve.reasons.units import score_direction, score_unit, wanted_direction
from cfsolve.tables.schema import Schema
from cfsolve.workers import local_workers

BATCH_ROWS = 2048
SLOW_BATCH_ROWS = 8  # where each row takes a while, so that progress shows and work spreads
SURE_ERRORS = 2  # how far below 0 a sampled reason must lie, unless it is the first

_MIX_REFUSED = (
    "The model fails, or gives no number, on some mix of this row's values and a reference row's. "
    "Give a reference of rows like this one, or a model that takes any such mix."
)


class Reasoner:
    """A domain's reason codes, and the comparison with the reference that was last asked for."""

    def __init__(self, domain: Domain) -> None:
        self.domain, self.codes = domain, bind_codes(domain)
        self._plain = domain.with_margin(0.0)  # a margin is asked of plans, and not of rows
        self._last: Comparer | None = None

    def against(self, reference: Any) -> Comparer:
        """`reference` is "cutoff", "all" or a table."""
        is_named = isinstance(reference, str) and reference in ("cutoff", "all")
        kind, last = reference if is_named else "given", self._last
        if last and is_named and last.reference.kind == kind:
            return last
        if is_named:
            domain, rows = self._plain, named_rows(self._plain, reference)
        else:
            domain, rows = given_rows(self._plain, reference)
        is_alike = last and last.domain is domain and last.reference.kind == kind
        if last and is_alike and np.array_equal(last.reference.rows, rows, True):
            return last
        self._last = last = Comparer(domain, self.codes, reference_of(domain, kind, rows))
        return last


class Comparer:
    """Finds rows' reasons against one reference."""

    def __init__(self, domain: Domain, codes: tuple[ReasonCode, ...], reference: Reference) -> None:
        self.domain, self.codes, self.reference = domain, codes, reference
        self._order = np.array([place for code in codes for place in code.places])
        self._starts = np.cumsum([0, *(len(code.places) for code in codes[:-1])])

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process fills the tables itself."""
        return Comparer, (self.domain, self.codes, self.reference)

    def one(self, table: pd.DataFrame, top: int, sampling: Sampling) -> Reasons:
        (found,) = self._batch(table, check_count("top", top), sampling)
        if isinstance(found, CfsolveError):
            raise found
        return found

    def many(
        self, tables: Iterable[pd.DataFrame], top: int, sampling: Sampling, jobs: int = 1
    ) -> Iterator[list[Reasons]]:
        """The reasons of a batch at a time, in order. A bad row's say what is wrong with it."""
        check_count("top", top)
        size = SLOW_BATCH_ROWS if self.is_slow else BATCH_ROWS
        pieces = (
            partial(_answer_batch, table.iloc[some], top, sampling)
            for table in map(self.domain.model.schema.needed, tables)
            for some in spans(len(table), size)
        )
        with local_workers(self, check_count("jobs", jobs)) as workers:
            yield from workers.map(pieces)

    @property
    def is_slow(self) -> bool:
        """Whether each row is sampled, or walks the trees with each reference row."""
        return bool(self.reference.inexact) or self._shapley.walks

    @cached_property
    def _shapley(self) -> ExactShapley:
        return ExactShapley(self.domain.score, self.reference.rows)

    @cached_property
    def _unit(self) -> tuple[str, float]:
        """The unit of exact contributions, and the factor that makes them rise with predictions."""
        unit, scale = score_unit(self.domain)
        return unit, scale * score_direction(self.domain)

    @cached_property
    def _blank(self) -> partial[Reasons]:
        goal, reference = self.domain.goal, self.reference
        return partial(
            Reasons,
            target=str(goal),
            quantity=goal.quantity,
            reference=reference.kind,
            reference_rows=len(reference.rows),
            factors=self.domain.model.schema.names,
            names=self.domain.names,
        )

    def _batch(
        self, table: pd.DataFrame, top: int, sampling: Sampling
    ) -> Iterator[Reasons | CfsolveError]:
        domain, rows, bad = encoded(self.domain, table)
        if domain is self.domain:
            return self._reasons(table.index.tolist(), rows, bad, top, sampling)
        reference = reference_of(domain, self.reference.kind, self.reference.rows)
        wider = Comparer(domain, self.codes, reference)
        return wider._reasons(table.index.tolist(), rows, bad, top, sampling)

    def _reasons(
        self, labels: list[Any], rows: Floats, bad: dict[int, str], top: int, sampling: Sampling
    ) -> Iterator[Reasons | CfsolveError]:
        domain, inexact = self.domain, self.reference.inexact
        real, faults, misread = judge_rows(domain, rows, bad, exact=not inexact)
        exact = [i for i in range(len(rows)) if not (inexact or i in faults or i in misread)]
        found = dict(zip(exact, self._shapley(rows[exact]), strict=True)) if exact else {}
        values = _decoded(domain.model.schema, rows)
        for i, label in enumerate(labels):
            if i in faults:
                yield (DataError if i in bad else ModelError)(faults[i])
                continue
            row, prediction = rows[i, : domain.inputs], float(real.prediction[i])
            wanted = wanted_direction(domain.goal, prediction)
            try:
                if i in found:
                    figures = self._exact(wanted * found[i][: domain.inputs], top)
                else:
                    figures = self._sampled(wanted * self._sample(row, prediction, sampling), top)
            except ModelError:  # its words may quote another person's values
                yield ModelError(_MIX_REFUSED)
                continue
            yield self._blank(
                label,
                prediction=prediction,
                meets_target=bool(real.met[i]),
                message=f"{inexact or misread.get(i, '')} {domain.schema.remark(rows[i])}".strip(),
                values=values[i],
                **figures,
            )

    def _exact(self, shapley: Floats, top: int) -> dict[str, Any]:
        unit, factor = self._unit
        contributions = factor * shapley + 0.0  # and not −0.0
        return {
            "method": "exact",
            "unit": unit,
            "principal": self._principal(contributions, None, top),
            "_contributions": contributions,
        }

    def _sample(self, row: Floats, prediction: float, sampling: Sampling) -> Floats:
        model, goal, reference = self.domain.model, self.domain.goal, self.reference

        def predict(rows: Floats) -> Floats:
            return goal.prediction(goal.complete(model.outputs(model.schema.frame(rows))))

        others, total = reference.rows[:, : len(row)], prediction - reference.prediction
        return sample_shapley(predict, row, others, total, sampling)

    def _sampled(self, estimates: Floats, top: int) -> dict[str, Any]:
        goal, contributions = self.domain.goal, estimates.mean(axis=0) + 0.0
        of_class = "probability" if goal.has_probabilities else "score"
        errors = standard_errors(self._by_code(estimates))
        return {
            "method": "sampled",
            "unit": "prediction" if goal.column is None else of_class,
            "principal": self._principal(contributions, errors, top),
            "_contributions": contributions,
            "_errors": standard_errors(estimates),
        }

    def _by_code(self, contributions: Floats) -> Floats:
        return np.add.reduceat(contributions.take(self._order, axis=-1), self._starts, axis=-1)

    def _principal(self, figures: Floats, errors: Floats | None, top: int) -> tuple[Reason, ...]:
        sums, reasons = self._by_code(figures), list[Reason]()
        for k in sums.argsort(kind="stable")[:top].tolist():
            code, error = self.codes[k], None if errors is None else errors.item(k)
            # Within its noise, a sampled contribution might really count for the row.
            noise = SURE_ERRORS * error if error and reasons else 0.0
            if (total := sums.item(k)) < -noise:
                reasons.append(Reason(code.code, code.text, code.features, total, error))
        return tuple(reasons)


def _decoded(schema: Schema, rows: Floats) -> list[tuple[Any, ...]]:
    """Each row's plain values. A batch repeats most of them, so each is decoded once."""
    columns = zip(schema.columns, rows.T.tolist(), strict=False)
    return list(zip(*(map(cache(column.decode), own) for column, own in columns), strict=True))


def _answer_batch(
    table: pd.DataFrame, top: int, sampling: Sampling, comparer: Comparer
) -> list[Reasons]:
    answers = zip(table.index.tolist(), comparer._batch(table, top, sampling), strict=True)
    return [
        each if isinstance(each, Reasons) else comparer._blank(label, "error", message=str(each))
        for label, each in answers
    ]
