"""Builds probes' code for each site of a kernel, and has the rewriter call it there."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import cast

from warplens import ptx, sass
from warplens.collector import collector_paused
from warplens.probe import core
from warplens.probe.core import Hook, Probe, Where
from warplens.probe.core.ir import PREFIX
from warplens.probe.core.layout import SHARDS, WORD
from warplens.probe.core.rewrite import run_hooks
from warplens.probe.core.state import Local
from warplens.probe.sass.body import Body
from warplens.probe.sass.inspection import Instruction, Kernel
from warplens.probe.sass.layout import Layout
from warplens.probe.sass.site import Place, Site
from warplens.sass.bodies import Bodies
from warplens.sass.rewriter import Rewriter
from warplens.sass.stops import Patch, Plan, Stop

_compiled = functools.lru_cache(16)(Bodies)  # kernels often have the same


def instrument(
    rewriter: Rewriter, kernel: Kernel, probes: Sequence[Probe], shards: int = SHARDS
) -> tuple[Layout, Plan]:
    """Raises `sass.Unsafe` if it cannot be done, and the cubin is then as it was."""
    rewriter.check(kernel.routines)
    planner = Planner(probes, shards)
    layout, plan = planner.plan(kernel)
    if plan.patches:
        rewriter.rewrite(kernel.routines, plan, planner.bodies(kernel))
    return layout, plan


class Planner:
    """The kernels of a cubin can share one, so that their bodies are compiled at once."""

    def __init__(self, probes: Sequence[Probe], shards: int = SHARDS) -> None:
        self._probes, self._shards = probes, shards
        self._functions: dict[Hashable, ptx.Function] = {}

    def plan(self, kernel: Kernel) -> tuple[Layout, Plan]:
        with collector_paused():
            builder = _Builder(kernel, self._probes, self._shards, self._functions)
            return builder.layout, builder.plan()

    def bodies(self, kernel: Kernel) -> Bodies:
        return _compiled(self.text(kernel), kernel.cubin.architecture)

    def text(self, kernel: Kernel) -> str:
        """The bodies of all plans so far, in PTX for the architecture of one of their kernels."""
        libraries = list(dict.fromkeys(each for probe in self._probes for each in probe.libraries))
        module, functions = kernel.module, {each.name: each for each in self._functions.values()}
        edited = ptx.EditedModule(module, functions, (), libraries, module.version, module.target)
        return edited.text


class _Builder:
    def __init__(
        self,
        kernel: Kernel,
        probes: Sequence[Probe],
        shards: int,
        functions: dict[Hashable, ptx.Function],
    ) -> None:
        self.layout = Layout(kernel.module, [kernel], shards)
        self.functions = functions
        self._kernel = kernel
        self._instructions = cast(list[Instruction], kernel.instructions)
        self._hooks: defaultdict[Where, list[tuple[Probe, Hook]]] = defaultdict(list)
        for probe in probes:
            for hook in probe.hooks:
                self._hooks[hook.where].append((probe, hook))
        self._places: dict[Instruction, Place] = {}
        self._keeping: defaultdict[Hashable, Local] = defaultdict(lambda: Local("u32"))

    def plan(self) -> Plan:
        plan, first = Plan(), self._instructions[0]
        for instruction in self._instructions:
            self._surround(instruction)
            # The first has to wait, as it gives all variables their values.
            if instruction is not first:
                self._settle(instruction, plan)
        if self.layout.locals:
            self._initialise(first)
        self._settle(first, plan)
        plan.state_bytes = WORD * len(self.layout.locals)
        plan.uses_barrier = self.layout.uses_barrier
        return plan

    def _surround(self, instruction: Instruction) -> None:
        block, function = instruction.block, instruction.block.function
        earlier = self._instructions[instruction.pc - 1]
        if instruction is function.instructions[0]:
            entry = Where.KERNEL_ENTRY if function.is_kernel else Where.FUNCTION_ENTRY
            if self._visit(entry, instruction) and block.predecessors:
                raise sass.Unsafe(f"{function.name} begins with a loop, where it has no entry")
        elif earlier.name == "call":
            self._return_from(earlier, instruction)
        if instruction is block.instructions[0]:
            self._visit(Where.BLOCK_ENTRY, instruction)
        if instruction is block.instructions[0] or earlier.ends_segment:
            self._visit(Where.SEGMENT_ENTRY, instruction)
        self._visit(Where.BEFORE, instruction)
        if instruction is block.instructions[-1]:
            self._visit(Where.BLOCK_EXIT, instruction)
        if "exit" in instruction.classes:
            leaving = Where.KERNEL_EXIT if instruction.name == "exit" else Where.FUNCTION_EXIT
            self._visit(leaving, instruction)
        elif not instruction.classes & {"branch", "call"}:
            self._visit(Where.AFTER, instruction)

    def _return_from(self, call: Instruction, following: Instruction) -> None:
        """A call returns to the next instruction's own place, so code after it must go there."""
        body = self._place(following).ahead
        is_shared = following.offset in following.block.function.flow.branch_targets
        if self._visit(Where.AFTER, call, body) and is_shared:
            raise sass.Unsafe(
                f"branches too lead to where `{call.text}` returns, so no probe can follow it"
            )

    def _visit(self, where: Where, instruction: Instruction, body: Body | None = None) -> bool:
        """Returns whether there is code for it."""
        hooks = [pair for pair in self._hooks.get(where, ()) if pair[1].selects(instruction)]
        if not hooks:
            return False
        site = self._site(where, instruction, body)
        code, size, barriers = site.code, len(site.code.main.body.nodes), site.code.barriers
        with code.at(code.main):
            if where in (Where.KERNEL_EXIT, Where.FUNCTION_EXIT) and instruction.is_guarded:
                with code.when(site.guard):
                    run_hooks(hooks, site)
                if code.barriers > barriers:
                    raise sass.Unsafe(f"a probe would wait for the block at `{instruction.text}`")
            else:
                run_hooks(hooks, site)
        return len(code.main.body.nodes) > size

    def _site(self, where: Where, instruction: Instruction, body: Body | None = None) -> Site:
        place = self._place(instruction)
        code = body or (place.behind if where is Where.AFTER else place.ahead)
        kernel, keeping = self._kernel, self._keeping
        return Site(code, self.layout, kernel, where, instruction, place, keeping=keeping)

    def _place(self, instruction: Instruction) -> Place:
        if instruction not in self._places:
            self._places[instruction] = Place()
        return self._places[instruction]

    def _initialise(self, first: Instruction) -> None:
        site = self._site(Where.KERNEL_ENTRY, first)
        code, start = site.code, core.Scope(None)
        with code.at(start):
            for local in list(self.layout.locals):
                local.write(site, local.initial)
        code.main.body.nodes[:0] = start.body.nodes

    def _settle(self, instruction: Instruction, plan: Plan) -> None:
        if instruction not in self._places:
            return
        site = self._site(Where.BEFORE, instruction)
        place = self._places.pop(instruction)
        with site.code.at(site.code.main):
            site.conclude()
        guard = None if place.guard is None else int(place.guard[1:])
        patch = Patch(self._stop(place.ahead), self._stop(place.behind), guard)
        if patch.before or patch.after:
            plan.patches[instruction.block.function.routine.section.index, instruction.offset] = (
                patch
            )

    def _stop(self, body: Body) -> Stop | None:
        if body.is_empty:
            return None
        shape, function = body.finish()
        if shape not in self.functions:
            self.functions[shape] = replace(function, name=f"{PREFIX}body{len(self.functions)}")
        return replace(body.stop, body=self.functions[shape].name)
