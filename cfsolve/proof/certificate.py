"""The certificate's format. docs/certificate.schema.json is generated from `Document`."""

import os
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from cfsolve.files import write_file
from cfsolve.problem.formulate import MOST_REJECTED
from cfsolve.proof.verdict import Flaw
from cfsolve.result import Result

MAX_BYTES = 32 * 2**20
MAX_STEPS = 500_000

Index = Annotated[int, Field(ge=0, lt=2**31)]
Position = Annotated[int, Field(gt=-(2**53), lt=2**53)]
Size = Annotated[float, Field(ge=0)]
Side = Literal[0, 1]
# Kept far from overflow and underflow, where the bound on rounding would not hold.
Weights = Annotated[
    list[tuple[Index, Annotated[float, Field(ge=1e-100, le=1e100)]]], Field(fail_fast=True)
]
Step = (
    tuple[Literal["close"], Weights]
    | tuple[
        Literal["trim"],
        Weights,
        Annotated[list[tuple[Index, Side, Position]], Field(fail_fast=True)],
    ]
    | tuple[Literal["split"], Index, Position, Side]
    | tuple[Literal["cases"], Index]
)


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)


class Refutation(_Part):
    """A proof that one Problem has no solution."""

    neighbor: Index | None = Field(description="Under plausibility, the data row counted against")
    rejected: list[Annotated[list[Position], Field(fail_fast=True)]] = Field(
        max_length=MOST_REJECTED,
        fail_fast=True,
        description="Points that the real model or the spec rejects",
    )
    steps: list[Step] = Field(
        max_length=MAX_STEPS, fail_fast=True, description="The tree of boxes, depth first"
    )


class Proof(_Part):
    """The evidence for one claim."""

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
    neighbor: JsonValue


class ResultRecord(_Part):
    """`Result.to_dict()`. An infinite bound is null."""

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
    model_rows: int
    message: str

    @property
    def has_proof(self) -> bool:
        """Whether a certificate that passes has shown this status, and not only the plans."""
        is_exact = self.method in ("search", "milp") and not (
            self.plans and self.penalty is not None
        )
        return self.status == "already_met" or (
            is_exact and self.status in ("optimal", "infeasible")
        )


class Fingerprints(_Part):
    model: str
    data: str
    spec: str


class Document(_Part):
    """A cfsolve certificate: one row's answer, and the evidence for it."""

    format: Literal["cfsolve-certificate"]
    version: Literal[1]
    made_with: str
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


def parse(text: bytes) -> Document:
    if len(text) > MAX_BYTES:
        raise Flaw(f"The file is larger than a certificate can be ({MAX_BYTES >> 20} MB).")
    try:
        return Document.model_validate_json(text.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        faults = error.errors(include_url=False, include_input=False)
        fault = min(faults, key=lambda each: each["loc"] not in (("format",), ("version",)))
        if fault["loc"] == ("version",):
            raise Flaw("This cfsolve reads certificates of version 1. Upgrade it.") from None
        place = ".".join(str(part)[:40] for part in fault["loc"][:6]) or "the file"
        raise Flaw(f"This is not a well-formed certificate. At {place}: {fault['msg']}.") from None


@dataclass(frozen=True)
class Certificate:
    """A result with its evidence. `cfsolve.verify` checks the saved file."""

    result: Result
    is_proved: bool  # whether it holds all that is needed to check its status
    text: str = field(repr=False)

    def to_json(self) -> str:
        return self.text

    def to_dict(self) -> dict[str, Any]:
        return parse(self.text.encode()).model_dump(mode="json")

    def save(self, path: str | os.PathLike[str]) -> None:
        write_file(path, self.text + "\n")
