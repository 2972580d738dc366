"""Makes a copy of a cubin use the variables of the original, which is loaded beside it."""

import re
from collections.abc import Callable, Sequence

from warplens import ptx
from warplens.sass.appendix import HIGH_HALF, LOW_HALF
from warplens.sass.cubin import Cubin, Relocation, Symbol
from warplens.sass.encoding import Encoder
from warplens.sass.errors import Unsafe
from warplens.sass.model import Routine
from warplens.sass.targets import target_for

_ADDRESSES, _CONSTANTS = ".nv.constant4", ".nv.constant3"
_HOMES = (".nv.global", ".nv.global.init", _CONSTANTS)
_WHOLE = (2, 4)  # the relocations that store 64 bits, of a global or a generic address
_ADDRESS_READ = re.compile(r"c\[0x4\]\[(0x\w+|RZ)\]")


def redirect(cubin: Cubin, routines: Sequence[Routine], find: Callable[[str], int | None]) -> None:
    """Relocations give way to the addresses that `find` gives."""
    encoder = Encoder(target_for(cubin.architecture))
    texts = (each.text for routine in routines for each in routine.instructions)
    used = {
        0 if at == "RZ" else int(at, 16) for text in texts for at in _ADDRESS_READ.findall(text)
    }
    code = [cubin.sections[routine.section.index] for routine in routines]
    for section in filter(None, [cubin.section(_ADDRESSES), *code]):
        data, done = bytearray(section.data), dict[Relocation, int | None]()
        for relocation in cubin.relocations(section):
            symbol, at = cubin.symbols[relocation.symbol], relocation.offset
            if not section.is_code and at not in used:
                continue
            if not section.is_code and symbol.is_function and symbol.section:
                raise Unsafe(f"it takes the address of {symbol.name}, which differs in a copy")
            if not symbol.section or cubin.sections[symbol.section].name not in _HOMES:
                continue
            if (address := find(symbol.name) if symbol.is_variable else None) is None:
                if not symbol.name.startswith(ptx.model.COMPILERS_OWN):
                    raise Unsafe(f"the driver does not say where its variable {symbol.name} is")
            elif relocation.type in _WHOLE:
                stored = int.from_bytes(data[at : at + 8], "little")
                data[at : at + 8] = (address + (relocation.addend or stored)).to_bytes(8, "little")
                done[relocation] = None
            elif relocation.type in (LOW_HALF, HIGH_HALF):
                shift = 32 * (relocation.type == HIGH_HALF)
                encoder.set_immediate(data, at, address + relocation.addend >> shift)
                done[relocation] = None
            elif cubin.sections[symbol.section].name != _CONSTANTS:
                raise Unsafe(f"it finds {symbol.name} by a relocation that warplens does not know")
        section.data = bytes(data)
        cubin.edit_relocations(section, done)


def constants(cubin: Cubin, routines: Sequence[Routine]) -> list[Symbol]:
    """Those that the code may read from the copy's own bank, which has to be kept up to date."""
    bank = cubin.section(_CONSTANTS)
    if not bank or not any("c[0x3]" in i.text for each in routines for i in each.instructions):
        return []
    return [s for s in cubin.symbols if s.section == bank.index and s.is_variable and s.size]
