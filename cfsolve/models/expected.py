"""The names and labels that a model knows, for reading a file before there is a table."""

import os
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd

from cfsolve.models.columns import Uses, fitted_columns, needed_columns, uses_of
from cfsolve.models.fitted import fitted_parts
from cfsolve.models.libraries import adapter_of
from cfsolve.models.parts import kind, members
from cfsolve.models.tracing.own import has_own_steps
from cfsolve.tables.column import plain
from cfsolve.tables.convert import Kind, Untold
from cfsolve.tables.files import read_rows
from cfsolve.tables.schema import Schema


def rows_for(
    estimator: Any, schema: Schema, path: str | os.PathLike[str], data: pd.DataFrame
) -> Iterator[pd.DataFrame]:
    """The rows of a file in chunks, converted as the model's data was."""
    return read_rows(path, data, schema.columns, expected=Expected(estimator, schema.names))


class Expected:
    """What `tables.files.read_table` asks of a model. `inputs` is the spec's list."""

    def __init__(self, estimator: Any, inputs: Sequence[Hashable] | None = None) -> None:
        self._parts, self._inputs = fitted_parts(estimator), inputs
        _, self.width = fitted_columns(self._parts)
        self.names: list[Hashable] = [*(needed_columns(self._parts) or inputs or ())]

    def columns(self, table: pd.DataFrame) -> dict[Hashable, Kind]:
        uses = uses_of(self._parts, table, self._inputs, has_own_steps(self._parts))
        known: dict[int, dict[Any, None]] = {}
        for signal, labels, _ in uses.encodings:
            if signal.is_raw:
                listed = (plain(x) for x in (() if labels is None else labels) if not pd.isna(x))
                known.setdefault(signal.feature, {}).update(dict.fromkeys(listed))
        askable = self._askable(uses)
        kinds: dict[Hashable, Kind] = {}
        for j, name in enumerate(uses.chosen):
            if j in known:
                kinds[name] = list(known[j]) or askable.get(j, Untold())
            elif j in uses.numbers or self._takes_only_numbers():
                kinds[name] = float
            else:
                kinds[name] = Untold(is_category=False)
        return kinds

    def _askable(self, uses: Uses) -> dict[int, Untold]:
        """The features that reach CatBoost as categories, each with the way to ask about it."""
        signals = [
            each.signal for each in uses.encodings if each.booster and each.booster.spellings
        ]
        spellers = [
            partial(spell, member.final, category)
            for member in members(self._parts)
            if (spell := adapter_of(member.final).spellings)
            for category in range(len(member.final.get_cat_feature_indices()))
        ]
        if len(signals) != len(spellers):  # some member's steps could not be followed
            return {}
        return {each.feature: Untold(spell) for each, spell in zip(signals, spellers, strict=True)}

    def _takes_only_numbers(self) -> bool:
        """Whether it is a lone scikit-learn estimator, with no other inside that may take text."""
        final = self._parts.final
        is_lone = not self._parts.steps and not {"estimator", "estimators"} & set(dir(final))
        return is_lone and kind(final).startswith("sklearn.") and "Dummy" not in kind(final)
