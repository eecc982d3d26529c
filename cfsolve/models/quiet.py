"""Calling a model without its printing and its warnings, and without changing it."""

import copy
import threading
import warnings
from contextlib import ExitStack
from typing import Any

from cfsolve.models.libraries import ADAPTERS, adapter_of
from cfsolve.models.parts import Parts, kind, members

LIBRARIES = ("sklearn", *ADAPTERS)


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
                warnings.filterwarnings("ignore", module="|".join(LIBRARIES))
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._saved.close()


NO_WARNINGS = _NoWarnings()


def private_copy(estimator: Any) -> Any | None:
    """A copy that refitting the model cannot reach; None if there can be none."""
    if kind(estimator).partition(".")[0] not in LIBRARIES:
        return None  # the user's own object may hold a connection, or count its calls
    try:
        return adapter_of(estimator).copied(estimator)
    except Exception:  # whatever a part of the user's own raises
        return None


def stand_in(estimator: Any, parts: Parts) -> Any:
    """The model, or a copy that predicts the same, where the model itself would print or fail."""
    copies = {}
    for final in (member.final for member in members(parts)):
        if changes := adapter_of(final).mends(final):
            copies[id(final)] = copy.copy(final)
            vars(copies[id(final)]).update(changes)
    return copy.deepcopy(estimator, copies) if copies else estimator
