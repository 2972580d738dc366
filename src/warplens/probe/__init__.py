"""Write a probe: code that warplens puts into kernels as they load.

    from warplens import probe

    wide = probe.Counter("wide_loads", by="site")

    @probe.before(kind="load", space="global")
    def count(at: probe.Site) -> None:
        if at.guard and at.address % 16 == 0:
            wide.add(1)

The names in `__all__` are the API. The modules in this package are internal.
"""

from warplens.probe.core import Block as BasicBlock
from warplens.probe.core import Function, Instruction, Kernel, Operand, ProbeError
from warplens.probe.host import ApiCall, Launch, Record, Results, Row, totals
from warplens.probe.python.draft import option
from warplens.probe.python.hooks import (
    after,
    before,
    block_entry,
    block_exit,
    function_entry,
    function_exit,
    kernel_entry,
    kernel_exit,
    on_api_call,
    on_exit,
    on_launch_begin,
    on_launch_end,
    on_load,
    segment_entry,
)
from warplens.probe.python.outputs import Counter, Histogram, Ratio, Records
from warplens.probe.python.site import Access, Site
from warplens.probe.python.state import PerThread, Setting, SharedArray, cuda

__all__ = [
    "Access",
    "ApiCall",
    "BasicBlock",
    "Counter",
    "Function",
    "Histogram",
    "Instruction",
    "Kernel",
    "Launch",
    "Operand",
    "PerThread",
    "ProbeError",
    "Ratio",
    "Record",
    "Records",
    "Results",
    "Row",
    "Setting",
    "SharedArray",
    "Site",
    "after",
    "before",
    "block_entry",
    "block_exit",
    "cuda",
    "function_entry",
    "function_exit",
    "kernel_entry",
    "kernel_exit",
    "on_api_call",
    "on_exit",
    "on_launch_begin",
    "on_launch_end",
    "on_load",
    "option",
    "segment_entry",
    "totals",
]
