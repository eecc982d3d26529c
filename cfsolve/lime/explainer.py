"""What the explainers for tables, text and images share. Each adds only its neighborhood."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Bools, Floats
from cfsolve.checks import check_count, check_positive
from cfsolve.errors import UsageError
from cfsolve.lime.explanation import Explanation, FeatureWeight, LimeWarning, Mirror
from cfsolve.lime.fit import fit_surrogate, kernel
from cfsolve.lime.outputs import LabeledModel, Output
from cfsolve.workers import local_workers

Instance = tuple[Hashable | None, Any]  # its id, and the row, text or image

SAMPLES_A_WEIGHT = 10  # with fewer effective samples for each weight, a fit is mostly noise


@dataclass(frozen=True)
class LimeOptions:
    """The keywords of one call, checked."""

    features: int
    samples: int
    label: Any
    seed: int

    def __post_init__(self) -> None:
        for name, least in (("features", 1), ("samples", 10), ("seed", 0)):
            object.__setattr__(self, name, check_count(name, getattr(self, name), least))

    @property
    def neighbors(self) -> int:
        """The instance takes two of the samples: one for its outputs, one for its class."""
        return self.samples - 2


@dataclass(frozen=True)
class Neighborhood:
    """Samples around one instance, and what the model says of them."""

    features: Sequence[Hashable]
    conditions: Sequence[str]
    present: Bools  # one row a sample: which of the instance's conditions hold in it
    squared_distances: Floats
    width: float  # the kernel's, unless the user gave another
    outputs: Floats  # one row a sample
    own_outputs: Floats
    warnings: tuple[str, ...] = ()


class LimeExplainer[Kind: Explanation](ABC):
    """The calls that every explainer answers."""

    _box: LabeledModel

    def __init__(self, kernel_width: float | None, batch_size: int) -> None:
        self.kernel_width = kernel_width
        if kernel_width is not None:
            check_positive("kernel_width", kernel_width)
        self.batch_size = check_count("batch_size", batch_size, 1)

    def explain(
        self,
        instance: Any,
        features: int = 10,
        samples: int = 4096,
        label: Any = None,
        seed: int = 0,
    ) -> Kind:
        """Explain the prediction for one row, text or image by `features` weights.

        `samples` is the most rows that the model is asked about. `label` is the class to explain,
        by default the predicted one. The answer depends on nothing but the arguments.
        """
        question = LimeOptions(features, samples, label, seed)
        [explanation] = self._explain_all([self._one(instance)], question)
        _warn([explanation])
        return explanation

    def explain_many(
        self,
        instances: Any,
        features: int = 10,
        samples: int = 4096,
        label: Any = None,
        seed: int = 0,
        jobs: int = 1,
    ) -> list[Kind]:
        """What `explain` gives for each instance, in order, on `jobs` processes.

        Each explanation's `id` is the instance's index or key, or else its position.
        """
        question = LimeOptions(features, samples, label, seed)
        items = self._many(instances)
        # Instances in one part share their samples' outputs, so there are few parts.
        size = max(1, -(-len(items) // (4 * jobs if check_count("jobs", jobs) > 1 else 1)))
        parts = (items[start : start + size] for start in range(0, len(items), size))
        with local_workers(self, jobs) as workers:
            done = workers.map(methodcaller("_explain_all", part, question) for part in parts)
            explanations = [explanation for part in done for explanation in part]
        _warn(explanations)
        return explanations

    def _one(self, instance: Any) -> Instance:
        return None, instance

    def _many(self, instances: Any) -> list[Instance]:
        if isinstance(instances, Mapping | pd.Series):
            return list(instances.items())
        if isinstance(instances, str | pd.DataFrame) or not isinstance(instances, Iterable):
            raise UsageError(
                f"`explain_many` takes a list, dict or Series, not a {type(instances).__name__}."
            )
        return list(enumerate(instances))

    @abstractmethod
    def _explain_all(self, instances: list[Instance], options: LimeOptions) -> list[Kind]: ...

    def _fit(self, around: Neighborhood, output: Output, features: int) -> dict[str, Any]:
        """The fields that all explanations have, but for the id."""
        prediction = float(output.of(around.own_outputs))
        quantity = self._box.quantity(output, around.outputs)
        fields = {"label": output.label, "quantity": quantity, "prediction": prediction}
        if (second := output.second) and output.mirrors_second(around.outputs):
            quantity = self._box.quantity(second, around.outputs)
            fields["mirror"] = Mirror(second.label, quantity, float(second.of(around.own_outputs)))
        if not around.features:
            return fields | {
                "terms": (),
                "intercept": prediction,
                "fidelity": 1.0,
                "effective_samples": 0.0,
                "warnings": around.warnings,
            }
        weights = kernel(around.squared_distances, self.kernel_width or around.width)
        surrogate = fit_surrogate(around.present, output.of(around.outputs), weights, features)
        columns = surrogate.columns.tolist()
        fitted = list(
            zip(columns, surrogate.coefficients.tolist(), surrogate.errors.tolist(), strict=True)
        )
        count = min(features, len(around.features))
        idle = sorted(set(range(count)) - set(columns))[: count - len(columns)]
        terms = tuple(
            FeatureWeight(around.features[j], around.conditions[j], weight, error)
            for j, weight, error in fitted + [(j, 0.0, np.nan) for j in idle]
        )
        effective = surrogate.effective_samples
        if len(around.features) > 1:  # copies of the instance cannot tell its features apart
            effective *= float(weights @ (around.squared_distances > 0) / weights.sum())
        needed = max(SAMPLES_A_WEIGHT * count, len(around.features))
        return fields | {
            "terms": terms,
            "intercept": surrogate.intercept,
            "fidelity": surrogate.fidelity,
            "effective_samples": effective,
            "warnings": around.warnings + _too_few(effective, len(weights), needed),
        }


def _too_few(effective: float, drawn: int, needed: int) -> tuple[str, ...]:
    if effective >= needed:
        return ()
    cure = "Widen the kernel, or raise" if effective < drawn / 10 else "Raise"
    return (
        f"Too few effective samples: the kernel leaves {effective:,.0f} of {drawn:,}, and "
        f"these weights need about {needed:,}. {cure} the number of samples.",
    )


def _warn(explanations: Sequence[Explanation]) -> None:
    """One Python warning a call, however many explanations it made."""
    doubtful = [explanation for explanation in explanations if explanation.warnings]
    if doubtful:
        message = " ".join(doubtful[0].warnings)
        if len(explanations) > 1:
            message = (
                f"{len(doubtful)} of {len(explanations)} explanations have warnings. "
                f"The first is {doubtful[0].id!r}: {message}"
            )
        warnings.warn(message, LimeWarning, stacklevel=3)
