"""A warp's registers, as compiled code sees them: values that reach memory only if they must."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from llvmlite import ir as llvm

from warplens.engine import _native
from warplens.engine.codegen import BYTES, HANDLER, I1, I8, I32, LANES, Builder
from warplens.engine.jit.recipes import Action, Place, Recipe
from warplens.engine.steps import MAY_FAULT

EVERY_LANE = I32(-1)
_CALLED = llvm.FunctionType(I8, HANDLER.args)


class Affine(NamedTuple):
    """64-bit values that are `base + scale * index`, as most addresses are."""

    index: llvm.Value
    """32 bits for each lane."""
    is_signed: bool
    scale: int
    base: llvm.Value


@dataclass
class _Held:
    value: llvm.Value
    is_stored: bool
    affine: Affine | None = None


class Frame:
    def __init__(
        self, out: Builder, recipe: Recipe, active: llvm.Value, failure: llvm.Block
    ) -> None:
        self.out, self.active = out, active
        self.lanes = active
        """Those that the step in hand is for."""
        self.table, self.registers, self.uniforms, _, self.warp = out.function.args
        self._held: dict[int, _Held] = {}
        self._helpers = {handler: slot for slot, handler in enumerate(recipe.handlers, 1)}
        self._failure = failure

    @property
    def is_whole(self) -> bool:
        return self.lanes is EVERY_LANE

    def scalar(self, uniform: Place, bits: int) -> llvm.Value:
        if uniform.constant is not None:
            return llvm.IntType(bits)(uniform.constant % (1 << min(bits, 64)))
        return self.out.read(self.uniform(uniform), llvm.IntType(bits))

    def uniform(self, place: Place) -> llvm.Value:
        return self.out.at(self.uniforms, place.offset - _native.UNIFORM)

    def get(self, place: Place) -> llvm.Value:
        """A predicate is a vector too."""
        if place.offset not in self._held:
            self._held[place.offset] = _Held(self.stored(place), True)
        return self._held[place.offset].value

    def affine(self, place: Place) -> Affine | None:
        held = self._held.get(place.offset) if place.bits else None
        return held.affine if held else None

    def mask(self, predicate: Place) -> llvm.Value:
        if not predicate.bits:
            return self.scalar(predicate, 32)
        return self.out.bitcast(self.get(predicate), I32)

    def set(self, place: Place, value: llvm.Value, affine: Affine | None = None) -> None:
        if self.lanes is not self.active:
            value, affine = self._blend(self.lanes, value, self.get(place)), None
        self._held[place.offset] = _Held(value, False, affine)

    def stored(self, place: Place) -> llvm.Value:
        out, address = self.out, self.out.at(self.registers, place.offset)
        if place.bits == 1:
            return out.bitcast(out.read(address, I32), llvm.VectorType(I1, LANES))
        return out.read(address, llvm.VectorType(llvm.IntType(place.bits), LANES))

    def flush(self, place: Place) -> None:
        if (held := self._held.get(place.offset)) and place.bits and not held.is_stored:
            self.store(place, held.value)
            held.is_stored = True

    def spill(self, place: Place) -> None:
        """As `flush`, on a side path."""
        if (held := self._held.get(place.offset)) and place.bits and not held.is_stored:
            self.store(place, self._expanded(held.affine) if held.affine else held.value)

    def forget(self, place: Place) -> None:
        self._held.pop(place.offset, None)

    def store(self, place: Place, value: llvm.Value) -> None:
        """Other paths of the warp keep their values in the inactive lanes."""
        out, address = self.out, self.out.at(self.registers, place.offset)
        if not place.is_local and self.active is not EVERY_LANE:
            # Without `volatile`, LLVM makes this a masked store, which is three times slower.
            old = self.stored(place) if place.bits == 1 else out.read_volatile(address, value.type)
            value = self._blend(self.active, value, old)
        out.write(out.bitcast(value, I32) if place.bits == 1 else value, address)

    def call(self, action: Action) -> None:
        """Its handler in the first tier. What it reads must be in memory."""
        out, module = self.out, self.out.module
        words = [place.offset for place in action.writes + action.reads] + list(action.literals)
        array = llvm.ArrayType(I32, len(words))
        operands = llvm.GlobalVariable(module, array, module.get_unique_name("operands"))
        operands.initializer, operands.global_constant = array(list(map(I32, words))), True
        operands.linkage, operands.align = "private", 8
        entry = out.at(self.table, 8 * self._helpers[action.handler])
        lanes = EVERY_LANE if action.spare else self.lanes
        arguments = out.bitcast(operands, BYTES), self.registers, self.uniforms, lanes, self.warp
        status = out.call(out.read(entry, _CALLED.as_pointer()), arguments)
        if isinstance(action.handler, str) and action.handler.startswith(MAY_FAULT):
            onward = out.append_basic_block()
            out.usually(out.icmp_unsigned("!=", status, I8(0)), onward, self._failure)
            out.position_at_end(onward)

    def _blend(self, lanes: llvm.Value, new: llvm.Value, old: llvm.Value) -> llvm.Value:
        out = self.out
        if new.type.element != I1:
            return out.select(out.lane_mask(lanes, new.type), new, old)
        before, after = out.bitcast(old, I32), out.bitcast(new, I32)
        return out.bitcast(out.xor(before, out.and_(out.xor(before, after), lanes)), new.type)

    def _expanded(self, affine: Affine) -> llvm.Value:
        out, (index, is_signed, scale, base) = self.out, affine
        wide = out.resize(index, 64, is_signed)
        return out.add(out.mul(wide, out.splat(base.type(scale))), out.splat(base))
