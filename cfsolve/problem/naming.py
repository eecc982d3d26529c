"""Bind the spec's `labels` to the data's columns and the model's classes."""

from collections.abc import Hashable, Sequence
from typing import Any

from cfsolve.display.names import DisplayNames
from cfsolve.errors import suggest
from cfsolve.labels import LabelIndex
from cfsolve.spec import Spec


def bind_labels(
    spec: Spec, columns: Sequence[Hashable], classes: Sequence[Any], *, strict: bool
) -> DisplayNames:
    """Unless `strict`, unknown names pass: a worker's table has only the columns that it needs."""
    names, taken = DisplayNames(), dict[tuple[bool, str], Hashable]()
    if not spec.labels:
        return names
    among_columns, among_classes = LabelIndex(columns), LabelIndex(classes)
    for key, entry in spec.labels.items():
        column, label = among_columns.find(key), among_classes.find(key)
        parts = {"name": entry} if isinstance(entry, str) else entry
        if column is not None and label is not None:
            # The closer spelling wins. An array's column 1 and the class 1 differ by form alone.
            fits = str(columns[column]) == str(key), str(classes[label]) == str(key)
            is_column = fits[0] if fits[0] != fits[1] else not isinstance(entry, str)
            column = column if is_column else None
        if column is not None:
            own, shown = str(columns[column]), names.features
        elif label is not None:
            own, shown = str(classes[label]), names.classes
        elif strict:
            message = f"There is no column or class {key!r}. {suggest(key, [*columns, *classes])}"
            raise spec.error(("labels", key), message)
        else:
            continue
        if (earlier := taken.setdefault((column is None, own), key)) != key:
            raise spec.error(("labels", key), f"{earlier!r} names the same thing. Keep one.")
        if "name" in parts:
            shown[own] = parts["name"]
        if "unit" in parts:
            if column is None:
                raise spec.error(("labels", key, "unit"), "A class has no unit. Remove it.")
            names.units[own] = parts["unit"]
    return names
