"""A table that records what is done to it. Whatever it does not know, it refuses by name."""

from collections.abc import Callable, Mapping
from functools import partial, partialmethod
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.mixins import NDArrayOperatorsMixin

from cfsolve.models.tracing import functions
from cfsolve.models.tracing.branches import on_every_path
from cfsolve.models.tracing.functions import each_cell
from cfsolve.models.tracing.values import (
    LABEL,
    NEEDS_VALUES,
    OPERATIONS,
    UntraceableError,
    Value,
    applied,
    converted,
    filled,
    negated,
    operation,
    rounded,
    value_of,
    where,
)

# These only move cells about.
_ARRANGING = "column_stack concatenate hstack vstack stack append delete copy reshape ravel"
_REDUCING = ("sum", "prod", "mean", "min", "max")
# What `.str` and `.dt` make of one label, whatever the other rows hold.
_TEXT_METHODS = (
    "lower upper title strip lstrip rstrip replace slice len contains startswith endswith"
)
_DATE_FIELDS = "year quarter month day dayofweek weekday dayofyear hour days"
_METHODS = {
    **{"add": "add", "sub": "subtract", "mul": "multiply", "div": "divide", "truediv": "divide"},
    **{"subtract": "subtract", "multiply": "multiply", "divide": "divide", "pow": "power"},
    **{"gt": "greater", "ge": "greater_equal", "lt": "less", "le": "less_equal", "eq": "equal"},
    **{"ne": "not_equal", "floordiv": "floor_divide", "mod": "mod", "abs": "absolute"},
    **{"isna": "isnan", "isnull": "isnan"},
}


class Recorder(NDArrayOperatorsMixin):
    """An array of Values. A DataFrame has `names`, and a Series `is_series`."""

    __pandas_priority__ = 5000  # pandas leaves `series - recorder` to us

    def __init__(self, cells: Any, names: list[Any] | None = None, is_series: bool = False) -> None:
        vars(self).update(cells=cells, names=names, is_series=is_series, _name=0)

    cells: np.ndarray
    names: list[Any] | None
    is_series: bool

    def like(self, cells: np.ndarray) -> Recorder:
        return Recorder(cells, self.names and list(self.names), self.is_series)

    def each(
        self, function: Callable[..., Value], *others: Any, axis: Any = None, inplace: bool = False
    ) -> Recorder:
        cells = each_cell(function, self.cells, *(self.lined_up(x, axis) for x in others))
        if inplace:
            self.cells[...] = cells
        return self if inplace else self.like(cells)

    def lined_up(self, other: Any, axis: Any = None) -> Any:
        """The cells of an operand. A gap stands for a column that it lacks."""
        if isinstance(other, Recorder):
            if self.names is not None and other.names not in (None, self.names):
                raise UntraceableError("combines two tables whose columns differ")
            if self.names is not None and other.is_series and axis not in (0, "index"):
                raise UntraceableError("lines up a column with a table's header")
            return other.cells[:, None] if self.names and other.is_series else other.cells
        if self.names is not None and isinstance(other, Mapping | pd.Series):
            return np.array([other.get(name) for name in self.names], dtype=object)
        return other

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(self.cells, dtype=dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        (out,), test = options.pop("out", (None,)), options.pop("where", True)
        if method != "__call__" or options or (out is None and test is not True):
            raise UntraceableError(f"calls `{ufunc.__name__}` with `{next(iter(options), method)}`")
        tables = [each for each in args if isinstance(each, Recorder)] or [self]
        lead = max(tables, key=lambda each: (each.names is not None, each.is_series))
        cells = each_cell(operation(ufunc.__name__), *map(lead.lined_up, args))
        if out is None:
            return lead.like(cells)
        if not isinstance(out, Recorder):
            raise UntraceableError(f"{NEEDS_VALUES}, to write them into an array of its own")
        out.cells[...] = each_cell(where, test, cells, out.cells)
        return out

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        name = function.__name__
        if name in _ARRANGING.split():
            first = [*map(np.asarray, args[0])] if isinstance(args[0], list | tuple) else args[0]
            plain = (x.cells if isinstance(x, Recorder) else x for x in (first, *args[1:]))
            return Recorder(function(*plain, **options))
        if name in ("ndim", "shape"):
            return getattr(self, name)
        if name == "where":
            return Recorder(each_cell(where, *args))
        if name == "select":
            return _select(*args, **options)
        if name == "nan_to_num":
            return Recorder(each_cell(partial(functions.without_gaps, **options), *args))
        if name == "digitize":
            return _digitize(*args, **options)
        if name in ("zeros_like", "ones_like"):
            return self.to_numpy().each(lambda _: value_of(float(name == "ones_like")))
        if name == "clip":
            limits = {"lower" if "min" in key else "upper": x for key, x in options.items()}
            return args[0].clip(*args[1:], **limits)
        if name in ("round", "around", *_REDUCING):
            return getattr(args[0], name.replace("around", "round"))(*args[1:], **options)
        raise UntraceableError(f"calls `{name}`")

    def __getattr__(self, name: str) -> Any:
        if name in (self.names or ()):
            return self[name]
        if name in _METHODS:
            return partial(self.each, lambda *args: operation(_METHODS[name])(*args))
        if name in _REDUCING:
            return partial(self._across, name)
        if name in ("str", "dt") and self.is_series:
            return _Accessor(self)
        raise UnknownMethodError(f"calls `{name}`")

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "columns" and self.names is not None:
            self.names[:] = pd.DataFrame(columns=self.columns).set_axis(value, axis=1).columns
        elif name in (self.names or ()):
            self[name] = value
        else:
            raise UntraceableError(f"sets `{name}`")

    def __getitem__(self, key: Any) -> Recorder:
        if _has_values(key):
            raise UntraceableError("picks rows by their values")
        if self.names is None:
            return Recorder(np.asarray(self.cells[key], dtype=object), None, self.is_series)
        if not pd.api.types.is_list_like(key):
            return Recorder(self.cells[:, self.names.index(key)].copy(), None, True).rename(key)
        return Recorder(self.cells[:, [self.names.index(name) for name in key]], list(key))

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, Recorder) and key.shape == self.shape:
            self.mask(key, value, inplace=True)
        elif _has_values(key):
            raise UntraceableError("picks rows by their values")
        elif self.names is None:
            self.cells[key] = each_cell(lambda x: x, value)
        else:
            names = list(key) if pd.api.types.is_list_like(key) else [key]
            new = [name for name in names if name not in self.names]
            cells = np.hstack([self.cells, np.empty((len(self), len(new)), dtype=object)])
            given = each_cell(lambda x: x, value)
            self.names.extend(new)
            places = [self.names.index(name) for name in names]
            cells[:, places] = given.reshape(-1, 1) if len(names) == 1 else given
            vars(self).update(cells=cells)

    def __delitem__(self, name: Any) -> None:
        self.drop(columns=name, inplace=True)

    def __contains__(self, name: Any) -> bool:
        return name in self.columns

    def __iter__(self) -> Any:
        if self.names is None and self.ndim == 1:
            raise UntraceableError(f"{NEEDS_VALUES}, to go through them one by one")
        return iter(self.names) if self.names is not None else map(Recorder, self.cells)

    def __len__(self) -> int:
        return len(self.cells)

    def __round__(self, digits: int = 0) -> Recorder:
        return self.round(digits)

    def __bool__(self) -> bool:
        raise UntraceableError(f"{NEEDS_VALUES}, to test them as `if` does")

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Many a step begins by asking whether it was given a DataFrame."""
        return Recorder if self.names is None else pd.DataFrame

    @property
    def columns(self) -> pd.Index:
        if self.names is None:
            raise AttributeError("columns")
        return pd.Index(self.names)

    shape = property(lambda self: self.cells.shape)
    ndim = property(lambda self: self.cells.ndim)
    index = property(lambda self: pd.RangeIndex(len(self)))
    values = property(lambda self: self.to_numpy())
    T = property(lambda self: Recorder(self.cells.T))
    loc = property(lambda self: _Locator(self, by_place=False))
    iloc = property(lambda self: _Locator(self, by_place=True))

    def to_numpy(self, dtype: Any = None, copy: bool = False) -> Recorder:
        array = Recorder(self.cells.copy())
        return array if dtype is None else array.astype(dtype)

    def to_frame(self, name: Any = None) -> Recorder:
        return Recorder(self.cells[:, None].copy(), [self._name if name is None else name])

    def reshape(self, *shape: Any) -> Recorder:
        return Recorder(self.cells.reshape(*shape))

    ravel = flatten = partialmethod(reshape, -1)

    def copy(self, deep: bool = True) -> Recorder:
        return self.like(self.cells.copy())

    def pipe(self, function: Any, *args: Any, **options: Any) -> Any:
        return function(self, *args, **options)

    def assign(self, **columns: Any) -> Recorder:
        table = self.copy()
        for name, value in columns.items():
            table[name] = value(table) if callable(value) else value
        return table

    def drop(self, *labels: Any, inplace: bool = False, **options: Any) -> Recorder:
        if "columns" not in options and options.get("axis") not in (1, "columns"):
            raise UntraceableError("drops rows")
        kept = self[pd.DataFrame(columns=self.columns).drop(*labels, **options).columns]
        if inplace:
            vars(self).update(vars(kept))
        return kept

    def insert(self, loc: int, column: Any, value: Any) -> None:
        names = self.columns.insert(loc, column)
        self[column] = value
        vars(self).update(vars(self[names]))

    def pop(self, name: Any) -> Recorder:
        values = self[name]
        del self[name]
        return values

    def select_dtypes(self, include: Any = None, exclude: Any = None) -> Recorder:
        dtypes = [each.dtype.replace(LABEL, "object") for each in self.cells[0]]
        empty = pd.DataFrame(columns=self.columns).astype(dict(zip(self, dtypes, strict=True)))
        return self[empty.select_dtypes(include, exclude).columns]

    def reset_index(self, drop: bool = False) -> Recorder:
        if not drop:
            raise UntraceableError("makes a column of the index")
        return self.copy()

    def rename(self, name: Any = None, *, columns: Any = None) -> Recorder:
        if self.is_series:
            vars(series := self.copy()).update(_name=name)
            return series
        header = pd.DataFrame(columns=self.columns).rename(columns=columns).columns
        return Recorder(self.cells.copy(), header.tolist())

    def astype(self, dtype: Any, copy: bool = True) -> Recorder:
        if isinstance(dtype, Mapping):
            table = self.copy()
            for name, each in dtype.items():
                table[name] = self[name].astype(each)
            return table
        return self.each(partial(converted, dtype=dtype))

    def clip(self, lower: Any = None, upper: Any = None, **options: Any) -> Recorder:
        limits = options.pop("min", lower), options.pop("max", upper)
        return self.each(functions.clipped, *limits, **options)

    def fillna(self, value: Any, **options: Any) -> Recorder:
        def fill(x: Value, new: Value) -> Value:
            return x if new.constant != new.constant else filled(x, new)

        return self.each(fill, value, **options)

    def round(self, decimals: int = 0) -> Recorder:
        return self.each(partial(rounded, digits=decimals))

    def where(self, cond: Any, other: Any = None, **options: Any) -> Recorder:
        return self.each(lambda x, test, y: where(test, x, y), cond, other, **options)

    def mask(self, cond: Any, other: Any = None, **options: Any) -> Recorder:
        return self.each(lambda x, test, y: where(test, y, x), cond, other, **options)

    def replace(self, to_replace: Any, *value: Any, **options: Any) -> Recorder:
        new = [options.pop("value")] if "value" in options else value
        pairs = functions.replacements(to_replace, *new)
        return self.each(partial(functions.each_replaced, pairs=pairs), **options)

    def notna(self) -> Recorder:
        return self.each(lambda x: negated(OPERATIONS["isnan"](x)))

    notnull = notna

    def between(self, left: Any, right: Any) -> Recorder:
        return (self >= left) & (self <= right)

    def isin(self, values: Any) -> Recorder:
        return self.each(partial(functions.is_among, options=values))

    def map(self, table: Any) -> Recorder:
        return self.each(partial(functions.mapped, table=table))

    def apply(self, function: Any, axis: Any = 0) -> Recorder:
        if self.is_series:
            return self.map(function)
        if axis not in (1, "columns"):
            return self.assign(**{name: function(self[name]) for name in self})
        rows = (pd.Series(row, self.columns, dtype=object) for row in self.cells)
        cells = np.fromiter((on_every_path(function, row) for row in rows), dtype=object)
        return Recorder(cells, None, True)

    def agg(self, names: Any, axis: Any = 0) -> Recorder:
        if not isinstance(names, list):
            return self._across(getattr(names, "__name__", names), axis)
        return Recorder(np.column_stack([self.agg(each, axis).cells for each in names]), names)

    def _across(self, name: str, axis: Any = 0, skipna: bool = True) -> Recorder:
        if axis not in (1, "columns") or name not in _REDUCING:
            raise UntraceableError(f"calls `{name}`" + " across rows" * (axis in (0, None)))
        is_frame = self.names is not None
        totals = [functions.across(name, row, is_frame and skipna) for row in self.cells]
        return Recorder(np.array(totals, dtype=object), None, is_frame)


class UnknownMethodError(UntraceableError, AttributeError):
    """Also an AttributeError, so that `hasattr` works."""


class _Accessor:
    """`str` and `dt`. As for any function of a label, the values come from the real step."""

    def __init__(self, series: Recorder) -> None:
        self._series = series

    def __getattr__(self, name: str) -> Any:
        result = self._series.each(lambda x: applied(LABEL, x, detail=name))
        if name in _TEXT_METHODS.split():
            return lambda *args, **options: result
        if name not in _DATE_FIELDS.split():
            raise UnknownMethodError(f"calls `{name}`")
        return result


class _Locator:
    """`loc` and `iloc`, for all rows; and `loc[test, columns] = value`."""

    def __init__(self, table: Recorder, by_place: bool) -> None:
        self._table, self._by_place = table, by_place

    def __getitem__(self, key: Any) -> Recorder:
        if not isinstance(key[0], slice) or key[0] != slice(None):
            raise UntraceableError("picks rows with `loc` or `iloc`")
        return self._table[self._names(key[1])]

    def __setitem__(self, key: Any, value: Any) -> None:
        table, (rows, names) = self._table, key
        if isinstance(rows, Recorder):
            value = table[self._names(names)].mask(rows, value, axis=0)
        elif rows != slice(None):
            raise UntraceableError("picks rows with `loc` or `iloc`")
        table[self._names(names)] = value

    def _names(self, key: Any) -> Any:
        header = self._table.columns
        if self._by_place:
            return header[key]
        return header.to_series().loc[key] if isinstance(key, slice) else key


def _has_values(key: Any) -> bool:
    return any(isinstance(each, Recorder) for each in (key if type(key) is tuple else [key]))


def _digitize(x: Recorder, bins: Any, right: bool = False) -> Recorder:
    if (np.diff(bins) < 0).any():
        raise UntraceableError("calls `digitize` with falling edges")
    return x.to_numpy().each(partial(functions.bin_of, edges=bins, right=right))


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Recorder:
    for test, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = each_cell(where, test, choice, default)
    return Recorder(default)
