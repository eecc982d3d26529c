"""The names and labels that a model knows, for reading a file before there is a table."""

from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd

from cfsolve.models.boosters import library_of, native_categories
from cfsolve.models.inputs import _choose, _needed, _text_labels, fitted_columns
from cfsolve.models.model import _fitted_parts
from cfsolve.models.parts import kind, members
from cfsolve.models.signals import follow
from cfsolve.tables.files import Kind
from cfsolve.tables.schema import plain


class Expected:
    """What `tables.files.read_table` asks of a model. `inputs` is the spec's list."""

    def __init__(self, estimator: Any, inputs: Sequence[Hashable] | None = None) -> None:
        self._parts = _fitted_parts(estimator)
        self._fitted, self.width = fitted_columns(self._parts)
        self._needed = _needed(self._parts, self._fitted)
        self._inputs = inputs
        self.names: list[Hashable] = [*(self._needed or inputs or ())]

    def columns(self, table: pd.DataFrame) -> dict[Hashable, Kind]:
        chosen = _choose(self._needed, self.width, table, self._inputs)
        places = {name: j for j, name in enumerate(self._needed or ())}
        features = [places.get(n) for n in self._fitted] if self._fitted else [*range(len(chosen))]
        numbers: set[int] = set()
        known: dict[int, dict[Any, None]] = {}
        for member in members(self._parts):
            trace, last = follow(member, features)
            encoded = [
                (step.signals[move.source], move.labels)
                for step, moves in trace.visits
                for move in dict.fromkeys(moves)
                if move.shape == "encode" and step.signals
            ]
            signals = [signal for signal in last.signals or () if signal]
            if library_of(member.final) and last.signals and all(last.signals):
                seen = [
                    _text_labels(table[chosen[s.feature]]) if s.is_raw else None for s in signals
                ]
                native = native_categories(member.final, seen)
                encoded += [(signals[i], labels) for i, labels in native.items()]
                numbers |= {signal.feature for signal in signals if signal.shape == "copy"}
            shapes = (
                ("affine", "curve", "copy") if _takes_numbers(member.final) else ("affine", "curve")
            )
            numbers |= {signal.feature for signal in signals if signal.shape in shapes}
            for signal, labels in encoded:
                if signal and signal.is_raw:
                    listed = (
                        plain(x) for x in (() if labels is None else labels) if not pd.isna(x)
                    )
                    known.setdefault(signal.feature, {}).update(dict.fromkeys(listed))
        return {
            name: list(known[j]) if j in known else float if j in numbers else None
            for j, name in enumerate(chosen)
        }


def _takes_numbers(final: Any) -> bool:
    """Whether it is one of scikit-learn's linear or tree models, which take no text."""
    fitted = ("coef_", "feature_importances_", "n_trees_per_iteration_")
    return kind(final).startswith("sklearn.") and any(name in dir(final) for name in fitted)
