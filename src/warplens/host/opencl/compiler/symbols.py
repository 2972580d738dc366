"""Checks that a program defines what it uses, and gives its symbols names that suit PTX."""

import re
from collections.abc import Iterator, Sequence

from warplens.host.opencl.compiler import ir
from warplens.host.opencl.compiler.errors import BuildFailure
from warplens.host.opencl.compiler.lines import Chain, prefix

_DECLARED = re.compile(
    rf"^(?:declare [^@\n]*(?!@llvm\.)({ir.SYMBOL})|({ir.SYMBOL})(?= = extern(?:al|_weak) ))",
    re.MULTILINE,
)
_FROM_THE_DEVICE = {"printf"}
_MENTION = re.compile(rf'{ir.SYMBOL}|"[^"\n]*"')
_LINE = re.compile(r"!DILocation\(line: (\d+)")
_MANGLED = re.compile(r"_Z(\d+)(.*)")
_OF_IMAGES = re.compile(r"(?:read|write)_image\w*|get_image_\w+|__translate_sampler_initializer")
_IN_FUNCTION = re.compile(r"(?!switch\.|__const\.)([^.]+)\.([^.\d][^.]*)(?:\.(\d+))?")
_PLAIN = re.compile(r"[\w$.]+", re.ASCII)
_TAKEN = re.compile(
    r"""_ | \$.* | WARP_SZ | inlined_at | function_name | temp_param_reg | __local_depot\d+
      | (?:param|retval|func_retval)\d+ | \w+_param_\d+""",
    re.VERBOSE,
)


def check(code: str, chains: Sequence[Chain]) -> None:
    """For optimised IR whose lines are numbers in `chains`."""
    if errors := list(_errors(code, chains)):
        raise BuildFailure("".join(errors))


def for_ptx(code: str) -> str:
    kernels = {symbol for symbol, _ in ir.KERNEL.findall(code)}
    defined = re.findall(rf"^(?:define [^@\n]*)?({ir.SYMBOL})", code, re.MULTILINE)
    names = {each: name_in_ptx(ir.name_of(each), is_kernel=each in kernels) for each in defined}
    changed = {old: f"@{new}" for old, new in names.items() if new != ir.name_of(old)}
    return _MENTION.sub(lambda found: changed.get(found[0], found[0]), code) if changed else code


def name_in_ptx(name: str, *, is_kernel: bool) -> str:
    """A name that needs changing is mangled as in C++, so that messages give it back."""
    if name.startswith("llvm."):
        return name
    if inner := _IN_FUNCTION.fullmatch(name):
        function, variable, copy = inner.groups()
        return f"_ZZ{_counted(function)}E{_counted(variable)}" + (
            f"__{int(copy) + 10}_" if copy else ""
        )
    if _TAKEN.fullmatch(name) or not _PLAIN.fullmatch(name) or (is_kernel and name[:2] == "_Z"):
        return f"_Z{_counted(name)}"
    return name


def _counted(name: str) -> str:
    plain = re.sub(r"[^\w$]", lambda other: f"_u{ord(other[0]):04x}", name, flags=re.ASCII)
    return f"{len(plain)}{plain}"


def _errors(code: str, chains: Sequence[Chain]) -> Iterator[str]:
    def place(use: str) -> str:
        return prefix(chains[int(line[1])] if (line := _LINE.search(use)) else ())

    undefined = ["".join(groups) for groups in _DECLARED.findall(code)]
    for symbol in undefined:
        use = re.search(rf"^  .*{re.escape(symbol)}(?![\w$.-]).*", code, re.MULTILINE)
        if use and (problem := _problem(ir.name_of(symbol))):
            yield f"{place(use[0])}error: {problem}\n"
    for call in re.finditer(rf"^  .*call spir_kernel [^@\n]*({ir.SYMBOL}).*", code, re.MULTILINE):
        if call[1] not in undefined:
            name = ir.name_of(call[1])
            yield f"{place(call[0])}error: '{name}' is recursive, which OpenCL C does not allow\n"


def _problem(name: str) -> str | None:
    if name in _FROM_THE_DEVICE:
        return None
    if mangled := _MANGLED.fullmatch(name):
        name = mangled[2][: int(mangled[1])]
    if _OF_IMAGES.fullmatch(name):
        name = "sampler_t" if "sampler" in name else name
        return f"'{name}' needs images, which the device does not support"
    return f"'{name}' is used but defined nowhere"
