"""Gives the trace's launches their times, and makes launches of the kernels that it lacks."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from warplens.formats.cupti import Selects
from warplens.formats.cupti.spool import Kind
from warplens.formats.cupti.timeline import IS_TIMED
from warplens.formats.sink import Sink
from warplens.formats.timeline.events import collective
from warplens.formats.timeline.store import Store
from warplens.trace import Manifest, demangle, stored
from warplens.trace.schema import SHAPE, TABLES

_ROWS_AT_ONCE = 20_000
_SHAPE = ", ".join(SHAPE)
_LOOK = f"coalesce(anything, concat_ws(' ', text, {_SHAPE}))"
_UNSEEN = (
    "It ran without probes: warplens did not see its launch. Libraries can launch by a way that "
    "NVIDIA does not document, and a kernel can launch a graph. An autotuner's trials are left "
    "alone on purpose."
)

# A launch's window lies within the runtime's call, and around the driver's. So it overlaps the
# outermost of them. A graph's launches share one, and are told apart by name, shape and order.
_MATCHES = f"""
    CREATE TABLE ran AS
    SELECT attributed.* EXCLUDE (kind, name), attributed.rowid AS item, text
    FROM attributed JOIN names USING (process, name) WHERE kind = {Kind.KERNEL:d};

    CREATE TABLE seen AS
    SELECT launch, probed, mangled AS text, {_SHAPE}, calls.process, call
    FROM gpu_launches windows
    ASOF JOIN (FROM outermost SEMI JOIN ran USING (process, call)) calls
        ON windows.thread = calls.thread AND windows.end_ns >= calls.begin_ns
    JOIN launches USING (launch) JOIN kernels USING (kernel_id)
    WHERE calls.end_ns >= windows.begin_ns;

    CREATE TABLE matches AS
    WITH lone AS (  -- for which the driver need not have told the name
        SELECT process, call, '' AS anything FROM seen GROUP BY ALL HAVING count(*) = 1
        INTERSECT SELECT process, call, '' FROM ran GROUP BY ALL HAVING count(*) = 1
    )
    SELECT item, launch, probed FROM (
        SELECT process, call, launch, probed, {_LOOK} AS look,
            row_number() OVER (PARTITION BY process, call, look ORDER BY launch) AS turn
        FROM seen LEFT JOIN lone USING (process, call)
    ) JOIN (
        SELECT process, call, item, {_LOOK} AS look,
            row_number() OVER (PARTITION BY process, call, look ORDER BY id, begin_ns) AS turn
        FROM ran SEMI JOIN seen USING (process, call) LEFT JOIN lone USING (process, call)
    ) USING (process, call, look, turn);

    CREATE TABLE additions AS
    SELECT item, (SELECT coalesce(max(launch), -1) FROM launches) + row_number() OVER (
        ORDER BY coalesce(asked_ns, nullif(begin_ns, 0)), id, begin_ns, item) AS launch
    FROM ran ANTI JOIN matches USING (item)
    LEFT JOIN (SELECT process, call, min(begin_ns) AS asked_ns FROM outermost GROUP BY ALL)
        USING (process, call);

    CREATE VIEW timed_kernels AS
    SELECT *, if({IS_TIMED}, end_ns - begin_ns, NULL) AS duration_ns FROM ran JOIN (
        SELECT *, false AS is_new FROM matches
        UNION ALL SELECT item, launch, false, true FROM additions
    ) USING (item);

    CREATE TABLE new_kernels AS
    SELECT *, (SELECT coalesce(max(kernel_id), -1) FROM kernels)
        + row_number() OVER (ORDER BY text, registers, static_shared_bytes) AS kernel_id
    FROM (SELECT DISTINCT text, registers, static_shared_bytes FROM timed_kernels WHERE is_new)"""

# Streams take CUPTI's numbers, which their tracks have.
_LAUNCHES = f"""
    SELECT launches.* REPLACE (
        coalesce(timed.stream, launches.stream) AS stream, timed.duration_ns AS duration_ns)
    FROM launches LEFT JOIN (FROM timed_kernels WHERE NOT is_new) timed USING (launch)
    UNION ALL BY NAME
    SELECT launch, kernel_id, pid AS process, 'gpu' AS device, stream, {_SHAPE},
        dynamic_shared_bytes, duration_ns, 'ok' AS status
    FROM timed_kernels JOIN processes USING (process)
    JOIN new_kernels USING (text, registers, static_shared_bytes) WHERE is_new
    ORDER BY launch"""

_NEW = """
    SELECT launch, timed.text, outermost.text
    FROM timed_kernels timed LEFT JOIN outermost USING (process, call)
    WHERE is_new ORDER BY launch"""


def match(trace: Path, about: Manifest, store: Store) -> None:
    """Makes `timed_kernels`, which has each kernel's `launch`, and `kernel_names`."""
    database = store.database
    for table in "launches", "gpu_launches", "kernels", "findings":
        columns = ", ".join(f"{name} {kind}" for name, kind in TABLES[table].items())
        database.execute(f"CREATE TABLE {table} ({columns})")
        for path in stored.paths(trace, about, table):
            with path.open("rb") as source:
                for batch in pq.ParquetFile(source).iter_batches(_ROWS_AT_ONCE):
                    database.from_arrow(pa.table(batch)).insert_into(table)
    database.execute(_MATCHES)
    texts = [text for (text,) in _rows(store, "SELECT DISTINCT text FROM ran")]
    names = {"text": texts, "collective": [collective(demangle(text)) for text in texts]}
    layout = pa.schema(dict.fromkeys(names, pa.string()))
    database.from_arrow(pa.table(names, layout)).create("kernel_names")


def write(store: Store, sink: Sink, selects: Selects | None) -> None:
    """All of the table `launches`, and what its new rows need."""
    names = {}
    for text, registers, shared_bytes, kernel_id in _rows(store, "FROM new_kernels"):
        names[text] = demangle(text)
        sink.add(
            "kernels",
            kernel_id=kernel_id,
            kernel=names[text],
            mangled=text,
            static_shared_bytes=shared_bytes,
        )
        sink.add("resources", kernel_id=kernel_id, registers=registers)
    add_launch = sink.appender("launches", " ".join(TABLES["launches"]))
    for row in _rows(store, _LAUNCHES, sink):
        add_launch(row)
    if selects:
        _excuse(store, sink, selects, names)


def _excuse(store: Store, sink: Sink, selects: Selects, names: dict[str, str]) -> None:
    """The host says once, of no kernel, that a graph or a deprecated call goes without probes."""
    general = "SELECT message FROM findings WHERE kind = 'not_profiled' AND kernel IS NULL"
    said = [message for (message,) in _rows(store, general) if "without probes" in message]

    @functools.cache
    def is_explained(call: str) -> bool:
        family = call.partition("_")[0].replace("cuda", "cu", 1)
        subject = "a graph's kernels" if family == "cuGraphLaunch" else f"kernels that {family} "
        return any(message.startswith(subject) for message in said)

    add = sink.appender(
        "findings", "launch kernel", kind="not_profiled", message=_UNSEEN, occurrences=1
    )
    for launch, text, call in _rows(store, _NEW, sink):
        if selects(text, launch) and not (call and is_explained(call)):
            add((launch, names[text]))


def _rows(store: Store, sql: str, sink: Sink | None = None) -> Iterator[tuple[Any, ...]]:
    with store.database.cursor() as cursor:
        cursor.execute(sql)
        while rows := cursor.fetchmany(_ROWS_AT_ONCE):
            yield from rows
            if sink:
                sink.rest()
