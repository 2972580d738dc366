"""Probes in the machine code that the GPU would have run."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence

from warplens import sass
from warplens.engine.results import Listed
from warplens.host.gpu.binaries import Binary
from warplens.host.gpu.context import SHARDS, Context
from warplens.host.gpu.driver import Driver, DriverError
from warplens.host.gpu.kernels import Attribute, Constant, Copy, Original, attribute_of
from warplens.host.gpu.loading import machine_code_of
from warplens.host.probing.target import Unprobeable
from warplens.probe import core
from warplens.probe import sass as probing
from warplens.sass import variables
from warplens.sass.attributes import UNBOUNDED, Attributes, Kind
from warplens.sass.rewriter import Rewriter
from warplens.sass.work import flops


class SassKernel(Original):
    """With what an `engine.Outline` tells a trace."""

    level = "sass"

    def __init__(self, driver: Driver, handle: int, binary: Binary, code: probing.Kernel) -> None:
        super().__init__(driver, handle, binary)
        self.code, self.name, self.module = code, code.mangled, code.module
        self.shared_bytes = attribute_of(driver, handle, Attribute.SHARED_BYTES)
        self.local_bytes = attribute_of(driver, handle, Attribute.LOCAL_BYTES)
        stack = Attributes(code.cubin).of(code.routines[0].symbol, Kind.MIN_STACK_SIZE)
        self.is_stack_open = stack == UNBOUNDED
        opcodes = {instruction.opcode for instruction in code.instructions}
        self.shares_registers = any(opcode.startswith("USETMAXREG") for opcode in opcodes)
        self.may_wait = any(map(_may_poll, opcodes)) and any(
            target <= each.pc for each in code.instructions for target in each.targets
        )
        self.segments = [segment for block in code.blocks for segment in block.segments]
        rows = itertools.count()
        self.listing = [
            Listed(
                each.syntax, each.block.function.mangled, n, next(rows) if _counts(each) else None
            )
            for n, segment in enumerate(self.segments)
            for each in segment
        ]

    def flops_by_pc(self) -> dict[int, int]:
        return {
            each.pc: flops(each.opcode, any(source.kind == "register" for source in each.sources))
            for each in self.code.instructions
            if "float" in each.classes
        }


def _may_poll(opcode: str) -> bool:
    return opcode.startswith(("LD", "ATOM")) and ".STRONG" in opcode


def _counts(instruction: core.Instruction) -> bool:
    return not {"const", "param"}.issuperset(instruction.spaces)


class SassLevel:
    def __init__(self, context: Context) -> None:
        self._context = context

    def study(self, driver: Driver, handle: int, binary: Binary, name: str) -> SassKernel:
        context = self._context
        cubin = binary.cubin(driver.channel, context.capability)
        if not cubin:  # so the driver has compiled it, and will again
            target = attribute_of(driver, handle, Attribute.PTX_VERSION)
            module = binary.ptx(driver.channel, context.capability, target, context.process.offers)
            cubin = binary.cubins[context.capability] = machine_code_of(driver, module)
        rewriter, code = Rewriter(cubin), probing.Kernel(cubin, name)
        rewriter.check(code.routines)
        return SassKernel(driver, handle, binary, code)

    def inspect(self, plain: SassKernel) -> core.Kernel:
        return plain.code

    def load(self, plain: SassKernel, code: core.Kernel, probes: Sequence[core.Probe]) -> Copy:
        context, routines = self._context, plain.code.routines
        find = functools.partial(context.address, plain, probes)
        try:
            rewriter = Rewriter(plain.code.cubin)
            layout, _ = probing.instrument(rewriter, plain.code, probes, SHARDS)
            words = context.borrow(len(layout.context) + 1).address
            cubin = rewriter.linked(words, find)
            if faults := rewriter.faults(cubin, routines):
                raise sass.Unsafe(str(faults[0]))
            variables.redirect(cubin, routines, find)
        except sass.Unsafe as refusal:
            raise Unprobeable(str(refusal)) from None
        with context.loading() as driver:
            try:
                module = driver.get("cuModuleLoadData", cubin.to_bytes())
            except DriverError as error:
                raise Unprobeable(f"the driver refuses the rewritten code ({error})") from None
            context.keep(plain.binary, module)
            handle = driver.get("cuModuleGetFunction", module, plain.name)
            copy = Copy(driver, context.memory, handle, layout, words)
            for symbol in variables.constants(cubin, routines):
                own = driver.variable("cuModuleGetGlobal_v2", module, symbol.name)
                if own and (original := find(symbol.name)):  # or else nothing can change it
                    copy.constants.append(Constant(own, original, symbol.size))
        return copy
