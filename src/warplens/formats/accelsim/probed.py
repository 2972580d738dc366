"""Spells the records of probes in machine code as Accel-Sim's tracer would have written them."""

from __future__ import annotations

import functools
import itertools
import operator
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from warplens.formats.accelsim import addresses
from warplens.formats.accelsim.disguise import EXIT, MOST_SOURCES
from warplens.formats.accelsim.opcodes import LOCAL, SHARED
from warplens.formats.accelsim.profile import WINDOW_BYTES

if TYPE_CHECKING:
    from warplens.trace.reader import Reader

Row = dict[str, Any]
Warp = tuple[int, Iterable[str]]
"""How many lines it has, and those."""

WHOLE, ACCESSES = "instruction-trace", "memory-trace"
_LANES = 32
_MEMORY_MB = 512
_REGISTER = re.compile(r"(?<![\w.$])R(\d+|Z)\b")
_IMMEDIATE = re.compile(r" (-?0x[0-9a-f]+)(?=,|$)")

_LAUNCHES = f"""
    SELECT launch, bool_or(probe = '{WHOLE}') AS is_whole,
        min(value) FILTER (name = 'windows' AND label = '{SHARED}') AS {SHARED},
        min(value) FILTER (name = 'windows' AND label = '{LOCAL}') AS {LOCAL}
    FROM internal.probe_figures
    WHERE probe IN ('{WHOLE}', '{ACCESSES}') AND basis IS NULL AND launch IN (
        SELECT launch FROM stored.launches
        WHERE status = 'ok' AND kernel_id IN (SELECT kernel_id FROM stored.traced_code)
    )
    GROUP BY launch ORDER BY launch"""

# One field is enough for a line: an access's address, or else the guard. The tracer's
# post-processing leaves out the shared side of a copy.
_RECORDS = f"""
    WITH chosen AS NOT MATERIALIZED (
        SELECT block, warp, record, pc, mask, base, stride, listed
        FROM stored.probe_records JOIN (
            SELECT key, pc, (probe = '{WHOLE}' AND access IS NOT NULL)::BIGINT AS field
            FROM internal.probe_keys
            JOIN (SELECT key, kernel_id FROM stored.probe_keys) USING (key)
            JOIN (SELECT kernel_id, pc, access FROM stored.code) USING (kernel_id, pc)
            WHERE probe = '{{probe}}'
                AND NOT (opcode LIKE 'LDGSTS%' AND label IS NOT DISTINCT FROM 'write shared')
        ) USING (key, field)
        WHERE launch = {{launch}}
    )
    SELECT block, warp, total, pc, mask, base, stride, listed
    FROM chosen JOIN (SELECT block, warp, count(*) AS total FROM chosen GROUP BY ALL)
        USING (block, warp)
    ORDER BY block, warp, record"""


class Launch(NamedTuple):
    number: int
    is_whole: bool
    """Whether it has every instruction, or only the accesses."""
    windows: dict[str, int]


class Probed:
    """DuckDB puts the records in order, on disk if need be."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        reader.confine(_MEMORY_MB)
        self.launches = {
            row["launch"]: Launch(row["launch"], row["is_whole"], _windows(row))
            for row in reader.rows(_LAUNCHES)
        }

    def blocks(
        self, launch: Launch, code: dict[int, Row], blocks: int, threads: int
    ) -> Iterator[tuple[int, Iterator[Warp]]]:
        """All of the grid's. Each warp's lines must be used up before the next is asked for."""
        sql = _RECORDS.format(probe=WHOLE if launch.is_whole else ACCESSES, launch=launch.number)
        batches = (
            zip(*(column.tolist() for column in batch), strict=True)
            for batch in self._reader.batches(sql)
        )
        seen = itertools.groupby(
            itertools.chain.from_iterable(batches), operator.itemgetter(0, 1, 2)
        )
        spell, ahead = _Speller(code), next(seen, None)

        def warps(block: int) -> Iterator[Warp]:
            nonlocal ahead
            for warp, first in enumerate(range(0, threads, _LANES)):
                # Accel-Sim takes a warp to have ended only once its lanes have exited.
                ending = [spell.exit((1 << min(threads - first, _LANES)) - 1)]
                if not ahead or ahead[0][:2] != (block, warp):
                    yield 1, ending
                    continue
                (*_, count), records = ahead
                lines = (spell(*record[3:]) for record in records)
                yield (
                    (count, lines)
                    if launch.is_whole
                    else (count + 1, itertools.chain(lines, ending))
                )
                ahead = next(seen, None)

        return ((block, warps(block)) for block in range(blocks))


def _windows(row: Row) -> dict[str, int]:
    """Accel-Sim needs both. One that no lane reached goes beside the other, or where nothing is."""
    if not row["is_whole"]:
        return {SHARED: 0, LOCAL: 0}
    shared = row[SHARED] or (row[LOCAL] or 2 * WINDOW_BYTES) - WINDOW_BYTES
    return {SHARED: shared, LOCAL: row[LOCAL] or shared + WINDOW_BYTES}


class _Speller:
    def __init__(self, code: dict[int, Row]) -> None:
        self._code = code
        self._exit = max(code, key=lambda pc: (code[pc]["opcode"] == EXIT, pc))
        self._parts = functools.cache(self._split)

    def __call__(self, pc: int, active: int, base: int, stride: int, listed: bytes) -> str:
        before, fields, after = self._parts(pc)
        lanes = addresses.lanes_of(active)
        if self._code[pc]["access"] is None:
            return f"{before} {base + lanes[0] * stride:08x} {fields} {after} \n"
        values = _unpacked(lanes, base, stride, listed)
        if min(values) < 0:
            active = sum(1 << lane for lane, value in zip(lanes, values, strict=True) if value >= 0)
            values = [value for value in values if value >= 0]
        return f"{before} {active:08x} {fields} {addresses.compress(values, active)} {after} \n"

    def exit(self, lanes: int) -> str:
        return f"{self._parts(self._exit)[0]} {lanes:08x} 0 {EXIT} 0 0 0 \n"

    def _split(self, pc: int) -> tuple[str, str, str]:
        """The tracer names only general registers, the first of a wide one, and RZ as R255."""
        row = self._code[pc]
        sources = [int(each.replace("Z", "255")) for each in _REGISTER.findall(row["text"])]
        results = [sources.pop(0)] if sources and sources[0] in row["writes"] else []
        fields = *_listed(results), row["opcode"], *_listed(sources[:MOST_SOURCES])
        *_, immediate = "0", *_IMMEDIATE.findall(row["text"])
        signed = (int(immediate, 16) + 2**31) % 2**32 - 2**31
        start = f"{row['line'] or 0} {row['address']:04x}"
        return start, f"{' '.join(fields)} {row['size'] or 0}", str(signed)


def _listed(registers: list[int]) -> list[str]:
    return [str(len(registers)), *(f"R{register}" for register in registers)]


def _unpacked(lanes: tuple[int, ...], base: int, stride: int, listed: bytes) -> list[int]:
    if not listed:
        return [base + lane * stride for lane in lanes]
    width = len(listed) // len(lanes)
    return [
        base ^ int.from_bytes(listed[start : start + width], signed=width == 8)
        for start in range(0, len(listed), width)
    ]
