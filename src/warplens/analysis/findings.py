"""Performance findings, derived from the counters when a trace is opened.

A finding's cost is in issue slots, the time that a multiprocessor takes to issue one warp
instruction. It ranks findings; it is no prediction of time. docs/metrics.md states every
threshold.
"""

from collections.abc import Iterator

from warplens.analysis import explanations, occupancy
from warplens.analysis.patterns import LEAST_RATIO
from warplens.trace.reader import Definition, Reader

SLOTS_PER_TRANSFER = 4  # a multiprocessor issues four instructions while it moves a sector
LEAST_COST = 32
LEAST_MEMORY_SHARE = 0.02
LEAST_IDLE_SHARE = 0.15
# A test of the thread's index counts if it splits this share of warps, for this many instructions.
MOST_WARPS = 0.75
REAL_WORK = 16
# A branch that only a few lanes or warps feel is still a finding when it idles them this much.
LONG_PATH = 64
LONG_PATH_SHARE = 0.4
LONG_PATH_DIVERGENCES = 4

_SLICE = 8192

# All profiles, unless `in_slices` has narrowed them.
_JUDGED = f"""profile BETWEEN coalesce(getvariable('warplens_slice'), 0)
    AND coalesce(getvariable('warplens_slice') + {_SLICE - 1}, {2**62})"""
# Launches of one shape with the same counts have the same findings, so each is judged once.
_RUN = "profile, kernel_id, blocks, threads, dynamic_shared_bytes"
_FINISHED = """
    SELECT *, grid_x * grid_y * grid_z AS blocks, block_x * block_y * block_z AS threads
    FROM stored.launches WHERE profile IS NOT NULL AND status = 'ok'"""
_RUNS = f"""
    SELECT {_RUN}, count(*) AS launches, min(launch) AS first_launch
    FROM ({_FINISHED}) WHERE {_JUDGED} GROUP BY ALL"""

_WORK = f"""
    SELECT profile, sum(issued) AS issued, sum(issued + moved * {SLOTS_PER_TRANSFER}) AS work
    FROM (
        SELECT profile, executions * size AS issued, 0 AS moved
        FROM internal.judged_blocks
        JOIN (SELECT kernel_id, block, count(*) AS size FROM stored.code GROUP BY ALL)
            USING (kernel_id, block)
        UNION ALL
        SELECT profile, 0, merged_ideal_sectors + merged_ideal_wavefronts
        FROM internal.judged_accesses
    )
    GROUP BY ALL"""

# This query, `_LOCAL_ACCESSES` and `_DIVERGENT_LINES` all give these columns.
# An access that reaches both spaces has an example for one of them only.
_WASTEFUL_ACCESSES = f"""
    SELECT profile, kind, file, line, coalesce(pattern, 'unknown') AS pattern,
        coalesce(advice, 'Give neighbouring lanes neighbouring elements.') AS advice,
        actual, ideal, (actual - ideal) * {SLOTS_PER_TRANSFER} AS cost
    FROM (
        SELECT profile, kernel_id, access, 'global' AS space, 'uncoalesced' AS kind,
            merged_sectors AS actual, merged_ideal_sectors AS ideal
        FROM internal.judged_accesses
        UNION ALL
        SELECT profile, kernel_id, access, 'shared', 'bank_conflict',
            merged_wavefronts, merged_ideal_wavefronts
        FROM internal.judged_accesses
    )
    JOIN stored.code USING (kernel_id, access)
    LEFT JOIN (
        FROM stored.profile_examples JOIN internal.explanations USING (example) WHERE {_JUDGED}
    ) USING (profile, access, space)
    WHERE actual > ideal AND actual >= ideal * coalesce(least_ratio, {LEAST_RATIO})"""

# printf's arguments pass through local memory, and so does nearly everything in a debug build.
_LOCAL_ACCESSES = f"""
    SELECT profile, 'local_memory', code.file, code.line, 'array',
        if(stack_bytes = 0,
            'An array''s index is not a constant, so PTX keeps it in local memory. ptxas fits it '
            || 'in registers here, but must then choose among them at each use. ',
            'An array or structure lives in local memory, which is as slow as global memory, '
            || 'because its index is not a constant or its address is taken. '
        ) || 'Unroll the loops that index it, or move it to shared memory.',
        local_bytes, local_requests, local_bytes / 32 * {SLOTS_PER_TRANSFER}
    FROM internal.judged_accesses
    JOIN stored.code USING (kernel_id, access)
    JOIN stored.kernels USING (kernel_id)
    LEFT JOIN stored.resources USING (kernel_id)
    ANTI JOIN (FROM stored.code WHERE opcode LIKE 'call%' AND text LIKE '% vprintf,%') printing
        ON (printing.kernel_id, printing.block) = (code.kernel_id, code.block)
        AND code.opcode LIKE 'st%'
    WHERE local_requests > 0 AND NOT debug"""

# Regrouping threads cannot help where a few warps straddle a bound, as in a bounds check or a
# tree reduction's tail, or where one lane is chosen to store a result.
_JUDGED_BRANCHES = f"""
    SELECT b.*, file, line, if(branch = 'guard' AND elected, 'serial', branch) AS shape,
        b.divergences / b.executions AS rate, b.idle_lanes / 32 / b.divergences AS wait,
        CASE shape
            WHEN 'loop' THEN NOT bounded OR b.divergences > warps
            WHEN 'fork' THEN NOT bounded OR rate >= {MOST_WARPS}
            WHEN 'guard' THEN NOT bounded OR rate >= {MOST_WARPS} AND wait >= {REAL_WORK}
            ELSE false
        END
        OR b.divergences >= {LONG_PATH_DIVERGENCES}
            AND wait >= {LONG_PATH}
            AND b.idle_lanes / 32 >= {LONG_PATH_SHARE} * issued
        AS avoidable
    FROM internal.judged_blocks b
    JOIN stored.code ON (code.kernel_id, code.block) = (b.kernel_id, b.block)
    JOIN internal.work ON work.profile = b.profile
    JOIN (
        SELECT profile, min(blocks * ceil(threads / 32)) AS warps FROM internal.runs GROUP BY ALL
    ) shapes ON shapes.profile = b.profile
    LEFT JOIN (
        SELECT profile, block, lanes <= executions AS elected FROM internal.judged_blocks
    ) body ON (body.profile, body.block) = (b.profile, guarded_block)
    WHERE branch IS NOT NULL AND b.divergences > 0"""

# A line is judged whole: of branches that rejoin at one point, such as a loop's first test and
# its last, the first to part the lanes is charged for all.
_DIVERGENT_LINES = f"""
    SELECT profile, 'divergence', file, line,
        arg_max(shape, (shape = 'loop', idle_lanes)) FILTER (avoidable) AS pattern,
        CASE pattern
            WHEN 'loop' THEN 'Lanes leave this loop after different numbers of turns, and wait '
                || 'for the last. Give a warp items of like size (sort or bin them), or let a '
                || 'lane that is done take another item.'
            WHEN 'fork' THEN 'Lanes of one warp take different paths, which run one after the '
                || 'other. Group the work so that the condition is the same for 32 neighbouring '
                || 'threads, or move what the paths share out of the branch.'
            WHEN 'serial' THEN 'One lane works here while the rest of its warp waits. Share the '
                || 'work among the lanes, for example with a warp or block reduction.'
            ELSE 'Only some lanes of a warp pass this test, and the rest wait for them. Give the '
                || 'work to 32 neighbouring threads at a time, so that whole warps skip it.'
        END,
        sum(divergences), sum(executions), sum(idle_lanes) / 32
    FROM ({_JUDGED_BRANCHES})
    WHERE avoidable OR line IS NOT NULL
    GROUP BY profile, file, line
    HAVING bool_or(avoidable)"""

_BY_LINE = f"""
    SELECT profile, kind, file, line, arg_max(pattern, (cost, advice)) AS pattern,
        arg_max(advice, (cost, advice)) AS advice, sum(actual) AS actual, sum(ideal) AS ideal,
        sum(cost) AS cost, any_value(issued) AS issued
    FROM (({_WASTEFUL_ACCESSES}) UNION ALL ({_LOCAL_ACCESSES}) UNION ALL ({_DIVERGENT_LINES}))
    JOIN internal.work USING (profile)
    GROUP BY profile, kind, file, line
    HAVING sum(cost) >= greatest({LEAST_COST}, any_value(
        if(kind = 'divergence', {LEAST_IDLE_SHARE} * issued, {LEAST_MEMORY_SHARE} * work)
    ))"""

# ptxas gives the bytes that the code spills, so each warp is taken to run that code once.
_BY_KERNEL = f"""
    SELECT runs.*, kind, file, line, pattern, advice, actual, ideal,
        if(kind = 'low_occupancy',
            issued * (1 - actual / ideal) / 4,
            blocks * ceil(threads / 32) * (actual + ideal) * {SLOTS_PER_TRANSFER}
        ) AS cost,
        issued
    FROM internal.runs
    JOIN internal.resource_findings USING (kernel_id, threads, dynamic_shared_bytes)
    JOIN internal.work USING (profile)
    WHERE blocks >= least_blocks AND cost >= greatest({LEAST_COST}, {LEAST_MEMORY_SHARE} * work)"""

HEADLINE = """
    CASE
        WHEN kind = 'uncoalesced' THEN
            format('uncoalesced access: {:,} sectors where {:,} would do', actual, ideal)
        WHEN kind = 'bank_conflict' THEN
            format('{}-way {}: {:,} wavefronts where {:,} would do',
                regexp_replace(format('{:.1f}', actual / ideal), '[.]0$', ''),
                if(pattern = 'contention', 'conflict of atomics', 'bank conflict'), actual, ideal)
        WHEN kind = 'divergence' THEN
            format('divergent {}: parts lanes {:.0f}% of the time, idling {:.0f}% of the kernel',
                if(pattern = 'loop', 'loop', 'branch'), greatest(1, 100 * actual / ideal),
                least(100, 100 * cost / issued))
        WHEN kind = 'low_occupancy' THEN
            format('low occupancy: {:.0f}%, limited by {}', 100 * actual / ideal, pattern)
        WHEN pattern = 'spills' THEN 'registers spill to local memory'
        ELSE format('local memory: {:,} bytes in {:,} requests', actual, ideal)
    END"""

VIEWS: dict[str, Definition] = {
    "internal.judged_blocks": f"FROM stored.blocks WHERE {_JUDGED}",
    "internal.judged_accesses": f"FROM stored.accesses WHERE {_JUDGED}",
    "internal.runs": _RUNS,
    "internal.work": _WORK,
    "internal.explanations": explanations.view,
    "internal.resource_findings": occupancy.view,
    "internal.waste": f"""
        SELECT * REPLACE (actual::BIGINT AS actual, ideal::BIGINT AS ideal, cost::BIGINT AS cost)
        FROM (
            SELECT runs.*, found.* EXCLUDE (profile)
            FROM internal.runs JOIN ({_BY_LINE}) found USING (profile)
            UNION ALL BY NAME ({_BY_KERNEL})
        )""",
    "findings": f"""
        SELECT launch, kind, kernel, file, line, message, NULL::BIGINT AS cost
        FROM stored.findings
        UNION ALL
        SELECT launch, kind, kernel, file, line, {HEADLINE} || '. ' || advice, cost
        FROM internal.waste
        JOIN (SELECT launch, {_RUN} FROM ({_FINISHED})) USING ({_RUN})
        JOIN (SELECT kernel_id, kernel FROM stored.kernels) USING (kernel_id)
        ORDER BY launch, cost DESC NULLS FIRST, line""",
}


def in_slices(reader: Reader) -> Iterator[None]:
    """Narrow `internal.waste` to a few profiles at a time, which bounds the memory of its joins."""
    starts = f"SELECT DISTINCT profile - profile % {_SLICE} AS start FROM stored.profiles"
    try:
        for row in reader.rows(starts):
            reader.rows(f"SET VARIABLE warplens_slice = {row['start']}")
            yield
    finally:
        reader.rows("RESET VARIABLE warplens_slice")
