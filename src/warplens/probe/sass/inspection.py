"""A kernel's machine code as probes see it."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from functools import cached_property

from warplens import ptx, sass
from warplens.errors import WarplensError
from warplens.probe import core
from warplens.probe.sass import operands
from warplens.probe.sass.likeness import nearest_ptx
from warplens.sass.flow import Flow
from warplens.sass.model import WIDTH
from warplens.sass.model import Function as MachineFunction
from warplens.trace import demangle

_CHANGES_LANES = ("CALL", "BAR", "BSYNC", "WARPSYNC", "ENDCOLLECTIVE", "BPT", "YIELD", "NANOSLEEP")
_PTX_VERSION = "7.8"


class Instruction(core.Instruction):
    """`name`, `modifiers` and `types` are those of the nearest PTX, and then its own modifiers."""

    block: Block

    def __init__(self, machine: sass.Instruction, pc: int, block: Block) -> None:
        function = block.function
        nearest = "bra" if machine.mnemonic == "CALL" and function.flow.is_branch(machine) else None
        syntax = ptx.Instruction(nearest or nearest_ptx(machine), (), None, machine.positions)
        super().__init__(syntax, pc, block)
        self.machine, self.opcode = machine, machine.opcode
        self.modifiers += tuple(machine.modifiers)
        self.is_guarded = bool(machine.conditions)

    @property
    def text(self) -> str:
        return self.machine.text

    @property
    def offset(self) -> int:
        return self.machine.offset

    @property
    def live(self) -> tuple[str, ...]:
        function = self.block.function
        return tuple(function.flow.live_before(self.machine) & function.used)

    @property
    def origin(self) -> core.Instruction | None:
        return self.block.function.origins.get(self.machine.ptx_line or 0)

    @cached_property
    def spaces(self) -> tuple[str, ...]:
        if self.name not in ("ld", "st", "atom", "red", "ldmatrix", "stmatrix", "cp"):
            return ()
        if "bulk" in self.modifiers:
            return ()
        if "const" in self.modifiers:
            return ("param" if "c[0x0]" in self.text else "const",)
        named = [word for word in self.modifiers if word in ("shared", "global", "local")]
        return tuple(named or ["generic"])

    @cached_property
    def operands(self) -> tuple[core.Operand, ...]:
        return tuple(operands.operands_of(self.machine, self.name, self.types, bool(self.spaces)))

    @property
    def targets(self) -> tuple[int, ...]:
        if "branch" not in self.classes:
            return ()
        return tuple(self.pc + (target - self.offset) // WIDTH for target in self.machine.targets)

    @property
    def ends_segment(self) -> bool:
        return self.machine.mnemonic in _CHANGES_LANES

    @cached_property
    def tile(self) -> None:
        return None


class Block(core.Block):
    function: Function


class Function(core.Function):
    def __init__(
        self,
        routine: sass.Routine,
        flow: Flow,
        own: MachineFunction,
        first_pc: int,
        first_block: int,
    ) -> None:
        self.routine, self.flow = routine, flow
        self.origins: Mapping[int, core.Instruction] = {}
        """By their lines in the text that ptxas was given."""
        self.mangled, self.is_kernel = own.name, own.symbol.is_kernel
        self.name = demangle(own.name if self.is_kernel else own.source_name)
        self.syntax = ptx.Function(own.name, self.is_kernel, ptx.Signature((), ()))
        runs, pcs = list(flow.blocks(own)), itertools.count(first_pc)
        blocks = {run[0].offset: Block(n, self) for n, run in enumerate(runs, first_block)}
        for run in runs:
            block = blocks[run[0].offset]
            block.instructions = [Instruction(each, next(pcs), block) for each in run]
            block.successors = [blocks[at] for at in flow.successors(run[-1]) if at in blocks]
            for successor in block.successors:
                successor.predecessors.append(block)
        self.blocks = list(blocks.values())
        self.instructions = [each for block in self.blocks for each in block.instructions]

    @cached_property
    def used(self) -> sass.Registers:
        found = sass.Registers()
        for each in self.routine.instructions:
            found |= each.reads | each.writes
        return found

    @property
    def registers(self) -> list[str]:
        return list(self.used)


class Kernel(core.Kernel):
    level = "sass"

    def __init__(
        self, cubin: sass.Cubin, name: str, routines: dict[int, sass.Routine] | None = None
    ) -> None:
        """`routines` may be those of the whole cubin, which saves disassembling it again."""
        if name not in cubin.kernels:
            raise WarplensError(f"{cubin.name} has no kernel called {name}")
        routines = routines or sass.disassemble(cubin, [name])
        self.cubin, self.mangled, self.name = cubin, name, demangle(name)
        header = f".version {_PTX_VERSION}\n.target sm_{cubin.architecture}\n.address_size 64\n"
        self.module = ptx.Module(header, cubin.name)
        """Empty, for probes' code to be added to."""
        self.routines = [routines[cubin.kernels[name].section]]
        self.functions, self.blocks, self.instructions = [], [], []
        for routine in self.routines:
            callees = (each.section for each in routine.outside_calls.values() if each)
            self.routines += (routines[n] for n in callees if routines[n] not in self.routines)
            flow = Flow(routine)
            for own in routine.functions:
                function = Function(routine, flow, own, len(self.instructions), len(self.blocks))
                self.functions.append(function)
                self.blocks += function.blocks
                self.instructions += function.instructions
        self.module.has_line_info = any(each.line for each in self.instructions)

    @property
    def arch(self) -> str:
        return self.routines[0].target

    def sass(self, arch: str) -> Kernel:
        if arch not in (self.arch, f"sm_{self.cubin.architecture}"):
            raise WarplensError(
                f"{self.name} is machine code for {self.arch}, so it has none for {arch}."
            )
        return self
