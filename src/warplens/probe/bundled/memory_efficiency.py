"""Half-warp accesses to global memory, over the 64-byte segments that they touch."""

from warplens import probe

accesses = probe.Counter("half_warp_accesses", by="site")
segments = probe.Counter("segments", by="site")
probe.Ratio("memory_efficiency", accesses, segments)


@probe.before(space=("global", "generic"))
def count(at: probe.Site) -> None:
    for access in at.accesses:
        if access.space == "shared":
            continue  # the other end of a copy
        takes_part, half = access.active and access.is_in("global"), at.lane // 16
        halves = at.distinct(half, takes_part)
        touched = at.distinct(access.address // 64 * 2 + half, takes_part)
        if at.is_leader:
            accesses.add(halves.bit_count())
            segments.add(touched.bit_count())
