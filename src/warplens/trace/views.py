"""The SQL views over a trace's stored tables. Those in the schema `internal` may change."""

from collections.abc import Sequence

from warplens.trace import cycle_views, model_views, probe_views, task_views
from warplens.trace.schema import ACCESS_COUNTERS, BLOCK_COUNTERS, SHAPE

# How a basic block's counts are shared among the `size` instructions of some part of it,
# of which `branches` (0 or 1) close the block.
_FROM_BLOCKS = {
    "warp_instructions": "executions * size",
    "thread_instructions": "lanes * size",
    "branches": "executions * branches",
    "divergent_branches": "divergences * branches",
    "idle_lanes": "idle_lanes * branches",
}
COUNTERS = (*_FROM_BLOCKS, *ACCESS_COUNTERS)
# A trace of SASS does not say where lanes rejoin.
_OF_LAUNCHES = ", ".join(COUNTERS).replace(
    "idle_lanes", "if(level = 'sass', NULL, idle_lanes) AS idle_lanes"
)
_OF_INSTRUCTIONS = ", ".join(f"coalesce({v}, 0) AS {k}" for k, v in _FROM_BLOCKS.items()).replace(
    "idle_lanes * branches, 0", "idle_lanes * branches, if(level = 'sass', NULL, 0)"
)


def sums(counters: tuple[str, ...] = COUNTERS, times: str = "1") -> str:
    return ", ".join(f"sum({name} * {times})::BIGINT AS {name}" for name in counters)


def _by_profile(*keys: str) -> str:
    """Each profile's counters, for all code with like `keys`, whether it ran or not."""
    return _expanded("stored.profiles", "stored.blocks", "stored.accesses", ["profile"], keys)


def _by_kernel(*keys: str) -> str:
    """Like `_by_profile`, over all launches. Summing comes first, so memory stays small."""
    weights = "SELECT profile, count(*) AS launches FROM stored.launches GROUP BY ALL"
    blocks, accesses = (
        f"""(SELECT kernel_id, {key}, {sums(counters, "launches")}
            FROM {table} JOIN ({weights}) USING (profile) GROUP BY ALL)"""
        for table, key, counters in [
            ("stored.blocks", "block", BLOCK_COUNTERS),
            ("stored.accesses", "access", ACCESS_COUNTERS),
        ]
    )
    return _expanded("(SELECT DISTINCT kernel_id FROM stored.profiles)", blocks, accesses, [], keys)


def _expanded(units: str, blocks: str, accesses: str, by: list[str], keys: Sequence[str]) -> str:
    code_key, key = ", ".join(["kernel_id", *keys]), ", ".join([*by, "kernel_id", *keys])
    return f"""
        SELECT {key},
            {", ".join(f"coalesce(sum({name}), 0)::BIGINT AS {name}" for name in COUNTERS)}
        FROM (
            SELECT {key}, {", ".join(f"{v} AS {k}" for k, v in _FROM_BLOCKS.items())}
            FROM {units}
            JOIN (
                SELECT {code_key}, block, count(*) AS size, count(branch) AS branches
                FROM stored.code GROUP BY ALL
            ) USING (kernel_id)
            LEFT JOIN {blocks} USING ({", ".join([*by, "kernel_id", "block"])})
            UNION ALL BY NAME
            SELECT {key}, {", ".join(ACCESS_COUNTERS)}
            FROM {accesses} JOIN stored.code USING (kernel_id, access)
        )
        GROUP BY ALL"""


VIEWS = {
    "internal.profile_totals": _by_profile(),
    "internal.profile_lines": _by_profile("file", "line"),
    "internal.kernel_totals": _by_kernel(),
    "internal.kernel_lines": _by_kernel("file", "line"),
    "internal.probed_launches": """
        SELECT launch FROM stored.gpu_launches WHERE probed
        UNION ALL SELECT launch FROM stored.probe_launches WHERE tally IS NOT NULL""",
    "launches": f"""
        SELECT launch, kernel, process, device, stream, {", ".join(SHAPE)}, duration_ns,
            coalesce(modelled_cycles, cycles) AS cycles,
            {_OF_LAUNCHES}, flops, static_shared_bytes, dynamic_shared_bytes,
            registers, spill_store_bytes, spill_load_bytes, status, mangled,
            coalesce(checked, false) AS checked,
            launch IN (FROM internal.probed_launches) AS probed,
            {model_views.LAUNCH_COLUMNS}
        FROM stored.launches
        JOIN stored.kernels USING (kernel_id)
        LEFT JOIN internal.timings USING (launch)
        LEFT JOIN stored.resources USING (kernel_id)
        LEFT JOIN stored.profiles USING (profile, kernel_id)
        LEFT JOIN internal.profile_totals USING (profile, kernel_id)
        ORDER BY launch""",
    "lines": f"""
        SELECT launch, kernel, counted.file, counted.line, {_OF_LAUNCHES}
        FROM stored.launches
        JOIN stored.kernels USING (kernel_id)
        JOIN internal.profile_lines counted USING (profile, kernel_id)
        UNION ALL BY NAME
        SELECT launch, kernel, file, line, {sums(cycle_views.LOGGED_COUNTERS)}
        FROM internal.logged_instructions GROUP BY ALL""",
    "instructions": f"""
        SELECT launch, kernel, level, pc, opcode, text, file, line,
            {_OF_INSTRUCTIONS},
            {", ".join(f"coalesce({name}, 0) AS {name}" for name in ACCESS_COUNTERS)},
            inner_file, inner_line, function
        FROM (FROM stored.launches WHERE profile IS NOT NULL)
        JOIN (SELECT kernel_id, kernel, level FROM stored.kernels) USING (kernel_id)
        JOIN (
            SELECT *, 1 AS size, (branch IS NOT NULL)::BIGINT AS branches FROM stored.code
        ) USING (kernel_id)
        LEFT JOIN stored.blocks USING (profile, kernel_id, block)
        LEFT JOIN stored.accesses USING (profile, kernel_id, access)
        UNION ALL BY NAME FROM internal.logged_instructions""",
    "traffic": """
        SELECT launch, kernel, traffic.* EXCLUDE (footprint)
        FROM stored.traffic
        JOIN stored.launches USING (footprint)
        JOIN stored.kernels USING (kernel_id)""",
    "sources": "FROM stored.sources",
    **probe_views.VIEWS,
    **model_views.VIEWS,
    **cycle_views.VIEWS,
    **task_views.VIEWS,
}

# Joins scramble rows. These views are sorted, unless the trace is so large that it would be slow.
ORDERS = {
    "main.lines": "launch, file, line",
    "main.instructions": "launch, pc",
    "main.traffic": "launch, allocation",
    **model_views.ORDERS,
    "main.activities": "id",
    "main.probe_launches": "launch, probe",
    "main.probe_counters": "launch, probe, name, pc, site, label, block, warp, thread, bin",
    "main.probe_ratios": "launch, probe, name",
    "main.global_mem": "launch, slot",
    "main.probe_records": "launch, probe, name, record",
    "main.probe_lanes": "launch, probe, name, record, field, lane",
}
SORTED_BY_SIZE_OF = {
    **dict.fromkeys(["main.probe_counters", "main.global_mem"], "probe_values"),
    **dict.fromkeys(["main.probe_records", "main.probe_lanes"], "probe_records"),
    "main.activities": "strands",
}
