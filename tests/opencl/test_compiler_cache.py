"""The cache, binaries, and a machine with no compiler."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.opencl.compiling import build, compile_object, results
from warplens import cache
from warplens.host.opencl import compiler

TEXT = "kernel void k(global int *out) { *out = VALUE; }"
INCLUDING = f'#include "value.h"\n{TEXT}'


def test_a_second_build_starts_no_process(tmp_path, monkeypatch):
    (tmp_path / "value.h").write_text("#define VALUE 1")
    first = build(INCLUDING, folder=tmp_path)
    monkeypatch.delattr(subprocess, "Popen")
    assert build(INCLUDING, folder=tmp_path) == first
    ending = "\n\n__constant int pyopencl_defeat_cache_0123abcd = 0;"
    assert build(INCLUDING + ending, folder=tmp_path) == first


def test_a_header_that_changes_or_is_hidden_counts(tmp_path):
    for folder in "first", "second", "elsewhere":
        (tmp_path / folder).mkdir()
    for value, folder in enumerate(["second", "second", "first"]):
        (tmp_path / folder / "value.h").write_text(f"#define VALUE {value}")
        assert results(build(INCLUDING, "-I first -I second", folder=tmp_path)) == [value]
    with pytest.raises(compiler.BuildFailure, match=r"'value\.h' file not found"):
        build(INCLUDING, "-I first -I second", folder=tmp_path / "elsewhere")


def test_a_damaged_entry_is_made_again(tmp_path, monkeypatch):
    elsewhere = cache.folder
    monkeypatch.setattr(cache, "folder", lambda *p: tmp_path if "programs" in p else elsewhere(*p))
    assert results(build(TEXT, "-DVALUE=3")) == [3]  # a folder can be neither read nor replaced
    entry = tmp_path / "entry"
    monkeypatch.setattr(cache, "folder", lambda *p: entry if "programs" in p else elsewhere(*p))
    whole = build(TEXT, "-DVALUE=3")
    entry.write_bytes(entry.read_bytes()[:-9])
    assert build(TEXT, "-DVALUE=3") == whole


def test_threads_build_at_once(tmp_path):
    def value_of(n):
        return results(build(f"// {tmp_path} {os.getpid()}\n{TEXT}", f"-DVALUE={n}"))[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(value_of, [1, 2, 1, 2])) == [1, 2, 1, 2]


@pytest.fixture(scope="module")
def data():
    return compiler.encode(build(TEXT, "-DVALUE=3"))


def test_binaries_come_back_whole(data):
    assert compiler.decode(data + bytes(3)) == build(TEXT, "-DVALUE=3")
    made = compile_object(TEXT, "-DVALUE=3")
    assert compiler.decode(compiler.encode(made)) == made


@given(st.data())
def test_damage_is_noticed(data, drawn):
    at = drawn.draw(st.integers(0, len(data) - 1))
    changed = data[:at] + bytes([data[at] ^ drawn.draw(st.integers(1, 255))]) + data[at + 1 :]
    for damaged in data[:at], changed, drawn.draw(st.binary()):
        with pytest.raises(compiler.InvalidBinary):
            compiler.decode(damaged)


def test_with_no_clang_the_remedy_is_given(tmp_path, warplens_cli):
    script = """
from pathlib import Path
from warplens import architectures
from warplens.host.opencl import compiler
print(compiler.is_available(), compiler.version())
compiler.build(compiler.Source(b"", Path.cwd()), "", architectures.lookup("sm_80"))"""
    bare = os.environ | {"PATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=bare, capture_output=True, text=True)
    available, version = done.stdout.split()
    assert available == "False"
    assert version != compiler.version()
    assert "NoCompiler: OpenCL C needs clang-19" in done.stderr
    doctor = warplens_cli("doctor", env=bare)
    assert doctor.returncode == 0
    assert "missing OpenCL compiler optional" in " ".join(doctor.stdout.split())
    assert "apt install clang-19 libclc-19" in " ".join(doctor.stdout.split())
