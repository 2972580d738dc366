"""Which divergent branches are worth a finding, and what to try, as SQL."""

from warplens.languages import in_sql

# A test of the thread's index counts if it splits this share of warps, for this many instructions.
MOST_WARPS = 0.75
REAL_WORK = 16
# A branch that only a few lanes or warps feel is still a finding when it idles them this much.
LONG_PATH = 64
LONG_PATH_SHARE = 0.4
LONG_PATH_DIVERGENCES = 4
NEARLY_ALL_LANES = 0.9

# Left out: branches inside libraries, but for loops over the caller's data; and those whose
# lanes nearly all meet before the rejoin, as when one side has a `return` for errors.
_BRANCHES = f"""
    SELECT b.*, file, line, pc, function, rejoin_block, bounded, note, language, issued, warps,
        CASE
            WHEN branch = 'loop' AND idiom = 'retry' THEN 'retry'
            WHEN branch = 'guard' AND body.lanes <= body.executions THEN 'serial'
            ELSE branch
        END AS shape,
        b.lanes / b.executions AS width
    FROM internal.judged_blocks b
    JOIN internal.sites code ON (code.kernel_id, code.block) = (b.kernel_id, b.block)
    JOIN internal.work ON work.profile = b.profile
    JOIN (
        SELECT profile, min(blocks * ceil(threads / 32)) AS warps, min(blocks * threads) AS threads
        FROM internal.runs GROUP BY ALL
    ) shapes ON shapes.profile = b.profile
    LEFT JOIN internal.judged_blocks body ON (body.profile, body.block) = (b.profile, guarded_block)
    LEFT JOIN internal.judged_blocks met ON (met.profile, met.block) = (b.profile, meeting_block)
    WHERE branch IS NOT NULL AND b.divergences > 0
        AND (called_file IS NULL OR branch = 'loop' AND NOT collective)
        AND coalesce(met.lanes, 0)
            < {NEARLY_ALL_LANES} * if(branch = 'loop', least(b.lanes, threads), b.lanes)"""

# Of branches that rejoin at one point, the first to part the lanes is charged for all. So a test
# before a loop on another line hands the loop the share of lanes that were lost inside it.
_SHARED_OUT = f"""
    SELECT *, idle_lanes * (1 - share) + if(pc = loop.pc, sum(idle_lanes * share) OVER alike, 0)
        AS idle
    FROM (
        SELECT *,
            if(pc < loop.pc AND line <> loop.line AND shape <> 'loop' AND width > loop.width,
                least(1, greatest(0, (entering - loop.width) / (width - loop.width))), 0) AS share
        FROM (
            SELECT *, max(width) FILTER (line = loop.line) OVER alike AS entering
            FROM (
                SELECT *,
                    arg_max({{'pc': pc, 'line': line, 'width': width}}, (divergences, pc))
                        FILTER (shape = 'loop') OVER alike AS loop
                FROM ({_BRANCHES}) WINDOW ALIKE
            ) WINDOW ALIKE
        )
    ) WINDOW ALIKE""".replace("ALIKE", "alike AS (PARTITION BY profile, function, rejoin_block)")

# Regrouping threads cannot help where a few warps straddle a bound, as in a bounds check or a
# tree reduction's tail, or where one lane is chosen to store a result.
_JUDGED = f"""
    SELECT *, divergences / executions AS rate, idle / 32 / divergences AS wait,
        CASE shape
            WHEN 'retry' THEN true
            WHEN 'loop' THEN NOT bounded OR divergences > warps
            WHEN 'fork' THEN NOT bounded OR rate >= {MOST_WARPS}
            WHEN 'guard' THEN NOT bounded OR rate >= {MOST_WARPS} AND wait >= {REAL_WORK}
            ELSE false
        END
        OR divergences >= {LONG_PATH_DIVERGENCES}
            AND wait >= {LONG_PATH}
            AND idle / 32 >= {LONG_PATH_SHARE} * issued
        AS avoidable
    FROM ({_SHARED_OUT})"""

_FORK = in_sql(
    lambda its: (
        "Lanes of one warp take different paths, which run one after the other. Group the "
        f"work so that the condition is the same for 32 neighbouring {its.thread}s, or move "
        "what the paths share out of the branch."
    )
)
_SERIAL = in_sql(
    lambda its: (
        "One lane works here while the rest of its warp waits. Share the work among the "
        f"lanes, for example with {its.reduction}."
    )
)
_GUARD = in_sql(
    lambda its: (
        "Only some lanes of a warp pass this test, and the rest wait for them. Give the "
        f"work to 32 neighbouring {its.thread}s at a time, so that whole warps skip it."
    )
)

# A line is judged whole, as a loop's first test may be charged for its last.
DIVERGENT_LINES = f"""
    SELECT profile, 'divergence', b.file, b.line,
        arg_max(
            if(looping AND shape IN ('guard', 'fork'), 'loop', shape),
            (shape = 'retry', shape = 'loop', idle)
        ) FILTER (avoidable) AS pattern,
        CASE pattern
            WHEN 'retry' THEN 'Lanes repeat this loop until their compare-and-swap succeeds, and '
                || 'those with one address succeed one at a time. Combine the warp''s values '
                || 'first, use a built-in atomic if there is one, or make collisions rarer.'
            WHEN 'loop' THEN 'Lanes leave this loop after different numbers of turns, and wait '
                || 'for the last. Give a warp items of like size (sort or bin them), or let a '
                || 'lane that is done take another item.'
            WHEN 'fork' THEN {_FORK}
            WHEN 'serial' THEN {_SERIAL}
            ELSE {_GUARD}
        END || arg_max(note, (idle, note)),
        sum(divergences), sum(executions), sum(idle) / 32
    FROM ({_JUDGED}) b
    LEFT JOIN internal.diverged_lines source
        ON (source.kernel_id, source.file, source.line) = (b.kernel_id, b.file, b.line)
    WHERE (avoidable OR b.line IS NOT NULL) AND (bounded OR implicit IS NOT TRUE)
    GROUP BY profile, language, b.file, b.line
    HAVING bool_or(avoidable)"""
