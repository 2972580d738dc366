"""The view that explains each stored example of a wasteful access."""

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
        base, offset = _address(example)
        fields = bool(_MEMBER.search(sources.line(example["file"], example["line"]) or ""))
        if example["space"] == "global":
            # A copy of a whole structure shows no member in the source, only several offsets.
            neighbours = [abs(other - offset) for other in offsets[base]]
            fields |= any(0 < gap < _stride(example) <= _NEARBY for gap in neighbours)
            found = patterns.explain_global(example["addresses"], example["size"], fields=fields)
        else:
            atomic = example["opcode"].startswith(("atom", "red"))
            found = patterns.explain_shared(
                example["addresses"],
                example["size"],
                atomic=atomic,
                fields=fields,
                mean_ratio=example["mean_ratio"],
            )
        rows.append(example | found._asdict())
    return constant_rows(_COLUMNS, rows)


def _address(example: Row) -> tuple[object, int]:
    """An access's base register, in its kernel and function, and its constant offset."""
    found = _ADDRESS.search(example["text"])
    register, offset = found.groups("0") if found else (example["pc"], "0")
    return (example["kernel_id"], example["function"], register), int(offset)


def _stride(example: Row) -> int:
    active = [address for address in example["addresses"] if address is not None]
    return abs(active[1] - active[0]) if len(active) > 1 else 0
