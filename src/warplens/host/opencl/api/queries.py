"""The last four parameters of every `clGet...Info`, and the types of its answers."""

import struct
from collections.abc import Mapping
from typing import Annotated, NamedTuple

from warplens.host.opencl.api.calls import Caller, Words, read_uint
from warplens.host.opencl.api.status import require


class Query(NamedTuple):
    caller: Caller
    name: int
    room: int
    value: int
    size: int

    def answer(self, answers: Mapping[int, bytes]) -> None:
        require(self.name in answers)
        answer = answers[self.name]
        require(not self.value or len(answer) <= self.room)
        self.caller.store(self.value, answer)
        self.caller.store(self.size, words(len(answer)))


def _read(caller: Caller, given: Words) -> Query:
    return Query(caller, read_uint(caller, given), next(given), next(given), next(given))


InQuery = Annotated[Query, _read]


def numbered(first: int, **answers: bytes) -> dict[int, bytes]:
    """For names that the specification numbers in a row."""
    return dict(enumerate(answers.values(), first))


def uint(value: int) -> bytes:
    """Also a `cl_int`, a `cl_bool` or an enumeration."""
    return (value & 0xFFFFFFFF).to_bytes(4, "little")


def words(*values: int) -> bytes:
    """Sizes, handles, sets of flags or `cl_ulong`s."""
    return struct.pack(f"<{len(values)}Q", *values)


def text(value: str) -> bytes:
    return value.encode(errors="surrogateescape") + b"\0"
