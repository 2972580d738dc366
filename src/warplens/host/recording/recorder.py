"""The queue between the threads that serve a program and the one that writes its trace."""

from __future__ import annotations

import dataclasses
import os
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warplens.errors import WarplensError
from warplens.host.recording.defects import Record, Register
from warplens.host.recording.scribe import Scribe
from warplens.trace import Manifest, Writer

if TYPE_CHECKING:
    from warplens.engine import Kernel
    from warplens.engine.results import Dim3, Outcome
    from warplens.host import backend
    from warplens.host.journal import LaunchRecord
    from warplens.host.probing.harvest import Harvest
    from warplens.host.probing.outlet import Basis, Problem
    from warplens.host.probing.packing import Packed
    from warplens.host.probing.variants import Version
    from warplens.host.recording.streams import Streams
    from warplens.host.tasks.capture import Capture
    from warplens.probe.core import Probe, Stream
    from warplens.suppressions import Suppression

_FLUSH_SECONDS = 0.5
_FLUSH_ENTRIES = 2048
_MOST_ENTRIES = 2 * _FLUSH_ENTRIES  # callers wait beyond this, which bounds memory
_FLUSH_BYTES = 16 << 20


class Recorder:
    """Every method is thread-safe, and but for `close` only queues its arguments."""

    def __init__(
        self,
        path: Path | str,
        command: list[str],
        arch: str,
        force: bool,
        streams: Streams | None = None,
        *,
        checked: bool = False,
        shuffle: int | None = None,
        suppressions: Sequence[Suppression] = (),
        gpu: str | None = None,
    ) -> None:
        """`gpu` is the name of the one that the program runs on."""
        self.path = Path(path)
        self.streams = streams
        self.defects = Register(suppressions)
        about = Manifest(
            list(map(os.fspath, command)), arch, checked=checked, shuffle=shuffle, gpu=gpu
        )
        self._writer = Writer(self.path, about, force=force)
        self._scribe = Scribe(self._writer, arch, self.defects, "gpu" if gpu else "cpu")
        for index, each in enumerate(suppressions):
            row = index, each.origin, each.number, each.text, each.reason
            self._writer.add_row("suppressions", row)
        if streams and streams.is_chosen:  # so that `simulate` can finish a run that is interrupted
            self._writer.add("gpus", gpu=streams.gpu.name, description=streams.gpu.toml())
        self._queue: deque[tuple[Callable[..., None], tuple[Any, ...]]] = deque()
        self._wake = threading.Event()
        self._drained = threading.Condition()
        self._closing = self._stopped = False
        self._queued_bytes = 0
        self._bug = ""
        self._exit_status: int | None = None
        self._thread = threading.Thread(target=self._work, name="warplens-recorder", daemon=True)
        self._thread.start()

    def launch(
        self,
        kernel: Kernel,
        outcome: Outcome | None,
        *,
        launch: int,
        process: int,
        stream: int,
        grid: Dim3,
        block: Dim3,
        shared_bytes: int,
        profiled: bool,
    ) -> str | None:
        """A launch that has ended. `shared_bytes` is its dynamic shared memory.

        Returns a complaint for the user, if it is the one that passed the limit on streams.
        """
        place = process, stream, grid, block
        recorded = complaint = None
        if outcome and (outcome.stream is not None or outcome.stream_overflowed):
            if self.streams:
                recorded, complaint = self.streams.admit(launch, outcome)
            outcome = dataclasses.replace(outcome, stream=None)
        self._put(
            self._scribe.launch, kernel, outcome, launch, place, shared_bytes, profiled, recorded
        )
        if recorded:
            self._weigh(len(recorded))
        if complaint:
            self.finding("not_profiled", complaint, launch=launch, kernel=kernel.name)
        return complaint

    def unlisted(self, name: str, record: LaunchRecord, status: str, excuse: str | None) -> None:
        """A launch of a kernel whose code is not known. `excuse` says why it has no counters."""
        self._put(self._scribe.unlisted, name, record, status, excuse)

    def gpu_launch(self, row: tuple[int, ...]) -> None:
        self._put(self._writer.add_row, "gpu_launches", row)

    def finding(
        self,
        kind: str,
        message: str,
        *,
        launch: int | None = None,
        kernel: str | None = None,
        file: str | None = None,
        line: int | None = None,
    ) -> None:
        self._put(self._scribe.finding, launch, kind, kernel, file, line, message)

    def leaks(self, processes: Iterable[int], counts: dict[Record, int]) -> None:
        """What these processes left behind."""
        for process in processes:
            self._put(self._writer.add_row, "leak_checks", (process,))
        for record, count in counts.items():
            self._put(self._scribe.defect, None, record, count)

    def source(self, file: str, text: str) -> None:
        """The text of a source that is in no file. Give it before a kernel refers to it."""
        self._put(self._scribe.source, file, text)

    def activity(
        self,
        id: int,
        process: int,
        track: str,
        kind: str,
        name: str,
        launch: int | None,
        begin_ns: int,
        end_ns: int,
        thread: int | None,
        call_site: str | None,
        dependencies: Iterable[tuple[int, str]],
        moved: tuple[int | None, str | None] = (None, None),
    ) -> None:
        """A node of the task graph. Each dependency is an earlier node's id and a kind of edge.

        `moved` is a copy's bytes and direction.
        """
        row = id, process, track, kind, name, launch, begin_ns, end_ns
        self._put(self._scribe.activity, row, (thread, call_site, *moved), tuple(dependencies))

    def tasks(self, capture: Capture) -> None:
        """The graph of a program that has ended. It comes after the last activity."""
        self._put(capture.write, self._writer, self._scribe)

    def probes(self, probes: Sequence[Probe]) -> None:
        """Name the run's probes, so that the trace has them even if they never run."""
        self._put(self._scribe.probes, probes)

    def probe_records(
        self,
        launch: int,
        kernel: backend.Described,
        version: Version,
        stream: Stream,
        packed: Packed,
    ) -> None:
        self._put(self._scribe.probe_records, launch, kernel, version, stream, packed)
        self._weigh(packed.size)

    def probe_results(
        self,
        launch: int,
        kernel: backend.Described,
        harvest: Harvest | None,
        probes: dict[Probe, Basis | None],
    ) -> None:
        self._put(self._scribe.probe_results, launch, kernel, harvest, probes)
        self._weigh(harvest.size if harvest else 0)

    def probe_problem(
        self, problem: Problem, launch: int | None = None, kernel: backend.Described | None = None
    ) -> None:
        kind, error = problem
        place = kernel and kernel.name, error.file, error.line
        self._put(self._scribe.finding, launch, kind, *place, error.cause)

    def close(self, exit_status: int | None) -> None:
        """Write what is left, and mark the trace as complete."""
        if not self._closing:
            self._exit_status, self._closing = exit_status, True
        self._wake.set()
        self._thread.join()
        if self._bug:
            raise WarplensError(f"recording {self.path} stopped at a bug in warplens:\n{self._bug}")

    def _put(self, entry: Callable[..., None], *arguments: Any) -> None:
        if self._stopped:
            return
        self._queue.append((entry, arguments))
        if len(self._queue) >= _FLUSH_ENTRIES and not self._wake.is_set():
            self._wake.set()
        if len(self._queue) >= _MOST_ENTRIES:
            with self._drained:
                self._drained.wait_for(lambda: len(self._queue) < _MOST_ENTRIES or self._stopped)

    def _weigh(self, size: int) -> None:
        """Count the bytes of an entry, and wait while a full load is queued behind another."""
        with self._drained:
            self._queued_bytes += size
            if self._queued_bytes >= _FLUSH_BYTES:
                self._wake.set()
                self._drained.wait_for(lambda: self._queued_bytes < _FLUSH_BYTES or self._stopped)

    def _work(self) -> None:
        try:
            self._writer.prepare()
            while not self._closing:
                self._wake.wait(_FLUSH_SECONDS)
                self._wake.clear()
                self._flush()
            self._flush()
            self._scribe.await_resources()
            self._writer.finish(self._exit_status)
        except OSError as error:
            print(
                f"warplens: warning: cannot write to {self.path}: {error.strerror}. The program "
                "goes on, and the trace keeps what it already holds. Free some space, or choose "
                "another place with -o.",
                file=sys.stderr,
            )
        except WarplensError as error:
            print(f"warplens: warning: {error}", file=sys.stderr)
        except Exception:
            self._bug = traceback.format_exc()
        finally:
            with self._drained:
                self._stopped = True
                self._queue.clear()
                self._drained.notify_all()
            self._scribe.close()
            self._writer.close()

    def _flush(self) -> None:
        with self._drained:
            entries, self._queued_bytes = len(self._queue), 0
            self._drained.notify_all()
        for _ in range(entries):
            entry, arguments = self._queue.popleft()
            entry(*arguments)
        self._scribe.settle()
        self._writer.commit()
        with self._drained:
            self._drained.notify_all()
