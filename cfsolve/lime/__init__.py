"""LIME for tables, text and images, and the submodular pick (Ribeiro, Singh and Guestrin 2016)."""

from cfsolve.lime.explanation import Explanation, ImageExplanation, LimeWarning, TextExplanation
from cfsolve.lime.image import ImageExplainer
from cfsolve.lime.submodular import Pick, pick
from cfsolve.lime.tabular import TabularExplainer
from cfsolve.lime.text import TextExplainer

__all__ = [
    "Explanation",
    "ImageExplainer",
    "ImageExplanation",
    "LimeWarning",
    "Pick",
    "TabularExplainer",
    "TextExplainer",
    "TextExplanation",
    "pick",
]
