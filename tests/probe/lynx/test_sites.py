"""Targets, filters and built-ins, against hand arithmetic and the engine's counters."""

import itertools

import numpy as np
import pytest

import warplens
from tests.engine.kernels import source
from tests.probe.core.harness import assert_assembles
from tests.probe.core.test_rewrite import CALLEE
from tests.probe.lynx.harness import EXAMPLES, plain, run

# Threads over 40 leave at once and thread 5 in the callee. The others loop t % 4 times.
WINDING = source(
    """
    setp.gt.u32 %p1, %t, 40; @%p1 ret;
    and.b32 %r2, %t, 3;
again:
    setp.eq.u32 %p2, %r2, 0; @%p2 bra done;
    sub.u32 %r2, %r2, 1; bra again;
done:
    {
    .param .b32 argument; .param .b32 answer;
    st.param.b32 [argument], %t;
    call (answer), triple, (argument);
    ld.param.b32 %r1, [answer];
    }
    bra store;
store:
    bar.sync 0;
    setp.lt.u32 %p3, %t, 20; @%p3 st.global.u32 [%mine], %r1;
    setp.lt.u32 %p3, %t, 3; @!%p3 add.u32 %r1, %r1, 1;
    """,
    CALLEE,
)
MIXED = source(
    """
    .shared .b32 tile; .local .b32 own; .reg .f32 %f;
    ld.global.u32 %r1, [%mine]; ld.global.f32 %f, [%mine]; st.global.f32 [%mine], %f;
    st.shared.u32 [tile], 0; bar.sync 0; ld.shared.u32 %r2, [tile];
    st.local.u32 [own], %t; ld.const.u32 %r3, [table];
    atom.global.add.u32 %r4, [%mine], 1; membar.gl;
    bar.sync 0; mov.u32 %r5, tile; red.shared.add.u32 [%r5], 0;
    add.f32 %f, %f, %f; sqrt.rn.f32 %f, %f;
    setp.eq.u32 %p1, %t, 99; @%p1 sub.u32 %r1, %r1, 1; @%p1 bra end;
    call nothing;
end:
    """,
    ".const .b32 table; .func nothing() { ret; }",
)


def cells(specification, count, *launch, **options):
    return run(specification, *launch, **options).cells[:count].tolist()


def test_identities_in_three_dimensions_with_a_partial_warp():
    grid, block = (2, 3, 2), (4, 3, 4)
    kinds = ("threadIndex", "blockIndex", "blockDim", "gridDim")
    names = [kind + axis for kind in kinds for axis in "XYZ"]
    names += ["blockDim", "gridDim", "blockThreadId", "blockId", "warpId", "warpCount"]
    names += ["activeThreadCount"]
    text = "".join(
        f"globalMem[globalThreadId() * {len(names)} + {n}] = {name}();"
        for n, name in enumerate(names)
    )

    def indices(shape):
        return enumerate(index[::-1] for index in itertools.product(*map(range, shape[::-1])))

    wanted = [
        [*thread, *where, *block, *grid, 48, 12, t, b, 2 * b + t // 32, 24, 32 if t < 32 else 16]
        for b, where in indices(grid)
        for t, thread in indices(block)
    ]
    assert cells(text, np.size(wanted), grid=grid, block=block) == np.ravel(wanted).tolist()


@pytest.mark.parametrize(
    ("labels", "count"),
    [
        ("MEM_READ", 6),
        ("MEM_WRITE", 3),
        ("MEM_READ MEM_WRITE GLOBAL", 3),
        ("MEM_READ GLOBAL SHARED", 3),
        ("MEM_READ GLOBAL FLOATING_POINT", 1),
        ("MEM_READ MEM_WRITE GLOBAL INTEGER FLOATING_POINT", 3),
        ("LOCAL", 1),
        ("CONST", 1),
        ("PARAM", 2),
        ("SHARED", 3),
        ("ATOMIC", 2),
        ("BARRIER", 3),
        ("BRANCH", 1),
        ("CALL", 1),
        ("PREDICATED", 2),
        ("PREDICATED CALL", 3),
        ("ARITHMETIC", 4),
        ("ARITHMETIC INTEGER", 2),
        ("FLOATING_POINT_INSTRUCTION", 2),
        ("TEXTURE_INSTRUCTION", 0),
        ("TEXTURE", 0),
    ],
)
def test_filters(labels, count):
    text = f"""{{
        {": ".join(labels.split())}:
        ON_INSTRUCTION: atomicIncrement(globalMem, 0);
        ON_BASIC_BLOCK_ENTRY: atomicAdd(globalMem, 1, basicBlockInstructionCount());
        ON_KERNEL_EXIT: globalMem[2] = instructionCount();
    }}"""
    assert cells(text, 3, MIXED, block=1) == [count] * 3


def test_static_values_of_blocks_and_instructions():
    text = """{
        ON_BASIC_BLOCK_EXIT: {
            globalMem[0] = basicBlockCount();
            globalMem[1] += basicBlockMemoryInstructionCount();
            globalMem[2] += basicBlockGlobalMemoryInstructionCount();
            globalMem[3] |= 1 << basicBlockId();
        }
        ON_INSTRUCTION: MEM_WRITE: globalMem[4] = 10 * globalMem[4] + instructionId() + 1;
    }"""
    assert cells(text, 5, MIXED, block=1) == [4, 11, 4, 0b1111, 123]


def test_a_filter_before_the_first_target_may_enclose_the_sections():
    text = """{ MEM_READ: GLOBAL: {
        ON_INSTRUCTION: { MEM_WRITE: { atomicIncrement(globalMem, 0); } }
        ON_INSTRUCTION: atomicIncrement(globalMem, 1); atomicIncrement(globalMem, 2);
    } }"""
    assert cells(text, 3, MIXED, block=1) == [3, 2, 2]


def test_a_generic_access_matches_in_the_lanes_where_it_points_into_the_space():
    body = """
        .shared .b32 tile;
        cvta.shared.u64 %rd1, tile; setp.lt.u32 %p1, %t, 10; selp.u64 %rd1, %mine, %rd1, %p1;
        ld.u32 %r1, [%rd1];
    """
    text = "".join(
        f"ON_INSTRUCTION: MEM_READ: {labels}: globalMem[{n}] = activeThreadCount();"
        for n, labels in enumerate(["GLOBAL", "SHARED", "GLOBAL: SHARED", "LOCAL"])
    )
    assert cells(text, 4, source(body)) == [10, 22, 32, 0]


def test_variables_last_through_calls_to_every_exit():
    text = """{
        unsigned long count = 1000;
        ON_KERNEL_ENTRY: unsigned long me = globalThreadId();
        ON_INSTRUCTION: count++;
        ON_KERNEL_EXIT: { globalMem[me] = count; atomicAdd(globalMem, 48, activeThreadCount()); }
    }"""
    *counts, squares = cells(text, 49, WINDING, block=48)
    assert counts == [
        1007 if t > 40 else 1000 + (15 if t == 5 else 26) + 4 * (t % 4) for t in range(48)
    ]
    assert squares == 7**2 + 1**2 + 31**2 + 9**2


@pytest.mark.parametrize("target", ["ON_BASIC_BLOCK_ENTRY", "ON_BASIC_BLOCK_EXIT"])
def test_counts_see_each_guard_as_its_instruction_does(target):
    body = """
        setp.lt.u32 %p1, %t, 20; @%p1 add.u32 %r1, %t, 1;
        setp.lt.u32 %p1, %t, 3; @!%p1 add.u32 %r1, %t, 1;
        setp.eq.u32 %p1, %t, 0; @%p1 setp.ne.u32 %p1, %t, 0;
    """
    text = f"""{target}: {{
        globalMem[threadIndexX()] = basicBlockExecutedInstructionCount();
        if (threadIndexX() == 7) globalMem[32] = basicBlockPredicatedInstructionCount();
    }}"""
    wanted = [9 + (t < 20) + (t >= 3) + (t == 0) for t in range(32)]
    assert cells(text, 33, source(body)) == [*wanted, 9 + 20 + 29 + 1]


@pytest.mark.parametrize("disturbance", ["", "sharedMem[1000] = 0;"], ids=["together", "alone"])
def test_warp_built_ins_within_an_if_see_the_lanes_at_the_site(disturbance):
    body = "rem.u32 %r1, %t, 3; setp.eq.u32 %p1, %r1, 0; @%p1 ret; membar.gl;"
    text = f"""{{
        sharedMem[blockThreadId()] = 999;
        ON_INSTRUCTION: BARRIER:
        sharedMem[blockThreadId()] = blockThreadId() % 7 << 40;
        if (blockThreadId() % 32 == 5) {{
            {disturbance}
            globalMem[5 * warpId()] = uniqueElementCount(sharedMem, 0);
            globalMem[5 * warpId() + 1] = uniqueElementCount(sharedMem, 1);
            globalMem[5 * warpId() + 2] = activeThreadSum(sharedMem) >> 40;
            globalMem[5 * warpId() + 3] = activeThreadCount();
            globalMem[5 * warpId() + 4] = leastActiveThreadInWarp();
        }}
    }}"""
    result, wanted = run(text, source(body), block=52), []
    for start in (0, 32):
        low, high = (
            [t % 7 for t in range(first, min(first + 16, 52)) if t % 3]
            for first in (start, start + 16)
        )
        both = low + high
        wanted += [len(set(both)), len(set(low)) + len(set(high)), sum(both), len(both), 0]
    assert result.cells[:10].tolist() == wanted
    assert_assembles(result.module)


@pytest.mark.parametrize(
    ("body", "block", "wanted"),
    [
        ("st.global.u32 [%mine], %t;", 128, [8, 8]),
        ("st.global.u32 [%mine], %t;", 48, [3, 3]),
        ("st.global.u32 [%mine+4], %t;", 32, [2, 4]),
        ("mad.wide.u32 %rd1, %t, 64, %in; ld.global.u64 %rd1, [%rd1];", 32, [2, 32]),
        ("ld.global.u32 %r1, [%in];", 32, [2, 2]),
        ("setp.lt.u32 %p1, %t, 20; @%p1 st.global.u32 [%mine+32], %t;", 64, [2, 3]),
    ],
)
def test_memory_efficiency(body, block, wanted):
    assert cells(EXAMPLES / "memory-efficiency.c", 2, source(body), block=block) == wanted


def test_counts_equal_the_engines():
    launch = WINDING, (2, 1, 2), 48
    rows, instructions, _ = plain(*launch)
    warps, lanes, divergences = rows[:, :3].T.astype(int)
    branches = np.array([each.opcode == "bra" for each in instructions])
    ends = branches | [each.opcode in ("ret", "exit") for each in instructions]
    # Of the guarded ones: the early ret, the loop's exit, exit, the store and the add.
    false_guards = 4 * (41 + sum(t % 4 for t in range(41)) + 40 + 21 + 3)

    assert cells(EXAMPLES / "instructions.c", 2, *launch) == [sum(lanes), sum(lanes) - false_guards]
    assert cells(EXAMPLES / "branch-divergence.c", 2, *launch) == [
        sum(divergences[branches]),
        sum(warps[branches]),
    ]
    assert cells(EXAMPLES / "barriers.c", 9, *launch) == [1] * 8 + [0]
    starts = np.roll(ends, 1)
    starts[[each.opcode for each in instructions].index("and.b32") + 1] = True
    wanted = np.ravel([warps[starts], lanes[starts]], "F").tolist()
    assert cells(EXAMPLES / "blocks.c", len(wanted), *launch) == wanted


def test_the_activity_factor_equals_the_engines():
    launch = source("setp.lt.u32 %p1, %t, 5; @%p1 bra end; add.u32 %r1, %t, 1; end:"), 2, 48
    warps, lanes = plain(*launch)[0][:, :2].sum(axis=0)
    assert cells(EXAMPLES / "activity-factor.c", 2, *launch) == [lanes, 32 * warps]


def test_a_longer_block_takes_more_cycles():
    body = "mul.lo.u32 %r1, %block, 200; again: sub.s32 %r1, %r1, 1; setp.gt.s32 %p1, %r1, 0;"
    short, _, long, _ = cells(EXAMPLES / "block-clocks.c", 4, source(body + "@%p1 bra again;"), 2)
    assert 0 < short < long


@pytest.mark.parametrize("leave", ["@%p1 ret;", "bra next; next: @%p1 exit;", "@%p1 bra end;"])
def test_a_barrier_at_the_exit_lets_threads_leave_before_the_programs_own(leave, tmp_path):
    text = source(f"setp.lt.u32 %p1, %t, 7; {leave} bar.sync 0; st.global.u32 [%mine], %t; end:")
    path = tmp_path / "waiting.c"
    path.write_text("{ ON_KERNEL_EXIT: syncThreads(); atomicIncrement(globalMem, 3); }")
    out = np.zeros(48, np.uint32)
    probed = warplens.load_ptx(text, probes=[path])["k"].launch(1, 48, out, None)
    assert out.tolist() == [0] * 7 + list(range(7, 48))
    assert probed.results("globalMem").by_bin == {3: 48}
    unprobed = warplens.load_ptx(text)["k"].launch(1, 48, out, None)
    assert probed.counters["thread_instructions"] == unprobed.counters["thread_instructions"]


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.c")), ids=lambda path: path.stem)
def test_an_example_changes_no_result_and_assembles(path):
    text = WINDING.replace("sm_90", "sm_80")
    result = run(path, text, 2, 48)
    np.testing.assert_array_equal(result.out, plain(text, 2, 48)[2])
    for arch in ("sm_80", "sm_90"):
        assert_assembles(result.module, arch)
