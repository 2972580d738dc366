"""Formats a kernel's `printf` as a GPU does: by handing each conversion to the host's C library."""

import ctypes
import re
import struct
from collections.abc import Callable
from typing import Any

from warplens.engine.layout import align

_START = rb"%(?P<flags>[-+ #0]*)(?P<width>\*|\d*)(?:\.(?P<precision>\*|\d*))?"
_SCALAR = rb"(?P<length>hh|h|ll|l|z|j|t)?(?P<type>[diouxXcpeEfFgGaAs%])"
_VECTOR = rb"v(?P<elements>[2348]|16)(?P<size>hh(?=[diouxX])|hl|h|l)?(?P<each>[diouxXeEfFgGaA])"
CUDA = re.compile(_START + _SCALAR)
OPENCL = re.compile(_START + b"(?:" + _SCALAR + b"|" + _VECTOR + b")")

_REALS = b"eEfFgGaA"
# OpenCL leaves a vector with no length modifier undefined, but programs mean 32 bits by it.
_INTEGER_ELEMENTS = {b"hh": "B", b"h": "H", b"hl": "I", None: "I", b"l": "Q"}
_REAL_ELEMENTS = {b"h": "e", b"hl": "f", None: "f", b"l": "d"}
_MAX_FIELD = 1 << 20
_snprintf = ctypes.CDLL(None).snprintf


def is_valid(format_: bytes, dialect: re.Pattern[bytes]) -> bool:
    return b"%" not in dialect.sub(b"", format_)


def render(
    format_: bytes,
    arguments: int,
    read: Callable[[int, int], bytes],
    read_string: Callable[[int], bytes],
    dialect: re.Pattern[bytes] = CUDA,
) -> tuple[bytes, int]:
    """The text, and how many arguments it took from the buffer at `arguments`."""
    cursor, count = 0, 0

    def take_all(code: str) -> tuple[Any, ...]:
        nonlocal cursor, count
        size = struct.calcsize(code)
        cursor, count = align(cursor, size) + size, count + 1
        return struct.unpack(code, read(arguments + cursor - size, size))

    def take(code: str) -> Any:
        return take_all(code)[0]

    def number(field: bytes) -> int:
        value = take("<i") if field == b"*" else int(field[:9] or 0)
        return max(-_MAX_FIELD, min(value, _MAX_FIELD))

    def scalar(length: bytes, type_: bytes) -> tuple[bytes, object]:
        if type_ == b"s":
            address = take("<Q")
            return type_, ctypes.c_char_p(read_string(address) if address else None)
        if type_ in _REALS:
            return type_, ctypes.c_double(take("<d"))
        if type_ == b"p" or (type_ != b"c" and length not in (b"", b"h", b"hh")):
            return length + type_, ctypes.c_int64(take("<q"))
        return type_ if type_ == b"c" else length + type_, ctypes.c_int(take("<i"))

    def vector(elements: int, size: bytes | None, type_: bytes) -> list[tuple[bytes, object]]:
        code = (_REAL_ELEMENTS if type_ in _REALS else _INTEGER_ELEMENTS)[size]
        code = code.lower() if type_ in b"di" else code
        values = take_all(f"<{4 if elements == 3 else elements}{code}")[:elements]
        if type_ in _REALS:
            return [(type_, ctypes.c_double(value)) for value in values]
        return [(b"l" + type_, ctypes.c_int64(value)) for value in values]

    def convert(match: re.Match[bytes]) -> bytes:
        if match["type"] == b"%":
            return b"%"
        width = number(match["width"])
        precision = -1 if match["precision"] is None else number(match["precision"])
        if match["type"]:
            items = [scalar(match["length"] or b"", match["type"])]
        else:
            items = vector(int(match["elements"]), match["size"], match["each"])
        start = b"%" + match["flags"] + b"*.*"
        return b",".join(_format(start + end, width, precision, value) for end, value in items)

    return dialect.sub(convert, format_), count


def _format(*call: object) -> bytes:
    text = ctypes.create_string_buffer(_snprintf(None, ctypes.c_size_t(0), *call) + 1)
    _snprintf(text, ctypes.c_size_t(len(text)), *call)
    return text.raw[:-1]
