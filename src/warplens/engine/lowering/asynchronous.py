"""Asynchronous copies, which complete at once, and the `mbarrier` objects that track them."""

import functools
from dataclasses import replace

from warplens import ptx
from warplens.engine._native import NONE, Direction, Space
from warplens.engine.lowering.access import ORDERINGS, SCOPES, Access, Manner, add_site
from warplens.engine.lowering.emitter import Emitter
from warplens.engine.lowering.operands import read
from warplens.engine.lowering.symbols import SPACES, WINDOWS, pointee
from warplens.engine.lowering.table import lowers, modifiers, operands
from warplens.engine.semantics import Unsupported, mbarrier
from warplens.engine.steps import Location, Slot

_HINTS = ("ca", "cg", "L2::cache_hint", "L2::64B", "L2::128B", "L2::256B")
_GROUPING = ("commit_group", "wait_group", "wait_all")
_COPY_WORDS = (
    *("async", "bulk", "read", "bulk_group", "mbarrier::complete_tx::bytes"),
    *("mbarrier", "arrive", "noinc", "b64", *_GROUPING, *_HINTS, *SPACES),
)
_BARRIER_WORDS = (
    *("init", "inval", "arrive", "arrive_drop", "noComplete", "expect_tx", "complete_tx"),
    *("test_wait", "try_wait", "parity", "pending_count", "b64", *ORDERINGS, *SCOPES, *SPACES),
)


@lowers("cp", ends_segment=True)  # since it has guards of its own
def copy(out: Emitter, instruction: ptx.Instruction) -> None:
    words = modifiers(instruction, _COPY_WORDS)
    spaces = [SPACES[word] for word in words if word in SPACES]
    if "mbarrier" in words:
        space, (address,) = spaces[0] if spaces else Space.GENERIC, operands(instruction, 1)
        manner = Manner("u64", space, ordering="release", scope="cta")
        if "noinc" in words:
            _change(out, instruction, address, manner, out.constant(-1 << mbarrier.PENDING))
        else:  # the arrival is first added to those pending, so only an observer can tell
            Access(out, None, pointee(out, address, space), manner, Direction.LOAD).point()
    elif len(spaces) == 2 and "bulk" in words:
        _copy_bulk(out, instruction, spaces[0], spaces[1], tracked="bulk_group" not in words)
    elif spaces == [Space.SHARED, Space.GLOBAL]:
        _copy_to_shared(out, instruction, has_policy="L2::cache_hint" in words)
    elif set(words) & set(_GROUPING):
        _group(out, instruction, words)
    else:
        raise Unsupported(f"{instruction.opcode} is not a kind of copy that is supported")


def _group(out: Emitter, instruction: ptx.Instruction, words: list[str]) -> None:
    left = NONE if "commit_group" in words else 0
    if "wait_group" in words:
        (given,) = operands(instruction, 1)
        if not isinstance(given, ptx.Integer) or not 0 <= given.value < NONE:
            raise Unsupported("wait_group needs a constant number of groups")
        left = given.value
    out.step("group", literals=("bulk" in words, "wait_group" not in words, left))


def _copy_to_shared(out: Emitter, instruction: ptx.Instruction, has_policy: bool) -> None:
    target, source, size, *rest = operands(instruction, 3 + has_policy, 4 + has_policy)
    if not isinstance(size, ptx.Integer) or size.value not in (4, 8, 16):
        raise Unsupported("cp.async copies 4, 8 or 16 bytes")
    manner = Manner("b32", Space.GLOBAL, size.value // 4)
    words = [Slot(32, scratch=True) for _ in range(manner.count)]

    def reading() -> Access:
        place = pointee(out, source, Space.GLOBAL)
        return Access(out, instruction, place, manner, Direction.LOAD)

    if len(rest) == has_policy or rest[0] == size:
        reading().load(words)
    else:
        register = rest[0].register if isinstance(rest[0], ptx.Negated) else rest[0]
        if isinstance(register, ptx.Register) and out.bits(register) == 1:
            wanted = out.compute("selp.u32", 0, size.value, read(out, rest[0], "pred"))
        else:
            wanted = read(out, rest[0], "u32")
        sizes = out.vector(wanted, 32)
        for word in words:
            out.move(word, out.constant(0), "b32")
        with out.guard(out.compute("setp.ne.u32", sizes, 0), negate=False):
            out.step(f"load.prefix.{manner.count}", tuple(words), (sizes,), reading().literals)
    place = pointee(out, target, Space.SHARED)
    Access(out, instruction, place, replace(manner, space=Space.SHARED), Direction.STORE).store(
        words
    )


def _copy_bulk(
    out: Emitter, instruction: ptx.Instruction, to: Space, from_: Space, tracked: bool
) -> None:
    target, source, size, *rest = operands(instruction, 3 + tracked, 4 + tracked)
    ends = ((target, to, Direction.STORE), (source, from_, Direction.LOAD))
    addresses = [_generic_address(out, operand, space) for operand, space, _ in ends]
    sites = [add_site(out, Manner("b128", space), space, direction) for _, space, direction in ends]
    count = read(out, size, "u32")
    out.step("copy.bulk", reads=(*addresses, out.word(count)), literals=tuple(sites))
    if tracked:
        manner = Manner("u64", Space.SHARED, ordering="release", scope="cta")
        _change(out, None, rest[0], manner, _field(out, count, mbarrier.IN_FLIGHT, -1))


def _generic_address(out: Emitter, operand: ptx.Operand, space: Space) -> Location:
    place = pointee(out, operand, space)
    base = place.base or out.constant(0)
    if WINDOWS[space]:
        base = out.compute("cvt.s64.s32", base)
    return out.compute("add.u64", base, WINDOWS[space] + place.offset)


@lowers("mbarrier")
def barrier_object(out: Emitter, instruction: ptx.Instruction) -> None:
    words = modifiers(instruction, _BARRIER_WORDS)
    action = words[0] if words else ""
    is_wait = action in ("test_wait", "try_wait")
    manner = Manner(
        "u64",
        next((SPACES[word] for word in words if word in SPACES), Space.GENERIC),
        ordering=next((w for w in words if w in ORDERINGS), "acquire" if is_wait else "release"),
        scope=next((word for word in words if word in SCOPES), "cta"),
    )
    if action == "init":
        address, count = operands(instruction, 2)
        both = 1 << mbarrier.PENDING | 1 << mbarrier.EXPECTED
        state = out.compute("mul.wide.u32", read(out, count, "u32"), both)
        place = pointee(out, address, manner.space)
        Access(out, instruction, place, manner, Direction.STORE).store([state])
    elif action in ("arrive", "arrive_drop"):
        _arrive(out, instruction, manner, words)
    elif action in ("expect_tx", "complete_tx"):
        address, count = operands(instruction, 2)
        sign = 1 if action == "expect_tx" else -1
        difference = _field(out, read(out, count, "u32"), mbarrier.IN_FLIGHT, sign)
        _change(out, instruction, address, manner, difference)
    elif is_wait:
        result, address, earlier, *_ = operands(instruction, 3, 4)
        place = pointee(out, address, manner.space)
        (state,) = Access(out, instruction, place, manner, Direction.LOAD).load([None])
        changes = out.compute("xor.b32", state, read(out, earlier, "b32"))
        out.compute("setp.ne.b32", out.compute("and.b32", changes, 1), 0, into=result)
    elif action == "pending_count":
        result, state_ = operands(instruction, 2)
        field = mbarrier.PENDING, mbarrier.COUNT_BITS
        out.compute("bfe.u32", read(out, state_, "b32"), *field, into=result)
    elif action != "inval":
        raise Unsupported(f"{instruction.opcode} does not say what to do")


def _arrive(out: Emitter, instruction: ptx.Instruction, manner: Manner, words: list[str]) -> None:
    result, address, *rest = operands(instruction, 2, 3)
    given = read(out, rest[0], "u32") if rest else out.constant(1)
    arrivals = out.constant(1) if "expect_tx" in words else given
    parts = [_field(out, arrivals, mbarrier.PENDING, -1)]
    if "arrive_drop" in words:
        parts.append(_field(out, arrivals, mbarrier.EXPECTED, -1))
    if "expect_tx" in words:
        parts.append(_field(out, given, mbarrier.IN_FLIGHT, 1))
    difference = functools.reduce(lambda a, b: out.compute("add.u64", a, b), parts)
    out.move(result, _change(out, instruction, address, manner, difference), "b64")


def _field(out: Emitter, count: Location, shift: int, sign: int) -> Location:
    return out.compute("mul.lo.u64", out.compute("cvt.u64.u32", count), sign << shift)


def _change(
    out: Emitter,
    instruction: ptx.Instruction | None,
    address: ptx.Operand,
    manner: Manner,
    difference: Location,
) -> Slot:
    access = Access(out, instruction, pointee(out, address, manner.space), manner, Direction.UPDATE)
    return access.update(mbarrier.UPDATE, access.point(), 0, difference)
