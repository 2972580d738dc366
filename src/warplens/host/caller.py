"""A thread of the program and the call that it is making, whatever the API."""

import traceback
import typing
from collections.abc import Callable
from typing import Any

from warplens.engine.memory import Allocation
from warplens.host.channel import Channel
from warplens.host.client import Client
from warplens.host.device_tasks import Call
from warplens.host.operations import Operation, Origin, Queue
from warplens.host.waits import Waits

_MOST_PENDING_OUTPUT = 1 << 20


class Caller:
    """Keeps the thread's part in the graph of tasks: what it asked for and what it waited for."""

    def __init__(self, client: Client, channel: Channel, thread: int) -> None:
        self.client = client
        self.context = client.context
        self.channel = channel
        self.thread = thread
        self.name = ""
        self.site = 0
        self.posted = 0
        self.entry: Call | None = None
        """The call in the graph of tasks, if that is being recorded."""
        self._waits = Waits()
        self._origins: dict[int, Origin] = {}

    def begin_call(self, public_name: str | None) -> None:
        """What the shim asks on its own behalf has no such name."""
        self.entry = None
        if public_name and (ledger := self.context.journal.ledger):
            self.entry = Call(self.context.process, self.channel.tag, self.thread, public_name)
            ledger.calls.append(self.entry)

    def end_call(self, public_name: str | None, status: int) -> None:
        journal = self.context.journal
        if public_name and journal.probes and journal.probes.watch_api:
            journal.probes.api_call(journal, public_name, self.context.process, self.thread, status)

    def report_bug(self) -> None:
        """The exception that is being handled is none that a call should raise."""
        self.context.journal.refuse(f"{self.name} met a bug in warplens:\n{traceback.format_exc()}")

    def note_origin(self, allocation: Allocation) -> None:
        """This call has made it, and the program is to free it."""
        if self.client.origins:
            self.client.origins.note(allocation, self.channel)

    def before_submitting(self, queue: Queue, operation: Operation) -> None:
        if self.site not in self._origins:
            file, offset = self.channel.locate(self.site)
            call_site = f"{file or self.client.executable}+{offset:#x}"
            self._origins[self.site] = Origin(self.thread, call_site)
        operation.origin = self._origins[self.site]
        if len(self.context.printed) > _MOST_PENDING_OUTPUT and not self.posted:
            self.client.deliver_output(self.channel)
        if operation.kind != "marker":
            operation.synced = self._waits.before(queue.number)
            if not self.entry and not self.client.latest.has_worked_in(queue):
                operation.synced += self.client.inherited
            if cause := self.client.causes.get(self.thread):
                operation.synced += tuple(cause.frontier.values())

    def after_submitting(self, queue: Queue, operation: Operation) -> None:
        if operation.kind != "marker":
            self._waits.note(queue.number, operation)
            if self.entry:
                self.entry.submitted.append((queue.number, operation.id))

    def wait(self, operation: Operation | None = None) -> None:
        """For one operation, or for all."""
        if operation:
            self.note_wait(operation)
            self.context.scheduler.wait(operation)
            return
        if self.entry:
            self.entry.awaits_device = True
        elif recent := self.client.latest.after(self._waits.device_id):
            self._waits.add(recent)
            self._waits.device_id = max(recent.values())
        self.context.scheduler.wait_for_all()

    def note_wait(self, operation: Operation) -> None:
        """The graph of tasks orders what follows. With none, later work says so itself."""
        if self.entry:
            self.entry.awaited += operation.frontier.values()
        else:
            self._waits.add(operation.frontier)


def readers_of(handler: Callable[..., object], plain: object = None) -> list[Any]:
    """For each parameter after the caller, the function that it is `Annotated` with, or `plain`."""
    _, *parameters, _ = handler.__annotations__.values()
    return [(typing.get_args(parameter) or [plain])[-1] for parameter in parameters]
