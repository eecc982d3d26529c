"""Asking a model in batches, and choosing which of its outputs to explain."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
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
    column: int
    complement: bool = False  # class 0, of a function that gives only class 1's probability
    second: Output | None = None  # the other class, if this is the first of two

    def of(self, outputs: Floats) -> Floats:
        return 1 - outputs[..., 0] if self.complement else outputs[..., self.column]

    def mirrors_second(self, outputs: Floats) -> bool:
        """Whether the two classes sum to 1 throughout, as probabilities do, or to 0, as decision
        values do. A function's two columns need not. The tolerance is for float32."""
        if self.second is None:
            return False
        own = self.of(outputs)
        total = own + self.second.of(outputs)
        return bool(abs(total - 1).max() <= 1e-6 or abs(total).max() <= 1e-6 * abs(own).max())


class LabeledModel:
    """A model with names for its classes."""

    def __init__(self, model: Model, classes: Sequence[Any] | None) -> None:
        self.model = model
        self._names = model.classes if classes is None else tuple(classes)
        model.labels = model.labels or self._names

    @property
    def classes(self) -> tuple[Any, ...] | None:
        return self._names or self.model.labels

    @classmethod
    def of_objects(cls, estimator: Any, classes: Sequence[Any] | None) -> LabeledModel:
        """For a model that reads lists of texts or arrays of images rather than tables."""
        if isinstance(estimator, str | os.PathLike):
            estimator = load_model(estimator)
        config = getattr(getattr(estimator, "model", None), "config", None)
        if callable(estimator) and (labels := getattr(config, "id2label", None)):
            # A transformers pipeline, which by default gives only the likeliest label.
            model = Model(partial(estimator, top_k=len(labels)), pd.DataFrame({"instance": [0]}))
            model.labels = tuple(labels[k] for k in sorted(labels))
            return cls(model, classes)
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
            return [Output(None, 0)] * len(outputs)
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
        second = Output(classes[1], width - 1) if len(classes) == 2 else None
        first = Output(classes[0], 0, width == 1, second)
        return [Output(classes[j], min(int(j), width - 1)) if j else first for j in places]

    def quantity(self, output: Output, outputs: Floats) -> str:
        """What the output is called. `outputs` are those of one instance's samples."""
        if output.label is None:
            return "prediction"
        chances = self.model.has_probabilities or outputs.shape[1] == 1
        if self.model.is_function and not chances:  # the tolerance is for rounded probabilities
            chances = (
                outputs.min() >= 0 and abs(outputs @ np.ones(outputs.shape[1]) - 1).max() < 0.02
            )
        return f"{'P' if chances else 'score'}({output.label})"
