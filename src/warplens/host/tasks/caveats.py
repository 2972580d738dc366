"""Words for what the graph's builder could not see."""

import enum
import os
from collections.abc import Iterator, Mapping

from warplens.host.tasks.names import Caveat, Site
from warplens.host.tasks.spool import Control

_LEAST_STALL_NS = 2_000_000
_LEAST_STALL_SHARE = 0.05  # of the run's time, or of its work if that is less
_PROCESS = "process"


class Trouble(enum.IntEnum):
    """As in native/tasks/build.hpp. The first two are in nanoseconds, the rest in tasks."""

    BLOCKED = 0
    GIL = 1
    UNJOINED = 2
    CYCLE = 3
    UNSEEN = 4
    CUT_SHORT = 5


def of_trouble(trouble: Trouble, site: int | None, amount: int, run_ns: int) -> Caveat | None:
    if trouble <= Trouble.GIL and amount < max(_LEAST_STALL_NS, _LEAST_STALL_SHARE * run_ns):
        return None
    time = f"{amount / 1e6:,.0f} ms"
    tasks = "1 task" if amount == 1 else f"{amount:,} tasks"
    processes = "A process" if amount == 1 else f"{amount:,} processes"
    match trouble:
        case Trouble.BLOCKED:
            who = "Tasks from here" if site else "The main thread"
            doubts = "span"
            message = (
                f"{who} spent {time} off the CPU, on locks, I/O or sleep. That is not work, and "
                "if it was a wait for another task, the true span is longer."
            )
        case Trouble.GIL:
            doubts = "span"
            message = (
                f"Python threads waited {time} for the GIL, so their parallelism is not real: "
                "more cores will not speed them up. Use processes, or code that releases the GIL."
            )
        case Trouble.UNJOINED:
            doubts = "span"
            message = (
                f"Nothing was seen to wait for {tasks} from here. Either the program ended "
                "first, or it waits in a way that cannot be seen, and the true span is longer."
            )
        case Trouble.CYCLE:
            doubts = "span"
            message = (
                f"{tasks} from here went on after the wait that should have joined them. Those "
                "edges could form a cycle, and are left out."
            )
        case Trouble.UNSEEN:
            doubts = "work,span"
            message = (
                f"{processes} started here left no log: it failed to start, is linked statically, "
                "or was not given LD_PRELOAD and WARPLENS_TASKS."
            )
        case Trouble.CUT_SHORT:
            doubts = "work,span"
            message = (
                f"{processes if site else 'The program'} crashed, was killed or was lost sight "
                "of. The graph holds what it did until then, but for its last moments."
            )
    return Caveat(trouble.name.lower(), site, doubts, message)


def given_split(caveat: Caveat, cores: int | None) -> Caveat:
    """The hooks advise --split-for, whether or not it was given."""
    if caveat.kind != "partitioner" or not cores:
        return caveat
    return caveat._replace(
        message=f"TBB split this loop for the {cores:,} cores of --split-for, so its parallelism "
        "is what it would have on those."
    )


def of_cut_off(control: Control) -> Caveat:
    if control.error:
        cause = f"could not be written ({os.strerror(control.error)})"
        remedy = "Set TMPDIR to a place with more room."
    else:
        cause = f"reached its limit of {control.most_bytes >> 20:,} MB"
        remedy = "Raise --task-limit, or give the program less to do."
    message = (
        f"The log of tasks {cause}, so the graph holds only the first "
        f"{control.stopped_ns / 1e9:.2f} s of the run. {remedy}"
    )
    return Caveat("truncated", None, "work,span", message)


def of_missing_lines(sites: Mapping[int, Site]) -> Iterator[Caveat]:
    """One for each binary. A shell that starts processes is not the user's to rebuild."""
    unplaced = {s.file: n for n, s in sites.items() if not s.line and s.construct != _PROCESS}
    for file, number in unplaced.items():
        message = (
            f"{file or 'The program'} has no debug info, so its spawn sites have no source lines. "
            "Build it with -g."
        )
        yield Caveat("no_debug_info", number, "lines", message)
