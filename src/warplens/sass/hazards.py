"""What would make a kernel unsafe to rewrite, and the instructions that must stay together."""

import re
from collections.abc import Iterator, Sequence

from warplens.sass.bodies import BARRIER
from warplens.sass.encoding import Encoder
from warplens.sass.errors import Unsafe
from warplens.sass.model import Instruction, Routine
from warplens.sass.registers import FILES, NONE, Registers

_CONVERGENCE_BARRIERS = range(16)
_BELOW_THE_STACK = re.compile(r"\[R1\+(UR\d+\+)?-")
# Cycles, with room to spare. A matrix product takes longest of those that have no scoreboard.
_SETTLING, _SETTLING_WITH_MATRICES = 15, 45


def check(encoder: Encoder, routines: Sequence[Routine]) -> None:
    """The first is the kernel."""
    top = f"c[0x0][{encoder.target.stack_top:#x}]"
    first = routines[0].instructions[0]
    if first.operands != ("R1", top) or first.guard:
        raise Unsafe("it does not begin by setting up a stack, which probes need")
    for routine in routines:
        for each in routine.instructions:
            encoder.check(each)
            is_outside = each.opcode.startswith("CALL.ABS") and not each.targets
            if is_outside and each.offset not in routine.outside_calls:
                raise Unsafe("it calls through a pointer to code that may be in another module")
            if routine.outside_calls.get(each.offset) and each.mnemonic != "CALL":
                raise Unsafe("it takes a function's address, which would be that of a probed copy")
            if each is not first and (top in each.text or _BELOW_THE_STACK.search(each.text)):
                raise Unsafe(f"its `{each.text}` uses the stack in a way that probes would disturb")


def free_barriers(routines: Sequence[Routine], needed: int) -> list[int]:
    texts = (each.text for routine in routines for each in routine.instructions)
    used = {int(number) for text in texts for number in BARRIER.findall(text)}
    if len(free := [n for n in _CONVERGENCE_BARRIERS if n not in used]) < needed:
        raise Unsafe(f"it leaves {len(free)} convergence barriers, and the probes need {needed}")
    return free


def settling(routines: Sequence[Routine]) -> int:
    mnemonics = {each.mnemonic for routine in routines for each in routine.instructions}
    return _SETTLING_WITH_MATRICES if any("MMA" in name for name in mnemonics) else _SETTLING


def in_flight(routine: Routine) -> Registers:
    """Those of warpgroups' products, which go on in the background with no scoreboard."""
    found = NONE
    for each in routine.instructions:
        if each.mnemonic.endswith("GMMA"):
            found |= each.reads | each.writes
    return found & FILES["R"]


def units(routine: Routine) -> Iterator[list[Instruction]]:
    """Single instructions, but for those that lanes from several places run as one."""
    unit: list[Instruction] = []
    for each in routine.instructions:
        unit.append(each)
        if not unit[0].opcode.startswith("WARPSYNC.COLLECTIVE") or each.opcode == "ENDCOLLECTIVE":
            yield unit
            unit = []
    if unit:
        raise Unsafe("it has a collective with no end")
