"""The device code in a fat binary, a program, a library, an object file or an archive."""

from __future__ import annotations

import mmap
import struct
from collections.abc import Iterator
from typing import BinaryIO

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from warplens.errors import WarplensError
from warplens.host import fatbinary
from warplens.host.fatbinary import Image


class Embedded:
    def __init__(self, file: BinaryIO) -> None:
        self._data = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        try:
            self._containers = list(self._scan(*_linked_part(file) or (0, len(self._data))))
        except (struct.error, OverflowError):
            raise WarplensError("its device code is cut short.") from None

    @property
    def targets(self) -> list[str]:
        images = sorted((i for own in self._containers for i in own), key=lambda i: i.specificity)
        return list(dict.fromkeys(map(target_of, images)))

    def chosen(self, arch: str | None) -> Iterator[Image]:
        """What a GPU of `arch` would take, or else all machine code. PTX is the last resort."""
        for images in self._containers:
            if arch:
                capability = int(arch.removeprefix("sm_").rstrip("af"))
                images = [each for each in images if each.runs_on(capability)]
            cubins = [each for each in images if each.is_cubin]
            if cubins and not arch:
                yield from cubins
            elif choices := cubins or [each for each in images if each.is_ptx]:
                yield max(choices, key=lambda each: (target_of(each) == arch, each.specificity))

    def content(self, image: Image) -> bytes:
        return fatbinary.content_of(self._read, image)

    def _read(self, start: int, size: int) -> bytes:
        return self._data[start : start + size]

    def _scan(self, start: int, end: int) -> Iterator[list[Image]]:
        while (start := self._data.find(fatbinary.CONTAINER_START, start, end)) >= 0:
            size = fatbinary.size_of(self._read, start)
            if start + size > len(self._data):
                raise struct.error
            yield list(fatbinary.images(self._read, start))
            start += size


def target_of(image: Image) -> str:
    kind = "compute" if image.is_ptx else "sm" if image.is_cubin else "lto"
    return f"{kind}_{image.target}{image.suffix}"


def _linked_part(file: BinaryIO) -> tuple[int, int] | None:
    """A program built with -rdc also holds its code as it was before linking."""
    try:
        section = ELFFile(file).get_section_by_name(".nv_fatbin")
    except (ELFError, OSError, OverflowError, ValueError):
        return None
    return (section["sh_offset"], section["sh_offset"] + section["sh_size"]) if section else None
