"""Follows a thread's values into a frame, past the call of a probe, and back."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from warplens.sass.checker.bodies import Bodies, Body, stack_move
from warplens.sass.checker.faults import Broken
from warplens.sass.checker.listing import WIDTH, Line, Syntax, masked
from warplens.sass.checker.original import Kernel
from warplens.sass.checker.timing import Pipeline

_PREDICATES = [f"P{number}" for number in range(7)]
_SLOT = r"\[R1(?:\+(?P<number>-?0x\w+))?\]"
_FORMS = {
    "store": rf"STL {_SLOT}, (?P<source>R\d+)",
    "load": rf"LDL (?P<result>R\d+), {_SLOT}",
    "copy": r"(?:MOV|R2UR|VOTEU.ANY) (?P<result>U?[RP]\d+), (?P<source>U?[RP]\d+)",
    "copy predicate": r"PLOP3.LUT (?P<result>P\d), PT, PT, PT, (?P<source>UP\d), 0x80, 0x[08]",
    "number": r"MOV (?P<result>R\d+), (?P<number>0x\w+)",
    "other": r"(?:LDC (?P<result>R\d+), c\[\w+\]\[(?:RZ|-?0x\w+)\])",
    "sum": r"IADD3 (?P<result>R\d+), (?P<source>R1), -?0x\w+, RZ",
    "pack": r"P2R (?P<result>R\d+), PR, RZ, 0x\w+",
    "unpack": r"R2P PR, (?P<source>R\d+), 0x\w+",
    "idle": r"NOP",
    "converge": r"(?:BSSY B\d+, <\d+>|BSYNC B\d+)",
    "call": r"CALL.REL.NOINC <(?P<number>\d+)>",
}


class _Step(NamedTuple):
    form: str
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    number: int


class _Frame(NamedTuple):
    """The value of the stack pointer."""

    depth: int


class Stop:
    """A value is the name of the register that had it at first, a number, or None if unknown."""

    def __init__(self, kernel: Kernel, bodies: Bodies, pipeline: Pipeline) -> None:
        self.touched: set[str] = set()
        self.written: set[str] = set()
        self.taken: set[str] = set()
        """Those that were set after the call, and so have what the probe left in the frame."""
        self.stack_bytes = 0
        self._kernel, self._bodies, self._pipeline = kernel, bodies, pipeline
        self._values: dict[str, Hashable] = {}
        self._slots: dict[int, Hashable] = {}
        self._depth = 0
        self._gathering: Line | None = None
        self._body: Body | None = None

    def follow(self, lines: Iterable[Line], is_live: Callable[[str], bool]) -> Line:
        """From the line that lowers the stack to the one that raises it, which is returned."""
        for line in lines:
            if (move := stack_move(line.syntax)) is None:
                self._take(line)
                continue
            self._pipeline.issue(line, ["R1"], ["R1"])
            self._depth -= move
            self._values["R1"] = _Frame(self._depth)
            if self._body:
                break
        if self._depth:
            raise Broken(line.offset, f"the stack pointer is left {self._depth} bytes too low")
        if self._gathering:
            raise Broken(line.offset, "the lanes are not brought together after the probe")
        self._pipeline.require_drained(line)
        for name, value in self._values.items():
            if value != name and name != "R1" and is_live(name):
                raise Broken(line.offset, f"{name} is live, and is not restored")
        self.taken = {name for name in self.taken if self._values[name] == name}
        return line

    def _take(self, line: Line) -> None:
        step = _step(line.syntax)
        if not step or "R1" in step.writes:
            raise Broken(line.offset, f"{line} has no place between saving and restoring")
        self._pipeline.issue(line, step.reads, step.writes)
        self.touched.update(step.reads, step.writes)
        self.written.update(step.writes)
        self.taken.update(step.writes if self._body else ())
        values, slot = self._values, step.number - self._depth
        source = values.get(step.reads[-1], step.reads[-1]) if step.reads else None
        match step.form:
            case "store":
                if not 0 <= step.number < self._depth:
                    raise Broken(line.offset, f"{line} stores outside its frame")
                self._slots[slot] = source
            case "load":
                values[step.writes[0]] = self._slots.get(slot)
            case "copy" | "copy predicate":
                values[step.writes[0]] = source
            case "number":
                values[step.writes[0]] = step.number
            case "pack":
                bits = (values.get(p, p) if p in step.reads else None for p in _PREDICATES)
                values[step.writes[0]] = tuple(bits)
            case "unpack":
                for name in step.writes:
                    values[name] = source[int(name[1])] if type(source) is tuple else None
            case "converge":
                self._converge(line)
            case "call":
                self._call(line, self._bodies.at(step.number))
            case _:
                values |= dict.fromkeys(step.writes)

    def _converge(self, line: Line) -> None:
        barrier, opening = line.syntax.operands[0], self._gathering
        if line.syntax.mnemonic == "BSSY":
            self._gathering = line
        elif opening and opening.syntax.operands == (barrier, f"<{line.offset + WIDTH}>"):
            self._gathering = None
        else:
            raise Broken(line.offset, f"{line} is not where its BSSY brings the lanes together")

    def _call(self, line: Line, body: Body) -> None:
        values, back = self._values, line.offset + WIDTH
        self._pipeline.require_drained(line)
        if values.get("R4") != _Frame(self._depth):
            raise Broken(line.offset, "the probe is not given its frame in R4")
        for low, base in body.returns:
            if (values.get(low), values.get(f"R{int(low[1:]) + 1}")) != (back - base, 0):
                raise Broken(line.offset, f"the probe's return address is not {back:#x}")
        if not self._gathering:
            raise Broken(line.offset, "the lanes are not brought together after the probe")
        own = self._gathering.syntax.operands[0]
        if taken := self._kernel.barriers & {own, *body.barriers} or {own} & body.barriers:
            raise Broken(
                line.offset, f"a probe uses convergence barrier {min(taken)}, which is taken"
            )
        values |= dict.fromkeys(body.writes)
        values |= dict.fromkeys(self._kernel.contested if body.gives_way else ())
        self.touched |= body.writes
        self.written |= body.writes
        self._body, self.stack_bytes = body, self._depth + body.stack_bytes
        self._pipeline.foreign(0)


def is_glue(syntax: Syntax) -> bool:
    return _step(syntax) is not None


@functools.lru_cache(1 << 14)
def _step(syntax: Syntax) -> _Step | None:
    for form, pattern in _FORMS.items():
        if found := re.fullmatch(pattern, syntax.text):
            parts = found.groupdict()
            reads = ["R1"] * (form in ("store", "load")) + [parts.get("source")]
            writes = [parts.get("result")]
            reads += masked(syntax) if form == "pack" else ()
            writes += masked(syntax) if form == "unpack" else ()
            number = int(parts.get("number") or "0", 0)
            return _Step(form, tuple(filter(None, reads)), tuple(filter(None, writes)), number)
    return None
