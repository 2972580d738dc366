"""Turns a kernel and its callees from PTX into steps."""

from warplens.engine.lowering.kernel import lower
from warplens.engine.lowering.unit import Routine, Site, Unit

__all__ = ["Routine", "Site", "Unit", "lower"]
