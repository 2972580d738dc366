"""What a probe reads and changes at a machine instruction. The first of a listing has the pc 1."""

import numpy as np
import pytest

from tests.probe.sass.harness import ALL, LANE, Step
from warplens.probe.core import ProbeError
from warplens.sass.stops import Constant

ODD, LOW = LANE % 2, LANE < 8
BASE = 0x7F_FFFF_FFF0
REGISTERS = {
    "R1": 0xFFFDC0,
    "R2": BASE + 16 * LANE,
    "R3": BASE + 16 * LANE >> 32,
    "R6": 0x1000400 + 16 * LANE,  # in the second block of a cluster
    "R7": LANE,
    "R8": 0x80000000 + LANE,
    "UR4": 0xFFFFFFF0,
    "UR5": 0x12,
    "UR6": 0x400,
    "P0": ODD,
    "P1": LOW,
    "UP0": 1,
    "UP1": 0,
}
WIDE, SHARED = BASE + 16 * LANE, 0x400 + 16 * LANE
ADDRESSES = {
    "LDG.E R0, desc[UR4][R2.64] // R0 <- R3 UR5": [("read global", WIDE)],
    "LDG.E.128 R12, desc[UR4][R2.64+0x7ffff0] // R12 R13 R14 R15 <- R3": [
        ("read global", WIDE + 0x7FFFF0)
    ],
    "STG.E desc[UR4][R2.64+-0x800], R7 // <- R3": [("write global", WIDE - 0x800)],
    "ATOM.E.CAS PT, R0, [R2], R6, R7 // R0 <- R3": [("update generic", WIDE)],
    "REDG.E.ADD.STRONG.GPU desc[UR4][R2.64+0x4], R7 // <- R3": [("update global", WIDE + 4)],
    "LDG.E R0, [UR4+0x20] // R0 <- UR5": [("read global", 0x13_0000_0010 + 0 * LANE)],
    "LDG.E R0, [R8.U32+UR4+-0x4] // R0 <- UR5": [("read global", 0x13_7FFF_FFEC + LANE)],
    "LDS R0, [R6+-0x10] // R0 <-": [("read shared", SHARED - 16)],
    "LDS.64 R10, [R7.X8+UR6+0x100] // R10 R11 <-": [("read shared", 0x500 + 8 * LANE)],
    "STS [UR6+0x4], R7": [("write shared", 0x404 + 0 * LANE)],
    "ATOMS.ADD RZ, [RZ], R7": [("update shared", 0 * LANE)],
    "STL [R1+0x8], R7": [("write local", 0xFFFDC8 + 0 * LANE)],
    "@!P0 LDS R0, [R6] // R0 <-": [("read shared", SHARED[::2])],
    "@!PT LDS RZ, [RZ]": [],
    "LDG.E R0, desc[UR4][R2.64], P1 // R0 <- R3": [("read global", WIDE[:8])],
    "LDSM.16.M88 R0, [R6] // R0 <-": [("read shared", SHARED[:8])],
    "LDSM.16.MT88.2 R10, [R6] // R10 R11 <-": [("read shared", SHARED[:16])],
    "STSM.16.M88.4 [R6], R12 // <- R13 R14 R15": [("write shared", SHARED)],
    "LDGSTS.E.128 [R6+0x10], desc[UR4][R2.64+0x20], !P0 // <- R3": [
        ("read global", WIDE[::2] + 32),
        ("write shared", SHARED + 16),
    ],
    # This is what ptxas makes of a copy of 3 bytes and 5 zeros.
    "LDGSTS.E.64.ZFILL [R6], desc[UR4][R2.64+0x405] // <- R3": [
        ("read global", WIDE + 0x400),
        ("write shared", SHARED),
    ],
}


def test_addresses_of_every_form(run):
    done = run("\n".join(ADDRESSES), "memory-trace", registers=REGISTERS)
    found = {line: [] for line in ADDRESSES}
    for record in done.records("accesses"):
        found[list(found)[record.instruction.pc - 1]] += [(record.label, record.fields["address"])]
    assert found == {
        line: [(label, tuple(addresses)) for label, addresses in accesses]
        for line, accesses in ADDRESSES.items()
    }


def test_accesses_that_differ_in_registers_and_offsets_share_a_body(run):
    listing = "LDS R0, [R6] // R0 <-\nLDS R9, [R7+0x10] // R9 <-\nLDS R0, [R6+-0x4] // R0 <-"
    done = run(listing, "memory-trace", registers=REGISTERS)
    assert len({patch.before.body for patch in done.plan.patches.values()}) == 1


def test_guards(run):
    guards = {
        "@P0 NOP": 0xAAAAAAAA,
        "@!P1 NOP": 0xFFFFFF00,
        "@UP0 UMOV UR6, 0x1 // UR6 <-": ALL,
        "@!UP0 UMOV UR6, 0x1 // UR6 <-": 0,
        "@!UP1 UMOV UR6, 0x1 // UR6 <-": ALL,
        "@!PT NOP": 0,
        "@P0 BRA P1, 0x90": 0xAA,
        "BRA !P1, 0x90": 0xFFFFFF00,
        "@!P0 EXIT !P1": 0x55555500,
    }
    done = run("\n".join(guards), "instruction-trace", registers=REGISTERS)
    assert [mask for mask, *_ in done.values("executed", "guard")] == [ALL, *guards.values(), ALL]


def test_after_an_instruction_its_sources_are_those_that_it_saw(run):
    probe = """
        seen = probe.Records("seen", address=int, guard=int, result=int)

        @probe.after(kind="load", space="global")
        def look(at):
            result = at.read(at.instruction.results[0])
            seen.emit(address=at.address, guard=at.guard, result=result)

        @probe.after(opcode="setp")
        def compare(at):
            first = at.read(at.instruction.sources[0])
            seen.emit(address=first, guard=at.guard, result=at.read(at.instruction.results[0]))
    """
    listing = """
        LDG.E.64 R2, desc[UR4][R2.64+0x8] // R2 R3 <- R2 R3
        @P0 ISETP.EQ.AND P0, PT, R7, RZ, PT // P0 <- P0
    """
    path = [Step(0), Step(1, results={"R2": LANE, "R3": 5}), Step(2, results={"P0": 0})]
    done = run(listing, probe, registers=REGISTERS, path=path)
    assert done.values("seen", "address") == [list(WIDE + 8), list(LANE)]
    assert done.values("seen", "result") == [list((5 << 32) + LANE), [0] * 32]
    assert done.values("seen", "guard") == [[1] * 32, list(ODD)]


def test_signs_absolute_values_and_kinds_of_source(run):
    probe = """
        seen = probe.Records("seen", value=float)

        @probe.before(kind=("arithmetic", "logic", "move"))
        def look(at):
            for source in at.instruction.sources:
                seen.emit(value=at.read(source))
    """
    sources = {
        "FFMA R0, -R4, |R4|, -|R5| // R0 <-": [1.5, 1.5, -2],
        "FADD R0, R5.reuse, -0.25 // R0 <-": [2, -0.25],
        "FMUL R0, R4, -c[0x3][0x8] // R0 <-": [-1.5, -2],
        "DADD R10, -R8, c[0x0][0x210] // R10 R11 <- R9": [-3, 3],
        "IADD3 R0, -R6, ~R6, -0x3 // R0 <-": [7, 6, -3],
        "IADD3 R0, R6, -UR6, RZ // R0 <-": [-7, -9, 0],
        "SEL R0, R6, RZ, !P1 // R0 <-": [2**32 - 7, 0, 1],
        "HADD2 R0, -R7, |R7| // R0 <-": [0x3C00C000, 0x3C004000],
        "S2R R0, SR_LANEID // R0 <-": [31],
    }
    single, (low, high) = np.float32([-1.5, 2]).view("u4"), np.float64([3]).view("u4")
    registers = {"R4": single[0], "R5": single[1], "R6": -7, "R7": 0xBC004000, "UR6": 9, "P1": LOW}
    registers |= {"R8": low, "R9": high, Constant(0, 0x210): low, Constant(0, 0x214): high}
    done = run("\n".join(sources), probe, registers=registers | {Constant(3, 8): single[1]})
    assert [lanes[31] for lanes in done.values("seen")] == np.concatenate(
        [*sources.values()]
    ).tolist()


def test_writes_are_converted_and_reach_only_the_lanes_that_make_them(run):
    probe = """
        @probe.after(kind=("arithmetic", "compare"))
        def change(at):
            if at.lane % 2:
                at.write(at.instruction.results[0], -2.5 if at.lane > 1 else 0.0)
    """
    listing = """
        IADD3 R0, R7, R7, RZ // R0 <-
        FADD R4, R7, R7 // R4 <-
        DADD R8, R2, R2 // R8 R9 <- R3
        ISETP.EQ.AND P2, PT, R7, RZ, PT // P2 <-
    """
    registers = dict.fromkeys(["R0", "R4", "R8", "R9"], 7) | {"P1": 1, "P2": LANE < 2, "P3": 0}
    done = run(listing, probe, registers=registers)
    assert {name: done.register(name)[:4] for name in registers} == {
        "R0": [7, 0, 7, 2**32 - 2],
        "R4": [7, 0, 7, 0xC0200000],
        "R8": [7, 0, 7, 0],
        "R9": [7, 0, 7, 0xC0040000],
        "P1": [1, 1, 1, 1],
        "P2": [1, 0, 0, 1],
        "P3": [0, 0, 0, 0],
    }


@pytest.mark.parametrize(
    ("action", "line", "cause"),
    [
        ("at.write(at.register('R1'), 0)", "NOP", "points to the stack"),
        ("at.write(at.register('UR6'), 0)", "MOV R0, UR6 // R0 <-", "no register of the thread's"),
        ("at.skip()", "UMOV UR6, 0x1 // UR6 <-", "for the whole warp"),
    ],
)
def test_what_is_not_the_threads_own_cannot_be_changed(run, action, line, cause):
    probe = f"@probe.before\ndef change(at):\n    if at.instruction.pc == 1:\n        {action}"
    with pytest.raises(ProbeError, match=cause):
        run(line, probe)


SKIP = """
    @probe.before(opcode="MOV")
    def skip(at):
        if at.lane < 4:
            at.skip()
"""


@pytest.mark.parametrize(("guard", "holds"), [("", 1), ("@P0 ", ODD), ("@!P0 ", 1 - ODD)])
def test_a_skip_adds_to_the_guard(run, guard, holds):
    done = run(f"{guard}MOV R0, R7 // R0 <-\n@P0 NOP\n@P1 NOP", SKIP, registers=REGISTERS)
    assert done.carried_out == list(holds & (LANE >= 4))
    assert [done.register("P0"), done.register("P1")] == [list(ODD), list(LOW)]


def test_a_skip_heeds_a_guard_that_a_later_probe_changes(run):
    change = """
        @probe.before(opcode="MOV")
        def change(at):
            at.write(at.register("P0"), at.lane < 6)
    """
    done = run("@P0 MOV R0, R7 // R0 <-", SKIP, change, registers=REGISTERS)
    assert done.carried_out == list((LANE == 4) | (LANE == 5))


def test_probes_at_a_site_run_in_order_and_see_earlier_changes(run):
    def appending(digit, where):
        return f"""
            @probe.{where}
            def append(at):
                at.write(at.register("R7"), 10 * at.read(at.register("R7")) + {digit})
        """

    probes = [
        appending(5, "after(opcode='MOV')"),
        appending(3, "before(opcode='MOV')"),
        appending(4, "before(opcode='MOV')"),
        appending(2, "block_entry"),
        appending(1, "kernel_entry"),
        appending(6, "kernel_exit"),
    ]
    done = run("MOV R0, R7 // R0 <-", *probes, registers=REGISTERS)
    assert done.register("R7") == list(1_000_000 * LANE + 123456)


def test_variables_last_for_a_thread_and_settings_come_from_the_host(run):
    probe = """
        step, scale = probe.Setting("step", 1), probe.Setting("scale", 0.5)
        count, real, has_run = probe.PerThread(100), probe.PerThread(1.0), probe.PerThread(False)
        seen = probe.Records("seen", value=float)

        @probe.on_launch_begin
        def begin(launch):
            launch.set(step, -3)

        @probe.before(opcode="NOP")
        def each(at):
            count.value += step.value
            real.value *= scale.value
            has_run.value = True

        @probe.kernel_exit
        def end(at):
            seen.emit(value=count.value + real.value if has_run.value else 0.0)
    """
    path = [Step(0), Step(1, 0b011), Step(1, 0b001), Step(2, 0b001), Step(3, 0b011), Step(3, 0b100)]
    done = run("NOP\n@P0 EXIT", probe, registers={"P0": 0}, path=path)
    assert done.values("seen") == [[97.25 - 3, 97.5], [0]]


def test_tables_are_by_site_label_bin_and_unit(run):
    """A stop has room for eight numbers, and these take more."""
    probe = """
        labelled = probe.Counter("labelled", by=("site", "warp"))
        lanes, most = probe.Histogram("lanes", 4, by="site"), probe.Counter("most", combine="max")

        @probe.before(opcode="NOP")
        def count(at):
            for n in range(10):
                labelled.add(n * at.instruction.pc + at.global_warp, label=str(n))
            lanes.add(at.lane // 4)
            most.add(-1 - at.global_thread)
    """
    path = [Step(0), Step(1), Step(2, 0x11)]
    done = run("NOP\nNOP", probe, path=path, grid=2, threads=64)
    rows = done.results("labelled").rows
    assert {(r.instruction.pc, r.label, r.block, r.warp): r.value for r in rows} == {
        (pc, str(n), *divmod(warp, 2)): lanes * (n * pc + warp)
        for pc, lanes in [(1, 32), (2, 2)]
        for n in range(10)
        for warp in range(4)
        if n or warp
    }
    bins = {(row.instruction.pc, row.bin): row.value for row in done.results("lanes").rows}
    assert bins == {(1, 0): 16, (1, 1): 16, (1, 2): 16, (1, 3): 80, (2, 0): 4, (2, 1): 4}
    assert done.results("most").total == -1


def test_with_no_context_a_probe_changes_registers_and_keeps_nothing(run):
    probe = """
        seen, lanes = probe.Records("seen", value=int), probe.Histogram("lanes", 32, by="thread")
        step, cells = probe.Setting("step", 5), probe.SharedArray(32)

        @probe.before(opcode="MOV")
        def each(at):
            seen.emit(value=1)
            lanes.add(at.lane)
            cells[at.lane] = 4
            at.write(at.register("R7"), 100 + step.value + cells[at.lane])
    """
    done = run("MOV R0, R7 // R0 <-", probe, registers=REGISTERS, has_context=False)
    assert done.register("R7") == [100] * 32
    assert not done.records("seen") and not done.results("lanes").rows


def test_a_block_shares_an_array_and_can_wait(run):
    probe = """
        cells, seen = probe.SharedArray(64), probe.Counter("seen", by="thread")

        @probe.kernel_entry
        def exchange(at):
            cells[at.thread] = 1 + at.global_thread
            at.sync_block()
            seen.add(cells[63 - at.thread])
    """
    done = run("NOP", probe, grid=2, threads=64)
    assert [row.value for row in done.results("seen").rows] == [
        *range(64, 0, -1),
        *range(128, 64, -1),
    ]
    assert done.plan.uses_barrier
    with pytest.raises(ProbeError, match="thread count"):
        run("BAR.SYNC 0x1, 0x40", probe)
    with pytest.raises(ProbeError, match="would wait for the block at `@P0 EXIT`"):
        run("@P0 EXIT", probe.replace("kernel_entry", "kernel_exit"))


def test_a_probe_calls_its_cuda_file(run, tmp_path):
    (tmp_path / "tool.cu").write_text("""
        __device__ int calls;
        extern "C" __device__ long long mix(long long address, bool guard) {
          atomicAdd(&calls, 1);
          return guard ? address : -calls;
        }
    """)
    probe = f"""
        tool, seen = probe.cuda("{tmp_path}/tool.cu"), probe.Records("seen", value=int)

        @probe.before(space="global")
        def each(at):
            seen.emit(value=tool.mix(at.address, at.guard))
    """
    done = run("@P0 STG.E desc[UR4][R2.64], R7 // <- R3", probe, registers=REGISTERS)
    assert done.values("seen") == [list(np.where(ODD, WIDE, -32))]
