"""Compiles a probe's `.cu` file to PTX, and reads its functions' types from a debug build."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from warplens import cache, toolkit
from warplens.probe.core import ProbeError

if TYPE_CHECKING:
    from elftools.dwarf.die import DIE

_DIAGNOSTIC = re.compile(
    r"^(?P<file>.+?)(?:\((?P<line>\d+)\)|:(?P<row>\d+):\d+): (?:\w+ )?error[^:]*: (?P<cause>.*)",
    re.MULTILINE,
)
_ENCODINGS = {2: "pred", 4: "f", 5: "s", 6: "s", 7: "u", 8: "u", 16: "u"}  # DWARF's DW_ATE_*
_ADDRESSES = ("DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")
_ALIASES = ("DW_TAG_typedef", "DW_TAG_const_type", "DW_TAG_volatile_type", "DW_TAG_restrict_type")


class Prototype(NamedTuple):
    """Each type is `void`, a PTX type such as `s16` or `pred`, or `other`."""

    result: str
    parameters: list[str]


@dataclasses.dataclass(frozen=True)
class Build:
    text: str
    prototypes: dict[str, Prototype]
    """By mangled name."""
    digests: dict[str, str]
    """Of the source and every header that it read."""


def cached_build(path: str, flags: list[str]) -> Build:
    try:
        Path(path).read_bytes()
    except OSError as error:
        raise ProbeError(path, None, f"cannot be read: {error.strerror}") from None
    nvcc = toolkit.nvcc_command()
    added = list(map(os.environ.get, toolkit.FLAG_VARIABLES))
    question = repr((nvcc, Path(nvcc[0]).stat().st_mtime_ns, added, Path.cwd(), path, flags))
    entry = cache.folder("libraries", hashlib.sha256(question.encode()).hexdigest())
    with contextlib.suppress(OSError, ValueError, TypeError):
        text, prototypes, digests = json.loads(entry.read_bytes())
        if digests == _digests(digests):
            return Build(text, {k: Prototype(*v) for k, v in prototypes.items()}, digests)
    build = _compile(nvcc, path, flags)
    cache.store(entry, json.dumps([build.text, build.prototypes, build.digests]).encode())
    return build


def _digests(files: Iterable[str]) -> dict[str, str]:
    return {file: hashlib.sha256(Path(file).read_bytes()).hexdigest() for file in files}


def _compile(nvcc: list[str], path: str, flags: list[str]) -> Build:
    """PTX does not tell an int from a float, so a second, debug build gives the types."""
    if not any(
        flag.startswith(("-arch", "--gpu-arch", "-gencode", "--generate")) for flag in flags
    ):
        flags = [f"-arch=sm_{toolkit.OLDEST_TARGET}", *flags]

    def run(options: list[str | Path]) -> None:
        command = [*nvcc, "-x", "cu", "-rdc=true", *flags, *options, Path(path).absolute()]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise _compile_error(path, done.stderr + done.stdout)

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        text, rule, cubin = (Path(scratch, f"library.{kind}") for kind in ("ptx", "d", "cubin"))
        optimised: list[str | Path] = ["-ptx", "-lineinfo", "-MD", "-MF", rule, "-o", text]
        list(pool.map(run, [optimised, ["-cubin", "-G", "-o", cubin]]))
        files = map(str, toolkit.inputs_of(rule.read_bytes()))
        return Build(text.read_text(errors="replace"), _prototypes(cubin), _digests(files))


def _compile_error(path: str, output: str) -> ProbeError:
    found = _DIAGNOSTIC.search(output)
    if not found or not Path(found["file"]).is_file():
        return ProbeError(path, None, f"nvcc cannot compile it: {output.strip()}")
    file = path if Path(found["file"]).samefile(path) else found["file"]
    return ProbeError(file, int(found["line"] or found["row"]), found["cause"].strip())


def _prototypes(cubin: Path) -> dict[str, Prototype]:
    from elftools.elf.elffile import ELFFile

    found = {}
    with cubin.open("rb") as stream:
        for unit in ELFFile(stream).get_dwarf_info(relocate_dwarf_sections=False).iter_CUs():
            for die in unit.iter_DIEs():
                if die.tag != "DW_TAG_subprogram":
                    continue
                names = (f"DW_AT_{kind}name" for kind in ("MIPS_linkage_", "linkage_", ""))
                if name := next(filter(None, map(die.attributes.get, names)), None):
                    formals = (c for c in die.iter_children() if c.tag == "DW_TAG_formal_parameter")
                    parameters = list(map(_type_of, formals))
                    found[name.value.decode()] = Prototype(_type_of(die), parameters)
    return found


def _type_of(die: DIE) -> str:
    if "DW_AT_type" not in die.attributes:
        return "void"
    type_ = die.get_DIE_from_attribute("DW_AT_type")
    if type_.tag in _ADDRESSES:
        return "u64"
    if type_.tag == "DW_TAG_unspecified_type":
        return "void"
    if type_.tag in _ALIASES:
        return _type_of(type_)
    if type_.tag not in ("DW_TAG_base_type", "DW_TAG_enumeration_type"):
        return "other"
    encoding = type_.attributes.get("DW_AT_encoding")
    kind = _ENCODINGS.get(encoding.value, "other") if encoding else "s"
    return kind if kind == "pred" else f"{kind}{8 * type_.attributes['DW_AT_byte_size'].value}"
