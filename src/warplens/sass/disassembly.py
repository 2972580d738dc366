"""Reads what nvdisasm says of a cubin, for any architecture that it knows."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from warplens import ptx
from warplens.sass.attributes import Attributes, Kind
from warplens.sass.cubin import Cubin, Section, Symbol
from warplens.sass.errors import CubinError
from warplens.sass.model import WIDTH, Function, Instruction, Routine
from warplens.sass.registers import NONE, Registers
from warplens.sass.tools import nvdisasm

_SECTION = re.compile(r"^\s*\.section\s+(\S+?),", re.MULTILINE)
_LINE = re.compile(
    r"^[ \t]*/\*(?P<offset>[0-9a-f]+)\*/ +(?:@(?P<guard>\S+) +)?(?P<opcode>[A-Z][\w.]*)"
    r"(?P<operands>[^;\n]*);"
    r"|^(?P<label>\S+):"
    r'|^\s*//## File "(?P<file>.*?)", line (?P<line>\d+)',
    re.MULTILINE,
)
_NOTE = re.compile(r'\(\*"(.*?)"\*\)')
_LABEL = re.compile(r"`\(([^()]+)\)")
_COMMA = re.compile(r",\s*(?![^\[]*\])")
_OWN_PTX = ".nv_debug_ptx_txt"
_FILES = {"GPR": "R", "PRED": "P", "UGPR": "UR", "UPRED": "UP"}
_READ, _WRITTEN = (str.maketrans(" :v^x", marks) for marks in ("00101", "00011"))
_MOST_NAMED = 1000  # more would make too long a command


def disassemble(cubin: Cubin, names: Iterable[str] | None = None) -> dict[int, Routine]:
    """Those functions and all that they can call, by section. With no names, all that there are."""
    defined = [each for each in cubin.symbols if each.is_function and each.section]
    chosen = None if names is None else set(names)
    wanted = [each for each in defined if chosen is None or each.name in chosen]
    calls = _calls_from(cubin, [cubin.sections[each.section] for each in wanted])
    symbols: dict[int, list[Symbol]] = {index: [] for index in calls}
    for symbol in sorted(defined, key=lambda symbol: symbol.value):
        symbols.get(symbol.section, []).append(symbol)
    if not symbols:
        return {}
    numbers = ",".join(str(own[0].number) for own in symbols.values())
    selection = ["--cuda-function-index", numbers] * (len(symbols) <= _MOST_NAMED)
    code, ranges = _run(
        cubin,
        [*selection, "--print-line-info-inline", "--print-line-info-ptx"],
        [*selection, "--print-life-ranges", "--life-range-mode", "narrow"],
    )
    routines = {}
    for index, own in symbols.items():
        section = cubin.sections[index]
        instructions = _instructions(section, code.get(section.name, ""))
        if not instructions:
            raise CubinError(cubin.name, f"{section.name} has no code")
        _mark_registers(instructions, ranges.get(section.name, ""))
        starts = [*(symbol.value // WIDTH for symbol in own), len(instructions)]
        bodies = (instructions[start:end] for start, end in itertools.pairwise(starts))
        functions = [Function(*pair) for pair in zip(own, bodies, strict=True) if pair[1]]
        routines[index] = Routine(section, functions, instructions, calls[index])
    return routines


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


def _run(cubin: Cubin, *requests: list[str]) -> Iterator[dict[str, str]]:
    """For each list of options, the text of each section."""
    for options in requests:
        _, *parts = _SECTION.split(nvdisasm(cubin.to_bytes(), cubin.name, "--print-code", *options))
        yield dict(zip(parts[::2], parts[1::2], strict=True))


def _instructions(section: Section, text: str) -> list[Instruction]:
    lines = list(_LINE.finditer(text))
    labels, offset = {}, 0
    for line in lines:
        if line["label"]:
            labels[line["label"]] = offset
        elif line["offset"]:
            offset = int(line["offset"], 16) + WIDTH

    found: list[Instruction] = []
    positions: tuple[ptx.Position, ...] = ()
    pending: list[ptx.Position] = []
    ptx_line = None
    for line in lines:
        if line["file"] and line["file"].startswith(_OWN_PTX):
            ptx_line = int(line["line"])
        elif line["file"]:
            pending.append(ptx.Position(line["file"], int(line["line"]), 0))
        elif line["offset"]:
            positions, pending = tuple(pending) or positions, []
            offset = int(line["offset"], 16)
            bits = int.from_bytes(section.data[offset : offset + WIDTH], "little")
            operands, targets = _operands(line["operands"], labels)
            guard, opcode = line["guard"], line["opcode"]
            found.append(
                Instruction(offset, bits, guard, opcode, operands, targets, positions, ptx_line)
            )
    return _without_padding(found)


def _operands(text: str, labels: dict[str, int]) -> tuple[tuple[str, ...], tuple[int, ...]]:
    names = _LABEL.findall(text)
    for note in _NOTE.findall(text):
        names += note.split()[1].split(",") if note.startswith("BRANCH_TARGETS ") else []
    text = _LABEL.sub(lambda m: hex(labels[m[1]]) if m[1] in labels else m[1], _NOTE.sub("", text))
    operands = tuple(filter(None, _COMMA.split(text.strip())))
    return operands, tuple(labels[name] for name in names if name in labels)


def _without_padding(instructions: list[Instruction]) -> list[Instruction]:
    """Code ends in a branch to itself, and then in NOPs."""
    end = len(instructions)
    while end and instructions[end - 1].opcode == "NOP":
        end -= 1
    last = instructions[end - 1] if end else None
    is_trap = last and last.opcode == "BRA" and last.targets == (last.offset,) and end > 1
    is_reached = is_trap and last and any(last.offset in i.targets for i in instructions[: end - 1])
    return instructions[: end - 1 + bool(is_reached)] if is_trap else instructions


def _mark_registers(instructions: list[Instruction], text: str) -> None:
    """The chart of life ranges tells which registers each uses, however wide its operands are.

    Its ranges are of no use, as it assumes the ABI at calls that do not follow it.
    """
    rows = [line.rpartition("// |") for line in text.splitlines() if "// |" in line]
    header = [chart.split("|")[:-1] for _, _, chart in rows[: _header_rows(rows)]]
    columns = list(map(_numbering, zip(*header, strict=True)))
    for code, _, chart in rows:
        line = _LINE.match(code)
        if not line or not line["offset"] or int(line["offset"], 16) >= len(instructions) * WIDTH:
            continue
        instruction, reads, writes = instructions[int(line["offset"], 16) // WIDTH], NONE, NONE
        for (file, start, first), cell in zip(columns, chart.split("|"), strict=False):
            marks = cell[start:][::-1]
            reads |= Registers.numbered(file, int(marks.translate(_READ), 2) << first)
            writes |= Registers.numbered(file, int(marks.translate(_WRITTEN), 2) << first)
        instruction.reads, instruction.writes = reads, writes
    for instruction in instructions:
        named = Registers.named_in(instruction.text)
        if instruction.mnemonic in ("CALL", "RET"):
            target = instruction.operands[len(instruction.operands) > 1 :][:1]
            pair = Registers.named_in("".join(target)) & Registers.numbered("R", (1 << 255) - 1)
            instruction.reads, instruction.writes = named | pair << 1, NONE
        instruction.reads |= named - instruction.writes
        if instruction.mnemonic in ("P2R", "UP2UR"):
            instruction.reads |= _packed_predicates(instruction)
        elif instruction.mnemonic in ("R2P", "UR2UP"):
            instruction.writes |= _packed_predicates(instruction)


def _packed_predicates(instruction: Instruction) -> Registers:
    """The chart leaves out those that a mask chooses."""
    last = instruction.operands[-1]
    mask = int(last, 16) if last.startswith("0x") else -1
    return Registers.numbered("UP" if "UPR" in instruction.operands else "P", mask & 0x7F)


def _header_rows(rows: list[tuple[str, str, str]]) -> int:
    return next((index + 1 for index, (_, _, chart) in enumerate(rows) if "#" in chart), 0)


def _numbering(cells: Sequence[str]) -> tuple[str, int, int]:
    """A file of registers, the column of its first, and that one's number."""
    start = cells[-1].index("#") + 2
    digits = "".join(cell[start] for cell in cells[1:]).strip()
    return _FILES[cells[0].strip()], start, int(digits or 0)
