"""`__device__` functions from a `.cu` file, as the bodies of probes."""

from __future__ import annotations

import difflib
import functools
import itertools
import os
import re
from collections.abc import Iterable, Sequence

from warplens import ptx
from warplens.probe.core import Mistake, Number, ProbeError, Site, Value
from warplens.probe.core.arithmetic import convert, reinterpret, wrap
from warplens.probe.core.code import Code
from warplens.probe.core.ir import PREFIX, Type
from warplens.probe.library_build import cached_build
from warplens.ptx.index import Entry, FunctionEntry, Index
from warplens.ptx.linker import is_the_drivers
from warplens.ptx.module import Unit
from warplens.trace import demangle

_SCALAR = re.compile(r"pred|[su](8|16|32|64)|f32|f64").fullmatch
_numbers = itertools.count()


class Library:
    """A compiled `.cu` file. `flags` go to nvcc, such as `-I`, `-D` or `-arch`."""

    def __init__(self, path: str | os.PathLike[str], flags: Sequence[str] = ()) -> None:
        self.path = os.fspath(path)
        build = cached_build(self.path, list(flags))
        file = Index(build.text, self.path)
        self._prefix = f"{PREFIX}library{next(_numbers)}_"
        self.module: ptx.Module = _Injected(file, self._prefix)
        self._prototypes = build.prototypes
        self._functions: dict[str, list[str]] = {}
        self._variables: dict[str, str] = {}
        for mangled, entry in _without_kernels(file).items():
            name, is_function = _source_name(mangled), isinstance(entry, FunctionEntry)
            if not entry.is_defined:
                if is_function and not is_the_drivers(mangled):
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
    width: Type = "u64" if type_.endswith("64") else "u32"
    if type_[0] == "f":
        value = convert(code, number, "f64" if type_ == "f64" else "f32")
        return reinterpret(code, value, width)
    whole = wrap(code, number, int(type_[1:]), type_[0] == "s")
    return convert(code, whole, width)


def _from_bits(code: Code, bits: Value, type_: str) -> Value:
    if type_ == "pred":
        return convert(code, wrap(code, bits, 8, False), "pred")
    if type_[0] == "f":
        return reinterpret(code, bits, "f64" if type_ == "f64" else "f32")
    return wrap(code, bits, int(type_[1:]), type_[0] == "s")
