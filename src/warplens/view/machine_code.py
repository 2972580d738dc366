"""Listings of machine code: a trace's, and their text."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from warplens import ptx
from warplens.errors import WarplensError
from warplens.probe.core import Instruction, Kernel
from warplens.trace import demangle
from warplens.trace.reader import Reader, Row
from warplens.view.text import BOLD, CYAN, DIM, Page, counted, pad

Listing = dict[str, Any]
"""A kernel, as `warplens sass --json` prints it."""

COMPILED = (
    "This is what this machine's ptxas makes of the PTX. It was not run, so it has no counts of "
    "its own, and a GPU's driver may compile other code."
)
_KEYS = "pc", "offset", "opcode", "text", "live", "live_registers", "file", "line", "ptx_pc"
_TEXT_WIDTH = 56


def kernels_of(reader: Reader) -> list[Row]:
    """Those with code. Each process that loads one gives the same code an id of its own."""
    return reader.rows(
        """SELECT min(kernel_id) AS kernel_id, kernel, mangled, level FROM stored.kernels
        JOIN (SELECT kernel_id, bit_xor(hash(pc, text)) AS digest FROM stored.code GROUP BY ALL)
        USING (kernel_id) GROUP BY kernel, mangled, level, digest ORDER BY 1"""
    )


def of_trace(reader: Reader, kernel_id: int, arch: str | None = None) -> Kernel:
    """Its stored PTX, compiled. The pcs of the origins are those of the trace."""
    rows = reader.rows(
        """SELECT mangled, text FROM stored.kernels JOIN stored.assembly USING (kernel_id)
        WHERE kernel_id = ?""",
        [kernel_id],
    )
    if not rows:
        raise WarplensError("the trace does not hold this kernel's whole PTX, which ptxas needs.")
    module, name = ptx.Module(rows[0]["text"], "the trace's PTX"), rows[0]["mangled"]
    if name not in module.kernels:
        raise WarplensError(f"the trace's PTX has no kernel called {name}.")
    kernel = Kernel(module, name)
    # The trace also numbers functions that only a pointer can reach, which this text lacks.
    sql = "SELECT function, min(pc) AS pc FROM stored.code WHERE kernel_id = ? GROUP BY ALL"
    starts = {row["function"]: row["pc"] for row in reader.rows(sql, [kernel_id])}
    for function in kernel.functions:
        for pc, instruction in enumerate(function.instructions, starts.get(function.mangled, 0)):
            instruction.pc = pc
    return kernel.sass(arch or reader.manifest.arch or module.target)


def general_registers(instruction: Instruction) -> int:
    """How many are live. These, and not predicates or uniform registers, limit occupancy."""
    return sum(name[0] == "R" for name in instruction.live or ())


def listing(kernel: Kernel, *, is_compiled: bool) -> Listing:
    blocks = [
        {
            "index": block.index,
            "function": block.function.name,
            "successors": [each.index for each in block.successors],
            "instructions": list(map(_instruction, block.instructions)),
        }
        for block in kernel.blocks
    ]
    names = {"kernel": kernel.name, "mangled": kernel.mangled, "arch": kernel.arch}
    return names | {"compiled_here": is_compiled, "blocks": blocks}


def recorded(reader: Reader, kernel_id: int) -> Listing:
    """A trace of machine code keeps its text, but no offsets, edges or live registers."""
    (names,) = reader.rows(
        "SELECT kernel, mangled FROM stored.kernels WHERE kernel_id = ?", [kernel_id]
    )
    rows = reader.rows("FROM stored.code WHERE kernel_id = ? ORDER BY pc", [kernel_id])
    blocks = [
        {
            "index": index,
            "function": demangle(function or ""),
            "successors": None,
            "instructions": [{key: row.get(key) for key in _KEYS} for row in own],
        }
        for (function, index), own in itertools.groupby(rows, lambda r: (r["function"], r["block"]))
    ]
    return names | {"arch": reader.manifest.arch, "compiled_here": False, "blocks": blocks}


def _instruction(each: Instruction) -> dict[str, Any]:
    code = each.pc, each.offset, each.opcode, each.text, each.live, general_registers(each)
    place = each.file, each.line, each.origin and each.origin.pc
    return dict(zip(_KEYS, code + place, strict=True))


def write(page: Page, kernel: Listing) -> None:
    blocks = kernel["blocks"]
    instructions = [each for block in blocks for each in block["instructions"]]
    most = max((each["live_registers"] or 0 for each in instructions), default=0)
    sizes = [
        kernel["arch"],
        counted(len(instructions), "instruction"),
        counted(len(blocks), "block"),
    ]
    sizes += [f"at most {counted(most, 'live register')}"] * bool(most)
    page.heading((kernel["kernel"], BOLD), ", ".join(filter(None, sizes)))
    has_offsets = any(each["offset"] is not None for each in instructions)
    titles = ("offset", "live") if has_offsets else ("pc", "")
    page.line((_row(*titles, "instruction", "source"), DIM))
    for index, (function, own) in enumerate(itertools.groupby(blocks, lambda b: b["function"])):
        if index:
            page.line((f"function {function}", BOLD))
        for block in own:
            page.line((_title(block), CYAN))
            for row in _rows(block):
                page.line(row)


def _title(block: dict[str, Any]) -> str:
    successors = ", ".join(map(str, block["successors"] or ()))
    return f"block {block['index']}" + (f" -> {successors}" if successors else "")


def _rows(block: dict[str, Any]) -> Iterator[str]:
    for each in block["instructions"]:
        at = str(each["pc"]) if each["offset"] is None else f"{each['offset']:#06x}"
        live = "" if each["live"] is None else str(each["live_registers"])
        file = f"{PurePath(each['file']).name}:" if each["file"] else "line "
        places = [f"{file}{each['line']}"] if each["line"] else []
        places += [f"PTX pc {each['ptx_pc']}"] * (each["ptx_pc"] is not None)
        yield _row(at, live, each["text"], ", ".join(places))


def _row(at: str, live: str, text: str, place: str) -> str:
    return f"{at:>8}  {live:>4}  {pad(text, _TEXT_WIDTH)}  {place}"
