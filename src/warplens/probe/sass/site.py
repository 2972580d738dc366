"""What a probe can read and change at a machine instruction."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

from warplens import ptx, sass
from warplens.probe import core
from warplens.probe.core import Mistake, Number, Type, Value, Where
from warplens.probe.core.arithmetic import binary, compare, convert, reinterpret, unary
from warplens.probe.core.state import Local
from warplens.probe.sass import operands
from warplens.probe.sass.body import Body
from warplens.probe.sass.inspection import Instruction
from warplens.probe.sass.likeness import access_bytes
from warplens.probe.sass.operands import Operand
from warplens.sass import stops
from warplens.sass.registers import FILES

_BASE = re.compile(r"(U?R)(\d+)([.\w]*)")
_OFFSET = re.compile(r"-?0x\w+")
_SCALE = re.compile(r"\.X(\d+)")
_SHARED_WINDOW = (1 << 24) - 1  # the bits above name a block of the cluster
_HALVES_SIGNS = 0x80008000
_ROWS = 8  # of a matrix that LDSM loads


class Place(core.Place):
    """The stops around one instruction."""

    def __init__(self) -> None:
        super().__init__()
        self.ahead, self.behind = Body(), Body()
        self.guard: str | None = None
        """The predicate that is to guard it, if it can be skipped."""
        self.saved: list[stops.Value] = []
        """What it overwrites, and the code after it wants."""


@dataclass(frozen=True)
class Site(core.Site):
    code: Body
    instruction: Instruction
    place: Place
    keeping: defaultdict[Hashable, Local] = field(default_factory=defaultdict)
    """The thread's words for what one stop leaves to another. All instructions share them."""

    @property
    def guard(self) -> Value:
        code, conditions = self.code, self.instruction.machine.conditions
        values = [self.read(operands.register(each)) for each in conditions]
        return functools.reduce(functools.partial(binary, code, "&"), values or [code.lift(True)])

    def keep_guard(self) -> None:
        self._home_of_guard(self.instruction).write(self, self.guard)

    def kept_guard(self, earlier: core.Instruction) -> Value:
        return convert(self.code, self._home_of_guard(earlier).read(self), "pred")

    def register(self, name: str) -> Operand:
        return operands.register(name, is_result=True)

    def read(self, operand: core.Operand) -> Value:
        code = self.code
        if operand.kind == "address":
            return self._address(operand.text)
        if not isinstance(operand, Operand) or not operand.words:
            if operand.kind == "symbol":
                raise Mistake(f"{operand.text} has no value")
            if isinstance(operand.syntax, ptx.Integer):
                number = operand.syntax.value
                return code.lift(bool(number) if operand.type == "pred" else number)
            return self._read(operand)
        value = self._typed([self._word(w, operand.is_result) for w in operand.words], operand.type)
        if operand.type == "u32" and self.instruction.types[-1:] in (("f16",), ("f16x2",)):
            value = binary(code, "&", value, ~_HALVES_SIGNS) if operand.is_absolute else value
            return binary(code, "^", value, _HALVES_SIGNS) if operand.sign else value
        if operand.is_absolute:
            value = unary(code, "abs", value)
        if operand.sign and operand.type == "u32":
            return code.compute("neg.s32" if operand.sign == "-" else "not.b32", "u32", value)
        return unary(code, operand.sign.replace("!", "not"), value) if operand.sign else value

    def read_bits(self, operand: core.Operand) -> Value:
        if isinstance(operand, Operand) and operand.words and operand.type != "pred":
            words = [self._word(word, operand.is_result) for word in operand.words]
            return self._typed(words, f"u{operand.bits}")
        return super().read_bits(operand)

    def write(self, operand: core.Operand, number: Number) -> None:
        code = self.code
        if operand.type in ("f32", "f64"):
            real: Type = "f32" if operand.type == "f32" else "f64"
            number = reinterpret(
                code, convert(code, number, real), "u32" if real == "f32" else "u64"
            )
        self.write_bits(operand, number)

    def write_bits(self, operand: core.Operand, bits: Number) -> None:
        code = self.code
        if operand.kind == "stack":
            raise Mistake("R1 cannot be written: it points to the stack, which probes use")
        if not isinstance(operand, Operand) or operand.kind != "register":
            raise Mistake(
                f"{operand.text} cannot be written: it is no register of the thread's own"
            )
        type_: Type = "pred" if operand.type == "pred" else "u64" if operand.words[1:] else "u32"
        whole = convert(code, convert(code, bits, type_), "u64")
        for index, name in enumerate(operand.words):
            code.set(str(name), convert(code, binary(code, ">>", whole, 32 * index), "u32"))

    def skip(self) -> None:
        if self.where is not Where.BEFORE:
            raise Mistake("only code that runs before an instruction can skip it")
        code, place = self.code, self.place
        if place.skip is None:
            place.guard, place.skip = self._spare_predicate(), code.variable("pred")
            with code.at(code.entry):
                code.store(place.skip, code.lift(False))
        code.store(place.skip, code.lift(True))

    def conclude(self) -> None:
        """The last code before the instruction, once probes have changed what they will."""
        code, place, own = self.code, self.place, self.instruction.machine.guard
        for index, word in enumerate(place.saved):
            self.keeping[index].write(self, code.get(word))
        if place.guard and place.skip:
            runs = unary(code, "not", code.load(place.skip))
            if own:
                runs = binary(code, "&", runs, self.read(operands.register(own)))
            code.set(place.guard, convert(code, runs, "u32"))

    @cached_property
    def accesses(self) -> list[core.Access]:
        instruction = self.instruction
        addresses = [operand for operand in instruction.operands if operand.kind == "address"]
        pairs = list(zip(addresses, instruction.spaces, strict=False))
        if len(pairs) == 2:
            return [Access(self, *pairs[1], True, False), Access(self, *pairs[0], False, True)]
        reads, writes = "store" not in instruction.classes, "load" not in instruction.classes
        return [Access(self, *pair, reads, writes) for pair in pairs]

    def _home_of_guard(self, instruction: core.Instruction) -> Local:
        block = instruction.block
        earlier = block.instructions[: instruction.pc - block.instructions[0].pc]
        return self.keeping[block.function, sum(each.is_guarded for each in earlier)]

    def _spare_predicate(self) -> str:
        machine, flow = self.instruction.machine, self.instruction.block.function.flow
        is_uniform = machine.mnemonic[0] == "U" or machine.writes & (FILES["UR"] | FILES["UP"])
        is_vital = "R1" in machine.writes or machine.mnemonic in ("BSSY", "BSYNC", "WARPSYNC")
        if is_uniform or is_vital or machine.mnemonic == "ENDCOLLECTIVE":
            raise Mistake(
                f"`{machine.text}` is for the whole warp or its stack, and cannot be skipped"
            )
        spare = FILES["P"] - flow.live_before(machine) - flow.live_after(machine) - machine.writes
        if not spare:
            raise sass.Unsafe(f"`{machine.text}` cannot be skipped, as no predicate is free there")
        return next(iter(spare))

    def _word(self, word: stops.Value, is_result: bool) -> Value:
        """A source is as the instruction saw it, even after that has overwritten it."""
        code, machine, saved = self.code, self.instruction.machine, self.place.saved
        if self.where is not Where.AFTER or is_result:
            return code.get(word)
        if not isinstance(word, str) or word not in machine.writes:
            return code.once(("source", word), lambda: code.get(word))
        if word not in saved:
            saved.append(word)
        return self.keeping[saved.index(word)].read(self)

    def _typed(self, words: list[Value], type_: str) -> Value:
        code, low = self.code, words[0]
        if words[1:]:
            pair = ptx.Group("{", tuple(word.operand for word in words))
            wide: Type = "f64" if type_ == "f64" else "s64" if type_ == "s64" else "u64"
            return code.compute("mov.b64", wide, pair)
        if type_ == "pred":
            return compare(code, "!=", low, 0)
        if type_ == "f32":
            return reinterpret(code, low, "f32")
        return code.compute("cvt.s64.s32", "s64", low) if type_ == "s32" else low

    def _address(self, text: str) -> Value:
        """It is the sum of what is in the last brackets: `desc[UR4][R2.64+0x10]`."""
        code, instruction, terms = self.code, self.instruction, text.rpartition("[")[2]
        is_copys_target = instruction.name == "cp" and text == instruction.operands[0].text
        is_wide = "E" in instruction.modifiers and not is_copys_target
        total = code.signed_identifier(sum(int(each, 16) for each in _OFFSET.findall(terms)))
        for file, number, suffixes in _BASE.findall(terms):
            is_pair = is_wide and "U32" not in suffixes
            words = [self._word(f"{file}{int(number) + n}", False) for n in range(1 + is_pair)]
            value = convert(code, self._typed(words, "u64" if is_pair else "u32"), "s64")
            if scale := _SCALE.search(suffixes):
                value = binary(code, "*", value, int(scale[1]))
            total = binary(code, "+", total, value)
        if not is_wide:
            is_shared = is_copys_target or "shared" in instruction.spaces
            total = binary(code, "&", total, _SHARED_WINDOW if is_shared else 2**32 - 1)
        elif "ZFILL" in instruction.modifiers:  # the low bits say how many bytes are to be zeros
            total = binary(code, "&", total, -access_bytes(instruction.machine))
        return convert(code, total, "s64")


@dataclass(frozen=True)
class Access(core.Access):
    site: Site

    @property
    def size(self) -> int:
        return access_bytes(self.site.instruction.machine)

    @property
    def address(self) -> Value:
        return self.site.read(self.operand)

    @property
    def is_certain(self) -> bool:
        return not (self.site.instruction.is_guarded or self._limit or self._lanes)

    @property
    def active(self) -> Value:
        site, active = self.site, self.site.guard
        if limit := self._limit:
            active = binary(site.code, "&", active, site.read(limit))
        if self._lanes:
            has_row = compare(site.code, "<", site.code.special("%laneid"), self._lanes)
            active = binary(site.code, "&", active, has_row)
        return active

    @property
    def _limit(self) -> core.Operand | None:
        """A predicate without which a load gives zeros, and reads nothing."""
        instruction = self.site.instruction
        last = instruction.operands[-1]
        is_load = instruction.name in ("ld", "cp") and self.reads
        return last if is_load and last.type == "pred" else None

    @property
    def _lanes(self) -> int | None:
        """How many give addresses, if not all do."""
        machine = self.site.instruction.machine
        if machine.mnemonic not in ("LDSM", "STSM") or machine.modifiers[-1] == "4":
            return None
        return _ROWS * (2 if machine.modifiers[-1] == "2" else 1)
