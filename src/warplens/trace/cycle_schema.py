"""Tables of execution over time. The cycle model and the importers fill the same ones.

Cycles count from the start of their launch. A span includes its begin and not its end.
"""

from warplens.trace.columns import BYTES, FLAG, INTEGER, INTEGERS, REAL, TEXT

_SPAN = {"begin_cycle": INTEGER, "end_cycle": INTEGER}
_PACKET = {"launch": INTEGER, "network": TEXT, "message": INTEGER, "packet": INTEGER}
_BLOCK = {"unit": TEXT, "set_index": INTEGER, "way": INTEGER}

# What the model replays.
REPLAYED = {
    "operands": {
        "kernel_id": INTEGER,
        "pc": INTEGER,
        "reads": INTEGERS,  # registers, by any numbering
        "writes": INTEGERS,
        "size": INTEGER,  # of a lane's access to memory
        "merged_size": INTEGER,  # once ptxas has merged it; 0 if it is absorbed into another
    },
    # A launch's stream is its pieces, in order. They are committed together.
    "streams": {"launch": INTEGER, "piece": BYTES},
}

MEMORY_COUNTS = (
    "l1_accesses",
    "l1_misses",
    "l2_accesses",
    "l2_misses",
    "dram_reads",
    "dram_writes",
    "dram_row_hits",
    "dram_bytes",
)

# What the model found for whole launches.
MODELLED = {
    "gpus": {
        "gpu": TEXT,
        "description": TEXT,  # every setting, as TOML
        "cores": INTEGER,
        "flops_per_s": REAL,
        "double_flops_per_s": REAL,
        "tensor_flops_per_s": REAL,  # on halves
        "dram_bytes_per_s": REAL,
    },
    # What ptxas gave each kernel, so that a replay comes out alike where there is no ptxas.
    "register_counts": {"kernel_id": INTEGER, "architecture": TEXT, "registers": INTEGER},
    "timings": {
        "launch": INTEGER,
        "cycles": INTEGER,
        "modelled_ns": INTEGER,
        "estimated": FLAG,  # scaled up from a sample of blocks
        "replayed_blocks": INTEGER,
        "blocks_per_core": INTEGER,
        "occupancy": REAL,
        "slots": INTEGER,
        "issued_slots": INTEGER,
        **dict.fromkeys(MEMORY_COUNTS, INTEGER),
        "load_latency": REAL,
    },
    # The share of the launch for which each kind of resource was busy.
    "utilization": {"launch": INTEGER, "resource": TEXT, "mean": REAL, "busiest": REAL},
    "stalls": {
        "launch": INTEGER,
        "pc": INTEGER,  # the instruction that waited; null if the scheduler had no warp
        "cause_pc": INTEGER,  # the one that it waited for
        "reason": TEXT,
        "cycles": INTEGER,
    },
    "unreplayed": {"launch": INTEGER, "message": TEXT},
    # The cycles that mending a finding would save.
    "prices": {
        "launch": INTEGER,
        "kind": TEXT,
        "file": TEXT,
        "line": INTEGER,
        "cycles": INTEGER,
        "basis": INTEGER,  # the launch that was replayed to find it; null for a bound
    },
    # Where each activity lies in the GPU's time. One that is not modelled keeps its duration.
    "timeline": {
        "id": INTEGER,
        "begin_ns": INTEGER,
        "end_ns": INTEGER,
        "modelled": FLAG,
        "latency_ns": INTEGER,  # of a launch: it lags this much behind all that it waits for
    },
    "sweep": {
        "point": INTEGER,
        "settings": TEXT,  # those that are swept, as a JSON object
        "kernel": TEXT,
        "launches": INTEGER,
        "cycles": INTEGER,
        "modelled_ns": INTEGER,
        "estimated": FLAG,
        **dict.fromkeys(MEMORY_COUNTS, INTEGER),
        "problem": TEXT,  # why the kernel cannot run at this point; its figures are then null
    },
}

OVER_TIME = {
    "series": {
        "series": TEXT,
        "timing": TEXT,  # interval, level, since_launch or since_start
        "stack": TEXT,  # series with the same one are parts of a whole
        "bins": TEXT,  # what `bin` is: pc, ptx_line, bank, category or null
        "description": TEXT,
        "labels": TEXT,  # of the bins, one on each line
    },
    # `cycle` is the end of the interval. Where a series has no row for a unit, its value is 0.
    "samples": {
        "launch": INTEGER,
        "series": TEXT,
        "unit": TEXT,
        "cycle": INTEGER,
        "value": REAL,
        "bin": INTEGER,
    },
    "units": {
        "unit": TEXT,
        "kind": TEXT,  # core, cache or memory
        "level": INTEGER,
        "sets": INTEGER,
        "ways": INTEGER,
        "line_bytes": INTEGER,
        "sector_bytes": INTEGER,
        "architecture": TEXT,  # of a core
        "threads": INTEGER,  # a CPU core's hardware threads
        "sharers": INTEGER,  # that its directory has room for
        "upper_network": TEXT,  # towards the cores
        "upper_node": INTEGER,
        "lower_network": TEXT,
        "lower_node": INTEGER,
    },
    # A thread block, work-group or software thread on a core.
    "residents": {
        "launch": INTEGER,
        "unit": TEXT,
        "resident": INTEGER,
        **_SPAN,
        "slot": INTEGER,  # the hardware thread
        "parent": INTEGER,
        "first_warp": INTEGER,
        "warps": INTEGER,
        "first_thread": INTEGER,
        "threads": INTEGER,
    },
    # An item is one execution of an instruction.
    "items": {
        "launch": INTEGER,
        "unit": TEXT,
        "item": INTEGER,
        "resident": INTEGER,
        "warp": INTEGER,
        "mask": INTEGER,
        "pc": INTEGER,
        "text": TEXT,  # null where `pc` tells
        "operation": TEXT,  # the micro-operation, or the kind of clause
        "speculative": FLAG,  # on a mispredicted path
        "pool": INTEGER,  # of wavefronts
        "ordinal": INTEGER,  # among its warp's items
        "unfinished": FLAG,  # the log ended first
    },
    "stages": {
        "launch": INTEGER,
        "unit": TEXT,
        "item": INTEGER,
        "stage": TEXT,
        **_SPAN,
        "ordinal": INTEGER,  # orders an item's stages within a cycle
    },
    "stage_names": {"stage": TEXT, "architecture": TEXT, "position": INTEGER, "description": TEXT},
    "memory_accesses": {
        "launch": INTEGER,
        "access": INTEGER,  # unique in the trace
        "item": INTEGER,
        "kind": TEXT,
        "address": INTEGER,
        **_SPAN,
        "unit": TEXT,  # where it began
        "unfinished": FLAG,
    },
    "memory_steps": {
        "launch": INTEGER,
        "access": INTEGER,
        "unit": TEXT,
        "step": TEXT,
        **_SPAN,
        "ordinal": INTEGER,
    },
    # A block's state from `cycle` until its next row.
    "cache_blocks": {
        "launch": INTEGER,
        "unit": TEXT,
        "set_index": INTEGER,
        "way": INTEGER,
        "cycle": INTEGER,
        "tag": INTEGER,
        "state": TEXT,
    },
    "block_locks": {"launch": INTEGER, "access": INTEGER, **_BLOCK, **_SPAN},
    # A sector's entry from `cycle` until its next row. `sharers` has a unit on each line.
    "directories": {
        "launch": INTEGER,
        **_BLOCK,
        "sector": INTEGER,
        "cycle": INTEGER,
        "owner": TEXT,
        "sharers": TEXT,
    },
    "marks": {"launch": INTEGER, "cycle": INTEGER, "kind": TEXT, "text": TEXT},
    "networks": {"network": TEXT, "nodes": INTEGER, "packet_bytes": INTEGER},
    "network_nodes": {"network": TEXT, "node": TEXT, "node_index": INTEGER, "kind": TEXT},
    "network_links": {
        "network": TEXT,
        "link": TEXT,
        "source": TEXT,
        "target": TEXT,
        "channels": INTEGER,
        "bytes_per_cycle": INTEGER,
    },
    "network_buffers": {
        "network": TEXT,
        "node": TEXT,
        "buffer": TEXT,
        "direction": TEXT,
        "bytes": INTEGER,
        "link": TEXT,
        "buffer_type": INTEGER,
    },
    "messages": {
        "launch": INTEGER,
        "network": TEXT,
        "message": INTEGER,  # unique in its network
        "access": INTEGER,
        "source": TEXT,
        "target": TEXT,
        "bytes": INTEGER,
        **_SPAN,
    },
    "packets": {**_PACKET, "bytes": INTEGER, **_SPAN},
    # A packet's stay in a buffer.
    "packet_hops": {**_PACKET, "node": TEXT, "buffer": TEXT, **_SPAN},
    "packet_waits": {**_PACKET, "node": TEXT, "buffer": TEXT, "reason": TEXT, "cycle": INTEGER},
    "link_transfers": {"launch": INTEGER, "network": TEXT, "link": TEXT, "bytes": INTEGER, **_SPAN},
}

# Where an imported trace came from, and what only other tools' files have.
IMPORTED = {
    "imports": {"file": TEXT, "format": TEXT, "content": TEXT},
    "import_warnings": {"file": TEXT, "message": TEXT},
    # Where each instruction stands in the PTX file whose lines a log counts by.
    "ptx_lines": {"kernel_id": INTEGER, "pc": INTEGER, "ptx_file": TEXT, "ptx_line": INTEGER},
    "line_statistics": {
        "ptx_file": TEXT,
        "ptx_line": INTEGER,
        "statistic": TEXT,
        "value": INTEGER,
        "counter": TEXT,  # ours that means the same
    },
    # What an export of SASS needs besides its stream. Probes' records need only `address`.
    "traced_code": {
        "kernel_id": INTEGER,
        "pc": INTEGER,
        "address": INTEGER,
        "fields": TEXT,  # registers, opcode and width, as the tracer wrote them
        "immediate": TEXT,
    },
    "traced_launches": {"launch": INTEGER, "header": TEXT},
}
