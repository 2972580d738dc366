"""What all kinds of probe have in common: one IR, and the rewrite from PTX to PTX."""

from warplens.probe.core.code import Code, Scope, Variable
from warplens.probe.core.definition import Callbacks, Hook, Probe
from warplens.probe.core.errors import Mistake, ProbeError
from warplens.probe.core.inspection import Block, Function, Instruction, Kernel, Operand, Where
from warplens.probe.core.ir import Number, Type, Value
from warplens.probe.core.rewrite import Instrumented, instrument
from warplens.probe.core.site import Access, Place, Site
from warplens.probe.core.state import Local, Setting, SharedArray
from warplens.probe.core.streams import Stream
from warplens.probe.core.tables import Array, Ratio, Table

__all__ = [
    "Access",
    "Array",
    "Block",
    "Callbacks",
    "Code",
    "Function",
    "Hook",
    "Instruction",
    "Instrumented",
    "Kernel",
    "Local",
    "Mistake",
    "Number",
    "Operand",
    "Place",
    "Probe",
    "ProbeError",
    "Ratio",
    "Scope",
    "Setting",
    "SharedArray",
    "Site",
    "Stream",
    "Table",
    "Type",
    "Value",
    "Variable",
    "Where",
    "instrument",
]
