"""Formats a kernel's `printf` as a GPU does: by handing each conversion to the host's C library."""

import ctypes
import re
import struct
from collections.abc import Callable
from typing import Any

from warplens.engine.layout import align

_CONVERSION = re.compile(
    rb"%(?P<flags>[-+ #0]*)(?P<width>\*|\d*)(?:\.(?P<precision>\*|\d*))?"
    rb"(?P<length>hh|h|ll|l|z|j|t)?(?P<type>[diouxXcpeEfFgGaAs%])"
)
_MAX_FIELD = 1 << 20
_snprintf = ctypes.CDLL(None).snprintf


def render(
    format_: bytes,
    arguments: int,
    read: Callable[[int, int], bytes],
    read_string: Callable[[int], bytes],
) -> tuple[bytes, int]:
    """The text, and how many arguments it took from the buffer at `arguments`."""
    cursor, count = 0, 0

    def take(code: str) -> Any:
        nonlocal cursor, count
        size = struct.calcsize(code)
        cursor, count = align(cursor, size) + size, count + 1
        return struct.unpack(code, read(arguments + cursor - size, size))[0]

    def number(field: bytes) -> int:
        value = take("<i") if field == b"*" else int(field[:9] or 0)
        return max(-_MAX_FIELD, min(value, _MAX_FIELD))

    def convert(match: re.Match[bytes]) -> bytes:
        type_, length = match["type"], match["length"] or b""
        if type_ == b"%":
            return b"%"
        width = number(match["width"])
        precision = -1 if match["precision"] is None else number(match["precision"])
        value: object
        if type_ == b"s":
            address = take("<Q")
            value, length = ctypes.c_char_p(read_string(address) if address else None), b""
        elif type_ in b"eEfFgGaA":
            value, length = ctypes.c_double(take("<d")), b""
        elif type_ == b"p" or (type_ != b"c" and length not in (b"", b"h", b"hh")):
            value = ctypes.c_int64(take("<q"))
        else:
            value, length = ctypes.c_int(take("<i")), b"" if type_ == b"c" else length
        call = (b"%" + match["flags"] + b"*.*" + length + type_, width, precision, value)
        text = ctypes.create_string_buffer(_snprintf(None, ctypes.c_size_t(0), *call) + 1)
        _snprintf(text, ctypes.c_size_t(len(text)), *call)
        return text.raw[:-1]

    return _CONVERSION.sub(convert, format_), count
