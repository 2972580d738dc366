"""What is said of a trace that was recorded on a GPU."""

import json

import pytest
from click.testing import CliRunner

from tests.analysis.traces import PTX, copy, record, recording
from tests.view.test_terminal import summary_of
from warplens import simulation
from warplens.cli import diff, report
from warplens.host.journal import LaunchRecord

GPU = "NVIDIA A100"
NO_PTX = "It ran without probes: it has only machine code."


def on_a_gpu(path, counted=1, excuse=NO_PTX, others=40):
    """After `counted` launches of copy, `others` kernels run 50 times each with no probes."""
    with recording(path, gpu=GPU) as (bench, recorder):
        for _ in range(counted):
            copy(bench, 32)
        for launch in range(50 * others):
            where = LaunchRecord(counted + launch, 0, 0, (1, 1, 1), (32, 1, 1), 0)
            recorder.unlisted(f"closed{launch % others}", where, "ok", excuse)
    return path


def said(command, *arguments):
    done = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return " ".join(done.output.split())


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return on_a_gpu(tmp_path_factory.mktemp("gpu") / "mixed")


def test_it_names_the_gpu_and_gives_one_cause_once(mixed):
    for text in " ".join(summary_of(mixed).split()), said(report.report, mixed):
        assert f"2,001 launches of 41 kernels, counted on PTX on the GPU ({GPU})" in text
        assert text.count(NO_PTX) == 1
        assert f"closed0 and 39 more kernels not profiled: {NO_PTX} (2,000 launches)" in text
        assert "uncoalesced access" in text
        assert "--kernels" not in text and "on the CPU" not in text
    about = json.loads(said(report.report, mixed, "--json"))
    assert about["gpu"] == GPU
    assert {row["severity"] for row in about["findings"] if row["cost"] is None} == {"warning"}


def test_launches_with_no_excuse_were_not_asked_for(tmp_path):
    some = summary_of(on_a_gpu(tmp_path / "some", excuse=None, others=1))
    assert "--kernels, --launches or --sample" in some
    none = summary_of(on_a_gpu(tmp_path / "none", counted=0, excuse=None, others=1))
    assert f"not counted, on the GPU ({GPU})" in none and "--probe none" in none


def test_a_diff_names_the_devices_and_excuses_fail_no_gate(mixed, tmp_path):
    text = said(diff.diff, record(tmp_path / "cpu", 32), mixed, "--fail-over", 0)
    assert f"Kernels ran on the CPU device before, and on {GPU} after." in text
    assert "Unchanged: copy" in text and "0 fixed, 1 new, 1 remaining" in text
    assert text.count(NO_PTX) == 1


def test_leaving_probes_out_fixes_nothing(mixed, tmp_path):
    text = said(diff.diff, mixed, on_a_gpu(tmp_path / "none", counted=0, excuse=None))
    assert "0 fixed, 0 new, 0 remaining, 2 unchecked" in text


def test_tensor_copies_leave_the_intensity_unknown(tmp_path):
    never = "setp.gt.u32 %p, %t, 99; @%p cp.async.bulk.tensor.1d.global.shared::cta.bulk_group"
    text = PTX.replace("  setp.ge", f"  {never} [%a, {{%t}}], [%t]; setp.ge")
    with recording(tmp_path, text, gpu=GPU) as (bench, _):
        copy(bench, 1)
    text = said(report.report, tmp_path)
    assert "tensor copies 2 by warps" in text and "FLOP a byte" not in text


def test_the_cycle_model_cannot_replay_it(mixed):
    with pytest.raises(simulation.NothingToReplay, match=f"recorded on {GPU}.*without --device"):
        simulation.Simulation.of(mixed, simulation.own_gpu(mixed), print)
