"""Reads kernelslist.g, which lists a run's copies and kernel files in order."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from warplens.formats.reading import Malformed, integer, is_file, quote
from warplens.formats.sink import Sink, Skipped

NAME = "kernelslist.g"
DIRECTIONS = {"MemcpyHtoD": "host_to_device", "MemcpyDtoH": "device_to_host"}
_CALLS = {call.lower(): call for call in DIRECTIONS}


class Copy(NamedTuple):
    call: str
    address: int
    size: int


def read(path: Path, sink: Sink) -> Iterator[Copy | Path]:
    lines, skipped = sink.lines(path), Skipped()
    with lines.blamed():
        for line in lines:
            if command := _command(line, path.parent):
                yield command
            elif not line.startswith("#"):
                skipped.note(line.partition(",")[0])
    last = None
    if lines.tail:
        try:
            last = _command(lines.tail, path.parent)
        except Malformed:
            last = None
    if last:
        yield last
    if lines.cut or (lines.tail and not last):
        sink.cut(lines, "The commands before the cut were imported.")
    if skipped:
        sink.warn(path, f"Unknown commands were skipped: {skipped}.")


def _command(line: str, folder: Path) -> Copy | Path | None:
    first, *rest = (field.strip() for field in line.rstrip(",").split(","))
    if call := _CALLS.get(first.lower()):
        if len(rest) != 2:
            raise Malformed(f"expected `{call},address,bytes`, but found {quote(line)}")
        return Copy(call, integer(rest[0], 16), integer(rest[1]))
    if rest or first.startswith("#") or ".trace" not in first.lower():
        return None
    plain = first.removesuffix(".xz").removesuffix(".gz")
    names = (first, plain, f"{plain}.xz", f"{plain}.gz")
    if found := next((folder / name for name in names if is_file(folder / name)), None):
        return found
    raise Malformed(f"the kernel file {quote(first)} is not in {folder.absolute()}")
