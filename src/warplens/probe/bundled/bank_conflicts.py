"""The passes through the banks that shared memory requests take, and would with no conflict."""

from warplens import probe

requests = probe.Counter("shared_requests", by="site")
wavefronts = probe.Counter("shared_wavefronts", by="site")
ideal = probe.Counter("ideal_wavefronts", by="site")
probe.Ratio("conflict_ways", wavefronts, ideal)

LOW = 2**32 - 1  # keys of 32 bits are matched sooner


def cost(
    at: probe.Site, address: int, size: int, takes_part: bool, is_atomic: bool
) -> tuple[int, int]:
    """The passes of a warp's request, and the fewest. Atomics on one word take turns."""
    # A wide access takes several banks at once, so fewer lanes are served together.
    width = max(size, 4)
    banks = 128 // width
    group, word, takers = at.lane // banks, address // width, at.ballot(takes_part)
    queue = takers if is_atomic else at.distinct(word * 8 + group & LOW, takes_part)
    ahead = queue & at.match(word % banks * 8 + group & LOW) & ((1 << at.lane) - 1)
    passes = at.distinct(ahead.bit_count() * 8 + group & LOW, queue >> at.lane & 1 == 1)
    groups = sum([takers >> first & (2**banks - 1) != 0 for first in range(0, 32, banks)])
    return passes.bit_count(), groups


def bulk_cost(at: probe.Site, address: int, size: int) -> tuple[int, int]:
    """The same for one lane's range, which is a request of its own."""
    return (size + 127) // 128, (size + 127) // 128


@probe.before(space=("shared", "generic"))
def count(at: probe.Site) -> None:
    for access in at.accesses:
        if access.space == "global":
            continue  # the other end of a copy
        takes_part = access.active and access.is_in("shared")
        if "bulk" in at.instruction.modifiers:
            passes, fewest = bulk_cost(at, access.address, access.size)
            tells = takes_part
        else:
            is_atomic = access.reads and access.writes
            passes, fewest = cost(at, access.address, access.size, takes_part, is_atomic)
            tells = at.is_leader and passes > 0
        if tells:
            requests.add(not access.continues)
            wavefronts.add(passes)
            ideal.add(fewest)
