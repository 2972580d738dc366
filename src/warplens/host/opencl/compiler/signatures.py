"""Reads each kernel's arguments and attributes from the metadata that clang gives it."""

import re
from collections.abc import Iterator
from typing import Literal

from warplens import ptx
from warplens.host.opencl.compiler import images, ir
from warplens.host.opencl.compiler.binary import Argument, Entry
from warplens.host.opencl.compiler.symbols import name_in_ptx

_SPACES: tuple[Literal["private", "global", "constant", "local"], ...]
_SPACES = "private", "global", "constant", "local"
_TYPES = {"i8": "char", "i16": "short", "i32": "int", "i64": "long"}

Metadata = dict[str, str]


def described(code: str) -> dict[str, Metadata]:
    """By kernel, in the order of the source."""
    nodes = ir.nodes(code)
    return {
        ir.name_of(symbol): {key: nodes[number] for key, number in ir.attachments(rest).items()}
        for symbol, rest in ir.KERNEL.findall(code)
    }


def entry(name: str, about: Metadata, module: ptx.Module) -> Entry:
    symbol = name_in_ptx(name, is_kernel=True)
    names, types, qualifiers = (
        ir.strings(about[f"kernel_arg_{key}"]) for key in ("name", "type", "type_qual")
    )
    spaces = [_SPACES[each] for each in ir.integers(about["kernel_arg_addr_space"])]
    words = [tuple(sorted(each.split())) for each in qualifiers]
    sizes = [parameter.size for parameter in module.signatures[symbol].parameters]
    arguments = tuple(map(Argument, names, spaces, types, words, sizes))
    required = None
    if "reqd_work_group_size" in about:
        x, y, z = ir.integers(about["reqd_work_group_size"])
        required = x, y, z
    return Entry(symbol, arguments, required, " ".join(_attributes(about)), images.argument(about))


def _attributes(about: Metadata) -> Iterator[str]:
    for key in "reqd_work_group_size", "work_group_size_hint":
        if key in about:
            yield f"{key}({','.join(map(str, ir.integers(about[key])))})"
    if hint := re.match(r"!\{(?:<(\d+) x )?(\w+).*, i32 (\d)\}", about.get("vec_type_hint", "")):
        width, element, is_signed = hint.groups("")
        sign = "u" if element in _TYPES and is_signed == "0" else ""
        yield f"vec_type_hint({sign}{_TYPES.get(element, element)}{width})"
