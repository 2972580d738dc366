"""Holds the bundled probes' figures in a trace to the engine's."""

from warplens.probe import loading

NAMES = [name for name, _ in loading.bundled()]
READ_ONLY = [name for name in NAMES if name != "inject-fault"]

NAMESAKES = {
    "instructions": ["warp_instructions", "thread_instructions"],
    "activity-factor": ["thread_instructions"],
    "branch-divergence": ["branches", "divergent_branches"],
    "sectors": ["global_requests", "global_sectors", "ideal_sectors"],
    "bank-conflicts": ["shared_requests", "shared_wavefronts", "ideal_wavefronts"],
}
COUNTERS = list(dict.fromkeys(name for names in NAMESAKES.values() for name in names))


def rows(trace, sql):
    return sorted(tuple(row.values()) for row in trace.query(sql))


def assert_equal_the_engines(trace, probes):
    """For each launch and each instruction."""
    pairs = [(probe, name, name) for probe in probes for name in NAMESAKES.get(probe, ())]
    pairs += [("opcodes", "opcodes", "warp_instructions")] * ("opcodes" in probes)
    for probe, name, counter in pairs:
        own = f"""
            SELECT launch, pc, opcode, sum(value)::BIGINT FROM probe_counters
            WHERE probe = '{probe}' AND name = '{name}' GROUP BY ALL"""
        engines = f"SELECT launch, pc, opcode, {counter} FROM instructions WHERE {counter} > 0"
        assert rows(trace, own) == rows(trace, engines), (probe, name)
    if "instruction-trace" in probes:
        own = """
            SELECT launch, pc, count(*), sum(bit_count(mask))::BIGINT FROM probe_records
            WHERE probe = 'instruction-trace' GROUP BY ALL"""
        engines = """
            SELECT launch, pc, warp_instructions, thread_instructions FROM instructions
            WHERE warp_instructions > 0"""
        assert rows(trace, own) == rows(trace, engines)
    if "blocks" in probes:
        assert not rows(
            trace,
            """
            SELECT pc FROM probe_counters JOIN instructions USING (launch, pc)
            WHERE probe = 'blocks'
                AND value <> if(name = 'warp_entries', warp_instructions, thread_instructions)""",
        )
