"""One process of the program."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

from warplens.host.gpu.calls import Call, watches
from warplens.host.gpu.context import Context
from warplens.host.gpu.driver import WORD, Driver, word_of
from warplens.host.gpu.errands import Errands
from warplens.host.gpu.flights import Flights
from warplens.host.gpu.modules import Modules

if TYPE_CHECKING:
    from warplens.host.gpu.graphs import Shadow
    from warplens.host.gpu.logbook import Logbook

_LEGACY_STREAM, _PER_THREAD_STREAM = 1, 2


class Process:
    def __init__(self, id: int, logbook: Logbook) -> None:
        self.id, self.logbook = id, logbook
        self.offers = logbook.scratch / "ptx"
        self.errands = Errands()
        self.modules = Modules()
        self.flights = Flights()
        self.contexts: dict[int, Context] = {}
        """By id, as the driver uses handles again."""
        self.shadows: dict[int, Shadow] = {}
        """By the handle of an executable graph."""
        self._streams: dict[tuple[int, int], int] = {(0, 0): 0}
        self._lock = threading.Lock()

    def context_of(self, driver: Driver, stream: int) -> Context | None:
        """None if work in the stream will not run now, as it is being captured or is refused."""
        if driver.attempt("cuStreamIsCapturing", stream, state := bytearray(4)) or any(state):
            return None
        if driver.attempt("cuStreamGetCtx", stream, handle := bytearray(WORD)):
            return None
        return self.context(driver, word_of(handle))

    def context(self, driver: Driver, handle: int) -> Context:
        driver.call("cuCtxGetId", handle, answer := bytearray(WORD))
        with self._lock:
            if (id_ := word_of(answer)) not in self.contexts:
                self.contexts[id_] = Context(self, handle, self.logbook.probes)
            return self.contexts[id_]

    def stream_number(self, handle: int, thread: int) -> int:
        key = 0 if handle == _LEGACY_STREAM else handle, thread * (handle == _PER_THREAD_STREAM)
        with self._lock:
            return self._streams.setdefault(key, len(self._streams))

    def forget(self, contexts: list[int]) -> None:
        gone = [self.contexts.pop(id_, None) for id_ in contexts]
        for handle, shadow in list(self.shadows.items()):
            if shadow.context in gone:
                del self.shadows[handle]


@watches("cuCtxDestroy")
def destroy_context(call: Call) -> None:
    process = call.process
    process.flights.land()
    if call.forward():
        known = list(process.contexts.items())
        process.forget([id_ for id_, each in known if each.handle == call.arguments[0]])


@watches("cuDevicePrimaryCtx(Release|Reset)")
def release_context(call: Call) -> None:
    process, device = call.process, call.arguments[0] & 0xFFFFFFFF
    process.flights.land()
    if call.forward():
        call.driver.attempt(
            "cuDevicePrimaryCtxGetState", device, bytearray(4), alive := bytearray(4)
        )
        if call.family.endswith("Reset") or not any(alive):
            known = list(process.contexts.items())
            process.forget([id_ for id_, each in known if each.device == device])


@watches("exit")
def leave(call: Call) -> None:
    call.process.flights.land()
    call.status = 0
