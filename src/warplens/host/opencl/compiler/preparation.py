"""Edits that make clang's IR compile as it would in a GPU's driver."""

import re

from warplens.host.opencl.compiler import elements, ir
from warplens.host.opencl.compiler.workarounds import CHAR2

_INLINE_ONLY = re.compile(r"^define available_externally (?=([^@]*spir_kernel)?)", re.MULTILINE)
_EXPORTED = re.compile(
    r"^(define |@\S+ = )(?:(?:weak|linkonce|weak_odr|linkonce_odr) )?dso_local (?!spir_kernel)",
    re.MULTILINE,
)
_CALL = re.compile(rf"^(  (?:%\d+ = )?(?:tail )?call [^@\n]*({ir.SYMBOL})\(.*\))", re.MULTILINE)
_SYNCHRONISES = re.compile(r"@llvm\.nvvm\.(?:bar|membar)|\b(?:bar\.sync|membar|fence)\b")
_LOCAL_VARIABLE = re.compile(r"^(@\S+ = [\w ]*addrspace\(3\)) global\b", re.MULTILINE)
_RESTRICTED = re.compile(r"(?<=addrspace\([13]\)) noalias\b([^,%]*(%\d+))")


def for_linking(code: str) -> str:
    """C99 wants a second definition of an `inline` function, which no driver asks for."""
    return _INLINE_ONLY.sub(lambda found: f"define {'weak' if found[1] else 'linkonce'}_odr ", code)


def for_optimising(code: str) -> str:
    """For a whole program, of which only the kernels are seen from outside."""
    code = elements.apart(_with_inlining(_EXPORTED.sub(r"\1internal ", code)))
    # A read of a local variable that nothing writes must stay, for --check to find it.
    code = _LOCAL_VARIABLE.sub(r"\1 externally_initialized global", code)
    return _with_shared_memory(code) if _SYNCHRONISES.search(code) else code


def _with_inlining(code: str) -> str:
    """PTX cannot call a kernel, and a built-in has no line unless it takes its caller's."""
    inlined = {
        each["symbol"]
        for each in ir.DEFINITION.finditer(code)
        if "spir_kernel" in each["head"] or CHAR2 in each["head"] or "!dbg" not in each["head"]
    }
    return _CALL.sub(
        lambda call: f"{call[1]} alwaysinline" if call[2] in inlined else call[1], code
    )


def _with_shared_memory(code: str) -> str:
    """LLVM takes `restrict` to mean that no other work-item writes, and moves loads over barriers.

    It stays where it does no harm and the most good: on a kernel's `const` arguments.
    """
    nodes = ir.nodes(code)

    def function(found: re.Match[str]) -> str:
        head = found["head"]
        qualifiers = nodes.get(ir.attachments(head).get("kernel_arg_type_qual", ""), "")
        read_only = [f"%{n}" for n, each in enumerate(ir.strings(qualifiers)) if "const" in each]
        head = _RESTRICTED.sub(lambda each: each[0] if each[2] in read_only else each[1], head)
        return f"{head} {{\n{found['body']}}}"

    return ir.DEFINITION.sub(function, code)
