"""Confirm a certificate against the real model, data and spec. It searches for nothing."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.clock import Clock
from cfsolve.errors import CfsolveError, DataError, MisreadError
from cfsolve.models.new_labels import refused_rows
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.domain import Domain
from cfsolve.problem.fallback import unread_rows
from cfsolve.problem.judge import Task, run_tasks
from cfsolve.problem.new_labels import in_groups
from cfsolve.proof.certificate import MAX_BYTES, Document, ResultRecord, parse
from cfsolve.proof.claims import claims, readable_axes
from cfsolve.proof.evidence import check_proof
from cfsolve.proof.fingerprints import as_made, canonical, fingerprints, spec_fingerprint
from cfsolve.proof.probes import counterexample
from cfsolve.proof.replay import check_status, decode_row, replay
from cfsolve.proof.verdict import Flaw, Verdict
from cfsolve.proof.version_1 import as_in_version, check_old_plan, with_tied_columns
from cfsolve.result import json_value
from cfsolve.tables.new_labels import NewLabels

Finding = tuple[Verdict, Document | None]  # the document only if it passes


class Verifier:
    """Checks certificates about one model, table and spec, given as to an Explainer."""

    def __init__(self, model: Any, data: Any, spec: Any) -> None:
        self.domain = Domain.of(model, data, spec)

    def check_file(self, path: str | os.PathLike[str]) -> Verdict:
        """Also says whether the data has that row under that index."""
        try:
            with Path(path).open("rb") as file:
                text = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise DataError(f"Cannot read the certificate {path}: {error.strerror}.") from None
        ((verdict, document),) = self._findings([text])
        if document is None or document.row is None:
            return verdict
        domain, label = self.domain, document.result.index
        row, new = decode_row(document.row, domain.schema)
        same = (canonical(domain.data) == canonical(row)).all(axis=1)
        if not new and label in json_value(domain.table.index[same].tolist()):
            line = "the data has a row with that index and those values"
            return replace(verdict, confirmed=(line, *verdict.confirmed))
        line = "whose row this is: the data has none with that index and those values"
        return replace(verdict, unproved=(line, *verdict.unproved))

    def check_many(self, texts: Sequence[bytes]) -> list[Verdict]:
        return [verdict for verdict, _ in self._findings(texts)]

    def _findings(self, texts: Sequence[bytes]) -> list[Finding]:
        return [
            (with_tied_columns(verdict, self.domain, document.version), document)
            if document
            else (verdict, None)
            for verdict, document in check_certificates(self.domain, texts)
        ]


def check_certificates(domain: Domain, texts: Sequence[bytes]) -> list[Finding]:
    """They share their calls to the model."""
    findings: dict[int, Finding] = {}
    documents: dict[int, Document] = {}
    rows, new = np.full((len(texts), len(domain.features)), np.nan), dict[int, NewLabels]()
    for i, text in enumerate(texts):
        try:
            document = parse(text)
            if (made := as_made(domain, document.fingerprints.model, document.version)) != domain:
                (findings[i],) = check_certificates(made, [text])
                continue
            check_subject(document, domain)
            if document.row is not None:
                rows[i], new[i] = decode_row(document.row, domain.schema)
            documents[i] = document
        except Flaw as flaw:
            findings[i] = _failed(str(flaw))
    new = {i: labels for i, labels in new.items() if labels}
    findings |= {i: _failed(why) for i, why in refused_rows(domain.model, rows, new).items()}
    for wider, places, encoded in in_groups(
        domain, rows, {i: new[i] for i in new if i not in findings}
    ):
        own = {
            i: (documents[i], row)
            for i, row in zip(places, encoded, strict=True)
            if i not in findings
        }
        findings |= zip(own, _check_group(wider, list(own.values())), strict=True)
    return [findings[i] for i in range(len(texts))]


def check_subject(document: Document, domain: Domain) -> None:
    """It must be about this model, data and spec."""
    result, real = document.result, fingerprints(domain, document.version)
    for name, fingerprint in real.items():
        if getattr(document.fingerprints, name) != fingerprint:
            raise Flaw(f"The certificate was made with another {name}.")
    stated = spec_fingerprint(document.spec), result.target, result.quantity
    if stated != (real["spec"], str(domain.goal), domain.goal.quantity):
        raise Flaw("The certificate states another spec or target.")


def _check_group(domain: Domain, stated: Sequence[tuple[Document, Floats]]) -> list[Finding]:
    probes: list[list[Task[str]]] = [[] for _ in stated]
    checks = [_check(domain, *each, own) for each, own in zip(stated, probes, strict=True)]
    findings = [
        _after_error(domain, *each, found) if isinstance(found, CfsolveError) else found
        for each, found in zip(stated, run_untimed(domain, checks), strict=True)
    ]
    # Apart from the checks, since a point that the model cannot score refutes nothing.
    tried = [(i, task) for i, own in enumerate(probes) if findings[i][0].ok for task in own]
    for (i, _), flaw in zip(tried, run_untimed(domain, [task for _, task in tried]), strict=True):
        if flaw and isinstance(flaw, str | MisreadError):
            findings[i] = _failed(flaw)
    return findings


def _after_error(domain: Domain, document: Document, row: Floats, error: CfsolveError) -> Finding:
    """A black box's answer does not rest on the reading, so it is checked again without it."""
    if isinstance(error, MisreadError) and document.result.method == "lime":
        (found,) = run_untimed(domain.for_method("lime"), [_check(domain, document, row, [])])
        return _failed(found) if isinstance(found, CfsolveError) else found
    return _failed(error)


def _failed(reason: str | CfsolveError) -> Finding:
    prefix = "The model contradicts the proof. " * isinstance(reason, MisreadError)
    return Verdict(False, failure=f"{prefix}{reason}"), None


def run_untimed[T](domain: Domain, tasks: Sequence[Task[T]]) -> list[T | CfsolveError]:
    return run_tasks(domain, [(task, Clock(math.inf)) for task in tasks])


def _check(
    domain: Domain, document: Document, row: Floats, probes: list[Task[str]]
) -> Task[Finding]:
    confirmed: list[str] = []
    try:
        yield from _confirm(domain, document, row, confirmed, probes)
    except Flaw as flaw:
        return Verdict(False, confirmed=tuple(confirmed), failure=str(flaw)), None
    result = document.result
    verdict = Verdict(
        True,
        proved_rows=int(result.has_proof),
        confirmed=tuple(confirmed),
        unproved=() if result.has_proof else (_unproved(result),),
        result=result.claimed(),
        row=document.row,
    )
    return verdict, document


def _confirm(
    domain: Domain, document: Document, row: Floats, confirmed: list[str], probes: list[Task[str]]
) -> Task[None]:
    result = document.result
    domain = domain.keeping(result.keep)
    if result.keep != [str(name) for name in domain.kept]:
        raise Flaw("What it says was kept is not a list of features that the spec frees.")
    today, domain = domain, as_in_version(domain, document.version)
    if document.row and (unread := unread_rows(domain, row[None])):
        domain = domain.blind(unread[0])
    check_status(document, domain, domain.schema.remark(row))
    if result.status == "error":
        return
    actions = ActionSet(domain, row)
    if document.axes != readable_axes(actions):
        raise Flaw("The limits that it states are not those that this data and spec give.")
    confirmed.append("the problem is the one that this model, data and spec give")
    if result.keep:
        confirmed[-1] += f", with these kept as they are: {', '.join(result.keep)}"

    plans = yield from replay(document, actions)
    if document.version == 1:
        for number, plan in enumerate(plans, start=1):
            check_old_plan(today, number, actions.row, actions.decode(plan.point))
    if result.status == "already_met":
        confirmed.append("the row already meets the target")
        return
    if plans:
        confirmed.append("each plan obeys the spec, at the cost and the model's prediction stated")
    made = list(claims(actions, result, plans, document.plans_asked))
    probes += [counterexample(actions, claim, [plan.point for plan in plans]) for claim in made]
    if result.method in ("search", "milp"):
        if len(made) != len(document.proofs):
            raise Flaw(f"It makes {len(made)} claims, with {len(document.proofs)} proofs.")
        for claim, proof in zip(made, document.proofs, strict=True):
            boxes = yield from check_proof(actions, claim, proof, document.version)
            confirmed.append(
                f"{claim.text} ({boxes:,} {'box' if boxes == 1 else 'boxes'} ruled out)"
            )


def _unproved(result: ResultRecord) -> str:
    if result.status == "error":
        return "that the row cannot be used: only its audit, or its table, can show that"
    if result.status in ("feasible", "unknown") and result.penalty is None:
        return f"which plan is best, if any: the status is {result.status!r}"
    if result.method in ("lime", "enumeration"):
        return f"the status {result.status!r}, which rests on trying candidates on the model"
    return "the status and bound under a penalty, which rest on the solver"
