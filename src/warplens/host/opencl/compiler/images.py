"""Takes out the code that uses images, so that a program's other kernels can run."""

import re
from collections.abc import Mapping, Sequence

from warplens.host.opencl.compiler import ir
from warplens.host.opencl.compiler.lines import Chain, prefix

_TYPE = re.compile(r"image[123]d\w*_t|sampler_t")
_BUILT_IN = re.compile(r"@_Z\d+(?:(?:read|write)_image(?:[fih]|ui)|get_image_[a-z_]+)\d+ocl_image")

Metadata = Mapping[str, str]


def removed(code: str) -> str:
    """An image can come only from a kernel's argument, so no other kernel reaches this code."""
    if not _TYPE.search(code):
        return code
    nodes = ir.nodes(code)

    def function(found: re.Match[str]) -> str:
        about = {key: nodes[number] for key, number in ir.attachments(found["head"]).items()}
        is_dead = argument(about) or _BUILT_IN.search(found["body"])
        return f"{found['head']} {{\n  unreachable\n}}" if is_dead else found[0]

    return ir.DEFINITION.sub(function, code)


def argument(about: Metadata) -> str:
    """The declaration of a kernel's first image or sampler, if it takes any."""
    names, types = (ir.strings(about.get(f"kernel_arg_{key}", "")) for key in ("name", "base_type"))
    pairs = zip(types, names, strict=True)
    return next((f"{kind} {name}" for kind, name in pairs if _TYPE.fullmatch(kind)), "")


def warnings(kernels: Mapping[str, Metadata], chains: Sequence[Chain]) -> str:
    """For optimised IR whose lines are numbers in `chains`."""
    log = ""
    for kernel, about in kernels.items():
        if declared := argument(about):
            start = re.search(r"scopeLine: (\d+)", about.get("dbg", ""))
            log += (
                f"{prefix(chains[int(start[1])] if start else ())}warning: '{kernel}' cannot be "
                f"launched: it takes '{declared}', and the device does not support images\n"
            )
    return log
