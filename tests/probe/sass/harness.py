"""Runs the bodies of probes, which are PTX, on the CPU device. No machine code is run.

A kernel of PTX takes the trampolines' part. The registers that it puts in frames hold what the
test says they hold, as an instruction's effect is never worked out.
"""

import re
from dataclasses import dataclass, field
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np

from warplens import engine, ptx, sass
from warplens.host.journal import LaunchRecord
from warplens.host.probing.buffers import Buffers
from warplens.host.probing.launch import ProbedLaunch
from warplens.host.probing.prober import Prober
from warplens.host.probing.probes import Probes
from warplens.probe import sass as probing
from warplens.probe.sass.rewrite import Planner
from warplens.sass.model import WIDTH, Function
from warplens.sass.stops import Constant

ALL = 0xFFFFFFFF
LANE = np.arange(32)
PREDICATES = [f"P{number}" for number in range(7)]
_LINE = re.compile(r"(?:@(\S+) )?(\S+) ?(.*?)(?: *// *(.*)<-(.*))?")


def kernel_of(cubin, listing):
    """The cubin's kernel `k` with other code, between a first instruction and an exit.

    After `//`, a line has what it writes, then `<-`, then what it reads without that being plain.
    """
    lines = ["LDC R1, c[0x0][0x28] // R1 <-", *listing.strip().splitlines(), "EXIT"]
    instructions = [_instruction(WIDTH * n, line.strip()) for n, line in enumerate(lines)]
    symbol = cubin.kernels["k"]
    functions = [Function(symbol, instructions)]
    routine = sass.Routine(cubin.sections[symbol.section], functions, instructions)
    return probing.Kernel(cubin, "k", {symbol.section: routine})


def _instruction(offset, line):
    guard, opcode, operands, written, read = _LINE.fullmatch(line).groups()
    operands = tuple(filter(None, operands.split(", ")))
    targets = (int(operands[-1], 16),) if opcode.startswith("BRA") else ()
    found = sass.Instruction(offset, 0, guard, opcode, operands, targets)
    named = sass.Registers.named_in
    found.writes = named(written or "")
    found.reads = named(found.text) - found.writes | named(read or "")
    return found


@dataclass
class Step:
    """Some lanes come to an instruction, which leaves these values in registers."""

    pc: int
    lanes: int = ALL
    results: dict = field(default_factory=dict)


def caller(bodies, plan, registers, path, head, context, tail=""):
    """The text of a module whose kernel calls the stops along a path.

    A value is one for all lanes, or 32. `head` is the kernel's, and `context` a PTX operand.
    """
    patches = {offset // WIDTH: patch for (_, offset), patch in plan.patches.items()}
    tables, code = [], []

    def assign(values):
        for name, value in values.items():
            words = np.broadcast_to(value, 32).astype(np.int64) & ALL
            code.append(f"mov.u64 %at, table{len(tables)}; mad.wide.u32 %at, %lane, 4, %at;")
            code.append(f"ld.global.b32 {_held(name)}, [%at];")
            tables.append(f".global .u32 table{len(tables)}[32] = {{{str(words.tolist())[1:-1]}}};")

    assign(dict.fromkeys(PREDICATES, 0) | registers)
    for number, step in enumerate(path):
        code.append(f"bfe.u32 %word, {step.lanes}, %lane, 1; setp.eq.u32 %away, %word, 0;")
        code.append(f"@%away bra past{number};")
        patch = patches.get(step.pc)
        code += _call(patch and patch.before)
        assign(step.results)
        code += _call(patch and patch.after)
        code.append(f"past{number}: bar.warp.sync -1;")
    held = sorted(set(re.findall(r"%held_\w+", " ".join([*code, tail]))))
    start = f"""{head} {{
        .local .align 16 .b8 frame[256], state[{plan.state_bytes + 8}];
        .reg .b32 %lane, %word, %frame, %state, {", ".join(held)};
        .reg .b64 %at, %context; .reg .pred %away;
        mov.u32 %lane, %laneid; mov.u64 %context, {context};
        mov.u64 %at, frame; cvt.u32.u64 %frame, %at; mov.u64 %at, state; cvt.u32.u64 %state, %at;
    """
    return "\n".join([bodies, *tables, start, *code, tail, "ret; }"])


def _held(name):
    return f"%held_c{name.bank}_{name.offset}" if isinstance(name, Constant) else f"%held_{name}"


def _call(stop):
    """Only what the stop asks for is in the frame, and only what it declares is taken back."""
    if not stop:
        return
    yield "mov.b32 %word, 0x55555555;"
    if stop.reads_predicates or any(name in stop.writes for name in PREDICATES):
        for bit, name in enumerate(PREDICATES):
            yield f"bfi.b32 %word, {_held(name)}, %word, {bit}, 1;"
    yield "st.local.b32 [frame], %word;"
    for slot, name in enumerate(stop.values, 1):
        yield f"st.local.b32 [frame+{4 * slot}], {_held(name)};"
    arguments = ", ".join(["%frame", "%state", "%context", *map(str, stop.numbers)])
    yield f"call {stop.body}, ({arguments});"
    for name in stop.writes:
        if name in PREDICATES:
            yield f"ld.local.b32 %word, [frame]; bfe.u32 {_held(name)}, %word, {name[1]}, 1;"
        else:
            yield f"ld.local.b32 {_held(name)}, [frame+{4 + 4 * stop.values.index(name)}];"


class Run:
    """A launch under probes. It is also what the host's side of them takes for a device."""

    def __init__(self, kernel, probes, registers, path=None, grid=1, threads=32, has_context=True):
        self.name, self.module, self.kernel = kernel.mangled, kernel.module, kernel
        self._registers, self._has_context = registers, has_context
        self._path = path or [Step(each.pc) for each in kernel.instructions]
        self._device = engine.Device(1)
        buffers = Buffers(self._device.memory)
        self.borrow, self.mailbox = buffers.borrow, buffers.make
        self._context, self._final = buffers.make(1024), buffers.make(32 * 64)
        self._names = list(dict.fromkeys([*PREDICATES, *registers]))
        self._outputs = {output.name: output for probe in probes for output in probe.outputs}

        self.shape = shape = (grid, 1, 1), (threads, 1, 1)
        self.outlet = outlet = Mock()
        record = LaunchRecord(0, 0, 0, *shape, 0)
        self._launch = ProbedLaunch(Prober(Probes(probes), self), outlet, self, record, True)
        self._launch.begin()
        for call in outlet.probe_problem.call_args_list:
            raise call.args[0].error
        outcome = self.loaded.kernel("k").launch(*shape, b"").run()
        self._launch.end()
        self.harvest = self._launch.harvest
        assert not outcome.faults, outcome.faults

    def register(self, name):
        """At the end, by lane."""
        return self._final.read(32 * self._names.index(name), 32).tolist()

    @property
    def carried_out(self):
        """By lane, whether the guard that the one skipped instruction was given holds."""
        (guard,) = (patch.guard for patch in self.plan.patches.values() if patch.guard is not None)
        return self.register(f"P{guard}")

    def results(self, name):
        return self._launch.results(self._outputs[name])

    def by_pc(self, name):
        return {each.pc: value for each, value in self.results(name).by_site.items()}

    def records(self, name):
        return self._launch.records(self._outputs[name])

    def values(self, name, field="value"):
        return [list(record.fields[field]) for record in self.records(name)]

    def inspect(self, _):
        return self.kernel

    def load(self, _, kernel, probes):
        planner = Planner(probes)
        layout, self.plan = planner.plan(kernel)
        bodies = planner.text(kernel)
        tail = f"mad.wide.u32 %at, %lane, 8, {self._final.address};" + "".join(
            f"st.global.b32 [%at+{256 * n}], {_held(name)};" for n, name in enumerate(self._names)
        )
        context = self._context.address * self._has_context
        text = caller(bodies, self.plan, self._registers, self._path, ".entry k()", context, tail)
        self.loaded = self._device.load(ptx.Module(text))
        return SimpleNamespace(layout=layout, fill=self._fill)

    def array_words(self, *_):
        return 1 << 16

    def commit_variables(self):
        """There are none that the host changes."""

    def _fill(self, words):
        self._context.words.view(np.uint64)[: len(words)] = words
