"""Fuzzes warplens's parsers: python -m tests.fuzz [TARGET...] [--seconds N] [--seed N]

An input must be read, or refused with a `WarplensError`. Any other is shrunk and saved under
tests/fuzz/found, which the tests replay.
"""

import argparse
import contextlib
import sys
import time
import zlib
from collections import Counter
from pathlib import Path
from random import Random

from tests.fuzz.mutation import shrunk
from tests.fuzz.targets import FOUND, TARGETS, Target
from tests.fuzz.worker import Verdict, Worker

_SHRINKING_S = 10
_KEPT_SHARE = 0.05  # of the inputs that are read, so that changes pile up
_LARGEST_KEPT = 20_000


def fuzz(name: str, target: Target, seconds: float, random: Random) -> int:
    """Returns the number of findings."""
    corpus, kinds, findings = list(target.seeds()), Counter[str](), 0
    with contextlib.closing(Worker(target.read, target.cpu_seconds)) as worker:
        worker.judge(corpus[0])
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            data = random.choice(corpus)
            for _ in range(random.choice([1, 1, 1, 2, 2, 4])):
                data = target.mutate(data, corpus, random)
            verdict = worker.judge(data)
            kinds[verdict.kind] += 1
            is_new = kinds[verdict.kind] == 1
            is_lucky = verdict.kind == "read" and random.random() < _KEPT_SHARE
            if verdict.fault and is_new:
                findings += 1
                print(f"{verdict.fault}\nSaved {_save(name, data, verdict, worker)}\n", flush=True)
            elif (is_new or is_lucky) and len(data) <= _LARGEST_KEPT:
                corpus.append(data)
    print(
        f"{name}: {kinds.total():,} inputs, {kinds['read']:,} read, "
        f"{len(kinds)} kinds of outcome, {findings} findings",
        flush=True,
    )
    return findings


def _save(name: str, data: bytes, verdict: Verdict, worker: Worker) -> Path:
    small = shrunk(data, lambda less: worker.judge(less).kind == verdict.kind, _SHRINKING_S)
    path = FOUND / name / f"{verdict.kind}-{zlib.crc32(small):08x}"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(small)
    return path


def main() -> None:
    parser = argparse.ArgumentParser("python -m tests.fuzz", description=__doc__.partition("\n")[2])
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=float, default=30, help="for each target (default: 30)")
    parser.add_argument("--seed", type=int, default=Random().randrange(10**6))
    options = parser.parse_args()
    if unknown := set(options.targets) - TARGETS.keys():
        parser.error(f"there is no target {min(unknown)}. Choose from {', '.join(TARGETS)}.")
    print(f"--seed {options.seed}", flush=True)
    names = options.targets or TARGETS
    sys.exit(any([fuzz(n, TARGETS[n], options.seconds, Random(options.seed)) for n in names]))  # noqa: C419


if __name__ == "__main__":
    main()
