"""What becomes of the results of probes in machine code.

In the cubin's place, the driver runs PTX that calls the probes' bodies once for each instruction,
with addresses that are chosen here. It never reads the machine code's meaning.
"""

import json
import re

import pytest

from tests.passthrough.conftest import DRIVER, PROGRAMS
from tests.probe.sass.harness import LANE, Step, caller
from warplens import sass
from warplens.host.gpu.context import SHARDS
from warplens.host.gpu.counters import Counters
from warplens.probe import loading
from warplens.probe.sass import Kernel
from warplens.probe.sass.rewrite import Planner

X = 0x7F00_0000_0000
STRIDED = {"LDG": X + 32 * LANE, "STS": 128 * LANE, "LDS": 128 * (31 - LANE), "STG": X + 4 * LANE}
HEAD = ".visible .entry add(.param .u64 x, .param .u32 by)"
ADD = """ld.param.u64 %at, [x]; mad.wide.u32 %at, %lane, 4, %at;
    ld.param.u32 %word, [by]; red.global.add.u32 [%at], %word;"""


def registers_for(instruction, addresses):
    """The first register of its address gets all but the offset."""
    if instruction.mnemonic not in addresses:
        return {}
    terms = instruction.text.rpartition("[")[2].partition("]")[0]
    base, *others = re.findall(r"U?R\d+", terms)
    value = addresses[instruction.mnemonic] - sum(int(n, 16) for n in re.findall(r"-?0x\w+", terms))
    return dict.fromkeys(others, 0) | {base: value, f"R{int(base[1:]) + 1}": value >> 32}


@pytest.fixture(scope="module")
def cubin(compile_cuda):
    return compile_cuda(PROGRAMS / "columns.cu", flags=["-cubin", "-arch=sm_90"])


@pytest.fixture(scope="module")
def kernel(cubin):
    return Kernel(sass.Cubin(cubin.read_bytes(), "columns"), "add")


@pytest.fixture
def record(cubin, kernel, compile_cuda, on_gpu, quirky, tmp_path):
    def record(*specs, addresses=STRIDED):
        planner = Planner([*map(loading.load, specs), *Counters().probes], SHARDS)
        _, plan = planner.plan(kernel)
        given = [registers_for(each.machine, addresses) for each in kernel.instructions]
        path = [Step(pc, results=values) for pc, values in enumerate([*given[1:], {}])]
        text = caller(planner.text(kernel), plan, {}, path, HEAD, "@CONTEXT", ADD)
        (tmp_path / "instead.ptx").write_text(text)
        program = compile_cuda(PROGRAMS / "scenes.cpp", flags=[DRIVER, "-cudart=none"])
        options = "--level", "sass", *(word for spec in specs for word in ("--probe", spec))
        between = *quirky(""), f"INSTEAD={tmp_path}/instead.ptx"
        done = on_gpu(program, "once", cubin, options=options, between=between)
        assert done.returncode == 0, done.stdout + done.stderr

    return record


@pytest.fixture
def succeed(warplens_cli):
    def succeed(*arguments):
        done = warplens_cli(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return succeed


COUNTS = """
    SELECT warp_instructions, thread_instructions, global_sectors, ideal_sectors, shared_wavefronts
    FROM launches"""
FINDINGS = "SELECT kind, line FROM findings WHERE kind <> 'low_occupancy' ORDER BY line, kind"
WASTE = [("bank_conflict", 3), ("uncoalesced", 3), ("bank_conflict", 5)]


@pytest.mark.slow
def test_an_instruction_trace_feeds_the_cycle_model(record, kernel, rows, succeed, warplens_cli):
    record("instruction-trace", "memory-trace")
    length = len(kernel.instructions)
    assert rows(COUNTS) == [(length, 32 * length, 32 + 4, 4 + 4, 32 + 32)]
    assert rows(FINDINGS) == WASTE
    assert "warplens export gpu --to accelsim" in warplens_cli("simulate", "gpu").stderr

    succeed("export", "gpu", "--to", "accelsim", "-o", "traces")
    succeed("import", "traces", "-o", "imported")
    assert rows(COUNTS, "imported") == rows(COUNTS) and rows(FINDINGS, "imported") == WASTE
    listed = rows("SELECT text[:8], opcode, line FROM instructions ORDER BY pc", "imported")
    assert listed == [(f"/*{i.offset:04x}*/", i.opcode, i.line) for i in kernel.instructions]
    succeed("simulate", "imported", "--gpu", "h100", "-o", "timed")
    (cycles,), *_ = rows("SELECT cycles FROM launches", "timed")
    assert cycles > 400  # the store waits for a load from DRAM


@pytest.mark.slow
def test_reports_and_differences(record, succeed, tmp_path):
    record()
    (tmp_path / "gpu").rename(tmp_path / "before")
    record(addresses=STRIDED | {"STS": 132 * LANE, "LDS": 132 * (31 - LANE)})
    report = succeed("report", "before")
    assert "32-way bank conflict" in report and "columns.cu:3" in report and "PTX" not in report
    assert json.loads(succeed("report", "before", "--json"))["kernels"][0]["level"] == "sass"
    assert re.search(r"avefronts.* 64 .* 2 ", succeed("diff", "before", "gpu"))
