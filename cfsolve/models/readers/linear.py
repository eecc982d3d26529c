"""scikit-learn's linear models."""

from dataclasses import replace
from typing import Any

import numpy as np

from cfsolve.models import links
from cfsolve.models.links import HALF_ULP, Response
from cfsolve.models.parts import kind, refusal
from cfsolve.models.reading import Reading, numbers
from cfsolve.tables.containers import dtypes_of


def read_classifier(estimator: Any, sample: Any) -> Reading:
    classes = len(estimator.classes_)
    if hasattr(estimator, "kernel") and classes > 2:
        raise refusal(estimator, "with several classes it counts the votes of pairs")
    if hasattr(estimator, "kernel") and hasattr(estimator, "predict_proba"):
        raise refusal(estimator, "probability=True gives probabilities from an iterative fit")
    response = links.with_margin(_response(estimator, classes))
    if hasattr(estimator, "kernel"):  # libsvm gives a tie to the second class
        response = replace(response, decide=lambda scores: scores[:, 0] >= 0)
    return _reading(estimator, sample, response, 1 if classes == 2 else classes)


def read_regressor(estimator: Any, sample: Any) -> Reading:
    is_log = hasattr(estimator, "_base_loss") and links.is_log(estimator._base_loss)
    return _reading(estimator, sample, links.regression(np.exp if is_log else links.same), 1)


def _response(estimator: Any, classes: int) -> Response:
    if not hasattr(estimator, "predict_proba"):
        if classes > 2:
            return Response("linear", links.same, links.largest)
        return Response("monotone", lambda s: np.concatenate([-s, s], axis=1), links.positive)

    def huber(scores: Any) -> Any:
        return (np.clip(scores, -1, 1) + 1) / 2

    share = huber if getattr(estimator, "loss", None) == "modified_huber" else links.expit
    if classes == 2:
        return links.binary(share, links.positive)
    if kind(estimator) == "sklearn.SGDClassifier":
        return links.normalized(share, scores_decide=True)
    return links.multinomial(classes)


def _reading(estimator: Any, sample: Any, response: Response, scores: int) -> Reading:
    if getattr(estimator, "kernel", "linear") != "linear":
        raise refusal(estimator, f"its kernel {estimator.kernel!r} is not linear")
    weights = np.atleast_2d(_dense(estimator.coef_))
    if len(weights) != scores:
        raise refusal(estimator, f"it has {len(weights)} rows of coefficients, and not {scores}")
    reading = Reading(
        response,
        constant=np.broadcast_to(estimator.intercept_, scores).astype(float),
        weights=weights.astype(float),
    )
    if hasattr(estimator, "kernel"):
        # libsvm sums over the support vectors, whose terms are far larger than the weights.
        dual, vectors = _dense(estimator.dual_coef_), _dense(estimator.support_vectors_)
        sizes = np.abs(dual) @ np.abs(vectors) * (1 + len(vectors) / weights.size)
        return replace(reading, weight_sizes=sizes)
    if weights.dtype in (np.float32, np.float16) and np.float64 not in dtypes_of(sample):
        half_ulp = float(np.finfo(weights.dtype).eps) / 2
        response = replace(response, precision=response.precision * half_ulp / HALF_ULP)
        return replace(reading, response=response, half_ulp=half_ulp)
    return reading


def _dense(matrix: Any) -> Any:
    return (
        numbers(matrix, range(matrix.shape[1])) if hasattr(matrix, "tocsr") else np.asarray(matrix)
    )
