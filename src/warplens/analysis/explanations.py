"""Explains each example warp, with the help of the source and of the accesses around it."""

import math
import re
from collections import Counter, defaultdict
from pathlib import PurePath

from warplens import languages
from warplens.analysis import banks, patterns, tiles, triton
from warplens.analysis.patterns import Clues, Explanation, Lanes
from warplens.analysis.sources import Sources
from warplens.ptx import matrices
from warplens.trace.columns import INTEGER, REAL, TEXT
from warplens.trace.reader import Reader, Row, constant_rows

_COLUMNS = {
    "example": INTEGER,
    "access": INTEGER,
    "space": TEXT,
    "pattern": TEXT,
    "advice": TEXT,
    "least_ratio": REAL,
}
_EXAMPLES = """
    FROM stored.examples
    JOIN internal.sites USING (kernel_id, access)
    JOIN (
        SELECT kernel_id, access,
            sum(merged_wavefronts) / greatest(sum(merged_ideal_wavefronts), 1) AS mean_ratio
        FROM stored.accesses GROUP BY ALL
    ) USING (kernel_id, access)"""
_MEMBER = re.compile(r"\]\s*\.\s*[A-Za-z_]|->")
_ROWS = re.compile(r"\]\s*\[")
_SUBSCRIPT = re.compile(r"\[([^\[\]]*)")
_FACTOR = re.compile(r"\b(\d)\s*\*|\*\s*(\d)\b")
_ADDRESS = re.compile(r"\[([^\]+]+)(?:\+(-?\d+))?\]")
_TREE_STRIDES = 3  # two may be those of two arrays
_FIRST_TO_COUNT_INCREMENTS = 80


def view(reader: Reader) -> str:
    if not reader.count("examples"):
        return constant_rows(_COLUMNS, [])
    examples = reader.rows(_EXAMPLES)
    sources = Sources(reader)
    arch = re.search(r"\d+", reader.manifest.arch or "")
    counts_increments = arch is None or int(arch[0]) >= _FIRST_TO_COUNT_INCREMENTS
    offsets: defaultdict[object, set[int]] = defaultdict(set)
    strides: defaultdict[object, set[int]] = defaultdict(set)
    for example in examples:
        example["stride"] = Lanes.of(example["addresses"]).step
        base, offset = _address(example)
        offsets[base].add(offset)
        strides[_line(example)].add(example["stride"])

    rows, in_triton = [], triton.kernels(reader)
    alike = Counter((_line(example), example["opcode"]) for example in examples)
    for example in examples:
        text = sources.line(example["file"], example["line"]) or ""
        base, offset = _address(example)
        factors = _FACTOR.findall(" ".join(_SUBSCRIPT.findall(text)))
        clues = Clues(
            atomic=_atomic(example, counts_increments),
            members=bool(_MEMBER.search(text)),
            rows=bool(_ROWS.search(text)),
            factors=frozenset(int(before or after) for before, after in factors),
            in_pieces=any(0 < abs(other - offset) < example["stride"] for other in offsets[base]),
            other_strides=len(strides[_line(example)]) >= _TREE_STRIDES,
            mean_ratio=example["mean_ratio"],
            language=languages.named(example["language"]),
        )
        found = _explain(example, clues)
        if example["kernel_id"] in in_triton:
            several = alike[_line(example), example["opcode"]] > 1 or ".v" in example["opcode"]
            found = triton.reword(found, example["space"], several_elements=several)
        rows.append(example | found._asdict())
    return constant_rows(_COLUMNS, rows)


def _explain(example: Row, clues: Clues) -> Explanation:
    is_shared, opcode = example["space"] == "shared", example["opcode"]
    # An asynchronous copy goes where its caller says, whichever library issues it.
    is_librarys = example["collective"] and not opcode.startswith("cp.async")
    if "mbarrier" in opcode or (is_librarys and (is_shared or clues.atomic)):
        return Explanation("library", "", math.inf)
    if matrices.moves_tile(opcode):
        return tiles.explain_tile(opcode, example["space"], example["addresses"])
    explain = banks.explain_shared if is_shared else patterns.explain_global
    found = explain(example["addresses"], example["size"], clues)
    if example["library"] or is_librarys:
        file = PurePath(example["called_file"] or example["file"]).name
        remedy = (
            "A transposing or vectorised algorithm (such as BLOCK_LOAD_WARP_TRANSPOSE) or a "
            "striped arrangement gives neighbouring lanes neighbouring elements."
            if file in ("block_load.cuh", "block_store.cuh", "warp_load.cuh", "warp_store.cuh")
            else "Only the data, the types or the algorithm that you give it can change that."
        )
        return found._replace(advice=f"This access is in a library's {file}. {remedy}")
    return found


def _atomic(example: Row, counts_increments: bool) -> str | None:
    mnemonic, *modifiers = example["opcode"].split(".")
    if mnemonic not in ("atom", "red"):
        return None
    if example["idiom"] == "increment" and counts_increments:
        return "increment"
    return "swap" if {"cas", "exch"} & set(modifiers) else "update"


def _address(example: Row) -> tuple[object, int]:
    """An access's base register, in its kernel and function, and its constant offset."""
    found = _ADDRESS.search(example["text"])
    register, offset = found.groups("0") if found else (example["pc"], "0")
    return (example["kernel_id"], example["function"], register), int(offset)


def _line(example: Row) -> object:
    return example["kernel_id"], example["space"], example["file"], example["line"] or example["pc"]
