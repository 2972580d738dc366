import json
from pathlib import Path

import pytest

import warplens

SCENES = Path(__file__).with_name("scenes.cu").resolve()


def line_of(comment, source=SCENES):
    lines = source.read_text().splitlines()
    (number,) = (n for n, text in enumerate(lines, 1) if text.endswith(f"// {comment}"))
    return number


@pytest.fixture(scope="session")
def scenes(compile_cuda):
    return compile_cuda(SCENES, flags=["-g"])


@pytest.fixture
def check(scenes, warplens_cli):
    """`warplens run --check` of some scenes."""

    def check(words, *options, trace="t"):
        return warplens_cli("run", "--check", "-o", trace, *options, "--", scenes, *words.split())

    return check


@pytest.fixture
def select(tmp_path):
    def select(columns, rest="findings WHERE cost IS NULL"):
        with warplens.open_trace(tmp_path / "t") as trace:
            return list(trace.stream(f"SELECT {columns} FROM {rest}").rows)

    return select


@pytest.fixture
def as_json(warplens_cli):
    return lambda *command: json.loads(warplens_cli(*command, "--json").stdout)
