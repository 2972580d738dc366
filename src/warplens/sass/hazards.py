"""What would make a kernel unsafe to rewrite, and the instructions that must stay together."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from warplens.sass.bodies import BARRIER
from warplens.sass.cubin import Cubin
from warplens.sass.encoding import Encoder
from warplens.sass.errors import Unsafe
from warplens.sass.flow import Flow
from warplens.sass.model import Instruction, Routine
from warplens.sass.registers import FILES, NONE, Registers

_CONVERGENCE_BARRIERS = range(15, -1, -1)  # the driver's own functions use the lowest
_FORKS = ("BRA", "BRX", "BRXU", "CALL")
_UNIFORM = FILES["UR"] | FILES["UP"]
_PADDING = ["NOP"] * 7
_BELOW_THE_STACK = re.compile(r"\[R1\+(UR\d+\+)?-")
# Cycles, with room to spare. A matrix product takes longest of those that have no scoreboard.
_SETTLING, _SETTLING_WITH_MATRICES = 15, 45


def check(encoder: Encoder, routines: Sequence[Routine]) -> None:
    """The first is the kernel."""
    if any(map(has_probes, routines)):
        raise Unsafe("it has probes in it already")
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


def has_probes(routine: Routine) -> bool:
    """They follow the branch to itself, and the padding, that ptxas ended the section with."""
    code = routine.instructions
    return any(
        [later.opcode for later in code[index + 1 : index + 1 + len(_PADDING)]] == _PADDING
        for index, each in enumerate(code)
        if each.targets == (each.offset,)
    )


def shared(cubin: Cubin, routines: Mapping[int, Routine]) -> set[int]:
    """The sections that more than one kernel may call. `routines` are all of the cubin's."""

    def reached(roots: list[int]) -> set[int]:
        for index in roots:
            callees = {each.section for each in routines[index].outside_calls.values() if each}
            roots += callees.difference(roots)
        return set(roots)

    tables = (each for each in cubin.sections if each.is_loaded and not each.is_code)
    taken = [cubin.symbols[each.symbol] for table in tables for each in cubin.relocations(table)]
    for routine in routines.values():
        calls = routine.outside_calls.items()
        taken += [symbol for at, symbol in calls if symbol and routine.at(at).mnemonic != "CALL"]
    kernels = {symbol.section for symbol in cubin.kernels.values()}
    pointed_at = {symbol.section for symbol in taken if symbol.is_function and symbol.section}
    callers = Counter(index for kernel in kernels for index in reached([kernel]))
    return {index for index in callers if callers[index] > 1} | reached([*pointed_at - kernels])


def free_barriers(routines: Sequence[Routine], needed: int) -> list[int]:
    texts = (each.text for routine in routines for each in routine.instructions)
    used = {int(number) for text in texts for number in BARRIER.findall(text)}
    if len(free := [n for n in _CONVERGENCE_BARRIERS if n not in used]) < needed:
        raise Unsafe(f"it leaves {len(free)} convergence barriers, and the probes need {needed}")
    return free


def settling(routines: Sequence[Routine]) -> int:
    mnemonics = {each.mnemonic for routine in routines for each in routine.instructions}
    return _SETTLING_WITH_MATRICES if any("MMA" in name for name in mnemonics) else _SETTLING


def contested(routines: Sequence[Routine]) -> Registers:
    """The uniform registers that the parts of a divided warp may want different values in.

    ptxas lets both sides of a branch use the same ones, as it knows where either can give way to
    the other. A probe adds such places.
    """
    forks = (each for each in routines[0].instructions if each.mnemonic in _FORKS)
    undivided = min((at for each in forks for at in (each.offset, *each.targets)), default=None)
    values, late = defaultdict(set), NONE
    for routine in routines:
        for each in routine.instructions:
            is_fixed = each.mnemonic in ("ULDC", "UMOV") and not each.reads
            for name in each.writes & _UNIFORM:
                values[name].add(each.text if is_fixed else None)
            if undivided is not None and (routine is not routines[0] or each.offset >= undivided):
                late |= each.writes
    return late & Registers.of(n for n, own in values.items() if len(own) > 1 or None in own)


def register_quota(routines: Sequence[Routine]) -> int | None:
    """The fewest that a warp keeps, if warps hand theirs over."""
    changes = (i for each in routines for i in each.instructions if i.mnemonic == "USETMAXREG")
    return min((int(each.operands[-1], 16) for each in changes), default=None)


class InFlight:
    """The registers of warpgroups' products, which go on in the background with no scoreboard."""

    def __init__(self, routine: Routine, flow: Flow) -> None:
        self._before: dict[int, Registers] = {}
        pending = [each for each in routine.instructions if each.mnemonic.endswith("GMMA")]
        while pending:
            busy = self.after(instruction := pending.pop())
            for following in map(routine.at, flow.onward(instruction)):
                if busy - self.before(following):
                    self._before[following.offset] = busy | self.before(following)
                    pending.append(following)

    def before(self, instruction: Instruction) -> Registers:
        return self._before.get(instruction.offset, NONE)

    def after(self, instruction: Instruction) -> Registers:
        if instruction.mnemonic.endswith("GMMA"):
            return self.before(instruction) | (instruction.reads | instruction.writes) & FILES["R"]
        is_last_wait = instruction.text == "WARPGROUP.DEPBAR.LE gsb0, 0x0"
        return NONE if is_last_wait else self.before(instruction)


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
