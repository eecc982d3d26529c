"""What a verification found."""

from dataclasses import dataclass
from typing import Any

from cfsolve.display import printable


class Flaw(Exception):
    """Something in a certificate is not so. The verifier turns this into a Verdict."""


@dataclass(frozen=True)
class Verdict:
    ok: bool
    proved: bool = False  # the status itself was confirmed, not only the plans
    confirmed: tuple[str, ...] = ()
    unproved: tuple[str, ...] = ()  # what rests on the solver's word
    failure: str = ""
    result: dict[str, Any] | None = None  # the certificate's `Result.to_dict()`
    row: dict[str, Any] | None = None  # its model inputs

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        heading = f"FAILED: {self.failure}"
        if self.ok:
            heading = "Verified in part." if self.unproved else "Verified."
        lines = [heading, *(f"  confirmed: {line}" for line in self.confirmed)]
        lines += [f"  not confirmed: {line}" for line in self.unproved]
        return "\n".join(map(printable, lines))
