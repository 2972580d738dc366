"""Holds a timeline's events out of core, and gives them back matched and in the order of time."""

import contextlib
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, get_args

import duckdb
import pyarrow as pa

from warplens.formats.reading import FormatError, Malformed
from warplens.formats.timeline.events import GpuWork, HostEvent, Role, StreamLabel, Wait

Event = HostEvent | GpuWork | Wait | StreamLabel

_TABLES = {HostEvent: "host", GpuWork: "work", Wait: "waits", StreamLabel: "labels"}
_TYPES = {int: pa.int64(), str: pa.string(), bool: pa.bool_()}
_BATCH_ROWS = 20_000
_SETTINGS: dict[str, Any] = {
    "memory_limit": "400MB",
    "threads": 2,
    "autoinstall_known_extensions": False,
}
_LEAST_TURN = 16
"""A thread takes turns with another if it has this many events in a row, on average."""

# Ranks' collectives are matched by their order. That is trusted only if all have as many, and if
# in every match none ends before all have begun.
_MEETINGS = """
    CREATE TABLE meetings AS
    WITH members AS (
        SELECT work.rowid AS item, collective, begin_ns + shift AS first, end_ns + shift AS last,
            row_number() OVER (PARTITION BY collective, process, device ORDER BY begin_ns) AS turn
        FROM work JOIN shifts USING (process) WHERE collective IS NOT NULL
    ), matches AS (
        SELECT collective, turn, count(*) AS ranks, max(first) AS meeting_ns, min(last) AS last
        FROM members GROUP BY ALL
    ), sound AS (
        SELECT collective, turn, meeting_ns, row_number() OVER (ORDER BY meeting_ns) - 1 AS meeting
        FROM matches SEMI JOIN (
            SELECT collective FROM matches GROUP BY ALL
            HAVING min(ranks) = max(ranks) AND min(ranks) > 1 AND bool_and(meeting_ns <= last)
        ) USING (collective)
    )
    SELECT item, meeting, meeting_ns FROM members JOIN sound USING (collective, turn)"""

_CLOSE_RANGES = """
    UPDATE host SET end_ns = last FROM (
        SELECT process, thread, max(coalesce(end_ns, begin_ns)) AS last FROM host GROUP BY ALL
    ) ends
    WHERE end_ns IS NULL AND host.process = ends.process AND host.thread = ends.thread"""

# A driver call may repeat the correlation id of the runtime call around it.
_CALLS = f"""
    CREATE TABLE calls AS
    SELECT process, correlation, thread, begin_ns AS issued_ns, end_ns AS returned_ns, rowid AS item
    FROM host WHERE role = {Role.CALL:d} AND correlation IS NOT NULL
    QUALIFY row_number() OVER (
        PARTITION BY process, correlation ORDER BY begin_ns, end_ns DESC) = 1"""

_THREADS = f"""
    WITH launchers AS (
        SELECT DISTINCT thread FROM calls SEMI JOIN work USING (process, correlation)
        WHERE process = $process
    ), turns AS (
        SELECT thread, count(*) FILTER (thread IS DISTINCT FROM before) AS turns, count(*) AS events
        FROM (
            SELECT thread, lag(thread) OVER (ORDER BY begin_ns) AS before
            FROM host SEMI JOIN launchers USING (thread)
            WHERE process = $process AND role <> {Role.LABEL:d}
                AND (SELECT count(*) FROM launchers) > 1
        ) GROUP BY ALL
    )
    SELECT thread, count(*) FILTER (role <> {Role.LABEL:d}),
        min(begin_ns) + $shift, max(end_ns) + $shift,
        max(end_ns) FILTER (role <> {Role.LABEL:d}) + $shift,
        thread IN (FROM launchers),
        bool_or(starts_with(name, 'autograd::engine::evaluate_function')),
        thread IN (SELECT thread FROM turns WHERE turns > 1 AND events >= {_LEAST_TURN} * turns)
    FROM host WHERE process = $process GROUP BY thread ORDER BY 3, 1"""

_HOST = """
    SELECT host.rowid, thread, begin_ns + $shift, end_ns + $shift, name, role, correlation,
        device, stream, event_stream, record, recorded_in, uses
    FROM host
    LEFT JOIN (SELECT DISTINCT ON (correlation) * FROM waits WHERE process = $process)
        USING (process, correlation)
    LEFT JOIN (
        SELECT record AS correlation, first(event_stream) AS recorded_in, count(*) AS uses
        FROM waits WHERE process = $process GROUP BY ALL
    ) USING (correlation)
    WHERE process = $process ORDER BY begin_ns, role, end_ns DESC, host.rowid"""

_WORK = """
    SELECT coalesce(issued_ns, begin_ns) + $shift AS issued,
        coalesce(returned_ns, begin_ns) + $shift AS returned, calls.item, meeting, meeting_ns,
        work.* REPLACE (begin_ns + $shift AS begin_ns, end_ns + $shift AS end_ns)
    FROM work
    LEFT JOIN calls USING (process, correlation)
    LEFT JOIN meetings ON meetings.item = work.rowid
    WHERE work.process = $process
    ORDER BY issued, returned DESC, coalesce(calls.item, 0), begin_ns, work.rowid"""


@dataclass
class Process:
    number: int
    """What the trace calls it."""
    shift_ns: int = 0
    """From its file's clock to the trace's."""
    thread_names: dict[int, str] = field(default_factory=dict)


class ThreadFacts(NamedTuple):
    number: int
    events: int
    first_ns: int
    last_label_ns: int
    last_ns: int | None
    """Of the events that are no mere labels."""
    launches: bool
    runs_autograd: bool
    takes_turns: bool


class Hosted(NamedTuple):
    """A host event, with its `Wait`."""

    item: int
    thread: int
    begin_ns: int
    end_ns: int
    name: str
    role: int
    correlation: int | None
    device: int | None
    stream: int | None
    event_stream: int | None
    record: int | None
    recorded_in: int | None
    """The stream in which this call records an event that `uses` later calls refer to."""
    uses: int | None


class Issued(NamedTuple):
    issued_ns: int
    returned_ns: int
    call: int | None
    """The `item` of the call that asked for it."""
    meeting: int | None
    meeting_ns: int | None
    """When the last rank began."""
    work: GpuWork


class Store:
    def __init__(self, database: duckdb.DuckDBPyConnection) -> None:
        self.processes: dict[int, Process] = {}
        """By the key that their events have."""
        self.events = 0
        self.database = database
        """Events may also go straight into its tables: `host`, `work`, `waits` and `labels`."""
        self._held: defaultdict[type[Event], list[Event]] = defaultdict(list)
        for kind, table in _TABLES.items():
            database.from_arrow(_layout(kind).empty_table()).create(table)

    def add(self, event: Event) -> None:
        self._held[type(event)].append(event)
        self.events += 1
        if not self.events % _BATCH_ROWS:
            self.flush()

    def flush(self) -> None:
        for kind, events in self._held.items():
            try:
                batch = pa.table(list(zip(*events, strict=True)), schema=_layout(kind))
            except (pa.ArrowException, OverflowError) as error:
                raise Malformed(f"an event has a value of the wrong type ({error})") from None
            self.database.from_arrow(batch).insert_into(_TABLES[kind])
        self._held.clear()

    def seal(self) -> None:
        """All events are in."""
        self.flush()
        shifts = [(key, process.shift_ns) for key, process in self.processes.items()]
        self.database.execute("CREATE TABLE shifts (process BIGINT, shift BIGINT)")
        self.database.executemany("INSERT INTO shifts VALUES (?, ?)", shifts)
        self.database.execute(";".join([_CLOSE_RANGES, _CALLS, _MEETINGS]))

    def start_ns(self) -> int:
        ((start,),) = self._rows("""
            SELECT min(begin_ns + shift) FROM (
                SELECT process, begin_ns FROM host UNION ALL SELECT process, begin_ns FROM work
            ) JOIN shifts USING (process)""")
        return int(start or 0)

    def meetings(self) -> Iterator[int]:
        """The time of each."""
        rows = self._rows("SELECT DISTINCT meeting, meeting_ns FROM meetings ORDER BY 1")
        return (time for _, time in rows)

    def devices(self, key: int) -> int:
        ((count,),) = self._rows(f"SELECT count(DISTINCT device) FROM work WHERE process = {key}")
        return int(count)

    def threads(self, key: int) -> list[ThreadFacts]:
        return list(map(ThreadFacts._make, self._rows(_THREADS, key)))

    def host_events(self, key: int) -> Iterator[Hosted]:
        """By their begin, with the outer of two that begin at once first."""
        return map(Hosted._make, self._rows(_HOST, key))

    def gpu_work(self, key: int) -> Iterator[Issued]:
        """In the order in which it was asked for."""
        return (Issued._make((*row[:5], GpuWork._make(row[5:]))) for row in self._rows(_WORK, key))

    def stream_labels(self, key: int) -> Iterator[StreamLabel]:
        sql = """
            SELECT * REPLACE (begin_ns + $shift AS begin_ns, end_ns + $shift AS end_ns)
            FROM labels WHERE process = $process"""
        return map(StreamLabel._make, self._rows(sql, key))

    def _rows(self, sql: str, key: int | None = None) -> Iterator[tuple[Any, ...]]:
        about = {} if key is None else {"process": key, "shift": self.processes[key].shift_ns}
        with self.database.cursor() as cursor:
            cursor.execute(sql, about)
            while rows := cursor.fetchmany(_BATCH_ROWS):
                yield from rows


@contextlib.contextmanager
def temporary_store(path: Path) -> Iterator[Store]:
    """`path` is the file to blame if the room runs out."""
    with tempfile.TemporaryDirectory(prefix="warplens-") as folder:
        try:
            with duckdb.connect(Path(folder, "events"), config=_SETTINGS) as database:
                database.execute("SET enable_progress_bar = false")
                yield Store(database)
        except duckdb.OutOfRangeException:
            raise FormatError(f"{path} has times that lie centuries apart.") from None
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise FormatError(
                f"cannot sort the events of {path} ({str(error).splitlines()[0]}). "
                "Set TMPDIR to a folder with more room."
            ) from None


def _layout(kind: type[Event]) -> pa.Schema:
    hints = kind.__annotations__.items()
    return pa.schema({name: _TYPES[(get_args(hint) or [hint])[0]] for name, hint in hints})
