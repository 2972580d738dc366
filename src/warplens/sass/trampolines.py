"""The code that takes an instruction's place: it calls bodies, and leaves the thread as it was."""

from __future__ import annotations

from collections.abc import Sequence

from warplens.sass.appendix import Appendix
from warplens.sass.bodies import Bodies
from warplens.sass.encoding import ALL_SCOREBOARDS
from warplens.sass.errors import Unsafe
from warplens.sass.model import WIDTH
from warplens.sass.registers import FILES, Registers
from warplens.sass.stops import WORD, Constant, Stop, Value

STACK_ALIGNMENT = 16
_SCRATCH, _STACK, _FRAME, _FIRST_NUMBER, _RETURN = 0, 1, 4, 8, 20
_STORED, _LOADED = 0, 1  # scoreboards
_BOTH = 1 << _STORED | 1 << _LOADED
# Cycles. No instruction here is interlocked, so each stalls for as long as the next might need.
_ISSUE, _ARITHMETIC, _JUMP, _LONGEST = 2, 8, 5, 15


class Trampolines:
    def __init__(
        self, out: Appendix, bodies: Bodies, barrier: int, settling: int, contested: Registers
    ) -> None:
        """`settling` is the most cycles that an instruction with no scoreboard may take."""
        self.stack_bytes = 0
        """The most that any needs."""
        self._out, self._bodies, self._barrier, self._settling = out, bodies, barrier, settling
        self._contested = contested

    def jump(self, at: int, target: int) -> int:
        encoder = self._out.encoder
        return encoder.aimed(encoder.make("BRA", _JUMP), "BRA", at, target)

    def reserve(self, size: int) -> None:
        """Lower the stack for good, once the kernel has loaded its top."""
        self._settle()
        self._move_stack(-size, ALL_SCOREBOARDS)

    def stop(self, stop: Stop, live: Registers, busy: Registers) -> None:
        """`busy` are the registers that must not change even for a moment."""
        body = self._bodies[stop.body]
        arguments = [*range(_FRAME, _FIRST_NUMBER + len(stop.numbers)), _RETURN, _RETURN + 1]
        clobbers = body.clobbers | Registers.of(f"R{n}" for n in [_SCRATCH, *arguments])
        if busy & (clobbers | stop.writes):
            raise Unsafe("its warpgroups' products run in registers that the probes need")
        if body.gives_way:
            clobbers |= self._contested
        if any(str(value).startswith("UP") for value in (*stop.values, *clobbers & live)):
            clobbers |= Registers.of(["P0"])
        restored = clobbers & live | stop.writes
        slots = [*stop.values, *(name for name in restored - FILES["P"] if name not in stop.values)]
        predicates = sum(1 << number for number in restored.numbers("P"))
        size = WORD * (1 + len(slots))
        size += -size % STACK_ALIGNMENT
        self.stack_bytes = max(self.stack_bytes, size + body.stack_bytes)

        self._settle()
        self._move_stack(-size, ALL_SCOREBOARDS)
        self._save(slots, bool(predicates) or stop.reads_predicates, size)
        self._call(stop)
        self._restore(slots, restored, predicates)
        self._move_stack(size, _BOTH)

    def _settle(self) -> None:
        for _ in range(0, self._settling, _LONGEST):
            self._out.emit("NOP", _LONGEST)

    def _move_stack(self, by: int, wait: int) -> None:
        self._out.emit("IADD3", _ARITHMETIC, result=_STACK, first=_STACK, immediate=by, wait=wait)

    def _save(self, slots: Sequence[Value], has_predicates: bool, size: int) -> None:
        """General registers go first, as all else passes through one of them."""
        out, others = self._out, []
        for slot, value in enumerate(slots, 1):
            if isinstance(value, str) and value.startswith("R") and value != "R1":
                self._store(slot, int(value[1:]))
            else:
                others.append((slot, value))
        if has_predicates:
            out.emit("P2R", _LONGEST, result=_SCRATCH, immediate=0x7F, wait=_BOTH)
            self._store(0, _SCRATCH)
        for slot, value in others:
            if isinstance(value, Constant):
                place = {"bank": value.bank, "constant": value.offset}
                out.emit(
                    "LDC", _ISSUE, result=_SCRATCH, write_scoreboard=_LOADED, wait=_BOTH, **place
                )
            elif value == "R1":  # as the kernel has it, above the frame
                above = {"first": _STACK, "immediate": size}
                out.emit("IADD3", _ARITHMETIC, result=_SCRATCH, wait=_BOTH, **above)
            elif value.startswith("UR"):
                second = int(value[2:])
                out.emit("MOV uniform", _ARITHMETIC, result=_SCRATCH, second=second, wait=_BOTH)
            else:
                out.emit("PLOP3 uniform", _LONGEST, uniform_predicate=int(value[2:]))
                out.emit("P2R", _LONGEST, result=_SCRATCH, immediate=1, wait=_BOTH)
            self._store(slot, _SCRATCH)

    def _store(self, slot: int, register: int) -> None:
        place = {"first": _STACK, "offset": slot * WORD, "second": register}
        self._out.emit("STL", _ISSUE, read_scoreboard=_STORED, wait=1 << _LOADED, **place)

    def _call(self, stop: Stop) -> None:
        """The lanes that call come back together, as the code after them may count on that."""
        out = self._out
        out.emit("MOV register", _ISSUE, result=_FRAME, second=_STACK, wait=_BOTH)
        for register, number in enumerate(stop.numbers, _FIRST_NUMBER):
            out.emit("MOV immediate", _ISSUE, result=register, immediate=number)
        back = out.end + 4 * WIDTH
        out.emit("MOV immediate", _ISSUE, result=_RETURN, immediate=back)
        out.emit("MOV immediate", _ISSUE, result=_RETURN + 1)
        out.emit("BSSY", _ARITHMETIC, back + WIDTH, barrier=self._barrier)
        out.emit("CALL", _JUMP, out.entry(stop.body))
        out.emit("BSYNC", _JUMP, barrier=self._barrier, wait=ALL_SCOREBOARDS)

    def _restore(self, slots: Sequence[Value], restored: Registers, predicates: int) -> None:
        """General registers go last, as all else passes through one of them."""
        kept = [(n, v) for n, v in enumerate(slots, 1) if isinstance(v, str) and v in restored]
        for slot, name in kept:
            if name.startswith("U"):
                self._restore_uniform(slot, name)
        if predicates:
            self._load(0, _SCRATCH)
            self._out.emit("R2P", _LONGEST, first=_SCRATCH, immediate=predicates, wait=_BOTH)
        for slot, name in kept:
            if name.startswith("R"):
                self._load(slot, int(name[1:]))

    def _restore_uniform(self, slot: int, name: str) -> None:
        out, number = self._out, int(name[2:])
        self._load(slot, _SCRATCH)
        if name.startswith("UR"):
            out.emit("R2UR", _LONGEST, result=number, first=_SCRATCH, wait=_BOTH)
        else:
            out.emit("R2P", _LONGEST, first=_SCRATCH, immediate=1, wait=_BOTH)
            out.emit("VOTEU", _LONGEST, voted_predicate=number)

    def _load(self, slot: int, register: int) -> None:
        place = {"first": _STACK, "offset": slot * WORD, "result": register}
        self._out.emit("LDL", _ISSUE, write_scoreboard=_LOADED, **place)
