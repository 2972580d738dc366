"""Serves every thread of every process that the program starts."""

from __future__ import annotations

import gc
import math
import os
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from warplens.architectures import Architecture
from warplens.engine import memory
from warplens.errors import WarplensError
from warplens.host import closed, cuda
from warplens.host.backend import Backend
from warplens.host.channel import Channel
from warplens.host.client import Client
from warplens.host.connections import Connections
from warplens.host.context import Context
from warplens.host.journal import Journal
from warplens.host.leaks import Leaks
from warplens.host.operations import Operation

if TYPE_CHECKING:
    from warplens.host.opencl import api as opencl

_PATIENCE_S = 5.0


@dataclass(slots=True)
class _Process:
    client: Client
    cuda: cuda.Runtime
    opencl: opencl.Runtime | None = None

    def held(self) -> list[memory.Allocation]:
        buffers = self.opencl.held() if self.opencl else []
        return [*self.cuda.held(), *buffers, *self.client.context.heap_blocks()]


class Server:
    """A process keeps one connection open for as long as it lives, and each thread has its own."""

    def __init__(
        self,
        listener: socket.socket,
        new_backend: Callable[[], Backend],
        architecture: Architecture,
        journal: Journal,
    ) -> None:
        self.was_called = False
        """Whether any process has asked for a device."""
        self._suspicions: set[str] = set()
        """What may explain a call that was refused, such as an untested version of a client."""
        self._leaks = Leaks()
        self._guarded: set[int] = set()
        """Processes whose adapter tells of a closed library when it is used, not when it loads."""
        self._new_backend = new_backend
        self._architecture = architecture
        self._journal = journal
        self._processes: dict[int, _Process] = {}
        self._lock = threading.Lock()
        self._ended_work: tuple[int, ...] = ()
        self._cancel_at = math.inf
        self._any_ended = False
        self._connections = Connections(listener, self._serve, journal.refuse)

    @property
    def busy(self) -> bool:
        """Whether any process has a device, or has left work on one."""
        return bool(self._processes)

    def running(self) -> list[Operation]:
        contexts = [process.client.context for process in list(self._processes.values())]
        return [operation for context in contexts for operation in context.scheduler.running()]

    def cancel_leftovers(self, after_s: float) -> None:
        """Limit the time that work may go on for once its process has ended."""
        self._cancel_at = min(self._cancel_at, time.monotonic() + after_s)

    def close(self) -> None:
        self.cancel_leftovers(0)
        self._connections.close()

    def conclude(self, has_exited: bool, has_failed: bool) -> None:
        """Say what can be said only once the program has ended."""
        if has_exited:
            self._journal.leaked(self._leaks)
        for suspicion in sorted(self._suspicions) if has_failed else ():
            self._journal.tell(suspicion)

    def _serve(self, channel: Channel, process: int) -> bool:
        try:
            role, _, _, (identity, thread, posted, *_), payload = channel.receive()
            channel.thread = thread
            if self._takes_report(role.rstrip(b"\0"), os.fsdecode(payload), process):
                channel.finish(0)
            elif role.startswith(b"process"):
                self.was_called = True
                self._attend_process(channel, identity, process)
            elif served := self._processes.get(identity):
                with served.client.serving(channel, posted):
                    channel.finish(0)
                    if role.startswith(b"opencl"):
                        self._serve_opencl(served, channel, thread)
                    else:
                        cuda.serve(served.cuda, channel, thread)
                        served.client.add_callback_thread(channel)
                        return True
        except ConnectionError:
            pass
        except WarplensError as error:
            self._journal.refuse(str(error))
        except OSError as error:
            self._journal.refuse(
                f"process {process} can have no device: {error.strerror}. "
                "Its memory is a large sparse file, so lift any `ulimit -v`, `-f` or `-n`."
            )
        return False

    def _serve_opencl(self, served: _Process, channel: Channel, thread: int) -> None:
        from warplens.host.opencl import api as opencl  # which CUDA programs need not wait for

        with self._lock:
            served.opencl = served.opencl or opencl.Runtime(served.client, self._suspicions.add)
        opencl.serve(served.opencl, channel, thread)

    def _takes_report(self, role: bytes, text: str, process: int) -> bool:
        """Reports need no device. All but the first kind come from a Python client's adapter."""
        match role:
            case b"closedLibrary":  # only loaded: the program may never call it
                if process not in self._guarded and (complaint := closed.complaint(text)):
                    self._journal.warn(complaint)
            case b"guarded":
                self._guarded.add(process)
            case b"refusal":
                self._journal.refuse(text)
            case b"warning":  # of a device that the program could not be given
                self.was_called = True
                self._journal.warn(text)
            case b"notice":  # which also explains a run without kernels
                self.was_called = True
                self._journal.tell(text)
            case b"suspicion":
                self._suspicions.add(text)
            case _:
                return False
        return True

    def _attend_process(self, channel: Channel, identity: int, process: int) -> None:
        inherited = self._ended_work
        if self._any_ended:
            gc.collect()  # an ended process's device holds files open until it is collected
        context = Context(self._new_backend(), self._architecture, self._journal, process)
        client = Client(context, inherited)
        served = self._processes[identity] = _Process(client, cuda.Runtime(client))
        has_exited = False
        try:
            channel.map_device(memory.BASE, memory.SIZE, context.memory.fd, client.mirror.fd)
            if self._journal.is_checked:
                channel.ask_for_farewell()
            channel.finish(0)
            channel.receive()
            has_exited = True
            channel.receive()  # nothing more comes but the end
        finally:
            if own := client.latest.after(-1).values():  # which follows what it inherited
                self._ended_work = (*set(self._ended_work).difference(inherited), *own)
            client.departed()
            if served.opencl:
                served.opencl.abandon_user_events()
            context.close(self._patience_s, lambda: bool(client.threads))
            if has_exited and client.origins and not context.fault:  # which fails `cudaFree`
                self._leaks.add(process, served.held())
            client.close()
            del self._processes[identity]
            self._any_ended = True

    def _patience_s(self) -> float:
        return _PATIENCE_S if time.monotonic() < self._cancel_at else 0
