"""Asking a model in batches, and choosing which of its outputs to explain."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Bools, Floats
from cfsolve.errors import ModelError, UsageError
from cfsolve.labels import find_class
from cfsolve.models import Model, load_model

_ANSWERS = ("predict", "predict_proba", "decision_function", "classes_")
FEW_FEATURES = 16  # with no more, many samples are the same, and each is asked about only once


@dataclass(frozen=True)
class Output:
    """The one number of a model's answer that is explained."""

    label: Any
    quantity: str
    column: int
    complement: bool = False  # class 0, of a function that gives only class 1's probability

    def of(self, outputs: Floats) -> Floats:
        return 1 - outputs[..., 0] if self.complement else outputs[..., self.column]


class LabeledModel:
    """A model with names for its classes."""

    def __init__(self, model: Model, classes: Sequence[Any] | None) -> None:
        self.model = model
        self.classes = model.classes if classes is None else tuple(classes)

    @classmethod
    def of_objects(cls, estimator: Any, classes: Sequence[Any] | None) -> "LabeledModel":
        """For a model that reads lists of texts or arrays of images rather than tables."""
        if isinstance(estimator, str | os.PathLike):
            estimator = load_model(estimator)
        if not callable(estimator) or hasattr(estimator, "classes_"):
            if not hasattr(estimator, "predict"):
                raise ModelError(
                    f"The model is of type {type(estimator).__name__}. Give a fitted estimator, "
                    "or a function from a batch to probabilities or predictions."
                )
            # Shown only these, Model looks for no columns and passes each batch on as it is.
            answers = {
                name: getattr(estimator, name) for name in _ANSWERS if hasattr(estimator, name)
            }
            estimator = SimpleNamespace(**answers)
        return cls(Model(estimator, pd.DataFrame({"instance": [0]})), classes)

    def ask(self, items: Any, make_batch: Callable[[Any], Any], batch_size: int) -> Floats:
        """The outputs for `items`, each batch of which exists only while the model reads it."""
        parts = [
            self.model.outputs(make_batch(items[start : start + batch_size]))
            for start in range(0, len(items), batch_size)
        ]
        if len({part.shape[1] for part in parts}) > 1:
            raise ModelError("The model must return the same number of columns for every batch.")
        return np.concatenate(parts)

    def ask_switched(
        self, present: Bools, make_batch: Callable[[Bools], Any], batch_size: int
    ) -> tuple[Floats, Floats]:
        """The outputs for the instance itself, and for it with only the `present` features."""
        present = np.ascontiguousarray(np.vstack([np.ones_like(present[0]), present]))
        if present.shape[1] > FEW_FEATURES:
            outputs = self.ask(present, make_batch, batch_size)
        else:
            codes = present @ 2 ** np.arange(present.shape[1])
            _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
            outputs = self.ask(present[firsts], make_batch, batch_size)[places]
        return outputs[0], outputs[1:]

    def choose(self, label: Any, outputs: Floats, make_batch: Callable[[], Any]) -> list[Output]:
        """For each instance, given its outputs, the one for `label` or for its predicted class."""
        width = outputs.shape[1]
        if width == 1 and label is None and self.classes is None:
            return [Output(None, "prediction", 0)] * len(outputs)
        if self.model.classes is None and not self.model.is_function:
            raise UsageError("The model has no classes. Leave out `label` and `classes`.")
        classes = self.classes or tuple(range(max(width, 2)))
        if len(classes) != max(width, 2):
            raise UsageError(f"`classes` has {len(classes)} names for {max(width, 2)} classes.")
        if label is not None:
            places = [find_class(label, classes)] * len(outputs)
        elif not self.model.is_function:  # its own threshold may differ from the likeliest class
            places = self.model.decide(make_batch()).tolist()
        else:
            places = (outputs[:, 0] > 0.5 if width == 1 else outputs.argmax(axis=1)).tolist()
        chances = self.model.has_probabilities or width == 1
        chances |= self.model.is_function and 0 <= outputs.min() <= outputs.max() <= 1
        name = "P" if chances else "score"
        return [
            Output(
                classes[j], f"{name}({classes[j]})", min(int(j), width - 1), width == 1 and not j
            )
            for j in places
        ]
