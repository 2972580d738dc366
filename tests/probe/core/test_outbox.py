"""Records are the same whether their sites send them or gather them."""

import numpy as np
import pytest
from hypothesis import given, settings

import warplens
from tests.engine.kernels import source
from tests.engine.test_control_flow import body_of, graphs
from tests.probe.core.harness import assert_assembles
from tests.probe.core.test_rewrite import CALLEE, CALLS
from warplens import ptx
from warplens.probe import core, loading
from warplens.probe.core.layout import Layout

HOOKS = {
    "plain": "seen.emit(a=at.lane, b=at.instruction.pc / 2)",
    "either side": """
            if at.lane % 3 == at.instruction.pc % 4:
                seen.emit(a=at.lanes, b=0.5, label="then")
            elif at.lane > 9:
                seen.emit(a=at.thread, b=1.5, label="else")
            if at.lane == 4:
                return
            seen.emit(a=-1, b=at.lane, label="rest")""",
    "in a loop": """
            seen.emit(a=0, b=0, label="ahead")
            for turn in range(at.lane % 3):
                seen.emit(a=turn, b=0)""",
    "more than an outbox holds": """
            for n in range(40 if at.instruction.pc == 7 else 1):
                seen.emit(a=n, b=at.lane)""",
}


@pytest.fixture(scope="module")
def probes(write_probe):
    text = """
        seen = probe.Records("seen", a=int, b=float)

        @probe.kernel_entry
        @probe.before
        @probe.after
        @probe.kernel_exit
        def note(at):
            {}
    """
    return {name: write_probe(text.format(hook)) for name, hook in HOOKS.items()}


def records(text, path, most_inlined):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Layout, "most_inlined", most_inlined)
        kernel = warplens.load_ptx(text, probes=[path])["k"]
        found = kernel.launch(1, 45, np.zeros(45, np.uint32), None).records("seen")
    ordered = sorted(found, key=lambda record: record.warp)
    return [(r.warp, r.instruction.pc, r.label, r.lanes, r.fields) for r in ordered]


@pytest.mark.parametrize("hook", HOOKS)
def test_through_calls_exits_and_barriers(probes, hook):
    text, path = source(CALLS, CALLEE), probes[hook]
    gathered, sent = records(text, path, 0), records(text, path, 10**6)
    for lane in range(32):  # the two sides of an `if` may come in either order
        own = [[record for record in each if lane in record[3]] for each in (gathered, sent)]
        assert own[0] == own[1] != []
    kernel = core.Kernel(ptx.Module(text), "k")
    assert_assembles(core.instrument([kernel], [loading.load(str(path))]).module)


@settings(max_examples=4)
@given(graph=graphs())
def test_any_control_flow(probes, graph):
    text = source(body_of(graph))
    assert records(text, probes["plain"], 0) == records(text, probes["plain"], 10**6)


def test_straight_code_takes_few_calls():
    kernel = core.Kernel(ptx.Module(source("add.u32 %t, %t, 1;" * 400)), "k")
    text = core.instrument([kernel], [loading.load("register-values")]).module.text
    assert 0 < text.count("\tcall ") <= 400 / 16


def test_a_fault_loses_no_record(warplens_cli, tmp_path):
    (tmp_path / "crash.cu").write_text("""
        __global__ void crash(int* out, int x) {
          #pragma unroll
          for (int i = 0; i < 50; ++i) x = x * x + 1;
          *out = x;
        }
        int main() { crash<<<1, 1>>>(nullptr, 0); cudaDeviceSynchronize(); }
    """)
    warplens_cli("run", "-o", "t", "--probe", "register-values", "crash.cu")
    with warplens.open_trace(tmp_path / "t") as trace:
        (row,) = trace.query("SELECT count(*) AS n FROM probe_records WHERE opcode LIKE 'mad%'")
    assert row["n"] == 50
