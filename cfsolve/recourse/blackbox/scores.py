"""The scale on which surrogates model the output."""

import math
from dataclasses import dataclass

import numpy as np

from cfsolve.arrays import Bools, Floats
from cfsolve.recourse.blackbox.ledger import Ledger


@dataclass(frozen=True, eq=False)
class Scores:
    """Each judged point's score. The target runs from 0 up to `ceiling`.

    Probabilities become log-odds, in which most classifiers are closest to additive.
    """

    values: Floats
    ceiling: float
    lacking: float  # how far the unchanged row is below 0

    @classmethod
    def of(cls, ledger: Ledger) -> Scores:
        goal, outputs = ledger.actions.domain.goal, ledger.prediction
        rises = outputs[ledger.origin] <= goal.high and goal.low > -math.inf or goal.is_bare
        near, far = (goal.low, goal.high) if rises else (goal.high, goal.low)
        edges = outputs + ledger.shortfall if goal.is_bare else np.array([near])
        if 0 <= outputs.min() <= outputs.max() <= 1 and 0 < edges.min() <= edges.max() < 1:
            far = float(_log_odds(np.array([far]))[0]) if 0 < far < 1 else math.inf
            outputs, edges = _log_odds(outputs), _log_odds(edges)
        # In single precision, the search is blind to the last bits, which depend on the batch.
        values = np.clip(outputs - edges, -1e30, 1e30).astype(np.float32).astype(float)
        values *= 1 if rises else -1
        if goal.is_bare:
            values -= _real_edge(values, ledger.met)
        return cls(values, abs(far - float(edges[0])), max(-float(values[ledger.origin]), 1e-9))


def _log_odds(shares: Floats) -> Floats:
    """0 and 1 count as just beyond the most extreme of the other shares."""
    rests = 1 - shares
    least, least_rest = (each[each > 0].min(initial=0.1) / 2 for each in (shares, rests))
    return np.log(np.maximum(shares, least)) - np.log(np.maximum(rests, least_rest))


def _real_edge(values: Floats, met: Bools) -> float:
    """A model's `predict` may flip where its probability does not, as an SVM's does."""
    rejected, accepted = values[~met].max(initial=-math.inf), values[met].min(initial=math.inf)
    return float(np.clip(0.0, rejected, accepted)) if rejected < accepted else 0.0
