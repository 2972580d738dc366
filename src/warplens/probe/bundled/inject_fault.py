"""Flip one bit of one result. Options: launch, thread, result, bit, kernel, line, opcode.

Launches, the threads of a grid and the results that a thread writes are numbered from 0, among
those that kernel, line and opcode leave. In a narrower register, the bit's number goes round.
"""

import itertools

from warplens import probe

LAUNCH, THREAD, RESULT, BIT = (probe.option(n, 0) for n in ("launch", "thread", "result", "bit"))
KERNEL = probe.option("kernel", "")
if min(LAUNCH, THREAD, RESULT, BIT) < 0 or BIT > 63:
    raise ValueError("launch, thread and result count from 0, and bit is from 0 to 63")

faults = probe.Records("faults", bit=int, before=int, after=int)
candidates = probe.Counter("candidates")
written = probe.PerThread(0)  # only the chosen thread's ever reaches 0
launches = itertools.count()


@probe.on_launch_begin
def choose(launch: probe.Launch) -> None:
    is_named = KERNEL in launch.kernel.name or KERNEL in launch.kernel.mangled
    launch.instrumented = is_named and next(launches) == LAUNCH


@probe.kernel_entry
def begin(at: probe.Site) -> None:
    written.value = 0 if at.global_thread == THREAD else -(2**63)


@probe.after(line=probe.option("line", 0) or None, opcode=probe.option("opcode", "") or None)
def flip(at: probe.Site) -> None:
    for result in at.instruction.results:
        if result.bits <= 64 and result.kind == "register":
            bit, before, earlier = BIT % result.bits, at.read_bits(result), written.value
            if at.guard and earlier == RESULT:
                at.write_bits(result, after := before ^ 1 << bit)
                faults.emit(bit=bit, before=before, after=after, label=result.text)
            written.value = earlier + at.guard


@probe.kernel_exit
def tell(at: probe.Site) -> None:
    candidates.add(max(written.value, 0))
