"""Puts into words what went wrong in a launch."""

from __future__ import annotations

import ctypes
from collections import defaultdict
from typing import TYPE_CHECKING

from warplens import languages, ptx
from warplens.engine import _native
from warplens.engine._native import Direction, Exit, Space, Trouble
from warplens.engine.memory import BASE, SIZE, Allocation, Kind
from warplens.engine.results import Dim3, Fault
from warplens.engine.uniforms import PARAMETERS
from warplens.trace import demangle

if TYPE_CHECKING:
    from warplens.engine.kernel import Kernel

VERBS = {
    Direction.LOAD: "reads",
    Direction.STORE: "writes",
    Direction.UPDATE: "atomically updates",
}
_TEXTURE_TROUBLES = (Trouble.BAD_TEXTURE, Trouble.MISALIGNED_IN_SURFACE, Trouble.OUTSIDE_SURFACE)
_SURFACE_AXES = ("byte", "row", "slice")
_NULL_PAGE = 1 << 16
_NEAR_A_WINDOW = 1 << 31


class FaultWriter:
    def __init__(
        self,
        kernel: Kernel,
        grid: Dim3,
        block: Dim3,
        shared: list[tuple[str, int, int]],
        cooperative: bool,
    ) -> None:
        self.kernel, self.grid, self.block, self.shared = kernel, grid, block, shared
        self.cooperative = cooperative
        self.language = languages.of_target(kernel.module.options)

    def indices(self, thread_block: int, thread: int) -> tuple[str, str]:
        """`x,y,z` of a block and of a thread, from their numbers."""
        return _coordinates(thread_block, self.grid), _coordinates(thread, self.block)

    def who(self, thread_block: int, thread: int) -> str:
        return "thread ({1}) of block ({0})".format(*self.indices(thread_block, thread))

    def source_line(self, pc: int | None) -> str:
        return "a probe's code" if pc is None else _line_of(self.kernel.listing[pc].instruction)

    def place(self, address: int, size: int) -> str:
        """A valid address, as an offset in a variable or an allocation."""
        _, words, allocation = self._place(address, size)
        return (words.partition(", ")[2] if allocation else words).replace("at offset", "byte", 1)

    def describe_all(self, faults: list[_native.Fault]) -> list[Fault]:
        if faults and faults[0].trouble in (Trouble.DEADLOCK, Trouble.SPIN):
            return [self._deadlock(faults)]
        return [self.describe(fault, fatal=True) for fault in faults]

    def describe(self, fault: _native.Fault, fatal: bool) -> Fault:
        who = self.who(fault.thread_block, fault.thread)
        if fault.trouble in (Trouble.INVALID, Trouble.READ_ONLY, Trouble.MISALIGNED):
            kind, what = self._access(fault)
            pc = self.kernel.unit.sites[fault.place].pc
            if injected := self.kernel.unit.probe_sites.get(fault.place):
                who = f"in a probe's code at {_line_of(injected)}, {who}"
        elif fault.trouble is Trouble.LANES_MISSING:
            pc = None if fault.place == _native.NONE else fault.place
            kind, what = "barrier", self._lanes_missing(pc, fault.value)
        elif fault.trouble in _TEXTURE_TROUBLES:
            kind, what = self._texture(fault)
            pc = self.kernel.unit.sites[fault.place].pc
        else:
            kind, what = self._control(fault)
            pc = self.kernel.segments[fault.place].pc
        return Fault(kind, pc, f"{who} {what}", fault.count, fatal)

    def _lanes_missing(self, pc: int | None, lanes: int) -> str:
        opcode = "" if pc is None else self.kernel.listing[pc].instruction.opcode
        return (
            f"runs {opcode.partition('.sync')[0] or 'a matrix instruction'} without lanes "
            f"{lanes:#010x} of its warp. All 32 must take part, so none may have exited or taken "
            "another branch, and the block must be made of whole warps"
        )

    def _control(self, fault: _native.Fault) -> tuple[str, str]:
        segment = self.kernel.segments[fault.place]
        match fault.trouble:
            case Trouble.STACK_OVERFLOW:
                return "stack_overflow", f"overflows its stack. {self.language.deepen_stack}"
            case Trouble.BAD_BARRIER:
                return "barrier", f"uses barrier {fault.value}, but they are numbered 0 to 15"
            case Trouble.BAD_TARGET if segment.exit is Exit.CALL:
                return "bad_target", f"calls {fault.value:#x}, which is no function of that type"
            case Trouble.BAD_TARGET:
                cases = len(segment.cases)
                return "bad_target", f"jumps to entry {fault.value} of a table of {cases}"
        if not segment.refusal:
            advice = ". If it is in a grid's sync(), launch it with cudaLaunchCooperativeKernel"
            return "trap", "traps" + advice * (self.kernel.unit.syncs_grid and not self.cooperative)
        where = ""
        if segment.pc is not None:
            listed = self.kernel.listing[segment.pc]
            origin = self.kernel.module.origin(listed.function)
            where = f" `{listed.instruction.opcode}` (line {listed.instruction.line} of {origin})"
        remedy = "To profile the rest, build the program without this code"
        if self.kernel.module.target not in ("sm_70", "sm_75", "sm_80"):
            remedy += ". If it is a library's, -arch=sm_80 may make it use older instructions"
        return "unsupported", f"cannot run{where}: {segment.refusal}. {remedy}"

    def _texture(self, fault: _native.Fault) -> tuple[str, str]:
        site = self.kernel.unit.sites[fault.place]
        if fault.trouble is Trouble.BAD_TEXTURE:
            wanted = "surface" if self._opcode(site.pc).startswith("su") else "texture"
            return self.kernel.device.textures.explain(fault.value, wanted)
        extent, axis = divmod(fault.value >> 32, 4)
        unit, index = _SURFACE_AXES[axis], ctypes.c_int32(fault.value).value
        action = f"{VERBS[site.direction]} {_bytes(site.size)} at {unit} {index:,}"
        if fault.trouble is Trouble.MISALIGNED_IN_SURFACE:
            advice = f"x counts bytes, not elements, and must be a multiple of {site.size}"
            return "misaligned", f"{action} of a surface's row; {advice}"
        whole = "a surface" if axis else "a surface's row"
        return "out_of_bounds", f"{action} of {whole}, whose last is {unit} {extent - 1:,}"

    def _opcode(self, pc: int | None) -> str:
        return "" if pc is None else self.kernel.listing[pc].instruction.opcode

    def _access(self, fault: _native.Fault) -> tuple[str, str]:
        site, address = self.kernel.unit.sites[fault.place], fault.value
        action = f"{VERBS[site.direction]} {_bytes(site.size)}"
        if self._opcode(site.pc).startswith(("tex", "tld4")):
            action = "fetches a texel"
        space, place, allocation = self._place(address, site.size)
        if fault.trouble is Trouble.MISALIGNED:
            return "misaligned", f"{action} {place}; the address must be a multiple of {site.size}"
        if fault.trouble is Trouble.READ_ONLY:
            return "out_of_bounds", f"{action} {place}, which is read-only"
        if allocation and allocation.is_gone and allocation.address <= address < allocation.end:
            return "use_after_free", f"{action} {place}"
        if site.space not in (Space.GENERIC, space) and site.space is not Space.CONSTANT:
            spoken = {Space.SHARED: self.language.shared, Space.LOCAL: self.language.local}
            meant = spoken.get(site.space, site.space.name.lower())
            place += f", with an instruction for {meant} memory"
        return "out_of_bounds", f"{action} {place}"

    def _place(self, address: int, size: int) -> tuple[Space, str, Allocation | None]:
        """An address in terms of what lies nearest to it."""
        if abs(offset := address - _native.SHARED_WINDOW) <= _NEAR_A_WINDOW:
            shared = self.language.shared
            if not self.shared:
                place = f"of {shared} memory, but the launch has none. {self.language.give_shared}"
                return Space.SHARED, place, None
            name, start, end = min(self.shared, key=lambda s: max(s[1] - offset, offset - s[2]))
            name = name if " " in name else f"{shared} variable {_source_name(name)}"
            return Space.SHARED, _relative(offset - start, size, end - start, name), None
        if abs(offset := address - _native.LOCAL_WINDOW) <= _NEAR_A_WINDOW:
            name = f"its {self.language.local} memory"
            return Space.LOCAL, _relative(offset, size, self.kernel.stack_bytes, name), None
        if abs(offset := address - _native.PARAMETER_WINDOW - PARAMETERS) <= _NEAR_A_WINDOW:
            total = self.kernel.parameter_bytes
            return Space.PARAMETER, _relative(offset, size, total, "the kernel's arguments"), None

        place = f"at {address:#x}"
        allocation = self.kernel.device.memory.nearest(address)
        wrapped = self.kernel.device.memory.nearest(address - (size << 32))
        if wrapped and 0 < (index := (wrapped.address - address) // size + (1 << 32)) <= _NULL_PAGE:
            what = f"{_name(wrapped)} ({_bytes(wrapped.size)})"
            return Space.GLOBAL, f"{place}, element -{index} of {what} with an unsigned index", None
        if address < _NULL_PAGE:
            place += ", through a null pointer"
        elif not BASE <= address < BASE + SIZE and not self.kernel.device.memory.find(address):
            place += ", which is not device memory (a host pointer?)"
        elif allocation:
            offset = address - allocation.address
            place += f", {_relative(offset, size, allocation.size, _name(allocation))}"
            return Space.GLOBAL, place, allocation
        if allocation:
            place += f"; the nearest is {_name(allocation)} ({_bytes(allocation.size)})"
        return Space.GLOBAL, place, None

    def _deadlock(self, waits: list[_native.Fault]) -> Fault:
        stations: defaultdict[tuple[int | None, str], list[_native.Fault]] = defaultdict(list)
        for wait in waits:
            stations[self._station(wait)].append(wait)
        clauses = []
        for (pc, what), members in stations.items():
            threads = sum(wait.count for wait in members)
            first = _coordinates(min(wait.thread for wait in members), self.block)
            who = (
                f"thread ({first}) waits"
                if threads == 1
                else f"{threads} threads from ({first}) wait"
            )
            clauses.append(f"{who} {what} at {self.source_line(pc)}")
        block = _coordinates(waits[0].thread_block, self.grid)
        message = (
            f"block ({block}) is deadlocked: {'; '.join(clauses)}. {self.language.barrier_rule}"
        )
        return Fault("deadlock", next(iter(stations))[0], message)

    def _station(self, wait: _native.Fault) -> tuple[int | None, str]:
        if wait.trouble is Trouble.SPIN:
            what = f"for {self.language.shared} memory to change"
            return self.kernel.unit.sites[wait.place].pc, what
        segment = self.kernel.segments[wait.place]
        if segment.exit is Exit.MEET:
            return segment.pc, f"for lanes {wait.value:#010x}"
        return segment.pc, f"at barrier {wait.value}"


def _line_of(instruction: ptx.Instruction) -> str:
    position = ptx.user_position(instruction.positions)
    if position and position.line:
        return f"{position.file.rpartition('/')[2]}:{position.line}"
    return f"line {instruction.line} of the PTX"


def _coordinates(number: int, shape: Dim3) -> str:
    width, height, _ = shape
    return f"{number % width},{number // width % height},{number // width // height}"


def _bytes(count: int) -> str:
    return "1 byte" if count == 1 else f"{count:,} bytes"


def _relative(offset: int, size: int, extent: int, name: str) -> str:
    name = f"{name} ({_bytes(extent)})"
    if offset < 0:
        return f"at {_bytes(-offset)} before {name}"
    if offset >= extent:
        return (
            f"at {_bytes(offset - extent)} after {name}"
            if offset > extent
            else f"just after {name}"
        )
    return f"at offset {offset:,} of {name}" + (
        ", across its end" if offset + size > extent else ""
    )


def _source_name(symbol: str) -> str:
    return demangle(symbol).rpartition("::")[2]


def _name(allocation: Allocation) -> str:
    words = ["the freed" if allocation.is_gone else "the"]
    words += [] if allocation.kind in (Kind.DEVICE, Kind.HOST) else [allocation.kind.value]
    words += ["allocation", demangle(allocation.name) or f"at {allocation.address:#x}"]
    words += [f"from {allocation.origin}"] if allocation.origin else []
    return " ".join(words)
