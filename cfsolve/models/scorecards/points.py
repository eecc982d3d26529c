"""A score that is the sum of one bin's points for each feature."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.errors import ModelError
from cfsolve.models.libraries.own import WeightedSum
from cfsolve.models.parts import Parts, ScorecardBins, binned_names, kind
from cfsolve.models.scorecards.bins import Characteristic
from cfsolve.models.steps import Move, moves_of
from cfsolve.tables.containers import backend_of, from_backend


def _summed(step: Any, count: int, base: float) -> Parts:
    return Parts(WeightedSum(np.ones(count), base, unit="points"), (step,))


@dataclass(frozen=True)
class _CardPoints:
    """The points that a Scorecard gives each of its features, found as its `score` finds them."""

    card: Any

    @property
    def feature_names_in_(self) -> list[str]:
        return binned_names(self.card.binning_process_)

    def transform(self, table: Any) -> Floats:
        places = self.card._transform(table, "indices", "empirical", "empirical")
        points = self.card.table().groupby("Variable")["Points"]
        return np.column_stack([points.get_group(n).to_numpy(float)[places[n]] for n in places])

    def moves(self) -> list[Move]:
        return moves_of(ScorecardBins(self.card), len(self.feature_names_in_))


@dataclass(frozen=True)
class ScorecardPoints:
    """An optbinning Scorecard that predicts its `score`."""

    card: Any

    @property
    def parts(self) -> Parts:
        count = len(self.card.binning_process_.get_support(indices=True))
        return _summed(_CardPoints(self.card), count, float(self.card.intercept_))

    def predict(self, table: Any) -> Floats:
        return self.card.score(table)


@dataclass(frozen=True)
class PointsTable:
    """A scorecard as a file gives it. `note` says what the file leaves unknown."""

    features: Sequence[Characteristic]
    base: float
    note: str = ""

    @property
    def parts(self) -> Parts:
        return _summed(self, len(self.features), self.base)

    @property
    def feature_names_in_(self) -> list[str]:
        return [bins.name for bins in self.features]

    def transform(self, table: Any) -> Floats:
        table = from_backend(table) if backend_of(table) else table
        return np.column_stack([bins.points_of(table[bins.name]) for bins in self.features])

    def moves(self) -> list[Move]:
        return [bins.move(i) for i, bins in enumerate(self.features)]

    def predict(self, table: Any) -> Floats:
        """The points for each row of a DataFrame."""
        return self.transform(table).sum(axis=1) + self.base

    def check_codes(self, data: pd.DataFrame, declared: Sequence[Hashable]) -> None:
        """Refuse a feature that seems to have special codes, where the table does not list them."""
        for bins in self.features:
            if not bins.has_unlisted or bins.name not in data or not bins.is_number:
                continue
            values = pd.to_numeric(data[bins.name], errors="coerce")
            nines = {1 - 10**n for n in range(1, 10)} | {10**n - 1 for n in range(3, 10)}
            found = nines.intersection([values.min(), values.max()])
            if found or bins.name in declared:
                sign = f"the data holds {min(found):.0f}" if found else "the spec gives it some"
                raise ModelError(f"{bins.unlisted('Special')} It seems to have such codes: {sign}.")


def in_points(model: Any, edges: Sequence[float | None]) -> Any:
    """The model for a target that has these edges and no class.

    A binary Scorecard then gives its points, unless the edges could as well be probabilities.
    """
    if kind(model) != "optbinning.Scorecard" or all(x is None or 0 <= x <= 1 for x in edges):
        return model
    is_binary = hasattr(getattr(model, "estimator_", None), "classes_")
    return ScorecardPoints(model) if is_binary else model
