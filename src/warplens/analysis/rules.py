"""What counts as waste, and what it costs, as SQL over the views of `findings`.

Cost is in issue slots, the time that a multiprocessor takes to issue one warp instruction. It
ranks findings; it is no prediction of time. docs/metrics.md states every threshold.
"""

from warplens.analysis.patterns import LEAST_RATIO
from warplens.languages import in_sql

SLOTS_PER_TRANSFER = 4  # a multiprocessor issues four instructions while it moves a sector
LEAST_COST = 32
LEAST_MEMORY_SHARE = 0.02
LEAST_IDLE_SHARE = 0.15

# This query, `LOCAL_ACCESSES` and `divergence.DIVERGENT_LINES` all give these columns.
# An access that reaches both spaces has an example for one of them only.
WASTEFUL_ACCESSES = f"""
    SELECT profile, kind, file, line, coalesce(pattern, 'unknown') AS pattern,
        coalesce(advice, 'Give neighbouring lanes neighbouring elements.') || note AS advice,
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
    JOIN internal.sites USING (kernel_id, access)
    LEFT JOIN (
        FROM internal.judged_examples JOIN internal.explanations USING (example)
    ) USING (profile, access, space)
    WHERE actual > ideal AND actual >= ideal * coalesce(least_ratio, {LEAST_RATIO})"""

LEAST_REGISTER_ARRAY = 32  # bytes; choosing among fewer registers is cheap

_COPIED_PARAMETER = in_sql(
    lambda its: (
        f"Each {its.thread} copies a parameter to {its.local} memory, because the kernel "
        f"writes to it or takes its address. {its.pass_in_place}"
    )
)
_LIBRARYS_DATA = in_sql(
    lambda its: (
        f"A library's code keeps data in {its.local} memory here. Only the types or the "
        "algorithm that you give it can change that."
    )
)
_REGISTER_ARRAY = in_sql(
    lambda its: (
        f"An array's index is not a constant, so PTX keeps it in {its.local} memory. ptxas "
        "fits it in registers here, but must then choose among them all at each use. Unroll the "
        f"loops that index it, or move it to {its.shared} memory."
    )
)
_LOCAL_ARRAY = in_sql(
    lambda its: (
        f"An array or structure lives in {its.local} memory, which is as slow as global "
        "memory, because its index is not a constant or its address is taken. Unroll the loops "
        f"that index it, or move it to {its.shared} memory."
    )
)
_SPILL_OR_ARRAY = (
    "This is a spilled register, the argument of a call, or an array whose index is not a "
    "constant. Counts of machine code do not tell which, but those of PTX do."
)

# Left out: printf's arguments, which Numba also clears on entry, the slow path of `sin` and its
# kin, and debug builds, in which nearly everything is local.
LOCAL_ACCESSES = f"""
    SELECT profile, 'local_memory', code.file, code.line, 'array',
        CASE
            WHEN kernel_id IN (SELECT kernel_id FROM stored.kernels WHERE level = 'sass')
                THEN '{_SPILL_OR_ARRAY}'
            WHEN idiom = 'parameter' THEN {_COPIED_PARAMETER}
            WHEN library OR collective THEN {_LIBRARYS_DATA} || note
            WHEN stack_bytes = 0 AND code.function = mangled THEN {_REGISTER_ARRAY} || note
            ELSE {_LOCAL_ARRAY} || note
        END,
        local_bytes, local_requests, local_bytes / 32 * {SLOTS_PER_TRANSFER}
    FROM internal.judged_accesses
    JOIN internal.sites code USING (kernel_id, access)
    LEFT JOIN stored.resources USING (kernel_id)
    ANTI JOIN (
        FROM stored.code WHERE opcode LIKE 'call%' AND regexp_matches(text, ' v?printf,')
    ) printing
        ON printing.kernel_id = code.kernel_id AND code.opcode LIKE 'st%'
        AND (printing.block = code.block OR code.is_at_def)
    ANTI JOIN (
        FROM internal.sites WHERE regexp_matches(text, '__cudart_i2opi|__internal_trig_reduction')
    ) sine ON sine.kernel_id = code.kernel_id AND sine.file IS NOT DISTINCT FROM code.file
        AND sine.line = code.line
    WHERE local_requests > 0 AND NOT debug AND code.function NOT LIKE '__internal_trig%'
        AND (stack_bytes = 0 AND local_array_bytes < {LEAST_REGISTER_ARRAY}) IS NOT true
    """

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
