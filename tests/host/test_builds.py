"""Each way of building and starting a program either works, or is told why not."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.host.conftest import PROGRAMS
from warplens import toolkit

SAXPY = "cudaSuccess 2304\n"  # 256 * 3 * (1 + 2)

LOADER = """
import _ctypes, ctypes, sys
for path in sys.argv[1:]:
    library = ctypes.CDLL(path)
    print(library.answer(7))
    _ctypes.dlclose(library._handle)
"""


@pytest.mark.parametrize(
    "flags",
    [
        ["-cudart", "shared", "-Xlinker", "-s"],
        ["-G", "-w", "-Xcompiler", "-no-pie,-pg"],
        ["-arch=sm_90", "-Xlinker", "--gc-sections"],
        ["-Xcompiler", "-fsanitize=address"],
    ],
    ids=["shared and stripped", "debug", "newer target", "asan"],
)
def test_build_runs(flags, program, run):
    done = run(program("saxpy.cu", flags=flags))
    assert (done.stdout, done.returncode) == (SAXPY, 0), done.stderr


def test_separate_compilation(program, run):
    done = run(program("linked_main.cu", "linked_part.cu", flags=["-rdc=true"]))
    assert (done.stdout, done.returncode) == ("0 1032\n", 0), done.stderr


def library(program, factor, *flags):
    return program(
        "library.cu", flags=["-shared", "-Xcompiler", "-fPIC", f"-DFACTOR={factor}", *flags]
    )


@pytest.mark.slow
def test_libraries_loaded_late_and_again(program, run):
    first, second, shared = (
        library(program, 2),
        library(program, 3),
        library(program, 5, "-cudart", "shared"),
    )
    done = run(sys.executable, "-c", LOADER, first, second, first, first, shared, shared)
    assert (done.stdout.split(), done.returncode) == (["14", "21", "14", "14", "35", "35"], 0)


def test_library_linked_into_a_plain_program(program, run, tmp_path):
    source = "int answer(int); int main(void) { return answer(7); }"
    command = ["cc", "-xc", "-", "-xnone", library(program, 2), "-o", tmp_path / "plain"]
    subprocess.run(command, input=source, text=True, check=True)
    assert run("./plain").returncode == 14


def test_no_ptx(program, run, rows):
    done = run(program("saxpy.cu", flags=["-gencode", "arch=compute_80,code=sm_80"]))
    assert (done.stdout, done.returncode) == ("cudaErrorNoKernelImageForDevice 0\n", 1)
    assert "no PTX" in done.stderr and "code=compute_80" in done.stderr
    assert rows("SELECT count(*) FROM launches WHERE warp_instructions IS NULL") == [(4,)]
    assert rows("SELECT DISTINCT kind FROM findings") == [("not_profiled",)]


def test_stripped_static_runtime(program, run, tmp_path):
    subprocess.run(["strip", program("saxpy.cu"), "-o", tmp_path / "bare"], check=True)
    done = run("./bare")
    assert done.returncode == 1 and "cudaSuccess" not in done.stdout
    assert "bare is stripped" in done.stderr and "-cudart shared" in done.stderr


def test_closed_library(program, run, tmp_path):
    """A stripped library with a static runtime is what cuBLAS is to us."""
    subprocess.run(["strip", library(program, 2), "-o", tmp_path / "libcublas.so.13"], check=True)
    done = run(sys.executable, "-c", LOADER, "./libcublas.so.13")
    assert done.returncode == 1
    assert "cuBLAS cannot run without a GPU" in done.stderr
    assert "stripped" not in done.stderr


@pytest.mark.slow
def test_closed_library_that_is_never_called(program, run, tmp_path):
    """It is named once, and does not keep children from using the device."""
    libraries = "./libcublas.so.13", "./libcublasLt.so.13"
    for name in libraries:
        subprocess.run(["cc", "-shared", "-xc", os.devnull, "-o", tmp_path / name], check=True)
    done = run(
        program("lifetime.cu"), "family", env=os.environ | {"LD_PRELOAD": ":".join(libraries)}
    )
    assert (done.stdout, done.returncode) == ("passed\npassed\n", 0), done.stderr
    assert done.stderr.count("warplens: cuBLAS cannot run") == 1


def test_static_program_is_refused(program, run):
    done = run(program("saxpy.cu", flags=["-Xcompiler", "-static"]))
    assert (done.stdout, done.returncode) == ("", 1) and "without -static" in done.stderr


def test_cleared_environment_is_named(program, run):
    assert "keep LD_PRELOAD" in run("env", "-i", program("saxpy.cu")).stderr


def test_source_that_is_newer_than_its_program(program, run, tmp_path):
    shutil.copy(program("saxpy.cu"), tmp_path / "app")
    assert "is newer" not in run("./app").stderr
    os.utime(tmp_path / "app", (0, 0))
    assert "saxpy.cu is newer than app" in run("./app", options=["--force"]).stderr


def test_closed_library_that_is_not_installed(run, tmp_path):
    def compile_c(source, *flags):
        subprocess.run(
            ["cc", "-xc", "-", *flags], input=source, text=True, check=True, cwd=tmp_path
        )

    compile_c("void f(void) {}", "-shared", "-o", "libcudnn.so.0", "-Wl,-soname,libcudnn.so.0")
    compile_c("void f(void); int main(void) { f(); }", "-xnone", "libcudnn.so.0", "-o", "app")
    done = run("./app")
    assert done.returncode == 127 and "cuDNN cannot run" in done.stderr


def test_missing_call_fails_by_name(program, run):
    done = run(program("lifetime.cu"), "missing")
    assert (done.stdout, done.returncode) == ("passed\n", 1)
    assert "cudaIpcGetEventHandle is not supported" in done.stderr


def test_no_line_info(run, rows, tmp_path):
    subprocess.run([*toolkit.nvcc_command(), PROGRAMS / "saxpy.cu"], check=True, cwd=tmp_path)
    done = run("./a.out")
    assert (done.stdout, done.returncode) == (SAXPY, 0)
    assert "-lineinfo" in done.stderr
    assert rows("SELECT DISTINCT line FROM instructions") == [(None,)]


def test_awkward_path(program, run, tmp_path):
    shutil.copy(program("saxpy.cu"), tmp_path / "a b:\x1b[2J")
    done = run("./a b:\x1b[2J")
    assert (done.stdout, done.returncode) == (SAXPY, 0) and "\x1b" not in done.stderr
