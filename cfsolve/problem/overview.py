"""The scale, step and bounds in force, as a table."""

from decimal import Decimal
from typing import Any

import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.domain import Domain
from cfsolve.problem.features import Axis, Category, Feature

COLUMNS = ["kind", "free", "scale", "scale_source", "step", "min", "max", "weight", "categories"]
OPTIONAL = ["min_change", "values"]  # shown if the spec has them


def limits_in_force(domain: Domain, row: Floats | None) -> pd.DataFrame:
    """One line for each feature. Given a row, the bounds and categories are those open to it."""
    lines = [_general(feature) for feature in domain.features]
    if row is not None:
        actions = ActionSet(domain, row)
        axes = {axis.feature.index: axis for axis in actions.axes}
        for feature, line in zip(domain.features, lines, strict=True):
            if feature.index not in actions.formulas.live:
                line.update(_for_row(feature, axes.get(feature.index), row[feature.index]))
    names = pd.Index(domain.schema.names, name="feature", tupleize_cols=False)
    used = [key for key in OPTIONAL if any(key in line for line in lines)]
    table = pd.DataFrame(lines, index=names, columns=COLUMNS + used)
    table.attrs.update(domain.names.stored())
    return table


def _general(feature: Feature) -> dict[str, Any]:
    line: dict[str, Any] = {"free": feature.free and not feature.kept, "weight": feature.weight}
    if isinstance(feature, Category):
        levels = [i for i, usable in enumerate(feature.usable & ~feature.special) if usable]
        if feature.rank is not None:
            levels.sort(key=feature.rank.__getitem__)
        kind = "category" if feature.rank is None else "ordered"
        return {**line, "kind": kind, "categories": [feature.labels[i] for i in levels]}
    low = feature.data_min if feature.min is None else feature.min
    high = feature.data_max if feature.max is None else feature.max
    if feature.listed:
        listed = [each for each in feature.listed if feature.is_within_bounds(each)]
        line["values"] = [feature.column.decode(float(each)) for each in listed]
        low, high = min(listed, default=None), max(listed, default=None)
    if (least := feature.min_change) is not None:
        line["min_change"] = str(least) if least.percent else float(least.size)
    return {
        **line,
        "kind": "formula" if feature.formula else "follower" if feature.follows else "number",
        "scale": feature.scale,
        "scale_source": feature.scale_source,
        "step": None if feature.formula or feature.listed else float(feature.step),
        "min": None if low is None else float(low),
        "max": None if high is None else float(high),
    }


def _for_row(feature: Feature, axis: Axis | None, value: float) -> dict[str, Any]:
    if axis is None:
        if isinstance(feature, Category):
            return {"free": False, "categories": [feature.column.decode(value)]}
        return {"free": False, "min": value, "max": value} | (
            {"values": []} if feature.listed else {}
        )
    if isinstance(feature, Category):
        open_to = axis.open_levels()
        if (rank := feature.rank) is not None:
            open_to.sort(key=lambda k: rank[int(axis.origin) + k])
        return {"categories": [feature.column.decode(axis.value(k)) for k in open_to]}
    line: dict[str, Any] = {"min": axis.value(axis.low), "max": axis.value(axis.high)}
    if feature.listed:
        line["values"] = [feature.column.decode(axis.value(k)) for k in axis.open_levels() if k]
    if feature.min_change is not None:
        line["min_change"] = float(feature.min_change.of(Decimal(repr(axis.old))))
    return line
