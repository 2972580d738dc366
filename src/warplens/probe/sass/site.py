"""What a probe can read and change at a machine instruction."""

from __future__ import annotations

import functools
import re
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

_TERM = re.compile(r"(?P<name>U?R(?:\d+|Z))(?P<suffixes>[.\w]*)|(?P<offset>-?0x\w+)")
_SCALE = re.compile(r"\.X(\d+)")
_SHARED_WINDOW = (1 << 24) - 1  # the bits above name a block of the cluster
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
    keeping: list[Local] = field(default_factory=list)
    """The thread's words for `Place.saved`, which all instructions share."""

    @property
    def guard(self) -> Value:
        code, conditions = self.code, self.instruction.machine.conditions
        values = [self.read(operands.register(each)) for each in conditions]
        return functools.reduce(functools.partial(binary, code, "&"), values or [code.lift(True)])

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
        whole = convert(
            code, convert(code, bits, "pred") if operand.type == "pred" else bits, "u64"
        )
        for index, name in enumerate(operand.words):
            code.set(str(name), convert(code, binary(code, ">>", whole, 32 * index), "u32"))

    def skip(self) -> None:
        if self.where is not Where.BEFORE:
            raise Mistake("only code that runs before an instruction can skip it")
        code, place = self.code, self.place
        if place.guard is None:
            place.guard, own = self._spare_predicate(), self.instruction.machine.guard
            with code.at(code.entry):
                runs = self.read(operands.register(own)) if own else code.lift(1)
                code.set(place.guard, convert(code, runs, "u32"))
        code.set(place.guard, code.lift(0))

    @cached_property
    def accesses(self) -> list[core.Access]:
        instruction = self.instruction
        addresses = [operand for operand in instruction.operands if operand.kind == "address"]
        pairs = list(zip(addresses, instruction.spaces, strict=False))
        if len(pairs) == 2:
            return [Access(self, *pairs[1], True, False), Access(self, *pairs[0], False, True)]
        reads, writes = "store" not in instruction.classes, "load" not in instruction.classes
        return [Access(self, *pair, reads, writes) for pair in pairs]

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
        self.keeping.extend(Local("u32") for _ in saved[len(self.keeping) :])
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
        code, is_wide = self.code, "E" in self.instruction.modifiers
        is_copys_target = (
            self.instruction.name == "cp" and text == self.instruction.operands[0].text
        )
        is_wide = is_wide and not is_copys_target
        total = code.lift(0)
        for term in _TERM.finditer(text.rpartition("[")[2]):
            name, value = term["name"], code.lift(int(term["offset"] or "0", 16))
            if name and not name.endswith("Z"):
                file, number = name.rstrip("0123456789"), int(name.lstrip("UR"))
                count = 2 if is_wide and "U32" not in term["suffixes"] else 1
                words = [self._word(f"{file}{number + n}", False) for n in range(count)]
                value = self._typed(words, f"u{32 * count}")
            if scale := _SCALE.search(term["suffixes"] or ""):
                value = binary(code, "*", value, int(scale[1]))
            total = binary(code, "+", convert(code, total, "s64"), convert(code, value, "s64"))
        if is_wide:
            return total
        is_shared = is_copys_target or "shared" in self.instruction.spaces
        return convert(
            code, binary(code, "&", total, _SHARED_WINDOW if is_shared else 2**32 - 1), "s64"
        )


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
