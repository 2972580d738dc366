"""Each scene checks its own results, so these tests look at what was probed, and what was not."""

import re
import subprocess

import pytest

from tests.conftest import WARPLENS
from tests.passthrough.conftest import DRIVER, PROGRAMS
from warplens import ptx, toolkit
from warplens.host.gpu import relocation, server  # noqa: F401 (for its handlers)
from warplens.host.gpu.calls import handler_of
from warplens.host.installation import installed

THREADS = (
    "SELECT value FROM probe_counters WHERE name = 'thread_entries' AND pc = 0 ORDER BY launch"
)
EXCUSES = "SELECT DISTINCT message FROM findings WHERE kind = 'not_profiled'"
BLOCKS = "--probe", "none", "blocks"


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def test_every_call_that_is_watched_has_a_handler():
    symbols = subprocess.check_output(["nm", "-DUj", installed("libwarplens-gpu.so")], text=True)
    families = {re.sub(r"(_v\d)?(_pt..)?$", "", name) for name in symbols.split()}
    assert {"cuLaunchKernelEx", "cuGraphLaunch", "cuLibraryLoadData"} < families
    assert all(map(handler_of, families - {"cuInit", "cuGetProcAddress"}))


def test_every_form_of_launch_is_probed_and_a_refused_one_has_no_number(scene, rows):
    scene("forms")
    assert rows(THREADS) == [(n,) for n in range(1, 7)]
    assert rows("SELECT launch, block_x, stream, device FROM launches") == [
        (n, n + 1, stream, "gpu") for n, stream in enumerate([0, 0, 1, 0, 0, 2])
    ]


@pytest.mark.parametrize("form", [slow("-ptx"), "-fatbin"])
def test_libraries_links_and_a_new_context(scene, rows, form):
    scene("loads", image=[form, "-arch=sm_90"])
    assert rows(THREADS) == [(32,)] * 5


def test_a_probed_copy_shares_the_originals_variables(scene, rows):
    assert scene("variables", ["--probe", "blocks"]).stdout.split()[1::2] == ["6", "8", "11"]
    assert rows(THREADS) == [(32,)] * 3
    # It is PTX that NVIDIA's compiler takes too.
    ((text,),) = rows("SELECT text FROM stored.assembly", "driver")
    assert toolkit.resources(text, "use_variables", "sm_90")


@pytest.mark.parametrize(
    ("name", "threads"),
    [
        slow("cooperative", [64]),
        ("waiting", [32] * 3),
        slow("much_shared", [32]),
        ("threads", [32] * 21),
    ],
)
def test_launches_that_need_care(scene, rows, name, threads):
    scene(name)
    assert rows(THREADS) == [(count,) for count in threads]
    assert not rows(EXCUSES)


@pytest.mark.slow
def test_no_copy_is_loaded_while_a_kernel_waits_for_the_program(scene, rows, quirky):
    scene("behind_a_waiter", between=quirky("loads wait"))
    assert rows("SELECT launch FROM stored.gpu_launches WHERE probed ORDER BY 1") == [(0,), (2,)]
    assert "until earlier launches have ended" in rows(EXCUSES)[0][0]


@pytest.mark.slow
def test_a_probed_recursion_gets_a_larger_stack(scene, rows):
    scene("recursion")
    assert len(rows("FROM stored.gpu_launches WHERE probed")) == 4


def test_a_name_that_linked_files_share_is_not_looked_up():
    start = ".version 8.0\n.target sm_90\n.address_size 64\n"
    files = [
        ptx.Module(start + "".join(f".global .u32 {name};\n" for name in names))
        for names in (["$str", "$str$1", "count", "own"], ["$str", "count"])
    ]
    linked = ptx.link(files)
    assert [name for name in linked.variables if not relocation.is_ambiguous(linked, name)] == [
        "own"
    ]
    assert not relocation.is_ambiguous(files[0], "$str")


def test_a_library_launches_while_it_is_opened_and_closed(scene, rows, compile_cuda, quirky):
    flags = DRIVER, "-cudart=none", "-shared", "-Xcompiler=-fPIC"
    plugin = compile_cuda(PROGRAMS / "plugin.cpp", flags=flags)
    scene("plugin", between=(*quirky("late compiler"), f"PLUGIN={plugin}"))
    assert rows(THREADS) == [(32,)] * 2


def test_a_captured_graph_is_probed_at_each_launch(scene, rows):
    scene("capture")
    assert rows("SELECT kernel FROM launches") == [("add",), ("add",), ("triple",)] * 3
    assert rows(THREADS) == [(32,)] * 9


def test_a_graphs_node_leads_back_to_its_library(scene, rows, quirky):
    scene("library_graph", between=quirky("resolved"))
    assert rows(THREADS) == [(32,)]


@pytest.mark.slow
def test_a_graph_that_kernels_can_change_is_left_alone(scene, rows, quirky):
    scene("library_graph", between=quirky("updatable"))
    assert "would miss a probed clone" in rows(EXCUSES)[0][0] and not rows(THREADS)


def test_a_graph_is_followed_through_its_edits_or_left_alone(scene, rows):
    scene("edits")
    assert rows(THREADS) == [(32,), (32,), (64,), (32,), (32,)]
    assert "cuGraphExecChildGraphNodeSetParams" in rows(EXCUSES)[0][0]


def test_a_full_ring_loses_no_record(scene, rows):
    scene("sweep", ["--probe", "none", "memory-trace"])
    assert rows("SELECT count(*), count(DISTINCT record) FROM probe_records") == [(70000, 70000)]


def test_lynx_and_callbacks_and_a_probes_own_variables(scene, rows, tmp_path):
    (tmp_path / "tool.cu").write_text(
        "__device__ unsigned long long sum, step;\n__device__ void add() { atomicAdd(&sum, step); }"
    )
    (tmp_path / "tool.py").write_text(
        "from warplens import probe\n"
        "tool = probe.cuda('tool.cu')\n"
        "@probe.kernel_entry\n"
        "def enter(at): tool.add()\n"
        "@probe.on_launch_begin\n"
        "def begin(launch): launch.variable('step')[0] = 10 ** launch.number\n"
        "@probe.on_launch_end\n"
        "def end(launch): print('sum', launch.variable('sum')[0])\n"
    )
    (tmp_path / "count.c").write_text("{ ON_KERNEL_ENTRY: atomicIncrement(globalMem, 3); }")
    said = scene("forms", ["--probe", "none", "tool.py", "count.c"]).stderr
    assert re.findall(r"^sum (\d+)", said, re.MULTILINE)[-1] == "654321"
    assert rows("FROM global_mem") == [(n, 3, n + 1) for n in range(6)]


def test_only_chosen_launches_are_probed(scene, rows):
    scene("forms", [*BLOCKS, "--launches", "1:5", "--sample", "2"])
    assert rows("SELECT launch FROM stored.gpu_launches WHERE probed") == [(1,), (3,)]
    assert len(rows("FROM launches")) == 6 and not rows(EXCUSES)


def test_with_no_probe_the_driver_runs_the_programs_own_kernels(scene, rows):
    scene("capture", ["--probe", "none"])
    assert rows("SELECT count(*), count(warp_instructions) FROM launches") == [(9, 0)]
    assert not rows("FROM stored.assembly WHERE text LIKE '%warplens%'", "driver")


def test_a_fault_reaches_the_program_and_the_trace(scene, rows):
    assert scene("fault", status=1).stdout == "passed\n"
    assert rows("SELECT launch, kind FROM findings") == [(0, "out_of_bounds")]


@pytest.mark.slow
def test_a_crash_loses_nothing(scene, rows):
    scene("crash", status=134)
    assert rows(THREADS) == [(32,)]


CUBIN = "-cubin", "-arch=sm_90"
OTHER_PTX = (
    "-fatbin",
    "-gencode=arch=compute_90a,code=sm_90a",
    "-gencode=arch=compute_90,code=compute_90",
)


@pytest.mark.parametrize(
    ("name", "image", "quirk", "cause"),
    [
        ("once", CUBIN, "", "only machine code"),
        slow("once", OTHER_PTX, "", "from compute_90a, and the program's PTX is for compute_90,"),
        ("indirect", (), "", "through a pointer"),
        slow("once", (), "no compiler", "Register allocation failed"),
        ("once", (), "no resources", "LAUNCH_OUT_OF_RESOURCES"),
        slow("once", (), "full", "no room"),
        slow("cooperative", (), "crowded", "wait for each other"),
        slow("variables", (), "hidden", "tickets"),
        slow("once", (), "handle reused", "did not see its code"),
    ],
)
def test_what_cannot_be_probed_runs_as_it_is(scene, rows, quirky, name, image, quirk, cause):
    said = scene(name, image=image, between=quirky(quirk)).stderr
    ((excuse,),) = rows(EXCUSES)
    assert cause in excuse and cause in said and not rows(THREADS)
    assert rows("SELECT DISTINCT status FROM launches") == [("ok",)]


@pytest.mark.slow
def test_shared_memory_that_leaves_a_probe_no_room(scene, rows, tmp_path):
    (tmp_path / "p.py").write_text(
        "from warplens import probe\n"
        "slots = probe.SharedArray(32)\n"
        "@probe.kernel_entry\n"
        "def enter(at): slots[at.lane] = 1\n"
    )
    scene("much_shared", ["--probe", "none", "p.py"])
    assert "leave no room" in rows(EXCUSES)[0][0]


@pytest.mark.parametrize("quirk", ["old PTX", slow("hidden strings")])
def test_what_can_be_worked_around(scene, rows, quirky, quirk):
    assert scene("variables", between=quirky(quirk)).stdout.startswith("total 6\n")
    assert rows(THREADS) == [(32,)] * 3


@pytest.mark.parametrize(
    ("quirk", "advice"),
    [("old", "for CUDA 11.4"), ("stub", "the toolkit's stub"), ("no device", "NO_DEVICE")],
)
def test_an_unfit_driver_gets_one_message(quirky, tmp_path, quirk, advice):
    command = WARPLENS, "run", "--device", "gpu", "true"
    done = subprocess.run([*quirky(quirk), *command], capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and advice in done.stderr
    assert not list(tmp_path.iterdir())
