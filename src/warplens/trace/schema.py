"""The tables that a trace stores.

Releases add tables and columns, and never change or remove one. What a trace lacks reads as
empty or null.
"""

from warplens.trace import cycle_schema, task_schema
from warplens.trace.columns import BYTES, FLAG, INTEGER, INTEGERS, REAL, TEXT

FORMAT = 1
"""Raised only by a change that would make an older release misread a trace."""

# The engine's arrays have their columns in the order of these two.
BLOCK_COUNTERS = (
    "executions",  # by a warp with an active lane
    "lanes",  # the active lanes of those executions
    "divergences",  # executions whose closing branch parted the lanes
    "idle_lanes",  # lane-instructions lost between that branch and the point where they rejoin
)

# `merged` figures count adjacent accesses as the one wide access that ptxas makes of them:
# the first of such a group carries its whole cost, the others none.
ACCESS_COUNTERS = (
    "global_requests",
    "global_bytes",
    "global_sectors",
    "ideal_sectors",
    "merged_sectors",
    "merged_ideal_sectors",
    "shared_requests",
    "shared_bytes",
    "shared_wavefronts",
    "ideal_wavefronts",
    "merged_wavefronts",
    "merged_ideal_wavefronts",
    "local_requests",
    "local_bytes",
)
WARNINGS = ("same_value", "leak")
"""The kinds of `DEFECTS` that do not fail a run."""
DEFECTS = ("race", "uninitialized", "barrier", *WARNINGS)
"""The kinds of finding that checking gives."""
SHAPE = ("grid_x", "grid_y", "grid_z", "block_x", "block_y", "block_z")

TABLES: dict[str, dict[str, str]] = {
    "kernels": {
        "kernel_id": INTEGER,
        "kernel": TEXT,
        "mangled": TEXT,
        "level": TEXT,
        "file": TEXT,
        "line": INTEGER,
        "library": FLAG,  # a library defines it
        "debug": FLAG,
        "may_wait": FLAG,  # it branches on what other threads write meanwhile
        "static_shared_bytes": INTEGER,
        "local_array_bytes": INTEGER,  # for each thread, in the PTX
        "language": TEXT,  # cuda or opencl
    },
    "assembly": {"kernel_id": INTEGER, "text": TEXT},
    "sources": {"file": TEXT, "text": TEXT},
    "resources": {
        "kernel_id": INTEGER,
        "registers": INTEGER,
        "stack_bytes": INTEGER,
        "spill_store_bytes": INTEGER,
        "spill_load_bytes": INTEGER,
    },
    "code": {
        "kernel_id": INTEGER,
        "pc": INTEGER,
        "function": TEXT,
        "block": INTEGER,
        "access": INTEGER,
        "opcode": TEXT,
        "text": TEXT,
        "file": TEXT,
        "line": INTEGER,
        "library": FLAG,  # `file` is a library's
        "inner_file": TEXT,
        "inner_line": INTEGER,
        "branch": TEXT,  # jump, guard, fork or loop; null for other instructions
        "bounded": FLAG,  # the branch tests the thread's index against a bound
        "guarded_block": INTEGER,  # the first block that a guard skips
        "rejoin_block": INTEGER,  # null at the function's end
        "meeting_block": INTEGER,  # where a branch's sides run into the same code, before that
        "idiom": TEXT,  # increment, retry or parameter
        "near_file": TEXT,  # where `line` is null, the nearest place that has one
        "near_line": INTEGER,
        "caller_file": TEXT,  # the user's outermost line, if a function was inlined there
        "caller_line": INTEGER,
        "called_file": TEXT,  # of the library function that `line` calls
    },
    "launches": {
        "launch": INTEGER,
        "kernel_id": INTEGER,
        "profile": INTEGER,  # null if nothing was counted
        "footprint": INTEGER,
        "process": INTEGER,
        "device": TEXT,
        "stream": INTEGER,
        **dict.fromkeys(SHAPE, INTEGER),
        "dynamic_shared_bytes": INTEGER,
        "duration_ns": INTEGER,
        "cycles": INTEGER,
        "status": TEXT,
        "checked": FLAG,  # its defects are among the findings
    },
    # When the program asked a GPU for each launch that warplens saw, by CLOCK_MONOTONIC.
    "gpu_launches": {
        "launch": INTEGER,
        "gpu": INTEGER,
        "thread": INTEGER,
        "begin_ns": INTEGER,
        "end_ns": INTEGER,
        "probed": FLAG,
    },
    # A profile is one set of counts. Launches that count alike, as in a loop, share it.
    "profiles": {"profile": INTEGER, "kernel_id": INTEGER, "flops": INTEGER},
    "blocks": {
        "profile": INTEGER,
        "kernel_id": INTEGER,
        "block": INTEGER,
        **dict.fromkeys(BLOCK_COUNTERS, INTEGER),
    },
    "accesses": {
        "profile": INTEGER,
        "kernel_id": INTEGER,
        "access": INTEGER,
        **dict.fromkeys(ACCESS_COUNTERS, INTEGER),
    },
    "examples": {
        "example": INTEGER,
        "kernel_id": INTEGER,
        "access": INTEGER,
        "space": TEXT,
        "size": INTEGER,
        "addresses": INTEGERS,
    },
    "profile_examples": {"profile": INTEGER, "example": INTEGER},
    # One request of each access that, in some launch, wasted nothing.
    "clean_examples": {
        "kernel_id": INTEGER,
        "access": INTEGER,
        "space": TEXT,
        "size": INTEGER,
        "addresses": INTEGERS,
    },
    # A footprint is one launch's traffic by allocation, shared in the same way.
    "traffic": {
        "footprint": INTEGER,
        "allocation": INTEGER,
        "name": TEXT,
        "origin": TEXT,
        "kind": TEXT,
        "size": INTEGER,
        "bytes_read": INTEGER,
        "bytes_written": INTEGER,
        "sectors": INTEGER,
    },
    "findings": {
        "launch": INTEGER,
        "kind": TEXT,
        "kernel": TEXT,
        "file": TEXT,
        "line": INTEGER,
        "message": TEXT,
        "occurrences": INTEGER,
        "pc": INTEGER,  # the instruction that faulted
        "defect": INTEGER,  # shared by the rows of all launches that show it; null for a fault
        "other_file": TEXT,
        "other_line": INTEGER,
        "other_pc": INTEGER,
        "suppression": INTEGER,
    },
    "suppressions": {
        "suppression": INTEGER,
        "file": TEXT,
        "line": INTEGER,
        "entry": TEXT,
        "reason": TEXT,
    },
    "leak_checks": {"process": INTEGER},  # those that ran to their end, and were examined
    "activities": {
        "id": INTEGER,
        "process": INTEGER,
        "track": TEXT,
        "kind": TEXT,
        "name": TEXT,
        "launch": INTEGER,
        "begin_ns": INTEGER,
        "end_ns": INTEGER,
        "origin": TEXT,
        "thread": INTEGER,
        "call_site": TEXT,
        "bytes": INTEGER,  # of a copy
        "direction": TEXT,  # such as host_to_device, or fill
        "work_ns": INTEGER,  # where that is not its duration, as for a call that waits
        "task": INTEGER,  # that makes the call, or asked for the kernel or copy
        "region": INTEGER,
        "flag": TEXT,  # such as probed or no_launch_record
    },
    "dependencies": {
        "source": INTEGER,
        "target": INTEGER,
        "kind": TEXT,
        "lag_ns": INTEGER,  # from the source's end to the target's earliest begin; never a wait
    },
    "probes": {"probe_id": INTEGER, "probe": TEXT, "file": TEXT, "summary": TEXT},
    "probe_outputs": {
        "output": INTEGER,
        "probe_id": INTEGER,
        "name": TEXT,
        "kind": TEXT,  # counter, histogram, array or records
        "combine": TEXT,  # sum, max or min
        "unit": TEXT,  # block, warp, thread or null
    },
    "probe_fields": {"output": INTEGER, "field": INTEGER, "name": TEXT, "is_real": FLAG},
    "probe_ratios": {
        "ratio": INTEGER,
        "probe_id": INTEGER,
        "name": TEXT,
        "numerator": INTEGER,  # an output
        "denominator": INTEGER,
    },
    # A key is what a figure or a record belongs to.
    "probe_keys": {
        "key": INTEGER,
        "kernel_id": INTEGER,
        "output": INTEGER,
        "label": TEXT,
        "site": TEXT,
        "pc": INTEGER,
    },
    # A tally is one launch's figures, for all probes. Launches that count alike share it.
    "probe_launches": {
        "launch": INTEGER,
        "probe_id": INTEGER,
        "tally": INTEGER,
        "basis": INTEGER,  # for an estimate, the launch whose tally it scales
        "scale": REAL,
    },
    "probe_values": {
        "tally": INTEGER,
        "key": INTEGER,
        "bin": INTEGER,  # or an array's slot
        "unit": INTEGER,  # linear in the grid
        "value": INTEGER,  # for records, their number
    },
    # A row for each field of a record. A real's value is the bits of a double.
    "probe_records": {
        "launch": INTEGER,
        "record": INTEGER,
        "key": INTEGER,
        "block": INTEGER,
        "warp": INTEGER,
        "mask": INTEGER,
        "field": INTEGER,
        "base": INTEGER,  # lane i has base + i * stride, if `listed` is empty
        "stride": INTEGER,
        "listed": BYTES,  # each active lane's value XOR base, big-endian, all of one length
    },
    **task_schema.TABLES,
    **cycle_schema.REPLAYED,
    **cycle_schema.MODELLED,
    **cycle_schema.OVER_TIME,
    **cycle_schema.IMPORTED,
}

BULKY = ("probe_values", "probe_records", "strands", "tasks", "dependencies")
"""Tables that can have billions of rows, so that they must be quick to write."""

LOGS = ("residents", "items", "stages", "memory_accesses", "memory_steps", "cache_blocks")
"""Tables that the model writes millions of rows of at once, and that are read a cycle at a time."""
