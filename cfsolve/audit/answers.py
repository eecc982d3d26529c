"""What one row's certificate comes to, and its line in the results table."""

from enum import StrEnum
from typing import Any, NamedTuple

from pydantic import BaseModel, TypeAdapter, ValidationError

from cfsolve.audit.folder import WHY_NOT, Folder, certificate_name
from cfsolve.audit.register import Entry
from cfsolve.display import csv_safe, printable
from cfsolve.display.wording import exact
from cfsolve.proof.certificate import MAX_BYTES, parse
from cfsolve.proof.verdict import Flaw


class Outcome(StrEnum):
    RECOURSE = "recourse"  # a plan that the real model accepts
    NO_RECOURSE = "no_recourse"  # with a proof
    NO_RECOURSE_UNPROVED = "no_recourse_unproved"  # on the solver's word
    UNDECIDED = "undecided"
    ALREADY_MET = "already_met"
    ERROR = "error"


# The outcomes of a row that needs recourse. Their sum is the denominator of every share.
IN_NEED = (Outcome.RECOURSE, Outcome.NO_RECOURSE, Outcome.NO_RECOURSE_UNPROVED, Outcome.UNDECIDED)

_COLUMNS = (
    *("status", "outcome", "proved", "prediction", "new_prediction", "meets_target", "cost"),
    *("distance", "lower_bound", "changes", "method", "message", "certificate"),
)


class Answer(NamedTuple):
    result: dict[str, Any]  # `Result.to_dict()`
    proved: bool

    @property
    def outcome(self) -> Outcome:
        status, plan = self.result["status"], self.result["plan"]
        if status in (Outcome.ALREADY_MET, Outcome.ERROR):
            return Outcome(status)
        if plan and plan["meets_target"]:
            return Outcome.RECOURSE
        # If the best plan within a budget misses, all do. Under a penalty a miss shows nothing.
        if status == "infeasible" or (status == "optimal" and self.result["penalty"] is None):
            return Outcome.NO_RECOURSE if self.proved else Outcome.NO_RECOURSE_UNPROVED
        return Outcome.UNDECIDED


def stored_answer(folder: Folder, position: int) -> Answer:
    """What a certificate says, if it is whole. It is not verified."""
    result = parse(folder.read(certificate_name(position), MAX_BYTES)).result
    return Answer(result.model_dump(mode="json"), result.has_proof)


class Opening(BaseModel):
    """A limit whose loosening opens a plan: a `Loosening` without that plan."""

    feature: str | None
    key: str
    allowed: Any
    needed: Any
    text: str


class Blocked(BaseModel):
    """What stands in the way of a sampled row with no recourse."""

    position: int
    loosenings: list[Opening]
    complete: bool


def read_blocked(folder: Folder, positions: list[int]) -> list[Blocked]:
    try:
        found = TypeAdapter(list[Blocked]).validate_python(folder.read_json(WHY_NOT))
    except ValidationError:
        raise Flaw(f"{WHY_NOT} is not a list of blocked rows.") from None
    if [each.position for each in found] != positions:
        raise Flaw(f"{WHY_NOT} is not about the sampled rows.")
    return found


def table_header(by: str | None) -> list[str]:
    groups = [] if by is None else ["group" if by in ("position", "index", *_COLUMNS) else by]
    return [_cell(name) for name in ("position", "index", *groups, *_COLUMNS)]


def table_line(position: int, entry: Entry, answer: Answer, by: str | None) -> list[str]:
    result, plan = answer.result, answer.result["plan"] or {}
    changes = plan.get("changes", {}).items()
    cells = [position, entry.label, *([] if by is None else [entry.group])]
    cells += [result["status"], answer.outcome.value, answer.proved, result["prediction"]]
    cells += [plan.get(key) for key in ("prediction", "meets_target", "cost", "distance")]
    cells += [
        result["lower_bound"],
        " | ".join(f"{name}: {exact(old)} -> {exact(new)}" for name, (old, new) in changes),
        result["method"],
        result["message"],
        certificate_name(position),
    ]
    return [_cell(value) for value in cells]


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return str(value) if isinstance(value, int | float) else csv_safe(printable(value))
