"""Puts calls of probes into a kernel's machine code.

No code shifts, as return addresses are plain numbers in it. An instruction with a patch becomes a
jump to a trampoline at the end of its section, which runs it there and jumps back.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from warplens.sass import hazards
from warplens.sass.appendix import CONTEXT, Appendix, Hole
from warplens.sass.attributes import UNBOUNDED, Attributes, Kind
from warplens.sass.bodies import Bodies
from warplens.sass.cubin import Cubin
from warplens.sass.encoding import NO_SCOREBOARD, Encoder
from warplens.sass.errors import Unsafe
from warplens.sass.flow import Flow
from warplens.sass.model import WIDTH, Instruction, Routine
from warplens.sass.registers import FILES, Registers
from warplens.sass.stops import Patch, Plan
from warplens.sass.targets import target_for
from warplens.sass.trampolines import STACK_ALIGNMENT, Trampolines

_SPARE_SCOREBOARD = 5
_OLDER_REGISTERS_SHIFT = 24  # in a section's `info`
_LEAST_REGISTERS = 24  # as counted for the driver, which is two more than are named
_TRAMPOLINES_OWN = Registers.of(f"R{number}" for number in range(_LEAST_REGISTERS - 2))


class Rewriter:
    """Edits a copy of a cubin, a kernel at a time."""

    def __init__(self, original: Cubin) -> None:
        self._encoder = Encoder(target_for(original.architecture))
        if not original.is_linked:
            raise Unsafe("it has yet to be linked, as with nvlink")
        self.cubin = original.copy()
        self._holes: dict[int, list[Hole]] = {}

    def check(self, routines: Sequence[Routine]) -> None:
        """Raises `Unsafe` for a kernel that no probe could go into. The first is the kernel."""
        hazards.check(self._encoder, routines)
        for routine in routines:
            Attributes(self.cubin, routine.symbol.name).move({})
            if routine.section.index in self._holes:
                raise Unsafe(f"it shares {routine.symbol.name} with a kernel that has probes")

    def rewrite(self, routines: Sequence[Routine], plan: Plan, bodies: Bodies) -> None:
        """For a kernel that has passed `check`. If it raises `Unsafe`, nothing has changed."""
        stops = [s for patch in plan.patches.values() for s in (patch.before, patch.after) if s]
        own, *barriers = hazards.free_barriers(
            routines, 1 + max((bodies[stop.body].barriers for stop in stops), default=0)
        )
        state_bytes = plan.state_bytes + -plan.state_bytes % STACK_ALIGNMENT
        cubin, holes, stack = self.cubin.copy(), {}, 0
        for routine in routines:
            out = Appendix(self._encoder, len(routine.section.data), bodies, barriers, state_bytes)
            trampolines = Trampolines(out, bodies, own, hazards.settling(routines))
            patches = {at: p for (n, at), p in plan.patches.items() if n == routine.section.index}
            reserved = state_bytes if routine is routines[0] else 0
            _Section(cubin, routine, out, trampolines).rewrite(patches, bodies, reserved)
            holes[routine.section.index] = out.holes
            stack = max(stack, trampolines.stack_bytes)
        registers = max((bodies[stop.body].registers for stop in stops), default=0)
        _provide(cubin, routines, max(registers, _LEAST_REGISTERS), state_bytes + stack)
        if plan.uses_barrier:
            _provide_barrier(cubin, routines[0])
        self.cubin = cubin
        self._holes |= holes

    def linked(self, context: int = 0, find: Callable[[str], int | None] = lambda _: None) -> Cubin:
        """With the addresses of the probes' context, and of their CUDA files' variables."""
        cubin = self.cubin.copy()
        for index, holes in self._holes.items():
            code = bytearray(cubin.sections[index].data)
            for offset, symbol, is_high, addend in holes:
                if (address := context if symbol == CONTEXT else find(symbol)) is None:
                    raise Unsafe("a probe has __device__ variables, which only a run can place")
                self._encoder.set_immediate(code, offset, address + addend >> 32 * is_high)
            cubin.sections[index].data = bytes(code)
        return cubin


class _Section:
    def __init__(self, cubin: Cubin, routine: Routine, out: Appendix, calls: Trampolines) -> None:
        self._cubin, self._routine, self._out, self._calls = cubin, routine, out, calls
        self._encoder, self._flow = out.encoder, Flow(routine)
        self._code = [self._tamed(each) for each in routine.instructions]
        self._moved: dict[int, int] = {}

    def rewrite(self, patches: dict[int, Patch], bodies: Bodies, reserved: int) -> None:
        busy = hazards.in_flight(self._routine)
        for patch in patches.values():
            for stop in filter(None, (patch.before, patch.after)):
                if busy & (bodies[stop.body].clobbers | _TRAMPOLINES_OWN | stop.writes):
                    raise Unsafe("its warpgroups' products run in registers that the probes need")
                self._out.include(stop.body)
        for unit in hazards.units(self._routine):
            own = [patches.get(each.offset, Patch()) for each in unit]
            if unit[0].offset == 0 and self._routine.symbol.is_kernel:
                if reserved or own[0].before or own[0].after:
                    self._begin(unit[0], own[0], reserved)
            elif any(patch.before or patch.after for patch in own):
                self._divert(unit, own)
        self._save()

    def _tamed(self, instruction: Instruction) -> int:
        """ptxas gives no scoreboard to a load or a store that a later one is sure to outlast.

        A trampoline between the two must be able to wait for it. And no operand may be left in the
        reuse cache for the next instruction, which may now be another.
        """
        encoder = self._encoder
        bits = encoder.changed(instruction.bits, reuse=0)
        tracked = [encoder.field(bits, f"{end}_scoreboard") for end in ("write", "read")]
        if instruction.mnemonic not in encoder.target.decoupled or tracked[0] != NO_SCOREBOARD:
            return bits
        if instruction.writes:
            return encoder.changed(bits, write_scoreboard=_SPARE_SCOREBOARD)
        if instruction.reads & FILES["R"] and tracked[1] == NO_SCOREBOARD:
            return encoder.changed(bits, read_scoreboard=_SPARE_SCOREBOARD)
        return bits

    def _begin(self, first: Instruction, patch: Patch, reserved: int) -> None:
        """A kernel's first instruction gives it a stack, and so goes ahead of any stop."""
        start = self._out.end
        self._move(first, None)
        if reserved:
            self._calls.reserve(reserved)
        for stop in filter(None, (patch.before, patch.after)):
            self._calls.stop(stop, self._flow.live_after(first))
        self._connect([first], start)

    def _divert(self, unit: list[Instruction], patches: list[Patch]) -> None:
        start, flow = self._out.end, self._flow
        guards = Registers.of(f"P{patch.guard}" for patch in patches if patch.guard is not None)
        for patch in patches:
            if patch.before:
                self._calls.stop(patch.before, flow.live_before(unit[0]) | guards)
        for instruction, patch in zip(unit, patches, strict=True):
            self._move(instruction, patch.guard)
        if len(unit) > 1:  # the collective now ends here
            at = self._moved[unit[0].offset]
            self._out.aim(at, unit[0].mnemonic, self._out.end)
        for patch in patches:
            if patch.after:
                self._calls.stop(patch.after, flow.live_after(unit[-1]))
        self._connect(unit, start)

    def _move(self, instruction: Instruction, guard: int | None) -> None:
        self._moved[instruction.offset] = at = self._out.end
        bits = self._encoder.moved(instruction, self._code[instruction.offset // WIDTH], at)
        self._out.add(bits if guard is None else self._encoder.changed(bits, guard=guard))

    def _connect(self, unit: list[Instruction], start: int) -> None:
        self._out.add(self._calls.jump(self._out.end, unit[-1].offset + WIDTH))
        for each in unit:
            self._code[each.offset // WIDTH] = self._encoder.make("NOP", 1)
        self._code[unit[0].offset // WIDTH] = self._calls.jump(unit[0].offset, start)

    def _save(self) -> None:
        cubin, moved = self._cubin, self._moved
        section = cubin.sections[self._routine.section.index]
        code = b"".join(bits.to_bytes(WIDTH, "little") for bits in self._code)
        relocations = cubin.relocations(section)
        cubin.edit_relocations(section, {r: moved.get(r.offset, r.offset) for r in relocations})
        labels = cubin.grow(section, code + section.data[len(code) :] + self._out.finish())
        overall = Attributes(cubin)
        overall.forget(labels)  # the first function's frame has room for theirs
        overall.save()
        attributes = Attributes(cubin, self._routine.symbol.name)
        attributes.move(moved)
        for kind, words in self._out.listed.items():
            attributes.extend(kind, words)
        attributes.save()


def _provide(cubin: Cubin, routines: Sequence[Routine], registers: int, stack: int) -> None:
    attributes = Attributes(cubin)
    for routine in routines:
        attributes.change(routine.symbol, Kind.REGISTERS, lambda count: max(count, registers))
        section = cubin.sections[routine.section.index]
        count, rest = divmod(section.info, 1 << _OLDER_REGISTERS_SHIFT)
        section.info = (count and max(count, registers)) << _OLDER_REGISTERS_SHIFT | rest
    for kind in Kind.FRAME_SIZE, Kind.MIN_STACK_SIZE, Kind.MAX_STACK_SIZE:
        attributes.change(routines[0].symbol, kind, lambda size: min(size + stack, UNBOUNDED))
    attributes.save()


def _provide_barrier(cubin: Cubin, kernel: Routine) -> None:
    if not cubin.has_newer_abi and not any(each.mnemonic == "BAR" for each in kernel.instructions):
        raise Unsafe("it has no barrier for a probe to wait at, and is too old to be given one")
    if cubin.has_newer_abi:
        attributes = Attributes(cubin, kernel.symbol.name)
        attributes.require_a_barrier()
        attributes.save()
