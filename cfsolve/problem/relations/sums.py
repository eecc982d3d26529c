"""Guess totals and other weighted sums, by least squares that leave out the worst rows."""

from collections.abc import Iterator

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.problem.relations.sample import ALL_PARTNERS, Guess, Sample, Target

KEPT = 0.85  # the share of the rows that a fit must explain
REFITS = 4


def guess_sums(sample: Sample, target: Target) -> Iterator[Guess]:
    """Where the partners are tied among themselves there are several, so up to two are given."""
    partners, y = target.partners, sample.values[target.column, target.rows]
    spread = float(np.abs(y - y.mean()).mean())
    enough = min(0.3 * target.unit + 1e-6 * spread, 0.02 * spread)
    for _ in range(REFITS if len(sample.names) > ALL_PARTNERS else 1):
        if len(partners) > len(y) // 2:
            partners = partners[np.isin(partners, sample.most_like(y, target.rows))]
        x, lengths = _scaled(sample, partners, target.rows)
        errors, best = _trimmed_fit(x, y, spread, enough)
        if (error := np.abs(errors[best]).mean()) <= enough or error > 0.1 * spread:
            break
        # In a wide table, a small part shows only in what the large ones leave over.
        more = sample.most_like(errors[best], target.rows[best])
        partners = np.union1d(partners, more[more != target.column])
    if error > enough:
        return
    # The best rows are so by mere noise now. Take back all that fit, or rare parts go unseen.
    rows = np.abs(errors) <= 4 * np.abs(errors[best]).max() + 1e-6 * spread
    x, y = x[:, rows], y[rows]
    allowed = 1.3 * _fit(x, y)[1] + 1e-7 * spread
    for order in (np.arange(len(x))[::-1], np.arange(len(x))):
        kept = np.ones(len(x), dtype=bool)
        for i in order.tolist():
            kept[i] = False
            kept[i] = not kept.any() or _fit(x[kept], y)[1] > allowed
        if columns := tuple(partners[kept[1:]].tolist()):
            terms = [f"{{{place}}}" for place in range(len(columns))] + ["1"] * int(kept[0])
            weights = np.roll(_fit(x[kept], y)[0] / lengths[kept], -int(kept[0]))
            yield Guess(tuple(terms), tuple(weights.tolist()), columns)


def _scaled(sample: Sample, partners: Ints, rows: Ints) -> tuple[Floats, Floats]:
    """A constant and the partners, each divided by its length; and those lengths."""
    x = np.ones((len(partners) + 1, len(rows)))
    x[1:] = sample.values[partners][:, rows]
    x[np.isnan(x)] = 0.0  # a total either has a gap where a part has one, or counts it as 0
    lengths = np.sqrt(np.einsum("ij,ij->i", x, x)) + 1e-300
    return x / lengths[:, None], lengths


def _trimmed_fit(x: Floats, y: Floats, spread: float, enough: float) -> tuple[Floats, Ints]:
    """Each row's error, and the rows that fit best. It stops once refitting gains little."""
    count, before, weights = int(KEPT * len(y)), spread, _fit(x, y)[0]
    for _ in range(REFITS):
        errors = y - weights @ x
        best = np.argpartition(np.abs(errors), count)[:count]
        error = float(np.abs(errors[best]).mean())
        if error <= enough or error > 0.4 * before:
            break
        before, weights = error, _fit(x[:, best], y[best])[0]
    return errors, best


def _fit(x: Floats, y: Floats) -> tuple[Floats, float]:
    """The weights, and the mean error. The ridge is for columns that repeat."""
    gram = x @ x.T
    gram.flat[:: len(x) + 1] += 1e-13
    weights = np.asarray(np.linalg.solve(gram, x @ y), dtype=float)
    return weights, float(np.abs(y - weights @ x).sum()) / len(y)
