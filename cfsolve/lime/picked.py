"""What a pick answers: the chosen explanations, and how much they cover."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cfsolve.display import printable
from cfsolve.display.names import exact
from cfsolve.lime.explanation import Explanation, TabularExplanation, TextExplanation
from cfsolve.lime.picture import Picture
from cfsolve.lime.summary import PickedInstance, WeightTable, decimals_for
from cfsolve.result import json_value

VALUES_NOTE = "Each row's own values, with the weights of the conditions that they meet."


@dataclass(frozen=True, eq=False, repr=False)
class Pick(Picture):
    """The chosen explanations and what they cover.

    Attributes
    ----------
    chosen
        The caller's own ids, the most telling first.
    coverage
        The summed importance of the features that they use.
    greedy_coverage
        What the greedy pick reaches.
    bound
        No pick within the budget covers more.
    optimal
        Whether this one is shown to be the best.
    importance
        For each feature in use, the square root of its summed absolute weights; largest first.
    matrix
        The chosen rows of weights, over the features that they use.
    candidates
        How many explanations there were to choose from.
    explanations
        The chosen, all of one class; none if the weights were plain.
    """

    chosen: list[Hashable]
    coverage: float
    greedy_coverage: float
    bound: float
    optimal: bool
    importance: pd.Series
    matrix: pd.DataFrame
    candidates: int
    explanations: list[Explanation]

    @property
    def label(self) -> Hashable | None:
        """The class that all weights are for; None for a regressor and for plain weights."""
        return self.explanations[0].label if self.explanations else None

    @property
    def quantity(self) -> str | None:
        """What all weights move, such as "P(good)"; None for plain weights."""
        return self.explanations[0].quantity if self.explanations else None

    @property
    def share(self) -> float:
        """The coverage as a fraction of all importance."""
        total = float(self.importance.sum())
        return min(self.coverage / total, 1.0) if total else 1.0

    def to_dict(self) -> dict[str, Any]:
        """The pick in plain JSON types."""
        values = [self._values(each) for each in self.explanations]
        texts = [each.text for each in self.explanations if isinstance(each, TextExplanation)]
        return {
            "chosen": json_value(self.chosen),
            "label": json_value(self.label),
            "quantity": self.quantity,
            "predictions": [each.prediction for each in self.explanations] or None,
            "values": [{str(j): json_value(v) for j, v in row.items()} for row in values]
            if any(values)
            else None,
            "texts": texts or None,
            "coverage": self.coverage,
            "share": self.share,
            "greedy_coverage": self.greedy_coverage,
            "bound": self.bound,
            "optimal": self.optimal,
            "candidates": self.candidates,
            "weights": [
                {str(feature): weight for feature, weight in row.items() if weight}
                for _, row in self.matrix.iterrows()
            ],
        }

    def _values(self, explanation: Explanation) -> dict[Hashable, Any]:
        """A row's own value in each of the matrix's features, whether it has a weight or not."""
        own = explanation.values if isinstance(explanation, TabularExplanation) else {}
        return {feature: own[feature] for feature in self.matrix.columns if feature in own}

    def _summary(self) -> WeightTable:
        of = "" if self.label is None else f" of {self.quantity}"
        title = (
            f"{len(self.chosen):,} of {self.candidates:,} explanations{of} cover "
            f"{math.floor(self.share * 1000 + 1e-6) / 10:g}% of the features' importance"
        )
        instances = [PickedInstance(printable(key)) for key in self.chosen]
        for place, each in enumerate(self.explanations):
            instances[place] = PickedInstance(
                instances[place].name,
                _number(each.prediction),
                {feature: exact(value) for feature, value in self._values(each).items()},
                each._summary().passages,
            )
        has_values = any(each.values for each in instances)
        return WeightTable(
            title=printable(title),
            notes=[VALUES_NOTE] * has_values + [_coverage_note(self)],
            quantity=printable(self.quantity or ""),
            instances=instances,
            matrix=self.matrix,
            importance=self.importance.reindex(self.matrix.columns),
        )


def _number(value: float) -> str:
    return f"{value:.1e}" if 0 < abs(value) < 1e-4 else f"{value:,.{decimals_for(abs(value), 3)}f}"


def _coverage_note(picked: Pick) -> str:
    reached = f"Coverage {picked.coverage:,.5g}"
    if picked.coverage > picked.greedy_coverage:
        short = 1 - picked.greedy_coverage / picked.coverage
        reached += f"; the greedy pick reaches {picked.greedy_coverage:,.5g}, {short:.2%} less"
    elif picked.optimal:
        reached += ", which the greedy pick reaches"
    if picked.optimal:
        return f"{reached}. No pick of this size covers more."
    return f"{reached}. Not shown to be the best: no pick covers more than {picked.bound:,.5g}."
