"""Probes in the C language of Lynx."""

import os
from pathlib import Path

from warplens.probe import core
from warplens.probe.lynx import sections, syntax
from warplens.probe.lynx.context import Context, Memory
from warplens.probe.lynx.statements import hooks

__all__ = ["load"]

_SHARED_SLOTS = 1024


def load(path: str | os.PathLike[str]) -> core.Probe:
    """Every mistake in the specification is a `ProbeError` here, before any kernel is known."""
    file = os.fspath(path)
    memory = Memory(core.Array("globalMem"), core.SharedArray(_SHARED_SLOTS))
    probe = core.Probe(Path(file).stem, file, outputs=[memory.counters])
    try:
        context = None
        for section in sections.split(syntax.read(file)):
            context = Context(section, memory, context)
            probe.hooks += hooks(context)
    except syntax.Fault as fault:
        raise core.ProbeError(file, fault.line, str(fault)) from None
    return probe
