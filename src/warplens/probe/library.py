"""`__device__` functions from a `.cu` file, as the bodies of probes."""

from __future__ import annotations

import contextlib
import dataclasses
import difflib
import functools
import hashlib
import itertools
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from warplens import cache, ptx, toolkit
from warplens.probe.core import Mistake, Number, ProbeError, Site, Value
from warplens.probe.core.arithmetic import convert, reinterpret, wrap
from warplens.probe.core.code import Code
from warplens.probe.core.ir import PREFIX
from warplens.ptx.index import Entry, FunctionEntry, Index
from warplens.ptx.module import Unit
from warplens.trace import demangle

if TYPE_CHECKING:
    from elftools.dwarf.die import DIE

_OLDEST_TARGET = "-arch=sm_75"  # the oldest that CUDA 13 knows; any newer GPU runs its PTX
_FROM_THE_DRIVER = re.compile(r"vprintf|malloc|free|__\w+|cuda[A-Z]\w+").fullmatch
_DIAGNOSTIC = re.compile(
    r"^(?P<file>.+?)(?:\((?P<line>\d+)\)|:(?P<row>\d+):\d+): (?:\w+ )?error[^:]*: (?P<cause>.*)",
    re.MULTILINE,
)
_ENCODINGS = {2: "pred", 4: "f", 5: "s", 6: "s", 7: "u", 8: "u", 16: "u"}  # DWARF's DW_ATE_*
_ADDRESSES = ("DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")
_ALIASES = ("DW_TAG_typedef", "DW_TAG_const_type", "DW_TAG_volatile_type", "DW_TAG_restrict_type")
_SCALAR = re.compile(r"pred|[su](8|16|32|64)|f32|f64").fullmatch
_numbers = itertools.count()


class _Prototype(NamedTuple):
    """Each type is `void`, a PTX type such as `s16` or `pred`, or `other`."""

    result: str
    parameters: list[str]


@dataclasses.dataclass(frozen=True)
class _Build:
    text: str
    prototypes: dict[str, _Prototype]
    """By mangled name."""
    digests: dict[str, str]
    """Of the source and every header that it read."""


class Library:
    """A compiled `.cu` file. `flags` go to nvcc, such as `-I`, `-D` or `-arch`."""

    def __init__(self, path: str | os.PathLike[str], flags: Sequence[str] = ()) -> None:
        self.path = os.fspath(path)
        build = _cached_build(self.path, list(flags))
        file = Index(build.text, self.path)
        self._prefix = f"{PREFIX}library{next(_numbers)}_"
        self.module: ptx.Module = _Injected(file, self._prefix)
        self._prototypes = build.prototypes
        self._functions: dict[str, list[str]] = {}
        self._variables: dict[str, str] = {}
        for mangled, entry in _without_kernels(file).items():
            name, is_function = _source_name(mangled), isinstance(entry, FunctionEntry)
            if not entry.is_defined:
                if is_function and not _FROM_THE_DRIVER(mangled):
                    raise ProbeError(self.path, None, f"{name} is called, but never defined")
            elif not is_function:
                self._variables[name] = self._prefix + mangled
            elif entry.linkage == "visible" and mangled in build.prototypes:
                self._functions.setdefault(name, []).append(mangled)

    @property
    def functions(self) -> list[str]:
        """Those that a probe can call, as the source names them."""
        return list(self._functions)

    def symbol(self, name: str) -> str:
        """What a `__device__` or `__managed__` variable is called in the PTX."""
        if name not in self._variables:
            raise Mistake(self._lacks("variable", name, self._variables))
        return self._variables[name]

    def call(self, site: Site, name: str, arguments: Sequence[Number]) -> Value | None:
        """Arguments are converted as in C. The lanes that call go on together."""
        code, mangled = site.code, self._overload(name, len(arguments))
        result, parameters = self._prototypes[mangled]
        if not all(map(_SCALAR, parameters)) or not (result == "void" or _SCALAR(result)):
            raise Mistake(f"{name} must take and return nothing but numbers and pointers")
        values = list(map(functools.partial(_as_bits, code), arguments, parameters))
        symbol, lanes = self._prefix + mangled, code.lanes()
        bits = code.call(symbol, self.module.signatures[symbol], values)
        code.emit("bar.warp.sync", lanes, effect="warp")
        return bits and _from_bits(code, bits, result)

    def _overload(self, name: str, count: int) -> str:
        if name not in self._functions:
            advice = "A probe can call a __device__ function that is not static or inline"
            raise Mistake(f"{self._lacks('function', name, self._functions)} {advice}")
        counts = {each: len(self._prototypes[each].parameters) for each in self._functions[name]}
        fitting = [each for each in counts if counts[each] == count]
        if not fitting:
            wanted = " or ".join(map(str, sorted(set(counts.values()))))
            raise Mistake(f"{name} takes {wanted} argument{'s' * (wanted != '1')}, not {count}")
        if len(fitting) > 1:
            raise Mistake(f"several overloads of {name} fit, so give them names of their own")
        return fitting[0]

    def _lacks(self, kind: str, name: str, known: Iterable[str]) -> str:
        nearest = difflib.get_close_matches(name, list(known), 1)
        return f"{self.path} has no {kind} {name}." + "".join(f" Is it {n}?" for n in nearest)


class _Injected(ptx.Module):
    """A file without its kernels, with a prefix on all that it defines."""

    def __init__(self, file: Index, prefix: str) -> None:
        spelling = {
            name: prefix + name if entry.is_defined or name in file.aliases else name
            for name, entry in file.entries.items()
        }
        unit = Unit(file, {name: spelling[file.aliases.get(name, name)] for name in spelling})
        chosen = {
            spelling[name]: (unit, entry)
            for name, entry in _without_kernels(file).items()
            if name not in file.aliases
        }
        aliases = {spelling[alias]: spelling[target] for alias, target in file.aliases.items()}
        self._assemble(file.name, [unit], chosen, aliases)
        for function in self.functions.values():
            for statement in function.body:
                if isinstance(statement, ptx.Instruction):
                    statement.injected = True

    @functools.cached_property
    def text(self) -> str:
        return ptx.format_module(self)


def _without_kernels(file: Index) -> dict[str, Entry]:
    return {
        name: entry
        for name, entry in file.entries.items()
        if not (isinstance(entry, FunctionEntry) and entry.is_kernel)
    }


def _source_name(mangled: str) -> str:
    # With -rdc, a static variable's name starts with the file's identity, after its length.
    if static := re.match(r"__nv_static_(\d+)_", mangled):
        mangled = mangled[static.end() + int(static[1]) + 1 :]
    name = demangle(mangled).replace("(anonymous namespace)::", "").partition("(")[0]
    return re.sub(r"^_INTERNAL_\w+::", "", name)


def _as_bits(code: Code, number: Number, type_: str) -> Value:
    """A parameter of under 32 bits is passed widened."""
    if type_ == "pred":
        return convert(code, convert(code, number, "pred"), "u32")
    width = "u64" if type_.endswith("64") else "u32"
    if type_[0] == "f":
        value = convert(code, number, "f64" if type_ == "f64" else "f32")
        return reinterpret(code, value, "u64" if width == "u64" else "u32")
    whole = wrap(code, number, int(type_[1:]), type_[0] == "s")
    return convert(code, whole, "u64" if width == "u64" else "u32")


def _from_bits(code: Code, bits: Value, type_: str) -> Value:
    if type_ == "pred":
        return convert(code, wrap(code, bits, 8, False), "pred")
    if type_[0] == "f":
        return reinterpret(code, bits, "f64" if type_ == "f64" else "f32")
    return wrap(code, bits, int(type_[1:]), type_[0] == "s")


def _cached_build(path: str, flags: list[str]) -> _Build:
    try:
        Path(path).read_bytes()
    except OSError as error:
        raise ProbeError(path, None, f"cannot be read: {error.strerror}") from None
    nvcc = toolkit.nvcc_command()
    added = [os.environ.get(f"NVCC_{where}_FLAGS") for where in ("PREPEND", "APPEND")]
    question = repr((nvcc, Path(nvcc[0]).stat().st_mtime_ns, added, Path.cwd(), path, flags))
    entry = cache.folder("libraries", hashlib.sha256(question.encode()).hexdigest())
    with contextlib.suppress(OSError, ValueError, TypeError):
        text, prototypes, digests = json.loads(entry.read_bytes())
        if digests == _digests(digests):
            return _Build(text, {k: _Prototype(*v) for k, v in prototypes.items()}, digests)
    build = _compile(nvcc, path, flags)
    cache.store(entry, json.dumps([build.text, build.prototypes, build.digests]).encode())
    return build


def _digests(files: Iterable[str]) -> dict[str, str]:
    return {file: hashlib.sha256(Path(file).read_bytes()).hexdigest() for file in files}


def _compile(nvcc: list[str], path: str, flags: list[str]) -> _Build:
    """PTX does not tell an int from a float, so a second, debug build gives the types."""
    if not any(
        flag.startswith(("-arch", "--gpu-arch", "-gencode", "--generate")) for flag in flags
    ):
        flags = [_OLDEST_TARGET, *flags]

    def run(options: list[str | Path]) -> None:
        command = [*nvcc, "-x", "cu", "-rdc=true", *flags, *options, Path(path).absolute()]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise _compile_error(path, done.stderr + done.stdout)

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        text, rule, cubin = (Path(scratch, f"library.{kind}") for kind in ("ptx", "d", "cubin"))
        optimised: list[str | Path] = ["-ptx", "-lineinfo", "-MD", "-MF", rule, "-o", text]
        list(pool.map(run, [optimised, ["-cubin", "-G", "-o", cubin]]))
        listed = os.fsdecode(rule.read_bytes()).partition(" : ")[2].split("\\\n")
        files = [name.strip().replace("\\ ", " ") for name in listed]
        return _Build(text.read_text(errors="replace"), _prototypes(cubin), _digests(files))


def _compile_error(path: str, output: str) -> ProbeError:
    found = _DIAGNOSTIC.search(output)
    if not found or not Path(found["file"]).is_file():
        return ProbeError(path, None, f"nvcc cannot compile it: {output.strip()}")
    file = path if Path(found["file"]).samefile(path) else found["file"]
    return ProbeError(file, int(found["line"] or found["row"]), found["cause"].strip())


def _prototypes(cubin: Path) -> dict[str, _Prototype]:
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
                    found[name.value.decode()] = _Prototype(_type_of(die), parameters)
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
