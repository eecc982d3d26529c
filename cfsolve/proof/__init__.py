"""Certificates, and the checker that confirms them without searching.

It imports no solver and no numba, and shares no code with `milp` or `search`.
docs/certificates.md lists its files, and those that it trusts, in reading order.
"""

from cfsolve.proof.certificate import MAX_BYTES
from cfsolve.proof.verdict import Verdict
from cfsolve.proof.verifier import Verifier

__all__ = ["MAX_BYTES", "Verdict", "Verifier"]
