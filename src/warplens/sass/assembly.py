"""The machine code that this machine's ptxas makes of some PTX."""

from __future__ import annotations

import contextlib
import re
import threading

from warplens import cache, toolkit
from warplens.errors import WarplensError
from warplens.sass.cubin import Cubin
from warplens.sass.errors import AssemblyError, CubinError
from warplens.sass.tools import tool

_ARCH = re.compile(r"sm_\d{2,3}[af]?").fullmatch
_COMPLAINT = re.compile(r"^ptxas\b.*?(?:, (line \d+); )?\s*(?:error|fatal) +: (.*)", re.MULTILINE)
_MOST_SECONDS = 300


def assemble(text: str, arch: str, name: str, option: str = "--generate-line-info") -> Cubin:
    """By default it has the lines of the source and of `text`. `name` is for messages."""
    if not _ARCH(arch):
        raise WarplensError(f"{arch} is not an architecture. Write it like sm_90 or sm_100a.")
    ptxas = tool("ptxas")
    entry = toolkit.cache_entry("cubins", ptxas, arch, option, text)
    with contextlib.suppress(OSError, CubinError):
        return Cubin(entry.read_bytes(), name)
    is_late = threading.Event()
    timer = threading.Timer(_MOST_SECONDS, is_late.set)
    timer.start()
    try:
        report, content = toolkit.assemble(ptxas, text, arch, [option], is_late)
    finally:
        timer.cancel()
    if not content:
        cause = f"it took over {_MOST_SECONDS} s" if is_late.is_set() else _cause(report)
        raise AssemblyError(f"ptxas cannot compile {name} for {arch}: {cause}.")
    cache.store(entry, content)
    return Cubin(content, name)


def _cause(report: str) -> str:
    if not (found := _COMPLAINT.search(report)):
        return "it failed, and did not say why"
    return found[2].rstrip(". ") + (f" ({found[1]})" if found[1] else "")
