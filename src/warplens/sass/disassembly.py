"""Reads what nvdisasm says of a cubin, for any architecture that it knows."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
import re
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from warplens import cache, ptx, toolkit
from warplens.ptx.lexicon import unescape
from warplens.sass import usage
from warplens.sass.attributes import Attributes, Kind
from warplens.sass.cubin import Cubin, Section, Symbol
from warplens.sass.errors import CubinError
from warplens.sass.model import WIDTH, Function, Instruction, Routine
from warplens.sass.registers import NAME
from warplens.sass.tools import nvdisasm, tool

_SECTION = re.compile(r'^[ \t]*\.section\s+(.+?),"', re.MULTILINE)
_TARGET = re.compile(r"^\s*\.target\s+(sm_\w+)", re.MULTILINE)
_LINE = re.compile(
    r"^[ \t]*/\*(?P<offset>[0-9a-f]+)\*/ +(?:@(?P<guard>\S+) +)?(?P<opcode>[A-Z][\w.]*)"
    r"(?P<operands>[^;\n]*);"
    r"|^(?P<label>\S+):"
    r'|^[ \t]*//## File "(?P<file>.*?)", line (?P<line>\d+)(?P<is_inlined> inlined at)?',
    re.MULTILINE,
)
_NOTE = re.compile(r'\(\*"(.*?)"\*\)')
_LABEL = re.compile(r"`\(([^()]+)\)")
_COMMA = re.compile(r",\s*(?![^\[]*\])")
_OWN_PTX = ".nv_debug_ptx_txt"
_MOST_NAMED = 1000  # more would make too long a command


def disassemble(
    cubin: Cubin, names: Iterable[str] | None = None, *, is_kept: bool = False
) -> dict[int, Routine]:
    """Those functions and all that they can call, by section. With no names, all that there are.

    `is_kept` keeps nvdisasm's answers in the cache.
    """
    defined = [each for each in cubin.symbols if each.is_function and each.section]
    chosen = None if names is None else set(names)
    wanted = [each for each in defined if chosen is None or each.name in chosen]
    calls = _calls_from(cubin, [cubin.sections[each.section] for each in wanted])
    symbols: dict[int, list[Symbol]] = {index: [] for index in calls}
    for symbol in sorted(defined, key=lambda symbol: (symbol.value, not symbol.is_kernel)):
        symbols.get(symbol.section, []).append(symbol)
    if not symbols:
        return {}
    numbers = ",".join(str(own[0].number) for own in symbols.values())
    selection = ["--cuda-function-index", numbers] * (len(symbols) <= _MOST_NAMED)
    requests = (
        [*selection, "--print-line-info-inline", "--print-line-info-ptx"],
        [*selection, "--print-life-ranges", "--life-range-mode", "narrow"],
    )
    ask = functools.partial(_kept if is_kept else nvdisasm, cubin.to_bytes(), cubin.name)
    with ThreadPoolExecutor() as pool:  # most of its time is its start
        texts = list(pool.map(lambda options: ask("--print-code", *options), requests))
    target = found[1] if (found := _TARGET.search(texts[0])) else f"sm_{cubin.architecture}"
    code, charts = map(_by_section, texts)
    routines = {}
    for index, own in symbols.items():
        section = cubin.sections[index]
        entries = {symbol.value for symbol in own}
        instructions = _instructions(section, code.get(section.name, ""), entries)
        functions = _functions(cubin, section, own, instructions)
        chart = charts.get(section.name, "")
        if "// |" not in chart and any(NAME.search(each.text) for each in instructions):
            raise CubinError(cubin.name, f"nvdisasm cannot follow the registers of {section.name}")
        usage.mark(instructions, chart)
        routines[index] = Routine(section, functions, instructions, calls[index], target)
    return routines


def _kept(image: bytes, name: str, *options: str) -> str:
    digest = hashlib.sha256(image).hexdigest()
    entry = toolkit.cache_entry("listings", tool("nvdisasm"), digest, *options)
    with contextlib.suppress(OSError, UnicodeError):
        return entry.read_bytes().decode()
    text = nvdisasm(image, name, *options)
    cache.store(entry, text.encode())
    return text


def _by_section(text: str) -> dict[str, str]:
    _, *parts = _SECTION.split(text)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _functions(
    cubin: Cubin, section: Section, symbols: list[Symbol], instructions: list[Instruction]
) -> list[Function]:
    """Of several names for the same code, the first stands."""
    if not instructions:
        raise CubinError(cubin.name, f"{section.name} has no code")
    if any(each.offset != index * WIDTH for index, each in enumerate(instructions)):
        raise CubinError(cubin.name, f"{section.name} has bytes that are no instruction")
    if symbols[0].value:
        raise CubinError(cubin.name, f"no function begins {section.name}")
    owners = {symbol.value // WIDTH: symbol for symbol in reversed(symbols)}
    starts = sorted(start for start in owners if start < len(instructions))
    spans = itertools.pairwise([*starts, len(instructions)])
    return [Function(owners[start], instructions[start:end]) for start, end in spans]


def _calls_from(cubin: Cubin, roots: Sequence[Section]) -> dict[int, dict[int, Symbol | None]]:
    found: dict[int, dict[int, Symbol | None]] = {}
    pending = list(roots)
    for section in pending:
        if section.index in found:
            continue
        system = Attributes(cubin, section.name.removeprefix(".text.")).words(Kind.SYSTEM_CALLS)
        found[section.index] = calls = {}
        for relocation in cubin.relocations(section):
            symbol = cubin.symbols[relocation.symbol]
            if symbol.is_function and symbol.section != section.index:
                calls[relocation.offset] = symbol if symbol.section else None
                pending += [cubin.sections[symbol.section]] * bool(symbol.section)
        calls |= dict.fromkeys(offset for offset in system if offset not in calls)
    return found


def _instructions(section: Section, text: str, entries: Collection[int]) -> list[Instruction]:
    """A place holds until the next is given, or until its function ends."""
    lines = list(_LINE.finditer(text))
    labels, offset = {}, 0
    for line in lines:
        if line["label"]:
            labels[line["label"]] = offset
        elif line["offset"]:
            offset = int(line["offset"], 16) + WIDTH

    found: list[Instruction] = []
    positions: tuple[ptx.Position, ...] = ()
    ptx_line, is_inlined = None, False
    for line in lines:
        if line["file"] is not None and line["file"].startswith(_OWN_PTX):
            ptx_line = int(line["line"])
        elif line["file"] is not None:
            position = ptx.Position(_path(line["file"]), int(line["line"]), 0)
            positions = (*positions, position) if is_inlined else (position,)
            is_inlined = bool(line["is_inlined"])
        elif line["offset"]:
            offset = int(line["offset"], 16)
            bits = int.from_bytes(section.data[offset : offset + WIDTH], "little")
            operands, targets = _operands(line["operands"], labels)
            guard, opcode = line["guard"], line["opcode"]
            found.append(
                Instruction(offset, bits, guard, opcode, operands, targets, positions, ptx_line)
            )
            is_inlined = False
            if offset + WIDTH in entries:
                positions, ptx_line = (), None
    return _without_padding(found)


@functools.lru_cache(maxsize=1024)
def _path(written: str) -> str:
    """ptxas keeps PTX's escapes, and takes the last backslash in a file's name for a slash."""
    folder, _, name = written.rpartition("/")
    plain = unescape(written)
    is_cut = "\ufffd" in plain or (len(folder) - len(folder.rstrip("\\"))) % 2
    return unescape(f"{folder}\\{name}") if is_cut else plain


def _operands(text: str, labels: dict[str, int]) -> tuple[tuple[str, ...], tuple[int, ...]]:
    def plain(label: re.Match[str]) -> str:
        """A function may have the name of a register, and then keeps its marks."""
        name = label[1]
        return hex(labels[name]) if name in labels else label[0] if NAME.match(name) else name

    names = _LABEL.findall(text)
    for kind, _, listed in (note.partition(" ") for note in _NOTE.findall(text)):
        names += listed.strip().split(",") if kind == "BRANCH_TARGETS" else []
    operands = _COMMA.split(_LABEL.sub(plain, _NOTE.sub("", text)).strip())
    return tuple(filter(None, operands)), tuple(labels[name] for name in names if name in labels)


def _without_padding(instructions: list[Instruction]) -> list[Instruction]:
    """Code ends in a branch to itself, and then in NOPs."""
    end = len(instructions)
    while end and instructions[end - 1].opcode == "NOP":
        end -= 1
    last = instructions[end - 1] if end else None
    is_trap = last and last.opcode == "BRA" and last.targets == (last.offset,) and end > 1
    is_reached = is_trap and last and any(last.offset in i.targets for i in instructions[: end - 1])
    return instructions[: end - 1 + bool(is_reached)] if is_trap else instructions
