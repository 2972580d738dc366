"""NVIDIA's compiler tools, wherever they are installed."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from warplens import cache
from warplens.errors import WarplensError

OLDEST_TARGET = 75
"""CUDA 13 compiles for nothing older, and any newer GPU runs this one's PTX."""
FLAG_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")

_SYSTEM_TOOLKIT = Path("/usr/local/cuda")
_CANCEL_CHECK_SECONDS = 0.02
_MOST_STATEMENTS = 100_000  # ptxas's memory grows with their square, and at twice this is 2 GB
_TARGET = re.compile(r"^(\s*\.target\s+)(?:sm|compute)_(\d+)([a-z]?)", re.MULTILINE)
_VERSION = re.compile(r"^(\s*\.version\s+)[\d.]+", re.MULTILINE)
_TOO_NEW = re.compile(r"Unsupported \.version .* current version is '([\d.]+)'")


@dataclasses.dataclass(frozen=True, slots=True)
class Resources:
    """What ptxas gives a kernel: static shared memory for a block, the rest for each thread."""

    registers: int
    spill_store_bytes: int
    spill_load_bytes: int
    stack_bytes: int
    shared_bytes: int


def find(tool: str) -> Path | None:
    """The path of `nvcc`, `ptxas`, `cuobjdump` or another of the toolkit's programs."""
    if found := shutil.which(tool):
        return Path(found)
    for folder in _folders():
        if found := shutil.which(tool, path=folder):
            return Path(found)
    return None


def homes() -> list[Path]:
    """The folders that may hold a toolkit, the likeliest first."""
    return [folder.parent for folder in _folders()]


def nvcc_command() -> list[str]:
    """The start of a command that compiles CUDA into a program that runs as it is."""
    nvcc = find("nvcc")
    if nvcc is None:
        raise WarplensError(
            "nvcc was not found. Put the CUDA toolkit's bin folder on PATH, set CUDA_HOME, "
            "or install warplens with its `nvcc` extra: pip install '.[nvcc]' in a clone."
        )
    # NVIDIA's wheels keep the runtime where the loader does not look, under its soname alone.
    libraries = _home_of(nvcc).parent / "lib"
    runtime = min(libraries.glob("libcudart.so.*"), default=None)
    if runtime is None:
        return [str(nvcc)]
    command = [str(nvcc), f"-L{libraries}", f"-Xlinker=-rpath={libraries}"]
    if not (libraries / "libcudart.so").exists():
        command.append(f"-L{_folder_with_link_to(runtime)}")
    return command


def inputs_of(rule: bytes) -> list[Path]:
    """The files that a compilation has read, from the make rule that `nvcc -MD` wrote."""
    names = re.findall(rb"(?:\\ |\S)+", rule.partition(b" : ")[2].replace(b"\\\n", b" "))
    return [Path(os.fsdecode(name.replace(b"\\ ", b" "))) for name in names]


def resources(
    ptx_text: str, kernel: str, arch: str, cancel: threading.Event | None = None
) -> Resources | None:
    """Ask ptxas about a kernel on `arch`, such as `sm_80`.

    None if there is no ptxas, if the code is huge or refused, or if `cancel` is set meanwhile.
    """
    ptxas = find("ptxas")
    if ptxas is None or ptx_text.count(";") > _MOST_STATEMENTS:
        return None
    entry = cache_entry("resources", ptxas, kernel, arch, ptx_text)
    with contextlib.suppress(OSError, ValueError, TypeError):
        return Resources(**json.loads(entry.read_bytes()))
    report, _ = assemble(ptxas, ptx_text, arch, ["-v", f"--entry={kernel}"], cancel)
    answer = _read_report(report, kernel)
    if answer:
        cache.store(entry, json.dumps(dataclasses.asdict(answer)).encode())
    return answer


def cache_entry(kind: str, tool: Path, *question: object) -> Path:
    """The place for a tool's answer, which another release of it would not share."""
    status = tool.stat()
    key = repr((tool, status.st_size, status.st_mtime_ns, *question))
    return cache.folder(kind, hashlib.sha256(key.encode()).hexdigest())


def assemble(
    ptxas: Path, text: str, arch: str, options: Sequence[str], cancel: threading.Event | None
) -> tuple[str, bytes]:
    """What ptxas says and makes, after mending the refusals that do not concern the code itself."""
    text, arch = _retarget(text, arch)
    command = [str(ptxas), f"-arch={arch}", *options]
    report, cubin = _run(command, text, cancel)
    if older := with_supported_version(text, report):
        text = older
        report, cubin = _run(command, text, cancel)
    if "Unresolved extern" in report:
        return _run([*command, "--compile-only"], text, cancel)
    return report, cubin


def with_supported_version(text: str, complaint: str) -> str | None:
    """The PTX under an older `.version`, if that is what ptxas or the driver has asked for."""
    newest = _TOO_NEW.search(complaint)
    older = _VERSION.sub(rf"\g<1>{newest[1]}", text, count=1) if newest else text
    return None if older == text else older


def _retarget(text: str, arch: str) -> tuple[str, str]:
    """ptxas takes no code for a newer GPU, and code for `sm_90a` only as `sm_90a`."""
    target, wanted = _TARGET.search(text), re.fullmatch(r"sm_(\d+)[a-z]?", arch)
    if not target or not wanted:
        return text, arch
    if target[2] == wanted[1]:
        return text, f"sm_{target[2]}{target[3]}" if target[3] else arch
    number = min(int(target[2]), int(wanted[1]))
    return _TARGET.sub(rf"\g<1>sm_{number}", text, count=1), arch


def _run(command: list[str], text: str, cancel: threading.Event | None) -> tuple[str, bytes]:
    with contextlib.suppress(OSError), tempfile.TemporaryDirectory() as scratch:
        source, result = Path(scratch, "kernel.ptx"), Path(scratch, "kernel.cubin")
        source.write_text(text, encoding="ascii", errors="replace")
        with subprocess.Popen(
            [*command, source, "-o", result],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            try:
                while not (cancel and cancel.is_set()):
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        output, _ = process.communicate(timeout=_CANCEL_CHECK_SECONDS)
                        cubin = b"" if process.returncode else result.read_bytes()
                        return output.decode(errors="replace"), cubin
            finally:
                process.kill()
    return "", b""


def _read_report(report: str, kernel: str) -> Resources | None:
    found = re.search(
        rf"Function properties for {re.escape(kernel)}\n"
        r"\s*(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads\n"
        r".*Used (\d+) registers(?:.*?(\d+) bytes smem)?",
        report,
    )
    if not found or re.search(r"^ptxas\b.*\b(?:error|fatal) +:", report, re.MULTILINE):
        return None
    stack, stores, loads, registers, shared = (int(number or 0) for number in found.groups())
    return Resources(registers, stores, loads, stack, shared)


def _folders() -> Iterator[Path]:
    if nvcc := shutil.which("nvcc"):
        yield _home_of(Path(nvcc))
    for variable in ("CUDA_HOME", "CUDA_PATH"):
        if home := os.environ.get(variable):
            yield Path(home, "bin")
    yield _SYSTEM_TOOLKIT / "bin"
    for entry in filter(None, sys.path):
        yield from sorted(Path(entry).glob("nvidia/cu*/bin"), reverse=True)


@functools.cache
def _home_of(nvcc: Path) -> Path:
    """The folder of the real nvcc, which may hide behind a link or a wrapper script."""
    folder = nvcc.resolve().parent
    if (folder / "nvcc.profile").exists():
        return folder
    with contextlib.suppress(OSError):
        plan = subprocess.run(
            [nvcc, "--dryrun", "-E", "-x", "cu", os.devnull],
            capture_output=True,
            text=True,
            errors="replace",
        )
        if here := re.search(r"^#\$ _HERE_=(.+)$", plan.stderr, re.MULTILINE):
            return Path(here[1])
    return folder


def _folder_with_link_to(runtime: Path) -> Path:
    folder = cache.folder("links", hashlib.sha256(os.fsencode(runtime)).hexdigest()[:16])
    # Only `-cudart shared` needs the link, and the linker says so if it is missing.
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "libcudart.so").symlink_to(runtime)
    return folder
