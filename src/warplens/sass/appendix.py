"""The code that is added at the end of a section."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from warplens.sass.attributes import Attributes, Kind
from warplens.sass.bodies import BARRIER, Bodies
from warplens.sass.encoding import Encoder
from warplens.sass.errors import Unsafe
from warplens.sass.model import WIDTH, Instruction, Routine

LOW_HALF, HIGH_HALF = 0x38, 0x39
"""The relocations that put an address in an immediate."""
CONTEXT = ""
"""What a `Hole` calls the bodies' third argument."""

_FIRST_ARGUMENT = 4
_PADDED_TO = 8  # instructions
_PREFETCHED = 8  # a GPU fetches ahead, so ptxas ends a section with at least so many NOPs
_LISTS = (Kind.COLLECTIVES, Kind.COLLECTIVE_MASKS, Kind.WARP_WIDE, Kind.EXITS)
# A body that calls, as for a division, keeps its caller's barriers in registers with BMOV.
_BARRIER_FIELDS = dict.fromkeys(["BSSY", "BSYNC", "BREAK"], "barrier") | {"BMOV": "saved_barrier"}


class Hole(NamedTuple):
    """An immediate that is half of an address which only the loader knows."""

    offset: int
    symbol: str
    is_high: bool
    addend: int = 0


class Appendix:
    def __init__(
        self,
        encoder: Encoder,
        start: int,
        bodies: Bodies,
        barriers: Mapping[int, int],
        state_bytes: int,
    ) -> None:
        """`barriers` gives, for each convergence barrier of the bodies, one that is free."""
        self.encoder = encoder
        self.holes: list[Hole] = []
        self.listed: dict[int, list[int]] = {kind: [] for kind in _LISTS}
        """What the bodies add to the section's attributes."""
        self._start, self._code = start, list[int]()
        self._bodies, self._barriers, self._state_bytes = bodies, barriers, state_bytes
        self._entries: dict[str, int] = {}
        self._starts: dict[int, int] = {}

    @property
    def end(self) -> int:
        return self._start + len(self._code) * WIDTH

    def add(self, bits: int) -> None:
        self._code.append(bits)

    def emit(self, form: str, stall: int, target: int | None = None, **fields: int) -> None:
        bits = self.encoder.make(form, stall, **fields)
        self.add(bits if target is None else self.encoder.aimed(bits, form, self.end, target))

    def aim(self, at: int, mnemonic: str, target: int) -> None:
        """Change where an instruction that has been added points."""
        index = (at - self._start) // WIDTH
        self._code[index] = self.encoder.aimed(self._code[index], mnemonic, at, target)

    def entry(self, body: str) -> int:
        return self._entries[body]

    def include(self, body: str) -> None:
        """It starts by getting the arguments that are the same at every stop."""
        if body in self._entries:
            return
        self._entries[body] = self.end
        state, context = _FIRST_ARGUMENT + 1, _FIRST_ARGUMENT + 2
        if self._state_bytes:
            top = self.encoder.target.stack_top
            self.emit("LDC", 2, result=state, constant=top, write_scoreboard=0)
            self.emit("IADD3", 2, result=state, first=state, immediate=-self._state_bytes, wait=1)
        for is_high in False, True:
            self.holes.append(Hole(self.end, CONTEXT, is_high))
            self.emit("MOV immediate", 8 if is_high else 1, result=context + is_high)
        fresh = [r for r in self._bodies[body].routines if r.section.index not in self._starts]
        start = self.end
        for routine in fresh:
            self._starts[routine.section.index] = start
            start += len(routine.instructions) * WIDTH
        for routine in fresh:
            self._copy(routine)

    def finish(self) -> bytes:
        self.emit("BRA", 0, self.end)
        for _ in range(_PREFETCHED + -(self.end // WIDTH) % _PADDED_TO):
            self.emit("NOP", 0)
        return b"".join(bits.to_bytes(WIDTH, "little") for bits in self._code)

    def _copy(self, routine: Routine) -> None:
        """Calls and returns become relative to the section that the copy is in."""
        cubin, encoder, start = self._bodies.cubin, self.encoder, self.end
        relocations = {each.offset: each for each in cubin.relocations(routine.section)}
        for instruction in routine.instructions:
            bits = self._renamed(instruction)
            if relocation := relocations.get(instruction.offset):
                symbol, is_high = cubin.symbols[relocation.symbol], relocation.type == HIGH_HALF
                place = self._starts.get(symbol.section, 0) + symbol.value + relocation.addend
                if instruction.mnemonic == "CALL":
                    control = {
                        name: encoder.field(bits, name) for name in ("guard", "wait", "stall")
                    }
                    bits = encoder.aimed(encoder.make("CALL", **control), "CALL", self.end, place)
                elif relocation.type not in (LOW_HALF, HIGH_HALF):
                    raise Unsafe(f"a probe uses {symbol.name} in a way that only PTX can")
                elif symbol.is_function:
                    bits = encoder.changed(bits, immediate=0 if is_high else place)
                else:
                    self.holes.append(Hole(self.end, symbol.name, is_high, relocation.addend))
            elif instruction.opcode.startswith("RET.ABS"):
                bits = encoder.aimed(bits ^ 1 << encoder.target.absolute_bit, "RET", self.end, 0)
            elif instruction.mnemonic == "LEPC" or instruction.opcode.startswith("CALL.ABS"):
                raise Unsafe("a probe calls through a pointer, which only PTX can")
            self.add(bits)
        attributes = Attributes(cubin, routine.symbol.name)
        for kind in _LISTS:
            shift = 0 if kind is Kind.COLLECTIVE_MASKS else start
            self.listed[kind] += [word + shift for word in attributes.words(kind)]

    def _renamed(self, instruction: Instruction) -> int:
        if not (named := BARRIER.findall(instruction.text)):
            return instruction.bits
        if len(named) == 1 and (field := _BARRIER_FIELDS.get(instruction.mnemonic)):
            return self.encoder.changed(instruction.bits, **{field: self._barriers[int(named[0])]})
        raise Unsafe(f"a probe's `{instruction.text}` would disturb the kernel's state")
