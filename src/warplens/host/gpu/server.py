"""Serves the processes of a program that has NVIDIA's driver."""

from __future__ import annotations

import functools
import os
import socket

from warplens.host.channel import Channel
from warplens.host.connections import Connections
from warplens.host.gpu import graphs, launches  # noqa: F401 (for their handlers)
from warplens.host.gpu.calls import Call, handler_of
from warplens.host.gpu.driver import Driver, DriverError, words_of
from warplens.host.gpu.logbook import Logbook
from warplens.host.gpu.process import Process
from warplens.host.operations import Operation

_handler_of = functools.cache(handler_of)


class Server:
    def __init__(self, listener: socket.socket, logbook: Logbook) -> None:
        self.was_called = False
        self._logbook, self._journal = logbook, logbook.journal
        self._processes: dict[int, Process] = {}
        self._connections = Connections(listener, self._serve, self._journal.refuse)

    @property
    def busy(self) -> bool:
        return bool(self._processes)

    def running(self) -> list[Operation]:
        """A GPU does not say how far it has come."""
        return []

    def cancel_leftovers(self, after_s: float) -> None:
        """A process's work ends with it."""

    def conclude(self, has_exited: bool, has_failed: bool) -> None:
        """All has been said as it happened."""

    def close(self) -> None:
        self._connections.close()

    def _serve(self, channel: Channel, process_id: int) -> bool:
        name, _, _, (identity, channel.thread, *_), payload = channel.receive()
        if name.startswith(b"process"):
            self._attend(channel, identity, process_id, os.fsdecode(payload))
        elif process := self._processes.get(identity):
            if name.startswith(b"errands"):
                process.errands.add(channel)
                return True
            process.errands.serve(driver := Driver(channel))
            while True:
                self._answer(Call(process, driver, name.rstrip(b"\0").decode(), words_of(payload)))
                name, *_, payload = channel.receive()
        return False

    def _attend(self, channel: Channel, identity: int, process_id: int, complaint: str) -> None:
        """With times and no probes to take care of, calls go straight to the driver."""
        self.was_called = True
        if complaint:
            self._journal.tell(f"no times are measured, as {complaint}")
        is_watched = bool(complaint or self._logbook.probes)
        process = self._processes[identity] = Process(process_id, self._logbook)
        try:
            if is_watched:
                channel.start_callback_thread()
            channel.finish(is_watched)
            channel.receive()  # nothing comes but the end
        finally:
            process.errands.close()
            process.flights.await_all()
            del self._processes[identity]

    def _answer(self, call: Call) -> None:
        """Whatever goes wrong here, the program gets what the driver says to its call."""

        def handle() -> None:
            try:
                _handler_of(call.family)(call)
            except DriverError as error:  # as after a fault, when the call itself will fail too
                if call.status == 0 or (call.status is None and call.forward()):
                    self._journal.warn(f"warplens could not follow a {call.family}: {error}.")

        self._journal.guarded(handle)()
        if call.status is None:
            call.forward()
        call.driver.channel.finish(call.status or 0)
        if (probes := self._logbook.probes) and probes.watch_api and call.name != "exit":
            thread = call.driver.channel.thread
            probes.api_call(self._journal, call.name, call.process.id, thread, call.status or 0)
