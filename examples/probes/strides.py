"""A histogram of the distance, in elements, between the global addresses of neighbouring lanes."""

from warplens import probe

strides = probe.Histogram("strides", 33, by="site")


@probe.before(kind=("load", "store"), space="global")
def measure(at: probe.Site) -> None:
    (access,) = at.accesses
    taking_part = at.ballot(access.active)
    below = taking_part & ((1 << at.lane) - 1)
    neighbour = at.shuffle(access.address, below.bit_length() - 1 if below else at.lane)
    if access.active and below:
        strides.add(abs(access.address - neighbour) // access.size)
