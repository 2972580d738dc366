"""Every instruction that a warp executes, with its active lanes, its guard and its addresses."""

from warplens import probe

executed = probe.Records("executed", guard=int, address=int, second_address=int)
windows = probe.Counter("windows", combine="min")

NO_ADDRESS = -1
WINDOW_BYTES = 1 << 24


@probe.before
def trace(at: probe.Site) -> None:
    addresses = [NO_ADDRESS, NO_ADDRESS]
    for turn, access in enumerate(at.accesses):
        if access.space not in ("const", "param"):
            addresses[turn] = access.address if access.active else NO_ADDRESS
        for space in ("shared", "local") if access.space == "generic" else ():
            if access.active and access.is_in(space):
                windows.add(access.address & -WINDOW_BYTES, label=space)
    guard = at.ballot(at.guard) if at.instruction.is_guarded else at.lanes
    executed.emit(guard=guard, address=addresses[0], second_address=addresses[1])
