"""Whether a model takes the labels that some rows have and the data lacks."""

from collections.abc import Mapping
from typing import Any

from cfsolve.arrays import Floats
from cfsolve.errors import ModelError
from cfsolve.models.libraries import adapter_of
from cfsolve.models.model import Model
from cfsolve.models.parts import members
from cfsolve.tables.new_labels import NewLabels, by_column, with_codes


def refused_rows(model: Model, rows: Floats, new: Mapping[int, NewLabels]) -> dict[int, str]:
    """By position, the rows whose new labels the model rejects or might take for others."""
    columns, faults = model.schema.columns, {}
    read = {i: {j: x for j, x in labels.items() if j < len(columns)} for i, labels in new.items()}
    unsafe = {j for j in by_column(read.values()) if _may_misread(model, j)}
    for i, labels in read.items():
        if doubtful := unsafe.intersection(labels):
            faults[i] = columns[min(doubtful)].unknown(labels[min(doubtful)])

    def try_out(some: list[int]) -> None:
        own = [read[i] for i in some]
        wider = model.with_labels(by_column(own))
        encoded = with_codes(rows[some, : len(columns)], own, wider.schema.columns)
        try:
            wider.outputs(wider.schema.frame(encoded))
        except ModelError as error:
            if len(some) > 1:
                try_out(some[: len(some) // 2])
                try_out(some[len(some) // 2 :])
                return
            doubts = sorted(own[0].items(), key=lambda each: columns[each[0]].holds_dates)
            faults[some[0]] = f"{columns[doubts[0][0]].unknown(doubts[0][1])} {error}"

    if asked := [i for i, labels in read.items() if labels and i not in faults]:
        try_out(asked)
    return faults


def _may_misread(model: Model, j: int) -> bool:
    """Whether a new label could pass for another, so that the model's silence shows nothing."""
    column, feed = model.schema.columns[j], model.inputs.feed
    if j in feed.relabel:  # the data spells the labels otherwise than the model
        return True
    if j in feed.categories or column.holds_dates:
        return False
    if getattr(column.dtype, "ordered", False) and not model.inputs.encodes(j):
        return True  # its place in the order is not known
    return any(_codes_blindly(member.final) for member in members(model.parts))


def _codes_blindly(final: Any) -> bool:
    """Whether it is a booster that has categories, and takes an unknown one for a known one."""
    if not adapter_of(final).misreads_unknown:
        return False
    booster = final.get_booster() if hasattr(final, "get_booster") else final
    return "c" in (booster.feature_types or ())
