"""Puts probed copies in the place of the kernels that one call launches."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Sequence

from warplens.host.gpu.calls import Call
from warplens.host.gpu.context import Context
from warplens.host.gpu.driver import DriverError
from warplens.host.gpu.kernels import Copy, Original, Shape
from warplens.host.gpu.logbook import Window
from warplens.host.journal import LaunchRecord
from warplens.host.probing.launch import ProbedLaunch
from warplens.host.probing.target import Unprobeable

Issue = Callable[[Sequence[int | None]], bool]
"""Makes the call with these functions, and None for each that stays. Returns if it succeeded."""

_PATIENCE_S = 1.0
_PATIENCE_WITH_WAITERS_S = 0.02
_CROWDED = "earlier launches have not ended, and may be waiting for the program"
_LOST = "the program ended before the launch was seen to"


class _Kernel:
    def __init__(self, call: Call, context: Context, shape: Shape, record: LaunchRecord) -> None:
        self.record = record
        self.probed: ProbedLaunch[Original, Copy] | None = None
        self.copy: Copy | None = None
        self.excuse: str | None = None
        self._process, self._context, self._shape = call.process, context, shape
        self._function = call.process.modules.function(call.driver, shape.function)
        self._logbook = call.process.logbook

    def begin(self) -> None:
        context, shape, journal = self._context, self._shape, self._logbook.journal
        if not context.prober or not journal.selects(self.record, self._function.name):
            return
        try:
            original = context.original(shape.function, self._function)
            with context.errand() as driver:
                if not original.accepts(driver, shape, self._process.modules.attribute_changes):
                    raise Unprobeable("its shape is one that the driver was expected to refuse")
            if not self._process.flights.has_room():
                raise Unprobeable(_CROWDED)
            self.probed = ProbedLaunch(context.prober, journal, original, self.record)
            if copy := self.probed.begin():
                with context.errand() as driver:
                    copy.imitate(driver, original, shape)
                    if original.is_stack_open:
                        context.stack.widen(driver)
                    if original.may_wait:
                        copy.check_residence(driver, original, shape, context.multiprocessors)
            self.copy, self.excuse = copy, self.probed.excuse
        except Unprobeable as refusal:
            self.withdraw(str(refusal))

    def withdraw(self, excuse: str) -> None:
        """It is to run as it is."""
        probed, self.probed, self.copy = self.probed, None, None
        self.excuse = excuse
        if probed:
            _abandon(probed)

    def end(self, window: Window) -> None:
        if not self.probed:
            return self._logbook.plain(self.record, window, self._function.name, self.excuse)
        self.probed.end()
        if not self.copy:
            return self._logbook.plain(self.record, window, self._function.name, self.excuse)
        kernel, harvest = self.probed.plain, self.probed.harvest
        return self._logbook.probed(self.record, window, kernel, harvest, self.excuse)

    def fail(self, window: Window, error: DriverError | ConnectionError) -> None:
        if not self.probed:
            return self.end(window)
        _abandon(self.probed)
        kernel = self.probed.plain
        if isinstance(error, DriverError):
            return self._logbook.failed(self.record, window, kernel, error.status, error.name)
        return self._logbook.probed(self.record, window, kernel, None, _LOST)


def _abandon(probed: ProbedLaunch[Original, Copy]) -> None:
    with contextlib.suppress(DriverError, ConnectionError):  # its buffers may be out of reach
        probed.end(has_run=False)


def launch(
    call: Call,
    context: Context,
    stream: int,
    shapes: Sequence[Shape],
    issue: Issue,
    clean_up: Callable[[], None] = lambda: None,
) -> None:
    """The call returns once the results are in, or when it has waited long enough for them."""
    process, thread, begin_ns = call.process, call.driver.channel.thread, time.monotonic_ns()
    numbers = process.logbook.take_numbers(len(shapes))
    where = process.id, process.stream_number(stream, thread)
    kernels = [
        _Kernel(
            call,
            context,
            shape,
            LaunchRecord(number, *where, shape.grid, shape.block, shape.shared_bytes),
        )
        for number, shape in zip(numbers, shapes, strict=True)
    ]
    for kernel in kernels:
        kernel.begin()
    if not _issue(call, stream, kernels, issue):
        clean_up()
        return process.logbook.give_back(numbers)
    window = Window(context.device, thread, begin_ns, time.monotonic_ns())
    probed = [kernel.probed.plain for kernel in kernels if kernel.probed]
    may_wait = any(kernel.may_wait for kernel in probed)
    if context.prober:
        context.backlog.add(call.driver, stream, where[1], may_wait)
    if not probed:
        clean_up()
        for kernel in kernels:
            kernel.end(window)
        return None
    event = context.new_event()
    recording = call.driver.attempt("cuEventRecord", event, stream)

    def finish() -> None:
        pending = kernels[::-1]
        try:
            with context.errand() as driver:
                if recording:
                    raise DriverError("cuEventRecord", recording, driver.name_of(recording))
                driver.call("cuEventSynchronize", event)
            context.give_back(event)
            clean_up()
            while pending:
                pending[-1].end(window)
                pending.pop()
        except (DriverError, ConnectionError) as error:
            for kernel in reversed(pending):
                kernel.fail(window, error)

    guarded = process.logbook.journal.guarded(finish)
    return process.flights.follow(guarded, _PATIENCE_WITH_WAITERS_S if may_wait else _PATIENCE_S)


def _issue(call: Call, stream: int, kernels: list[_Kernel], issue: Issue) -> bool:
    """If the driver refuses the copies, the program gets what it says to the originals."""
    if any(kernel.copy for kernel in kernels):
        try:
            for copy in filter(None, (kernel.copy for kernel in kernels)):
                copy.refresh(call.driver, stream)
            if issue([kernel.copy.handle if kernel.copy else None for kernel in kernels]):
                return True
            cause = call.driver.name_of(call.status or 0)
        except Unprobeable as error:
            cause = str(error)
        for kernel in kernels:
            if kernel.copy:
                kernel.withdraw(f"the driver would not launch it with probes in it ({cause})")
    if call.forward():
        return True
    for kernel in kernels:
        kernel.withdraw("it was refused")
    return False
