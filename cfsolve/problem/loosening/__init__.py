"""Each single limit on a row: how to lift it, measure a breach of it, and put that in words."""

from cfsolve.problem.loosening.limit import Limit
from cfsolve.problem.loosening.on_plans import liftable_rules, limits

__all__ = ["Limit", "liftable_rules", "limits"]
