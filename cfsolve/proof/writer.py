"""Write a certificate. The checker does not load this file."""

import json
from functools import cache
from importlib.metadata import version
from typing import Any

from cfsolve.problem.actions import ActionSet
from cfsolve.problem.domain import Domain
from cfsolve.proof.certificate import MAX_BYTES, Certificate, ResultRecord
from cfsolve.proof.claims import readable_axes, readable_row
from cfsolve.proof.fingerprints import fingerprints
from cfsolve.result import Result

Proofs = list[dict[str, Any]]


def heading_of(domain: Domain) -> dict[str, Any]:
    """The part of a certificate that is the same for every row."""
    return {"spec": domain.spec.to_dict(), "fingerprints": fingerprints(domain)}


def fits(proofs: Proofs) -> bool:
    """Whether a certificate has room for these. Only a long proof is worth measuring."""
    steps = sum(len(each["steps"]) for proof in proofs for each in proof["refutations"])
    return steps < 10_000 or len(_json(proofs)) < 0.9 * MAX_BYTES


def write_certificate(
    heading: dict[str, Any],
    plans_asked: int,
    result: Result,
    actions: ActionSet | None = None,
    proofs: Proofs | None = None,
) -> Certificate:
    record = record_of(result)
    content = {
        "format": "cfsolve-certificate",
        "version": 1,
        "made_with": _made_with(),
        "basis": _basis(record),
        "result": result.to_dict(),
        "plans_asked": int(plans_asked),
        "row": actions and readable_row(actions),
        "axes": readable_axes(actions) if actions else [],
        **heading,
        "proofs": proofs or [],
    }
    return Certificate(result, record.has_proof, _json(content))


def record_of(result: Result) -> ResultRecord:
    return ResultRecord.model_validate(result.to_dict(), strict=False)


def _basis(result: ResultRecord) -> str:
    if result.status == "error":
        return "The row is bad, and nothing is claimed."
    if result.status == "already_met":
        return "The real model gives the target for the row as it is."
    if result.has_proof:
        return "A branch-and-bound proof, which `cfsolve verify` checks."
    if result.method in ("lime", "enumeration"):
        return "No checkable proof: the model is a black box. Its plans can be replayed."
    if result.penalty is not None:
        return "No checkable proof under a penalty: the status rests on the solver."
    return "The question is undecided. The lower bound has a proof, which `cfsolve verify` checks."


@cache
def _made_with() -> str:
    return f"cfsolve {version('cfsolve')}"


def _json(content: Any) -> str:
    return json.dumps(content, separators=(",", ":"), allow_nan=False)
