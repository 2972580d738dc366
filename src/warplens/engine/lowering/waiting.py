"""Barriers, and the other instructions at which a warp stops."""

from warplens import ptx
from warplens.engine._native import Exit
from warplens.engine.lowering.emitter import Emitter
from warplens.engine.lowering.operands import read
from warplens.engine.lowering.specials import from_engine
from warplens.engine.lowering.table import lowers, modifiers, operands
from warplens.engine.semantics import Unsupported

_BARRIER_WORDS = (
    "cta",
    "aligned",
    "warp",
    "sync",
    "arrive",
    "red",
    "popc",
    "and",
    "or",
    "u32",
    "pred",
)


@lowers("bar", "barrier", ends_segment=True)
def barrier(out: Emitter, instruction: ptx.Instruction) -> None:
    words = modifiers(instruction, _BARRIER_WORDS)
    if "warp" in words:
        members = out.word(read(out, operands(instruction, 1)[0], "b32"))
        meeting = out.end(Exit.MEET)
        meeting.operand, meeting.target = members, 0
        return
    if "red" in words:
        result, *names, vote = operands(instruction, 3, 4)
        condition, negate = out.condition(vote)
    elif {"sync", "arrive"} & set(words):
        names, condition, negate = list(operands(instruction, 1, 2)), None, False
    else:
        raise Unsupported(f"{instruction.opcode} lacks .sync, .arrive or .red")

    number, *threads = (out.word(read(out, name, "u32")) for name in names)
    segment = out.end(Exit.ARRIVE if "arrive" in words else Exit.SYNC)
    segment.operand = None if names[0] == ptx.Integer(0) else number
    segment.target = threads[0] if threads else None
    segment.condition, segment.negate = condition, negate
    if "popc" in words:
        out.move(result, from_engine(out, "votes_for"), "u32")
    elif "or" in words:
        out.compute("setp.ne.u32", from_engine(out, "votes_for"), 0, into=result)
    elif "and" in words:
        out.compute("setp.eq.u32", from_engine(out, "votes_against"), 0, into=result)


@lowers("nanosleep", ends_segment=True)
def sleep(out: Emitter, instruction: ptx.Instruction) -> None:
    """Any time from none to twice that asked for is allowed, so it only lets others run."""
    modifiers(instruction, ("u32",))
    if not instruction.injected:
        out.end(Exit.SLEEP)


@lowers("trap", "brkpt", ends_segment=True)
def trap(out: Emitter, instruction: ptx.Instruction) -> None:
    modifiers(instruction, ())
    out.end(Exit.STOP)
