"""What a run needs in order to pass through to a GPU."""

from __future__ import annotations

import socket
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from warplens.host.gpu.machine import Machine
from warplens.host.journal import Journal
from warplens.host.surroundings import Surroundings

if TYPE_CHECKING:
    from warplens.host.gpu.counters import Counters
    from warplens.host.gpu.server import Server


@dataclass(frozen=True)
class Passage:
    machine: Machine
    level: str
    counters: Counters | None
    scratch: Path
    """Where the program's processes leave times, and the PTX of what they compile."""

    def environment(self, around: Surroundings) -> dict[str, str]:
        return self.machine.environment(around, self.scratch)

    def server(self, listener: socket.socket, journal: Journal) -> Server:
        from warplens.host.gpu.logbook import Logbook
        from warplens.host.gpu.server import Server

        if self.level == "sass":
            from warplens.host.gpu.sass_level import SassLevel as Level
        else:
            from warplens.host.gpu.ptx_level import PtxLevel as Level  # type: ignore[assignment]
        return Server(listener, Logbook(journal, Level, self.counters, self.scratch))
