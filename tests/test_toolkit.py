import subprocess
import sys
import threading
from pathlib import Path

import pytest

from warplens import toolkit
from warplens.errors import WarplensError

KERNEL = """.version 8.0
.target sm_80
.address_size 64
.extern .func absent();
.visible .entry k(.param .u64 out) {
    .shared .align 4 .b8 tile[400];
    .local .align 4 .b8 stack[64];
    .reg .b32 i, x;
    .reg .b64 p;
    mov.u32 i, %tid.x;
    ld.shared.u32 x, [tile];
    st.local.u32 [stack], x;
    mov.u64 p, stack;
    mad.wide.u32 p, i, 4, p;
    ld.local.u32 x, [p];
    ld.param.u64 p, [out];
    st.global.u32 [p], x;
    ret;
}
"""


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("WARPLENS_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def bare_machine(monkeypatch, tmp_path):
    """Nothing is installed but what a test puts in path/, home/ or site/."""
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("CUDA_PATH", raising=False)
    monkeypatch.setattr(toolkit, "_SYSTEM_TOOLKIT", tmp_path / "system")
    monkeypatch.setattr(
        sys, "path", [*(p for p in sys.path if "-packages" not in p), f"{tmp_path}/site"]
    )


def script(path, body=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.mark.usefixtures("bare_machine")
def test_nearer_tools_win(tmp_path):
    script(tmp_path / "path/nvcc", f"echo '#$ _HERE_={tmp_path}/real' >&2")
    assert toolkit.find("ptxas") is None
    for folder in ("site/nvidia/cu13/bin", "system/bin", "home/bin", "real", "path"):
        tool = script(tmp_path / folder / "ptxas")
        assert toolkit.find("ptxas") == tool


@pytest.mark.usefixtures("bare_machine")
def test_without_a_toolkit():
    with pytest.raises(WarplensError, match=r"pip install '\.\[nvcc\]' in a clone"):
        toolkit.nvcc_command()
    assert toolkit.resources(KERNEL, "k", "sm_80") is None


@pytest.mark.usefixtures("bare_machine")
def test_a_wheels_runtime_gets_the_link_it_lacks(tmp_path):
    script(tmp_path / "site/nvidia/cu13/bin/nvcc")
    runtime = script(tmp_path / "site/nvidia/cu13/lib/libcudart.so.13")
    toolkit.nvcc_command()
    links = [Path(word[2:], "libcudart.so") for word in toolkit.nvcc_command() if word[:2] == "-L"]
    assert runtime.resolve() in [link.resolve() for link in links]


def test_a_program_with_the_shared_runtime_starts(tmp_path):
    source = tmp_path / "main.cu"
    source.write_text(
        "int main() { int v; cudaRuntimeGetVersion(&v); return v != CUDART_VERSION; }"
    )
    command = [*toolkit.nvcc_command(), "-cudart", "shared", source, "-o", tmp_path / "main"]
    subprocess.run(command, check=True)
    assert subprocess.run([tmp_path / "main"], env={}, check=False).returncode == 0


@pytest.mark.parametrize(
    ("old", "new", "arch"),
    [
        ("", "", "sm_80"),
        ("sm_80", "sm_52", "sm_90"),
        ("sm_80", "sm_90a", "sm_90"),
        ("sm_80", "sm_90a", "sm_80"),
        (".version 8.0", ".version 99.9", "sm_80"),
        ("ret;", "call absent; // é\nret;", "sm_80"),
    ],
)
def test_resources(old, new, arch):
    found = toolkit.resources(KERNEL.replace(old, new), "k", arch)
    assert (found.stack_bytes, found.spill_store_bytes, found.spill_load_bytes) == (64, 0, 0)
    assert found.shared_bytes == 400
    assert 4 <= found.registers <= 32


def test_spills():
    loads = "".join(f"ld.volatile.global.u32 v{n}, [p+{4 * n}];" for n in range(60))
    stores = "".join(f"st.volatile.global.u32 [p], v{n};" for n in range(60))
    text = KERNEL.replace("out) {", "out) .maxnreg 32 { .reg .b32 v<60>;")
    found = toolkit.resources(text.replace("ret;", loads + stores), "k", "sm_80")
    assert found.registers == 32
    assert min(found.spill_store_bytes, found.spill_load_bytes) >= 4 * (60 - 32)


def test_refusals():
    assert toolkit.resources(KERNEL.replace("ret;", "nonsense;"), "k", "sm_80") is None
    assert toolkit.resources(KERNEL, "other", "sm_80") is None
    assert toolkit.resources(KERNEL, "k", "sm_13") is None


def test_answers_are_cached_and_a_damaged_entry_is_replaced(tmp_path):
    cancelled = threading.Event()
    cancelled.set()
    assert toolkit.resources(KERNEL, "k", "sm_80", cancelled) is None
    found = toolkit.resources(KERNEL, "k", "sm_80")
    assert toolkit.resources(KERNEL, "k", "sm_80", cancelled) == found
    (entry,) = (tmp_path / "cache" / "resources").iterdir()
    entry.write_text("[")
    assert toolkit.resources(KERNEL, "k", "sm_80") == found is not None


@pytest.mark.usefixtures("bare_machine")
def test_cancelling_ends_ptxas(tmp_path):
    script(tmp_path / "path/ptxas", "exec /bin/sleep 3600")
    cancel = threading.Event()
    threading.Timer(0.1, cancel.set).start()
    assert toolkit.resources(KERNEL, "k", "sm_80", cancel) is None
