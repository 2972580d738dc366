"""A cubin's sections, symbols and relocations. It is an ELF file, which can be written back."""

from __future__ import annotations

import bisect
import copy
import itertools
import math
import struct
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from warplens.sass.errors import CubinError, UnknownArchitecture

_HEADER = struct.Struct("<4s5B7x2HI3QI6H")
_SECTION = struct.Struct("<2I4Q2I2Q")
_SEGMENT = struct.Struct("<2I6Q")
_SYMBOL = struct.Struct("<I2BH2Q")
_RELOCATIONS = {4: struct.Struct("<Q2Iq"), 9: struct.Struct("<Q2I")}  # SHT_RELA and SHT_REL
_CUDA = 190
_SYMBOLS, _NO_BITS = 2, 8
_ALLOCATED, _EXECUTABLE = 2, 4
_KIND, _FUNCTION, _SECTION_SYMBOL = 15, 2, 3  # of a symbol's `info`
_ENTRY = 0x10
_RELOCATABLE = 1
_OLDEST = 70  # instructions were shorter before
_NEWER_ABI = 8  # of CUDA 13, which moved the architecture within the flags


class _Header(NamedTuple):
    magic: bytes
    bits: int
    byte_order: int
    identity_version: int
    system: int
    abi: int
    type: int
    machine: int
    version: int
    entry: int
    segments_at: int
    sections_at: int
    flags: int
    size: int
    segment_size: int
    segments: int
    section_size: int
    sections: int
    names: int


@dataclass(eq=False)
class Section:
    index: int
    name_at: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    """As it was read."""
    link: int
    info: int
    alignment: int
    entry_size: int
    name: str = ""
    data: bytes = b""

    @property
    def is_code(self) -> bool:
        return bool(self.flags & _EXECUTABLE) and self.name.startswith(".text")

    @property
    def is_loaded(self) -> bool:
        return bool(self.flags & _ALLOCATED)


class Symbol(NamedTuple):
    number: int
    name: str
    info: int
    other: int
    section: int
    """0 for one that the driver defines, such as `vprintf`."""
    value: int
    size: int

    @property
    def is_function(self) -> bool:
        return self.info & _KIND == _FUNCTION

    @property
    def is_kernel(self) -> bool:
        return self.is_function and bool(self.other & _ENTRY) and self.section > 0

    @property
    def is_variable(self) -> bool:
        return self.info & _KIND not in (_FUNCTION, _SECTION_SYMBOL)


class Relocation(NamedTuple):
    offset: int
    type: int
    symbol: int
    addend: int = 0


class Cubin:
    def __init__(self, data: bytes, name: str = "the cubin") -> None:
        self.name, self._data = name, data
        if not data.startswith(b"\x7fELF"):
            raise CubinError(name, "it is no ELF file")
        self._header = header = _Header(*_HEADER.unpack(self._piece(0, _HEADER.size, "its header")))
        if (header.machine, header.bits) != (_CUDA, 2):
            raise CubinError(name, "it is an ELF file, but not of 64-bit code for a GPU")
        table = self._piece(header.sections_at, header.sections * _SECTION.size, "its sections")
        self._piece(header.segments_at, header.segments * _SEGMENT.size, "its segments")
        self.sections = [Section(n, *row) for n, row in enumerate(_SECTION.iter_unpack(table))]
        for section in self.sections:
            if section.type != _NO_BITS and section.type < 1 << 28:
                section.data = self._piece(section.offset, section.size, f"section {section.index}")
            elif section.type != _NO_BITS:  # NVIDIA's own kinds include some that have no bits
                section.data = data[section.offset : section.offset + section.size]
        for section in self.sections:
            section.name = self._text(header.names, section.name_at)
        self._table = next((each for each in self.sections if each.type == _SYMBOLS), None)
        if self.architecture < _OLDEST:
            raise UnknownArchitecture(name, f"sm_{self.architecture}")
        self.symbols = list(itertools.starmap(self._symbol, enumerate(self._symbol_rows())))

    @property
    def architecture(self) -> int:
        """Such as 90."""
        return self._header.flags >> 8 * self.has_newer_abi & 0xFF

    @property
    def has_newer_abi(self) -> bool:
        return self._header.abi >= _NEWER_ABI

    @property
    def is_linked(self) -> bool:
        return self._header.type != _RELOCATABLE

    @cached_property
    def kernels(self) -> dict[str, Symbol]:
        return {symbol.name: symbol for symbol in self.symbols if symbol.is_kernel}

    def section(self, name: str) -> Section | None:
        index = self._indices.get(name)
        return None if index is None else self.sections[index]

    def relocations(self, section: Section) -> list[Relocation]:
        found = [
            Relocation(*row)
            for table in self._tables_for(section)
            for row in _rows(_RELOCATIONS[table.type], table.data)
        ]
        if any(
            each.symbol >= len(self.symbols) or each.offset >= len(section.data) for each in found
        ):
            raise CubinError(self.name, f"a relocation of {section.name} points nowhere")
        return found

    def edit_relocations(self, section: Section, offsets: Mapping[Relocation, int | None]) -> None:
        """Gives some another offset, and removes those that are given None."""
        for table in self._tables_for(section):
            form, rows = _RELOCATIONS[table.type], []
            for row in _rows(form, table.data):
                if (offset := offsets.get(Relocation(*row), row[0])) is not None:
                    rows.append(form.pack(offset, *row[1:]))
            table.data = b"".join(rows)

    def grow(self, section: Section, data: bytes) -> list[Symbol]:
        """Some code becomes one function, as all of its parts now jump to its end.

        Returns the symbols of the others that it had, which are left as mere labels.
        """
        assert self._table
        table = bytearray(self._table.data)
        own = (self.symbols[number] for number in self._symbols_in[section.index])
        inner = [symbol for symbol in own if symbol.is_function]
        for symbol in inner:
            if symbol.value:
                symbol = symbol._replace(info=symbol.info & ~_KIND, size=0)
            else:
                symbol = symbol._replace(size=len(data))
            self.symbols[symbol.number], at = symbol, symbol.number * _SYMBOL.size
            _SYMBOL.pack_into(table, at, _SYMBOL.unpack_from(table, at)[0], *symbol[2:])
        self._table.data, section.data = bytes(table), data
        return [symbol for symbol in inner if symbol.value]

    def fill(self, contents: Mapping[int, bytes]) -> None:
        """Gives sections, by their indices, other data."""
        for index, data in contents.items():
            self.sections[index].data = data

    def copy(self) -> Cubin:
        """One that can be edited apart."""
        twin = copy.copy(self)
        twin.sections, twin.symbols = list(map(copy.copy, self.sections)), list(self.symbols)
        twin._table = self._table and twin.sections[self._table.index]
        return twin

    def to_bytes(self) -> bytes:
        """All keeps its place, but for moving back to make room for the sections that grew."""
        stored = [each for each in self.sections if each.data or each.type in _RELOCATIONS]
        # The alignment that they really have, which the file's size bounds.
        unit = math.lcm(8, *(math.gcd(s.alignment, s.offset & -s.offset or 1) for s in stored))
        grown = sorted(
            (
                each.offset + each.size,
                len(each.data) - each.size + (each.size - len(each.data)) % unit,
            )
            for each in stored
            if len(each.data) > each.size
        )
        ends, shifts = [end for end, _ in grown], [0, *itertools.accumulate(by for _, by in grown)]

        def moved(offset: int) -> int:
            return offset + shifts[bisect.bisect(ends, offset)]

        file = bytearray(self._data)
        for end, by in reversed(grown):
            file[end:end] = bytes(by)
        header = self._header._replace(
            segments_at=moved(self._header.segments_at), sections_at=moved(self._header.sections_at)
        )
        _HEADER.pack_into(file, 0, *header)
        for each in self.sections:
            start, size = moved(each.offset), each.size
            if each.data or each.type in _RELOCATIONS:
                size = len(each.data)
                file[start : start + size] = each.data
            row = (
                each.name_at,
                each.type,
                each.flags,
                each.address,
                start,
                size,
                each.link,
                each.info,
            )
            at = header.sections_at + each.index * _SECTION.size
            _SECTION.pack_into(file, at, *row, each.alignment, each.entry_size)
        for index in range(header.segments):
            at = header.segments_at + index * _SEGMENT.size
            *kind, start, virtual, physical, stored_size, size, align = _SEGMENT.unpack_from(
                file, at
            )
            more = moved(start + stored_size) - moved(start) - stored_size
            place = moved(start), virtual, physical, stored_size + more, size + more
            _SEGMENT.pack_into(file, at, *kind, *place, align)
        return bytes(file)

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {section.name: section.index for section in self.sections}

    @cached_property
    def _symbols_in(self) -> defaultdict[int, list[int]]:
        numbers = defaultdict(list)
        for symbol in self.symbols:
            numbers[symbol.section].append(symbol.number)
        return numbers

    def _tables_for(self, section: Section) -> list[Section]:
        tables = (self.section(f"{kind}{section.name}") for kind in (".rel", ".rela"))
        return [table for table in tables if table and table.type in _RELOCATIONS]

    def _symbol_rows(self) -> list[tuple[int, ...]]:
        if not self._table:
            raise CubinError(self.name, "it has no symbols")
        return _rows(_SYMBOL, self._table.data)

    def _symbol(self, number: int, row: tuple[int, ...]) -> Symbol:
        assert self._table
        symbol = Symbol(number, self._text(self._table.link, row[0]), *row[1:])
        if symbol.is_function and symbol.section:
            home = self.sections[symbol.section] if symbol.section < len(self.sections) else None
            if not (home and home.is_code and symbol.value < len(home.data)):
                raise CubinError(self.name, f"the code of {symbol.name} is missing")
        return symbol

    def _piece(self, start: int, size: int, what: str) -> bytes:
        if start + size > len(self._data):
            raise CubinError(self.name, f"it ends at byte {len(self._data):,}, short of {what}")
        return self._data[start : start + size]

    def _text(self, table: int, start: int) -> str:
        strings = self.sections[table].data if table < len(self.sections) else b""
        if (end := strings.find(b"\0", start)) < 0:
            raise CubinError(self.name, "a name is outside its table")
        return strings[start:end].decode(errors="replace")


def _rows(form: struct.Struct, data: bytes) -> list[tuple[int, ...]]:
    return list(form.iter_unpack(data[: len(data) - len(data) % form.size]))
