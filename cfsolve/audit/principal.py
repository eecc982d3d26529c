"""The commonest principal reasons, for a sample of the rows in need that the checker draws again.

The rows' values come from their certificates, and no size depends on the clock.
"""

import hashlib
from bisect import insort
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.audit import intervals
from cfsolve.audit.folder import Folder, certificate_name
from cfsolve.audit.manifest import StoredOptions
from cfsolve.errors import DataError, ModelError, UsageError
from cfsolve.problem.domain import Domain
from cfsolve.proof.certificate import MAX_BYTES
from cfsolve.proof.replay import decode_row
from cfsolve.reasons.answers import Reason
from cfsolve.reasons.reasoner import Comparer, Reasoner
from cfsolve.reasons.reference import reference_of
from cfsolve.reasons.sampled import Sampling
from cfsolve.report.page import SHOWN_GROUPS

Json = dict[str, Any]

TOP = 4
# The most rows of one group or of all rows, and of the groups together.
QUICK_SAMPLE, SLOW_SAMPLE = (2000, 8000), (30, 120)
WALKED_REFERENCE = 200  # rows, where a row's time grows with the reference
MOST_CALLS = 20_000  # for each row whose contributions are sampled


class Draw:
    """The positions whose hashes are lowest: a fair sample, and so is any first part of it."""

    def __init__(self, size: int, salt: str = "") -> None:
        self._size, self._salt = size, salt.encode()
        self._lowest: list[tuple[bytes, int]] = []

    def offer(self, position: int) -> None:
        insort(self._lowest, (hashlib.sha256(self._salt + b"%d" % position).digest(), position))
        del self._lowest[self._size :]

    def first(self, count: int) -> list[int]:
        return [position for _, position in self._lowest[:count]]


def sampled_reasons(
    domain: Domain, folder: Folder, options: StoredOptions, draws: Sequence[Draw]
) -> tuple[Json | None, list[Json]]:
    """How the reasons were found, and their counts in each draw: all rows, and then each group.

    The first is None if no row is in need, or if the model or `max_calls` allows no reasons.
    """
    reasoner = Reasoner(domain)
    if not draws[0].first(1):
        return no_reasons(draws)
    try:
        comparer, whole = _comparer(reasoner)
        sizes = SLOW_SAMPLE if comparer.is_slow else QUICK_SAMPLE
        each = min(sizes[0], sizes[1] // min(max(len(draws) - 1, 1), SHOWN_GROUPS))
        samples = [draws[0].first(sizes[0])]
        samples += [draw.first(each * (i < SHOWN_GROUPS)) for i, draw in enumerate(draws[1:])]
        positions, found = sorted(set().union(*samples)), dict[Any, tuple[Reason, ...]]()
        sampling = Sampling(options.seed, min(options.max_calls, MOST_CALLS))
        is_exact = True
        for batch in comparer.many([_rows(domain, folder, positions)], TOP, sampling):
            if any(reasons.method == "error" for reasons in batch):
                return no_reasons(draws)  # the rest would be no fair sample
            is_exact &= all(reasons.method == "exact" for reasons in batch)
            found |= {reasons.index: reasons.principal for reasons in batch}
    except ModelError, DataError, UsageError:
        return no_reasons(draws)
    basis = {
        "method": "exact" if is_exact else "sampled",
        "top": TOP,
        "reference": comparer.reference.kind,
        "reference_rows": whole,
        "reference_used": len(comparer.reference.rows),
    }
    return basis, [_counts([found[position] for position in sample]) for sample in samples]


def no_reasons(draws: Sequence[Draw]) -> tuple[None, list[Json]]:
    return None, [_counts([]) for _ in draws]


def _comparer(reasoner: Reasoner) -> tuple[Comparer, int]:
    """With the number of rows in the whole reference."""
    try:
        comparer = reasoner.against("cutoff")
    except DataError:  # no row of the data is accepted
        comparer = reasoner.against("all")
    reference, whole = comparer.reference, len(comparer.reference.rows)
    if comparer.is_slow and not reference.inexact and whole > WALKED_REFERENCE:
        rows = reference.rows[np.arange(WALKED_REFERENCE) * whole // WALKED_REFERENCE]
        reference = reference_of(comparer.domain, reference.kind, rows)
        comparer = Comparer(comparer.domain, comparer.codes, reference)
    return comparer, whole


def _rows(domain: Domain, folder: Folder, positions: list[int]) -> pd.DataFrame:
    columns, rows = domain.model.schema.columns, []
    for position in positions:
        stated = folder.read_json(certificate_name(position), MAX_BYTES)["row"]
        row, new = decode_row(stated, domain.schema)
        rows.append([new[j] if j in new else each.decode(row[j]) for j, each in enumerate(columns)])
    names = pd.Index(domain.model.schema.names, tupleize_cols=False)
    return pd.DataFrame(rows, positions, names, dtype=object)


def _counts(sample: list[tuple[Reason, ...]]) -> Json:
    given = Counter((reason.code, reason.text) for row in sample for reason in row)
    first = Counter((reason.code, reason.text) for row in sample for reason in row[:1])
    return {
        "sample": len(sample),
        "principal": [
            {
                "code": key[0],
                "text": key[1],
                "rows": given[key],
                "share": intervals.share(given[key], len(sample)),
                "first": first[key],
            }
            for key in sorted(given, key=lambda key: (-given[key], -first[key], key))
        ],
    }
