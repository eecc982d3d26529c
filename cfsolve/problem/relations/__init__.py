"""Find the columns of a table that were worked out from others, such as ratios and totals."""

from cfsolve.problem.relations.choice import find_relations
from cfsolve.problem.relations.confirming import Relation
from cfsolve.problem.relations.sample import Sample

__all__ = ["Relation", "Sample", "find_relations"]
