import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from warplens.cli.run_naming import default_trace

SAXPY = Path(__file__).parent.parent / "programs" / "runtime" / "saxpy.cu"
WARPLENS = Path(sys.executable).with_name("warplens")


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture
def saxpy(compile_cuda):
    return compile_cuda(SAXPY)


@pytest.fixture
def profiled(warplens_cli):
    """The launches of a trace, and which of them have counters."""

    def profiled(trace):
        sql = "SELECT warp_instructions IS NOT NULL AS kept FROM launches ORDER BY launch"
        done = warplens_cli("query", trace, sql, "--format", "json")
        return [row["kept"] for row in json.loads(done.stdout)]

    return profiled


def test_status_output_and_default_names(saxpy, warplens_cli, profiled, tmp_path):
    for status in 0, 7:
        done = warplens_cli("run", "--", saxpy, status)
        assert (done.stdout, done.returncode) == ("cudaSuccess 2304\n", status)
        assert "4 launches" in done.stderr
    assert names_in(tmp_path) == ["saxpy.2.warplens", "saxpy.warplens"]
    assert "warplens diff saxpy.warplens saxpy.2.warplens" in done.stderr
    assert profiled("saxpy.warplens") == [True] * 4


def test_other_programs_are_left_alone(warplens_cli):
    script = 'cat; echo "$@" >&2; yes | head -1; ls /proc/$$/fd'
    done = warplens_cli("run", "sh", "-c", script, "sh", "--force", "-o", input="in\n")
    assert (done.stdout.split(), done.returncode) == (["in", "y", "0", "1", "2"], 0)
    assert done.stderr.startswith("--force -o\n") and "Broken pipe" not in done.stderr


def test_existing_trace_needs_force(warplens_cli, tmp_path):
    assert warplens_cli("run", "-o", "t", "true").returncode == 0
    refused = warplens_cli("run", "-o", "t", "touch", "ran")
    assert refused.returncode and "--force" in refused.stderr and not (tmp_path / "ran").exists()
    assert warplens_cli("run", "-o", "t", "--force", "true").returncode == 0


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--kernels", r"^saxpy\(float"], [False, True, False, True]),
        (["--kernels", "^saxpy$"], [False, True, False, True]),
        (["--kernels", "_Z4fill", "--launches", "1:"], [False, False, True, False]),
        (["--launches", ":3", "--threads", "1", "--arch", "sm_70"], [True, True, True, False]),
    ],
)
def test_selection(options, expected, saxpy, warplens_cli, profiled):
    done = warplens_cli("run", "-o", "t", *options, "--", saxpy)
    assert (done.stdout, done.returncode) == ("cudaSuccess 2304\n", 0)
    assert profiled("t") == expected


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--device", "gpu", "--check", "true"], "is for the CPU device"),
        (["--arch", "sm_35", "true"], "sm_80"),
        (["--kernels", "(", "true"], "regular expression"),
        (["--launches", "3", "true"], "FIRST:END"),
        (["--launches", "3:3", "true"], "3:4"),
        (["./absent"], "not found"),
        (["absent.cu"], "not found"),
        (["./notes"], "chmod +x"),
        (["unmarked"], "./unmarked"),
        (["./unmarked"], "#!"),
        (["./orphan"], "#!"),
        (["."], "folder"),
    ],
)
def test_mistake_gets_one_message_and_no_trace(arguments, advice, warplens_cli, tmp_path):
    files = {"notes": "", "unmarked": "echo", "orphan": "#!/no/such/shell\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o644 if name == "notes" else 0o755)
    done = warplens_cli("run", *arguments)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and advice in done.stderr
    assert names_in(tmp_path) == sorted(files)


def test_source_is_compiled_again_only_when_an_input_changes(warplens_cli, tmp_path):
    folder = tmp_path / "my code"
    folder.mkdir()
    (folder / "app.cu").write_text(
        '#include "n.h"\n__global__ void k() { printf("%d\\n", N); }\n'
        "int main() { k<<<1, 1>>>(); cudaDeviceSynchronize(); }\n"
    )

    def run(header):
        (folder / "n.h").write_text(f"#include <cstdio>\n{header}\n")
        environment = os.environ | {"WARPLENS_CACHE": str(tmp_path / "cache")}
        return warplens_cli("run", "my code/app.cu", env=environment)

    runs = [run(f"#define N {number}") for number in (1, 1, 2)]
    assert [done.stdout for done in runs] == ["1\n", "1\n", "2\n"]
    assert ["compiling" in done.stderr for done in runs] == [True, False, True]
    broken = run("#error not today")
    assert broken.returncode == 1 and "not today" in broken.stderr
    assert "could not compile" in broken.stderr and names_in(folder) == ["app.cu", "n.h"]


@pytest.mark.parametrize("flags", ["part.cpp", "part.o", "-L. -lpart"])
def test_files_among_the_flags_are_never_stale(flags, warplens_cli, tmp_path):
    (tmp_path / "app.cu").write_text("int part(); int main() { return part(); }")
    settings = {"WARPLENS_CACHE": str(tmp_path / "cache"), "NVCC_APPEND_FLAGS": flags}
    for status in 5, 6:
        (tmp_path / "part.cpp").write_text(f"int part() {{ return {status}; }}")
        build = "c++ -c part.cpp && ar rcs libpart.a part.o"
        subprocess.run(build, shell=True, check=True, cwd=tmp_path)
        assert warplens_cli("run", "app.cu", env=os.environ | settings).returncode == status


def test_program_gets_the_environment_that_warplens_got(warplens_cli):
    done = warplens_cli("run", "/usr/bin/env", env={"A": "b=c"})
    given = dict(line.split("=", 1) for line in done.stdout.splitlines())
    others = {name for name in given if not name.startswith("WARPLENS_")}
    ours = {"LD_LIBRARY_PATH", "LD_PRELOAD", "ASAN_OPTIONS", "PYTHONPATH", "OCL_ICD_VENDORS"}
    assert others == {"A", *ours}
    assert given["A"] == "b=c"


@pytest.mark.parametrize("redirection", [">&-", "2>&-", "<&- >&- 2>&-", "2>/dev/full"])
def test_status_survives_unusable_streams(redirection, saxpy, tmp_path):
    script = f'unset PYTHONUNBUFFERED; exec "$0" run "$1" 7 {redirection}'
    done = subprocess.run(
        ["sh", "-c", script, WARPLENS, saxpy], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 7 and "launches" not in done.stdout, done.stderr


@pytest.mark.parametrize("status", [130, 141])
def test_interrupt_and_closed_pipe(status, warplens_cli, tmp_path):
    warplens_cli("run", "-o", "t", "true")
    command = [WARPLENS, "query", "t", "FROM range(1000000000)", "--format", "csv"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as query:
        query.stdout.readline()
        if status == 130:
            query.send_signal(signal.SIGINT)
        else:
            query.stdout.close()
        _, errors = query.communicate(timeout=60)
    assert (query.returncode, errors) == (status, b"")


def test_interrupt_stops_a_query_that_gives_no_rows_yet(warplens_cli, tmp_path):
    warplens_cli("run", "-o", "t", "true")
    sql = "SELECT count(*) FROM range(10000000000000) WHERE range % 7 = 3"
    interrupt = ["timeout", "--preserve-status", "-s", "INT", "-k", "30", "3"]
    done = subprocess.run([*interrupt, WARPLENS, "query", "t", sql], cwd=tmp_path)
    assert done.returncode == 130


def test_option_after_the_program_is_pointed_out(warplens_cli):
    done = warplens_cli("run", "echo", "-o", "out")
    assert done.stdout == "-o out\n" and "goes to the program" in done.stderr
    assert "goes to the program" not in warplens_cli("run", "--", "echo", "-o", "out").stderr


def test_force_replaces_a_damaged_trace_but_nothing_like_it(warplens_cli, tmp_path):
    warplens_cli("run", "-o", "t", "true")
    (tmp_path / "t" / "manifest.json").write_text("{")
    (tmp_path / "t" / "tables" / "mine-1.parquet").touch()
    assert warplens_cli("run", "-o", "t", "--force", "true").returncode == 1
    (tmp_path / "t" / "tables" / "mine-1.parquet").rename(tmp_path / "t/tables/launches-1.parquet")
    assert "--force" in warplens_cli("run", "-o", "t", "true").stderr
    assert warplens_cli("run", "-o", "t", "--force", "true").returncode == 0


def test_demo_in_a_folder_that_cannot_be_written(warplens_cli, tmp_path):
    done = warplens_cli("demo", cwd="/proc", env=os.environ | {"TMPDIR": str(tmp_path)})
    (trace,) = tmp_path.glob("*/demo.warplens")
    assert done.returncode == 0 and f"warplens report {trace}" in done.stdout


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("./build/app --size 5", "app"),
        ("python3.12 -u src/train.py data.py", "train"),
        ("/opt/bin/python -m pytest test_a.py", "pytest"),
        ("python -c pass a.py", "python"),
        ("./pythonic a.py", "pythonic"),
    ],
)
def test_a_trace_is_named_after_its_program_or_script(command, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert default_trace(command.split(), force=False) == (Path(f"{name}.warplens"), None)
