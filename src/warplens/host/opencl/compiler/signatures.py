"""Reads each kernel's arguments and attributes from the metadata that clang gives it."""

import re
from typing import Literal

from warplens import ptx
from warplens.host.opencl.compiler.binary import Argument, Entry

_KERNEL = re.compile(r"^define [^@\n]*@([\w$.]+)\((.* !kernel_arg_addr_space .*)", re.MULTILINE)
_NODE = re.compile(r"^!(\d+) = !\{(.*)\}$", re.MULTILINE)
_SPACES: tuple[Literal["private", "global", "constant", "local"], ...] = (
    "private",
    "global",
    "constant",
    "local",
)


def entries(ir: str, module: ptx.Module) -> dict[str, Entry]:
    nodes = dict(_NODE.findall(ir))
    found = {}
    for name, rest in _KERNEL.findall(ir):
        about = {
            key: nodes[node] for key, node in re.findall(r"!(kernel_\w+|reqd_\w+) !(\d+)", rest)
        }
        names, types, qualifiers = (
            re.findall(r'!"([^"]*)"', about[f"kernel_arg_{key}"])
            for key in ("name", "type", "type_qual")
        )
        spaces = [_SPACES[each] for each in _integers(about["kernel_arg_addr_space"])]
        sizes = [each.size for each in module.signatures[name].parameters]
        words = [tuple(each.split()) for each in qualifiers]
        arguments = tuple(map(Argument, names, spaces, types, words, sizes))
        size = _integers(about.get("reqd_work_group_size", ""))
        attributes = f"reqd_work_group_size({size[0]},{size[1]},{size[2]})" if size else ""
        found[name] = Entry(
            name, arguments, (size[0], size[1], size[2]) if size else None, attributes
        )
    return found


def _integers(node: str) -> list[int]:
    return [int(each) for each in re.findall(r"i32 (\d+)", node)]
