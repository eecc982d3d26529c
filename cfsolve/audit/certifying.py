"""The work on one batch of an audit: keep what an earlier run left, and make the rest."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from cfsolve.audit.answers import Answer, accepted_answer, is_black_box, retested
from cfsolve.audit.register import Entry
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.domain import Domain
from cfsolve.problem.fallback import bad_rows
from cfsolve.proof.verdict import Flaw
from cfsolve.proof.verifier import check_certificates
from cfsolve.proof.writer import Certificate, heading_of, write_certificate
from cfsolve.recourse.batches import answer_batch
from cfsolve.recourse.certify import as_certificate, certifying
from cfsolve.recourse.request import Request
from cfsolve.result import Status


def certify_batch(
    table: pd.DataFrame,
    entries: list[Entry],
    left: dict[int, bytes],
    options: dict[str, Any],
    domain: Domain,
) -> list[tuple[bytes | None, Answer]]:
    """For each row: its new certificate, or None if the one in `left` stays, and its answer."""
    done: dict[int, tuple[bytes | None, Answer]] = {}
    for i, finding in zip(left, check_certificates(domain, list(left.values())), strict=True):
        with suppress(Flaw):
            answer = accepted_answer(finding, entries[i], options, domain)
            if answer.result["status"] != Status.ERROR:  # those are always tried again
                done[i] = None, answer
    if len(done) < len(entries):
        # The whole batch, since a model's last bits depend on it.
        request = Request(**options)
        for i, found in enumerate(answer_batch(certifying(domain), request, table, domain)[0]):
            made = as_certificate(found, domain, request)
            is_doubtful = made.result.status == Status.ERROR and entries[i].digest is not None
            if is_doubtful and not is_black_box(domain, options):
                made = _undecided(made, table.iloc[[i]], options["plans"], domain)
            text = made.to_json().encode() + b"\n"
            done.setdefault(i, (text, Answer(made.stated, made.is_proved)))
    return [done[i] for i in range(len(entries))]


def _undecided(failed: Certificate, row: pd.DataFrame, plans: int, domain: Domain) -> Certificate:
    """A row that the model scores is in need, even if the work on it failed. It stays counted."""
    rows, _ = domain.schema.encode(row)
    if bad_rows(domain, row, rows) or (prediction := retested(domain, rows)[0]) is None:
        return failed
    result = replace(failed.result, status=Status.UNKNOWN, prediction=prediction, lower_bound=0.0)
    return write_certificate(heading_of(domain), plans, result, ActionSet(domain, rows[0]))
