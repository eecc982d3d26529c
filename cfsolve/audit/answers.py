"""What one row's certificate comes to, and its line in the results table."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple

import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.audit.folder import REGISTER, Folder, certificate_name
from cfsolve.audit.manifest import stored_option
from cfsolve.audit.register import Entry, digest_of
from cfsolve.display import csv_cell
from cfsolve.display.names import exact
from cfsolve.display.wording import onward
from cfsolve.errors import CfsolveError
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.domain import Domain
from cfsolve.problem.judge import Task
from cfsolve.problem.new_labels import encode_in_groups
from cfsolve.proof.certificate import MAX_BYTES, parse
from cfsolve.proof.verdict import Flaw
from cfsolve.proof.verifier import Finding, run_untimed
from cfsolve.report.wording import group_values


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
    result: dict[str, Any]  # as the certificate states it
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


def stated_result(folder: Folder, position: int) -> dict[str, Any]:
    """What a certificate claims. It is not verified."""
    return parse(folder.read(certificate_name(position), MAX_BYTES)).result.claimed()


def accepted_answer(
    finding: Finding, entry: Entry, options: Mapping[str, Any], domain: Domain
) -> Answer:
    """The answer of a certificate that passes, and is about this row and the audit's question."""
    verdict, document = finding
    if document is None:
        raise Flaw(verdict.failure)
    result = document.result
    is_same_row = document.row is None or digest_of(document.row, domain.schema) == entry.digest
    if result.index != entry.label or not is_same_row:
        raise Flaw(f"It is about another row than its line of {REGISTER}.")
    methods: tuple[str, ...] = (
        ("search", "milp") if options["method"] == "auto" else (options["method"],)
    )
    if is_black_box(domain, options):
        methods = ("enumeration",)
    agrees = {
        "budget": result.budget == stored_option(options["budget"]),
        "penalty": result.penalty == options["penalty"],
        "`or_more`": result.or_more == options["or_more"],
        "`keep`": result.keep == options["keep"],
        "number of plans": document.plans_asked == options["plans"],
        # A row on which the reading fails is answered as by a black box.
        "method": result.method in (*methods, "lime"),
    }
    for option, is_same in agrees.items():
        if not is_same:
            raise Flaw(f"It answers another question than the audit: its {option} differs.")
    return Answer(result.to_dict(), result.has_proof)


def is_black_box(domain: Domain, options: Mapping[str, Any]) -> bool:
    return options["method"] == "lime" or not domain.is_read


def retested(domain: Domain, table: pd.DataFrame) -> dict[int, tuple[ActionSet, float]]:
    """By position, the rows that can be used after all, each with the model's prediction."""

    def retest(wider: Domain, row: Floats) -> Task[tuple[ActionSet, float]]:
        return ActionSet(wider, row), (yield row[None]).value(0)

    groups, faults = encode_in_groups(domain, table)
    outcomes: dict[int, tuple[ActionSet, float] | CfsolveError] = {}
    for wider, places, rows in groups:
        tasks = {i: retest(wider, rows[k]) for k, i in enumerate(places) if i not in faults}
        outcomes |= zip(tasks, run_untimed(wider, list(tasks.values())), strict=True)
    return {i: each for i, each in outcomes.items() if not isinstance(each, CfsolveError)}


def table_header(by: list[str]) -> list[str]:
    taken = ("position", "index", *_COLUMNS)
    groups = [
        name if name not in taken else f"group:{name}" if len(by) > 1 else "group" for name in by
    ]
    return [csv_cell(name) for name in ("position", "index", *groups, *_COLUMNS)]


def table_line(position: int, entry: Entry, answer: Answer, by: list[str]) -> list[str]:
    result, plan = answer.result, answer.result["plan"] or {}
    changes = plan.get("changes", {}).items()
    cells = [position, entry.label, *(group_values(entry.group) if by else [])]
    cells += [result["status"], answer.outcome.value, answer.proved, result["prediction"]]
    cells += [plan.get(key) for key in ("prediction", "meets_target", "cost", "distance")]
    cells += [
        result["lower_bound"],
        " | ".join(
            f"{name}: {exact(old)} -> {exact(new)}{onward(plan, name)}"
            for name, (old, new) in changes
        ),
        result["method"],
        result["message"],
        certificate_name(position),
    ]
    return ["" if value is None else str(csv_cell(value)) for value in cells]
