"""The cases of tests/programs/check, and what `--check` makes of them.

A comment that is a kind of finding, such as `// race`, marks a line at which the faulty program
must get one. A case has one fault, so two such lines are the two ends of it.
"""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from tests.conftest import WARPLENS

PROGRAMS = Path(__file__).parent.parent / "programs" / "check"
KERNELS = PROGRAMS / "opencl" / "cases.cl"
VERSIONS = ("faulty", "mended")
KINDS = ("race", "same_value", "uninitialized", "barrier")
_MARK = re.compile(rf"; +// ({'|'.join(KINDS)})$")
_START = re.compile(r"(?:TWINS|QUIET|HOST)\((\w+)")


class Finding(NamedTuple):
    kind: str
    lines: frozenset[int]


def expected(*sources):
    """Each case's findings. A case reaches from one blank line to the next."""
    cases = {}
    for source in sources:
        name, marks = None, []
        for number, line in enumerate([*source.read_text().splitlines(), ""], 1):
            if start := _START.match(line):
                name = start[1]
            if mark := _MARK.search(line):
                marks.append((mark[1], number))
            if name and not line:
                lines = frozenset(number for _, number in marks)
                cases[name] = {Finding(kind, lines) for kind, _ in marks}
                name, marks = None, []
    return cases


CUDA = expected(*sorted(PROGRAMS.glob("cuda/*.cuh")))
OPENCL = expected(KERNELS)


class Verdicts(NamedTuple):
    status: int
    ran: list[str]
    findings: dict[str, set[Finding]]
    """By kernel."""
    messages: dict[str, list[str]]


def judge(trace, *command, options=()):
    """Run a program under `--check`."""
    done = _warplens("run", "--check", "-o", trace, *options, "--", *command)
    assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stderr
    query = f"select kernel, kind, line, message from findings where kind in {KINDS}"
    findings, messages = defaultdict(set), defaultdict(list)
    for row in json.loads(_warplens("query", trace, query, "--format", "json").stdout):
        name = re.match(r"(?:void )?(\w+)", row["kernel"])[1]
        # Where an absent thread goes on to, and where memory came from, are no ends of the fault.
        ends = re.findall(r"(?<!malloc) at [\w.-]+\.c(?:u|uh|l):(\d+)", row["message"])
        findings[name].add(Finding(row["kind"], frozenset([row["line"], *map(int, ends)])))
        messages[name].append(row["message"])
    return Verdicts(done.returncode, done.stdout.split(), findings, messages)


def _warplens(*arguments):
    command = [WARPLENS, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
