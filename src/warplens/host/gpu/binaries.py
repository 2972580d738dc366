"""What a program has given the driver to load, and the PTX that is the same code."""

from __future__ import annotations

import hashlib
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from warplens import ptx, sass
from warplens.errors import WarplensError
from warplens.host import fatbinary, images
from warplens.host.channel import Channel
from warplens.host.probing.target import Unprobeable

_ELF_HEADER = struct.Struct("<32x2Q6x4H2x")
_NO_PTX = (
    "it has only machine code, and no PTX. Try --level sass or, if you build it, add the PTX for "
    "this GPU, as -arch=sm_{capability} does"
)


@dataclass(eq=False)
class Part:
    """One file's worth: PTX, a cubin, or containers in the program's memory or in `data`."""

    data: bytes = b""
    wrapper: int = 0

    def reader(self, channel: Channel) -> fatbinary.Read:
        return channel.load if self.wrapper else fatbinary.reader_of(self.data)


@dataclass(eq=False)
class Binary:
    """A module or a library."""

    name: str | None
    image: Part | None
    parts: Sequence[Part]
    """What it was made of. There are several if the program had the driver link them."""
    library: int | None = None
    cubins: dict[int, sass.Cubin | None] = field(default_factory=dict)
    _modules: dict[tuple[int, int], ptx.Module] = field(default_factory=dict)

    def cubin(self, channel: Channel, capability: int) -> sass.Cubin | None:
        """The machine code that a GPU of `capability` takes from it, if any."""
        if capability not in self.cubins:
            code = self.image and _machine_code(self.image, channel, capability)
            self.cubins[capability] = sass.Cubin(code, self.name or "its module") if code else None
        return self.cubins[capability]

    def ptx(self, channel: Channel, capability: int, target: int, offers: Path) -> ptx.Module:
        """The source of what a GPU of `capability` runs, which says it was compiled for `target`.

        Any other PTX may be other code, as `__CUDA_ARCH__` differs, and give other results.
        """
        if (capability, target) not in self._modules:
            found = [_texts(part, channel, capability, target, offers) for part in self.parts]
            if not (texts := [text for own in found for text in own]):
                raise Unprobeable(_NO_PTX.format(capability=capability))
            self._modules[capability, target] = images.link(texts, self.name)
        return self._modules[capability, target]


def part_at(channel: Channel, address: int) -> Part:
    """The program may free an image once it is loaded, unless its compiler embedded it."""
    start = channel.load(address, len(images.ELF_START))
    if start == fatbinary.WRAPPER_START:
        if channel.locate(address)[0]:
            return Part(wrapper=address)
        linked = fatbinary.linked_container(channel.load, address)
        containers = dict.fromkeys([linked, *fatbinary.containers(channel.load, address)])
        return Part(b"".join(part_at(channel, each).data for each in containers))
    if start == fatbinary.CONTAINER_START[: len(start)]:
        return Part(channel.load(address, fatbinary.size_of(channel.load, address)))
    if start == images.ELF_START:
        return Part(channel.load(address, _size_of(channel.load(address, _ELF_HEADER.size))))
    return Part(channel.load_text(address))


def digest(data: bytes) -> str:
    """A cubin's is the same with or without padding. The clients' adapters reckon it alike."""
    if images.is_cubin(data) and len(data) >= _ELF_HEADER.size:
        size = _size_of(data)
        data = data[:size].ljust(min(size, len(data) + 1), b"\0")  # CuPy drops the last zero
    return hashlib.sha256(data).hexdigest()


def _size_of(elf: bytes) -> int:
    segments, sections, *tables = _ELF_HEADER.unpack_from(elf)
    return int(max(segments + tables[0] * tables[1], sections + tables[2] * tables[3]))


def _machine_code(part: Part, channel: Channel, capability: int) -> bytes | None:
    if images.is_cubin(part.data):
        return part.data
    if not (part.wrapper or part.data.startswith(fatbinary.CONTAINER_START)):
        return None
    read = part.reader(channel)
    container = fatbinary.linked_container(read, part.wrapper) if part.wrapper else 0
    best = fatbinary.best_cubin(list(fatbinary.images(read, container)), capability)
    return best and fatbinary.content_of(read, best)


def _texts(part: Part, channel: Channel, capability: int, target: int, offers: Path) -> list[str]:
    data = part.data
    if images.is_cubin(data):  # a Python client's adapter may have left its source
        offer = offers / f"{digest(data)}.ptx"
        return images.within(offer.read_bytes(), target) if offer.exists() else []

    read = part.reader(channel)
    if part.wrapper:
        containers = fatbinary.containers(read, part.wrapper)
    elif not (containers := fatbinary.containers_in(data)):
        return images.within(data, target)
    try:
        each = (_source(list(fatbinary.images(read, at)), capability, target) for at in containers)
        return [fatbinary.text_of(read, image) for image in each if image]
    except struct.error:
        raise WarplensError("its fat binary is cut short") from None


def _source(
    available: list[fatbinary.Image], capability: int, target: int
) -> fatbinary.Image | None:
    """None if there is no PTX at all."""
    sources = [image for image in available if image.is_ptx]
    running = fatbinary.best_cubin(available, capability)
    alike = [
        image
        for image in sources
        if image.target == target and (not running or image.suffix == running.suffix)
    ]
    if fitting := [image for image in alike if running or image.runs_on(capability)]:
        return max(fitting, key=lambda image: image.specificity)
    if not sources:
        return None
    others = " and ".join(sorted({f"compute_{each.target}{each.suffix}" for each in sources}))
    own = f"compute_{target}{running.suffix if running else ''}"
    raise Unprobeable(
        f"the GPU runs machine code that was compiled from {own}, and the program's PTX is for "
        f"{others}, which may be other code. If you build it, add -gencode arch={own},code={own}"
    )
