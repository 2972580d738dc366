import csv
import json
import os
import signal
import socket
import subprocess
import sys
import time

import pytest
from distributed import LocalCluster

import warplens
from tests.conftest import WARPLENS
from warplens.timing import cluster

MANY = "--sweep", "l2.latency=100,200,300,400", "--sweep", "core.count=10,20,30"


@pytest.fixture(autouse=True)
def saved(tmp_path, monkeypatch):
    monkeypatch.setenv("WARPLENS_CACHE", str(tmp_path / "cache"))
    return lambda: [path for path in tmp_path.glob("cache/sweeps/*") if path.is_file()]


@pytest.fixture(scope="module")
def local(two_kernels):
    command = [WARPLENS, "simulate", two_kernels, *MANY, "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@pytest.fixture
def started(two_kernels, saved):
    """A sweep that has just finished its first point."""

    def started(*options):
        command = [WARPLENS, "simulate", two_kernels, *MANY, "--json", *options]
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        while process.poll() is None and not saved():
            time.sleep(0.01)
        return process

    return started


def test_each_point_is_a_replay_with_its_settings(local, two_kernels):
    assert len(local) == 12 and local[4]["settings"] == {"l2.latency": 200, "core.count": 20}
    alone = warplens.simulate(two_kernels, settings=local[4]["settings"])
    assert [kernel["cycles"] for kernel in local[4]["kernels"]] == [row["cycles"] for row in alone]


def test_table_csv_and_view(two_kernels, warplens_cli, query):
    sweep = "simulate", two_kernels, "--sweep", "core.shared_kib=1, 96"
    rows = list(
        csv.DictReader(warplens_cli(*sweep, "--format", "csv", "-o", "t").stdout.splitlines())
    )
    assert [row["core.shared_kib"] for row in rows] == ["1", "1", "96", "96"]
    stored = query("t", "SELECT cycles FROM sweep ORDER BY point, kernel DESC")
    assert [row["cycles"] for row in rows] == [str(cycles or "") for (cycles,) in stored]
    assert stored[1] == (None,) and stored[2:] == query("t", "SELECT cycles FROM launches")
    table = warplens_cli(*sweep).stdout
    assert f"{stored[2][0] + stored[3][0]:,}" in table and "cannot run" in table


def test_an_interrupted_sweep_prints_what_it_has_and_resumes(
    local, started, saved, two_kernels, warplens_cli
):
    process = started()
    process.send_signal(signal.SIGINT)
    part = json.loads(process.communicate()[0])
    assert process.returncode == 130 and 0 < len(part) < 12
    assert part == [local[point["point"]] for point in part]
    again = warplens_cli("simulate", two_kernels, *MANY, "--json")
    assert json.loads(again.stdout) == local and "resuming" in again.stderr and not saved()


@pytest.fixture
def workers():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as running:
        yield running


@pytest.mark.slow
def test_a_cluster_agrees_even_when_a_worker_is_killed(
    local, workers, started, simulated, two_kernels, monkeypatch
):
    assert simulated(two_kernels, *MANY, "--scheduler", workers.scheduler_address) == local
    process = started("--scheduler", workers.scheduler_address)
    victim = next(iter(workers.workers.values()))
    os.kill(victim.pid, signal.SIGKILL)
    assert process.poll() is None
    assert json.loads(process.communicate()[0]) == local and process.returncode == 0

    monkeypatch.setattr(cluster, "version", lambda: "0.0.1")
    with pytest.raises(warplens.WarplensError, match=r"has warplens .* but this is 0\.0\.1"):
        cluster.connected(workers.scheduler_address).__enter__()


def test_no_cluster(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(warplens.WarplensError, match="cannot reach"):
            cluster.connected(address).__enter__()
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(warplens.WarplensError, match=r"\[cluster\]"):
            cluster.connected(address).__enter__()


def test_a_worker_without_warplens_says_so(monkeypatch):
    errand = cluster._errand()
    monkeypatch.setitem(sys.modules, "warplens.timing", None)
    assert errand("1.0").startswith("lacks warplens")
