"""why_not.json: what stands in the way of sampled rows with no recourse.

It has no proof. So the report takes from it only numbers, and names that the spec has.
"""

import re
from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter, ValidationError

from cfsolve.audit.folder import WHY_NOT, Folder
from cfsolve.problem.domain import Domain
from cfsolve.proof.verdict import Flaw


class Opening(BaseModel):
    """A limit whose loosening opens a plan."""

    feature: str | None
    key: Literal[
        "max_change",
        "min_change",
        "min",
        "max",
        "values",
        "direction",
        "transitions",
        "keep",
        "max_changes",
        "margin",
        "rules",
    ]
    allowed: Any
    needed: Any

    @property
    def limit(self) -> tuple[str | None, str]:
        """The feature or the rule, and the spec's key."""
        return str(self.allowed) if self.key == "rules" else self.feature, self.key

    @property
    def amount(self) -> float | str | None:
        """What is needed, if that is a number or a percentage."""
        is_amount = re.fullmatch(r"-?[0-9.]{1,30}(e[-+]?[0-9]+)?%?", str(self.needed))
        return self.needed if is_amount else None


class Blocked(BaseModel):
    position: int
    loosenings: list[Opening]
    complete: bool


def read_blocked(folder: Folder, positions: list[int], domain: Domain) -> list[Blocked]:
    try:
        found = TypeAdapter(list[Blocked]).validate_python(folder.read_json(WHY_NOT))
    except ValidationError:
        raise Flaw(f"{WHY_NOT} is not a list of blocked rows.") from None
    if [each.position for each in found] != positions:
        raise Flaw(f"{WHY_NOT} is not about the sampled rows.")
    free = {str(domain.features[j].name) for j in domain.movable}
    subjects = {"rules": {rule.text for rule in domain.rules}, "max_changes": {None}}
    subjects["margin"] = {None}
    for subject, key in (opening.limit for each in found for opening in each.loosenings):
        if subject not in subjects.get(key, free):  # type: ignore[operator]
            raise Flaw(f"{WHY_NOT} names a limit that the spec does not have.")
    return found
