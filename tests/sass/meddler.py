"""A probe that stops at every instruction, and does all that a probe can to a thread."""

from warplens import probe

seen = probe.Counter("seen")
sum_ = probe.PerThread(0)


@probe.before()
def count(at: probe.Site) -> None:
    if at.guard:
        seen.add(1)


@probe.before(opcode="STG")
def drop(at: probe.Site) -> None:
    if sum_.value > 7:
        at.skip()


@probe.after(opcode="ld")
def change(at: probe.Site) -> None:
    for result in at.instruction.results:
        if result.kind == "register":
            sum_.value += at.read_bits(result)
            at.write_bits(result, 1000 // (at.read_bits(result) + sum_.value))
