"""Probes' code, as ptxas compiles it for tools: in few registers, none of them uniform."""

from __future__ import annotations

import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from warplens.sass.attributes import Attributes, Kind
from warplens.sass.cubin import Cubin
from warplens.sass.disassembly import disassemble
from warplens.sass.errors import Unsafe
from warplens.sass.model import Routine
from warplens.sass.registers import FILES, NONE, Registers
from warplens.sass.tools import tool

BARRIER = re.compile(r"\bB(\d+)\b")
_GIVING_WAY = {"BAR", "BRA", "BSYNC", "NANOSLEEP", "WARPSYNC", "YIELD"}
_OTHER_BANK = re.compile(r"\bc\[(?!0x0\])")


@dataclass(frozen=True)
class Body:
    """With all that it calls."""

    routines: list[Routine]
    clobbers: Registers
    registers: int
    stack_bytes: int
    barriers: int
    """For convergence. It uses those from B0."""
    gives_way: bool
    """Another part of a divided warp may run before it returns."""


class Bodies:
    def __init__(self, text: str, architecture: int) -> None:
        self.cubin = Cubin(_compile(text, architecture), "the probes' code")
        self._routines = disassemble(self.cubin)
        self._by_name = {each.symbol.name: each for each in self._routines.values()}
        self._attributes = Attributes(self.cubin)
        self._known: dict[str, Body] = {}

    def __getitem__(self, name: str) -> Body:
        if name not in self._known:
            self._known[name] = self._gather(self._by_name[name])
        return self._known[name]

    def _gather(self, root: Routine) -> Body:
        routines, clobbers, barriers = [root], NONE, 0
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
                barriers = max([barriers, *(int(n) + 1 for n in BARRIER.findall(instruction.text))])
        symbols = [function.symbol for each in routines for function in each.functions]
        registers = max(self._attributes.of(symbol, Kind.REGISTERS) for symbol in symbols)
        stack = sum(self._attributes.of(symbol, Kind.FRAME_SIZE) for symbol in symbols)
        gives_way = any(i.mnemonic in _GIVING_WAY for each in routines for i in each.instructions)
        clobbers -= Registers.of(["R1"])
        return Body(routines, clobbers, registers, stack, barriers, gives_way)


def _compile(text: str, architecture: int) -> bytes:
    ptxas = tool("ptxas")
    with tempfile.TemporaryDirectory(prefix="warplens-") as scratch:
        source, output = Path(scratch, "probes.ptx"), Path(scratch, "probes.cubin")
        source.write_text(text, "ascii", "replace")
        options = f"-arch=sm_{architecture}", "--compile-as-tools-patch"
        done = subprocess.run(
            [ptxas, *options, source, "-o", output], capture_output=True, text=True
        )
        if done.returncode:
            cause = done.stderr.strip().partition("\n")[0].rpartition(" : ")[2]
            raise Unsafe(f"ptxas cannot compile the probes as patches ({cause})")
        return output.read_bytes()
