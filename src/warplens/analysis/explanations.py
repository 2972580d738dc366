"""Views that take a look at example warps and at the source, which SQL cannot."""

import re
from collections import defaultdict

from warplens.analysis import patterns
from warplens.analysis.sources import Sources
from warplens.trace.reader import Reader, Row, constant_rows
from warplens.trace.schema import INTEGER, REAL, TEXT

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
    JOIN stored.code USING (kernel_id, access)
    JOIN (
        SELECT kernel_id, access,
            sum(merged_wavefronts) / greatest(sum(merged_ideal_wavefronts), 1) AS mean_ratio
        FROM stored.accesses GROUP BY ALL
    ) USING (kernel_id, access)"""
_DIVERGED = """
    SELECT kernel_id, file, line, count(*) FILTER (bounded) AS bounds
    FROM stored.code
    LEFT JOIN (
        SELECT DISTINCT kernel_id, block, true AS diverged FROM stored.blocks WHERE divergences > 0
    ) USING (kernel_id, block)
    WHERE branch IS NOT NULL GROUP BY ALL HAVING bool_or(diverged)"""
_MATHEMATICS = re.compile(
    r"\b(a?(sin|cos|tan)|r?(sq|cb)rt|exp|log|pow|erf|[lt]gamma|fmod|remainder|hypot|normcdf)\w*\("
)
_CONTROL = re.compile(r"\b(if|else|for|while|switch|case)\b|\?|&&|\|\|")
_MEMBER = re.compile(r"\]\s*\.\s*[A-Za-z_]|->")
_ADDRESS = re.compile(r"\[([^\]+]+)(?:\+(-?\d+))?\]")
_NEARBY = 64  # bytes between two fields, at the most


def view(reader: Reader) -> str:
    if not reader.count("examples"):
        return constant_rows(_COLUMNS, [])
    examples = reader.rows(_EXAMPLES)
    sources = Sources(reader)
    offsets: defaultdict[object, set[int]] = defaultdict(set)
    for example in examples:
        base, offset = _address(example)
        offsets[base].add(offset)

    rows = []
    for example in examples:
        addresses, size = example["addresses"], example["size"]
        atomic = example["opcode"].startswith(("atom", "red"))
        fields = bool(_MEMBER.search(sources.line(example["file"], example["line"]) or ""))
        if example["space"] == "global":
            # A copy of a whole structure shows no member in the source, only several offsets.
            base, offset = _address(example)
            gaps = (abs(other - offset) for other in offsets[base])
            fields |= any(0 < gap < _stride(example) <= _NEARBY for gap in gaps)
            found = patterns.explain_global(addresses, size, atomic=atomic, fields=fields)
        else:
            found = patterns.explain_shared(
                addresses, size, atomic=atomic, fields=fields, mean_ratio=example["mean_ratio"]
            )
        rows.append(example | found._asdict())
    return constant_rows(_COLUMNS, rows)


def mathematical_lines(reader: Reader) -> str:
    """Lines whose branches, bounds checks apart, are inside `sin` or its kin."""
    sources, rows = Sources(reader), []
    for row in reader.rows(_DIVERGED):
        text = (sources.line(row["file"], row["line"]) or "").partition("//")[0]
        if _MATHEMATICS.search(text) and len(_CONTROL.findall(text)) <= row["bounds"]:
            rows.append(row)
    return constant_rows({"kernel_id": INTEGER, "file": TEXT, "line": INTEGER}, rows)


def _address(example: Row) -> tuple[object, int]:
    """An access's base register, in its kernel and function, and its constant offset."""
    found = _ADDRESS.search(example["text"])
    register, offset = found.groups("0") if found else (example["pc"], "0")
    return (example["kernel_id"], example["function"], register), int(offset)


def _stride(example: Row) -> int:
    active = [address for address in example["addresses"] if address is not None]
    return abs(active[1] - active[0]) if len(active) > 1 else 0
