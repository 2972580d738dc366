"""What is known of a kernel's instructions before it runs."""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from warplens import ptx
from warplens.host.recording.bounds import bounded
from warplens.host.recording.branches import Branch, branches
from warplens.host.recording.idioms import idioms

if TYPE_CHECKING:
    from warplens.engine import Kernel
    from warplens.host.gpu.sass_level import SassKernel
    from warplens.probe.sass.inspection import Instruction


class Place(NamedTuple):
    file: str | None = None
    line: int | None = None

    @property
    def in_library(self) -> bool:
        return self.file is not None and ptx.is_library(self.file)


def locate(kernel: Kernel) -> list[Place]:
    """The line to charge, by pc.

    Library code goes to the user's line that inlined it, or to the one line that calls it.
    """
    own = [_place(ptx.user_position(listed.instruction.positions)) for listed in kernel.listing]
    callers = _calling_lines(kernel, own)
    sole = {name: lines[0] for name, lines in callers.items() if len(lines) == 1}
    return [
        place if _is_users(place) else sole.get(listed.function, place)
        for place, listed in zip(own, kernel.listing, strict=True)
    ]


def describe(kernel: Kernel, places: list[Place]) -> Iterator[tuple[Any, ...]]:
    """The rows of the table `code`, from `pc` on."""
    block_of: dict[ptx.Instruction | None, int] = {
        listed.instruction: listed.block for listed in kernel.listing
    }
    branch_of: dict[ptx.Instruction, Branch] = {}
    idiom_of: dict[ptx.Instruction, str] = {}
    bounds: set[ptx.Instruction] = set()
    for name in _functions(kernel):
        code = kernel.module.functions[name]
        branch_of.update(branches(code))
        idiom_of.update(idioms(code))
        bounds |= bounded(code)
    stand_ins = _stand_ins(kernel, places)
    for pc, (instruction, function, block_number, access) in enumerate(kernel.listing):
        shape, rejoin, guarded, meeting = branch_of.get(instruction, (None, None, None, None))
        yield (
            pc,
            function,
            block_number,
            access,
            instruction.opcode,
            ptx.format_instruction(instruction),
            *places[pc],
            places[pc].in_library,
            *_place(instruction.positions[0] if instruction.positions else None),
            shape,
            instruction in bounds if shape else None,
            block_of.get(guarded),
            block_of.get(rejoin),
            block_of.get(meeting),
            idiom_of.get(instruction),
            *stand_ins.get(pc, Place()),
            *_surroundings(instruction.positions, places[pc]),
        )


def describe_machine_code(kernel: Kernel, places: list[Place]) -> Iterator[tuple[Any, ...]]:
    """The same for a kernel that is probed at that level. Where its lanes rejoin is not known."""
    stand_ins = _stand_ins(kernel, places)
    for each, listed in zip(
        cast("SassKernel", kernel).code.instructions, kernel.listing, strict=True
    ):
        place, positions, shape = places[each.pc], listed.instruction.positions, None
        if "branch" in each.classes:
            is_loop = any(target <= each.pc for target in each.targets)
            shape = "jump" if len(each.block.successors) < 2 else "loop" if is_loop else "fork"
        yield (
            each.pc,
            *listed[1:],
            each.opcode,
            each.text,
            *place,
            place.in_library,
            *_place(positions[0] if positions else None),
            shape,
            *[None] * 5,
            *stand_ins.get(each.pc, Place()),
            *_surroundings(positions, place),
        )


def machine_operands(kernel: Kernel) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """Each instruction's offset, and its row of the table `operands`, with general registers."""
    from warplens.probe.sass.likeness import access_bytes

    for each in cast("list[Instruction]", cast("SassKernel", kernel).code.instructions):
        machine = each.machine
        size = None if kernel.listing[each.pc].access is None else access_bytes(machine)
        registers = machine.reads.numbers("R"), machine.writes.numbers("R")
        yield machine.offset, (each.pc, *registers, size, size)


def _calling_lines(kernel: Kernel, places: list[Place]) -> defaultdict[str, list[Place]]:
    """The nearest of the user's lines that call each function, directly or through library code.

    Two tell that there are several, and all of them would take quadratic time.
    """
    pending: list[tuple[str, Place]] = []
    passed_on: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for place, listed in zip(places, kernel.listing, strict=True):
        if listed.instruction.opcode.startswith("call"):
            for operand in listed.instruction.operands:
                if isinstance(operand, ptx.Symbol):
                    callee = kernel.module.aliases.get(operand.name, operand.name)
                    if _is_users(place):
                        pending.append((callee, place))
                    else:
                        passed_on[listed.function][callee] = None

    lines: defaultdict[str, list[Place]] = defaultdict(list)
    for function, place in pending:
        known = lines[function]
        is_wanted = len(known) < 2 or (place.line and not any(each.line for each in known))
        if is_wanted and place not in known:
            known.append(place)
            pending += ((callee, place) for callee in passed_on[function])
    return lines


def _stand_ins(kernel: Kernel, places: list[Place]) -> dict[int, Place]:
    """For each pc with no line: the nearest of its block or function, or else a calling line."""
    missing = [pc for pc, place in enumerate(places) if not place.line]
    first = next((place for place in places if place.line), None)
    if not missing or first is None:
        return {}
    found: dict[int, Place] = {}
    forwards = range(len(places))
    for scope in ("block", "function"):
        for order in (forwards, reversed(forwards)):
            latest: dict[object, Place] = {}
            for pc in order:
                within = getattr(kernel.listing[pc], scope)
                if places[pc].line:
                    latest[within] = places[pc]
                elif within in latest:
                    found.setdefault(pc, latest[within])
    callers = _calling_lines(kernel, places)
    return {
        pc: found.get(pc)
        or next((place for place in callers[kernel.listing[pc].function] if place.line), first)
        for pc in missing
    }


@functools.lru_cache(maxsize=1024)
def _surroundings(
    positions: tuple[ptx.Position, ...], place: Place
) -> tuple[str | None, int | None, str | None]:
    """The user's outermost line, if that is not `place`, and the library file that it calls."""
    if not _is_users(place):
        return None, None, None
    frames = [_place(position) for position in positions]
    called = list(itertools.takewhile(lambda frame: frame.in_library, frames))
    outermost = next((f for f in reversed(frames) if f.line and _is_users(f)), place)
    return *(Place() if outermost == place else outermost), called[-1].file if called else None


def _functions(kernel: Kernel) -> set[str]:
    return {listed.function for listed in kernel.listing}


def _place(position: ptx.Position | None) -> Place:
    return Place(position.file, position.line or None) if position else Place()


def _is_users(place: Place) -> bool:
    return place.file is not None and not place.in_library
