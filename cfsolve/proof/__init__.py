"""Certificates, and the checker that confirms them without searching.

It imports no solver and no numba, and shares no code with `milp` or `search`. It trusts the model
reader and the spec's translation into a Problem. Read it in this order:

certificate  the file format
claims       what has to be refuted for a result to be true
verifier     replays the plans through the real model, and checks each refutation
checker      follows one refutation, box by box
boxes, trees the bound on one box
"""

from cfsolve.proof.certificate import MAX_BYTES, Certificate
from cfsolve.proof.fingerprints import fingerprints
from cfsolve.proof.verdict import Verdict
from cfsolve.proof.verifier import Verifier

__all__ = ["MAX_BYTES", "Certificate", "Verdict", "Verifier", "fingerprints"]
