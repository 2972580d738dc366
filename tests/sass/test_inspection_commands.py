"""Machine code through the probe API and `warplens sass`."""

import contextlib
import json
import re

import numpy as np
import pytest

from tests.analysis import traces
from tests.sass.test_inspection import CALLING, SOURCE, line_of, run
from warplens import demo, ptx
from warplens.analysis.trace import open_reader
from warplens.errors import WarplensError
from warplens.probe import Kernel
from warplens.view import machine_code

# Each operation has one like in machine code, and two share a line.
PTX = """
.version 8.0
.target sm_75
.address_size 64
.func (.reg .b32 y) twist(.reg .b32 x) {
    brev.b32 y, x;
    ret;
}
.entry k(.param .u64 data) {
    .reg .b32 %r<5>; .reg .b64 %rd<2>;
    ld.param.u64 %rd1, [data];
    atom.global.exch.b32 %r1, [%rd1], 7; popc.b32 %r2, %r1;
    shfl.sync.bfly.b32 %r3, %r2, 1, 31, -1;
    call (%r4), twist, (%r3);
    st.global.u32 [%rd1], %r4;
    ret;
}
"""
PROBE = """
from warplens import probe

@probe.on_load
def show(kernel):
    machine = kernel.sass(kernel.arch)
    for each in machine.instructions:
        if kernel.name == "nested" and "global" in each.spaces:
            origin = each.origin and each.origin.name
            print(kernel.level, machine.arch, each.name, each.line, origin)
"""


def instructions(listing):
    return [each for block in listing["blocks"] for each in block["instructions"]]


@pytest.fixture
def listed(warplens_cli):
    def listed(*arguments):
        done = warplens_cli("sass", "--json", *arguments)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)

    return listed


@pytest.fixture(scope="module")
def fat(compile_cuda):
    codes = "arch=compute_75,code=sm_75", "arch=compute_80,code=[sm_86,compute_80]"
    return compile_cuda(SOURCE, flags=["-c", *(f"-gencode={code}" for code in codes)])


@pytest.mark.parametrize("arch", [pytest.param("sm_75", marks=pytest.mark.slow), "sm_120"])
def test_machine_instructions_know_the_ptx_that_they_come_from(arch):
    kernel = Kernel(ptx.Module(PTX), "k")
    machine = kernel.sass(arch)
    assert (machine.level, machine.arch) == ("sass", arch) and machine is kernel.sass(arch)
    origins = {each.machine.mnemonic: each.origin for each in machine.instructions}
    pcs = {name: origins[name].pc for name in ("ATOMG", "POPC", "SHFL", "STG", "BREV")}
    assert pcs == {"ATOMG": 1, "POPC": 2, "SHFL": 3, "STG": 5, "BREV": 7}
    assert origins["POPC"] is kernel.instructions[2] and origins["POPC"].origin is None
    with pytest.raises(WarplensError, match="has none for sm_90"):
        machine.sass("sm_90")


@pytest.mark.parametrize(
    ("arch", "cause"),
    [("90", "not an architecture"), ("sm_99", "cannot compile k for sm_99: .*99")],
)
def test_an_architecture_that_is_none(arch, cause):
    with pytest.raises(WarplensError, match=cause):
        Kernel(ptx.Module(PTX), "k").sass(arch)


@pytest.mark.parametrize(("kind", "arch"), [("-cubin", "sm_120"), ("-ptx", "sm_80")])
def test_a_probe_inspects_machine_code(warplens_cli, compile_cuda, tmp_path, kind, arch):
    (tmp_path / "show.py").write_text(PROBE)
    source = compile_cuda(SOURCE, flags=[kind, f"-arch={arch}"])
    done = warplens_cli("instrument", source, "--probe", "show.py")
    level, load, store = ("ptx", "ld", "st") if kind == "-ptx" else ("sass", None, None)
    assert done.stderr.splitlines() == [
        f"{level} {arch} ld {line_of('innermost')} {load}",
        f"{level} {arch} st {line_of('store')} {store}",
    ]
    assert done.returncode == 0 and bool(done.stdout) == (kind == "-ptx")


def test_origins_count_the_functions_that_only_a_pointer_can_reach(tmp_path):
    """`other` comes before `twist`, and takes a pc."""
    call = "nothing: .callprototype _ (); @%p call %rd1, nothing;\n"
    text = PTX.replace(".entry", ".func other() { ret; }\n.entry").replace(
        "    st.global", f".reg .pred %p; setp.eq.u32 %p, %r4, 12345; {call} st.global"
    )
    with traces.recording(tmp_path / "trace", ptx=text) as (bench, _):
        bench.launch("k", (1, 1, 1), (32, 1, 1), data=np.zeros(1, np.uint32))
    with contextlib.closing(open_reader(tmp_path / "trace")) as reader:
        stored = machine_code.of_trace(reader, machine_code.kernels_of(reader)[0]["kernel_id"])
    for machine in stored, Kernel(ptx.Module(text), "k").sass("sm_80"):
        assert [i.origin.pc for i in machine.instructions if i.opcode == "BREV"] == [10]


def test_a_binary_is_listed_as_cuobjdump_lists_it(listed, fat):
    dumped = run("cuobjdump", "-sass", "-fun", "looping", fat).split("code for ")[1:]
    kernels = listed(fat, "--kernels", "^loop")
    assert [each["arch"] for each in kernels] == [text.split()[0] for text in dumped]
    for kernel, text in zip(kernels, dumped, strict=True):
        ours = [(f"{each['offset']:04x}", each["text"]) for each in instructions(kernel)]
        assert ours == re.findall(r"/\*(\w{4})\*/ +(.*?) ?;", text)[: len(ours)]
        assert any(n <= block["index"] for block in kernel["blocks"] for n in block["successors"])


@pytest.mark.slow
@pytest.mark.parametrize(("gpu", "arch"), [("sm_89", "sm_86"), ("sm_90", "sm_90")])
def test_a_gpu_takes_the_nearest_machine_code_or_else_the_ptx(listed, fat, gpu, arch):
    (kernel,) = listed(fat, "--arch", gpu, "--kernels", "odd::calling<int")
    assert (kernel["mangled"], kernel["arch"], kernel["compiled_here"]) == (
        CALLING,
        arch,
        gpu == arch,
    )


@pytest.mark.slow
def test_code_for_link_time_optimisation_is_named(warplens_cli, compile_cuda):
    file = compile_cuda(SOURCE, flags=["-dc", "-gencode=arch=compute_90,code=lto_90"])
    done = warplens_cli("sass", file, "--arch", "sm_90")
    assert done.returncode == 1 and "has neither machine code nor PTX" in done.stderr


def test_ptx_is_listed_as_text(warplens_cli, tmp_path):
    (tmp_path / "k.ptx").write_text(
        PTX.replace("    shfl", ".loc 1 7 0\nshfl") + '.file 1 "a/k.cu"'
    )
    text = warplens_cli("sass", "k.ptx", "--arch", "sm_80").stdout
    assert "this machine's ptxas" in text and re.search(r"^k  sm_80, \d+ instructions", text, re.M)
    # Live there are the stack pointer, the address and the value.
    assert re.search(r"^  0x\w{4} +4  STG\.E .* k\.cu:7, PTX pc 5$", text, re.M)
    assert re.search(r"POPC R\d, R\d +k\.cu:7$", text, re.M)  # it shares its line


@pytest.mark.slow
def test_a_traces_kernels_are_tied_to_its_pcs(listed, warplens_cli, tmp_path):
    demo.record(tmp_path / "trace", force=False)
    (kernel,) = listed("trace", "--kernels", "transpose_tiled")
    sql = "SELECT pc, opcode, line FROM instructions WHERE kernel = 'transpose_tiled'"
    rows = json.loads(warplens_cli("query", "trace", sql, "--format", "json").stdout)
    by_pc = {row["pc"]: (row["opcode"], row["line"]) for row in rows}
    tied = {each["opcode"][:3]: by_pc.get(each["ptx_pc"]) for each in instructions(kernel)}
    assert (tied["BAR"], tied["LDS"]) == (("bar.sync", 22), ("ld.shared.f32", 23))


@pytest.mark.parametrize(
    ("make", "options", "cause"),
    [
        (lambda fat: b"int main() {}", [], "is not a cubin, a fat binary"),
        (lambda fat: b"\x7fELF" + bytes(99), [], "holds no CUDA code"),
        (lambda fat: fat[fat.index(b"\x50\xed\x55\xba") :][:5000], [], "is cut short"),
        (lambda fat: fat[fat.index(b"\x7fELF", 1) :][:900], [], "not a whole cubin: it ends"),
        (
            lambda fat: fat,
            ["--arch", "sm_70"],
            "no code for sm_70, but for sm_75, compute_80, sm_86",
        ),
        (lambda fat: fat, ["--kernels", "absent"], "no kernel that matches --kernels absent"),
        (lambda fat: PTX.replace("popc", "pop").encode(), [], "line 12"),
    ],
)
def test_bad_input_gets_one_message(warplens_cli, fat, tmp_path, make, options, cause):
    (tmp_path / "given").write_bytes(make(fat.read_bytes()))
    done = warplens_cli("sass", "given", *options)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "given" in done.stderr and cause in done.stderr
