"""One process's device, in the terms that every compute API shares."""

import contextlib
import functools
import itertools
import math
import os
import threading
import time
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warplens.architectures import Architecture
from warplens.engine.environment import PLAIN, Environment
from warplens.engine.memory import Allocation, Kind, OutOfMemory
from warplens.engine.results import Dim3, Outcome
from warplens.errors import WarplensError
from warplens.host import tallies, trials
from warplens.host.backend import Backend, Kernel, Launch
from warplens.host.journal import Journal, LaunchRecord
from warplens.host.operations import Operation, Queue, Scheduler
from warplens.host.shapes import Extent, Pitched

if TYPE_CHECKING:
    from warplens.engine.capture import Capture

_LARGEST_DEVICE = 48 << 30  # leaves room in the address space for guards and freed ranges
_POLL_S = 0.002


class Configuration(NamedTuple):
    grid: Dim3
    block: Dim3
    shared_bytes: int = 0
    """Dynamic shared memory."""
    cooperative: bool = False
    environment: Environment = PLAIN

    def prepare(self, kernel: Kernel, arguments: bytes, capture: "Capture | None" = None) -> Launch:
        grid, block, shared_bytes, cooperative, environment = self
        return kernel.launch(
            grid, block, arguments, shared_bytes, cooperative, capture, environment
        )


class Context:
    """Makes operations, which an API layer checks beforehand and then hands to `scheduler`."""

    def __init__(
        self, backend: Backend, architecture: Architecture, journal: Journal, process: int
    ) -> None:
        backend.multiprocessors = architecture.multiprocessors
        backend.compute_capability = architecture.number
        self.backend = backend
        self.memory = backend.memory
        self.architecture = architecture
        self.journal = journal
        self.process = process
        self.scheduler = Scheduler(self._perform)
        self.capacity = min(architecture.memory_gib << 30, _LARGEST_DEVICE)
        self.used_bytes = 0
        self.tallies = tallies.Tallies()
        self.trial = trials.Trial()
        self._fault: str | None = None
        self.printed = bytearray()
        self.failed_assertions = bytearray()
        self._queue_numbers = itertools.count()
        self._lock = threading.Lock()
        self._abandoned = False
        self._probed_launch = None
        if journal.probes:
            from warplens.host.probing import cpu

            prober = cpu.prober_for(journal.probes, backend)
            self._probed_launch = functools.partial(cpu.CpuLaunch, prober, journal)

    @property
    def fault(self) -> str | None:
        """The kind of the first fatal fault. While it is set, queued work is skipped."""
        return self._fault

    @fault.setter
    def fault(self, kind: str | None) -> None:
        self._fault = kind
        # No allocation has the device's first byte. The shim reads it before it posts a launch.
        os.pwrite(self.memory.fd, bytes([kind is not None]), 0)

    def new_queue(self) -> Queue:
        return Queue(next(self._queue_numbers))

    def allocate(self, size: int, kind: Kind, origin: str) -> Allocation:
        with self._lock:
            if self.used_bytes + size > self.capacity:
                raise OutOfMemory(f"the device has no room for {size:,} more bytes")
            allocation = self.memory.allocate(size, kind, origin=origin)
            self.used_bytes += size
        return allocation

    def free(self, allocation: Allocation) -> None:
        with self._lock:
            self.memory.free(allocation)
            self.used_bytes -= allocation.size

    def heap_blocks(self) -> list[Allocation]:
        """What kernels have got from `malloc`, and not freed."""
        return [each for each in self.memory.allocations() if each.kind is Kind.HEAP]

    def box(self, place: Pitched, extent: Extent) -> NDArray[np.uint8] | None:
        """The bytes of a box, by slice and row, if one allocation holds them all."""
        view = self.memory.view(place.address, place.span(extent))
        if view is None:
            return None
        return np.ndarray(extent[::-1], np.uint8, view, 0, (place.slice_pitch, place.pitch, 1))

    def copy(
        self,
        direction: str,
        to: Pitched,
        source: Pitched,
        extent: Extent,
        move: Callable[[], object],
    ) -> Operation:
        """`direction` is `fill`, whose `source` has address 0, or like `host_to_device`.

        `move` does the work, here or in the program.
        """
        name = direction if direction == "fill" else f"copy {direction.replace('_', ' ')}"

        def work() -> None:
            move()
            if self.memory.notes_copies:
                for rows in zip(to.rows(extent), source.rows(extent), strict=True):
                    self.memory.note_copy(*rows, extent.width)

        return Operation("copy", name, work, moved=(extent.size, direction))

    def launch(
        self,
        kernel: Kernel,
        configuration: Configuration,
        arguments: bytes,
        queue: Queue,
    ) -> Operation:
        grid, block, *_ = configuration
        if self.trial.costs is not None:
            return self._trial_launch(kernel, configuration, arguments, queue, self.trial.costs)
        record = self.announce(configuration, queue)
        streams = self.journal.streams
        if streams and not self.journal.selects(record, kernel.name):
            streams = None

        def prepare(version: Kernel) -> Launch:
            capture = streams.request(block) if streams else None
            return configuration.prepare(version, arguments, capture)

        if self._probed_launch and self.journal.selects(record, kernel.name):
            launch: Launch = self._probed_launch(kernel, record, prepare)
        elif streams:
            launch = streams.launch(functools.partial(prepare, kernel))
        else:
            launch = prepare(kernel)

        entry = self.tallies.enter(kernel, record) if self.tallies else None

        def work() -> None:
            outcome = launch.run()
            self._take_effects(outcome)
            if entry:
                entry.outcome = tallies.kept(outcome)
            self.journal.finished(record, kernel, outcome)

        operation = Operation(
            "kernel",
            kernel.name,
            work,
            launch=launch,
            launch_number=record.number,
            blocks=math.prod(grid),
        )
        if entry:
            entry.operation = operation
        return operation

    def _trial_launch(
        self,
        kernel: Kernel,
        configuration: Configuration,
        arguments: bytes,
        queue: Queue,
        costs: list[int],
    ) -> Operation:
        launch, blocks = configuration.prepare(kernel, arguments), math.prod(configuration.grid)

        def work() -> None:
            outcome = launch.run()
            self._take_effects(outcome)
            costs.append(trials.cost(kernel, outcome, blocks, self.backend.multiprocessors))
            if outcome.faults:
                record = self.announce(configuration, queue)
                self.journal.finished(record, kernel, outcome, is_trial=True)

        name = f"trial of {kernel.name}"
        return Operation("call", name, work, launch=launch, blocks=blocks)

    def _take_effects(self, outcome: Outcome) -> None:
        if outcome.output or outcome.faults:
            with self._lock:
                self.printed += outcome.output
                for fault in outcome.faults:
                    if fault.kind == "assert":
                        self.failed_assertions += f"{fault.message}\n".encode()
                    if fault.fatal:
                        self.fault = self.fault or fault.kind

    def announce(self, configuration: Configuration, queue: Queue) -> LaunchRecord:
        """Give a launch its number."""
        grid, block, shared_bytes, *_ = configuration
        number = self.journal.next_launch()
        return LaunchRecord(number, self.process, queue.number, grid, block, shared_bytes)

    def take_output(self) -> tuple[bytes, bytes]:
        """What kernels have printed since the last call, and their failed assertions."""
        with self._lock:
            taken = bytes(self.printed), bytes(self.failed_assertions)
            self.printed.clear()
            self.failed_assertions.clear()
        return taken

    def close(self, patience_s: Callable[[], float], more_to_come: Callable[[], bool]) -> None:
        """Finish what is queued, but cancel it once it has made no progress for `patience_s`."""
        self.scheduler.start_now()
        seen, since = None, time.monotonic()
        while more_to_come() or not self.scheduler.idle:
            running = [(each.id, each.launch) for each in self.scheduler.running()]
            launches = [launch for _, launch in running if launch]
            progress = [id_ for id_, _ in running], [launch.progress for launch in launches]
            if progress != seen or not running:
                seen, since = progress, time.monotonic()
            if self._abandoned or time.monotonic() - since >= patience_s():
                self._abandoned = True
                for launch in launches:
                    launch.cancel()
            time.sleep(_POLL_S)
        self.scheduler.close()

    def _perform(self, operation: Operation) -> None:
        operation.failed |= self._abandoned or bool(self.fault and not operation.essential)
        if operation.failed or not operation.work:
            self.journal.skipped.add(operation.id)
            return
        try:
            with contextlib.suppress(ConnectionError):  # it needed a thread that has ended
                operation.work()
            if operation.kind != "marker":
                self.journal.activity(self.process, operation)
        except Exception as error:
            self.fault = self.fault or "internal"
            cause = str(error) if isinstance(error, WarplensError) else traceback.format_exc()
            self.journal.refuse(f"{operation.name} failed: {cause}")
        operation.failed = bool(self.fault and not operation.essential)
