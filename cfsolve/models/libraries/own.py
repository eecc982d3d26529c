"""cfsolve's own estimators, which give scikit-learn's methods to models that lack them.

Each has `parts`: one step, which knows its `moves`, ahead of a WeightedSum.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.models import links
from cfsolve.models.libraries.adapter import Adapter
from cfsolve.models.reading import Reading
from cfsolve.models.steps import Move


@dataclass(frozen=True, eq=False)
class WeightedSum:
    """constant + weights · columns, through a link."""

    weights: Floats
    constant: float
    response: Callable[[], links.Response] = links.regression
    unit: str | None = None  # of the sum, if it has a name


class Own(Adapter):
    package, readable = "cfsolve", "WeightedSum"

    @staticmethod
    def read(model: WeightedSum, sample: Any) -> Reading:
        return Reading(model.response(), np.array([model.constant]), model.weights[None])

    def moves(self, step: Any, width: int) -> list[Move]:
        return step.moves() if hasattr(step, "moves") else super().moves(step, width)
