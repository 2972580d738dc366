"""Puts probes' code into kernels, from PTX to PTX."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from warplens import ptx
from warplens.collector import collector_paused
from warplens.probe.core import calls
from warplens.probe.core.arithmetic import unary
from warplens.probe.core.code import Code, Scope
from warplens.probe.core.definition import Hook, Probe
from warplens.probe.core.errors import Mistake, ProbeError
from warplens.probe.core.inspection import Function, Instruction, Kernel, Where
from warplens.probe.core.ir import Flattener
from warplens.probe.core.layout import CONTEXT, HEADERS, NOWHERE, SHARDS, WORD, Layout
from warplens.probe.core.outbox import Outbox
from warplens.probe.core.site import Place, Site

# `match`, `nanosleep` and scoped accesses need the one, and `isspacep.param` the other.
_LEAST_TARGET = "sm_70"
_LEAST_VERSION = (7, 7)
_EXITS = (Where.FUNCTION_EXIT, Where.KERNEL_EXIT)


@dataclass(frozen=True)
class Instrumented:
    module: ptx.Module
    """The original, with the kernels and their callees rewritten. They launch as before."""
    layout: Layout


def instrument(
    kernels: Sequence[Kernel], probes: Sequence[Probe], shards: int = SHARDS
) -> Instrumented:
    """The kernels are of one module. A shared function goes with the first that puts code in it."""
    urgent: set[Hashable] = set()
    with collector_paused():
        while (result := _attempt(kernels, probes, shards, urgent)).layout.urgent != urgent:
            urgent = result.layout.urgent
    return result


def _attempt(
    kernels: Sequence[Kernel], probes: Sequence[Probe], shards: int, urgent: set[Hashable]
) -> Instrumented:
    module = kernels[0].module
    layout = Layout(module, kernels, shards, urgent=set(urgent))
    hooks: defaultdict[Where, list[tuple[Probe, Hook]]] = defaultdict(list)
    for probe in probes:
        for hook in probe.hooks:
            hooks[hook.where].append((probe, hook))

    owners: defaultdict[str, list[tuple[Kernel, Function]]] = defaultdict(list)
    for kernel in kernels:
        for function in kernel.functions:
            owners[function.mangled].append((kernel, function))
    rewriters = []
    for choices in sorted(owners.values(), key=lambda choices: choices[0][1].is_kernel):
        for owner in choices:
            rewriter = _Rewriter(layout, hooks, *owner)
            rewriter.build()
            if rewriter.has_code():
                break
        rewriters.append(rewriter)
    functions = {rewriter.function.mangled: rewriter.finish(set(owners)) for rewriter in rewriters}
    functions |= {function.name: function for function in layout.functions.values()}

    variables = [_array(CONTEXT, "const", max(len(layout.context), 1))]
    if sizes := [len(rows) * (table.bins or 1) for table, rows in layout.rows.items()]:
        variables.append(_array(NOWHERE, "global", max(sizes)))
    if layout.headers:
        data = b"".join(struct.pack("<II", *header) for header in layout.headers)
        variables.append(replace(_array(HEADERS, "global", len(layout.headers)), data=data))
    variables += [_array(name, "shared", a.length) for a, name in layout.shared.items() if name]
    libraries = list(dict.fromkeys(library for probe in probes for library in probe.libraries))
    edited = ptx.EditedModule(
        module, functions, variables, libraries, _LEAST_VERSION, _LEAST_TARGET
    )
    return Instrumented(edited, layout)


def _array(name: str, space: str, words: int) -> ptx.Variable:
    linkage = "visible" if space == "const" else ""
    return ptx.Variable(name, space, "b64", words * WORD, WORD, linkage, is_array=True)


class _Rewriter:
    def __init__(
        self,
        layout: Layout,
        hooks: dict[Where, list[tuple[Probe, Hook]]],
        kernel: Kernel,
        function: Function,
    ) -> None:
        self.layout, self.hooks, self.kernel, self.function = layout, hooks, kernel, function
        old = function.syntax
        self.new = replace(
            old, registers=dict(old.registers), variables=dict(old.variables), original=old
        )
        self.code = Code(self.new)
        self.returning = Where.KERNEL_EXIT if function.is_kernel else Where.FUNCTION_EXIT
        self.start, self.end = Scope(None), Scope(None)
        self.places = {instruction.syntax: Place() for instruction in function.instructions}
        self.outboxes: dict[Hashable, Outbox] = {}
        self.sequences = calls.sequences(function)
        for instruction in self.sequences:
            self.places[instruction].is_in_call = True

    def build(self) -> None:
        function = self.function
        if not function.instructions:
            return
        entry = Where.KERNEL_ENTRY if function.is_kernel else Where.FUNCTION_ENTRY
        self._visit(entry, function.instructions[0], self.start)
        for block in function.blocks:
            for segment in block.segments:
                for instruction in segment:
                    self._surround(instruction, segment)
        if _can_run_off_its_end(function):
            self._visit(self.returning, function.instructions[-1], self.end)

    def _surround(self, instruction: Instruction, segment: Sequence[Instruction]) -> None:
        place, block = self.places[instruction.syntax], instruction.block.instructions
        if instruction is block[0]:
            self._visit(Where.BLOCK_ENTRY, instruction, place.before)
        if instruction is segment[0]:
            self._visit(Where.SEGMENT_ENTRY, instruction, place.before)
        self._visit(Where.BEFORE, instruction, place.before)
        if instruction is block[-1]:
            self._visit(Where.BLOCK_EXIT, instruction, place.before)
        self._flush(place.before, instruction is segment[-1] or _can_fault(instruction))
        if instruction.name in ("ret", "exit"):
            kind = self.returning if instruction.name == "ret" else Where.KERNEL_EXIT
            self._visit(kind, instruction, place.before)
        elif "branch" not in instruction.classes:
            self._visit(Where.AFTER, instruction, place.after)
            self._flush(place.after, instruction is block[-1])

    def _visit(self, where: Where, instruction: Instruction, scope: Scope) -> None:
        hooks = [pair for pair in self.hooks.get(where, ()) if pair[1].selects(instruction)]
        if not hooks:
            return
        # A callee holds no records back, since a recursion's stack has little room to spare.
        may_hold = self.function.is_kernel and where not in _EXITS and scope is not self.start
        place = self.places[instruction.syntax]
        site = Site(
            self.code, self.layout, self.kernel, where, instruction, place, self.outboxes, may_hold
        )
        with self.code.at(scope):
            if where in _EXITS and instruction.is_guarded and scope is not self.end:
                self._run_in_leaving_lanes(hooks, site)
            else:
                run_hooks(hooks, site)

    def _run_in_leaving_lanes(self, hooks: list[tuple[Probe, Hook]], site: Site) -> None:
        """The lanes that stay cannot wait for lanes at a barrier, which is waiting for them.

        So such code runs once the instruction has been counted and skipped, and exits by itself.
        """
        code, place, barriers = self.code, site.place, self.code.barriers
        scope = Scope(place.before, has_parents_lanes=True)
        with code.at(scope), code.when(site.guard):
            run_hooks(hooks, site)
            if waits := site.where is Where.KERNEL_EXIT and code.barriers > barriers:
                code.exit()
        if waits:
            replace(site, where=Where.BEFORE).skip()
        (place.after if waits else place.before).body.nodes += scope.body.nodes

    def has_code(self) -> bool:
        places = self.places.values()
        scopes = self.start, self.end, *(s for place in places for s in (place.before, place.after))
        return any(scope.body.nodes for scope in scopes)

    def _flush(self, scope: Scope, all_of_them: bool) -> None:
        """Records wait only while their lanes are sure to go on together."""
        for outbox in self.outboxes.values():
            if not outbox.is_empty and (all_of_them or outbox.is_full):
                with self.code.at(scope):
                    outbox.flush()

    def finish(self, rewritten: set[str]) -> ptx.Function:
        state = calls.State(self.layout, self.code, rewritten)
        instructions = {
            s: self._guarded(state.passed_in(s), place) for s, place in self.places.items()
        }
        flattener = Flattener()

        def add(scopes: Sequence[Scope], beside: ptx.Instruction) -> None:
            for scope in scopes:
                body.extend(flattener.statements(scope.body.nodes, beside.positions))

        body: list[ptx.Instruction | ptx.Label] = []
        if self.function.instructions:
            add([state.prologue, self.code.entry, self.start], self.function.instructions[0].syntax)
        for statement in self.function.syntax.body:
            if isinstance(statement, ptx.Label):
                body.append(statement)
                continue
            # Nothing may come between a call and the passing of its arguments and results.
            sequence = self.sequences.get(statement) or calls.Sequence([statement], [])
            if statement is sequence.leading[0]:
                for each in sequence.leading:
                    place = self.places[each]
                    add([place.setup, place.before, place.capture], each)
                    if each is not sequence.leading[-1]:
                        add([place.after], each)
                body += [instructions[each] for each in sequence.leading + sequence.trailing]
                add([self.places[sequence.leading[-1]].after], sequence.leading[-1])
                for each in sequence.trailing:
                    place = self.places[each]
                    add([place.before, place.capture, place.after], each)
        if self.function.instructions:
            add([self.end], self.function.instructions[-1].syntax)
        self.new.body = body
        return self.new

    def _guarded(self, instruction: ptx.Instruction, place: Place) -> ptx.Instruction:
        """A skipped instruction stays, and so keeps its pc, under a guard that is false."""
        if place.skip is None:
            return instruction
        code = self.code
        with code.at(place.capture):
            runs = unary(code, "not", code.load(place.skip))
            if instruction.guard:
                runs = code.fetch("and.pred", "pred", runs, instruction.guard)
        assert isinstance(runs.operand, ptx.Register)
        return replace(instruction, guard=runs.operand, original=instruction)


def _can_fault(instruction: Instruction) -> bool:
    return not {"param", "const"}.issuperset(instruction.spaces)


def _can_run_off_its_end(function: Function) -> bool:
    last, body = function.instructions[-1], function.syntax.body
    falls_through = last.is_guarded or not last.classes & {"branch", "exit"}
    return falls_through or (
        isinstance(body[-1], ptx.Label)
        and not ptx.ControlFlow(function.syntax).blocks[-1].instructions
    )


def run_hooks(hooks: list[tuple[Probe, Hook]], site: Site) -> None:
    for probe, hook in hooks:
        try:
            hook.build(site)
        except Mistake as mistake:
            raise ProbeError(probe.file, None, str(mistake)) from None
