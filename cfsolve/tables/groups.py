"""Columns that together stand for one category."""

from cfsolve.arrays import Floats
from cfsolve.tables.column import Column


def one_hot_groups(columns: tuple[Column, ...], rows: Floats) -> list[list[int]]:
    """Sets of 0/1 columns that belong together, because no row has two of them on."""
    flags = [
        j
        for j, column in enumerate(columns)
        if column.levels in (None, (0, 1)) and rows[:, j].any() and _is_binary(rows[:, j])
    ]
    together = rows[:, flags].T @ rows[:, flags]
    free, groups = list(range(len(flags))), []
    # First the full sets, with one column on in every row, wherever their columns stand.
    # Then runs of neighbors, which is how a set looks whose first level was dropped.
    for full in (True, False):
        for first in list(free):
            if first not in free:
                continue
            group, clashes = [first], together[first].copy()
            for other in free[free.index(first) + 1 :]:
                if not clashes[other] and (full or flags[other] == flags[group[-1]] + 1):
                    group.append(other)
                    clashes += together[other]
            if len(group) > 1 and (not full or together.diagonal()[group].sum() == len(rows)):
                groups.append([flags[member] for member in group])
                free = [other for other in free if other not in group]
    return groups


def _is_binary(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1)).all())
