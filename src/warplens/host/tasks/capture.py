"""What `--tasks` adds to a run."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from warplens.host.device_tasks import Ledger
from warplens.host.installation import installed
from warplens.host.tasks import openmp
from warplens.host.tasks.names import Caveat
from warplens.host.tasks.spool import DEFAULT_LIMIT_MB, Spool

if TYPE_CHECKING:
    from warplens.host.recording.scribe import Scribe
    from warplens.trace import Writer

_SLOW_LOG_BYTES = 200 << 20
_NO_LOG = (
    "warplens could not be loaded into the program, so no task was recorded. "
    "Link it without -static."
)


class Capture:
    def __init__(
        self,
        command: Sequence[str],
        say: Callable[[str], None],
        limit_mb: int | None = None,
        split_for: int | None = None,
    ) -> None:
        """Raises if the program could not run as it should."""
        self._library = installed("libwarplens-tasks.so", "warplens.host.tasks")
        self.ledger = Ledger()
        self._split_for = split_for
        self._say = say
        program, *arguments = command
        prepared = openmp.prepare(Path(shutil.which(program) or program), os.environ, arguments)
        self._notes = [Caveat(kind, None, "work,span", text) for kind, text in prepared.unseen]
        self.preload = [str(self._library), *prepared.preload]
        if prepared.notice:
            say(prepared.notice)
            self._notes.append(Caveat("openmp_runtime", None, "", prepared.notice))
        self.spool = Spool(limit_mb or DEFAULT_LIMIT_MB)

    def environment(self) -> dict[str, str]:
        """The variables to change."""
        return {
            "WARPLENS_TASKS": str(self.spool.folder),
            "NVTX_INJECTION64_PATH": str(self._library),
            **({"WARPLENS_TBB_CONCURRENCY": str(self._split_for)} if self._split_for else {}),
        }

    def write(self, writer: Writer, scribe: Scribe) -> None:
        """Add the graph to the trace, once the program has ended."""
        from warplens.host.tasks.tables import Tables

        self.spool.stop()
        if not self.spool.control.logs:  # with no graph, the summary will not say why
            self._say(_NO_LOG)
            self._notes.append(Caveat("unseen", None, "work,span", _NO_LOG))
        if (size := self.spool.control.bytes) > _SLOW_LOG_BYTES:
            self._say(f"building the task graph from {size >> 20:,} MB of log")
        tables = Tables(writer, self.spool, self._split_for)
        written = tables.write(self.ledger.next_id, self._notes)
        self.ledger.write(writer, written)
        for file in sorted(written.files):
            scribe.keep_source(file)

    def close(self) -> None:
        self.spool.close()
