"""Faults for which a driver refuses to load or link PTX.

Bodies are otherwise parsed only when they are needed, so a large module is left to that.
"""

from warplens import ptx
from warplens.errors import WarplensError
from warplens.ptx.linker import is_the_drivers
from warplens.ptx.mnemonics import ISA_VERSION, MNEMONICS
from warplens.trace import demangle

_MOST_TEXT = 256 << 10


def check_bodies(module: ptx.Module) -> None:
    if not _is_small(module):
        return
    for name, function in module.functions.items():
        instructions = (each for each in function.body if isinstance(each, ptx.Instruction))
        for instruction in instructions if module.version <= ISA_VERSION else ():
            if (mnemonic := instruction.opcode.partition(".")[0]) not in MNEMONICS:
                cause = f"PTX has no instruction {mnemonic}"
                raise ptx.PtxError(module.origin(name), instruction.line, cause)


def check_calls(module: ptx.Module) -> None:
    if not _is_small(module):
        return
    lacking = {
        name
        for name in module.signatures
        if name not in module.functions
        and name not in module.aliases
        and not is_the_drivers(name)
        and module.header(name).linkage == "extern"
    }
    for kernel in module.kernels if lacking else ():
        if needed := lacking & ptx.reachable(module, kernel):
            raise WarplensError(
                f"{demangle(kernel)} needs {demangle(min(needed))}, which is defined nowhere."
            )


def _is_small(module: ptx.Module) -> bool:
    return sum(len(unit.file.text) for unit in module.units) <= _MOST_TEXT
