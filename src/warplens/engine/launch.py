"""One run of a kernel."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from warplens.engine import _native, uniforms
from warplens.engine.assembler import Watch
from warplens.engine.faults import FaultWriter
from warplens.engine.lowering.symbols import WINDOWS
from warplens.engine.memory import Allocation
from warplens.engine.results import (
    Defect,
    Dim3,
    Example,
    Fault,
    Outcome,
    Traffic,
)
from warplens.engine.services import Services
from warplens.trace.schema import ACCESS_COUNTERS, BLOCK_COUNTERS

if TYPE_CHECKING:
    from warplens.engine.capture import Capture
    from warplens.engine.environment import Environment
    from warplens.engine.kernel import Kernel

_THREADS_PER_MULTIPROCESSOR = 2048
_GRID_WORKSPACE_BYTES = 256
_DYNAMIC = "dynamic shared memory"
_LANES = BLOCK_COUNTERS.index("lanes")


class Launch:
    """`run` blocks. The other members are for other threads to use meanwhile."""

    def __init__(
        self,
        kernel: Kernel,
        grid: Dim3,
        block: Dim3,
        arguments: bytes,
        shared_bytes: int,
        cooperative: bool,
        capture: Capture | None,
        environment: Environment,
    ) -> None:
        device, unit = kernel.device, kernel.unit
        self.kernel = kernel
        self._cancelled = False
        # Cooperative groups find the counter for their grid barrier through %envreg1 and 2.
        self._workspace = None
        if cooperative:
            self._workspace = device.memory.allocate(_GRID_WORKSPACE_BYTES, name="grid barrier")
        header = (
            *block,
            *grid,
            shared_bytes,
            shared_bytes + kernel.shared_bytes,
            device.multiprocessors,
            *divmod(self._workspace.address if self._workspace else 0, 1 << 32),
            unit.shared.dynamic_start,
            *environment.registers,
            number := next(device.launches),
        )
        if pieces := environment.shared_arguments:
            shared = unit.shared.spans([(piece.name, piece.size) for piece in pieces])
            pointing = bytearray(arguments)
            for piece, (_, start, _) in zip(pieces, shared[-len(pieces) :], strict=True):
                struct.pack_into("<Q", pointing, piece.offset, start)
            arguments = bytes(pointing)
        else:
            shared = unit.shared.spans([(_DYNAMIC, shared_bytes)] if shared_bytes else [])
        self._faults = FaultWriter(kernel, grid, block, shared, cooperative)
        self._checker = None
        if written := device.memory.written:
            roles = kernel.study.roles
            self._checker = _native.Checker(
                roles.of_sites, roles.of_segments, written, roles.hands_over
            )
        self._services = Services(kernel, self._faults, self._checker)
        self._capture = capture.observer(kernel, math.prod(grid)) if capture else None
        observer, watch = _together(self._capture or device.memory.observer, self._checker)
        self._native = _native.Launch(
            kernel.program(watch),
            device.memory.regions,
            _scheduler(kernel, number, math.prod(block)),
            observer,
            self._services.serve,
            grid,
            block,
            unit.uniforms.image(arguments, *header),
            (uniforms.PARAMETERS, uniforms.PARAMETERS + kernel.parameter_bytes),
            [(start, end) for _, start, end in shared],
            kernel.stack_bytes,
            device.threads,
            device.multiprocessors * _THREADS_PER_MULTIPROCESSOR,
            cooperative,
            device.keep_going,
        )

    def run(self) -> Outcome:
        native = self._native
        try:
            self.kernel.tier.run(native)
            blocks = np.frombuffer(native.blocks, np.uint64).reshape(-1, len(BLOCK_COUNTERS))
            return Outcome(
                native.duration_ns,
                blocks,
                np.frombuffer(native.accesses, np.uint64).reshape(-1, len(ACCESS_COUNTERS)),
                int(blocks[:, _LANES].dot(self.kernel.flops)) + native.guarded_flops,
                self._examples(),
                _unpacked(self.kernel, native.clean_examples),
                self._traffic(),
                self._all_faults(),
                self._services.output(),
                *self._stream(),
                self._defects(),
                self._checker is not None,
            )
        finally:
            if self._workspace:
                self.kernel.device.memory.free(self._workspace)

    def cancel(self) -> None:
        self._cancelled = True
        self._native.stop()

    @property
    def progress(self) -> int:
        """The number of blocks that have finished."""
        return self._native.finished_blocks

    @property
    def waiting(self) -> bool:
        """Whether all running blocks spin, waiting for a write from elsewhere."""
        return self._native.all_spinning

    def _defects(self) -> list[Defect]:
        if not self._checker or not (reports := self._checker.reports()):
            return []
        from warplens.engine.checking import defects

        return defects.among(reports, self.kernel, self._faults)

    def _stream(self) -> tuple[bytes | None, bool]:
        capture = self._capture
        if not capture or not self._native.is_complete:
            return None, False
        return (None, True) if capture.overflowed else (capture.take(), False)

    def _examples(self) -> list[Example]:
        """One for each instruction and space, though a large matrix takes two accesses."""
        found = [_example(self.kernel, *example) for example in self._native.examples]
        return list({(example.access, example.space): example for example in found}.values())

    def _traffic(self) -> list[Traffic]:
        totals: dict[Allocation, list[int]] = {}
        for address, *counts in self._native.traffic:
            if allocation := self.kernel.device.memory.account_for(address):
                before = totals.get(allocation)
                totals[allocation] = list(map(operator.add, before, counts)) if before else counts
        return [Traffic(allocation, *counts) for allocation, counts in totals.items()]

    def _all_faults(self) -> list[Fault]:
        native = self._native
        faults = [self._faults.describe(fault, fatal=False) for fault in native.tolerated]
        fatal = self._services.faults or self._faults.describe_all(native.faults)
        if self._cancelled and not fatal and not native.is_complete:
            fatal = [Fault("cancelled", None, "the launch was stopped before it finished")]
        return faults + fatal


def _together(
    stepwise: _native.Observer | None, checker: _native.Checker | None
) -> tuple[_native.Observer | None, Watch]:
    if not stepwise:
        return checker, Watch.COLLECTIVES if checker else Watch.NOTHING
    return _native.Both(stepwise, checker) if checker else stepwise, Watch.SEGMENTS


def _scheduler(kernel: Kernel, launch: int, threads: int) -> _native.Scheduler:
    device = kernel.device
    if device.shuffle is None:
        return device.scheduler
    # A block may wait for one with a lower index, so both must be able to be resident at once.
    resident = device.multiprocessors * _THREADS_PER_MULTIPROCESSOR // threads
    window = max(resident // 2, 1) if kernel.may_wait else 1 << 62
    return _native.Shuffled(hash((device.shuffle, launch)) % (1 << 64), window)


def _example(
    kernel: Kernel, index: int, space: _native.Space, lanes: int, addresses: list[int]
) -> Example:
    site, window = kernel.unit.sites[index], WINDOWS[space]
    assert site.row is not None
    by_lane = [a - window if lanes >> lane & 1 else None for lane, a in enumerate(addresses)]
    return Example(site.row, space.name.lower(), site.merged_size, tuple(by_lane))


def _unpacked(kernel: Kernel, examples: bytes) -> Iterator[Example]:
    for index, space, lanes, *addresses in struct.iter_unpack("35Q", examples):
        yield _example(kernel, index, _native.Space(space), lanes, addresses)
