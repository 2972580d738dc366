"""Turns a `.cu` file into a program, once for each state of it and its headers."""

import contextlib
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from warplens import cache, toolkit
from warplens.architectures import Architecture
from warplens.errors import WarplensError
from warplens.host.installation import installed

_SETTINGS = (*toolkit.FLAG_VARIABLES, "NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")
_LINKS_MORE = re.compile(r"-l(?!ineinfo$)|--library$|-Xlinker|--linker-options|-Wl$|@")
_DRIVER_CALL = re.compile(rb"\bcu(?:Init|Ctx|Device|Func|Get|Launch|Library|Mem|Module|Stream)")


def build(
    source: Path,
    architecture: Architecture,
    scratch: Path,
    say: Callable[[str], None],
    host_lines: bool = False,
) -> Path:
    """The compiled program, which lies in the cache or else in `scratch`."""
    if not source.is_file():
        raise WarplensError(f"{source} was not found. Check its name.")
    target = f"-arch=sm_{max(architecture.number, toolkit.OLDEST_TARGET)}"
    # `-x` would apply to the files among the user's flags too.
    language = [] if source.resolve().suffix == ".cu" else ["-x", "cu"]
    flags = "-lineinfo", target, *language, "-I", str(Path(__file__).parents[1] / "include")
    command = [*toolkit.nvcc_command(), *flags, *["-g"] * host_lines, str(source.resolve())]
    if _DRIVER_CALL.search(source.read_bytes()):  # NVIDIA's wheels have no stub for -lcuda
        command += [f"-L{installed('libwarplens-shim.so').parent}", "-lwarplens-shim"]
    if _flags_bring_files():
        return _compile(command, source, scratch, say)

    settings = [Path(command[0]).stat().st_mtime_ns, *map(os.environ.get, _SETTINGS)]
    folder = cache.folder("programs", _digest(ascii([command, settings]).encode()))
    with contextlib.suppress(OSError):
        kept = _place(folder, (folder / "rule").read_bytes(), source)
        os.utime(kept)  # it is up to date, even with a source that was saved again unchanged
        return kept

    rule_file, start = scratch / "rule", time.time()
    program = _compile([*command, "-MD", "-MF", str(rule_file)], source, scratch, say)
    with contextlib.suppress(OSError):  # a full or read-only cache only costs time
        rule = rule_file.read_bytes()
        kept = _place(folder, rule, source)
        if any(start < file.stat().st_mtime <= time.time() for file in toolkit.inputs_of(rule)):
            return program  # the compiler may have read it as it was before
        cache.store(folder / "rule", rule)
        for stale in folder.glob("*/"):
            if stale != kept.parent:
                shutil.rmtree(stale)
        kept.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent) as drafts:
            return Path(shutil.copy(program, drafts)).replace(kept)
    return program


def _flags_bring_files() -> bool:
    """nvcc lists what one source includes, but not other sources, objects or libraries."""
    flags = " ".join(os.environ.get(name, "") for name in toolkit.FLAG_VARIABLES)
    words = re.findall(r"""[^\s,="']+""", flags) + re.findall(r'"([^"]+)"', flags)
    return any(_LINKS_MORE.match(word) or os.path.isfile(word) for word in words)  # noqa: PTH113


def _compile(command: list[str], source: Path, scratch: Path, say: Callable[[str], None]) -> Path:
    say(f"compiling {source}")
    program = scratch / "program" / source.stem
    program.parent.mkdir()
    compiler = subprocess.run(
        [*command, "-o", program], stdin=subprocess.DEVNULL, stdout=sys.stderr
    )
    if compiler.returncode:
        raise WarplensError(
            f"nvcc could not compile {source}. If it needs flags or other files, put them in "
            "NVCC_APPEND_FLAGS, or build it yourself with -lineinfo and run the program."
        )
    return program


def _place(folder: Path, rule: bytes, source: Path) -> Path:
    """Where the program belongs, by the content of the files that it is made of."""
    contents = (file.read_bytes() for file in [source, *toolkit.inputs_of(rule)])
    return folder / _digest(b"\0".join(contents)) / source.stem


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
