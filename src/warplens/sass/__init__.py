"""Inspect and rewrite cubins. NVIDIA's nvdisasm reads the code, and nothing here ever runs it."""

from warplens.sass.assembly import assemble
from warplens.sass.cubin import Cubin
from warplens.sass.disassembly import disassemble
from warplens.sass.errors import CubinError, Unsafe
from warplens.sass.model import Instruction, Routine
from warplens.sass.registers import Registers
from warplens.sass.tools import UNTRIED, require_tools

__all__ = [
    "UNTRIED",
    "Cubin",
    "CubinError",
    "Instruction",
    "Registers",
    "Routine",
    "Unsafe",
    "assemble",
    "disassemble",
    "require_tools",
]
