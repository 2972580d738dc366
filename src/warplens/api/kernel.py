"""Launching a kernel from Python."""

from __future__ import annotations

import math
import operator
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, SupportsIndex

from warplens import engine
from warplens.api import recording
from warplens.api.arguments import packed
from warplens.defects import Defect
from warplens.engine import counts
from warplens.errors import WarplensError
from warplens.host import tallies
from warplens.host.journal import LaunchRecord
from warplens.host.recording.defects import Register
from warplens.trace import demangle, shorten

if TYPE_CHECKING:
    from warplens.api.probing import Probed, Probing
    from warplens.host import backend
    from warplens.probe.host import Record, Results

Shape = SupportsIndex | Sequence[SupportsIndex]

_LARGEST_GRID = (2**31 - 1, 65535, 65535)
_LARGEST_BLOCK = (1024, 1024, 64)
_MOST_THREADS = 1024
_MOST_SHARED_BYTES = 227 << 10
_MOST_RESIDENT_THREADS = 132 * 2048


class KernelFault(WarplensError):
    """A launch ended early. `kind` says how: `out_of_bounds`, `deadlock`, `assert` and so on."""

    def __init__(self, message: str, kind: str, file: str | None, line: int | None) -> None:
        super().__init__(message)
        self.kind, self.file, self.line = kind, file, line


class Kernel:
    """Made by `module["name"]`."""

    def __init__(self, kernel: engine.Kernel, probing: Probing | None = None) -> None:
        self._kernel, self._probing = kernel, probing
        self.name = demangle(kernel.name)

    def launch(
        self,
        grid: Shape,
        block: Shape,
        *arguments: object,
        shared_bytes: int = 0,
        cooperative: bool = False,
    ) -> Launch:
        """Run it to its end. What it prints goes to standard output.

        An array is passed as a pointer, and changed in place. A Python number takes its parameter's
        type. A NumPy scalar, a structured one too, or `bytes` is passed as it is.
        """
        kernel = self._kernel
        shape = _dim3("grid", grid, _LARGEST_GRID), _dim3("block", block, _LARGEST_BLOCK)
        _check(kernel, *shape, shared_bytes, cooperative)
        with packed(kernel, shorten(self.name), arguments) as block_of_arguments:

            def prepare(version: backend.Kernel) -> backend.Launch:
                capture = recording.capture(numbers, shape[1])
                return version.launch(
                    *shape, block_of_arguments, shared_bytes, cooperative, capture
                )

            numbers, probed = recording.announce(), None
            if self._probing:
                probed = self._probing.launch(kernel, *shape, shared_bytes, prepare, numbers)
            launch = probed.launch if probed else prepare(kernel)
            record = LaunchRecord(0, os.getpid(), 0, *shape, shared_bytes)
            entry = tallies.IN_PROCESS.enter(kernel, record)
            outcome = _interruptibly(launch.run, launch.cancel)
        entry.outcome = tallies.kept(outcome)
        recording.add(numbers, kernel, outcome, *shape, shared_bytes)
        result = Launch(kernel, outcome, probed)
        sys.stdout.write(result.output)
        for fault in outcome.faults:
            if fault.fatal:
                raise _as_error(kernel, fault)
        if probed and probed.errors:
            raise probed.errors[0]
        return result


class Launch:
    """What one launch did. docs/metrics.md defines the counters."""

    def __init__(
        self, kernel: engine.Kernel, outcome: engine.Outcome, probed: Probed | None = None
    ) -> None:
        self._kernel, self._outcome, self._probed = kernel, outcome, probed
        self.duration_ns = outcome.duration_ns
        """On the CPU, with any checking. It says nothing about a GPU."""
        self.flops = outcome.flops
        self.output = outcome.output.decode(errors="replace")
        self.faults = [_as_error(kernel, fault) for fault in outcome.faults]
        """The invalid accesses that `keep_going` let pass."""

    @cached_property
    def counters(self) -> dict[str, int]:
        return {name: sum(line[name] for line in self.lines.values()) for name in counts.COUNTERS}

    @cached_property
    def lines(self) -> dict[tuple[str | None, int | None], dict[str, int]]:
        """The counters by source file and line."""
        return counts.by_line(self._kernel.listing, self._outcome)

    @cached_property
    def defects(self) -> list[Defect]:
        """What checking found, errors first."""
        if not self._outcome.is_checked:
            raise WarplensError("this launch was not checked. Pass check=True to load_ptx.")
        records = Register().count(self._kernel, self._outcome.defects)
        found = (
            Defect(
                each.kind,
                each.severity,
                demangle(self._kernel.name),
                *each.place,
                *each.other,
                count,
                each.message,
            )
            for each, count in records.items()
        )
        return sorted(found, key=lambda defect: defect.severity)

    def results(self, name: str, probe: str | None = None) -> Results:
        """A probe's counter or histogram, or its `globalMem`. `probe` settles a clash of names."""
        return self._of_probes().results(name, probe)

    def records(self, name: str, probe: str | None = None) -> list[Record]:
        """What a probe sent to a stream, which must be at most 262,144 records."""
        return self._of_probes().records(name, probe)

    def ratio(self, name: str, probe: str | None = None) -> float | None:
        """A probe's ratio, or None if its denominator is 0."""
        return self._of_probes().ratio(name, probe)

    def _of_probes(self) -> Probed:
        if self._probed is None:
            raise WarplensError("this launch had no probes. Pass probes=[...] to load_ptx.")
        return self._probed


def _interruptibly(run: Callable[[], engine.Outcome], cancel: Callable[[], None]) -> engine.Outcome:
    """Python handles Ctrl-C only between its own instructions, so the kernel runs elsewhere."""
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(run).result()
        except BaseException:
            cancel()
            raise


def _as_error(kernel: engine.Kernel, fault: engine.Fault) -> KernelFault:
    file = line = None
    place = kernel.module.name
    if fault.pc is not None:
        instruction = kernel.listing[fault.pc].instruction
        file, line = counts.place_of(instruction)
        place = f"{file}:{line}" if line else f"{place}:{instruction.line}"
    message = f"{place}: {shorten(demangle(kernel.name))}: {fault.message}"
    return KernelFault(message, fault.kind, file, line)


def _dim3(what: str, shape: Shape, largest: engine.Dim3) -> engine.Dim3:
    try:
        sizes = [operator.index(n) for n in (shape if isinstance(shape, Sequence) else [shape])]
    except TypeError:
        sizes = []
    if not 1 <= len(sizes) <= 3:
        raise WarplensError(f"a {what} is one to three whole numbers, not {shape!r}")
    if not all(1 <= size <= most for size, most in zip(sizes, largest, strict=False)):
        raise WarplensError(f"a {what} is from (1, 1, 1) to {largest}, not {shape!r}")
    x, y, z, *_ = *sizes, 1, 1
    return x, y, z


def _check(
    kernel: engine.Kernel, grid: engine.Dim3, block: engine.Dim3, shared: int, cooperative: bool
) -> None:
    """Refuses what no GPU would launch."""
    directives, threads = kernel.function.directives, math.prod(block)
    most = min(_MOST_THREADS, math.prod(directives.get("maxntid", [_MOST_THREADS])))
    required = (*directives.get("reqntid", block), 1, 1)[:3]
    room = _MOST_SHARED_BYTES - kernel.shared_bytes
    if threads > most:
        raise WarplensError(f"a block of this kernel has at most {most} threads, not {threads}")
    if block != required:
        raise WarplensError(f"this kernel requires blocks of {required}, not {block}")
    if not 0 <= shared <= room:
        raise WarplensError(f"shared_bytes is from 0 to {room:,} for this kernel, not {shared:,}")
    if cooperative and threads * math.prod(grid) > _MOST_RESIDENT_THREADS:
        raise WarplensError(f"a cooperative launch has at most {_MOST_RESIDENT_THREADS:,} threads")
