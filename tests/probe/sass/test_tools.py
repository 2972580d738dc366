"""Whole probes in machine code: NVBit's tools, the examples and the default counters."""

from unittest.mock import Mock

import pytest

from tests.conftest import ROOT
from tests.probe.sass.harness import ALL, LANE, Step
from warplens.host.gpu.counters import Counters
from warplens.host.gpu.sass_level import SassKernel
from warplens.trace.schema import ACCESS_COUNTERS, BLOCK_COUNTERS

EXAMPLES = ROOT / "examples"
LISTING = """
    @P0 LDG.E.64 R4, desc[UR4][R2.64] // R4 R5 <- R3
    @P1 BRA 0x60
    @P0 FFMA R4, R4, R5, R4 // R4 <- R4
    STS [R6], R4
    MOV R5, R6 // R5 <-
    BAR.SYNC.DEFER_BLOCKING 0x0
    FADD R4, R4, R5 // R4 <- R4
"""
REGISTERS = {"R2": 32 * LANE, "R3": 1, "R4": 0, "R5": 0, "R6": 64 * LANE}
REGISTERS |= {"P0": LANE % 2, "P1": LANE >= 8}
PATH = [Step(pc, 0xFF if 3 <= pc <= 5 else ALL) for pc in range(9)]
"""24 lanes take the branch. 16 make the load, and 4 of the other 8 the product."""
LANES = {step.pc: step.lanes.bit_count() for step in PATH}


@pytest.fixture
def run(run):
    return lambda *probes, **more: run(LISTING, *probes, registers=REGISTERS, path=PATH, **more)


def test_instructions_and_opcodes_are_counted_by_warp_and_thread(run):
    done = run("instructions", "opcodes", "blocks", "barriers", grid=3, threads=64)
    assert done.by_pc("warp_instructions") == dict.fromkeys(LANES, 6)
    assert done.by_pc("thread_instructions") == {pc: 6 * lanes for pc, lanes in LANES.items()}
    opcodes = "LDC LDG.E.64 BRA FFMA STS MOV BAR.SYNC.DEFER_BLOCKING FADD EXIT"
    assert done.results("opcodes").by_label == dict.fromkeys(opcodes.split(), 6)
    assert done.by_pc("thread_entries") == {0: 6 * 32, 3: 6 * 8, 6: 6 * 32}
    assert done.by_pc("barriers") == {6: 6}


def test_the_costs_of_requests_and_branches(run):
    done = run("sectors", "bank-conflicts", "branch-divergence", "memory-efficiency")
    assert [done.by_pc(name) for name in ("global_sectors", "ideal_sectors")] == [{1: 16}, {1: 4}]
    assert done.by_pc("shared_wavefronts") == {4: 4}  # 8 lanes in 2 banks
    assert done.by_pc("divergent_branches") == {2: 1}
    assert done.by_pc("segments") == {1: 16}


def test_the_default_counters(run):
    counters = Counters()
    done = run(*counters.probes, grid=2)
    kernel = SassKernel(Mock(**{"get.return_value": 0}), 0, Mock(), done.kernel)
    outcome = counters.of(kernel, done.harvest)
    blocks = dict(zip(BLOCK_COUNTERS, outcome.blocks.T.tolist(), strict=True))
    assert blocks["executions"] == [2] * 4 and blocks["lanes"] == [64, 16, 64, 64]
    assert blocks["divergences"] == [2, 0, 0, 0]
    load, store = (
        {name: count // 2 for name, count in zip(ACCESS_COUNTERS, row, strict=True) if count}
        for row in outcome.accesses.tolist()
    )
    assert load == {
        "global_requests": 1,
        "global_bytes": 16 * 8,
        "global_sectors": 16,
        "ideal_sectors": 4,
        "merged_sectors": 16,
        "merged_ideal_sectors": 4,
    }
    assert store == {
        "shared_requests": 1,
        "shared_bytes": 8 * 4,
        "shared_wavefronts": 4,
        "ideal_wavefronts": 1,
        "merged_wavefronts": 4,
        "merged_ideal_wavefronts": 1,
    }
    assert outcome.flops == 2 * (4 * 2 + 32)
    assert [example.addresses[:4] for example in outcome.examples] == [
        (None, 2**32 + 32, None, 2**32 + 96),
        (0, 64, 128, 192),
    ]


def test_a_trace_has_each_instruction_with_its_masks_and_addresses(run):
    records = run("instruction-trace").records("executed")
    assert [(each.instruction.pc, len(each.lanes)) for each in records] == list(LANES.items())
    guards = [each.fields["guard"][0] for each in records]
    assert guards == [ALL, 0xAAAAAAAA, 0xFFFFFF00, 0xAA, 0xFF, 0xFF, ALL, ALL, ALL]
    assert [each.fields["address"][:2] for each in records] == [
        {1: (-1, 2**32 + 32), 4: (0, 64)}.get(pc, (-1, -1)) for pc in LANES
    ]


def test_results_are_recorded_where_the_guard_holds(run):
    records = run("register-values:opcode=FFMA").records("floats")
    assert [(each.label, each.lanes, each.fields) for each in records] == [
        ("R4", (1, 3, 5, 7), {"value": (0.0,) * 4})
    ]


def test_a_move_is_replaced_by_a_write(run):
    done = run("""
        @probe.before(opcode="MOV")
        def replace(at):
            (result,), (source,) = at.instruction.results, at.instruction.sources
            if at.guard:
                at.write_bits(result, at.read_bits(source))
            at.skip()
    """)
    assert done.register("R5") == list(64 * LANE * (LANE < 8))
    assert done.carried_out[:8] == [0] * 8


def test_a_fault_is_injected_into_a_pairs_high_word(run):
    done = run("inject-fault:opcode=LDG,thread=3,bit=33")
    assert done.register("R5") == list(2 * (LANE == 3)) and done.register("R4") == [0] * 32


@pytest.mark.parametrize(
    ("name", "slots"),
    [
        ("instructions", [216, 216 - 16 - 8 - 4]),
        ("memory-efficiency", [2, 16]),
        ("activity-factor", [216, 9 * 32]),
    ],
)
def test_lynxs_examples(run, name, slots):
    assert run(EXAMPLES / "lynx" / f"{name}.c").results("globalMem").by_bin == dict(
        enumerate(slots)
    )


def test_lynx_counts_a_blocks_guards_at_its_exit(run, tmp_path):
    (tmp_path / "guards.c").write_text("""{
        ON_BASIC_BLOCK_ENTRY:
        atomicAdd(globalMem, basicBlockId(), basicBlockExecutedInstructionCount());
    }""")
    counts = run(tmp_path / "guards.c").results("globalMem").by_bin
    assert counts == {0: 32 + 16 + 24, 1: 4 + 8 + 8, 2: 3 * 32}
