"""Recourse for a model that can only be called. docs/black-boxes.md has the method.

solver        what is asked: several plans, the frontier, and what may be claimed
descent       the loop: probe, fit, propose, check, move; and the last shrinking
neighborhood  the points around a center that the model is asked about
surrogate     the LIME surrogate, fitted on those
scores        the scale that it models
proposals     a surrogate's optimum in the row's integer program, and variations of that
enumeration   every allowed point up to a cost, where they are few
aim           the forms, as orders on points
ledger        the model's predictions so far, and the calls and time that are left
screen        the spec's limits for many points at once
"""

from cfsolve.recourse.blackbox.sampling import SampledBlackBox
from cfsolve.recourse.blackbox.solver import BlackBox

__all__ = ["BlackBox", "SampledBlackBox"]
