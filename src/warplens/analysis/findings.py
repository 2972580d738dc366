"""Performance findings, derived from the counters when a trace is opened.

A finding's cost is in issue slots, the time that a multiprocessor takes to issue one warp
instruction. It ranks findings; it is no prediction of time. docs/metrics.md states every
threshold.
"""

from warplens.analysis import explanations, occupancy
from warplens.trace.reader import Definition

SLOTS_PER_TRANSFER = 4  # a multiprocessor issues four instructions while it moves a sector
LEAST_COST = 32
LEAST_MEMORY_SHARE = 0.02
LEAST_IDLE_SHARE = 0.15
# A branch that only a few lanes or warps feel is still a finding when it idles them this much.
LONG_PATH = 64
LONG_PATH_SHARE = 0.4
LONG_PATH_DIVERGENCES = 4

PERFORMANCE_KINDS = ("uncoalesced", "bank_conflict", "divergence", "local_memory", "low_occupancy")

# Launches of one shape with the same counts have the same findings, so each is judged once.
_RUN = "profile, kernel_id, blocks, threads, dynamic_shared_bytes"
_FINISHED = """
    SELECT *, grid_x * grid_y * grid_z AS blocks, block_x * block_y * block_z AS threads
    FROM stored.launches WHERE profile IS NOT NULL AND status = 'ok'"""
_RUNS = f"""
    SELECT {_RUN}, count(*) AS launches, min(launch) AS first_launch
    FROM ({_FINISHED}) GROUP BY ALL"""

_WORK = f"""
    SELECT profile, sum(issued) AS issued, sum(issued + moved * {SLOTS_PER_TRANSFER}) AS work
    FROM (
        SELECT profile, executions * size AS issued, 0 AS moved
        FROM stored.blocks
        JOIN (SELECT kernel_id, block, count(*) AS size FROM stored.code GROUP BY ALL)
            USING (kernel_id, block)
        UNION ALL
        SELECT profile, 0, merged_ideal_sectors + merged_ideal_wavefronts FROM stored.accesses
    )
    GROUP BY ALL"""

# Each of these gives, for an instruction that is at fault in a profile:
# profile, kind, file, line, pattern, advice, actual, ideal, cost.
_WASTEFUL_ACCESSES = f"""
    SELECT profile, if(space = 'global', 'uncoalesced', 'bank_conflict') AS kind, file, line,
        pattern, advice,
        if(space = 'global', merged_sectors, merged_wavefronts) AS actual,
        if(space = 'global', merged_ideal_sectors, merged_ideal_wavefronts) AS ideal,
        (actual - ideal) * {SLOTS_PER_TRANSFER} AS cost
    FROM stored.profile_examples
    JOIN internal.explanations USING (example)
    JOIN stored.accesses USING (profile, access)
    WHERE actual > ideal AND actual >= ideal * least_ratio"""

# printf's arguments pass through local memory. An array that ptxas kept in registers does not.
_LOCAL_ACCESSES = f"""
    SELECT profile, 'local_memory', file, line, 'array',
        'An array or structure lives in local memory, which is as slow as global memory, because '
        || 'its index is not a constant or its address is taken. Unroll the loops that index it, '
        || 'or move it to shared memory.',
        local_bytes, local_requests, local_bytes / 32 * {SLOTS_PER_TRANSFER}
    FROM stored.accesses
    JOIN stored.code USING (kernel_id, access)
    ANTI JOIN (FROM stored.code WHERE opcode LIKE 'call%' AND text LIKE '% vprintf,%') printing
        ON (printing.kernel_id, printing.block) = (code.kernel_id, code.block)
        AND code.opcode LIKE 'st%'
    WHERE local_requests > 0
        AND accesses.kernel_id NOT IN (
            SELECT kernel_id FROM stored.kernels WHERE debug
            UNION ALL SELECT kernel_id FROM stored.resources WHERE stack_bytes = 0
        )"""

# Regrouping threads cannot help where one warp of a block straddles a bound, where the guard is
# a bounds check that most warps pass whole, or where one lane is chosen to store a result.
_DIVERGENT_BRANCHES = f"""
    SELECT b.profile, 'divergence', file, line, branch,
        CASE
            WHEN branch = 'loop' THEN 'Lanes leave this loop after different numbers of turns, '
                || 'and wait for the last. Give a warp items of like size (sort or bin them), or '
                || 'let a lane that is done take another item.'
            WHEN branch = 'fork' THEN 'Lanes of one warp take different paths, which run one '
                || 'after the other. Group the work so that the condition is the same for 32 '
                || 'neighbouring threads, or move what the paths share out of the branch.'
            WHEN elected THEN 'One lane works here while the rest of its warp waits. Share the '
                || 'work among the lanes, for example with a warp or block reduction.'
            ELSE 'Only some lanes of a warp pass this test, and the rest wait for them. Give the '
                || 'work to neighbouring threads, as in `if (t < n)`, so that whole warps skip it.'
        END,
        b.divergences, b.executions, b.idle_lanes / 32
    FROM stored.blocks b
    JOIN stored.code ON (code.kernel_id, code.block) = (b.kernel_id, b.block)
    JOIN internal.work ON work.profile = b.profile
    JOIN (SELECT profile, min(blocks) AS thread_blocks FROM internal.runs GROUP BY ALL) shapes
        ON shapes.profile = b.profile
    LEFT JOIN (SELECT profile, block, lanes <= executions AS elected FROM stored.blocks) body
        ON (body.profile, body.block) = (b.profile, guarded_block)
    WHERE branch IS NOT NULL AND b.divergences > 0 AND (
        branch = 'fork'
        OR b.divergences > thread_blocks
            AND (branch = 'loop' OR NOT elected AND 2 * b.divergences > b.executions)
        OR b.divergences >= {LONG_PATH_DIVERGENCES}
            AND b.idle_lanes / 32 >= {LONG_PATH} * b.divergences
            AND b.idle_lanes / 32 >= {LONG_PATH_SHARE} * issued
    )"""

_BY_LINE = f"""
    SELECT profile, kind, file, line, arg_max(pattern, (cost, advice)) AS pattern,
        arg_max(advice, (cost, advice)) AS advice, sum(actual) AS actual, sum(ideal) AS ideal,
        sum(cost) AS cost, any_value(issued) AS issued
    FROM (({_WASTEFUL_ACCESSES}) UNION ALL ({_LOCAL_ACCESSES}) UNION ALL ({_DIVERGENT_BRANCHES}))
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
            format('divergent {}: lanes parted {:,} of {:,} times, idling {:.0f}% of the kernel',
                if(pattern = 'loop', 'loop', 'branch'), actual, ideal,
                least(100, 100 * cost / issued))
        WHEN kind = 'low_occupancy' THEN
            format('low occupancy: {:.0f}%, limited by {}', 100 * actual / ideal, pattern)
        WHEN pattern = 'spills' THEN 'registers spill to local memory'
        ELSE format('local memory: {:,} bytes in {:,} requests', actual, ideal)
    END"""

VIEWS: dict[str, Definition] = {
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
