"""Thresholds and calibrators, each of which changes only the link."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from cfsolve.models import links
from cfsolve.models.libraries import adapter_of
from cfsolve.models.links import HALF_ULP, HALF_ULP32, Function, Response
from cfsolve.models.parts import Parts, kind, refusal
from cfsolve.models.reading import Lookup, Reading
from cfsolve.models.target_transforms import target_transform

# The last bit of an exponential, which a threshold or a calibrator magnifies, as a change of score.
EXP_ROUNDING = 8 * HALF_ULP


def _threshold_rule(wrapper: Any) -> tuple[float, int, bool]:
    """The threshold, the place of the class that it is about, and whether it is a probability."""
    inner = getattr(wrapper, "estimator_", wrapper.estimator)
    on_probability = wrapper.response_method != "decision_function" and hasattr(
        inner, "predict_proba"
    )
    if kind(wrapper) == "sklearn.TunedThresholdClassifierCV":
        threshold, label = wrapper.best_threshold_, wrapper._curve_scorer._get_pos_label()
    else:
        default = 0.5 if on_probability else 0.0
        threshold = default if wrapper.threshold == "auto" else wrapper.threshold
        label = wrapper.pos_label
    return threshold, 1 if label is None else list(inner.classes_).index(label), on_probability


def cutoff_of(parts: Parts, classes: tuple[Any, ...] | None, has_probabilities: bool) -> float:
    """The value of a binary classifier's second output at which its decision flips."""
    outer = parts.wrappers[-1] if parts.wrappers else parts.final
    if (own := adapter_of(outer).cutoff(outer)) is not None:
        return own
    if WRAPPERS.get(kind(outer)) is not _threshold:
        return 0.5 if has_probabilities or classes is None else 0.0
    threshold, place, on_probability = _threshold_rule(outer)
    if on_probability:
        return float(threshold if place else 1 - threshold)
    margin = float(threshold if place else -threshold)
    final = parts.final
    return adapter_of(final).probability_at(final, margin) if has_probabilities else margin


def _threshold(wrapper: Any, reading: Reading) -> Reading:
    threshold, place, on_probability = _threshold_rule(wrapper)
    inner = reading.response
    margin = inner.margin or links.same

    def decide(scores: Any) -> Any:
        if on_probability:
            met = inner.outputs(scores)[:, place] >= threshold
        else:
            met = margin(scores)[:, 0] * (1 if place else -1) >= threshold
        return met if place else ~met

    response = _cut_at(replace(inner, decide=decide), threshold if place else 1 - threshold)
    return replace(reading, response=response, rounding=reading.rounding + EXP_ROUNDING)


def _cut_at(response: Response, cutoff: float) -> Response:
    """Along a flat that wobbles about the cutoff, the score does not tell the decision."""
    if not response.wobbling:
        return response
    is_clear = all(abs(level - cutoff) > response.precision for level in response.wobbling)
    return replace(response, scores_decide=is_clear)


def _wobbling_flats(calibrator: Any) -> tuple[float, ...]:
    """The levels of an isotonic curve's flats on which its own output is not quite constant.

    SciPy interpolates float32 as (1 − t)·y + t·y, which can be an ulp from y.
    """
    if not hasattr(calibrator, "X_thresholds_"):
        return ()
    known, fitted = calibrator.X_thresholds_, calibrator.y_thresholds_
    flats = np.flatnonzero(fitted[1:] == fitted[:-1])
    if not len(flats):
        return ()
    along = np.linspace(known[flats], known[flats + 1], 1021)
    levels = calibrator.predict(along.ravel()).reshape(along.shape)
    # A flat can wobble between the points that are tried, so one that does speaks for all.
    return tuple(fitted[flats].tolist()) if (levels != fitted[flats]).any() else ()


def _calibrator(calibrator: Any) -> Function:
    from scipy.special import expit

    if kind(calibrator) == "sklearn._SigmoidCalibration":
        return lambda values: expit(-(calibrator.a_ * values + calibrator.b_))
    known, fitted = calibrator.X_thresholds_, calibrator.y_thresholds_
    return lambda values: np.interp(values.astype(known.dtype), known, fitted).astype(known.dtype)


def _calibrated(wrapper: Any, reading: Reading) -> Reading:
    from scipy.special import logit
    from sklearn import calibration

    (fitted,) = wrapper.calibrated_classifiers_
    inner, is_binary = reading.response, len(reading.constant) == 1
    # Since 1.10, scikit-learn prefers probabilities to margins, and calibrates their logits.
    # imbalanced-learn still needs 1.9.
    uses_logits = hasattr(calibration, "_ensure_logits")
    margin = None if uses_logits and hasattr(fitted.estimator, "predict_proba") else inner.margin
    if not is_binary and margin is None and inner.kind != "linear":
        raise refusal(wrapper, "it calibrates probabilities that each depend on every class")

    def given(scores: Any) -> Any:
        if margin:
            return margin(scores)
        values = inner.outputs(scores)[:, int(is_binary) :]
        if not uses_logits or fitted.method == "isotonic":
            return values
        values = np.clip(values, np.finfo(values.dtype).eps, 1 - np.finfo(values.dtype).eps)
        return logit(values) if fitted.method == "sigmoid" else values

    reading = replace(reading, rounding=reading.rounding + EXP_ROUNDING)
    if fitted.method == "temperature":
        floor = None if margin else 0.0 if uses_logits else 1e-12
        return _tempered(float(fitted.calibrators[0].beta_), given, floor, reading)
    curves = [_calibrator(calibrator) for calibrator in fitted.calibrators]

    def shares(scores: Any) -> Any:
        values = given(scores)
        return np.column_stack([f(values[:, k]) for k, f in enumerate(curves)]).astype(float)

    response = links.binary(shares) if is_binary else links.normalized(shares, scores_decide=False)
    is_single = inner.precision >= HALF_ULP32
    response = replace(response, precision=8 * HALF_ULP32 if is_single else 1e-14)
    if is_binary:
        wobbling = _wobbling_flats(fitted.calibrators[0])
        response = _cut_at(replace(response, wobbling=wobbling), 0.5)
    return replace(reading, response=response, counts_votes=reading.counts_votes and is_binary)


def _tempered(beta: float, given: Function, floor: float | None, reading: Reading) -> Reading:
    """softmax(beta · logits). A margin is its own logit; a probability p has log(p + floor)."""
    precision = 16 * reading.response.precision * max(1.0, beta)

    def logit(probability: Any) -> Any:
        return np.log(np.clip(probability, 0, 1) + floor)

    def probability(scores: Any) -> Any:
        values = given(scores)
        lead = 2 * values if floor is None else logit(values) - logit(1 - values)
        return links.expit(beta * lead.astype(float))

    if len(reading.constant) == 1:
        response = links.binary(probability)
    elif floor is not None:
        response = links.normalized(lambda s: np.exp(beta * logit(given(s))), scores_decide=True)
    else:
        response, reading = links.multinomial(len(reading.constant)), _scaled(reading, beta)
    return replace(
        reading,
        response=replace(response, precision=precision),
        rounding=reading.rounding + precision / beta,
        counts_votes=False,
    )


def _scaled(reading: Reading, factor: float) -> Reading:
    def scaled(lookup: Lookup) -> Lookup:
        return replace(lookup, table=lambda values: lookup.table(values) * factor)

    nodes, weights, sizes = reading.nodes, reading.weights, reading.weight_sizes
    return replace(
        reading,
        constant=reading.constant * factor,
        weights=None if weights is None else weights * factor,
        weight_sizes=None if sizes is None else sizes * factor,
        nodes=nodes and replace(nodes, value=nodes.value * factor),
        lookups=[scaled(lookup) for lookup in reading.lookups],
        rounding=reading.rounding * factor * 4,  # the products are rounded too
    )


WRAPPERS: dict[str, Callable[[Any, Reading], Reading]] = {
    "sklearn.FixedThresholdClassifier": _threshold,
    "sklearn.TunedThresholdClassifierCV": _threshold,
    "sklearn.CalibratedClassifierCV": _calibrated,
    "sklearn.TransformedTargetRegressor": target_transform,
}


def wrapped(parts: Parts, reading: Reading) -> Reading:
    """A final estimator's reading, with the link that its wrappers make of its own."""
    for wrapper in parts.wrappers:
        reading = WRAPPERS[kind(wrapper)](wrapper, reading)
    return reading
