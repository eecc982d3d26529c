"""Stand-ins for `pd` and `np`, whose functions such as `pd.cut` never ask a Recorder what to do.

Only a copy of the user's function sees them. The real modules stay as they are.
"""

import math
from collections.abc import Mapping
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array, validate_data

from cfsolve.models.tracing import functions
from cfsolve.models.tracing.recorder import Recorder
from cfsolve.models.tracing.values import LABEL, NUMERIC, UntraceableError, Value, applied


def with_stand_ins(function: Any, copies: dict[Any, Any] | None = None) -> Any:
    """A copy of a function, and of the helpers in its module, whose globals are the stand-ins."""
    copies = {} if copies is None else copies
    if not isinstance(function, FunctionType):
        return function
    if function not in copies:
        names = {name: _stand_in(each) for name, each in function.__globals__.items()}
        copies[function] = copy = FunctionType(
            function.__code__, names, None, function.__defaults__, function.__closure__
        )
        copy.__kwdefaults__ = function.__kwdefaults__
        for name in function.__code__.co_names:
            if type(helper := names.get(name)) is FunctionType and (
                helper.__globals__ is function.__globals__
            ):
                names[name] = with_stand_ins(helper, copies)
    return copies[function]


def _stand_in(thing: Any) -> Any:
    if id(thing) in _RECORDED:
        return _Callable(thing)
    return _Module(thing) if thing is pd or thing is np else thing


class _Module:
    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return _stand_in(getattr(self._real, name))


class _Callable(_Module):
    """The real function or class, unless it is given a Recorder."""

    def __call__(self, *args: Any, **options: Any) -> Any:
        given = args[0] if args else None
        if isinstance(given, Value) and self._real in (pd.isna, pd.notna):
            return np.isnan(given) if self._real is pd.isna else ~np.isnan(given)
        parts = given.values() if type(given) is dict else given if type(given) is list else args
        is_traced = any(isinstance(each, Recorder) for each in parts)
        return (_RECORDED[id(self._real)] if is_traced else self._real)(*args, **options)

    def __instancecheck__(self, thing: Any) -> bool:
        return isinstance(thing, self._real)

    def __or__(self, other: Any) -> Any:
        return self._real | other

    __ror__ = __or__


def _frame(data: Any, index: Any = None, columns: Any = None, copy: Any = None) -> Recorder:
    if index is not None and list(index) != list(range(len(index))):
        raise UntraceableError("gives a table another index")
    if isinstance(data, Mapping):
        first = next(each for each in data.values() if isinstance(each, Recorder))
        table = Recorder(np.empty((len(first), 0), dtype=object), [])
        for name, values in data.items():
            table[name] = values
        data = table
    if data.names is not None:
        return data.copy() if columns is None else data[list(columns)]
    if data.is_series:
        return data.to_frame(*columns or ())
    cells = data.cells.reshape(len(data), -1).copy()
    return Recorder(cells, list(range(cells.shape[1]) if columns is None else columns))


def _concat(parts: list[Any], axis: Any = 0) -> Recorder:
    if axis not in (1, "columns"):
        raise UntraceableError("calls `concat` across rows")
    tables = [each.to_frame() if each.is_series else each for each in parts]
    names = [name for each in tables for name in each.names]
    return Recorder(np.hstack([each.cells for each in tables]), names)


def _array(data: Any, dtype: Any = None, copy: Any = None) -> Recorder:
    return Recorder(np.array(data, dtype=object)).to_numpy(dtype)


def _checked(data: Recorder, dtype: Any = "numeric", **_: Any) -> Recorder:
    """A value that the real check refuses is one that the model rejects."""
    return data.to_numpy(None if dtype == "numeric" else dtype)


def _numeric(data: Recorder, errors: str = "raise") -> Recorder:
    if any(each.dtype not in NUMERIC for each in data.cells.flat):
        raise UntraceableError("calls `to_numeric` on text")
    return data.copy()


def _cut(
    x: Recorder, bins: Any, right: bool = True, labels: Any = None, include_lowest: bool = False
) -> Recorder:
    if np.ndim(bins) != 1:
        raise UntraceableError("calls `cut` without fixed edges")
    low, *inner, high = map(float, bins)
    above = x >= low if include_lowest or not right else x > low
    is_inside = above & (x <= high if right else x < high)
    places = x.each(partial(functions.bin_of, edges=inner, right=right)).where(is_inside, math.nan)
    return places if labels is False else places.each(partial(applied, LABEL))


# By the real one's identity, as the globals of a module need not be hashable.
_RECORDED: dict[int, Any] = {
    id(real): recorded
    for real, recorded in [
        (pd.DataFrame, _frame),
        (pd.concat, _concat),
        (pd.cut, _cut),
        (pd.to_numeric, _numeric),
        (pd.isna, lambda data: data.isna()),
        (pd.notna, lambda data: data.notna()),
        (np.array, _array),
        (np.asarray, _array),
        (check_array, _checked),
        (validate_data, lambda step, data, **options: _checked(data, **options)),
    ]
}
