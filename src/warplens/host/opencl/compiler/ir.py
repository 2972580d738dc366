"""Reads LLVM IR as clang prints it."""

import os
import re

SYMBOL = r'@(?:[\w$.-]+|"[^"]*")'
DEFINITION = re.compile(
    rf"^(?P<head>define [^@\n]*(?P<symbol>{SYMBOL})\(.*) \{{\n(?P<body>(?:[^}}].*\n|\n)*+)\}}$",
    re.MULTILINE,
)
KERNEL = re.compile(rf"^define [^@\n]*spir_kernel [^@\n]*({SYMBOL})\((.*)", re.MULTILINE)
_NODE = re.compile(r"^!(\d+) = (.*)", re.MULTILINE)
_ESCAPE = re.compile(rb"\\([0-9A-F]{2}|\\)")


def nodes(code: str) -> dict[str, str]:
    """The text of each metadata node, by its number."""
    return dict(_NODE.findall(code))


def attachments(line: str) -> dict[str, str]:
    """The number of each node that is attached to a function or an instruction."""
    return dict(re.findall(r" !([a-z][\w.]*) !(\d+)", line))


def strings(node: str) -> list[str]:
    return [_unescaped(each) for each in re.findall(r'"([^"]*)"', node)]


def integers(node: str) -> list[int]:
    return [int(each) for each in re.findall(r"\bi32 (\d+)", node)]


def name_of(symbol: str) -> str:
    return _unescaped(symbol[1:].strip('"'))


def _unescaped(text: str) -> str:
    def byte(escape: re.Match[bytes]) -> bytes:
        return b"\\" if escape[1] == b"\\" else bytes.fromhex(escape[1].decode())

    return os.fsdecode(_ESCAPE.sub(byte, os.fsencode(text)))
