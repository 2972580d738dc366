"""Where a name or an address operand points."""

from typing import NamedTuple

from warplens import ptx
from warplens.engine import _native, uniforms
from warplens.engine._native import Space
from warplens.engine.lowering.emitter import FRAME_BASE, Emitter
from warplens.engine.semantics import Unsupported
from warplens.engine.steps import Location, Slot

WINDOWS = {
    Space.GENERIC: 0,
    Space.GLOBAL: 0,
    Space.SHARED: _native.SHARED_WINDOW,
    Space.LOCAL: _native.LOCAL_WINDOW,
    Space.CONSTANT: _native.ARENA_BASE,
    Space.PARAMETER: _native.PARAMETER_WINDOW,
}
"""What turns an address of each space into a generic one."""

SPACES = {
    "global": Space.GLOBAL,
    "shared": Space.SHARED,
    "shared::cta": Space.SHARED,
    "shared::cluster": Space.SHARED,
    "local": Space.LOCAL,
    "const": Space.CONSTANT,
    "param": Space.PARAMETER,
    "param::entry": Space.PARAMETER,
    "param::func": Space.PARAMETER,
}


class Place(NamedTuple):
    """An address within a state space. A base, if there is one, has 32 bits in a window."""

    space: Space
    base: Location | None
    offset: int


def locate(out: Emitter, name: str) -> Place:
    unit, is_kernel = out.unit, out.function.is_kernel
    if name in out.routine.frame.offsets:
        return Place(
            Space.LOCAL, None if is_kernel else FRAME_BASE, out.routine.frame.offsets[name]
        )
    if is_kernel and name in unit.parameters.offsets:
        return Place(Space.PARAMETER, None, uniforms.PARAMETERS + unit.parameters.offsets[name])
    if name in unit.module.signatures:
        return Place(Space.GLOBAL, None, unit.symbols.function_address(name))

    variable = out.function.variables.get(name) or unit.module.variables.get(name)
    if variable is None:
        raise Unsupported(f"{name} is not declared")
    if variable.space == "shared" and not variable.size:
        return Place(Space.SHARED, uniforms.HEADER[uniforms.DYNAMIC_SHARED], 0)
    if variable.space == "shared":
        return Place(Space.SHARED, None, unit.shared.address(variable))
    if variable.space not in ("global", "const"):
        raise Unsupported(f"{name} is a .{variable.space} variable, which is not supported")
    if variable.linkage == "extern":
        raise Unsupported(f"{name} is declared but defined nowhere")
    space = SPACES[variable.space]
    return Place(space, None, unit.symbols.address(variable) - WINDOWS[space])


def address_of(out: Emitter, symbol: ptx.Symbol) -> Location:
    """As a value of 64 bits."""
    space, base, offset = locate(out, symbol.name)
    offset += symbol.offset + WINDOWS[space] * symbol.generic
    if base is None:
        return out.constant(offset)
    return out.compute("mad.wide.u32", base, 1, offset)


def pointee(out: Emitter, operand: ptx.Operand, space: Space) -> Place:
    """Where `[...]` points, in an instruction that names `space`."""
    match operand:
        case ptx.Address(ptx.Symbol() as symbol, offset, ()):
            place = locate(out, symbol.name)
            is_argument = space is Space.PARAMETER and place.space is Space.LOCAL
            if space not in (place.space, Space.GENERIC) and not is_argument:
                raise Unsupported(f"{symbol.name} is not in {space.name.lower()} memory")
            return place._replace(offset=place.offset + symbol.offset + offset)
        case ptx.Address(ptx.Register() as register, offset, ()):
            if space is Space.PARAMETER and not out.function.is_kernel:
                space = Space.LOCAL  # which is where a function's parameters are
            base = out.register(register, "b32" if WINDOWS[space] else "b64")
            if type(base) is Slot and base.bits > 64:
                raise Unsupported(f"{register.name} is too wide for an address")
            return Place(space, base, offset)
        case ptx.Address(None, offset, ()):
            return Place(space, None, offset)
    raise Unsupported("an address in brackets is needed")
