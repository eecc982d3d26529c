"""Fingerprints say which model, data and spec a certificate is about.

They are labels, not evidence: the verifier rebuilds the problem from the real things.
"""

import hashlib
import json
from typing import Any

import numpy as np

from cfsolve.errors import ModelError
from cfsolve.problem.domain import Domain


def fingerprints(domain: Domain) -> dict[str, str]:
    columns = [(column.name, column.levels) for column in domain.schema.columns]
    return {
        "model": _digest(domain.model.classes, *_model_parts(domain)),
        "data": _digest(columns, np.where(np.isnan(domain.data), np.inf, domain.data + 0.0)),
        "spec": spec_fingerprint(domain.spec.to_dict()),
    }


def spec_fingerprint(spec: dict[str, Any]) -> str:
    return _digest(_as_text(spec))


def _as_text(value: Any) -> Any:
    """A label is text in a YAML file and may be a number in a dict, yet the spec is the same."""
    if isinstance(value, dict):
        return sorted(([_as_text(key), _as_text(each)] for key, each in value.items()), key=repr)
    if isinstance(value, list):
        return [_as_text(each) for each in value]
    try:
        return repr(float(str(value)))
    except ValueError:
        return str(value).casefold()


def _model_parts(domain: Domain) -> list[Any]:
    """The model's reading, or else its behavior. Single precision hides platforms' last bits."""
    score, trees = domain.score, domain.score.trees
    if domain.is_read:
        scores = np.outer(np.linspace(-8, 8, 33), np.arange(1, len(score.constant) + 1))
        numbers = [*score.cuts, score.constant, score.slopes, score.tables, domain.leaves.values]
        numbers += [curve.weights for curve in score.curves]
        numbers += [score.link.outputs(scores), np.array([domain.goal.cutoff])]
        shapes = [trees.roots, trees.feature, trees.cut, trees.gap_left, trees.subsets, trees.left]
    else:
        rows, shapes = domain.data[:, : domain.inputs], []
        rows = rows[np.argsort(np.isnan(rows).any(axis=1), kind="stable")[:256]]
        try:
            numbers = [domain.model.outputs(domain.model.schema.frame(rows))]
        except ModelError:
            numbers = []
    with np.errstate(over="ignore"):
        return [*shapes, *(each.astype("<f4") + np.float32(0) for each in numbers)]


def _digest(*parts: Any) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(str(part.shape).encode() + part.tobytes())
        else:
            digest.update(json.dumps(part, sort_keys=True, default=str).encode())
    return f"sha256:{digest.hexdigest()}"
