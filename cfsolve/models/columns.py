"""Which columns of a table a model reads, and which of them as categories or as numbers."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from cfsolve.errors import DataError, ModelError, suggest
from cfsolve.models.libraries import adapter_of
from cfsolve.models.libraries.adapter import Adapter, Labels
from cfsolve.models.libraries.categories import text_columns
from cfsolve.models.parts import Parts, kind, members
from cfsolve.models.signals import Signal, follow, selections


class Encoding(NamedTuple):
    """A place in the model where a signal is read as a category."""

    signal: Signal
    labels: Labels  # those that are known there
    booster: Adapter | None = None  # the library, if it reads the category natively


class Uses(NamedTuple):
    """How a model meets a table. A feature is a place in `chosen`."""

    chosen: list[Any]  # the table's columns that the model reads, in the model's order
    features: list[int | None]  # for each column that it was fitted on; None if it is dropped
    encodings: list[Encoding]
    numbers: set[int]  # the features that it does arithmetic on, or compares with thresholds
    imputed: dict[int, Any]  # by feature, the gap that an imputer looks for: None, NaN or pd.NA


def fitted_columns(parts: Parts) -> tuple[list[Any] | None, int | None]:
    """The names and the number of the columns that a model was fitted on, where it kept them."""
    first = members(parts)[0].first
    return adapter_of(first).columns(first)


def needed_columns(parts: Parts) -> list[Any] | None:
    """The names that the model must be given: a ColumnTransformer does without those it drops."""
    names, _ = fitted_columns(parts)
    firsts = [member.first for member in members(parts)]
    if names is None or any(kind(first) != "sklearn.ColumnTransformer" for first in firsts):
        return names
    used = {place for first in firsts for _, _, places in selections(first) for place in places}
    return [names[place] for place in sorted(used)]


def uses_of(
    parts: Parts, data: pd.DataFrame, inputs: Sequence[Hashable] | None, traces: bool
) -> Uses:
    """Follow each column through the model, and if `traces` through its own steps."""
    (names, width), needed = fitted_columns(parts), needed_columns(parts)
    chosen = _choose(needed, width, data, inputs)
    places = {name: j for j, name in enumerate(needed or ())}
    features = [places.get(name) for name in names] if names else [*range(len(chosen))]
    encodings: list[Encoding] = []
    numbers: set[int] = set()
    imputed: dict[int, Any] = {}
    if traces:
        from cfsolve.models.tracing.tracer import SAMPLE_ROWS, with_traces

        sample = data[chosen].iloc[:SAMPLE_ROWS].set_axis(needed or chosen, axis=1)
        parts = with_traces(parts, features, sample.to_numpy() if width and not names else sample)
    for member in members(parts):
        trace, last = follow(member, features)
        encodings += [
            Encoding(signal, move.labels)
            for table, moves in trace.visits
            for move in dict.fromkeys(moves)
            if move.shape == "encode" and table.signals and (signal := table.signals[move.source])
        ]
        imputed |= {
            signal.feature: move.gaps[0]
            for table, moves in trace.visits
            for move in moves
            if move.gaps and table.signals and (signal := table.signals[move.source])
            if signal.is_raw and signal.feature not in imputed
        }
        signals = [signal for signal in last.signals or () if signal]
        adapter = adapter_of(member.final)
        booster = adapter if adapter.is_booster and last.signals and all(last.signals) else None
        if booster:
            seen = [data[chosen[s.feature]] if s.is_raw else None for s in signals]
            native = booster.categories(member.final, text_columns(seen))
            encodings += [Encoding(signals[i], labels, booster) for i, labels in native.items()]
        others = ("step",) if booster or _takes_numbers(member.final) else ("step", "copy")
        numbers |= {signal.feature for signal in signals if signal.shape not in others}
    raw = range(len(chosen))  # derived columns come after these
    encodings = [each for each in encodings if each.signal.feature in raw]
    return Uses(chosen, features, encodings, numbers.intersection(raw), imputed)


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


def _takes_numbers(final: Any) -> bool:
    """Whether it is a sum, or one of scikit-learn's linear or tree models: they take no text."""
    fitted = ("coef_", "feature_importances_", "n_trees_per_iteration_")
    is_own = kind(final) == "cfsolve.WeightedSum"
    return is_own or kind(final).startswith("sklearn.") and any(n in dir(final) for n in fitted)
