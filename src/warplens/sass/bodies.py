"""Probes' code, as ptxas compiles it for tools: in few registers, none of them uniform."""

from __future__ import annotations

import re
from dataclasses import dataclass

from warplens.sass.assembly import assemble
from warplens.sass.attributes import Attributes, Kind
from warplens.sass.disassembly import disassemble
from warplens.sass.errors import AssemblyError, Unsafe
from warplens.sass.model import Routine
from warplens.sass.registers import FILES, NONE, Registers

BARRIER = re.compile(r"\bB(\d+)\b")
_GIVING_WAY = {"BAR", "BRA", "BSYNC", "NANOSLEEP", "WARPSYNC", "YIELD"}
_AS_A_PATCH = "--compile-as-tools-patch"
_OTHER_BANK = re.compile(r"\bc\[(?!0x0\])")


@dataclass(frozen=True)
class Body:
    """With all that it calls."""

    routines: list[Routine]
    clobbers: Registers
    registers: int
    stack_bytes: int
    barriers: set[int]
    """For convergence."""
    gives_way: bool
    """Another part of a divided warp may run before it returns."""


class Bodies:
    def __init__(self, text: str, architecture: int) -> None:
        try:
            self.cubin = assemble(text, f"sm_{architecture}", "the probes' code", _AS_A_PATCH)
        except AssemblyError as error:
            raise Unsafe(str(error).removesuffix(".")) from None
        self._routines = disassemble(self.cubin)
        self._by_name = {each.symbol.name: each for each in self._routines.values()}
        self._attributes = Attributes(self.cubin)
        self._known: dict[str, Body] = {}

    def __getitem__(self, name: str) -> Body:
        if name not in self._known:
            self._known[name] = self._gather(self._by_name[name])
        return self._known[name]

    def _gather(self, root: Routine) -> Body:
        routines, clobbers, barriers = [root], NONE, set[int]()
        for routine in routines:
            for callee in routine.outside_calls.values():
                if not callee:
                    raise Unsafe("a probe calls printf, malloc or assert, which only PTX can")
                routines += {self._routines[callee.section]}.difference(routines)
            for instruction in routine.instructions:
                is_uniform = instruction.writes & (FILES["UR"] | FILES["UP"])
                if is_uniform or _OTHER_BANK.search(instruction.text):
                    raise Unsafe(f"a probe's `{instruction.text}` would disturb the kernel's state")
                clobbers |= instruction.writes
                barriers.update(map(int, BARRIER.findall(instruction.text)))
        symbols = [function.symbol for each in routines for function in each.functions]
        registers = max(self._attributes.of(symbol, Kind.REGISTERS) for symbol in symbols)
        stack = sum(self._attributes.of(symbol, Kind.FRAME_SIZE) for symbol in symbols)
        gives_way = any(i.mnemonic in _GIVING_WAY for each in routines for i in each.instructions)
        clobbers -= Registers.of(["R1"])
        return Body(routines, clobbers, registers, stack, barriers, gives_way)
