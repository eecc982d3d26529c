"""What a reader makes of a final estimator, and the links that several of them share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.models.score import Link

Function = Callable[[Any], Any]

HALF_ULP = 2.0**-53
HALF_ULP32 = 2.0**-24
LARGEST = 1e300


@dataclass(frozen=True, eq=False)
class Response:
    """A Link in the making. Its functions keep the model's own dtype, and may overflow.

    Where they repeat the model's own monotone operations, its output lies between the outputs
    for the two ends of the rounding band, however steep a wrapper then makes it.
    """

    kind: Literal["monotone", "linear", "softmax", "shares"]
    outputs: Function
    decide: Function | None = None
    margin: Function | None = None  # the model's decision_function, if it has one
    precision: float = 1e-15
    shares: Function | None = None
    scores_decide: bool = True
    unsnapped: Function | None = None
    wobbling: tuple[float, ...] = ()  # outputs that stay level only to within `precision`

    def link(self) -> Link:
        def floats(function: Function) -> Callable[[Floats], Floats]:
            def quiet(scores: Floats) -> Floats:
                with np.errstate(all="ignore"):
                    values = function(scores).astype(np.float64)
                return np.minimum(np.maximum(values, -LARGEST), LARGEST)

            return quiet

        def decide(scores: Floats) -> Ints:
            with np.errstate(all="ignore"):
                return self.decide(scores).astype(np.int64)  # type: ignore[misc]

        return Link(
            self.kind,
            floats(self.outputs),
            decide if self.decide else None,
            self.precision,
            floats(self.shares) if self.shares else None,
            self.scores_decide,
            floats(self.unsnapped) if self.unsnapped else None,
        )


def same(values: Any) -> Any:
    return values


def expit(values: Any) -> Any:
    return 1 / (1 + np.exp(-values))


def softmax(scores: Any) -> Any:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def both_classes(second: Any) -> Any:
    return np.concatenate([1 - second, second], axis=1)


def largest(scores: Any) -> Any:
    return scores.argmax(axis=1)


def positive(scores: Any) -> Any:
    return scores[:, 0] > 0


def is_log(loss: Any) -> bool:
    """Whether a scikit-learn loss models the logarithm of the prediction."""
    return type(loss.link).__name__ == "LogLink"


def regression(inverse: Function = same) -> Response:
    return Response("monotone", inverse)


def binary(probability: Function, decide: Function | None = None) -> Response:
    """A classifier of two classes, which by default picks the second above one half."""
    return Response(
        "monotone",
        lambda scores: both_classes(probability(scores)),
        decide or (lambda scores: probability(scores)[:, 0] > 0.5),
    )


def multinomial(classes: int) -> Response:
    return Response("softmax", softmax, largest, precision=(classes + 8) * HALF_ULP * 2)


def normalized(shares: Function, *, scores_decide: bool) -> Response:
    def outputs(scores: Any) -> Any:
        each = shares(scores)
        total = each.sum(axis=1, keepdims=True)
        return np.where(total > 0, each / total, 1 / each.shape[1])

    decide = largest if scores_decide else lambda scores: largest(outputs(scores))
    return Response("shares", outputs, decide, None, 1e-14, shares, scores_decide)


def votes(trees: int, classes: int) -> Response:
    """The mean of the trees' probabilities, from their sum."""
    if classes > 2:
        return Response("linear", lambda scores: scores / trees, largest)
    return Response(
        "monotone",
        lambda scores: np.concatenate([trees - scores, scores], axis=1) / trees,
        lambda scores: scores[:, 0] > trees / 2,
    )


def with_margin(response: Response, margin: Function = same) -> Response:
    return replace(response, margin=margin)
