"""What `warplens.profile` asks of the server. A path comes as the payload."""

import json
import os
from pathlib import Path

from warplens.host.cuda.calls import Caller, Pointer, api, look_up


@api("beginProfile", despite_fault=True)
def begin(caller: Caller, result: Pointer, this_thread: int) -> None:
    handle = caller.runtime.new_handle()
    caller.runtime.tallies[handle] = caller.context.tallies.open(bool(this_thread))
    caller.store_word(result, handle)


@api("endProfile", despite_fault=True)
def end(caller: Caller, _: Pointer, handle: int) -> None:
    caller.context.tallies.close(look_up(caller.runtime.tallies, handle))


@api("summarizeProfile", despite_fault=True)
def summarize(caller: Caller, _: Pointer, handle: int) -> None:
    """Waits for its own launches only, as other work may be waiting for the program."""
    tally = look_up(caller.runtime.tallies, handle)
    # Another thread's call may not have queued its launch yet.
    queued = {each: op for each in tally.entries if (op := each.operation) and op.queue}
    tally.entries = list(queued)
    for operation in queued.values():
        caller.wait(operation)
    caller.client.deliver_output(caller.channel)
    Path(os.fsdecode(caller.payload)).write_text(json.dumps(tally.summary()))


@api("traceProfile", despite_fault=True)
def write_trace(caller: Caller, _: Pointer, handle: int) -> None:
    tally = look_up(caller.runtime.tallies, handle)
    arch, suppressions = caller.context.architecture.name, caller.context.journal.suppressions
    tally.write_trace(os.fsdecode(caller.payload), arch, suppressions)


@api("dropProfile", despite_fault=True)
def drop(caller: Caller, _: Pointer, handle: int) -> None:
    look_up(caller.runtime.tallies, handle)
    del caller.runtime.tallies[handle]
