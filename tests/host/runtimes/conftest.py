"""Builds the programs in tests/programs/tasks, and measures their shapes."""

import fcntl
import graphlib
import hashlib
import itertools
import os
import subprocess
from collections import defaultdict
from importlib import resources
from pathlib import Path

import pytest

from tests.conftest import WARPLENS
from warplens.trace.reader import Reader

ROOT = Path(__file__).parents[3]
SOURCES = ROOT / "tests" / "programs" / "tasks"
UNIT_NS = 2_000_000


@pytest.fixture(scope="session")
def build():
    """Outputs are kept under build/ until their inputs change."""

    def build(compiler, source, *flags):
        include = resources.files("warplens") / "include"
        command = [compiler, "-std=c++17", f"-I{include}", str(SOURCES / source), *map(str, flags)]
        inputs = (SOURCES / source).read_bytes() + (SOURCES / "shapes.hpp").read_bytes()
        digest = hashlib.sha256(repr(command).encode() + inputs).hexdigest()[:16]
        output = ROOT / "build" / "programs" / digest / Path(source).stem
        output.parent.mkdir(parents=True, exist_ok=True)
        with output.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not output.exists():
                subprocess.run([*command, "-o", output.with_suffix(".draft")], check=True)
                output.with_suffix(".draft").replace(output)
        return output

    return build


class Profile:
    def __init__(self, result, folder):
        self.result = result
        self.rows = Reader(folder).rows
        self.caveats = self.rows("FROM main.caveats")
        self.doubts = {row["kind"]: row["doubts"] for row in self.caveats if row["doubts"]}

    def shapes(self):
        """Each shape's work and span in units, as its program states them."""
        lines = map(str.split, self.result.stdout.splitlines())
        return {name: (int(work), int(span)) for name, work, span in lines}

    def measure(self, shape):
        """A region's work and longest path, in units."""
        strands = self.rows(
            "SELECT id, work_ns FROM stored.strands JOIN stored.regions USING (region) "
            "WHERE name = ?",
            [shape],
        )
        work = {row["id"]: row["work_ns"] / UNIT_NS for row in strands}
        sources = defaultdict(list)
        for edge in self.rows("SELECT source, target FROM main.dependencies"):
            sources[edge["target"]].append(edge["source"])
        longest = {}
        for node in graphlib.TopologicalSorter(sources).static_order():
            longest[node] = work.get(node, 0) + max(map(longest.get, sources[node]), default=0)
        return sum(work.values()), max(longest.values())

    def misses(self):
        """The shapes that are more than 5% from what they state. A span of 0 is not stated."""
        found = {name: (stated, self.measure(name)) for name, stated in self.shapes().items()}
        return {
            name: (stated, measured)
            for name, (stated, measured) in found.items()
            if any(one and abs(other / one - 1) > 0.05 for one, other in zip(stated, measured))  # noqa: B905
        }

    def lines_of(self, construct, source):
        sites = self.rows("FROM stored.spawn_sites WHERE construct = ?", [construct])
        return {site["line"] for site in sites if site["file"] == str(SOURCES / source)}


@pytest.fixture
def profile(tmp_path):
    numbers = itertools.count()

    def profile(*command, options=(), **environment):
        folder = tmp_path / f"trace{next(numbers)}"
        result = subprocess.run(
            [WARPLENS, "run", "--tasks", "-o", folder, *options, "--"]
            + [str(word) for word in command],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            check=False,
            timeout=120,
        )
        assert result.returncode == 0, result.stderr
        return Profile(result, folder)

    return profile


@pytest.fixture(scope="session")
def marked_line():
    def marked_line(source, mark):
        lines = (SOURCES / source).read_text().splitlines()
        return next(n for n, line in enumerate(lines, 1) if line.endswith(f"// site: {mark}"))

    return marked_line


@pytest.fixture
def profile_shapes(profile):
    """Asserts that each shape is measured as it states. A virtual machine's pauses count as CPU
    time, so a shape that misses is run again; a wrong graph would miss every time."""

    def profile_shapes(command, shapes, **more):
        first = profile(*command, *shapes, **more)
        assert list(first.shapes()) == shapes
        misses = first.misses()
        for _ in range(2):
            misses = misses and profile(*command, *misses, **more).misses()
        assert misses == {}
        return first

    return profile_shapes


@pytest.fixture(scope="session")
def objcopy():
    return lambda *arguments: subprocess.run(["objcopy", *map(str, arguments)], check=True)
