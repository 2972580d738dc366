"""Records the first instruction in each thread that makes a NaN or an infinity."""

import math

from warplens import probe

culprits = probe.Records("culprits", value=float)
has_told = probe.PerThread(False)


@probe.after(kind="arithmetic", type=("f32", "f64"))
def check(at: probe.Site) -> None:
    value = at.read(at.instruction.results[0])
    if at.guard and not has_told.value and not math.isfinite(value):
        culprits.emit(value=value)
        has_told.value = True
