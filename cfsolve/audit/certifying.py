"""The work on one batch of an audit: keep what an earlier run left, and make the rest."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from cfsolve.audit.answers import Answer, accepted_answer, is_black_box, retested
from cfsolve.audit.register import Entry
from cfsolve.problem.domain import Domain
from cfsolve.proof.certificate import VERSION, is_intact, parse
from cfsolve.proof.verdict import Flaw, Verdict
from cfsolve.proof.verifier import Finding, check_certificates, check_subject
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
    for i, finding in _sound(left, domain).items():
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
                made = _undecided(made, table.iloc[[i]], request, domain)
            text = made.to_json().encode() + b"\n"
            done.setdefault(i, (text, Answer(made.stated, made.is_proved)))
    return [done[i] for i in range(len(entries))]


def _sound(left: dict[int, bytes], domain: Domain) -> dict[int, Finding]:
    """The certificates as they were written. Version 1, with no checksum, is verified."""
    findings: dict[int, Finding] = {}
    old = {}
    for i, text in left.items():
        with suppress(Flaw):
            document = parse(text)
            if document.version < VERSION:
                old[i] = text
            elif is_intact(text):
                check_subject(document, domain)
                findings[i] = Verdict(True), document
    return findings | dict(zip(old, check_certificates(domain, list(old.values())), strict=True))


def _undecided(
    failed: Certificate, row: pd.DataFrame, request: Request, domain: Domain
) -> Certificate:
    """A row that the model scores is in need, even if the work on it failed. It stays counted."""
    if not (usable := retested(domain.keeping(request.keep), row)):
        return failed
    actions, prediction = usable[0]
    result = replace(failed.result, status=Status.UNKNOWN, prediction=prediction, lower_bound=0.0)
    return write_certificate(heading_of(domain), request.plans, result, actions)
