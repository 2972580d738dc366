"""What a hook can see and change, against values worked out by hand."""

import itertools

import numpy as np
import pytest

import warplens
from tests.engine.kernels import source
from tests.probe.core.harness import assert_assembles
from tests.probe.core.test_rewrite import CALLEE, CALLS
from warplens import ptx
from warplens.probe import core, loading


@pytest.fixture
def run(write_probe):
    def run(text, body="", outside="", grid=1, block=32, out=None, in_=None):
        path, program = write_probe(text), source(body, outside)
        kernel = core.Kernel(ptx.Module(program), "k")
        assert_assembles(core.instrument([kernel], [loading.load(str(path))]).module)
        out = np.zeros(64, np.uint32) if out is None else out
        return warplens.load_ptx(program, probes=[path])["k"].launch(grid, block, out, in_)

    return run


def lanes_of(launch, name):
    """The fields of each lane of each record, by block and warp."""
    records = sorted(launch.records(name), key=lambda record: (record.block, record.warp))
    return [row for record in records for row in zip(*record.fields.values(), strict=True)]


def test_indices_in_three_dimensions_with_blocks_of_48(run):
    text = """
        names = "lane thread warp block global_thread global_warp".split()
        ids = probe.Records("ids", **dict.fromkeys([*names, *"abcdefghijkl"], int))

        @probe.kernel_entry
        def note(at):
            axes = (*at.thread_idx, *at.block_idx, *at.block_dim, *at.grid_dim)
            own = at.lane, at.thread, at.warp, at.block, at.global_thread, at.global_warp
            ids.emit(**dict(zip(names, own)), **dict(zip("abcdefghijkl", axes)))
    """
    grid, block = (2, 3, 2), (4, 3, 4)

    def places(shape):
        return enumerate(zyx[::-1] for zyx in itertools.product(*map(range, shape[::-1])))

    assert lanes_of(run(text, grid=grid, block=block), "ids") == [
        (t % 32, t, t // 32, b, 48 * b + t, 2 * b + t // 32, *tid, *ctaid, *block, *grid)
        for b, ctaid in places(grid)
        for t, tid in places(block)
    ]


def test_collectives_take_in_the_lanes_that_took_the_if(run):
    text = """
        got = probe.Records("got", **dict.fromkeys("abcdefghijk", int), mean=float)

        @probe.kernel_entry
        def note(at):
            n = at.lane
            if n % 3 == 1:
                got.emit(
                    a=at.lanes, b=at.is_leader, c=at.ballot(n > 4), d=at.any(n == 7),
                    e=at.all(n > 1), f=at.match(n % 2), g=at.distinct(n % 2, n > 1),
                    h=at.shuffle(n * 2, 4), i=at.warp_sum(n), j=at.warp_min(-n), k=at.warp_max(n),
                    mean=at.warp_sum(n / 4),
                )
    """
    here, odd, even = 0b10010010010, 0b10000010, 0b10000010000
    assert lanes_of(run(text, block=12), "got") == [
        (here, n == 1, 0b10010000000, 1, 0, odd if n % 2 else even, 0b10010000, 8, 22, -10, 10, 5.5)
        for n in (1, 4, 7, 10)
    ]


def test_every_kind_of_site(run):
    text = """
        visits = probe.Counter("visits")
        for name in "kernel_entry kernel_exit function_entry function_exit".split():
            getattr(probe, name)(lambda at, name=name: visits.add(label=name))
        probe.block_entry(kernel="k")(lambda at: visits.add(label="in"))
        probe.block_exit(lambda at: visits.add(label="out"))
        probe.before(opcode="call")(lambda at: visits.add(label="call"))
        probe.after(opcode="call")(lambda at: visits.add(label="called"))
        probe.before(kernel="another")(lambda at: visits.add(label="never"))
    """
    # Of 48 threads, 7 return at once, and one exits in the first of the two calls.
    assert run(text, CALLS, CALLEE, block=48).results("visits").by_label == {
        "kernel_entry": 48,
        "kernel_exit": 48,
        "function_entry": 81,
        "function_exit": 80,
        "call": 81,
        "called": 80,
        "in": 48 + 41 + 81 + 80,
        "out": 48 + 40 + 81 + 80,
    }


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ("opcode='ld.v2'", ["ld.global.v2.f32"]),
        ("opcode=['st', 'fma.f32']", ["fma.rn.f32", "st.u32"]),
        ("kind='memory', space=('generic', 'global')", ["ld.global.v2.f32", "st.u32"]),
        ("kind='float', type='f32', line=range(8, 20)", ["fma.rn.f32"]),
        ("file='b.cu'", ["st.u32"]),
        ("file='src/*.cu', line=7", ["ld.global.v2.f32"]),
        ("where=lambda i: i.is_guarded, opcode=None", ["st.u32"]),
    ],
)
def test_filters(filters, expected, run):
    text = f"""
        seen = probe.Counter("seen")
        probe.before({filters})(lambda at: seen.add(label=at.instruction.opcode))
    """
    body = """
        .loc 1 7 1
        ld.global.v2.f32 {%r1, %r2}, [%out];
        .loc 1 8 1
        fma.rn.f32 %r1, %r1, %r2, %r2;
        .loc 2 9 1
        setp.eq.u32 %p1, %t, 0;
        @%p1 st.u32 [%out], %r1;
    """
    launch = run(text, body, '.file 1 "/src/ab.cu"\n.file 2 "/src/b.cu"')
    found = [name for name in launch.results("seen").by_label if name not in ("ret", "setp.eq.u32")]
    assert sorted(found) == expected


def test_operands_have_their_types_and_bits(run):
    text = """
        seen = probe.Records("seen", value=float, bits=int)

        @probe.after(opcode=("neg", "setp"))
        def note(at):
            result = at.instruction.results[0]
            seen.emit(value=at.read(result), bits=at.read_bits(result))
    """
    body = """
        mov.b16 %h1, 2; neg.s16 %h1, %h1; mov.b32 %r1, 0f3fc00000; neg.f32 %r1, %r1;
        mov.b64 %rd1, 3; neg.s64 %rd1, %rd1; setp.eq.u32 %p1, %t, 0;
    """
    expected = [(-2, 0xFFFE), (-1.5, 0xBFC00000), (-3, -3), (1, 1)]
    assert lanes_of(run(text, body, block=1), "seen") == expected


def test_an_instruction_is_replaced_and_any_register_written(run):
    text = """
        @probe.before(opcode="add")
        def subtract(at):
            result, a, b = at.instruction.operands
            if at.lane < 2:
                at.write(result, at.read(a) - at.read(b))
                at.skip()

        @probe.before(kind="store")
        def double(at):
            at.write(at.register("%r1"), 2 * at.read(at.register("%r1")))
    """
    run(text, "add.s32 %r1, %t, 7; st.u32 [%mine], %r1;", block=4, out=(out := np.zeros(4, "i4")))
    assert out.tolist() == [-14, -12, 18, 20]


def test_state_settings_and_histograms(run):
    text = """
        total, table = probe.PerThread(0.5), probe.SharedArray(48)
        scale = probe.Setting("scale", 1)
        out = probe.Counter("out", by="thread")
        spread = probe.Histogram("spread", 3, by="warp")
        probe.on_launch_begin(lambda launch: launch.set(scale, 10 * launch.block[0]))

        @probe.kernel_entry
        def begin(at):
            table[at.thread] = -at.thread
            at.sync_block()
            table[99] += 1
            total.value += table[47 - at.thread] + table[99]

        @probe.function_entry
        def enter(at):
            total.value += scale.value

        @probe.kernel_exit
        def end(at):
            out.add(int(2 * total.value))
            spread.add(at.thread // 20 * 2 - 1, 2)
    """
    launch = run(text, CALLS, CALLEE, block=48)
    calls = [2] * 5 + [1] + [2] * 35 + [0] * 7
    expected = [1 + 2 * (t - 47) + 960 * calls[t] for t in range(48)]
    assert [row.value for row in launch.results("out").rows] == expected
    spread = {(row.warp, row.bin): row.value for row in launch.results("spread").rows}
    assert spread == {(0, 0): 40, (0, 1): 24, (1, 1): 16, (1, 2): 16}


def test_a_hook_calls_a_cuda_function(tmp_path):
    (tmp_path / "tool.cu").write_text("__device__ int square(int x) { return x * x; }")
    text = """from warplens import probe
tool, total = probe.cuda("tool.cu"), probe.Counter("total")
probe.kernel_entry(lambda at: total.add(tool.%s(at.lane)))
"""
    (path := tmp_path / "tool.py").write_text(text % "square")
    launch = warplens.load_ptx(source(""), probes=[path])["k"].launch(1, 4, None, None)
    assert launch.results("total").total == 14
    path.write_text(text % "squared")
    with pytest.raises(warplens.WarplensError, match=r"tool\.py:3: .*Is it square\?"):
        loading.load(str(path))


@pytest.mark.parametrize(
    ("type_", "bits", "after"), [("f16", 0xC100, 0xC300), ("bf16", 0xC020, 0xC060)]
)
def test_a_half_is_read_and_written_as_a_float(run, type_, bits, after):
    text = """
        got = probe.Records("got", value=float, bits=int)

        @probe.after(opcode="neg")
        def lower(at):
            result = at.instruction.results[0]
            got.emit(value=at.read(result), bits=at.read_bits(result))
            at.write(result, at.read(result) - 1)
    """
    body = f"""
        cvt.rn.{type_}.f32 %h1, 0f40200000; neg.{type_} %h2, %h1; st.global.b16 [%out], %h2;
    """
    out = np.zeros(1, np.uint16)
    assert lanes_of(run(text, body, block=1, out=out), "got") == [(-2.5, bits)]
    assert out[0] == after  # -3.5


@pytest.mark.parametrize(
    ("bits", "word", "type_", "floats"),
    [
        (32, 0xC0200000, "f32", [-2.5]),
        (32, 0x3C00C100, "f16", [-2.5, 1]),
        (16, 0xC020, "bf16", [-2.5]),
        (64, 0x3F800000C0200000, "f32", [-2.5, 1]),
        (64, 0xC004000000000000, "f64", [-2.5]),
    ],
)
def test_bits_are_read_as_floats(run, bits, word, type_, floats):
    text = f"""
        got = probe.Records("got", value=float)

        @probe.before(kind="store", type="b{bits}")
        def look(at):
            for value in at.read_floats(at.instruction.sources[1], "{type_}"):
                got.emit(value=value)
    """
    body = f"""
        .reg .b{bits} %word; mov.b{bits} %word, {word};
        st.global.b{bits} [%out], %word; st.global.b{bits} [%out], {word};
    """
    assert lanes_of(run(text, body, block=1), "got") == [(value,) for value in 2 * floats]
    if bits < 64:
        with pytest.raises(warplens.WarplensError, match=f"has {bits} bits, too few for an f64"):
            run(text.replace(type_, "f64"), body, block=1)
