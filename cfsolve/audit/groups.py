"""An audit's groups. A group is one column's value, or a list with a value of each `by` column."""

import json
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd

from cfsolve.display.names import exact
from cfsolve.errors import DataError, UsageError, suggest
from cfsolve.labels import find_label
from cfsolve.report.wording import group_name, group_values
from cfsolve.result import json_value

MOST_GROUPS = 1000

_NUMERAL = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d{1,15})?")


def as_columns(by: Any) -> list[Hashable]:
    """`by` as a list, which is empty for no groups."""
    columns = [] if by is None else list(by) if pd.api.types.is_list_like(by) else [by]
    if isinstance(by, set | dict) or not all(isinstance(name, Hashable) for name in columns):
        raise UsageError("`by` is the name of a column, or a list of such names.")
    return columns


def group_column(table: pd.DataFrame, by: Any) -> pd.Series:
    names: list[Hashable] = list(table.columns)
    if names.count(by) > 1:
        raise DataError(f"There are {names.count(by)} columns named {by!r}. Keep one.")
    if (place := find_label(by, names)) is None:
        raise DataError(f"The rows have no column {by!r} to group by. {suggest(by, names)}")
    return table.iloc[:, place]


def groups_of(table: pd.DataFrame, by: Sequence[Hashable]) -> list[Any]:
    """Each row's group."""
    columns = [[*map(_plain, group_column(table, name).tolist())] for name in by]
    if len(columns) > 1:
        return [*map(list, zip(*columns, strict=True))]
    return columns[0] if columns else [None] * len(table)


def key_of(group: Any) -> str:
    if isinstance(group, list):
        return json.dumps([*map(key_of, group)])
    return "" if group is None else exact(group)


class Census:
    """The groups that some rows have, and their sizes."""

    def __init__(self) -> None:
        self._sizes = Counter[str]()
        self._groups: dict[str, Any] = {}

    def add(self, group: Any) -> str:
        """Count a row, and give its group's key."""
        key = key_of(group)
        self._sizes[key] += 1
        self._groups.setdefault(key, group)
        return key

    def __len__(self) -> int:
        return len(self._groups)

    def largest(self, keys: Sequence[str] | None = None) -> str:
        return min(keys or self._groups, key=lambda key: (-self._sizes[key], key))

    def named(self, against: Any, by: Sequence[str]) -> str:
        """The key of the largest group that has each of the values in `against`."""
        wanted = list(against) if isinstance(against, list | tuple) else [against]
        if not by:
            raise UsageError("`against` names one of the groups of `by`. Give `by` too.")
        if not 0 < len(wanted) <= len(by) or not all(isinstance(x, Hashable) for x in wanted):
            raise UsageError("`against` is a group's value, or one value for each column of `by`.")
        shown = [key for key, group in self._groups.items() if [group_name(group)] == wanted]
        keys = shown or list(self._groups)
        for place, value in enumerate([] if shown else wanted):
            columns = [place] if len(wanted) == len(by) else range(len(by))
            column, found = self._find(value, columns, by)
            keys = [k for k in keys if key_of(group_values(self._groups[k])[column]) == found]
        if not keys:
            raise UsageError(f"No row is in the group {wanted!r}. Give another as `against`.")
        return self.largest(keys)

    def _find(self, value: Any, columns: Sequence[int], by: Sequence[str]) -> tuple[int, str]:
        """The one column that has a value, and the value's key there."""
        found, known = [], []
        for column in columns:
            own = {key_of(x := group_values(g)[column]): x for g in self._groups.values()}
            levels = [exact(None) if level is None else level for level in own.values()]
            known += levels
            if (place := find_label(value, levels)) is not None:
                found.append((column, list(own)[place]))
        if not found:
            names = " or ".join(repr(by[column]) for column in columns)
            raise UsageError(
                f"`against` is {value!r}, which no row has as its {names}. {suggest(value, known)}"
            )
        if len(found) > 1:
            raise UsageError(
                f"`against` is {value!r}, which several columns of `by` have. "
                "Give a value for each column, in their order."
            )
        return found[0]


def _plain(value: Any) -> Any:
    """A label that does not depend on how its table was read: 1, 1.0 and "1" are one group."""
    if isinstance(value, str):
        value = value.strip()
        is_number = _NUMERAL.fullmatch(value) and value.removesuffix(".0") == exact(float(value))
        if not is_number:
            return value or None
        value = float(value)
    if value is None or pd.isna(value) is True:
        return None
    if isinstance(value, float) and value.is_integer():
        return int(value)
    plain = json_value(value)
    return str(value) if plain is None or isinstance(plain, list) else plain
