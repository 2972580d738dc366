"""All that a trace says about each kernel, in the types that JSON has."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from warplens import toolkit
from warplens.analysis import checking, imported, modelled, occupancy, probes, summary, tasks
from warplens.analysis.rules import SLOTS_PER_TRANSFER
from warplens.analysis.sources import Sources
from warplens.errors import WarplensError
from warplens.trace.reader import Reader, Row
from warplens.trace.schema import SHAPE
from warplens.trace.views import sums

_MOST_ASSEMBLED = 100  # kernels, as ptxas takes up to seconds for each
MOST_SHAPES = 8
MOST_ALLOCATIONS = 16
HOTTEST_LINES = 8

_RESOURCES = ("registers", "stack_bytes", "spill_store_bytes", "spill_load_bytes")
# These move bytes, but are no global requests.
_TEXTURES = r"^(tex|tld4|suld|sust|sured)\."
_TENSOR_COPIES = r"^cp\..*\.bulk\.tensor\."


def report(reader: Reader, only: re.Pattern[str] | None = None) -> dict[str, Any]:
    """With `only`, kernels, findings and probes are those of the kernels whose name has a match."""
    chosen, findings, probed = (
        summary.kernels(reader),
        summary.findings(reader),
        probes.probes(reader),
    )
    if only:
        every, chosen = chosen, summary.matching(chosen, only)
        if not chosen:
            raise WarplensError(summary.why_none_match(every, only.pattern))
        names = {kernel["kernel"] for kernel in chosen}
        findings = [row for row in findings if row["kernel"] in names]
        for probe in probed:
            probe["kernels"] = [run for run in probe["kernels"] if run["kernel"] in names]
    shapes = _shapes(reader, {kernel["kernel"] for kernel in chosen[:_MOST_ASSEMBLED]})
    traffic, by_line = _traffic(reader), lines(reader)
    flops = _by_kernel(
        reader.rows("""
            SELECT kernel, sum(flops)::BIGINT AS flops
            FROM stored.launches JOIN stored.kernels USING (kernel_id)
            JOIN stored.profiles USING (profile) GROUP BY ALL""")
    )
    textures, tensor_copies = _executions(reader, _TEXTURES), _executions(reader, _TENSOR_COPIES)
    kernels, stalled = [], modelled.stalled_lines(reader, HOTTEST_LINES)
    for kernel in chosen:
        name, moved = kernel["kernel"], kernel["global_bytes"]
        operations = flops[name][0]["flops"] if flops[name] else None
        ran = [line for line in by_line[name] if line["warp_instructions"]]
        if kernel["model"]:
            kernel["model"]["stalled_lines"] = stalled[name]
        kernels.append(
            kernel
            | {
                "flops": operations,
                "flops_per_byte": operations / moved if moved and operations is not None else None,
                "texture_accesses": textures.get(name, 0) if ran else None,
                "tensor_copies": tensor_copies.get(name, 0) if ran else None,
                "shapes": shapes[name],
                "traffic": traffic[name],
                "hottest_lines": sorted(ran, key=lambda line: -line["cost"])[:HOTTEST_LINES],
            }
        )
    about = reader.manifest
    source = imported.overview(reader) if reader.count("imports") else None
    level = "SASS" if any(kernel["level"] == "sass" for kernel in kernels) else "PTX"
    return {
        "command": about.command,
        "arch": about.arch,
        "gpu": about.gpu,
        "complete": about.complete,
        "exit_status": about.exit_status,
        "origin": f"imported from {source['format']}" if source else f"counted on {level}",
        "imported": source,
        "kernels": kernels,
        "findings": findings,
        "check": None if only else checking.overview(reader),  # its verdict is on all kernels
        "shuffle": about.shuffle,
        "probes": probed,
        "tasks": tasks.overview_of(reader),
    }


def lines(reader: Reader) -> defaultdict[str, list[Row]]:
    """Each kernel's lines, summed over its launches."""
    sources = Sources(reader)
    rows = reader.rows(f"""
        SELECT kernel, if(counted.line IS NULL, NULL, counted.file) AS file, counted.line,
            {sums()}
        FROM internal.kernel_lines counted JOIN stored.kernels USING (kernel_id)
        GROUP BY ALL ORDER BY 2, 3""")
    return _by_kernel(
        row | {"cost": cost(row), "source": sources.line(row["file"], row["line"])} for row in rows
    )


def cost(counters: Row) -> int:
    """The issue slots that some code takes, waste included."""
    transfers = counters["merged_sectors"] + counters["merged_wavefronts"]
    transfers += counters["local_bytes"] // 32
    return int(counters["warp_instructions"] + transfers * SLOTS_PER_TRANSFER)


def _executions(reader: Reader, opcodes: str) -> dict[str, int]:
    """How often each kernel's warps ran the opcodes that match."""
    rows = reader.rows(f"""
        SELECT kernel, sum(executions * launches)::BIGINT AS accesses
        FROM (FROM stored.code WHERE regexp_matches(opcode, '{opcodes}'))
        JOIN stored.blocks USING (kernel_id, block)
        JOIN (SELECT profile, count(*) AS launches FROM stored.launches GROUP BY 1) USING (profile)
        JOIN stored.kernels USING (kernel_id) GROUP BY ALL""")
    return {row["kernel"]: row["accesses"] for row in rows}


def _shapes(reader: Reader, worth_assembling: set[str]) -> defaultdict[str, list[Row]]:
    """The commonest ways in which each kernel was launched, and its resources in each."""
    shapes = f"""
        SELECT kernel, any_value(kernel_id) AS kernel_id, any_value(mangled) AS mangled,
            {", ".join(SHAPE)}, static_shared_bytes + dynamic_shared_bytes AS shared_bytes,
            {", ".join(_RESOURCES)}, count(*) AS launches, min(launch) AS first_launch
        FROM stored.launches JOIN stored.kernels USING (kernel_id)
        LEFT JOIN stored.resources USING (kernel_id)
        GROUP BY ALL"""
    rows = _top(reader, shapes, "launches DESC, first_launch", MOST_SHAPES)
    missing = {
        row["kernel_id"]: row["mangled"]
        for row in rows
        if row["registers"] is None and row["kernel"] in worth_assembling
    }
    assembled = _assemble(reader, missing)
    architecture = occupancy.architecture_of(reader)
    for row in rows:
        row |= assembled.get(row.pop("kernel_id"), {})
        row["grid"] = [row.pop(name) for name in SHAPE[:3]]
        row["block"] = x, y, z = [row.pop(name) for name in SHAPE[3:]]
        row |= {"occupancy": None, "blocks_per_multiprocessor": None, "limited_by": None}
        if architecture and row["shared_bytes"] is not None and x * y * z:
            fit = occupancy.occupancy(
                architecture, x * y * z, row["registers"], row["shared_bytes"]
            )
            row["occupancy"], row["blocks_per_multiprocessor"], row["limited_by"] = fit
        del row["mangled"]
    return _by_kernel(rows)


def _assemble(reader: Reader, kernels: dict[int, str]) -> dict[int, Row]:
    """Ask ptxas about kernels that the run did not wait for."""
    arch = reader.manifest.arch
    if not kernels or arch is None or toolkit.find("ptxas") is None:
        return {}
    texts = reader.rows("FROM stored.assembly WHERE list_contains(?, kernel_id)", [list(kernels)])
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = pool.map(
            lambda row: toolkit.resources(row["text"], kernels[row["kernel_id"]], arch), texts
        )
        return {
            row["kernel_id"]: {name: getattr(resources, name) for name in _RESOURCES}
            for row, resources in zip(texts, found, strict=True)
            if resources
        }


def _traffic(reader: Reader) -> defaultdict[str, list[Row]]:
    totals = f"""
        SELECT kernel, allocation, name, origin, kind, size,
            {sums(("bytes_read", "bytes_written", "sectors"))}
        FROM main.traffic GROUP BY ALL"""
    return _by_kernel(_top(reader, totals, "sectors DESC, allocation", MOST_ALLOCATIONS))


def _top(reader: Reader, sql: str, order: str, most: int) -> list[Row]:
    """The first rows of each kernel."""
    rank = f"row_number() OVER (PARTITION BY kernel ORDER BY {order})"
    return reader.rows(f"FROM ({sql}) QUALIFY {rank} <= {most} ORDER BY {order}")


def _by_kernel(rows: Iterable[Row]) -> defaultdict[str, list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.pop("kernel")].append(row)
    return grouped
