"""The kernels that have code to show, and their instructions."""

from typing import NamedTuple

from warplens.trace.reader import Reader
from warplens.view.web import naming
from warplens.view.web.scene import kept

Place = tuple[str, int]
"""A file and a line. A trace of SASS numbers lines but names no file, which is then empty."""


class Scope(NamedTuple):
    """What figures are summed over: a kernel's launches, or one of them."""

    ids: tuple[int, ...]
    """Each process or module that loads a kernel gives the same code an id of its own."""
    launch: int | None = None


class Kernel(NamedTuple):
    kernel: str
    name: str
    """Its short name."""
    ids: tuple[int, ...]
    level: str
    file: str | None
    launches: int
    first_launch: int | None
    is_variant: bool
    """An earlier kernel has the same name and other code, so only a launch tells them apart."""


class Instruction(NamedTuple):
    pc: int
    opcode: str
    text: str
    function: str
    place: Place | None
    near: Place | None
    """Where its findings are filed, if it has no place."""
    inlined: Place | None
    """Its own place in a library that was inlined."""


class Code:
    def __init__(self, instructions: list[Instruction]) -> None:
        self.instructions = instructions
        """By pc."""
        self.lines: dict[Place, list[int]] = {}
        """The pcs of each line."""
        self.filed: dict[Place | None, list[int]] = {}
        """The pcs whose findings are at each line: its own, and those nearby that have none."""
        for each in instructions:
            self.filed.setdefault(each.place or each.near, []).append(each.pc)
            if each.place:
                self.lines.setdefault(each.place, []).append(each.pc)
        self.files = list(dict.fromkeys(place[0] for place in self.filed if place))


# Kernels of one name may differ in code, if they are static or were built in two ways.
_KERNELS = """
    SELECT kernel, list(kernel_id ORDER BY kernel_id) AS ids, any_value(level) AS level,
        any_value(file) AS file, coalesce(sum(launches), 0)::BIGINT AS launches,
        min(first_launch) AS first_launch,
        row_number() OVER (PARTITION BY kernel ORDER BY min(first_launch)) > 1 AS is_variant
    FROM stored.kernels
    JOIN (
        SELECT kernel_id, bit_xor(hash(pc, text, file, line)) AS fingerprint
        FROM stored.code GROUP BY ALL
    ) USING (kernel_id)
    LEFT JOIN (
        SELECT kernel_id, count(*) AS launches, min(launch) AS first_launch
        FROM stored.launches GROUP BY ALL
    ) USING (kernel_id)
    WHERE launches > 0 OR kernel_id IN (
        SELECT kernel_id FROM stored.ptx_lines
        SEMI JOIN stored.line_statistics USING (ptx_file, ptx_line))
    GROUP BY kernel, fingerprint ORDER BY min(first_launch) NULLS LAST, min(kernel_id)"""
_INSTRUCTIONS = """
    SELECT pc, opcode, text, function, coalesce(file, '') AS file, line,
        coalesce(near_file, file, '') AS near_file, near_line, inner_file, inner_line
    FROM stored.code WHERE kernel_id = ? ORDER BY pc"""


@kept
def kernels(reader: Reader) -> list[Kernel]:
    """In order of first launch."""
    rows = reader.rows(_KERNELS) if reader.count("code") else []
    names = naming.kernels(reader) if rows else {}
    return [Kernel(ids=tuple(row.pop("ids")), name=names[row["kernel"]], **row) for row in rows]


@kept
def kernel_of_launch(reader: Reader, launch: int) -> Kernel | None:
    rows = reader.rows("SELECT kernel_id FROM stored.launches WHERE launch = ?", [launch])
    return next((k for row in rows for k in kernels(reader) if row["kernel_id"] in k.ids), None)


@kept
def launches_of(reader: Reader, ids: tuple[int, ...], most: int) -> list[int]:
    sql = "SELECT launch FROM stored.launches WHERE kernel_id IN ? ORDER BY launch LIMIT ?"
    return [row["launch"] for row in reader.rows(sql, [list(ids), most])]


@kept
def code_of(reader: Reader, kernel_id: int) -> Code:
    instructions = []
    for row in reader.rows(_INSTRUCTIONS, [kernel_id]):
        place, near, inlined = (
            (row[f"{prefix}file"], row[f"{prefix}line"]) if row[f"{prefix}line"] else None
            for prefix in ("", "near_", "inner_")
        )
        own = row["pc"], row["opcode"], row["text"], row["function"]
        instructions.append(Instruction(*own, place, near, None if inlined == place else inlined))
    return Code(instructions)


@kept
def has_whole_ptx(reader: Reader, kernel: Kernel) -> bool:
    """An imported trace has only instructions, which ptxas cannot compile."""
    return bool(reader.rows("SELECT 1 FROM stored.assembly WHERE kernel_id = ?", [kernel.ids[0]]))


@kept
def owners(reader: Reader, file: str) -> dict[int, Kernel]:
    """For each line of a file that has code, the first kernel that holds it."""
    by_id = {kernel.ids[0]: kernel for kernel in kernels(reader)}
    rows = reader.rows(
        """SELECT line, min(kernel_id) AS kernel_id FROM stored.code
        WHERE file = ? AND line IS NOT NULL AND kernel_id IN ? GROUP BY line""",
        [file, list(by_id)],
    )
    return {row["line"]: by_id[row["kernel_id"]] for row in rows}
