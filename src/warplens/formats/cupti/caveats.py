"""Tells the user what CUPTI missed, and what the probes did to the times."""

from warplens.formats.cupti.spool import Kind
from warplens.formats.cupti.timeline import IS_TIMED
from warplens.formats.sink import Sink
from warplens.formats.timeline.store import Store

# For each kind: the query that counts its cases, and what to say of them.
_CAVEATS = {
    "dropped_records": (
        f"SELECT sum(amount) FROM entries WHERE kind = {Kind.DROPPED:d}",
        "Records that CUPTI dropped, for lack of memory: {count:,}. The timeline lacks them.",
    ),
    "cut_short": (
        f"SELECT count(*) FILTER (kind = {Kind.STARTED:d}) "
        f"- count(*) FILTER (kind = {Kind.ENDED:d}) FROM entries",
        "Processes that ended without their exit handlers, as by a crash, _exit or exec: "
        "{count:,}. The timeline may lack their last moments.",
    ),
    "untimed": (
        f"""SELECT (
            SELECT count(*) FROM attributed
            WHERE kind IN ({Kind.KERNEL:d}, {Kind.COPY:d}, {Kind.FILL:d}) AND NOT {IS_TIMED}
        ) + (SELECT count(*) FROM launches ANTI JOIN matches USING (launch))""",
        "Kernels and copies that CUPTI gave no time: {count:,}. The timeline lacks them. They may "
        "have failed or not have ended, or the GPU's memory was full.",
    ),
}
_PROBED = (
    "Launches that ran with probes: {count:,}. Their times include the probes' work, and their "
    "calls include compiling and waiting for results. Record with `--probe none` for clean times."
)
_WATCHED = (
    "Launch calls waited for warplens to choose their probes, which counts as the host's work. "
    "Record with `--probe none` for clean times."
)


def write(store: Store, sink: Sink, *, has_probes: bool) -> None:
    def count_of(sql: str) -> int:
        ((count,),) = store.database.execute(sql).fetchall()
        return int(count or 0)

    def add(kind: str, message: str) -> None:
        sink.add("caveats", kind=kind, doubts="work, span", message=message)

    if has_probes:
        count = count_of("SELECT count(*) FROM gpu_launches WHERE probed")
        add("probed", _PROBED.format(count=count) if count else _WATCHED)
    for kind, (sql, text) in _CAVEATS.items():
        if count := count_of(sql):
            add(kind, text.format(count=count))
