"""The rows that a row is compared with, and the real model's word on any rows."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.errors import DataError, MisreadError, ModelError, UsageError
from cfsolve.models.model import NO_NUMBER
from cfsolve.models.new_labels import refused_rows
from cfsolve.models.retyping import misread_rows
from cfsolve.problem.domain import Domain
from cfsolve.problem.fallback import unread_rows
from cfsolve.problem.judge import Predictions, judge
from cfsolve.reasons.exact import why_not_one_sum
from cfsolve.reasons.paths import spans
from cfsolve.reasons.sides import for_many_rows
from cfsolve.tables.new_labels import by_column, with_codes
from cfsolve.tables.rows import as_rows

NEAR_SHARE, NEAR_FEWEST = 10, 30  # a tenth of the accepted rows, and at least 30
NODES_AT_ONCE = 400_000  # rows times trees, in one check of the reading


class Judged(NamedTuple):
    real: Predictions
    faults: dict[int, str]  # by position, why a row has no prediction
    misread: dict[int, str]  # and why the model's reading does not hold at a row


@dataclass(frozen=True, eq=False)
class Reference:
    kind: str  # "cutoff", "all" or "given"
    rows: Floats
    prediction: float  # the mean
    inexact: str  # why contributions against these rows must be sampled; empty if they need not


def encoded(domain: Domain, table: pd.DataFrame) -> tuple[Domain, Floats, dict[int, str]]:
    """The domain with a table's new labels; its rows; and each bad one's fault.

    Columns that only plans need may be absent.
    """
    inputs, faults, new = domain.model.schema.encode_new(table)
    faults |= refused_rows(domain.model, inputs, new)
    own = [{} if i in faults else new.get(i, {}) for i in range(len(table) if new else 0)]
    if any(own):
        domain = domain.with_labels(by_column(own))
        inputs = with_codes(inputs, own, domain.schema.columns)
    rows = np.full((len(table), len(domain.features)), np.nan)
    rows[:, : domain.inputs] = inputs
    return (
        domain,
        rows,
        misread_rows(domain.model.outputs, domain.model.schema, table, rows) | faults,
    )


def judge_rows(domain: Domain, rows: Floats, faults: dict[int, str], *, exact: bool) -> Judged:
    """The model's predictions for the rows without faults. If `exact`, its reading is tested."""
    blind, count = domain.for_method("lime"), len(rows)
    real = Predictions(*(np.full(count, blank) for blank in (np.nan, np.nan, False, False)))
    faults, misread = dict(faults), unread_rows(domain.altered(movable=[]), rows) if exact else {}

    def ask(seen_as: Domain, which: Ints) -> None:
        try:
            for whole, part in zip(real, judge(seen_as, rows[which]), strict=True):
                whole[which] = part
        except ModelError as error:
            if len(which) > 1:
                for half in np.array_split(which, 2):
                    ask(seen_as, half)
            elif isinstance(error, MisreadError):
                misread[int(which[0])] = str(error)
            else:
                faults[int(which[0])] = str(error)

    def without(*excluded: dict[int, str]) -> Bools:
        return ~np.isin(np.arange(count), [i for each in excluded for i in each])

    if exact:
        read = domain.altered(score=for_many_rows(domain.score))
        which = np.flatnonzero(without(faults, misread))
        for some in spans(
            len(which), min(4096, NODES_AT_ONCE // (len(domain.score.trees.roots) + 1))
        ):
            ask(read, which[some])
    which = np.flatnonzero(without(faults) & np.isnan(real.prediction))
    for some in spans(len(which), 4096):
        ask(blind, which[some])
    unscored = np.flatnonzero(without(faults) & np.isnan(real.prediction))
    faults |= dict.fromkeys(unscored.tolist(), NO_NUMBER)
    return Judged(real, faults, misread)


def given_rows(domain: Domain, table: Any) -> tuple[Domain, Floats]:
    """A user's reference, encoded, after the domain that has its labels."""
    if isinstance(table, str) or table is None:
        raise UsageError(f"`reference` is {table!r}. Give 'cutoff', 'all' or a table of rows.")
    try:
        table = as_rows(table, list(domain.table.columns), domain.model.schema)
        domain, rows, faults = encoded(domain, table)
    except DataError as error:
        raise DataError(f"In the reference: {error}") from None
    if not len(rows):
        raise DataError("The reference has no rows. Give at least one.")
    _refuse(faults)
    return domain, rows


def named_rows(domain: Domain, kind: str) -> Floats:
    """All the data, or its accepted rows nearest the edge; less any that the model cannot take."""
    real, faults, _ = judge_rows(domain, domain.data, _refused_gaps(domain), exact=False)
    if len(faults) == len(domain.data):
        raise ModelError(f"No row of the data can serve as a reference. {faults[0]}")
    if kind == "all":
        return domain.data[~np.isnan(real.prediction)]
    accepted = np.flatnonzero(real.met)
    if not len(accepted):
        raise DataError(
            f"No row of the data meets the target ({domain.goal}), so none is near the cut-off. "
            "Use the reference 'all', or give a table of reference rows."
        )
    nearest = accepted[np.argsort(-real.shortfall[accepted], kind="stable")]
    count = max(NEAR_FEWEST, math.ceil(len(accepted) / NEAR_SHARE))
    return domain.data[np.sort(nearest[:count])]


def _refused_gaps(domain: Domain) -> dict[int, str]:
    """The rows with a gap that the model refuses. Halving batches would take two calls for each."""
    is_gap = np.isnan(domain.data[:, : domain.inputs])
    columns = np.flatnonzero(is_gap.any(axis=0))
    if not len(columns):
        return {}
    probes = np.tile(domain.data[is_gap.sum(axis=1).argmin()], (len(columns) + 1, 1))
    probes[np.arange(len(columns)), columns] = np.nan  # the last stays as it is
    refused = judge_rows(domain, probes, {}, exact=False).faults
    if len(columns) in refused:
        return {}
    rows = {k: np.flatnonzero(is_gap[:, columns[k]]).tolist() for k in refused}
    return {i: fault for k, fault in refused.items() for i in rows[k]}


def reference_of(domain: Domain, kind: str, rows: Floats) -> Reference:
    inexact = why_not_one_sum(domain)
    real, faults, misread = judge_rows(domain, rows, {}, exact=not inexact)
    _refuse(faults)
    if misread:  # the cause would quote that row's values
        inexact = "The model's exact reading does not hold at some row of the reference."
    return Reference(kind, rows, float(real.prediction.mean()), inexact)


def _refuse(faults: dict[int, str]) -> None:
    if faults:
        first = min(faults)
        raise DataError(f"In row {first} of the reference, counted from 0: {faults[first]}")
