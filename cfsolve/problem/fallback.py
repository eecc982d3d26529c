"""Where a reading does not hold, so that the model is a black box for one row."""

from contextlib import suppress

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.errors import DataError
from cfsolve.models.derived import REACH
from cfsolve.models.retyping import misread_rows
from cfsolve.problem.domain import Domain
from cfsolve.problem.features import Axis
from cfsolve.problem.widening import leaves_dtype, widened
from cfsolve.tables.dtypes import WHOLE


def bad_rows(domain: Domain, table: pd.DataFrame, rows: Floats) -> dict[int, str]:
    """By position, why an encoded row cannot stand for the table's own."""
    faults = misread_rows(domain.model.outputs, domain.model.schema, table, rows)
    for i, j in np.argwhere(np.abs(rows) >= WHOLE).tolist():
        if (feature := domain.features[j]).free and feature.column.numpy_type.kind in "iu":
            faults[i] = (
                f"Column {feature.name!r} holds an integer beyond 2^53, too long to count steps "
                "from. Keep the column fixed, or give it in larger units."
            )
    return faults


def unread_rows(domain: Domain, rows: Floats) -> dict[int, str]:
    """By position, why the reading does not cover an encoded row or the values in its reach."""
    score, reasons = domain.score, {}
    low, high = score.low[: score.first_derived], score.high[: score.first_derived]
    outside = (rows < low) & (low > -REACH) | (rows > high) & (high < REACH)
    for i, j in np.argwhere(outside).tolist():
        name = domain.schema.names[j]
        reasons[i] = f"A transformer gives no number for {rows[i, j]:g} in {name!r}."
    for j in score.gap_bound:
        for i in np.flatnonzero(np.isnan(rows[:, j])).tolist():
            reasons[i] = widened(domain.features[j], "a gap")
    for i, row in enumerate(rows.tolist() if score.dtype_bound else ()):
        with suppress(DataError):  # the row's own answer reports it
            if reason := _out_of_dtype(domain, row):
                reasons[i] = reason
    return reasons


def _out_of_dtype(domain: Domain, row: list[float]) -> str:
    axes: dict[int, Axis] = {}
    for j in domain.movable:
        if (axis := domain.features[j].axis(row[j], axes)) is not None:
            axes[j] = axis
    for j in domain.score.dtype_bound:
        ends = [axes[j].value(k) for k in (axes[j].low, axes[j].high)] if j in axes else []
        if row[j] == row[j] and (reason := leaves_dtype(domain.features[j], [row[j], *ends])):
            return reason
    return ""
