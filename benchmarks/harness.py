"""Building and running the benchmarks' programs, and the figures that come of it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from warplens import toolkit

PROGRAMS = Path(__file__).parent / "programs"
BUILD = Path(__file__).parent.parent / "build" / "benchmarks"
TRACE = BUILD / "trace"
WARPLENS = Path(sys.executable).with_name("warplens")
NO_INPUT = Path(os.devnull)


class BenchmarkError(Exception):
    """A tool is missing, or a program failed."""


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    target: float
    higher_is_better: bool = False

    @property
    def met(self) -> bool:
        return self.value >= self.target if self.higher_is_better else self.value <= self.target


@dataclass(frozen=True)
class Run:
    output: str
    seconds: float
    cpu_seconds: float
    peak_bytes: int  # resident, in the largest of its processes


def run(*command: object, stdin: Path = NO_INPUT, **environment: str) -> Run:
    arguments = [str(word) for word in command]
    with stdin.open() as source, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        with subprocess.Popen(
            arguments,
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=os.environ | environment,
            text=True,
        ) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)  # Popen.wait would discard the usage.
        seconds = time.perf_counter() - start
        if status != 0:
            errors.seek(0)
            raise BenchmarkError(f"{' '.join(arguments)} failed:\n{errors.read()}")
    return Run(output, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def nvcc(source: str | Path, *flags: str) -> Path:
    return _build(toolkit.nvcc_command(), source, "-lineinfo", *flags)


def compile_opencl_host(source: str) -> Path:
    return _build(["c++", "-std=c++17"], source, "-lOpenCL")


def compile_host(compiler: str, source: str, *flags: str) -> Path:
    return _build([compiler, "-std=c++17"], source, *flags)


def _build(compiler: list[str], source: str | Path, *flags: str) -> Path:
    BUILD.mkdir(parents=True, exist_ok=True)
    output = BUILD / Path(source).name.replace(".", "_")
    run(*compiler, "-O2", PROGRAMS / source, *flags, "-o", output)
    return output


def profile(
    *program: object,
    threads: int | None = None,
    probe: str | None = None,
    check: bool = False,
    stdin: Path = NO_INPUT,
    **environment: str,
) -> Run:
    """Run a program under warplens, and leave its trace for `query`."""
    options = [] if threads is None else ["--threads", threads]
    options += [] if probe is None else ["--probe", probe]
    options += ["--check"] if check else []
    command = WARPLENS, "run", "--force", "-o", TRACE, *options, "--", *program
    return run(*command, stdin=stdin, **environment)


def query(sql: str, trace: Path = TRACE) -> list[dict]:
    return json.loads(run(WARPLENS, "query", trace, sql, "--format", "json").output)
