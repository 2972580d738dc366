"""What a program's handles stand for."""

from __future__ import annotations

import enum
import threading
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from warplens.engine.memory import Allocation
from warplens.host.backend import LoadedModule
from warplens.host.demands import Demands
from warplens.host.opencl.api.status import Status
from warplens.host.operations import Operation, Queue

if TYPE_CHECKING:
    from warplens.host.opencl.compiler import Binary, Entry


class QueueProperty(enum.IntFlag):
    OUT_OF_ORDER = 1
    PROFILING = 2
    ALL = OUT_OF_ORDER | PROFILING


class BuildStatus(enum.IntEnum):
    SUCCESS = 0
    NONE = -1
    ERROR = -2
    IN_PROGRESS = -3


class Command(enum.IntEnum):
    NDRANGE_KERNEL = 0x11F0
    TASK = 0x11F1
    READ_BUFFER = 0x11F3
    WRITE_BUFFER = 0x11F4
    COPY_BUFFER = 0x11F5
    MAP_BUFFER = 0x11FB
    UNMAP_MEM_OBJECT = 0x11FD
    MARKER = 0x11FE
    READ_BUFFER_RECT = 0x1201
    WRITE_BUFFER_RECT = 0x1202
    COPY_BUFFER_RECT = 0x1203
    USER = 0x1204
    BARRIER = 0x1205
    MIGRATE_MEM_OBJECTS = 0x1206
    FILL_BUFFER = 0x1207


class Progress(enum.IntEnum):
    COMPLETE = 0
    RUNNING = 1
    SUBMITTED = 2
    QUEUED = 3


class Callback(NamedTuple):
    function: int
    data: int


class Uses:
    """The commands that must end before something can be freed."""

    def __init__(self) -> None:
        self._latest: dict[Queue | None, Operation] = {}
        self._prune_at = 0

    def add(self, operation: Operation) -> None:
        if len(self._latest) > self._prune_at:
            self._latest = {other.queue: other for other in self.pending}
            self._prune_at = 2 * len(self._latest) + 2
        self._latest[operation.queue] = operation

    @property
    def pending(self) -> list[Operation]:
        return [operation for operation in list(self._latest.values()) if not operation.done]


@dataclass(slots=True, eq=False, kw_only=True)
class Object:
    """It lives while the program has references to it, or other objects hold it."""

    invalid: ClassVar[Status]
    """The error for a handle that is not of this class."""
    handle: int = 0
    references: int = 1
    holders: int = 0

    @property
    def held(self) -> tuple[Object, ...]:
        return ()


@dataclass(slots=True, eq=False)
class Context(Object):
    invalid = Status.INVALID_CONTEXT
    properties: tuple[int, ...]
    is_lost: bool = False
    """Whether a kernel faulted while it existed, and the device has been reset since."""


@dataclass(slots=True, eq=False)
class Member(Object):
    context: Context

    @property
    def held(self) -> tuple[Object, ...]:
        return (self.context,)


@dataclass(slots=True, eq=False)
class CommandQueue(Member):
    invalid = Status.INVALID_COMMAND_QUEUE
    properties: int
    lanes: OrderedDict[Queue, None]
    """The least lately used is first. Only a queue that is out of order has more than one."""
    barrier: Operation | None = None
    settled: int = -1
    """Every later command follows the operations up to this id."""

    @property
    def oldest_lane(self) -> Queue:
        return next(iter(self.lanes))

    @property
    def lasts(self) -> list[Operation]:
        return [lane.last for lane in list(self.lanes) if lane.last]


class Mapping(NamedTuple):
    pointer: int
    offset: int
    size: int
    is_written: bool


@dataclass(slots=True, eq=False)
class Buffer(Member):
    invalid = Status.INVALID_MEM_OBJECT
    flags: int
    size: int
    allocation: Allocation
    """A sub-buffer's is its parent's."""
    host_pointer: int = 0
    parent: Buffer | None = None
    offset: int = 0
    uses: Uses = field(default_factory=Uses)
    """A sub-buffer's are its parent's."""
    constant: Allocation | None = None
    """Its second address, once it has been a `constant` argument."""
    mappings: list[Mapping] = field(default_factory=list)
    destructors: list[Callback] = field(default_factory=list)

    @property
    def address(self) -> int:
        return self.allocation.address + self.offset

    @property
    def held(self) -> tuple[Object, ...]:
        return (self.parent or self.context,)


@dataclass(slots=True, eq=False)
class Executable:
    module: LoadedModule
    demands: dict[str, Demands] = field(default_factory=dict)
    """Of the kernels that have been asked for their largest work-group."""
    uses: Uses = field(default_factory=Uses)


@dataclass(slots=True, eq=False)
class Program(Member):
    """Only kernels hold it."""

    invalid = Status.INVALID_PROGRAM
    source: bytes | None = None
    binary: Binary | None = None
    status: BuildStatus = BuildStatus.NONE
    options: bytes = b""
    log: str = ""
    executable: Executable | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)
    """Held while it is being built."""


class LocalSize(int):
    """The value of a `local` argument."""


@dataclass(slots=True, eq=False)
class Kernel(Member):
    invalid = Status.INVALID_KERNEL
    program: Program
    executable: Executable
    name: str
    entry: Entry
    values: list[bytes | Buffer | LocalSize | None]
    """Of its arguments; None until they are set. They do not hold buffers."""

    @property
    def held(self) -> tuple[Object, ...]:
        return (self.program,)

    @property
    def local_argument_bytes(self) -> int:
        return sum(value for value in self.values if isinstance(value, LocalSize))


@dataclass(slots=True, eq=False)
class Event(Member):
    """Every command has one, which gets a handle if the program asks for it."""

    invalid = Status.INVALID_EVENT
    command: Command
    operation: Operation
    queue: CommandQueue | None = None
    queued_ns: int = field(default_factory=time.monotonic_ns)
    error: int = 0
    """Why it will not run, if that was known beforehand."""
    dependents: list[Event] = field(default_factory=list)
    """Those that a user event's failure would reach from here."""

    @property
    def held(self) -> tuple[Object, ...]:
        return (self.queue or self.context,)

    @property
    def status(self) -> int:
        operation = self.operation
        if self.error:
            return self.error
        if operation.done:
            return Status.OUT_OF_RESOURCES if operation.failed else Progress.COMPLETE
        if operation.begin_ns:
            return Progress.RUNNING
        return Progress.QUEUED if self.queue and operation.blockers else Progress.SUBMITTED
