"""The SQL views of what the cycle model found."""

from warplens.trace.cycle_schema import MEMORY_COUNTS

LAUNCH_COLUMNS = ", ".join(
    ["gpu", "modelled_ns", "estimated", "occupancy", "slots", "issued_slots", *MEMORY_COUNTS]
)
"""What `internal.timings` adds to the view `launches`."""

_KERNEL_OF_LAUNCH = """(
    SELECT launch, kernel_id, kernel FROM stored.launches JOIN stored.kernels USING (kernel_id)
)"""

VIEWS = {
    "internal.timings": """
        SELECT * EXCLUDE (cycles), cycles AS modelled_cycles,
            (SELECT any_value(gpu) FROM stored.gpus) AS gpu
        FROM stored.timings""",
    "internal.faults": f"""
        FROM stored.findings WHERE defect IS NULL
        UNION ALL BY NAME
        SELECT launch, 'not_profiled' AS kind, kernel, message, 1::BIGINT AS occurrences
        FROM stored.unreplayed JOIN {_KERNEL_OF_LAUNCH} USING (launch)""",
    "gpus": "FROM stored.gpus",
    "stalls": f"""
        SELECT launch, kernel, waiting.file, waiting.line, reason, cause.file AS cause_file,
            cause.line AS cause_line, sum(cycles)::BIGINT AS cycles
        FROM stored.stalls
        JOIN {_KERNEL_OF_LAUNCH} own USING (launch)
        LEFT JOIN stored.code waiting
            ON waiting.kernel_id = own.kernel_id AND waiting.pc = stalls.pc
        LEFT JOIN stored.code cause ON cause.kernel_id = own.kernel_id AND cause.pc = cause_pc
        GROUP BY ALL""",
    "utilization": f"""
        SELECT launch, kernel, resource, mean, busiest
        FROM stored.utilization JOIN {_KERNEL_OF_LAUNCH} USING (launch)""",
    "sweep": "FROM stored.sweep",
}

ORDERS = {
    "main.stalls": "launch, file, line, reason, cause_file, cause_line",
    "main.utilization": "launch, resource",
}
