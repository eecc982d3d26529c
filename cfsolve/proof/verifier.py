"""Confirm a certificate against the real model, data and spec. It searches for nothing."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.clock import Clock
from cfsolve.errors import CfsolveError, DataError
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.domain import Domain
from cfsolve.problem.formulate import Question, formulate
from cfsolve.problem.judge import Task, run_tasks
from cfsolve.proof.certificate import MAX_BYTES, Document, Proof, Refutation, ResultRecord, parse
from cfsolve.proof.checker import check_refutation
from cfsolve.proof.claims import Claim, claims, parts, readable_axes
from cfsolve.proof.fingerprints import fingerprints, spec_fingerprint
from cfsolve.proof.replay import check_status, decode_row, replay
from cfsolve.proof.verdict import Flaw, Verdict


class Verifier:
    """Checks certificates about one model, table and spec, given as to an Explainer."""

    def __init__(self, model: Any, data: Any, spec: Any) -> None:
        self.domain = Domain.of(model, data, spec)
        self.fingerprints = fingerprints(self.domain)

    def check_file(self, path: str | os.PathLike[str]) -> Verdict:
        try:
            with Path(path).open("rb") as file:
                text = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise DataError(f"Cannot read the certificate {path}: {error.strerror}.") from None
        return self.check_many([text])[0]

    def check_many(self, texts: Sequence[bytes]) -> list[Verdict]:
        verdicts = run_tasks(self.domain, [(self._check(text), Clock(math.inf)) for text in texts])
        return [
            Verdict(False, failure=str(each)) if isinstance(each, CfsolveError) else each
            for each in verdicts
        ]

    def _check(self, text: bytes) -> Task[Verdict]:
        confirmed: list[str] = []
        try:
            document = parse(text)
            yield from self._confirm(document, confirmed)
        except Flaw as flaw:
            return Verdict(False, confirmed=tuple(confirmed), failure=str(flaw))
        result = document.result
        stated = result.model_dump(mode="json")
        return Verdict(
            True, result.has_proof, tuple(confirmed), _unproved(result), "", stated, document.row
        )

    def _confirm(self, document: Document, confirmed: list[str]) -> Task[None]:
        domain, result = self.domain, document.result
        for name, fingerprint in self.fingerprints.items():
            if getattr(document.fingerprints, name) != fingerprint:
                raise Flaw(f"The certificate was made with another {name}.")
        stated = spec_fingerprint(document.spec), result.target, result.quantity
        if stated != (self.fingerprints["spec"], str(domain.goal), domain.goal.quantity):
            raise Flaw("The certificate states another spec or target.")
        check_status(document, domain)
        if result.status == "error":
            return
        actions = ActionSet(domain, decode_row(document, domain))
        if document.axes != readable_axes(actions):
            raise Flaw("The limits that it states are not those that this data and spec give.")
        confirmed.append("the problem is the one that this model, data and spec give")

        plans = yield from replay(document, actions)
        if result.status == "already_met":
            confirmed.append("the row already meets the target")
            return
        if plans:
            confirmed.append(
                "each plan obeys the spec, at the cost and the model's prediction stated"
            )
        if result.method in ("search", "milp"):
            made = list(claims(actions, result, plans, document.plans_asked))
            if len(made) != len(document.proofs):
                raise Flaw(f"It makes {len(made)} claims, with {len(document.proofs)} proofs.")
            for claim, proof in zip(made, document.proofs, strict=True):
                boxes = yield from _check_proof(actions, claim, proof)
                confirmed.append(
                    f"{claim.text} ({boxes:,} {'box' if boxes == 1 else 'boxes'} ruled out)"
                )


def _check_proof(actions: ActionSet, claim: Claim, proof: Proof) -> Task[int]:
    try:
        if proof.base is not None and not actions.has_neighbors:
            raise Flaw("it counts plausibility, which does not apply")
        given = {refutation.neighbor: refutation for refutation in proof.refutations}
        boxes = 0
        for question in parts(actions, claim.question, proof.base):
            if question.neighbor not in given:
                raise Flaw("a case is missing")
            rejected = yield from _rejected(actions, question, given[question.neighbor])
            boxes += check_refutation(
                formulate(actions, question, rejected), given[question.neighbor].steps
            )
    except Flaw as flaw:
        raise Flaw(f"It is not shown that {claim.text}: {flaw}.") from None
    return boxes


def _rejected(actions: ActionSet, question: Question, refutation: Refutation) -> Task[list[Ints]]:
    """The points that the proof leaves out. The spec or the real model must indeed reject each."""
    if len(refutation.rejected) ** 2 * len(actions.axes) > 4e6:  # about the size of their rows
        raise Flaw("it lists more rejected points than a proof can")
    for positions in refutation.rejected:
        if len(positions) != len(actions.axes) or any(
            not axis.low <= k <= axis.high for axis, k in zip(actions.axes, positions, strict=True)
        ):
            raise Flaw("a rejected point is not on the grid")
    points = [np.array(positions, dtype=np.int64) for positions in refutation.rejected]
    rows: list[Floats] = [
        actions.decode(point) for point in points if question.allows(actions, point)
    ]
    if rows:
        verdicts = yield np.array(rows)
        if verdicts.passes(question.level).any():
            raise Flaw("the real model accepts a point that the proof calls rejected")
    return points


def _unproved(result: ResultRecord) -> tuple[str, ...]:
    if result.status == "error":
        return (f"that the row is bad: {result.message}",)
    if result.method == "enumeration" and not result.has_proof:
        return (
            f"the status {result.status!r}, which rests on trying every candidate on the model",
        )
    if result.penalty is not None and result.method != "lime" and not result.has_proof:
        return ("the status and bound under a penalty, which rest on the solver",)
    return ()
