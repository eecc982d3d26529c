"""What cfsolve asks about a model. These answers are scikit-learn's; a library gives its own."""

import copy
import importlib
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import ModelError
from cfsolve.models.links import expit
from cfsolve.models.parts import kind
from cfsolve.models.reading import Reading
from cfsolve.models.steps import Move, moves_of
from cfsolve.tables.column import plain

Labels = Sequence[Any] | None


class SomeLabels(list[Any]):
    """The categories that an encoder lists, where it was fitted on others too and lumps those."""


class Adapter:
    package = ""
    bare = ""  # the class that lacks scikit-learn's methods, and so needs the next two
    bare_classes: Callable[[Any], tuple[Any, ...] | None]
    bare_outputs: Callable[[Any, Any, int], Any]  # of a table, for so many classes
    readable = ""  # the classes that `read` is for
    read: Callable[[Any, Any], Reading]
    trusted = ""  # a pattern for the types that a .skops file may hold
    is_booster = False  # it reads some columns as `categories`, and the rest as numbers
    categories: Callable[[Any, dict[int, pd.Series]], dict[int, Labels]]  # given the text columns
    spellings: Callable[[Any, int, Sequence[str]], dict[str, str]] | None = None
    reads_text = False
    misreads_unknown = False  # it would take an unknown category for another
    omitted_is_zero = False  # in a sparse matrix
    rounds_integers = False  # to float32, in an array that holds nothing else

    def as_estimator(self, model: Any) -> Any:
        """The model, or one of cfsolve's own that gives it scikit-learn's methods."""
        return model

    def is_bare(self, model: Any) -> bool:
        return type(model).__name__ == self.bare

    def is_fitted(self, model: Any) -> bool:
        if not any(base.__module__ == "sklearn.base" for base in type(model).__mro__):
            return True
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        try:
            check_is_fitted(model)
        except NotFittedError, TypeError:
            # A class of the user's own need not follow the conventions that this test goes by.
            return not kind(model).startswith(("sklearn.", f"{self.package}."))
        return True

    def columns(self, model: Any) -> tuple[list[Any] | None, int | None]:
        """The names and the number of the columns that it was fitted on, where it kept them."""
        if (names := getattr(model, "feature_names_in_", None)) is not None:
            return [plain(name) for name in names], len(names)
        if not hasattr(model, "n_features_in_") and hasattr(model, "coef_"):  # built by hand
            return None, np.shape(model.coef_)[-1]
        return None, getattr(model, "n_features_in_", None)

    def moves(self, step: Any, width: int) -> list[Move]:
        """What a transformer does to the `width` columns that it is given."""
        return moves_of(step, width)

    def cutoff(self, model: Any) -> float | None:
        """The probability at which it decides for the second class, if it has a setting for it."""
        return None

    def probability_at(self, model: Any, margin: float) -> float:
        """A binary classifier's probability where its decision_function gives this margin."""
        loss = getattr(model, "loss", None)
        if loss == "modified_huber":
            return float(np.clip(margin, -1, 1) + 1) / 2
        return float(expit(np.clip(2 * margin if loss == "exponential" else margin, -700, 700)))

    def averages(self, model: Any) -> bool:
        """Whether a booster takes the mean of its trees, and not their sum."""
        return False

    def restored(self, model: Any, data: pd.DataFrame) -> Any:
        """The model, or a copy with what its file has garbled and the data still tells."""
        return model

    def copied(self, model: Any) -> Any:
        return copy.deepcopy(model)

    def mends(self, model: Any) -> dict[str, Any]:
        """The attributes to change in a copy, where the model itself would print or fail."""
        if not kind(model).startswith("sklearn."):
            return {}
        changes: dict[str, Any] = {"verbose": 0} if getattr(model, "verbose", False) else {}
        # Integers set by hand make predict_proba fail on a table of integers.
        if (weights := np.asarray(vars(model).get("coef_", 0.0))).dtype.kind in "iu":
            changes["coef_"] = weights.astype(float)
        return changes

    def doubt(self, model: Any, data: pd.DataFrame, names: Sequence[Hashable]) -> str:
        """Why a model from a file may not predict on this data as it did before it was saved."""
        return ""

    def load(self, path: Path, content: bytes) -> Any:
        """The model in a file of the library's own format; None for any other file."""

    def module(self, path: Path) -> ModuleType:
        try:
            return importlib.import_module(name := self.package)
        except ImportError:
            raise ModelError(
                f'{path} needs {name}. In the cfsolve folder, run: pip install ".[{name}]"'
            ) from None


def own_names(names: list[str] | None, width: int) -> tuple[list[str] | None, int]:
    """A booster's column names, unless it made them up, and their number."""
    made_up = [[f"{prefix}{i}" for i in range(width)] for prefix in ("", "Column_")]
    return (None if names in made_up else names), width


def objective_classes(objective: str, count: str) -> tuple[int, ...] | None:
    """The classes of a bare booster, which only its objective tells from a regressor."""
    is_classifier = objective.startswith(("binary", "multi")) or objective == "cross_entropy"
    return tuple(range(max(2, int(count)))) if is_classifier else None
