"""Terms that look up a value by a few columns: a table for one column, and else a tree."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.models.parts import refusal
from cfsolve.models.reading import Lookup, Nodes

MOST_ENTRIES = 2**22  # of one lookup
MOST_NODES = 10**7  # of all; each takes about 200 bytes while the model is read


def lookup_tables(lookups: Sequence[Lookup], values: dict[int, Floats]) -> dict[int, Floats]:
    """By column, what the lookups of that column alone add in each cell, as (cells, scores)."""
    tables: dict[int, Floats] = {}
    for lookup in (each for each in lookups if len(each.edges) == 1):
        (i,) = lookup.edges
        tables[i] = tables.get(i, 0.0) + lookup.table([values[i]])
    return tables


def lookup_trees(model: Any, lookups: Sequence[Lookup], values: dict[int, Floats]) -> Nodes | None:
    """The other lookups as trees. `values` holds each column's value in every cell."""
    trees, count = [], 0
    for lookup in (each for each in lookups if len(each.edges) > 1):
        tried = [_one_of_each(values[i], edges) for i, edges in lookup.edges.items()]
        if np.prod([len(each) for each, _ in tried], dtype=float) > MOST_ENTRIES:
            raise refusal(model, f"a term has over {MOST_ENTRIES:,} combinations of values")
        table = lookup.table([each for each, _ in tried])
        trees.append(_tree(table, list(lookup.edges), [ends for _, ends in tried]))
        if (count := count + len(trees[-1][0])) > MOST_NODES:
            raise refusal(model, f"its combinations of features take over {MOST_NODES:,} nodes")
    if not trees:
        return None
    column, threshold, left, value = map(np.concatenate, zip(*trees, strict=True))
    return Nodes.join(
        [len(tree[0]) for tree in trees],
        column=column,
        threshold=threshold,
        gap_left=np.ones(count, dtype=bool),
        left=left,
        right=left + 1,
        value=value,
    )


def _one_of_each(values: Floats, edges: Floats | None) -> tuple[Floats, Floats]:
    """A value from each class that a lookup tells apart, in order, and each class's upper end.

    A number's gap comes first, so that it goes left at every split.
    """
    present = np.unique(values[~np.isnan(values)])
    if edges is None:
        return present, present
    bins, first = np.unique(np.searchsorted(edges, present), return_index=True)
    return np.append(np.nan, present[first]), np.append(-np.inf, np.append(edges, np.inf)[bins])


def _tree(table: Floats, columns: list[int], ends: list[Floats]) -> list[Any]:
    """Columns, thresholds, left children and values of a tree that gives the table.

    It settles one axis after another, and splits only between slices that differ.
    """
    splits, slabs, nodes, count = [], table[None], np.zeros(1, dtype=np.int64), 1
    for column, thresholds in zip(columns, ends, strict=True):
        slabs = slabs.reshape(len(nodes), len(thresholds), -1)
        begins = np.ones(slabs.shape[:2], dtype=bool)
        begins[:, 1:] = (slabs[:, 1:] != slabs[:, :-1]).any(axis=2)
        owner, place = np.nonzero(begins)  # the runs of equal slices
        bounds = np.searchsorted(owner, np.arange(len(nodes) + 1))
        nodes, made = _halved(nodes, bounds[:-1], bounds[1:], count)
        for at, left, run in made:
            splits.append((at, column, thresholds[place[run] - 1], left))
            count += 2 * len(at)
        slabs = slabs[owner, place]
    tree = [np.full(count, -1), np.zeros(count), np.full(count, -1)]
    for at, *fields in splits:
        for array, field in zip(tree, fields, strict=True):
            array[at] = field
    value = np.zeros((count, table.shape[-1]))
    value[nodes] = slabs
    return [*tree, value]


def _halved(nodes: Ints, low: Ints, high: Ints, count: int) -> tuple[Ints, list[tuple[Ints, ...]]]:
    """Halve each node's runs low..high - 1 until each has a node; new nodes count from `count`.

    Returns each run's node; and level by level the splits, their left children, and the first
    runs on their right.
    """
    own, made = np.empty(high[-1], dtype=np.int64), list[Any]()
    while True:
        own[low], several = nodes, high - low > 1
        nodes, low, high = nodes[several], low[several], high[several]
        if not len(nodes):
            return own, made
        left, middle = count + 2 * np.arange(len(nodes)), (low + high) // 2
        made.append((nodes, left, middle))
        count += 2 * len(nodes)
        nodes, low, high = np.r_[left, left + 1], np.r_[low, middle], np.r_[middle, high]
