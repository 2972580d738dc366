"""The built-in functions that take no arguments."""

from collections.abc import Callable, Sequence

from warplens.probe.core import Code, Instruction, Type, Value, arithmetic, warp
from warplens.probe.lynx.context import Computation, Frame
from warplens.probe.lynx.words import Word, operate, truth, unsigned

_SEGMENT_BYTES = 64
_AXES = {"threadIndex": "tid", "blockIndex": "ctaid", "blockDim": "ntid", "gridDim": "nctaid"}


def lanes(frame: Frame) -> Word:
    return frame.code.lanes()


def _of_code(compute: Callable[[Code], Value]) -> Computation:
    return lambda frame: unsigned(frame.code, compute(frame.code))


def _special(name: str, type_: Type = "u32") -> Computation:
    return lambda frame: frame.code.special(name, type_)


def _count(code: Code, mask: Word) -> Value:
    return arithmetic.unary(code, "bit_count", mask)


def _matches(frame: Frame) -> list[Instruction]:
    return list(filter(frame.filter.matches, frame.site.instruction.block.instructions))


def _accesses(frame: Frame) -> list[Instruction]:
    return [each for each in _matches(frame) if each.classes & {"load", "store", "atomic", "copy"}]


def _weighing_guards(weigh: Callable[[Code, Value], Value]) -> Computation:
    def count(frame: Frame) -> Word:
        code, instructions = frame.code, _matches(frame)
        total: Word = sum(not each.is_guarded for each in instructions)
        for each in instructions:
            if each.is_guarded:
                total = operate(code, "+", total, weigh(code, frame.site.kept_guard(each)))
        return total

    return count


def _selected(frame: Frame, instructions: Sequence[Instruction]) -> int:
    return sum(map(frame.filter.selects, instructions))


def _instruction_id(frame: Frame) -> Word:
    instruction = frame.site.instruction
    block = instruction.block.instructions
    return _selected(frame, block[: instruction.pc - block[0].pc])


def _instruction_count(frame: Frame) -> Word:
    code, instructions = frame.code, frame.site.kernel.instructions
    return code.once(frame.filter, lambda: code.lift(_selected(frame, instructions)))


def _guard(frame: Frame) -> Word:
    return frame.site.guard if frame.site.instruction.is_guarded else 1


def _is_divergent(frame: Frame) -> Word:
    if not frame.site.instruction.is_guarded:
        return 0
    code = frame.code
    true = warp.ballot(code, frame.site.guard)
    return operate(code, "&", truth(code, true), operate(code, "!=", true, code.lanes()))


def _base_address(frame: Frame) -> Word:
    """Of an instruction with two addresses, the one in a space that the filter names."""
    accesses = frame.site.accesses
    wanted = [access for access in accesses if access.space in frame.filter.spaces] or accesses
    return operate(frame.code, "&", wanted[0].address, 2**64 - _SEGMENT_BYTES) if wanted else 0


ANYWHERE: dict[str, Computation] = {
    **{name + axis: _special(f"%{_AXES[name]}.{axis.lower()}") for name in _AXES for axis in "XYZ"},
    "gridId": _special("%gridid", "u64"),
    "smId": _special("%smid"),
    "clockCounter": _of_code(warp.clock),
    "blockDim": _of_code(warp.threads_in_block),
    "gridDim": _of_code(warp.blocks_in_grid),
    "blockThreadId": _of_code(warp.thread_in_block),
    "blockId": _of_code(warp.block_in_grid),
    "globalThreadId": _of_code(warp.thread_in_grid),
    "warpId": _of_code(warp.warp_in_grid),
    "warpCount": lambda frame: operate(
        frame.code, "*", warp.warps_in_block(frame.code), warp.blocks_in_grid(frame.code)
    ),
    "basicBlockId": lambda frame: frame.site.instruction.block.index,
    "basicBlockCount": lambda frame: len(frame.site.kernel.blocks),
    "basicBlockInstructionCount": lambda frame: len(_matches(frame)),
    "basicBlockMemoryInstructionCount": lambda frame: len(_accesses(frame)),
    "basicBlockGlobalMemoryInstructionCount": lambda frame: sum(
        "global" in each.spaces for each in _accesses(frame)
    ),
    "instructionId": _instruction_id,
    "instructionCount": _instruction_count,
    "getPredicateValue": _guard,
}
OF_ADDRESS: dict[str, Computation] = {"computeBaseAddress": _base_address}
OF_LANES: dict[str, Computation] = {
    "divergentWarp": _is_divergent,
    "activeThreadCount": _of_code(lambda code: _count(code, code.lanes())),
    "leastActiveThreadInWarp": _of_code(lambda code: warp.is_first(code, code.lanes())),
}
"""These must be computed before the section's own code parts the lanes."""
OF_GUARDS: dict[str, Computation] = {
    "basicBlockExecutedInstructionCount": _weighing_guards(lambda _, guard: guard),
    "basicBlockPredicatedInstructionCount": _weighing_guards(
        lambda code, guard: _count(code, warp.ballot(code, guard))
    ),
}
"""These too, and they need `Site.keep_guard` before each guarded instruction."""
