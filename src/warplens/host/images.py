"""Finds the PTX in what a program gives the driver to load or to link."""

import itertools
import re
import struct
import zlib
from collections.abc import Sequence

from warplens import ptx
from warplens.errors import WarplensError
from warplens.host import fatbinary
from warplens.host.channel import Channel

ELF_START = b"\x7fELF"
_ARCHIVE_START = b"!<arch>"
_CUBIN = re.compile(rb"\x7fELF.{14}\xbe\0", re.DOTALL)  # by its e_machine
_VERSION = re.compile(r"^[ \t]*\.version\b", re.MULTILINE)
_NO_PTX = (
    "it is machine code, and warplens runs PTX. Give the driver PTX (nvcc -ptx, nvrtcGetPTX), "
    "or a fat binary that has some."
)


class NoPtx(WarplensError):
    pass


def is_cubin(data: bytes) -> bool:
    return _CUBIN.match(data) is not None


def at(channel: Channel, address: int, target: int) -> list[str]:
    """The texts in an image whose size the program does not say."""
    text = channel.load_text(address)
    start = text[:4]  # no magic number has a zero byte
    if start == ELF_START:
        raise NoPtx(_NO_PTX)
    if start == fatbinary.WRAPPER_START:
        return _texts(channel.load, fatbinary.containers(channel.load, address), target)
    if start == fatbinary.CONTAINER_START[:4]:
        return _texts(channel.load, [address], target)
    return within(text, target)


def within(data: bytes, target: int) -> list[str]:
    """The texts in PTX, a fat binary, an object file or an archive."""
    if is_cubin(data):
        raise NoPtx(_NO_PTX)
    if data.startswith((fatbinary.CONTAINER_START, ELF_START, _ARCHIVE_START)):
        try:
            return _texts(fatbinary.reader_of(data), fatbinary.containers_in(data), target)
        except struct.error:
            raise WarplensError("it is cut short.") from None
    text = data.partition(b"\0")[0].decode(errors="surrogateescape")
    cuts = [0, *[found.start() for found in _VERSION.finditer(text)][1:], len(text)]
    return [text[start:end] for start, end in itertools.pairwise(cuts)]


def link(texts: Sequence[str], name: str | None = None) -> ptx.Module:
    """With no `name`, each is named by its content, as many have the same kernels' names."""
    modules = []
    for text in texts:
        digest = zlib.crc32(text.encode(errors="surrogateescape"))
        own = name if name and len(texts) == 1 else f"{name or 'module'}.{digest:08x}.ptx"
        modules.append(ptx.Module(text, own))
    return ptx.link(modules) if len(modules) > 1 else modules[0]


def _texts(read: fatbinary.Read, containers: Sequence[int], target: int) -> list[str]:
    chosen = (fatbinary.best_ptx(list(fatbinary.images(read, c)), target) for c in containers)
    if not (texts := [fatbinary.text_of(read, image) for image in chosen if image]):
        raise NoPtx(_NO_PTX)
    return texts
