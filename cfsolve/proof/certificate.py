"""The certificate's format. docs/certificate.schema.json is generated from `Document`.

The verifier checks each field, or else never repeats it. To add one to this version, give it a
default that means what a file without it has always meant. Defaults are not written.
"""

import hashlib
import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from cfsolve.problem.formulate import MOST_REJECTED
from cfsolve.proof.migration import migrated_certificate
from cfsolve.proof.verdict import Flaw

VERSION = 2
MAX_BYTES = 32 * 2**20
MAX_STEPS = 500_000

Index = Annotated[int, Field(ge=0, lt=2**31)]
Position = Annotated[int, Field(gt=-(2**53), lt=2**53)]
Point = Annotated[list[Position], Field(fail_fast=True)]
Size = Annotated[float, Field(ge=0)]
Side = Literal[0, 1]
# Kept far from overflow and underflow, where the bound on rounding would not hold.
Weights = Annotated[
    list[tuple[Index, Annotated[float, Field(ge=1e-100, le=1e100)]]], Field(fail_fast=True)
]
Ends = Annotated[list[tuple[Index, Side, Position]], Field(fail_fast=True)]
Aim = Annotated[list[tuple[Index, Position]], Field(fail_fast=True)]
Limit = Annotated[float, Field(ge=-1e100, le=1e100)]
_BY_NAME = Field(fail_fast=True)  # the kinds are tried in turn, and a wrong name ends the try
Step = (
    Annotated[tuple[Literal["close"], Weights], _BY_NAME]
    | Annotated[tuple[Literal["trim"], Weights, Ends], _BY_NAME]
    | Annotated[tuple[Literal["split"], Index, Position, Side], _BY_NAME]
    | Annotated[tuple[Literal["cases"], Index], _BY_NAME]
    | Annotated[tuple[Literal["limit"], Limit], _BY_NAME]
    | Annotated[tuple[Literal["aim"], Aim], _BY_NAME]
)


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)


class Refutation(_Part):
    """A proof that one Problem has no solution."""

    neighbor: str | None = Field(
        description="Under plausibility, a tag for the data row counted against"
    )
    rejected: list[Point] = Field(
        max_length=MOST_REJECTED,
        fail_fast=True,
        description="Points that the real model or the spec rejects",
    )
    failures: list[tuple[Point, Point]] = Field(
        default=[],
        max_length=MOST_REJECTED,
        fail_fast=True,
        description="Plans that do not hold, each with a further point that the real model rejects",
    )
    steps: list[Step] = Field(
        max_length=MAX_STEPS, fail_fast=True, description="The tree of boxes, depth first"
    )


class Proof(_Part):
    """The evidence for one claim."""

    bound: Literal["stairs", "profiles"] = Field(
        description="The bound on trees that the steps rely on"
    )
    base: float | None = Field(description="Under plausibility, a bound on the cost without it")
    refutations: list[Refutation] = Field(fail_fast=True)


class PlanRecord(_Part):
    changes: dict[str, tuple[JsonValue, JsonValue]]
    knock_on: list[str] = Field(fail_fast=True)
    cost: Size
    distance: Size
    prediction: float
    meets_target: bool
    miss: Size
    objective: Size
    or_more: bool = Field(default=False, description="Whether the plan was shown to hold")
    up_to: dict[str, JsonValue] = Field(default={}, description="How far it was tested to hold")


class ResultRecord(_Part):
    """What is claimed about the row. An infinite bound is null."""

    index: JsonValue
    status: Literal["already_met", "optimal", "feasible", "infeasible", "unknown", "error"]
    target: str
    quantity: str
    prediction: float | None
    plan: PlanRecord | None
    plans: list[PlanRecord] = Field(max_length=1000, fail_fast=True)
    lower_bound: Size | None
    method: Literal["search", "milp", "lime", "enumeration"]
    budget: Size | Literal["inf"] | None
    penalty: Size | None
    message: str = Field(description="Free text only where the status has no proof")
    or_more: bool = Field(default=False, description="Whether only plans that hold were asked for")
    keep: list[str] = Field(default=[], fail_fast=True, description="Features that were to stay")

    @property
    def has_proof(self) -> bool:
        """Whether a certificate that passes has shown this status, and not only the plans."""
        is_exact = self.method in ("search", "milp") and not (
            self.plans and self.penalty is not None
        )
        return self.status == "already_met" or (
            is_exact and self.status in ("optimal", "infeasible")
        )

    @property
    def basis(self) -> str:
        """In words, what the status rests on. Stored files are held to these sentences."""
        if self.status == "error":
            return "The row is bad, and nothing is claimed."
        if self.status == "already_met":
            return "The real model gives the target for the row as it is."
        if self.has_proof:
            return "A branch-and-bound proof, which `cfsolve verify` checks."
        if self.method in ("lime", "enumeration"):
            return "No checkable proof: the model is a black box. Its plans can be replayed."
        if self.penalty is not None:
            return "No checkable proof under a penalty: the status rests on the solver."
        return (
            "The question is undecided. The lower bound has a proof, which `cfsolve verify` checks."
        )

    def message_for(self, plans_asked: int, remark: str) -> str:
        """The message that may be stored. A proved result says nothing that is not checked.

        `remark` names the row's new categories.
        """
        count = len(self.plans)
        if self.has_proof and self.status == "optimal" and count < plans_asked:
            verb = "exists" if count == 1 else "exist"
            few = f"Only {count} of the {plans_asked} different plans asked for {verb}."
            return f"{few} {remark}".rstrip()
        return remark if self.has_proof else self.message

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def claimed(self) -> dict[str, Any]:
        """All but the message, which may be free text."""
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"message"})


class Fingerprints(_Part):
    model: str
    data: str
    spec: str


class Document(_Part):
    """A cfsolve certificate: one row's answer, and the evidence for it."""

    format: Literal["cfsolve-certificate"]
    version: Literal[2]
    made_with: str = Field(description="The release that wrote it. Not checked")
    basis: str = Field(description="In words, what the status rests on")
    result: ResultRecord
    plans_asked: Annotated[int, Field(ge=1)]
    row: dict[str, JsonValue] | None = Field(description="The model's inputs; null for a bad row")
    spec: dict[str, JsonValue]
    axes: list[dict[str, JsonValue]] = Field(
        fail_fast=True, description="What may change, in the proofs' order"
    )
    fingerprints: Fingerprints
    proofs: list[Proof] = Field(fail_fast=True)
    checksum: str = Field(
        default="",
        description="SHA-256 of the text before it, by which a resumed audit finds a damaged file. "
        "It is no evidence, and is not checked by `verify`",
    )


class _Migrated(Document):
    version: Literal[1]  # type: ignore[assignment]


def with_checksum(text: str) -> str:
    """A JSON object with one more field, the last."""
    return f'{text[:-1]},"checksum":"{hashlib.sha256(text[:-1].encode()).hexdigest()}"}}'


def is_intact(text: bytes) -> bool:
    """Whether a file is as it was written. A forger can mend the checksum, but not the proof."""
    body, _, end = text.rstrip().rpartition(b',"checksum":"')
    return end == hashlib.sha256(body).hexdigest().encode() + b'"}'


def parse(text: bytes) -> Document:
    if len(text) > MAX_BYTES:
        raise Flaw(f"The file is larger than a certificate can be ({MAX_BYTES >> 20} MB).")
    try:
        return _validated(text.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        faults = error.errors(include_url=False, include_input=False)
        # A step is tried as each kind, and all but its own kind object to its name.
        faults.sort(key=lambda each: each["type"] == "literal_error")
        fault = min(faults, key=lambda each: each["loc"] not in (("format",), ("version",)))
        if fault["loc"] == ("version",):
            raise Flaw(f"This cfsolve reads versions 1 to {VERSION}. Upgrade it.") from None
        place = ".".join(str(part)[:40] for part in fault["loc"][:6]) or "the file"
        raise Flaw(f"This is not a well-formed certificate. At {place}: {fault['msg']}.") from None


def _validated(text: bytes) -> Document:
    try:
        return Document.model_validate_json(text)
    except ValidationError as error:
        if not any(fault["loc"] == ("version",) for fault in error.errors(include_input=False)):
            raise
    return _Migrated.model_validate_json(json.dumps(migrated_certificate(json.loads(text))))
