"""Whether an audit's rows and groups are those of a table. No certificate can show that."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import zip_longest
from typing import Any

from cfsolve.audit.answers import retested
from cfsolve.audit.folder import certificate_name
from cfsolve.audit.groups import key_of
from cfsolve.audit.register import Entry, chunks, entries
from cfsolve.labels import GAP_WORDS, find_label
from cfsolve.problem.domain import Domain
from cfsolve.proof.verdict import Flaw
from cfsolve.report.wording import group_values

_CURE = "Give the audited table as `rows` (--rows)"


class Provenance:
    def __init__(
        self, domain: Domain, by: list[str], audited: Callable[[], Iterator[Entry]], version: int
    ) -> None:
        self._version = version
        self._domain, self._by, self._audited = domain, by, audited
        self._has_groups = bool(by)
        self._splits_gaps = False
        self.doubts_groups = False  # whether a table that has the rows lacks their groups
        self.confirmed: list[str] = []
        self.unproved: list[str] = []

    def check(self, rows: Any, whole_data: bool) -> None:
        """A difference from the audited table is a flaw. The data need not be that table."""
        if rows is not None or whole_data:
            table = "the data" if rows is None else "the rows given"
            if stray := self._compare(zip_longest(self._audited(), self._entries(rows)), table):
                raise Flaw(f"The groups are not those of {table}: {stray}.")
            self.confirmed.append(f"the audited rows are {table}: all of them, in order")
            self.doubts_groups = bool(self._by) and not self._has_groups
        elif pairs := self._in_data():
            stray = self._compare(pairs, "the data")
            self.confirmed.append("each audited row is a row of the data, and none comes twice")
            if (count := len(pairs)) < (total := len(self._domain.table)):
                self.unproved.append(
                    f"that no row is left out: these are {count:,} of the data's {total:,}. {_CURE}"
                )
            if stray:
                self.doubts_groups = True
                self.unproved.append(f"the groups, which differ from the data's: {stray}. {_CURE}")
                return
        else:
            self._has_groups = False
            self.unproved.append(f"that the rows are the right ones, and all of them. {_CURE}")
        columns = " and ".join(map(repr, self._by))
        if self._splits_gaps:
            self.doubts_groups = True
            self.unproved.append(
                f"the groups of the rows that have a gap as their {columns} in that table. If "
                "pandas made gaps of words such as NA, give the table's file as `rows`"
            )
        elif self._has_groups:
            self.confirmed.append(f"each row's group is its {columns} in that table")
        elif self._by:
            self.unproved.append(f"each row's group. {_CURE}, with its column {columns}")

    def _entries(self, rows: Any) -> Iterator[Entry]:
        for table in chunks(rows, self._domain, self._by):
            self._has_groups &= all(find_label(x, table.columns) is not None for x in self._by)
            by = self._by if self._has_groups else []
            yield from entries(table, self._domain.schema, by, self._version)

    def _in_data(self) -> list[tuple[Entry, Entry]]:
        """Each audited row beside the data's, by place or else by index; [] if one is lacking."""
        audited, data = list(self._audited()), list(self._entries(None))
        if [entry.digest for entry in audited] == [entry.digest for entry in data]:
            return list(zip(audited, data, strict=True))
        if Counter(map(_identity, audited)) - Counter(map(_identity, data)):
            return []
        # Rows can share an index and inputs, and still differ in their group.
        twins: dict[str, list[Entry]] = {}
        for entry in data:
            twins.setdefault(_identity(entry), []).append(entry)
        pairs = []
        for entry in audited:
            left = twins[_identity(entry)]
            place = next((i for i, twin in enumerate(left) if _same_group(entry, twin)), 0)
            pairs.append((entry, left.pop(place)))
        return pairs

    def _compare(self, pairs: Iterable[tuple[Entry | None, Entry | None]], table: str) -> str:
        """The inputs must be the same. Returns the first difference in a group, if there is one."""
        same_labels, stray, words = True, "", _GapWords()
        for position, (entry, real) in enumerate(pairs):
            if entry is None or real is None:
                raise Flaw(f"The audit has {'fewer' if real else 'more'} rows than {table}.")
            if entry.digest != real.digest:
                raise Flaw(f"The audited row at position {position} is not that of {table}.")
            if self._has_groups and not stray:
                if _same_group(entry, real):
                    stray = words.add(entry, real)
                else:
                    stray = (
                        f"the row at position {position} is counted in the group "
                        f"{entry.group!r:.80}, but has {real.group!r:.80}"
                    )
            same_labels &= entry.label == real.label
        self._splits_gaps = words.splits_gaps
        if not same_labels:
            self.unproved.append(f"the rows' index labels, which are not those of {table}")
        return stray


class _GapWords:
    """pandas reads a word such as "None" as a gap in all of a column, or in none of it.

    So a difference between a word and a gap is excused only where it moves no row between groups.
    """

    def __init__(self) -> None:
        # By column and the table's word or gap: what the audit has for it.
        self._counted = defaultdict[tuple[int, str], set[str]](set)

    def add(self, entry: Entry, real: Entry) -> str:
        """Says so, if rows that have one word in the table are counted apart."""
        values = zip(group_values(entry.group), group_values(real.group), strict=True)
        for j, (ours, theirs) in enumerate(values):
            if (word := key_of(theirs)).casefold() in GAP_WORDS:
                self._counted[j, word].add(key_of(ours))
                if word and len(self._counted[j, word]) > 1:
                    return f"only some of the rows that have {word!r} are counted in that group"
        return ""

    @property
    def splits_gaps(self) -> bool:
        """Whether the table's gaps are counted apart, or as a word that it has besides."""
        return any(
            len(keys) > 1 or any(key and (j, key) in self._counted for key in keys)
            for (j, word), keys in self._counted.items()
            if not word
        )


def retest_refused(domain: Domain, rows: Any, refused: dict[str, int]) -> None:
    """Rows with sound cells that are said to be unusable, by digest, must be so."""
    for table in chunks(rows, domain, ()):
        digests = [str(entry.digest) for entry in entries(table, domain.schema, ())]
        places = [i for i, digest in enumerate(digests) if digest in refused]
        for i in retested(domain, table.iloc[places]):
            raise Flaw(
                f"{certificate_name(refused[digests[places[i]]])} says that its row cannot be "
                "used, yet the model scores it. Run the audit again to answer it."
            )


def _identity(entry: Entry) -> str:
    return json.dumps([entry.label, entry.digest])


def _same_group(first: Entry, second: Entry) -> bool:
    # pandas reads these words as gaps and cfsolve as labels, and either may have read the table.
    ours, theirs = group_values(first.group), group_values(second.group)
    return len(ours) == len(theirs) and all(
        len(keys) == 1 or ("" in keys and {key.casefold() for key in keys} <= GAP_WORDS)
        for keys in ({key_of(a), key_of(b)} for a, b in zip(ours, theirs, strict=True))
    )
