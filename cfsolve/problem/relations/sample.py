"""A seeded sample of a table's numbers, and for each column the others that may explain it."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from cfsolve.arrays import Bools, Floats, Ints

ROWS = 400
FEWEST_ROWS = 20  # that tell something: fewer show nothing
FEWEST_VALUES = 4  # a column with fewer is a flag or a code, and is matched too easily
MANY_VALUES = 30  # one with fewer is a count, which must match in nearly every row
FEWEST_CAPPED = 3  # rows of the sample
UNROUNDED = 9  # the decimals of a column that has this many or more
ALL_PARTNERS = 48  # up to this many columns, each is tried with every other
ROUNDS, PICKS = 4, 6  # in a wider table, a column's partners come in this many rounds of so many
_NINES = 10.0 ** np.arange(3, 13) - 1
_DECIMALS = np.arange(-3, UNROUNDED)


class Target(NamedTuple):
    """A column that may be derived."""

    column: int
    rows: Ints  # of the sample: those without a code, a cap or the column's commonest value
    distinct: Ints  # one of them for each value, from the smallest in size to the largest
    decimals: int
    partners: Ints
    caps: tuple[tuple[str, float], ...] = ()  # ("min", its highest value) or ("max", its lowest)

    @property
    def unit(self) -> float:
        """The column is rounded to multiples of this."""
        return 10.0**-self.decimals


class Guess(NamedTuple):
    """A formula to put to the test: Σ weight · term. Terms name columns as {0}, {1}, ..."""

    terms: tuple[str, ...]  # "1" for a constant
    weights: tuple[float, ...]
    columns: tuple[int, ...]


class Sample:
    def __init__(self, table: pd.DataFrame, special: Mapping[Hashable, Collection[float]]) -> None:
        """`special` has the codes that are known. They count as gaps."""
        self._table, self._special = table, special
        count = min(ROWS, len(table))
        drawn = table.take(np.random.default_rng(0).choice(len(table), count, replace=False))
        is_usable = ~table.columns.duplicated(keep=False)
        self._places = [
            place
            for place, (name, dtype) in enumerate(drawn.dtypes.items())
            if is_usable[place] and "`" not in str(name) and _is_numeric(drawn, place, dtype)
        ]
        self.names: list[Hashable] = table.columns[self._places].tolist()
        # One row of this for each column.
        self.values = np.array(_floats(drawn.iloc[:, self._places]).T, order="C")
        for j, name in enumerate(self.names):
            if special.get(name):
                self.values[j, np.isin(self.values[j], list(special[name]))] = np.nan
        self.is_code = look_like_codes(self.values)
        self.is_blank = np.isnan(self.values) | self.is_code

    def whole(self, j: int) -> Floats:
        """A column in all of the table's rows."""
        values = _floats(self._table.iloc[:, self._places[j]])
        return np.where(np.isin(values, list(self._special.get(self.names[j], ()))), np.nan, values)

    def codes(self, j: int) -> list[float]:
        """Values that look like special codes, though the spec does not say so."""
        return np.unique(self.values[j, self.is_code[j]]).tolist()

    def most_like(self, values: Floats, rows: Ints) -> Ints:
        """The few columns that are most correlated with some values in those rows."""
        spread = np.zeros(self.values.shape[1], dtype=np.float32)
        spread[rows] = (values - values.mean()) / (values.std() or 1.0)
        return np.argsort(np.abs(self._standard @ spread))[-PICKS:]

    @cached_property
    def _standard(self) -> Floats:
        filled = np.nan_to_num(self.values)
        filled -= filled.mean(axis=1, keepdims=True)
        return (filled / (filled.std(axis=1, keepdims=True) + 1e-300)).astype(np.float32)

    def targets(self) -> Iterator[Target]:
        found = [each for j in range(len(self.names)) if (each := self._target(j))]
        highest = np.where(self.is_blank, -np.inf, self.values).max(axis=1)
        varying = np.flatnonzero((self.values < highest[:, None]).any(axis=1))
        if len(varying) <= ALL_PARTNERS:
            yield from (each._replace(partners=varying[varying != each.column]) for each in found)
        elif found:
            ranks = _standard_ranks(self.values[varying], ~self.is_blank[varying])
            for start in range(0, len(found), 256):
                some = found[start : start + 256]
                tells = np.zeros((len(some), ranks.shape[1]), dtype=bool)
                for mask, target in zip(tells, some, strict=True):
                    mask[target.rows] = True
                chosen = _partners(ranks, varying.searchsorted([t.column for t in some]), tells)
                yield from (
                    t._replace(partners=np.sort(varying[own]))
                    for t, own in zip(some, chosen, strict=True)
                )

    def _target(self, j: int) -> Target | None:
        rows = np.flatnonzero(~self.is_blank[j])
        values, first, counts = np.unique(
            self.values[j, rows], return_index=True, return_counts=True
        )
        if len(values) < FEWEST_VALUES:
            return None
        # The commonest value may be a stand-in, as 0 is for 0 / 0.
        is_kept = (np.arange(len(values)) != counts.argmax()) & (values != 0)
        # Many rows at one end of an amount may have been capped there.
        ends = (("min", -1), ("max", 0)) if len(values) > MANY_VALUES + 2 else ()
        caps = tuple(
            (name, values[end].item()) for name, end in ends if counts[end] >= FEWEST_CAPPED
        )
        is_kept &= ~np.isin(values, capped := [value for _, value in caps])
        distinct = rows[first[is_kept]][np.argsort(np.abs(values[is_kept]))]
        rows = rows[~np.isin(self.values[j, rows], [values[counts.argmax()], *capped])]
        if len(rows) < FEWEST_ROWS or len(distinct) < FEWEST_VALUES - 1:
            return None
        return Target(j, rows, distinct, _decimals(self.values[j, rows[:60]]), rows[:0], caps)


def _is_numeric(table: pd.DataFrame, place: int, dtype: object) -> bool:
    if types.is_any_real_numeric_dtype(dtype) or types.is_bool_dtype(dtype):
        return True
    if isinstance(dtype, pd.CategoricalDtype):
        return types.is_any_real_numeric_dtype(dtype.categories)
    content = types.infer_dtype(table.iloc[:, place], skipna=True)
    return content in ("integer", "floating", "mixed-integer-float", "decimal")


def _floats(cells: pd.DataFrame | pd.Series) -> Floats:
    try:
        values = cells.to_numpy(dtype=float)
    except TypeError, ValueError:  # pd.NA, or text among numbers
        objects = cells.to_numpy(dtype=object)
        numbers = pd.to_numeric(pd.Series(objects.ravel()), errors="coerce")
        values = numbers.to_numpy(dtype=float, na_value=np.nan).reshape(objects.shape)
    return np.where(np.abs(values) < 1e100, values, np.nan)


def look_like_codes(values: Floats) -> Bools:
    """A few whole negative numbers in a column of amounts, or a highest value such as 9999."""
    ordered = np.sort(values, axis=1)
    is_negative = ordered < 0
    kinds = (is_negative[:, 1:] & (ordered[:, 1:] != ordered[:, :-1])).sum(axis=1) + 1
    are_codes = (kinds <= 3) & ~(is_negative & (ordered != np.rint(ordered))).any(axis=1)
    highest = np.fmax.reduce(values, axis=1, initial=-np.inf)
    return ((values < 0) & are_codes[:, None]) | (
        (values == highest[:, None]) & np.isin(highest, _NINES)[:, None]
    )


def _decimals(values: Floats) -> int:
    is_single = (values.astype(np.float32) == values).all() and (values != np.rint(values)).any()
    scaled = values * 10.0 ** _DECIMALS[:, None]
    is_whole = np.abs(scaled - np.rint(scaled)) <= (1e-7 if is_single else 1e-15) * np.abs(scaled)
    fits = is_whole.sum(axis=1) >= 0.95 * len(values)
    return int(_DECIMALS[fits.argmax()]) if fits.any() else UNROUNDED


def _standard_ranks(values: Floats, is_known: Bools) -> Floats:
    """Ranks with mean 0 and length 1. They ignore outliers, and the shape of a monotone link."""
    ranks = pd.DataFrame(np.where(is_known, values, np.nan).T).rank().to_numpy().T
    ranks = np.nan_to_num(ranks - (is_known.sum(axis=1, keepdims=True) + 1) / 2)
    lengths = np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1.0)
    return np.ascontiguousarray(ranks / lengths, dtype=np.float32)


def _partners(ranks: Floats, targets: Ints, tells: Bools) -> Ints:
    """Matching pursuit: each round takes the columns most like what the earlier ones leave over."""
    own = ranks[targets] * tells
    own -= own.sum(axis=1, keepdims=True) / tells.sum(axis=1, keepdims=True) * tells
    chosen, left = targets[:, None], own
    for done in range(ROUNDS):
        if done:
            basis = ranks[chosen[:, 1:]] * tells[:, None]
            gram = basis @ basis.transpose(0, 2, 1) + 1e-4 * np.eye(done * PICKS, dtype=np.float32)
            weights = np.linalg.solve(gram, basis @ own[:, :, None])
            left = own - (weights.transpose(0, 2, 1) @ basis)[:, 0]
        likeness = np.abs(left @ ranks.T)
        np.put_along_axis(likeness, chosen, -1.0, axis=1)
        chosen = np.hstack([chosen, np.argpartition(likeness, -PICKS, axis=1)[:, -PICKS:]])
    return chosen[:, 1:]
