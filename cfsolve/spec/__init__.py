"""The spec's syntax. What its names and labels mean for a table is settled in `problem`."""

from cfsolve.labels import find_label
from cfsolve.spec.keys import FeatureSpec, Spec, TargetSpec
from cfsolve.spec.load import load_spec
from cfsolve.spec.rules import Atom, CategoryTest, Comparison, Rule
from cfsolve.spec.values import Amount

__all__ = [
    "Amount",
    "Atom",
    "CategoryTest",
    "Comparison",
    "FeatureSpec",
    "Rule",
    "Spec",
    "TargetSpec",
    "find_label",
    "load_spec",
]
