"""LIME for tables, text and images, and the submodular pick (Ribeiro, Singh and Guestrin 2016)."""

from cfsolve.lime.explanation import (
    Explanation,
    ImageExplanation,
    LimeWarning,
    TabularExplanation,
    TextExplanation,
)
from cfsolve.lime.image import ImageExplainer
from cfsolve.lime.picked import Pick
from cfsolve.lime.submodular import pick
from cfsolve.lime.tabular import TabularExplainer
from cfsolve.lime.text import TextExplainer

__all__ = [
    "Explanation",
    "ImageExplainer",
    "ImageExplanation",
    "LimeWarning",
    "Pick",
    "TabularExplainer",
    "TabularExplanation",
    "TextExplainer",
    "TextExplanation",
    "pick",
]
