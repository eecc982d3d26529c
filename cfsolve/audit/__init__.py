"""Every row of a portfolio answered and certified, in a folder that a validator can check.

folder    the stored format: which file holds what
register  the audited rows: each one's index, group and digest
answers   what one certificate says, and its line in the results table
summary   the figures, with `intervals` for their uncertainty
run       the audit itself, on `workers` or a `cluster`
checker   the check of a folder, which loads no solver
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cfsolve.audit.checker import verify
    from cfsolve.audit.run import Audit, run_audit

__all__ = ["Audit", "run_audit", "verify"]

_HOMES = {"Audit": "run", "run_audit": "run", "verify": "checker"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
