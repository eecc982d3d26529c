"""Calling a model without its printing and its warnings, and without changing it."""

import copy
import pickle
import threading
import warnings
from contextlib import ExitStack
from typing import Any

import numpy as np

from cfsolve.models.boosters import is_bare, library_of
from cfsolve.models.parts import Parts, kind, members

LIBRARIES = ("sklearn.", "xgboost.", "lightgbm.", "catboost.", "optbinning.")


class _NoWarnings:
    """Hides what a model's library says about the rows that we make up, and about their form.

    The filters are process-wide, so threads that each saved and restored them would undo one
    another's. Here the first thread in sets them, and the last one out puts them back.
    """

    def __init__(self) -> None:
        self._lock, self._callers, self._saved = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._saved.enter_context(warnings.catch_warnings())
                warnings.filterwarnings("ignore", ".*(feature names|Found unknown categories)")
                warnings.filterwarnings("ignore", module="sklearn|xgboost|lightgbm|optbinning")
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._saved.close()


NO_WARNINGS = _NoWarnings()


def private_copy(estimator: Any) -> Any | None:
    """A copy that refitting the model cannot reach; None if there can be none."""
    if not kind(estimator).startswith(LIBRARIES):
        return None  # the user's own object may hold a connection, or count its calls
    try:
        if library_of(estimator) == "lightgbm" and is_bare(estimator):
            return pickle.loads(pickle.dumps(estimator))  # `deepcopy` drops its best iteration
        return copy.deepcopy(estimator)
    except Exception:  # whatever a part of the user's own raises
        return None


def stand_in(estimator: Any, parts: Parts) -> Any:
    """The model, or a copy that predicts the same, where the model itself would print or fail."""
    copies = {}
    for final in (member.final for member in members(parts)):
        changes: dict[str, Any] = {}
        if library_of(final) == "lightgbm" and not is_bare(final):
            changes["_other_params"] = final._other_params | {"verbosity": -1}
        elif kind(final).startswith("sklearn."):
            if getattr(final, "verbose", False):
                changes["verbose"] = 0
            # Integers set by hand make predict_proba fail on a table of integers.
            if (weights := np.asarray(vars(final).get("coef_", 0.0))).dtype.kind in "iu":
                changes["coef_"] = weights.astype(float)
        if changes:
            copies[id(final)] = copy.copy(final)
            vars(copies[id(final)]).update(changes)
    return copy.deepcopy(estimator, copies) if copies else estimator
