"""The data's columns as a model knows them, and the table in which it wants them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from cfsolve.arrays import Bools
from cfsolve.errors import DataError
from cfsolve.models.columns import fitted_columns, needed_columns, uses_of
from cfsolve.models.libraries import ADAPTERS, adapter_of
from cfsolve.models.libraries.adapter import Adapter, Labels, SomeLabels
from cfsolve.models.parts import Parts, kind, members
from cfsolve.models.signals import Signal
from cfsolve.tables.column import Column, holds_numbers, plain
from cfsolve.tables.containers import CONTAINER, to_backend, to_sparse
from cfsolve.tables.schema import Schema


@dataclass
class Feed:
    """Turns a frame with the data's names and dtypes into the table that the model takes."""

    header: pd.Index | None = None  # the model's names, if they differ
    as_array: bool = False
    relabel: dict[int, dict[Any, Any]] = field(default_factory=dict)
    categories: dict[int, pd.CategoricalDtype] = field(default_factory=dict)
    rejects_unknown: bool = False
    container: str | None = None  # "sparse", "polars" or "pyarrow", if the data came as such
    dtypes: Sequence[Any] = ()  # the data's

    def __call__(self, frame: pd.DataFrame) -> Any:
        if self.relabel or self.categories:
            frame = frame.copy(deep=False)
            for j, labels in self.relabel.items():
                frame.isetitem(j, frame.iloc[:, j].astype(object).map(labels).array)
            for j, dtype in self.categories.items():
                frame.isetitem(j, self._as_category(frame.iloc[:, j], dtype))
        if not self.as_array:
            frame = frame if self.header is None else frame.set_axis(self.header, axis=1)
            return to_backend(frame, self.dtypes, self.container) if self.container else frame
        array = frame.to_numpy()
        if array.dtype == object and all(map(types.is_numeric_dtype, frame.dtypes)):
            array = frame.to_numpy(dtype=float, na_value=np.nan)
        return to_sparse(array) if self.container == "sparse" else array

    def _as_category(self, values: pd.Series, dtype: pd.CategoricalDtype) -> Any:
        codes = dtype.categories.get_indexer(pd.Index(values.to_numpy(dtype=object), dtype=object))
        if self.rejects_unknown and len(unknown := values[(codes < 0) & values.notna()]):
            raise ValueError(f"it knows no category {plain(unknown.iloc[0])!r} in {values.name!r}")
        return pd.Categorical.from_codes(codes, dtype=dtype)


class Inputs:
    """How a table of data meets a model."""

    def __init__(
        self, parts: Parts, data: pd.DataFrame, inputs: Sequence[Hashable] | None, traces: bool
    ) -> None:
        uses, needed = uses_of(parts, data, inputs, traces), needed_columns(parts)
        self.features = uses.features
        self.feed = Feed(pd.Index(needed) if needed and needed != uses.chosen else None)
        self._labels: dict[int, list[Labels]] = {}
        for encoding in uses.encodings:
            self._note(*encoding)
        described = [self._describe(j, data[name]) for j, name in enumerate(uses.chosen)]
        columns = [self._marked(j, each[0], uses.imputed) for j, each in enumerate(described)]
        container = data.attrs.get(CONTAINER)
        same = ("sklearn.", *(f"{name}." for name, a in ADAPTERS.items() if a.omitted_is_zero))
        minds = not all(kind(member.final).startswith(same) for member in members(parts))
        self.schema = Schema(columns, container == "sparse" if minds else None)
        self.known = tuple(known for _, known in described)
        if not adapter_of(parts.final).reads_text:
            for j in sorted(uses.numbers - self._labels.keys()):
                _refuse_text(self.schema.columns[j])
        self._choose_container(parts, container, data)

    def encodes(self, j: int) -> bool:
        """Whether the model is known to read a column as a category."""
        return j in self._labels

    def _note(self, signal: Signal, labels: Labels, booster: Adapter | None) -> None:
        if signal.shape != "step":
            self._labels.setdefault(signal.feature, []).append(labels if signal.is_raw else None)
        if booster and labels is not None and signal.is_raw:
            self.feed.categories[signal.feature] = pd.CategoricalDtype(list(labels))
            self.feed.rejects_unknown |= booster.misreads_unknown

    def _describe(self, j: int, values: pd.Series) -> tuple[Column, Bools | None]:
        lists = [labels for labels in self._labels.get(j, ()) if labels is not None]
        labels = [plain(label) for each in lists for label in each if not pd.isna(label)]
        if any(isinstance(label, str) for label in labels) and values.isna().all():
            values = values.astype(object)  # an encoder of text rejects even a gap as a float
        column = Column.of(values, [] if j in self._labels else None)
        if column.levels is None:
            return column, None
        own: dict[Any, Any] = {}
        if labels and column.levels and set(labels).isdisjoint(column.levels):
            own = self.feed.relabel[j] = _match_as_text(column, labels)
        else:
            column = Column.of(values, [label for label in labels if _fits(label, values)])
        sets = [set(each) for each in lists if not isinstance(each, SomeLabels)]
        known = [all(own.get(x, x) in each for each in sets) for x in column.levels or ()]
        return column, np.array(known, dtype=bool)

    def _marked(self, j: int, column: Column, imputed: dict[int, Any]) -> Column:
        """The column with the marker for a gap that its encoders know, or else its imputer."""
        lists = [labels for labels in self._labels.get(j, ()) if labels is not None]
        markers = {_marker(x) for labels in lists for x in labels if pd.isna(x)}
        markers = markers or ({_marker(imputed[j])} if j in imputed else set())
        if column.levels is None or len(markers) != 1:
            return column
        marker = markers.pop()
        is_native = marker is getattr(column.dtype, "na_value", np.nan) or (
            marker is not None and column.numpy_type.kind in "iuf"
        )
        is_object = types.is_object_dtype(column.dtype)
        return replace(column, missing=marker, is_marked=is_object or not is_native)

    def _choose_container(self, parts: Parts, container: str | None, data: pd.DataFrame) -> None:
        names, width = fitted_columns(parts)
        is_positional = names is None and width is not None
        adapter = adapter_of(members(parts)[0].first)
        dtypes = [column.dtype for column in self.schema.columns]
        if not adapter.is_booster:
            self.feed.as_array = is_positional
        elif not adapter.reads_text and all(map(types.is_numeric_dtype, dtypes)):
            # The same numbers, without a millisecond of the booster's pandas handling.
            is_same = not adapter.rounds_integers or any(dtype.kind == "f" for dtype in dtypes)
            self.feed.as_array = not self.feed.categories and is_same
        if adapter.is_booster and is_positional:
            self.feed.header = pd.Index([str(j) for j in range(len(dtypes))])
        if container == "sparse":
            self.feed.as_array, self.feed.container = True, container
        elif container == "array":
            is_numeric = all(map(types.is_numeric_dtype, dtypes)) and not self.feed.categories
            self.feed.as_array |= adapter.rounds_integers and is_numeric
        elif container and not adapter.is_booster and not self._needs_pandas(data):
            self.feed.as_array, self.feed.container, self.feed.dtypes = False, container, dtypes

    def _needs_pandas(self, data: pd.DataFrame) -> bool:
        """A null in text reaches a model as None, so only pandas can carry another marker."""
        return bool(self.feed.categories) or any(
            column.is_marked and column.missing is not None and data[column.name].isna().any()
            for column in self.schema.columns
        )


def _marker(gap: Any) -> Any:
    return np.nan if isinstance(gap, float | np.floating) else gap


def _refuse_text(column: Column) -> None:
    """As a category, a column of numbers would get neither its grid nor its costs."""
    words = [level for level in column.levels or () if isinstance(level, str)]
    if words and not isinstance(column.dtype, pd.CategoricalDtype):
        raise DataError(
            f"Column {column.name!r} holds text, such as {words[-1]!r}, but the model reads it as "
            "a number. Convert it with pandas.to_numeric, or give the model with its preprocessing."
        )


def _fits(label: Any, values: pd.Series) -> bool:
    """Whether the column could hold one of the model's labels, such as an imputer's filling."""
    if not holds_numbers(values):
        return not types.is_bool_dtype(values.dtype) or label in (False, True)
    return not isinstance(label, str) and (values.dtype.kind == "f" or label == int(label))


def _match_as_text(column: Column, labels: list[Any]) -> dict[Any, Any]:
    """The model's label for each level, where a file has lost the difference between 1 and "1"."""

    def key(label: Any) -> Any:
        try:
            return float(str(label))
        except ValueError:
            return str(label).casefold()

    by_key, levels = {key(label): label for label in labels}, column.levels or ()
    if len(by_key) < len(set(labels)) or not any(key(level) in by_key for level in levels):
        raise DataError(
            f"Column {column.name!r} holds categories such as {levels[0]!r}, but the model knows "
            f"only others, such as {labels[0]!r}. Give the column the labels it had in fitting."
        )
    return {level: by_key.get(key(level), level) for level in levels}
