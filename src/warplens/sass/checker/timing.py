"""A GPU has no interlocks, so an instruction must itself wait for what it needs."""

from __future__ import annotations

from collections.abc import Collection

from warplens.sass.checker.faults import Broken
from warplens.sass.checker.listing import NO_SCOREBOARD, Line

_ALL = 0b111111
_DECOUPLED = ("LDC", "LDL", "STL")
_CONTROL = ("BRA", "BSYNC", "CALL")
# Cycles, as ptxas spaces them at most for the instructions that trampolines have.
_LATENCIES = {"R": 7, "P": 13, "U": 15}
_TO_SET_A_SCOREBOARD, _TO_JUMP = 2, 5


class Pipeline:
    """What is under way along a straight run of instructions."""

    def __init__(self) -> None:
        self._now = self._quiet_at = 0
        self._foreign = 0  # the scoreboards that code outside the run may have left set
        self._ready: dict[str, int] = {}
        self._loading: dict[str, int] = {}
        self._reading: set[tuple[str, int]] = set()
        self._set_at: dict[int, int] = {}

    def foreign(self, latency: int, stall: int = 0) -> None:
        """Other code has run, and may have left anything under way."""
        self._foreign, self._quiet_at = _ALL, self._now + latency
        self._now += stall

    def issue(self, line: Line, reads: Collection[str] = (), writes: Collection[str] = ()) -> None:
        if line.waits:
            self._wait(line)
        if reads or writes:
            self._require_quiet(line)
        for name in (*reads, *writes):
            if name in self._loading:
                raise Broken(line.offset, f"{line} does not wait for the load of {name}")
        for name in reads:
            if self._ready.get(name, 0) > self._now:
                raise Broken(line.offset, f"{line} reads {name} after too short a stall")
        for name, _ in self._reading if writes else ():
            if name in writes:
                raise Broken(line.offset, f"{line} does not wait for the store that reads {name}")
        if line.syntax.mnemonic in _DECOUPLED:
            board = line.write_scoreboard if writes else line.read_scoreboard
            self._loading |= dict.fromkeys(writes, board)
            self._reading.update((name, board) for name in reads)
            self._set_at[board] = self._now
        else:
            for name in writes:
                self._ready[name] = self._now + _LATENCIES[name[0]]
        if line.reuses or (line.syntax.mnemonic in _CONTROL and line.stall < _TO_JUMP):
            raise Broken(line.offset, f"{line} has too short a stall, or uses the reuse cache")
        self._now += line.stall

    def require_drained(self, line: Line) -> None:
        """What comes after the line knows nothing of the run, and so waits for none of it."""
        self._require_quiet(line)
        if names := sorted({*self._loading, *(name for name, _ in self._reading)}):
            raise Broken(line.offset, f"{line} does not wait for the load or store of {names[0]}")
        if late := [name for name, at in self._ready.items() if at > self._now]:
            raise Broken(line.offset, f"{line} has too short a stall for {late[0]} to be ready")
        self._ready.clear()

    def _wait(self, line: Line) -> None:
        boards = [board for board in range(NO_SCOREBOARD - 1) if line.waits >> board & 1]
        for board in boards:
            if board in self._set_at and self._now - self._set_at.pop(board) < _TO_SET_A_SCOREBOARD:
                raise Broken(line.offset, f"{line} tests a scoreboard after too short a stall")
        self._foreign &= ~line.waits
        self._loading = {name: at for name, at in self._loading.items() if at not in boards}
        self._reading = {pair for pair in self._reading if pair[1] not in boards}

    def _require_quiet(self, line: Line) -> None:
        if self._foreign:
            board = self._foreign.bit_length() - 1
            raise Broken(line.offset, f"{line} does not wait for scoreboard {board}")
        if self._now < self._quiet_at:
            raise Broken(line.offset, f"{line} follows the kernel's code after too short a stall")
