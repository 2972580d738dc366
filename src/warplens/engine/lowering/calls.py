"""Calls. Arguments and results pass through the frames of the caller and the callee."""

from collections.abc import Iterable, Sequence

from warplens import ptx
from warplens.engine import services
from warplens.engine._native import Direction, Exit, Space
from warplens.engine.layout import Record
from warplens.engine.lowering.access import Access, Manner
from warplens.engine.lowering.emitter import FRAME_BASE, STACK_TOP, Emitter
from warplens.engine.lowering.operands import read
from warplens.engine.lowering.symbols import Place
from warplens.engine.lowering.table import lowers, modifiers
from warplens.engine.semantics import Unsupported
from warplens.engine.steps import Location

_LEAST_FRAME = 8  # so that endless recursion overflows the stack


def enter_function(out: Emitter) -> None:
    function, routine = out.function, out.routine
    signature = function.signature
    formals = () if function.is_kernel else signature.results + signature.parameters
    own = [v for v in function.variables.values() if v.space in ("local", "param")]
    routine.frame = Record([*formals, *own])
    routine.local_bytes = sum(variable.size for variable in own if variable.space == "local")
    if function.is_kernel:
        return
    routine.frame.size = max(routine.frame.size, _LEAST_FRAME)
    slots = [(routine.frame.offsets[formal.name], formal.size) for formal in formals]
    routine.signature = _table(signature, slots)
    for formal in signature.parameters:
        if formal.space == "reg":
            _fetch(out, ptx.Register(formal.name), formal, routine.frame.offsets[formal.name])


def leave_function(out: Emitter) -> None:
    function, routine = out.function, out.routine
    if function.is_kernel:
        out.segment.exit = Exit.RETIRE
        return
    for formal in function.signature.results:
        if formal.space == "reg":
            _put(out, ptx.Register(formal.name), formal, routine.frame.offsets[formal.name])
    out.segment.exit = Exit.RETURN


def start_stack(out: Emitter) -> None:
    """Written last, when the frame's size is known, at the head of a kernel."""
    out.move(FRAME_BASE, out.constant(0), "u32")
    out.move(STACK_TOP, out.constant(out.routine.frame.size), "u32")


@lowers("call", ends_segment=True)
def call(out: Emitter, instruction: ptx.Instruction) -> None:
    modifiers(instruction, ("uni",))
    rest = list(instruction.operands)
    results = _take_list(rest)
    callee = rest.pop(0) if rest else None
    arguments = _take_list(rest)
    pointer: Location | None = None
    match callee, rest:
        case ptx.Symbol(name), []:
            signature, names = _direct_callee(out, name), [name]
        case ptx.Register(), [ptx.Symbol(name)]:
            signature, names = _indirect_callees(out, name)
            pointer = out.vector(read(out, callee, "u64"), 64)
        case _:
            raise Unsupported("a call needs a function, or a pointer and a prototype")
    if (len(results), len(arguments)) != (len(signature.results), len(signature.parameters)):
        raise Unsupported(f"the call does not match the declaration of {name}")

    formals = signature.results + signature.parameters
    pairs = zip((*results, *arguments), formals, strict=True)
    slots = [_slot(out, index, *pair) for index, pair in enumerate(pairs)]
    passed = zip(arguments, signature.parameters, slots[len(results) :], strict=True)
    for argument, formal, (offset, _) in passed:
        if not _is_in_frame(out, argument):
            _put(out, argument, formal, offset)

    routines = [out.unit.routine(name) for name in names]
    out.routine.callees.update(routines)
    out.routine.makes_calls = True
    segment = out.end(Exit.CALL)
    segment.operand, segment.rejoin = pointer, segment.next
    segment.target = None if pointer else routines[0].index
    segment.signature = _table(signature, slots)
    for result, formal, (offset, _) in zip(results, signature.results, slots, strict=False):
        if not _is_in_frame(out, result):
            _fetch(out, result, formal, offset)


def _take_list(operands: list[ptx.Operand]) -> tuple[ptx.Operand, ...]:
    if operands and type(group := operands[0]) is ptx.Group:
        del operands[0]
        return group.items
    return ()


def _direct_callee(out: Emitter, name: str) -> ptx.Signature:
    module = out.unit.module
    if name not in module.signatures:
        raise Unsupported(f"{name} is not declared")
    if name in module.kernels:
        raise Unsupported(f"{name} is a kernel, and cannot be called")
    if name not in module.functions:
        services.check_declaration(name, module.signatures[name])
    return module.signatures[name]


def _indirect_callees(out: Emitter, name: str) -> tuple[ptx.Signature, list[str]]:
    function, module = out.function, out.unit.module
    listed = function.targets.get(name, ())
    if name in module.variables:
        listed = tuple(entry.symbol.name for entry in module.variables[name].relocations)
    if listed:
        signatures = [_direct_callee(out, target) for target in listed]
        return signatures[0], list(listed)
    if name not in function.prototypes:
        raise Unsupported(f"{name} is neither a prototype nor a list of functions")
    return function.prototypes[name], ptx.candidates(module, function.prototypes[name])


def _table(signature: ptx.Signature, slots: Iterable[Sequence[int]]) -> list[int]:
    return [len(signature.results), len(signature.parameters), *(n for s in slots for n in s)]


def _is_in_frame(out: Emitter, operand: ptx.Operand) -> bool:
    return type(operand) is ptx.Symbol and operand.name in out.routine.frame.offsets


def _slot(out: Emitter, index: int, operand: ptx.Operand, formal: ptx.Variable) -> tuple[int, int]:
    """The offset and size of what holds an argument or a result in the caller's frame."""
    frame = out.routine.frame
    if type(operand) is ptx.Symbol and _is_in_frame(out, operand):
        return frame.offsets[operand.name], frame.sizes[operand.name]
    kind, shared = (index, formal.size, formal.align), out.routine.passing  # by all its calls
    if kind not in shared:
        shared[kind] = frame.add(formal.size, formal.align)
    return shared[kind], formal.size


def _access(out: Emitter, formal: ptx.Variable, offset: int, direction: Direction) -> Access:
    place = Place(Space.LOCAL, FRAME_BASE, offset)
    return Access(
        out, None, place, Manner("u8" if formal.type == "pred" else formal.type), direction
    )


def _put(out: Emitter, operand: ptx.Operand, formal: ptx.Variable, offset: int) -> None:
    value = read(out, operand, formal.type)
    if formal.type == "pred":
        value = out.compute("selp.u16", 1, 0, value)
    _access(out, formal, offset, Direction.STORE).store([value])


def _fetch(out: Emitter, operand: ptx.Operand, formal: ptx.Variable, offset: int) -> None:
    access = _access(out, formal, offset, Direction.LOAD)
    if formal.type == "pred":
        (value,) = access.load([out.slot(None, "u16")])
        out.compute("setp.ne.u16", value, 0, into=operand)
    else:
        access.load([operand])
