"""TransformedTargetRegressor: the way back from a transformed target, as part of the link."""

from dataclasses import replace
from typing import Any

import numpy as np

from cfsolve.models import links
from cfsolve.models.links import Function
from cfsolve.models.parts import flatten, kind, refusal
from cfsolve.models.reading import Reading
from cfsolve.models.steps import EVEN, FUNCTIONS

_SNAP = 1e-7  # QuantileTransformer takes a share this close to 0 or 1 for the end quantile


def _inverse(step: Any, reach: Any, is_never_negative: bool) -> Function:
    """A target transformer's inverse_transform, in plain NumPy and defined for every value.

    `reach` holds the lowest and the highest value that the model can give it.
    """
    name = kind(step).removeprefix("sklearn.")
    if name == "StandardScaler":
        scale, mean = step.scale_ if step.with_std else 1, step.mean_ if step.with_mean else 0
        return lambda y: y * np.asarray(scale, y.dtype) + np.asarray(mean, y.dtype)
    if name == "RobustScaler":
        scale = step.scale_ if step.with_scaling else 1
        center = step.center_ if step.with_centering else 0
        return lambda y: ((y * scale).astype(y.dtype) + center).astype(y.dtype)
    if name == "MinMaxScaler":
        return lambda y: ((y - step.min_).astype(y.dtype) / step.scale_).astype(y.dtype)
    if name == "MaxAbsScaler":
        return lambda y: (y * step.scale_).astype(y.dtype)
    if name == "PowerTransformer":
        return _inverse_power(step)
    if name == "QuantileTransformer":
        return _inverse_quantile(step, reach)
    if name != "FunctionTransformer":
        raise refusal(step, "its inverse is not known to be monotone")
    function = step.inverse_func
    if function is None:
        return links.same
    if isinstance(function, np.ufunc) and function in FUNCTIONS and not step.inv_kw_args:
        if function not in EVEN:
            return lambda y: function(np.maximum(y, FUNCTIONS[function][0]))
        if is_never_negative:
            return lambda y: function(np.maximum(y, 0))
    name = getattr(function, "__name__", type(function).__name__)
    raise refusal(step, f"the target's inverse function {name} is not known to be monotone")


def _inverse_power(step: Any) -> Function:
    unscale = _inverse(step._scaler, None, False) if step.standardize else links.same
    power = float(step.lambdas_[0])

    def log_root(y: Any, power: float) -> Any:
        return np.log1p(np.maximum(power * y, -1)) / power if abs(power) > 1e-19 else y

    def inverse(scaled: Any) -> Any:
        y = unscale(scaled).astype(float)
        if step.method == "box-cox":
            return np.exp(log_root(y, power))
        return np.where(y >= 0, np.expm1(log_root(y, power)), -np.expm1(log_root(-y, 2 - power)))

    return inverse


def _inverse_quantile(step: Any, reach: Any) -> Function:
    from scipy.special import ndtr

    def snapped(share: Any) -> Any:
        return np.where(share - _SNAP < 0, 0.0, np.where(share + _SNAP > 1, 1.0, share))

    # Where no score gets that far, the link is right without it, and certificates have its
    # fingerprint so.
    ends = ndtr(reach.astype(float))
    snap = links.same if (np.abs(ends - 0.5) < 0.5 - 1.01 * _SNAP).all() else snapped

    def inverse(y: Any) -> Any:
        if step.output_distribution == "normal":
            y = snap(ndtr(y.astype(float)))
        return np.interp(y, step.references_, step.quantiles_[:, 0])

    return inverse


def target_transform(wrapper: Any, reading: Reading) -> Reading:
    inner, steps = reading.response, flatten(wrapper.transformer_)
    sums = [each.sum() for each in reading.nodes.extremes()] if reading.nodes else [-np.inf, np.inf]
    reach = inner.link().outputs(reading.constant + np.array(sums)[:, None])
    is_never_negative = len(steps) == 1 and reach[0, 0] >= 0
    inverses = []
    for step in reversed(steps):
        inverses.append(_inverse(step, reach, is_never_negative))
        reach = inverses[-1](reach)

    def outputs(scores: Any) -> Any:
        values = inner.outputs(scores)
        for inverse in inverses:
            values = inverse(values)
        return values

    # These two are not repeated operation by operation, and can magnify an error many times.
    is_copy = not any(
        kind(step).endswith(("PowerTransformer", "QuantileTransformer")) for step in steps
    )
    precision = inner.precision * (4 if is_copy else 256)
    response = replace(inner, outputs=outputs, precision=precision)
    return replace(reading, response=response, counts_votes=False)
