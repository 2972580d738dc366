"""The texts that tests spell out, which make good seeds."""

import ast
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[2]


def literals(pattern: str, mark: str) -> Iterator[str]:
    """The strings with `mark` in them, in the files that match `pattern`."""
    for path in sorted(ROOT.glob(pattern)):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield from [node.value.encode(errors="replace").decode()] * (mark in node.value)
