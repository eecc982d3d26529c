"""Which columns of the data a model reads, which are categories, and how it wants them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from cfsolve.arrays import Bools
from cfsolve.errors import DataError, ModelError, suggest
from cfsolve.models.boosters import Labels, booster_columns, library_of, native_categories
from cfsolve.models.parts import Parts, kind, members
from cfsolve.models.signals import Signal, follow, selections
from cfsolve.tables.schema import Column, Schema, holds_numbers, plain


def fitted_columns(parts: Parts) -> tuple[list[Any] | None, int | None]:
    """The names and the number of the columns that a model was fitted on, where it kept them."""
    first = members(parts)[0].first
    if library_of(first):
        return booster_columns(first)
    names = getattr(first, "feature_names_in_", getattr(first, "variable_names", None))
    if names is not None:
        return [plain(name) for name in names], len(names)
    if not hasattr(first, "n_features_in_") and hasattr(first, "coef_"):  # built by hand
        return None, np.shape(first.coef_)[-1]
    return None, getattr(first, "n_features_in_", None)


@dataclass
class Feed:
    """Turns a frame with the data's names and dtypes into the table that the model takes."""

    header: pd.Index | None = None  # the model's names, if they differ
    as_array: bool = False
    relabel: dict[int, dict[Any, Any]] = field(default_factory=dict)
    categories: dict[int, pd.CategoricalDtype] = field(default_factory=dict)
    rejects_unknown: bool = False

    def __call__(self, frame: pd.DataFrame) -> Any:
        if self.relabel or self.categories:
            frame = frame.copy(deep=False)
            for j, labels in self.relabel.items():
                frame.isetitem(j, frame.iloc[:, j].astype(object).map(labels).array)
            for j, dtype in self.categories.items():
                frame.isetitem(j, self._as_category(frame.iloc[:, j], dtype))
        if not self.as_array:
            return frame if self.header is None else frame.set_axis(self.header, axis=1)
        array = frame.to_numpy()
        if array.dtype == object and all(map(types.is_numeric_dtype, frame.dtypes)):
            return frame.to_numpy(dtype=float, na_value=np.nan)
        return array

    def _as_category(self, values: pd.Series, dtype: pd.CategoricalDtype) -> Any:
        codes = dtype.categories.get_indexer(pd.Index(values.to_numpy(dtype=object), dtype=object))
        if self.rejects_unknown and len(unknown := values[(codes < 0) & values.notna()]):
            raise ValueError(f"it knows no category {plain(unknown.iloc[0])!r} in {values.name!r}")
        return pd.Categorical.from_codes(codes, dtype=dtype)


class Inputs:
    """How a table of data meets a model."""

    def __init__(self, parts: Parts, data: pd.DataFrame, inputs: Sequence[Hashable] | None) -> None:
        names, width = fitted_columns(parts)
        needed = _needed(parts, names)
        chosen = _choose(needed, width, data, inputs)
        places = {name: j for j, name in enumerate(needed or ())}
        # For each column that the model was fitted on, its place in the schema.
        self.features = [places.get(name) for name in names] if names else [*range(len(chosen))]
        self.feed = Feed(pd.Index(needed) if needed and needed != chosen else None)
        self._values = [data[name] for name in chosen]
        self._labels: dict[int, list[Labels]] = {}
        for member in members(parts):
            self._find_categories(member)
        described = [self._describe(j) for j in range(len(chosen))]
        self.schema = Schema([column for column, _ in described])
        self.known = tuple(known for _, known in described)
        self._choose_container(parts, is_positional=names is None and width is not None)

    def _find_categories(self, parts: Parts) -> None:
        library = library_of(parts.final)
        for signal, labels, is_native in categories(parts, self.features, self._values):
            if signal.shape != "step":
                self._labels.setdefault(signal.feature, []).append(
                    labels if signal.is_raw else None
                )
            if is_native and labels is not None and signal.is_raw:
                self.feed.categories[signal.feature] = pd.CategoricalDtype(list(labels))
                # XGBoost 3.2 would take an unknown category for its neighbor.
                self.feed.rejects_unknown |= library == "xgboost"

    def _describe(self, j: int) -> tuple[Column, Bools | None]:
        values = self._values[j]
        lists = [labels for labels in self._labels.get(j, ()) if labels is not None]
        labels = [plain(label) for each in lists for label in each if not pd.isna(label)]
        column = Column.of(values, [] if j in self._labels else None)
        if column.levels is None:
            return column, None
        own: dict[Any, Any] = {}
        if labels and column.levels and set(labels).isdisjoint(column.levels):
            own = self.feed.relabel[j] = _match_as_text(column, labels)
        else:
            column = Column.of(values, [label for label in labels if _fits(label, values)])
        sets = [set(each) for each in lists]
        known = [all(own.get(x, x) in each for each in sets) for x in column.levels or ()]
        return column, np.array(known, dtype=bool)

    def _choose_container(self, parts: Parts, is_positional: bool) -> None:
        library = library_of(members(parts)[0].first)
        if library is None:
            self.feed.as_array = is_positional
        elif library != "catboost" and all(types.is_numeric_dtype(v) for v in self._values):
            # The same numbers, without a millisecond of the booster's pandas handling. LightGBM
            # would cast an array of integers to float32.
            is_float = any(values.dtype.kind == "f" for values in self._values)
            self.feed.as_array = not self.feed.categories and (library == "xgboost" or is_float)
        if library and is_positional:
            self.feed.header = pd.Index([str(j) for j in range(len(self._values))])
        del self._values  # a Model is sent to other processes, and should not carry the data


def categories(
    parts: Parts, features: Sequence[int | None], columns: Sequence[pd.Series]
) -> list[tuple[Signal, Labels, bool]]:
    """Each signal that is read as a category, the labels known there, and if a booster reads it."""
    trace, last = follow(parts, features)
    found = [
        (signal, move.labels, False)
        for table, moves in trace.visits
        for move in dict.fromkeys(moves)
        if move.shape == "encode" and table.signals and (signal := table.signals[move.source])
    ]
    if last.signals and all(last.signals) and library_of(parts.final):
        signals = [signal for signal in last.signals if signal]
        seen = [_text_labels(columns[s.feature]) if s.is_raw else None for s in signals]
        found += [(signals[i], x, True) for i, x in native_categories(parts.final, seen).items()]
    return found


def _needed(parts: Parts, names: list[Any] | None) -> list[Any] | None:
    """The names that the model must be given: a ColumnTransformer does without those it drops."""
    firsts = [member.first for member in members(parts)]
    if names is None or any(kind(first) != "sklearn.ColumnTransformer" for first in firsts):
        return names
    used = {place for first in firsts for _, _, places in selections(first) for place in places}
    return [names[place] for place in sorted(used)]


def _choose(
    names: list[Any] | None, width: int | None, data: pd.DataFrame, inputs: Sequence[Any] | None
) -> list[Any]:
    """The data's columns that the model reads, in the model's order."""
    header = data.columns.tolist()
    if names is not None:
        # Boosters keep names as text, and LightGBM writes "_" for a space.
        spelled = {str(name).replace(" ", "_"): name for name in header}
        spelled |= {str(name): name for name in header}
        chosen = [name if name in header else spelled.get(name, name) for name in names]
        if inputs is not None and len(inputs) == len(names) and not set(chosen) <= set(header):
            chosen = list(inputs)
    else:
        chosen = header if inputs is None else list(inputs)
        if width is not None and len(chosen) != width:
            raise ModelError(
                f"The model was fitted on {width} columns without names, but "
                f"{'the data has' if inputs is None else '`inputs` lists'} {len(chosen)}. "
                "List the model's columns, in its order, under `inputs` in the spec."
            )
    for name in chosen:
        if name not in header:
            spare = [other for other in header if other not in chosen]
            hint = suggest(name, spare) if spare else "Add it to the data."
            raise DataError(f"The model reads the column {name!r}, which the data lacks. {hint}")
        if header.count(name) > 1:
            raise DataError(f"The data has {header.count(name)} columns named {name!r}. Keep one.")
        if chosen.count(name) > 1:
            raise ModelError(f"`inputs` lists {name!r} more than once. Keep one.")
    return chosen


def _text_labels(values: pd.Series) -> Labels:
    return None if types.is_numeric_dtype(values.dtype) else Column.of(values).levels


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
