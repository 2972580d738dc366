import json
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import warplens
from tests.conftest import WARPLENS
from tests.simulation.conftest import SOURCE
from warplens import toolkit
from warplens.simulation import Simulation
from warplens.timing import gpu
from warplens.trace import manifest

CYCLES = "SELECT cycles FROM launches"


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def is_recorded(trace):
    return (trace / manifest.NAME).exists() and manifest.load(trace).complete


def test_run_models_the_selected_launches_and_the_copies(program, warplens_cli, query):
    options = "--simulate", "A100", "--set", "host.link_gb_per_s=10", "--launches", "1:"
    done = warplens_cli(
        "run", "-o", "t", *options, "--probe", "blocks", "--", program, 1, "strided", 1
    )
    assert (done.returncode, done.stdout) == (0, "cudaSuccess\n")
    assert "Modelled on a100 with host.link_gb_per_s=10" in done.stderr
    assert [cycles is None for (cycles,) in query("t", CYCLES)] == [True, False, False]

    values = gpu.load("a100").values
    rows = query("t", "SELECT origin, direction, bytes, begin_ns, end_ns FROM activities")
    assert [row[:3] for row in rows] == [
        ("modelled", "host_to_device", 8 << 20),
        ("emulated", None, None),
        ("modelled", None, None),
        ("modelled", None, None),
        ("modelled", "device_to_host", 1 << 20),
    ]
    assert rows[0][3:] == (0, round(values["host.copy_latency_ns"] + (8 << 20) / 10))
    assert rows[3][3] == rows[2][4] + values["host.launch_latency_ns"]
    assert rows[3][4] - rows[3][3] == round(
        query("t", CYCLES)[2][0] * 1000 / values["core.clock_mhz"]
    )
    assert query("t", "SELECT bool_and(emulated_end_ns > emulated_begin_ns) FROM activities") == [
        (True,)
    ]


def test_a_bad_setting_is_refused_before_the_program_runs(warplens_cli, tmp_path):
    for options, hint in [
        (["--simulate", "v100", "--set", "l2.slice=3"], "l2.slices"),
        (["--sample-blocks", "5"], "--simulate"),
    ]:
        done = warplens_cli("run", *options, "--", "touch", "ran")
        assert done.returncode == 1 and hint in done.stderr and not list(tmp_path.iterdir())


def test_past_the_limit_the_program_runs_on(program, warplens_cli, query):
    done = warplens_cli(
        "run",
        "-o",
        "t",
        "--simulate",
        "v100",
        "--stream-limit",
        1,
        "--",
        program,
        1,
        *["large"] * 2,
        1,
    )
    assert (done.returncode, done.stdout) == (0, "cudaSuccess\n")
    rows = query("t", "SELECT cycles > 0, warp_instructions > 0 FROM launches")
    assert rows[0] == (True, True) and rows[2:] == [(None, True)] * 2
    ((message,),) = query("t", "SELECT message FROM findings WHERE kind = 'not_profiled'")
    assert "--launches" in message and "--sample-blocks" in message


def test_a_sample_fills_the_gpu_three_times_and_is_marked(launch, tmp_path, query, warplens_cli):
    few = {"simulate": "v100", "settings": {"core.count": 8}}
    with warplens.record(tmp_path / "all", **few), warplens.record(tmp_path / "plain"):
        launch("coalesced", 2048, 256)
    with warplens.record(tmp_path / "some", sample_blocks=1, **few):
        launch("coalesced", 2048, 256)
        launch("coalesced", 100, 256)
    assert query("plain", CYCLES) == [(None,)]
    assert query("some", "SELECT estimated FROM launches") == [(True,), (False,)]
    assert query("some", "SELECT replayed_blocks FROM stored.timings") == [(3 * 8 * 8,), (100,)]
    assert query("some", CYCLES)[0] == pytest.approx(query("all", CYCLES)[0], rel=0.15)
    assert "~" in warplens_cli("report", "some").stdout


def test_a_replay_repeats_without_ptxas_and_changes_nothing(two_kernels, query, monkeypatch):
    before = files_of(two_kernels)
    monkeypatch.setattr(toolkit, "find", lambda tool: None)
    assert [(row["cycles"],) for row in warplens.simulate(two_kernels)] == query(
        two_kernels, CYCLES
    )
    assert files_of(two_kernels) == before


def test_output_is_whole_and_may_replace_the_input(
    two_kernels, tmp_path, simulated, warplens_cli, query
):
    shutil.copytree(two_kernels, tmp_path / "t")
    result = simulated("t", "--set", "L2.Latency = 900", "-o", "slow")
    assert result["stored_gpu"] == "v100" and result["cycles"] > result["stored_cycles"]
    expected = [(launch["cycles"],) for launch in result["launches"]]
    changes = warplens_cli("diff", "t", "slow").stdout
    assert f"{expected[0][0]:,}" in changes and "l2.latency=900 after" in changes

    assert "--force" in warplens_cli("simulate", "t", "-o", "t").stderr
    simulated("t", "--set", "l2.latency=900", "-o", "./t/", "--force")
    assert query("t", CYCLES) == expected
    listed = sum(map(len, manifest.load(tmp_path / "t").tables.values()))
    assert listed == len(list((tmp_path / "t" / "tables").iterdir()))
    shutil.rmtree(tmp_path / "t")
    assert query("slow", CYCLES) == expected and simulated("slow")["cycles"] == result["cycles"]


def test_slots_add_up_and_stalls_name_their_cause(every_kernel, query):
    sums = """SELECT issued_slots + (SELECT sum(cycles) FROM stalls s WHERE s.launch = l.launch),
        cycles * 80 * 4 FROM launches l"""
    assert all(spent == available for spent, available in query(every_kernel, sums))
    source = Path(__file__).with_name("kernels.cu").read_text().splitlines()
    worst = "SELECT reason, cause_line FROM stalls WHERE kernel = 'chasing' ORDER BY cycles DESC"
    reason, line = query(every_kernel, worst)[0]
    assert reason == "global_memory" and "next[at]" in source[line - 1]


def test_detail_is_chosen(two_kernels, simulated, query):
    assert query(two_kernels, "SELECT DISTINCT launch, unit FROM stages ORDER BY 1") == [
        (0, "core 0"),
        (1, "core 0"),
    ]
    simulated(two_kernels, "-o", "t", "--window", "1:500:900", "--cores", "2-3", "--interval", 250)
    assert query("t", "SELECT DISTINCT launch, unit FROM stages ORDER BY 2") == [
        (1, "core 2"),
        (1, "core 3"),
    ]
    assert query("t", "SELECT min(cycle) FROM samples GROUP BY launch") == [(250,)] * 2


def test_a_block_that_does_not_fit_spares_the_others(two_kernels, warplens_cli, query):
    done = warplens_cli("simulate", two_kernels, "--set", "core.shared_kib=1", "-o", "t")
    assert done.returncode == 1 and "core.shared_kib" in done.stderr
    assert [cycles is None for (cycles,) in query("t", CYCLES)] == [False, True]
    assert query("t", "SELECT launch FROM findings WHERE kind = 'not_profiled'") == [(1,)]


def test_traces_that_cannot_be_replayed(launch, two_kernels, tmp_path):
    with warplens.record(tmp_path / "plain"):
        launch("coalesced")
    with pytest.raises(warplens.WarplensError, match="--simulate"):
        warplens.simulate(tmp_path / "plain")
    shutil.copytree(two_kernels, tmp_path / "t")
    next((tmp_path / "t" / "tables").glob("streams-*")).write_bytes(b"PAR1")
    with pytest.raises(warplens.WarplensError, match="damaged"):
        warplens.simulate(tmp_path / "t", output=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_failed_replay_leaves_its_output_as_it_was(two_kernels, tmp_path, monkeypatch):
    shutil.copytree(two_kernels, tmp_path / "old")
    before = files_of(tmp_path)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Simulation, "_lay_out", interrupt)
    monkeypatch.setattr("warplens.simulation._COMMIT_S", 0)
    for source, output in (two_kernels, "old"), (two_kernels, "new"), (tmp_path / "old", "old"):
        with pytest.raises(KeyboardInterrupt):
            warplens.simulate(source, output=tmp_path / output, force=True)
        assert files_of(tmp_path) == before


def test_an_accel_sim_trace_is_replayed(shared_data, warplens_cli, simulated, query):
    warplens_cli("import", shared_data / "accel-sim" / "vector-add-sm80", "-o", "t")
    assert simulated("t", "-o", "t", "--force")["gpu"] == "a100"
    assert query("t", "SELECT issued_slots FROM launches") == [(26_601,)]
    assert query("t", "SELECT DISTINCT origin FROM activities") == [("modelled",)]


def test_an_interrupted_replay_can_be_finished(program, tmp_path, warplens_cli, query):
    command = [WARPLENS, "run", "-o", "t", "--simulate", "v100", "--", program, *["large"] * 2]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not is_recorded(tmp_path / "t"):
            time.sleep(0.02)
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert "simulate t -o t --force" in process.communicate()[1] and process.returncode == 130
    assert query("t", "SELECT count(cycles), count(warp_instructions) FROM launches") == [(0, 2)]
    assert "yet to replay" in warplens_cli("report", "t").stdout
    warplens.simulate(tmp_path / "t", output=tmp_path / "t", force=True)
    assert query("t", "SELECT count(cycles), any_value(gpu) FROM launches") == [(2, "v100")]


def test_probes_do_not_change_cycles(compile_cuda, tmp_path, query):
    module = compile_cuda(SOURCE, flags=["-ptx"])
    for name, probes in ("plain", []), ("probed", ["sectors", "bank-conflicts"]):
        kernel = warplens.load_ptx(module, probes=probes)["summing"]
        with warplens.record(tmp_path / name, simulate="a100"):
            kernel.launch(1, 32, np.zeros(256, np.float32), np.zeros(32, np.float32))
    assert query("plain", CYCLES) == query("probed", CYCLES) != [(None,)]


def test_a_kernel_that_may_wait_for_other_blocks_is_marked(compile_cuda, tmp_path, warplens_cli):
    module = warplens.load_ptx(compile_cuda(SOURCE, flags=["-ptx"]))
    with warplens.record(tmp_path / "t", simulate="v100"):
        module["locking"].launch(4, 1, np.zeros(1, np.int32))
        module["padded"].launch(1, 256, np.zeros(1024, np.float32))
    kernels = json.loads(warplens_cli("report", "t", "--json").stdout)["kernels"]
    marks = {kernel["kernel"]: kernel["model"]["may_wait"] for kernel in kernels}
    assert marks == {"locking": True, "padded": False}
    assert warplens_cli("report", "t").stdout.count("caution") == 1
