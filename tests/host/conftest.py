import json
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent.parent / "programs" / "runtime"


@pytest.fixture(scope="session")
def program(compile_cuda):
    """Compile sources of tests/programs/runtime."""
    return lambda *names, flags=(): compile_cuda(*(PROGRAMS / name for name in names), flags=flags)


@pytest.fixture
def run(warplens_cli):
    """`warplens run` into the trace `t`."""

    def run(*command, options=(), **more):
        return warplens_cli("run", "-o", "t", *options, "--", *command, **{"timeout": 120} | more)

    return run


@pytest.fixture
def rows(warplens_cli):
    """Query the trace `t`."""

    def rows(sql):
        done = warplens_cli("query", "t", sql, "--format", "json")
        assert done.returncode == 0, done.stderr
        return [tuple(row.values()) for row in json.loads(done.stdout)]

    return rows
