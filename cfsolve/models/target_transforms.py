"""TransformedTargetRegressor: the way back from a transformed target, as part of the link."""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from cfsolve.models import links
from cfsolve.models.links import Function
from cfsolve.models.parts import flatten, kind, refusal
from cfsolve.models.reading import Reading
from cfsolve.models.steps import EVEN, FUNCTIONS

_SNAP = 1e-7  # QuantileTransformer takes a share this close to 0 or 1 for the end quantile


def _inverse(step: Any, is_never_negative: bool = False, snaps: bool = True) -> Function:
    """A target transformer's inverse_transform, in plain NumPy and defined for every value."""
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
        return _inverse_quantile(step, snaps)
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
    unscale = _inverse(step._scaler) if step.standardize else links.same
    power = float(step.lambdas_[0])

    def log_root(y: Any, power: float) -> Any:
        return np.log1p(np.maximum(power * y, -1)) / power if abs(power) > 1e-19 else y

    def inverse(scaled: Any) -> Any:
        y = unscale(scaled).astype(float)
        if step.method == "box-cox":
            return np.exp(log_root(y, power))
        return np.where(y >= 0, np.expm1(log_root(y, power)), -np.expm1(log_root(-y, 2 - power)))

    return inverse


def _inverse_quantile(step: Any, snaps: bool) -> Function:
    from scipy.special import ndtr

    def inverse(y: Any) -> Any:
        if step.output_distribution == "normal":
            y = ndtr(y.astype(float))
            if snaps:
                y = np.where(y - _SNAP < 0, 0.0, np.where(y + _SNAP > 1, 1.0, y))
        return np.interp(y, step.references_, step.quantiles_[:, 0])

    return inverse


def target_transform(wrapper: Any, reading: Reading) -> Reading:
    inner, steps = reading.response, flatten(wrapper.transformer_)
    lowest = reading.constant + (reading.nodes.extremes()[0].sum() if reading.nodes else -np.inf)
    is_never_negative = len(steps) == 1 and inner.link().outputs(lowest[None])[0, 0] >= 0

    def after(first: Function, snaps: bool) -> Function:
        inverses = [_inverse(step, is_never_negative, snaps) for step in reversed(steps)]
        return lambda scores: reduce(lambda y, inverse: inverse(y), inverses, first(scores))

    # These two are not repeated operation by operation, and can magnify an error many times.
    is_copy = not any(
        kind(step).endswith(("PowerTransformer", "QuantileTransformer")) for step in steps
    )
    precision = inner.precision * (4 if is_copy else 256)
    outputs, unsnapped = after(inner.outputs, True), after(inner.unsnapped or inner.outputs, False)
    response = replace(inner, outputs=outputs, precision=precision, unsnapped=unsnapped)
    return replace(reading, response=response, counts_votes=False)
