"""Probes in a kernel's PTX, which the driver then compiles."""

from __future__ import annotations

import functools
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass

from warplens import ptx
from warplens.engine import Outline
from warplens.engine.memory import BASE
from warplens.host.gpu import relocation
from warplens.host.gpu.binaries import Binary
from warplens.host.gpu.context import SHARDS, Context
from warplens.host.gpu.contraction import Products
from warplens.host.gpu.driver import Driver
from warplens.host.gpu.kernels import Attribute, Copy, Original, attribute_of
from warplens.host.gpu.loading import compile_module
from warplens.host.probing.target import Unprobeable
from warplens.probe import core
from warplens.probe.core.layout import CONTEXT, Layout
from warplens.ptx.module import rank
from warplens.trace import shorten

_WARPGROUP_PRODUCT = re.compile(r"wgmma\.mma_async\b.*\.m(\d+)n(\d+)k(\d+)\b.*\.f(?:16|32)\b").match
_WARPGROUP_THREADS = 128
_MAY_ROUND = (
    "{} leaves it to ptxas whether some multiplications are fused across branches, so with probes "
    "their last bits may differ. Build with --fmad=false to rule that out."
)


@dataclass
class _Unplaced:
    """An outline needs no addresses."""

    module: ptx.Module
    compute_capability: int

    def address(self, variable: ptx.Variable) -> int:
        return BASE

    def function_address(self, name: str) -> int:
        return 0

    def host_pointer(self, address: int, size: int) -> None:
        return None


class PtxKernel(Original, Outline):
    def __init__(
        self, driver: Driver, handle: int, binary: Binary, module: ptx.Module, name: str
    ) -> None:
        Outline.__init__(self, _Unplaced(module, max(rank(module.target)[0], 70)), name)
        Original.__init__(self, driver, handle, binary)
        opcodes = (listed.instruction.opcode for listed in self.listing)
        self.shares_registers = any(opcode.startswith("setmaxnreg") for opcode in opcodes)
        self.texts: dict[tuple[core.Probe, ...], tuple[Layout, relocation.Relocated]] = {}

    def flops_by_pc(self) -> dict[int, int]:
        """The CPU device cannot run `wgmma`, and so does not know its share."""
        flops = Outline.flops_by_pc(self)
        for pc, listed in enumerate(self.listing):
            if product := _WARPGROUP_PRODUCT(listed.instruction.opcode):
                rows, columns, depth = map(int, product.groups())
                flops[pc] = 2 * rows * columns * depth // _WARPGROUP_THREADS
        return flops

    def parameter_sizes(self, driver: Driver) -> list[int]:
        return [size for _, size in self.parameters]


class PtxLevel:
    def __init__(self, context: Context) -> None:
        self._context = context

    def study(self, driver: Driver, handle: int, binary: Binary, name: str) -> PtxKernel:
        context, target = self._context, attribute_of(driver, handle, Attribute.PTX_VERSION)
        module = binary.ptx(driver.channel, context.capability, target, context.process.offers)
        if name not in module.kernels:
            raise Unprobeable("its module has PTX, but none for this kernel")
        relocation.check_calls(module, name)
        return PtxKernel(driver, handle, binary, module, name)

    def inspect(self, plain: PtxKernel) -> core.Kernel:
        return core.Kernel(plain.module, plain.name)

    def load(self, plain: PtxKernel, code: core.Kernel, probes: Sequence[core.Probe]) -> Copy:
        if (key := tuple(probes)) not in plain.texts:
            plain.texts[key] = self._instrument(plain, code, probes)
        layout, (text, addresses) = plain.texts[key]
        memory = self._context.memory
        with self._context.loading() as driver:
            module = compile_module(driver, text, plain.most_registers)
            self._context.keep(plain.binary, module)
            handle = driver.get("cuModuleGetFunction", module, plain.name)
            context, table = (
                driver.variable("cuModuleGetGlobal_v2", module, name) if name in text else None
                for name in (CONTEXT, relocation.ADDRESSES)
            )
            copy = Copy(driver, memory, handle, layout, context)
        if (CONTEXT in text and not context) or (addresses and not table):
            raise Unprobeable("the driver does not say where a probed copy's variables are")
        if table:
            memory.write(table, struct.pack(f"<{len(addresses)}Q", *addresses))
        return copy

    def _instrument(
        self, plain: PtxKernel, code: core.Kernel, probes: Sequence[core.Probe]
    ) -> tuple[Layout, relocation.Relocated]:
        instrumented = core.instrument([code], probes, SHARDS)
        if any(Products(function.syntax).in_doubt for function in code.functions):
            journal = self._context.process.logbook.journal
            journal.tell(_MAY_ROUND.format(shorten(code.name)), topic=_MAY_ROUND)
        find = functools.partial(self._context.address, plain, probes)
        return instrumented.layout, relocation.relocate(instrumented.module, plain.name, find)
