"""From return addresses to the line of the user's own code that made the call."""

import contextlib
import functools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from warplens import cache
from warplens.trace.names import demangle, shorten

_RUNTIMES = re.compile(
    r"lib(tbb|i?omp|gomp|warplens|stdc\+\+|c\+\+|c\.so|c-|pthread|gcc_s)|ld-linux"
)
_HEADERS = re.compile(
    r"/(oneapi/(tbb|dpl)|c\+\+/(v1|[\d.]+)|include/(\S+/)?(thrust|nvtx3))/|/warplens/include/"
)
# By mangled name: members of these namespaces, and what is local to their functions.
_NAMESPACES = re.compile(r"_ZZ*N?K?(3tbb|St|6__pstl|9__gnu_cxx|6oneapi)|_ZL\d+__gthread_")
_DIRECTIVE = re.compile(rb";[^;\0]+;([^;\0]*);(\d+);\d+;;\0")
_LAMBDA = re.compile(r"::\{lambda\(.*|::\$_\d.*")
_DEBUG_FILES = Path("/usr/lib/debug")
_WORTH_CACHING_BYTES = 20_000_000


@dataclass(frozen=True)
class Module:
    """A loaded binary. Its addresses are those in the file, plus `bias`."""

    path: str
    begin: int
    end: int
    bias: int


@dataclass(frozen=True)
class Place:
    """With no debug info, `file` is the binary, `line` None and `function` has an offset."""

    file: str
    line: int | None
    function: str | None


class Symbols:
    def __init__(self) -> None:
        self._binaries: dict[str, _Binary] = {}

    def locate(self, addresses: Sequence[int], modules: Sequence[Module]) -> Place:
        """The innermost frame, inlined or not, that is outside the runtimes and their headers."""
        place = Place("?", None, None)
        directive = None
        for binary, address in self._calls(addresses, modules):
            if described := binary.directive_at(address):
                directive = described
                continue
            for place, is_users in binary.frames(address):
                if is_users:
                    is_described = directive and directive[0] and place.line
                    return Place(place.file, *directive) if directive and is_described else place
        return place

    def users_frames(self, file: str, offset: int, libraries: re.Pattern[str]) -> Iterator[Place]:
        """Those of the call that returns to `offset` in a binary, innermost first.

        `libraries` matches the mangled names of more functions that are not the user's.
        """
        if not _RUNTIMES.match(Path(file).name):
            frames = self._binary(file).frames(offset - 1, libraries)
            yield from (place for place, is_users in frames if is_users)

    def _binary(self, file: str) -> "_Binary":
        if file not in self._binaries:
            self._binaries[file] = _Binary(Path(file))
        return self._binaries[file]

    def _calls(
        self, addresses: Sequence[int], modules: Sequence[Module]
    ) -> Iterator[tuple["_Binary", int]]:
        for address in addresses:
            module = next((one for one in modules if one.begin <= address < one.end), None)
            if module and not _RUNTIMES.match(Path(module.path).name):
                yield self._binary(module.path), address - 1 - module.bias


class _Binary:
    """One that is gone, or cannot be read, has no names."""

    def __init__(self, path: Path) -> None:
        from elftools.common.exceptions import ELFError
        from elftools.elf.elffile import ELFFile
        from symbolic.exceptions import SymbolicError

        self._path = path
        self._base = 0
        self._strings = range(0)
        self._strings_offset = 0
        self._index: Any = None
        self._first_lines: dict[int, dict[int, tuple[str, int]]] = {}
        with contextlib.suppress(OSError, ELFError, SymbolicError), path.open("rb") as file:
            elf = ELFFile(file)
            self._base = next(elf.iter_segments("PT_LOAD"))["p_vaddr"]
            if data := elf.get_section_by_name(".rodata"):
                self._strings = range(data["sh_addr"], data["sh_addr"] + data["sh_size"])
                self._strings_offset = data["sh_offset"]
            self._debug_file = next(filter(Path.is_file, _debug_files(path, elf)), path)
            self._index = _index_of(self._debug_file)

    def directive_at(self, address: int) -> tuple[int, str] | None:
        """The line and function in clang's description of an OpenMP directive, if one is there."""
        if address not in self._strings:
            return None
        with self._path.open("rb") as file:
            file.seek(self._strings_offset + address - self._strings.start)
            found = _DIRECTIVE.match(file.read(8192))
        return (int(found[2]), found[1].decode(errors="replace")) if found else (0, "")

    def frames(
        self, address: int, libraries: re.Pattern[str] = _NAMESPACES
    ) -> Iterator[tuple[Place, bool]]:
        """Innermost first, each with whether it is the user's."""
        found = self._index.lookup(address - self._base) if self._index else []
        is_outlined = found and "._omp_fn." in found[-1].symbol
        is_entry = is_outlined and found[-1].sym_addr == address - self._base
        if is_entry and (directive := self._first_line(address)):
            yield Place(*directive, _plain_name(found[-1].symbol)), True
        for frame in found:
            name = _plain_name(frame.symbol)
            if frame.full_path:
                place = Place(frame.full_path, frame.line or None, name)
                yield place, bool(frame.line) and not _HEADERS.search(frame.full_path)
            else:
                offset = address + 1 - self._base - frame.sym_addr
                place = Place(str(self._path), None, f"{name or frame.symbol}+{offset:#x}")
                yield place, not (_NAMESPACES.match(frame.symbol) or libraries.match(frame.symbol))
        if not found:
            yield Place(str(self._path), None, f"{self._path.name}+{address + 1:#x}"), True

    def _first_line(self, address: int) -> tuple[str, int] | None:
        """gcc gives a function's entry several lines. The index has the last, and the first is the
        directive from which the function was outlined."""
        unit = self._units.cu_offset_at_addr(address) if self._units else None
        if unit is None:
            return None
        if unit not in self._first_lines:
            self._first_lines[unit] = _first_lines(self._dwarf, self._dwarf.get_CU_at(unit))
        return self._first_lines[unit].get(address)

    @functools.cached_property
    def _dwarf(self) -> Any:
        from elftools.elf.elffile import ELFFile

        with self._debug_file.open("rb") as file:
            return ELFFile(file).get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)

    @functools.cached_property
    def _units(self) -> Any:
        return self._dwarf.get_aranges()


def _first_lines(dwarf: Any, unit: Any) -> dict[int, tuple[str, int]]:
    """The first statement at each address of a compilation unit."""
    program = dwarf.line_program_for_CU(unit)
    home = unit.get_top_DIE().attributes.get("DW_AT_comp_dir")
    implied = [b""] if program["version"] < 5 else []  # entry 0 is not listed before then
    folders = [*implied, *program["include_directory"]]
    files = [
        os.path.normpath(Path(*map(os.fsdecode, (home.value if home else b"", *parts))))
        for parts in [implied] * len(implied)
        + [(folders[file.dir_index], file.name) for file in program["file_entry"]]
    ]
    rows = (entry.state for entry in reversed(program.get_entries()) if entry.state)
    return {
        row.address: (files[row.file], row.line)
        for row in rows
        if row.is_stmt and not row.end_sequence
    }


def _plain_name(symbol: str) -> str | None:
    """Without parameters, or the suffixes that compilers give to parts and copies of a function."""
    name = demangle(symbol.partition(".")[0])
    if name.startswith("operator()"):
        return "lambda"
    outer = _LAMBDA.sub("", name)
    return shorten(outer.removesuffix(" const"), 80) + ("::lambda" if outer != name else "") or None


def _debug_files(path: Path, elf: Any) -> Iterator[Path]:
    """Where a stripped binary's debug info may be, as gdb looks for it."""
    if elf.has_section(".debug_info"):
        return
    if notes := elf.get_section_by_name(".note.gnu.build-id"):
        for note in notes.iter_notes():
            yield _DEBUG_FILES / ".build-id" / note["n_desc"][:2] / f"{note['n_desc'][2:]}.debug"
    if link := elf.get_section_by_name(".gnu_debuglink"):
        name = link.data().partition(b"\0")[0].decode(errors="replace")
        for folder in path.parent, path.parent / ".debug", Path(f"{_DEBUG_FILES}{path.parent}"):
            yield folder / name


def _index_of(path: Path) -> Any:
    from symbolic.debuginfo import Archive
    from symbolic.symcache import SYMCACHE_LATEST_VERSION, SymCache

    status = path.stat()
    name = f"{status.st_ino}-{status.st_size}-{status.st_ctime_ns}-{SYMCACHE_LATEST_VERSION}"
    kept = cache.folder("symbols", name)
    if kept.is_file():
        return SymCache.open(str(kept))  # type: ignore[no-untyped-call]
    index = next(Archive.open(str(path)).iter_objects()).make_symcache()
    if status.st_size > _WORTH_CACHING_BYTES:
        cache.store(kept, index.open_stream().read())  # type: ignore[no-untyped-call]
    return index
