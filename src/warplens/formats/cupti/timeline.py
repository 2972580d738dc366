"""Works out which of the program's calls asked for what, and leaves out what warplens asked for.

A driver call within a runtime call may have a correlation id of its own, or the same one, or no
record at all. So everything is put down to the outermost call, and `call` is the id of that.
"""

from warplens.formats.cupti.spool import Kind
from warplens.formats.timeline.events import DIRECTIONS, Role
from warplens.formats.timeline.store import Store
from warplens.trace.schema import SHAPE

IS_TIMED = "(begin_ns > 0 AND end_ns >= begin_ns)"
"""CUPTI gives 0 for a time that it could not take."""
_WORK = f"({Kind.KERNEL:d}, {Kind.COPY:d}, {Kind.FILL:d})"
_NO_STREAM = 2**32 - 1
_ASKED_BY = {
    Kind.KERNEL: "Launch",
    Kind.COPY: "Memcpy|GraphLaunch",
    Kind.FILL: "Memset|GraphLaunch",
    Kind.WAIT: "Synchronize|WaitEvent",
    Kind.EVENT_RECORD: "EventRecord",
}


def _case(column: str, texts: dict[int, str] | dict[Kind, str]) -> str:
    choices = " ".join(f"WHEN {value:d} THEN '{text}'" for value, text in texts.items())
    return f"CASE {column} {choices} END"


_CALLS = f"""
    CREATE TABLE all_calls AS
    SELECT process, thread, own.begin_ns, own.end_ns, name, correlation,
        coalesce(own.end_ns <= errand.end_ns, false) AS is_ours
    FROM (
        SELECT process, thread, begin_ns, end_ns, name, correlation FROM entries
        WHERE kind = {Kind.CALL:d} AND {IS_TIMED}
    ) own
    ASOF LEFT JOIN (
        SELECT process, thread, begin_ns, end_ns FROM entries WHERE kind = {Kind.DISOWNED:d}
    ) errand USING (process, thread, begin_ns);

    CREATE TABLE program_calls AS
    WITH marked AS (
        SELECT * EXCLUDE (is_ours), end_ns > coalesce(max(end_ns) OVER (
            PARTITION BY process, thread ORDER BY begin_ns, end_ns DESC, correlation
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0) AS is_outermost
        FROM all_calls WHERE NOT is_ours
    )
    SELECT *, last_value(if(is_outermost, correlation, NULL) IGNORE NULLS) OVER (
        PARTITION BY process, thread ORDER BY begin_ns, is_outermost DESC
        ROWS UNBOUNDED PRECEDING) AS call
    FROM marked;

    CREATE TABLE origins AS
    SELECT process, correlation, min(call) AS call, arg_min(name, begin_ns) AS name
    FROM program_calls WHERE correlation > 0 GROUP BY ALL"""

# Ids are given in the order of calls. So one that no call has may be that of an unrecorded driver
# call, if the runtime call just before it is of the right sort and has nothing else to show.
# Warplens's work has streams of its own, which give it away even if its call's record is lost.
_ATTRIBUTION = f"""
    CREATE VIEW asked AS
    FROM entries WHERE kind IN ({", ".join(f"{kind:d}" for kind in _ASKED_BY)});

    CREATE TABLE our_ids AS
    SELECT DISTINCT process, correlation FROM all_calls
    ANTI JOIN origins USING (process, correlation) WHERE is_ours;

    CREATE TABLE our_streams AS
    SELECT process, stream FROM asked SEMI JOIN our_ids USING (process, correlation)
    WHERE kind IN {_WORK}
    EXCEPT SELECT process, stream FROM asked SEMI JOIN origins USING (process, correlation)
    WHERE kind IN {_WORK};

    CREATE TABLE guesses AS
    SELECT process, orphans.correlation, min(call) AS call FROM (
        SELECT DISTINCT process, correlation, kind FROM asked
        ANTI JOIN all_calls USING (process, correlation)
    ) orphans
    ASOF JOIN (
        SELECT process, correlation, call, text
        FROM origins JOIN names USING (process, name)
    ) earlier USING (process, correlation)
    WHERE starts_with(text, 'cuda') AND regexp_matches(text, {_case("kind", _ASKED_BY)})
        AND NOT EXISTS (
            FROM asked WHERE asked.process = orphans.process AND asked.kind = orphans.kind
                AND asked.correlation = earlier.correlation)
    GROUP BY ALL;

    CREATE TABLE attributed AS
    SELECT asked.*, call FROM asked
    ANTI JOIN our_ids USING (process, correlation)
    ANTI JOIN our_streams USING (process, stream)
    LEFT JOIN (SELECT process, correlation, call FROM origins UNION ALL FROM guesses)
        USING (process, correlation);

    CREATE VIEW outermost AS
    SELECT process, call, thread, begin_ns, end_ns, text
    FROM program_calls JOIN names USING (process, name) WHERE is_outermost"""

_HOST = f"""
    INSERT INTO host BY NAME
    SELECT process, thread, begin_ns, end_ns, text AS name, {Role.CALL:d} AS role,
        if(is_outermost, nullif(call, 0), NULL) AS correlation
    FROM program_calls JOIN names USING (process, name);

    INSERT INTO host BY NAME
    SELECT process, thread, begin_ns, last AS end_ns, text AS name, {Role.REGION:d} AS role
    FROM entries JOIN names USING (process, name)
    LEFT JOIN (
        SELECT process, id, min(begin_ns) AS last FROM entries
        WHERE kind = {Kind.RANGE_END:d} GROUP BY ALL
    ) USING (process, id)
    WHERE kind = {Kind.RANGE_BEGIN:d} ORDER BY process, id"""

_GPU = f"""
    INSERT INTO work BY NAME
    SELECT process, device, stream, begin_ns, end_ns, text AS name, call AS correlation,
        false AS pageable, {", ".join(SHAPE)}, collective, launch, probed
    FROM timed_kernels JOIN kernel_names USING (text) WHERE {IS_TIMED} ORDER BY launch;

    INSERT INTO work BY NAME
    SELECT process, device, stream, begin_ns, end_ns, call AS correlation, amount AS bytes,
        if(kind = {Kind.FILL:d}, 'fill', coalesce({_case("copy_kind", DIRECTIONS)}, 'unknown'))
            AS direction,
        if(kind = {Kind.FILL:d}, 'fill', 'copy ' || replace(direction, '_', ' ')) AS name,
        is_pageable > 0 AS pageable, false AS probed
    FROM attributed WHERE kind IN ({Kind.COPY:d}, {Kind.FILL:d}) AND {IS_TIMED}"""

# A wait refers to its event's latest record. Warplens records events within a launch call, whose
# id they may then share.
_WAITS = f"""
    INSERT INTO waits BY NAME
    SELECT process, waiting.call AS correlation, device, nullif(stream, {_NO_STREAM}) AS stream,
        event_stream, recorded.call AS record
    FROM (
        SELECT process, call, context, stream, id FROM attributed
        WHERE kind = {Kind.WAIT:d} AND call IS NOT NULL
    ) waiting
    ASOF LEFT JOIN (
        SELECT process, id, call, stream AS event_stream FROM attributed
        SEMI JOIN (FROM outermost WHERE contains(text, 'EventRecord')) USING (process, call)
        WHERE kind = {Kind.EVENT_RECORD:d}
    ) recorded USING (process, id, call)
    LEFT JOIN (
        SELECT process, context, min(device) AS device FROM entries
        WHERE kind IN {_WORK} GROUP BY ALL
    ) USING (process, context)"""


def attribute(store: Store) -> None:
    """Makes `attributed`, of the entries that a call can ask for, and `outermost`, of calls."""
    store.database.execute(f"{_CALLS}; {_ATTRIBUTION}")


def fill(store: Store) -> None:
    """Gives the store its events, once kernels have their launches."""
    store.database.execute(f"{_HOST}; {_GPU}; {_WAITS}")
