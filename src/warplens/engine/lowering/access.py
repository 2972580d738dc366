"""The steps that every access to memory is made of."""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from warplens import ptx
from warplens.engine._native import Direction, Space
from warplens.engine.lowering.emitter import Emitter, Target
from warplens.engine.lowering.symbols import SPACES, WINDOWS, Place
from warplens.engine.lowering.unit import Site
from warplens.engine.semantics import Unsupported
from warplens.engine.semantics.datatypes import TYPES
from warplens.engine.steps import Form, Location, Reach, Slot

ORDERINGS = ("weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "sc")
SCOPES = ("cta", "cluster", "gpu", "sys")
_CACHE_OPERATORS = ("ca", "cg", "cs", "lu", "cv", "wb", "wt", "nc", "mmio")
_COUNTS = {"v2": 2, "v4": 4, "v8": 8}
_WIDEST = 32


@dataclass(frozen=True)
class Manner:
    """What an opcode says about its access."""

    type: str
    space: Space = Space.GENERIC
    count: int = 1
    ordering: str = "weak"
    scope: str = "gpu"
    others: tuple[str, ...] = ()
    """The modifiers that are not about the access."""

    @property
    def bits(self) -> int:
        return TYPES[self.type].bits

    @property
    def size(self) -> int:
        return self.bits // 8 * self.count


@functools.cache
def manner_of(opcode: str) -> Manner:
    words = opcode.split(".")[1:]

    def take(choices: Collection[str], default: str) -> str:
        word = next((word for word in words if word in choices), default)
        if word in words:
            words.remove(word)
        return word

    type_ = take(TYPES, "pred")
    if TYPES[type_].bits % 8:
        raise Unsupported(f"{opcode} lacks a type that memory can hold")
    manner = Manner(
        type_,
        SPACES.get(take(SPACES, ""), Space.GENERIC),
        _COUNTS.get(take(_COUNTS, ""), 1),
        take(ORDERINGS, "relaxed" if opcode.startswith(("atom", "red")) else "weak"),
        take(SCOPES, "gpu"),
        tuple(w for w in words if w not in _CACHE_OPERATORS and not w.startswith(("L1::", "L2::"))),
    )
    if manner.size > _WIDEST:
        raise Unsupported(f"{opcode} is wider than {_WIDEST} bytes")
    return manner


def add_site(
    out: Emitter,
    manner: Manner,
    space: Space,
    direction: Direction,
    merged: int | None = None,
    counts: bool = True,
    unused_tail: int = 0,
) -> int:
    """`merged` is the width that ptxas gives the access, or 0 if it folds it into another."""
    unit, row = out.unit, None
    if manner.ordering in ("relaxed", "acquire", "release", "acq_rel") and manner.type == "b32":
        # An atomic on a byte is made of ones on its whole word, which may end past the array.
        unused_tail = max(unused_tail, 3 * (manner.count == 1))
    if counts and out.pc is not None and manner.space not in (Space.PARAMETER, Space.CONSTANT):
        row = unit.rows.setdefault(out.pc, len(unit.rows))
    sizes = manner.size, unused_tail, merged or manner.size, merged == 0
    consistency = ORDERINGS.index(manner.ordering), SCOPES.index(manner.scope)
    if out.pc is None and out.instruction:
        unit.probe_sites[len(unit.sites)] = out.instruction
    unit.sites.append(Site(space, direction, *sizes, row, out.pc, *consistency))
    return len(unit.sites) - 1


def literals(shape: int, site: int, place: Place) -> tuple[int, ...]:
    """The last operands of a step that reaches memory."""
    high, low = divmod((WINDOWS[place.space] + place.offset) % (1 << 64), 1 << 32)
    return shape, site, low, high


class Access:
    """One access by an instruction; None stands for the engine's own, which is not counted."""

    def __init__(
        self,
        out: Emitter,
        instruction: ptx.Instruction | None,
        place: Place,
        manner: Manner,
        direction: Direction,
        unused_tail: int = 0,
    ) -> None:
        instruction = instruction and (instruction.original or instruction)
        self.out, self.manner = out, manner
        self.is_polled = instruction in out.polls
        merged = out.merges.get(instruction) if instruction else None
        self.shape = self._survey(place, merged or manner.size, direction is Direction.UPDATE)
        site = add_site(out, manner, place.space, direction, merged, bool(instruction), unused_tail)
        self.literals = literals(self.shape, site, place)

    def _survey(self, place: Place, merged_size: int, is_update: bool) -> int:
        out, size = self.out, self.manner.size
        base = place.base or out.constant(0)
        in_window = bool(WINDOWS[place.space])
        known = {} if out.is_guarded else out.surveys.setdefault(base, {})
        key = (size, merged_size, is_update, in_window)
        if key not in known:
            known[key] = out.unit.new_shape()
            kind = base.bits if type(base) is Slot else "uniform"
            handler = f"survey.{kind}.{'window' if in_window else 'generic'}"
            out.step(handler, reads=(base,), literals=(known[key], size))
        return known[key]

    def _handler(self, verb: str) -> str:
        manner = self.manner
        ordered = ".ordered" if manner.ordering != "weak" or self.is_polled else ""
        return f"{verb}{ordered}.{manner.bits}x{manner.count}"

    def load(self, targets: Sequence[Target]) -> list[Slot]:
        out, type_, bits = self.out, self.manner.type, self.manner.bits
        registers = [out.slot(target, type_) for target in targets]
        loaded = [slot if slot.bits == bits else Slot(bits, scratch=True) for slot in registers]
        out.step(self._handler("load"), tuple(loaded), literals=self.literals)
        self.watch(loaded[0])
        for register, slot in zip(registers, loaded, strict=True):
            if slot is not register:
                out.move(register, slot, type_)
        return registers

    def store(self, values: Sequence[Location]) -> None:
        slots = tuple(self.out.vector(value, self.manner.bits) for value in values)
        self.out.step(self._handler("store"), reads=slots, literals=self.literals)

    def point(self) -> Slot:
        """Checks and counts the access, and gives each lane's place in the host."""
        pointers = Slot(64, scratch=True)
        self.out.step("point", (pointers,), literals=self.literals)
        return pointers

    def update(self, opcode: str, pointers: Slot, offset: int, *sources: Location) -> Slot:
        """Applies an `atom` instruction at `offset` from each pointer, and gives the old value."""
        old = Slot(self.manner.bits, scratch=True)
        widths = (64, *(source.bits if type(source) is Slot else 0 for source in sources))
        form = Form(opcode, (), Reach.MEMORY, (old.bits,), widths)
        self.out.step(form, (old,), (pointers, *sources), (offset,))
        return old

    def watch(self, value: Slot) -> None:
        if self.is_polled:
            unit = self.out.unit
            self.out.step(
                f"watch.{value.bits}", reads=(value,), literals=(*self.literals[:2], unit.polls)
            )
            unit.polls += 1
