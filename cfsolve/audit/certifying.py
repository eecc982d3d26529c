"""The work on one batch of an audit: keep what an earlier run left, and make the rest."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import pandas as pd

from cfsolve.audit.answers import Answer
from cfsolve.audit.register import Entry
from cfsolve.proof.certificate import parse
from cfsolve.proof.verdict import Flaw

if TYPE_CHECKING:
    from cfsolve.explainer import Explainer


def certify_batch(
    table: pd.DataFrame,
    entries: list[Entry],
    left: dict[int, bytes],
    options: dict[str, Any],
    explainer: "Explainer",
) -> list[tuple[bytes | None, Answer]]:
    """For each row: its new certificate, or None if the one in `left` stays, and its answer."""
    kept = {}
    for i, text in left.items():
        with suppress(Flaw):
            result = parse(text).result
            if result.status != "error" and result.index == entries[i].label:
                kept[i] = None, Answer(result.model_dump(mode="json"), result.has_proof)
    if len(kept) == len(entries):
        return list(kept.values())
    return [
        kept.get(i)
        or (each.to_json().encode() + b"\n", Answer(each.result.to_dict(), each.is_proved))
        for i, each in enumerate(explainer.certify_many(table, **options))
    ]
