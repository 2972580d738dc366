"""Real programs take the bundled probes, pass the checker, and are read by NVIDIA's programs."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.programs.device import catalogue
from tests.sass.rewriting import CUBIN, HERE, HOPPER, MEDDLER, instrumented, output_of, read, shapes
from warplens.probe import bundled
from warplens.sass.checker.bodies import results
from warplens.sass.checker.listing import Listing

slow = pytest.mark.slow
BUNDLED = sorted(
    file.stem.replace("_", "-") for file in Path(bundled.__file__).parent.glob("[a-z]*.py")
)
# What separately compiled code can do that a probed copy cannot.
EXCUSED = re.compile("calls through a pointer|takes a function's address|more than one kernel")


@pytest.fixture
def rewrite(tmp_path):
    def rewrite(file, *probes, views=("-plr", "-cfg")):
        original, output = read(file), tmp_path / "probed.cubin"
        content, said = instrumented(original, *probes)
        output.write_bytes(content)
        for view in views:
            assert output_of("nvdisasm", view, output)
        dump = output_of("cuobjdump", "-sass", "-elf", output)
        assert set(re.findall(r"Function : (\S+)", dump)) >= set(original.kernels)
        grown = (
            len(read(output).sections[symbol.section].data)
            > len(original.sections[symbol.section].data)
            for symbol in original.kernels.values()
        )
        return sum(grown), said

    return rewrite


@pytest.fixture
def assemble(tmp_path):
    """Some kernels of a program's PTX, which is quicker than to compile it again."""

    def assemble(program, *parts):
        text = output_of("cuobjdump", "-ptx", program)
        (source := tmp_path / "program.ptx").write_text(text[text.index(".version") :])
        names = re.findall(r"\.entry (\w+)", text)
        chosen = ",".join(next(name for name in names if part in name) for part in parts)
        output_of("ptxas", "-arch=sm_90", "-e", chosen, source, "-o", tmp_path / "some.cubin")
        return tmp_path / "some.cubin"

    return assemble


def test_some_of_thrusts_kernels(compile_cuda, assemble, rewrite):
    program = catalogue.Program("thrust").build(compile_cuda)
    cubin = assemble(program, "DeviceScanKernel", "DeviceReduceKernel")
    assert rewrite(cubin, "blocks", "branch-divergence") == (2, [])


@slow
@pytest.mark.parametrize("probes", [("blocks", "barriers"), ("memory-trace",)], ids="+".join)
def test_all_of_thrusts_kernels(compile_cuda, rewrite, probes):
    cubin = compile_cuda(catalogue.HERE / "thrust.cu", flags=CUBIN)
    probed, said = rewrite(cubin, *probes)
    assert probed > 50 and not said


@slow
@pytest.mark.parametrize("probe", BUNDLED)
def test_each_bundled_probe(compile_cuda, rewrite, probe):
    probed, said = rewrite(compile_cuda(catalogue.HERE / "barriers.cu", flags=CUBIN), probe)
    assert probed and not said


@slow
@pytest.mark.parametrize(
    "program",
    [p for p in catalogue.PROGRAMS if p.name != "thrust" and catalogue.SM_80 not in p.flags],
    ids=str,
)
def test_the_test_programs(compile_cuda, rewrite, program):
    folder = catalogue.HERE / program.name
    if folder.is_dir():
        flags = "-rdc=true", "-dlink", *CUBIN, *program.flags
        cubin = compile_cuda(*sorted(folder.glob("*.cu")), flags=flags)
    else:
        cubin = compile_cuda(folder.with_suffix(".cu"), flags=[*CUBIN, *program.flags])
    probed, said = rewrite(cubin, "blocks", "branch-divergence", "sectors")
    left = [line for line in said if "not profiled" in line]
    assert probed + len(left) == len(read(cubin).kernels) and all(map(EXCUSED.search, said))
    assert not said or folder.is_dir() or catalogue.DEBUG in program.flags


@slow
@pytest.mark.parametrize("flags", [(), ("-G",)], ids=str)
def test_every_instruction_can_move(compile_cuda, rewrite, flags):
    probed, said = rewrite(shapes(compile_cuda, *flags), MEDDLER)
    assert probed == 2 and all(map(EXCUSED.search, said))


@slow
def test_warpgroups_products_and_bulk_copies(compile_cuda, rewrite):
    cubin = compile_cuda(HOPPER, flags=["-cubin", "-arch=sm_90a"])
    assert rewrite(cubin, "register-values", "memory-trace", "blocks") == (4, [])


@pytest.mark.clients
def test_cuda_12s_cubins(compile_cuda, tmp_path):
    import triton

    ptxas = Path(triton.__file__).parent / "backends" / "nvidia" / "bin" / "ptxas"
    text = compile_cuda(HERE / "shapes.cu", flags=["-ptx", "-arch=sm_90"]).read_text()
    (source := tmp_path / "old.ptx").write_text(re.sub(r"\.version .*", ".version 8.0", text))
    subprocess.run([ptxas, "-arch=sm_90", source, "-o", tmp_path / "old.cubin"], check=True)
    if (cubin := read(tmp_path / "old.cubin")).has_newer_abi:
        pytest.skip("Triton's ptxas is newer than CUDA 12's")
    content, said = instrumented(cubin, MEDDLER)
    assert len(content) > len(cubin.to_bytes()) and not said


@slow
@pytest.mark.parametrize("name", ["atomics", "collectives", "math", "memory"])
def test_the_checker_knows_what_a_bodys_instructions_write(compile_cuda, name):
    file = compile_cuda(catalogue.HERE / f"{name}.cu", flags=CUBIN)
    chart = output_of("nvdisasm", "-plr", "-lrm", "narrow", file)
    listing = Listing(output_of("nvdisasm", "-hex", file), chart)
    lines = [line for code in listing.code.values() for line in code if line.writes]
    wrong = {str(line) for line in lines if results(line.syntax) != line.writes}
    assert len(lines) > 300 and not wrong
