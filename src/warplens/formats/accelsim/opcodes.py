"""What a traced SASS instruction does, as far as its opcode and registers tell."""

import re
from typing import NamedTuple

from warplens.sass.work import flops

GLOBAL, SHARED, LOCAL, GENERIC = "global", "shared", "local", "generic"

_SPACES = {
    **dict.fromkeys(["LDG", "STG", "ATOMG", "RED", "REDG", "LDGSTS"], GLOBAL),
    **dict.fromkeys(["LDS", "STS", "ATOMS", "LDSM", "STSM"], SHARED),
    **dict.fromkeys(["LDL", "STL"], LOCAL),
    **dict.fromkeys(["LD", "ST", "ATOM"], GENERIC),
}
_BRANCHES = ("BRA", "BRX", "JMP", "JMX")
_BITS = re.compile(r"\.[USF]?(8|16|32|64|128|256)(?![^.])")
_REGISTER = re.compile(r"R(\d{1,3})")
_ZERO_REGISTER = 255
_ROW_BYTES, _MATRIX_ROWS = 16, 8


class Meaning(NamedTuple):
    opcode: str
    text: str
    reads: list[int]
    writes: list[int]
    space: str | None
    size: int | None
    """Of a lane's access."""
    lanes: int
    """The mask of those whose addresses count."""
    flops: int
    """For each lane."""
    is_atomic: bool
    is_branch: bool
    is_barrier: bool
    is_exit: bool


def meaning(destinations: list[str], opcode: str, sources: list[str], width: int) -> Meaning:
    mnemonic, *modifiers = opcode.split(".")
    space = _SPACES.get(mnemonic) if width else None
    size, lanes, written_bytes = None, 0xFFFFFFFF, 4
    if mnemonic in ("LDSM", "STSM"):
        matrices = int(modifiers[-1]) if modifiers[-1:] in (["2"], ["4"]) else 1
        size, lanes, written_bytes = _ROW_BYTES, (1 << _MATRIX_ROWS * matrices) - 1, 4 * matrices
    elif space:  # NVBit can report a wrong width
        size = written_bytes = int(bits[1]) // 8 if (bits := _BITS.search(opcode)) else width
    elif "WIDE" in modifiers or mnemonic in ("DADD", "DMUL", "DFMA"):
        written_bytes = 8
    # A trace names only the first register of a wide result.
    span = range(max(written_bytes // 4, 1))
    writes = {first + offset for first in _numbers(destinations) for offset in span}
    return Meaning(
        opcode,
        f"{opcode} {', '.join(destinations + sources)}".strip().replace("R255", "RZ"),
        sorted(set(_numbers(sources))),
        sorted(writes),
        space,
        size,
        lanes,
        flops(opcode, bool(_numbers(sources))),
        is_atomic=mnemonic.startswith(("ATOM", "RED")),
        is_branch=mnemonic in _BRANCHES,
        is_barrier=mnemonic == "BAR" and "ARV" not in modifiers,
        is_exit=mnemonic == "EXIT",
    )


def _numbers(registers: list[str]) -> list[int]:
    found = filter(None, map(_REGISTER.fullmatch, registers))
    return [int(name[1]) for name in found if int(name[1]) != _ZERO_REGISTER]
