"""The 32-byte sectors that requests to global memory touch, and the fewest that they could."""

from warplens import probe

requests = probe.Counter("global_requests", by="site")
sectors = probe.Counter("global_sectors", by="site")
ideal = probe.Counter("ideal_sectors", by="site")
probe.Ratio("sectors_per_request", sectors, requests)


def cost(at: probe.Site, address: int, size: int, takes_part: bool) -> tuple[int, int]:
    """The sectors of a warp's request, and the fewest."""
    touched = at.distinct(address // 32, takes_part).bit_count()
    elements = at.distinct(address, takes_part).bit_count()
    return touched, (elements * size + 31) // 32


def bulk_cost(at: probe.Site, address: int, size: int) -> tuple[int, int]:
    """The same for one lane's range, which is a request of its own."""
    return (address % 32 + size + 31) // 32, (size + 31) // 32


@probe.before(space=("global", "generic"))
def count(at: probe.Site) -> None:
    for access in at.accesses:
        if access.space == "shared":
            continue  # the other end of a copy
        takes_part = access.active and access.is_in("global")
        if "bulk" in at.instruction.modifiers:
            touched, fewest = bulk_cost(at, access.address, access.size)
            tells = takes_part
        else:
            touched, fewest = cost(at, access.address, access.size, takes_part)
            tells = at.is_leader and touched > 0
        if tells:
            requests.add(not access.continues)
            sectors.add(touched)
            ideal.add(fewest)
