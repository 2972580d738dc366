"""Confirms, from what nvdisasm prints for both, that a rewritten cubin means what its original did.

It shares no table, encoder or analysis with the rewriter, so that a mistake has to be made twice.
Nothing is executed: it follows which register or stack slot holds which of the thread's values.
"""

from warplens.sass.checker.faults import Change, Fault
from warplens.sass.checker.kernels import check

__all__ = ["Change", "Fault", "check"]
