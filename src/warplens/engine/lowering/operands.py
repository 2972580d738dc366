"""Reading an operand, whatever its kind."""

import struct

import numpy as np

from warplens import ptx
from warplens.engine.lowering.emitter import Emitter
from warplens.engine.lowering.specials import special
from warplens.engine.lowering.symbols import address_of
from warplens.engine.semantics import Unsupported
from warplens.engine.steps import Location

_FLOATS = {"f16": "<f2", "f32": "<f4", "f64": "<f8"}


def read(out: Emitter, operand: ptx.Operand, type_: str) -> Location:
    if type(operand) is ptx.Register:
        return out.register(operand, type_)
    if type_ == "pred" and type(operand) is not ptx.Special:
        predicate, negate = out.condition(operand)
        return out.compute("not.pred", predicate) if negate else predicate
    match operand:
        case ptx.Integer(value):
            return out.constant(_float_bits(value, type_) if type_ in ("f32", "f64") else value)
        case ptx.Real(bits, width):
            if type_ in _FLOATS and type_ != f"f{width}":
                number = struct.unpack(
                    "<f" if width == 32 else "<d", bits.to_bytes(width // 8, "little")
                )
                bits = _float_bits(number[0], type_)
            return out.constant(bits)
        case ptx.Special(name):
            return special(out, name)
        case ptx.Symbol():
            return address_of(out, operand)
    raise Unsupported("an operand is of the wrong kind")


def _float_bits(number: float, type_: str) -> int:
    with np.errstate(over="ignore"):
        return int.from_bytes(np.array(number, _FLOATS[type_]).tobytes(), "little")
