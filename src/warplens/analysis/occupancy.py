"""How many of a kernel's threads fit on a multiprocessor, and findings about its resources."""

from collections.abc import Iterator
from typing import NamedTuple

from warplens import architectures, languages
from warplens.analysis import triton
from warplens.architectures import Architecture
from warplens.trace.columns import INTEGER, TEXT
from warplens.trace.reader import Reader, Row, constant_rows

LOW = 0.5
LEAST_BLOCKS = 64  # a smaller grid leaves multiprocessors empty, whatever its occupancy

_COLUMNS = {
    **dict.fromkeys(["kernel_id", "threads", "dynamic_shared_bytes", "line"], INTEGER),
    **dict.fromkeys(["kind", "file", "pattern", "advice"], TEXT),
    **dict.fromkeys(["actual", "ideal", "least_blocks"], INTEGER),
}


class Occupancy(NamedTuple):
    fraction: float
    """Of the multiprocessor's warps."""
    blocks: int
    limiter: str


def architecture_of(reader: Reader) -> Architecture | None:
    return architectures.ARCHITECTURES.get(reader.manifest.arch or "")


def occupancy(
    architecture: Architecture, threads: int, registers: int | None, shared_bytes: int
) -> Occupancy:
    found = architectures.occupancy(architecture, threads, registers, shared_bytes)
    limiter: str = found.limiter
    # With 32 blocks and 64 warps, blocks of one warp run out of blocks first.
    if limiter in ("blocks", "threads"):
        limiter = "block size" if found.fraction < 1 else "nothing"
    return Occupancy(found.fraction, found.blocks, limiter)


def limiter_in(language: languages.Language, limiter: str) -> str:
    return limiter.replace("block", language.block).replace("shared", language.shared)


def view(reader: Reader) -> str:
    """Spills and low occupancy, for each way in which one of the user's kernels was launched.

    A library's kernels are tuned to their resources, and a debug build's mean nothing.
    """
    architecture = architecture_of(reader)
    shapes = reader.rows("""
        FROM (
            SELECT kernel_id, block_x * block_y * block_z AS threads, dynamic_shared_bytes,
                max(grid_x * grid_y * grid_z) AS most_blocks
            FROM stored.launches WHERE profile IS NOT NULL GROUP BY ALL
        )
        JOIN stored.kernels USING (kernel_id) LEFT JOIN stored.resources USING (kernel_id)
        WHERE NOT library AND NOT debug""")
    rows = [shape | found for shape in shapes for found in _judge(shape, architecture)]
    in_triton = triton.kernels(reader) if rows else set()
    for row in rows:
        if row["kernel_id"] in in_triton:
            row["advice"] = triton.with_remedy(row["advice"], triton.RESOURCES[row["pattern"]])
    return constant_rows(_COLUMNS, [r for r in rows if r["most_blocks"] >= r["least_blocks"]])


def _judge(shape: Row, architecture: Architecture | None) -> Iterator[Row]:
    threads, registers = shape["threads"], shape["registers"]
    language = languages.named(shape["language"])
    thread, block = language.thread, language.block
    if stored := shape["spill_store_bytes"]:
        yield {
            "kind": "local_memory",
            "pattern": "spills",
            "advice": f"With {registers} registers a {thread}, ptxas stores {stored:,} bytes and "
            f"loads {shape['spill_load_bytes']:,}. Keep fewer values live at once, unroll less, "
            f"or {language.allow_registers}.",
            "actual": stored,
            "ideal": shape["spill_load_bytes"],
            "least_blocks": 1,
        }
    if architecture is None:
        return
    shared = shape["static_shared_bytes"] + shape["dynamic_shared_bytes"]
    _, blocks, limiter = occupancy(architecture, threads, registers, shared)
    share = blocks * threads / architecture.threads
    if blocks == 0 or share > LOW or (share == LOW and limiter != "block size"):
        return
    fit = f"an {architecture.name} multiprocessor holds {blocks} of them"
    they, members = f"{block.capitalize()}s", f"{threads} {thread}{'s' * (threads != 1)}"
    advice = {
        "block size": f"{they} have {members}, and {fit} at most. "
        f"Use {block}s of 128 or 256 {thread}s.",
        "shared memory": f"{they} of {members} take {shared:,} bytes of {language.shared} memory, "
        f"so {fit}. Use smaller tiles, or more {thread}s for each tile.",
        "registers": f"{they} of {members} take {registers} registers a {thread}, so {fit}. "
        f"Keep fewer values live at once, or {language.limit_registers}.",
    }
    wave = blocks * architecture.multiprocessors
    yield {
        "kind": "low_occupancy",
        "pattern": limiter if limiter in advice else "block size",
        "advice": advice.get(limiter, advice["block size"]),
        "actual": blocks * threads,
        "ideal": architecture.threads,
        "least_blocks": LEAST_BLOCKS if share < LOW else wave + 1,
    }
