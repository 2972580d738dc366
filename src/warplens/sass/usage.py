"""Which registers each instruction reads and writes.

nvdisasm's chart of life ranges tells, however wide the operands are. The ranges themselves are of
no use, as it assumes the ABI at calls that do not follow it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from warplens.sass.model import Instruction
from warplens.sass.registers import FILES, NONE, Registers

_FILES = {"GPR": "R", "PRED": "P", "UGPR": "UR", "UPRED": "UP"}
_READ, _WRITTEN = (str.maketrans(" :v^x", marks) for marks in ("00101", "00011"))
_OFFSET = re.compile(r"\s*/\*([0-9a-f]+)\*/").match
_PACKS = {"P2R": "P", "UP2UR": "UP"}
_UNPACKS = {"R2P": "P", "UR2UP": "UP"}


def mark(instructions: Sequence[Instruction], chart: str) -> None:
    charted = dict(_rows(chart))
    for each in instructions:
        reads, writes = charted.get(each.offset, (NONE, NONE))
        named = Registers.named_in(each.text)
        if each.mnemonic in ("CALL", "RET"):
            reads, writes = Registers((named & FILES["R"]) << 1), NONE  # an address is a pair
        elif each.mnemonic in _PACKS:  # the chart has nothing for `PR`
            reads |= _masked(_PACKS[each.mnemonic], each.operands[-1])
        elif each.mnemonic in _UNPACKS:
            writes |= _masked(_UNPACKS[each.mnemonic], each.operands[-1])
        each.reads = named - writes | reads | Registers.named_in(each.guard or "")
        each.writes = writes


def _masked(file: str, mask: str) -> Registers:
    """All of them, unless the mask is a number."""
    return FILES[file] & (Registers.numbered(file, int(mask, 16)) if mask[:2] == "0x" else -1)


def _rows(text: str) -> Iterator[tuple[int, tuple[Registers, Registers]]]:
    rows = [line.rpartition("// |") for line in text.splitlines() if "// |" in line]
    height = next((index + 1 for index, (_, _, chart) in enumerate(rows) if "#" in chart), 0)
    header = [chart.split("|")[:-1] for _, _, chart in rows[:height]]
    columns = list(map(_numbering, zip(*header, strict=True)))
    for code, _, chart in rows:
        if not (offset := _OFFSET(code)):
            continue
        reads = writes = NONE
        for (file, start, first), cell in zip(columns, chart.split("|"), strict=False):
            if file:
                marks = cell[start:][::-1]
                reads |= Registers.numbered(file, int(marks.translate(_READ), 2) << first)
                writes |= Registers.numbered(file, int(marks.translate(_WRITTEN), 2) << first)
        yield int(offset[1], 16), (reads, writes)


def _numbering(cells: Sequence[str]) -> tuple[str | None, int, int]:
    """A file of registers, the column of its first, and that one's number."""
    start = cells[-1].index("#") + 2
    digits = "".join(cell[start] for cell in cells[1:]).strip()
    return _FILES.get(cells[0].strip()), start, int(digits or 0)
