"""Every address that a lane reads or writes in global, shared and local memory."""

from warplens import probe

accesses = probe.Records("accesses", address=int)


@probe.before(space=("global", "shared", "local", "generic"))
def trace(at: probe.Site) -> None:
    for access in at.accesses:
        verb = "update" if access.reads and access.writes else "read" if access.reads else "write"
        if access.active:
            accesses.emit(address=access.address, label=f"{verb} {access.space}")
