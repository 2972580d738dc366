"""Loads, stores, atomics, fences and instructions on addresses."""

from itertools import takewhile

from warplens import ptx
from warplens.engine import _native, uniforms
from warplens.engine._native import Direction, Space
from warplens.engine.lowering.access import (
    ORDERINGS,
    SCOPES,
    Access,
    Manner,
    add_site,
    literals,
    manner_of,
)
from warplens.engine.lowering.emitter import STACK_TOP, Emitter, flatten
from warplens.engine.lowering.operands import read
from warplens.engine.lowering.symbols import SPACES, WINDOWS, Place, pointee
from warplens.engine.lowering.table import lowers, modifiers, operands
from warplens.engine.semantics import Unsupported, atomic_update
from warplens.engine.steps import Location, Slot, Step, Uniform

_MEMBAR_SCOPES = {"cta": "cta", "gl": "gpu", "sys": "sys"}
_STACK_ALIGNMENT = 8


def _plain_manner(instruction: ptx.Instruction) -> Manner:
    manner = manner_of(instruction.opcode)
    if manner.others:
        mnemonic = instruction.opcode.partition(".")[0]
        raise Unsupported(f"{mnemonic} does not support .{manner.others[0]}")
    return manner


def _elements(operand: ptx.Operand, manner: Manner) -> tuple[ptx.Operand, ...]:
    elements = flatten(operand)
    if len(elements) != manner.count:
        raise Unsupported(f"an operand has {len(elements)} elements, not {manner.count}")
    return elements


@lowers("ld", "ldu")
def load(out: Emitter, instruction: ptx.Instruction) -> None:
    manner = _plain_manner(instruction)
    results, address, *_ = operands(instruction, 2, 3)
    targets, place = _elements(results, manner), pointee(out, address, manner.space)
    if values := _block_wide(out, place, manner):
        for target, value in zip(targets, values, strict=True):
            out.move(target, value, manner.type)
        return
    unread = takewhile(lambda target: out.is_unread(target, instruction.injected), targets[:0:-1])
    unused_tail = len(list(unread)) * manner.bits // 8
    Access(out, instruction, place, manner, Direction.LOAD, unused_tail).load(targets)


def _block_wide(out: Emitter, place: Place, manner: Manner) -> list[Uniform]:
    """The elements, if the load is of an argument or a constant at a fixed and valid address."""
    unit, element = out.unit, manner.bits // 8
    if place.base is not None or place.offset % manner.size:
        return []
    if place.space is Space.PARAMETER:
        if not 0 <= place.offset - uniforms.PARAMETERS <= unit.parameters.size - manner.size:
            return []
        start = unit.uniforms.parameter(place.offset)
    elif place.space is Space.CONSTANT:
        pointer = unit.symbols.host_pointer(WINDOWS[place.space] + place.offset, manner.size)
        if pointer is None:
            return []
        start = unit.uniforms.copy_of(pointer, manner.size)
    else:
        return []
    return [Uniform(start.offset + index * element) for index in range(manner.count)]


@lowers("st")
def store(out: Emitter, instruction: ptx.Instruction) -> None:
    manner = _plain_manner(instruction)
    address, data, *_ = operands(instruction, 2, 3)
    values = [read(out, element, manner.type) for element in _elements(data, manner)]
    place = pointee(out, address, manner.space)
    Access(out, instruction, place, manner, Direction.STORE).store(values)


@lowers("atom", "red")
def update(out: Emitter, instruction: ptx.Instruction) -> None:
    manner, sense = manner_of(instruction.opcode), atomic_update(instruction.opcode)
    has_result, inputs = instruction.opcode.startswith("atom"), len(sense.sources) - 1
    given = operands(instruction, has_result + 1 + inputs, has_result + 2 + inputs)
    address, *sources = given[has_result : has_result + 1 + inputs]
    columns = [[read(out, e, manner.type) for e in _elements(s, manner)] for s in sources]

    place = pointee(out, address, manner.space)
    is_sum = manner.others == ("add",) and manner.type in ("u32", "s32", "u64")
    is_uniform = place.space is Space.GLOBAL and not isinstance(place.base, Slot)
    if is_sum and is_uniform and (not has_result or out.is_unread(given[0])):
        _sum(out, instruction, place, manner, columns[0][0])
        return

    access = Access(out, instruction, place, manner, Direction.UPDATE)
    pointers = access.point()
    olds = [
        access.update(instruction.opcode, pointers, index * manner.bits // 8, *values)
        for index, values in enumerate(zip(*columns, strict=True))
    ]
    access.watch(olds[0])
    if has_result:
        for target, old in zip(_elements(given[0], manner), olds, strict=True):
            out.move(target, old, manner.type)
    out.count_flops(sense.flops * manner.count)


def _sum(
    out: Emitter, instruction: ptx.Instruction, place: Place, manner: Manner, amount: Location
) -> None:
    """Adds integers to one address, with one atomic for the warp or, for a tally, the block."""
    site = add_site(out, manner, place.space, Direction.UPDATE)
    base, rest = place.base or out.constant(0), literals(out.unit.new_shape(), site, place)
    given = instruction.operands[-1]
    if instruction.is_tally and isinstance(given, ptx.Integer) and abs(given.value) < 1 << 31:
        subtotal = out.unit.uniforms.reserve()
        out.step("tally", reads=(subtotal,), literals=(given.value,))
        out.unit.uniforms.epilogue.append(Step("sum.subtotal", (), (base, subtotal), rest))
    else:
        amount = out.vector(amount, manner.bits) if isinstance(amount, Slot) else amount
        out.step(f"sum.{manner.bits}", (), (base, amount), rest)


@lowers("membar")
def memory_barrier(out: Emitter, instruction: ptx.Instruction) -> None:
    words = modifiers(instruction, _MEMBAR_SCOPES)
    scope = _MEMBAR_SCOPES[words[0]] if words else "gpu"
    _fence(out, "sc", scope)


@lowers("fence")
def fence(out: Emitter, instruction: ptx.Instruction) -> None:
    # All proxies are one here, so a fence between them is an ordinary one.
    proxies = ("proxy", "alias", "async", "mbarrier_init", *SPACES)
    words = modifiers(instruction, (*ORDERINGS, *SCOPES, *proxies))
    ordering = next((word for word in words if word in ORDERINGS), "acq_rel")
    scope = next((word for word in words if word in SCOPES), "gpu")
    _fence(out, ordering, scope)


def _fence(out: Emitter, ordering: str, scope: str) -> None:
    out.step("fence", literals=(ORDERINGS.index(ordering), SCOPES.index(scope), out.pc is None))


def _named_space(instruction: ptx.Instruction, *others: str) -> Space:
    spaces = [SPACES[word] for word in modifiers(instruction, (*SPACES, *others)) if word in SPACES]
    if len(spaces) != 1:
        raise Unsupported(f"{instruction.opcode} must name one state space")
    return spaces[0]


@lowers("cvta")
def convert_address(out: Emitter, instruction: ptx.Instruction) -> None:
    window = WINDOWS[_named_space(instruction, "to", "u64")]
    target, source = operands(instruction, 2)
    address = read(out, source, "u64")
    if window:
        out.compute(
            "sub.u64" if ".to." in instruction.opcode else "add.u64", address, window, into=target
        )
    else:
        out.move(target, address, "u64")


@lowers("isspacep")
def is_in_space(out: Emitter, instruction: ptx.Instruction) -> None:
    space = _named_space(instruction)
    target, source = operands(instruction, 2)
    address = read(out, source, "u64")

    def within(space: Space) -> Location:
        size = _native.CONSTANT_SIZE if space is Space.CONSTANT else _native.WINDOW_SIZE
        return out.compute("setp.lt.u64", out.compute("sub.u64", address, WINDOWS[space]), size)

    if space is Space.GLOBAL:  # which, as on a GPU, takes in constants and parameters
        elsewhere = out.compute("or.pred", within(Space.SHARED), within(Space.LOCAL))
        out.compute("not.pred", elsewhere, into=target)
    else:
        out.move(target, within(space), "pred")


@lowers("alloca")
def allocate_on_stack(out: Emitter, instruction: ptx.Instruction) -> None:
    modifiers(instruction, ("u32", "u64"))
    target, size, *rest = operands(instruction, 2, 3)
    alignment = rest[0].value if rest and type(rest[0]) is ptx.Integer else _STACK_ALIGNMENT
    start = out.compute("and.b32", out.compute("add.u32", STACK_TOP, alignment - 1), -alignment)
    out.compute("add.u32", start, read(out, size, "u32"), into=STACK_TOP)
    out.move(target, start, "u32")
    out.routine.grows_stack = True


@lowers("stacksave")
def save_stack(out: Emitter, instruction: ptx.Instruction) -> None:
    modifiers(instruction, ("u32", "u64"))
    out.move(operands(instruction, 1)[0], STACK_TOP, "u32")


@lowers("stackrestore")
def restore_stack(out: Emitter, instruction: ptx.Instruction) -> None:
    modifiers(instruction, ("u32", "u64"))
    out.move(STACK_TOP, read(out, operands(instruction, 1)[0], "u32"), "u32")


@lowers("prefetch", "prefetchu", "applypriority", "discard", "pmevent", "griddepcontrol")
def hint(out: Emitter, instruction: ptx.Instruction) -> None:
    """These steer caches and overlap between launches, and change no result."""


@lowers("createpolicy")
def create_cache_policy(out: Emitter, instruction: ptx.Instruction) -> None:
    out.move(operands(instruction, 1, 4)[0], out.constant(0), "b64")  # it is opaque, and a hint
