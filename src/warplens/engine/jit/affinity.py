"""Recognises the arithmetic that turns an index into an address."""

from llvmlite import ir as llvm

from warplens.engine.codegen import I64
from warplens.engine.jit.frame import Affine, Frame
from warplens.engine.jit.recipes import Place

_WIDENINGS = {
    **dict.fromkeys(["mul.wide.s32", "mad.wide.s32", "cvt.s64.s32"], True),
    **dict.fromkeys(["mul.wide.u32", "mad.wide.u32", "cvt.u64.u32"], False),
}
_LARGEST_SCALE = 1 << 30


def affine_result(frame: Frame, opcode: str, sources: tuple[Place, ...]) -> Affine | None:
    if opcode in _WIDENINGS:
        index, *others = sources
        scale = others[0].constant if others else 1
        if index.bits != 32 or any(each.bits for each in others) or not _is_scale(scale):
            return None
        base = frame.scalar(others[1], 64) if others[1:] else I64(0)
        return Affine(frame.get(index), _WIDENINGS[opcode], scale or 0, base)
    varying = [each for each in sources if each.bits]
    if len(varying) != 1 or not (known := frame.affine(varying[0])):
        return None
    other = next((each for each in sources if not each.bits), None)
    if opcode in ("add.s64", "add.u64") and other:
        return known._replace(base=frame.out.add(known.base, frame.scalar(other, 64)))
    if opcode == "shl.b64" and other is sources[1] and other.constant in range(32):
        return _shifted(frame.out, known, other.constant or 0)
    return known if opcode in ("mov.b64", "mov.u64") else None


def _shifted(out: llvm.IRBuilder, known: Affine, by: int) -> Affine | None:
    shifted = known._replace(scale=known.scale << by, base=out.shl(known.base, I64(by)))
    return shifted if _is_scale(shifted.scale) else None


def _is_scale(number: int | None) -> bool:
    return number is not None and 0 < number <= _LARGEST_SCALE
