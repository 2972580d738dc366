"""Finds the PTX in the containers that nvcc embeds in a program.

Their layout is not documented, so the tests compare what comes out with `cuobjdump`'s answer.
"""

import re
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from warplens.errors import WarplensError

Read = Callable[[int, int], bytes]
"""Gives the bytes at an address."""

_WRAPPER = struct.Struct("<IIQQ")
_HEADER = struct.Struct("<IHHQ")
_ENTRY = struct.Struct("<HxxIQI8xI8xQ8xQ")
WRAPPER_MAGIC, MAGIC = 0x466243B1, 0xBA55ED50
WRAPPER_START = struct.pack("<I", WRAPPER_MAGIC)
CONTAINER_START = struct.pack("<IHH", MAGIC, 1, _HEADER.size)
_RELOCATABLE = 2
_PTX, _CUBIN = 1, 2
_SUFFIXES = {0: "", 0x200000: "f", 0x100000: "a"}  # from the most portable
_LARGEST_IMAGE = 2**31 - 1
_LZ4, _ZSTD = 0x2000, 0x8000


class Image(NamedTuple):
    """One compilation of a source file: PTX, machine code or something else, for one target."""

    kind: int
    target: int
    address: int
    size: int
    flags: int
    plain_size: int

    @property
    def is_ptx(self) -> bool:
        return self.kind == _PTX

    @property
    def is_cubin(self) -> bool:
        return self.kind == _CUBIN

    @property
    def suffix(self) -> str:
        """That of `sm_90a` or `sm_100f`."""
        return _SUFFIXES.get(self.flags & sum(_SUFFIXES), "")

    @property
    def specificity(self) -> tuple[int, int]:
        """Of the images that a GPU can run, the driver takes the greatest by this."""
        return self.target, list(_SUFFIXES.values()).index(self.suffix)

    def runs_on(self, capability: int) -> bool:
        if self.suffix == "a":
            return self.target == capability
        is_portable = self.is_ptx and not self.suffix
        return self.target <= capability and (is_portable or self.target // 10 == capability // 10)


def reader_of(data: bytes) -> Read:
    return lambda start, size: data[start : start + size]


def containers_in(data: bytes) -> list[int]:
    """Their offsets in a fat binary, an object file or an archive."""
    return [found.start() for found in re.finditer(re.escape(CONTAINER_START), data)]


def containers(read: Read, wrapper: int) -> list[int]:
    """The addresses of a wrapper's containers: one for each source file if built with `-rdc`."""
    magic, version, container, listed = _WRAPPER.unpack(read(wrapper, _WRAPPER.size))
    if magic != WRAPPER_MAGIC:
        raise _unreadable(f"its wrapper begins with {magic:#x}")
    if version != _RELOCATABLE:
        return [container]
    found: list[int] = []
    while container := int.from_bytes(read(listed + 8 * len(found), 8), "little"):
        found.append(container)
    return found


def linked_container(read: Read, wrapper: int) -> int:
    """The one that has the machine code which is run."""
    return int(_WRAPPER.unpack(read(wrapper, _WRAPPER.size))[2])


def images(read: Read, container: int) -> Iterator[Image]:
    magic, _, header_size, size = _HEADER.unpack(read(container, _HEADER.size))
    if magic != MAGIC:
        raise _unreadable(f"it begins with {magic:#x}")
    address = container + header_size
    end = address + size
    while address < end:
        kind, skip, padded, packed, target, flags, plain = _ENTRY.unpack(read(address, _ENTRY.size))
        if skip < _ENTRY.size or address + skip + padded > end or packed > padded:
            raise _unreadable("a part of it overruns the whole")
        if plain > _LARGEST_IMAGE:
            raise _unreadable(f"a part of it claims {plain:,} bytes")
        size = packed if flags & (_LZ4 | _ZSTD) else padded
        yield Image(kind, target, address + skip, size, flags, plain)
        address += skip + padded


def size_of(read: Read, container: int) -> int:
    _, _, header_size, size = _HEADER.unpack(read(container, _HEADER.size))
    return int(header_size + size)


def best_cubin(available: Sequence[Image], capability: int) -> Image | None:
    fitting = (each for each in available if each.is_cubin and each.runs_on(capability))
    return max(fitting, key=lambda image: image.specificity, default=None)


def best_ptx(available: Sequence[Image], target: int) -> Image | None:
    """What a GPU of that compute capability would take or, if all are too new, the oldest."""
    choices = sorted((image for image in available if image.is_ptx), key=lambda i: i.target)
    fitting = [image for image in choices if image.target <= target]
    return fitting[-1] if fitting else next(iter(choices), None)


def text_of(read: Read, image: Image) -> str:
    return content_of(read, image).rstrip(b"\0").decode(errors="surrogateescape")


def content_of(read: Read, image: Image) -> bytes:
    data = read(image.address, image.size)
    if image.flags & _ZSTD:
        import zstandard

        try:
            if zstandard.frame_content_size(data) > image.plain_size:
                raise _unreadable("a part of it is larger than it says")
            data = zstandard.decompress(data, image.plain_size)
        except zstandard.ZstdError as error:
            raise _unreadable(str(error)) from None
    elif image.flags & _LZ4:
        import lz4.block

        try:
            data = lz4.block.decompress(data, image.plain_size)
        except lz4.block.LZ4BlockError as error:
            raise _unreadable(str(error)) from None
    return data


def _unreadable(cause: str) -> WarplensError:
    return WarplensError(
        f"its device code is damaged, or in a format that warplens does not know ({cause}). "
        "Build it again, with nvcc 12 or 13."
    )
