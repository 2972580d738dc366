"""Puts calls of probes into a kernel's machine code.

No code shifts, as return addresses are plain numbers in it. An instruction with a patch becomes a
jump to a trampoline at the end of its section, which runs it there and jumps back.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from warplens.sass import checker, hazards
from warplens.sass.appendix import CONTEXT, Appendix, Hole
from warplens.sass.attributes import UNBOUNDED, Attributes, Kind
from warplens.sass.bodies import Bodies
from warplens.sass.cubin import Cubin
from warplens.sass.encoding import NO_SCOREBOARD, Encoder
from warplens.sass.errors import CubinError, Unsafe
from warplens.sass.flow import Flow
from warplens.sass.model import WIDTH, Instruction, Routine
from warplens.sass.registers import FILES, NONE, Registers
from warplens.sass.stops import Patch, Plan, Stop
from warplens.sass.targets import target_for
from warplens.sass.trampolines import STACK_ALIGNMENT, Trampolines

_SPARE_SCOREBOARD = 5
_OLDER_REGISTERS_SHIFT = 24  # in a section's `info`
_LEAST_REGISTERS, _MOST_REGISTERS = 24, 255
_UNNAMED_REGISTERS = 2  # that the count for the driver includes


class _Edit(NamedTuple):
    """What becomes of a section of code."""

    code: bytes
    holes: list[Hole]
    moved: dict[int, int]
    """The new offsets of the instructions that are now in trampolines."""
    attributes: dict[int, bytes]


class _Demand(NamedTuple):
    """What a kernel's probes need of the driver."""

    routines: Sequence[Routine]
    registers: int
    stack_bytes: int


class Rewriter:
    """Gathers edits a kernel at a time, and then makes them all in a copy of the cubin."""

    def __init__(self, original: Cubin, spared: Collection[int] = ()) -> None:
        """The sections `spared` get no probes."""
        self._encoder = Encoder(target_for(original.architecture))
        if not original.is_linked:
            raise Unsafe("it has yet to be linked, as with nvlink")
        self._original, self._spared = original, spared
        self._edits: dict[int, _Edit] = {}
        self._demands: list[_Demand] = []
        self._changes: dict[tuple[str, int], checker.Change] = {}

    def check(self, routines: Sequence[Routine]) -> None:
        """Raises `Unsafe` for a kernel that no probe could go into. The first is the kernel."""
        hazards.check(self._encoder, routines)
        for routine in routines:
            Attributes(self._original, routine.symbol.name).move({})
            if routine.section.index in self._edits:
                raise Unsafe(f"it shares {routine.symbol.name} with a kernel that has probes")

    def rewrite(self, routines: Sequence[Routine], plan: Plan, bodies: Bodies) -> None:
        """For a kernel that has passed `check`. If it raises `Unsafe`, nothing has changed."""
        patches: defaultdict[int, dict[int, Patch]] = defaultdict(dict)
        for (index, offset), patch in plan.patches.items():
            if index not in self._spared:
                patches[index][offset] = patch
        stops = [
            s for own in patches.values() for p in own.values() for s in (p.before, p.after) if s
        ]
        registers = _registers(stops, bodies, hazards.register_quota(routines))
        theirs = sorted({number for stop in stops for number in bodies[stop.body].barriers})
        own, *free = hazards.free_barriers(routines, 1 + len(theirs))
        barriers = dict(zip(theirs, free, strict=False))
        settling, contested = hazards.settling(routines), hazards.contested(routines)
        state_bytes = plan.state_bytes + -plan.state_bytes % STACK_ALIGNMENT
        routines = [routines[0], *(each for each in routines[1:] if each.section.index in patches)]
        edits, stack = {}, 0
        for routine in routines:
            out = Appendix(self._encoder, len(routine.section.data), bodies, barriers, state_bytes)
            trampolines = Trampolines(out, bodies, own, settling, contested)
            section, is_kernel = _Section(routine, out, trampolines), routine is routines[0]
            section.rewrite(patches[routine.section.index], state_bytes * is_kernel)
            attributes = Attributes(self._original, routine.symbol.name)
            if is_kernel and plan.uses_barrier:
                _provide_barrier(self._original, routine, attributes)
            edits[routine.section.index] = section.finish(attributes)
            stack = max(stack, trampolines.stack_bytes)
        self._edits |= edits
        self._demands.append(_Demand(routines, registers, state_bytes + stack))
        for routine in routines:
            for offset, patch in patches[routine.section.index].items():
                self._changes[routine.symbol.name, offset] = _declared(patch)

    def linked(self, context: int = 0, find: Callable[[str], int | None] = lambda _: None) -> Cubin:
        """With the addresses of the probes' context, and of their CUDA files' variables."""
        cubin, labels = self._original.copy(), []
        for index, edit in self._edits.items():
            section, code = cubin.sections[index], bytearray(edit.code)
            for offset, symbol, is_high, addend in edit.holes:
                if (address := context if symbol == CONTEXT else find(symbol)) is None:
                    raise Unsafe("a probe has __device__ variables, which only a run can place")
                self._encoder.set_immediate(code, offset, address + addend >> 32 * is_high)
            offsets = {r: edit.moved.get(r.offset, r.offset) for r in cubin.relocations(section)}
            cubin.edit_relocations(section, offsets)
            labels += cubin.grow(section, bytes(code))
            cubin.fill(edit.attributes)
        overall = Attributes(cubin)
        overall.forget(labels)  # the frame of a section's first function has room for theirs
        for demand in self._demands:
            _provide(cubin, overall, demand)
        cubin.fill(overall.packed())
        return cubin

    def faults(self, linked: Cubin, routines: Sequence[Routine] = ()) -> list[checker.Fault]:
        """What the checker finds in all kernels, or in the one whose routines are given."""
        symbols = [routine.symbol.number for routine in routines]
        images = self._original.to_bytes(), linked.to_bytes()
        try:
            return checker.check(*images, self._changes, symbols)
        except CubinError as error:  # the original was read, so the user is not to blame
            raise Unsafe(f"its rewritten code cannot be checked, as {error.cause}") from None


class _Section:
    def __init__(self, routine: Routine, out: Appendix, calls: Trampolines) -> None:
        self._routine, self._out, self._calls = routine, out, calls
        self._encoder, self._flow = out.encoder, Flow(routine)
        self._code = [self._tamed(each) for each in routine.instructions]
        self._moved: dict[int, int] = {}
        self._busy = hazards.InFlight(routine, self._flow)

    def rewrite(self, patches: dict[int, Patch], reserved: int) -> None:
        for patch in patches.values():
            for stop in filter(None, (patch.before, patch.after)):
                self._out.include(stop.body)
        for unit in hazards.units(self._routine):
            own = [patches.get(each.offset, Patch()) for each in unit]
            if unit[0].offset == 0 and self._routine.symbol.is_kernel:
                if reserved or own[0].before or own[0].after:
                    self._begin(unit[0], own[0], reserved)
            elif any(patch.before or patch.after for patch in own):
                self._divert(unit, own)

    def finish(self, attributes: Attributes) -> _Edit:
        """`attributes` are its function's."""
        code = b"".join(bits.to_bytes(WIDTH, "little") for bits in self._code)
        code += self._routine.section.data[len(code) :] + self._out.finish()
        attributes.move(self._moved)
        for kind, words in self._out.listed.items():
            attributes.extend(kind, words)
        return _Edit(code, self._out.holes, self._moved, attributes.packed())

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
            self._calls.stop(stop, self._flow.live_after(first), NONE)
        self._connect([first], start)

    def _divert(self, unit: list[Instruction], patches: list[Patch]) -> None:
        start, flow = self._out.end, self._flow
        guards = Registers.of(f"P{patch.guard}" for patch in patches if patch.guard is not None)
        for patch in patches:
            if patch.before:
                live = flow.live_before(unit[0]) | guards
                self._calls.stop(patch.before, live, self._busy.before(unit[0]))
        for instruction, patch in zip(unit, patches, strict=True):
            self._move(instruction, patch.guard)
        if len(unit) > 1:  # the collective now ends here
            at = self._moved[unit[0].offset]
            self._out.aim(at, unit[0].mnemonic, self._out.end)
        for patch in patches:
            if patch.after:
                self._calls.stop(patch.after, flow.live_after(unit[-1]), self._busy.after(unit[-1]))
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


def _registers(stops: Sequence[Stop], bodies: Bodies, quota: int | None) -> int:
    """A probe can also ask for a register that the kernel never uses."""
    asked = Registers.of(str(value) for stop in stops for value in stop.values).numbers("R")
    needed = max([_LEAST_REGISTERS, *(bodies[stop.body].registers for stop in stops)])
    if quota and needed > quota:
        raise Unsafe(f"some of its warps keep {quota} registers, and the probes need {needed}")
    return min(max([needed, *(n + 1 + _UNNAMED_REGISTERS for n in asked)]), _MOST_REGISTERS)


def _declared(patch: Patch) -> checker.Change:
    before, after = (frozenset(stop.writes if stop else ()) for stop in (patch.before, patch.after))
    return checker.Change(before, after, None if patch.guard is None else f"P{patch.guard}")


def _provide(cubin: Cubin, overall: Attributes, demand: _Demand) -> None:
    routines, registers, stack = demand
    for routine in routines:
        overall.change(routine.symbol, Kind.REGISTERS, lambda count: max(count, registers))
        section = cubin.sections[routine.section.index]
        count, rest = divmod(section.info, 1 << _OLDER_REGISTERS_SHIFT)
        section.info = (count and max(count, registers)) << _OLDER_REGISTERS_SHIFT | rest
    for kind in Kind.FRAME_SIZE, Kind.MIN_STACK_SIZE, Kind.MAX_STACK_SIZE:
        overall.change(routines[0].symbol, kind, lambda size: min(size + stack, UNBOUNDED))


def _provide_barrier(cubin: Cubin, kernel: Routine, attributes: Attributes) -> None:
    if cubin.has_newer_abi:
        attributes.require_a_barrier()
    elif not any(each.mnemonic == "BAR" for each in kernel.instructions):
        raise Unsafe("it has no barrier for a probe to wait at, and is too old to be given one")
