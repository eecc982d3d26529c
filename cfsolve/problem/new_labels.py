"""Rows in groups, each with a domain that has its labels. Most tables are one group."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.labels import LabelIndex
from cfsolve.models.new_labels import refused_rows
from cfsolve.problem.domain import Domain
from cfsolve.problem.fallback import bad_rows
from cfsolve.tables.new_labels import NewLabels, by_column, with_codes


class RowGroup(NamedTuple):
    domain: Domain
    places: list[int]  # in the table
    rows: Floats


def encode_in_groups(domain: Domain, table: pd.DataFrame) -> tuple[list[RowGroup], dict[int, str]]:
    """A table's rows, and by position what is wrong with each bad one."""
    rows, faults, new = domain.schema.encode_new(table)
    if new:
        faults |= refused_rows(domain.model, rows, new) | _respelled(domain, new)
    groups = in_groups(domain, rows, {i: new[i] for i in new if i not in faults})
    for wider, places, encoded in groups:
        own = table if len(groups) == 1 else table.iloc[places]
        faults = {places[k]: why for k, why in bad_rows(wider, own, encoded).items()} | faults
    return groups, faults


def _respelled(domain: Domain, new: Mapping[int, NewLabels]) -> dict[int, str]:
    """The rows that spell a category their own way. A plan must not be to mend the spelling."""
    columns = {j: domain.schema.columns[j] for j in by_column(new.values())}
    known = {
        j: LabelIndex(column.levels or ())
        for j, column in columns.items()
        if domain.features[j].free and not column.is_personal
    }
    return {
        i: columns[j].unknown(label)
        for i, labels in new.items()
        for j, label in labels.items()
        if j in known and known[j].find(label) is not None
    }


def in_groups(domain: Domain, rows: Floats, new: Mapping[int, NewLabels]) -> list[RowGroup]:
    """Rows share a domain only where that leaves each one's Problem as it would be alone.

    A label that can change is a position on an axis, which a second new label would shift.
    """
    if not new:
        return [RowGroup(domain, list(range(len(rows))), rows)]
    alike: dict[Any, list[int]] = {}
    for i in range(len(rows)):
        key = tuple((j, domain.features[j].free and (x,)) for j, x in new.get(i, {}).items())
        alike.setdefault(key, []).append(i)
    groups = []
    for places in alike.values():
        own = [new.get(i, {}) for i in places]
        wider = domain.with_labels(by_column(own)) if own[0] else domain
        groups.append(RowGroup(wider, places, with_codes(rows[places], own, wider.schema.columns)))
    return groups
