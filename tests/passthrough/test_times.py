"""Times from CUPTI. The mock gives a kernel 10 ns a thread, and a copy 1 ns a byte."""

import json
import re
import subprocess
from importlib import metadata
from pathlib import Path

import pytest

from tests.passthrough.conftest import DRIVER, PROGRAMS
from warplens.errors import WarplensError
from warplens.host.gpu import cupti

NATIVE = Path(__file__).parents[2] / "native" / "gpu"
NO_PROBES, BLOCKS = ("--probe", "none"), ("--probe", "none", "blocks")
RESULT = "14\n"  # (((0 + 1) * 3 + 1) * 3 + 1) + 1
LAUNCHES = "SELECT kernel, block_x, duration_ns, probed FROM launches"
# In the order of the program, but for the launch that warplens cannot see.
SEEN = [("add", 32), ("triple", 64), ("add", 128), ("triple", 160), ("add", 96), ("add", 192)]
UNSEEN = ("triple", 256)
COPIES = [
    ("host_to_device", 1024, 1024),
    ("fill", 512, 512),
    ("device_to_device", 256, 256),
    ("device_to_host", 128, 128),
]
EDGES = """
    SELECT one.name, other.name FROM dependencies
    JOIN activities one ON one.id = source JOIN activities other ON other.id = target
    WHERE dependencies.kind = '{}' ORDER BY other.begin_ns"""


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def file_of(package, pattern):
    (found,) = (file for file in metadata.files(package) if file.match(pattern))
    return Path(found.locate())


@pytest.fixture(scope="session")
def mock(compile_cuda):
    """It depends on the CPU device's driver by its path, since the two have one soname."""
    headers = file_of("nvidia-cuda-cupti", "cupti.h").parent
    link = "-shared", "-Xcompiler=-fPIC", "-Xlinker=--no-as-needed", "-cudart=none", "-std=c++17"
    by_path = compile_cuda(NATIVE / "placeholder.cpp", flags=[*link, f"-Xlinker=-soname={DRIVER}"])
    flags = f"-Xlinker={by_path}", f'-DDRIVER="{DRIVER}"', f"-I{headers}"
    return compile_cuda(
        PROGRAMS / "mock_cupti.cpp", flags=[*link, "-Xlinker=-soname=libcuda.so.1", *flags]
    )


@pytest.fixture
def timed(compile_cuda, mock, on_gpu):
    headers = file_of("nvidia-nvtx", "nvtx3/nvToolsExt.h").parents[1]
    program = compile_cuda(PROGRAMS / "timed.cpp", flags=[DRIVER, "-cudart=none", f"-I{headers}"])
    kernels = compile_cuda(PROGRAMS / "scene_kernels.cu", flags=["-ptx", "-arch=sm_90"])

    def timed(ways="", options=NO_PROBES, end="exit", library=mock, status=0, inside=()):
        between = "env", f"LD_PRELOAD={mock}:{DRIVER}", f"MOCK={ways}", f"WARPLENS_CUPTI={library}"
        command = "env", *inside, program, kernels, end
        done = on_gpu(*command, options=options, between=between, timeout=100)
        assert (done.returncode, done.stdout) == (status, RESULT), done.stderr
        return " ".join(done.stderr.split())

    return timed


def check_timeline(rows):
    copies = "SELECT direction, bytes, end_ns - begin_ns FROM activities WHERE kind = 'copy'"
    assert rows(f"{copies} ORDER BY begin_ns") == COPIES
    assert rows("SELECT DISTINCT origin FROM activities") == [("measured",)]
    assert rows(EDGES.format("event")) == [("add", "triple")]
    assert ("triple", "cudaStreamSynchronize") in rows(EDGES.format("sync"))
    assert [call for call, _ in rows(EDGES.format("launch"))] == [
        *("cudaMemcpy", "cuMemsetD8Async", "cuMemcpyPeer", "cudaLaunchKernel", "cuLaunchKernel"),
        *["cudaGraphLaunch"] * 3,
        *("cuLaunchKernel", "cudaLaunchKernel", "cuMemcpyDtoHAsync_v2"),
    ]
    assert not rows("""
        FROM launches FULL JOIN (FROM activities WHERE kind = 'kernel') own USING (launch)
        WHERE (kernel, duration_ns, 'stream ' || stream, probed, launches.process)
            IS DISTINCT FROM (name, end_ns - begin_ns, track, flag IS NOT NULL, own.process)
    """)


def test_without_probes_every_launch_comes_from_cupti(timed, rows, warplens_cli, tmp_path):
    said = timed()
    ran = [*SEEN[:5], UNSEEN, SEEN[5]]
    assert rows(LAUNCHES) == [(name, threads, 10 * threads, False) for name, threads in ran]
    assert rows("SELECT DISTINCT device, registers, status FROM launches") == [("gpu", 24, "ok")]
    assert not rows("FROM findings") and not rows("FROM stored.gpu_launches")
    check_timeline(rows)
    assert rows("SELECT name FROM activities WHERE kind = 'range' ORDER BY begin_ns") == [
        ("setting up",),
        ("solving",),
    ]
    assert "7 launches of 2 kernels, measured on the GPU" in said
    assert "triple 3 4.80 us 1.60 us 52% add 4 4.48 us 1.12 us 48%" in said
    assert "--kernels" not in said

    change = json.loads(warplens_cli("whatif", "gpu", "--speedup", "add=2", "--json").stdout)
    assert change["before"]["work_ns"] - change["after"]["work_ns"] == 4480 // 2
    assert warplens_cli("export", "gpu", "--to", "perfetto", "-o", "out.json").returncode == 0
    events = json.loads((tmp_path / "out.json").read_text())["traceEvents"]
    assert {event["dur"] for event in events if event.get("name") == "triple"} == {0.64, 1.6, 2.56}


@pytest.mark.parametrize(
    "ways", [slow(""), "shared ids", slow("shared ids, outer only"), "outer only"]
)
def test_probed_launches_keep_their_numbers(timed, rows, ways):
    said = timed(ways, BLOCKS)
    expected = [(name, threads, 10 * threads, True) for name, threads in SEEN]
    assert rows(LAUNCHES) == [*expected, (*UNSEEN, 2560, False)]
    assert rows("SELECT launch, kind, kernel FROM findings") == [(6, "not_profiled", "triple")]
    check_timeline(rows)
    calls = dict(rows("SELECT name, count(*) FROM activities WHERE kind = 'call' GROUP BY ALL"))
    nested = "outer only" not in ways
    assert (calls["cuModuleGetFunction"], calls["cuStreamSynchronize"]) == (2, 1 + nested)
    assert calls.get("cuEventRecord", 0) == nested
    assert "add 4 *4.48 us" in said and "* The time includes the probes' work" in said


@pytest.mark.slow
def test_reports_mark_the_times_of_probed_launches(timed, rows, warplens_cli, tmp_path):
    def output(*command):
        return " ".join(warplens_cli(*command).stdout.split())

    timed()
    (tmp_path / "gpu").rename(tmp_path / "clean")
    timed(options=[*BLOCKS, "--kernels", "add"])
    assert not rows("FROM findings")
    assert "Launches that ran with probes: 4." in output("whatif", "gpu")
    assert "probe" not in output("whatif", "clean")
    report = output("report", "gpu")
    assert "4.48 us measured in 4 launches, with probes" in report
    assert re.search("4.80 us measured in 3 launches[^,]", report)
    assert {
        kernel["kernel"]: (kernel["measured_ns"], kernel["timed_with_probes"])
        for kernel in json.loads(output("report", "gpu", "--json"))["kernels"]
    } == {"add": (4480, 4), "triple": (4800, 0)}
    assert "add 4.48 us *4.48 us +0.0%" in output("diff", "clean", "gpu")
    output("report", "gpu", "--html", "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "in kernels, measured, with probes" in page and "time emulated" not in page
    assert "with probes, which add time" in page


def test_what_is_lost_is_counted_and_the_rest_outlives_the_process(timed, rows):
    said = timed("losses", BLOCKS, "abandon")
    times = [time for _, _, time, _ in rows(LAUNCHES)]
    assert times == [320, None, 1280, 1600, None, 1920, 2560]
    assert "CUPTI dropped, for lack of memory: 1." in said
    assert "CUPTI gave no time: 2." in said
    assert "as by a crash, _exit or exec: 1." in said


@pytest.mark.parametrize(
    ("ways", "library", "complaint"),
    [
        slow("taken", None, "another profiler has CUPTI"),
        slow("unprivileged", None, "NVreg_RestrictProfilingToAdminUsers"),
        slow("ancient", None, "is for neither CUDA 12 nor 13"),
        slow("", DRIVER, "has no cuptiGetVersion"),
        slow("", __file__, "CUPTI could not be loaded"),
        ("", "", "the driver is not NVIDIA's"),
    ],
)
def test_without_times_launches_are_still_listed(timed, mock, rows, ways, library, complaint):
    said = timed(ways, library=mock if library is None else library)
    assert re.search(f"no times are measured, as .*{complaint}", said)
    assert rows(LAUNCHES) == [(*launch, None, False) for launch in SEEN]
    assert not rows("FROM activities")


@pytest.mark.slow
def test_a_graph_that_goes_without_probes_is_timed_and_excused_once(timed, rows):
    timed("no clones", BLOCKS)
    assert [(threads, probed) for _, threads, _, probed in rows(LAUNCHES)] == [
        *((threads, True) for threads in (32, 64, 192)),
        *((threads, False) for threads in (128, 160, 96, 256)),
    ]
    assert rows("SELECT launch FROM findings ORDER BY ALL") == [(6,), (None,)]


@pytest.mark.slow
def test_a_bare_name_counts_only_if_it_is_loaded_and_a_bad_library_is_passed_over(timed, rows):
    """The mock is loaded as the driver."""
    assert "CUPTI was not found" in timed(inside=["WARPLENS_GPU_CUPTI=libcupti.so.13"])
    timed(inside=[f"WARPLENS_GPU_CUPTI=libcupti.so.13\n{__file__}\nlibcuda.so.1"])
    assert rows("SELECT sum(duration_ns) FROM launches") == [(4480 + 4800,)]


@pytest.mark.slow
def test_cupti_is_not_entered_while_it_is_starting_the_driver(timed, tmp_path):
    source = "int cuInit(int), s; __attribute__((constructor)) void start() { s = cuInit(0); }"
    library = tmp_path / "libcupti.so.13"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, "-xc", "-"], input=source, text=True)
    script = f'LD_PRELOAD="$LD_PRELOAD:{library}" exec "$@"'
    assert "another profiler has CUPTI" in timed(inside=["sh", "-c", script, "sh"])


def test_the_real_library_has_all_that_is_used_and_says_that_it_has_no_driver(timed):
    real = file_of("nvidia-cuda-cupti", "libcupti.so.13")
    used = re.findall(r"\bX\((cupti\w+)\)", (NATIVE / "activity.cpp").read_text())
    exported = subprocess.check_output(["nm", "-D", "--defined-only", real], text=True)
    assert len(used) > 10 and set(used) <= set(re.findall(r"cupti\w+", exported))
    # The outer run fails, as it has refused the driver's private tables.
    said = timed(library=real, status=1)
    assert f"no times are measured, as {real} would not start (" in said and "`gpu` extra" in said


def test_the_library_is_chosen_for_the_driver(tmp_path, monkeypatch):
    old = tmp_path / "toolkit/extras/CUPTI/lib64/libcupti.so.12"
    old.parent.mkdir(parents=True)
    old.touch()
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "toolkit"))
    monkeypatch.delenv("WARPLENS_CUPTI", raising=False)
    new = file_of("nvidia-cuda-cupti", "libcupti.so.13").resolve()
    for_12, for_13 = cupti.candidates(12040), cupti.candidates(13000)
    assert for_12[0] == "libcupti.so.12" and str(old) in for_12 and str(new) not in for_12
    assert for_13[:3] == ["libcupti.so.13", "libcupti.so.12", str(new)] and str(old) in for_13
    monkeypatch.setenv("WARPLENS_CUPTI", "none")
    assert not cupti.candidates(13000)
    monkeypatch.setenv("WARPLENS_CUPTI", "missing.so")
    with pytest.raises(WarplensError, match=r"missing\.so, which is not a file"):
        cupti.candidates(13000)
