"""Writes a trace's streams, or its probes' records, as a folder that Accel-Sim can simulate."""

import contextlib
import functools
import itertools
import math
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from warplens.formats.accelsim import addresses, commands, disguise, probed
from warplens.formats.accelsim.kernel_file import FIRST_WITHOUT_IDS, Header
from warplens.formats.accelsim.opcodes import GENERIC, GLOBAL, meaning
from warplens.formats.accelsim.profile import SPACES, WINDOW_KEYS
from warplens.formats.reading import FormatError, blaming
from warplens.timing.stream import Executed, decode
from warplens.trace import manifest, stored
from warplens.trace.reader import Reader
from warplens.trace.schema import SHAPE

Row = dict[str, Any]
Block = tuple[int, Iterable[probed.Warp]]

_NAMES = {space: name for name, space in SPACES.items()}
_OURS = re.compile(r"kernelslist\.g|kernel-\d+\.traceg")
_COPY = re.compile(r"(Memcpy\w+) (0x[0-9a-f]+)")
_VOLTA, _AMPERE = 70, 80  # binary versions, by which Accel-Sim picks its table of opcodes
_WITH_IMMEDIATES = 5  # the tracer's version
_ASSUMED_REGISTERS = 32
_INSTRUCTION_BYTES = 16
_LEGEND = (
    "#traces format = [line_num] PC mask dest_num [reg_dests] opcode src_num [reg_srcs] "
    "mem_width [address_mode] [mem_addresses] [immediate]"
)


def export(trace: Path, folder: Path, force: bool) -> list[str]:
    """Returns what the user should know of the result."""
    exporter = _Exporter(trace)
    if folder.exists() and (not folder.is_dir() or manifest.is_trace(folder)):
        raise FormatError(f"{folder} is a file or a trace. Name a folder for Accel-Sim with -o.")
    old = [path for path in folder.glob("kernel*") if _OURS.fullmatch(path.name)]
    if old and not force:
        raise FormatError(
            f"{old[0]} already exists. Pass --force to replace it, or choose another name with -o."
        )
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".warplens-", dir=folder) as draft:
        with manifest.interpreting(trace), blaming(trace):
            exporter.write(Path(draft))
        for path in old:
            path.unlink()
        for path in Path(draft).iterdir():
            path.rename(folder / path.name)
    return exporter.notes


class _Exporter:
    def __init__(self, trace: Path) -> None:
        self._trace, self._about = trace, manifest.load(trace)
        if not any(map(self._about.tables.get, ["streams", "traced_code"])):
            raise self._nothing()
        self.notes: list[str] = []
        self._launches = self._by("launches", "launch")
        self._headers = self._by("traced_launches", "launch")
        self._kernels = self._by("kernels", "kernel_id")
        self._resources = self._by("resources", "kernel_id")
        self._code: defaultdict[int, defaultdict[int, Row]] = defaultdict(lambda: defaultdict(dict))
        for table, columns in [
            ("code", ["opcode", "text", "function", "line", "access"]),
            ("operands", ["reads", "writes", "size"]),
            ("traced_code", ["address", "fields", "immediate"]),
        ]:
            for row in stored.rows(trace, self._about, table, ["kernel_id", "pc", *columns]):
                self._code[row["kernel_id"]][row["pc"]] |= row

    def write(self, folder: Path) -> None:
        has_streams = self._about.tables.get("streams")
        launches = self._write_streams(folder) if has_streams else self._write_records(folder)
        files = {launch: _file_name(launch) for launch in launches}
        (folder / commands.NAME).write_text("".join(f"{line}\n" for line in self._list(files)))
        if left_out := len(self._launches) - len(files):
            lacking = "stream" if has_streams else "records, or did not end"
            self.notes.append(f"Launches left out, as they have no {lacking}: {left_out:,}.")

    def _nothing(self) -> FormatError:
        return FormatError(
            f"{self._trace} has no instruction streams. Record them with `warplens run --simulate "
            f"GPU`, or with `warplens run --device gpu --level sass --probe {probed.WHOLE}`."
        )

    def _write_streams(self, folder: Path) -> list[int]:
        launches, partial = [], 0
        for launch, stream in self._streams():
            launches.append(launch)
            header, path = self._header(launch), folder / _file_name(launch)
            blocks = _write_kernel(path, header, self._spelt(launch, header, stream))
            if blocks < math.prod(header.grid):  # Accel-Sim expects every block of the grid
                header["grid dim"] = f"({blocks},1,1)"
                spelt = (warps for _, warps in self._spelt(launch, header, stream))
                _write_kernel(path, header, enumerate(spelt))
                partial += 1
        if any(launch not in self._headers for launch in launches):
            self.notes.append("These are PTX instructions under SASS opcodes, not real SASS.")
        if partial:
            self.notes.append(f"Launches with only some blocks, so a smaller grid: {partial:,}.")
        return launches

    def _write_records(self, folder: Path) -> list[int]:
        with contextlib.closing(Reader(self._trace)) as reader:
            records = probed.Probed(reader)
            for number, launch in records.launches.items():
                header, code = self._header(number), self._code_of(number)
                header["binary version"] = str(self._architecture)
                header["accelsim tracer version"] = str(_WITH_IMMEDIATES)
                for space, key in WINDOW_KEYS.items():
                    header[key] = f"{launch.windows[space]:#018x}"
                shape = math.prod(header.grid), math.prod(header.block)
                blocks = records.blocks(launch, code, *shape)
                _write_kernel(folder / _file_name(number), header, blocks)
        if not records.launches:
            raise self._nothing()
        if not all(launch.is_whole for launch in records.launches.values()):
            self.notes.append(
                f"{probed.ACCESSES} records only accesses to memory, so no other instruction and "
                f"no barrier takes time. {probed.WHOLE} records them all."
            )
        return list(records.launches)

    @property
    def _architecture(self) -> int:
        number = re.search(r"\d+", self._about.arch or "")
        return int(number[0]) if number else 0

    def _code_of(self, launch: int) -> dict[int, Row]:
        return self._code[self._launches[launch]["kernel_id"]]

    def _by(self, table: str, key: str) -> dict[int, Row]:
        return {row[key]: row for row in stored.rows(self._trace, self._about, table)}

    def _streams(self) -> Iterator[tuple[int, bytes]]:
        parts = stored.paths(self._trace, self._about, "streams")
        rows = (row for part in parts for row in stored.read(part, ["launch", "piece"], 4))
        for launch, pieces in itertools.groupby(rows, lambda row: row[0]):
            yield launch, b"".join(piece for _, piece in pieces)

    def _list(self, files: dict[int, str]) -> Iterator[str]:
        """Only an imported copy has the address that the list needs."""
        left = dict(sorted(files.items()))
        for row in stored.rows(self._trace, self._about, "activities") if self._headers else ():
            if copy := row["kind"] == "copy" and _COPY.fullmatch(row["name"]):
                yield f"{copy[1]},{copy[2]},{row['bytes']}"
            elif row["launch"] in left:
                yield left.pop(row["launch"])
        yield from left.values()

    def _header(self, launch: int) -> Header:
        header, row = Header(), self._launches[launch]
        if traced := self._headers.get(launch):
            for line in traced["header"].split("\n")[:-1]:
                header.take(line)
            header["accelsim tracer version"] = str(max(header.version, FIRST_WITHOUT_IDS))
            return header
        kernel, shape = self._kernels[row["kernel_id"]], [str(row[name]) for name in SHAPE]
        about = {
            "kernel name": kernel["mangled"],
            "kernel id": launch + 1,
            "grid dim": f"({','.join(shape[:3])})",
            "block dim": f"({','.join(shape[3:])})",
            "shmem": kernel["static_shared_bytes"] + row["dynamic_shared_bytes"],
            "nregs": self._resources.get(row["kernel_id"], {}).get("registers")
            or _ASSUMED_REGISTERS,
            "binary version": _VOLTA if self._architecture < _AMPERE else _AMPERE,
            "cuda stream id": row["stream"] or 0,
            **dict.fromkeys(WINDOW_KEYS.values(), f"{0:#018x}"),
            "nvbit version": "none",
            "accelsim tracer version": 4,
            "enable lineinfo": 1,
        }
        return Header({key: str(value) for key, value in about.items()})

    def _spelt(self, launch: int, header: Header, stream: bytes) -> Iterator[Block]:
        code = self._code_of(launch)
        spell = _Traced(code, header) if launch in self._headers else _Disguised(code, header.name)
        for number, warps in decode(stream):
            yield number, ((len(lines), lines) for lines in map(list[str], map(spell, warps)))


def _file_name(launch: int) -> str:
    return f"kernel-{launch + 1}.traceg"


def _write_kernel(path: Path, header: Header, blocks: Iterable[Block]) -> int:
    """Returns how many blocks there were."""
    (width, height, _), count = header.grid, 0
    with path.open("w") as file:
        file.write(f"{header}\n{_LEGEND}\n\n")
        for number, warps in blocks:
            rest, x = divmod(number, width)
            file.write(f"\n#BEGIN_TB\n\nthread block = {x},{rest % height},{rest // height}\n")
            for index, (length, lines) in enumerate(warps):
                file.write(f"\nwarp = {index}\ninsts = {length}\n")
                file.writelines(lines)
            file.write("\n#END_TB\n")
            count += 1
    return count


class _Traced:
    """Spells imported SASS as it came."""

    def __init__(self, code: dict[int, Row], header: Header) -> None:
        self._code, self._has_lines = code, header.number("enable lineinfo")
        self._windows = {space: header.number(key, 16) or 0 for space, key in WINDOW_KEYS.items()}
        self._parts = functools.cache(self._split)

    def __call__(self, warp: list[Executed]) -> Iterator[str]:
        for pc, mask, accesses in warp:
            before, fields, after, has_width, is_generic = self._parts(pc)
            if has_width:
                by_lane = {
                    lane: address + is_generic * self._windows.get(_NAMES[space], 0)
                    for space, lanes, listed in accesses
                    for lane, address in zip(addresses.lanes_of(lanes), listed, strict=True)
                }
                listed = [by_lane.get(lane, 0) for lane in addresses.lanes_of(mask)]
                fields = f"{fields} {addresses.compress(listed, mask)}"
            yield f"{before} {mask:08x} {fields} {after}\n"

    def _split(self, pc: int) -> tuple[str, str, str, bool, bool]:
        row = self._code[pc]
        line = f"{row['line'] or 0} " if self._has_lines else ""
        after = f"{row['immediate']} " if row["immediate"] else ""
        has_width = not row["fields"].endswith(" 0")
        is_generic = meaning([], row["opcode"], [], 4).space == GENERIC
        return f"{line}{row['address']:04x}", row["fields"], after, has_width, is_generic


class _Disguised:
    """Spells PTX as SASS."""

    def __init__(self, code: dict[int, Row], kernel: str) -> None:
        self._code, self._kernel = code, kernel
        self._parts = functools.cache(self._split)

    def __call__(self, warp: list[Executed]) -> Iterator[str]:
        # Accel-Sim ends the lanes in an EXIT's mask, so those that go on must not be in it.
        masks = (executed.mask for executed in reversed(warp))
        to_come = list(itertools.accumulate(masks, int.__or__, initial=0))
        alive = to_come.pop()
        for pc, mask, accesses in warp:
            later = to_come.pop()
            if self._code[pc]["access"] is not None:
                yield from self._accesses(pc, accesses)
                continue
            before, fields = self._parts(pc, None)
            if f" {disguise.EXIT} " in fields:
                mask &= ~later
                alive &= ~mask
            yield f"{before} {mask:08x} {fields} \n"
        if alive:
            end = len(self._code) * _INSTRUCTION_BYTES
            yield f"0 {end:04x} {alive:08x} 0 {disguise.EXIT} 0 0 \n"

    def _accesses(self, pc: int, accesses: Any) -> Iterator[str]:
        """A record for each space that lanes reach, or for a copy the one that it reads."""
        opcode = self._code[pc]["opcode"]
        parts = [(_NAMES[space], mask, listed) for space, mask, listed in accesses]
        if opcode.startswith("cp."):
            parts = [part for part in parts if part[0] == GLOBAL]
        for space, mask, listed in parts or [(disguise.stated_space(opcode), 0, [])]:
            before, fields = self._parts(pc, space)
            yield f"{before} {mask:08x} {fields} {addresses.compress(listed, mask)} \n"

    def _split(self, pc: int, space: str | None) -> tuple[str, str]:
        row = self._code[pc]
        if space:
            opcode = disguise.accessing(row["opcode"], space, row["size"])
        else:
            opcode = disguise.computing(row["opcode"], row["function"] == self._kernel)
        fields = disguise.fields(opcode, row["reads"], row["writes"], row["size"] if space else 0)
        return f"{row['line'] or 0} {pc * _INSTRUCTION_BYTES:04x}", fields
