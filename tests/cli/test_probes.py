import shutil
import subprocess
from importlib import resources

import pytest

from warplens import ptx, toolkit


@pytest.fixture
def source(tmp_path):
    return shutil.copy(resources.files("warplens.demo") / "demo.ptx", tmp_path / "demo.ptx")


def test_bundled_probes_are_listed(warplens_cli):
    lines = warplens_cli("probes").stdout.splitlines()
    assert {"instructions", "memory-trace", "inject-fault"} < {line.split()[0] for line in lines}


def test_a_bundled_probe_is_printed_to_start_from(warplens_cli, source, tmp_path):
    (tmp_path / "mine.py").write_text(warplens_cli("probes", "bank-conflicts").stdout)
    own, bundled = (
        warplens_cli("instrument", source, "--probe", name)
        for name in ("mine.py", "bank-conflicts")
    )
    assert own.returncode == 0 and own.stdout == bundled.stdout


def test_every_kernel_is_rewritten(warplens_cli, source, tmp_path):
    done = warplens_cli("instrument", "--probe", "blocks", "memory-trace", source, "-o", "out.ptx")
    assert (done.returncode, done.stdout) == (0, "")
    before, after = (ptx.Module(path.read_text()) for path in (source, tmp_path / "out.ptx"))
    assert list(after.kernels) == list(before.kernels)
    assert all("__warplens_context" in ptx.extract(after, kernel) for kernel in after.kernels)
    command = [toolkit.find("ptxas"), "-arch=sm_90", "out.ptx", "-o", "out.cubin"]
    subprocess.run(command, cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("demo.ptx --probe blocks -o ./demo.ptx", "never replaced"),
        ("k.cubin --probe blocks -o out", "not a whole cubin"),
        ("absent.ptx --probe blocks -o out", "cannot read absent.ptx"),
        ("demo.ptx --probe absent.py -o out", "no such file"),
        ("demo.ptx -o out", "--probe"),
        ("demo.ptx --probe blocks -o absent/out", "cannot write"),
    ],
)
def test_refusals_lose_nothing(warplens_cli, source, tmp_path, arguments, cause):
    (tmp_path / "k.cubin").write_bytes(b"\x7fELF")
    text = source.read_text()
    done = warplens_cli("instrument", *arguments.split())
    assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stderr
    assert source.read_text() == text and not (tmp_path / "out").exists()
