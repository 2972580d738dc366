"""The state that OpenCL keeps for a process."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from warplens.engine.memory import Allocation
from warplens.host.channel import Channel
from warplens.host.client import Client
from warplens.host.opencl.api.objects import Buffer, Event, Object
from warplens.host.opencl.api.status import Failure, Status, require
from warplens.host.operations import Operation, Queue

_WORD = 8
_QUARANTINED_HANDLES = 1 << 16

Kind = TypeVar("Kind", bound=Object)


class HandleTable(NamedTuple):
    """Words in the program. Each is a handle once it holds `dispatch`, as the ICD loader needs."""

    address: int = 0
    length: int = 0
    dispatch: int = 0


class Runtime:
    def __init__(self, client: Client, suspect: Callable[[str], None]) -> None:
        """`suspect` takes what to tell the user if the program goes on to fail."""
        self.client = client
        self.context = client.context
        self.suspect = suspect
        self.table = HandleTable()
        self.lock = threading.RLock()
        self.objects: dict[int, Object] = {}
        self.user_events: set[Event] = set()
        """Those that have no status yet."""
        self.callbacks: dict[threading.Event, Operation] = {}
        """Those that have yet to return: what will say so, and the operation that each awaits."""
        self.exposed: set[Allocation] = set()
        """Those that have been mapped, and so are within the program's reach."""
        self.frees: dict[Allocation, Operation] = {}
        """Of the buffers that have been released while commands still use them."""
        self._released: deque[int] = deque()
        self._next_word = 2

    @property
    def platform(self) -> int:
        return self.table.address

    @property
    def device(self) -> int:
        return self.table.address + _WORD

    def add(self, channel: Channel, new: Object) -> int:
        """Returns its handle."""
        with self.lock:
            if len(self._released) > _QUARANTINED_HANDLES:
                new.handle = self._released.popleft()
            else:
                require(self._next_word < self.table.length, Status.OUT_OF_HOST_MEMORY)
                new.handle = self.table.address + self._next_word * _WORD
                self._next_word += 1
                channel.store(new.handle, self.table.dispatch.to_bytes(_WORD, "little"))
            self.objects[new.handle] = new
            for other in new.held:
                other.holders += 1
        return new.handle

    def find(self, handle: int, kind: type[Kind], otherwise: Status | None = None) -> Kind:
        if not isinstance(found := self.objects.get(handle), kind):
            raise Failure(otherwise or kind.invalid)
        return found

    def collect(self, first: Object) -> list[Object]:
        """Forget an object if nothing keeps it, and then what it held. Returns those."""
        dead: list[Object] = []
        with self.lock:
            candidates = [first]
            for candidate in candidates:
                if candidate.references or candidate.holders:
                    continue
                del self.objects[candidate.handle]
                self._released.append(candidate.handle)
                dead.append(candidate)
                for other in candidate.held:
                    other.holders -= 1
                    candidates.append(other)
        return dead

    def held(self) -> list[Allocation]:
        """What the program has yet to release."""
        buffers = (each for each in self.objects.values() if isinstance(each, Buffer))
        return [buffer.allocation for buffer in buffers if buffer.references]

    def after(self, operations: Iterable[Operation], work: Callable[[], None]) -> Operation:
        """Do something that is no command, and so is not recorded, once these have ended."""
        chore = Operation(name="a callback", work=work, essential=True)
        self.context.scheduler.submit(Queue(-1), chore, operations)
        return chore

    def fail(self, user_event: Event, error: int) -> None:
        """Skip every command that waits for it, however indirectly."""
        with self.lock:
            user_event.error, failed = error, [user_event]
            for event in failed:
                event.operation.failed = True
                for dependent in event.dependents:
                    if not dependent.error:
                        dependent.error = Status.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
                        failed.append(dependent)
                event.dependents.clear()

    def abandon_user_events(self) -> None:
        """Nobody is going to set them."""
        with self.lock:
            abandoned, self.user_events = self.user_events, set()
        for event in abandoned:
            self.fail(event, Status.OUT_OF_RESOURCES)
        for event in abandoned:
            self.context.scheduler.release(event.operation)
