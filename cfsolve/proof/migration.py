"""Version 1 in the shape of version 2. What is dropped here is neither checked nor repeated.

The number of the version stays, since it says how fingerprints and neighbors' tags were made.
"""

from contextlib import suppress
from typing import Any

# A file too malformed to migrate is left to the checks that follow, which say where.
MALFORMED = (LookupError, TypeError, AttributeError)


def migrated_certificate(document: Any) -> Any:
    with suppress(*MALFORMED):
        _migrate_result(document["result"])
        for proof in document["proofs"]:
            proof["bound"] = "stairs"
            for refutation in proof["refutations"]:
                if refutation["neighbor"] is not None:
                    refutation["neighbor"] = str(refutation["neighbor"])
    return document


def migrated_summary(summary: Any) -> Any:
    """An audit's summary.json."""
    with suppress(*MALFORMED):
        for case in summary["cases"]:
            _migrate_result(case["result"])
            case["result"].pop("message", None)
        for part in [summary, *summary["groups"]]:
            for limit in part["limits"]["opens"]:
                limit.pop("example", None)
                limit["needed"] = None
    return summary


def _migrate_result(result: Any) -> None:
    result.pop("model_rows", None)
    for plan in filter(None, [result["plan"], *result["plans"]]):
        plan.pop("neighbor", None)
