"""Edits optimised IR to steer LLVM 19's back end past what it does wrongly or badly."""

import itertools
import re
from collections.abc import Iterator

from warplens.host.opencl.compiler import ir

CHAR2 = "<2 x i8>"
"""As a parameter or a result, it is given two bytes and then read as four."""
_CHAR2_PARAMETER = re.compile(rf"(?:(?<=\()|(?<=, )){CHAR2} (?:\w+ )*%(\d+)")

_BLOCK_MOVE = re.compile(
    r"^  (?:tail )?(call void @llvm\.mem(?:cpy|set)\.[\w.]+)\((.*), i64 (\d+), (i1 false\).*)",
    re.MULTILINE,
)
_POINTER = re.compile(
    r"(ptr(?: addrspace\(\d\))?) (?:no\w+ )*align (\d+) (?:dereferenceable\(\d+\) )?([%@][\w$.]+)"
)
_BYTEWISE = range(128, 4097)
"""From the first of these sizes on, a block is moved by a loop over bytes."""
_PIECE = 64


def applied(code: str) -> str:
    code = ir.DEFINITION.sub(_with_char2_as_short, code) if CHAR2 in code else code
    numbers = itertools.count()
    return _BLOCK_MOVE.sub(lambda move: "\n".join(_in_pieces(move, numbers)), code)


def _with_char2_as_short(function: re.Match[str]) -> str:
    """For a kernel. Other functions that have one were inlined."""
    head, body = function["head"], function["body"]
    if "spir_kernel" not in head:
        return function[0]
    for number in _CHAR2_PARAMETER.findall(head):
        body = re.sub(rf"%{number}\b", f"%char2.{number}", body)
        body = f"  %char2.{number} = bitcast i16 %{number} to {CHAR2}\n{body}"
    head = _CHAR2_PARAMETER.sub(r"i16 %\1", head)
    return f"{head} {{\n{body}}}"


def _in_pieces(move: re.Match[str], numbers: Iterator[int]) -> Iterator[str]:
    """A structure's copy or an array's zeros, as pieces small enough to be moved in words."""
    call, operands, size, rest = move[1], move[2].split(", "), int(move[3]), move[4]
    pointers = [_POINTER.fullmatch(each) for each in operands if each.startswith("ptr")]
    if size not in _BYTEWISE or not all(pointers):
        yield move[0]
        return
    for offset in range(0, size, _PIECE):
        for index, pointer in enumerate(filter(None, pointers)):
            (kind, align, base), name = pointer.groups(), f"%piece.{next(numbers)}"
            yield f"  {name} = getelementptr inbounds i8, {kind} {base}, i64 {offset}"
            operands[index] = f"{kind} align {min(int(align), _PIECE)} {name}"
        yield f"  {call}({', '.join(operands)}, i64 {min(_PIECE, size - offset)}, {rest}"
