"""Write a certificate. The checker does not load this file."""

import json
import math
import os
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import version
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import TypeAdapter

from cfsolve.files import write_file
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.domain import Domain
from cfsolve.proof.certificate import (
    MAX_BYTES,
    MAX_STEPS,
    VERSION,
    PlanRecord,
    ResultRecord,
    with_checksum,
)
from cfsolve.proof.claims import readable_axes, readable_row
from cfsolve.proof.fingerprints import fingerprints, neighbor_tags
from cfsolve.result import Result, json_value

Proofs = list[dict[str, Any]]
_PROOFS = TypeAdapter[Any](Any)  # writes their many numbers far faster than `json` does
_HEADINGS = WeakKeyDictionary[Domain, dict[str, Any]]()


@dataclass(frozen=True)
class Certificate:
    """A result with its evidence. `cfsolve.verify` checks the saved file.

    Attributes
    ----------
    result
        The answer, as `explain` gives it.
    is_proved
        Whether it holds all that is needed to check its status.
    """

    result: Result
    is_proved: bool
    stated: dict[str, Any] = field(repr=False, compare=False)  # the result, as the file has it
    text: str = field(repr=False)

    def to_json(self) -> str:
        """The text of its file."""
        return self.text

    def to_dict(self) -> dict[str, Any]:
        """The same in plain JSON types."""
        return json.loads(self.text)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as JSON."""
        write_file(path, self.text + "\n")


def heading_of(domain: Domain) -> dict[str, Any]:
    """The part of a certificate that is the same for every row."""
    if domain not in _HEADINGS:
        _HEADINGS[domain] = {"spec": domain.spec.to_dict(), "fingerprints": fingerprints(domain)}
    return _HEADINGS[domain]


def fits(proofs: Proofs) -> bool:
    """Whether a certificate has room for these. Only a long proof is worth measuring."""
    steps = [len(each["steps"]) for proof in proofs for each in proof["refutations"]]
    return sum(steps) < 10_000 or (
        max(steps) <= MAX_STEPS and len(_PROOFS.dump_json(proofs)) < 0.9 * MAX_BYTES
    )


def write_certificate(
    heading: dict[str, Any],
    plans_asked: int,
    result: Result,
    actions: ActionSet | None = None,
    proofs: Proofs | None = None,
) -> Certificate:
    """A bad row has no `actions`. In `proofs`, a neighbor is a position in the data."""
    record = record_of(result)
    remark = actions.domain.schema.remark(actions.row) if actions else ""
    stated = record.to_dict() | {"message": record.message_for(plans_asked, remark)}
    content = {
        "format": "cfsolve-certificate",
        "version": VERSION,
        "made_with": _made_with(),
        "basis": record.basis,
        "result": stated,
        "plans_asked": int(plans_asked),
        "row": actions and readable_row(actions),
        "axes": readable_axes(actions) if actions else [],
        **heading,
    }
    stored = [_stored(proof, actions) for proof in proofs or ()] if actions else []
    text = f'{_json(content)[:-1]},"proofs":{_PROOFS.dump_json(stored).decode()}}}'
    # A certificate is handed on, as a file or as a pickle, so it names no other row.
    if any(plan.neighbor is not None for plan in result.plans):
        result = replace(result, plans=tuple(replace(plan, neighbor=None) for plan in result.plans))
    return Certificate(result, record.has_proof, stated, with_checksum(text))


def record_of(result: Result) -> ResultRecord:
    """The format's own fields, whatever else a Result may hold."""
    plans = [
        PlanRecord(
            changes={str(name): tuple(json_value(pair)) for name, pair in plan.changes.items()},
            knock_on=[str(name) for name in plan.knock_on],
            cost=plan.cost,
            distance=plan.distance,
            prediction=plan.prediction,
            meets_target=bool(plan.meets_target),
            miss=plan.miss,
            objective=plan.objective,
            or_more=plan.or_more,
            up_to={str(name): json_value(limit) for name, limit in plan.up_to.items()},
        )
        for plan in result.plans
    ]
    return ResultRecord(
        index=json_value(result.index),
        status=result.status.value,
        target=result.target,
        quantity=result.quantity,
        prediction=result.prediction,
        plan=plans[0] if plans else None,
        plans=plans,
        lower_bound=json_value(result.lower_bound),
        method=result.method,  # type: ignore[arg-type]
        budget="inf" if result.budget == math.inf else result.budget,
        penalty=result.penalty,
        message=result.message,
        or_more=result.or_more,
        keep=[str(name) for name in result.keep],
    )


def _stored(proof: dict[str, Any], actions: ActionSet) -> dict[str, Any]:
    tag = neighbor_tags(actions, VERSION)
    refutations = [each | {"neighbor": tag(each["neighbor"])} for each in proof["refutations"]]
    return {"bound": "profiles", **proof, "refutations": refutations}


@cache
def _made_with() -> str:
    return f"cfsolve {version('cfsolve')}"


def _json(content: Any) -> str:
    return json.dumps(content, separators=(",", ":"), allow_nan=False)
