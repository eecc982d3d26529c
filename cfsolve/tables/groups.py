"""Columns of 0 and 1 that together stand for one category, as `pd.get_dummies` makes them.

No row has two of them on. That alone is true of any rare flags, so a group also has one on in every
row, or else would have had two on in many rows, had its columns been unrelated.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.tables.column import Column

FEWEST_ROWS = 12
# The rows with two flags on that chance would give: for columns named alike, and for any others.
CLASHES_IF_NAMED, CLASHES = 2.0, 10.0
_NO_CATEGORY = {"is", "has", "had", "was", "ever", "any", "no", "flag", "flg", "ind", "x", "f"}
_HEAD = 2**512 - 1  # the first rows, which tell most flags apart at little cost


def one_hot_groups(columns: Sequence[Column], rows: Floats) -> list[list[int]]:
    """The places of each group's columns."""
    if len(rows) < FEWEST_ROWS:
        return []
    flags, groups = _Flags(columns, rows), []
    for candidates in (flags.complete, flags.named_alike, flags.runs):
        for group in candidates():
            groups.append(group)
            for j in group:
                del flags.left[j]
    # A level that the data lacks may yet be on in a row that is to be explained.
    for group in groups if flags.unused else ():
        shared = set.intersection(*(flags.prefixes[j] for j in group))
        group += [j for j in flags.unused if shared & flags.prefixes[j]]
        flags.unused = [j for j in flags.unused if j not in group]
    return [sorted(group) for group in groups]


class _Flags:
    def __init__(self, columns: Sequence[Column], rows: Floats) -> None:
        self.size = len(rows)
        bits = {
            j: int.from_bytes(np.packbits(rows[:, j] == 1).tobytes(), "little")
            for j in np.flatnonzero(_is_binary(rows[:64]).all(axis=0)).tolist()
            if columns[j].levels in (None, (0, 1), (0,)) and _is_binary(rows[:, j]).all()
        }
        self.counts = {j: each.bit_count() for j, each in bits.items()}
        self.prefixes = {j: _prefixes(str(columns[j].name)) for j in bits}
        self.unused = [j for j in bits if not bits[j]]
        # The flags that are in no group yet, each with one bit for each row.
        self.left = {j: each for j, each in bits.items() if 0 < self.counts[j] < self.size}

    def complete(self) -> Iterator[list[int]]:
        """Sets with one column on in every row, wherever their columns stand."""
        heads = [(j, bits & _HEAD) for j, bits in self.left.items()]
        for start, (first, head) in enumerate(heads):
            if first not in self.left:
                continue
            group, on = [first], self.left[first]
            for j, other in heads[start + 1 :]:
                if not head & other and j in self.left and not on & self.left[j]:
                    group.append(j)
                    on, head = on | self.left[j], head | other
                    if on.bit_count() == self.size:
                        yield group
                        break

    def named_alike(self) -> Iterator[list[int]]:
        named = defaultdict(list)
        for j in self.left:
            for prefix in self.prefixes[j]:
                named[prefix].append(j)
        for prefix in sorted(named):  # "home_" comes before "home_type_"
            group, on = [j for j in named[prefix] if j in self.left], 0
            for j in group:
                on |= self.left[j]
            is_exclusive = on.bit_count() == sum(self.counts[j] for j in group)
            if is_exclusive and self._is_no_accident(group, CLASHES_IF_NAMED):
                yield group

    def runs(self) -> Iterator[list[int]]:
        """Neighbors, which is how a set looks that has lost its first level and its names."""
        runs, on = list[list[int]](), 0
        for j, bits in self.left.items():
            if not runs or runs[-1][-1] != j - 1 or on & bits:
                runs.append([])
                on = 0
            runs[-1].append(j)
            on |= bits
        for run in runs:
            # A rare flag at either end may be a mere neighbor.
            total = sum(self.counts[j] for j in run)
            sure = [
                j
                for j in run
                if self.counts[j] * (total - self.counts[j]) >= CLASHES / 2 * self.size
            ]
            if sure:
                shared = set.intersection(*(self.prefixes[j] for j in sure))
                group = [j for j in run if sure[0] <= j <= sure[-1] or shared & self.prefixes[j]]
                if self._is_no_accident(group, CLASHES):
                    yield group

    def _is_no_accident(self, group: list[int], clashes: float) -> bool:
        """Unrelated flags that are on in m and n of N rows meet in about m · n / N of them."""
        counts = [self.counts[j] for j in group]
        pairs = (sum(counts) ** 2 - sum(count**2 for count in counts)) / 2
        return pairs >= clashes * self.size or sum(counts) == self.size


def _prefixes(name: str) -> set[str]:
    """What may be the category's own name: "home_type_own" gives "home_" and "home_type_"."""
    ends = (match.end() for match in re.finditer(r"[_=:.\[ -]+", name))
    return {name[:end] for end in ends if name[: end - 1].lower() not in _NO_CATEGORY}


def _is_binary(values: Floats) -> np.ndarray:
    return (values == 0) | (values == 1)
