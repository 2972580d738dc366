"""What counts as waste, and what it costs, as SQL over the views of `findings`.

Cost is in issue slots, the time that a multiprocessor takes to issue one warp instruction. It
ranks findings; it is no prediction of time. docs/metrics.md states every threshold.
"""

from warplens.analysis.patterns import LEAST_RATIO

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

# This query, `LOCAL_ACCESSES` and `DIVERGENT_LINES` all give these columns.
# An access that reaches both spaces has an example for one of them only.
WASTEFUL_ACCESSES = f"""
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
        FROM internal.judged_examples JOIN internal.explanations USING (example)
    ) USING (profile, access, space)
    WHERE actual > ideal AND actual >= ideal * coalesce(least_ratio, {LEAST_RATIO})"""

# printf's arguments pass through local memory, and so does nearly everything in a debug build.
LOCAL_ACCESSES = f"""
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
    SELECT b.*, file, line, bounded,
        if(branch = 'guard' AND elected, 'serial', branch) AS shape,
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
DIVERGENT_LINES = f"""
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
    FROM ({_JUDGED_BRANCHES}) b
    ANTI JOIN internal.mathematical_lines m
        ON (m.kernel_id, m.file, m.line) = (b.kernel_id, b.file, b.line) AND NOT bounded
    WHERE avoidable OR line IS NOT NULL
    GROUP BY profile, file, line
    HAVING bool_or(avoidable)"""

# ptxas gives the bytes that the code spills, so each warp is taken to run that code once.
BY_KERNEL = f"""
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


def by_line(rules: list[str]) -> str:
    """What some of the rules about instructions find, where a line costs enough."""
    return f"""
        SELECT runs.*, found.* EXCLUDE (profile) FROM internal.runs JOIN (
            SELECT profile, kind, file, line, arg_max(pattern, (cost, advice)) AS pattern,
                arg_max(advice, (cost, advice)) AS advice, sum(actual) AS actual,
                sum(ideal) AS ideal, sum(cost) AS cost, any_value(issued) AS issued
            FROM ({" UNION ALL ".join(f"({rule})" for rule in rules)})
                rules(profile, kind, file, line, pattern, advice, actual, ideal, cost)
            JOIN internal.work USING (profile)
            GROUP BY profile, kind, file, line
            HAVING sum(cost) >= greatest({LEAST_COST}, any_value(
                if(kind = 'divergence',
                    {LEAST_IDLE_SHARE} * issued, {LEAST_MEMORY_SHARE} * work)
            ))
        ) found USING (profile)"""
