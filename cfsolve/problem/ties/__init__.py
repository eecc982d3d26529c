"""Formulas in the integer program. docs/formulation.md has the method.

enclosure   a function of one axis, between two lines on each of its cells
definition  a formula as sums and products of such functions
axis        the axis that stands for a formula's value, and where every axis is cut
cells       all such axes of one Problem
ties        the rows that tie them to their arguments
"""

from cfsolve.problem.ties.ties import Ties

__all__ = ["Ties"]
