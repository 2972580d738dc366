"""A small language over LLVM IR in which a value has one element for each lane.

Lanes that sit out hold garbage, so no operation here traps or yields poison.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from llvmlite import ir as llvm

from .datatypes import TYPES, Type

I1, I32 = llvm.IntType(1), llvm.IntType(32)
# x86's control word for each rounding mode. Loading it is four times as fast as llvm.set.rounding.
MXCSR = {"rn": 0x1FBF, "rm": 0x3FBF, "rp": 0x5FBF, "rz": 0x7FBF}


class Splat(llvm.Constant):  # type: ignore[misc]
    """A vector of one number, in LLVM's short notation: llvmlite would print every element."""

    def __init__(self, type: llvm.VectorType, number: float) -> None:
        self.type, self.constant = type, type.element(number)

    def _get_reference(self) -> str:
        return f"splat ({self.constant})"


@dataclass(frozen=True, eq=False)
class Value:
    """Operators follow the value's type, and take Python numbers as constants of that type."""

    ir: Lanes
    type: Type
    vector: llvm.Value

    def like(self, other: Value | float) -> Value:
        if isinstance(other, Value):
            return other.view(self.type.name)
        return self.ir.constant(self.type.name, other)

    def view(self, type: str) -> Value:
        """The same bits as another type."""
        vector = self.ir.builder.bitcast(self.vector, self.ir.vector_type(type))
        return Value(self.ir, TYPES[type], vector)

    @property
    def unsigned(self) -> Value:
        return self.view(f"u{self.type.bits}")

    @property
    def signed(self) -> Value:
        return self.view(f"s{self.type.bits}")

    def to(self, type: str) -> Value:
        """A cast as in C. A float that an integer cannot hold gives an arbitrary result."""
        source, target, builder = self.type, TYPES[type], self.ir.builder
        if source.is_native_float and not target.is_native_float:
            cast = builder.fptosi if target.is_signed else builder.fptoui
            return Value(
                self.ir, target, self.ir.freeze(cast(self.vector, self.ir.vector_type(type)))
            )
        if source.is_native_float:
            cast = builder.fpext if target.bits > source.bits else builder.fptrunc
        elif target.is_native_float:
            cast = builder.sitofp if source.is_signed else builder.uitofp
        elif target.bits < source.bits:
            cast = builder.trunc
        else:
            cast = builder.sext if source.is_signed else builder.zext
        return Value(self.ir, target, cast(self.vector, self.ir.vector_type(type)))

    def resize(self, bits: int) -> Value:
        return self.to(self.type.resized(bits))

    def field(self, index: int, type: str) -> Value:
        """One of the integers or narrow floats packed in this value, from the low end."""
        bits = TYPES[type].bits
        return (self.unsigned >> index * bits).resize(bits).view(type)

    def bit(self, position: Value | int) -> Value:
        return ~self.ir.equal(self.unsigned >> position & 1, 0)

    @property
    def is_nan(self) -> Value:
        return self._predicate(self.ir.builder.fcmp_unordered("uno", self.vector, self.vector))

    def _predicate(self, vector: llvm.Value) -> Value:
        return Value(self.ir, TYPES["pred"], vector)

    def _apply(self, operation: str, other: Value | float) -> Value:
        emit = getattr(self.ir.builder, "f" * self.type.is_native_float + operation)
        return Value(self.ir, self.type, emit(self.vector, self.like(other).vector))

    def compare(self, relation: str, other: Value | float) -> Value:
        """False where either side is NaN."""
        builder = self.ir.builder
        emit = builder.icmp_signed if self.type.is_signed else builder.icmp_unsigned
        if self.type.is_native_float:
            emit = builder.fcmp_ordered
        return self._predicate(emit(relation, self.vector, self.like(other).vector))

    def _shift(self, operation: str, amount: Value | int) -> Value:
        """As in PTX, a shift by the width or more moves every bit out."""
        last = self.type.bits - 1
        if isinstance(amount, int):
            return self._apply(operation, amount) if amount else self
        amount = amount.unsigned
        if operation == "ashr":
            return self._apply(operation, self.ir.min(amount, last).resize(self.type.bits))
        if amount.type.bits > self.type.bits:
            amount = self.ir.min(amount, last + 1)
        amount = amount.resize(self.type.bits)
        return self.ir.select(amount <= last, self._apply(operation, amount), 0)

    def __lshift__(self, amount: Value | int) -> Value:
        return self._shift("shl", amount)

    def __rshift__(self, amount: Value | int) -> Value:
        return self._shift("ashr" if self.type.is_signed else "lshr", amount)

    def __add__(self, other: Value | float) -> Value:
        return self._apply("add", other)

    def __sub__(self, other: Value | float) -> Value:
        return self._apply("sub", other)

    def __rsub__(self, other: float) -> Value:
        return self.like(other) - self

    def __mul__(self, other: Value | float) -> Value:
        return self._apply("mul", other)

    def __truediv__(self, other: Value | float) -> Value:
        return self._apply("div", other)

    def __rtruediv__(self, other: float) -> Value:
        return self.like(other) / self

    def __and__(self, other: Value | int) -> Value:
        return self._apply("and_", other)

    def __or__(self, other: Value | int) -> Value:
        return self._apply("or_", other)

    def __xor__(self, other: Value | int) -> Value:
        return self._apply("xor", other)

    def __invert__(self) -> Value:
        return self ^ -1

    def __neg__(self) -> Value:
        return (-0.0 if self.type.is_native_float else 0) - self

    def __abs__(self) -> Value:
        if self.type.is_native_float:
            return self.ir.intrinsic("fabs", self)
        return self.ir.intrinsic("abs", self, flag=False)

    def __lt__(self, other: Value | float) -> Value:
        return self.compare("<", other)

    def __le__(self, other: Value | float) -> Value:
        return self.compare("<=", other)

    def __gt__(self, other: Value | float) -> Value:
        return self.compare(">", other)

    def __ge__(self, other: Value | float) -> Value:
        return self.compare(">=", other)


@dataclass(frozen=True)
class Lanes:
    builder: llvm.IRBuilder
    width: int
    active: llvm.Value  # an i32 with a bit for each lane that runs the instruction
    live: llvm.Value  # and for each lane that has not exited

    def from_bits(self, bits: llvm.Value, type: str) -> Value:
        """A value of a PTX type from a vector of integers as wide as it is."""
        return Value(self, TYPES[type], self.builder.bitcast(bits, self.vector_type(type)))

    def to_bits(self, value: Value) -> llvm.Value:
        integers = llvm.VectorType(llvm.IntType(value.type.bits), self.width)
        return self.builder.bitcast(value.vector, integers)

    def vector_type(self, type: str) -> llvm.VectorType:
        floats = {"f32": llvm.FloatType(), "f64": llvm.DoubleType()}
        return llvm.VectorType(floats.get(type) or llvm.IntType(TYPES[type].bits), self.width)

    def constant(self, type: str, number: float) -> Value:
        vector_type = self.vector_type(type)
        if not TYPES[type].is_native_float:
            number = int(number) % (1 << TYPES[type].bits)
        return Value(self, TYPES[type], Splat(vector_type, number))

    def broadcast(self, scalar: llvm.Value, type: str) -> Value:
        blank = self.vector_type(type)(None)
        first = self.builder.insert_element(blank, scalar, I32(0))
        vector = self.builder.shuffle_vector(
            first, blank, self.vector_type("u32")([0] * self.width)
        )
        return Value(self, TYPES[type], vector)

    def of_lane(self, value: Value, lane: llvm.Value) -> Value:
        """What one lane holds, in every lane."""
        return self.broadcast(self.builder.extract_element(value.vector, lane), value.type.name)

    def select(self, condition: Value, yes: Value | float, no: Value | float) -> Value:
        """The result has the type of the first choice that is not a plain number."""
        model = next(choice for choice in (yes, no) if isinstance(choice, Value))
        vector = self.builder.select(
            condition.vector, model.like(yes).vector, model.like(no).vector
        )
        return Value(self, model.type, vector)

    def equal(self, a: Value, b: Value | float) -> Value:
        return a.compare("==", b)

    def min(self, a: Value, b: Value | float) -> Value:
        """Gives `b` where either is NaN, as `max` does."""
        return self.select(a < b, a, b)

    def max(self, a: Value, b: Value | float) -> Value:
        return self.select(a > b, a, b)

    def clamp(self, value: Value, least: float, greatest: float) -> Value:
        return self.min(self.max(value, least), greatest)

    def fma(self, a: Value, b: Value | float, c: Value | float) -> Value:
        return self.intrinsic("fma", a, a.like(b), a.like(c))

    def pack(self, *parts: Value) -> Value:
        """The parts side by side in one word, the first at the low end."""
        bits = parts[0].type.bits
        word, *others = (part.unsigned.resize(bits * len(parts)) for part in parts)
        for index, part in enumerate(others, 1):
            word |= part << index * bits
        return word

    def intrinsic(self, name: str, first: Value, *others: Value, flag: bool | None = None) -> Value:
        """One of LLVM's element-wise intrinsics."""
        arguments = [value.vector for value in (first, *others)]
        if flag is not None:
            arguments.append(I1(flag))
        suffix = f"v{self.width}{first.vector.type.element.intrinsic_name}"
        return Value(self, first.type, self.call(f"{name}.{suffix}", first.vector.type, *arguments))

    def call(self, intrinsic: str, result: llvm.Type, *arguments: llvm.Value) -> Any:
        module, name = self.builder.module, f"llvm.{intrinsic}"
        signature = llvm.FunctionType(result, [argument.type for argument in arguments])
        function = module.globals.get(name) or llvm.Function(module, signature, name)
        return self.builder.call(function, arguments)

    def freeze(self, vector: llvm.Value) -> llvm.Value:
        """Turn poison into some value. llvmlite's builder has no method for it."""
        frozen = llvm.Instruction(self.builder.block, vector.type, "freeze", [vector])
        self.builder._insert(frozen)
        return frozen

    def spill(self, value: llvm.Value) -> llvm.Value:
        """The address of a copy on the stack."""
        with self.builder.goto_block(entry := self.builder.function.entry_basic_block):
            self.builder.position_at_start(entry)
            slot = self.builder.alloca(value.type)
        self.builder.store(value, slot)
        return slot

    def rounding(self, mode: str, operation: Callable[..., Value], *operands: Value) -> Value:
        """Run float operations with the CPU set to round as `mode` says."""
        if mode == "rn":
            return operation(*operands)
        [result] = self._switch_rounding("rn", operation(*self._switch_rounding(mode, *operands)))
        return result

    def _switch_rounding(self, mode: str, *values: Value) -> list[Value]:
        """LLVM would move arithmetic across the switch, so values cross it in opaque memory."""
        slots = [self.spill(value.vector) for value in values]
        signature = llvm.FunctionType(llvm.VoidType(), [slot.type for slot in slots])
        fence = partial(
            self.builder.asm, signature, "", "r," * len(slots) + "~{memory}", slots, True
        )
        fence()
        self.call("x86.sse.ldmxcsr", llvm.VoidType(), self.spill(I32(MXCSR[mode])))
        fence()
        return [replace(v, vector=self.builder.load(s)) for v, s in zip(values, slots, strict=True)]
