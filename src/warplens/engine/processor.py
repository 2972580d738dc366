"""The host's CPU. Importing this checks it, before any of the engine's code can crash on it."""

import functools
import itertools
from pathlib import Path

from warplens.errors import WarplensError

_NEEDED = ("avx2", "bmi2", "f16c", "fma")


@functools.cache
def description() -> str:
    """Its model and features: all that generated code depends on."""
    with Path("/proc/cpuinfo").open() as lines:
        first = itertools.takewhile(str.strip, lines)
        return "".join(line for line in first if line.startswith(("model", "flags")))


if _missing := [feature for feature in _NEEDED if feature not in description().split()]:
    raise WarplensError(
        f"this CPU lacks {', '.join(_missing)}. warplens needs x86-64 with AVX2; "
        "in a virtual machine, pass the host's CPU type through"
    )
