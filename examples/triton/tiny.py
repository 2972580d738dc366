"""Counts the float32 values that are stored, and those of them that are next to nothing."""

import struct

from warplens import probe

# Triton loads and stores floats as `.b32`, so they are read as bits. Without their signs, those
# have the same order as the floats.
(LIMIT,) = struct.unpack("I", struct.pack("f", probe.option("below", 1e-30)))

stored = probe.Counter("stored", by="site")
tiny = probe.Counter("tiny", by="site")
probe.Ratio("share", tiny, stored)


@probe.before(kind="store", space="global", type=("b32", "f32"))
def count(at: probe.Site) -> None:
    if at.guard:  # Triton's mask
        for value in at.instruction.sources[1:]:  # one store may have two or four
            stored.add(1)
            tiny.add(at.read_bits(value) & 0x7FFFFFFF < LIMIT)
