"""Reading cubins. What is expected comes from NVIDIA's tools, by other ways than warplens takes."""

import functools
import json
import re
import subprocess

import pytest

from tests.conftest import ROOT
from warplens import sass, toolkit
from warplens.probe.sass import Kernel

SOURCE = ROOT / "tests" / "programs" / "sass" / "inspected.cu"
CALLING = "_ZN3odd7callingIiLi7EEEvPT_"
QUICK = ["-arch=sm_75", "-arch=sm_120", "-arch=sm_90a -rdc=true"]
THOROUGH = [
    *(f"-arch=sm_{number}" for number in (80, 86, 89, 90, "90a", 100, "100f")),
    *(
        f"-arch=sm_{number} {flag}"
        for number in (75, 90, 120)
        for flag in ("-G", "-dlink -rdc=true")
    ),
]
builds = pytest.mark.parametrize(
    "flags", [*QUICK, *(pytest.param(each, marks=pytest.mark.slow) for each in THOROUGH)]
)


def run(tool, *arguments):
    path = {"PATH": str(toolkit.find("nvdisasm").parent)}
    return subprocess.check_output([toolkit.find(tool), *arguments], text=True, env=path)


def kernels_of(path):
    cubin = sass.Cubin(path.read_bytes(), path.name)
    routines = sass.disassemble(cubin)
    return {name: Kernel(cubin, name, routines) for name in cubin.kernels}


def line_of(word):
    lines = SOURCE.read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if text.endswith(f"// {word}"))


@pytest.fixture(scope="module")
def build(compile_cuda):
    @functools.cache
    def build(flags):
        path = compile_cuda(SOURCE, flags=["-cubin", *flags.split()])
        return path, kernels_of(path)

    return build


@builds
def test_instructions_are_those_that_cuobjdump_lists(build, flags):
    path, kernels = build(flags)
    assert set(kernels) == {"nested", "looping", "staged", CALLING}
    _, *parts = re.split(r"Function : (\S+)", run("cuobjdump", "-sass", path))
    listed = dict(zip(parts[::2], parts[1::2], strict=True))
    for routine in (each for kernel in kernels.values() for each in kernel.routines):
        pattern = r"/\*(\w{4})\*/ +(.*?) *; +/\* 0x(\w+) \*/\s+/\* 0x(\w+) \*/"
        rows = re.findall(pattern, listed[routine.symbol.name])
        padding = [text.split()[0] for _, text, *_ in rows[len(routine.instructions) :]]
        assert padding[0] == "BRA" and set(padding[1:]) <= {"NOP"}
        for ours, (offset, text, low, high) in zip(routine.instructions, rows, strict=False):
            assert (ours.offset, ours.bits) == (int(offset, 16), int(high + low, 16))
            is_relocated = re.search(r"32@|\$|CALL.ABS|_Z", ours.text)  # cuobjdump gives 0
            assert ours.text == text or (is_relocated and ours.opcode in text)
    assert kernels["nested"].arch == re.search(r"sm_\d+a?", flags)[0]


@builds
def test_lines_are_those_of_the_json(build, flags):
    if flags.endswith("a -rdc=true"):
        flags = "-arch=sm_90a"  # nvdisasm 13.5 crashes on JSON of code that is not linked
    path, kernels = build(flags)
    _, functions, *_ = json.loads(run("nvdisasm", "-json", "-g", path))
    listed = {each["function-name"]: each["sass-instructions"] for each in functions}
    for name in "looping", "nested":
        line = None
        for ours, theirs in zip(
            kernels[name].functions[0].instructions, listed[name], strict=False
        ):
            line = theirs.get("source-line", line)
            assert (ours.opcode, ours.machine.positions[0].line) == (theirs["opcode"], line)


@builds
def test_edges_are_those_of_the_graph(build, flags):
    """nvdisasm also ends a block at each call and label, so the edges are by instruction."""
    path, kernels = build(flags)
    graph = run("nvdisasm", "-bbcfg", "-poff", path).split('"cluster_looping"')[1]
    graph = graph.partition("subgraph")[0]
    nodes = {
        name: [int(offset, 16) for offset in re.findall(r"(?:>|\\l)([0-9a-f]{4}):", label)]
        for name, label in re.findall(r'^"(\S+)"\n\[label="(.*)"\]', graph, re.MULTILINE)
    }
    arrows = re.findall(r'^"(\S+)":\w+:\w -> "(\S+)":', graph, re.MULTILINE)
    expected = {(nodes[source][-1], nodes[target][0]) for source, target in arrows}
    expected |= {(offset, offset + 16) for own in nodes.values() for offset in own[:-1]}
    blocks = kernels["looping"].blocks[:1]
    for block in blocks:  # the graph leaves out the dead code of -G
        blocks += [each for each in block.successors if each not in blocks]
    found = {
        (b.instructions[-1].offset, s.instructions[0].offset) for b in blocks for s in b.successors
    }
    found |= {(each.offset, each.offset + 16) for b in blocks for each in b.instructions[:-1]}
    assert found == expected and any(target < source for source, target in found)
    assert all(block in each.predecessors for block in blocks for each in block.successors)


@builds
def test_live_registers_are_those_of_the_chart(build, flags):
    if "-G" in flags:
        pytest.skip("every kernel then has calls, where the chart assumes the ABI")
    path, kernels = build(flags)
    chart = run("nvdisasm", "-c", "-plr", "-lrm", "narrow", path)
    for name in "nested", "looping", "staged":
        own = chart.split(f".section\t.text.{name},")[1].partition(".section")[0]
        rows = re.findall(r"/\*\w{4}\*/.*// \| *\d* ([ :v^x]*)\|", own)
        for ours, marks in zip(kernels[name].instructions[1:], rows[1:], strict=False):
            expected = {f"R{n}" for n, mark in enumerate(marks) if mark in ":vx"}
            maybe = set(ours.machine.writes) if ours.is_guarded else set()
            found = {each for each in ours.live if each[0] == "R"}
            assert found - maybe - {"R0"} == expected - maybe - {"R0"}, ours


@pytest.mark.parametrize("flags", QUICK)
def test_inlined_lines_go_from_the_innermost(build, flags):
    kernels = build(flags)[1]
    (load,) = (
        each
        for each in kernels["nested"].instructions
        if "global" in each.spaces and each.name == "ld"
    )
    lines = [line_of(word) for word in ("innermost", "middle", "outermost")]
    assert [each[:2] for each in load.machine.positions] == [(str(SOURCE), n) for n in lines]
    (store,) = (each for each in kernels["nested"].instructions if "store" in each.classes)
    assert (load.line, store.line) == (line_of("innermost"), line_of("store"))
    (shuffle,) = (each for each in kernels["staged"].instructions if each.name == "shfl")
    assert shuffle.file == str(SOURCE) and shuffle.machine.positions[0].file != str(SOURCE)
    names = [each.name for each in kernels[CALLING].functions]
    assert names == ["void odd::calling<int, 7>(int*)", "helper(int*)"]


ODD = """
extern "C" __device__ __noinline__ float P0(float* p) { return p[threadIdx.x]; }
extern "C" __global__ void R2(float* p) { p[0] = P0(p) / p[2]; }
"""


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("a b, line 3 é'.cu", ["-lineinfo"]),
        ("plain.cu", ["-rdc=true"]),
        pytest.param("é/251.cu", ["-lineinfo"], marks=pytest.mark.slow),
    ],
)
def test_odd_paths_and_names(tmp_path, name, flags):
    source, cubin = tmp_path / name, tmp_path / "odd.cubin"
    source.parent.mkdir(exist_ok=True)
    source.write_text(ODD)
    command = [*toolkit.nvcc_command(), "-cubin", "-arch=sm_90", *flags, source, "-o", cubin]
    subprocess.run(command, check=True)
    functions = {each.name: each for each in kernels_of(cubin)["R2"].functions}
    places = {name: {(i.file, i.line) for i in own.instructions} for name, own in functions.items()}
    (division,) = set(functions) - {"R2", "P0"}
    assert places[division] == {(None, None)}  # ptxas wrote it
    expected = [(str(source), 2), (str(source), 3)] if "-lineinfo" in flags else [(None, None)] * 2
    assert [places["P0"], places["R2"]] == [{each} for each in expected]
    calls = [each for each in functions["R2"].instructions if each.name == "call"]
    assert not calls[0].is_guarded and not calls[0].machine.reads
