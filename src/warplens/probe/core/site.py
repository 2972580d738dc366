"""A place where probe code goes, and what that code can read and change there."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from warplens import ptx
from warplens.probe.core.arithmetic import binary, compare, convert, is_float, reinterpret, unary
from warplens.probe.core.code import Code, Scope, Variable, move
from warplens.probe.core.errors import Mistake
from warplens.probe.core.inspection import HALVES, Instruction, Kernel, Operand, Where
from warplens.probe.core.ir import Number, Type, Value
from warplens.ptx import matrices
from warplens.ptx.lexicon import TYPE_SIZES

if TYPE_CHECKING:
    from warplens.probe.core.layout import Layout
    from warplens.probe.core.outbox import Outbox

_VALUE_TYPES: dict[str, Type] = {"pred": "pred", "f32": "f32", "f64": "f64", "u64": "u64"}
FLOAT_BITS = {"f16": 16, "bf16": 16, "f32": 32, "f64": 64}
_PLAIN_ACCESSES = ("ld", "ldu", "st", "atom", "red")


def _as_bits(operand: Operand) -> Operand:
    is_number = operand.kind == "register" and 1 < operand.bits <= 64
    return replace(operand, type=f"u{operand.bits}") if is_number else operand


class Place:
    """The code around one instruction, which all its sites share."""

    def __init__(self) -> None:
        self.before, self.after = Scope(None), Scope(None)
        self.capture = Scope(None)
        """Saves, just ahead of the instruction, what the code after it wants to know."""
        self.skip: Variable | None = None
        self.setup = Scope(None)
        self.is_in_call = False
        """Whether the instruction passes an argument or a result."""


@dataclass(frozen=True)
class Site:
    code: Code
    layout: Layout
    kernel: Kernel
    where: Where
    instruction: Instruction
    """For the entry of a kernel, a function, a block or a segment, its first."""
    place: Place
    outboxes: dict[Hashable, Outbox] = field(default_factory=dict)
    """The function's, by stream."""
    may_hold_records: bool = False
    """Whether they will be emptied after this site."""

    @cached_property
    def id(self) -> int:
        """Its index in `Layout.sites`."""
        return self.layout.site_id(self.where, self.instruction)

    @property
    def segment(self) -> list[Instruction]:
        """The instructions around it that the same lanes run."""
        return next(s for s in self.instruction.block.segments if self.instruction.pc <= s[-1].pc)

    @contextlib.contextmanager
    def _ahead_of_instruction(self) -> Iterator[None]:
        """An instruction can overwrite its own sources, and even its guard."""
        is_after = self.where is Where.AFTER
        with self.code.at(self.place.capture) if is_after else contextlib.nullcontext():
            yield

    @property
    def guard(self) -> Value:
        """Whether the instruction takes effect in this lane."""
        guard = self.instruction.syntax.guard
        if guard is None:
            return self.code.lift(True)
        return self.read(self.instruction.block.function.operand(guard))

    def keep_guard(self) -> None:
        """For later in the block, by when the guard's register may hold something else."""
        guard = self.guard
        self.code.once(("guard", self.instruction), lambda: guard)

    def kept_guard(self, earlier: Instruction) -> Value:
        return self.code.entry.known["guard", earlier]

    def register(self, name: str) -> Operand:
        """Any register of the function. Reading it gives its value at this site."""
        function = self.instruction.block.function
        if name not in function.syntax.registers:
            raise Mistake(f"{function.name} has no register {name}")
        return function.operand(ptx.Register(name), is_result=True)

    def read(self, operand: Operand) -> Value:
        """A source as the instruction sees it; a result as it is now. `[a]` gives the address."""
        with contextlib.nullcontext() if operand.is_result else self._ahead_of_instruction():
            return self._read(operand)

    def _read(self, operand: Operand) -> Value:
        code = self.code
        match operand.syntax:
            case ptx.Integer(value):
                return code.lift(value)
            case ptx.Real(_, width) as real:
                return Value(real, "f32" if width == 32 else "f64")
            case ptx.Negated(register):
                return code.fetch("not.pred", "pred", register, effect="none")
            case ptx.Address(base, offset):
                start: Number = 0
                if base:
                    start = self._read(self.instruction.block.function.operand(base, "u64"))
                address = binary(code, "+", start, offset) if offset else start
                # An address of 32 bits wraps around as such.
                is_narrow = isinstance(start, Value) and start.type == "u32"
                return convert(code, convert(code, address, "u32") if is_narrow else address, "s64")
            case ptx.Symbol(name) if not self.layout.has_address(self.instruction, name):
                raise Mistake(f"{operand.text} has no value")
        if operand.bits > 64:
            raise Mistake(f"{operand.text} has {operand.bits} bits, and a probe's values have 64")
        if operand.type in HALVES:
            return self._widened(operand.syntax, operand.type)
        type_ = _VALUE_TYPES.get(operand.type) or ("s64" if operand.type[0] == "s" else "u32")
        if operand.type in _VALUE_TYPES or operand.type in ("u32", "s64"):
            return code.fetch(move(type_), type_, operand.syntax, effect="none")
        source = operand.syntax
        if operand.bits == 16:  # it may be declared as a half, which cvt would refuse
            source = code.register("b16")
            code.emit("mov.b16", source, operand.syntax, effect="none")
        return code.fetch(f"cvt.{type_}.{operand.type}", type_, source, effect="none")

    def _widened(self, half: ptx.Operand, type_: str) -> Value:
        """`cvt` from `bf16` would need sm_90, but that type is just the top of an `f32`."""
        code, bits = self.code, self.code.register("b16")
        code.emit("mov.b16", bits, half, effect="none")
        if type_ == "f16":
            return code.compute("cvt.f32.f16", "f32", bits)
        return code.compute("shl.b32", "f32", code.compute("cvt.u32.u16", "u32", bits), 16)

    def write(self, operand: Operand, number: Number) -> None:
        """Changes a register for good. The value is converted to the register's type."""
        code, register = self.code, operand.syntax
        if not isinstance(register, ptx.Register) or operand.bits > 64:
            raise Mistake(f"{operand.text} cannot be written: it is no register of up to 64 bits")
        if operand.type in HALVES:
            half, single = code.register("b16"), convert(code, number, "f32")
            code.emit(f"cvt.rn.{operand.type}.f32", half, single, effect="none")
            code.emit("mov.b16", register, half)
            return
        type_ = _VALUE_TYPES.get(operand.type) or ("u64" if operand.bits == 64 else "u32")
        value = convert(code, number, type_)
        if operand.bits in (8, 16):
            narrow = code.register("b16")
            code.emit("cvt.u16.u32", narrow, value, effect="none")
            code.emit("mov.b16" if operand.bits == 16 else "cvt.u8.u16", register, narrow)
        else:
            code.emit(move(type_), register, value)

    def read_bits(self, operand: Operand) -> Value:
        value = self.read(_as_bits(operand))
        if is_float(value.type):
            return reinterpret(self.code, value, "u32" if value.type == "f32" else "u64")
        return value

    def read_floats(self, operand: Operand, type_: str) -> list[Value]:
        """The floats that are packed in it, from the low end, whatever the instruction's type."""
        code, width = self.code, FLOAT_BITS[type_]
        size = operand.bits
        if isinstance(operand.syntax, ptx.Integer) and self.instruction.types:  # it has no width
            size = replace(operand, type=self.instruction.types[-1]).bits
        if size < width:
            raise Mistake(f"{operand.text} has {size} bits, too few for an {type_}")
        bits, floats = self.read_bits(operand), []
        for shift in range(0, size, width):
            part = binary(code, ">>", bits, shift) if shift else bits
            if type_ in HALVES:
                half = code.register("b16")
                code.emit("cvt.u16.u32", half, convert(code, part, "u32"), effect="none")
                floats.append(self._widened(half, type_))
            else:
                floats.append(reinterpret(code, part, "f32" if width == 32 else "f64"))
        return floats

    def write_bits(self, operand: Operand, bits: Number) -> None:
        self.write(_as_bits(operand), bits)

    def skip(self) -> None:
        """The lanes that come here do not carry out the instruction, as if its guard were false."""
        code, place = self.code, self.place
        if self.where is not Where.BEFORE:
            raise Mistake("only code that runs before an instruction can skip it")
        if place.is_in_call:
            raise Mistake(f"`{self.instruction.text}` is part of a call, and cannot be skipped")
        if place.skip is None:
            place.skip = code.variable("pred")
            with code.at(place.setup):
                code.store(place.skip, code.lift(False))
        code.store(place.skip, code.lift(True))

    def sync_block(self) -> None:
        """Unlike `bar.sync`, this lets a warp's lanes arrive apart."""
        self.code.barriers += 1
        self.code.emit("barrier.sync", self.layout.barrier(self.kernel), effect="warp")

    @cached_property
    def accesses(self) -> list[Access]:
        """What the instruction does to memory. A copy reads, and then writes."""
        instruction = self.instruction
        if "tensor" in instruction.modifiers:  # only its opaque map knows where, and how much
            return []
        addresses = [operand for operand in instruction.operands if operand.kind == "address"]
        pairs = list(zip(addresses, instruction.spaces, strict=False))
        if len(pairs) == 2:
            return [Access(self, *pairs[1], True, False), Access(self, *pairs[0], False, True)]
        classes, words = instruction.classes, set(instruction.modifiers)
        if matrices.moves_tile(instruction.opcode):
            turns = range(instruction.tile.turns if instruction.tile else 0)
            loads = "load" in classes
            return [Access(self, *pair, loads, not loads, turn) for pair in pairs for turn in turns]
        if instruction.name in ("mbarrier", "cp"):
            if "inval" in words or (instruction.name == "cp" and "noinc" not in words):
                return []
            reads, writes = "init" not in words, not words & {"test_wait", "try_wait"}
        else:
            reads, writes = "store" not in classes, "load" not in classes
        return [Access(self, address, space, reads, writes) for address, space in pairs]


@dataclass(frozen=True)
class Access:
    site: Site
    operand: Operand
    space: str
    """As the instruction names it, so perhaps `generic`."""
    reads: bool
    writes: bool
    turn: int = 0
    """Lanes move a large matrix in two turns, which are one request."""

    @property
    def size(self) -> Number:
        """In bytes, for each lane. It is static for all but a bulk copy."""
        instruction = self.site.instruction
        is_copy = instruction.name == "cp" and "mbarrier" not in instruction.modifiers
        if is_copy or "bulk" in instruction.modifiers:
            size = instruction.operands[2 if is_copy else 1]
            return (
                size.syntax.value if isinstance(size.syntax, ptx.Integer) else self.site.read(size)
            )
        if instruction.tile:
            return instruction.tile.piece_bytes
        count = next((int(w[1:]) for w in instruction.modifiers if w in ("v2", "v4", "v8")), 1)
        return count * TYPE_SIZES[instruction.types[-1]]

    @property
    def address(self) -> Value:
        """Within `space`. It means nothing in lanes where the access is not `active`."""
        if self.space == "param" and isinstance(
            getattr(self.operand.syntax, "base", None), ptx.Symbol
        ):
            return self.site.code.lift(self.operand.syntax.offset)  # type: ignore[union-attr]
        address, tile = self.site.read(self.operand), self.site.instruction.tile
        if tile is None or isinstance(tile, matrices.Squares):
            return address
        return binary(self.site.code, "+", address, self._offset_in(tile))

    def _offset_in(self, tile: matrices.Tile) -> Value:
        """Of this lane's piece, as `Tile.place` gives it."""
        instruction, apply = self.site.instruction, partial(binary, self.site.code)
        pitch: Number = tile.line_bytes
        if len(instruction.syntax.operands) == 3:
            stride = self.site.read(instruction.operands[-1])
            pitch = apply("//", apply("*", stride, matrices.BITS[tile.fragment.type]), 8)
        piece = apply("+", self.site.code.special("%laneid"), self.turn * matrices.LANES)
        eighth, groups = apply("//", piece, 8), tile.line_bytes // tile.piece_bytes // tile.abreast
        rank = apply("+", apply("*", apply("//", eighth, groups), 8), apply("%", piece, 8))
        first = apply("*", apply("%", eighth, groups), tile.abreast)
        within = apply("*", apply("+", first, apply("%", piece, tile.abreast)), tile.piece_bytes)
        return apply("+", apply("*", apply("//", rank, tile.abreast), pitch), within)

    @property
    def is_certain(self) -> bool:
        """Whether every lane that comes here makes the access."""
        instruction = self.site.instruction
        return not instruction.is_guarded and instruction.name in _PLAIN_ACCESSES

    @property
    def active(self) -> Value:
        """Whether this lane makes the access."""
        site, instruction = self.site, self.site.instruction
        if instruction.tile:
            has_piece = compare(
                site.code, "<", site.code.special("%laneid"), instruction.tile.pieces
            )
            return binary(site.code, "&", site.guard, has_piece)
        if "bulk" in instruction.modifiers:
            return binary(site.code, "&", site.guard, compare(site.code, "!=", self.size, 0))
        limits = instruction.operands[
            3 : len(instruction.operands) - ("L2::cache_hint" in instruction.modifiers)
        ]
        if instruction.name != "cp" or not (self.reads and limits):
            return site.guard
        limit = site.read(limits[0])
        is_read = (
            unary(site.code, "not", limit)
            if limit.type == "pred"
            else compare(site.code, "!=", limit, 0)
        )
        return binary(site.code, "&", site.guard, is_read)

    def is_in(self, space: str) -> Value | bool:
        """Whether it points there, which for a generic address differs between lanes."""
        if self.space != "generic":
            return self.space == space
        code, address = self.site.code, self.address

        def test(space: str) -> Value:
            return code.compute(f"isspacep.{space}", "pred", address)

        if space != "global":
            return test(space)
        read_only = binary(code, "|", test("const"), test("param"))
        return binary(code, "&", test("global"), unary(code, "not", read_only))
