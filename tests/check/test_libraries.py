"""Correct programs that use Thrust and CUB are quiet, and mistakes made through them are not."""

import subprocess

import pytest

from tests.clients.scripts import place
from tests.conftest import ROOT
from tests.host.conftest import rows, run  # noqa: F401
from tests.programs.device.catalogue import PROGRAMS, Program
from warplens import toolkit

# ruff: noqa: F811

LIBRARIES = ROOT / "tests" / "programs" / "libraries"
MISTAKES = LIBRARIES / "mistakes.cu"
DEFECTS = "FROM findings WHERE kind IN ('race', 'uninitialized', 'barrier', 'same_value')"
NAMES = ["thrust_algorithms", "cub_device", "cub_blocks"]
BUILDS = {
    "default": [],
    "sm_80": ["-arch=compute_80"],
    "sm_90": ["-arch=compute_90"],
    "debug": ["-arch=compute_80", "-G"],
}
QUICK = {Program("thrust"): [], Program("cub"): ["--shuffle", 1]}


@pytest.mark.parametrize(
    "program",
    [pytest.param(each, marks=[pytest.mark.slow] * (each not in QUICK)) for each in PROGRAMS],
    ids=str,
)
def test_the_self_checking_programs_are_quiet(program, compile_cuda, run, rows):
    options = ["--check", *QUICK.get(program, [])]
    program.assert_passed(run(program.build(compile_cuda), options=options))
    assert rows(f"SELECT message {DEFECTS}") == []


@pytest.mark.slow
@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("name", NAMES)
def test_padding_and_partial_tiles_are_quiet_in_any_order(name, build, compile_cuda, run, rows):
    program = compile_cuda(LIBRARIES / f"{name}.cu", flags=BUILDS[build])
    arch = ["--arch", "sm_90"] * (build == "sm_90")
    for order in [], ["--shuffle", 2]:
        done = run(program, options=["--check", "--force", *arch, *order], timeout=900)
        assert rows(f"SELECT message {DEFECTS}") == []
        assert (done.stdout, done.returncode) == ("ok\n", 0), done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_they_are_quiet_without_line_info(name, run, rows, tmp_path):
    command = [*toolkit.nvcc_command(), "-arch=compute_80", LIBRARIES / f"{name}.cu"]
    subprocess.run([*command, "-o", tmp_path / name], check=True)
    done = run(tmp_path / name, options=["--check"], timeout=900)
    assert (done.stdout, rows(f"SELECT message {DEFECTS}")) == ("ok\n", [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mistake", "kind", "mark"),
    [
        ("reduce", "uninitialized", None),
        ("scan", "uninitialized", None),
        ("scatter", "race", None),
        ("shift", "race", None),
        ("overlap", "race", None),
        ("tally", "race", "// with no atomic"),
        ("storage", "race", "// with no barrier"),
        ("tile", "uninitialized", "// of the whole tile"),
    ],
)
def test_a_mistake_is_caught(mistake, kind, mark, compile_cuda, run, rows):
    assert run(compile_cuda(MISTAKES), mistake, options=["--check"]).returncode == 1
    assert rows(f"SELECT DISTINCT kind {DEFECTS} AND kind != 'same_value'") == [(kind,)]
    if mark:
        assert place(MISTAKES, mark) in rows(f"SELECT file, unnest([line, other_line]) {DEFECTS}")
