"""Fingerprints say which model, data and spec a certificate is about.

They are labels, not evidence: the verifier rebuilds the problem from the real things.
"""

import hashlib
import json
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.errors import ModelError
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.domain import Domain
from cfsolve.proof.certificate import VERSION
from cfsolve.proof.version_1 import untraced

_KNOWN: WeakKeyDictionary[Domain, dict[str, str]] = WeakKeyDictionary()


def fingerprints(domain: Domain, version: int = VERSION) -> dict[str, str]:
    """Version 1 saw the link only at scores from -8 to 8. Version 2 adds all the rest."""
    if domain not in _KNOWN:
        columns = [(column.name, column.levels) for column in domain.schema.columns]
        model = _digest(domain.model.classes, *_model_parts(domain))
        _KNOWN[domain] = {
            "model 1": model,
            "model 2": _digest(model, *_link_parts(domain)),
            "data": _digest(columns, canonical(domain.data)),
            "spec": spec_fingerprint(domain.spec.to_dict()),
        }
    known = _KNOWN[domain]
    return {"model": known[f"model {version}"], "data": known["data"], "spec": known["spec"]}


def as_made(domain: Domain, model: str, version: int) -> Domain:
    """The domain as a file with this `model` fingerprint saw it.

    The release that wrote the file may have had a black box where this one has a reading.
    """
    if version == 1 and domain.model.has_own_steps:
        blind = untraced(domain)
    elif fingerprints(domain, version)["model"] != model:
        blind = domain.for_method("lime")
    else:
        return domain
    return blind if fingerprints(blind, version)["model"] == model else domain


def neighbor_tags(actions: ActionSet, version: int) -> Callable[[int | None], str | None]:
    """How a proof names rows of the data. Version 1 gave their positions.

    A tag is keyed by the whole of the data and by the row. So it tells nothing to a reader who
    lacks the data, and two certificates do not show that they share a neighbor.
    """

    @cache
    def key() -> str:
        row, new = actions.row.copy(), actions.domain.schema.new_labels(actions.row)
        row[list(new)] = np.nan  # a new label's code depends on the rows that came with it
        return _digest("neighbors", canonical(actions.domain.data), canonical(row), *new.values())

    def tag(position: int | None) -> str | None:
        if position is None:
            return None
        return str(position) if version == 1 else _digest(key(), position)[-16:]

    return tag


def canonical(rows: Floats) -> Floats:
    """One pattern of bits for a gap, and one for 0, on every platform."""
    return np.where(np.isnan(rows), np.inf, rows + 0.0).astype("<f8", copy=False)


def spec_fingerprint(spec: dict[str, Any]) -> str:
    return _fingerprint_of(json.dumps(spec))


@lru_cache(maxsize=1)  # every certificate of an audit states the same spec
def _fingerprint_of(text: str) -> str:
    return _digest(_as_text(json.loads(text)))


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
    """The model's reading, or else its behavior."""
    score, trees = domain.score, domain.score.trees
    if domain.is_read:
        scores = np.outer(np.linspace(-8, 8, 33), np.arange(1, len(score.constant) + 1))
        numbers = [*score.cuts, score.constant, score.slopes, score.tables, domain.leaves.values]
        numbers += [curve.weights for curve in score.curves]
        outputs = score.link.unsnapped or score.link.outputs
        numbers += [outputs(scores), np.array([domain.goal.cutoff])]
        shapes: list[Any] = [
            trees.roots,
            trees.feature,
            trees.cut,
            trees.gap_left,
            trees.subsets,
            trees.left,
        ]
        shapes += [[repr(each.expression), each.takes_gap, each.beyond] for each in score.derived]
    else:
        rows, shapes = domain.data[:, : domain.inputs], []
        rows = rows[np.argsort(np.isnan(rows).any(axis=1), kind="stable")[:256]]
        try:
            numbers = [domain.model.outputs(domain.model.schema.frame(rows))]
        except ModelError:
            numbers = []
    return [*shapes, *map(_single, numbers)]


def _link_parts(domain: Domain) -> list[Floats]:
    """The link across all that trees and tables can add, and at every scale for other terms."""
    if not domain.is_read:
        return []
    score, link = domain.score, domain.score.link
    count = len(score.constant)
    tables = np.maximum.reduceat(np.abs(score.tables), score.first_cell[:-1], axis=1).sum(axis=1)
    reach = _single(domain.leaves.sizes[:count] + tables)
    sizes = np.ldexp(np.arange(64, 128)[:, None] / 64, np.arange(-8, 32)).ravel()
    scores = np.concatenate(
        [
            _single(score.constant) + np.outer(np.arange(-1024, 1025) / 1024, reach),
            np.outer(np.append(-sizes, sizes), np.arange(1, count + 1)),
        ]
    )
    functions = filter(None, (link.outputs, link.decide, link.shares))
    return [canonical(_single(function(scores))) for function in functions]


def _single(numbers: Any) -> Any:
    """Single precision hides platforms' last bits."""
    with np.errstate(over="ignore"):
        return numbers.astype("<f4") + np.float32(0)


def _digest(*parts: Any) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(str(part.shape).encode() + part.tobytes())
        else:
            digest.update(json.dumps(part, sort_keys=True, default=str).encode())
    return f"sha256:{digest.hexdigest()}"
