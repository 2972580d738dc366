"""How often warps execute barriers, warp barriers and memory fences."""

from warplens import probe

barriers = probe.Counter("barriers", by="site")
warp_barriers = probe.Counter("warp_barriers", by="site")
fences = probe.Counter("fences", by="site")


def counter_for(instruction: probe.Instruction) -> probe.Counter:
    if "fence" in instruction.classes:
        return fences
    return warp_barriers if "warp" in instruction.modifiers else barriers


@probe.before(
    opcode=("bar", "barrier", "mbarrier.arrive", "mbarrier.arrive_drop", "membar", "fence")
)
def count(at: probe.Site) -> None:
    takes_effect = at.any(at.guard)
    if at.is_leader and takes_effect:
        counter_for(at.instruction).add(1)
