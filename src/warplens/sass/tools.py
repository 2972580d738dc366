"""NVIDIA's programs that read and make machine code."""

from pathlib import Path

from warplens import toolkit
from warplens.errors import WarplensError

UNTRIED = (
    "machine code that warplens has rewritten has never run on hardware. Compare the program's "
    "results with those of a plain run."
)


def tool(name: str) -> Path:
    if found := toolkit.find(name):
        return found
    raise WarplensError(
        f"{name} was not found, and machine code needs it. Put the CUDA toolkit's bin folder on "
        "PATH, or install warplens with its `sass` extra: pip install '.[sass]' in a clone."
    )


def require_tools() -> None:
    """Those that rewriting needs."""
    for name in "nvdisasm", "ptxas":
        tool(name)
