"""Counts the float32 values that are stored, and those of them that are next to nothing."""

from warplens import probe

LIMIT = probe.option("below", 1e-30)

stored = probe.Counter("stored", by="site")
tiny = probe.Counter("tiny", by="site")
probe.Ratio("share", tiny, stored)


@probe.before(kind="store", space="global", type=("b32", "f32"))
def count(at: probe.Site) -> None:
    if at.guard:  # Triton's mask
        for source in at.instruction.sources[1:]:  # one store may have two or four
            (value,) = at.read_floats(source, "f32")  # Triton calls them `.b32`
            stored.add(1)
            tiny.add(abs(value) < LIMIT)
