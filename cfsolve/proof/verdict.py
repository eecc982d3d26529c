"""What a verification found."""

from dataclasses import dataclass
from typing import Any

from cfsolve.display import printable


class Flaw(Exception):
    """Something in a certificate is not so. The verifier turns this into a Verdict."""


@dataclass(frozen=True)
class Verdict:
    """What a verification found. It is true in an `if` when nothing is wrong.

    Attributes
    ----------
    ok
        Whether nothing is wrong.
    proved_rows
        The rows whose status itself was confirmed, and not only their plans.
    rows
        The rows in all.
    confirmed
        What was checked.
    unproved
        What is claimed, and could not be confirmed.
    unchecked
        What a folder holds with no claim to be evidence.
    failure
        What is wrong, if anything.
    doubts_report
        Whether an audit's report, or the groups that it shows, could not be confirmed.
    result
        What a certificate claims, without its message.
    row
        The values that the claim is about.
    """

    ok: bool
    proved_rows: int = 0
    rows: int = 1
    confirmed: tuple[str, ...] = ()
    unproved: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()
    failure: str = ""
    doubts_report: bool = False
    result: dict[str, Any] | None = None
    row: dict[str, Any] | None = None

    @property
    def proved(self) -> bool:
        """Whether every status is proved."""
        return self.ok and self.proved_rows == self.rows

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        lines = [f"FAILED: {self.failure}"]
        if self.ok:
            lines = ["Verified in part." if self.unproved else "Verified."]
            lines.append(f"  statuses proved: {self.proved_rows:,} of {self.rows:,}")
        if self.result is not None:
            values = ", ".join(f"{name} = {value!r}" for name, value in (self.row or {}).items())
            claim = f"  row {self.result['index']!r:.200}: {self.result['status']}"
            claim += _question(self.result)
            lines.append(f"{claim}, at {values}" if values else claim)
        lines += [f"  confirmed: {line}" for line in self.confirmed]
        lines += [f"  not confirmed: {line}" for line in self.unproved]
        lines += [f"  not checked: {line}" for line in self.unchecked]
        return "\n".join(map(printable, lines))


def _question(result: dict[str, Any]) -> str:
    """A status means something else where more was asked than the spec says."""
    if result.get("or_more"):
        return " among the plans that hold"
    forms = (form for form in ("budget", "penalty") if result[form] is not None)
    return "".join(f" under a {form} of {result[form]}" for form in forms)
