"""Calls of the real driver, which a thread of the program makes for us."""

import os
import struct
from collections.abc import Sequence
from typing import TypeAlias

from warplens.host.channel import Channel
from warplens.host.probing.target import Unprobeable

ARGUMENTS = 12
WORD = 8
_NAME_BYTES = 64

Argument: TypeAlias = "int | str | bytes | bytearray | Sequence[Argument]"
"""All but an `int` are passed by address: a `bytearray` for the driver to fill in, and a sequence
as an array of words, which are arguments in their turn."""


class DriverError(Unprobeable):
    def __init__(self, call: str, status: int, name: str) -> None:
        super().__init__(f"{call} gave {name}")
        self.status, self.name = status, name


class Driver:
    """Every method raises `ConnectionError` once the thread has gone."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.context: object = None
        """What has been made current, in a thread that is ours."""

    def attempt(self, name: str, *arguments: Argument, is_the_programs: bool = False) -> int:
        """Returns the status. Only a call that `is_the_programs` shows in the timeline."""
        block = _Block(name, arguments)
        status, filled = self.channel.invoke(*block.packed(), is_the_programs)
        block.unpack(filled)
        return status

    def call(self, name: str, *arguments: Argument) -> None:
        if status := self.attempt(name, *arguments):
            raise DriverError(name, status, self.name_of(status))

    def get(self, name: str, *arguments: Argument) -> int:
        """What a call stores through its first argument: a handle, or a number that is not < 0."""
        self.call(name, result := bytearray(WORD), *arguments)
        return word_of(result)

    def find(self, name: str, *arguments: Argument) -> int | None:
        """As `get`, for a call that may well fail."""
        failed = self.attempt(name, result := bytearray(WORD), *arguments)
        return None if failed else word_of(result)

    def variable(self, call: str, home: int, name: str) -> int | None:
        """Its address in a module or a library."""
        failed = self.attempt(call, address := bytearray(WORD), bytearray(WORD), home, name)
        return None if failed else word_of(address)

    def name_of(self, status: int) -> str:
        self.attempt("cuGetErrorName", status, text := bytearray(WORD))
        return self.text(word_of(text)) if any(text) else f"error {status}"

    def text(self, address: int) -> str:
        return os.fsdecode(self.channel.load_text(address))

    def word(self, address: int) -> int:
        return word_of(self.channel.load(address, WORD))


def word_of(data: bytes | bytearray) -> int:
    return int.from_bytes(data, "little")


def words_of(data: bytes | bytearray) -> list[int]:
    return list(memoryview(data).cast("Q"))


class _Block:
    """A call and all that it points to, as `Code::Invoke` takes it."""

    def __init__(self, name: str, arguments: Sequence[Argument]) -> None:
        self._bytes = bytearray(name.encode().ljust(_NAME_BYTES + ARGUMENTS * WORD, b"\0"))
        self._pointers: list[int] = []
        self._outputs: list[tuple[int, bytearray]] = []
        self._put(_NAME_BYTES, arguments)
        self._start = min((start for start, _ in self._outputs), default=0)

    def packed(self) -> tuple[bytes, int, int, int]:
        end = max((start + len(output) for start, output in self._outputs), default=0)
        pointers = struct.pack(f"<{len(self._pointers)}Q", *self._pointers)
        return bytes(self._bytes + pointers), len(self._pointers), self._start, end - self._start

    def unpack(self, filled: bytes) -> None:
        for start, output in self._outputs:
            output[:] = filled[start - self._start :][: len(output)]

    def _put(self, at: int, arguments: Sequence[Argument]) -> None:
        for place, argument in zip(range(at, 1 << 62, WORD), arguments, strict=False):
            if not isinstance(argument, int):
                self._pointers.append(place // WORD)
                argument = self._append(argument)
            struct.pack_into("<Q", self._bytes, place, argument % (1 << 64))

    def _append(self, argument: "str | bytes | bytearray | Sequence[Argument]") -> int:
        start = len(self._bytes)
        if isinstance(argument, bytearray):
            self._outputs.append((start, argument))
        if isinstance(argument, str):
            argument = os.fsencode(argument) + b"\0"
        is_flat = isinstance(argument, bytes | bytearray)
        self._bytes += bytes(argument) if is_flat else bytes(WORD * len(argument))  # type: ignore[arg-type]
        self._bytes += bytes(-len(self._bytes) % (2 * WORD))
        if not is_flat:
            self._put(start, argument)
        return start
