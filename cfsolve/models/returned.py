"""What a model returns, as numbers. Tensors and transformers' outputs are known by their shape."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.errors import ModelError

_CURE = "It must return numbers: a prediction, or a probability for each class, for each row."


def as_numbers(returned: Any) -> Floats:
    if returned is None:
        raise ModelError(f"The model returned None. Does its function lack a `return`? {_CURE}")
    if isinstance(returned, Mapping):
        keys = ", ".join(map(repr, list(returned)[:5]))
        raise ModelError(
            f"The model returned a dict of {keys}. Return only the entry that has "
            "the predictions or probabilities."
        )
    try:
        values = np.asarray(_from_tensors(returned))
    except ValueError:
        raise ModelError(f"The model returned parts of different lengths. {_CURE}") from None
    except TypeError, RuntimeError:
        raise ModelError(f"The model returned a {type(returned).__name__}. {_CURE}") from None
    if values.dtype.kind in "biuf":
        return values.astype(float)
    cells = values.ravel().tolist()
    if any(isinstance(cell, str | bytes) for cell in cells):
        raise ModelError(
            "The model must return numbers, such as probabilities, and not labels. "
            "Give the classifier itself, or a function that calls its predict_proba."
        )
    try:
        return np.array(cells, dtype=float).reshape(values.shape)
    except TypeError, ValueError:
        kinds = {type(cell).__name__ for cell in cells} - {"float", "int"}
        raise ModelError(
            f"The model returned {' and '.join(sorted(kinds))} values. {_CURE}"
        ) from None


def _from_tensors(returned: Any) -> Any:
    if isinstance(returned, list | tuple) and returned and hasattr(returned[0], "detach"):
        return [np.asarray(_from_tensors(each)) for each in returned]
    if hasattr(returned, "detach"):
        for method in ("detach", "cpu", "double", "numpy"):  # NumPy has no bfloat16
            returned = getattr(returned, method)() if hasattr(returned, method) else returned
    return returned


def labeled_scores(returned: Any) -> list[dict[Any, Any]] | None:
    """Each row's scores by label, if they come as a transformers pipeline gives them."""
    if not isinstance(returned, list) or not returned:
        return None
    rows = []
    for row in returned:
        entries = row if isinstance(row, list) else [row]
        if not entries or not all(
            isinstance(each, Mapping) and "label" in each and "score" in each for each in entries
        ):
            return None
        rows.append({each["label"]: each["score"] for each in entries})
    return rows


def in_columns(
    rows: list[dict[Any, Any]], labels: Sequence[Any] | None
) -> tuple[list[list[Any]], tuple[Any, ...]]:
    """Scores in the order of `labels`, if those are theirs, or else sorted; and that order."""
    seen = set().union(*rows)
    if labels is None or not seen <= set(labels):
        labels = sorted(
            seen, key=lambda label: (len(str(label)) * str(label)[-1:].isdigit(), str(label))
        )
    elif len(labels) == 2:  # the likelier of two classes gives the other's probability too
        rows = [dict.fromkeys(labels, 1 - sum(row.values())) | row for row in rows]
    if len(labels) < 2 or any(len(row) < len(labels) for row in rows):
        raise ModelError(
            "The model returned the scores of only some labels, and every label's is needed. "
            "Call a transformers pipeline with top_k=None."
        )
    return [[row[label] for label in labels] for row in rows], tuple(labels)
