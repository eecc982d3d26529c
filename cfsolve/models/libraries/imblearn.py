"""imbalanced-learn. `parts.py` takes its Pipeline apart, without the samplers."""

from cfsolve.models.libraries.adapter import Adapter


class ImbalancedLearn(Adapter):
    package = "imblearn"
    trusted = r"pipeline\.Pipeline | (over_sampling | under_sampling | combine)\.[a-z_.]+\.[A-Z]\w+"
