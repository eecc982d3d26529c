"""Which of a model's steps are the user's own. A model with none loads no more of this package."""

from typing import Any

from cfsolve.errors import UnreadableModelError
from cfsolve.models.parts import Parts, flatten, kind, members
from cfsolve.models.quiet import LIBRARIES
from cfsolve.models.steps import moves_of

RELATIVE = "feature_engine.RelativeFeatures"
CREATORS = (RELATIVE, "feature_engine.MathFeatures")


def is_own(step: Any) -> bool:
    """Whether what a step does is told only by its code."""
    if kind(step) != "sklearn.FunctionTransformer":
        return kind(step) in CREATORS or kind(step).split(".")[0] not in (*LIBRARIES, "cfsolve")
    try:
        moves_of(step, 1)
    except UnreadableModelError:
        return True
    return False


def has_own_steps(parts: Parts) -> bool:
    return any(_holds_own(step) for member in members(parts) for step in member.steps)


def _holds_own(step: Any) -> bool:
    if kind(step) not in ("sklearn.ColumnTransformer", "sklearn.FeatureUnion"):
        return is_own(step)
    branches = getattr(step, "transformers_", None) or getattr(step, "transformer_list", ())
    return any(_holds_own(inner) for each in branches for inner in flatten(each[1]))
