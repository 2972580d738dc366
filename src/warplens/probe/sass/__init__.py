"""The same probes in machine code. Each site's code becomes a function that a trampoline calls."""

from warplens.probe.sass.inspection import Kernel
from warplens.probe.sass.rewrite import instrument

__all__ = ["Kernel", "instrument"]
