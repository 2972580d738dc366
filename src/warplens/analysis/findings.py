"""Performance findings, derived when a trace is opened, so that a killed run has them too."""

from collections.abc import Generator

from warplens.analysis import checking, divergence, explanations, occupancy, rules, sites
from warplens.languages import in_sql
from warplens.trace.columns import INTEGER, TEXT
from warplens.trace.reader import Definition, Reader, constant_rows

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

_WASTE = {
    **dict.fromkeys([*_RUN.split(", "), "launches", "first_launch"], INTEGER),
    **dict.fromkeys(["kind", "file", "pattern", "advice"], TEXT),
    **dict.fromkeys(["line", "actual", "ideal", "cost", "issued"], INTEGER),
}

_WORK = f"""
    SELECT profile, sum(issued) AS issued, sum(issued + moved * {rules.SLOTS_PER_TRANSFER}) AS work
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

_LIMITER = f"""
    replace(replace(pattern, 'block', {in_sql(lambda its: its.block)}),
        'shared', {in_sql(lambda its: its.shared)})"""
_LOCAL_MEMORY = in_sql(lambda its: f"{its.local} memory")

HEADLINE = f"""
    CASE
        WHEN kind = 'uncoalesced' THEN
            format('uncoalesced access: {{:,}} sectors where {{:,}} would do', actual, ideal)
        WHEN kind = 'bank_conflict' THEN
            format('{{}}-way {{}}: {{:,}} wavefronts where {{:,}} would do',
                regexp_replace(format('{{:.1f}}', actual / ideal), '[.]0$', ''),
                if(pattern = 'contention', 'conflict of atomics', 'bank conflict'), actual, ideal)
        WHEN kind = 'divergence' THEN
            format('divergent {{}}: parts lanes {{:.0f}}% of the time, '
                || 'idling {{:.0f}}% of the kernel',
                if(pattern IN ('loop', 'retry'), 'loop', 'branch'),
                greatest(1, 100 * actual / ideal), least(100, 100 * cost / issued))
        WHEN kind = 'low_occupancy' THEN
            format('low occupancy: {{:.0f}}%, limited by {{}}', 100 * actual / ideal, {_LIMITER})
        WHEN pattern = 'spills' THEN 'registers spill to ' || {_LOCAL_MEMORY}
        ELSE {_LOCAL_MEMORY} || format(': {{:,}} bytes in {{:,}} requests', actual, ideal)
    END"""


def _waste(reader: Reader) -> str:
    """Planning a rule takes longer than running it on a small trace, so idle ones are left out."""
    (seen,) = reader.rows(f"""
        SELECT EXISTS (FROM stored.accesses WHERE local_requests > 0) AS local,
            EXISTS (
                SELECT profile FROM stored.blocks
                GROUP BY profile HAVING sum(idle_lanes) >= 32 * {rules.LEAST_COST}
            ) AS idle,
            EXISTS (FROM internal.resource_findings) AS resources""")
    active = [rules.WASTEFUL_ACCESSES] * bool(reader.count("examples"))
    active += [rules.LOCAL_ACCESSES] * seen["local"] + [divergence.DIVERGENT_LINES] * seen["idle"]
    parts = [constant_rows(_WASTE, [])]
    parts += [rules.by_line(active)] * bool(active) + [rules.BY_KERNEL] * seen["resources"]
    columns = ", ".join(f"{name}::{kind} AS {name}" for name, kind in _WASTE.items())
    return f"SELECT {columns} FROM ({' UNION ALL BY NAME '.join(f'({part})' for part in parts)})"


VIEWS: dict[str, Definition] = {
    "internal.judged_blocks": f"FROM stored.blocks WHERE {_JUDGED}",
    "internal.judged_accesses": f"FROM stored.accesses WHERE {_JUDGED}",
    "internal.judged_examples": f"FROM stored.profile_examples WHERE {_JUDGED}",
    "internal.runs": _RUNS,
    "internal.work": _WORK,
    "internal.explanations": explanations.view,
    "internal.sites": sites.SITES,
    "internal.diverged_lines": sites.diverged_lines,
    "internal.resource_findings": occupancy.view,
    "internal.waste": _waste,
    **checking.VIEWS,
    "findings": f"""
        SELECT launch, kind, kernel, file, line, message, NULL::BIGINT AS cost,
            NULL::BIGINT AS cycles, 'error' AS severity, other_file, other_line,
            occurrences AS count, (launch IS NOT NULL)::BIGINT AS launches
        FROM internal.faults
        UNION ALL BY NAME FROM internal.open_defects
        UNION ALL BY NAME
        SELECT found.* EXCLUDE (pattern), cycles, 'note' AS severity, 1::BIGINT AS launches
        FROM (
            SELECT launch, kind, kernel, file, line, {HEADLINE} || '. ' || advice AS message,
                cost, pattern
            FROM internal.waste
            JOIN (SELECT launch, {_RUN} FROM ({_FINISHED})) USING ({_RUN})
            JOIN (SELECT kernel_id, kernel, language FROM stored.kernels) USING (kernel_id)
        ) found
        LEFT JOIN stored.prices price
            ON (price.launch, price.kind, true) = (found.launch, found.kind, pattern <> 'spills')
            AND price.file IS NOT DISTINCT FROM found.file
            AND price.line IS NOT DISTINCT FROM found.line
        ORDER BY launch, cost DESC NULLS FIRST, line""",
}


def in_slices(reader: Reader) -> Generator[None, None, None]:
    """Narrow `internal.waste` to a few profiles at a time, which bounds the memory of its joins."""
    starts = f"SELECT DISTINCT profile - profile % {_SLICE} AS start FROM stored.profiles"
    try:
        for row in reader.rows(starts):
            reader.rows(f"SET VARIABLE warplens_slice = {row['start']}")
            yield
    finally:
        reader.rows("RESET VARIABLE warplens_slice")
