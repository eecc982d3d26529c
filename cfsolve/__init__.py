"""The smallest real change that gets a different decision from a model, with proof."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cfsolve.errors import CfsolveError, DataError, ModelError, SolverError, SpecError, UsageError

if TYPE_CHECKING:
    from cfsolve.display.plots import plot_frontier
    from cfsolve.explainer import Explainer
    from cfsolve.models import load_model
    from cfsolve.notice.answers import NoNotice, Notice, NoticeBatch
    from cfsolve.proof import Verdict
    from cfsolve.proof.writer import Certificate
    from cfsolve.reasons.answers import Reason, Reasons, ReasonsBatch
    from cfsolve.result import Loosening, Plan, Result, Status, WhyNot
    from cfsolve.verification import verify

__all__ = [
    "Certificate",
    "CfsolveError",
    "DataError",
    "Explainer",
    "Loosening",
    "ModelError",
    "NoNotice",
    "Notice",
    "NoticeBatch",
    "Plan",
    "Reason",
    "Reasons",
    "ReasonsBatch",
    "Result",
    "SolverError",
    "SpecError",
    "Status",
    "UsageError",
    "Verdict",
    "WhyNot",
    "load_model",
    "plot_frontier",
    "verify",
]

# Imported on first use, so that `import cfsolve` and `cfsolve --help` stay instant.
_HOMES = {
    "Explainer": "cfsolve.explainer",
    "Certificate": "cfsolve.proof.writer",
    "Verdict": "cfsolve.proof",
    "verify": "cfsolve.verification",
    "load_model": "cfsolve.models",
    "plot_frontier": "cfsolve.display.plots",
    **dict.fromkeys(("NoNotice", "Notice", "NoticeBatch"), "cfsolve.notice.answers"),
    **dict.fromkeys(("Reason", "Reasons", "ReasonsBatch"), "cfsolve.reasons.answers"),
    **dict.fromkeys(("Loosening", "Plan", "Result", "Status", "WhyNot"), "cfsolve.result"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cfsolve' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
