"""Instructions from the table of semantics."""

from warplens import ptx
from warplens.engine import _native
from warplens.engine._native import Exit
from warplens.engine.lowering.emitter import Emitter, Target, flatten
from warplens.engine.lowering.operands import read
from warplens.engine.lowering.table import Rule, operands
from warplens.engine.semantics import Meaning, Unsupported, meaning
from warplens.engine.semantics.datatypes import TYPES
from warplens.engine.steps import Location, Slot


def rule_for(opcode: str) -> Rule:
    """Without `.sync`, a shuffle or a vote takes whichever lanes happen to be active."""
    if opcode.startswith(("mov.v2.", "mov.v4.")):
        return Rule(_move_vector)
    return _COLLECTIVE if ".sync" in opcode else _LANEWISE


def _parts(
    instruction: ptx.Instruction,
) -> tuple[Meaning, tuple[int, ...], list[Target], tuple[ptx.Operand, ...]]:
    given = instruction.operands
    if ptx.Group not in map(type, given):
        shape = (1,) * len(given)
        return meaning(instruction.opcode, shape), shape, [given[0]], given[1:]
    first, *rest = groups = [flatten(operand) for operand in given]
    shape = tuple(map(len, groups))
    return meaning(instruction.opcode, shape), shape, list(first), sum(rest, ())


def _lanewise(out: Emitter, instruction: ptx.Instruction) -> None:
    sense, shape, targets, given = _parts(instruction)
    sources = [read(out, item, type_) for item, type_ in zip(given, sense.sources, strict=False)]
    if sense.reads_carry:
        sources.append(out.carry)
    if sense.writes_carry:
        targets.append(out.carry)
    out.apply(instruction.opcode, shape, targets, sources)
    out.count_flops(sense.flops)


def _move_vector(out: Emitter, instruction: ptx.Instruction) -> None:
    type_ = instruction.opcode.rpartition(".")[2]
    targets, sources = map(flatten, operands(instruction, 2))
    if len(targets) != len(sources) or type_ not in TYPES:
        raise Unsupported(f"{instruction.opcode} needs a type, and two vectors of one length")
    copies = [out.compute(f"mov.{type_}", read(out, source, type_)) for source in sources]
    for target, copy in zip(targets, copies, strict=True):
        out.move(target, copy, type_)


def _collective(out: Emitter, instruction: ptx.Instruction) -> None:
    """Each lane leaves its value in the exchange register, and waits for the other members."""
    sense, shape, targets, given = _parts(instruction)
    sources: list[Location] = [read(out, *pair) for pair in zip(given, sense.sources, strict=True)]
    assert sense.members is not None
    members, bits = out.word(sources[sense.members]), 0
    if sense.exchanged is not None:
        type_ = sense.sources[sense.exchanged]
        bits = TYPES[type_].bits
        exchange = Slot(bits, offset=_native.exchange_register(bits))
        out.move(exchange, sources[sense.exchanged], type_)
        sources[sense.exchanged] = exchange

    out.steps = out.segment.collective
    out.apply(instruction.opcode, shape, targets, sources)
    meeting = out.end(Exit.MEET)
    meeting.operand, meeting.target = members, bits


_LANEWISE, _COLLECTIVE = Rule(_lanewise), Rule(_collective, ends_segment=True)
