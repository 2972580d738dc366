"""`python -m benchmarks.prepare FILE KERNEL` prints the seconds to parse and prepare a kernel."""

import sys
import time
from pathlib import Path

import warplens

EMPTY = ".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry empty() { ret; }\n"


def main(file: str, kernel: str) -> None:
    text = Path(file).read_text()
    warplens.load_ptx(EMPTY)["empty"]  # Imports are paid once a run, not for each instruction.
    start = time.perf_counter()
    warplens.load_ptx(text)[kernel]
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
