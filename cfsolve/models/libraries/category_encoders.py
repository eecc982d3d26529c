"""The encoders of category_encoders, each of which turns one category into one or more columns."""

from typing import Any

import pandas as pd

from cfsolve.models.libraries.adapter import Adapter, Labels, SomeLabels
from cfsolve.models.parts import kind, refusal
from cfsolve.models.steps import Move

_NAMES = (
    "BackwardDifference BaseN Binary CatBoost Count CountTarget GLMM Gray Hashing Helmert "
    "JamesStein LeaveOneOut MEstimate MultiHot OneHot Ordinal Polynomial Quantile RankHot Sum "
    "Summary Target WOE"
)
_ENCODERS = {f"category_encoders.{name}Encoder" for name in _NAMES.split()}


class CategoryEncoders(Adapter):
    package = "category_encoders"

    def moves(self, step: Any, width: int) -> list[Move]:
        if kind(step) not in _ENCODERS:
            return super().moves(step, width)
        is_hashed = kind(step).endswith("HashingEncoder")
        if getattr(step, "composite_cols", None) or (is_hashed and len(step.cols) > 1):
            raise refusal(step, "it encodes several columns together")
        places = {name: i for i, name in enumerate(step.feature_names_in_)}
        moves = {name: Move(i, "copy") for name, i in places.items()}
        moves |= {n: Move(places[n], "encode", labels=_labels(step, n)) for n in step.cols}
        outputs = list(step.feature_names_out_)
        if len(set(outputs)) < len(outputs):
            raise refusal(step, "two of the columns that it makes have the same name")
        made = {
            column: each["col"]
            for each in _listed(getattr(step, "mapping", None))
            for column in getattr(each.get("mapping"), "columns", ())
        }
        return [moves[made[name] if name in made else _source(step, name)] for name in outputs]


def _listed(mapping: Any) -> list[dict[str, Any]]:
    return mapping if isinstance(mapping, list) else []


def _source(step: Any, output: Any) -> Any:
    if output in step.feature_names_in_:
        return output
    names = [n for n in step.cols if len(step.cols) == 1 or str(output).startswith(f"{n}_")]
    if len(names) != 1:
        raise refusal(step, f"it does not say which column {output!r} comes from")
    return names[0]


def _labels(step: Any, name: Any) -> Labels:
    """The categories that it was fitted on. It takes any kind of gap, so none is among them."""
    step = getattr(step, "encoder_list", [step])[0]
    mapping = getattr(getattr(step, "ordinal_encoder", None) or step, "mapping", None)
    if not isinstance(mapping, dict):
        mapping = {each["col"]: each.get("mapping") for each in _listed(mapping)}
    if (known := mapping.get(name)) is None:
        return None
    labels = [x for x in (known if isinstance(known, dict) else known.index) if not pd.isna(x)]
    return SomeLabels(labels) if getattr(step, "min_group_size", None) else labels
