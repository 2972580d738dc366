"""One thread of the program, as seen through its socket. native/shim/protocol.h is the other end.

The thread sends a call and then obeys orders until it is told to return. Orders that need no
answer are sent together with the next one that does.
"""

import ctypes
import enum
import os
import socket
import struct
from typing import NamedTuple, TypeVar

from warplens.host.shapes import Extent, Pitched

_REQUEST = struct.Struct("<64s4Q10Q")
_ORDER = struct.Struct("<6Q")
_TRANSFER = struct.Struct("<9Q")
_DESCRIPTION = struct.Struct("<2Q")
_WORD = struct.Struct("<q")
_BUFFER_BYTES = 1 << 16
_PAGE = 4096

Structure = TypeVar("Structure", bound=ctypes.Structure)


class _Code(enum.IntEnum):
    RETURN = 0
    STORE = enum.auto()
    LOAD = enum.auto()
    PRINT = enum.auto()
    PROTECT = enum.auto()
    TRANSFER = enum.auto()
    DESCRIBE = enum.auto()
    LOCATE = enum.auto()
    SHARE = enum.auto()
    UNSHARE = enum.auto()
    SERVE = enum.auto()
    CALL = enum.auto()
    DOUBT = enum.auto()
    MAP = enum.auto()
    UNWIND = enum.auto()
    FAREWELL = enum.auto()
    INVOKE = enum.auto()


class Description(NamedTuple):
    """What the program registered at a host address."""

    binary: int
    is_function: bool
    name: str


class Channel:
    """Every method raises `ConnectionError` once the thread has gone."""

    def __init__(self, connection: socket.socket) -> None:
        self.tag = 0
        """What the log of tasks calls the latest call."""
        self.thread = 0
        """Its id, once it has said so."""
        self._socket = connection
        self._reader = os.fdopen(connection.fileno(), "rb", _BUFFER_BYTES, closefd=False)
        self._unsent = b""

    def receive(self) -> tuple[bytes, int, int, list[int], bytes]:
        """The next call: its name padded with zeros, its site, `posted`, arguments and payload.

        `posted` is nonzero if the thread has gone on, sure of success. It then takes no orders.
        """
        name, site, size, posted, self.tag, *arguments = _REQUEST.unpack(self._read(_REQUEST.size))
        return name, site, posted, arguments, self._read(size) if size else b""

    def finish(self, status: int, result: bytes = b"") -> None:
        """Let the call return."""
        self._unsent += _ORDER.pack(_Code.RETURN, status, 0, 0, 0, len(result)) + result
        self.flush()

    def store(self, address: int, data: bytes) -> None:
        self._order(_Code.STORE, address, payload=data)

    def load(self, address: int, size: int) -> bytes:
        return self._read(self._ask(_Code.LOAD, address, size))

    def load_text(self, address: int) -> bytes:
        """Up to a zero byte. It goes by pages, as the one after that byte may not be mapped."""
        pages = []
        while True:
            page, end, _ = self.load(address, _PAGE - address % _PAGE).partition(b"\0")
            pages.append(page)
            if end:
                return b"".join(pages)
            address += len(page)

    def load_structure(self, address: int, kind: type[Structure]) -> Structure:
        return kind.from_buffer_copy(self.load(address, ctypes.sizeof(kind)))

    def print(self, text: bytes, *, error: bool = False) -> None:
        """Write through the program's own `stdout` or `stderr`, after what it has written."""
        self._order(_Code.PRINT, 2 if error else 1, payload=text)

    def protect(self, address: int, size: int, protection: int) -> bool:
        return self._ask(_Code.PROTECT, address, size, protection) == 0

    def transfer(self, to: Pitched, source: Pitched, extent: Extent) -> None:
        """Have the thread copy to or from its own memory."""
        self._ask(_Code.TRANSFER, payload=_TRANSFER.pack(*to, *source, *extent))

    def describe(self, address: int) -> Description | None:
        if not (answer := self._read(self._ask(_Code.DESCRIBE, address))):
            return None
        binary, is_function = _DESCRIPTION.unpack_from(answer)
        return Description(binary, bool(is_function), os.fsdecode(answer[_DESCRIPTION.size :]))

    def locate(self, address: int) -> tuple[str, int]:
        """The file that `address` was loaded from, empty for the executable, and its offset."""
        if not (answer := self._read(self._ask(_Code.LOCATE, address))):
            return "", address
        return os.fsdecode(answer[_WORD.size :]), _WORD.unpack_from(answer)[0]

    def backtrace(self) -> list[int]:
        """The return addresses on the thread's stack, innermost first."""
        return list(memoryview(self._read(self._ask(_Code.UNWIND))).cast("Q"))

    def ask_for_farewell(self) -> None:
        """Have one more call come when the process ends, unless it crashes or is killed."""
        self._order(_Code.FAREWELL)

    def share(self, address: int, size: int) -> bool:
        """Move whole pages of the program into the mirror file, at the same offset."""
        return self._ask(_Code.SHARE, address, size) == 0

    def unshare(self, address: int, size: int) -> bool:
        return self._ask(_Code.UNSHARE, address, size) == 0

    def start_callback_thread(self) -> None:
        self._order(_Code.SERVE)

    def call(self, function: int, *arguments: int) -> int:
        """Have the thread run a function of the program's. Returns the nanoseconds that it took."""
        return self._ask(_Code.CALL, function, *arguments)

    def invoke(
        self, block: bytes, pointers: int, start: int, size: int, is_the_programs: bool
    ) -> tuple[int, bytes]:
        """Have the thread call a real driver. Returns the status, and a part of `block`."""
        status = self._ask(_Code.INVOKE, pointers, start, size, is_the_programs, payload=block)
        return status, self._read(size)

    def doubt_launches(self) -> None:
        """Launches that were accepted before may no longer be, so the thread must ask again."""
        self._order(_Code.DOUBT)

    def map_device(self, address: int, size: int, device_file: int, mirror_file: int) -> None:
        order = _ORDER.pack(_Code.MAP, address, size, 0, 0, 0)
        socket.send_fds(self._socket, [order], [device_file, mirror_file])

    def flush(self) -> None:
        orders, self._unsent = self._unsent, b""
        self._socket.sendall(orders)

    def close(self) -> None:
        self._socket.close()

    def _order(
        self, code: _Code, a: int = 0, b: int = 0, c: int = 0, d: int = 0, payload: bytes = b""
    ) -> None:
        self._unsent += _ORDER.pack(code, a, b, c, d, len(payload)) + payload

    def _ask(self, code: _Code, *operands: int, payload: bytes = b"") -> int:
        a, b, c, d = (*operands, 0, 0, 0, 0)[:4]
        self._order(code, a, b, c, d, payload)
        self.flush()
        return int(_WORD.unpack(self._read(_WORD.size))[0])

    def _read(self, size: int) -> bytes:
        data = self._reader.read(size)
        if len(data) < size:
            raise ConnectionResetError
        return data
